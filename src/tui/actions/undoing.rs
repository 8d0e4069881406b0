//! Taking a run back: its call is previewed again, and then applied with the run's own waves and gate.

use std::sync::Arc;

use crate::engine::review::undo::{PastRun, Undo};
use crate::engine::{Aim, Run};
use crate::export::review::verdict;
use crate::salt::Jid;
use crate::salt::target::Target;
use crate::session::View;
use crate::tui::app::App;
use crate::tui::dialogs::pending_action::{PendingAction, Scope};
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::theme::Role;

impl App {
    /// With no job id among `words`, it is the run on screen.
    pub(super) fn undo(&mut self, view: &View, words: &[&str]) -> ActionResult {
        let (options, jids): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| word.ends_with("remove-created"));
        let jid = match jids[..] {
            [] => self.shown_run(view)?.jids.last().cloned().ok_or("This run has sent no job.")?,
            [jid] => jid.parse::<Jid>()?,
            _ => return refuse("Give one job id, or none for the run on screen."),
        };
        self.outbox.push(self.reviews.find_run(jid, !options.is_empty()));
        self.tell("Reading what the run changed…");
        Ok(())
    }

    pub(super) fn preview_undo(&mut self, view: &View, past: Arc<PastRun>, removes_created: bool) -> ActionResult {
        self.message = None;
        if self.dialog.is_some() {
            return refuse("The undo was not previewed, as a dialog is open.");
        }
        let aim = Aim::Minions(past.changes.keys().cloned().collect());
        self.confirm_call(view, PendingAction::PreviewUndo { past, removes_created }, Vec::new(), aim)?;
        Ok(())
    }

    pub(super) fn confirm_undo(&mut self, view: &View, preview: &Run, undo: &Undo) -> ActionResult {
        let minions = undo.minions();
        let call = undo.past.call.clone();
        let target = Target::of_ids(&minions);
        let action = PendingAction::Launch { call, target, preview: Some(preview.id) };
        let scopes = Scope::distinct([("those that the run changed".to_owned(), minions.clone())]);
        let confirm = self.confirm_call(view, action, scopes, Aim::Minions(minions))?;
        confirm.notes.extend(preview.review.as_deref().map(|review| (Role::Heading, format!("{}.", verdict(review)))));
        Ok(())
    }
}
