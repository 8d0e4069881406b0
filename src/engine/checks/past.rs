//! What earlier state runs say: who has drifted, and which modules no longer load.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::report::Draft;
use super::{Check, Evidence, excerpt, span};
use crate::engine::page::Link;
use crate::engine::results::Status;
use crate::engine::summaries::Summary;
use crate::engine::{Run, elapsed};
use crate::salt::{Call, Jid, JobRecord, MinionId, Value};

/// Salt's ways of saying it, each with the module's name where it gives one.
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
pub struct Sighting {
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

impl Sighting {
    pub fn of_record(record: &JobRecord) -> Vec<Self> {
        let run = Run::from_record(record);
        let Some(jid) = &record.job.jid else { return Vec::new() };
        let sighting = |(minion, status): (&MinionId, Status)| {
            let mut sighting = Self::new(minion, jid, &run.title(), run.is_preview(), status);
            if status == Status::Failed {
                let whole = run.results.value(minion).unwrap_or(Value::NULL);
                for said in whole.as_str().into_iter().chain(whole.strings()) {
                    let blocker = said.rsplit_once("with jid ").and_then(|(_, jid)| Jid::parse(jid.trim()));
                    sighting.blocked_by = blocker.or(sighting.blocked_by);
                    sighting.unavailable.extend(unavailable("", &said));
                }
                let failed = run.results.states(minion).filter(|state| state.outcome.is_failure());
                sighting
                    .unavailable
                    .extend(failed.filter_map(|state| unavailable(state.function, &state.comment.get())));
            }
            sighting
        };
        run.statuses().map(sighting).collect()
    }

    pub fn of_summary(summary: &Summary) -> impl Iterator<Item = Self> {
        summary.minions.iter().map(|it| Self::new(&it.id, &summary.jid, &summary.title, summary.preview, it.status))
    }

    fn new(minion: &MinionId, jid: &Jid, title: &str, preview: bool, status: Status) -> Self {
        let (minion, jid, title) = (minion.clone(), jid.clone(), title.to_owned());
        Self { minion, jid, title, preview, status, blocked_by: None, unavailable: BTreeMap::new() }
    }

    /// A highstate that left the minion as it should be, or a preview that found it so.
    fn is_in_order(&self) -> bool {
        self.status == Status::Ok || self.status == Status::Changed && !self.preview
    }

    fn age(&self, now: Timestamp) -> std::time::Duration {
        self.jid.time().map_or(std::time::Duration::MAX, |time| elapsed(time, now))
    }
}

/// The last match, because "was not found in SLS" comes before the reason.
fn unavailable(function: &str, comment: &str) -> Option<(String, String)> {
    let found = UNAVAILABLE.as_ref()?.captures_iter(comment).last()?;
    let named = found.iter().skip(1).flatten().next().map(|module| module.as_str());
    let module = named.or(function.split('.').next()).filter(|module| !module.is_empty())?;
    Some((excerpt(module), excerpt(found.get(0)?.as_str())))
}

#[derive(Debug, Clone, Default)]
pub struct Past {
    /// Each minion's latest run of each kind.
    latest: BTreeMap<MinionId, BTreeMap<String, Sighting>>,
    last_in_order: BTreeMap<MinionId, Sighting>,
    blockers: BTreeSet<(MinionId, Jid)>,
    /// How many minions the master has, whichever of them are being checked.
    pub fleet_size: usize,
    /// Why some runs that might matter were not read.
    pub cut_short: Option<String>,
}

impl Past {
    const HIGHSTATE: &str = "highstate";

    /// Sightings may come in any order.
    pub fn learn(&mut self, sighting: Sighting) {
        if let Some(blocker) = sighting.blocked_by {
            self.blockers.insert((sighting.minion, blocker));
            return;
        }
        // A run that is under way has no return yet, and a minion that is down is another check's.
        if matches!(sighting.status, Status::NoResponse | Status::NotSent) {
            return;
        }
        let is_later = |held: Option<&Sighting>| held.is_none_or(|held| held.jid <= sighting.jid);
        let minion = &sighting.minion;
        if sighting.title == Self::HIGHSTATE && sighting.is_in_order() && is_later(self.last_in_order.get(minion)) {
            self.last_in_order.insert(minion.clone(), sighting.clone());
        }
        let latest = self.latest.entry(minion.clone()).or_default();
        if is_later(latest.get(&sighting.title)) {
            latest.insert(sighting.title.clone(), sighting);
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

pub(super) fn modules(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::ModuleUnavailable;
    let Some(past) = draft.needs(check, &evidence.past) else { return };
    past.cut_short.iter().for_each(|why| draft.could_not(check, why));
    for minion in &evidence.awake {
        let version = evidence.salt_version(minion).map(|version| format!(" on Salt {version}")).unwrap_or_default();
        for sighting in past.latest.get(minion).into_iter().flat_map(BTreeMap::values) {
            for (module, reason) in &sighting.unavailable {
                let summary = format!("States fail because the module {module} is unavailable or has changed{version}");
                let next = "install its Python library or Salt extension with salt-pip, or mend the call; then run the states again";
                let finding = draft.find(check, summary, next);
                finding.on(minion, format!("{reason} (in {})", excerpt(&sighting.title)));
                finding.link = Some(Link::Job(sighting.jid.clone()));
            }
        }
    }
}

pub(super) fn highstates(evidence: &Evidence, draft: &mut Draft) {
    let (check, now, limit) = (Check::StaleHighstate, evidence.now, evidence.thresholds.stale_highstate);
    let Some(past) = draft.needs(check, &evidence.past) else { return };
    // Where highstates are not the habit, as on a new master, a minion without one is nothing odd.
    let is_the_habit = past.last_in_order.values().filter(|run| run.age(now) <= limit).count() * 2 > past.fleet_size;
    let mut unrecorded = 0;
    for minion in &evidence.awake {
        let (latest, good) =
            (past.latest.get(minion).and_then(|it| it.get(Past::HIGHSTATE)), past.last_in_order.get(minion));
        let ago = |run: &Sighting| format!("{} ago", span(run.age(now)));
        if let Some(run) =
            latest.filter(|run| run.preview && run.status == Status::Changed || run.status == Status::Previewed)
        {
            let summary = "The last highstate was a preview, and it had changes that nothing has applied since";
            let finding =
                draft.find(check, summary, "preview the highstate again, and apply it if the changes are right");
            finding.on(minion, format!("job {}, {}", run.jid, ago(run))).link = Some(Link::Job(run.jid.clone()));
        } else if good.is_some_and(|run| run.age(now) <= limit) {
        } else if let Some(why) = &past.cut_short {
            draft.could_not(check, why);
        } else if latest.is_none() && !is_the_habit {
            unrecorded += 1;
        } else {
            let seen = match (latest.filter(|run| !run.is_in_order()), good) {
                (Some(bad), Some(good)) => format!("failed {}; last good {}", ago(bad), ago(good)),
                (Some(bad), None) => format!("failed {}; no good one on record", ago(bad)),
                (None, Some(good)) => format!("last good {}", ago(good)),
                (None, None) => "none on record, unlike most of the fleet".to_owned(),
            };
            let next = "open the last run to see why it failed, or preview the highstate";
            let finding = draft.find(check, format!("Minions have had no good highstate in {}", span(limit)), next);
            finding.on(minion, seen);
            finding.link = finding.link.take().or(latest.map(|run| Link::Job(run.jid.clone())));
        }
    }
    if unrecorded > 0 {
        let total = evidence.awake.len();
        draft
            .notes
            .push(format!("No highstate is on record for {unrecorded} of {total} minions, so their drift is unknown"));
    }
}
