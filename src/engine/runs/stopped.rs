//! Rollouts that did not get through all their minions. A new run of the same states is a way to send the rest, so it
//! is held to their waves and their gate.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::engine::results::Status;
use crate::engine::rollout::journal::Account;
use crate::engine::rollout::pace::Pace;
use crate::salt::secrets::could_mask_to;
use crate::salt::{Call, Jid, MinionId};

#[derive(Debug)]
pub(in crate::engine) struct StoppedRollout {
    pub first_jid: Jid,
    began: Timestamp,
    /// With its secrets masked.
    call: Call,
    pub pace: Pace,
    /// Those that it never sent to or that never passed its gate, unless a later run has been sent to them.
    pub left: BTreeSet<MinionId>,
    pub unhealthy: Vec<MinionId>,
}

#[derive(Debug, Default)]
pub(in crate::engine) struct StoppedRollouts(Vec<StoppedRollout>);

impl StoppedRollouts {
    /// Journals must come oldest first. One may come again.
    pub fn learn(&mut self, call: &Call, account: &Account) {
        let Some(first_jid) = account.jids().next() else { return };
        if call.is_preview() || call.is_mock() {
            return;
        }
        let began = account.beginning.time;
        self.0.retain(|stopped| stopped.first_jid != *first_jid);
        for stopped in &mut self.0 {
            if stopped.began < began && is_same_work(call, &stopped.call) {
                for minion in account.latest_jobs().into_keys() {
                    stopped.left.remove(minion);
                }
            }
        }
        let pace = account.kept_pace();
        if pace.is_staged() {
            let mut left = BTreeSet::from_iter(account.never_sent());
            left.extend(
                account
                    .beginning
                    .unsent
                    .iter()
                    .filter(|(_, status)| **status == Status::NotSent)
                    .map(|(id, _)| id.clone()),
            );
            left.extend(if account.records_passes { account.not_passed() } else { account.unhealthy() });
            self.0.push(StoppedRollout {
                first_jid: first_jid.clone(),
                began,
                call: call.clone(),
                pace: pace.clone(),
                left,
                unhealthy: account.unhealthy(),
            });
        }
        self.0.retain(|stopped| !stopped.left.is_empty());
    }

    /// The newest one that `call` would go on with. Until its `minions` are known, any may be meant.
    pub fn continued_by(&self, call: &Call, minions: Option<&[MinionId]>) -> Option<&StoppedRollout> {
        let reaches = |stopped: &StoppedRollout| {
            minions.is_none_or(|minions| minions.iter().any(|minion| stopped.left.contains(minion)))
        };
        let same = self.0.iter().filter(|stopped| is_same_work(call, &stopped.call) && reaches(stopped));
        // A later run without a gate does not lift the gate from the minions that it left out.
        same.max_by_key(|stopped| (stopped.pace.is_gated(), stopped.began))
    }
}

/// The same states count whatever their other arguments are, since those are often what was corrected.
pub fn is_same_work(call: &Call, masked: &Call) -> bool {
    if call.runs_states() && masked.runs_states() {
        let sls_names =
            |call: &Call| call.title().split(',').map(|name| name.trim().to_owned()).collect::<BTreeSet<_>>();
        return sls_names(call) == sls_names(masked);
    }
    call == masked || could_mask_to(call, masked)
}
