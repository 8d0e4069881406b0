//! Named checks of a master and its fleet.

mod reactors;

pub use reactors::ReactorWatch;

use crate::salt::MinionId;

/// A page that must be fetched from the master or its minions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Query {
    Doctor(Vec<MinionId>),
    Keys,
    Reactors,
    Files,
    Versions,
    /// A minion's pillar, mine, schedule, beacons and top file entries, and what can be refreshed or frozen on it.
    Minion(MinionId),
    /// What can be refreshed, synced or frozen on these minions at once.
    Actions(Vec<MinionId>),
    /// The source of an SLS, rendered for `minion` if there is one.
    Sls {
        name: String,
        saltenv: String,
        minion: Option<MinionId>,
    },
    /// A `salt://` file that was not found.
    MissingSource {
        url: String,
        saltenv: String,
    },
}
