//! Fills a master's history from its job cache and its bus, and answers from it. It publishes nothing.

mod answers;
mod archive;
mod blame;
mod burst;
mod by_runner;
mod catch_up;
mod events;
mod folders;
mod follow;
mod handshake;
mod member_state;
mod members;
mod origins;
mod queue;
mod reading;

pub use self::answers::{CausePlaces, DatedCauses, RunHistory, RunQuery};
pub use self::archive::{Archive, ArchivePause, CollectError};
pub use self::follow::FollowNews;
pub use self::queue::EventQueue;
pub use self::reading::{Collected, ReadLimit};
