//! Answers from the history, joined with what the master and its state tree know.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::archive::{Archive, CollectError};
use super::catch_up::{Collected, Effort};
use crate::engine::results::{Cause, Location};
use crate::history::{CAUSES_WITH_SUSPECTS, Coverage, EntryList, EntryQuery, FleetStatus, MASTER, Onset, StatusQuery};
use crate::master::Error;
use crate::salt::target::{Matcher, Nodegroups, Subject, Verdict};
use crate::salt::{Data, Grains, MinionId};
use crate::session::why_questions::{FaultQuestion, location};
use crate::tree::{FileDiff, MinionFacts, Revision, Symptom, Tie, TreeError, TreeSuspect, TreeSuspects, Trees};

pub type DatedStatus = FleetStatus<TreeSuspects>;
/// By the key of a cause.
pub type DatedCauses = HashMap<u64, Onset<TreeSuspects>>;
/// By the key of a cause.
pub type CausePlaces = HashMap<u64, Location>;

const PILLARS_PER_READ: usize = 64;
/// Where we know of no run that passed, the commits of this long before the first failure are looked at.
const WINDOW_WITHOUT_PASS: std::time::Duration = std::time::Duration::from_hours(24);

/// The last good run may have read the tree this long before we take it to have begun, as Salt does not time rendering.
const RENDERING: std::time::Duration = std::time::Duration::from_mins(1);

impl Archive {
    /// Reads the job cache, unless a collector is keeping the history whole.
    pub async fn bring_up_to_date(
        &self,
        effort: Effort,
        progress: impl FnMut(usize, usize),
    ) -> Result<Collected, CollectError> {
        if self.has_collector().await? { Ok(Collected::default()) } else { self.catch_up(effort, progress).await }
    }

    /// `is_in_step` says that we are recording every event ourselves.
    pub async fn status(&self, minions: Vec<MinionId>, is_in_step: bool) -> Result<DatedStatus, CollectError> {
        let stale_after = self.setup.config.doctor.stale_highstate;
        let ask = move |database: &mut crate::history::Database| {
            database.status(StatusQuery {
                minions: &minions,
                now: Timestamp::now(),
                stale_after,
                is_current: is_in_step,
            })
        };
        let (status, trees) = (self.with_database(ask).await?, self.trees.clone());
        let dated = self.worker.run(move || {
            let mut status = status.with_trees(|causes, onsets| with_suspects(&trees, causes, onsets));
            let mut places = places_of(&trees, &status.causes, &status.onsets);
            for cause in &mut status.causes {
                cause.location = places.remove(&cause.key).or(cause.location.take());
            }
            status
        });
        dated.await.ok_or(CollectError::Closed)
    }

    /// For the causes of a run, largest first, with the time of each failing minion's job.
    pub async fn date(
        &self,
        causes: Vec<Cause>,
        returned: Vec<(MinionId, Timestamp)>,
    ) -> Result<DatedCauses, CollectError> {
        let ask = move |database: &mut crate::history::Database| {
            database.onsets(&causes, &returned).map(|onsets| (causes, onsets))
        };
        let ((causes, onsets), trees) = (self.with_database(ask).await?, self.trees.clone());
        self.worker.run(move || with_suspects(&trees, &causes, onsets)).await.ok_or(CollectError::Closed)
    }

    /// As [`Archive::date`], with the file and line behind each cause.
    pub async fn date_and_place(
        &self,
        causes: Vec<Cause>,
        returned: Vec<(MinionId, Timestamp)>,
    ) -> Result<(DatedCauses, CausePlaces), CollectError> {
        let largest = Vec::from_iter(causes.iter().take(CAUSES_WITH_SUSPECTS).cloned());
        let (onsets, trees) = (self.date(causes, returned).await?, self.trees.clone());
        let place = move || {
            let places = places_of(&trees, &largest, &onsets);
            (onsets, places)
        };
        self.worker.run(place).await.ok_or(CollectError::Closed)
    }

    /// As [`Archive::date`], for a command that has no collector behind it and must not be slow.
    pub async fn date_at_a_glance(
        &self,
        causes: Vec<Cause>,
        returned: Vec<(MinionId, Timestamp)>,
    ) -> Result<DatedCauses, CollectError> {
        let glance = Effort::Glance(Arc::new(returned.iter().map(|(minion, _)| minion.clone()).collect()));
        self.bring_up_to_date(glance.clone(), |_, _| {}).await?;
        let dated = self.date(causes.clone(), returned.clone()).await?;
        if dated.len() == causes.len() {
            return Ok(dated);
        }
        // The master writes a return to its cache after it has sent the event.
        tokio::time::sleep(std::time::Duration::from_millis(150)).await;
        self.bring_up_to_date(glance, |_, _| {}).await?;
        self.date(causes, returned).await
    }

    pub async fn entries(&self, query: EntryQuery) -> Result<(EntryList, Coverage), CollectError> {
        self.with_database(move |database| Ok::<_, CollectError>((database.entries(&query)?, database.coverage()?)))
            .await
    }

    pub async fn diff(&self, revision: Revision) -> Result<Vec<FileDiff>, TreeError> {
        let trees = self.trees.clone();
        spawn_blocking(move || trees.diff(&revision)).await.unwrap_or(Ok(Vec::new()))
    }

