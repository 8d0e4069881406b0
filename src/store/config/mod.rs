//! The config file.

mod edit;
mod load;
mod settings;
mod values;

pub use edit::{save_run, save_target};
pub use load::ConfigError;
pub use settings::{Config, LimitSettings, Notify, Profile, RolloutDefaults, SavedRun};

/// Every setting at its default, with comments.
pub const SAMPLE: &str = include_str!("sample.yaml");
