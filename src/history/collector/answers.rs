//! Answers from the history, joined with what the master and its state tree know.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use jiff::Timestamp;
use tokio::time::timeout;

use super::archive::{Archive, CollectError};
use super::reading::ReadLimit;
use crate::engine::Run;
use crate::engine::results::{Cause, Location};
use crate::history::members::FleetSight;
use crate::history::mutes::load_causes;
use crate::history::{
    CAUSES_WITH_SUSPECTS, Comparison, Coverage, Database, EntryList, EntryQuery, FleetStatus, MASTER, Onset, RecentRun,
    StatusQuery,
};
use crate::lookup;
use crate::master::Error;
use crate::salt::secrets::{MASK, Masker};
use crate::salt::{Call, MinionId};
use crate::store::mutes;
use crate::tree::{TreeError, TreeKind};

/// By the key of a cause.
pub type DatedCauses = HashMap<u64, Onset>;
/// By the key of a cause.
pub type CausePlaces = HashMap<u64, Location>;

/// A run can have thousands of causes, and only this many of the largest are dated.
const MOST_DATED_CAUSES: usize = 200;
/// The file server's backends whose environments we can look up ourselves. For any other, a runner is asked this seldom.
const BACKENDS_READ: [&str; 3] = ["roots", "git", "gitfs"];
const ENVIRONMENTS_KEPT: std::time::Duration = std::time::Duration::from_mins(5);
const ENVIRONMENTS_AWAITED: std::time::Duration = std::time::Duration::from_secs(5);

/// What the history is asked about a run.
#[derive(Debug, Clone)]
pub struct RunQuery {
    /// Largest first.
    causes: Vec<Cause>,
    /// Each minion that has one of them, and then each that returned at all, with the time of the job that it answered.
    failing: Vec<(MinionId, Timestamp)>,
    returned: Vec<(MinionId, Timestamp)>,
    /// The run's own, which knows the secrets of its call.
    masker: Masker,
}

impl RunQuery {
    pub fn of(run: &Run, masker: Masker) -> Self {
        let of_states = run.results.causes().into_iter().filter(|cause| !cause.is_health_check);
        let causes: Vec<Cause> = of_states.take(MOST_DATED_CAUSES).cloned().collect();
        let with_time = |minion: &MinionId| {
            Some((minion.clone(), run.slots().get(minion)?.jid.as_ref().or(run.jids.first())?.time()?))
        };
        let failing: BTreeSet<&MinionId> = causes.iter().flat_map(|cause| &cause.minions).collect();
        let failing = failing.into_iter().filter_map(with_time).collect();
        Self { causes, failing, returned: run.results.minions().filter_map(with_time).collect(), masker }
    }
}

/// What the history says of a run.
#[derive(Debug, Default)]
pub struct RunHistory {
    pub onsets: DatedCauses,
    pub places: CausePlaces,
    pub comparison: Comparison,
}

impl Archive {
    /// `read_until` is the time until which we have every job, if we do.
    pub async fn status(
        &self,
        minions: Vec<MinionId>,
        read_until: Option<Timestamp>,
    ) -> Result<FleetStatus, CollectError> {
        let mut status = self.status_without_trees(minions, read_until).await?;
        self.search_trees(&mut status).await?;
        Ok(status)
    }

    /// Its causes have no suspects, and only the places that their errors name.
    pub async fn status_without_trees(
        &self,
        minions: Vec<MinionId>,
        read_until: Option<Timestamp>,
    ) -> Result<FleetStatus, CollectError> {
        let minions = Arc::new(minions);
        let members = self.merged().await?;
        let read_until = members.as_ref().map_or(read_until, |members| members.read_until());
        let status = self.read_status(Vec::new(), &minions, read_until, members.clone()).await?;
        let gone = self.gone_environments(Vec::from_iter(status.other_environments.clone())).await;
        if gone.is_empty() { Ok(status) } else { self.read_status(gone, &minions, read_until, members).await }
    }

    /// Finds the suspects and the place of each of the largest causes.
    pub async fn search_trees(&self, status: &mut FleetStatus) -> Result<(), CollectError> {
        if !status.causes.is_empty() {
            let failing: Vec<MinionId> =
                status.causes.iter().filter_map(|cause| cause.minions.first().cloned()).collect();
            self.secrets.learn_for_commits(&failing).await;
        }
        self.add_suspects(&status.causes, &mut status.onsets, &self.setup.masker).await?;
        let mut places = self.places_of(&status.causes, &status.onsets).await;
        for cause in &mut status.causes {
            cause.location = places.remove(&cause.key).or(cause.location.take());
        }
        Ok(())
    }

