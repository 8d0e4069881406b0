//! What a rollout writes down before it acts, and the run that those entries rebuild.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pace::Pace;
use super::results::Status;
use super::rollout::Rollout;
use super::run::{Phase, Run, RunId};
use super::{Effect, Engine};
use crate::salt::{Call, Jid, Job, MinionId};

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
    pub ended: bool,
}

impl Account {
    pub fn read(entries: impl IntoIterator<Item = Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let Entry::Begin(beginning) = entries.next()? else { return None };
        let mut account = Self { beginning: *beginning, sends: Vec::new(), stopped: Vec::new(), ended: false };
        for entry in entries {
            match entry {
                Entry::Begin(_) => return None,
                Entry::Send { jid, minions } => account.sends.push((jid, minions)),
                Entry::Withdrawn { jid } => account.sends.retain(|(sent, _)| *sent != jid),
                Entry::Stop { minions } => account.stopped.extend(minions),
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

impl Engine {
    /// Rebuilds a rollout of ours as one run, with its returns from the job cache. It sends nothing.
    pub fn restore(&mut self, call: Call, account: &Account) -> RunId {
        let Beginning { time, user, target, target_type, sent, unsent, queue, .. } = account.beginning.clone();
        let mut run = Run::new(&Job { call: Some(call), target, target_type, user, ..Job::default() });
        (run.jids, run.is_whole) = (account.jids().cloned().collect(), true);
        run.started = run.jids.first().and_then(Jid::time).or(Some(time));
        for (minion, status) in queue.into_iter().map(|minion| (minion, Status::NotSent)).chain(unsent) {
            run.place(&minion, Phase::Done(status));
        }
        let sends = account.sends.iter().flat_map(|(jid, minions)| minions.iter().map(move |minion| (minion, jid)));
        for (minion, jid) in sent.iter().chain(sends).collect::<BTreeMap<_, _>>() {
            run.start(minion, jid, Timestamp::UNIX_EPOCH);
        }
        for minion in &account.stopped {
            if let Some(slot) = run.slots.get_mut(minion) {
                slot.stopping = true;
            }
        }
        // A wave that we saw go by on the bus is part of this run, not one of its own.
        let parts: Vec<RunId> = run.jids.iter().filter_map(|jid| Some(self.runs.by_jid(jid)?.id)).collect();
        parts.into_iter().for_each(|part| self.runs.remove(part));
        let id = self.runs.insert(run);
        self.read_unreturned(id);
        id
    }

    /// Goes on with a rollout that was cut off. Only minions that it has no `Send` entry for are sent to.
    ///
    /// The first job takes the id `withdrawn`. Should that publish only have been stuck in the master, a minion then
    /// gets one id twice, and runs it once.
    pub fn resume(&mut self, call: Call, account: &Account, withdrawn: Option<Jid>) -> RunId {
        let id = self.restore(call, account);
        let mut rollout = Rollout::new(account.beginning.pace.clone(), &account.beginning.queue, &self.fleet);
        rollout.reused_jid = withdrawn;
        rollout.skip_sent(&account.sent(), account.sends.len());
        if let Some(run) = self.runs.wake(id) {
            for minion in account.never_sent() {
                run.place(&minion, Phase::Queued);
            }
            run.rollout = Some(rollout);
        }
        id
    }

    /// Starts a journal for `run`, whose queued minions are about to be sent to.
    pub(super) fn record_beginning(&mut self, id: RunId, pace: &Pace, queue: &[MinionId]) {
        let Some(run) = self.runs.get(id) else { return };
        let never_sent = run.slots.iter().filter(|(_, slot)| slot.jid.is_none() && slot.phase != Phase::Queued);
        let beginning = Beginning {
            time: self.now,
            user: self.settings.user.clone(),
            target: run.target.clone(),
            target_type: run.target_type.clone(),
            pace: pace.clone(),
            jids: run.jids.clone(),
            sent: run.slots.iter().filter_map(|(minion, slot)| Some((minion.clone(), slot.jid.clone()?))).collect(),
            unsent: never_sent.map(|(minion, slot)| (minion.clone(), slot.phase.status())).collect(),
            queue: queue.to_vec(),
        };
        self.effects.push(Effect::Record(id, Entry::Begin(Box::new(beginning))));
    }
}
