//! The confirmation that everything which changes a minion or the master goes through.
//!
//! The minions that it names are the very list that is sent: both come from [`Confirm::sending`].

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::deed::{Deed, Scope};
use super::form::{Editor, Field, Form, hint_line};
use super::pace_fields;
use super::panel::Panel;
use crate::engine::pace::{Pace, Shape};
use crate::engine::rollout::Rollout;
use crate::engine::{Force, Launch};
use crate::salt::target::Target;
use crate::salt::{MinionId, args};
use crate::session::{Command, Exit, PingResult, TerminalRequest, Ticket, View, counted, named};
use crate::tui::canvas::{Line, Para, pad, wrapped};
use crate::tui::theme::Role;
use crate::tui::words;

const ANSWER: &str = "";
const WHOM: &str = "Whom";
const HOW: &str = "How";
const WHAT: &str = "What";
const ARGUMENTS: &str = "Arguments";
const NAMES_SHOWN: usize = 14;

enum Ping {
    Unneeded,
    Waiting(Ticket),
    Done { alive: BTreeSet<MinionId>, silent: BTreeSet<MinionId> },
    Failed(String),
}

pub enum Verdict {
    Undecided,
    Cancelled,
    Confirmed,
}

pub struct Confirm {
    title: String,
    pub notes: Vec<Para>,
    deed: Deed,
    /// With none, it is whoever answers the ping.
    scopes: Vec<Scope>,
    ping: Ping,
    form: Form,
    /// The waves that we proposed. They follow the number of minions until the operator types others.
    proposed: String,
    /// Waves to propose whatever the number.
    pub waves: Option<String>,
    /// The list has been on screen since it last changed, so a yes is a yes to it.
    seen: bool,
    error: Option<String>,
}

impl Confirm {
    pub fn new(title: String, deed: Deed, scopes: Vec<Scope>, ping: Option<Ticket>, view: &View) -> Self {
        let mut fields = vec![Field::text(ANSWER, "", "")];
        if scopes.len() > 1 {
            fields.push(Field::choice(
                WHOM,
                scopes.iter().map(|scope| format!("{}: {}", scope.label, scope.minions.len())),
                "",
            ));
        }
        let mut confirm = Self {
            title,
            notes: Vec::new(),
            deed,
            scopes,
            ping: ping.map_or(Ping::Unneeded, Ping::Waiting),
            form: Form::default(),
            proposed: "all".to_owned(),
            waves: None,
            seen: false,
            error: None,
        };
        match &confirm.deed {
            Deed::Launch { .. } | Deed::Retry(_) if !confirm.is_preview(view) => {
                fields.extend(pace_fields::fields(&view.context.config.rollout))
            }
            Deed::Stop(run) => {
                let gentle = view.engine.runs.get(*run).is_some_and(|run| run.runs_states());
                let ways = ["gently, before its next state", "by SIGTERM", "by SIGKILL"];
                fields.push(Field::choice(HOW, ways.into_iter().skip(usize::from(!gentle)), ""));
            }
            Deed::Resume(unfinished) => {
                fields.push(Field::choice(WHAT, ["resume it", "discard it"], ""));
                let hint = "type them again, with their secrets";
                fields.extend(
                    unfinished.contents.withheld.then(|| Field { secret: true, ..Field::text(ARGUMENTS, "", hint) }),
                );
            }
            _ => {}
        }
        confirm.form.fields = fields;
        confirm
    }

    /// Takes the outcome of its ping. A small preview then needs no further word.
    pub fn pinged(&mut self, view: &View, ticket: Ticket, outcome: Result<PingResult, String>) -> Verdict {
        if self.pending_ping() != Some(ticket) {
            return Verdict::Undecided;
        }
        self.seen = false;
        self.ping = outcome.map_or_else(Ping::Failed, |PingResult { alive, silent }| Ping::Done { alive, silent });
        self.propose_waves(view);
        let small = (1..=view.context.config.limits.confirm_preview_above).contains(&self.sending().0.len());
        if small && self.is_preview(view) && matches!(self.deed, Deed::Launch { .. }) {
            Verdict::Confirmed
        } else {
            Verdict::Undecided
        }
    }

