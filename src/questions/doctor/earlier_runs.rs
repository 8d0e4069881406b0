//! How each minion did in earlier state runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use crate::engine::results::Status;
use crate::engine::summaries::Summary;
use crate::engine::{Run, elapsed};
use crate::salt::text::excerpt;
use crate::salt::{Call, Jid, JobRecord, MinionId, Value};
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

/// How one state run ended on one minion.
#[derive(Debug, Clone)]
pub struct EarlierResult {
    pub minion: MinionId,
    pub jid: Jid,
    pub title: String,
    pub preview: bool,
    pub status: Status,
    /// The job that was in its way, if it was refused as "already running".
    pub blocked_by: Option<Jid>,
    /// Each module that failed it, with Salt's reason.
    pub unavailable: BTreeMap<String, String>,
}

impl EarlierResult {
    pub fn of_record(record: &JobRecord) -> Vec<Self> {
        let run = Run::from_record(record);
        let Some(jid) = &record.job.jid else { return Vec::new() };
        let result = |(minion, status): (&MinionId, Status)| {
            let mut result = Self::new(minion, jid, &run.title(), run.is_preview(), status);
            if status == Status::Failed {
                let whole = run.results.value(minion).unwrap_or(Value::NULL);
                for said in whole.as_str().into_iter().chain(whole.strings()) {
                    let blocker = said.rsplit_once("with jid ").and_then(|(_, jid)| Jid::parse(jid.trim()));
                    result.blocked_by = blocker.or(result.blocked_by);
                    result.unavailable.extend(unavailable("", &said));
                }
                let failed = run.results.states(minion).filter(|state| state.outcome.is_failure());
                result.unavailable.extend(failed.filter_map(|state| unavailable(state.function, &state.comment.get())));
            }
            result
        };
        run.statuses().map(result).collect()
    }

    pub fn of_summary(summary: &Summary) -> impl Iterator<Item = Self> {
        summary.minions.iter().map(|it| Self::new(&it.id, &summary.jid, &summary.title, summary.preview, it.status))
    }

    fn new(minion: &MinionId, jid: &Jid, title: &str, preview: bool, status: Status) -> Self {
        let (minion, jid, title) = (minion.clone(), jid.clone(), title.to_owned());
        Self { minion, jid, title, preview, status, blocked_by: None, unavailable: BTreeMap::new() }
    }

    /// Whether the run left the minion as it should be, or was a preview that found it so.
    pub(super) fn is_in_order(&self) -> bool {
        self.status == Status::Ok || self.status == Status::Changed && !self.preview
    }

    pub(super) fn age(&self, now: Timestamp) -> std::time::Duration {
        self.jid.time().map_or(std::time::Duration::MAX, |time| elapsed(time, now))
    }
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
    pub(super) latest: BTreeMap<MinionId, BTreeMap<String, EarlierResult>>,
    /// Each minion's latest good highstate.
    pub(super) last_in_order: BTreeMap<MinionId, EarlierResult>,
    /// The jobs because of which a minion refused a state run.
    blockers: BTreeSet<(MinionId, Jid)>,
    /// How many minions the master has, whichever of them are being checked.
    pub fleet_size: usize,
    /// Why some runs that might matter were not read.
    pub cut_short: Option<Gap>,
}

impl EarlierRuns {
    pub(super) const HIGHSTATE: &str = "highstate";

    /// Results may come in any order.
    pub fn learn(&mut self, result: EarlierResult) {
        if let Some(blocker) = result.blocked_by {
            self.blockers.insert((result.minion, blocker));
            return;
        }
        // A run that is under way has no return yet, and another check reports a minion that is down.
        if matches!(result.status, Status::NoResponse | Status::NotSent) {
            return;
        }
        let is_later = |held: Option<&EarlierResult>| held.is_none_or(|held| held.jid <= result.jid);
        let minion = &result.minion;
        if result.title == Self::HIGHSTATE && result.is_in_order() && is_later(self.last_in_order.get(minion)) {
            self.last_in_order.insert(minion.clone(), result.clone());
        }
        let latest = self.latest.entry(minion.clone()).or_default();
        if is_later(latest.get(&result.title)) {
            latest.insert(result.title.clone(), result);
        }
    }

    /// Whether what this job did on `minion` could still change a verdict.
    pub fn wants(&self, minion: &str, jid: &Jid, call: &Call) -> bool {
        let held = match call.is_highstate() {
            true => self.last_in_order.get(minion),
            false => self.latest.get(minion).and_then(|latest| latest.get(&call.title())),
        };
        held.is_none_or(|held| held.jid < *jid || held.jid == *jid && held.status == Status::Failed)
    }

    pub(super) fn was_blocked(&self, minion: &MinionId, by: &Jid) -> bool {
        self.blockers.contains(&(minion.clone(), by.clone()))
    }
}
