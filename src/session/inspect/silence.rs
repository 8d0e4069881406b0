//! Gathers the evidence for why minions do or do not answer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::keys;
use super::requests::blocking;
use super::snapshot::SessionSnapshot;
use crate::engine::checks::{Gap, Gathered};
use crate::engine::logs::{LogEntry, entries_naming, log_entries};
use crate::engine::silence::{
    self, Authentication, ConnectionTable, JobsAnswered, KeyState, MinionSigns, PingOutcome, RunningJob,
    SilenceEvidence, SilenceGaps, SilenceReport,
};
use crate::master::{Bus, BusItem, Keys, connections};
use crate::salt::{Call, Jid, Job, MinionId, Return};
use crate::session::context::Context;
use crate::session::page_content::KeyFolder;

const LOG_BYTES: u64 = 4 << 20;
/// How many jobs are opened in search of the last returns. Over salt-api each is a runner on the master.
const MOST_JOBS_READ: usize = 200;
const MOST_JOBS_READ_API: usize = 4;

type Signs = BTreeMap<MinionId, MinionSigns>;

/// Pings `minions`, and looks into those that do not answer. It sends only what read-only mode allows.
pub async fn why_silent(context: &Context, known: &SessionSnapshot, minions: &[MinionId]) -> SilenceReport {
    let (began, mut gaps) = (Timestamp::now(), SilenceGaps::default());
    let blank = |id: &MinionId| MinionSigns {
        mute: known.mutes.iter().find(|mute| mute.minion == *id).cloned(),
        authentication: known.authentications.get(id).cloned(),
        ..MinionSigns::default()
    };
    let mut signs: Signs = minions.iter().map(|id| (id.clone(), blank(id))).collect();
    let (info, host) = (context.gate.info(), nix::unistd::gethostname().unwrap_or_default());
    let host = host.to_string_lossy();
    let (listed, bus, before) = tokio::join!(keys::list(context), context.gate.subscribe(), connections(info));
    gaps.keys = listed.map(|listed| note_keys(context, listed, &mut signs)).err();

    let can_answer = |id: &&MinionId| gaps.keys.is_some() || known.minion(id).is_some() || is_accepted(&signs[*id]);
    let mut pinged: Vec<MinionId> = minions.iter().filter(can_answer).cloned().collect();
    let witnesses = before.map(|peers| ConnectionTable::new(&peers, &known.minions, &host).witnesses(&pinged));
    let witnesses = witnesses.ok().filter(|all| all.len() <= known.setup.config.limits.at_once);
    let mut heard = BTreeMap::new();
    let pinging = async {
        let mut answers = context.ask(&pinged, &Call::new("test.ping")).await?;
        if let Some(witnesses) = witnesses.filter(|_| !answers.silent.is_empty()) {
            pinged = witnesses.into_iter().collect();
            answers.returns.extend(context.ask(&pinged, &Call::new("test.ping")).await.unwrap_or_default().returns);
        }
        Ok::<_, String>(answers)
    };
    let answers = tokio::select! {
        answers = pinging => answers,
        never = hear_authentications(bus.ok(), minions, &mut heard) => match never {},
    };
    let answers = answers.inspect_err(|why| gaps.ping = Some(Gap::request(why))).unwrap_or_default();
    let silent: BTreeSet<&MinionId> = answers.silent.iter().collect();
    for (id, signs) in &mut signs {
        signs.ping = answers.returns.get(id).map(ping_outcome).or(silent.contains(id).then_some(PingOutcome::Silent));
        signs.authentication = heard.remove(id).or(signs.authentication.take());
    }
    // Only now has the ping made the kernel notice a peer that is gone.
    let peers = connections(info).await.inspect_err(|why| gaps.connections = Some(Gap::request(why))).ok();
    note_running_jobs(context, known, &mut signs).await;

    let absent: BTreeSet<MinionId> = minions.iter().filter(|id| !answers.returns.contains_key(*id)).cloned().collect();
    if !absent.is_empty() {
        let (jobs, logged) = tokio::join!(last_returns(context, known, &absent, began), logged(context, &absent));
        let mut jobs = jobs.inspect_err(|why| gaps.job_cache = Some(why.clone())).unwrap_or_default();
        let mut logged = logged.inspect_err(|why| gaps.log = Some(why.clone())).unwrap_or_default();
        for (id, signs) in &mut signs {
            (signs.jobs, signs.logged) = (jobs.remove(id).unwrap_or_default(), logged.remove(id).unwrap_or_default());
        }
    }
    let (now, answered) = (Timestamp::now(), answers.returns.keys().cloned().collect());
    silence::explain(&SilenceEvidence { now, host: &host, fleet: &known.minions, signs, answered, peers, gaps })
}

/// The ids whose keys are pending, denied or rejected.
pub async fn unaccepted_ids(context: &Context) -> Vec<MinionId> {
    let keys = keys::list(context).await.unwrap_or_default();
    [keys.pending, keys.denied, keys.rejected].concat()
}

fn is_accepted(signs: &MinionSigns) -> bool {
    signs.keys.contains_key(&KeyState::Accepted)
}

fn ping_outcome(answer: &Return) -> PingOutcome {
    let is_blackout = answer.value.value().as_str().is_some_and(|said| said.contains("blackout mode"));
    if is_blackout { PingOutcome::Refused } else { PingOutcome::Answered }
}

