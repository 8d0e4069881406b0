//! Why an action cannot be done here and now. A key, the palette and the hint line all ask this.

use crate::engine::busy::busy_cause;
use crate::engine::review::Review;
use crate::engine::{Phase, Refusal, Run};
use crate::session::{Gap, View};
use crate::tui::app::App;
use crate::tui::grouping::Grouping;
use crate::tui::keys::{self, Action};
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};

impl App {
    /// A frame gives no `focus`, as that can take a pass over a large run. The row is then not looked at.
    pub(in crate::tui) fn check(&self, view: &View, action: Action, focus: Option<&Focus>) -> ActionResult {
        check_session(view, action)?;
        self.check_screen(action)?;
        let is_in_run = self.screens.row_screen() & keys::RESULTS != 0;
        match action {
            Action::Preview | Action::Apply if self.screens.run(view).is_none() => {}
            Action::Preview | Action::Apply | Action::Retry | Action::Queue | Action::Stop if is_in_run => {
                self.check_run(self.focused_run(view, focus.unwrap_or(&Focus::default()))?, action)?;
            }
            Action::Hold | Action::Abort | Action::View(_) | Action::Save | Action::SavePlan | Action::MapGrain => {
                self.check_run(self.shown_run(view)?, action)?;
            }
            Action::Group(_) | Action::OlderRun | Action::NewerRun => _ = self.shown_run(view)?,
            Action::Review => _ = self.reviewed_run(view)?,
            Action::AllowUnchecked => _ = self.shown_plan(view)?,
            _ => {}
        }
        let Some(focus) = focus else { return Ok(()) };
        match action {
            Action::Source | Action::Commit | Action::Origin | Action::AllSilent => {
                self.page_for(view, action, focus).map(drop)
            }
            Action::Compare if self.screens.marked_or(focus).len() != 2 => {
                refuse(format!("Mark exactly two minions with {} first.", self.look.keymap.name(Action::Mark)))
            }
            Action::ShowHistory if focus.minions.is_empty() && focus.states.is_empty() => {
                refuse("This row names no minion or state.")
            }
            Action::Retry if is_in_run => Ok(()),
            Action::Mute | Action::Unmute | Action::WhySilent if self.screens.marks().is_some() => Ok(()),
            Action::Mute | Action::Unmute | Action::WhySilent | Action::Retry | Action::Doing | Action::ShowInFleet
                if focus.minions.is_empty() =>
            {
                refuse("This row names no minion.")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_screen(&self, action: Action) -> ActionResult {
        let keymap = &self.look.keymap;
        let mut here = self.screens.scope();
        if action.is_about_row() {
            here |= self.screens.row_screen();
        }
        let Some(binding) = keymap.binding(action).filter(|binding| !binding.works_on(here)) else { return Ok(()) };
        if action == Action::ShowInFleet {
            return refuse("This is Fleet.");
        }
        let mut screens = Vec::new();
        for (screen, name) in keys::SCREENS {
            if binding.works_on(screen) {
                screens.push(keymap.command(&name.to_lowercase()));
            }
        }
        refuse(format!("{} works only in {}.", keymap.command(&binding.name), screens.join(", ")))
    }

    fn check_run(&self, run: &Run, action: Action) -> ActionResult {
        let keymap = &self.look.keymap;
        if matches!(action, Action::Preview | Action::Apply | Action::Retry | Action::Queue | Action::SavePlan) {
            run.repeatable_call()?;
        }
        let tally = run.tally();
        let why = match action {
            Action::Preview | Action::Apply if !run.runs_states() => {
                format!("This job ran no states. {} previews and applies states.", keymap.screen(keys::FLEET))
            }
            Action::Apply if !run.is_preview() => format!(
                "This run was no preview. {} retries what failed; {} starts a new apply.",
                keymap.name(Action::Retry),
                keymap.screen(keys::FLEET)
            ),
            Action::Apply if let Some(review) = &run.review => return self.check_plan_holds(review),
            Action::Apply if run.is_active() => {
                "The preview is still running; it can be applied once it has ended.".into()
            }
            Action::SavePlan if !run.is_preview() || !run.repeatable_call()?.takes_state_events() => {
                format!("Only a preview can be saved as a plan; {} makes one.", keymap.name(Action::Preview))
            }
            Action::SavePlan if run.is_active() => {
                "The preview is still running; it can be saved once it has ended.".into()
            }
            Action::Retry if run.rollout.as_ref().is_some_and(|rollout| rollout.is_busy()) => {
                format!(
                    "This run still has waves to send. Let it end, or drop them with {}.",
                    keymap.name(Action::Abort)
                )
            }
            Action::Retry if tally.bad() == 0 && run.never_checked().is_empty() => {
                "Nothing has failed or stayed silent, so there is nothing to retry.".into()
            }
            Action::Queue if busy_cause(run).is_none() => "No minion here was busy with another state run.".into(),
            Action::Hold | Action::Abort if tally.of(Phase::Queued) == 0 => {
                "This run has no waves still to send.".into()
            }
            Action::Stop if tally.of(Phase::Running) == 0 || run.is_runner() => "No minion is running this job.".into(),
            Action::View(view) if let Some(why) = Grouping::misfit(view, run) => why.into(),
            _ => return Ok(()),
        };
        refuse(why)
    }

    pub(super) fn check_plan_holds(&self, review: &Review) -> ActionResult {
        let [show, allow, preview] =
            [Action::Review, Action::AllowUnchecked, Action::Preview].map(|action| self.look.keymap.name(action));
        match review {
            _ if review.has_passed() => Ok(()),
            Review::Undo(undo) if undo.reverses_anything() => Ok(()),
            Review::Undo(_) => refuse(format!("This would reverse nothing: {show} says what to revert.")),
            Review::Plan(check) if !check.is_stale() => {
                refuse(format!("Some inputs were not compared: {show} names them. {allow} goes on."))
            }
            _ => {
                refuse(format!("The plan is stale: {show} shows how. {preview} makes a preview of your own to apply."))
            }
        }
    }
}

/// What holds for as long as the session does. The help leaves out an action that fails this.
pub fn check_session(view: &View, action: Action) -> ActionResult {
    use Action::*;
    match action {
        _ if action.changes_fleet() && view.label.read_only => {
            refuse("Read-only mode: this key is off. Start without --read-only, or use another profile.")
        }
        Pause | Seek(_) | Speed(_) if view.replay.is_none() => {
            refuse("This steers a recording; `saltdeck open FILE` plays one.")
        }
        _ if view.has_master() => Ok(()),
        Preview | Apply | Retry | Queue | Function | Hold | Abort | Stop | Resume | Upkeep | Orchestrate | Runner
        | SavePlan | ApplyPlan | Undo | Impact | Grains | Refresh => {
            refuse(format!("Not sent: {}.", Refusal::NoMaster))
        }
        Source | Commit | Origin | WhySilent | AllSilent | Doing | Logs | Mute | Unmute | Checkup | Ask(_) => {
            refuse(format!("Not done: {}.", Gap::NoMaster))
        }
        _ => Ok(()),
    }
}
