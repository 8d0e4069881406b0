//! The summaries of past runs: one file for each, named by its job id so that names sort by time.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::versioned::Format;
use super::{Result, StoreError, private};
use crate::engine::summaries::Summary;
use crate::salt::Jid;

const FORMAT: Format = Format { name: "saltdeck-summary", version: 1 };
pub const MOST_KEPT: usize = 300;
const MOST_BYTES: u64 = 32 << 20;

/// Replaces an earlier summary of the same run, and removes the oldest runs that no longer fit.
pub fn save(dir: &Path, summary: &Summary) -> Result<()> {
    if !Jid::is_valid(&summary.jid) {
        return Err(StoreError::io("save a run in", dir)(io::Error::other("its job id is not valid")));
    }
    let path = dir.join(format!("{}.json", summary.jid));
    let _lock = private::lock(&path).map_err(StoreError::io("write", &path))?;
    FORMAT.read_or_default::<Option<Summary>>(&path)?;
    FORMAT.write(&path, summary)?;
    let (_, excess) = newest_first(dir).map_err(StoreError::io("list", dir))?;
    // What we cannot read is not ours to remove.
    for old in excess.iter().filter(|old| FORMAT.read::<Summary>(old).is_ok()) {
        fs::remove_file(old).map_err(StoreError::io("remove", old))?;
    }
    Ok(())
}

/// Oldest first, with a problem for each file that could not be read.
pub fn load(dir: &Path) -> (Vec<Summary>, Vec<StoreError>) {
    let (mut summaries, mut problems) = (Vec::new(), Vec::new());
    match newest_first(dir) {
        Ok((kept, _)) => kept.iter().rev().for_each(|path| match FORMAT.read(path) {
            Ok(summary) => summaries.push(summary),
            Err(problem) => problems.push(problem),
        }),
        Err(error) => problems.push(StoreError::io("list", dir)(error)),
    }
    // No run was saved yet, or another console removed one just now.
    problems.retain(|problem| !problem.is_not_found());
    (summaries, problems)
}

/// The files within the bounds, and those past them.
fn newest_first(dir: &Path) -> io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_name().to_str().and_then(|name| name.strip_suffix(".json")).is_some_and(Jid::is_valid) {
            match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                metadata => files.push((entry.path(), metadata?.len())),
            }
        }
    }
    files.sort_unstable_by(|a, b| b.cmp(a));
    let mut total = 0;
    let fits = |(_, size): &&(PathBuf, u64)| {
        total += size;
        total <= MOST_BYTES
    };
    let fitting = files.iter().take(MOST_KEPT).take_while(fits).count();
    let mut kept: Vec<PathBuf> = files.into_iter().map(|(path, _)| path).collect();
    let excess = kept.split_off(fitting);
    Ok((kept, excess))
}
