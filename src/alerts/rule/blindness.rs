//! The alerts for not knowing. There are two, so that one minion's unread job cannot hide that the master is away.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lifecycle::{Lifecycle, Look};
use super::silence::is_silent;
use crate::alerts::alert::{Alert, Event, Kind, Text};
use crate::alerts::wording;
use crate::history::{FleetStatus, UnreadReason};
use crate::questions::status::report::unread;
use crate::salt::MinionId;

const BLIND: &str = "blind";
const NOT_CURRENT: &str = "not-current";
/// Reading the job cache, at a start or after a burst, is no fault until it has taken this long.
const LONGEST_CATCHING_UP: Duration = Duration::from_mins(5);

/// Whether we can learn what the fleet does.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Vision {
    Clear,
    /// Nothing is wrong, but the job cache is still being read.
    #[default]
    CatchingUp,
    /// Why not: the master is away, or its jobs cannot be read or stored.
    Lost(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlindAlerts {
    blind: Option<Lifecycle>,
    not_current: Option<Lifecycle>,
    #[serde(skip)]
    catching_up_since: Option<Timestamp>,
}

impl BlindAlerts {
    pub fn look(&mut self, vision: &Vision, status: Option<&FleetStatus>, look: &mut Look) {
        let catching_up_since = self.catching_up_since.take().unwrap_or(look.now);
        match vision {
            Vision::Lost(why) => self.note_blind(why, look),
            Vision::CatchingUp => {
                self.catching_up_since = Some(catching_up_since);
                if look.has_waited(catching_up_since, LONGEST_CATCHING_UP) {
                    self.note_blind("the job cache is still being read", look);
                }
            }
            Vision::Clear => {
                note_over(&mut self.blind, BLIND, wording::blind_cleared(), look);
                if let Some(status) = status {
                    self.look_for_unread(status, look);
                }
            }
        }
    }

    fn note_blind(&mut self, why: &str, look: &mut Look) {
        if let Some(life) = due_to_open(&mut self.blind, look) {
            life.tell(alert(Event::Opened, BLIND, wording::blind_opened(why, life.since), Vec::new()), look);
        }
    }

    fn look_for_unread(&mut self, status: &FleetStatus, look: &mut Look) {
        let mut minions = Vec::new();
        let mut first_reason = None;
        for (id, minion) in &status.minions {
            // A run that has not returned yet either does, or makes its minion stale. A silent one has its own alert.
            if let Some(why) = minion.unread
                && why != UnreadReason::NotReturned
                && minion.muted.is_none()
                && !is_silent(minion)
            {
                minions.push(id.clone());
                first_reason.get_or_insert(why);
            }
        }
        let Some(why) = first_reason else {
            return note_over(&mut self.not_current, NOT_CURRENT, wording::not_current_cleared(), look);
        };
        if let Some(life) = due_to_open(&mut self.not_current, look) {
            let text = wording::not_current_opened(&minions, unread(why));
            life.tell(alert(Event::Opened, NOT_CURRENT, text, minions), look);
        }
    }
}

/// Notes that it holds now.
fn due_to_open<'a>(slot: &'a mut Option<Lifecycle>, look: &mut Look) -> Option<&'a mut Lifecycle> {
    let life = slot.get_or_insert_with(|| Lifecycle::new(look.now));
    life.note_present(look);
    life.is_due_to_open(look).then_some(life)
}

fn note_over(slot: &mut Option<Lifecycle>, id: &str, text: Text, look: &mut Look) {
    let Some(life) = slot else { return };
    life.note_gone(look.now);
    life.withdraw();
    if life.is_due_to_clear(look, Duration::ZERO) {
        life.tell(alert(Event::Cleared, id, text, Vec::new()), look);
    }
    if !life.is_worth_keeping(look.now) {
        *slot = None;
    }
}

fn alert(event: Event, id: &str, text: Text, minions: Vec<MinionId>) -> Alert {
    Alert { event, kind: Kind::Blind, id: id.to_owned(), time: Timestamp::default(), text, minions, cause: ().into() }
}
