//! What a minion is doing in a run that has not ended, and where a run's time went.
//!
//! Salt reports a state only once it has finished, so the one that is running is inferred.

use std::time::Duration;

use jiff::Timestamp;

use super::held::Runs;
pub use super::run::ProgressTimes;
use super::run::Run;
use crate::engine::phase::Phase;
use crate::engine::time::elapsed;
use crate::salt::{Jid, MinionId};

/// A usual time is the median of this many runs.
const RUNS_COMPARED: usize = 5;
const PEERS_TRIED: usize = 500;
/// Every time zone is a whole number of quarters of an hour away from UTC.
const ZONE_STEP_MS: i64 = 15 * 60_000;
/// Beyond this, a minion's clock that is a little behind is the likelier reason.
const LONGEST_RENDER_MS: i64 = 10 * 60_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OrderSource {
    EarlierRun,
    OtherMinion,
    LowState,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InferredState {
    pub id: String,
    pub usual: Option<Duration>,
    pub source: OrderSource,
}

/// Where one run's time went on one minion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RunTiming {
    /// From the job's start to the first state: fetching pillar and files, and rendering them.
    pub rendering: Option<Duration>,
    /// `rendering` compares the minion's clock with the job id, so any skew is part of it.
    pub is_by_two_clocks: bool,
    pub states: Duration,
}

/// A minion's part in a state run that is under way.
#[derive(Debug, Clone)]
pub struct Activity {
    pub jid: Jid,
    pub title: String,
    pub progress_times: ProgressTimes,
    /// The job asked for progress events, so none so far means that no state has finished.
    pub has_progress: bool,
    /// The job asked to wait its turn, so until a state finishes it may not have begun.
    pub may_be_queued: bool,
    pub done: usize,
    pub total: usize,
    pub last_finished: Option<String>,
    pub current: Option<InferredState>,
}

impl Activity {
    /// From the runs in memory. None unless the minion is at work on states.
    pub fn of(runs: &Runs, run: &Run, minion: &MinionId) -> Option<Self> {
        let slot = run.slots().get(minion).filter(|slot| slot.phase == Phase::Running)?;
        let call = run.call.as_ref().filter(|call| call.runs_states())?;
        let mut states = run.results.states(minion);
        let done = states.len();
        let mut activity = Self {
            jid: slot.jid.clone()?,
            title: call.title(),
            progress_times: slot.progress_times.as_deref().copied().unwrap_or_default(),
            has_progress: done > 0
                || slot.progress_times.is_some()
                || call.get("state_events").is_some_and(|it| it.is_truthy()),
            may_be_queued: run.asks_to_queue(),
            done,
            total: run.results.reply(minion).map_or(0, |reply| reply.expected_states as usize),
            last_finished: states.next_back().map(|state| state.id.to_owned()),
            current: None,
        };
        if activity.has_progress {
            let is_alike = |other: &&Run| other.id != run.id && other.results.states(minion).len() > 0;
            let earlier = runs.iter().rev().filter(is_alike).filter(|other| other.title() == run.title());
            activity.current = activity.after_earlier_runs(earlier, minion).or_else(|| activity.after_peers(run));
        }
        Some(activity)
    }

