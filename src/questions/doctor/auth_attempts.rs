//! Counts the `salt/auth` events of each id.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::salt::{Event, MinionId};

/// Anybody who can reach the master can make up ids.
const MOST_IDS: usize = 20_000;

/// How often each id tried to authenticate, and whether its last try succeeded.
#[derive(Debug, Clone, Default)]
pub struct AuthAttempts(BTreeMap<MinionId, (u64, bool)>);

impl AuthAttempts {
    pub const WINDOW: Duration = Duration::from_secs(120);

    pub fn count(&mut self, event: &Event, times: u64) {
        if event.tag() != "salt/auth" || self.0.len() >= MOST_IDS {
            return;
        }
        if let Some(id) = event.data.get("id").as_str() {
            let (count, accepted) = self.0.entry(MinionId::new(id)).or_default();
            *count += times;
            *accepted = event.data.get("act").text() == "accept";
        }
    }

    pub(super) fn of(&self, id: &str) -> u64 {
        self.0.get(id).map_or(0, |(count, _)| *count)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&MinionId, u64, bool)> {
        self.0.iter().map(|(id, &(count, accepted))| (id, count, accepted))
    }
}
