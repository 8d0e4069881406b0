//! Why the history could not be read or written.

use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

#[derive(Debug, Clone, thiserror::Error)]
pub enum HistoryError {
    #[error("the history {} is damaged ({why}); it is left as it is, so restore it or move it away", path.display())]
    Damaged { path: PathBuf, why: String },
    #[error("the history {} is in format version {version}, from a newer saltdeck; upgrade to use it", path.display())]
    Newer { path: PathBuf, version: i64 },
    #[error("cannot add to the history {} ({why}); what it holds is safe, so free some disk space", path.display())]
    Full { path: PathBuf, why: String },
    #[error("cannot use the history {}: {why}", path.display())]
    Unusable { path: PathBuf, why: String },
}

impl HistoryError {
    pub(super) fn of(path: &Path, error: &rusqlite::Error) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, QueryReturnedNoRows};
        let path = path.to_owned();
        let why = error.to_string();
        match (error.sqlite_error_code(), error) {
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (_, FromSqlConversionFailure(..) | InvalidColumnType(..) | QueryReturnedNoRows) => {
                Self::Damaged { path, why }
            }
            // A quota, or a limit on a file's size, shows as a failed write.
            (Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure), _) => Self::Full { path, why },
            _ => Self::Unusable { path, why },
        }
    }

    /// Whether trying again later is of no use.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::Newer { .. })
    }
}
