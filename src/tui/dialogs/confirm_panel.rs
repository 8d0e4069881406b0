//! How a confirmation looks.

use super::confirm::{ANSWER, Confirm, Ping};
use super::form::hint_line;
use super::pace_fields;
use super::panel::Panel;
use super::pending_action::PendingAction;
use crate::engine::{Proposal, SendWarning};
use crate::export::notes;
use crate::salt::MinionId;
use crate::session::{PingResult, View, counted, named};
use crate::tui::canvas::{Line, Para, pad, wrapped};
use crate::tui::theme::Role;
use crate::tui::words;

const NAMES_SHOWN: usize = 14;
const ROWS_OF_A_LIST: usize = 3;

impl Confirm {
    /// The layout step calls this just before a frame, so the list now counts as seen.
    pub fn panel(&mut self, view: &View, screen: ratatui::layout::Rect) -> Panel {
        self.seen = true;
        let (width, master) = (usize::from(screen.width), view.label.master());
        // However long the list of states, the master's name stays on screen.
        let what = pad(&self.title, width.saturating_sub(master.len() + 10).max(8));
        let mut panel = Panel { title: format!("{} on {master}", what.trim_end()), ..Panel::default() };
        panel.lines.extend(self.whom(view).iter().flat_map(|para| wrapped([para], width).take(ROWS_OF_A_LIST)));
        // A note may hold a fingerprint, which must be compared whole.
        panel.lines.extend(wrapped(&self.notes, width));
        panel
            .lines
            .extend(self.call_and_warnings().iter().flat_map(|para| wrapped([para], width).take(ROWS_OF_A_LIST)));
        for (index, field) in self.form.fields.iter().enumerate().skip(1) {
            if self.form.focus > 0 || !pace_fields::is_rare(field) {
                self.form.draw_field(index, width, &mut panel);
            }
        }
        let said = self.error.clone().map(|why| (Role::Failed, why)).or_else(|| self.pace_words());
        panel.lines.extend(wrapped(&said, width));
        let line = self.answer_line(&mut panel);
        panel.lines.push(line);
        panel
    }

    fn answer_line(&self, panel: &mut Panel) -> Line {
        let more = [("tab", "options")].into_iter().filter(|_| self.form.fields.len() > 1);
        let others = hint_line(more.chain([("esc", "cancel")]));
        if !self.is_ready() {
            hint_line([("esc", "cancel")])
        } else if self.form.focus > 0 {
            hint_line([("enter", "done"), ("tab", "next field"), ("esc", "cancel")])
        } else if self.wanted_count().is_some() {
            let (question, typed) = ("Type the number of minions, then Enter: ", self.form.text(ANSWER));
            panel.caret = Some((question.len() + typed.len(), panel.lines.len()));
            Line::of(Role::Warning, question).add(Role::Heading, format!("{typed:<8}")).then(others)
        } else {
            let count = self.minions().len();
            let yes = if count > 0 { format!("yes, on {}", counted(count, "minion")) } else { "yes".to_owned() };
            hint_line([("y", yes.as_str())]).then(others)
        }
    }

    fn minions(&self) -> &[MinionId] {
        self.proposal().map_or(&[], Proposal::minions)
    }

    fn whom(&self, view: &View) -> Vec<Para> {
        let (minions, silent) = (self.minions(), self.proposal().map_or(&[][..], Proposal::silent));
        let mut paras = Vec::from_iter(match (&self.ping, &self.action, self.wanted_count()) {
            (Ping::Waiting(ticket), ..) => {
                let (answered, expected) = view.pings.progress(*ticket, view.engine);
                Some((Role::Running, format!("Pinging first: {answered} of {expected} have answered…")))
            }
            (Ping::Failed(why), ..) => Some((Role::Failed, format!("The ping failed, so nothing can be sent: {why}"))),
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
            _ => {
                Some((Role::Heading, format!("{}: {}", counted(minions.len(), "minion"), named(minions, NAMES_SHOWN))))
            }
        });
        paras.extend(self.preview_words(view));
        if !silent.is_empty() {
            paras.push((Role::Warning, format!("Silent, and sent nothing: {}", named(silent, NAMES_SHOWN))));
        }
        if let (Ping::Done(PingResult { alive, silent }), Some(scope)) = (&self.ping, self.scope())
            && scope.minions.len() > minions.len()
        {
            let settled: Vec<_> =
                scope.minions.iter().filter(|id| !alive.contains(*id) && !silent.contains(*id)).collect();
            if !settled.is_empty() {
                let names = named(settled, NAMES_SHOWN);
                paras.push((Role::Warning, format!("Left out, as still running or answered since: {names}")));
            }
        }
        paras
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

    fn call_and_warnings(&self) -> Vec<Para> {
        let Some(proposal) = self.proposal() else { return Vec::new() };
        let call = (!matches!(self.action, PendingAction::Stop(_)))
            .then(|| (Role::Running, proposal.masked_call().typed_line()));
        let warning = |warning: &SendWarning| (Role::Warning, warning.to_string());
        call.into_iter().chain(proposal.warnings().iter().map(warning)).collect()
    }

    fn pace_words(&self) -> Option<Para> {
        let is_paced = self.form.field(pace_fields::WAVES).is_some() || matches!(self.action, PendingAction::Resume(_));
        match &self.problem {
            Some(why) => Some((Role::Warning, why.clone())),
            None if is_paced && !self.minions().is_empty() => Some((Role::Muted, notes::pace_of(self.proposal()?))),
            None => None,
        }
    }
}
