//! What each row of a run says.

use super::node::RunRow;
use super::outline::RunOutline;
use crate::document::words::{counted, folded_hosts};
use crate::engine::activity::Activity;
use crate::engine::busy::BlockingJob;
use crate::engine::results::{Group, Outcome, State, Status};
use crate::engine::triage::StateSummary;
use crate::engine::{Phase, Run, Slot, elapsed};
use crate::export::mutes;
use crate::export::notes;
use crate::questions::activity::glance;
use crate::salt::MinionId;
use crate::tui::canvas::{Line, columns, cut_middle, pad, pad_id};
use crate::tui::grouping::Grouping;
use crate::tui::theme::Role;
use crate::tui::words::{self, Sign, outcome_sign, phase_sign};

/// A running minion is said to be quiet after this many seconds.
const QUIET_SECONDS: u64 = 10;

pub(super) fn signed(sign: &Sign) -> Line {
    Line::of(sign.role, format!("{} ", sign.glyph))
}

impl RunOutline<'_> {
    pub(super) fn row(&self, node: &RunRow, width: usize) -> Option<Line> {
        let preview = self.run.is_preview();
        Some(match node {
            RunRow::Text(_, line) => Line::clone(line),
            RunRow::Minion(run, minion) => self.minion_row(self.run_of(*run), minion)?,
            RunRow::State(run, minion, index) => {
                state_row(self.run_of(*run).results.states(minion).nth(*index)?, preview)
            }
            RunRow::StateOn(minion, index) => {
                let state = self.run.results.states(minion).nth(*index)?;
                let line = signed(&outcome_sign(state.outcome, preview))
                    .then(self.name(minion))
                    .add(Role::Muted, state.comment.get());
                line.right(Role::Muted, state.duration_ms.map(words::millis).unwrap_or_default())
            }
            RunRow::States(run, minion, outcome) => {
                let count = self.run_of(*run).results.states(minion).filter(|state| state.outcome == *outcome).count();
                let sign = outcome_sign(*outcome, preview);
                let why = if *outcome == Outcome::Blocked { " by a failed requisite" } else { "" };
                signed(&sign).add(sign.role, format!("{count} {}{why}", sign.word))
            }
            RunRow::Phase(phase) => self.phase_row(*phase, width),
            RunRow::Group(key) => self.group_row(self.run.results.group(*key)?, width)?,
            RunRow::Members(key) => self.members_row(node, &self.run.results.group(*key)?.minions, width),
            RunRow::Suspect(key) => Line::default().wrapping().then(self.suspect_row(*key)?),
            RunRow::CauseMembers(key) => self.cause_members_row(node, self.run.results.cause(*key)?, width),
            RunRow::Across(index) => self.across_row(self.across().get(*index)?, width),
            RunRow::Difference(key) => {
                let difference = self.matrix.difference(*key)?;
                self.matrix.line(difference, &self.masked_text(&difference.id))
            }
            RunRow::MapRow(row) => self.map.borrow().line(*row, false),
            RunRow::Step(index) => {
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
            RunRow::Cause(key) if let Some(busy) = self.busy.filter(|busy| busy.key == *key) => self.busy_line(busy),
            RunRow::Cause(key) => self.cause_row(self.run.results.cause(*key)?),
            RunRow::PreviewDrift => {
                let said =
                    format!("! {} did not change as previewed: ", counted(self.run.preview_drift.len(), "minion"));
                let drift = &self.run.preview_drift;
                let room = width.saturating_sub(said.len());
                Line::of(Role::Warning, said).add(Role::Text, self.names(node, drift.keys(), drift.len(), room))
            }
            RunRow::Since => Line::of(Role::Heading, "Since earlier runs"),
            RunRow::Finding(index) => self.finding_row(self.findings().get(*index)?),
        })
    }

    pub(super) fn mark<'m>(&self, mut minions: impl Iterator<Item = &'m MinionId>) -> Line {
        let marked = !self.marks.is_empty() && minions.all(|minion| self.marks.contains(minion));
        Line::of(Role::Key, if marked { "# " } else { "" })
    }

    /// A minion's row without what stands at its right.
    pub(super) fn minion_gist(&self, run: &Run, minion: &MinionId) -> Option<Line> {
        Some(self.minion_row(run, minion)?.spans().fold(Line::default(), |line, (role, text)| line.add(*role, text)))
    }

    fn name(&self, minion: &MinionId) -> Line {
        let name = if self.run.master_row() == Some(&**minion) { "the master" } else { minion };
        self.mark(std::iter::once(minion)).add(Role::Heading, format!("{name:<width$}  ", width = self.id_width))
    }

    fn minion_row(&self, run: &Run, minion: &MinionId) -> Option<Line> {
        let slot = run.slots().get(minion)?;
        let reply = run.results.reply(minion);
        let mute = match slot.phase {
            Phase::Done(Status::NoResponse) => self.view.engine().fleet.mute(minion, self.view.engine().now()),
            _ => None,
        };
        if let Some(job) = BlockingJob::of(run, minion) {
            let is_free = job.has_ended_on(minion, self.view.engine()) == Some(true);
            let said = format!("busy with {}", words::blocking_job(&job, self.view.engine()));
            let line = signed(&words::BUSY).then(self.name(minion)).add(words::BUSY.role, said);
            return Some(line.right(Role::Good, if is_free { "free now" } else { "" }));
        }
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
            run.failed_check(minion).map(|check| format!("unhealthy: {}", check.reason)),
            mute.map(|mute| mutes::note(&mute.terms, self.view.engine().now())),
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
        let mut states = run.results.states(minion);
        let total = run.results.reply(minion).map_or(0, |reply| reply.expected_states);
        let done = states.len();
        let failed = run.results.reply(minion).map_or(0, |reply| reply.counts.failed);
        let quiet = elapsed(slot.heard.max(run.started.unwrap_or(slot.heard)), self.view.engine().now()).as_secs();
        let engine = self.view.engine();
        let inferred = Activity::of(&engine.runs, run, minion).and_then(|activity| glance(&activity, engine.now()));
        let line = match (states.next_back(), slot.note) {
            (Some(last), _) => line
                .add(Role::Running, format!("{done}/{total}  "))
                .add(Role::Failed, if failed > 0 { format!("{failed} failed  ") } else { String::new() })
                .add(Role::Text, inferred.unwrap_or_else(|| format!("last finished: {}", last.id))),
            (None, Some(note)) => line.add(Role::Warning, notes::slot_note(note)),
            (None, None) if let Some(inferred) = inferred => line.add(Role::Running, inferred),
            (None, None) if run.runs_states() => {
                let doing = if run.asks_to_queue() { "queued or running" } else { "running" };
                line.add(Role::Running, doing).add(Role::Muted, ", no progress events so far")
            }
            (None, None) => line.add(Role::Running, "running"),
        };
        if slot.stopping.is_some() {
            line.right(Role::Warning, "asked to stop")
        } else if quiet >= QUIET_SECONDS {
            line.right(Role::Muted, format!("quiet for {quiet}s"))
        } else {
            line
        }
    }

    fn phase_row(&self, phase: Phase, width: usize) -> Line {
        let sign = phase_sign(phase, self.run.is_preview());
        let engine = self.view.engine();
        let count = self.count_in_phase(phase);
        let is_here = |minion: &&MinionId| self.run.phase(minion) == Some(phase) && self.shows(minion);
        let silent = phase == Phase::Done(Status::NoResponse);
        let muted = if silent { engine.fleet.muted(engine.now()).filter(is_here).count() } else { 0 };
        let role = if muted == count { Role::Muted } else { sign.role };
        let line = Line::of(role, format!("{} ", sign.glyph))
            .then(self.mark(self.in_phase(phase)))
            .add(role, format!("{count} {}  ", sign.word))
            .right(Role::Muted, if muted > 0 { format!(" {muted} muted") } else { String::new() });
        let names = self.names(phase, self.in_phase(phase), count, width.saturating_sub(line.width()));
        line.add(Role::Text, names)
    }

    fn group_row(&self, group: &Group, width: usize) -> Option<Line> {
        let first = group.minions.first()?;
        let reply = self.run.results.reply(first)?;
        let preview = self.run.is_preview();
        let sign = phase_sign(Phase::Done(group.status), preview);
        let line = signed(&sign).then(self.mark(group.minions.iter()));
        let size = counted(group.minions.len(), "minion");
        let what = match self.answer(self.run, first, 400).into_iter().next() {
            Some((_, first_line)) if self.has_groups() => first_line,
            Some(_) => sign.word.to_owned(),
            None => words::counts(reply.counts, preview),
        };
        let line = match self.grouping {
            Grouping::Changes | Grouping::Matrix if self.has_groups() => {
                line.add(Role::Heading, format!("{}  {size}  ", self.group_name(group)))
            }
            Grouping::Changes => line.add(Role::Heading, format!("{size}  ")),
            _ => line.add(Role::Heading, format!("{size} alike  ")),
        };
        let line = line.add(sign.role, what + "  ");
        let names = self.names(group.key, &group.minions, group.minions.len(), width.saturating_sub(line.width()));
        Some(line.add(Role::Muted, names))
    }

    pub(super) fn members_row(
        &self,
        row: &RunRow,
        minions: &std::collections::BTreeSet<MinionId>,
        width: usize,
    ) -> Line {
        Line::of(Role::Muted, self.names(row, minions, minions.len(), width))
    }

    fn across_row(&self, state: &StateSummary, width: usize) -> Line {
        let preview = self.run.is_preview();
        let line = signed(&outcome_sign(state.worst_outcome(), preview));
        if self.grouping == Grouping::Slowest {
            let time = |ms: Option<f32>| format!("{:>7}  ", ms.map(words::millis).unwrap_or_default());
            let worst = state.worst_minion.as_ref().map(|minion| folded_hosts([minion], 1, width / 4));
            let worst =
                worst.map(|host| format!(" worst on {}", pad_id(&host, width / 4).trim_end())).unwrap_or_default();
            let line = line.add(Role::Text, time(state.median_ms) + &time(state.worst_ms)).right(Role::Muted, worst);
            let has_room = line.width() + columns(&state.id) + state.function.len() + 3 <= width;
            let function = if has_room { format!("  {}", state.function) } else { String::new() };
            return line.path(Role::Heading, &state.id).add(Role::Muted, function);
        }
        let room = (width / 3).min(32);
        let id = pad(&cut_middle(&self.masked_text(&state.id), room), room);
        let line = line.add(Role::Heading, id + " ").add(Role::Muted, &state.function);
        Outcome::ALL.into_iter().filter(|outcome| state.count(*outcome) > 0).fold(line, |line, outcome| {
            let sign = outcome_sign(outcome, preview);
            line.right(sign.role, format!("  {} {}", state.count(outcome), sign.word))
        })
    }
}

fn state_row(state: State, preview: bool) -> Line {
    signed(&outcome_sign(state.outcome, preview))
        .path(if state.outcome == Outcome::Unchanged { Role::Text } else { Role::Heading }, state.id)
        .add(Role::Muted, format!("  {} ", state.function))
        .path(Role::Muted, Some(state.name.get()).filter(|name| name != state.id).unwrap_or_default())
        .right(Role::Warning, if state.warnings.is_truthy() { "warning " } else { "" })
        .right(Role::Muted, state.duration_ms.map(words::millis).unwrap_or_default())
}
