//! What is worth telling, and when. It is shown the fleet and the time, and does no I/O.

mod blindness;
mod causes;
mod lifecycle;
mod silence;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::blindness::BlindAlerts;
pub use self::blindness::Vision;
use self::causes::CauseAlerts;
use self::lifecycle::Look;
use self::silence::SilentAlerts;
use super::alert::Alert;
use crate::history::{AbsentMember, FleetStatus, MutedCause};
use crate::salt::secrets::Masker;

/// What can be seen of the fleet at one time.
#[derive(Debug, Clone, Default)]
pub struct Sight {
    pub time: Timestamp,
    pub vision: Vision,
    pub status: Option<Arc<FleetStatus>>,
}

/// What has been told, and what is about to be.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    causes: CauseAlerts,
    silent: SilentAlerts,
    blind: BlindAlerts,
}

pub struct Decision {
    /// In the order in which they are to be sent.
    pub alerts: Vec<Alert>,
    /// When to look again, even if nothing has happened.
    pub next_due: Option<Timestamp>,
}

impl Rule {
    /// `after` is how long something new gathers before it is told.
    pub fn look(&mut self, sight: &Sight, after: Duration, masker: &Masker) -> Decision {
        let mut look = Look { now: sight.time, after, masker, alerts: Vec::new(), next_due: None };
        // A history that is half read shows failures that have since been fixed, and lacks others.
        let status = sight.status.as_deref().filter(|status| status.is_caught_up && !status.minions.is_empty());
        // A member that is away leaves us blind to its minions alone, so the other alerts go on.
        let absent = status.and_then(|status| status.absent.iter().max_by_key(|member| member.why.is_some()));
        let vision = match (&sight.vision, absent) {
            (Vision::Clear, Some(AbsentMember { name, why: Some(why) })) => {
                Vision::Lost(format!("{name} is away: {why}"))
            }
            (Vision::Clear, Some(_)) => Vision::CatchingUp,
            (vision, _) => vision.clone(),
        };
        self.blind.look(&vision, status, &mut look);
        self.causes.look(status, &mut look);
        match (&sight.vision, status) {
            (Vision::Lost(_), _) => self.silent.look(None, &mut look),
            (_, Some(status)) => self.silent.look(Some(status), &mut look),
            (_, None) => {}
        }
        Decision { alerts: look.alerts, next_due: look.next_due }
    }

    /// The cause of the alert with this id.
    pub fn to_mute(&self, id: &str) -> Option<MutedCause> {
        self.causes.to_mute(id)
    }

    pub(super) fn mask(&mut self, masker: &Masker) {
        self.causes.mask(masker);
    }
}
