//! Why a cause struck the minions that it did.

use foldhash::HashSet;

use super::common::{MissedSource, SharedGrain, file_server_suspect, in_common};
use crate::engine::results::{Cause, Results, Status, without_id};
use crate::salt::members::Membership;
use crate::salt::{Grains, MinionId};

/// A shorter value is in many a file name by chance.
const SHORTEST_NAMING_GRAIN: usize = 3;

#[derive(Default)]
pub struct Clues {
    /// What its minions have in common, against those on which the same states passed.
    pub in_common: Vec<SharedGrain>,
    /// Why the master's file server is to blame, if it is.
    pub suspect: Option<MissedSource>,
}

impl Clues {
    pub fn find<'a>(
        cause: &Cause,
        results: &Results,
        statuses: impl Iterator<Item = (&'a MinionId, Status)>,
        membership: &Membership,
        grains_of: impl Fn(&str) -> Option<&'a Grains>,
    ) -> Self {
        let failing: Vec<_> = cause.minions.iter().filter_map(|minion| grains_of(minion)).collect();
        let mut passes = PassFinder::new(cause, results);
        let can_compare = !failing.is_empty() || membership.has_members();
        let mut passed = Vec::new();
        for (minion, status) in statuses {
            let is_other = can_compare && !cause.minions.contains(minion);
            if is_other && if cause.is_health_check { status.is_good() } else { passes.on(minion, status) } {
                passed.push(minion);
            }
        }
        let passing: Vec<_> = passed.iter().filter_map(|minion| grains_of(minion)).collect();
        let mut shared = Vec::from_iter(SharedGrain::of_master(membership, &cause.minions, &passed));
        shared.extend(in_common(&failing, &passing));
        let has_own_file = |source: &String| failing.first().is_some_and(|one| is_named_after(source, one, &passing));
        Self {
            in_common: shared,
            suspect: if cause.missing_source.as_ref().is_some_and(has_own_file) {
                None
            } else {
                file_server_suspect(results, cause)
            },
        }
    }
}

/// Finds the minions that were put to the same test as a cause's, and passed it.
struct PassFinder<'a> {
    results: &'a Results,
    /// The cause's states, by id with `<id>` for the minion's, and function.
    states: HashSet<(String, &'a str)>,
    /// Whether each declaration is one of those. It spares reading the id of each of two million rows.
    by_declaration: Vec<Option<bool>>,
}

impl<'a> PassFinder<'a> {
    fn new(cause: &'a Cause, results: &'a Results) -> Self {
        let mut states: HashSet<_> =
            cause.affected.iter().map(|it| (it.id.to_string(), it.function.as_str())).collect();
        if let Some(minion) = cause.minions.first() {
            states.extend(
                cause.affected.iter().map(|it| (without_id(&it.id, minion).into_owned(), it.function.as_str())),
            );
        }
        Self { results, states, by_declaration: Vec::new() }
    }

    fn on(&mut self, minion: &str, status: Status) -> bool {
        let rows = self.results.rows(minion);
        let shared = &self.results.shared;
        if self.states.is_empty() {
            // No state ran where the cause struck, so a minion passed if any ran on it.
            return status.is_good() || !rows.is_empty();
        }
        let mut passed = false;
        for &row in rows {
            let declaration = row.declaration as usize;
            if declaration >= self.by_declaration.len() {
                self.by_declaration.resize(declaration + 1, None);
            }
            let is_affected = *self.by_declaration[declaration].get_or_insert_with(|| {
                let state = shared.state(minion, row);
                [state.id.into(), without_id(state.id, minion).into()]
                    .into_iter()
                    .any(|id| self.states.contains(&(id, state.function)))
            });
            if is_affected && row.outcome().is_failure() {
                return false;
            } else if is_affected && !passed {
                let comment = shared.state(minion, row).comment.get();
                passed = !comment.starts_with("State was not run") && !comment.starts_with("onlyif condition is false");
            }
        }
        passed
    }
}

/// Whether a file's name holds a grain of a failing minion that no passing one has. Then those were served another file.
fn is_named_after(source: &str, failing: &Grains, passing: &[&Grains]) -> bool {
    let mut naming = failing.all().entries().filter(|(_, value)| {
        value.as_str().is_some_and(|text| text.len() >= SHORTEST_NAMING_GRAIN && source.contains(&*text))
    });
    naming.any(|(name, value)| passing.iter().all(|grains| grains.find(&name.text()) != Some(value)))
}