    /// The accepted minions. With `and_former`, or where the keys cannot be listed, also all that the history knows.
    pub async fn minions(&self, and_former: bool) -> Result<Vec<MinionId>, CollectError> {
        let keys = self.master.keys().await.map(crate::master::Keys::without_syndics);
        let mut minions = match &keys {
            Ok(keys) => [&keys.accepted[..], &keys.behind_syndics].concat(),
            Err(_) => Vec::new(),
        };
        if and_former || keys.is_err() {
            minions.extend(self.with_database(|database| database.minions()).await?);
        }
        minions.retain(|minion| &**minion != MASTER);
        minions.sort_unstable();
        minions.dedup();
        Ok(minions)
    }

    pub async fn nodegroups(&self) -> Result<Nodegroups, Error> {
        self.master.nodegroups().await
    }

    /// Why the master's bus cannot be reached from its own machine, if it cannot.
    pub async fn outage(&self) -> Option<Error> {
        self.master.info().config.value().is_map().then_some(())?;
        self.master.subscribe().await.err()
    }

    /// Those that match by the master's cache, and those that it cannot decide. It reads only what the target needs.
    pub async fn matching(&self, matcher: &Matcher, minions: Vec<MinionId>) -> (Vec<MinionId>, Vec<MinionId>) {
        let judge = |id: &MinionId, grains: Option<&Grains>, pillar: Option<&Grains>| {
            matcher.matches(Subject { id, grains, pillar })
        };
        let mut verdicts: HashMap<MinionId, Verdict> =
            minions.iter().map(|id| (id.clone(), judge(id, None, None))).collect();
        let with = |verdicts: &HashMap<MinionId, Verdict>, wanted: Verdict| -> Vec<MinionId> {
            minions.iter().filter(|id| verdicts.get(*id) == Some(&wanted)).cloned().collect()
        };
        let cached = self.master.cached_minions(&with(&verdicts, Verdict::Unknown)).await.unwrap_or_default();
        let grains: HashMap<MinionId, Grains> = cached.into_iter().filter_map(|it| Some((it.id, it.grains?))).collect();
        verdicts.extend(grains.iter().map(|(id, grains)| (id.clone(), judge(id, Some(grains), None))));
        for ids in with(&verdicts, Verdict::Unknown).chunks(PILLARS_PER_READ) {
            let first = |pillars: &[Data]| pillars.first().map(|pillar| Grains::new(pillar.value()));
            for (id, pillar) in self.master.cached_pillars(ids, first).await.unwrap_or_default() {
                verdicts.insert(id.clone(), judge(&id, grains.get(&id), pillar.as_ref()));
            }
        }
        (with(&verdicts, Verdict::Yes), with(&verdicts, Verdict::Unknown))
    }
}

fn places_of(trees: &Trees, causes: &[Cause], onsets: &DatedCauses) -> CausePlaces {
    let place = |cause: &Cause| {
        let question = FaultQuestion::of_dated(cause, onsets.get(&cause.key)?)?;
        let minion = MinionFacts { id: question.minion.to_string(), ..MinionFacts::default() };
        Some((cause.key, location(cause, &trees.trace(&minion, &question.account, None))?))
    };
    causes.iter().take(CAUSES_WITH_SUSPECTS).filter_map(place).collect()
}

fn with_suspects(trees: &Trees, causes: &[Cause], mut onsets: HashMap<u64, Onset>) -> DatedCauses {
    let date = |(rank, cause): (usize, &Cause)| {
        let onset = onsets.remove(&cause.key)?;
        let file = cause.location.iter().map(|location| &location.file);
        let words: Vec<&str> =
            [&cause.summary].into_iter().chain(&cause.detail).chain(file).map(String::as_str).collect();
        let symptom = Symptom {
            saltenv: onset.saltenv.clone(),
            sls: cause.location.as_ref().and_then(|location| location.sls.clone()).or_else(|| onset.sls.clone()),
            state_id: onset.state.clone(),
            error: words.join("\n"),
            last_pass: onset.last_pass.unwrap_or_else(|| onset.since - WINDOW_WITHOUT_PASS),
            first_failure: onset.since,
        };
        let mut suspects = if rank < CAUSES_WITH_SUSPECTS { trees.suspects(&symptom) } else { TreeSuspects::default() };
        let is_tied = |suspect: &TreeSuspect| {
            suspect.score >= 50
                && suspect.ties.iter().any(|tie| !matches!(tie, Tie::Words { .. } | Tie::TopFile { .. }))
        };
        if onset.last_pass.is_none() {
            // Without a pass, that a change came before the failure, or shares a word with it, says nothing.
            suspects.ranked.retain(is_tied);
        } else if rank < CAUSES_WITH_SUSPECTS && !suspects.ranked.iter().any(is_tied) {
            let earlier = trees.suspects(&Symptom { last_pass: symptom.last_pass - RENDERING, ..symptom });
            let is_new = |it: &TreeSuspect| suspects.ranked.iter().all(|known| known.revision != it.revision);
            let missed: Vec<_> = earlier.ranked.into_iter().filter(|it| is_tied(it) && is_new(it)).collect();
            suspects.ranked.splice(..0, missed);
        }
        Some((cause.key, onset.with_tree(suspects)))
    };
    causes.iter().enumerate().filter_map(date).collect()
}
