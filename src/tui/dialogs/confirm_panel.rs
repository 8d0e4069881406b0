//! How a confirmation looks.

use super::confirm::{ANSWER, Confirm, Ping};
use super::form::hint_line;
use super::pace_fields;
use super::panel::Panel;
use super::pending_action::PendingAction;
use crate::document::words::{counted, folded_in_domain};
use crate::engine::{Proposal, SendWarning};
use crate::export::notes;
use crate::salt::MinionId;
use crate::session::{PingResult, View};
use crate::tui::canvas::{Line, Para, columns, pad, wrapped};
use crate::tui::theme::Role;
use crate::tui::words;

const ROWS_OF_A_LIST: usize = 3;
/// The rows of the screen that a dialog's text cannot have: the header and the frame.
const OTHER_ROWS: usize = 3;
/// More waves than this are drawn as the first few and the last.
const WAVES_DRAWN: usize = 5;
const ARROW: &str = " → ";

impl Confirm {
    /// The layout step calls this just before a frame, so the list now counts as seen.
    pub fn panel(&mut self, view: &View, screen: ratatui::layout::Rect) -> Panel {
        self.seen = true;
        let width = usize::from(screen.width);
        let master = view.label.master();
        // However long the list of states, the master's name stays on screen.
        let what = pad(&self.title, width.saturating_sub(master.len() + 8).max(8));
        let title = format!("{} on {master}", what.trim_end());
        let rows = |paras: Vec<Para>| -> Vec<Line> {
            paras.iter().flat_map(|para| wrapped([para], width).take(ROWS_OF_A_LIST)).collect()
        };
        let (whom, left_out) = self.whom(view, width * 3 / 2);
        let (call, warnings) = self.call_and_warnings();
        let mut about = [rows(whom), rows(call), rows(left_out)].concat();
        // A note may hold a fingerprint, which must be compared whole.
        about.extend(wrapped(&self.notes, width).chain(rows(warnings)));
        let mut fields = Panel::default();
        for (index, field) in self.form.fields.iter().enumerate().skip(1) {
            if self.form.focus > 0 || !pace_fields::is_rare(field) {
                self.form.draw_field(index, width, &mut fields);
            }
        }
        let mut answer = Panel::default();
        answer.lines.extend(wrapped(&self.error.clone().map(|why| (Role::Failed, why.0)), width));
        let line = self.answer_line(&mut answer);
        answer.lines.push(line);
        let [about, pace] = [about, self.pace_lines(width)].map(|lines| Panel { lines, ..Panel::default() });
        Panel { title, ..stacked([about, pace, fields, answer], usize::from(screen.height).saturating_sub(OTHER_ROWS)) }
    }

    fn answer_line(&self, panel: &mut Panel) -> Line {
        let mut others = Vec::new();
        // The question for a count leaves no room for it at 80 columns.
        if self.form.field(pace_fields::HEALTH).is_some() && self.wanted_count().is_none() {
            others.push(("h", "health"));
        }
        if self.form.fields.len() > 1 {
            others.push(("tab", "options"));
        }
        others.push(("esc", "cancel"));
        let others = hint_line(others);
        if !self.is_ready() {
            hint_line([("esc", "cancel")])
        } else if self.form.focus > 0 {
            hint_line([("enter", "done"), ("tab", "next field"), ("esc", "cancel")])
        } else if self.wanted_count().is_some() {
            let question = "Type the number of minions, then Enter: ";
            let typed = self.form.text(ANSWER);
            panel.caret = Some((question.len() + typed.len(), panel.lines.len()));
            Line::of(Role::Warning, question).add(Role::Heading, format!("{typed:<6}")).then(others)
        } else {
            let count = self.proposal().map_or(0, Proposal::count);
            let yes = if count > 0 { format!("yes, on {}", counted(count, "minion")) } else { "yes".to_owned() };
            hint_line([("y", yes.as_str())]).then(others)
        }
    }

    fn minions(&self) -> &[MinionId] {
        self.proposal().map_or(&[], Proposal::minions)
    }

    /// Whom it goes to, and whom it does not. Each list of ids takes up to `room` columns.
    fn whom(&self, view: &View, room: usize) -> (Vec<Para>, Vec<Para>) {
        let minions = self.minions();
        let silent = self.proposal().map_or(&[][..], Proposal::silent);
        let checked = self.proposal().map_or(&[][..], Proposal::checked_first);
        let mut whom = Vec::from_iter(match (&self.ping, &self.action, self.wanted_count()) {
            (Ping::Waiting(_), PendingAction::Runner { .. }, _) => {
                Some((Role::Running, "Rendering it first, to look for steps that would run for real…".to_owned()))
            }
            (Ping::Waiting(ticket), ..) if !self.is_ready() => {
                let (answered, expected) = view.pings.progress(*ticket, view.engine);
                Some((Role::Running, format!("Pinging first: {answered} of {expected} have answered…")))
            }
            (Ping::Failed(why), ..) => Some((Role::Failed, format!("The ping failed, so nothing can be sent: {why}"))),
            _ if minions.is_empty() && !checked.is_empty() => None,
            (Ping::Done(_), ..) if minions.is_empty() && silent.is_empty() && self.scopes.is_empty() => {
                Some((Role::Failed, "No minion matches.".to_owned()))
            }
            (Ping::Done(_), ..) if minions.is_empty() => Some((Role::Failed, "There is nobody to send to.".to_owned())),
            (_, PendingAction::Runner { .. }, Some(count)) => {
                Some((Role::Heading, format!("It can reach the whole fleet: {}.", counted(count, "minion"))))
            }
            (_, PendingAction::Wheel(_), Some(count)) => {
                Some((Role::Heading, format!("It changes the key of {}.", counted(count, "minion"))))
            }
            _ if minions.is_empty() => None,
            _ => Some((
                Role::Heading,
                format!("{}: {}", counted(minions.len(), "minion"), folded_in_domain(minions, room)),
            )),
        });
        if self.is_ready() {
            whom.extend(self.proposal().and_then(notes::checked_first).map(|words| (Role::Heading, words)));
        }
        let mut paras = Vec::from_iter(self.preview_words(view));
        if !silent.is_empty() {
            paras.push((Role::Warning, format!("Silent, and sent nothing: {}", folded_in_domain(silent, room))));
        }
        if let (Ping::Done(PingResult { alive, silent }), Some(scope)) = (&self.ping, self.scope())
            && scope.minions.len() > minions.len()
        {
            let is_named =
                |id: &MinionId| alive.contains(id) || silent.contains(id) || checked.binary_search(id).is_ok();
            let settled: Vec<_> = scope.minions.iter().filter(|id| !is_named(id)).collect();
            if !settled.is_empty() {
                let names = folded_in_domain(settled, room);
                paras.push((Role::Warning, format!("Left out, as still running or answered since: {names}")));
            }
        }
        (whom, paras)
    }

