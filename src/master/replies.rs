//! What a master says about a publish, its keys and its cached minions.

use std::collections::HashSet;

use sha2::Sha256;

use super::info::hex_digest;
use crate::salt::target::WireTarget;
use crate::salt::{Grains, Jid, JobRecord, MinionId, Value};

#[derive(Debug, Clone)]
pub struct Published {
    /// None where nothing matched.
    pub jid: Option<Jid>,
    pub minions: Vec<MinionId>,
    pub missing: Vec<MinionId>,
}

impl Published {
    pub(super) fn read(answer: Value, target: &WireTarget) -> Self {
        let [jid, minions] = answer.pick(["jid", "minions"]);
        let minions = ids(minions);
        // salt-api drops the master's own `missing`, and so does the master when nothing matches.
        let found: HashSet<&str> = minions.iter().map(|id| &**id).collect();
        let mut missing = if target.kind == "list" { ids(target.target.value()) } else { Vec::new() };
        if missing.is_empty() {
            missing = ids(answer.get("missing"));
        }
        missing.retain(|id| !found.contains(&**id));
        Self { jid: jid.as_str().map(Jid::new), minions, missing }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Keys {
    pub accepted: Vec<MinionId>,
    pub pending: Vec<MinionId>,
    pub rejected: Vec<MinionId>,
    pub denied: Vec<MinionId>,
    /// Accepted keys of syndics that run no minion, and so never answer a job.
    pub syndics: Vec<MinionId>,
    /// Minions whose keys a lower master holds, as far as recent jobs name them.
    pub behind_syndics: Vec<MinionId>,
    /// Salt 3008's resources, which have no key, each with its type and its grains. Only the master's files tell them.
    pub resources: Vec<(MinionId, String, Grains)>,
}

impl Keys {
    /// The folders under `pki_dir`, which are also the keys of `key.list_all`.
    pub(super) const STATES: [&str; 4] = ["minions", "minions_pre", "minions_rejected", "minions_denied"];

    /// Leaves as accepted only those that can answer a job.
    #[must_use]
    pub fn without_syndics(mut self) -> Self {
        self.accepted.retain(|id| !self.syndics.contains(id));
        self
    }

    /// Of all that can answer a job.
    pub(super) fn every_id(&self) -> impl Iterator<Item = &MinionId> {
        let minions = self.accepted.iter().filter(|id| !self.syndics.contains(id));
        minions.chain(&self.behind_syndics).chain(self.resources.iter().map(|(id, ..)| id))
    }

    pub(super) fn new(mut lists: [Vec<MinionId>; 4]) -> Self {
        for list in &mut lists {
            list.sort_unstable();
        }
        let [accepted, pending, rejected, denied] = lists;
        Self { accepted, pending, rejected, denied, ..Self::default() }
    }
}

#[derive(Debug, Clone)]
pub struct CachedMinion {
    pub id: MinionId,
    pub grains: Option<Grains>,
    pub cached_at: Option<jiff::Timestamp>,
}

impl CachedMinion {
    pub(super) fn new(id: &MinionId, grains: Value, cached_at: Option<jiff::Timestamp>) -> Self {
        let grains = (grains.is_map() && grains.is_truthy()).then(|| Grains::new(grains));
        Self { id: id.clone(), grains, cached_at }
    }
}

/// Tells one job from another by the start of the hash that names its folder, so that no file need be read for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct JobKey(pub i64);

impl JobKey {
    pub(super) fn of_hash(hash: &str) -> Option<Self> {
        u64::from_str_radix(hash.get(..16)?, 16).ok().map(|start| Self(start.cast_signed()))
    }
}

/// A job's folder in the master's own job cache.
#[derive(Debug, Clone)]
pub struct JobFolder {
    pub key: JobKey,
    pub path: std::path::PathBuf,
    /// It is written to with each return. None where we did not ask.
    pub written: Option<jiff::Timestamp>,
}

#[derive(Debug, Clone, Default)]
pub struct FolderContents {
    /// None where nothing readable says what was asked.
    pub job: Option<crate::salt::Job>,
    /// Whom it was sent to, where `job` cannot tell.
    pub expected: Vec<MinionId>,
    /// Each minion that has a folder in it, with the time of its return. Sorted.
    pub returned: Vec<(MinionId, jiff::Timestamp)>,
}

#[derive(Debug, Clone)]
pub struct AcceptedKey {
    pub minion: MinionId,
    pub digest: i64,
    pub accepted: jiff::Timestamp,
}

/// A job with some of its returns, and the minions whose returns are yet to be read.
pub type PartialJob = (JobRecord, Vec<MinionId>);

/// A minion chooses its id, which must not lead out of the folder that it is joined to.
pub fn is_one_name(id: &str) -> bool {
    !matches!(id, "" | "." | "..") && !id.contains(['/', '\0'])
}

pub fn ids(list: Value) -> Vec<MinionId> {
    list.strings().map(MinionId::new).collect()
}

/// Salt ends the lines of a key in several ways.
pub fn key_digest(pem: &str) -> String {
    hex_digest::<Sha256>(&pem.split_whitespace().collect::<String>())
}