    pub fn press(&mut self, key: KeyEvent, view: &View) -> Verdict {
        let plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let typed_count = self.wants_count(view);
        let at_answer = self.form.focus == 0;
        let in_text = self.form.focused().is_some_and(|field| field.options.is_empty()) && !at_answer;
        self.error = None;
        // Any other key may change whom it goes to, and the yes must wait until that has been shown.
        self.seen &= matches!(key.code, KeyCode::Char('y' | '0'..='9') | KeyCode::Enter);
        match key.code {
            KeyCode::Esc => return Verdict::Cancelled,
            KeyCode::Char('n') if plain && !in_text => return Verdict::Cancelled,
            KeyCode::Char('y') if plain && !in_text && !typed_count => return self.judge(view),
            KeyCode::Enter if at_answer && typed_count => return self.judge(view),
            KeyCode::Enter => self.form.focus = 0,
            KeyCode::Left | KeyCode::Right if at_answer => {
                let first_choice = self.form.fields.get_mut(1).filter(|field| !field.options.is_empty());
                first_choice.into_iter().for_each(|field| field.turn(key.code == KeyCode::Right));
            }
            KeyCode::Char(letter) if at_answer && !(typed_count && letter.is_ascii_digit()) && plain => {}
            _ => self.form.press(key),
        }
        self.propose_waves(view);
        Verdict::Undecided
    }

    /// The count is typed to show that it was read, so it cannot be pasted.
    pub fn paste(&mut self, text: &str) {
        if self.form.focus > 0 {
            self.form.paste(text);
        }
    }

    pub fn pending_ping(&self) -> Option<Ticket> {
        if let Ping::Waiting(ticket) = self.ping { Some(ticket) } else { None }
    }

    /// The command that was confirmed, and what to say meanwhile.
    pub fn into_command(self, view: &View) -> Result<(Command, Option<&'static str>), String> {
        let ((minions, silent), (pace, progress)) = (self.sending(), self.pace(view)?);
        Ok(match self.deed {
            Deed::Launch { call, target, preview } => {
                let target = if self.scopes.is_empty() { target } else { Target::of_ids(&minions) };
                (Command::Launch(Box::new(Launch { call, target, minions, silent, pace, preview, progress })), None)
            }
            Deed::Retry(run) => (Command::Retry { run, minions, pace, progress }, None),
            Deed::Stop(run) => {
                let skipped = Force::ALL.len() - self.form.field(HOW).map_or(0, |field| field.options.len());
                let force = Force::ALL[(skipped + self.form.chosen(HOW)).min(2)];
                (Command::Stop { run, minions, force }, Some("Asked them to stop."))
            }
            Deed::Abort(run) => (Command::Abort(run), Some("Nothing more will be sent.")),
            Deed::Runner(call) => (Command::StartRunner(call), Some("Starting the runner…")),
            Deed::Wheel(call) => (Command::CallWheel(call), Some("Asking the master…")),
            Deed::Resume(unfinished) if self.form.chosen(WHAT) == 1 => {
                (Command::Discard(unfinished), Some("Discarded."))
            }
            Deed::Resume(unfinished) => {
                let call = unfinished.call(&view.context.masker, &args::split(self.form.text(ARGUMENTS))?)?;
                (Command::Resume { unfinished, call }, None)
            }
            Deed::Quit => (Command::Terminal(TerminalRequest::Leave(Exit::Quit)), None),
        })
    }

