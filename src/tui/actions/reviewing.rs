//! Saving a preview as a plan, applying one, and comparing a branch.

use std::path::Path;

use super::sending::needs_master;
use crate::engine::review::{Review, SavedPlan};
use crate::engine::{Aim, Run, RunId};
use crate::export::review::{plan_warnings, remarks, verdict};
use crate::export::review_page;
use crate::salt::target::Target;
use crate::salt::{Call, Data};
use crate::session::View;
use crate::tui::app::{ActionResult, App};
use crate::tui::dialogs::pending_action::{PendingAction, Scope};
use crate::tui::keys::Action;
use crate::tui::reviews::Reviewed;
use crate::tui::share::expand_home;
use crate::tui::theme::Role;

impl App {
    pub(in crate::tui) fn take_reviews(&mut self, view: &View) -> ActionResult {
        while let Some(outcome) = self.reviews.0.take() {
            match outcome.map_err(|why| why.to_string())? {
                Reviewed::Run(run) => self.reviewed(view, run)?,
                Reviewed::Loaded(plan) => self.check_plan(view, plan)?,
                Reviewed::Saved(path, plan) => self.plan_saved(&path, &plan),
            }
        }
        Ok(())
    }

    pub(in crate::tui) fn save_plan(&mut self, view: &View, file: &str) -> ActionResult {
        needs_master(view)?;
        let run = self.shown_run(view)?;
        let call = run.repeatable_call().map_err(|why| why.to_string())?;
        if !run.is_preview() || !call.takes_state_events() {
            return Err(format!(
                "Only a preview can be saved as a plan; {} makes one.",
                self.look.keymap.name(Action::Preview)
            ));
        }
        if run.is_active() {
            return Err("The preview is still running; it can be saved once it has ended.".to_owned());
        }
        self.outbox.push(self.reviews.save(run.id, expand_home(file)));
        self.message = Some((Role::Running, "Reading what went into the preview…".to_owned()));
        Ok(())
    }

    fn plan_saved(&mut self, path: &Path, plan: &SavedPlan) {
        let saved = format!("Saved the plan as {}.", path.display());
        match plan_warnings(plan).first() {
            Some(warning) => self.message = Some((Role::Warning, format!("{saved} {warning}"))),
            None => self.tell(format!("{saved} A diff in it can hold a secret.")),
        }
    }

    pub(in crate::tui) fn load_plan(&mut self, view: &View, file: &str) -> ActionResult {
        needs_master(view)?;
        self.outbox.push(self.reviews.load(expand_home(file)));
        Ok(())
    }

    fn check_plan(&mut self, view: &View, plan: Box<SavedPlan>) -> ActionResult {
        if self.dialog.is_some() {
            return Err("The plan was not previewed, as a dialog is open.".to_owned());
        }
        let aim = Aim::Minions(plan.minions());
        let confirm = self.confirm_call(view, PendingAction::CheckPlan(plan), Vec::new(), aim)?;
        confirm.notes.push((Role::Text, "The plan is applied only if this agrees with it, and asks first.".to_owned()));
        Ok(())
    }

    /// On the minions of Fleet. Among `words`, `against=` names another environment than `base`.
    pub(in crate::tui) fn compare_branch(&mut self, view: &View, branch: &str, words: &[String]) -> ActionResult {
        needs_master(view)?;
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
            return Err("The preview is no longer in memory; raise limits.history_bytes.".to_owned());
        };
        let is_watching = self.dialog.is_none() && self.screens.scope() == crate::tui::keys::RUN;
        if !is_watching || self.screens.results.run() != Some(id) {
            let verdict = verdict(review);
            self.tell(format!("{verdict}. {} shows it.", self.look.keymap.command("review")));
            return Ok(());
        }
        match review {
            Review::Plan(check) if check.may_be_applied() && !view.label.read_only => {
                self.apply_checked_plan(view, run)
            }
            _ => self.show_review(view),
        }
    }

    /// That of the run on screen, or else the newest.
    pub(in crate::tui) fn show_review(&mut self, view: &View) -> ActionResult {
        let mut runs = self.screens.run(view).into_iter().chain(view.engine.runs.iter().rev());
        let Some(run) = runs.find(|run| run.review.is_some()) else {
            let [impact, plan] = ["impact", "apply-plan"].map(|command| self.look.keymap.command(command));
            return Err(format!("Nothing has been compared yet; {impact} and {plan} do that."));
        };
        self.show_run(view, run.id);
        self.screens.push_page(view, review_page(run, &view.engine.fleet, &view.setup.masker));
        Ok(())
    }

    pub(super) fn apply_checked_plan(&mut self, view: &View, run: &Run) -> ActionResult {
        let keymap = &self.look.keymap;
        match run.review.as_deref() {
            Some(review) if review.has_passed() => self.confirm_plan(view, run, review),
            Some(Review::Plan(check)) if !check.is_stale() => Err(format!(
                "Some inputs were not compared: {} names them. {} goes on.",
                keymap.command("review"),
                keymap.command("allow-unchecked")
            )),
            _ => Err(format!(
                "The plan is stale: {} shows how. {} makes a preview of your own to apply.",
                keymap.command("review"),
                keymap.name(Action::Preview)
            )),
        }
    }

    pub(in crate::tui) fn apply_unchecked_plan(&mut self, view: &View) -> ActionResult {
        let run = self.screens.results.run().and_then(|id| view.engine.runs.get(id));
        let Some((run, mut review @ Review::Plan(_))) = run.and_then(|run| Some((run, *run.review.clone()?))) else {
            return Err(format!("No plan is on screen; {} checks one.", self.look.keymap.command("apply-plan")));
        };
        review.allow_unchecked();
        if review.has_passed() { self.confirm_plan(view, run, &review) } else { self.apply_checked_plan(view, run) }
    }

    /// To exactly the plan's minions, which are those of the preview that checked it.
    fn confirm_plan(&mut self, view: &View, run: &Run, review: &Review) -> ActionResult {
        let call = run.repeatable_call().map_err(|why| why.to_string())?.clone().applying();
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
