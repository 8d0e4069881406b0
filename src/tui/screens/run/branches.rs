//! Which rows a run has under each grouping, and which of them start out open.

use super::{Grouping, Node, RunOutline};
use crate::engine::results::{Outcome, Plan, Status};
use crate::engine::{Phase, Run, RunId};
use crate::export::notes;
use crate::salt::MinionId;
use crate::tui::canvas::{Para, wrap};
use crate::tui::pane::GLANCE;
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Fold, revision_of};
use crate::tui::words::{PHASES, rank};

/// Up to this many minions or states are shown one by one, and open; more are grouped.
pub(super) const FEW_MINIONS: usize = 3;
const FEW_STATES: usize = 10;
const MOST_BODY_ROWS: usize = 40;
/// Rows are indented at most this far, and running text is wrapped to fit there.
const DEEPEST_INDENT: usize = 10;

impl Branches for RunOutline<'_> {
    type Node = Node;

    fn revision(&self) -> u64 {
        revision_of((self.news, self.studies_revision(), self.grouping, self.filter, self.view.width, self.view.reveal))
    }

    fn children(&self, parent: Option<&Node>, wanted: usize) -> Vec<Node> {
        let Some(parent) = parent else { return self.roots(wanted) };
        let results = &self.run.results;
        let listed = |minions: &mut dyn Iterator<Item = &MinionId>| self.minion_rows(minions).take(wanted).collect();
        match parent {
            Node::Minion(run, minion) => self.under_minion(self.run_of(*run), minion),
            Node::MatrixRow(minion) => self.under_minion(self.run, minion),
            Node::States(run, minion, outcome) => self.states(self.run_of(*run), minion, |found| found == *outcome),
            Node::State(run, minion, index) => self.text(self.state_body(self.run_of(*run), minion, *index, GLANCE)),
            Node::StateOn(minion, index) => self.text(self.state_body(self.run, minion, *index, GLANCE)),
            Node::Phase(phase) => listed(&mut self.in_phase(*phase)),
            Node::Plan(key) => results.plan(*key).map(|plan| self.under_plan(plan)).unwrap_or_default(),
            Node::Members(key) => listed(&mut results.plan(*key).into_iter().flat_map(|plan| &plan.minions)),
            Node::Across(index) => {
                let sightings = self.sightings(*index);
                let shown = sightings.iter().filter(|(_, minion, _)| self.shows(minion)).take(wanted);
                shown.map(|(_, minion, at)| Node::StateOn(minion.clone(), *at)).collect()
            }
            Node::MatrixKey => self.text(self.matrix_key()),
            Node::Step(index) => self.under_step(*index),
            Node::Cause(key) => results.cause(*key).map(|cause| self.under_cause(cause)).unwrap_or_default(),
            Node::Sufferers(key) => listed(&mut results.cause(*key).into_iter().flat_map(|cause| &cause.minions)),
            Node::Departures => listed(&mut self.run.preview_drift.keys()),
            Node::Since => (0..self.comparison().findings.len()).map(Node::Finding).collect(),
            Node::Finding(index) => {
                listed(&mut self.comparison().findings.get(*index).into_iter().flat_map(|finding| &finding.minions))
            }
            Node::MapRow(_) | Node::Text(..) => Vec::new(),
        }
    }

    fn fold(&self, node: &Node) -> Fold {
        let (searching, few) =
            (self.search.as_deref().is_some_and(|(_, hides)| !hides), self.run.tally().total() <= FEW_MINIONS);
        let by_plan = self.grouping == Grouping::Plan;
        Fold::open_if(match node {
            Node::Text(..) | Node::MapRow(_) => return Fold::Leaf,
            Node::Minion(run, minion) => {
                let run = self.run_of(*run);
                if run.results.reply(minion).is_none() {
                    return Fold::Leaf;
                }
                let failed = run.phase(minion).is_some_and(Phase::is_bad);
                match self.grouping {
                    Grouping::Minion | Grouping::Step => failed || few || searching,
                    Grouping::Plan => few && run.phase(minion) == Some(Phase::Running),
                    _ => false,
                }
            }
            Node::State(run, minion, index) => {
                match self.run_of(*run).results.states(minion).nth(*index).map(|state| state.outcome) {
                    Some(Outcome::Failed) => true,
                    Some(Outcome::Changed) => {
                        searching
                            || by_plan
                            || few && self.run.phase(minion) != Some(Phase::Running) && self.run.is_preview()
                    }
                    _ => searching,
                }
            }
            Node::States(.., outcome) => *outcome == Outcome::Changed && few,
            Node::Plan(key) => {
                let mut plans = self.run.results.plans();
                by_plan
                    && (searching || plans.len() <= FEW_MINIONS || plans.next().is_some_and(|first| first.key == *key))
            }
            Node::Phase(phase) => self.grouping == Grouping::Outcome && phase.is_bad(),
            Node::Cause(key) => {
                self.run.results.cause_count() <= FEW_MINIONS || self.run.results.largest_cause() == Some(*key)
            }
            Node::Step(index) => self
                .steps()
                .get(*index)
                .is_some_and(|step| step.outcome.is_none_or(|outcome| outcome == Outcome::Failed)),
            Node::Since => true,
            _ => false,
        })
    }

    fn is_failure(&self, node: &Node) -> bool {
        let bad = |run: RunId, minion: &MinionId| self.run_of(run).phase(minion).is_some_and(Phase::is_bad);
        match node {
            Node::Minion(run, minion) => bad(*run, minion),
            Node::MatrixRow(minion) => bad(self.run.id, minion),
            Node::Plan(key) => self
                .run
                .results
                .plan(*key)
                .and_then(|plan| plan.minions.first())
                .is_some_and(|minion| bad(self.run.id, minion)),
            Node::Phase(phase) => phase.is_bad(),
            Node::Across(index) => {
                self.across().get(*index).is_some_and(|state| state.worst_outcome() == Outcome::Failed)
            }
            Node::Step(index) => self.steps().get(*index).is_some_and(|step| step.outcome == Some(Outcome::Failed)),
            Node::Cause(_) | Node::Departures => true,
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

    pub(super) fn in_phase(&self, phase: Phase) -> impl Iterator<Item = &MinionId> {
        let slots = self.run.slots().iter().filter(move |(_, slot)| slot.phase == phase);
        slots.take(self.run.tally().of(phase)).map(|(minion, _)| minion).filter(|minion| self.shows(minion))
    }

    pub(super) fn count_in_phase(&self, phase: Phase) -> usize {
        if self.search.is_some() { self.in_phase(phase).count() } else { self.run.tally().of(phase) }
    }

    pub(super) fn steps(&self) -> Vec<crate::engine::OrchestrationStep> {
        self.view.engine().orchestration_steps(self.run.id)
    }

    /// Running text as rows, cut to a length that leaves the list readable.
    pub(super) fn text(&self, paras: Vec<Para>) -> Vec<Node> {
        let paras = self.scrubbed(paras);
        let mut rows: Vec<Para> =
            wrap(&paras, self.view.width.saturating_sub(DEEPEST_INDENT)).take(MOST_BODY_ROWS + 1).collect();
        if let Some(last) = rows.get_mut(MOST_BODY_ROWS) {
            *last = (Role::Muted, "… w shows all of it".to_owned());
        }
        rows.into_iter().enumerate().map(|(index, (role, row))| Node::Text(index, role, row.into())).collect()
    }

    pub(super) fn scrubbed(&self, mut paras: Vec<Para>) -> Vec<Para> {
        if let Some(masker) = &self.masker {
            paras.iter_mut().for_each(|(_, text)| *text = masker.text(text).into_owned());
        }
        paras
    }

    /// A few minions one by one, and more as one row.
    fn phase_rows(&self, phase: Phase) -> Vec<Node> {
        match self.run.tally().of(phase) {
            0..=FEW_MINIONS => self.minion_rows(self.in_phase(phase)).collect(),
            _ => Vec::from_iter(self.in_phase(phase).next().map(|_| Node::Phase(phase))),
        }
    }

    fn minion_rows<'m>(&self, minions: impl Iterator<Item = &'m MinionId>) -> impl Iterator<Item = Node> {
        minions.filter(|minion| self.shows(minion)).map(|minion| Node::Minion(self.run.id, minion.clone()))
    }

    fn roots(&self, wanted: usize) -> Vec<Node> {
        let notes = notes::of_run(self.run, &self.view.session.context.masker);
        let notes = notes.into_iter().map(|note| (Role::Warning, note)).collect();
        let mut rows = self.text(notes);
        rows.extend((!self.run.preview_drift.is_empty()).then_some(Node::Departures));
        match self.grouping {
            Grouping::Step if !self.steps().is_empty() => rows.extend((0..self.steps().len()).map(Node::Step)),
            Grouping::Minion | Grouping::Step => {
                rows.extend(PHASES.into_iter().flat_map(|phase| self.by_minion(phase)).take(wanted))
            }
            Grouping::Plan => rows.extend(self.by_plan().take(wanted)),
            Grouping::Outcome => {
                rows.extend(PHASES.into_iter().filter(|phase| self.run.tally().of(*phase) > 0).map(Node::Phase))
            }
            Grouping::State | Grouping::Slowest => rows.extend(self.by_state()),
            Grouping::Matrix => {
                rows.extend((!self.across().is_empty()).then_some(Node::MatrixKey));
                let minions = PHASES.into_iter().flat_map(|phase| self.in_phase(phase));
                rows.extend(minions.take(wanted).cloned().map(Node::MatrixRow));
            }
            Grouping::Map => rows.extend((0..self.run.tally().total().div_ceil(self.map_width())).map(Node::MapRow)),
            Grouping::Cause => rows.extend(self.by_cause()),
        }
        rows
    }

    fn by_minion(&self, phase: Phase) -> Box<dyn Iterator<Item = Node> + '_> {
        match phase {
            Phase::Done(status @ (Status::Changed | Status::Ok)) if self.search.is_none() => {
                Box::new(self.run.results.plans_with(status).flat_map(|plan| self.alike(plan)))
            }
            Phase::Queued | Phase::Done(Status::NoResponse | Status::NotSent) => {
                Box::new(self.phase_rows(phase).into_iter())
            }
            _ => Box::new(self.minion_rows(self.in_phase(phase))),
        }
    }

    /// Minions with the same changes are read once.
    fn alike(&self, plan: &Plan) -> Vec<Node> {
        let phase = Phase::Done(plan.status);
        // After a stop or a retry, some minions stand worse than their returns say.
        let as_returned = self.run.results.returned(plan.status) == self.run.tally().of(phase);
        let stands_so = |minion: &MinionId| self.run.phase(minion) == Some(phase);
        if plan.minions.len() > FEW_MINIONS && (as_returned || plan.minions.iter().all(stands_so)) {
            vec![Node::Plan(plan.key)]
        } else {
            self.minion_rows(plan.minions.iter().filter(|minion| stands_so(minion))).collect()
        }
    }

    fn by_plan(&self) -> impl Iterator<Item = Node> {
        let results = &self.run.results;
        // In a preview the largest plan is the one to read first; in a real run, what failed.
        let plans: Box<dyn Iterator<Item = &Plan>> = if self.run.is_preview() {
            Box::new(results.plans())
        } else {
            let statuses =
                PHASES.into_iter().filter_map(|phase| if let Phase::Done(it) = phase { Some(it) } else { None });
            Box::new(statuses.filter(|it| results.returned(*it) > 0).flat_map(|status| results.plans_with(status)))
        };
        let unanswered = [
            Phase::Done(Status::Incomplete),
            Phase::Done(Status::NoResponse),
            Phase::Running,
            Phase::Done(Status::NotSent),
            Phase::Queued,
        ];
        let shown = plans.filter(|plan| plan.minions.iter().any(|minion| self.shows(minion)));
        shown.map(|plan| Node::Plan(plan.key)).chain(unanswered.into_iter().flat_map(|phase| self.phase_rows(phase)))
    }

    fn by_state(&self) -> Vec<Node> {
        let (across, needle) = (self.across(), self.filter.trim_start_matches('!').to_lowercase());
        let named = |index: &usize| {
            let state = &across[*index];
            needle.is_empty()
                || [&state.id, &state.name, &state.function].iter().any(|text| text.to_lowercase().contains(&needle))
                    != self.filter.starts_with('!')
        };
        let mut order: Vec<usize> = (0..across.len()).filter(named).collect();
        match self.grouping {
            Grouping::Slowest => order
                .sort_by(|a, b| across[*b].median_ms.unwrap_or(0.0).total_cmp(&across[*a].median_ms.unwrap_or(0.0))),
            _ => order.sort_by_key(|index| across[*index].worst_outcome()),
        }
        order.into_iter().map(Node::Across).collect()
    }

    fn under_plan(&self, plan: &Plan) -> Vec<Node> {
        let Some(first) = plan.minions.first() else { return Vec::new() };
        let mut rows = self.results_of(self.run, first, true);
        rows.extend((plan.minions.len() > 1).then_some(Node::Members(plan.key)));
        rows
    }

    fn under_step(&self, index: usize) -> Vec<Node> {
        let Some(step) = self.steps().into_iter().nth(index) else { return Vec::new() };
        let Some(run) = step.run.and_then(|id| self.view.engine().runs.get(id)) else {
            return self.text(vec![(Role::Text, notes::step_progress(&step.progress))]);
        };
        let mut slots: Vec<_> = run.slots().iter().collect();
        slots.sort_by_key(|(_, slot)| rank(slot.phase));
        slots.into_iter().map(|(minion, _)| Node::Minion(run.id, minion.clone())).collect()
    }

    fn under_minion(&self, run: &Run, minion: &MinionId) -> Vec<Node> {
        let unlike = run
            .preview_drift
            .get(minion)
            .into_iter()
            .flatten()
            .map(|sentence| (Role::Warning, format!("Unlike its preview: {sentence}")));
        [self.text(unlike.collect()), self.results_of(run, minion, false)].concat()
    }

    fn results_of(&self, run: &Run, minion: &MinionId, changes_inline: bool) -> Vec<Node> {
        if run.results.value(minion).is_some() {
            return self.text(self.answer(run, minion, GLANCE));
        }
        let found: Vec<usize> = self
            .search
            .as_deref()
            .filter(|_| run.id == self.run.id)
            .into_iter()
            .flat_map(|(search, _)| search.states(&run.results, minion))
            .collect();
        if !found.is_empty() {
            return found.into_iter().map(|index| Node::State(run.id, minion.clone(), index)).collect();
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
        rows.extend(grouped.map(|outcome| Node::States(run.id, minion.clone(), outcome)));
        rows
    }

    fn states(&self, run: &Run, minion: &MinionId, wanted: impl Fn(Outcome) -> bool) -> Vec<Node> {
        let states = run.results.states(minion).enumerate().filter(|(_, state)| wanted(state.outcome));
        states.map(|(index, _)| Node::State(run.id, minion.clone(), index)).collect()
    }
}
