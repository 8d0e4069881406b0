//! The life of one alert, of any kind: it gathers, opens and clears. One that comes back then clears only slowly.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::alerts::alert::{Alert, Event};
use crate::alerts::wording;
use crate::engine::elapsed;
use crate::salt::secrets::Masker;

/// What returns within this time is flapping. It is also the longest that a clearing is held back.
const MEMORY: Duration = Duration::from_hours(6);
/// To clear, what flaps must stay away this many times its longest absence, and this many times `alerts.after`.
const ABSENCES: u32 = 3;
const AFTERS: u32 = 5;
const SHORTEST_CALM: Duration = Duration::from_mins(1);

/// One application of the rule, and the alerts that have come of it.
pub struct Look<'a> {
    pub now: Timestamp,
    pub after: Duration,
    pub masker: &'a Masker,
    pub alerts: Vec<Alert>,
    /// When something will next be due, with no change in the fleet.
    pub next_due: Option<Timestamp>,
}

impl Look<'_> {
    /// Whether `wait` has passed since then. If not, that is noted as the time for another look.
    pub fn has_waited(&mut self, since: Timestamp, wait: Duration) -> bool {
        let left = wait.saturating_sub(elapsed(since, self.now));
        if !left.is_zero() {
            let due = self.now.saturating_add(left).unwrap_or(Timestamp::MAX);
            self.next_due = Some(self.next_due.map_or(due, |earlier| earlier.min(due)));
        }
        left.is_zero()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Gathering,
    Open,
    Cleared,
    /// It went before anybody was told of it.
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifecycle {
    pub stage: Stage,
    /// When it last began to gather.
    pub since: Timestamp,
    gone_since: Option<Timestamp>,
    /// How long it must be gone to clear. That is no time at all, until it has come back once.
    calm_seconds: u64,
}

impl Lifecycle {
    pub fn new(now: Timestamp) -> Self {
        Self { stage: Stage::Gathering, since: now, gone_since: None, calm_seconds: 0 }
    }

    pub fn is_flapping(&self) -> bool {
        self.calm_seconds > 0
    }

    pub fn calm(&self) -> Duration {
        Duration::from_secs(self.calm_seconds)
    }

    pub fn note_present(&mut self, look: &Look) {
        let Some(gone_since) = self.gone_since.take() else { return };
        if self.stage == Stage::Cleared || self.is_flapping() {
            let calm = (elapsed(gone_since, look.now) * ABSENCES).max(look.after * AFTERS).max(self.calm());
            self.calm_seconds = calm.clamp(SHORTEST_CALM, MEMORY).as_secs();
        }
        if matches!(self.stage, Stage::Cleared | Stage::Withdrawn) {
            self.stage = Stage::Gathering;
            self.since = look.now;
        }
    }

    pub fn note_gone(&mut self, now: Timestamp) {
        // A clock that is set back must not hold an alert up, here or below.
        self.gone_since = Some(self.gone_since.map_or(now, |since| since.min(now)));
    }

    /// For what is of no interest once it is over, if it has not opened yet.
    pub fn withdraw(&mut self) {
        if self.stage == Stage::Gathering {
            self.stage = Stage::Withdrawn;
        }
    }

    pub fn is_due_to_open(&mut self, look: &mut Look) -> bool {
        self.since = self.since.min(look.now);
        self.stage == Stage::Gathering && look.has_waited(self.since, look.after)
    }

    /// It must have been gone for `least`, even if it does not flap.
    pub fn is_due_to_clear(&self, look: &mut Look, least: Duration) -> bool {
        self.stage == Stage::Open && self.gone_since.is_some_and(|since| look.has_waited(since, self.calm().max(least)))
    }

    /// Opens or clears, as `alert` says.
    pub fn tell(&mut self, mut alert: Alert, look: &mut Look) {
        self.stage = match alert.event {
            Event::Opened => Stage::Open,
            Event::Cleared => Stage::Cleared,
        };
        if alert.event == Event::Opened && self.is_flapping() {
            wording::add_flapping(&mut alert.text);
        }
        alert.time = look.now;
        look.alerts.push(alert);
    }

    pub fn is_worth_keeping(&self, now: Timestamp) -> bool {
        match self.stage {
            Stage::Gathering | Stage::Open => true,
            Stage::Withdrawn if !self.is_flapping() => false,
            Stage::Cleared | Stage::Withdrawn => {
                self.gone_since.is_some_and(|since| elapsed(since, now) < MEMORY + self.calm())
            }
        }
    }
}
