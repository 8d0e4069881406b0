//! The ways to collect. With several masters, each fills the members' own histories side by side, and the fleet's is
//! merged from those.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::{join_all, select_all};
use tokio::time::sleep;

use super::archive::{Archive, COLLECTED, CollectError};
use super::follow::FollowNews;
use super::queue::EventQueue;
use super::reading::{Collected, ReadLimit};
use crate::engine::journal::Check;
use crate::history::members::{FleetSight, MemberHistory, MemberSight};
use crate::history::{Database, FILE};
use crate::lookup::PillarSecrets;
use crate::master::{Error, Master, Members, OneMaster, backoff};
use crate::salt::{Call, MinionId};
use crate::store::{Paths, forgotten};

const NO_CACHE: &str = "it keeps no job cache; only `saltdeck collect --follow` sees its jobs";

impl Archive {
    /// Reads the job cache. A running collector is asked whether it is in step, and never taken to be. `progress` is
    /// told how many of how many jobs have been read.
    pub async fn catch_up(
        &self,
        limit: &ReadLimit,
        progress: impl FnMut(usize, usize) + Send,
    ) -> Result<Collected, CollectError> {
        match self.master.members() {
            Some(members) => Box::pin(self.catch_up_members(members, limit, progress)).await,
            None => self.catch_up_own(limit, progress).await,
        }
    }

    /// Reads the bus itself into `queue`, until the history cannot be used any more.
    pub async fn collect_for_ever(&self, queue: &EventQueue, report: impl Fn(FollowNews) + Sync) -> CollectError {
        match self.master.members() {
            Some(members) => self.follow_members(members, &ReadLimit::Everything, &report).await,
            None => self.follow_bus(queue, &ReadLimit::Everything, &report).await,
        }
    }

    /// Records what `queue` is offered. It is a guest in the console, and does nothing while the bus is quiet.
    pub async fn follow(&self, queue: &EventQueue, report: &(impl Fn(FollowNews) + Sync)) -> CollectError {
        match self.master.members() {
            Some(members) => self.follow_members(members, &ReadLimit::CONSOLE, report).await,
            None => self.follow_own(queue, &ReadLimit::CONSOLE, report).await,
        }
    }

    /// Stores the events that a command has gathered of its own runs. It claims to have seen no stretch of time.
    pub async fn record_queued(&self, queue: &EventQueue) -> Result<(), CollectError> {
        let Some(members) = self.master.members() else { return self.record_own(queue).await };
        for (position, member) in members.all().iter().enumerate() {
            if let Some(master) = member.connected() {
                self.of_member(position, master.clone()).record_own(queue.of_member(position)).await?;
            }
        }
        self.read_health_checks().await
    }

    /// A member that is away is no error. The result names it.
    async fn catch_up_members(
        &self,
        members: &Members,
        limit: &ReadLimit,
        progress: impl FnMut(usize, usize) + Send,
    ) -> Result<Collected, CollectError> {
        let progress = Mutex::new(progress);
        let pass = async |position: usize| {
            let member = &members.all()[position];
            let archive = self.of_member(position, member.reach().await?.clone());
            let report = |done, all| {
                let (done, all) = self.note_progress(position, (done, all));
                progress.lock().unwrap_or_else(PoisonError::into_inner)(done, all);
            };
            member.while_there(archive.catch_up_own(limit, report)).await
        };
        let probe_and_pass = async |position: usize| tokio::join!(members.all()[position].check(), pass(position)).1;
        // A command that has just run has listed the keys.
        let list_keys =
            async { if matches!(limit, ReadLimit::RecentOnly(_)) { None } else { self.accepted().await.ok() } };
        let (accepted, passes) = tokio::join!(list_keys, join_all((0..self.members.len()).map(probe_and_pass)));
        let mut all = Collected { accepted, ..Collected::default() };
        for (position, pass) in passes.into_iter().enumerate() {
            let mut reading = self.members[position].reading();
            match pass {
                Ok(collected) => {
                    reading.read_until = collected.read_until;
                    reading.problem =
                        (collected.has_no_cache && collected.read_until.is_none()).then(|| NO_CACHE.to_owned());
                    all.add(collected);
                }
                Err(error) if error.is_lasting() => return Err(error),
                Err(error) => {
                    reading.read_until = None;
                    reading.problem = Some(error.to_string());
                }
            }
        }
        let sight = self.merge(members).await?;
        all.read_until = sight.read_until();
        all.absent = sight.absent(members.in_view());
        self.tidy_up(limit).await?;
        Ok(all)
    }

    /// Ends only once a member's history cannot be used any more. With `ReadLimit::Everything` it reads the buses itself.
    async fn follow_members(
        &self,
        members: &Members,
        limit: &ReadLimit,
        report: &(impl Fn(FollowNews) + Sync),
    ) -> CollectError {
        let follow = |position| Box::pin(self.follow_member(members, position, limit, report));
        select_all((0..self.members.len()).map(follow)).await.0
    }

    async fn follow_member(
        &self,
        members: &Members,
        position: usize,
        limit: &ReadLimit,
        report: &(impl Fn(FollowNews) + Sync),
    ) -> CollectError {
        let member = &members.all()[position];
        let held = &self.members[position];
        let tell = |news: FollowNews| match news {
            FollowNews::Reading(done, all) => {
                let (done, all) = self.note_progress(position, (done, all));
                report(FollowNews::Reading(done, all));
            }
            FollowNews::Problem(why) => {
                if held.reading().problem.replace(why.clone()).is_none() {
                    report(FollowNews::MemberProblem(format!("{}: {why}", member.name)));
                }
            }
            news => {
                if held.queue.is_open() {
                    held.reading().problem = None;
                }
                report(news);
            }
        };
        held.reading().is_followed = true;
        let mut failures = 0;
        let archive = loop {
            match member.connect().await {
                Ok(master) => break self.of_member(position, master.clone()),
                Err(error) => tell(FollowNews::Problem(error.to_string())),
            }
            sleep(backoff(failures)).await;
            failures += 1;
        };
        // The console offers the events of the members that it shows.
        if *limit != ReadLimit::Everything && members.in_view().contains(position) {
            return archive.follow_own(&held.queue, limit, &tell).await;
        }
        match archive.follow_bus(&held.queue, limit, &tell).await {
            CollectError::Master(why @ Error::NeedsLogin(_)) => tell(FollowNews::Problem(why.to_string())),
            error => return error,
        }
        std::future::pending().await
    }

