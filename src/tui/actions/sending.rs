//! The keys that lead to something being sent. Each ends in a dialog; none sends a change by itself.

use crate::document::Change;
use crate::document::words::{counted, folded};
use crate::engine::busy::{BlockingJob, busy_cause};
use crate::engine::pace::Pace;
use crate::engine::results::Status;
use crate::engine::{Aim, Phase, Proposal, RenderedSteps, Run};
use crate::export::notes;
use crate::salt::target::{Target, Verdict};
use crate::salt::{Call, Data, Jid, MinionId};
use crate::session::{Command, Exit, PingTarget, Unfinished, View};
use crate::tui::app::App;
use crate::tui::dialogs::Dialog;
use crate::tui::dialogs::confirm::Confirm;
use crate::tui::dialogs::form::{Editor, Form};
use crate::tui::dialogs::function::FunctionDialog;
use crate::tui::dialogs::pending_action::{Chosen, PendingAction, Scope, everyone};
use crate::tui::dialogs::states::StatesDialog;
use crate::tui::keys::{self, Action};
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::theme::Role;

/// Few enough at a time for a file server that failed under load.
const GENTLE_WINDOW: &str = "5";
const IDS_WIDTH: usize = 100;

impl App {
    /// The marked minions, or else the filter.
    pub(in crate::tui) fn chosen_in_fleet(&mut self, view: &View) -> ActionResult<Chosen> {
        if !self.screens.fleet.marks.is_empty() {
            return Ok(Chosen::listed(self.screens.fleet.marks.iter().cloned().collect()));
        }
        let shown = self.in_fleet(view);
        match self.screens.fleet.target(self.screens.viewport(view))? {
            Some(target) => Ok(Chosen { aim: Aim::Expression(target.clone()), target, count: shown.len() }),
            None if shown.is_empty() => refuse("No minion is shown."),
            None => Ok(Chosen::listed(shown)),
        }
    }

    /// The marked minions of Fleet, or else those that it shows.
    pub(super) fn in_fleet(&mut self, view: &View) -> Vec<MinionId> {
        if !self.screens.fleet.marks.is_empty() {
            return self.screens.fleet.marks.iter().cloned().collect();
        }
        let mut shown = self.screens.fleet.shown(self.screens.viewport(view));
        shown.sort();
        shown
    }

    /// The marked minions or those of the row. In Fleet, and on a row that names none, it is Fleet's target.
    fn chosen(&mut self, view: &View, focus: &Focus) -> ActionResult<Chosen> {
        let minions = self.screens.marked_or(focus);
        if self.screens.scope() == keys::FLEET || minions.is_empty() {
            return self.chosen_in_fleet(view);
        }
        Ok(Chosen::listed(minions))
    }

    pub(super) fn preview_or_apply(&mut self, view: &View, action: Action, focus: &Focus) -> ActionResult {
        if focus.screen == keys::OVERVIEW && !focus.minions.is_empty() {
            return self.repair(view, action, focus);
        }
        if focus.screen & keys::RESULTS == 0 || self.screens.run(view).is_none() {
            let chosen = self.chosen(view, focus)?;
            self.ask_states(view, action, chosen);
            return Ok(());
        }
        let run = self.focused_run(view, focus)?;
        match &run.review {
            _ if action == Action::Preview => self.preview_again(view, run, focus),
            Some(review) => self.confirm_plan(view, run, review),
            None => self.apply_preview(view, run, focus),
        }
    }

    pub(super) fn ask_states(&mut self, view: &View, action: Action, chosen: Chosen) {
        let form = Form { focus: 0, ..self.drafts.states_form.clone() };
        let preview = action == Action::Preview;
        self.dialog = Some(Dialog::States(StatesDialog { preview, chosen, form, refused: false }));
        self.suggest(view);
    }

