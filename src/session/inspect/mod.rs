//! Gathers the evidence for doctor's checks and the content of the pages. It returns data, and sends only calls that read.

mod doctor;
mod earlier_runs;
mod fetch;
mod files;
mod keys;
mod minion;
mod reactors;
mod requests;
mod requisites;
mod snapshot;
mod states;
mod versions;

pub use doctor::examine;
pub use fetch::fetch;
pub use reactors::reactor_watch;
pub use snapshot::SessionSnapshot;
