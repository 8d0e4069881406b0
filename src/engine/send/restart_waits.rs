//! Waits until minions answer from a new boot, or from a new process.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::queries::{Queries, Query};
use super::shared::SharedParts;
use crate::engine::cleared::ClearedCall;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::pace::{Pace, duration_text};
use crate::engine::results::{FailedCheck, WaveStep};
use crate::engine::rollout::steps::StepEntry;
use crate::engine::time::{elapsed, later};
use crate::salt::MinionId;
use crate::salt::restarts::{Start, WaitFor};

/// A minion that is down misses a job for good, so the next try does not wait for the last one's answers. The tries
/// grow rarer, as each is a job on the master.
const SOONEST_TRY: Duration = Duration::from_secs(2);
const LATEST_TRY: Duration = Duration::from_secs(15);
/// Each look goes through all the answers, which must not happen for each return of a large wave.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct RestartWait {
    awaited: WaitFor,
    timeout: Duration,
    began: Timestamp,
    /// The minions that are not back, each with its start from before the job.
    away: BTreeMap<MinionId, Start>,
    /// For a minion that has given a new start, the last try until then. A job that outlives its minion gives one too,
    /// so only the answer to a later try counts.
    seen_new: BTreeMap<MinionId, QueryId>,
    /// Oldest first.
    tries: Vec<QueryId>,
    tried: Option<Timestamp>,
    looked: Timestamp,
}

impl RestartWait {
    pub fn new(away: BTreeMap<MinionId, Start>, pace: &Pace, now: Timestamp) -> Self {
        Self {
            awaited: pace.wait_for,
            timeout: pace.health_timeout,
            began: now,
            away,
            seen_new: BTreeMap::new(),
            tries: Vec::new(),
            tried: None,
            looked: Timestamp::UNIX_EPOCH,
        }
    }

    /// Once the wait is over, gives why each minion that is not back has failed.
    pub fn advance(
        &mut self,
        shared: &mut SharedParts,
        queries: &mut Queries,
        id: RunId,
    ) -> Option<BTreeMap<MinionId, FailedCheck>> {
        let now = shared.now();
        if elapsed(self.looked, now) < BETWEEN_LOOKS && self.looked <= now {
            return None;
        }
        self.looked = now;
        let must_confirm = self.take_answers(shared, queries, id);
        if self.away.is_empty() {
            self.cancel(queries);
            return Some(BTreeMap::new());
        }
        let deadline = later(self.began, self.timeout);
        if must_confirm || self.is_try_due(now, deadline) {
            if shared.uplink.can_send() {
                self.try_again(shared, queries);
            }
            return None;
        }
        let last = queries.get(*self.tries.last()?)?;
        if self.tried < Some(deadline) || !last.is_done() {
            return None;
        }
        let failures = self.away.keys().map(|minion| (minion.clone(), self.failure(minion, last))).collect();
        self.cancel(queries);
        Some(failures)
    }

    pub fn cancel(&mut self, queries: &mut Queries) {
        for query in self.tries.drain(..) {
            queries.take(query);
        }
    }

    /// Says whether a minion has given a new start that no later try has asked about.
    fn take_answers(&mut self, shared: &mut SharedParts, queries: &Queries, id: RunId) -> bool {
        let Some(&latest) = self.tries.last() else { return false };
        let mut back = BTreeSet::new();
        for &asked in &self.tries {
            for (minion, answer) in queries.get(asked).iter().flat_map(|query| &query.answers) {
                let (Some(noted), Some(start)) = (self.away.get(minion), Start::read(answer.value.value())) else {
                    continue;
                };
                if start.is_later_than(noted, self.awaited)
                    && asked > *self.seen_new.entry(minion.clone()).or_insert(latest)
                {
                    back.insert(minion.clone());
                }
            }
        }
        self.away.retain(|minion, _| !back.contains(minion));
        self.seen_new.retain(|minion, _| !back.contains(minion));
        if !back.is_empty() {
            shared.record_step(id, StepEntry::Back { minions: Vec::from_iter(back) });
        }
        self.seen_new.values().any(|seen| *seen == latest)
    }

    fn is_try_due(&self, now: Timestamp, deadline: Timestamp) -> bool {
        let Some(tried) = self.tried else { return true };
        let rest = (elapsed(self.began, now) / 10).clamp(SOONEST_TRY, LATEST_TRY);
        tried < deadline && now >= later(tried, rest).min(deadline)
    }

    fn try_again(&mut self, shared: &mut SharedParts, queries: &mut Queries) {
        for ended in
            self.tries.extract_if(.., |query| queries.get(*query).is_none_or(Query::is_done)).collect::<Vec<_>>()
        {
            queries.take(ended);
        }
        let minions: Vec<MinionId> = self.away.keys().cloned().collect();
        self.tries.push(queries.find_for_rollout(shared, &minions, ClearedCall::start()));
        self.tried = Some(shared.now());
    }

    fn failure(&self, minion: &MinionId, last: &Query) -> FailedCheck {
        let kind = self.awaited.name();
        let timeout = duration_text(self.timeout);
        let answer = last.answers.get(minion).map(|answer| Start::read(answer.value.value()));
        let (reason, advice) = match answer {
            Some(Some(_)) => (
                format!("it never left: no {kind} within {timeout}"),
                "It still answers as before the job. If it goes down later, nothing waits for it.",
            ),
            Some(None) => (
                format!("it answers, but does not show a {kind} within {timeout}"),
                "It could not render the template that reads its boot and its process.",
            ),
            None if last.error.is_some() => {
                (format!("it could not be asked about its {kind}"), "The master did not take the question.")
            }
            None => (format!("it did not come back within {timeout}"), "`saltdeck why` with its id looks into that."),
        };
        FailedCheck { step: WaveStep::Restart, reason, detail: vec![format!("Waited for a {kind}"), advice.to_owned()] }
    }
}
