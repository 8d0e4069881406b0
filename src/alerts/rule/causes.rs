//! One alert for each cause, however many minions and runs it has, and whatever its id becomes.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::lifecycle::{Lifecycle, Look, Stage};
use crate::alerts::alert::{Alert, Event, Kind};
use crate::alerts::wording;
use crate::engine::results::Cause;
use crate::history::{CauseFinder, CauseTrace, Fate, FleetStatus, MutedCause, cause_id};
use crate::questions::status::report::StatusCause;
use crate::salt::MinionId;
use crate::salt::secrets::Masker;

/// A cause whose text differs on every run has a new id each time.
const MOST_OTHER_IDS: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CauseAlerts(Vec<CauseAlert>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct CauseAlert {
    /// The id that the cause had at its first opening. It stays, so that a receiver can pair the alerts.
    id: String,
    other_ids: Vec<String>,
    life: Lifecycle,
    trace: CauseTrace,
    /// What was told, or will be even if the cause is gone by then. A cause that is muted while it gathers has none.
    opening: Option<Alert>,
    /// All that have had it since it began to gather.
    minions: BTreeSet<MinionId>,
}

impl CauseAlerts {
    /// With no status, nothing is new and nothing clears, but what was gathering still goes out.
    pub fn look(&mut self, status: Option<&FleetStatus>, look: &mut Look) {
        if let Some(status) = status {
            self.follow(status, look);
        }
        for alert in &mut self.0 {
            if let Some(opening) = &alert.opening
                && alert.life.is_due_to_open(look)
            {
                alert.life.tell(opening.clone(), look);
            }
        }
        // A cause that took the place of another is told before that one is cleared.
        if let Some(status) = status {
            for alert in &mut self.0 {
                alert.clear_if_due(status, look);
            }
        }
        self.0.retain(|alert| alert.life.is_worth_keeping(look.now));
    }

    fn follow(&mut self, status: &FleetStatus, look: &Look) {
        let finder = CauseFinder::new(&status.causes, &status.minions);
        // Where causes have merged, the alerts that somebody was told of are those that go on.
        self.0.sort_by_key(|alert| match alert.life.stage {
            Stage::Open => 0,
            Stage::Gathering if !alert.life.is_flapping() => 2,
            _ => 1,
        });
        let mut taken = HashSet::default();
        self.0.retain_mut(|alert| {
            let mut causes = alert.causes_in(&finder);
            if causes.is_empty() {
                alert.note_absence(status, look);
                return true;
            }
            if alert.life.stage != Stage::Open {
                causes.retain(|cause| !taken.contains(&cause.key));
            }
            taken.extend(causes.iter().map(|cause| cause.key));
            alert.note_causes(&causes, status, look);
            !causes.is_empty()
        });
        for cause in status.causes.iter().filter(|cause| !taken.contains(&cause.key)) {
            let mut alert = CauseAlert {
                id: cause_id(cause),
                other_ids: Vec::new(),
                life: Lifecycle::new(look.now),
                trace: CauseTrace::default(),
                opening: None,
                minions: BTreeSet::new(),
            };
            alert.note_causes(&[cause], status, look);
            self.0.push(alert);
        }
    }

    pub fn mask(&mut self, masker: &Masker) {
        for opening in self.0.iter_mut().filter_map(|alert| alert.opening.as_mut()) {
            opening.mask(masker);
        }
    }

    /// The cause of the alert with this id, which may have another id by now, or be between two turns.
    pub fn to_mute(&self, id: &str) -> Option<MutedCause> {
        let alert = self.0.iter().find(|alert| alert.id == id)?;
        Some(MutedCause { id: id.to_owned(), summary: alert.summary().to_owned(), trace: alert.trace.clone() })
    }
}

impl CauseAlert {
    fn summary(&self) -> &str {
        self.opening.as_ref().and_then(|opening| opening.cause["summary"].as_str()).unwrap_or_default()
    }

    fn causes_in<'a>(&self, finder: &CauseFinder<'a>) -> Vec<&'a Cause> {
        let mut causes = finder.find(&self.trace);
        for cause in self.other_ids.iter().chain([&self.id]).filter_map(|id| finder.with_id(id)) {
            if causes.iter().all(|found| found.key != cause.key) {
                causes.push(cause);
            }
        }
        causes
    }

    fn note_causes(&mut self, causes: &[&Cause], status: &FleetStatus, look: &Look) {
        let Some(first) = causes.first() else { return };
        if matches!(self.life.stage, Stage::Cleared | Stage::Withdrawn) {
            self.minions.clear();
        }
        self.life.note_present(look);
        self.trace.follow(causes, &status.minions);
        self.note_id(cause_id(first));
        for cause in causes {
            self.minions.extend(cause.minions.iter().cloned());
        }
        if self.life.stage == Stage::Gathering {
            let unmuted = causes.iter().find(|cause| status.mute_of(cause).is_none());
            self.opening = unmuted.map(|cause| self.opening_of(cause, status, look));
        }
    }

    fn note_id(&mut self, id: String) {
        if id == self.id {
            return;
        }
        // Until somebody has been told an id, the alert takes the one that `status` shows.
        let is_untold = self.life.stage == Stage::Gathering && !self.life.is_flapping();
        let other = if is_untold { std::mem::replace(&mut self.id, id) } else { id };
        if !self.other_ids.contains(&other) {
            self.other_ids.insert(0, other);
            self.other_ids.truncate(MOST_OTHER_IDS);
        }
    }

    fn opening_of(&self, cause: &Cause, status: &FleetStatus, look: &Look) -> Alert {
        let is_unmuted = |id: &&MinionId| status.minions.get(*id).is_none_or(|minion| minion.muted.is_none());
        let minions = Vec::from_iter(cause.minions.iter().filter(is_unmuted).cloned());
        Alert {
            event: Event::Opened,
            kind: Kind::Cause,
            id: self.id.clone(),
            time: self.life.since,
            text: wording::cause_opened(cause, &self.id, &minions, status),
            minions,
            cause: serde_json::to_value(StatusCause::new(cause, status, look.masker)).unwrap_or_default(),
        }
    }

    /// That `status` no longer lists a cause does not show that it is over.
    fn note_absence(&mut self, status: &FleetStatus, look: &Look) {
        if self.opening.is_none() {
            self.life.note_gone(look.now);
            self.life.withdraw();
        } else if !self.has_minion_that(Fate::Unproven, status) {
            self.life.note_gone(look.now);
        }
    }

    fn has_minion_that(&self, fate: Fate, status: &FleetStatus) -> bool {
        self.trace.fates(&status.minions).any(|its| its == fate)
    }

    fn clear_if_due(&mut self, status: &FleetStatus, look: &mut Look) {
        if !self.life.is_due_to_clear(look, Duration::ZERO) || self.has_minion_that(Fate::Unproven, status) {
            return;
        }
        // Another cause takes this long to be told, and a key may be deleted only to be accepted anew.
        let is_recovery = self.trace.fates(&status.minions).all(|fate| fate == Fate::Recovered);
        let after = look.after;
        if !is_recovery && !self.life.is_due_to_clear(look, after) {
            return;
        }
        let Some(opening) = &self.opening else { return };
        let clearing = Alert {
            event: Event::Cleared,
            text: wording::cause_cleared(self.summary(), &self.minions, status),
            minions: self.minions.iter().cloned().collect(),
            ..opening.clone()
        };
        self.life.tell(clearing, look);
        self.trace.drop_failures();
    }
}