    fn preview_words(&self, view: &View) -> Option<Para> {
        let PendingAction::Launch { preview: Some(preview), .. } = self.action else { return None };
        let ended = view.engine.runs.get(preview).and_then(|run| run.ended.or(run.started));
        let age = ended.map(|at| format!(" {} ago", words::age(at, view.engine.now()))).unwrap_or_default();
        let all = self.scopes.iter().map(|scope| scope.minions.len()).max().unwrap_or(0);
        let left_out = match all - self.scope().map_or(0, |scope| scope.minions.len()) {
            0 => String::new(),
            others => format!(" Left out: {}; right arrow takes them in.", counted(others, "other")),
        };
        Some((Role::Text, format!("As previewed{age}.{left_out}")))
    }

    fn call_and_warnings(&self) -> (Vec<Para>, Vec<Para>) {
        let Some(proposal) = self.proposal() else { return Default::default() };
        let call = (!matches!(self.action, PendingAction::Stop(_)))
            .then(|| (Role::Running, proposal.masked_call().typed_line()));
        let warning = |warning: &SendWarning| (Role::Warning, warning.to_string());
        let is_known = |warning: &&SendWarning| **warning != SendWarning::StepsUnknown || self.pending_ping().is_none();
        (Vec::from_iter(call), proposal.warnings().iter().filter(is_known).map(warning).collect())
    }

    fn pace_lines(&self, width: usize) -> Vec<Line> {
        let is_paced = self.form.field(pace_fields::WAVES).is_some() || matches!(self.action, PendingAction::Resume(_));
        match (&self.problem, self.proposal()) {
            (Some(why), _) => wrapped([&(Role::Warning, why.0.clone())], width).collect(),
            (None, Some(proposal)) if is_paced && !proposal.minions().is_empty() => {
                let mut said = vec![(Role::Text, notes::pace(proposal.pace(), proposal.minions().len()))];
                for warning in [notes::outage(proposal), notes::removals(proposal.pace())].into_iter().flatten() {
                    said.push((Role::Warning, warning));
                }
                waves_picture(proposal, width).into_iter().chain(wrapped(&said, width)).collect()
            }
            (None, _) => Vec::new(),
        }
    }
}

/// `█ canary web001 → ███ 7 → ████████████ 69`, with each bar as long as its wave is large.
fn waves_picture(proposal: &Proposal, width: usize) -> Option<Line> {
    let waves @ [_, _, ..] = proposal.waves() else { return None };
    let total = proposal.minions().len();
    let mut steps: Vec<(usize, String)> =
        waves.iter().take(WAVES_DRAWN).map(|size| (*size, size.to_string())).collect();
    if let [.., last] = waves
        && waves.len() > WAVES_DRAWN
    {
        steps.truncate(WAVES_DRAWN - 2);
        steps.extend([(0, format!("{} more waves", waves.len() - WAVES_DRAWN + 1)), (*last, last.to_string())]);
    }
    let has_canary = !proposal.canaries().is_empty();
    if has_canary {
        steps[0].1 = format!("canary {}", folded_in_domain(proposal.canaries(), width / 3));
    }
    let room = width.saturating_sub(steps.iter().map(|(_, label)| columns(label) + 2 + columns(ARROW)).sum());
    Some(steps.iter().enumerate().fold(Line::default(), |line, (index, (size, label))| {
        let bar = if *size == 0 { String::new() } else { "█".repeat(1 + room * size / total.max(1)) + " " };
        let role = if index == 0 && has_canary { Role::Changed } else { Role::Running };
        line.add(Role::Muted, if index == 0 { "" } else { ARROW }).add(role, bar).add(Role::Heading, label)
    }))
}

/// One part below the other, with an empty row between them if `room` allows.
fn stacked(parts: [Panel; 4], room: usize) -> Panel {
    let parts = parts.into_iter().filter(|part| !part.lines.is_empty()).collect::<Vec<_>>();
    let has_gaps = parts.iter().map(|part| part.lines.len() + 1).sum::<usize>() <= room + 1;
    parts.into_iter().fold(Panel::default(), |mut panel, part| {
        if has_gaps && !panel.lines.is_empty() {
            panel.lines.push(Line::default());
        }
        panel.caret = part.caret.map(|(column, line)| (column, panel.lines.len() + line)).or(panel.caret);
        panel.lines.extend(part.lines);
        panel
    })
}
