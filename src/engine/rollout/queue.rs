//! The minions that a rollout has yet to send to, in order.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::engine::fleet::Fleet;
use crate::engine::pace::Pace;
use crate::salt::MinionId;

#[derive(Debug, Clone)]
pub struct Entrant {
    pub minion: MinionId,
    /// No two entrants of one group work at once. Without a spread, each is a group of its own.
    pub group: usize,
    /// None begins before all of the earlier turns have ended. Each member has a turn, if they go one by one.
    turn: usize,
}

/// Taking a wave costs as much as that wave, however few groups the rest of the queue is in.
#[derive(Debug, Clone)]
pub struct WaveQueue {
    entrants: Vec<Entrant>,
    /// For each entrant, the position of the next one in its group.
    successors: Vec<Option<usize>>,
    /// The position of the first waiting entrant of each group.
    heads: BTreeSet<usize>,
    waiting: usize,
}

impl WaveQueue {
    /// Minions that lack the grain to spread across count as one group.
    pub fn new(minions: &[MinionId], pace: &Pace, fleet: &Fleet) -> Self {
        let spread = pace.spread.as_deref();
        let mut groups = HashMap::default();
        let mut turn = 0;
        let entrant = |(position, minion): (usize, &MinionId)| {
            let group = spread.map_or(position, |grain| {
                let value = fleet.grains(minion).and_then(|grains| grains.at(grain));
                *groups.entry(value.map(|value| value.text()).unwrap_or_default()).or_insert(position)
            });
            if pace.by_member && position > 0 && fleet.routes.home(minion) != fleet.routes.home(&minions[position - 1])
            {
                turn += 1;
            }
            Entrant { minion: minion.clone(), group, turn }
        };
        Self::of(minions.iter().enumerate().map(entrant).collect())
    }

    fn of(entrants: Vec<Entrant>) -> Self {
        let mut first_of_group = vec![None; entrants.iter().map(|entrant| entrant.group + 1).max().unwrap_or(0)];
        let mut successors = vec![None; entrants.len()];
        for (position, entrant) in entrants.iter().enumerate().rev() {
            successors[position] = first_of_group[entrant.group].replace(position);
        }
        Self { heads: first_of_group.into_iter().flatten().collect(), waiting: entrants.len(), successors, entrants }
    }

    pub fn len(&self) -> usize {
        self.waiting
    }

    pub fn is_empty(&self) -> bool {
        self.waiting == 0
    }

    /// Takes up to `room` entrants, passing over those whose group is already at work.
    pub fn take(&mut self, room: usize, at_work: &[Entrant]) -> Vec<Entrant> {
        let busy: HashSet<usize> = at_work.iter().map(|entrant| entrant.group).collect();
        let is_free = |head: &usize| !busy.contains(&self.entrants[*head].group);
        let turn = at_work.iter().chain(self.heads.first().map(|head| &self.entrants[*head])).map(|it| it.turn).min();
        let has_turn = |head: &usize| Some(self.entrants[*head].turn) == turn;
        let taken: Vec<usize> = self.heads.iter().copied().take_while(has_turn).filter(is_free).take(room).collect();
        for position in &taken {
            self.heads.remove(position);
            self.heads.extend(self.successors[*position]);
        }
        self.waiting -= taken.len();
        taken.into_iter().map(|position| self.entrants[position].clone()).collect()
    }

    /// Takes out the waiting entrants that `leaves` is true of.
    pub fn remove(&mut self, leaves: impl Fn(&MinionId) -> bool) -> Vec<Entrant> {
        let group_from = |head: &usize| std::iter::successors(Some(*head), |position| self.successors[*position]);
        let waiting: BTreeSet<usize> = self.heads.iter().flat_map(group_from).collect();
        let waiting = waiting.into_iter().map(|position| self.entrants[position].clone());
        let (leaving, staying) = waiting.partition(|entrant| leaves(&entrant.minion));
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