    pub(super) fn retry(&mut self, view: &View, focus: &Focus) -> ActionResult {
        let run = self.focused_run(view, focus)?;
        let id = run.id;
        let call = run.repeatable_call()?;
        let row_first = focus.screen == keys::TRIAGE;
        let mut scopes = self.scopes(run, focus, "all that failed or are silent", row_first, Phase::is_bad);
        if scopes.is_empty() {
            scopes = Scope::distinct([("all that were never checked".to_owned(), run.never_checked())]);
        }
        if scopes.is_empty() {
            return refuse("None of the marked minions has failed or stayed silent, so there is nothing to retry.");
        }
        // A minion that is still at its other job would only refuse again.
        let is_still_busy = |minion: &MinionId| {
            BlockingJob::of(run, minion).is_some_and(|job| job.has_ended_on(minion, view.engine) == Some(false))
        };
        let still_busy = everyone(&scopes).iter().filter(|it| is_still_busy(it)).count();
        let queue = self.look.keymap.name(Action::Queue);
        for scope in scopes.iter_mut() {
            scope.minions.retain(|minion| !is_still_busy(minion));
        }
        if scopes[0].minions.is_empty() {
            return refuse(format!(
                "They are still busy. {queue} queues this run on them, to start once they are free."
            ));
        }
        scopes.retain(|scope| !scope.minions.is_empty());
        let ping = PingTarget::Retry { run: id, minions: everyone(&scopes) };
        let title = format!("Retry {}{}", if call.is_preview() { "the preview of " } else { "" }, call.title());
        let confirm = self.confirm(view, &title, PendingAction::Retry(id), scopes, Some(ping))?;
        if still_busy > 0 {
            confirm.notes.push((Role::Warning, format!("Left out, as still busy: {}.", counted(still_busy, "minion"))));
        }
        if focus.blames_file_server && !call.is_preview() && !confirm.has_kept_waves() {
            confirm.set_waves(view, GENTLE_WINDOW);
            let note = "A few at a time, as the master's file server is the suspect.";
            confirm.notes.push((Role::Running, note.to_owned()));
        }
        Ok(())
    }

    /// Turns to the rollout that `jid` was a part of. One that is not in memory must be read before it can be retried.
    pub(super) fn retry_rollout(&mut self, view: &View, jid: Jid) -> ActionResult {
        if let Some(run) = view.engine.runs.by_jid(&jid).filter(|run| run.pace.is_some()) {
            self.show_run(view, run.id);
            return self.act(view, Action::Retry);
        }
        self.show(view, keys::RUN);
        self.open_job(jid);
        self.tell(format!(
            "This is their rollout. {} checks them again and goes on.",
            self.look.keymap.name(Action::Retry)
        ));
        Ok(())
    }

    /// Sends the run again to the minions that were busy, with `queue=True`, so that each starts it once it is free.
    pub(super) fn queue_on_busy(&mut self, view: &View, focus: &Focus) -> ActionResult {
        let run = self.focused_run(view, focus)?;
        let marks = self.screens.marks();
        let busy = busy_cause(run).into_iter().flat_map(|cause| &cause.minions);
        let minions: Vec<MinionId> =
            busy.filter(|minion| marks.is_none_or(|marks| marks.contains(*minion))).cloned().collect();
        if minions.is_empty() {
            return refuse("None of the marked minions was busy with another state run.");
        }
        let mut call = run.repeatable_call()?.clone();
        call.set("queue", Data::of(&true));
        let confirm = self.confirm_launch(view, call, &Chosen::listed(minions))?;
        if let Some(pace) = run.pace.clone().filter(Pace::is_staged) {
            confirm.start_from(view, pace);
        }
        confirm.notes.push((Role::Running, "Each minion starts it once its other state run has ended.".to_owned()));
        Ok(())
    }

    pub(super) fn ask_function(&mut self, view: &View, focus: &Focus) -> ActionResult {
        let chosen = self.chosen(view, focus)?;
        self.dialog = Some(Dialog::Function(FunctionDialog { chosen, editor: Editor::default(), refused: false }));
        self.suggest(view);
        Ok(())
    }

    pub(super) fn hold(&mut self, view: &View) -> ActionResult {
        let run = self.shown_run(view)?;
        let held = run.rollout.as_ref().is_some_and(|rollout| rollout.held.is_some());
        self.outbox.push(Command::Hold { run: run.id, held: !held });
        Ok(())
    }

