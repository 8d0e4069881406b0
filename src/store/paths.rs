//! Where our files live.

use std::path::PathBuf;

use directories::ProjectDirs;
use sha2::{Digest, Sha256};

use super::error::{Result, StoreError};

#[derive(Debug, Clone)]
pub struct Paths {
    pub config_file: PathBuf,
    /// Beside the config file.
    pub themes_dir: PathBuf,
    pub state_dir: PathBuf,
}

impl Paths {
    /// Creates nothing: each folder appears with its first file.
    pub fn find() -> Result<Self> {
        let dirs = ProjectDirs::from("", "", "saltdeck").ok_or(StoreError::NoHome)?;
        let named = std::env::var_os("SALTDECK_CONFIG").filter(|name| !name.is_empty());
        let config_file = named.map_or_else(|| dirs.config_dir().join("config.yaml"), PathBuf::from);
        let state_dir = dirs.state_dir().unwrap_or(dirs.data_local_dir()).to_owned();
        Ok(Self { themes_dir: config_file.with_file_name("themes"), config_file, state_dir })
    }

    /// The folder for one master's files. The hash keeps apart identities that differ only in punctuation.
    pub fn master_dir(&self, identity: &str) -> PathBuf {
        let words = identity.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let readable: String = words.flat_map(|word| word.chars().chain(['-'])).take(60).collect();
        let hash = hex::encode(&Sha256::digest(identity)[..6]);
        self.state_dir.join("masters").join(readable + &hash)
    }
}
