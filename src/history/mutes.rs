//! The causes that an operator has muted, and the one way in which any mute is set or lifted.

use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::identity::CauseTrace;
use crate::engine::{Mute, MuteTerms};
use crate::salt::MinionId;
use crate::salt::secrets::Masker;
use crate::store::versioned::Format;
use crate::store::{Result, mutes};

const FORMAT: Format = Format { name: "saltdeck-muted-causes", version: 1 };
pub const CAUSES_FILE: &str = "muted-causes.json";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MutedCause {
    /// The id and the summary that it had when it was muted.
    pub id: String,
    pub summary: String,
    pub trace: CauseTrace,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CauseMute {
    pub cause: MutedCause,
    #[serde(flatten)]
    pub terms: MuteTerms,
}

/// The mutes of one master that have not ended.
#[derive(Debug, Clone, Default)]
pub struct Mutes {
    pub minions: Vec<Mute>,
    pub causes: Vec<CauseMute>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MuteChange {
    MuteMinions {
        minions: Vec<MinionId>,
        reason: String,
        until: Timestamp,
    },
    MuteCause {
        cause: MutedCause,
        reason: String,
        until: Timestamp,
    },
    UnmuteMinions(Vec<MinionId>),
    /// By the ids that they were muted under.
    UnmuteCauses(Vec<String>),
}

impl Mutes {
    /// `dir` is the master's folder.
    pub fn load(dir: &Path, now: Timestamp) -> Result<Self> {
        let mut found = Self { minions: mutes::load(&dir.join(mutes::FILE))?, causes: load_causes(dir)? };
        found.minions.retain(|mute| mute.terms.until > now);
        found.causes.retain(|mute| mute.terms.until > now);
        Ok(found)
    }
}

pub(super) fn load_causes(dir: &Path) -> Result<Vec<CauseMute>> {
    FORMAT.read_or_default(&dir.join(CAUSES_FILE))
}

/// It differs after any change of the mutes.
pub(super) fn last_written(dir: &Path) -> [Option<SystemTime>; 2] {
    [mutes::FILE, CAUSES_FILE].map(|name| dir.join(name).metadata().and_then(|file| file.modified()).ok())
}

impl MuteChange {
    /// Changes what is in the files now, which may hold somebody else's mutes. A new mute replaces an older one.
    pub fn store(&self, dir: &Path, masker: &Masker, now: Timestamp) -> Result<()> {
        let terms = |reason: &str, until| MuteTerms { by: Some(author()), reason: masker.text(reason).into(), until };
        match self {
            Self::MuteMinions { minions, reason, until } => {
                replace_minions(dir, minions, Some(terms(reason, *until)), now)
            }
            Self::UnmuteMinions(minions) => replace_minions(dir, minions, None, now),
            Self::MuteCause { cause, reason, until } => {
                let mute = CauseMute { cause: cause.clone(), terms: terms(reason, *until) };
                replace_causes(dir, std::slice::from_ref(&cause.id), Some(mute), now)
            }
            Self::UnmuteCauses(ids) => replace_causes(dir, ids, None, now),
        }
    }
}

fn replace_minions(dir: &Path, minions: &[MinionId], terms: Option<MuteTerms>, now: Timestamp) -> Result<()> {
    let replaced: foldhash::HashSet<&MinionId> = minions.iter().collect();
    let replace = |all: &mut Vec<Mute>| {
        all.retain(|old| old.terms.until > now && !replaced.contains(&old.minion));
        if let Some(terms) = terms {
            all.extend(minions.iter().map(|minion| Mute { minion: minion.clone(), terms: terms.clone() }));
        }
    };
    mutes::update(&dir.join(mutes::FILE), replace).map(drop)
}

fn replace_causes(dir: &Path, ids: &[String], new: Option<CauseMute>, now: Timestamp) -> Result<()> {
    let replace = |all: &mut Vec<CauseMute>| {
        all.retain(|old| old.terms.until > now && !ids.contains(&old.cause.id));
        all.extend(new);
    };
    FORMAT.update(&dir.join(CAUSES_FILE), replace).map(drop)
}

/// The person behind `sudo`, or else this account.
fn author() -> String {
    std::env::var("SUDO_USER").ok().filter(|name| !name.is_empty()).unwrap_or_else(crate::master::account_name)
}