    /// What the jobs that are stored so far say. It has no suspects, as the runs that date a cause may be missing.
    pub async fn partial_status(&self, minions: Vec<MinionId>) -> Result<FleetStatus, CollectError> {
        let status = self.read_status(Vec::new(), &Arc::new(minions), None, self.merged().await?).await?;
        Ok(FleetStatus { onsets: DatedCauses::default(), ..status })
    }

    /// None for a single master, which has nothing to merge.
    async fn merged(&self) -> Result<Option<Arc<FleetSight>>, CollectError> {
        let Some(members) = self.master.members() else { return Ok(None) };
        Ok(Some(Arc::new(self.merge(members).await?)))
    }

    async fn places_of(&self, causes: &[Cause], onsets: &DatedCauses) -> CausePlaces {
        let mut places = CausePlaces::default();
        for cause in causes.iter().take(CAUSES_WITH_SUSPECTS) {
            let Some(failed) = onsets.get(&cause.key).and_then(|onset| onset.failure_of(cause)) else { continue };
            let facts = self.facts(&failed.minion).await;
            if let Some(place) = lookup::trace_with(&self.master, &failed, facts).await.location(cause) {
                places.insert(cause.key, place);
            }
        }
        places
    }

    async fn read_status(
        &self,
        gone_environments: Vec<String>,
        minions: &Arc<Vec<MinionId>>,
        read_until: Option<Timestamp>,
        members: Option<Arc<FleetSight>>,
    ) -> Result<FleetStatus, CollectError> {
        let archive = self.clone();
        let minions = Arc::clone(minions);
        self.with_database(move |database| {
            database.status(StatusQuery {
                minions: &minions,
                // `mute` and the console report a damaged file of mutes. Without them, more is counted and nothing less.
                mutes: &mutes::load(&archive.dir.join(mutes::FILE)).unwrap_or_default(),
                cause_mutes: &load_causes(&archive.dir).unwrap_or_default(),
                now: archive.now(),
                stale_after: archive.setup.config.doctor.stale_highstate,
                read_until,
                gone_environments: &gone_environments,
                members: members.as_deref(),
            })
        })
        .await
    }

    /// Those of these environments that each master certainly serves no more.
    async fn gone_environments(&self, mut names: Vec<String>) -> Vec<String> {
        if self.members.is_empty() {
            return self.gone_from_master(names).await;
        }
        for member in self.member_archives.iter() {
            let Some(archive) = member.get() else { return Vec::new() };
            // A member that is slow holds up no status, and its failures stay.
            names = timeout(ENVIRONMENTS_AWAITED, archive.gone_from_master(names)).await.unwrap_or_default();
        }
        names
    }

    async fn gone_from_master(&self, mut names: Vec<String>) -> Vec<String> {
        names.retain(|name| !name.contains(MASK));
        if names.is_empty() {
            return names;
        }
        let backends = self.master.info().config.get("fileserver_backend");
        if self.is_on_master() && backends.strings().all(|backend| BACKENDS_READ.contains(&&*backend)) {
            let trees = self.trees.clone();
            let is_gone =
                move |name: &String| matches!(trees.files(TreeKind::States, name), Err(TreeError::NoEnvironment(_)));
            return self.worker.run(move || names.into_iter().filter(is_gone).collect()).await.unwrap_or_default();
        }
        let mut asked = self.environments.lock().await;
        if asked.as_ref().is_none_or(|(time, _)| time.elapsed() > ENVIRONMENTS_KEPT) {
            let answer = self.master.runner(&Call::new("fileserver.envs")).await.unwrap_or_default();
            *asked = Some((Instant::now(), answer.value().strings().map(String::from).collect()));
        }
        let served = asked.as_ref().map_or(&[][..], |(_, served)| served);
        // With `__env__`, any name is served.
        let is_known = !served.is_empty() && served.iter().all(|name| name != "__env__");
        names.retain(|name| is_known && !served.contains(name));
        names
    }

