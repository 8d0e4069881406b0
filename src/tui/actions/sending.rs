//! The keys that lead to something being sent. Each ends in a dialog; none sends a change by itself.

use crate::document::Change;
use crate::document::words::{counted, folded};
use crate::engine::busy::{BlockingJob, busy_cause};
use crate::engine::pace::Pace;
use crate::engine::{Aim, Phase, Proposal, Refusal, RenderedSteps, Run, RunId};
use crate::export::notes;
use crate::salt::target::{Target, Verdict};
use crate::salt::{Call, Data, Jid, MinionId};
use crate::session::{Command, Exit, PingTarget, Unfinished, View};
use crate::tui::app::{ActionResult, App};
use crate::tui::dialogs::Dialog;
use crate::tui::dialogs::confirm::Confirm;
use crate::tui::dialogs::form::Editor;
use crate::tui::dialogs::function::FunctionDialog;
use crate::tui::dialogs::pending_action::{Chosen, PendingAction, Scope, everyone};
use crate::tui::dialogs::states::StatesDialog;
use crate::tui::keys::{self, Action};
use crate::tui::theme::Role;

/// Few enough at a time for a file server that failed under load.
const GENTLE_WINDOW: &str = "5";
const IDS_WIDTH: usize = 100;

impl App {
    /// The marked minions, or else the filter.
    pub(in crate::tui) fn chosen_in_fleet(&mut self, view: &View) -> Result<Chosen, String> {
        if !self.screens.fleet.marks.is_empty() {
            return Ok(Chosen::listed(self.screens.fleet.marks.iter().cloned().collect()));
        }
        let viewport = self.screens.viewport(view);
        let mut shown = self.screens.fleet.shown(viewport);
        shown.sort();
        match self.screens.fleet.target(viewport).map_err(|why| format!("The filter is not a target: {why}"))? {
            Some(target) => Ok(Chosen { aim: Aim::Expression(target.clone()), target, count: shown.len() }),
            None if shown.is_empty() => Err("No minion is shown.".to_owned()),
            None => Ok(Chosen::listed(shown)),
        }
    }

    pub(in crate::tui) fn preview_or_apply(&mut self, view: &View, preview: bool) -> ActionResult {
        needs_master(view)?;
        if self.screens.current == keys::FLEET {
            let chosen = self.chosen_in_fleet(view)?;
            let mut form = self.drafts.states_form.clone();
            form.focus = 0;
            self.dialog = Some(Dialog::States(StatesDialog { preview, chosen, form, refused: false }));
            self.suggest(view);
            return Ok(());
        }
        let run = self.focused_run(view)?;
        let call = run.repeatable_call().map_err(|why| why.to_string())?.clone();
        let fleet = self.look.keymap.screen(keys::FLEET);
        let retry = self.look.keymap.name(Action::Retry);
        match (preview, run.is_preview()) {
            _ if !call.runs_states() => Err(format!("This job ran no states. {fleet} previews and applies states.")),
            (true, _) => self.preview_again(view, run.id, call),
            (false, true) if run.review.is_some() => self.apply_checked_plan(view, run),
            (false, true) => self.apply_preview(view, run.id, call),
            (false, false) => {
                Err(format!("This run was no preview. {retry} retries what failed; {fleet} starts a new apply."))
            }
        }
    }

    pub(super) fn retry(&mut self, view: &View) -> ActionResult {
        let run = self.focused_run(view)?;
        let id = run.id;
        let call = run.repeatable_call().map_err(|why| why.to_string())?.clone();
        if run.rollout.as_ref().is_some_and(|rollout| rollout.is_busy()) {
            let abort = self.look.keymap.name(Action::Abort);
            return Err(format!("This run still has waves to send. Let it end, or drop them with {abort}."));
        }
        let mut scopes = self.scopes(
            view,
            run,
            "all that failed or are silent",
            self.screens.current == keys::TRIAGE,
            Phase::is_bad,
        );
        if scopes.is_empty() {
            scopes = Scope::distinct([("all that were never checked".to_owned(), run.never_checked())]);
        }
        if scopes.is_empty() {
            return Err("Nothing has failed or stayed silent, so there is nothing to retry.".to_owned());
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
            return Err(format!("They are still busy. {queue} queues this run on them, to start once they are free."));
        }
        scopes.retain(|scope| !scope.minions.is_empty());
        let blames_file_server = self.screens.focus(view).blames_file_server;
        let ping = PingTarget::Retry { run: id, minions: everyone(&scopes) };
        let title = format!("Retry {}{}", if call.is_preview() { "the preview of " } else { "" }, call.title());
        let confirm = self.confirm(view, &title, PendingAction::Retry(id), scopes, Some(ping))?;
        if still_busy > 0 {
            confirm.notes.push((Role::Warning, format!("Left out, as still busy: {}.", counted(still_busy, "minion"))));
        }
        if blames_file_server && !call.is_preview() && !confirm.has_kept_waves() {
            confirm.set_waves(view, GENTLE_WINDOW);
            confirm
                .notes
                .push((Role::Running, "A few at a time, as the master's file server is the suspect.".to_owned()));
        }
        Ok(())
    }

