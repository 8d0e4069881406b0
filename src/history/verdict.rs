//! Judges one minion. It is good only on evidence: each of its states last passed, no run since was lost or cut short,
//! and the machine is still the one that ran them.

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;

use super::latest::LatestResults;
use super::model::{NameDigest, RowId, StateName};
use super::reading::UnreadReason;
use super::schedules::UnreportedRuns;
use super::sql::{HOUR, Micros, is_ahead, timestamp};
use crate::engine::MuteTerms;
use crate::engine::results::Counts;
use crate::salt::Call;

/// A longer gap after a minion's last run makes it stale. A schedule gets at least this long to report.
const LONGEST_UNSEEN: Micros = HOUR;
const SCHEDULED_RUNS_MISSED: Micros = 3;

/// Worst first. The names are the JSON contract's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MinionVerdict {
    Failed,
    NoResponse,
    Stale,
    /// None of its masters is there, in a fleet that has others.
    Unknown,
    Drifting,
    Ok,
}

impl MinionVerdict {
    pub const ALL: [Self; 6] = [Self::Failed, Self::NoResponse, Self::Stale, Self::Unknown, Self::Drifting, Self::Ok];

    pub fn is_good(self) -> bool {
        self >= Self::Drifting
    }
}

/// Why what we know of a minion is not enough to call it good.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Staleness {
    NeverRan,
    /// The state run that it was sent then has not returned.
    RunLost(Timestamp),
    /// Its run of then ended before its last state.
    RunCutShort(Timestamp),
    /// Its key or its machine changed then.
    Replaced(Timestamp),
    /// Its last run is dated then, which is later than our clock.
    AheadOfClock(Timestamp),
    LastRun(Timestamp),
    LastHighstate(Timestamp),
    /// Its schedule last reported then, and has missed several turns since.
    ScheduleStopped(Timestamp),
    /// Its last result is of then, and a schedule that does not report may have run states since.
    Unreported(Timestamp),
    /// It may have run states after then that we did not see, and that no later run has made up for.
    Unseen(Timestamp),
}

#[derive(Debug, Clone)]
pub struct MinionCondition {
    pub condition: MinionVerdict,
    /// `changed` counts the states that a preview would change.
    pub counts: Counts,
    /// The ids of those states.
    pub drift: Vec<String>,
    pub last_run: Option<Timestamp>,
    /// The time of the highest job id among its runs.
    pub newest_job: Option<Timestamp>,
    /// The first job that it left unanswered. A failing minion can be silent too.
    pub silent_since: Option<Timestamp>,
    pub staleness: Option<Staleness>,
    /// Why it may have a job, newer than its last result, that the history lacks.
    pub unread: Option<UnreadReason>,
    /// One of its masters is away or still being read.
    pub is_out_of_sight: bool,
    /// What its failed health check said.
    pub unhealthy: Option<String>,
    pub muted: Option<MuteTerms>,
    /// When it last answered any job, or started.
    pub heard: Option<Timestamp>,
    pub failures: Vec<FailingState>,
    /// One for each state that fails or drifts.
    pub repairs: Vec<Repair>,
}

impl MinionCondition {
    pub fn is_failing_only_in_previews(&self) -> bool {
        self.repairs.iter().all(|repair| repair.is_preview)
    }

    /// Whether it is listed under this word. Only a minion that failed and then fell silent is under two.
    pub fn is(&self, condition: MinionVerdict) -> bool {
        self.condition == condition || condition == MinionVerdict::NoResponse && self.silent_since.is_some()
    }
}

/// A state whose latest result is a failure.
#[derive(Debug, Clone)]
pub struct FailingState {
    pub(super) row: RowId,
    pub(super) state: Arc<StateName>,
    pub(super) since: Micros,
    pub(super) outcome: RowId,
    pub(super) is_blocked: bool,
}

/// The run in which a state last failed or drifted.
#[derive(Debug, Clone)]
pub struct Repair {
    pub state: String,
    /// As a real run. None where it had other arguments than SLS names and an environment, as we keep those masked.
    pub call: Option<Arc<Call>>,
    pub is_preview: bool,
}

/// All that bears on whether a minion's results still hold.
pub struct Evidence<'a> {
    pub latest: &'a LatestResults,
    /// The time and scope of each state run that is overdue.
    pub overdue_runs: &'a [(Micros, NameDigest)],
    pub replaced: Option<Micros>,
    /// The newest job that may have been its own and was not read.
    pub unread: Option<(Micros, UnreadReason)>,
    pub unreported: Option<UnreportedRuns>,
    pub gaps: &'a [Range<Timestamp>],
    /// Since then we have had every job.
    pub whole_since: Option<Micros>,
}

impl Evidence<'_> {
    pub fn unread(&self) -> Option<UnreadReason> {
        self.unread_after(self.latest.last_result)
    }

    fn unread_after(&self, result: Option<Micros>) -> Option<UnreadReason> {
        match self.unread {
            Some((time, why)) if Some(time) > result => Some(why),
            _ => (result.is_some() && self.whole_since > result).then_some(UnreadReason::Vanished),
        }
    }

    pub fn staleness(&self, now: Micros, limit: Micros) -> Option<Staleness> {
        let latest = self.latest;
        let lost = self.overdue_runs.iter().filter(|(time, scope)| !latest.has_made_up_for(*scope, *time, now));
        if let Some((time, _)) = lost.max() {
            return Some(Staleness::RunLost(timestamp(*time)));
        }
        if let Some(time) = latest.cut_short.values().max() {
            return Some(Staleness::RunCutShort(timestamp(*time)));
        }
        let Some(last_run) = latest.last_run else { return Some(Staleness::NeverRan) };
        if self.replaced > latest.last_whole_result {
            return self.replaced.map(timestamp).map(Staleness::Replaced);
        }
        let newest = last_run.max(latest.last_highstate.unwrap_or(0));
        if is_ahead(newest, now) {
            return Some(Staleness::AheadOfClock(timestamp(newest)));
        }
        if let (Some(runs), Some(result)) = (self.unreported, latest.last_whole_result.or(latest.last_result))
            && runs.may_have_run_after(result, now)
        {
            return Some(Staleness::Unreported(timestamp(result)));
        }
        if now - last_run > limit {
            return Some(Staleness::LastRun(timestamp(last_run)));
        }
        if let Some(last) = latest.last_highstate.filter(|last| now - last > limit) {
            return Some(Staleness::LastHighstate(timestamp(last)));
        }
        self.unseen(last_run).or_else(|| {
            let (last, wait) = latest.schedule?;
            let is_overdue = now - last_run > (wait? * SCHEDULED_RUNS_MISSED).max(LONGEST_UNSEEN);
            (is_overdue && now - last <= limit).then(|| Staleness::ScheduleStopped(timestamp(last)))
        })
    }

    fn unseen(&self, last_run: Micros) -> Option<Staleness> {
        for gap in self.gaps {
            if gap.end.as_microsecond() - gap.start.as_microsecond().max(last_run) > LONGEST_UNSEEN {
                return Some(Staleness::Unseen(gap.start));
            }
        }
        // Its last result is newer than what we missed, but is of some of its states only.
        let whole = self.latest.last_whole_result?;
        let missed = self.unread_after(Some(whole));
        let is_hidden = self.unread().is_none() && missed.is_some_and(|why| why != UnreadReason::NotReturned);
        is_hidden.then(|| Staleness::Unseen(timestamp(whole)))
    }
}
