//! The confirmation that everything which changes a minion or the master goes through.
//!
//! It decides nothing. It turns its form into a request, shows the proposal that comes back, and answers it. The minions
//! that it names are therefore the very list that is sent.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::form::{Editor, Field, Form};
use super::pace_fields::{self, HEALTH, WAVES};
use super::pending_action::{PendingAction, Scope, everyone};
use crate::document::words::counted;
use crate::engine::pace::{Pace, Shape};
use crate::engine::results::WaveStep;
use crate::engine::{
    Answer, Confirmation, Force, Intent, NotConfirmed, Pacing, Proposal, Recipients, RenderedSteps, SendRequest,
};
use crate::salt::target::Target;
use crate::salt::{MinionId, args};
use crate::session::{Command, Exit, Gap, Gathered, PingResult, TerminalRequest, Ticket, View};
use crate::tui::canvas::Para;
use crate::tui::refused::{ActionResult, Refused, refuse};
use crate::tui::reviews::Reviews;

pub(super) const ANSWER: &str = "";
const WHOM: &str = "Whom";
const HOW: &str = "How";
const WHAT: &str = "What";
const SAMPLE: &str = "On";
const ARGUMENTS: &str = "Arguments";
const UNHEALTHY: &str = "Unhealthy";

pub(super) enum Ping {
    Unneeded,
    Waiting(Ticket),
    Done(PingResult),
    Failed(Gap),
}

pub enum Decision {
    Undecided,
    Cancelled,
    Answered(Answer),
}

pub struct Confirm {
    pub title: String,
    pub notes: Vec<Para>,
    pub(super) action: PendingAction,
    /// The sets of minions to choose from. If empty, the target is every minion that answers the ping.
    pub(super) scopes: Vec<Scope>,
    pub(super) ping: Ping,
    pub(super) form: Form,
    /// The last proposal that the form gave. An abort or a quit sends nothing, and so has none.
    pub(super) proposal: Option<Proposal>,
    /// Why the form as it stands gives no proposal. Nothing can be confirmed meanwhile.
    pub(super) problem: Option<Refused>,
    /// Why the last answer was not taken.
    pub(super) error: Option<Refused>,
    /// The list has been on screen since it last changed, so `y` confirms what the operator saw.
    pub(super) seen: bool,
    /// The waves that we put into the form.
    proposed_waves: Option<String>,
    /// The waves and the gate of the earlier run, or the saved one, that the form started from.
    kept: Option<Pace>,
}

impl Confirm {
    /// Fails where no answer could get the action sent, as in read-only mode.
    pub fn new(title: String, action: PendingAction, scopes: Vec<Scope>, view: &View) -> ActionResult<Self> {
        let mut fields = vec![Field::text(ANSWER, "", "")];
        if scopes.len() > 1 {
            let choices = scopes.iter().map(|scope| format!("{}: {}", scope.label, scope.minions.len()));
            fields.push(Field::choice(WHOM, choices, ""));
        }
        let mut confirm = Self {
            title,
            notes: Vec::new(),
            action,
            scopes,
            ping: Ping::Unneeded,
            form: Form { fields, focus: 0 },
            proposal: None,
            problem: None,
            error: None,
            seen: false,
            proposed_waves: Some("all".to_owned()),
            kept: None,
        };
        confirm.proposal = confirm.propose(view, false)?;
        let more = confirm.own_fields(view);
        confirm.form.fields.extend(more);
        if confirm.proposal.as_ref().is_some_and(Proposal::is_inventory) {
            pace_fields::never_stop(&mut confirm.form);
        }
        if let Some(proposal) = &confirm.proposal {
            let known = (!confirm.scopes.is_empty()).then(|| everyone(&confirm.scopes));
            if let Some(pace) = view.engine.kept_pace(proposal.intent(), known.as_deref()) {
                confirm.start_from(view, pace);
            }
        }
        confirm.refresh(view);
        Ok(confirm)
    }

