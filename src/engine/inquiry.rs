//! Short questions to minions, whose answers decide something and are not shown as a run: pings and health checks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::dispatch::{Order, Sent};
use super::errand::FIND_JOB;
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
pub struct InquiryId(u64);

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
pub struct Inquiry {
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

impl Inquiry {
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
    pub fn resolve(&mut self, aim: &Aim) -> Result<InquiryId, TargetError> {
        let ping = Call::new("test.ping");
        let target = match aim {
            Aim::Expression(target) => target,
            Aim::Minions(minions) => {
                let id = self.ask(minions, ping, self.settings.timeout);
                self.inquiries.entry(id).and_modify(|inquiry| inquiry.unpinged.clone_from(minions));
                return Ok(id);
            }
        };
        let matcher = target.compile(&self.settings.nodegroups)?;
        let wire = target.to_wire(&self.settings.nodegroups)?;
        let mut inquiry = self.inquiry_for(Purpose::Ask, self.settings.timeout);
        inquiry.expected.extend(matcher.named_ids().into_iter().map(MinionId::new));
        // With no keys to match it against, a glob without wildcards still names one minion.
        if self.fleet.keys_hidden.is_some() && wire.kind == "glob" && !target.expression.contains(['*', '?', '[']) {
            inquiry.expected.insert(MinionId::new(wire.target.value().text()));
        }
        if matcher.needs_only_ids() {
            let known = self.fleet.minions().iter().filter(|minion| matcher.matches(minion.subject()) == Verdict::Yes);
            inquiry.expected.extend(known.map(|minion| minion.id.clone()));
            inquiry.unpinged = inquiry.expected.iter().cloned().collect();
        } else {
            inquiry.linger = LINGER;
            inquiry.match_call = Some(Call::new(&format!("match.{}", wire.kind)).arg(&wire.target));
        }
        if let Some(wait) = self.settings.syndic_wait {
            inquiry.patience += wait;
            // A list leaves nobody unknown to wait for.
            inquiry.linger = if wire.kind == "list" { Duration::ZERO } else { wait };
        }
        let id = self.open_inquiry(inquiry);
        self.put_question(id, wire, ping);
        Ok(id)
    }

    /// Runs `call` on `minions`, and gives up on them once none has answered for `patience`.
    pub fn ask(&mut self, minions: &[MinionId], call: Call, patience: Duration) -> InquiryId {
        self.ask_for(Purpose::Ask, minions, call, patience)
    }

    /// Before a retry: pings, and asks each minion without a return whether it still runs the job. One that does, or
    /// whose return turns up in the job cache, is left out of the answers.
    pub fn resolve_retry(&mut self, run_id: RunId, minions: &[MinionId]) -> InquiryId {
        let mut groups: BTreeMap<Option<Jid>, Vec<MinionId>> = BTreeMap::new();
        for minion in minions {
            let slot = self.runs.get(run_id).and_then(|run| run.slots.get(minion));
            let unreturned = slot.filter(|slot| !slot.returned).and_then(|slot| slot.jid.clone());
            groups.entry(unreturned).or_default().push(minion.clone());
        }
        let mut inquiry = self.inquiry_for(Purpose::Retry(run_id), self.settings.timeout);
        inquiry.expected.extend(minions.iter().cloned());
        let id = self.open_inquiry(inquiry);
        for (jid, minions) in groups {
            let call = jid.map_or_else(|| Call::new("test.ping"), |jid| Call::new(FIND_JOB).arg(&jid));
            self.put_question(id, WireTarget::list(&minions), call);
        }
        id
    }

    pub fn inquiry(&self, id: InquiryId) -> Option<&Inquiry> {
        self.inquiries.get(&id)
    }

    /// Ends an inquiry, done or not.
    pub fn take_inquiry(&mut self, id: InquiryId) -> Option<Inquiry> {
        self.inquiries.remove(&id)
    }

    pub(super) fn check_health(&mut self, run: RunId, words: &[String], minions: Vec<MinionId>) {
        let Some((function, arguments)) = words.split_first() else { return };
        let patience = self.settings.timeout + self.settings.gather_timeout;
        self.ask_for(Purpose::Health(run), &minions, args::parse(function, arguments), patience);
    }