    /// What followed the last finished state in the minion's own `earlier` runs, the newest first.
    pub fn after_earlier_runs<'a>(
        &self,
        earlier: impl Iterator<Item = &'a Run>,
        minion: &str,
    ) -> Option<InferredState> {
        let next = |run: &'a Run| {
            // A state added or removed since then moves the others, so the place is looked for where it does not fit.
            let place = match &self.last_finished {
                Some(last) if !self.is_level_with(run, minion) => {
                    run.results.states(minion).rposition(|state| state.id == last)? + 1
                }
                _ => self.done,
            };
            run.results.states(minion).nth(place).map(|state| (state.id, state.duration_ms))
        };
        inferred(earlier.filter_map(next), OrderSource::EarlierRun)
    }

    /// What followed on the minions of this run that have as many states and are further along.
    fn after_peers(&self, run: &Run) -> Option<InferredState> {
        let has_as_many = |peer: &&MinionId| {
            let announced = run.results.reply(peer).map_or(0, |reply| reply.expected_states as usize);
            announced == self.total || run.results.states(peer).len() == self.total
        };
        let peers = run.results.minions().take(PEERS_TRIED).filter(has_as_many);
        let next =
            peers.filter(|peer| self.is_level_with(run, peer)).filter_map(|it| run.results.states(it).nth(self.done));
        inferred(next.map(|state| (state.id, state.duration_ms)), OrderSource::OtherMinion)
    }

    fn is_level_with(&self, run: &Run, minion: &str) -> bool {
        let same_place = self.done.checked_sub(1).and_then(|place| run.results.states(minion).nth(place));
        same_place.is_some_and(|state| Some(state.id) == self.last_finished.as_deref())
    }

    /// How long it has been at its current state or, before the first has ended, at the job.
    pub fn busy_for(&self, now: Timestamp) -> Option<Duration> {
        Some(elapsed(self.progress_times.last_state.or(self.progress_times.began).or(self.jid.time())?, now))
    }
}

/// The first candidate, with the median time of those that agree with it.
fn inferred<'a>(
    candidates: impl Iterator<Item = (&'a str, Option<f32>)>,
    source: OrderSource,
) -> Option<InferredState> {
    let candidates: Vec<_> = candidates.take(RUNS_COMPARED).collect();
    let (id, _) = *candidates.first()?;
    let mut times: Vec<f32> = candidates.iter().filter(|it| it.0 == id).filter_map(|it| it.1).collect();
    times.sort_by(f32::total_cmp);
    Some(InferredState { id: id.to_owned(), usual: times.get(times.len() / 2).map(|ms| millis(*ms)), source })
}

pub fn millis(ms: impl Into<f64>) -> Duration {
    Duration::try_from_secs_f64(ms.into() / 1000.0).unwrap_or_default()
}

impl RunTiming {
    /// A time under a second is not worth reporting.
    pub fn is_worth_showing(&self) -> bool {
        self.rendering.is_some_and(|rendering| rendering.saturating_add(self.states) >= Duration::from_secs(1))
    }

    /// None where no state has ended there.
    pub fn of(run: &Run, minion: &str) -> Option<Self> {
        let slot = run.slots().get(minion)?;
        let first = run.results.states(minion).next()?;
        let states = millis(run.results.reply(minion)?.duration_ms);
        let sent = slot.jid.as_ref().and_then(Jid::time);
        let progress_times = slot.progress_times.as_deref().copied().unwrap_or_default();
        if let Some((began, rendered)) = progress_times.began.or(sent).zip(progress_times.rendered) {
            return Some(Self { rendering: Some(elapsed(began, rendered)), is_by_two_clocks: false, states });
        }
        let after_jid = |ms: i64| Some((ms - sent?.as_millisecond()).rem_euclid(ZONE_STEP_MS));
        let last = run.results.states(minion).next_back()?;
        let end = last.start_ms.map(|start| i64::from(start) + last.duration_ms.unwrap_or(0.0) as i64);
        // The id of a scheduled job, or of `salt-call`'s, is made just after its last state.
        let marks_the_end = end.and_then(after_jid).is_some_and(|ms| ms > ZONE_STEP_MS - 5_000);
        let rendering = first.start_ms.and_then(|start| after_jid(start.into()));
        let rendering = rendering.filter(|ms| *ms < LONGEST_RENDER_MS && !marks_the_end).map(|ms| millis(ms as f64));
        Some(Self { rendering, is_by_two_clocks: true, states })
    }
}

/// The state that `run` was at, on `minion`, so long after it was sent.
pub fn state_after(run: &Run, minion: &str, age: Duration) -> Option<String> {
    let mut left = age.checked_sub(RunTiming::of(run, minion)?.rendering.unwrap_or_default())?;
    let outlasts = |ms: Option<f32>, left: &mut Duration| {
        left.checked_sub(millis(ms.unwrap_or(0.0))).map(|rest| *left = rest).is_none()
    };
    run.results.states(minion).find(|state| outlasts(state.duration_ms, &mut left)).map(|state| state.id.to_owned())
}
