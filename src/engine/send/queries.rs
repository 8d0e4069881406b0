//! Short questions to minions, whose answers decide something and are not shown as a run: pings and health checks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::member_questions::{MemberQuestions, Question, named_on_members};
use super::shared::{SharedParts, is_unknown_minion};
use crate::engine::cleared::ClearedCall;
use crate::engine::fleet::{Minion, Routes};
use crate::engine::ids::{QueryId, RunId};
use crate::engine::link::Link;
use crate::engine::phase::Phase;
use crate::engine::runs::held::Owner;
use crate::engine::time::elapsed;
use crate::engine::twins;
use crate::engine::uplink::{Notice, Sent};
use crate::salt::target::{Target, TargetError, Verdict, WireTarget};
use crate::salt::{Call, Client, Data, Jid, MinionId, Return};

/// The master names the minions to expect from its cache. Others that match by now get this long to answer too.
const LINGER: Duration = Duration::from_millis(250);
const STRAGGLING: Duration = Duration::from_secs(1);

/// Whom the operator means.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Aim {
    Expression(Target),
    Minions(Vec<MinionId>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum QueryPurpose {
    Ask,
    Retry(RunId),
    /// A rollout's check collects the answers itself, and outlasts a lost master.
    Rollout,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum QueryStage {
    Asking,
    ReadingCache,
    Done,
}

#[derive(Debug)]
pub struct Query {
    purpose: QueryPurpose,
    stage: QueryStage,
    jids: Vec<Jid>,
    awaiting_master: usize,
    pub expected: BTreeSet<MinionId>,
    /// Those that the master has no key for, or that no member could ask. They are not worth waiting for.
    unasked: BTreeSet<MinionId>,
    pub answers: BTreeMap<MinionId, Return>,
    /// Why the question could not be put.
    pub error: Option<String>,
    /// Whom to take on trust if this user may not ping: the ids that the target names by itself.
    unpinged: Vec<MinionId>,
    /// For minions that the master expects but that stay quiet, a call that tells a silent one from a non-match.
    match_call: Option<ClearedCall>,
    match_jids: Vec<Jid>,
    /// Syndics that passed the question on, and are no minions themselves.
    relays: BTreeSet<MinionId>,
    members: MemberQuestions,
    sent: Timestamp,
    last_news: Timestamp,
    patience: Duration,
    linger: Duration,
    /// Answers may have passed us by, so look in the job cache before calling anyone silent.
    missed_events: bool,
}

impl Query {
    fn new(shared: &SharedParts, purpose: QueryPurpose, patience: Duration) -> Self {
        Self {
            purpose,
            stage: QueryStage::Asking,
            jids: Vec::new(),
            awaiting_master: 0,
            expected: BTreeSet::new(),
            unasked: BTreeSet::new(),
            answers: BTreeMap::new(),
            error: None,
            unpinged: Vec::new(),
            match_call: None,
            match_jids: Vec::new(),
            relays: BTreeSet::new(),
            members: MemberQuestions::default(),
            sent: shared.now(),
            last_news: shared.now(),
            patience,
            linger: Duration::ZERO,
            missed_events: shared.uplink.link != Link::Live,
        }
    }

    pub fn is_done(&self) -> bool {
        self.stage == QueryStage::Done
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

    fn put_question(&mut self, shared: &mut SharedParts, id: QueryId, question: Question) -> Jid {
        let Question { member, target, call } = question;
        let jid = shared.uplink.publish(member, target, call);
        shared.runs.own(&jid, Owner::Query(id));
        self.members.note_put(&jid, member);
        self.jids.push(jid.clone());
        self.awaiting_master += 1;
        jid
    }

    /// Takes where the minions answered, and gives up on those that no member is left to ask.
    fn follow_members(&mut self, routes: &mut Routes) {
        for minion in self.members.settle(routes, &self.expected) {
            if !self.answers.contains_key(&minion) {
                self.expected.insert(minion.clone());
                self.unasked.insert(minion);
            }
        }
    }

    /// Moves on as far as time and the answers allow, and says whether it is over.
    fn advance(&mut self, shared: &mut SharedParts, id: QueryId) -> bool {
        if let Link::Lost { since, why } = &shared.uplink.link {
            if self.purpose == QueryPurpose::Rollout || elapsed(*since, shared.now()) < self.patience {
                self.last_news = shared.now();
                self.missed_events = true;
                return false;
            }
            self.error = Some(format!("lost the master: {why}"));
        }
        self.follow_members(&mut shared.fleet.routes);
        if self.error.is_some() {
            return true;
        }
        if self.stage == QueryStage::Asking && self.members.has_all_answered(self.awaiting_master) {
            self.await_answers(shared, id);
        }
        let retried = if let QueryPurpose::Retry(run) = self.purpose { shared.runs.get(run) } else { None };
        let mut jids = self.jids.iter().chain(retried.into_iter().flat_map(|run| &run.jids));
        self.stage == QueryStage::ReadingCache && !jids.any(|jid| shared.uplink.is_reading(jid))
    }

    fn await_answers(&mut self, shared: &mut SharedParts, id: QueryId) {
        let now = shared.now();
        let quiet = elapsed(self.last_news, shared.now());
        let all_in = self.answers.len() + self.unasked.len() >= self.expected.len()
            && self.waiting().all(|minion| self.unasked.contains(minion));
        if let Some(call) = self.match_call.take_if(|_| !all_in && quiet >= STRAGGLING) {
            // A syndic with no match behind it says nothing. It shows that it is up by passing on a wider job.
            let may_be_syndic = |id: &MinionId| shared.fleet.get(id).is_none_or(Minion::may_be_syndic);
            let wider = shared.settings.syndic_wait.is_some() && self.waiting().any(may_be_syndic);
            let mut stragglers = self.silent();
            stragglers.retain(|minion| !self.unasked.contains(minion));
            let routes = &shared.fleet.routes;
            let questions = if wider {
                Question::to_expression(&everyone(), &call, routes)
            } else {
                Question::to_each(routes.every_way(stragglers), &call)
            };
            for question in questions {
                let jid = self.put_question(shared, id, question);
                self.match_jids.push(jid);
            }
            return;
        }
        let only_muted = || self.waiting().all(|minion| shared.fleet.mute(minion, now).is_some());
        let given_up = quiet >= self.patience || quiet >= STRAGGLING && only_muted();
        if !(all_in || given_up) || elapsed(self.sent, now) < self.linger {
            return;
        }
        self.stage = QueryStage::ReadingCache;
        if self.missed_events && !all_in {
            for jid in &self.jids {
                shared.uplink.read_job(jid);
            }
        }
        if let QueryPurpose::Retry(run) = self.purpose {
            shared.read_unreturned(run);
        }
    }

    fn finish(&mut self, shared: &mut SharedParts, id: QueryId) {
        self.stage = QueryStage::Done;
        if self.error.is_none() {
            for minion in self.waiting() {
                shared.fleet.missed(minion, self.sent);
            }
        }
        if let QueryPurpose::Retry(run) = self.purpose {
            let still_bad =
                |id: &MinionId| shared.runs.get(run).and_then(|run| run.phase(id)).is_some_and(Phase::is_bad);
            self.expected.retain(still_bad);
            self.answers.retain(|minion, _| still_bad(minion));
        }
        if self.purpose != QueryPurpose::Rollout {
            shared.uplink.notices.push(Notice::QueryDone(id));
        }
    }
}

#[derive(Debug, Default)]
pub(in crate::engine) struct Queries {
    held: BTreeMap<QueryId, Query>,
    made: u64,
}

impl Queries {
    /// Pings to learn exactly who is meant and who of them is there.
    pub fn resolve(&mut self, shared: &mut SharedParts, aim: &Aim) -> Result<QueryId, TargetError> {
        let settings = shared.settings;
        let mut query = Query::new(shared, QueryPurpose::Ask, settings.timeout);
        let target = match aim {
            Aim::Expression(target) => target,
            Aim::Minions(minions) => {
                query.unpinged.clone_from(minions);
                return Ok(self.find(shared, query, minions, ClearedCall::ping()));
            }
        };
        let matcher = target.compile(&settings.nodegroups)?;
        let wire = target.to_wire(&settings.nodegroups)?;
        if let Some(minions) = named_on_members(&matcher, wire.kind, shared.fleet)? {
            return self.resolve(shared, &Aim::Minions(minions));
        }
        query.members.may_match(&matcher, shared.fleet);
        query.expected.extend(matcher.named_ids().into_iter().map(MinionId::new));
        // With no keys to match it against, a glob without wildcards still names one minion.
        if shared.fleet.keys_hidden.is_some() && wire.kind == "glob" && !target.expression.contains(['*', '?', '[']) {
            query.expected.insert(MinionId::new(wire.target.value().text()));
        }
        if matcher.needs_only_ids() {
            let known = shared.fleet.minions().iter().filter(|minion| minion.matched_by(&matcher) == Verdict::Yes);
            query.expected.extend(known.map(|minion| minion.id.clone()));
            query.unpinged = query.expected.iter().cloned().collect();
        } else {
            let match_call = Call::new(&format!("match.{}", wire.kind)).arg(&wire.target);
            query.linger = LINGER;
            query.match_call = ClearedCall::reading(Client::Minions, &match_call).ok();
        }
        if let Some(wait) = settings.syndic_wait {
            query.patience += wait;
            // A list leaves nobody unknown to wait for.
            query.linger = if wire.kind == "list" { Duration::ZERO } else { wait };
        }
        let questions = Question::to_expression(&wire, &ClearedCall::ping(), &shared.fleet.routes);
        Ok(self.open(shared, query, questions))
    }

    /// Runs `call` on `minions`, and gives up on them once none has answered for `patience`.
    pub fn ask(
        &mut self,
        shared: &mut SharedParts,
        minions: &[MinionId],
        call: ClearedCall,
        patience: Duration,
    ) -> QueryId {
        let query = Query::new(shared, QueryPurpose::Ask, patience);
        self.open_for(shared, query, minions, call)
    }

    /// For a health check or a plan's check. `slack` is added to the usual patience.
    pub fn ask_for_rollout(
        &mut self,
        shared: &mut SharedParts,
        minions: &[MinionId],
        call: ClearedCall,
        slack: Duration,
    ) -> QueryId {
        let patience = (shared.settings.timeout + shared.settings.gather_timeout).saturating_add(slack);
        let query = Query::new(shared, QueryPurpose::Rollout, patience);
        self.open_for(shared, query, minions, call)
    }

    /// For a call that only reads, to minions that may have come back on another member than they had.
    pub fn find_for_rollout(&mut self, shared: &mut SharedParts, minions: &[MinionId], call: ClearedCall) -> QueryId {
        let query = Query::new(shared, QueryPurpose::Rollout, shared.settings.timeout + shared.settings.gather_timeout);
        self.find(shared, query, minions, call)
    }

    /// Before a retry, this pings, and asks each minion without a return whether it still runs the job. One that does,
    /// or whose return turns up in the job cache, is left out of the answers.
    pub fn resolve_retry(&mut self, shared: &mut SharedParts, run: RunId, minions: &[MinionId]) -> QueryId {
        let minions: BTreeSet<MinionId> = minions.iter().map(|row| twins::real_id(row)).collect();
        let mut groups: BTreeMap<Option<Jid>, Vec<MinionId>> = BTreeMap::new();
        for minion in &minions {
            let slot = shared.runs.get(run).and_then(|run| run.slots.get(minion));
            let unreturned = slot.filter(|slot| !slot.returned).and_then(|slot| slot.jid.clone());
            groups.entry(unreturned).or_default().push(minion.clone());
        }
        let mut query = Query::new(shared, QueryPurpose::Retry(run), shared.settings.timeout);
        query.expected.extend(minions.iter().cloned());
        let mut questions = Vec::new();
        for (jid, minions) in groups {
            let call = jid.as_ref().map_or_else(ClearedCall::ping, ClearedCall::find_job);
            questions.extend(Question::to_each(shared.fleet.routes.every_way(minions), &call));
        }
        self.open(shared, query, questions)
    }

    pub fn get(&self, id: QueryId) -> Option<&Query> {
        self.held.get(&id)
    }

    /// Ends a query, done or not.
    pub fn take(&mut self, id: QueryId) -> Option<Query> {
        self.held.remove(&id)
    }

    /// The jobs of the queries that are not done.
    pub fn open_jids(&self) -> impl Iterator<Item = &Jid> {
        self.held.values().filter(|query| !query.is_done()).flat_map(|query| &query.jids)
    }

    pub fn any_open(&self) -> bool {
        self.held.values().any(|query| !query.is_done())
    }

    /// Answers may have passed us by, so the job cache is read before anyone is called silent.
    pub fn missed_events(&mut self) {
        for query in self.held.values_mut() {
            query.missed_events = true;
        }
    }

    pub fn on_published(&mut self, shared: &mut SharedParts, id: QueryId, jid: &Jid, sent: Sent) {
        let Some(query) = self.held.get_mut(&id) else { return };
        query.awaiting_master = query.awaiting_master.saturating_sub(1);
        if query.match_jids.contains(jid) {
            query.members.note_taken(jid, jid);
            return;
        }
        query.last_news = shared.now();
        let unpinged = std::mem::take(&mut query.unpinged);
        let has_members = shared.fleet.routes.membership.has_members();
        match sent {
            Sent::Refused(why) | Sent::Unreachable(why) | Sent::Unknown(why) if has_members => {
                if query.members.note_failed(jid) {
                    query.error = Some(why);
                } else if query.members.is_unexplained(jid, &shared.fleet.routes) {
                    shared.uplink.notices.push(Notice::Problem(why));
                }
            }
            Sent::Accepted { jid: Some(given), minions, missing } => {
                query.members.note_taken(jid, &given);
                // Whatever the master expects an answer from, and holds no key for, is a resource.
                for id in &minions {
                    if is_unknown_minion(shared.settings, shared.fleet, id) {
                        shared.fleet.add_resource(id);
                    }
                }
                if shared.settings.syndic_wait.is_none() {
                    query.unasked.extend(missing.iter().cloned());
                }
                query.expected.extend(minions.into_iter().chain(missing).filter(|id| !query.relays.contains(id)));
                if given != *jid {
                    query.jids.push(given.clone());
                    query.missed_events = true;
                    shared.runs.own(&given, Owner::Query(id));
                    shared.uplink.read_job(&given);
                }
            }
            Sent::Accepted { jid: None, .. } if query.jids.len() == 1 => {
                query.members.note_taken(jid, jid);
                query.patience = Duration::ZERO;
                query.match_call = None;
            }
            Sent::Accepted { .. } => query.members.note_taken(jid, jid),
            Sent::Refused(_) if !unpinged.is_empty() => {
                query.unpinged = unpinged;
                query.expected.clear();
            }
            Sent::Refused(why) | Sent::Unreachable(why) | Sent::Unknown(why) => query.error = Some(why),
        }
    }

    /// A lower master has said whom it expects to answer.
    pub fn on_relayed(&mut self, id: QueryId, jid: &Jid, syndic: Option<&str>, behind: Vec<MinionId>, now: Timestamp) {
        let open = |query: &&mut Query| !query.is_done() && !query.linger.is_zero();
        let Some(query) = self.held.get_mut(&id).filter(open) else { return };
        if !query.match_jids.contains(jid) {
            query.expected.extend(behind);
            query.last_news = now;
        }
        if let Some(syndic) = syndic.filter(|id| !query.answers.contains_key(*id)) {
            query.expected.remove(syndic);
            query.relays.insert(MinionId::new(syndic));
        }
    }

    pub fn on_answer(&mut self, id: QueryId, jid: &str, answer: &Return, now: Timestamp) {
        let Some(query) = self.held.get_mut(&id).filter(|query| !query.is_done()) else { return };
        if query.answers.contains_key(&answer.minion) {
            return;
        }
        if query.match_jids.iter().any(|asked| **asked == *jid) {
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
        query.last_news = now;
        query.expected.insert(answer.minion.clone());
        query.members.note_answer(jid, &answer.minion);
        let value = answer.value.value().to_data();
        query.answers.insert(answer.minion.clone(), Return { value, ..answer.clone() });
    }

    pub fn settle(&mut self, shared: &mut SharedParts) {
        for (id, query) in self.held.iter_mut().filter(|(_, query)| !query.is_done()) {
            if query.advance(shared, *id) {
                query.finish(shared, *id);
            }
        }
    }

    /// Asks each minion once. A call that only reads may go every way to a minion whose way is not known.
    fn open_for(
        &mut self,
        shared: &mut SharedParts,
        mut query: Query,
        minions: &[MinionId],
        call: ClearedCall,
    ) -> QueryId {
        query.expected.extend(minions.iter().cloned());
        let routes = &shared.fleet.routes;
        let may_repeat = call.only_reads(Client::Minions);
        let (once, sought) = minions.iter().cloned().partition(|minion| !may_repeat || routes.is_known(minion));
        let questions = Question::to_each([routes.once_each(once), routes.every_way(sought)].concat(), &call);
        self.open(shared, query, questions)
    }

    /// Asks through every member that may reach a minion, and so learns which one does.
    fn find(&mut self, shared: &mut SharedParts, mut query: Query, minions: &[MinionId], call: ClearedCall) -> QueryId {
        query.expected.extend(minions.iter().cloned());
        let questions = Question::to_each(shared.fleet.routes.every_way(minions.to_vec()), &call);
        self.open(shared, query, questions)
    }

    fn open(&mut self, shared: &mut SharedParts, mut query: Query, questions: Vec<Question>) -> QueryId {
        self.made += 1;
        let id = QueryId(self.made);
        for question in questions {
            query.put_question(shared, id, question);
        }
        self.held.insert(id, query);
        id
    }
}

pub fn everyone() -> WireTarget {
    WireTarget { target: Data::of("*"), kind: "glob" }
}