    pub(super) fn inquiry_published(&mut self, id: InquiryId, jid: &Jid, sent: Sent) {
        let Some(inquiry) = self.inquiries.get_mut(&id) else { return };
        inquiry.awaiting_master = inquiry.awaiting_master.saturating_sub(1);
        if inquiry.match_jid.as_ref() == Some(jid) {
            return;
        }
        inquiry.last_news = self.now;
        let unpinged = std::mem::take(&mut inquiry.unpinged);
        match sent {
            Sent::Accepted { jid: Some(given), minions, missing } => {
                inquiry.keyless.extend(missing.iter().filter(|_| self.settings.syndic_wait.is_none()).cloned());
                inquiry.expected.extend(minions.into_iter().chain(missing).filter(|id| !inquiry.relays.contains(id)));
                if given != *jid {
                    inquiry.jids.push(given.clone());
                    inquiry.missed_events = true;
                    self.runs.own(&given, Owner::Inquiry(id));
                    self.read_job(&given);
                }
            }
            Sent::Accepted { jid: None, .. } if inquiry.jids.len() == 1 => {
                (inquiry.patience, inquiry.match_call) = (Duration::ZERO, None);
            }
            Sent::Accepted { .. } => {}
            Sent::Refused(_) if !unpinged.is_empty() => {
                inquiry.unpinged = unpinged;
                inquiry.expected.clear();
            }
            Sent::Refused(why) | Sent::Unreachable(why) | Sent::Unknown(why) => inquiry.error = Some(why),
        }
    }

    /// A lower master has said whom it expects to answer.
    pub(super) fn inquiry_relayed(&mut self, id: InquiryId, jid: &Jid, syndic: Option<&str>, behind: Vec<MinionId>) {
        let open = |inquiry: &&mut Inquiry| !inquiry.is_done() && !inquiry.linger.is_zero();
        let Some(inquiry) = self.inquiries.get_mut(&id).filter(open) else { return };
        if inquiry.match_jid.as_ref() != Some(jid) {
            inquiry.expected.extend(behind);
            inquiry.last_news = self.now;
        }
        if let Some(syndic) = syndic.filter(|id| !inquiry.answers.contains_key(*id)) {
            inquiry.expected.remove(syndic);
            inquiry.relays.insert(MinionId::new(syndic));
        }
    }

    pub(super) fn inquiry_answered(&mut self, id: InquiryId, jid: &str, answer: &Return) {
        let Some(inquiry) = self.inquiries.get_mut(&id).filter(|inquiry| !inquiry.is_done()) else { return };
        if inquiry.answers.contains_key(&answer.minion) {
            return;
        }
        if inquiry.match_jid.as_deref() == Some(jid) {
            match answer.value.value().as_bool() {
                Some(true) if inquiry.expected.contains(&answer.minion) => {}
                Some(false) => {
                    inquiry.expected.remove(&answer.minion);
                    return;
                }
                _ => return,
            }
        }
        // Only a target that the minions match for themselves can bring in one that we did not name.
        if inquiry.linger.is_zero() && inquiry.awaiting_master == 0 && !inquiry.expected.contains(&answer.minion) {
            return;
        }
        inquiry.last_news = self.now;
        inquiry.expected.insert(answer.minion.clone());
        let value = answer.value.value().to_data();
        inquiry.answers.insert(answer.minion.clone(), Return { value, ..answer.clone() });
    }

    pub(super) fn settle_inquiries(&mut self) {
        let open = self.inquiries.iter().filter(|(_, inquiry)| !inquiry.is_done());
        for id in open.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.settle_inquiry(id);
        }
    }

    fn settle_inquiry(&mut self, id: InquiryId) {
        let Some(inquiry) = self.inquiries.get_mut(&id) else { return };
        if let Link::Lost { since, why } = &self.link {
            if matches!(inquiry.purpose, Purpose::Health(_)) || elapsed(*since, self.now) < inquiry.patience {
                (inquiry.last_news, inquiry.missed_events) = (self.now, true);
                return;
            }
            inquiry.error = Some(format!("lost the master: {why}"));
        }
        if inquiry.error.is_some() {
            return self.finish_inquiry(id);
        }
        let quiet = elapsed(inquiry.last_news, self.now);
        if inquiry.stage == Stage::Asking && inquiry.awaiting_master == 0 {
            let all_in = inquiry.answers.len() + inquiry.keyless.len() >= inquiry.expected.len()
                && inquiry.waiting().all(|minion| inquiry.keyless.contains(minion));
            if !all_in
                && quiet >= STRAGGLING
                && let Some(call) = inquiry.match_call.take()
            {
                // A syndic with no match behind it says nothing. It shows that it is up by passing on a wider job.
                let wider = self.settings.syndic_wait.is_some()
                    && inquiry.waiting().any(|id| may_be_syndic(self.fleet.get(id)));
                let stragglers = if wider { everyone() } else { WireTarget::list(&inquiry.silent()) };
                let jid = self.put_question(id, stragglers, call);
                self.inquiries.entry(id).and_modify(|inquiry| inquiry.match_jid = Some(jid));
                return;
            }
            let only_muted = || inquiry.waiting().all(|minion| self.fleet.mute(minion, self.now).is_some());
            let given_up = quiet >= inquiry.patience || quiet >= STRAGGLING && only_muted();
            if !(all_in || given_up) || elapsed(inquiry.sent, self.now) < inquiry.linger {
                return;
            }
            inquiry.stage = Stage::ReadingCache;
            let (purpose, jids) = (inquiry.purpose, inquiry.jids.clone());
            if inquiry.missed_events && !all_in {
                jids.iter().for_each(|jid| self.read_job(jid));
            }
            if let Purpose::Retry(run) = purpose {
                self.read_unreturned(run);
            }
        }
        let Some(inquiry) = self.inquiries.get(&id).filter(|inquiry| inquiry.stage == Stage::ReadingCache) else {
            return;
        };
        let retried = if let Purpose::Retry(run) = inquiry.purpose { self.runs.get(run) } else { None };
        let mut jids = inquiry.jids.iter().chain(retried.into_iter().flat_map(|run| &run.jids));
        if !jids.any(|jid| self.reading.contains_key(jid)) {
            self.finish_inquiry(id);
        }
    }

