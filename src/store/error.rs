//! Why one of our files could not be read or written.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is damaged ({why}); it is left as it is, so repair it or move it away", path.display())]
    Damaged { path: PathBuf, why: String },
    #[error("{} is in format version {version}, from a newer saltdeck; upgrade to use it", path.display())]
    Newer { path: PathBuf, version: u64 },
    #[error("cannot find a home folder for saltdeck's files; set HOME")]
    NoHome,
}

impl StoreError {
    /// For `map_err`.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}
