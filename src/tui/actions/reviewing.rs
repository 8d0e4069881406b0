//! Saving a preview as a plan, applying one, and comparing a branch.

use std::path::Path;

use crate::engine::review::{Review, SavedPlan};
use crate::engine::{Aim, Run, RunId};
use crate::export::review::{plan_warnings, remarks, verdict};
use crate::export::review_page;
use crate::salt::target::Target;
use crate::salt::{Call, Data};
use crate::session::View;
use crate::tui::app::App;
use crate::tui::dialogs::pending_action::{PendingAction, Scope};
use crate::tui::keys;
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::reviews::Reviewed;
use crate::tui::share::expand_home;
use crate::tui::theme::Role;

impl App {
    pub(in crate::tui) fn take_reviews(&mut self, view: &View) -> ActionResult {
        while let Some(outcome) = self.reviews.0.take() {
            match outcome? {
                Reviewed::Run(run) => self.reviewed(view, run)?,
                Reviewed::Loaded(plan) => self.check_plan(view, plan)?,
                Reviewed::ToUndo { past, removes_created } => self.preview_undo(view, past, removes_created)?,
                Reviewed::Saved(path, plan) => self.plan_saved(&path, &plan),
            }
        }
        Ok(())
    }

    pub(in crate::tui) fn save_plan(&mut self, view: &View, file: &str) -> ActionResult {
        let run = self.shown_run(view)?;
        self.outbox.push(self.reviews.save(run.id, expand_home(file)));
        self.tell("Reading what went into the preview…");
        Ok(())
    }

    fn plan_saved(&mut self, path: &Path, plan: &SavedPlan) {
        let saved = format!("Saved the plan as {}.", path.display());
        match plan_warnings(plan).first() {
            Some(warning) => self.message = Some((Role::Warning, format!("{saved} {warning}"))),
            None => self.tell(format!("{saved} A diff in it can hold a secret.")),
        }
    }

    fn check_plan(&mut self, view: &View, plan: Box<SavedPlan>) -> ActionResult {
        if self.dialog.is_some() {
            return refuse("The plan was not previewed, as a dialog is open.");
        }
        let aim = Aim::Minions(plan.minions());
        let confirm = self.confirm_call(view, PendingAction::CheckPlan(plan), Vec::new(), aim)?;
        confirm.notes.push((Role::Text, "The plan is applied only if this agrees with it, and asks first.".to_owned()));
        Ok(())
    }

    /// On the minions of Fleet. Among `words`, `against=` names another environment than `base`.
    pub(in crate::tui) fn compare_branch(&mut self, view: &View, branch: &str, words: &[String]) -> ActionResult {
        let mut call = Call::state_apply(words)?;
        let against = call.get("against").map_or("base".into(), |name| name.text().into_owned());
        call.remove("against");
        call.set("saltenv", Data::of(branch.strip_prefix("saltenv=").unwrap_or(branch)));
        let chosen = self.chosen_in_fleet(view)?;
        let note = format!("It is previewed in {against} too, and nothing is applied.");
        let action = PendingAction::Compare { call, target: chosen.target, against };
        self.confirm_call(view, action, Vec::new(), chosen.aim)?.notes.push((Role::Text, note));
        Ok(())
    }

    /// The operator may have turned to something else while the previews ran, and is then only told.
    fn reviewed(&mut self, view: &View, id: RunId) -> ActionResult {
        let Some((run, review)) = view.engine.runs.get(id).and_then(|run| Some((run, run.review.as_deref()?))) else {
            return refuse("The preview is no longer in memory; raise limits.history_bytes.");
        };
        let is_watching = self.dialog.is_none() && self.screens.scope() == keys::RUN;
        if !is_watching || self.screens.results.run() != Some(id) {
            let verdict = verdict(review);
            self.tell(format!("{verdict}. {} shows it.", self.look.keymap.command("review")));
            return Ok(());
        }
        match review {
            Review::Plan(check) if check.may_be_applied() && !view.label.read_only => {
                self.confirm_plan(view, run, review)
            }
            _ => self.show_review(view),
        }
    }

    /// The run on screen if it was compared with anything, or else the newest that was.
    pub(super) fn reviewed_run<'a>(&self, view: &View<'a>) -> ActionResult<&'a Run> {
        let mut runs = self.screens.run(view).into_iter().chain(view.engine.runs.iter().rev());
        let [impact, plan] = ["impact", "apply-plan"].map(|command| self.look.keymap.command(command));
        let run = runs.find(|run| run.review.is_some());
        Ok(run.ok_or(format!("Nothing has been compared yet; {impact} and {plan} do that."))?)
    }

    pub(super) fn show_review(&mut self, view: &View) -> ActionResult {
        let run = self.reviewed_run(view)?;
        self.show_run(view, run.id);
        // Without a row, applying from this page would begin a new run on the whole fleet.
        let row = Focus { screen: keys::RUN, run: Some(run.id), ..Focus::default() };
        self.screens.push_page(view, review_page(run, &view.engine.fleet, &view.setup.masker), Some(row));
        Ok(())
    }

    /// The run on screen with its review, if that is the check of a saved plan.
    pub(super) fn shown_plan<'a>(&self, view: &View<'a>) -> ActionResult<(&'a Run, &'a Review)> {
        match self.screens.run(view).map(|run| (run, run.review.as_deref())) {
            Some((run, Some(review @ Review::Plan(_)))) => Ok((run, review)),
            _ => refuse(format!("No plan is on screen; {} checks one.", self.look.keymap.command("apply-plan"))),
        }
    }

    pub(super) fn apply_unchecked_plan(&mut self, view: &View) -> ActionResult {
        let (run, review) = self.shown_plan(view)?;
        let mut review = review.clone();
        review.allow_unchecked();
        self.confirm_plan(view, run, &review)
    }

    /// To exactly the plan's minions, which are those of the preview that checked it.
    pub(super) fn confirm_plan(&mut self, view: &View, run: &Run, review: &Review) -> ActionResult {
        self.check_plan_holds(review)?;
        if let Review::Undo(undo) = review {
            return self.confirm_undo(view, run, undo);
        }
        let call = run.repeatable_call()?.clone().applying();
        let minions = run.minions_where(|_| true);
        let action = PendingAction::Launch { call, target: Target::of_ids(&minions), preview: Some(run.id) };
        let scopes = Scope::distinct([("the whole plan".to_owned(), minions.clone())]);
        let confirm = self.confirm_call(view, action, scopes, Aim::Minions(minions))?;
        confirm.notes.push(match review {
            Review::Plan(check) if check.unchecked.is_empty() => (Role::Good, "The saved plan still holds.".to_owned()),
            _ => (Role::Warning, format!("{}.", verdict(review))),
        });
        confirm.notes.extend(remarks(review).into_iter().map(|doubt| (Role::Warning, doubt)));
        Ok(())
    }
}
