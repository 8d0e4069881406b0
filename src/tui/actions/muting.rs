//! Muting the cause or the minions under the cursor, or the marked minions.

use crate::engine::pace::parse_duration;
use crate::engine::results::Cause;
use crate::history::{FleetStatus, MuteChange};
use crate::questions::status::report::state_ids;
use crate::salt::args;
use crate::session::{Command, FileChange, View};
use crate::tui::app::App;
use crate::tui::dialogs::palette::name_and_arguments;
use crate::tui::pane::Focus;
use crate::tui::refused::ActionResult;

impl App {
    pub(super) fn mute(&mut self, view: &View, focus: &Focus, arguments: &str) -> ActionResult {
        let (time, reason) = name_and_arguments(arguments);
        let until = view.engine.now().saturating_add(parse_duration(time)?)?;
        // A reason is prose, so an apostrophe in it is no quote. One that is quoted whole loses its quotes.
        let reason = match args::split(reason).as_deref() {
            Ok([quoted]) => quoted.clone(),
            _ => reason.to_owned(),
        };
        let change = match self.cause_to_mute(view, focus) {
            Some((status, cause)) => MuteChange::MuteCause { cause: status.to_mute(cause), reason, until },
            None => MuteChange::MuteMinions { minions: self.screens.marked_or(focus), reason, until },
        };
        self.outbox.push(Command::Save(FileChange::Mutes(change)));
        Ok(())
    }

    pub(super) fn unmute(&mut self, view: &View, focus: &Focus) {
        let change = match self.cause_to_mute(view, focus).map(|(status, cause)| status.mute_ids(cause)) {
            Some(ids) if !ids.is_empty() => MuteChange::UnmuteCauses(ids),
            _ => MuteChange::UnmuteMinions(self.screens.marked_or(focus)),
        };
        self.outbox.push(Command::Save(FileChange::Mutes(change)));
    }

    /// The cause under the cursor as the history has it, unless minions are marked.
    fn cause_to_mute<'a>(&self, view: &View<'a>, focus: &Focus) -> Option<(&'a FleetStatus, &'a Cause)> {
        if self.screens.marks().is_some() {
            return None;
        }
        let key = focus.cause?;
        let status = view.history.answers.status.as_deref()?;
        if let Some(cause) = status.causes.iter().find(|cause| cause.key == key) {
            return Some((status, cause));
        }
        // The history can word a run's cause otherwise. It is then the one with the same states on the same minion.
        let of_run = self.screens.run(view)?.results.cause(key)?;
        let minion = of_run.minions.first()?;
        let state = of_run.states.iter().next();
        let is_same = |cause: &&Cause| {
            cause.minions.contains(minion)
                && state.map_or(state_ids(&cause.states).is_empty(), |id| cause.states.contains(id))
        };
        Some((status, status.causes.iter().find(is_same)?))
    }
}
