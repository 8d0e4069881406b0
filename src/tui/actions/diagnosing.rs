//! The pages behind a row: its source, its commit, why its minions are silent, what they do, and what the logs say.

use crate::document::Link;
use crate::engine::results::Status;
use crate::engine::{Phase, Presence};
use crate::questions::Minions;
use crate::questions::activity::Doing;
use crate::questions::doctor::Doctor;
use crate::questions::logs::Logs;
use crate::questions::silence::Silence;
use crate::salt::{Jid, MinionId};
use crate::session::View;
use crate::tui::app::App;
use crate::tui::keys::{self, Action};
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::words;

impl App {
    /// On a group, its first minion stands for the others.
    pub(super) fn page_for(&self, view: &View, action: Action, focus: &Focus) -> ActionResult<Link> {
        let first = focus.minions.first().cloned();
        Ok(match action {
            Action::Source => focus.source.clone().ok_or("This row has no state whose source could be shown.")?,
            Action::Commit => Link::Commit(focus.commit.clone().ok_or("No commit is known for this row.")?),
            Action::Origin => focus.origin.clone().ok_or("This row is no state and no pillar key.")?,
            Action::WhySilent => Link::to(Silence(Minions::listed(self.screens.marked_or(focus)))),
            Action::AllSilent => Link::to(Silence(Minions::listed(self.silent_minions(view)?))),
            Action::Doing if let Some(minion) = first.clone() => Link::to(Doing(minion)),
            _ => Link::to(Logs { job: self.focused_job(view, focus), minion: first }),
        })
    }

    /// Every minion that missed its last job, or that the run on screen has no response from.
    fn silent_minions(&self, view: &View) -> ActionResult<Vec<MinionId>> {
        let run = self.screens.run(view);
        let is_silent = |id: &MinionId| run.and_then(|run| run.phase(id)) == Some(Phase::Done(Status::NoResponse));
        let fleet = view.engine.fleet.minions().iter();
        let silent = fleet.filter(|it| it.presence() == Presence::Silent || is_silent(&it.id));
        let silent: Vec<MinionId> = silent.map(|minion| minion.id.clone()).collect();
        if silent.is_empty() {
            let ping = self.look.keymap.name(Action::Refresh);
            return refuse(format!("No minion is known to be silent. In Fleet, {ping} pings them."));
        }
        Ok(silent)
    }

    /// The job that the row under the cursor links to, or that its minion was sent in the run on screen.
    pub(super) fn focused_job(&self, view: &View, focus: &Focus) -> Option<Jid> {
        if let Some(Link::Job(jid)) = &focus.link {
            return Some(jid.clone());
        }
        if self.screens.current & keys::RESULTS == 0 {
            return None;
        }
        let run = self.focused_run(view, focus).ok()?;
        let slot = focus.minions.first().and_then(|id| run.slots().get(id));
        slot.and_then(|slot| slot.jid.clone()).or(run.jids.first().cloned())
    }

    /// It asks nothing. Doctor runs only once the operator chooses that on the page.
    pub(super) fn show_checkup(&mut self, view: &View) {
        let minions = self.in_fleet(view);
        let count = minions.len();
        let page = self.checkup.page(Link::to(Doctor { minions: Minions::listed(minions) }), count, |time| {
            words::age(time, view.engine.now())
        });
        self.screens.layers.clear();
        self.screens.push_page(view, page, None);
    }
}
