//! The operator's own settings and files, which never change while saltdeck runs.

use super::config::Config;
use super::paths::Paths;
use crate::salt::secrets::Masker;

#[derive(Debug, Clone)]
pub struct Setup {
    pub config: Config,
    pub paths: Paths,
    pub masker: Masker,
}
