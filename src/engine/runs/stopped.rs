//! Rollouts that did not get through all their minions. A new run of the same states is a way to send the rest, so it
//! is held to their waves and their gate.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::run::Run;
use crate::engine::pace::Pace;
use crate::engine::results::Status;
use crate::engine::rollout::journal::Account;
use crate::salt::secrets::could_mask_to;
use crate::salt::{Call, Jid, MinionId};

#[derive(Debug)]
pub(in crate::engine) struct StoppedRollout {
    pub first_jid: Jid,
    began: Timestamp,
    /// Its secrets may be masked.
    call: Call,
    pub pace: Pace,
    /// Those that it never sent to or that never passed its gate, unless a later run has been sent to them.
    pub left: BTreeSet<MinionId>,
    pub unhealthy: Vec<MinionId>,
}

impl StoppedRollout {
    /// None unless the run is ours, and has waves or a gate.
    pub fn of_run(run: &Run) -> Option<Self> {
        let pace = run.pace.clone().filter(Pace::is_staged)?;
        let mut left = BTreeSet::from_iter(run.minions_where(|slot| slot.phase.status() == Status::NotSent));
        if run.needs_health_checks {
            left.extend(run.not_passed());
        }
        Some(Self {
            first_jid: run.jids.first()?.clone(),
            began: run.rollout_began?,
            call: run.call.clone()?,
            pace,
            left,
            unhealthy: run.unhealthy(),
        })
    }

    fn of_journal(call: &Call, account: &Account) -> Option<Self> {
        let pace = Some(account.kept_pace()).filter(|pace| pace.is_staged())?;
        let mut left = BTreeSet::from_iter(account.never_sent());
        for (minion, status) in &account.beginning.unsent {
            if *status == Status::NotSent {
                left.insert(minion.clone());
            }
        }
        left.extend(account.steps.refusals().into_values().flatten());
        left.extend(account.unhealthy());
        if account.records_passes {
            left.extend(account.not_passed());
        }
        Some(Self {
            first_jid: account.jids().next()?.clone(),
            began: account.beginning.time,
            call: call.clone(),
            pace: pace.clone(),
            left,
            unhealthy: account.unhealthy(),
        })
    }
}

#[derive(Debug, Default)]
pub(in crate::engine) struct StoppedRollouts(Vec<StoppedRollout>);

impl StoppedRollouts {
    /// Journals must come oldest first. One may come again.
    pub fn learn(&mut self, call: &Call, account: &Account) {
        if !applies_for_real(call) {
            return;
        }
        for stopped in &mut self.0 {
            if stopped.began < account.beginning.time && covers(call, &stopped.call) {
                for minion in account.latest_jobs().into_keys() {
                    stopped.left.remove(minion);
                }
            }
        }
        self.0.retain(|stopped| !stopped.left.is_empty());
        if let Some(stopped) = StoppedRollout::of_journal(call, account) {
            self.add(stopped);
        }
    }

    /// Replaces what was known of the same run.
    pub fn add(&mut self, stopped: StoppedRollout) {
        self.0.retain(|known| known.first_jid != stopped.first_jid);
        if applies_for_real(&stopped.call) && !stopped.left.is_empty() {
            self.0.push(stopped);
        }
    }

    /// The newest one that `call` would go on with. Until its `minions` are known, any may be meant.
    pub fn continued_by(&self, call: &Call, minions: Option<&[MinionId]>) -> Option<&StoppedRollout> {
        let reaches = |stopped: &StoppedRollout| {
            minions.is_none_or(|minions| minions.iter().any(|minion| stopped.left.contains(minion)))
        };
        let same = self.0.iter().filter(|stopped| shares_work(call, &stopped.call) && reaches(stopped));
        // A later run without a gate does not lift the gate from the minions that it left out.
        same.max_by_key(|stopped| (stopped.pace.is_gated(), stopped.began))
    }
}

fn applies_for_real(call: &Call) -> bool {
    !call.is_preview() && !call.is_mock()
}

/// The same states count whatever their other arguments are, since those are often what was corrected.
pub fn is_same_work(call: &Call, masked: &Call) -> bool {
    compare(call, masked, |names, others| names == others)
}

/// Whether `call` does any of the work of the other.
pub fn shares_work(call: &Call, masked: &Call) -> bool {
    compare(call, masked, |names, others| !names.is_disjoint(others))
}

/// Whether `call` does all the work of the other.
fn covers(call: &Call, masked: &Call) -> bool {
    compare(call, masked, BTreeSet::is_superset)
}

/// State runs are compared by their SLS names, and any other calls as a whole.
fn compare(call: &Call, masked: &Call, agree: fn(&BTreeSet<String>, &BTreeSet<String>) -> bool) -> bool {
    if call.runs_states() && masked.runs_states() {
        let sls_names = |call: &Call| call.title().split(',').map(|name| name.trim().to_owned()).collect();
        return agree(&sls_names(call), &sls_names(masked));
    }
    call == masked || could_mask_to(call, masked)
}