    pub(super) fn abort(&mut self, view: &View) -> ActionResult {
        let run = self.shown_run(view)?;
        let unsent = run.minions_where(|slot| slot.phase == Phase::Queued);
        let count = counted(unsent.len(), "minion");
        let note = format!("{count} will not be sent to: {}. Those at work go on.", folded(&unsent, IDS_WIDTH));
        let title = format!("Abort {}", run.title());
        self.confirm(view, &title, PendingAction::Abort(run.id), Vec::new(), None)?.notes.push((Role::Text, note));
        Ok(())
    }

    pub(super) fn stop(&mut self, view: &View, focus: &Focus) -> ActionResult {
        let run = self.focused_run(view, focus)?;
        let scopes = self.scopes(run, focus, "all that are running", false, |phase| phase == Phase::Running);
        if scopes.is_empty() {
            return refuse("None of the marked minions is running this job.");
        }
        let note = "They may be left half configured, and end as incomplete. Waves still to send are held.";
        let ping = PingTarget::Stop(everyone(&scopes));
        let title = format!("Stop {}", run.title());
        self.confirm(view, &title, PendingAction::Stop(run.id), scopes, Some(ping))?
            .notes
            .push((Role::Text, note.into()));
        Ok(())
    }

    pub(in crate::tui) fn quit(&mut self, view: &View) -> ActionResult {
        let unsent: usize =
            view.engine.runs.active().filter(|run| !run.is_preview()).map(|run| run.tally().of(Phase::Queued)).sum();
        if unsent == 0 {
            self.outbox.leave(Exit::Quit);
            return Ok(());
        }
        let note = format!(
            "{} not been sent to yet. Nothing more is sent once you leave; the next start offers to resume.",
            if unsent == 1 { "1 minion has".to_owned() } else { format!("{unsent} minions have") }
        );
        self.confirm(view, "Leave a rollout", PendingAction::Quit, Vec::new(), None)?.notes.push((Role::Warning, note));
        Ok(())
    }

    /// Pings whom `chosen` means, and asks.
    pub(in crate::tui) fn confirm_launch(
        &mut self,
        view: &View,
        call: Call,
        chosen: &Chosen,
    ) -> ActionResult<&mut Confirm> {
        let action = PendingAction::Launch { call, target: chosen.target.clone(), preview: None };
        self.confirm_call(view, action, Vec::new(), chosen.aim.clone())
    }

    pub(in crate::tui) fn confirm_change(&mut self, view: &View, change: Change) -> ActionResult {
        let (title, action, question) = match change {
            Change::OnMinions { call, minions } => {
                return self.confirm_launch(view, call, &Chosen::listed(minions)).map(drop);
            }
            Change::Runner { call, question } => {
                (call.function.clone(), PendingAction::Runner { call, steps: RenderedSteps::Unknown }, question)
            }
            Change::Wheel { call, question } => (call.function.clone(), PendingAction::Wheel(call), question),
        };
        self.confirm(view, &title, action, Vec::new(), None)?.notes.push((Role::Heading, question));
        Ok(())
    }

    pub(in crate::tui) fn offer_resume(&mut self, view: &View, unfinished: Box<Unfinished>) {
        let contents = &unfinished.contents;
        let now = view.engine.now();
        let note = notes::cut_off_rollout(&contents.call, &contents.account, unfinished.unpublished.as_ref(), now);
        let changed = notes::changed_since_rollout(&unfinished.changed_files).map(|words| (Role::Warning, words));
        if self.dialog.is_some() {
            return self.tell(format!("{note} {} offers it.", self.look.keymap.command("resume")));
        }
        let scopes = Scope::distinct([(String::new(), contents.account.never_sent())]);
        match self.confirm(view, "Resume a rollout", PendingAction::Resume(unfinished), scopes, None) {
            Ok(confirm) => confirm.notes.extend([(Role::Warning, note)].into_iter().chain(changed)),
            Err(why) => self.complain(why),
        }
    }

    /// On the marked minions or those of the row. A row that names none stands for those that failed, or else for all.
    fn preview_again(&mut self, view: &View, run: &Run, focus: &Focus) -> ActionResult {
        let mut minions = self.screens.marked_or(focus);
        if minions.is_empty() {
            let any_bad = run.tally().bad() > 0;
            minions = run.minions_where(|slot| slot.phase.is_bad() || !any_bad);
        }
        if minions.is_empty() {
            return refuse("There is no minion to preview.");
        }
        self.confirm_launch(view, run.repeatable_call()?.clone().previewing(), &Chosen::listed(minions)).map(drop)
    }

