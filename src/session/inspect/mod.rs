//! Gathers the evidence for doctor's checks and the content of the pages. It returns data, and sends only calls that read.

mod activity;
mod doctor;
mod earlier_runs;
mod fetch;
mod files;
mod keys;
mod logs;
mod minion;
mod reactors;
mod requests;
mod requisites;
mod silence;
mod snapshot;
mod state_modules;
mod states;
mod versions;

pub use activity::activity;
pub use doctor::examine;
pub use fetch::fetch;
pub use logs::logs;
pub use reactors::reactor_watch;
pub use silence::{unaccepted_ids, why_silent};
pub use snapshot::SessionSnapshot;
