//! Short questions to minions, whose answers decide something and are not shown as a run: pings and health checks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::control_job::FIND_JOB;
use super::dispatch::{Order, Sent};
use super::ingest::syndics::{everyone, may_be_syndic};
use super::results::{Expect, Results};
use super::run::{Phase, RunId};
use super::runs::Owner;
use super::{Effect, Engine, Link, Notice, elapsed};
use crate::salt::target::{Target, TargetError, Verdict, WireTarget};
use crate::salt::{Call, Jid, MinionId, Return, args};

/// The master names the minions to expect from its cache. Others that match by now get this long to answer too.
const LINGER: Duration = Duration::from_millis(250);
const STRAGGLING: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueryId(u64);

/// Whom the operator means.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Aim {
    Expression(Target),
    Minions(Vec<MinionId>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Ask,
    Retry(RunId),
    Health(RunId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Asking,
    ReadingCache,
    Done,
}

#[derive(Debug)]
pub struct Query {
    purpose: Purpose,
    stage: Stage,
    pub(super) jids: Vec<Jid>,
    awaiting_master: usize,
    pub expected: BTreeSet<MinionId>,
    /// Those that the master has no key for, and that are therefore not worth waiting for.
    keyless: BTreeSet<MinionId>,
    pub answers: BTreeMap<MinionId, Return>,
    /// Why the question could not be put.
    pub error: Option<String>,
    /// Whom to take on trust if this user may not ping: the ids that the target names by itself.
    unpinged: Vec<MinionId>,
    /// For minions that the master expects but that stay quiet, a call that tells a silent one from a non-match.
    match_call: Option<Call>,
    match_jid: Option<Jid>,
    /// Syndics that passed the question on, and are no minions themselves.
    relays: BTreeSet<MinionId>,
    sent: Timestamp,
    last_news: Timestamp,
    patience: Duration,
    linger: Duration,
    /// Answers may have passed us by, so look in the job cache before calling anyone silent.
    pub(super) missed_events: bool,
}

impl Query {
    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    pub fn alive(&self) -> Vec<MinionId> {
        self.answers.keys().chain(&self.unpinged).cloned().collect()
    }

    pub fn silent(&self) -> Vec<MinionId> {
        self.waiting().cloned().collect()
    }

    fn waiting(&self) -> impl Iterator<Item = &MinionId> {
        self.expected.iter().filter(|minion| !self.answers.contains_key(*minion))
    }
}

impl Engine {
    /// Pings to learn exactly who is meant and who of them is there.
    pub fn resolve(&mut self, aim: &Aim) -> Result<QueryId, TargetError> {
        let ping = Call::new("test.ping");
        let target = match aim {
            Aim::Expression(target) => target,
            Aim::Minions(minions) => {
                let id = self.ask(minions, ping, self.settings.timeout);
                self.queries.entry(id).and_modify(|query| query.unpinged.clone_from(minions));
                return Ok(id);
            }
        };
        let matcher = target.compile(&self.settings.nodegroups)?;
        let wire = target.to_wire(&self.settings.nodegroups)?;
        let mut query = self.query_for(Purpose::Ask, self.settings.timeout);
        query.expected.extend(matcher.named_ids().into_iter().map(MinionId::new));
        // With no keys to match it against, a glob without wildcards still names one minion.
        if self.fleet.keys_hidden.is_some() && wire.kind == "glob" && !target.expression.contains(['*', '?', '[']) {
            query.expected.insert(MinionId::new(wire.target.value().text()));
        }
        if matcher.needs_only_ids() {
            let known = self.fleet.minions().iter().filter(|minion| matcher.matches(minion.subject()) == Verdict::Yes);
            query.expected.extend(known.map(|minion| minion.id.clone()));
            query.unpinged = query.expected.iter().cloned().collect();
        } else {
            query.linger = LINGER;
            query.match_call = Some(Call::new(&format!("match.{}", wire.kind)).arg(&wire.target));
        }
        if let Some(wait) = self.settings.syndic_wait {
            query.patience += wait;
            // A list leaves nobody unknown to wait for.
            query.linger = if wire.kind == "list" { Duration::ZERO } else { wait };
        }
        let id = self.open_query(query);
        self.put_question(id, wire, ping);
        Ok(id)
    }

    /// Runs `call` on `minions`, and gives up on them once none has answered for `patience`.
    pub fn ask(&mut self, minions: &[MinionId], call: Call, patience: Duration) -> QueryId {
        self.ask_for(Purpose::Ask, minions, call, patience)
    }

    /// Before a retry: pings, and asks each minion without a return whether it still runs the job. One that does, or
    /// whose return turns up in the job cache, is left out of the answers.
    pub fn resolve_retry(&mut self, run_id: RunId, minions: &[MinionId]) -> QueryId {
        let mut groups: BTreeMap<Option<Jid>, Vec<MinionId>> = BTreeMap::new();
        for minion in minions {
            let slot = self.runs.get(run_id).and_then(|run| run.slots.get(minion));
            let unreturned = slot.filter(|slot| !slot.returned).and_then(|slot| slot.jid.clone());
            groups.entry(unreturned).or_default().push(minion.clone());
        }
        let mut query = self.query_for(Purpose::Retry(run_id), self.settings.timeout);
        query.expected.extend(minions.iter().cloned());
        let id = self.open_query(query);
        for (jid, minions) in groups {
            let call = jid.map_or_else(|| Call::new("test.ping"), |jid| Call::new(FIND_JOB).arg(&jid));
            self.put_question(id, WireTarget::list(&minions), call);
        }
        id
    }

    pub fn query(&self, id: QueryId) -> Option<&Query> {
        self.queries.get(&id)
    }

    /// Ends a query, done or not.
    pub fn take_query(&mut self, id: QueryId) -> Option<Query> {
        self.queries.remove(&id)
    }

    pub(super) fn check_health(&mut self, run: RunId, words: &[String], minions: Vec<MinionId>) {
        let Some((function, arguments)) = words.split_first() else { return };
        let patience = self.settings.timeout + self.settings.gather_timeout;
        self.ask_for(Purpose::Health(run), &minions, args::parse(function, arguments), patience);
    }

    pub(super) fn query_published(&mut self, id: QueryId, jid: &Jid, sent: Sent) {
        let Some(query) = self.queries.get_mut(&id) else { return };
        query.awaiting_master = query.awaiting_master.saturating_sub(1);
        if query.match_jid.as_ref() == Some(jid) {
            return;
        }
        query.last_news = self.now;
        let unpinged = std::mem::take(&mut query.unpinged);
        match sent {
            Sent::Accepted { jid: Some(given), minions, missing } => {
                query.keyless.extend(missing.iter().filter(|_| self.settings.syndic_wait.is_none()).cloned());
                query.expected.extend(minions.into_iter().chain(missing).filter(|id| !query.relays.contains(id)));
                if given != *jid {
                    query.jids.push(given.clone());
                    query.missed_events = true;
                    self.runs.own(&given, Owner::Query(id));
                    self.read_job(&given);
                }
            }
            Sent::Accepted { jid: None, .. } if query.jids.len() == 1 => {
                (query.patience, query.match_call) = (Duration::ZERO, None);
            }
            Sent::Accepted { .. } => {}
            Sent::Refused(_) if !unpinged.is_empty() => {
                query.unpinged = unpinged;
                query.expected.clear();
            }
            Sent::Refused(why) | Sent::Unreachable(why) | Sent::Unknown(why) => query.error = Some(why),
        }
    }

    /// A lower master has said whom it expects to answer.
    pub(super) fn query_relayed(&mut self, id: QueryId, jid: &Jid, syndic: Option<&str>, behind: Vec<MinionId>) {
        let open = |query: &&mut Query| !query.is_done() && !query.linger.is_zero();
        let Some(query) = self.queries.get_mut(&id).filter(open) else { return };
        if query.match_jid.as_ref() != Some(jid) {
            query.expected.extend(behind);
            query.last_news = self.now;
        }
        if let Some(syndic) = syndic.filter(|id| !query.answers.contains_key(*id)) {
            query.expected.remove(syndic);
            query.relays.insert(MinionId::new(syndic));
        }
    }

    pub(super) fn query_answered(&mut self, id: QueryId, jid: &str, answer: &Return) {
        let Some(query) = self.queries.get_mut(&id).filter(|query| !query.is_done()) else { return };
        if query.answers.contains_key(&answer.minion) {
            return;
        }
        if query.match_jid.as_deref() == Some(jid) {
            match answer.value.value().as_bool() {
                Some(true) if query.expected.contains(&answer.minion) => {}
                Some(false) => {
                    query.expected.remove(&answer.minion);
                    return;
                }
                _ => return,
            }
        }
        // Only a target that the minions match for themselves can bring in one that we did not name.
        if query.linger.is_zero() && query.awaiting_master == 0 && !query.expected.contains(&answer.minion) {
            return;
        }
        query.last_news = self.now;
        query.expected.insert(answer.minion.clone());
        let value = answer.value.value().to_data();
        query.answers.insert(answer.minion.clone(), Return { value, ..answer.clone() });
    }

    pub(super) fn settle_queries(&mut self) {
        let open = self.queries.iter().filter(|(_, query)| !query.is_done());
        for id in open.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.settle_query(id);
        }
    }

    fn settle_query(&mut self, id: QueryId) {
        let Some(query) = self.queries.get_mut(&id) else { return };
        if let Link::Lost { since, why } = &self.link {
            if matches!(query.purpose, Purpose::Health(_)) || elapsed(*since, self.now) < query.patience {
                (query.last_news, query.missed_events) = (self.now, true);
                return;
            }
            query.error = Some(format!("lost the master: {why}"));
        }
        if query.error.is_some() {
            return self.finish_query(id);
        }
        let quiet = elapsed(query.last_news, self.now);
        if query.stage == Stage::Asking && query.awaiting_master == 0 {
            let all_in = query.answers.len() + query.keyless.len() >= query.expected.len()
                && query.waiting().all(|minion| query.keyless.contains(minion));
            if !all_in
                && quiet >= STRAGGLING
                && let Some(call) = query.match_call.take()
            {
                // A syndic with no match behind it says nothing. It shows that it is up by passing on a wider job.
                let wider =
                    self.settings.syndic_wait.is_some() && query.waiting().any(|id| may_be_syndic(self.fleet.get(id)));
                let stragglers = if wider { everyone() } else { WireTarget::list(&query.silent()) };
                let jid = self.put_question(id, stragglers, call);
                self.queries.entry(id).and_modify(|query| query.match_jid = Some(jid));
                return;
            }
            let only_muted = || query.waiting().all(|minion| self.fleet.mute(minion, self.now).is_some());
            let given_up = quiet >= query.patience || quiet >= STRAGGLING && only_muted();
            if !(all_in || given_up) || elapsed(query.sent, self.now) < query.linger {
                return;
            }
            query.stage = Stage::ReadingCache;
            let (purpose, jids) = (query.purpose, query.jids.clone());
            if query.missed_events && !all_in {
                jids.iter().for_each(|jid| self.read_job(jid));
            }
            if let Purpose::Retry(run) = purpose {
                self.read_unreturned(run);
            }
        }
        let Some(query) = self.queries.get(&id).filter(|query| query.stage == Stage::ReadingCache) else {
            return;
        };
        let retried = if let Purpose::Retry(run) = query.purpose { self.runs.get(run) } else { None };
        let mut jids = query.jids.iter().chain(retried.into_iter().flat_map(|run| &run.jids));
        if !jids.any(|jid| self.reading.contains_key(jid)) {
            self.finish_query(id);
        }
    }

    fn finish_query(&mut self, id: QueryId) {
        let Some(query) = self.queries.get_mut(&id) else { return };
        query.stage = Stage::Done;
        if query.error.is_none() {
            query.waiting().for_each(|minion| self.fleet.missed(minion, query.sent));
        }
        match query.purpose {
            Purpose::Ask => {}
            Purpose::Retry(run) => {
                let still_bad =
                    |id: &MinionId| self.runs.get(run).and_then(|run| run.phase(id)).is_some_and(Phase::is_bad);
                query.expected.retain(still_bad);
                query.answers.retain(|minion, _| still_bad(minion));
            }
            Purpose::Health(run) => return self.judge_health(id, run),
        }
        self.notices.push(Notice::QueryDone(id));
    }

    fn judge_health(&mut self, id: QueryId, run: RunId) {
        let (Some(query), Some(run)) = (self.queries.remove(&id), self.runs.wake(run)) else { return };
        let mut results = Results::new(Expect::Function);
        let mut passes = |answer: &Return| {
            let value = answer.value.value();
            // `service.status` with a glob, for one, answers with a map of booleans.
            let any_false =
                value.as_bool() == Some(false) || value.entries().any(|(_, up)| up.as_bool() == Some(false));
            !any_false && results.record(answer).iter().all(|(_, status)| status.is_good())
        };
        let expected = query.expected.iter().filter(|minion| !query.answers.get(*minion).is_some_and(&mut passes));
        let unhealthy: Vec<&str> = expected.map(|minion| &**minion).collect();
        if !unhealthy.is_empty() {
            let why = query.error.map(|why| format!(" ({why})")).unwrap_or_default();
            run.note(format!("The health check did not pass on {}{why}.", unhealthy.join(", ")));
        }
        run.rollout.iter_mut().for_each(|rollout| rollout.health_checked(unhealthy.len()));
    }

    fn ask_for(&mut self, purpose: Purpose, minions: &[MinionId], call: Call, patience: Duration) -> QueryId {
        let mut query = self.query_for(purpose, patience);
        query.expected.extend(minions.iter().cloned());
        let id = self.open_query(query);
        if !minions.is_empty() {
            self.put_question(id, WireTarget::list(minions), call);
        }
        id
    }

    fn query_for(&self, purpose: Purpose, patience: Duration) -> Query {
        Query {
            purpose,
            stage: Stage::Asking,
            jids: Vec::new(),
            awaiting_master: 0,
            expected: BTreeSet::new(),
            keyless: BTreeSet::new(),
            answers: BTreeMap::new(),
            error: None,
            unpinged: Vec::new(),
            match_call: None,
            match_jid: None,
            relays: BTreeSet::new(),
            sent: self.now,
            last_news: self.now,
            patience,
            linger: Duration::ZERO,
            missed_events: self.link != Link::Live,
        }
    }

    fn open_query(&mut self, query: Query) -> QueryId {
        self.queries_made += 1;
        let id = QueryId(self.queries_made);
        self.queries.insert(id, query);
        id
    }

    fn put_question(&mut self, id: QueryId, target: WireTarget, call: Call) -> Jid {
        let jid = self.new_jid();
        self.runs.own(&jid, Owner::Query(id));
        if let Some(query) = self.queries.get_mut(&id) {
            query.jids.push(jid.clone());
            query.awaiting_master += 1;
        }
        self.effects.push(Effect::Publish(Order { jid: jid.clone(), target, call, journal: None }));
        jid
    }
}
