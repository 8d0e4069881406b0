//! Which minions the Fleet filter means.

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use super::status_terms::{self, StatusTermError};
use crate::engine::Minion;
use crate::salt::target::{Matcher, Target, TargetKind, Verdict};
use crate::session::View;

/// Below this, a second thread costs more than it saves.
const TWO_THREADS_FROM: usize = 4_000;

#[derive(Debug, Default)]
pub struct Selection {
    /// Positions in the fleet; for a fuzzy search, best first.
    pub minions: Vec<(usize, Verdict)>,
    /// None for a fuzzy search or a filter by status, which Salt cannot repeat.
    pub target: Option<Target>,
    pub error: Option<String>,
}

impl Selection {
    pub fn of(filter: &str, view: &View) -> Self {
        let engine = view.engine;
        let minions = engine.fleet.minions().iter().enumerate();
        if let Some(letters) = filter.trim().strip_prefix('~') {
            let matcher = SkimMatcherV2::default().smart_case();
            let mut scored: Vec<_> = minions
                .filter_map(|(at, minion)| Some((-matcher.fuzzy_match(&minion.id, letters.trim())?, at)))
                .collect();
            scored.sort_unstable();
            return Self { minions: scored.into_iter().map(|(_, at)| (at, Verdict::Yes)).collect(), ..Self::default() };
        }
        if status_terms::has_any(filter) {
            return Self::by_status(filter, view)
                .unwrap_or_else(|error| Self { error: Some(error.to_string()), ..Self::default() });
        }
        let target = target_of(filter.trim());
        match view.matcher(&target) {
            Ok(matcher) => {
                Self { minions: matching(&matcher, engine.fleet.minions()), target: Some(target), error: None }
            }
            Err(error) => Self { error: Some(error.to_string()), ..Self::default() },
        }
    }

    fn by_status(filter: &str, view: &View) -> Result<Self, StatusTermError> {
        let terms = status_terms::read(filter, &view.engine.fleet.routes.membership)?;
        let mut matchers = Vec::new();
        for outcomes in 0..1 << terms.len() {
            matchers.push(view.matcher(&target_of(&status_terms::substituted(filter, outcomes)))?);
        }
        let fleet = view.engine.fleet.minions().iter().enumerate();
        let judged = fleet.map(|(at, minion)| (at, status_terms::judge(&terms, &matchers, minion, view)));
        Ok(Self { minions: judged.filter(|(_, verdict)| *verdict != Verdict::No).collect(), ..Self::default() })
    }

    /// A filter by status is sent as the list of its minions, so no ping can settle those that are unknown here.
    pub fn undecidable(&self) -> usize {
        let unknown = self.minions.iter().filter(|(_, verdict)| *verdict == Verdict::Unknown);
        if self.target.is_none() { unknown.count() } else { 0 }
    }
}

fn matching(matcher: &Matcher, minions: &[Minion]) -> Vec<(usize, Verdict)> {
    let among = |matcher: &Matcher, positions: std::ops::Range<usize>| -> Vec<_> {
        let judged = positions.map(|at| (at, minions[at].matched_by(matcher)));
        judged.filter(|(_, verdict)| *verdict != Verdict::No).collect()
    };
    let middle = minions.len() / 2;
    let end = minions.len();
    let in_halves = || {
        std::thread::scope(|scope| {
            // A regex is quickest on the thread that first used it, so this one has its own.
            let other =
                std::thread::Builder::new().spawn_scoped(scope, || among(&matcher.clone(), middle..end)).ok()?;
            Some([among(matcher, 0..middle), other.join().ok()?].concat())
        })
    };
    let is_slow = end >= TWO_THREADS_FROM && !matcher.needs_only_ids();
    is_slow.then(in_halves).flatten().unwrap_or_else(|| among(matcher, 0..end))
}

pub fn target_of(filter: &str) -> Target {
    // Only the other terms can name a pillar, which is what a caller with such a filter asks after.
    let filter = &status_terms::substituted(filter, usize::MAX);
    // Ids with characters that are syntax in a target come as a JSON list.
    if let Ok(ids) = serde_json::from_str::<Vec<String>>(filter) {
        return Target::of_ids(&ids);
    }
    let Some(rest) = filter.strip_prefix('!') else {
        return Target::typed(if filter.is_empty() { "*" } else { filter });
    };
    let list_mark = if Target::typed(rest.trim()).kind == TargetKind::List && !rest.contains("L@") { "L@" } else { "" };
    Target { kind: TargetKind::Compound, expression: format!("not ( {list_mark}{} )", rest.trim()) }
}
