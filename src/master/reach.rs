//! One interface to a master, or to several as one fleet.

use std::sync::Arc;
use std::time::Duration;

use super::bus::Bus;
use super::client::OneMaster;
use super::error::Error;
use super::info::Info;
use super::limits::Limits;
use super::members::Members;
use super::replies::{CachedMinion, Keys, PartialJob, Published};
use super::source::Source;
use crate::salt::members::{MemberSet, Membership};
use crate::salt::target::{Nodegroups, WireTarget};
use crate::salt::{Call, Data, Jid, Job, JobRecord, MinionId, Return};

/// Cheap to clone. [`OneMaster`] says what each method does.
#[derive(Clone)]
pub enum Master {
    One(OneMaster),
    Several(Members),
}

impl Master {
    pub async fn connect(source: &Source, limits: Limits) -> Result<Self, Error> {
        match source {
            Source::Members(sources) => Ok(Self::Several(Members::open(sources, limits).await)),
            source => OneMaster::connect(source, limits).await.map(Self::One),
        }
    }

    /// Several masters have no config, unless only one of them is in view.
    pub fn info(&self) -> &Info {
        match self {
            Self::One(master) => master.info(),
            Self::Several(members) => members.info(),
        }
    }

    /// That of the master or of the whole fleet. It names the folder of our files.
    pub fn identity(&self) -> &str {
        match self {
            Self::One(master) => &master.info().identity,
            Self::Several(members) => &members.fleet_info().identity,
        }
    }

    /// A member goes by the name of its profile.
    pub fn name(&self) -> &str {
        match self {
            Self::One(master) => &master.info().name,
            Self::Several(members) => members.name(),
        }
    }

    pub fn members(&self) -> Option<&Members> {
        match self {
            Self::One(_) => None,
            Self::Several(members) => Some(members),
        }
    }

    pub fn membership(&self) -> Arc<Membership> {
        self.members().map(Members::membership).unwrap_or_default()
    }

    /// The positions of the masters in view. A single master is the first.
    pub fn in_view(&self) -> MemberSet {
        self.members().map_or(MemberSet::only(0), Members::in_view)
    }

    #[must_use]
    pub fn member(&self, member: usize) -> Self {
        self.members().map_or_else(|| self.clone(), |members| Self::Several(members.only(member)))
    }

    /// The master whose config, trees and log bear on this minion.
    #[must_use]
    pub fn of_minion(&self, name: &str) -> Self {
        self.members().map_or_else(|| self.clone(), |members| Self::Several(members.of_minion(name)))
    }

    /// The members that did not answer when they were last tried.
    pub fn absent_members(&self) -> MemberSet {
        let all = self.members().map_or(&[][..], Members::all);
        (0..all.len()).filter(|member| all[*member].absence().is_some()).collect()
    }

    pub fn is_api(&self) -> bool {
        match self {
            Self::One(master) => !master.is_local(),
            Self::Several(members) => members.in_view().iter().any(|member| members.all()[member].is_api()),
        }
    }

    pub async fn subscribe(&self) -> Result<Bus, Error> {
        match self {
            Self::One(master) => master.subscribe().await,
            Self::Several(members) => Box::pin(members.subscribe()).await,
        }
    }

    pub async fn probe(&self) -> Result<(), Error> {
        match self {
            Self::One(master) => master.probe().await,
            Self::Several(members) => Box::pin(members.probe()).await,
        }
    }

    pub async fn publish(&self, jid: &Jid, target: &WireTarget, call: &Call) -> Result<Published, Error> {
        match self {
            Self::One(master) => master.publish(jid, target, call).await,
            Self::Several(members) => Box::pin(members.publish(jid, target, call)).await,
        }
    }

    pub async fn start_runner(&self, call: &Call) -> Result<Jid, Error> {
        self.sole().await?.start_runner(call).await
    }

