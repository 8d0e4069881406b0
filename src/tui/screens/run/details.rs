//! The longer text of a run's rows: comments, diffs, answers, and the detail pane.

use std::collections::BTreeSet;
use std::hash::Hash;

use super::matrix::{Difference, mark};
use super::node::RunRow;
use super::outline::RunOutline;
use super::timeline::timeline;
use crate::document::diff;
use crate::document::words::counted;
use crate::engine::Run;
use crate::engine::activity::RunTiming;
use crate::engine::results::{Cause, Group, Outcome};
use crate::engine::review::has_unknown_contents;
use crate::export::UNKNOWN_CONTENTS;
use crate::export::answers::AnswerDiffs;
use crate::export::notes;
use crate::questions::activity::timing;
use crate::salt::target::Target;
use crate::salt::{Data, MinionId};
use crate::tui::canvas::Para;
use crate::tui::grouping::Grouping;
use crate::tui::pane::GLANCE;
use crate::tui::share;
use crate::tui::theme::Role;
use crate::tui::words::{self, phase_sign, value_paras};

/// The columns of folded ids that the detail pane gives to a group's minions.
const ROSTER_WIDTH: usize = 400;
/// The diff of a larger answer would hold up a frame. A report has it.
const LARGEST_COMPARED: usize = 256 << 10;

impl<'a> RunOutline<'a> {
    /// The minions that a row stands for, and what a confirmation calls them.
    pub(super) fn minions_of(&self, node: &RunRow) -> Option<(Vec<MinionId>, String)> {
        let listed =
            |minions: &BTreeSet<MinionId>| minions.iter().filter(|minion| self.shows(minion)).cloned().collect();
        Some(match node {
            RunRow::Minion(_, minion) | RunRow::StateOn(minion, _) => (vec![minion.clone()], minion.to_string()),
            RunRow::Phase(phase) => (
                self.in_phase(*phase).cloned().collect(),
                format!("those {}", phase_sign(*phase, self.run.is_preview()).word),
            ),
            RunRow::Group(key) => {
                self.run.results.group(*key).map(|group| (listed(&group.minions), self.group_name(group)))?
            }
            RunRow::Cause(key) => (listed(&self.run.results.cause(*key)?.minions), "this cause".to_owned()),
            RunRow::PreviewDrift => {
                (self.run.preview_drift.keys().cloned().collect(), "those unlike their preview".to_owned())
            }
            RunRow::Finding(index) => (self.findings().get(*index)?.minions.clone(), "this finding".to_owned()),
            RunRow::MapRow(row) => {
                self.map.borrow().minion(*row).map(|minion| (vec![minion.clone()], minion.to_string()))?
            }
            RunRow::Difference(key) => {
                let groups = self.matrix.difference(*key)?.variants.iter().flat_map(|variant| &variant.groups);
                let members = groups.filter_map(|key| self.run.results.group(*key)).flat_map(|group| &group.minions);
                (listed(&members.cloned().collect()), "this state".to_owned())
            }
            RunRow::Across(index) => {
                let sightings = self.sightings(*index);
                let mut shown = sightings.iter().filter(|(_, minion, _)| self.shows(minion)).peekable();
                let worst = shown.peek().map(|(outcome, ..)| *outcome);
                let minions =
                    shown.filter(|(outcome, ..)| Some(*outcome) == worst).map(|(_, minion, _)| minion.clone());
                (minions.collect(), "this state".to_owned())
            }
            _ => return None,
        })
    }

