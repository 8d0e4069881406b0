//! Folds the journals of rollouts into the runs, the fleet and the listing. Only a journal knows of a health check.

use crate::engine::rollout::journal::Account;
use crate::engine::router::Engine;
use crate::engine::send::restore;
use crate::salt::Call;

impl Engine {
    /// Rebuilds a rollout as one run. It sends nothing. `is_masked` says that `call` lacks its secrets.
    pub fn restore(&mut self, call: Call, is_masked: bool, account: &Account) {
        if !restore::is_outdated(&self.runs, account) {
            self.take_checks(account);
            restore::restore(&mut self.shared(), call, is_masked, account);
        }
    }

    /// Takes a journal that this saltdeck or another has written to. Journals must come oldest first.
    pub fn on_journal(&mut self, call: Call, is_masked: bool, account: &Account) {
        self.runs.stopped.learn(&call, account);
        // A wave of a gated rollout must not stand as a run of its own, which a retry would send with no gate.
        let is_gated = account.kept_pace().is_gated();
        let mut parts = restore::parts(&self.runs, account).into_iter().filter_map(|id| self.runs.get(id));
        if parts.any(|run| is_gated || run.is_whole) {
            self.restore(call, is_masked, account);
        } else {
            self.take_checks(account);
        }
    }

    fn take_checks(&mut self, account: &Account) {
        for check in account.health_checks() {
            for minion in &check.minions {
                self.fleet.set_health(minion, &check.jid, check.failure.is_none());
            }
        }
        for jid in account.jids() {
            self.listed.recount(jid, &self.fleet);
        }
    }
}