    /// To exactly the minions that answered the preview, with the same arguments.
    fn apply_preview(&mut self, view: &View, run: &Run, focus: &Focus) -> ActionResult {
        let call = run.repeatable_call()?.clone().applying();
        let previewed =
            |phase: Phase| matches!(phase, Phase::Done(status) if status.is_good() || status == Status::Failed);
        let scopes = self.scopes(run, focus, "the whole preview", true, previewed);
        if scopes.is_empty() {
            return refuse("No minion answered this preview, so there is nothing to apply.");
        }
        let mut notes = Vec::new();
        for (why, minions) in [
            ("with no preview", run.minions_where(|slot| !previewed(slot.phase))),
            ("as they match only since", joined_since(run, view)),
        ] {
            if !minions.is_empty() {
                notes.push((Role::Warning, format!("Left out, {why}: {}", folded(&minions, IDS_WIDTH))));
            }
        }
        let all = everyone(&scopes);
        let action = PendingAction::Launch { call, target: Target::of_ids(&all), preview: Some(run.id) };
        self.confirm_call(view, action, scopes, Aim::Minions(all))?.notes.extend(notes);
        Ok(())
    }

    pub(super) fn confirm_call(
        &mut self,
        view: &View,
        action: PendingAction,
        scopes: Vec<Scope>,
        aim: Aim,
    ) -> ActionResult<&mut Confirm> {
        let confirm = self.confirm(view, "", action, scopes, Some(PingTarget::Aim(aim)))?;
        let title =
            confirm.proposal().map(|proposal| format!("{} {}", notes::verb(proposal), proposal.masked_call().title()));
        confirm.title = title.unwrap_or_default();
        Ok(confirm)
    }

    /// Opens a confirmation. What would be refused is not even pinged for.
    fn confirm(
        &mut self,
        view: &View,
        title: &str,
        action: PendingAction,
        scopes: Vec<Scope>,
        ping: Option<PingTarget>,
    ) -> ActionResult<&mut Confirm> {
        let mut confirm =
            Confirm::new(title.to_owned(), action, scopes, view).map_err(|why| format!("Not sent: {}.", why.0))?;
        if let Some(target) = ping {
            confirm.await_ping(view, self.outbox.ping(target));
        } else if let Some(call) = confirm.proposal().and_then(Proposal::render_call) {
            let ticket = self.outbox.ticket();
            self.outbox.push(Command::RenderSteps(ticket, call));
            confirm.await_ping(view, ticket);
        }
        if let Some(pace) = confirm.proposal().and_then(|proposal| self.drafts.loaded_pace(proposal.masked_call())) {
            confirm.start_from(view, pace.clone());
        }
        match self.dialog.insert(Dialog::Confirm(Box::new(confirm))) {
            Dialog::Confirm(confirm) => Ok(confirm),
            _ => unreachable!("it was inserted just above"),
        }
    }

    /// The choices of whom, the default first: the marked minions if there are any, else the row's or all.
    fn scopes(&self, run: &Run, focus: &Focus, all: &str, row_first: bool, fits: impl Fn(Phase) -> bool) -> Vec<Scope> {
        let mut minions = self.screens.marked_or(focus);
        minions.retain(|minion| run.phase(minion).is_some_and(&fits));
        if self.screens.marks().is_some() {
            return Scope::distinct([("marked".to_owned(), minions)]);
        }
        let row = (focus.label.clone(), minions);
        let all = (all.to_owned(), run.minions_where(|slot| fits(slot.phase)));
        Scope::distinct(if row_first { [row, all] } else { [all, row] })
    }
}

/// Minions that match a run's target by now, and were no part of it.
fn joined_since(run: &Run, view: &View) -> Vec<MinionId> {
    let target = Target::from_wire(Data::of(&run.target).value(), &run.target_type);
    let Some(matcher) = target.and_then(|target| view.matcher(&target).ok()) else {
        return Vec::new();
    };
    let fleet = view.engine.fleet.minions().iter();
    let joined = fleet.filter(|it| run.phase(&it.id).is_none() && it.matched_by(&matcher) == Verdict::Yes);
    joined.map(|minion| minion.id.clone()).collect()
}