    /// Fills the form with this pace, unless it already has one from an earlier run. A gate outranks none.
    pub fn start_from(&mut self, view: &View, pace: Pace) {
        let is_outranked = self.kept.as_ref().is_some_and(|kept| kept.is_gated() || !pace.is_gated());
        if is_outranked || self.form.field(WAVES).is_none() {
            return;
        }
        for filled in pace_fields::fields(view, Some(&pace)) {
            if let Some(field) = self.form.field_mut(filled.label) {
                *field = filled;
            }
        }
        self.proposed_waves = (pace.shape == Shape::AllAtOnce).then(|| pace.shape.to_string());
        self.kept = Some(pace);
        self.refresh(view);
    }

    pub fn has_kept_waves(&self) -> bool {
        self.kept.as_ref().is_some_and(|pace| pace.shape != Shape::AllAtOnce)
    }

    pub fn await_ping(&mut self, view: &View, ticket: Ticket) {
        self.ping = Ping::Waiting(ticket);
        self.refresh(view);
    }

    /// Fills in these waves, whatever the number of minions.
    pub fn set_waves(&mut self, view: &View, waves: &str) {
        if let Some(field) = self.form.field_mut(WAVES) {
            field.editor = Editor::new(waves);
            self.proposed_waves = None;
            self.refresh(view);
        }
    }

    /// Takes the steps of the orchestration that it previews. Until they have come, it waits as for a ping.
    pub fn steps_rendered(&mut self, view: &View, ticket: Ticket, rendered: RenderedSteps) {
        if self.pending_ping() == Some(ticket)
            && let PendingAction::Runner { steps, .. } = &mut self.action
        {
            *steps = rendered;
            self.ping = Ping::Unneeded;
            self.seen = false;
            self.refresh(view);
        }
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        self.proposal.as_ref()
    }

    /// Takes the outcome of its ping. A preview or an inventory that needs no confirmation then goes at once.
    pub fn pinged(&mut self, view: &View, ticket: Ticket, outcome: Gathered<PingResult>) -> Decision {
        if self.pending_ping() != Some(ticket) {
            return Decision::Undecided;
        }
        if matches!(self.action, PendingAction::Stop(_)) {
            // A signal could not be confirmed until now, and its warnings must be seen first.
            self.seen = self.seen && self.is_ready();
            self.ping = Ping::Unneeded;
            self.refresh(view);
            return Decision::Undecided;
        }
        self.ping = outcome.map_or_else(Ping::Failed, Ping::Done);
        self.seen = false;
        self.refresh(view);
        let goes = |proposal: &Proposal| {
            (proposal.is_preview() || proposal.is_inventory()) && proposal.confirmation() == Confirmation::None
        };
        // A secret that is being typed may not be whole yet.
        let is_settled = self.problem.is_none() && self.form.field(ARGUMENTS).is_none();
        if self.is_ready() && is_settled && self.proposal.as_ref().is_some_and(goes) {
            Decision::Answered(Answer::Unasked)
        } else {
            Decision::Undecided
        }
    }

    pub fn press(&mut self, key: KeyEvent, view: &View) -> Decision {
        let plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let typed_count = self.wanted_count().is_some();
        let at_answer = self.form.focus == 0;
        let in_text = self.form.focused().is_some_and(|field| field.options.is_empty()) && !at_answer;
        self.error = None;
        // Any other key may change whom it goes to, and the yes must wait until that has been shown.
        self.seen &= matches!(key.code, KeyCode::Char('y' | '0'..='9') | KeyCode::Enter) && !in_text;
        match key.code {
            KeyCode::Esc => return Decision::Cancelled,
            KeyCode::Char('n') if plain && !in_text => return Decision::Cancelled,
            KeyCode::Char('y') if plain && !in_text && !typed_count => return self.answer(),
            KeyCode::Enter if at_answer && typed_count => return self.answer(),
            KeyCode::Enter => self.form.focus = 0,
            KeyCode::Char('h') if plain && at_answer => {
                self.form.focus = self.form.fields.iter().position(|field| field.label == HEALTH).unwrap_or(0);
            }
            KeyCode::Left | KeyCode::Right if at_answer => {
                let first_choice = self.form.fields.get_mut(1).filter(|field| !field.options.is_empty());
                if let Some(field) = first_choice {
                    field.turn(key.code == KeyCode::Right);
                }
            }
            // A count that is typed before the list is there is no answer to it.
            KeyCode::Char(letter)
                if at_answer && !(typed_count && letter.is_ascii_digit() && self.is_ready()) && plain => {}
            _ => self.form.press(key),
        }
        // What is typed into the answer must not change the proposal that it answers.
        if !at_answer || matches!(key.code, KeyCode::Left | KeyCode::Right) {
            self.refresh(view);
        }
        Decision::Undecided
    }

