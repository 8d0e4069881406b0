//! The keys that open the history, and those that act on a row of the Overview.

use crate::history::FleetStatus;
use crate::salt::{Call, Jid, MinionId};
use crate::session::{Command, View};
use crate::tui::app::App;
use crate::tui::dialogs::pending_action::Chosen;
use crate::tui::keys::{self, Action};
use crate::tui::pane::Focus;
use crate::tui::refused::ActionResult;
use crate::tui::screens::history::{HistoryScreen, HistorySubject};

impl App {
    /// Of the minions and states of the row.
    pub(super) fn show_history(&mut self, view: &View, Focus { minions, states, .. }: Focus) {
        let came_from = self.screens.current;
        self.show(view, keys::HISTORY);
        self.screens.history = HistoryScreen::about(HistorySubject { minions, states, came_from });
    }

    /// Keeps the session's search equal to what the History screen asks for.
    pub(in crate::tui) fn ask_history(&mut self, view: &View) {
        let is_shown = self.screens.current == keys::HISTORY;
        if let Some(query) = self.screens.history.next_query(is_shown, &view.engine.fleet, view.engine.now()) {
            self.outbox.push(Command::FindEntries(query));
        }
    }

    /// Previews, applies or retries the run in which the row's states failed or drifted. Where there is no one such run
    /// that we can rebuild, the operator names the states.
    pub(super) fn repair(&mut self, view: &View, action: Action, focus: &Focus) -> ActionResult {
        let Focus { minions, states, .. } = focus;
        let found = view.history.answers.status.as_ref().and_then(|status| common_repair(status, minions, states));
        if action == Action::Retry
            && found.is_none()
            && let Some(jid) = unhealthy_after(view, minions)
        {
            return self.retry_rollout(view, jid);
        }
        let chosen = Chosen::listed(minions.clone());
        match found {
            Some((call, was_preview)) => {
                let is_preview = action == Action::Preview || action == Action::Retry && was_preview;
                self.confirm_launch(view, if is_preview { call.previewing() } else { call }, &chosen).map(drop)
            }
            None => {
                self.ask_states(view, action, chosen);
                Ok(())
            }
        }
    }
}

/// The job whose health check the first of `minions` failed, if all of them are unhealthy.
fn unhealthy_after(view: &View, minions: &[MinionId]) -> Option<Jid> {
    let fleet = &view.engine.fleet;
    if !minions.iter().all(|id| fleet.get(id).is_some_and(|minion| minion.recorded.is_unhealthy)) {
        return None;
    }
    fleet.last_failed_check(minions.first()?).cloned()
}

/// The one call behind the failures or drift of all the row's minions, and whether any of them only previewed it.
fn common_repair(status: &FleetStatus, minions: &[MinionId], states: &[String]) -> Option<(Call, bool)> {
    let mut repairs = Vec::new();
    for minion in minions {
        let before = repairs.len();
        repairs.extend(status.minions.get(minion)?.repairs.iter().filter(|it| states.contains(&it.state)));
        if repairs.len() == before {
            return None;
        }
    }
    let call = repairs.first()?.call.as_ref()?;
    let is_common = repairs.iter().all(|repair| repair.call.as_ref() == Some(call));
    is_common.then(|| (Call::clone(call), repairs.iter().any(|repair| repair.is_preview)))
}