    /// Takes the health checks of a journal that has changed.
    pub async fn record_checks(&self, call: Call, checks: Vec<Check>) -> Result<(), CollectError> {
        self.pass_on_checks(&call, &checks).await?;
        self.record_own_checks(call, checks).await
    }

    /// Takes the health checks from the journals that have changed. No event tells how a check ended.
    pub async fn read_health_checks(&self) -> Result<(), CollectError> {
        for (call, checks) in self.read_own_checks().await? {
            self.pass_on_checks(&call, &checks).await?;
        }
        Ok(())
    }

    /// Somebody who looks at one member alone must not see an unhealthy minion as good.
    async fn pass_on_checks(&self, call: &Call, checks: &[Check]) -> Result<(), CollectError> {
        let Some(members) = self.master.members() else { return Ok(()) };
        let membership = members.membership();
        for (position, member) in members.all().iter().enumerate() {
            let Some(master) = member.connected() else { continue };
            let mut own = checks.to_vec();
            for check in &mut own {
                let held = check.minions.iter().filter(|name| membership.holders(name).contains(position));
                check.minions = held.map(|name| MinionId::new(membership.salt_id(name))).collect();
            }
            self.of_member(position, master.clone()).record_own_checks(call.clone(), own).await?;
        }
        Ok(())
    }

    /// Copies what the members' histories have gained, and tells how much each has seen.
    pub(super) async fn merge(&self, members: &Members) -> Result<FleetSight, CollectError> {
        let now = self.now();
        let mut sights = Vec::new();
        let mut histories = Vec::new();
        for (position, held) in self.members.iter().enumerate() {
            let reading = held.reading().clone();
            let read_until = if reading.is_followed { held.queue.read_until(now) } else { reading.read_until };
            let absence = members.all()[position].absence().map(|why| why.to_string()).or(reading.problem);
            sights.push(MemberSight::new(read_until, absence, self.master.member(position).keeps_jobs_for()));
            if let Some(identity) = members.identity_of(position) {
                histories.push((position, self.paths().master_dir(&identity), identity, read_until));
            }
        }
        let mut sight = FleetSight { membership: members.membership(), members: sights };
        let held = Arc::clone(&self.members);
        let masker = self.setup.masker.clone();
        let merge = move |database: &mut Database| {
            let mut opened = Vec::new();
            for (position, dir, identity, read_until) in histories.iter().filter(|(_, dir, ..)| dir.join(FILE).exists())
            {
                let hold = forgotten::teach_and_hold(dir, &masker)?;
                let mut slot = held[*position].copied_from.lock().unwrap_or_else(PoisonError::into_inner);
                if slot.as_ref().is_none_or(|(open, _)| open != identity) {
                    *slot = Some((identity.clone(), Database::open(dir)?));
                }
                opened.push((*position, *read_until, slot, hold));
            }
            let mut sources = Vec::new();
            for (position, read_until, slot, _) in &mut opened {
                if let Some((identity, database)) = slot.as_mut() {
                    sources.push(MemberHistory { position: *position, identity, database, read_until: *read_until });
                }
            }
            let seen = database.merge(&mut sources, &sight.membership)?;
            for (source, seen) in sources.iter().zip(seen) {
                sight.members[source.position].take_stored(seen);
            }
            database.set_coverage(&sight.coverage(now))?;
            Ok::<_, CollectError>(sight)
        };
        let sight = self.with_database(merge).await?;
        self.read_health_checks().await?;
        self.prune().await?;
        Ok(sight)
    }

    /// A member's own archive, which knows its minions by Salt's ids.
    fn of_member(&self, position: usize, master: OneMaster) -> &Archive {
        self.member_archives[position].get_or_init(|| {
            let master = Master::One(master);
            let dir = self.paths().master_dir(master.identity());
            let secrets = Arc::new(PillarSecrets::new(master.clone(), self.setup.masker.clone()));
            Archive::new(master, Arc::clone(&self.setup), dir, secrets).sharing_pace_of(self)
        })
    }

    /// Whether `collect` has ever been run for this master, or for one of these members.
    pub fn is_collected(&self) -> bool {
        if self.dir.join(COLLECTED).exists() {
            return true;
        }
        let Some(members) = self.master.members() else { return false };
        let mut identities = members.in_view().iter().filter_map(|member| members.identity_of(member));
        identities.any(|identity| self.paths().master_dir(&identity).join(COLLECTED).exists())
    }

    /// Gives the progress of all members together.
    fn note_progress(&self, position: usize, progress: (usize, usize)) -> (usize, usize) {
        self.members[position].reading().progress = progress;
        let of_members = self.members.iter().map(|member| member.reading().progress);
        of_members.fold((0, 0), |(done, all), (more_done, more)| (done + more_done, all + more))
    }

    /// The members' folders lie beside the fleet's.
    fn paths(&self) -> Paths {
        let state_dir = self.dir.ancestors().nth(2).unwrap_or(&self.dir).to_owned();
        Paths { state_dir, ..self.setup.paths.clone() }
    }
}