    /// The count is typed to show that it was read, so it cannot be pasted.
    pub fn paste(&mut self, text: &str, view: &View) {
        if self.form.focus > 0 {
            self.form.paste(text);
            self.seen = false;
            self.refresh(view);
        }
    }

    pub fn pending_ping(&self) -> Option<Ticket> {
        if let Ping::Waiting(ticket) = self.ping { Some(ticket) } else { None }
    }

    /// The command that was confirmed, and what to say meanwhile.
    pub fn into_command(self, answer: Answer, reviews: &Reviews) -> ActionResult<(Command, Option<String>)> {
        let discards = self.discards();
        let first_warning = self.proposal.iter().flat_map(Proposal::warnings).next();
        let unseen_warning = if answer == Answer::Unasked { first_warning.map(ToString::to_string) } else { None };
        let confirmed = || ActionResult::Ok(self.proposal.ok_or("there is nothing to send")?.confirm(answer)?);
        let (command, words) = match self.action {
            PendingAction::Launch { .. } | PendingAction::Retry(_) => (Command::Send(confirmed()?), None),
            PendingAction::Compare { .. } => (reviews.compare(confirmed()?), None),
            PendingAction::CheckPlan(plan) => (reviews.check(confirmed()?, *plan), None),
            PendingAction::PreviewUndo { past, removes_created } => {
                (reviews.preview_undo(confirmed()?, past, removes_created), None)
            }
            PendingAction::Stop(_) => (Command::Send(confirmed()?), Some("Asked them to stop.")),
            PendingAction::Runner { .. } => (Command::Send(confirmed()?), Some("Starting the runner…")),
            PendingAction::Wheel(_) => (Command::Send(confirmed()?), Some("Asking the master…")),
            PendingAction::Resume(unfinished) if discards => (Command::Discard(unfinished), Some("Discarded.")),
            PendingAction::Resume(unfinished) => (Command::Resume { unfinished, confirmed: confirmed()? }, None),
            PendingAction::Abort(run) => (Command::Abort(run), Some("Nothing more will be sent.")),
            PendingAction::Quit => (Command::Terminal(TerminalRequest::Leave(Exit::Quit)), None),
        };
        Ok((command, words.map(str::to_owned).or(unseen_warning)))
    }

    pub(super) fn scope(&self) -> Option<&Scope> {
        self.scopes.get(self.form.chosen(WHOM))
    }

    pub(super) fn is_ready(&self) -> bool {
        // A signal must wait for the minions to say whether it would end them. A gentle stop need not.
        let signals =
            |proposal: &Proposal| matches!(proposal.intent(), Intent::Stop { force, .. } if *force != Force::Gently);
        if self.pending_ping().is_some() && self.proposal.as_ref().is_some_and(signals) {
            return false;
        }
        match self.ping {
            Ping::Unneeded => true,
            Ping::Done(_) => self.proposal.as_ref().is_some_and(|proposal| proposal.count() > 0),
            Ping::Waiting(_) | Ping::Failed(_) => self.proposal.as_ref().is_some_and(|it| !it.minions().is_empty()),
        }
    }

