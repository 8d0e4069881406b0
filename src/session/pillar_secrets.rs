//! Teaches the masker the secrets in a minion's cached pillar, before anything sees what that minion said.

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use crate::engine::results::without_id;
use crate::master::{BusItem, Master};
use crate::salt::secrets::Masker;
use crate::salt::{Data, Event, Jid, JobEvent, MinionId, Return, Value};

/// Bounds the secrets that are held before the masker has dropped those that minions share.
const MINIONS_PER_READ: usize = 512;
/// An orchestration's steps lie under `data` and the master's id.
const NESTED_RETURN_DEPTH: usize = 4;

pub(super) struct PillarSecrets {
    master: Master,
    masker: Masker,
    /// The newest job that each minion's pillar was read for. A later job can have rendered it anew.
    read_for: Mutex<HashMap<MinionId, Jid>>,
}

impl PillarSecrets {
    pub fn new(master: Master, masker: Masker) -> Self {
        Self { master, masker, read_for: Mutex::default() }
    }

    /// A state run replaces the cached pillar as it starts, and its diff can then show the password that it replaced.
    pub async fn learn_before_run(&self, minions: &[MinionId]) {
        let unread: Vec<MinionId> = {
            let read_for = self.read_for();
            minions.iter().filter(|minion| !read_for.contains_key(*minion)).cloned().collect()
        };
        self.learn(&unread).await;
    }

    pub async fn learn_for_events(&self, items: &[BusItem]) {
        let mut due: HashMap<&str, &str> = HashMap::default();
        {
            let mut read_for = self.read_for();
            for item in items {
                let BusItem::Event(event) = item else { continue };
                if let Some(JobEvent::Progress { jid, minion } | JobEvent::Return { jid, minion }) = event.job_event() {
                    if is_due(&read_for, minion, jid) && !due.contains_key(minion) && can_echo(event) {
                        due.insert(minion, jid);
                    }
                } else if let Some(minion) = event.tag().strip_prefix("minion/refresh/") {
                    read_for.remove(minion);
                }
            }
        }
        self.learn_for(due.into_iter().map(|(minion, jid)| (MinionId::new(minion), Jid::new(jid))).collect()).await;
    }

    pub async fn learn_for_returns(&self, jid: &Jid, returns: &[Return]) {
        let mut minions = Vec::new();
        for answer in returns.iter().filter(|answer| holds_text(answer.value.value())) {
            minions.push(answer.minion.clone());
            // An orchestration's return comes from the master, and holds those of the minions.
            if answer.minion.ends_with("_master") {
                nested_minions(answer.value.value(), NESTED_RETURN_DEPTH, &mut minions);
            }
        }
        {
            let read_for = self.read_for();
            minions.retain(|minion| is_due(&read_for, minion, jid));
        }
        self.learn_for(minions.into_iter().map(|minion| (minion, jid.clone())).collect()).await;
    }

    /// A minion counts as read only afterwards, so that another task cannot pass its text on meanwhile.
    async fn learn_for(&self, due: Vec<(MinionId, Jid)>) {
        let minions: Vec<MinionId> = due.iter().map(|(minion, _)| minion.clone()).collect();
        self.learn(&minions).await;
        self.read_for().extend(due);
    }

    async fn learn(&self, minions: &[MinionId]) {
        for minions in minions.chunks(MINIONS_PER_READ) {
            let masker = self.masker.clone();
            let secrets_in = move |pillars: &[Data]| -> Vec<String> {
                pillars.iter().flat_map(|pillar| masker.secrets_in_pillar(pillar.value())).collect()
            };
            let found = self.master.cached_pillars(minions, secrets_in).await;
            let found = found.inspect_err(|_| tracing::warn!("cannot read the cached pillars for their secrets"));
            for (minion, secrets) in found.unwrap_or_default() {
                // A cause has `<id>` for a minion's id, also in the middle of a secret.
                let general = secrets.iter().map(|secret| without_id(secret, &minion));
                let general: Vec<_> = general.filter(|it| matches!(it, Cow::Owned(_))).map(Cow::into_owned).collect();
                self.masker.learn(secrets.into_iter().chain(general));
            }
        }
    }

    fn read_for(&self) -> MutexGuard<'_, HashMap<MinionId, Jid>> {
        self.read_for.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_due(read_for: &HashMap<MinionId, Jid>, minion: &str, jid: &str) -> bool {
    read_for.get(minion).is_none_or(|read| **read < *jid)
}

/// Pings and liveness checks go to the whole fleet, and must not cost a file for each minion.
fn can_echo(event: &Event) -> bool {
    let [function, returned, progress] = event.data.value().pick(["fun", "return", "data"]);
    progress.is_map() || holds_text(returned) && function.raw_text() != Some(b"saltutil.find_job")
}

fn holds_text(value: Value) -> bool {
    value.is_truthy() && value.as_bool().is_none()
}

/// The keys under each step's `changes` and `ret`.
fn nested_minions(value: Value, depth: usize, found: &mut Vec<MinionId>) {
    if let Some(changes) = value.find("changes") {
        found.extend(changes.get("ret").entries().map(|(minion, _)| MinionId::new(minion.text())));
    } else if depth > 0 {
        value.entries().for_each(|(_, inner)| nested_minions(inner, depth - 1, found));
    }
}
