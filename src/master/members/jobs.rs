//! The members' job caches as one. A job is in the cache of the master that published it, and in no other.

use std::sync::{MutexGuard, PoisonError};

use foldhash::HashMap;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};

use super::{Members, of_those_there};
use crate::master::error::Error;
use crate::master::replies::PartialJob;
use crate::salt::members::{MemberSet, Membership};
use crate::salt::{Jid, Job, MinionId, Return, Starter};

const ORIGINS_KEPT: usize = 20_000;
/// A minion sends a scheduled run's return to each of its masters, which date it about this far apart.
const ECHO: SignedDuration = SignedDuration::from_secs(2);

impl Members {
    pub async fn jobs(&self, most: usize) -> Result<Vec<Job>, Error> {
        let list = async |position: usize| {
            let member = &self.all.members[position];
            Ok((position, member.while_there(member.reach().await?.jobs(most)).await?))
        };
        let listings = of_those_there(join_all(self.in_view.iter().map(list)).await)?;
        let membership = self.membership();
        let mut all = Vec::new();
        for (position, jobs) in listings {
            for mut job in jobs {
                rename_job(&mut job, &membership, position);
                all.push((position, job));
            }
        }
        all.sort_by(|(_, a), (_, b)| b.jid.cmp(&a.jid));
        // For each target and function, the last job: its member, its time and whether it is known to be scheduled.
        let mut last: HashMap<(String, String), (usize, Timestamp, bool)> = HashMap::default();
        let mut jobs = Vec::new();
        for (position, job) in all {
            // Salt's runners list a scheduled job as if it had been published.
            let is_scheduled = job.starter == Starter::Schedule;
            if let Some(time) = job.jid.as_ref().and_then(Jid::time)
                && let Some(call) = &job.call
                && let Some((other, later, was_scheduled)) =
                    last.insert((job.target.clone(), call.function.clone()), (position, time, is_scheduled))
                && (is_scheduled || was_scheduled)
                && other != position
                && later.duration_since(time) <= ECHO
            {
                continue;
            }
            if jobs.len() == most {
                break;
            }
            if let Some(jid) = &job.jid {
                self.note_origin(jid, position);
            }
            jobs.push(job);
        }
        Ok(jobs)
    }

    pub async fn job_in_part(&self, jid: &Jid, except: &[MinionId], most: usize) -> Result<Option<PartialJob>, Error> {
        let membership = self.membership();
        let read = async |position: usize| {
            let member = &self.all.members[position];
            let except = Vec::from_iter(except.iter().filter_map(|name| membership.id_on(position, name)));
            let found = member.while_there(member.reach().await?.job_in_part(jid, &except, most)).await?;
            let Some((mut record, unread)) = found else { return Ok(None) };
            rename_job(&mut record.job, &membership, position);
            rename_returns(&mut record.returns, &membership, position);
            self.note_origin(jid, position);
            Ok(Some((record, unread.iter().map(|id| membership.name_of(position, id)).collect())))
        };
        first_found(self.may_have(jid).iter().map(read).collect()).await
    }

    pub async fn job_returns(&self, jid: &Jid, names: Vec<MinionId>) -> Result<Vec<Return>, Error> {
        let membership = self.membership();
        let mut all = Vec::new();
        for position in self.may_have(jid).iter() {
            let ids = names.iter().filter_map(|name| membership.id_on(position, name)).collect();
            let mut returns = self.all.members[position].reach().await?.job_returns(jid, ids).await?;
            rename_returns(&mut returns, &membership, position);
            all.extend(returns);
        }
        Ok(all)
    }

    pub async fn job_return(&self, jid: &Jid, name: &MinionId) -> Result<Option<Return>, Error> {
        let membership = self.membership();
        let read = async |position: usize| {
            let Some(id) = membership.id_on(position, name) else { return Ok(None) };
            let member = &self.all.members[position];
            let found = member.while_there(member.reach().await?.job_return(jid, &id)).await?;
            Ok(found.map(|answer| Return { minion: name.clone(), ..answer }))
        };
        first_found(self.may_have(jid).iter().map(read).collect()).await
    }

    pub(super) fn note_origin(&self, jid: &Jid, member: usize) {
        let mut origins = self.origins();
        if origins.len() >= ORIGINS_KEPT {
            origins.drain(..ORIGINS_KEPT / 2);
        }
        origins.insert(jid.clone(), member);
    }

    fn may_have(&self, jid: &Jid) -> MemberSet {
        self.origins().get(jid).map_or(self.in_view, |member| MemberSet::only(*member))
    }

    fn origins(&self) -> MutexGuard<'_, IndexMap<Jid, usize>> {
        self.all.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// None only if every member has said that it has no such thing.
async fn first_found<T>(
    mut reads: FuturesUnordered<impl Future<Output = Result<Option<T>, Error>>>,
) -> Result<Option<T>, Error> {
    let mut outcome = Ok(None);
    while let Some(read) = reads.next().await {
        match read {
            Ok(Some(found)) => return Ok(Some(found)),
            Ok(None) => {}
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

fn rename_job(job: &mut Job, membership: &Membership, member: usize) {
    for id in &mut job.minions {
        *id = membership.name_of(member, id);
    }
    if job.starter != Starter::Master && !job.target.is_empty() {
        job.target = membership.name_of(member, &job.target).to_string();
    }
}

fn rename_returns(returns: &mut [Return], membership: &Membership, member: usize) {
    for answer in returns {
        answer.minion = membership.name_of(member, &answer.minion);
    }
}
