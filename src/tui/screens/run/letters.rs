//! The letters of a run's plans.

use foldhash::HashMap;

use crate::engine::results::Plan;
use crate::engine::{Phase, Run};
use crate::tui::words::PHASES;

/// A plan keeps the letter that it was first shown with, so that "plan B" means one thing while returns arrive. Plans
/// that appear together are lettered with the largest first, and then in the order of the list.
#[derive(Default)]
pub struct PlanLetters {
    by_key: HashMap<u64, usize>,
    lettered_at: Option<u64>,
}

impl PlanLetters {
    /// Letters the plans that are new. It looks only when `revision` has changed.
    pub fn update(&mut self, run: &Run, revision: u64, is_lettered: impl Fn(&str) -> bool) {
        if self.lettered_at.replace(revision) == Some(revision) {
            return;
        }
        let largest = run.results.plans().take(1);
        for plan in
            largest.chain(listed_plans(run)).filter(|plan| plan.minions.first().is_some_and(|first| is_lettered(first)))
        {
            let next = self.by_key.len();
            self.by_key.entry(plan.key).or_insert(next);
        }
    }

    pub fn of(&self, plan: u64) -> String {
        self.by_key.get(&plan).map(|index| letters(*index)).unwrap_or_default()
    }
}

/// In a preview the largest plan is the one to read first. In a real run, what failed is.
pub fn listed_plans(run: &Run) -> Box<dyn Iterator<Item = &Plan> + '_> {
    let results = &run.results;
    if run.is_preview() {
        return Box::new(results.plans());
    }
    let statuses = PHASES.into_iter().filter_map(|phase| if let Phase::Done(it) = phase { Some(it) } else { None });
    Box::new(statuses.filter(|it| results.returned(*it) > 0).flat_map(|status| results.plans_with(status)))
}

/// A, B, … Z, AA.
fn letters(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    if index < 26 { last.to_string() } else { format!("{}{last}", letters(index / 26 - 1)) }
}
