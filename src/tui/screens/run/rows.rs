//! What each row of a run says.

use super::{Grouping, Node, RunOutline};
use crate::engine::results::{Outcome, Plan, State, Status};
use crate::engine::triage::StateSummary;
use crate::engine::{Phase, Run, Slot, elapsed};
use crate::export::notes;
use crate::salt::MinionId;
use crate::session::{counted, named, named_first};
use crate::tui::canvas::{Line, pad};
use crate::tui::theme::Role;
use crate::tui::words::{self, Sign, outcome_sign, phase_sign};

/// A running minion is said to be quiet after this many seconds.
const QUIET_SECONDS: u64 = 10;
const NAMES_IN_A_ROW: usize = 4;

/// A, B, … Z, AA.
pub fn letters(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    if index < 26 { last.to_string() } else { format!("{}{last}", letters(index / 26 - 1)) }
}

pub(super) fn signed(sign: &Sign) -> Line {
    Line::of(sign.role, format!("{} ", sign.glyph))
}

impl RunOutline<'_> {
    pub(super) fn row(&self, node: &Node, width: usize) -> Option<Line> {
        let preview = self.run.is_preview();
        Some(match node {
            Node::Text(_, role, text) => Line::of(*role, text),
            Node::Minion(run, minion) => self.minion_row(self.run_of(*run), minion)?,
            Node::State(run, minion, index) => {
                state_row(self.run_of(*run).results.states(minion).nth(*index)?, preview)
            }
            Node::StateOn(minion, index) => {
                let state = self.run.results.states(minion).nth(*index)?;
                let line = signed(&outcome_sign(state.outcome, preview))
                    .then(self.name(minion))
                    .add(Role::Muted, state.comment.get());
                line.right(Role::Muted, state.duration_ms.map(words::millis).unwrap_or_default())
            }
            Node::States(run, minion, outcome) => {
                let (count, sign) = (
                    self.run_of(*run).results.states(minion).filter(|state| state.outcome == *outcome).count(),
                    outcome_sign(*outcome, preview),
                );
                let why = if *outcome == Outcome::Blocked { " by a failed requisite" } else { "" };
                signed(&sign).add(sign.role, format!("{count} {}{why}", sign.word))
            }
            Node::Phase(phase) => self.phase_row(*phase),
            Node::Plan(key) => self.plan_row(self.run.results.plan(*key)?)?,
            Node::Members(key) => self.members_row(&self.run.results.plan(*key)?.minions, width),
            Node::Sufferers(key) => self.members_row(&self.run.results.cause(*key)?.minions, width),
            Node::Across(index) => self.across_row(self.across().get(*index)?, width),
            Node::MatrixKey => Line::of(Role::Muted, "what the columns are"),
            Node::MatrixRow(minion) => self.matrix_row(minion),
            Node::MapRow(row) => self.map_line(*row),
            Node::Step(index) => {
                let step = self.steps().into_iter().nth(*index)?;
                let sign =
                    step.outcome.map_or(phase_sign(Phase::Running, preview), |outcome| outcome_sign(outcome, preview));
                let minions = step
                    .run
                    .and_then(|id| self.view.engine().runs.get(id))
                    .into_iter()
                    .flat_map(|run| words::tally_signs(run.tally(), preview));
                let line = signed(&sign).add(Role::Heading, format!("{}  ", step.name)).add(
                    Role::Muted,
                    if step.run.is_none() { notes::step_progress(&step.progress) } else { String::new() },
                );
                minions.fold(line, |line, (sign, count)| line.add(sign.role, format!("{count} {}  ", sign.word)))
            }
            Node::Cause(key) => self.cause_row(self.run.results.cause(*key)?),
            Node::Departures => {
                let said =
                    format!("! {} did not change as previewed: ", counted(self.run.preview_drift.len(), "minion"));
                Line::of(Role::Warning, said).add(Role::Text, named(self.run.preview_drift.keys(), NAMES_IN_A_ROW))
            }
            Node::Since => Line::of(Role::Heading, "Since earlier runs"),
            Node::Finding(index) => self.finding_row(self.comparison().findings.get(*index)?),
        })
    }

    pub(super) fn column_names(&self) -> Option<Line> {
        match self.grouping {
            Grouping::Slowest => Some(Line::of(Role::Muted, "     MEDIAN    WORST  STATE")),
            Grouping::Matrix => Some(self.matrix_heading()),
            _ => None,
        }
    }

    pub(super) fn mark<'m>(&self, mut minions: impl Iterator<Item = &'m MinionId>) -> Line {
        let marked = !self.marks.is_empty() && minions.all(|minion| self.marks.contains(minion));
        Line::of(Role::Key, if marked { "# " } else { "" })
    }

    fn name(&self, minion: &MinionId) -> Line {
        self.mark(std::iter::once(minion)).add(Role::Heading, format!("{minion:<width$}  ", width = self.id_width))
    }

    fn minion_row(&self, run: &Run, minion: &MinionId) -> Option<Line> {
        let (slot, reply) = (run.slots().get(minion)?, run.results.reply(minion));
        let mute = self
            .view
            .engine()
            .fleet
            .mute(minion, self.view.engine().now())
            .filter(|_| slot.phase == Phase::Done(Status::NoResponse));
        let mut sign = phase_sign(slot.phase, run.is_preview());
        sign.role = if mute.is_some() { Role::Muted } else { sign.role };
        let mut line = signed(&sign).then(self.name(minion));
        if slot.phase == Phase::Running {
            return Some(self.running_row(line, run, minion, slot));
        }
        let counts = reply.map(|reply| reply.counts).filter(|counts| counts.failed + counts.succeeded > 0);
        let plain = matches!(slot.phase, Phase::Done(Status::Ok | Status::Changed | Status::Failed));
        line = match (counts, self.answer(run, minion, 400).into_iter().next()) {
            (Some(counts), _) if plain => line.add(sign.role, words::counts(counts, run.is_preview())),
            (Some(counts), _) => {
                line.add(sign.role, format!("{}: {}", sign.word, words::counts(counts, run.is_preview())))
            }
            (None, Some((_, first_line))) if plain => line.add(sign.role, first_line),
            (None, _) => line.add(sign.role, sign.word),
        };
        let earlier = slot
            .earlier
            .iter()
            .map(|status| phase_sign(Phase::Done(*status), false).word)
            .collect::<Vec<_>>()
            .join(", ");
        let asides = [
            slot.note.map(|note| notes::slot_note(note).to_owned()),
            self.run.unhealthy.contains_key(minion).then(|| "unhealthy".to_owned()),
            mute.map(|mute| format!("muted: {}", mute.reason)),
            (!slot.earlier.is_empty()).then(|| format!("attempt {}, after {earlier}", slot.attempts())),
        ];
        line = asides.into_iter().flatten().fold(line, |line, aside| line.add(Role::Muted, format!("  ({aside})")));
        line =
            line.right(Role::Warning, if run.preview_drift.contains_key(minion) { "unlike its preview " } else { "" });
        Some(
            line.right(
                Role::Muted,
                reply
                    .filter(|reply| reply.duration_ms > 0.0)
                    .map(|reply| words::millis(reply.duration_ms))
                    .unwrap_or_default(),
            ),
        )
    }

    /// Salt reports a state when it finishes, so the row can only name the last one that did.
    fn running_row(&self, line: Line, run: &Run, minion: &MinionId, slot: &Slot) -> Line {
        let (mut states, total) =
            (run.results.states(minion), run.results.reply(minion).map_or(0, |reply| reply.expected_states));
        let (done, failed) = (states.len(), run.results.reply(minion).map_or(0, |reply| reply.counts.failed));
        let quiet = elapsed(slot.heard.max(run.started.unwrap_or(slot.heard)), self.view.engine().now()).as_secs();
        let line = match (states.next_back(), slot.note) {
            (Some(last), _) => line
                .add(Role::Running, format!("{done}/{total}  "))
                .add(Role::Failed, if failed > 0 { format!("{failed} failed  ") } else { String::new() })
                .add(Role::Text, format!("last finished: {}", last.id)),
            (None, Some(note)) => line.add(Role::Warning, notes::slot_note(note)),
            (None, None) if run.runs_states() => {
                line.add(Role::Running, "running").add(Role::Muted, ", no progress events so far")
            }
            (None, None) => line.add(Role::Running, "running"),
        };
        match () {
            () if slot.stopping.is_some() => line.right(Role::Warning, "asked to stop"),
            () if quiet >= QUIET_SECONDS => line.right(Role::Muted, format!("quiet for {quiet}s")),
            () => line,
        }
    }

    fn phase_row(&self, phase: Phase) -> Line {
        let (sign, engine) = (phase_sign(phase, self.run.is_preview()), self.view.engine());
        let count = self.count_in_phase(phase);
        let is_here = |minion: &&MinionId| self.run.phase(minion) == Some(phase) && self.shows(minion);
        let silent = phase == Phase::Done(Status::NoResponse);
        let muted = if silent { engine.fleet.muted(engine.now()).filter(is_here).count() } else { 0 };
        let role = if muted == count { Role::Muted } else { sign.role };
        Line::of(role, format!("{} ", sign.glyph))
            .then(self.mark(self.in_phase(phase)))
            .add(role, format!("{count} {}  ", sign.word))
            .add(Role::Text, named_first(self.in_phase(phase), count, NAMES_IN_A_ROW))
            .right(Role::Muted, if muted > 0 { format!("{muted} muted") } else { String::new() })
    }

    fn plan_row(&self, plan: &Plan) -> Option<Line> {
        let first = plan.minions.first()?;
        let (reply, preview) = (self.run.results.reply(first)?, self.run.is_preview());
        let sign = phase_sign(Phase::Done(plan.status), preview);
        let line = signed(&sign).then(self.mark(plan.minions.iter()));
        let (size, names) = (counted(plan.minions.len(), "minion"), named(&plan.minions, NAMES_IN_A_ROW));
        let what = match self.answer(self.run, first, 400).into_iter().next() {
            Some((_, first_line)) if self.run.runs_states() => first_line,
            Some(_) => sign.word.to_owned(),
            None => words::counts(reply.counts, preview),
        };
        let line = match self.grouping {
            Grouping::Plan if self.run.runs_states() => {
                line.add(Role::Heading, format!("{}  {size}  ", self.plan_name(plan)))
            }
            Grouping::Plan => line.add(Role::Heading, format!("{size}  ")),
            _ => line.add(Role::Heading, format!("{size} alike  ")),
        };
        Some(line.add(sign.role, what).add(Role::Muted, format!("  {names}")))
    }

    fn members_row(&self, minions: &std::collections::BTreeSet<MinionId>, width: usize) -> Line {
        let fit = width.saturating_sub(8) / minions.first().map_or(1, |first| first.len() + 1);
        Line::of(Role::Text, named(minions, fit.max(1)))
    }

    fn across_row(&self, state: &StateSummary, width: usize) -> Line {
        let preview = self.run.is_preview();
        let line = signed(&outcome_sign(state.worst_outcome(), preview));
        if self.grouping == Grouping::Slowest {
            let time = |ms: Option<f32>| format!("{:>7}  ", ms.map(words::millis).unwrap_or_default());
            let line = line
                .add(Role::Text, time(state.median_ms) + &time(state.worst_ms))
                .add(Role::Heading, format!("{}  ", state.id));
            return line.add(Role::Muted, &state.function).right(
                Role::Muted,
                state.worst_minion.as_ref().map(|minion| format!("worst on {minion}")).unwrap_or_default(),
            );
        }
        let line = line.add(Role::Heading, pad(&state.id, (width / 3).min(32)) + " ").add(Role::Muted, &state.function);
        Outcome::ALL.into_iter().filter(|outcome| state.count(*outcome) > 0).fold(line, |line, outcome| {
            let sign = outcome_sign(outcome, preview);
            line.right(sign.role, format!("  {} {}", state.count(outcome), sign.word))
        })
    }
}

fn state_row(state: State, preview: bool) -> Line {
    signed(&outcome_sign(state.outcome, preview))
        .add(if state.outcome == Outcome::Unchanged { Role::Text } else { Role::Heading }, state.id)
        .add(Role::Muted, format!("  {} ", state.function))
        .add(Role::Muted, Some(state.name.get()).filter(|name| name != state.id).unwrap_or_default())
        .right(Role::Warning, if state.warnings.is_truthy() { "warning " } else { "" })
        .right(Role::Muted, state.duration_ms.map(words::millis).unwrap_or_default())
}
