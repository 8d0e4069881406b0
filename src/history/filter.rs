//! Picks minions by their status, for `--only` and for `is:` in Fleet.

use clap::ValueEnum;

use super::reading::UnreadReason;
use super::status::FleetStatus;
use super::verdict::{MinionCondition, MinionVerdict};
use crate::salt::MinionId;

/// A muted minion keeps its status, so it is found under that word too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum StatusWord {
    Failing,
    Silent,
    Stale,
    Drifting,
    Muted,
}

impl StatusWord {
    fn verdict(self) -> Option<MinionVerdict> {
        match self {
            Self::Failing => Some(MinionVerdict::Failed),
            Self::Silent => Some(MinionVerdict::NoResponse),
            Self::Stale => Some(MinionVerdict::Stale),
            Self::Drifting => Some(MinionVerdict::Drifting),
            Self::Muted => None,
        }
    }
}

/// How one minion stands towards some words, any of which will do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fit {
    /// By what the history holds.
    pub fits: bool,
    /// It is silent, and would fit as soon as it answered anything.
    pub fits_once_heard: bool,
    /// A job that was not read could change that.
    pub is_in_doubt: bool,
}

impl FleetStatus {
    pub fn fit(&self, id: &MinionId, words: &[StatusWord]) -> Fit {
        let Some(minion) = self.minions.get(id) else {
            return Fit { fits: false, fits_once_heard: false, is_in_doubt: true };
        };
        let verdicts = || words.iter().filter_map(|word| word.verdict());
        let is_muted = minion.muted.is_some() && words.contains(&StatusWord::Muted);
        let fits = is_muted || verdicts().any(|verdict| minion.is(verdict));
        Fit {
            fits,
            fits_once_heard: !fits && verdicts().any(|verdict| verdict == once_heard(minion)),
            is_in_doubt: !is_muted && verdicts().next().is_some() && !(self.is_caught_up && is_settled(minion)),
        }
    }
}

fn once_heard(minion: &MinionCondition) -> MinionVerdict {
    match minion.condition {
        MinionVerdict::NoResponse if minion.staleness.is_some() => MinionVerdict::Stale,
        MinionVerdict::NoResponse if minion.counts.changed > 0 => MinionVerdict::Drifting,
        MinionVerdict::NoResponse => MinionVerdict::Ok,
        other => other,
    }
}

/// Jobs that have left the job cache will never be read, and `stale` already says that we do not know what a minion ran.
/// Without this, one that was away for a week could never be picked to catch up.
fn is_settled(minion: &MinionCondition) -> bool {
    match minion.unread {
        _ if minion.is_out_of_sight => false,
        None => true,
        Some(UnreadReason::Vanished) => once_heard(minion) == MinionVerdict::Stale,
        Some(_) => false,
    }
}
