//! The minions of a master or of several, and what we last heard of each.

pub(super) mod histogram;
pub(super) mod refresh;
mod routes;

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::routes::{Audience, Routes};
use super::ids::RunId;
use super::results::{Counts, Status};
use crate::salt::secrets::Masker;
use crate::salt::target::{Matcher, Subject, Verdict};
use crate::salt::text::clean_line;
use crate::salt::{Grains, Jid, MinionId, Value};

const RUNS_KEPT: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// It has answered since we connected, and missed nothing since.
    Up,
    /// It missed the last job that it was sent.
    Silent,
    /// The master's caches know it, but we have not heard from it ourselves.
    Cached,
    NeverSeen,
}

/// A minion known to be down: it stays visible, but raises no alarm.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mute {
    pub minion: MinionId,
    #[serde(flatten)]
    pub terms: MuteTerms,
}

/// Who muted a minion or a cause, why, and until when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MuteTerms {
    /// saltdeck 0.1 stored no author.
    pub by: Option<String>,
    pub reason: String,
    pub until: Timestamp,
}

/// How one state run ended on one minion.
#[derive(Debug, Clone)]
pub struct PastRun {
    pub jid: Jid,
    pub status: Status,
    pub counts: Counts,
    pub preview: bool,
    /// The minion refused it, being in the middle of another. Its status is then a failure.
    pub was_busy: bool,
}

/// What the history says of one minion.
#[derive(Debug, Clone, Default)]
pub struct Recorded {
    /// What all its runs add up to.
    pub sum: Option<PastRun>,
    /// The highest job id among those runs.
    pub newest_job: Option<Jid>,
    pub is_silent: bool,
    pub is_unhealthy: bool,
    /// Why its passes do not make it good.
    pub doubt: Option<&'static str>,
}

/// Something that a Salt 3008 minion manages, such as a device. It answers jobs under its own id, and has no key.
#[derive(Debug, Clone, Default)]
pub struct Resource {
    /// Salt's resource type, such as `ssh`. Only the master's files tell it.
    pub kind: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Minion {
    pub id: MinionId,
    /// The id that Salt knows it by, where ours is `ID@MEMBER`.
    salt_id: Option<MinionId>,
    pub grains: Option<Grains>,
    pub cached_at: Option<Timestamp>,
    /// When we ourselves last heard from it.
    pub heard: Option<Timestamp>,
    /// Jobs in a row that it did not answer.
    pub missed: u32,
    /// Oldest first.
    pub past_runs: Vec<PastRun>,
    /// A copy from those, as ordering a large fleet reads it of every minion.
    last_run: Option<PastRun>,
    pub recorded: Recorded,
    /// The state run that it was last sent.
    pub latest_run: Option<RunId>,
    /// The master holds its key; false for a minion behind a syndic.
    pub accepted: bool,
    pub resource: Option<Resource>,
    /// It has said that it runs jobs inside its own process, which a signal to a job would therefore end.
    pub runs_jobs_in_process: bool,
    /// The last ping that it answered, and whether a second machine answered that under its id too. With several masters,
    /// a ping is a job on each.
    last_pings: Vec<(Jid, bool)>,
}

impl Minion {
    pub fn presence(&self) -> Presence {
        match self {
            Self { missed: 1.., .. } => Presence::Silent,
            Self { heard: Some(_), .. } => Presence::Up,
            _ if self.grains.is_some() || !self.past_runs.is_empty() => Presence::Cached,
            _ => Presence::NeverSeen,
        }
    }

    pub fn last_seen(&self) -> Option<Timestamp> {
        self.heard.or_else(|| {
            self.cached_at.max(self.past_runs.last().or(self.recorded.sum.as_ref()).and_then(|run| run.jid.time()))
        })
    }

    /// Its last real state run; a preview only where we know of nothing else. The history speaks in its place where
    /// that knows of a later run, or judges the minion otherwise from all its runs.
    pub fn last_run(&self) -> Option<&PastRun> {
        let (Some(sum), Some(last)) = (&self.recorded.sum, &self.last_run) else {
            return self.last_run.as_ref().or(self.recorded.sum.as_ref());
        };
        let has_seen_it = self.recorded.newest_job.as_deref() >= last.jid.get(..sum.jid.len());
        // The history takes no result from a refusal, nor from a preview of what could be.
        let outranks = if sum.status == Status::Failed {
            last.status != Status::Failed || last.was_busy
        } else {
            last.status == Status::Failed && !last.was_busy && (has_seen_it || last.preview)
        };
        Some(if outranks || !sum.preview && last.jid < sum.jid { sum } else { last })
    }

    /// It missed a job that we sent, or the history says that it has answered nothing since one.
    pub fn is_silent(&self) -> bool {
        self.missed > 0 || self.recorded.is_silent
    }

