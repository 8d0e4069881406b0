//! The verdict on one minion.

use jiff::Timestamp;
use serde::Serialize;

use super::connections::ConnectionState;
use super::evidence::{MinionSigns, PingOutcome, SilenceGaps};
use crate::engine::Minion;
use crate::questions::keys::KeyState;
use crate::salt::{Jid, MinionId};

/// Scripts depend on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SilenceVerdict {
    Disconnected,
    Unresponsive,
    KeyDenied,
    KeyPending,
    KeyRejected,
    Unknown,
    Up,
}

/// A verdict, told apart as far as the next step differs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SilenceReason {
    NoConnection,
    DeadConnection,
    ConnectedButSilent,
    KeyDenied,
    KeyPending,
    KeyRejected,
    /// It is silent, and we cannot tell whether it is connected.
    ConnectionUnknown,
    /// It is silent, and connects to a syndic or is a resource of another minion.
    Indirect,
    NoKey,
    NotPinged,
    Blackout,
    Busy,
    Answers,
}

impl SilenceReason {
    pub fn verdict(self) -> SilenceVerdict {
        match self {
            Self::NoConnection | Self::DeadConnection => SilenceVerdict::Disconnected,
            Self::ConnectedButSilent => SilenceVerdict::Unresponsive,
            Self::KeyDenied => SilenceVerdict::KeyDenied,
            Self::KeyPending => SilenceVerdict::KeyPending,
            Self::KeyRejected => SilenceVerdict::KeyRejected,
            Self::ConnectionUnknown | Self::Indirect | Self::NoKey | Self::NotPinged => SilenceVerdict::Unknown,
            Self::Blackout | Self::Busy | Self::Answers => SilenceVerdict::Up,
        }
    }
}

#[derive(Debug, Clone)]
pub struct JudgedMinion {
    pub id: MinionId,
    pub reason: SilenceReason,
    pub signs: MinionSigns,
    /// Set for a silent minion, where the master's connections could be read.
    pub connection: Option<ConnectionState>,
    /// When we ourselves last saw an event from it.
    pub last_event: Option<Timestamp>,
    /// When the master last cached its grains, which it does whenever the minion fetches its pillar.
    pub cached_at: Option<Timestamp>,
}

impl JudgedMinion {
    pub(super) fn new(
        id: &MinionId,
        signs: &MinionSigns,
        known: Option<&Minion>,
        connection: Option<ConnectionState>,
        gaps: &SilenceGaps,
    ) -> Self {
        let last_event = known.and_then(|it| it.heard);
        let cached_at = known.and_then(|it| it.cached_at);
        let id = id.clone();
        let signs = signs.clone();
        let reason = SilenceReason::NotPinged;
        let unjudged = Self { id, reason, signs, connection, last_event, cached_at };
        Self { reason: unjudged.judge(known.is_some(), gaps), ..unjudged }
    }

    /// The latest sign of life of any kind.
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.last_event.max(self.cached_at).max(self.signs.jobs.last_returned.as_ref().and_then(Jid::time))
    }

    fn judge(&self, is_in_fleet: bool, gaps: &SilenceGaps) -> SilenceReason {
        use SilenceReason as Reason;
        let signs = &self.signs;
        match (signs.ping, signs.keys.keys().next()) {
            (Some(PingOutcome::Refused), _) => Reason::Blackout,
            (Some(PingOutcome::Answered), _) if signs.running.is_empty() => Reason::Answers,
            (Some(PingOutcome::Answered), _) => Reason::Busy,
            (_, Some(KeyState::Rejected)) => Reason::KeyRejected,
            (_, Some(KeyState::Pending)) => Reason::KeyPending,
            (_, Some(KeyState::Denied)) => Reason::KeyDenied,
            (_, None) if gaps.keys.is_none() && !is_in_fleet => Reason::NoKey,
            (None, _) => Reason::NotPinged,
            (_, None) if gaps.keys.is_none() => Reason::Indirect,
            _ => match self.connection {
                // A machine whose key is denied never gets as far as the publish port.
                Some(ConnectionState::Open(_)) => Reason::ConnectedButSilent,
                _ if self.was_denied_since_last_seen() => Reason::KeyDenied,
                Some(ConnectionState::Absent(_)) => Reason::NoConnection,
                Some(ConnectionState::Stale(_)) => Reason::DeadConnection,
                _ => Reason::ConnectionUnknown,
            },
        }
    }

    /// A denied key stays until somebody deletes it, so one from before the minion's last sign of life explains nothing.
    fn was_denied_since_last_seen(&self) -> bool {
        let denied = self.signs.keys.get(&KeyState::Denied);
        denied.is_some_and(|written| written.is_none_or(|written| Some(written) >= self.last_seen()))
    }
}
