//! Which rows a run has under each grouping, and which of them start out open.

use super::details::unlike_preview;
use super::letters::listed_groups;
use super::matrix::ran_states;
use super::node::RunRow;
use super::outline::RunOutline;
use crate::engine::answers::usual_answer;
use crate::engine::results::{Group, Outcome, Status};
use crate::engine::{Phase, Run, RunId, RunNote};
use crate::export::{notes, review};
use crate::salt::MinionId;
use crate::tui::canvas::{Line, Para};
use crate::tui::grouping::Grouping;
use crate::tui::keys::Action;
use crate::tui::pane::GLANCE;
use crate::tui::parts::diff::marked_rows;
use crate::tui::text_filter::TextFilter;
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Fold, revision_of};
use crate::tui::words::{PHASES, rank};

/// Up to this many minions or states are shown one by one, and open; more are grouped.
pub(super) const FEW_MINIONS: usize = 3;
const FEW_STATES: usize = 10;
const DIFFS_TRIED: usize = 5;
const FEW_LINES: usize = 10;
const MOST_BYTES_SEARCHED: usize = 1 << 20;
const MOST_BODY_ROWS: usize = 40;
/// Rows are indented at most this far, and running text is wrapped to fit there.
const DEEPEST_INDENT: usize = 10;

impl Branches for RunOutline<'_> {
    type Node = RunRow;

    fn revision(&self) -> u64 {
        let pictures = (self.matrix.revision(), self.map.borrow().revision());
        let shape = (self.grouping, self.filter, self.view.width, self.view.reveal);
        let dated = if self.grouping == Grouping::Cause { self.view.session.history.answers.revision } else { 0 };
        revision_of((self.news, self.studies_revision(), dated, pictures, shape))
    }

    fn root_count(&self) -> Option<usize> {
        // Only these two views can have a row for each minion of a large run.
        let rows = match self.grouping {
            _ if self.search.is_some() => return None,
            Grouping::Minion => PHASES.into_iter().map(|phase| self.count_by_minion(phase)).sum(),
            Grouping::Changes if self.busy.is_none() => self.run.results.groups().len() + self.unanswered().count(),
            _ => return None,
        };
        Some(self.preamble().len() + rows)
    }

    fn children(&self, parent: Option<&RunRow>, wanted: usize) -> Vec<RunRow> {
        let Some(parent) = parent else { return self.roots(wanted) };
        let results = &self.run.results;
        let listed = |minions: &mut dyn Iterator<Item = &MinionId>| self.minion_rows(minions).take(wanted).collect();
        match parent {
            RunRow::Minion(run, minion) => self.under_minion(self.run_of(*run), minion),
            RunRow::States(run, minion, outcome) => self.states(self.run_of(*run), minion, |found| found == *outcome),
            RunRow::State(run, minion, index) => {
                self.found_text(|room| self.state_body(self.run_of(*run), minion, *index, room))
            }
            RunRow::StateOn(minion, index) => self.found_text(|room| self.state_body(self.run, minion, *index, room)),
            RunRow::Phase(phase) => listed(&mut self.in_phase(*phase)),
            RunRow::Group(key) => results.group(*key).map(|group| self.under_group(group)).unwrap_or_default(),
            RunRow::Members(key) => listed(&mut results.group(*key).into_iter().flat_map(|group| &group.minions)),
            RunRow::Across(index) => {
                let sightings = self.sightings(*index);
                let shown = sightings.iter().filter(|(_, minion, _)| self.shows(minion)).take(wanted);
                shown.map(|(_, minion, at)| RunRow::StateOn(minion.clone(), *at)).collect()
            }
            RunRow::Difference(key) => {
                let variants = self.matrix.difference(*key).into_iter().flat_map(|difference| &difference.variants);
                variants.map(|variant| RunRow::StateOn(variant.example.0.clone(), variant.example.1)).collect()
            }
            RunRow::Step(index) => self.under_step(*index),
            RunRow::Cause(key) => results.cause(*key).map(|cause| self.under_cause(cause)).unwrap_or_default(),
            RunRow::CauseMembers(key) => listed(&mut results.cause(*key).into_iter().flat_map(|cause| &cause.minions)),
            RunRow::PreviewDrift => listed(&mut self.run.preview_drift.keys()),
            RunRow::Since => (0..self.findings().len()).map(RunRow::Finding).collect(),
            RunRow::Finding(index) => {
                listed(&mut self.findings().get(*index).into_iter().flat_map(|finding| &finding.minions))
            }
            RunRow::MapRow(_) | RunRow::Suspect(_) | RunRow::Text(..) => Vec::new(),
        }
    }

    fn fold(&self, node: &RunRow) -> Fold {
        let searching = self.search.as_deref().is_some_and(|(_, hides)| !hides);
        let few = self.run.tally().total() <= FEW_MINIONS;
        let by_group = self.grouping == Grouping::Changes;
        Fold::open_if(match node {
            RunRow::Text(..) | RunRow::Suspect(_) | RunRow::MapRow(_) => return Fold::Leaf,
            RunRow::Minion(run, minion) => {
                let run = self.run_of(*run);
                if run.results.reply(minion).is_none() || self.is_busy(minion) {
                    return Fold::Leaf;
                }
                // The master's states hold the returns of the minions, which have rows of their own.
                if run.master_row() == Some(&**minion) && run.minion_tally().total() > 0 {
                    return Fold::Closed;
                }
                let failed = run.phase(minion).is_some_and(Phase::is_bad);
                match self.grouping {
                    _ if self.view.has_detail && run.results.value(minion).is_some() => false,
                    Grouping::Minion | Grouping::Step => failed || few || searching,
                    Grouping::Changes => few && run.phase(minion) == Some(Phase::Running),
                    _ => false,
                }
            }
            RunRow::State(run, minion, index) => {
                match self.run_of(*run).results.states(minion).nth(*index).map(|state| state.outcome) {
                    // The detail pane shows a state's comment and changes, and the list would only repeat them.
                    _ if self.view.has_detail => searching,
                    Some(Outcome::Failed) => true,
                    Some(Outcome::Changed) => {
                        searching
                            || by_group
                            || few && self.run.phase(minion) != Some(Phase::Running) && self.run.is_preview()
                    }
                    _ => searching,
                }
            }
            RunRow::StateOn(..) => self.grouping == Grouping::Matrix,
            RunRow::States(.., outcome) => *outcome == Outcome::Changed && few,
            RunRow::Group(key) => {
                let mut groups = self.run.results.groups();
                if by_group && !self.has_groups() {
                    // The usual answer is the one that nobody asked about, where others are told as diffs against it.
                    let is_usual = usual_answer(&self.run.results).is_some_and(|usual| usual.key == *key);
                    return Fold::open_if(searching || !is_usual || !self.has_answer_diffs());
                }
                by_group
                    && (searching
                        || groups.len() <= FEW_MINIONS
                        || groups.next().is_some_and(|first| first.key == *key))
            }
            RunRow::Phase(phase) => self.grouping == Grouping::Outcome && phase.is_bad(),
            RunRow::Cause(key) => {
                self.busy.is_some_and(|busy| busy.key == *key)
                    || self.run.results.cause_count() <= FEW_MINIONS
                    || self.run.results.largest_cause() == Some(*key)
            }
            RunRow::Step(index) => self
                .steps()
                .get(*index)
                .is_some_and(|step| step.outcome.is_none_or(|outcome| outcome == Outcome::Failed)),
            RunRow::Since => true,
            _ => false,
        })
    }

    fn is_match(&self, node: &RunRow) -> bool {
        let RunRow::Text(_, line) = node else { return false };
        let filter = TextFilter::new(self.filter);
        filter.finds() && !self.has_groups() && filter.shows(line.spans().map(|(_, text)| text.as_str()))
    }

    fn is_failure(&self, node: &RunRow) -> bool {
        let bad = |run: RunId, minion: &MinionId| self.run_of(run).phase(minion).is_some_and(Phase::is_bad);
        match node {
            RunRow::Minion(run, minion) => bad(*run, minion),
            RunRow::MapRow(row) => self.map.borrow().has_failure(*row),
            RunRow::Difference(key) => self.matrix.difference(*key).is_some_and(|it| it.worst_outcome().is_failure()),
            RunRow::Group(key) => {
                let first = self.run.results.group(*key).and_then(|group| group.minions.first());
                first.is_some_and(|minion| bad(self.run.id, minion))
            }
            RunRow::Phase(phase) => phase.is_bad(),
            RunRow::Across(index) => {
                self.across().get(*index).is_some_and(|state| state.worst_outcome() == Outcome::Failed)
            }
            RunRow::Step(index) => self.steps().get(*index).is_some_and(|step| step.outcome == Some(Outcome::Failed)),
            RunRow::Cause(_) | RunRow::PreviewDrift => true,
            _ => false,
        }
    }
}

