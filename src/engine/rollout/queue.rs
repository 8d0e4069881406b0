//! The minions that a rollout has yet to send to, in order.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::engine::fleet::Fleet;
use crate::engine::pace::Pace;
use crate::salt::MinionId;

#[derive(Debug, Clone)]
pub struct Member {
    pub minion: MinionId,
    /// No two members of one group work at once. Without a spread, each is a group of its own.
    pub group: usize,
}

/// Taking a wave costs as much as that wave, however few groups the rest of the queue is in.
#[derive(Debug, Clone)]
pub struct WaveQueue {
    members: Vec<Member>,
    /// For each member, the position of the next one in its group.
    successors: Vec<Option<usize>>,
    /// The position of the first waiting member of each group.
    heads: BTreeSet<usize>,
    waiting: usize,
}

impl WaveQueue {
    /// Minions that lack the grain to spread across count as one group.
    pub fn new(minions: &[MinionId], spread: Option<&str>, fleet: &Fleet) -> Self {
        let mut groups = HashMap::default();
        let member = |(position, minion): (usize, &MinionId)| {
            let group = spread.map_or(position, |grain| {
                let value = fleet.grains(minion).and_then(|grains| grains.at(grain));
                *groups.entry(value.map(|value| value.text()).unwrap_or_default()).or_insert(position)
            });
            Member { minion: minion.clone(), group }
        };
        Self::of(minions.iter().enumerate().map(member).collect())
    }

    fn of(members: Vec<Member>) -> Self {
        let mut first_of_group = vec![None; members.iter().map(|member| member.group + 1).max().unwrap_or(0)];
        let mut successors = vec![None; members.len()];
        for (position, member) in members.iter().enumerate().rev() {
            successors[position] = first_of_group[member.group].replace(position);
        }
        Self { heads: first_of_group.into_iter().flatten().collect(), waiting: members.len(), successors, members }
    }

    pub fn len(&self) -> usize {
        self.waiting
    }

    pub fn is_empty(&self) -> bool {
        self.waiting == 0
    }

    /// Takes up to `room` members, passing over those whose group is already at work.
    pub fn take(&mut self, room: usize, at_work: &[Member]) -> Vec<Member> {
        let busy: HashSet<usize> = at_work.iter().map(|member| member.group).collect();
        let is_free = |head: &usize| !busy.contains(&self.members[*head].group);
        let taken: Vec<usize> = self.heads.iter().copied().filter(is_free).take(room).collect();
        for position in &taken {
            self.heads.remove(position);
            self.heads.extend(self.successors[*position]);
        }
        self.waiting -= taken.len();
        taken.into_iter().map(|position| self.members[position].clone()).collect()
    }

    /// Takes out the waiting members that `leaves` is true of.
    pub fn remove(&mut self, leaves: impl Fn(&MinionId) -> bool) -> Vec<Member> {
        let group_from = |head: &usize| std::iter::successors(Some(*head), |position| self.successors[*position]);
        let waiting: BTreeSet<usize> = self.heads.iter().flat_map(group_from).collect();
        let waiting = waiting.into_iter().map(|position| self.members[position].clone());
        let (leaving, staying) = waiting.partition(|member| leaves(&member.minion));
        *self = Self::of(staying);
        leaving
    }

    /// The sizes of the waves that the queue will go out in, from `first_wave` on. A sliding window has no waves.
    pub fn wave_sizes(mut self, pace: &Pace, first_wave: usize, total: usize) -> Vec<usize> {
        let mut sizes = Vec::new();
        while !pace.slides() && !self.is_empty() {
            sizes.push(self.take(pace.width(first_wave + sizes.len(), total), &[]).len());
        }
        sizes
    }
}
