//! Which rows a run has under each grouping, and which of them start out open.

use super::{Grouping, Node, RunOutline};
use crate::engine::results::{Outcome, Status};
use crate::engine::triage::Plan;
use crate::engine::{Phase, Run, RunId};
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

    fn children(&self, parent: Option<&Node>) -> Vec<Node> {
        let Some(parent) = parent else { return self.roots() };
        let results = &self.run.results;
        match parent {
            Node::Minion(run, minion) => self.under_minion(self.run_of(*run), minion),
            Node::MatrixRow(minion) => self.under_minion(self.run, minion),
            Node::States(run, minion, outcome) => self.states(self.run_of(*run), minion, |found| found == *outcome),
            Node::State(run, minion, index) => self.text(self.state_body(self.run_of(*run), minion, *index, GLANCE)),
            Node::StateOn(minion, index) => self.text(self.state_body(self.run, minion, *index, GLANCE)),
            Node::Phase(phase) => self.minion_rows(self.in_phase(*phase).iter()),
            Node::Plan(key) => self.plan(*key).map(|(_, plan)| self.under_plan(plan)).unwrap_or_default(),
            Node::Members(key) => self.minion_rows(self.plan(*key).into_iter().flat_map(|(_, plan)| &plan.minions)),
            Node::Across(index) => {
                self.state_on_each(*index).into_iter().map(|(_, minion, at)| Node::StateOn(minion, at)).collect()
            }
            Node::MatrixKey => self.text(self.matrix_key()),
            Node::Step(index) => self.under_step(*index),
            Node::Cause(key) => results.cause(*key).map(|cause| self.under_cause(cause)).unwrap_or_default(),
            Node::Sufferers(key) => self.minion_rows(results.cause(*key).into_iter().flat_map(|cause| &cause.minions)),
            Node::Departures => self.minion_rows(self.run.departures.keys()),
            Node::Since => (0..self.comparison().findings.len()).map(Node::Finding).collect(),
            Node::Finding(index) => self
                .minion_rows(self.comparison().findings.get(*index).into_iter().flat_map(|finding| &finding.minions)),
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
                by_plan
                    && self
                        .plan(*key)
                        .is_some_and(|(index, _)| index == 0 || self.plans.len() <= FEW_MINIONS || searching)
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
                .plan(*key)
                .and_then(|(_, plan)| plan.minions.first())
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

    pub(super) fn in_phase(&self, phase: Phase) -> Vec<MinionId> {
        let slots = self.run.slots().iter().filter(|(minion, slot)| slot.phase == phase && self.shows(minion));
        slots.map(|(minion, _)| minion.clone()).collect()
    }

    pub(super) fn steps(&self) -> Vec<crate::engine::orchestration::Step> {
        self.view.engine().orchestration_steps(self.run.id)
    }

    /// One state on every minion that ran it, worst first or slowest first, with its place in each minion's list.
    pub(super) fn state_on_each(&self, index: usize) -> Vec<(Outcome, MinionId, usize)> {
        let sightings = self.sightings(index);
        sightings.iter().filter(|(_, minion, _)| self.shows(minion)).cloned().collect()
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
        if !self.secrets.is_empty() {
            paras.iter_mut().for_each(|(_, text)| *text = self.secrets.blank(text).into_owned());
        }
        paras
    }

    /// A few minions one by one, and more as one row.
    pub(super) fn phase_rows(&self, phase: Phase) -> Vec<Node> {
        match self.run.tally().of(phase) {
            0 => Vec::new(),
            1..=FEW_MINIONS => self.minion_rows(self.in_phase(phase).iter()),
            _ if self.search.is_some() && self.in_phase(phase).is_empty() => Vec::new(),
            _ => vec![Node::Phase(phase)],
        }
    }

    fn minion_rows<'m>(&self, minions: impl Iterator<Item = &'m MinionId>) -> Vec<Node> {
        minions.filter(|minion| self.shows(minion)).map(|minion| Node::Minion(self.run.id, minion.clone())).collect()
    }

    fn roots(&self) -> Vec<Node> {
        let notes = self.run.notes.iter().map(|note| (Role::Warning, note.clone())).collect();
        let mut rows = self.text(notes);
        rows.extend((!self.run.departures.is_empty()).then_some(Node::Departures));
        let listed = PHASES.into_iter().filter(|phase| self.run.tally().of(*phase) > 0);
        match self.grouping {
            Grouping::Minion => rows.extend(self.by_minion()),
            Grouping::Plan => rows.extend(self.by_plan()),
            Grouping::Outcome => rows.extend(listed.map(Node::Phase)),
            Grouping::State | Grouping::Slowest => rows.extend(self.by_state()),
            Grouping::Matrix => {
                rows.extend((!self.across().is_empty()).then_some(Node::MatrixKey));
                rows.extend(listed.flat_map(|phase| self.in_phase(phase)).map(Node::MatrixRow));
            }
            Grouping::Map => rows.extend((0..self.run.tally().total().div_ceil(self.map_width())).map(Node::MapRow)),
            Grouping::Step if self.steps().is_empty() => rows.extend(self.by_minion()),
            Grouping::Step => rows.extend((0..self.steps().len()).map(Node::Step)),
            Grouping::Cause => rows.extend(self.by_cause()),
        }
        rows
    }

    fn by_minion(&self) -> Vec<Node> {
        let mut rows = Vec::new();
        for phase in PHASES.into_iter().filter(|phase| self.run.tally().of(*phase) > 0) {
            match phase {
                Phase::Done(Status::Changed | Status::Ok) if self.search.is_none() => {
                    // Minions with the same changes are read once.
                    for plan in self
                        .plans
                        .iter()
                        .filter(|plan| plan.minions.iter().any(|minion| self.run.phase(minion) == Some(phase)))
                    {
                        let all_alike = || {
                            self.run.tally().of(Phase::Done(Status::Incomplete)) + self.run.tally().of(Phase::Queued)
                                == 0
                                || plan.minions.iter().all(|minion| self.run.phase(minion) == Some(phase))
                        };
                        if plan.minions.len() > FEW_MINIONS && all_alike() {
                            rows.push(Node::Plan(plan.key));
                        } else {
                            rows.extend(self.minion_rows(
                                plan.minions.iter().filter(|minion| self.run.phase(minion) == Some(phase)),
                            ));
                        }
                    }
                }
                Phase::Queued | Phase::Done(Status::NoResponse | Status::NotSent) => {
                    rows.extend(self.phase_rows(phase))
                }
                _ => rows.extend(self.minion_rows(self.in_phase(phase).iter())),
            }
        }
        rows
    }

    fn by_plan(&self) -> Vec<Node> {
        let mut plans: Vec<&Plan> =
            self.plans.iter().copied().filter(|plan| plan.minions.iter().any(|minion| self.shows(minion))).collect();
        // In a preview the largest plan is the one to read first; in a real run, what failed.
        if !self.run.is_preview() {
            plans.sort_by_cached_key(|plan| plan.minions.first().and_then(|minion| self.run.phase(minion)).map(rank));
        }
        let unanswered = [
            Phase::Done(Status::Incomplete),
            Phase::Done(Status::NoResponse),
            Phase::Running,
            Phase::Done(Status::NotSent),
            Phase::Queued,
        ];
        plans
            .iter()
            .map(|plan| Node::Plan(plan.key))
            .chain(unanswered.into_iter().flat_map(|phase| self.phase_rows(phase)))
            .collect()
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
            return self.text(vec![(Role::Text, step.comment)]);
        };
        let mut slots: Vec<_> = run.slots().iter().collect();
        slots.sort_by_key(|(_, slot)| rank(slot.phase));
        slots.into_iter().map(|(minion, _)| Node::Minion(run.id, minion.clone())).collect()
    }

    fn under_minion(&self, run: &Run, minion: &MinionId) -> Vec<Node> {
        let unlike = run
            .departures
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
