//! The config file.

mod alerts;
mod edit;
mod load;
mod settings;
mod shortcuts;
mod thresholds;
mod values;

pub use alerts::AlertSettings;
pub use edit::{save_run, save_target};
pub use load::ConfigError;
pub use settings::{Config, LimitSettings, Notify, Profile, RolloutDefaults, SavedRun};
pub use shortcuts::{Placeholder, Shortcut, fill_in};
pub use thresholds::Thresholds;

/// Every setting at its default, with comments.
pub const SAMPLE: &str = include_str!("sample.yaml");
