//! The pages whose content has to be fetched from the master or its minions.

use super::why_questions::{FaultQuestion, PillarQuestion, StateQuestion};
use crate::salt::{Jid, MinionId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PageRequest {
    /// With no minions, doctor checks the whole fleet.
    Doctor(Vec<MinionId>),
    /// Why these minions do or do not answer.
    Silence(Vec<MinionId>),
    /// What a minion is doing now.
    Activity(MinionId),
    /// The master's log and the minion's, around the job or else of late.
    Logs {
        job: Option<Jid>,
        minion: Option<MinionId>,
    },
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
    PillarOrigin(PillarQuestion),
    StateOrigin(StateQuestion),
    /// The file and the line behind a failure.
    Fault(FaultQuestion),
    /// The source of an SLS, rendered for `minion` if there is one.
    Sls {
        name: String,
        saltenv: String,
        minion: Option<MinionId>,
    },
}

impl PageRequest {
    /// The SLS of a state, or the one that a render error names as `'saltenv:name'`.
    pub fn sls_of(FaultQuestion { minion, account, .. }: &FaultQuestion) -> Option<Self> {
        let (saltenv, name) = match &account.sls {
            Some(name) => (account.saltenv.as_deref().unwrap_or("base"), name.as_str()),
            None => account.error.split_once("SLS '")?.1.split_once('\'')?.0.split_once(':')?,
        };
        Some(Self::Sls { name: name.to_owned(), saltenv: saltenv.to_owned(), minion: Some(minion.clone()) })
    }
}