    fn finish_inquiry(&mut self, id: InquiryId) {
        let Some(inquiry) = self.inquiries.get_mut(&id) else { return };
        inquiry.stage = Stage::Done;
        if inquiry.error.is_none() {
            inquiry.waiting().for_each(|minion| self.fleet.missed(minion, inquiry.sent));
        }
        match inquiry.purpose {
            Purpose::Ask => {}
            Purpose::Retry(run) => {
                let still_bad =
                    |id: &MinionId| self.runs.get(run).and_then(|run| run.phase(id)).is_some_and(Phase::is_bad);
                inquiry.expected.retain(still_bad);
                inquiry.answers.retain(|minion, _| still_bad(minion));
            }
            Purpose::Health(run) => return self.judge_health(id, run),
        }
        self.notices.push(Notice::InquiryDone(id));
    }

    fn judge_health(&mut self, id: InquiryId, run: RunId) {
        let (Some(inquiry), Some(run)) = (self.inquiries.remove(&id), self.runs.wake(run)) else { return };
        let mut results = Results::new(Expect::Function);
        let mut passes = |answer: &Return| {
            let value = answer.value.value();
            // `service.status` with a glob, for one, answers with a map of booleans.
            let any_false =
                value.as_bool() == Some(false) || value.entries().any(|(_, up)| up.as_bool() == Some(false));
            !any_false && results.record(answer).iter().all(|(_, status)| status.is_good())
        };
        let expected = inquiry.expected.iter().filter(|minion| !inquiry.answers.get(*minion).is_some_and(&mut passes));
        let unhealthy: Vec<&str> = expected.map(|minion| &**minion).collect();
        if !unhealthy.is_empty() {
            let why = inquiry.error.map(|why| format!(" ({why})")).unwrap_or_default();
            run.note(format!("The health check did not pass on {}{why}.", unhealthy.join(", ")));
        }
        run.rollout.iter_mut().for_each(|rollout| rollout.health_checked(unhealthy.len()));
    }

    fn ask_for(&mut self, purpose: Purpose, minions: &[MinionId], call: Call, patience: Duration) -> InquiryId {
        let mut inquiry = self.inquiry_for(purpose, patience);
        inquiry.expected.extend(minions.iter().cloned());
        let id = self.open_inquiry(inquiry);
        if !minions.is_empty() {
            self.put_question(id, WireTarget::list(minions), call);
        }
        id
    }

    fn inquiry_for(&self, purpose: Purpose, patience: Duration) -> Inquiry {
        Inquiry {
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

    fn open_inquiry(&mut self, inquiry: Inquiry) -> InquiryId {
        self.inquiries_made += 1;
        let id = InquiryId(self.inquiries_made);
        self.inquiries.insert(id, inquiry);
        id
    }

    fn put_question(&mut self, id: InquiryId, target: WireTarget, call: Call) -> Jid {
        let jid = self.new_jid();
        self.runs.own(&jid, Owner::Inquiry(id));
        if let Some(inquiry) = self.inquiries.get_mut(&id) {
            inquiry.jids.push(jid.clone());
            inquiry.awaiting_master += 1;
        }
        self.effects.push(Effect::Publish(Order { jid: jid.clone(), target, call, journal: None }));
        jid
    }
}
