//! Fills a master's history from its job cache and its bus, and answers from it. It publishes nothing.

mod answers;
mod archive;
mod catch_up;
mod events;
mod follow;
mod rush;
mod tap;
mod worker;

pub use self::answers::{CausePlaces, DatedCauses, DatedStatus};
pub use self::archive::{Archive, ArchivePause, CollectError};
pub use self::catch_up::{Collected, Effort};
pub use self::follow::FollowNews;
pub use self::tap::Tap;
