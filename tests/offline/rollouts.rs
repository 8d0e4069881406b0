//! How a run is sent: the engine alone with no clock, and the binary killed on the way.

mod bench;
mod health;
mod journal;
mod kills;
mod liveness;
mod members;
mod memory;
mod orchestration;
mod proposals;
mod restarts;
mod retries;
mod waves;
