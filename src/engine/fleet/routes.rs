//! Which member of a fleet each minion is reached through. With a single master there is no member to choose.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use crate::engine::link::Link;
use crate::salt::MinionId;
use crate::salt::members::{MemberSet, Membership};

/// Minions that one job goes to, and the member that it goes through.
pub type Audience = (Option<usize>, Vec<MinionId>);

#[derive(Debug, Default)]
pub struct Routes {
    pub membership: Arc<Membership>,
    /// In the order of the members.
    links: Vec<Link>,
    /// When each member was last seen to be lost.
    last_lost: BTreeMap<usize, Timestamp>,
    /// The member through which each minion last answered a question of ours.
    answered_through: HashMap<MinionId, usize>,
}

impl Routes {
    /// The members in view, each with its name and its link.
    pub fn links(&self) -> impl Iterator<Item = (usize, &str, &Link)> {
        let chosen = self.membership.chosen().iter();
        chosen.filter_map(|member| Some((member, &**self.membership.members().get(member)?, self.links.get(member)?)))
    }

    /// The members in view that take jobs.
    pub fn live(&self) -> MemberSet {
        self.links().filter(|(.., link)| !matches!(link, Link::Lost { .. })).map(|(member, ..)| member).collect()
    }

    pub fn lost_since(&self, member: usize) -> Option<Timestamp> {
        match self.links.get(member)? {
            Link::Lost { since, .. } => Some(*since),
            _ => None,
        }
    }

    /// Why the member takes no job now, if it does not.
    pub fn absence(&self, member: usize) -> Option<String> {
        let Link::Lost { why, .. } = self.links.get(member)? else { return None };
        Some(format!("{} is away: {why}", self.membership.members().get(member)?))
    }

    /// Whether the member is lost, or has been at any time since then.
    pub fn was_lost_since(&self, member: usize, time: Timestamp) -> bool {
        self.lost_since(member).is_some() || self.last_lost.get(&member).is_some_and(|lost| *lost >= time)
    }

    /// The members in view that hold its key.
    pub fn holders(&self, minion: &str) -> MemberSet {
        self.membership.holders(minion).among(self.membership.chosen())
    }

    /// The member that a minion is known to be reached through, whether or not that is there now.
    pub fn usual(&self, minion: &str) -> Option<usize> {
        let holders = self.holders(minion);
        let only_holder = holders.first().filter(|_| holders.len() == 1);
        self.answered_through.get(minion).copied().or(only_holder)
    }

    /// Whether a job that must not be lost can go to it now. A member that holds a key may still have no connection.
    pub fn is_known(&self, minion: &str) -> bool {
        !self.membership.has_members() || self.usual(minion).is_some_and(|member| self.lost_since(member).is_none())
    }

    /// Those of these minions that have no known way, and that a member which is there may reach.
    pub fn to_find(&self, minions: &[MinionId]) -> Vec<MinionId> {
        let live = self.live();
        let may_be_found = |minion: &&MinionId| !self.is_known(minion) && !self.holders(minion).among(live).is_empty();
        minions.iter().filter(may_be_found).cloned().collect()
    }

    /// Whether every member that holds its key is lost.
    pub fn is_cut_off(&self, minion: &str) -> bool {
        let holders = self.holders(minion);
        !holders.is_empty() && holders.among(self.live()).is_empty()
    }

    /// Where a rollout that goes member by member has this minion.
    pub fn home(&self, minion: &str) -> Option<usize> {
        self.usual(minion).or(self.holders(minion).first())
    }

    /// Each minion once, through the best member there is. That is a lost one where it has no other.
    pub fn once_each(&self, minions: Vec<MinionId>) -> Vec<Audience> {
        if !self.membership.has_members() {
            return vec![(None, minions)];
        }
        let live = self.live();
        let mut audiences: BTreeMap<Option<usize>, Vec<MinionId>> = BTreeMap::new();
        for minion in minions {
            let holders = self.holders(&minion);
            let usual = self.usual(&minion).filter(|member| live.contains(*member));
            let member = usual.or(holders.among(live).first()).or(holders.first());
            audiences.entry(member).or_default().push(minion);
        }
        audiences.into_iter().collect()
    }

    /// Each minion through every member that may reach it, for a question that finds out which one does.
    pub fn every_way(&self, minions: Vec<MinionId>) -> Vec<Audience> {
        let live = self.live();
        let (shared, others): (Vec<_>, Vec<_>) =
            minions.into_iter().partition(|minion| self.holders(minion).among(live).len() > 1);
        let mut audiences: BTreeMap<Option<usize>, Vec<MinionId>> = self.once_each(others).into_iter().collect();
        for minion in shared {
            for member in self.holders(&minion).among(live).iter() {
                audiences.entry(Some(member)).or_default().push(minion.clone());
            }
        }
        audiences.into_iter().collect()
    }

    /// A target that the minions match for themselves goes through every member that is there.
    pub fn of_expression(&self) -> Vec<Option<usize>> {
        if self.live().is_empty() {
            return vec![self.membership.chosen().first()];
        }
        self.live().iter().map(Some).collect()
    }

    pub(in crate::engine) fn note_answer(&mut self, minion: MinionId, member: usize) {
        self.answered_through.insert(minion, member);
    }

    /// If this ends the member's absence, it gives the time at which that began.
    pub(in crate::engine) fn set_link(&mut self, member: usize, link: Link, now: Timestamp) -> Option<Timestamp> {
        if self.links.len() <= member {
            self.links.resize(member + 1, Link::Live);
        }
        let since = self.lost_since(member);
        if since.is_some() {
            self.last_lost.insert(member, now);
        }
        self.links[member] = match (link, since) {
            (Link::Lost { why, .. }, Some(since)) => Link::Lost { since, why },
            (link, _) => link,
        };
        if self.lost_since(member).is_some() { None } else { since }
    }

    /// The fleet is lost only once every member is.
    pub(in crate::engine) fn link_of_all(&self, now: Timestamp) -> Link {
        if self.live().is_empty() {
            let why: Vec<String> = self.links().filter_map(|(member, ..)| self.absence(member)).collect();
            return Link::Lost { since: now, why: why.join("; ") };
        }
        let polled = self.links().find(|(.., link)| matches!(link, Link::Polling(_)));
        polled.map_or(Link::Live, |(.., link)| link.clone())
    }
}
