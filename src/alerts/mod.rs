//! Tells whoever is on call, once for each cause.
//!
//! `rule` decides, with no I/O and no clock, for the collector and the console alike. `lookout` shows it the fleet while
//! `collect --follow` runs, `outbox` stores what it says, and `receivers` send that.

mod alert;
mod lookout;
mod on_call;
mod outbox;
mod receivers;
mod rule;
mod serve;
mod wording;

pub use self::alert::{Alert, Event, Kind};
pub use self::on_call::{OnCallError, Report, keep_watch};
pub use self::outbox::stored_rule;
pub use self::rule::{Rule, Sight, Vision};

pub const PROMETHEUS_RULES: &str = include_str!("prometheus-rules.yml");
