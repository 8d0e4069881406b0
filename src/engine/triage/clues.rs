//! Why a cause struck the minions that it did.

use super::common::{MissedSource, SharedGrain, file_server_suspect, in_common};
use crate::engine::results::{Cause, Results, Status};
use crate::salt::{Grains, MinionId};

/// A shorter value is in many a file name by chance.
const SHORTEST_NAMING_GRAIN: usize = 3;

#[derive(Default)]
pub struct Clues {
    /// What its minions have in common, against those of the run on which nothing failed.
    pub in_common: Vec<SharedGrain>,
    /// Why the master's file server is to blame, if it is.
    pub suspect: Option<MissedSource>,
}

impl Clues {
    pub fn find<'a>(
        cause: &Cause,
        results: &Results,
        statuses: impl Iterator<Item = (&'a MinionId, Status)>,
        grains_of: impl Fn(&str) -> Option<&'a Grains>,
    ) -> Self {
        let failing: Vec<_> = cause.minions.iter().filter_map(|minion| grains_of(minion)).collect();
        let passing: Vec<_> =
            statuses.filter(|(_, status)| status.is_good()).filter_map(|(minion, _)| grains_of(minion)).collect();
        let has_own_file = |source: &String| failing.first().is_some_and(|one| is_named_after(source, one, &passing));
        Self {
            in_common: in_common(&failing, &passing),
            suspect: file_server_suspect(results, cause)
                .filter(|_| !cause.missing_source.as_ref().is_some_and(has_own_file)),
        }
    }
}

/// Whether a file's name holds a grain of a failing minion that no passing one has. Then those were served another file.
fn is_named_after(source: &str, failing: &Grains, passing: &[&Grains]) -> bool {
    let mut naming = failing.all().entries().filter(|(_, value)| {
        value.as_str().is_some_and(|text| text.len() >= SHORTEST_NAMING_GRAIN && source.contains(&*text))
    });
    naming.any(|(name, value)| passing.iter().all(|grains| grains.find(&name.text()) != Some(value)))
}
