//! The config file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub default_profile: Option<String>,
    pub profiles: BTreeMap<String, Profile>,
    /// Default `dark`.
    pub theme: String,
    /// Action name to its keys, replacing that action's defaults.
    pub keys: BTreeMap<String, Vec<String>>,
    /// Grains shown as columns in Fleet. Default `osfinger`, `role`, `saltversion`.
    pub columns: Vec<String>,
    /// Default true.
    pub mouse: bool,
    /// When a watched run ends.
    pub notify: Notify,
    /// Default password, passwd, token, key, secret.
    pub secret_words: Vec<String>,
    pub limits: Limits,
    pub rollout: RolloutDefaults,
    /// Saved targets by name.
    pub targets: BTreeMap<String, String>,
    pub runs: BTreeMap<String, SavedRun>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Notify {
    #[default]
    Off,
    Bell,
    Desktop,
}

#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub config_dir: Option<PathBuf>,
    pub api: Option<String>,
    pub user: Option<String>,
    pub eauth: Option<String>,
    pub ca: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub skip_verify: bool,
    pub allow_http: bool,
    pub read_only: bool,
    pub production: bool,
    pub theme: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Limits {
    /// 256 MiB, 4 GiB, 128.
    pub event_bytes: usize,
    pub file_bytes: u64,
    pub depth: usize,
    /// Runs held in memory (512 MiB); events held for the Events screen (32 MiB); jobs listed (2000).
    pub history_bytes: usize,
    pub event_log_bytes: usize,
    pub jobs_listed: usize,
    /// Ask for progress events up to this many minions in flight (50).
    pub progress_minions: usize,
    /// The most minions that a preview, refresh or check makes work at once (200).
    pub at_once: usize,
    /// A preview of more minions asks first (100).
    pub confirm_preview_above: usize,
}

#[derive(Debug, Clone, Default)]
pub struct RolloutDefaults {
    /// Offer waves above this many minions (20).
    pub waves_above: usize,
    /// `1, 10%, rest`.
    pub waves: String,
    /// `1`; also written as a number.
    pub max_failures: String,
    /// Between waves (0s).
    pub wait: Duration,
}

#[derive(Debug, Clone, Default)]
pub struct SavedRun {
    pub target: String,
    /** What follows `state.apply`, such as `nginx saltenv=qa`. */
    pub states: String,
    pub waves: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl Config {
    /// The defaults where the file does not exist.
    pub fn load(_file: &Path) -> Result<Self, ConfigError> {
        todo!()
    }
}