    pub(super) fn wanted_count(&self) -> Option<usize> {
        match self.proposal.as_ref()?.confirmation() {
            Confirmation::TypedCount(count) => Some(count),
            _ => None,
        }
    }

    fn own_fields(&self, view: &View) -> Vec<Field> {
        let secret = |label| Field { secret: true, ..Field::text(label, "", "type them again, with their secrets") };
        match &self.action {
            PendingAction::Launch { .. } | PendingAction::Retry(_)
                if self.proposal.as_ref().is_some_and(Proposal::is_preview) =>
            {
                Vec::new()
            }
            PendingAction::Launch { .. } => pace_fields::fields(view, None),
            PendingAction::Retry(run) => {
                let mut fields = pace_fields::fields(view, None);
                if view.engine.runs.get(*run).is_some_and(|run| !run.unhealthy().is_empty()) {
                    let ways = ["check again, then go on", "send the job again, to those only"];
                    fields.push(Field::choice(UNHEALTHY, ways, "space changes it"));
                }
                fields
            }
            PendingAction::Compare { .. } => {
                vec![Field::choice(SAMPLE, ["all of them", "a sample, one of each kind"], "")]
            }
            PendingAction::CheckPlan(plan) if !plan.withheld().is_empty() => vec![secret(ARGUMENTS)],
            PendingAction::Stop(_) => {
                let words = self.forces(view).into_iter().map(|force| match force {
                    Force::Gently => "gently, before its next state",
                    Force::Terminate => "by SIGTERM",
                    Force::Kill => "by SIGKILL",
                });
                vec![Field::choice(HOW, words, "")]
            }
            PendingAction::Resume(unfinished) => {
                let mut fields = vec![Field::choice(WHAT, ["resume it", "discard it"], "")];
                if unfinished.contents.withheld {
                    fields.push(secret(ARGUMENTS));
                }
                let withheld = WaveStep::TYPED
                    .into_iter()
                    .filter(|step| unfinished.contents.account.beginning.pace.withholds(*step));
                fields.extend(withheld.map(|step| secret(pace_fields::label(step))));
                fields
            }
            _ => Vec::new(),
        }
    }

    /// The ways in which the job can be stopped.
    fn forces(&self, view: &View) -> Vec<Force> {
        let PendingAction::Stop(run) = self.action else { return Vec::new() };
        let call = view.engine.runs.get(run).and_then(|run| run.call.clone()).unwrap_or_default();
        Force::ALL.into_iter().filter(|force| force.works_on(&call)).collect()
    }

    fn discards(&self) -> bool {
        self.form.chosen(WHAT) == 1
    }

    /// Makes the proposal anew. This happens once for each change of the form or the ping, never for a frame.
    fn refresh(&mut self, view: &View) {
        match self.propose(view, !self.discards()) {
            Ok(proposal) => {
                self.proposal = proposal;
                self.problem = None;
            }
            Err(why) => {
                self.proposal = self.propose(view, false).ok().flatten().or(self.proposal.take());
                self.problem = Some(why);
                return;
            }
        }
        let waves = self.proposal.as_ref().map(|proposal| proposal.pace().shape.to_string());
        let untouched = |field: &&mut Field| Some(field.editor.text()) == self.proposed_waves.as_deref();
        if waves != self.proposed_waves
            && let Some(field) = self.form.field_mut(WAVES).filter(untouched)
        {
            field.editor = Editor::new(waves.as_deref().unwrap_or_default());
            self.proposed_waves = waves;
        }
    }

