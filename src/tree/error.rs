//! Why a question about a tree has no answer.

use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TreeError {
    #[error("the state and pillar trees are out of reach from here; run saltdeck on the master to read them")]
    OutOfReach,
    #[error("the master has no folder or git remote for the environment {0}")]
    NoEnvironment(String),
    #[error("{} is not in a git repository, so only the times of its files are known", .0.display())]
    NoRepository(PathBuf),
    #[error("the git repository {} is in {format} format, which saltdeck cannot read; serve the tree from a clone in git's usual format", path.display())]
    RepositoryFormat { path: PathBuf, format: String },
    #[error("the master has not fetched {0} yet; run `salt-run fileserver.update` or `salt-run git_pillar.update`")]
    NotFetched(String),
    #[error("no repository of the state or pillar tree has the commit {0}")]
    NoSuchCommit(String),
    #[error("more than {0} commits arrived in that time, and only the newest were examined")]
    TooManyCommits(usize),
    #[error("more than {0} SLS files were written and not committed, and only those that a state reads were examined")]
    TooManyEdits(usize),
    #[error("cannot read {}: {why}", path.display())]
    Unreadable { path: PathBuf, why: String },
}

impl TreeError {
    pub(super) fn unreadable(path: &Path, why: impl Display) -> Self {
        Self::Unreadable { path: path.to_owned(), why: why.to_string() }
    }
}
