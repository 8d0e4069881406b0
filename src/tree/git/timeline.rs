//! Which commit a tree was at, over time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use gix_hash::ObjectId;
use jiff::Timestamp;

use super::repository::Repository;

/// How many commits from before the reflog's start are placed by their dates.
const MOST_DATED: usize = 5_000;
/// With gitfs, branches come and go.
const MOST_REMEMBERED: usize = 32;

/// A collector asks for a timeline with each return, and reading one costs a file for each commit. So each is kept, by
/// the path of its reflog, until that or the tip changes.
static REMEMBERED: Mutex<BTreeMap<PathBuf, (Version, Timeline)>> = Mutex::new(BTreeMap::new());

/// The tip, and the reflog's size and date.
type Version = (ObjectId, Option<(u64, SystemTime)>);

/// The reflog says when a pull or a fetch brought a commit to the master, which can be long after it was made.
/// Before the reflog starts, or without one, the commits' own dates stand in.
#[derive(Debug, Clone, Default)]
pub struct Timeline {
    /// Oldest first, with times that never go back.
    steps: Arc<[TimelineStep]>,
    /// When the reflog starts, if it goes on to the tip.
    logged_from: Option<Timestamp>,
    /// There may be older steps, which were not read.
    is_cut: bool,
}

#[derive(Debug, Clone)]
pub struct TimelineStep {
    pub time: Timestamp,
    pub id: ObjectId,
    hex: String,
}

impl Timeline {
    /// It tells the commit of any time from `since` on.
    pub(in crate::tree) fn of(repository: &Repository, reference: &str, tip: ObjectId, mut since: Timestamp) -> Self {
        let (reflog, written) = repository.reflog_file(reference);
        let mut remembered = REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((version, timeline)) = remembered.get(&reflog)
            && *version == (tip, written)
        {
            if timeline.reaches(since) {
                return timeline.clone();
            }
            // Whoever goes back once may go back again, and must not read the newer commits each time.
            since = Timestamp::MIN;
        }
        if remembered.len() == MOST_REMEMBERED {
            remembered.clear();
        }
        let timeline = Self::read(repository, reference, tip, since);
        remembered.insert(reflog, ((tip, written), timeline.clone()));
        timeline
    }

    fn read(repository: &Repository, reference: &str, tip: ObjectId, since: Timestamp) -> Self {
        let mut moves = repository.moves(reference);
        moves.retain(|step| !step.to.is_null());
        let mut newest_first: Vec<_> = moves.iter().rev().map(|step| (step.time, step.to)).collect();
        let before_moves = moves.first().map_or(tip, |first| if first.from.is_null() { first.to } else { first.from });
        let parent = |id: &ObjectId| repository.commit(*id).ok();
        let dated = std::iter::successors(parent(&before_moves), |commit| parent(commit.parents.first()?));
        let mut is_cut = false;
        for commit in dated.take(MOST_DATED) {
            newest_first.push((commit.time, commit.id));
            is_cut = commit.time <= since;
            if is_cut {
                break;
            }
        }
        // Not every tool that moves a branch writes the reflog.
        if let Some(commit) = parent(&tip)
            && moves.last().is_some_and(|last| last.to != tip)
        {
            newest_first.insert(0, (commit.time.max(newest_first[0].0), tip));
        }
        let mut latest = Timestamp::MAX;
        let step = |(time, id): (Timestamp, ObjectId)| {
            latest = latest.min(time);
            TimelineStep { time: latest, id, hex: id.to_string() }
        };
        let mut steps: Vec<_> = newest_first.into_iter().map(step).collect();
        steps.reverse();
        let is_current = moves.last().is_some_and(|last| last.to == tip);
        let logged_from = if is_current { moves.first().map(|first| first.time) } else { None };
        Self { steps: steps.into(), logged_from, is_cut }
    }

    /// Whether it tells the commit of that time.
    pub fn reaches(&self, time: Timestamp) -> bool {
        !self.is_cut || self.count_until(time) > 0
    }

    /// Whether every move since then is dated by when it happened here.
    pub(in crate::tree) fn is_logged_from(&self, time: Timestamp) -> bool {
        self.logged_from.is_some_and(|start| start <= time)
    }

    fn count_until(&self, time: Timestamp) -> usize {
        self.steps.partition_point(|step| step.time <= time)
    }

    /// `None` before the first commit.
    pub fn commit_at(&self, time: Timestamp) -> Option<&str> {
        self.steps[..self.count_until(time)].last().map(|step| step.hex.as_str())
    }

    pub(in crate::tree) fn id_at(&self, time: Timestamp) -> Option<ObjectId> {
        self.steps[..self.count_until(time)].last().map(|step| step.id)
    }

    pub(in crate::tree) fn between(&self, after: Timestamp, until: Timestamp) -> &[TimelineStep] {
        self.steps.get(self.count_until(after)..self.count_until(until)).unwrap_or_default()
    }
}
