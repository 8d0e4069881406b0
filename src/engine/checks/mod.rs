//! Named checks of a master and its fleet.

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
