//! The history of several masters. Each member collects its own, as if it were alone, and the fleet's is a copy of
//! them all under the fleet's names. So every query is the same for one master and for several.

mod copying;
mod merging;
mod minion;
mod sight;

pub use self::merging::MemberHistory;
pub(super) use self::sight::Sight;
pub use self::sight::{AbsentMember, FleetSight, MemberSight};