    pub(super) fn describe(&self, node: &RunRow, width: usize, room: usize) -> Option<Vec<Para>> {
        let most_names = room / 12;
        Some(match node {
            RunRow::State(run, minion, index) => self.state_detail(self.run_of(*run), minion, *index, room)?,
            RunRow::StateOn(minion, index) => self.state_detail(self.run, minion, *index, room)?,
            RunRow::Minion(run, minion) => self.minion_detail(self.run_of(*run), minion, width, room)?,
            RunRow::MapRow(row) => self.minion_detail(self.run, self.map.borrow().minion(*row)?, width, room)?,
            RunRow::Difference(key) => self.difference_detail(self.matrix.difference(*key)?, room),
            RunRow::Cause(key) if let Some(busy) = self.busy.filter(|busy| busy.key == *key) => {
                self.busy_detail(busy, room)
            }
            RunRow::Cause(key) => self.cause_detail(self.run.results.cause(*key)?, room),
            RunRow::Group(key) => {
                let group = self.run.results.group(*key)?;
                let mut paras = vec![(Role::Heading, format!("Each of {}", counted(group.minions.len(), "minion")))];
                if let Some(diff) = self.answer_diff(group) {
                    paras.extend(diff.into_iter().chain([(Role::Heading, "\nThe whole answer".to_owned())]));
                }
                paras.extend(self.notable_states(self.run, group.minions.first()?, room));
                paras.extend(self.roster(key, &group.minions, room));
                paras.extend(self.salt_command(room));
                paras
            }
            RunRow::Step(index) => self
                .steps()
                .into_iter()
                .nth(*index)
                .map(|step| vec![(Role::Heading, step.name), (Role::Text, notes::step_progress(&step.progress))])?,
            RunRow::Phase(phase) => {
                let heading =
                    format!("{} {}", self.count_in_phase(*phase), phase_sign(*phase, self.run.is_preview()).word);
                self.roll(heading, self.in_phase(*phase).take(most_names))
            }
            RunRow::Across(index) => {
                let across = self.across();
                let sightings = self.sightings(*index);
                let state = across.get(*index)?;
                let mut paras = vec![
                    (Role::Heading, state.id.clone()),
                    (Role::Muted, format!("{} {}", state.function, state.name)),
                ];
                let by_outcome = if self.grouping == Grouping::State { &sightings[..] } else { &[] };
                for same in by_outcome.chunk_by(|a, b| a.0 == b.0) {
                    let sign = words::outcome_sign(same[0].0, self.run.is_preview());
                    let (_, minion, at) = &same[0];
                    let names =
                        self.names((node, same[0].0), same.iter().map(|it| &it.1), same.len(), roster_width(room));
                    paras.push((sign.role, format!("\n{} {} {}: {names}", sign.glyph, same.len(), sign.word)));
                    paras.extend(self.state_body(self.run, minion, *at, room));
                }
                let most_timed = if self.grouping == Grouping::Slowest { room / 150 } else { 0 };
                paras.extend(sightings.iter().take(most_timed).filter_map(|(_, minion, at)| {
                    let took = self.run.results.states(minion).nth(*at)?.duration_ms?;
                    Some((Role::Text, format!("{:>7}  {minion}", words::millis(took))))
                }));
                paras
            }
            RunRow::Finding(index) => {
                let finding = self.findings().get(*index)?.clone();
                self.roll(counted(finding.minions.len(), "minion"), finding.minions.iter().take(most_names))
            }
            RunRow::PreviewDrift => {
                let mut paras = vec![(Role::Heading, "Unlike the preview".to_owned())];
                for (minion, sentences) in self.run.preview_drift.iter().take(most_names) {
                    paras.extend(sentences.iter().map(|sentence| (Role::Text, format!("{minion}: {sentence}"))));
                }
                paras
            }
            _ => return None,
        })
    }

    /// A group's ids, folded.
    pub(super) fn roster(&self, group: impl Hash, minions: &BTreeSet<MinionId>, room: usize) -> Option<Para> {
        let names = self.names(("roster", group), minions, minions.len(), roster_width(room));
        // The list has room for a short one.
        (room > GLANCE || names.len() + 4 > self.view.width).then(|| (Role::Muted, format!("\n{names}")))
    }

    fn difference_detail(&self, difference: &Difference, room: usize) -> Vec<Para> {
        let mut paras = vec![(Role::Heading, difference.id.clone()), (Role::Muted, difference.function.clone())];
        for (place, variant) in difference.variants.iter().enumerate() {
            let sign = words::outcome_sign(variant.outcome, self.run.is_preview());
            let groups: Vec<String> = variant.groups.iter().map(|group| self.letters.of(*group)).collect();
            paras.push((
                sign.role,
                format!("\n{} {} in group {}", mark(difference, place), sign.word, groups.join(", ")),
            ));
            paras.extend(self.state_body(self.run, &variant.example.0, variant.example.1, room));
        }
        paras
    }