    async fn date(&self, run: &Arc<RunQuery>) -> Result<DatedCauses, CollectError> {
        let asked = Arc::clone(run);
        let mut onsets = self.with_database(move |database| database.onsets(&asked.causes, &asked.failing)).await?;
        if !onsets.is_empty() {
            self.secrets.learn_for_commits(&[]).await;
        }
        self.add_suspects(&run.causes, &mut onsets, &run.masker).await?;
        Ok(onsets)
    }

    pub async fn run_history(&self, run: Arc<RunQuery>) -> Result<RunHistory, CollectError> {
        let onsets = self.date(&run).await?;
        let asked = Arc::clone(&run);
        let comparison = self.with_database(move |database| database.compare(&asked.returned)).await?;
        Ok(RunHistory { places: self.places_of(&run.causes, &onsets).await, onsets, comparison })
    }

    /// Dates a run's causes for a command that has no collector behind it and must not be slow.
    pub async fn date_quickly(&self, run: RunQuery) -> Result<DatedCauses, CollectError> {
        let run = Arc::new(run);
        let limit = ReadLimit::RecentOnly(Arc::new(run.failing.iter().map(|(minion, _)| minion.clone()).collect()));
        self.catch_up(&limit, |_, _| {}).await?;
        let dated = self.date(&run).await?;
        if dated.len() == run.causes.len() {
            return Ok(dated);
        }
        // The master writes a return to its cache after it has sent the event.
        tokio::time::sleep(std::time::Duration::from_millis(150)).await;
        self.catch_up(&limit, |_, _| {}).await?;
        self.date(&run).await
    }

    pub async fn entries(&self, query: EntryQuery) -> Result<(EntryList, Coverage), CollectError> {
        let masker = self.setup.masker.clone();
        let read = move |database: &mut Database| {
            let mut list = database.entries(&query)?;
            list.mask(&masker);
            Ok::<_, CollectError>((list, database.coverage()?))
        };
        let (list, coverage) = self.with_database(read).await?;
        Ok((self.with_origins(list, &coverage).await?, coverage))
    }

    pub async fn scheduled_to_run(&self, sls: Vec<String>, since: Timestamp) -> Result<Vec<MinionId>, CollectError> {
        self.with_database(move |database| database.scheduled_to_run(&sls, since)).await
    }

    pub async fn recent_runs(&self, minions: Vec<MinionId>) -> Result<Vec<RecentRun>, CollectError> {
        self.with_database(move |database| database.recent_runs(&minions)).await
    }

    /// The accepted minions. With `and_former`, or where the keys cannot be listed, also all that the history knows.
    pub async fn minions(&self, and_former: bool) -> Result<Vec<MinionId>, CollectError> {
        let accepted = self.accepted().await.ok();
        if !and_former {
            return self.accepted_or_known(accepted).await;
        }
        Ok(sorted([accepted.unwrap_or_default(), self.known_minions().await?].concat()))
    }

    /// `accepted` is none where the keys could not be listed.
    pub(super) async fn accepted_or_known(
        &self,
        accepted: Option<Vec<MinionId>>,
    ) -> Result<Vec<MinionId>, CollectError> {
        match accepted {
            Some(accepted) => Ok(accepted),
            None => self.known_minions().await,
        }
    }

    async fn known_minions(&self) -> Result<Vec<MinionId>, CollectError> {
        let mut known = self.with_database(|database| database.minions()).await?;
        if let Some(members) = self.master.members() {
            known.retain(|name| members.may_be_in_view(name));
        }
        Ok(sorted(known))
    }

    pub async fn accepted(&self) -> Result<Vec<MinionId>, Error> {
        let keys = self.master.keys().await?.without_syndics();
        Ok(sorted([keys.accepted, keys.behind_syndics].concat()))
    }

    /// Why no minion can report to the master now, if none can.
    pub async fn outage(&self) -> Option<Error> {
        if let Some(members) = self.master.members() {
            return members.outage().await;
        }
        if self.is_on_master()
            && let Err(error @ Error::Unreachable(_)) = self.master.subscribe().await
        {
            return Some(error);
        }
        // Somebody who may read the jobs need not be allowed to send a request, so a refusal shows no outage.
        self.master.probe().await.err().filter(|error| matches!(error, Error::Unreachable(_) | Error::Unanswered(_)))
    }
}

fn sorted(mut minions: Vec<MinionId>) -> Vec<MinionId> {
    minions.retain(|minion| &**minion != MASTER);
    minions.sort_unstable();
    minions.dedup();
    minions
}
