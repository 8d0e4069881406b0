//! One alert for each group of minions that fall silent together. A minion that has been dead for weeks must not hide
//! the next, so one that falls silent after a group has opened starts another.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lifecycle::{Lifecycle, Look, Stage};
use crate::alerts::alert::{Alert, Event, Kind, Text};
use crate::alerts::wording;
use crate::engine::elapsed;
use crate::history::{FleetStatus, MinionCondition, Staleness};
use crate::salt::{Jid, MinionId};

/// A run is dated by its start or by its return, and a minion is heard when the return arrives.
const LONGEST_RUN: Duration = Duration::from_hours(1);
/// After the master has been away, every schedule has missed its turns. They get this long to take the next.
const NEXT_TURN: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SilentAlerts {
    groups: Vec<Group>,
    /// Since then the master has been there to take the returns of schedules.
    #[serde(skip)]
    watched_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Group {
    id: String,
    life: Lifecycle,
    /// Those that the opening named.
    told: BTreeSet<MinionId>,
    /// Those that the group still speaks for.
    members: BTreeMap<MinionId, Member>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Member {
    /// When we first saw it silent.
    since: Timestamp,
    /// When it had last been heard. Only a newer sign of life ends its silence.
    heard: Option<Timestamp>,
    back_since: Option<Timestamp>,
}

/// On a scheduled fleet nobody sends a job that a dead minion could miss, so a schedule that has stopped counts too.
pub fn is_silent(minion: &MinionCondition) -> bool {
    match minion.staleness {
        _ if minion.silent_since.is_some() => true,
        Some(Staleness::ScheduleStopped(_)) => {
            minion.last_run.zip(minion.heard).is_none_or(|(run, heard)| elapsed(run, heard) < LONGEST_RUN)
        }
        _ => false,
    }
}

impl SilentAlerts {
    /// `status` is none while the master is away, when no minion could have answered.
    pub fn look(&mut self, status: Option<&FleetStatus>, look: &mut Look) {
        self.watched_since = status.map(|_| self.watched_since.unwrap_or(look.now));
        let newly_silent = status.map(|status| self.follow_open_groups(status, look)).unwrap_or_default();
        if let (Some(status), Some(group)) = (status, self.gather(newly_silent, look))
            && group.life.is_due_to_open(look)
        {
            group.told = group.members.keys().cloned().collect();
            group.tell(Event::Opened, wording::silent_opened(&group.told, status), look);
        }
        self.groups.retain(|group| group.life.is_worth_keeping(look.now));
    }

    /// Gives the silent minions that are not muted, and that no open alert speaks for.
    fn follow_open_groups(&mut self, status: &FleetStatus, look: &mut Look) -> BTreeMap<MinionId, Member> {
        let mut others = BTreeMap::new();
        let counts_schedules = self.watched_since.is_some_and(|since| elapsed(since, look.now) > NEXT_TURN);
        for (id, minion) in &status.minions {
            if is_silent(minion) && minion.muted.is_none() && (counts_schedules || minion.silent_since.is_some()) {
                others.insert(id.clone(), Member { since: look.now, heard: minion.heard, back_since: None });
            }
        }
        for group in self.groups.iter_mut().filter(|group| group.life.stage == Stage::Open) {
            group.follow(status, look);
            for id in group.members.keys() {
                others.remove(id);
            }
        }
        others
    }

    /// Gives the group that these minions now make up, if there are any.
    fn gather(&mut self, mut minions: BTreeMap<MinionId, Member>, look: &Look) -> Option<&mut Group> {
        let gathering = self.groups.iter().position(|group| group.life.stage == Stage::Gathering);
        if let Some(group) = gathering.map(|place| &mut self.groups[place]) {
            for (id, member) in &mut minions {
                member.since = group.members.get(id).map_or(look.now, |earlier| earlier.since.min(look.now));
            }
            // The minions may make up another group now. If not, this one gathers on below.
            group.members.clear();
            group.life.note_gone(look.now);
            group.life.withdraw();
        }
        let since = minions.values().map(|member| member.since).min()?;
        let has_come_back =
            |group: &Group| group.life.stage != Stage::Open && minions.keys().all(|id| group.told.contains(id));
        let place = self.groups.iter().position(has_come_back).unwrap_or(self.groups.len());
        if place == self.groups.len() {
            let id = format!("silent-{}", Jid::at(since));
            self.groups.push(Group {
                id,
                life: Lifecycle::new(since),
                told: BTreeSet::new(),
                members: BTreeMap::new(),
            });
        }
        let group = &mut self.groups[place];
        group.life.note_present(look);
        // It opens once one of them has been silent for the whole time, and not for several that took turns.
        group.life.since = since;
        group.members = minions;
        Some(group)
    }
}

impl Group {
    fn follow(&mut self, status: &FleetStatus, look: &mut Look) {
        for (id, member) in &mut self.members {
            match status.minions.get(id) {
                Some(minion) if is_silent(minion) => {
                    member.heard = minion.heard.or(member.heard);
                    member.back_since = None;
                }
                Some(minion) if minion.heard.is_none() || minion.heard == member.heard => {}
                _ => drop(member.back_since.get_or_insert(look.now)),
            }
        }
        if self.members.values().any(|member| member.back_since.is_none()) {
            self.life.note_present(look);
            let calm = self.life.calm();
            self.members.retain(|_, member| member.back_since.is_none_or(|since| elapsed(since, look.now) < calm));
            return;
        }
        self.life.note_gone(look.now);
        if self.life.is_due_to_clear(look, Duration::ZERO) {
            self.members.clear();
            self.tell(Event::Cleared, wording::silent_cleared(&self.told, status), look);
        }
    }

    fn tell(&mut self, event: Event, text: Text, look: &mut Look) {
        let minions = self.told.iter().cloned().collect();
        let id = self.id.clone();
        let alert = Alert { event, kind: Kind::Silent, id, time: look.now, text, minions, cause: ().into() };
        self.life.tell(alert, look);
    }
}
