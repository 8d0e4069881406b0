//! The keys that ask about the minions under the cursor: why they are silent, what they do, and what the logs say.

use std::sync::Arc;

use crate::document::Link;
use crate::engine::results::Status;
use crate::engine::{Phase, Presence};
use crate::questions::Minions;
use crate::questions::activity::Doing;
use crate::questions::logs::Logs;
use crate::questions::silence::Silence;
use crate::salt::{Jid, MinionId};
use crate::session::View;
use crate::tui::app::{ActionResult, App};
use crate::tui::keys;

const NO_MINION: &str = "This row names no minion.";

impl App {
    pub(in crate::tui) fn why_silent(&mut self, view: &View) -> ActionResult {
        let minions = self.screens.marked_or_focused(view);
        if minions.is_empty() {
            return Err(NO_MINION.to_owned());
        }
        self.ask(view, Arc::new(Silence(Minions::listed(minions))));
        Ok(())
    }

    /// Every minion that missed its last job, or that the run on screen has no response from.
    pub(in crate::tui) fn why_all_silent(&mut self, view: &View) -> ActionResult {
        let run = self.screens.run(view);
        let is_silent = |id: &MinionId| run.and_then(|run| run.phase(id)) == Some(Phase::Done(Status::NoResponse));
        let fleet = view.engine.fleet.minions().iter();
        let silent = fleet.filter(|it| it.presence() == Presence::Silent || is_silent(&it.id));
        let silent: Vec<MinionId> = silent.map(|minion| minion.id.clone()).collect();
        if silent.is_empty() {
            let ping = self.look.keymap.name(keys::Action::Refresh);
            return Err(format!("No minion is known to be silent. In Fleet, {ping} pings them."));
        }
        self.ask(view, Arc::new(Silence(Minions::listed(silent))));
        Ok(())
    }

    pub(in crate::tui) fn show_activity(&mut self, view: &View) -> ActionResult {
        let minion = self.screens.focus(view).minions.into_iter().next().ok_or(NO_MINION)?;
        self.ask(view, Arc::new(Doing(minion)));
        Ok(())
    }

    /// On a group, its first minion stands for the others.
    pub(in crate::tui) fn show_logs(&mut self, view: &View) {
        let job = self.focused_job(view);
        let minion = self.screens.focus(view).minions.into_iter().next();
        self.ask(view, Arc::new(Logs { job, minion }));
    }

    /// The job that the row under the cursor links to, or that its minion was sent in the run on screen.
    pub(super) fn focused_job(&mut self, view: &View) -> Option<Jid> {
        let focus = self.screens.focus(view);
        if let Some(Link::Job(jid)) = focus.link {
            return Some(jid);
        }
        let shown = if self.screens.current & (keys::RUN | keys::TRIAGE) != 0 { self.screens.run(view) } else { None };
        let run = focus.run.and_then(|id| view.engine.runs.get(id)).or(shown)?;
        let slot = focus.minions.first().and_then(|id| run.slots().get(id));
        slot.and_then(|slot| slot.jid.clone()).or(run.jids.first().cloned())
    }
}