    /// Turns to the rollout that `jid` was a part of. One that is not in memory must be read before it can be retried.
    pub(super) fn retry_rollout(&mut self, view: &View, jid: Jid) -> ActionResult {
        if let Some(run) = view.engine.runs.by_jid(&jid).filter(|run| run.pace.is_some()) {
            self.show_run(view, run.id);
            return self.retry(view);
        }
        self.screens.current = keys::RUN;
        self.open_job(jid);
        self.tell(format!(
            "This is their rollout. {} checks them again and goes on.",
            self.look.keymap.name(Action::Retry)
        ));
        Ok(())
    }

    /// Sends the run again to the minions that were busy, with `queue=True`, so that each starts it once it is free.
    pub(super) fn queue_on_busy(&mut self, view: &View) -> ActionResult {
        needs_master(view)?;
        let run = self.focused_run(view)?;
        let marks = &self.screens.results.marks;
        let busy = busy_cause(run).into_iter().flat_map(|cause| &cause.minions);
        let minions: Vec<MinionId> =
            busy.filter(|minion| marks.is_empty() || marks.contains(*minion)).cloned().collect();
        if minions.is_empty() {
            return Err("No minion here was busy with another state run.".to_owned());
        }
        let mut call = run.repeatable_call().map_err(|why| why.to_string())?.clone();
        call.set("queue", Data::of(&true));
        let confirm = self.confirm_launch(view, call, &Chosen::listed(minions))?;
        if let Some(pace) = run.pace.clone().filter(Pace::is_staged) {
            confirm.start_from(view, pace);
        }
        confirm.notes.push((Role::Running, "Each minion starts it once its other state run has ended.".to_owned()));
        Ok(())
    }

    pub(super) fn ask_function(&mut self, view: &View) -> ActionResult {
        needs_master(view)?;
        let chosen = match self.screens.current {
            keys::FLEET => self.chosen_in_fleet(view)?,
            _ => Some(self.screens.marked_or_focused(view))
                .filter(|minions| !minions.is_empty())
                .map(Chosen::listed)
                .ok_or("This row names no minion.")?,
        };
        self.dialog = Some(Dialog::Function(FunctionDialog { chosen, editor: Editor::default(), refused: false }));
        self.suggest(view);
        Ok(())
    }

    pub(super) fn hold(&mut self, view: &View) -> ActionResult {
        let run = self.with_unsent(view)?;
        let id = run.id;
        let held = run.rollout.as_ref().is_some_and(|rollout| rollout.held.is_some());
        self.outbox.push(Command::Hold { run: id, held: !held });
        Ok(())
    }

    pub(super) fn abort(&mut self, view: &View) -> ActionResult {
        let run = self.with_unsent(view)?;
        let unsent = run.minions_where(|slot| slot.phase == Phase::Queued);
        let note = format!(
            "{} will not be sent to: {}. Those at work go on.",
            counted(unsent.len(), "minion"),
            folded(&unsent, IDS_WIDTH)
        );
        self.confirm(view, &format!("Abort {}", run.title()), PendingAction::Abort(run.id), Vec::new(), None)?
            .notes
            .push((Role::Text, note));
        Ok(())
    }

    pub(super) fn stop(&mut self, view: &View) -> ActionResult {
        needs_master(view)?;
        let run = self.focused_run(view)?;
        let scopes = self.scopes(view, run, "all that are running", false, |phase| phase == Phase::Running);
        if scopes.is_empty() || run.is_runner() {
            return Err("No minion is running this job.".to_owned());
        }
        let note = "They may be left half configured, and end as incomplete. Waves still to send are held.";
        let ping = PingTarget::Stop(everyone(&scopes));
        self.confirm(view, &format!("Stop {}", run.title()), PendingAction::Stop(run.id), scopes, Some(ping))?
            .notes
            .push((Role::Text, note.to_owned()));
        Ok(())
    }

    pub(in crate::tui) fn quit(&mut self, view: &View) {
        let unsent: usize =
            view.engine.runs.active().filter(|run| !run.is_preview()).map(|run| run.tally().of(Phase::Queued)).sum();
        if unsent == 0 {
            return self.outbox.leave(Exit::Quit);
        }
        let note = format!(
            "{} not been sent to yet. Nothing more is sent once you leave; the next start offers to resume.",
            if unsent == 1 { "1 minion has".to_owned() } else { format!("{unsent} minions have") }
        );
        if let Ok(confirm) = self.confirm(view, "Leave a rollout", PendingAction::Quit, Vec::new(), None) {
            confirm.notes.push((Role::Warning, note));
        }
    }

