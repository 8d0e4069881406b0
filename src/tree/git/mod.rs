//! Reads git repositories: objects, references and reflogs. Of the config, only the format is read, so nothing in a
//! repository can run.

mod repository;
mod timeline;

pub use repository::{BlobChange, GitCommit, Repository};
pub use timeline::Timeline;