    fn busy_detail(&self, cause: &Cause, room: usize) -> Vec<Para> {
        let mut paras = vec![(Role::Heading, "Busy".to_owned())];
        let why = "Salt runs one state job at a time on a minion, and refuses a second unless it has queue=True.";
        paras.push((Role::Text, why.to_owned()));
        if let Some(minion) = cause.minions.first() {
            paras.push((Role::Muted, format!("\nOn {minion}, Salt said:")));
            paras.extend(self.answer(self.run, minion, room));
        }
        paras.extend(self.roster(cause.key, &cause.minions, room));
        paras
    }

    /// Minions with how each stands, under a heading.
    fn roll<'m>(&self, heading: String, minions: impl Iterator<Item = &'m MinionId>) -> Vec<Para> {
        let each = minions.filter_map(|minion| {
            let sign = phase_sign(self.run.phase(minion)?, self.run.is_preview());
            let note = self.run.slots().get(minion)?.note.map(|note| format!("  {}", notes::slot_note(note)));
            Some((sign.role, format!("{} {minion}{}", sign.glyph, note.unwrap_or_default())))
        });
        std::iter::once((Role::Heading, heading)).chain(each).collect()
    }

    /// A state's comment, changes and warnings.
    pub(super) fn state_body(&self, run: &Run, minion: &str, index: usize, room: usize) -> Vec<Para> {
        let Some(state) = run.results.states(minion).nth(index) else { return Vec::new() };
        let whole = state.comment.get();
        // It is masked before it is cut, as the start of a secret is hard to recognise.
        let whole = &whole[..whole.floor_char_boundary(room.saturating_mul(2))];
        let whole = self.masked_text(whole);
        let comment = whole[..whole.floor_char_boundary(room)].trim();
        let mut paras = Vec::new();
        if !comment.is_empty() {
            paras.push((if state.outcome.is_failure() { Role::Text } else { Role::Muted }, comment.to_owned()));
        }
        let glancing = room <= GLANCE;
        if state.changes.is_truthy() {
            // A file's only change is its diff, which reads better without the key.
            let only_diff = if state.changes.entries().len() == 1 { state.changes.find("diff") } else { None };
            // Beside a change, Salt's comment only says that there is one; a command's pid and empty output say less.
            if glancing && state.outcome == Outcome::Changed {
                paras.clear();
            }
            let says_nothing =
                |(_, line): &Para| line.starts_with("pid: ") || ["stdout: \"\"", "stderr: \"\""].contains(&&**line);
            let changes = value_paras(self.view.shown(only_diff.unwrap_or(state.changes), room).value());
            paras.extend(changes.into_iter().filter(|para| !(glancing && says_nothing(para))));
        }
        if run.is_preview() && has_unknown_contents(&state) {
            paras.push((Role::Muted, UNKNOWN_CONTENTS.to_owned()));
        }
        paras.extend(state.warnings.items().map(|warning| (Role::Warning, format!("warning: {}", warning.text()))));
        paras
    }

    /// How a group's answer differs from that of the largest. It is worked out once for each change of the run.
    pub(super) fn answer_diff(&self, group: &Group) -> Option<Vec<Para>> {
        let shown = |minion: &str| {
            let value = self.run.results.value(minion).filter(|value| value.bytes().len() <= LARGEST_COMPARED)?;
            if self.view.reveal { Some(value.to_data()) } else { self.run.masked_return(minion, self.view.masker()) }
        };
        let work_out = || {
            let diffs = AnswerDiffs::with(self.run, shown)?;
            let lines = diffs
                .lines(group, &shown(group.minions.first()?)?)?
                .into_iter()
                .map(|line| (diff::line_role(&line), line));
            Some(
                std::iter::once((Role::Muted, format!("Differs from the answer of {}:", diffs.whose())))
                    .chain(lines)
                    .collect(),
            )
        };
        self.memos.borrow_mut().answer_diffs.entry((group.key, self.view.reveal)).or_insert_with(work_out).clone()
    }

    /// A return that is not a set of states.
    pub(super) fn answer(&self, run: &Run, minion: &str, mut room: usize) -> Vec<Para> {
        let Some(value) = run.results.value(minion) else { return Vec::new() };
        let value = words::clipped(value, &mut room);
        let value =
            if self.view.reveal { value } else { self.view.masker().returned(run.call.as_ref(), value.value()) };
        // Salt wraps the errors of a state run in a list.
        if run.call.as_ref().is_none_or(|call| call.runs_states())
            && value.value().is_list()
            && value.value().is_truthy()
        {
            return value.value().items().flat_map(value_paras).collect();
        }
        value_paras(value.value())
    }

    fn state_detail(&self, run: &Run, minion: &MinionId, index: usize, room: usize) -> Option<Vec<Para>> {
        let state = run.results.states(minion).nth(index)?;
        let sign = words::outcome_sign(state.outcome, run.is_preview());
        let took = state.duration_ms.map(|ms| format!(" in {}", words::millis(ms))).unwrap_or_default();
        let mut paras = vec![(Role::Heading, state.id.to_owned())];
        paras.extend(self.state_body(run, minion, index, room));
        paras.push((sign.role, format!("\n{} on {minion}{took}", sign.word)));
        paras.push((Role::Muted, format!("{} {}", state.function, state.name)));
        if !state.sls.is_empty() {
            paras.push((Role::Muted, format!("in SLS {}", state.sls)));
        }
        Some(paras)
    }

    /// It opens on what failed, since the list has already said how the minion stands.
    fn minion_detail(&self, run: &Run, minion: &MinionId, width: usize, room: usize) -> Option<Vec<Para>> {
        let slot = run.slots().get(minion)?;
        let sign = phase_sign(slot.phase, run.is_preview());
        let mut paras = vec![(Role::Heading, minion.to_string())];
        paras.extend(unlike_preview(run, minion));
        paras.extend(self.notable_states(run, minion, room));
        if paras.len() == 1 || slot.note.is_some() {
            let note = slot.note.map(notes::slot_note);
            paras.insert(1, (sign.role, [sign.word].into_iter().chain(note).collect::<Vec<_>>().join(": ")));
        }
        paras.extend(timeline(run, minion, width, if room > GLANCE { usize::MAX } else { 8 }));
        let took = RunTiming::of(run, minion).filter(RunTiming::is_worth_showing);
        paras.extend(took.map(|took| (Role::Muted, timing(&took))));
        paras.extend(slot.jid.as_ref().map(|jid| (Role::Muted, format!("\njob {jid}"))));
        Some(paras)
    }

    /// What failed and what changed, in full, until `room` is used up.
    fn notable_states(&self, run: &Run, minion: &str, mut room: usize) -> Vec<Para> {
        let mut paras = self.answer(run, minion, room);
        for wanted in [Outcome::Failed, Outcome::Changed] {
            for (index, state) in run.results.states(minion).enumerate().filter(|(_, state)| state.outcome == wanted) {
                if room == 0 {
                    return paras;
                }
                let sign = words::outcome_sign(wanted, run.is_preview());
                let body = self.state_body(run, minion, index, room);
                room = room.saturating_sub(body.iter().map(|(_, text)| text.len() + 1).sum::<usize>() + 1);
                let gap = if paras.is_empty() { "" } else { "\n" };
                paras.push((sign.role, format!("{gap}{} {}  {}", sign.glyph, state.id, state.function)));
                paras.extend(body);
            }
        }
        paras
    }

    fn salt_command(&self, room: usize) -> Option<Para> {
        let run = self.run;
        // A command that is cut short would name other minions, so one that the pane has no room for is left out.
        if run.target_type == "list" && run.target.len() > room {
            return None;
        }
        // A job's list of ids reaches us joined by commas, which an id can hold too.
        let target = match run.target_type.as_str() {
            "list" => Target::of_ids(&run.minions_where(|_| true)),
            kind => Target::from_wire(Data::of(&run.target).value(), kind)?,
        };
        Some((Role::Muted, format!("\n{}", share::salt_command(&target, run.call.as_ref()?, self.view.masker()))))
    }
}

pub(super) fn unlike_preview(run: &Run, minion: &MinionId) -> Vec<Para> {
    let sentences = run.preview_drift.get(minion).into_iter().flatten();
    sentences.map(|sentence| (Role::Warning, format!("Unlike its preview: {sentence}"))).collect()
}

fn roster_width(room: usize) -> usize {
    if room > GLANCE { room } else { ROSTER_WIDTH }
}
