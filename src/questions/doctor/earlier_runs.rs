//! How each minion did in earlier state runs, as the history has them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::engine::results::Status;
use crate::history::RecentRun;
use crate::salt::text::excerpt;
use crate::salt::{Jid, MinionId};
use crate::session::Gap;

/// Salt's messages for a module that does not load. Each captures the module's name if the message has one.
static UNAVAILABLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let ways = [
        r"'(\w+)' __virtual__ returned False.*",
        r"'(\w+)\.\w+' is not available.*",
        r"(?:Module|State) '?(?:function )?(\w+)(?:\.\w+)?'? is not available.*",
        r"Unavailable function: (\w+)\..*",
        r"AliasedLoader object' has no attribute '(\w+)\..*",
        r"Passed invalid arguments(?: to (\w+)\.)?.*",
        r"State '(\w+)\.\w+' was not found in SLS",
    ];
    Regex::new(&ways.join("|")).ok()
});

/// Each module that failed a run, with Salt's reason.
pub(super) fn unavailable_modules(run: &RecentRun) -> BTreeMap<String, String> {
    run.failures.iter().filter_map(|(function, comment)| unavailable(function, comment)).collect()
}

/// Whether the run left the minion as it should be, or was a preview that found it so.
pub(super) fn is_in_order(run: &RecentRun) -> bool {
    run.status == Status::Ok || run.status == Status::Changed && !run.preview
}

/// Takes the last match, because "was not found in SLS" comes before the reason.
fn unavailable(function: &str, comment: &str) -> Option<(String, String)> {
    let found = UNAVAILABLE.as_ref()?.captures_iter(comment).last()?;
    let named = found.iter().skip(1).flatten().next().map(|module| module.as_str());
    let module = named.or(function.split('.').next()).filter(|module| !module.is_empty())?;
    Some((excerpt(module), excerpt(found.get(0)?.as_str())))
}

#[derive(Debug, Clone, Default)]
pub struct EarlierRuns {
    /// Each minion's latest run of each kind.
    pub(super) latest: BTreeMap<MinionId, BTreeMap<String, RecentRun>>,
    /// Each minion's latest good highstate.
    pub(super) last_in_order: BTreeMap<MinionId, RecentRun>,
    /// The jobs because of which a minion refused a state run.
    blockers: BTreeSet<(MinionId, Jid)>,
    /// The job because of which a minion refused its latest state run, if it did.
    last_blockers: BTreeMap<MinionId, Jid>,
    /// How many minions the master has, whichever of them are being checked.
    pub fleet_size: usize,
    /// Why some runs that might matter were not read.
    pub cut_short: Option<Gap>,
}

impl EarlierRuns {
    pub(super) const HIGHSTATE: &str = "highstate";

    /// Each minion's runs must come in the order in which they ran.
    pub fn learn(&mut self, run: RecentRun) {
        if let Some(blocker) = run.blocked_by {
            self.last_blockers.insert(run.minion.clone(), blocker.clone());
            self.blockers.insert((run.minion, blocker));
            return;
        }
        self.last_blockers.remove(&run.minion);
        if run.title == Self::HIGHSTATE && is_in_order(&run) {
            self.last_in_order.insert(run.minion.clone(), run.clone());
        }
        self.latest.entry(run.minion.clone()).or_default().insert(run.title.clone(), run);
    }

    pub(super) fn was_last_blocked_by(&self, minion: &MinionId, job: &Jid) -> bool {
        self.last_blockers.get(minion) == Some(job)
    }

    pub(super) fn was_blocked(&self, minion: &MinionId, by: &Jid) -> bool {
        self.blockers.contains(&(minion.clone(), by.clone()))
    }
}
