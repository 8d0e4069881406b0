//! What a rollout writes down before it acts, and what those entries add up to.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::steps::{StepEntry, Steps};
use crate::engine::pace::Pace;
use crate::engine::results::{FailedCheck, Status, WaveStep};
use crate::engine::review::PlanGuard;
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
    /// The run's own pace, where the operator loosened it for this one retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_pace: Option<Pace>,
    /// How the health checks of the earlier attempts stand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// How the other steps of the earlier attempts stand.
    #[serde(default, skip_serializing_if = "Steps::is_empty")]
    pub steps: Steps,
    /// Set if the run applies a saved plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Arc<PlanGuard>>,
}

/// The outcome of one health check, on minions that ran one job and answered alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub time: Timestamp,
    /// The job that these minions ran before the check.
    pub jid: Jid,
    pub minions: Vec<MinionId>,
    /// None if they passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailedCheck>,
}

impl Check {
    /// Gathers the outcomes of single minions into as few checks as say the same.
    pub fn gather<'a>(
        outcomes: impl IntoIterator<Item = (&'a MinionId, Timestamp, &'a Jid, Option<&'a FailedCheck>)>,
    ) -> Vec<Self> {
        let mut alike: BTreeMap<_, Vec<MinionId>> = BTreeMap::new();
        for (minion, time, jid, failure) in outcomes {
            alike.entry((time, jid, failure)).or_default().push(minion.clone());
        }
        let mut checks = Vec::new();
        for ((time, jid, failure), minions) in alike {
            checks.push(Self { time, jid: jid.clone(), minions, failure: failure.cloned() });
        }
        checks
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    Begin(Box<Beginning>),
    /// Written before the publish, which may or may not have followed.
    Send {
        jid: Jid,
        minions: Vec<MinionId>,
        /// Where there are several masters, the one that it goes through.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        member: Option<String>,
        /// It is a further job of the wave before it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        same_wave: bool,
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
    Checked(Check),
    Step(StepEntry),
    /// Version 1 of the format wrote only this of a health check: the minions that did not pass.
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
    /// The member that each of those went through, where there are several.
    pub members: BTreeMap<Jid, String>,
    /// Those of them that did not begin a wave.
    further_jobs: HashSet<Jid>,
    pub stopped: Vec<MinionId>,
    pub signalled: Vec<MinionId>,
    /// Oldest first. For each minion and job, the last one stands.
    pub checks: Vec<Check>,
    pub steps: Steps,
    /// False for version 1 of the format, where a minion without a check may have passed one.
    pub records_passes: bool,
    pub ended: bool,
}

impl Account {
    pub fn read(entries: impl IntoIterator<Item = Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let Entry::Begin(beginning) = entries.next()? else { return None };
        let mut account = Self {
            checks: beginning.checks.clone(),
            steps: beginning.steps.clone(),
            beginning: *beginning,
            sends: Vec::new(),
            members: BTreeMap::new(),
            further_jobs: HashSet::new(),
            stopped: Vec::new(),
            signalled: Vec::new(),
            records_passes: true,
            ended: false,
        };
        for entry in entries {
            match entry {
                Entry::Begin(_) => return None,
                Entry::Send { jid, minions, member, same_wave } => {
                    if let Some(member) = member {
                        account.members.insert(jid.clone(), member);
                    }
                    if same_wave {
                        account.further_jobs.insert(jid.clone());
                    }
                    account.sends.push((jid, minions));
                }
                Entry::Withdrawn { jid } => account.sends.retain(|(sent, _)| *sent != jid),
                Entry::Stop { minions, by_signal: false } => account.stopped.extend(minions),
                Entry::Stop { minions, by_signal: true } => account.signalled.extend(minions),
                Entry::Checked(check) => account.checks.push(check),
                Entry::Step(entry) => account.steps.take(&entry),
                Entry::Unhealthy { minions } => account.add_unexplained_failures(&minions),
                Entry::End => account.ended = true,
            }
        }
        Some(account)
    }

    pub fn jids(&self) -> impl Iterator<Item = &Jid> {
        self.beginning.jids.iter().chain(self.sends.iter().map(|(jid, _)| jid))
    }

    /// How many waves have been sent.
    pub fn waves(&self) -> usize {
        self.sends.iter().filter(|(jid, _)| !self.further_jobs.contains(jid)).count()
    }

    /// The pace that a retry of the run starts from.
    pub fn kept_pace(&self) -> &Pace {
        self.beginning.kept_pace.as_ref().unwrap_or(&self.beginning.pace)
    }

    /// The job of each minion's latest attempt, in this rollout or an earlier one of the run.
    pub fn latest_jobs(&self) -> BTreeMap<&MinionId, &Jid> {
        let mut jobs: BTreeMap<_, _> = self.beginning.sent.iter().collect();
        for (jid, minions) in &self.sends {
            jobs.extend(minions.iter().map(|minion| (minion, jid)));
        }
        jobs
    }

    /// The last health check of each minion's latest attempt.
    pub fn latest_checks(&self) -> BTreeMap<&MinionId, &Check> {
        let jobs = self.latest_jobs();
        let mut latest = BTreeMap::new();
        for check in &self.checks {
            for minion in &check.minions {
                if jobs.get(minion) == Some(&&check.jid) {
                    latest.insert(minion, check);
                }
            }
        }
        latest
    }

    /// With no health call, a check that passed says nothing of a minion's health.
    pub fn health_checks(&self) -> &[Check] {
        if self.beginning.pace.steps.health.is_empty() && self.beginning.pace.is_gated() { &[] } else { &self.checks }
    }

    pub fn unhealthy(&self) -> Vec<MinionId> {
        let failed = self.latest_checks().into_iter().filter(|(_, check)| check.failure.is_some());
        failed.map(|(minion, _)| minion.clone()).collect()
    }

    /// In a gated rollout, the minions that were sent a job and have not passed all that follows it.
    pub fn not_passed(&self) -> Vec<MinionId> {
        if !self.beginning.pace.is_gated() {
            return Vec::new();
        }
        let checks = self.latest_checks();
        let has_passed = |minion: &MinionId| {
            checks.get(minion).is_some_and(|check| check.failure.is_none())
                && !self.steps.owes_after(minion, &self.beginning.pace)
        };
        self.latest_jobs().into_keys().filter(|minion| !has_passed(minion)).cloned().collect()
    }

    /// Whether a resume would have anything to send or to check.
    pub fn has_work_left(&self) -> bool {
        !self.never_sent().is_empty() || !self.not_passed().is_empty()
    }

    fn add_unexplained_failures(&mut self, minions: &[MinionId]) {
        let failure = FailedCheck {
            step: WaveStep::Health,
            reason: "the journal keeps no answer".to_owned(),
            detail: vec![format!("Checked with {}", self.beginning.pace.line(WaveStep::Health))],
        };
        let jobs = self.latest_jobs();
        let checks = Check::gather(minions.iter().filter_map(|minion| {
            let jid = *jobs.get(minion)?;
            Some((minion, jid.time().unwrap_or(self.beginning.time), jid, Some(&failure)))
        }));
        self.checks.extend(checks);
    }

    pub fn sent(&self) -> HashSet<MinionId> {
        self.sends.iter().flat_map(|(_, minions)| minions).cloned().collect()
    }

    /// The minions that are still to be sent the job. One that has failed a step before it is not among them.
    pub fn never_sent(&self) -> Vec<MinionId> {
        let sent = self.sent();
        let is_due = |minion: &&MinionId| !sent.contains(*minion) && self.steps.refusal(minion).is_none();
        self.beginning.queue.iter().filter(is_due).cloned().collect()
    }
}
