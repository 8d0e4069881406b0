//! Asks for what takes a pass over every row of a run, at once or on another thread.

use std::rc::Rc;

use super::analysis::StateSighting;
use super::outline::RunOutline;
use crate::engine::Snapshot;
use crate::engine::results::{Cause, Search};
use crate::engine::triage::{Clues, StateSummary, by_state};
use crate::salt::MinionId;
use crate::tui::background::{Background, Inputs};
use crate::tui::grouping::Grouping;
use crate::tui::tree::revision_of;

/// A run with fewer of both is studied within the frame that needs it.
const LARGE_MINIONS: usize = 500;
const LARGE_ROWS: usize = 25_000;

/// What an action does with a value that is behind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfOutdated {
    /// It takes what is on screen.
    UseIt,
    /// The value says which minions a row stands for, so it waits for a new one.
    Wait,
}

impl RunOutline<'_> {
    /// Each state across the fleet, in the order they ran.
    pub(super) fn across(&self) -> Rc<Vec<StateSummary>> {
        let work = || |run: &Snapshot| by_state(&run.results);
        self.study(&mut self.studies.states.borrow_mut(), self.inputs(0), IfOutdated::UseIt, work).unwrap_or_default()
    }

    pub(super) fn clues(&self, cause: &Cause) -> Rc<Clues> {
        let fleet = &self.view.engine().fleet;
        let inputs = Inputs { data: revision_of((self.run.revision, fleet.revision)), ..self.inputs(0) };
        let work = || {
            let cause = cause.clone();
            let grains = fleet.all_grains();
            move |run: &Snapshot| {
                Clues::find(&cause, &run.results, run.statuses(), &run.membership, |minion| grains.get(minion))
            }
        };
        self.study(self.studies.clues.borrow_mut().get(cause.key), inputs, IfOutdated::Wait, work).unwrap_or_default()
    }

    /// One state of [`RunOutline::across`] on every minion that ran it, worst first or slowest first.
    pub(super) fn sightings(&self, index: usize) -> Rc<Vec<StateSighting>> {
        let across = self.across();
        let by_time = self.grouping == Grouping::Slowest;
        let Some(state) = across.get(index) else { return Rc::default() };
        let work = || {
            let state = state.clone();
            move |run: &Snapshot| sightings(run, &state, by_time)
        };
        let key = revision_of((&state.id, &state.name, &state.function, by_time));
        self.study(self.studies.sightings.borrow_mut().get(key), self.inputs(0), IfOutdated::Wait, work)
            .unwrap_or_default()
    }

    pub(super) fn searched(&self) -> Option<Rc<(Search, bool)>> {
        let later = &mut *self.studies.search.borrow_mut();
        if self.needle().is_empty() {
            *later = Background::default();
            return None;
        }
        let work = || {
            let needle = self.needle().to_owned();
            let hides = self.filter.starts_with('!');
            move |run: &Snapshot| (run.results.search(&needle, run.statuses().map(|(minion, _)| minion)), hides)
        };
        self.study(later, self.search_inputs(), IfOutdated::Wait, work)
    }

    /// Whether the rows are waiting for a study, and so may say less than the run's own counts.
    pub(super) fn is_behind(&self) -> bool {
        let of_grouping = match self.grouping {
            Grouping::State | Grouping::Slowest => {
                self.across();
                self.studies.states.borrow().is_behind(self.inputs(0))
            }
            _ => false,
        };
        of_grouping || !self.needle().is_empty() && self.studies.search.borrow().is_behind(self.search_inputs())
    }

    /// Changes when a study has, or is due to.
    pub(super) fn studies_revision(&self) -> u64 {
        revision_of((self.studies.generation.get(), self.view.engine().fleet.revision))
    }

    fn needle(&self) -> &str {
        self.filter.trim_start_matches('!')
    }

    fn inputs(&self, question: u64) -> Inputs {
        Inputs { question, data: self.run.revision, in_flux: self.run.is_active() }
    }

    fn search_inputs(&self) -> Inputs {
        self.inputs(revision_of(self.filter))
    }

    fn study<T, F>(
        &self,
        later: &mut Background<T>,
        inputs: Inputs,
        if_outdated: IfOutdated,
        work: impl FnOnce() -> F,
    ) -> Option<Rc<T>>
    where
        T: Send + 'static,
        F: FnOnce(&Snapshot) -> T + Send + 'static,
    {
        let is_large = self.run.tally().total() >= LARGE_MINIONS || self.run.results.rows_decoded() >= LARGE_ROWS;
        let must_wait = !self.view.allow_stale && if_outdated == IfOutdated::Wait && later.is_behind(inputs);
        if is_large && !must_wait {
            later.refresh(inputs, &self.studies.analyst, work);
        } else if !later.is_made_from(inputs) {
            later.set(inputs, work()(self.snapshot.get_or_init(|| Snapshot::of(self.run))));
            self.studies.generation.update(|generation| generation + 1);
        }
        later.value()
    }
}

fn sightings(run: &Snapshot, wanted: &StateSummary, by_time: bool) -> Vec<StateSighting> {
    let found = |(minion, _): (&MinionId, _)| {
        let (at, state) = wanted.on(&run.results, minion)?;
        Some((state.duration_ms.unwrap_or(0.0), (state.outcome, minion.clone(), at)))
    };
    let mut each: Vec<_> = run.statuses().filter_map(found).collect();
    if by_time {
        each.sort_by(|a, b| b.0.total_cmp(&a.0));
    } else {
        each.sort_by_key(|(_, (outcome, ..))| *outcome);
    }
    each.into_iter().map(|(_, sighting)| sighting).collect()
}