    /// The layout step calls this just before a frame, so the list now counts as seen.
    pub fn panel(&mut self, view: &View, screen: ratatui::layout::Rect) -> Panel {
        self.seen = true;
        let (width, master) = (usize::from(screen.width), view.label.master());
        // However long the list of states, the master's name stays on screen.
        let what = pad(&self.title, width.saturating_sub(master.len() + 10).max(8));
        let mut panel = Panel { title: format!("{} on {master}", what.trim_end()), ..Panel::default() };
        let paras = [self.whom(view), self.notes.clone()].concat();
        panel.lines.extend(paras.iter().flat_map(|para| wrapped([para], width).take(3)));
        for (index, field) in self.form.fields.iter().enumerate().skip(1) {
            if self.form.focus > 0 || !pace_fields::is_rare(field) {
                self.form.draw_field(index, width, &mut panel);
            }
        }
        let said = self.error.clone().map(|why| (Role::Failed, why)).or_else(|| self.pace_words(view));
        panel.lines.extend(wrapped(&said, width));
        let count = self.sending().0.len();
        let more = [("tab", "options")].into_iter().filter(|_| self.form.fields.len() > 1);
        let line = match () {
            () if !self.is_ready() => hint_line([("esc", "cancel")]),
            () if self.form.focus > 0 => hint_line([("enter", "done"), ("tab", "next field"), ("esc", "cancel")]),
            () if self.wants_count(view) => {
                let question = "Type the number of minions, then Enter: ";
                panel.caret = Some((question.len() + self.form.text(ANSWER).len(), panel.lines.len()));
                Line::of(Role::Warning, question)
                    .add(Role::Heading, format!("{:<8}", self.form.text(ANSWER)))
                    .then(hint_line(more.chain([("esc", "cancel")])))
            }
            () => {
                let yes = if count > 0 { format!("yes, on {}", counted(count, "minion")) } else { "yes".to_owned() };
                hint_line([("y", yes.as_str())]).then(hint_line(more.chain([("esc", "cancel")])))
            }
        };
        panel.lines.push(line);
        panel
    }

    /// Whom it goes to, and who was meant but is silent.
    fn sending(&self) -> (Vec<MinionId>, Vec<MinionId>) {
        let scope = self.scopes.get(self.form.chosen(WHOM));
        let within = |found: &BTreeSet<MinionId>| match scope {
            Some(scope) => scope.minions.iter().filter(|minion| found.contains(*minion)).cloned().collect(),
            None => found.iter().cloned().collect(),
        };
        match &self.ping {
            Ping::Done { alive, silent } => (within(alive), within(silent)),
            Ping::Unneeded => (scope.map(|scope| scope.minions.clone()).unwrap_or_default(), Vec::new()),
            Ping::Waiting(_) | Ping::Failed(_) => Default::default(),
        }
    }

    fn whom(&self, view: &View) -> Vec<Para> {
        let (minions, silent) = self.sending();
        let scope = self.scopes.get(self.form.chosen(WHOM));
        let mut paras = Vec::new();
        match &self.ping {
            Ping::Waiting(ticket) => {
                let (answered, expected) = view.pings.progress(*ticket, view.engine);
                paras.push((Role::Running, format!("Pinging first: {answered} of {expected} have answered…")));
            }
            Ping::Failed(why) => paras.push((Role::Failed, format!("The ping failed, so nothing can be sent: {why}"))),
            Ping::Done { .. } if minions.is_empty() && silent.is_empty() && scope.is_none() => {
                paras.push((Role::Failed, "No minion matches.".to_owned()))
            }
            Ping::Done { .. } if minions.is_empty() => {
                paras.push((Role::Failed, "There is nobody to send to.".to_owned()))
            }
            _ if minions.is_empty() => {}
            _ => paras.push((
                Role::Heading,
                format!("{}: {}", counted(minions.len(), "minion"), named(&minions, NAMES_SHOWN)),
            )),
        }
        if let Deed::Launch { preview: Some(preview), .. } = self.deed {
            let ended = view.engine.runs.get(preview).and_then(|run| run.ended.or(run.started));
            let age = ended.map(|at| format!(" {} ago", words::age(at, view.engine.now()))).unwrap_or_default();
            let all = self.scopes.iter().map(|scope| scope.minions.len()).max().unwrap_or(0);
            let others = all - scope.map_or(0, |scope| scope.minions.len());
            let left_out = if others > 0 {
                format!(" Left out: {}; right arrow takes them in.", counted(others, "other"))
            } else {
                String::new()
            };
            paras.push((Role::Text, format!("As previewed{age}.{left_out}")));
        }
        if !silent.is_empty() {
            paras.push((Role::Warning, format!("Silent, and sent nothing: {}", named(&silent, NAMES_SHOWN))));
        }
        if let (Ping::Done { alive, silent }, Some(scope)) = (&self.ping, scope) {
            let settled: Vec<_> =
                scope.minions.iter().filter(|minion| !alive.contains(*minion) && !silent.contains(*minion)).collect();
            paras.extend((!settled.is_empty()).then(|| {
                (
                    Role::Warning,
                    format!("Left out, as still running or answered since: {}", named(settled, NAMES_SHOWN)),
                )
            }));
        }
        paras
    }

