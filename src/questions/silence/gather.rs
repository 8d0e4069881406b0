//! Gathers the evidence for why minions do or do not answer.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::connections::ConnectionTable;
use super::evidence::{Authentication, JobsAnswered, MinionSigns, PingOutcome, SilenceEvidence, SilenceGaps};
use super::groups::{SilenceReport, explain};
use crate::engine::event_log::Body;
use crate::engine::{Engine, Minion};
use crate::master::{Bus, BusItem, connections};
use crate::questions::keys::{self, KeyState};
use crate::questions::log_file::{LogEntry, entries_naming, log_entries};
use crate::salt::running::RunningJob;
use crate::salt::{Call, Jid, Job, MinionId, Return};
use crate::session::{Answers, Context, Gap, Gathered};
use crate::worker::blocking;

const LOG_BYTES: u64 = 4 << 20;
/// How many jobs are opened in search of the last returns. Over salt-api each is a runner on the master.
const MOST_JOBS_READ: usize = 200;
const MOST_JOBS_READ_API: usize = 4;

type Signs = BTreeMap<MinionId, MinionSigns>;

/// Pings `minions`, and looks into those that do not answer. It sends only what read-only mode allows.
pub async fn why_silent(context: &Context, fleet: &[Minion], minions: &[MinionId]) -> Gathered<SilenceReport> {
    let began = Timestamp::now();
    let mut gaps = SilenceGaps::default();
    let asked = minions.to_vec();
    let mut signs = context.read(move |engine| already_known(engine, asked)).await?;
    let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let (listed, bus, peers) =
        tokio::join!(keys::list(context), context.gate.subscribe(), connections(context.gate.info()));
    match listed {
        Ok(listed) => note_keys(context, listed, &mut signs),
        Err(gap) => gaps.keys = Some(gap),
    }

    let is_in_fleet = |id: &MinionId| fleet.binary_search_by(|minion| minion.id.cmp(id)).is_ok();
    let can_answer =
        |id: &&MinionId| gaps.keys.is_some() || is_in_fleet(id) || signs[*id].keys.contains_key(&KeyState::Accepted);
    let pinged: Vec<MinionId> = minions.iter().filter(can_answer).cloned().collect();
    let witnesses =
        peers.map(|peers| ConnectionTable::new(&peers, fleet, &host).witnesses(&pinged)).unwrap_or_default();
    let answers = tokio::select! {
        answers = ping(context, &pinged, Vec::from_iter(witnesses)) => answers,
        never = hear_authentications(bus.ok(), &mut signs) => match never {},
    };
    let answers = or_note(answers, &mut gaps.ping);
    let silent: BTreeSet<&MinionId> = answers.silent.iter().collect();
    for (id, signs) in &mut signs {
        signs.ping = answers.returns.get(id).map(ping_outcome).or(silent.contains(id).then_some(PingOutcome::Silent));
    }
    // Only now has the ping made the kernel notice a peer that is gone.
    let peers = or_note(connections(context.gate.info()).await.map(Some).map_err(Gap::request), &mut gaps.connections);
    note_running_jobs(context, &mut signs).await;

    let absent: BTreeSet<MinionId> = minions.iter().filter(|id| !answers.returns.contains_key(*id)).cloned().collect();
    if !absent.is_empty() {
        let (jobs, logged) = tokio::join!(last_returns(context, &absent, began), logged(context, &absent));
        let mut jobs = or_note(jobs, &mut gaps.job_cache);
        let mut logged = or_note(logged, &mut gaps.log);
        for (id, signs) in &mut signs {
            signs.jobs = jobs.remove(id).unwrap_or_default();
            signs.logged = logged.remove(id).unwrap_or_default();
        }
    }
    let answered = answers.returns.into_keys().collect();
    Ok(explain(&SilenceEvidence { now: Timestamp::now(), host: &host, fleet, signs, answered, peers, gaps }))
}

/// What was gathered, or nothing, with the reason put into `gap`.
fn or_note<T: Default>(gathered: Gathered<T>, gap: &mut Option<Gap>) -> T {
    gathered.unwrap_or_else(|why| {
        *gap = Some(why);
        T::default()
    })
}

