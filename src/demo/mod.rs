//! A simulated master and fleet that speak the real wire protocol.
//!
//! One thread owns the whole simulation ([`world::World`]) and a second owns the sockets ([`serve::Network`]), so that
//! a restart is dropping the second. Nothing here runs a command or touches a file outside the demo's own folder.

mod arguments;
mod audience;
mod background;
mod commands;
mod commits;
mod connections;
mod events;
mod execution;
mod faults;
mod fleet;
mod folder;
mod functions;
mod grains;
mod handle;
mod job_cache;
mod jobs;
mod options;
mod orchestrate;
mod pack;
mod process;
mod requests;
mod runners;
mod scenario;
mod scratch;
mod serve;
mod simulation;
mod states;
mod wheel;
mod world;

pub use handle::Demo;
pub use jobs::Publish;
pub use options::{INSTANT, MOST_MINIONS, Options, REGIONS, Transport};
pub use scenario::{
    CHANGES_ONCE_SLS, MIGRATION_LOCK, MISSING_SOURCE, NEW_KERNEL, ODD_ONE_OUT_SLS, ORCHESTRATION_SLS, PLANTED_CAUSES,
    PlantedCause, Quirk, RENDER_ERROR, SLOW_SLS,
};
pub use scratch::ScratchDir;