impl RunOutline<'_> {
    pub(super) fn shows(&self, minion: &str) -> bool {
        self.search.as_deref().is_none_or(|(search, hides)| search.minion(minion) == Some(!hides))
    }

    pub fn all_shown(&self) -> Vec<MinionId> {
        self.run.slots().keys().filter(|minion| self.shows(minion)).cloned().collect()
    }

    /// Busy minions have a row of their own, and so are left out of those that failed.
    pub(super) fn in_phase(&self, phase: Phase) -> impl Iterator<Item = &MinionId> {
        let slots = self.run.slots().iter().filter(move |(_, slot)| slot.phase == phase);
        let minions = slots.take(self.run.tally().of(phase)).map(|(minion, _)| minion);
        minions
            .filter(move |minion| self.shows(minion) && !(phase == Phase::Done(Status::Failed) && self.is_busy(minion)))
    }

    pub(super) fn count_in_phase(&self, phase: Phase) -> usize {
        match phase {
            _ if self.search.is_some() => self.in_phase(phase).count(),
            Phase::Done(Status::Failed) => self.run.tally().of(phase).saturating_sub(self.busy_count()),
            _ => self.run.tally().of(phase),
        }
    }

    pub(super) fn steps(&self) -> Vec<crate::engine::OrchestrationStep> {
        self.view.engine().orchestration_steps(self.run.id)
    }

    /// Running text as rows, cut to a length that leaves the list readable.
    pub(super) fn text(&self, paras: Vec<Para>) -> Vec<RunRow> {
        self.indented_text(paras, DEEPEST_INDENT)
    }

    /// As [`RunOutline::text`], for a text that `paras` gives so many bytes of. A search shortens a long one to the lines
    /// that it finds, however far down those are, and the lines that are indented beneath them.
    fn found_text(&self, paras: impl Fn(usize) -> Vec<Para>) -> Vec<RunRow> {
        let filter = TextFilter::new(self.filter);
        if !filter.finds() {
            return self.text(paras(GLANCE));
        }
        let whole = paras(MOST_BYTES_SEARCHED);
        let lines: Vec<(Role, &str)> =
            whole.iter().flat_map(|(role, text)| text.lines().map(|line| (*role, line))).collect();
        let mut found = Vec::new();
        let mut found_at_indent = None;
        for (role, line) in &lines {
            let indent = line.len() - line.trim_start().len();
            if found_at_indent.is_none_or(|above| indent <= above) {
                found_at_indent = if filter.shows([*line]) { Some(indent) } else { None };
            }
            if found_at_indent.is_some() {
                found.push((*role, (*line).to_owned()));
            }
        }
        if found.is_empty() || lines.len() <= FEW_LINES {
            return self.text(paras(GLANCE));
        }
        found.push((Role::Muted, format!("({} of {} lines)", found.len(), lines.len())));
        self.text(found)
    }

    /// As [`RunOutline::text`], for rows that are known to be indented by no more than `indent` columns.
    pub(super) fn indented_text(&self, paras: Vec<Para>, indent: usize) -> Vec<RunRow> {
        let paras = self.scrubbed(paras);
        let width = self.view.width.saturating_sub(indent);
        let mut rows: Vec<Line> = marked_rows(&paras, width).take(MOST_BODY_ROWS + 1).collect();
        if let Some(last) = rows.get_mut(MOST_BODY_ROWS) {
            *last = Line::of(Role::Muted, format!("… {} shows all of it", self.keymap.name(Action::Raw)));
        }
        rows.into_iter().enumerate().map(|(index, row)| RunRow::Text(index, row.into())).collect()
    }

    pub(super) fn scrubbed(&self, mut paras: Vec<Para>) -> Vec<Para> {
        if let Some(masker) = &self.masker {
            for (_, text) in paras.iter_mut() {
                *text = masker.text(text).into_owned();
            }
        }
        paras
    }

    /// A few minions one by one, and more as one row.
    fn phase_rows(&self, phase: Phase) -> Vec<RunRow> {
        match self.run.tally().of(phase) {
            0..=FEW_MINIONS => self.minion_rows(self.in_phase(phase)).collect(),
            _ => Vec::from_iter(self.in_phase(phase).next().map(|_| RunRow::Phase(phase))),
        }
    }

    fn minion_rows<'m>(&self, minions: impl Iterator<Item = &'m MinionId>) -> impl Iterator<Item = RunRow> {
        minions.filter(|minion| self.shows(minion)).map(|minion| RunRow::Minion(self.run.id, minion.clone()))
    }

    /// Whether it is a rollout that stopped after it had changed a minion.
    fn may_want_undo(&self) -> bool {
        let run = self.run;
        let has_changes = |minion: &MinionId| run.results.states(minion).any(|state| state.changes.is_truthy());
        run.notes.iter().any(|note| matches!(note, RunNote::Stopped { .. }))
            && run.runs_states()
            && !run.is_preview()
            && !run.is_active()
            && run.undo().is_none()
            && self.view.has_master()
            && !self.view.session.label.read_only
            && run.results.groups().filter_map(|group| group.minions.first()).any(has_changes)
    }

    /// What every view begins with.
    fn preamble(&self) -> Vec<RunRow> {
        let notes = notes::of_run(self.run);
        let shows = |review| format!("{}. {} shows it.", review::verdict(review), self.keymap.command("review"));
        let verdict = self.run.review.as_deref().map(|review| (Role::Heading, shows(review)));
        let mut notes = Vec::from_iter(verdict.into_iter().chain(notes.into_iter().map(|note| (Role::Warning, note))));
        if self.may_want_undo() {
            let undo = self.keymap.command("undo");
            notes.push((Role::Text, format!("To take back what it changed, revert the tree and use {undo}.")));
        }
        let mut rows = self.text(notes);
        if !self.run.preview_drift.is_empty() {
            rows.push(RunRow::PreviewDrift);
        }
        rows
    }

    fn roots(&self, wanted: usize) -> Vec<RunRow> {
        let mut rows = self.preamble();
        match self.grouping {
            Grouping::Step if !self.steps().is_empty() => rows.extend((0..self.steps().len()).map(RunRow::Step)),
            Grouping::Minion | Grouping::Step => {
                rows.extend(PHASES.into_iter().flat_map(|phase| self.by_minion(phase)).take(wanted))
            }
            Grouping::Changes => rows.extend(self.by_group().take(wanted)),
            Grouping::Outcome => {
                rows.extend(PHASES.into_iter().filter(|phase| self.count_in_phase(*phase) > 0).map(RunRow::Phase));
                rows.extend(self.busy_row());
            }
            Grouping::State | Grouping::Slowest => rows.extend(self.by_state()),
            Grouping::Matrix => rows.extend(self.by_difference(wanted)),
            Grouping::Map => rows.extend((0..self.map.borrow().row_count()).map(RunRow::MapRow)),
            Grouping::Cause => rows.extend(self.by_cause()),
        }
        rows
    }

    fn by_minion(&self, phase: Phase) -> Box<dyn Iterator<Item = RunRow> + '_> {
        match phase {
            Phase::Done(status @ (Status::Changed | Status::Ok)) if self.search.is_none() => {
                Box::new(self.run.results.groups_with(status).flat_map(|group| self.alike(group)))
            }
            Phase::Queued | Phase::Done(Status::NoResponse | Status::NotSent) => {
                Box::new(self.phase_rows(phase).into_iter())
            }
            Phase::Done(Status::Failed) => Box::new(self.minion_rows(self.in_phase(phase)).chain(self.busy_row())),
            _ => Box::new(self.minion_rows(self.in_phase(phase))),
        }
    }

    /// How many rows [`RunOutline::by_minion`] gives with no filter, without making them.
    fn count_by_minion(&self, phase: Phase) -> usize {
        let count = self.count_in_phase(phase);
        match phase {
            Phase::Done(status @ (Status::Changed | Status::Ok)) if self.run.results.returned(status) == count => {
                // The largest groups come first, and only those are one row for many minions.
                let sizes = self.run.results.groups().map(|group| (group.status, group.minions.len()));
                let large = sizes.take_while(|(_, size)| *size > FEW_MINIONS).filter(|(of, _)| *of == status);
                count - large.map(|(_, size)| size - 1).sum::<usize>()
            }
            Phase::Done(Status::Changed | Status::Ok) => self.by_minion(phase).count(),
            Phase::Queued | Phase::Done(Status::NoResponse | Status::NotSent) if count > FEW_MINIONS => 1,
            Phase::Done(Status::Failed) => count + usize::from(self.busy.is_some()),
            _ => count,
        }
    }

    /// Minions with the same changes are read once.
    fn alike(&self, group: &Group) -> Vec<RunRow> {
        let phase = Phase::Done(group.status);
        // After a stop or a retry, some minions stand worse than their returns say.
        let as_returned = self.run.results.returned(group.status) == self.run.tally().of(phase);
        let stands_so = |minion: &MinionId| self.run.phase(minion) == Some(phase);
        if group.minions.len() > FEW_MINIONS && (as_returned || group.minions.iter().all(stands_so)) {
            vec![RunRow::Group(group.key)]
        } else {
            self.minion_rows(group.minions.iter().filter(|minion| stands_so(minion))).collect()
        }
    }

    fn by_group(&self) -> impl Iterator<Item = RunRow> {
        let groups = listed_groups(self.run);
        let shown =
            groups.filter(|group| group.minions.iter().any(|minion| self.shows(minion)) && !self.is_busy_group(group));
        shown.map(|group| RunRow::Group(group.key)).chain(self.busy_row()).chain(self.unanswered())
    }

    fn is_busy_group(&self, group: &Group) -> bool {
        group.minions.first().is_some_and(|minion| self.is_busy(minion))
    }

    /// The rows of the minions that have no group.
    fn unanswered(&self) -> impl Iterator<Item = RunRow> {
        let phases = [
            Phase::Done(Status::Incomplete),
            Phase::Done(Status::NoResponse),
            Phase::Running,
            Phase::Done(Status::NotSent),
            Phase::Queued,
        ];
        phases.into_iter().flat_map(|phase| self.phase_rows(phase))
    }

    /// The states in which the groups differ, and then the minions that have no states to compare.
    fn by_difference(&self, wanted: usize) -> Vec<RunRow> {
        let filter = TextFilter::new(self.filter);
        let differences = self.matrix.differences.iter().filter(|difference| filter.shows([difference.id.as_str()]));
        let failed = self.run.results.groups_with(Status::Failed);
        let stateless = failed.filter(|group| !ran_states(self.run, group) && !self.is_busy_group(group));
        let rows = differences.map(|it| RunRow::Difference(it.key)).chain(stateless.map(|it| RunRow::Group(it.key)));
        rows.chain(self.busy_row()).chain(self.unanswered()).take(wanted).collect()
    }

    fn by_state(&self) -> Vec<RunRow> {
        let across = self.across();
        let filter = TextFilter::new(self.filter);
        let named = |at: &usize| filter.shows([&*across[*at].id, &*across[*at].name, &*across[*at].function]);
        let mut order: Vec<usize> = (0..across.len()).filter(named).collect();
        match self.grouping {
            Grouping::Slowest => order
                .sort_by(|a, b| across[*b].median_ms.unwrap_or(0.0).total_cmp(&across[*a].median_ms.unwrap_or(0.0))),
            _ => order.sort_by_key(|index| across[*index].worst_outcome()),
        }
        order.into_iter().map(RunRow::Across).collect()
    }

    fn has_answer_diffs(&self) -> bool {
        self.run.results.groups().take(DIFFS_TRIED).any(|group| self.answer_diff(group).is_some())
    }

    fn under_group(&self, group: &Group) -> Vec<RunRow> {
        let Some(first) = group.minions.first() else { return Vec::new() };
        // A search is about the whole answer, most of which a diff leaves out.
        let diff = if TextFilter::new(self.filter).finds() { None } else { self.answer_diff(group) };
        let mut rows = diff.map_or_else(|| self.results_of(self.run, first, true), |diff| self.text(diff));
        if group.minions.len() > 1 {
            rows.push(RunRow::Members(group.key));
        }
        rows
    }

    fn under_step(&self, index: usize) -> Vec<RunRow> {
        let Some(step) = self.steps().into_iter().nth(index) else { return Vec::new() };
        let Some(run) = step.run.and_then(|id| self.view.engine().runs.get(id)) else {
            return self.text(vec![(Role::Text, notes::step_progress(&step.progress))]);
        };
        let mut slots: Vec<_> = run.slots().iter().collect();
        slots.sort_by_key(|(_, slot)| rank(slot.phase));
        slots.into_iter().map(|(minion, _)| RunRow::Minion(run.id, minion.clone())).collect()
    }

    fn under_minion(&self, run: &Run, minion: &MinionId) -> Vec<RunRow> {
        [self.text(unlike_preview(run, minion)), self.results_of(run, minion, false)].concat()
    }

    fn results_of(&self, run: &Run, minion: &MinionId, changes_inline: bool) -> Vec<RunRow> {
        if run.results.value(minion).is_some() {
            return self.found_text(|room| self.answer(run, minion, room));
        }
        let search = if run.id == self.run.id { self.search.as_deref() } else { None };
        let found: Vec<usize> =
            search.into_iter().flat_map(|(search, _)| search.states(&run.results, minion)).collect();
        if !found.is_empty() {
            return found.into_iter().map(|index| RunRow::State(run.id, minion.clone(), index)).collect();
        }
        let running = run.phase(minion) == Some(Phase::Running);
        if run.results.states(minion).len() <= FEW_STATES
            && !changes_inline
            && (running || run.phase(minion).is_some_and(|phase| !phase.is_bad()))
        {
            return self.states(run, minion, |_| true);
        }
        let inline = |outcome| outcome == Outcome::Failed || changes_inline && outcome == Outcome::Changed;
        let mut rows = self.states(run, minion, |outcome| outcome == Outcome::Failed);
        rows.extend(self.states(run, minion, |outcome| outcome != Outcome::Failed && inline(outcome)));
        let grouped = Outcome::ALL
            .into_iter()
            .filter(|outcome| !inline(*outcome) && run.results.states(minion).any(|state| state.outcome == *outcome));
        rows.extend(grouped.map(|outcome| RunRow::States(run.id, minion.clone(), outcome)));
        rows
    }

    fn states(&self, run: &Run, minion: &MinionId, wanted: impl Fn(Outcome) -> bool) -> Vec<RunRow> {
        let states = run.results.states(minion).enumerate().filter(|(_, state)| wanted(state.outcome));
        states.map(|(index, _)| RunRow::State(run.id, minion.clone(), index)).collect()
    }
}