/// The mutes, and the authentications that the console has seen since it started.
fn already_known(engine: &Engine, minions: Vec<MinionId>) -> Signs {
    let mut signs = Signs::new();
    for id in minions {
        let mute = engine.fleet.mute(&id, Timestamp::now()).cloned();
        signs.insert(id, MinionSigns { mute, ..MinionSigns::default() });
    }
    for line in engine.events.lines() {
        if let Body::Event(event) = &line.body {
            note_authentication(Authentication::of(event, line.last), &mut signs);
        }
    }
    signs
}

fn note_authentication(attempt: Option<(MinionId, Authentication)>, signs: &mut Signs) {
    if let Some((id, attempt)) = attempt
        && let Some(signs) = signs.get_mut(&id)
    {
        signs.authentication = Some(attempt);
    }
}

/// If any minion is silent, the `witnesses` are pinged too: their answers account for connections that could be its own.
async fn ping(context: &Context, minions: &[MinionId], witnesses: Vec<MinionId>) -> Gathered<Answers> {
    let call = Call::new("test.ping");
    let mut answers = context.ask(minions, &call).await?;
    if !answers.silent.is_empty() && witnesses.len() <= context.setup.config.limits.at_once {
        answers.returns.extend(context.ask(&witnesses, &call).await.unwrap_or_default().returns);
    }
    Ok(answers)
}

fn ping_outcome(answer: &Return) -> PingOutcome {
    let is_blackout = answer.value.value().as_str().is_some_and(|said| said.contains("blackout mode"));
    if is_blackout { PingOutcome::Refused } else { PingOutcome::Answered }
}

fn note_keys(context: &Context, keys: BTreeMap<KeyState, Vec<MinionId>>, signs: &mut Signs) {
    let pki: Option<PathBuf> = context.gate.info().config.get("pki_dir").as_str().map(|dir| Path::new(&*dir).into());
    let written = |state: KeyState, id: &str| -> Option<Timestamp> {
        pki.as_ref()?.join(state.folder()).join(id).metadata().ok()?.modified().ok()?.try_into().ok()
    };
    for (state, ids) in keys {
        for id in ids {
            if let Some(signs) = signs.get_mut(&id) {
                signs.keys.insert(state, if state == KeyState::Accepted { None } else { written(state, &id) });
            }
        }
    }
}

/// A minion that cannot get in tries again every few seconds, which may fall within the wait for a ping.
async fn hear_authentications(mut bus: Option<Bus>, signs: &mut Signs) -> Infallible {
    while let Some(open) = &mut bus
        && let Ok(items) = open.next().await
    {
        for item in items {
            if let BusItem::Event(event) = item {
                note_authentication(Authentication::of(&event, Timestamp::now()), signs);
            }
        }
    }
    std::future::pending().await
}

/// Each question is a process on a minion, so a larger set is only pinged.
async fn note_running_jobs(context: &Context, signs: &mut Signs) {
    let up = signs.iter().filter(|(_, signs)| signs.ping == Some(PingOutcome::Answered));
    let up: Vec<MinionId> = up.map(|(id, _)| id.clone()).collect();
    if up.len() > context.setup.config.limits.at_once {
        return;
    }
    for (id, answer) in context.ask(&up, &Call::new("saltutil.running")).await.unwrap_or_default().returns {
        if let Some(signs) = signs.get_mut(&id) {
            // A whitelist may have let the ping through a blackout.
            signs.ping = Some(ping_outcome(&answer));
            signs.running = RunningJob::list(answer.value.value());
        }
    }
}

async fn last_returns(
    context: &Context,
    minions: &BTreeSet<MinionId>,
    before: Timestamp,
) -> Gathered<BTreeMap<MinionId, JobsAnswered>> {
    let jobs = context.gate.jobs(context.setup.config.limits.jobs_listed).await?;
    let has_files = context.gate.has_own_job_cache();
    let mut reads_left = if has_files { MOST_JOBS_READ } else { MOST_JOBS_READ_API };
    let mut sought = minions.clone();
    let mut found = BTreeMap::<MinionId, JobsAnswered>::new();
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
        return Ok((named.clone(), context.gate.job_returns(jid, named).await?));
    }
    let record = context.gate.job(jid, &[]).await?.unwrap_or_default();
    Ok((record.job.minions, record.returns))
}

async fn logged(context: &Context, minions: &BTreeSet<MinionId>) -> Gathered<BTreeMap<MinionId, Vec<LogEntry>>> {
    let log = context.gate.log_tail(LOG_BYTES).await?;
    let minions = minions.clone();
    Ok(blocking(move || entries_naming(&log_entries(&log, &TimeZone::system()), &minions)).await)
}