    /// Without `typed`, it leaves out the text fields. That still shows the call and the minions while one is wrong.
    fn propose(&self, view: &View, typed: bool) -> ActionResult<Option<Proposal>> {
        let recipients = self.recipients();
        let intent = match &self.action {
            PendingAction::Launch { call, target, preview } => {
                let target = match &recipients {
                    Some(chosen) if !self.scopes.is_empty() => Target::of_ids(&chosen.minions),
                    _ => target.clone(),
                };
                Intent::Launch { call: call.clone(), target, preview: *preview }
            }
            PendingAction::Compare { call, target, against } => {
                let sample = self.form.chosen(SAMPLE) == 1;
                Intent::Compare { call: call.clone(), target: target.clone(), against: against.clone(), sample }
            }
            PendingAction::CheckPlan(plan) => {
                let words = args::split(self.form.text(ARGUMENTS))?;
                let call = if typed { plan.call_with(&words)? } else { plan.masked_call() };
                Intent::Launch { call: call.previewing(), target: Target::of_ids(&plan.minions()), preview: None }
            }
            PendingAction::PreviewUndo { past, .. } => {
                let target = Target::of_ids(&Vec::from_iter(past.changes.keys().cloned()));
                Intent::Launch { call: past.call.clone().previewing(), target, preview: None }
            }
            PendingAction::Retry(run) => Intent::Retry(*run),
            PendingAction::Stop(run) => {
                let force = self.forces(view).get(self.form.chosen(HOW)).copied().unwrap_or(Force::Terminate);
                Intent::Stop { run: *run, force }
            }
            PendingAction::Runner { call, steps } => Intent::Runner { call: call.clone(), steps: steps.clone() },
            PendingAction::Wheel(call) => Intent::Wheel(call.clone()),
            PendingAction::Resume(unfinished) if typed => {
                let words = args::split(self.form.text(ARGUMENTS))?;
                let steps = pace_fields::read_calls(&self.form, None)?;
                let request = unfinished.request(&view.setup.masker, &words, steps)?;
                return Ok(Some(view.propose(request)?));
            }
            PendingAction::Resume(unfinished) => unfinished.intent(unfinished.contents.call.clone()),
            PendingAction::Abort(_) | PendingAction::Quit => return Ok(None),
        };
        let mut pacing = self.kept.as_ref().map(Pacing::of).unwrap_or_default();
        if typed {
            pacing = pace_fields::read(&self.form, self.proposed_waves.as_deref(), self.kept.as_ref())?;
            pacing.resends_to_unhealthy = self.form.chosen(UNHEALTHY) == 1;
        }
        let proposal = view.propose(SendRequest { intent, recipients, pacing })?;
        if typed && let Some(step) = proposal.lacks_secrets() {
            return refuse(format!("{}: {}", NotConfirmed::SecretsWithheld(step), proposal.pace().line(step)));
        }
        Ok(Some(proposal))
    }

    /// Whom it goes to, and who was meant but is silent.
    fn recipients(&self) -> Option<Recipients> {
        let within = |found: &BTreeSet<MinionId>| match self.scope() {
            Some(scope) => scope.minions.iter().filter(|minion| found.contains(*minion)).cloned().collect(),
            None => found.iter().cloned().collect(),
        };
        let whole_scope =
            || self.scope().map(|scope| Recipients { minions: scope.minions.clone(), silent: Vec::new() });
        match &self.ping {
            // A stop also goes to a minion that is too busy to answer.
            _ if matches!(self.action, PendingAction::Stop(_)) => whole_scope(),
            Ping::Done(PingResult { alive, silent }) => {
                Some(Recipients { minions: within(alive), silent: within(silent) })
            }
            Ping::Unneeded => whole_scope(),
            Ping::Waiting(_) | Ping::Failed(_) => None,
        }
    }

    fn answer(&mut self) -> Decision {
        if !self.is_ready() || !self.seen {
            return Decision::Undecided;
        }
        let typed = self.form.field_mut(ANSWER).map(|field| std::mem::take(&mut field.editor)).unwrap_or_default();
        let answer = match self.wanted_count() {
            Some(count) if typed.text() == count.to_string() => Ok(Answer::Count(count)),
            Some(count) => refuse(format!("That is not the number: this goes to {}.", counted(count, "minion"))),
            None => Ok(Answer::Yes),
        };
        match self.problem.clone().map_or(answer, Err) {
            Ok(answer) => Decision::Answered(answer),
            Err(why) => {
                self.error = Some(why);
                Decision::Undecided
            }
        }
    }
}