    fn pace_words(&self, view: &View) -> Option<Para> {
        let (minions, _) = self.sending();
        let pace = match self.pace(view).map(|(pace, _)| pace) {
            _ if self.form.field(pace_fields::WAVES).is_none() || minions.is_empty() => return None,
            Ok(pace) => pace,
            Err(why) => return Some((Role::Warning, why)),
        };
        let sizes = Rollout::new(pace.clone(), &minions, &view.engine.fleet).waves_left();
        let shown = sizes.iter().take(8).map(usize::to_string).collect::<Vec<_>>().join(", ");
        let waves = if sizes.len() > 1 {
            format!(" {}: {shown}{}.", counted(sizes.len(), "wave"), if sizes.len() > 8 { ", …" } else { "" })
        } else {
            String::new()
        };
        Some((Role::Muted, format!("{}{waves}", pace.describe(minions.len()))))
    }

    fn pace(&self, view: &View) -> Result<(Pace, Option<bool>), String> {
        match self.form.field(pace_fields::WAVES) {
            Some(_) => pace_fields::read(&self.form),
            None => Ok((Pace::capped(view.context.config.limits.at_once), None)),
        }
    }

    fn propose_waves(&mut self, view: &View) {
        let (config, count) = (&view.context.config, self.sending().0.len());
        let runs_states = self.call(view).is_some_and(|call| call.runs_states());
        let by_size = match () {
            () if runs_states && count > config.rollout.waves_above => config.rollout.waves.clone(),
            () if count > config.limits.at_once => config.limits.at_once.to_string(),
            () => Shape::AllAtOnce.to_string(),
        };
        let proposal = self.waves.clone().unwrap_or(by_size);
        if let Some(field) = self
            .form
            .field_mut(pace_fields::WAVES)
            .filter(|field| field.editor.text() == self.proposed && self.proposed != proposal)
        {
            field.editor = Editor::new(&proposal);
            self.proposed = proposal;
        }
    }

    fn judge(&mut self, view: &View) -> Verdict {
        let count = self.sending().0.len();
        let checked = match &self.deed {
            _ if !self.is_ready() || !self.seen => return Verdict::Undecided,
            _ if self.wants_count(view) && self.form.text(ANSWER) != count.to_string() => {
                Err(format!("That is not the number: this goes to {}.", counted(count, "minion")))
            }
            Deed::Resume(unfinished) if self.form.chosen(WHAT) == 0 => args::split(self.form.text(ARGUMENTS))
                .and_then(|words| unfinished.call(&view.context.masker, &words))
                .map(drop),
            _ => self.pace(view).map(drop),
        };
        self.form.field_mut(ANSWER).into_iter().for_each(|field| field.editor = Editor::default());
        self.error = checked.err();
        if self.error.is_some() { Verdict::Undecided } else { Verdict::Confirmed }
    }

    fn is_ready(&self) -> bool {
        matches!(self.ping, Ping::Unneeded) || !self.sending().0.is_empty()
    }

    fn wants_count(&self, view: &View) -> bool {
        view.label.production
            && !self.is_preview(view)
            && (!self.scopes.is_empty() || !matches!(self.ping, Ping::Unneeded))
    }

    fn is_preview(&self, view: &View) -> bool {
        self.call(view).is_some_and(|call| call.is_preview())
    }

    fn call<'a>(&'a self, view: &View<'a>) -> Option<&'a crate::salt::Call> {
        match &self.deed {
            Deed::Launch { call, .. } => Some(call),
            Deed::Retry(run) => view.engine.runs.get(*run)?.call.as_ref(),
            _ => None,
        }
    }
}
