//! The pages whose content has to be fetched from the master or its minions.

use crate::salt::MinionId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PageRequest {
    /// With no minions, doctor checks the whole fleet.
    Doctor(Vec<MinionId>),
    Keys,
    Reactors,
    /// The file server's backends and environments.
    Files,
    /// The files of one environment.
    Environment(String),
    File {
        path: String,
        saltenv: String,
    },
    /// A `salt://` file that was not found.
    MissingSource {
        url: String,
        saltenv: String,
    },
    Versions,
    /// A minion's mine, schedule, beacons and disabled states.
    Minion(MinionId),
    Pillar(MinionId),
    /// The states that the top file gives a minion, and by which entries.
    Top(MinionId),
    /// What can be refreshed, synced or frozen on these minions at once.
    Actions(Vec<MinionId>),
    /// The source of an SLS, rendered for `minion` if there is one.
    Sls {
        name: String,
        saltenv: String,
        minion: Option<MinionId>,
    },
}