    pub async fn runner(&self, call: &Call) -> Result<Data, Error> {
        self.sole().await?.runner(call).await
    }

    pub async fn wheel(&self, call: &Call) -> Result<Data, Error> {
        self.sole().await?.wheel(call).await
    }

    pub async fn log_tail(&self, most_bytes: u64) -> Result<String, Error> {
        self.sole().await?.log_tail(most_bytes).await
    }

    pub async fn nodegroups(&self) -> Result<Nodegroups, Error> {
        match self {
            Self::One(master) => master.nodegroups().await,
            Self::Several(members) => Box::pin(members.nodegroups()).await,
        }
    }

    pub async fn syndic_wait(&self) -> Option<Duration> {
        match self {
            Self::One(master) => master.syndic_wait().await,
            Self::Several(members) => Box::pin(members.syndic_wait()).await,
        }
    }

    pub async fn keys(&self) -> Result<Keys, Error> {
        match self {
            Self::One(master) => master.keys().await,
            Self::Several(members) => Box::pin(members.keys()).await,
        }
    }

    pub async fn has_key_files(&self) -> bool {
        match self {
            Self::One(master) => master.has_key_files().await,
            Self::Several(members) => members.all().iter().all(|member| !member.is_api()),
        }
    }

    pub async fn cached_minions(&self, ids: &[MinionId]) -> Result<Vec<CachedMinion>, Error> {
        match self {
            Self::One(master) => master.cached_minions(ids).await,
            Self::Several(members) => Box::pin(members.cached_minions(ids)).await,
        }
    }

    /// `keep` is given Salt's own id.
    pub async fn cached_pillars<T: Send + 'static>(
        &self,
        ids: &[MinionId],
        keep: impl Fn(&MinionId, &[Data]) -> T + Send + Sync + 'static,
    ) -> Result<Vec<(MinionId, T)>, Error> {
        match self {
            Self::One(master) => master.cached_pillars(ids, keep).await,
            Self::Several(members) => members.cached_pillars(ids, keep).await,
        }
    }

    pub async fn cached_ids(&self) -> Result<Vec<MinionId>, Error> {
        match self {
            Self::One(master) => master.cached_ids().await,
            Self::Several(members) => members.cached_ids().await,
        }
    }

    pub async fn jobs(&self, most: usize) -> Result<Vec<Job>, Error> {
        match self {
            Self::One(master) => master.jobs(most).await,
            Self::Several(members) => Box::pin(members.jobs(most)).await,
        }
    }

    /// A cached job with the returns of all minions but `except`; none if the cache has no such job.
    pub async fn job(&self, jid: &Jid, except: &[MinionId]) -> Result<Option<JobRecord>, Error> {
        Ok(self.job_in_part(jid, except, usize::MAX).await?.map(|(record, _)| record))
    }

    pub async fn job_in_part(&self, jid: &Jid, except: &[MinionId], most: usize) -> Result<Option<PartialJob>, Error> {
        match self {
            Self::One(master) => master.job_in_part(jid, except, most).await,
            Self::Several(members) => Box::pin(members.job_in_part(jid, except, most)).await,
        }
    }

    pub async fn job_returns(&self, jid: &Jid, minions: Vec<MinionId>) -> Result<Vec<Return>, Error> {
        match self {
            Self::One(master) => master.job_returns(jid, minions).await,
            Self::Several(members) => Box::pin(members.job_returns(jid, minions)).await,
        }
    }

    pub async fn job_return(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Return>, Error> {
        match self {
            Self::One(master) => master.job_return(jid, minion).await,
            Self::Several(members) => Box::pin(members.job_return(jid, minion)).await,
        }
    }

    /// For a runner, a key or a log, which are each master's own.
    async fn sole(&self) -> Result<&OneMaster, Error> {
        match self {
            Self::One(master) => Ok(master),
            Self::Several(members) => members.sole()?.1.reach().await,
        }
    }
}