    /// Pings whom `chosen` means, and asks.
    pub(in crate::tui) fn confirm_launch(
        &mut self,
        view: &View,
        call: Call,
        chosen: &Chosen,
    ) -> Result<&mut Confirm, String> {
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

    fn preview_again(&mut self, view: &View, id: RunId, call: Call) -> ActionResult {
        let call = call.previewing();
        let run = view.engine.runs.get(id).ok_or("This run is no longer in memory.")?;
        let any_bad = run.tally().bad() > 0;
        let scopes =
            self.scopes(view, run, "all", self.screens.current == keys::TRIAGE, |phase| phase.is_bad() || !any_bad);
        let chosen = Chosen::listed(scopes.into_iter().next().ok_or("There is no minion to preview.")?.minions);
        self.confirm_launch(view, call, &chosen).map(drop)
    }

    /// To exactly the minions that answered the preview, with the same arguments.
    fn apply_preview(&mut self, view: &View, id: RunId, call: Call) -> ActionResult {
        let call = call.applying();
        let run = view
            .engine
            .runs
            .get(id)
            .filter(|run| !run.is_active())
            .ok_or("The preview is still running; it can be applied once it has ended.")?;
        let previewed = |phase: Phase| matches!(phase, Phase::Done(status) if status.is_good() || status == crate::engine::results::Status::Failed);
        let scopes = self.scopes(view, run, "the whole preview", true, previewed);
        if scopes.is_empty() {
            return Err("No minion answered this preview, so there is nothing to apply.".to_owned());
        }
        let mut notes = Vec::new();
        for (why, minions) in [
            ("with no preview", run.minions_where(|slot| !previewed(slot.phase))),
            ("as they match only since", joined_since(run, view)),
        ] {
            notes.extend(
                (!minions.is_empty())
                    .then(|| (Role::Warning, format!("Left out, {why}: {}", folded(&minions, IDS_WIDTH)))),
            );
        }
        let all = everyone(&scopes);
        let action = PendingAction::Launch { call, target: Target::of_ids(&all), preview: Some(id) };
        self.confirm_call(view, action, scopes, Aim::Minions(all))?.notes.extend(notes);
        Ok(())
    }

    pub(super) fn confirm_call(
        &mut self,
        view: &View,
        action: PendingAction,
        scopes: Vec<Scope>,
        aim: Aim,
    ) -> Result<&mut Confirm, String> {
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
    ) -> Result<&mut Confirm, String> {
        let mut confirm =
            Confirm::new(title.to_owned(), action, scopes, view).map_err(|why| format!("Not sent: {why}."))?;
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

    /// The choices of whom, the default first: the marked minions if there are any, else the cursor's or all.
    fn scopes(
        &mut self,
        view: &View,
        run: &Run,
        all: &str,
        cursor_first: bool,
        fits: impl Fn(Phase) -> bool,
    ) -> Vec<Scope> {
        let fitting = |minions: Vec<MinionId>| {
            minions.into_iter().filter(|minion| run.phase(minion).is_some_and(&fits)).collect()
        };
        if !self.screens.results.marks.is_empty() {
            return Scope::distinct([(
                "marked".to_owned(),
                fitting(self.screens.results.marks.iter().cloned().collect()),
            )]);
        }
        let focus = self.screens.focus(view);
        let under_cursor = (focus.label, fitting(focus.minions));
        let all = (all.to_owned(), run.minions_where(|slot| fits(slot.phase)));
        Scope::distinct(if cursor_first { [under_cursor, all] } else { [all, under_cursor] })
    }

    /// The run on screen, or the job of the orchestration step that the cursor is in.
    fn focused_run<'a>(&mut self, view: &View<'a>) -> Result<&'a Run, String> {
        self.screens.focus(view).run.and_then(|id| view.engine.runs.get(id)).map_or_else(|| self.shown_run(view), Ok)
    }

    fn with_unsent<'a>(&self, view: &View<'a>) -> Result<&'a Run, String> {
        Some(self.shown_run(view)?)
            .filter(|run| run.tally().of(Phase::Queued) > 0)
            .ok_or_else(|| "This run has no waves still to send.".to_owned())
    }
}

pub(super) fn needs_master(view: &View) -> ActionResult {
    if view.has_master() { Ok(()) } else { Err(format!("Not sent: {}.", Refusal::NoMaster)) }
}

/// Minions that match a run's target by now, and were no part of it.
fn joined_since(run: &Run, view: &View) -> Vec<MinionId> {
    let target = Target::from_wire(Data::of(&run.target).value(), &run.target_type);
    let Some(matcher) = target.and_then(|target| view.matcher(&target).ok()) else {
        return Vec::new();
    };
    let joined = view
        .engine
        .fleet
        .minions()
        .iter()
        .filter(|minion| run.phase(&minion.id).is_none() && matcher.matches(minion.subject()) == Verdict::Yes);
    joined.map(|minion| minion.id.clone()).collect()
}
