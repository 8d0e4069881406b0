//! Reads the bus's events as the job cache would give them later.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::archive::Archive;
use crate::history::{MASTER, is_kept, runs_states};
use crate::salt::{Call, Event, Jid, Job, JobEvent, JobRecord, MinionId, Return, Starter};

const JOBS_REMEMBERED: usize = 500;
/// The master fires a return's event before it writes the job cache.
const WAITS_FOR_CACHE: [u64; 4] = [0, 100, 400, 1500];

/// What one batch of events says.
#[derive(Default)]
pub(super) struct EventDigest {
    pub records: Vec<JobRecord>,
    pub started: Vec<(MinionId, Timestamp)>,
    /// Minions whose grains or pillar the master may have cached anew.
    pub refreshed: BTreeSet<MinionId>,
    /// Jobs that need not be read from the job cache, each with the time of its last return.
    pub finished: Vec<(Jid, Timestamp)>,
}

/// The jobs that were published lately. A return does not say who sent its job.
#[derive(Default)]
pub(super) struct RecentJobs {
    jobs: BTreeMap<Jid, Job>,
    /// Whom each has yet to hear from. It is kept only where reading a job again would cost a runner.
    awaited: BTreeMap<Jid, BTreeSet<MinionId>>,
}

impl RecentJobs {
    pub async fn read(&mut self, archive: &Archive, events: Vec<Event>) -> EventDigest {
        let mut digest = EventDigest::default();
        for event in &events {
            // In the console, this thread also answers the keys.
            tokio::task::yield_now().await;
            if event.is_impostor() {
                continue;
            }
            let tag = event.tag();
            match (event.job_event(), &tag.split('/').collect::<Vec<_>>()[..]) {
                (Some(JobEvent::New { jid }), _) => {
                    let job = Job::from_load(Jid::new(jid), event.data.value());
                    let is_listed = job.call.as_ref().is_some_and(|call| call.function != "saltutil.find_job");
                    if is_listed && !archive.master.has_job_folders() {
                        self.awaited.insert(Jid::new(jid), job.minions.iter().cloned().collect());
                    }
                    self.remember(Job { minions: Vec::new(), ..job.clone() });
                    digest.records.push(JobRecord { job, returns: Vec::new() });
                }
                (Some(JobEvent::Return { jid, minion }), _) => {
                    let jid = Jid::new(jid);
                    let minion = MinionId::new(minion);
                    let job = self.job_of(archive, &jid, event).await;
                    let mut answer = Return::from_envelope(minion.clone(), &event.data);
                    if job.call.as_ref().is_some_and(is_kept) && answer.is_trimmed() {
                        answer = whole_return(archive, &jid, &minion).await.unwrap_or(answer);
                    }
                    let received = event.stamp().unwrap_or_else(|| archive.now());
                    answer.received = Some(received);
                    if job.starter != Starter::Master || self.was_last_awaited(&jid, &minion) {
                        digest.finished.extend(Jid::parse(&jid).map(|jid| (jid, received)));
                    }
                    if job.call.as_ref().is_some_and(runs_states) {
                        digest.refreshed.insert(minion);
                    }
                    match digest.records.last_mut().filter(|last| last.job.jid.as_ref() == Some(&jid)) {
                        Some(last) => last.returns.push(answer),
                        None => digest.records.push(JobRecord { job, returns: vec![answer] }),
                    }
                }
                (_, ["salt", "run" | "wheel", jid, "ret"]) => digest.records.extend(on_master(jid, event)),
                // Only the master can fire this one, but a minion can fire a start under any name.
                (_, ["minion", "refresh", minion]) if event.data.value().find("id").is_none() => {
                    digest.refreshed.insert(MinionId::new(minion));
                }
                (_, ["salt", "minion", minion, "start"]) if event.data.get("id").text() == *minion => {
                    digest.started.push((MinionId::new(minion), event.stamp().unwrap_or_else(|| archive.now())));
                }
                _ => {}
            }
        }
        digest
    }

    fn remember(&mut self, job: Job) {
        self.jobs.extend(job.jid.clone().map(|jid| (jid, job)));
        if self.jobs.len() > JOBS_REMEMBERED
            && let Some((jid, _)) = self.jobs.pop_first()
        {
            self.awaited.remove(&jid);
        }
    }

    fn was_last_awaited(&mut self, jid: &Jid, minion: &MinionId) -> bool {
        self.awaited.get_mut(jid).is_some_and(|awaited| awaited.remove(minion) && awaited.is_empty())
    }

    async fn job_of(&mut self, archive: &Archive, jid: &Jid, event: &Event) -> Job {
        if let Some(job) = self.jobs.get(jid) {
            return job.clone();
        }
        let [function, arguments] = event.data.value().pick(["fun", "fun_args"]);
        let call = Some(Call::from_wire(&function.text(), arguments));
        let mut job = Job { call, minions: Vec::new(), ..Job::from_load(jid.clone(), event.data.value()) };
        if job.starter == Starter::Master && job.call.as_ref().is_some_and(is_kept) {
            if let Ok(Some((cached, _))) = archive.master.job_in_part(jid, &[], 0).await
                && !cached.job.user.is_empty()
            {
                job.user = cached.job.user;
            }
            self.remember(job.clone());
        }
        job
    }
}

fn on_master(jid: &str, event: &Event) -> Option<JobRecord> {
    let [function, arguments, sender] = event.data.value().pick(["fun", "fun_args", "cmd"]);
    let function = function.as_str().filter(|name| name.starts_with("runner.") || name.starts_with("wheel."))?;
    let job = Job {
        call: Some(Call::from_runner(&function, arguments)),
        ..Job::from_load(Jid::parse(jid)?, event.data.value())
    };
    let answer = Return::from_envelope(MinionId::new(MASTER), &event.data);
    let is_worth_keeping = sender.is_null() && job.call.as_ref().is_some_and(is_kept);
    is_worth_keeping.then(|| JobRecord { job, returns: vec![answer] })
}

async fn whole_return(archive: &Archive, jid: &Jid, minion: &MinionId) -> Option<Return> {
    for wait in WAITS_FOR_CACHE {
        tokio::time::sleep(Duration::from_millis(wait)).await;
        if let Some(answer) = archive.master.job_return(jid, minion).await.ok()? {
            return Some(answer);
        }
    }
    None
}
