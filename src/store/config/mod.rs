//! The config file.

mod edit;
mod node;
mod read;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{StoreError, read_text};
use crate::engine::checks::Thresholds;
use crate::salt::{MAX_DEPTH, secrets};

pub use edit::{save_run, save_target};

/// Every setting at its default, with comments.
pub const SAMPLE: &str = include_str!("sample.yaml");

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    pub default_profile: Option<String>,
    pub profiles: BTreeMap<String, Profile>,
    pub theme: String,
    /// Action name to its keys, replacing that action's defaults.
    pub keys: BTreeMap<String, Vec<String>>,
    /// Grains shown as columns in Fleet.
    pub columns: Vec<String>,
    pub mouse: bool,
    /// When a watched run ends.
    pub notify: Notify,
    pub secret_words: Vec<String>,
    pub limits: Limits,
    pub rollout: RolloutDefaults,
    pub doctor: Thresholds,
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

#[derive(Debug, Clone, Default, PartialEq, Eq)]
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limits {
    pub event_bytes: usize,
    pub file_bytes: u64,
    pub depth: usize,
    /// Runs held in memory.
    pub history_bytes: usize,
    /// Events held for the Events screen.
    pub event_log_bytes: usize,
    pub jobs_listed: usize,
    /// Ask for progress events up to this many minions in flight.
    pub progress_minions: usize,
    /// The most minions that a preview, refresh or check makes work at once.
    pub at_once: usize,
    /// A preview of more minions asks first.
    pub confirm_preview_above: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RolloutDefaults {
    /// Offer waves above this many minions.
    pub waves_above: usize,
    pub waves: String,
    /// A count or a percentage.
    pub max_failures: String,
    /// Between waves.
    pub wait: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SavedRun {
    pub target: String,
    /// What follows `state.apply`, such as `nginx saltenv=qa`.
    pub states: String,
    pub waves: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl From<StoreError> for ConfigError {
    fn from(error: StoreError) -> Self {
        Self(error.to_string())
    }
}

impl Config {
    /// The defaults where the file does not exist.
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        match read_text(file) {
            Err(error) if error.is_not_found() => Ok(Self::default()),
            text => read::config(file, &text?),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_profile: None,
            profiles: BTreeMap::new(),
            theme: "dark".into(),
            keys: BTreeMap::new(),
            columns: ["osfinger", "role", "saltversion"].map(String::from).into(),
            mouse: true,
            notify: Notify::Off,
            secret_words: secrets::DEFAULT_WORDS.map(String::from).into(),
            limits: Limits::default(),
            rollout: RolloutDefaults::default(),
            doctor: Thresholds::default(),
            targets: BTreeMap::new(),
            runs: BTreeMap::new(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            event_bytes: 256 << 20,
            file_bytes: 4 << 30,
            depth: MAX_DEPTH,
            history_bytes: 512 << 20,
            event_log_bytes: 32 << 20,
            jobs_listed: 2000,
            progress_minions: 50,
            at_once: 200,
            confirm_preview_above: 100,
        }
    }
}

impl Default for RolloutDefaults {
    fn default() -> Self {
        Self { waves_above: 20, waves: "1, 10%, rest".into(), max_failures: "1".into(), wait: Duration::ZERO }
    }
}
