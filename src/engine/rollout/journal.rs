//! What a rollout writes down before it acts, and what those entries add up to.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pace::Pace;
use crate::engine::results::Status;
use crate::salt::{Jid, MinionId};

/// How a rollout stood when it began. A retry begins anew, with the earlier attempts in `sent`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Beginning {
    pub time: Timestamp,
    pub user: String,
    pub target: String,
    pub target_type: String,
    pub pace: Pace,
    /// Every job of the run so far, in order.
    pub jids: Vec<Jid>,
    /// The job of each minion's latest attempt.
    pub sent: BTreeMap<MinionId, Jid>,
    /// Those that were silent at the ping, or that an earlier rollout of this run never reached.
    pub unsent: BTreeMap<MinionId, Status>,
    pub queue: Vec<MinionId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    Begin(Box<Beginning>),
    /// Written before the publish, which may or may not have followed.
    Send {
        jid: Jid,
        minions: Vec<MinionId>,
    },
    /// The master certainly did not take this job.
    Withdrawn {
        jid: Jid,
    },
    /// These minions were asked to stop.
    Stop {
        minions: Vec<MinionId>,
        /// A signal leaves no return, so it casts no doubt on one that comes.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_signal: bool,
    },
    /// These minions did not pass the health check.
    Unhealthy {
        minions: Vec<MinionId>,
    },
    /// Nothing more will be sent.
    End,
}

/// One rollout, as its entries tell it.
#[derive(Debug, Clone, PartialEq)]
pub struct Account {
    pub beginning: Beginning,
    pub sends: Vec<(Jid, Vec<MinionId>)>,
    pub stopped: Vec<MinionId>,
    pub signalled: Vec<MinionId>,
    pub unhealthy: Vec<MinionId>,
    pub ended: bool,
}

impl Account {
    pub fn read(entries: impl IntoIterator<Item = Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let Entry::Begin(beginning) = entries.next()? else { return None };
        let (sends, stopped, signalled, unhealthy) = Default::default();
        let mut account = Self { beginning: *beginning, sends, stopped, signalled, unhealthy, ended: false };
        for entry in entries {
            match entry {
                Entry::Begin(_) => return None,
                Entry::Send { jid, minions } => account.sends.push((jid, minions)),
                Entry::Withdrawn { jid } => account.sends.retain(|(sent, _)| *sent != jid),
                Entry::Stop { minions, by_signal: false } => account.stopped.extend(minions),
                Entry::Stop { minions, by_signal: true } => account.signalled.extend(minions),
                Entry::Unhealthy { minions } => account.unhealthy.extend(minions),
                Entry::End => account.ended = true,
            }
        }
        Some(account)
    }

    pub fn jids(&self) -> impl Iterator<Item = &Jid> {
        self.beginning.jids.iter().chain(self.sends.iter().map(|(jid, _)| jid))
    }

    pub fn sent(&self) -> HashSet<MinionId> {
        self.sends.iter().flat_map(|(_, minions)| minions).cloned().collect()
    }

    pub fn never_sent(&self) -> Vec<MinionId> {
        let sent = self.sent();
        self.beginning.queue.iter().filter(|minion| !sent.contains(*minion)).cloned().collect()
    }
}