    /// One grain as a table's cell: masked if it looks secret, and free of control codes.
    pub fn grain_text(&self, path: &str, masker: &Masker) -> Option<String> {
        let value = self.grains.as_ref()?.at(path)?;
        let masked = if masker.looks_secret(path) { Masker::everything(value) } else { masker.value(value) };
        let value = masked.value();
        let text = if value.is_list() {
            value.items().map(Value::text).collect::<Vec<_>>().join(",").into()
        } else {
            value.text()
        };
        Some(clean_line(&text).into_owned())
    }

    /// Whether this key may be a syndic's. Where we read the master's files, a real minion has a time in the cache.
    /// Elsewhere only an answer shows that it is one.
    pub(super) fn may_be_syndic(&self) -> bool {
        self.accepted && self.cached_at.is_none() && self.heard.is_none()
    }

    pub fn matched_by(&self, matcher: &Matcher) -> Verdict {
        matcher.matches_named(&self.id, self.subject())
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { id: self.salt_id.as_ref().unwrap_or(&self.id), grains: self.grains.as_ref(), pillar: None }
    }

    pub(super) fn answered_ping(&mut self, jid: &Jid, masters: usize) {
        match self.last_pings.iter_mut().find(|(last, _)| last == jid) {
            Some((_, twice)) => *twice = true,
            None => self.last_pings.push((jid.clone(), false)),
        }
        if self.last_pings.len() > masters.max(1) {
            self.last_pings.remove(0);
        }
    }

    pub(super) fn may_have_twin(&self) -> bool {
        self.last_pings.iter().any(|(_, twice)| *twice)
    }

    fn remember(&mut self, run: PastRun) {
        self.past_runs.retain(|past| past.jid != run.jid);
        self.past_runs.insert(self.past_runs.partition_point(|past| past.jid < run.jid), run);
        if self.past_runs.len() > RUNS_KEPT {
            // Previews go first, so that a string of them cannot push out a real failure.
            let oldest = self.past_runs[..RUNS_KEPT].iter().position(|past| past.preview);
            self.past_runs.remove(oldest.unwrap_or(0));
        }
        self.last_run = self.past_runs.iter().rfind(|run| !run.preview).or(self.past_runs.last()).cloned();
    }
}

#[derive(Debug, Default)]
pub struct Fleet {
    /// Sorted by id.
    minions: Vec<Minion>,
    index: HashMap<MinionId, usize>,
    mutes: HashMap<MinionId, Mute>,
    /// For each job, the minions that failed the health check after it. Salt knows nothing of those.
    failed_checks: HashMap<Jid, HashSet<MinionId>>,
    unsorted: bool,
    all_grains: OnceLock<Arc<HashMap<MinionId, Grains>>>,
    pub routes: Routes,
    pub pending_keys: usize,
    /// Why the keys cannot be listed, where they cannot. Minions are then learnt from their answers.
    pub keys_hidden: Option<String>,
    /// Grows when minions or their grains change, which is when targets must be matched again.
    pub revision: u64,
}

impl Fleet {
    pub fn minions(&self) -> &[Minion] {
        &self.minions
    }

    pub fn get(&self, id: &str) -> Option<&Minion> {
        self.minions.get(*self.index.get(id)?)
    }

    pub fn grains(&self, id: &str) -> Option<&Grains> {
        self.get(id)?.grains.as_ref()
    }

    /// For work on another thread.
    pub fn all_grains(&self) -> Arc<HashMap<MinionId, Grains>> {
        let known = self.minions.iter().filter_map(|minion| Some((minion.id.clone(), minion.grains.clone()?)));
        self.all_grains.get_or_init(|| Arc::new(known.collect())).clone()
    }

    pub fn mute(&self, id: &str, now: Timestamp) -> Option<&Mute> {
        self.mutes.get(id).filter(|mute| mute.terms.until > now)
    }

    pub fn muted(&self, now: Timestamp) -> impl Iterator<Item = &MinionId> {
        self.mutes.values().filter(move |mute| mute.terms.until > now).map(|mute| &mute.minion)
    }

    /// Replaces what the history says of each minion.
    pub fn set_recorded(&mut self, recorded: Vec<(&MinionId, Recorded)>) {
        for minion in &mut self.minions {
            minion.recorded = Recorded::default();
        }
        for (id, recorded) in recorded {
            if let Some(minion) = self.get_mut(id) {
                minion.recorded = recorded;
            }
        }
    }

    pub fn set_mutes(&mut self, mutes: Vec<Mute>) {
        self.mutes = mutes.into_iter().map(|mute| (mute.minion.clone(), mute)).collect();
    }

    /// Makes these the accepted minions. One whose key is gone leaves the fleet.
    pub fn set_accepted(&mut self, ids: &[MinionId]) {
        let accepted: HashSet<&MinionId> = ids.iter().collect();
        self.minions.retain(|minion| !minion.accepted || accepted.contains(&minion.id));
        self.reindex();
        for id in ids {
            self.add(id);
        }
        self.sort();
        for minion in &mut self.minions {
            minion.accepted = accepted.contains(&minion.id);
            minion.resource.take_if(|_| minion.accepted);
        }
    }

