//! A query to several masters is a job on each. One that fails or is lost costs only the minions that no other has.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::cleared::ClearedCall;
use crate::engine::fleet::{Audience, Fleet, Routes};
use crate::salt::members::MemberSet;
use crate::salt::target::{Matcher, TargetError, Verdict, WireTarget};
use crate::salt::{Jid, MinionId};

/// One job of a query.
pub(super) struct Question {
    pub member: Option<usize>,
    pub target: WireTarget,
    pub call: ClearedCall,
}

impl Question {
    pub fn to_each(audiences: Vec<Audience>, call: &ClearedCall) -> Vec<Self> {
        let mut questions = Vec::new();
        for (member, minions) in audiences {
            if !minions.is_empty() {
                questions.push(Self { member, target: WireTarget::list(&minions), call: call.clone() });
            }
        }
        questions
    }

    pub fn to_expression(target: &WireTarget, call: &ClearedCall, routes: &Routes) -> Vec<Self> {
        let question = |member| Self { member, target: target.clone(), call: call.clone() };
        routes.of_expression().into_iter().map(question).collect()
    }
}

/// It stays empty with a single master.
#[derive(Debug, Default)]
pub(super) struct MemberQuestions {
    /// A job has no member where none holds the keys of its minions.
    jobs: BTreeMap<Jid, Option<usize>>,
    /// The jobs that the master has yet to take, and those that it did not.
    pending: BTreeSet<Jid>,
    failed: BTreeSet<Jid>,
    /// The minions that the target may mean, by the grains that we hold. A member that is away cannot say.
    candidates: Vec<MinionId>,
    /// Each minion's first answer, with the member that it came through.
    answers: Vec<(MinionId, usize)>,
    /// The members that can give no more answers, as of the last look.
    gone: Option<MemberSet>,
}

impl MemberQuestions {
    pub fn may_match(&mut self, matcher: &Matcher, fleet: &Fleet) {
        if fleet.routes.membership.has_members() {
            let possible = fleet.minions().iter().filter(|minion| minion.matched_by(matcher) != Verdict::No);
            self.candidates = possible.map(|minion| minion.id.clone()).collect();
        }
    }

    pub fn note_put(&mut self, jid: &Jid, member: Option<usize>) {
        self.jobs.insert(jid.clone(), member);
        self.pending.insert(jid.clone());
    }

    /// `given` is the id that the master gave the job.
    pub fn note_taken(&mut self, jid: &Jid, given: &Jid) {
        self.pending.remove(jid);
        self.jobs.insert(given.clone(), self.member_of(jid));
    }

    /// Tells whether every member that was asked has failed.
    pub fn note_failed(&mut self, jid: &Jid) -> bool {
        self.pending.remove(jid);
        self.failed.insert(jid.clone());
        let mut through_members = self.jobs.iter().filter(|(_, member)| member.is_some()).peekable();
        through_members.peek().is_some() && through_members.all(|(jid, _)| self.failed.contains(jid))
    }

    /// Whether this job's failure is news. It is none that a member which is lost takes no job.
    pub fn is_unexplained(&self, jid: &Jid, routes: &Routes) -> bool {
        self.member_of(jid).is_some_and(|member| routes.lost_since(member).is_none())
    }

    pub fn note_answer(&mut self, jid: &str, minion: &MinionId) {
        if let Some(member) = self.member_of(jid) {
            self.answers.push((minion.clone(), member));
        }
    }

    /// Whether each master has said whom it expects. One that is gone is not waited for.
    pub fn has_all_answered(&self, awaited: usize) -> bool {
        let gone = self.gone.unwrap_or_default();
        awaited <= self.pending.iter().filter_map(|jid| self.member_of(jid)).filter(|it| gone.contains(*it)).count()
    }

    /// Tells `routes` where the minions answered. Gives those that nobody is left to ask, whenever they become more.
    pub fn settle(&mut self, routes: &mut Routes, expected: &BTreeSet<MinionId>) -> Vec<MinionId> {
        if !routes.membership.has_members() {
            return Vec::new();
        }
        for (minion, member) in self.answers.drain(..) {
            routes.note_answer(minion, member);
        }
        let mut gone = routes.membership.chosen().without(routes.live());
        let failed = self.failed.iter().filter_map(|jid| self.member_of(jid));
        for member in failed.chain(self.gone.unwrap_or_default().iter()) {
            gone.insert(member);
        }
        if self.gone.replace(gone) == Some(gone) {
            return Vec::new();
        }
        let is_cut_off = |minion: &&MinionId| routes.holders(minion).without(gone).is_empty();
        let of_gone = self.candidates.iter().filter(|minion| !routes.holders(minion).is_empty());
        expected.iter().chain(of_gone).filter(is_cut_off).cloned().collect()
    }

    fn member_of(&self, jid: &str) -> Option<usize> {
        self.jobs.get(jid).copied().flatten()
    }
}

/// The minions that a target means, where that cannot go to the members as it is: an id may be that of two machines,
/// and Salt knows no `ID@MEMBER`. `kind` is the target's on the wire.
pub(super) fn named_on_members(
    matcher: &Matcher,
    kind: &str,
    fleet: &Fleet,
) -> Result<Option<Vec<MinionId>>, TargetError> {
    let membership = &fleet.routes.membership;
    if !membership.has_members() {
        return Ok(None);
    }
    if !membership.unlisted().is_empty() {
        let names = membership.named(membership.unlisted()).join(", ");
        return Err(TargetError(format!(
            "the minions of {names} have never been listed, so the target cannot be told; reach it, or choose the others with --member"
        )));
    }
    if kind != "list" && !matcher.names_any(|id| membership.is_qualified(id)) {
        return Ok(None);
    }
    if !matcher.needs_only_ids() {
        return Err(TargetError("ID@MEMBER goes only with globs and lists; --member narrows any target".to_owned()));
    }
    let matched = fleet.minions().iter().filter(|minion| minion.matched_by(matcher) == Verdict::Yes);
    let mut minions: BTreeSet<MinionId> = matched.map(|minion| minion.id.clone()).collect();
    let known: BTreeSet<&str> = minions.iter().map(|name| membership.salt_id(name)).collect();
    let strangers = Vec::from_iter(matcher.named_ids().into_iter().filter(|id| !known.contains(id)));
    minions.extend(strangers.into_iter().map(MinionId::new));
    Ok(Some(minions.into_iter().collect()))
}