fn note_keys(context: &Context, keys: Keys, signs: &mut Signs) {
    let pki: Option<PathBuf> = context.gate.info().config.get("pki_dir").as_str().map(|dir| Path::new(&*dir).into());
    for (state, folder, ids) in [
        (KeyState::Accepted, None, keys.accepted),
        (KeyState::Pending, Some(KeyFolder::Pending), keys.pending),
        (KeyState::Rejected, Some(KeyFolder::Rejected), keys.rejected),
        (KeyState::Denied, Some(KeyFolder::Denied), keys.denied),
    ] {
        for id in ids {
            let written = || pki.as_ref()?.join(folder?.name()).join(&*id).metadata().ok()?.modified().ok();
            if let Some(signs) = signs.get_mut(&id) {
                signs.keys.insert(state, written().and_then(|time| time.try_into().ok()));
            }
        }
    }
}

/// A minion that cannot get in tries again every few seconds, which may fall within the wait for a ping.
async fn hear_authentications(
    mut bus: Option<Bus>,
    minions: &[MinionId],
    heard: &mut BTreeMap<MinionId, Authentication>,
) -> std::convert::Infallible {
    while let Some(open) = &mut bus
        && let Ok(items) = open.next().await
    {
        let events = items.iter().filter_map(|item| if let BusItem::Event(event) = item { Some(event) } else { None });
        let attempts = events.filter_map(|event| Authentication::of(event, Timestamp::now()));
        heard.extend(attempts.filter(|(id, _)| minions.contains(id)));
    }
    std::future::pending().await
}

/// Each question is a process on a minion, so a larger set is only pinged.
async fn note_running_jobs(context: &Context, known: &SessionSnapshot, signs: &mut Signs) {
    let up = signs.iter().filter(|(_, signs)| signs.ping == Some(PingOutcome::Answered));
    let up: Vec<MinionId> = up.map(|(id, _)| id.clone()).collect();
    if up.len() > known.setup.config.limits.at_once {
        return;
    }
    for (id, answer) in context.ask(&up, &Call::new("saltutil.running")).await.unwrap_or_default().returns {
        if let Some(signs) = signs.get_mut(&id) {
            // A whitelist may have let the ping through a blackout.
            (signs.ping, signs.running) = (Some(ping_outcome(&answer)), RunningJob::list(answer.value.value()));
        }
    }
}

async fn last_returns(
    context: &Context,
    known: &SessionSnapshot,
    minions: &BTreeSet<MinionId>,
    before: Timestamp,
) -> Gathered<BTreeMap<MinionId, JobsAnswered>> {
    let jobs = context.gate.jobs(known.setup.config.limits.jobs_listed).await.map_err(Gap::request)?;
    let has_files = context.gate.has_own_job_cache();
    let mut reads_left = if has_files { MOST_JOBS_READ } else { MOST_JOBS_READ_API };
    let (mut sought, mut found) = (minions.clone(), BTreeMap::<MinionId, JobsAnswered>::new());
    for job in &jobs {
        let Some(jid) = job.jid.as_ref().filter(|jid| jid.time() < Some(before)) else { continue };
        let named: Vec<MinionId> = job.minions.iter().filter(|id| sought.contains(*id)).cloned().collect();
        if sought.is_empty() || reads_left == 0 {
            break;
        } else if named.is_empty() && (has_files || !may_name_any(job, &sought)) {
            continue;
        }
        reads_left -= 1;
        let (named, returns) = read_job(context, jid, named, has_files).await?;
        for id in returns.into_iter().map(|answer| answer.minion).filter(|id| sought.remove(id)).collect::<Vec<_>>() {
            found.entry(id).or_default().last_returned = Some(jid.clone());
        }
        for id in named.into_iter().filter(|id| sought.contains(id)) {
            found.entry(id).or_default().first_missed = Some(jid.clone());
        }
    }
    Ok(found)
}

/// The runner's listing names no minions, so only a list of other ids rules a job out.
fn may_name_any(job: &Job, minions: &BTreeSet<MinionId>) -> bool {
    let is_for_minions = job.call.as_ref().is_some_and(|call| !call.function.starts_with("runner."));
    let is_named = job.target.split(',').any(|id| minions.contains(id));
    job.minions.is_empty() && is_for_minions && (job.target_type != "list" || is_named)
}

/// Whom a job was sent to, and its returns.
async fn read_job(
    context: &Context,
    jid: &Jid,
    named: Vec<MinionId>,
    has_files: bool,
) -> Gathered<(Vec<MinionId>, Vec<Return>)> {
    if has_files {
        return Ok((named.clone(), context.gate.job_returns(jid, named).await.map_err(Gap::request)?));
    }
    let record = context.gate.job(jid, &[]).await.map_err(Gap::request)?.unwrap_or_default();
    Ok((record.job.minions, record.returns))
}

async fn logged(context: &Context, minions: &BTreeSet<MinionId>) -> Gathered<BTreeMap<MinionId, Vec<LogEntry>>> {
    let (log, minions) = (context.gate.log_tail(LOG_BYTES).await.map_err(Gap::request)?, minions.clone());
    blocking(move || entries_naming(&log_entries(&log, &TimeZone::system()), &minions)).await
}