    /// Takes the resources that the master's files list, each with its type and its grains.
    pub fn set_resources(&mut self, resources: Vec<(MinionId, String, Grains)>) {
        for (id, kind, grains) in resources {
            if let Some(resource) = self.add_resource(&id) {
                resource.kind = Some(kind);
                self.set_data(&id, Some(grains), None);
            }
        }
        self.sort();
    }

    /// None where a minion has that id.
    pub(super) fn add_resource(&mut self, id: &MinionId) -> Option<&mut Resource> {
        self.add(id);
        Some(self.get_mut(id).filter(|known| !known.accepted)?.resource.get_or_insert_default())
    }

    /// Adds a minion that we may hold no key for. It takes its place at the next [`Fleet::sort`].
    pub fn add(&mut self, id: &MinionId) {
        if !self.index.contains_key(id) {
            self.unsorted = true;
            self.index.insert(id.clone(), self.minions.len());
            let membership = &self.routes.membership;
            self.minions.push(Minion {
                id: id.clone(),
                salt_id: membership.is_qualified(id).then(|| MinionId::new(membership.salt_id(id))),
                grains: None,
                cached_at: None,
                heard: None,
                missed: 0,
                past_runs: Vec::new(),
                last_run: None,
                recorded: Recorded::default(),
                latest_run: None,
                accepted: false,
                resource: None,
                runs_jobs_in_process: false,
                last_pings: Vec::new(),
            });
        }
    }

    pub fn sort(&mut self) {
        if std::mem::take(&mut self.unsorted) {
            self.minions.sort_by(|a, b| a.id.cmp(&b.id));
            self.reindex();
        }
    }

    /// Takes what the master or the minion gave; what they did not give stays as it was.
    pub fn set_data(&mut self, id: &str, grains: Option<Grains>, at: Option<Timestamp>) {
        let Some(minion) = self.get_mut(id) else { return };
        minion.cached_at = at.or(minion.cached_at);
        // Every state run makes the master cache them again, mostly as they were.
        if let Some(news) = grains.filter(|given| minion.grains.as_ref().is_none_or(|held| held.all() != given.all())) {
            minion.grains = Some(news);
            self.mark_changed();
        }
    }

    pub(super) fn get_mut(&mut self, id: &str) -> Option<&mut Minion> {
        self.minions.get_mut(*self.index.get(id)?)
    }

    /// Whether `minion` ran the job `jid` well, and then failed its health check.
    pub fn failed_check(&self, minion: &str, jid: &str) -> bool {
        self.failed_checks.get(jid).is_some_and(|minions| minions.contains(minion))
    }

    /// The newest job after which `minion` failed a health check.
    pub fn last_failed_check(&self, minion: &str) -> Option<&Jid> {
        self.failed_checks.iter().filter(|(_, minions)| minions.contains(minion)).map(|(jid, _)| jid).max()
    }

    pub(super) fn remember(&mut self, minion: &str, mut run: PastRun) {
        if run.status.is_good() && self.failed_check(minion, &run.jid) {
            run.status = Status::Failed;
        }
        if let Some(minion) = self.get_mut(minion) {
            minion.remember(run);
        }
    }

    /// Takes the outcome of the health check that followed the job `jid`.
    pub(super) fn set_health(&mut self, minion: &MinionId, jid: &Jid, passed: bool) {
        let has_changed = if passed {
            self.failed_checks.get_mut(jid).is_some_and(|minions| minions.remove(minion))
        } else {
            self.failed_checks.entry(jid.clone()).or_default().insert(minion.clone())
        };
        let checked = self.get(minion).and_then(|known| known.past_runs.iter().find(|run| run.jid == *jid));
        if has_changed && let Some(mut run) = checked.cloned() {
            // Only a minion that passed the job is ever checked.
            run.status = if run.counts.changed > 0 { Status::Changed } else { Status::Ok };
            self.remember(minion, run);
        }
    }

    pub(super) fn heard(&mut self, id: &str, now: Timestamp) {
        if let Some(minion) = self.get_mut(id) {
            minion.heard = Some(now);
            minion.missed = 0;
        }
    }

    /// Counts a job sent at `sent` as missed, unless the minion has been heard from since.
    pub(super) fn missed(&mut self, id: &str, sent: Timestamp) {
        if let Some(minion) = self.get_mut(id).filter(|minion| minion.heard.is_none_or(|heard| heard <= sent)) {
            minion.missed += 1;
        }
    }

    fn reindex(&mut self) {
        self.index = self.minions.iter().enumerate().map(|(index, minion)| (minion.id.clone(), index)).collect();
        self.mark_changed();
    }

    fn mark_changed(&mut self) {
        self.revision += 1;
        self.all_grains.take();
    }
}
