//! Finds out what a minion is doing now.

use std::collections::HashMap;

use jiff::Timestamp;

use super::requests::{ask, is_on_master};
use super::requisites;
use super::snapshot::SessionSnapshot;
use crate::engine::activity::{Activity, InferredState, MinionActivity, OrderSource, Pulse, RunTiming, state_after};
use crate::engine::checks::Gathered;
use crate::engine::silence::RunningJob;
use crate::engine::{Run, elapsed};
use crate::salt::{Call, Jid, Job, MinionId, Value};
use crate::session::context::Context;
use crate::session::page_content::RequisiteTarget;

const EARLIER_RUNS: usize = 3;
/// How many jobs are opened in search of those. Over salt-api each is a runner on the master.
const MOST_JOBS_READ: usize = 40;
const MOST_JOBS_READ_API: usize = 4;

pub async fn activity(context: &Context, known: &SessionSnapshot, minion: MinionId) -> Gathered<MinionActivity> {
    let answer = ask(context, &minion, Call::new("saltutil.running")).await?;
    let calls = answer.value().items().filter_map(|job| {
        Some((Jid::parse(&job.get("jid").text())?, Call::from_wire(&job.get("fun").text(), job.get("arg"))))
    });
    // A queued run is listed too, and is always the younger.
    let state_job = calls.filter(|(_, call)| call.runs_states()).min_by(|left, right| left.0.cmp(&right.0));
    let others = RunningJob::list(answer.value()).into_iter();
    let others = others.filter(|job| state_job.as_ref().is_none_or(|(jid, _)| *jid != job.jid));
    let other_jobs = others.map(|job| (job.jid, job.function)).collect();
    let earlier = earlier_runs(context, known, &minion, state_job.as_ref().map(|(_, call)| call)).await;
    let last_run = earlier.first().and_then(|run| Some((run.jids.first()?.clone(), RunTiming::of(run, &minion)?)));
    let now = Timestamp::now();
    let mut found = MinionActivity { now, minion, state_run: None, other_jobs, last_run, by_the_clock: None };
    let Some((jid, call)) = state_job else { return Ok(found) };

    let followed = known.activities.get(&found.minion).filter(|(activity, _)| activity.jid == jid).cloned();
    let (mut activity, finished) = followed.unwrap_or_else(|| (unfollowed(jid, &call), Vec::new()));
    if activity.has_progress {
        activity.current = activity.after_earlier_runs(earlier.iter(), &found.minion).or(activity.current);
        if activity.current.is_none() {
            activity.current = from_low_state(context, &found.minion, &call, &finished).await;
        }
    } else if let Some((run, sent)) = earlier.first().zip(activity.jid.time()) {
        found.by_the_clock = state_after(run, &found.minion, elapsed(sent, now));
    }
    Ok(MinionActivity { state_run: Some(activity), ..found })
}

fn unfollowed(jid: Jid, call: &Call) -> Activity {
    let (title, pulse) = (call.title(), Pulse::default());
    Activity {
        jid,
        title,
        pulse,
        has_progress: false,
        may_be_queued: call.asks_to_queue(),
        done: 0,
        total: 0,
        last_finished: None,
        current: None,
    }
}

/// The minion's latest runs of the same states as `call`, or of any states, the newest first.
async fn earlier_runs(context: &Context, known: &SessionSnapshot, minion: &MinionId, call: Option<&Call>) -> Vec<Run> {
    let jobs = context.gate.jobs(known.setup.config.limits.jobs_listed).await.unwrap_or_default();
    let is_alike = |job: &&Job| {
        let runs_the_same = |its: &Call| its.runs_states() && call.is_none_or(|call| call.title() == its.title());
        job.call.as_ref().is_some_and(runs_the_same) && (job.minions.is_empty() || job.minions.contains(minion))
    };
    let mut runs = Vec::new();
    for job in
        jobs.iter().filter(is_alike).take(if is_on_master(context) { MOST_JOBS_READ } else { MOST_JOBS_READ_API })
    {
        let Some(jid) = job.jid.as_ref().filter(|_| runs.len() < EARLIER_RUNS) else { break };
        let mut run = Run::new(job);
        run.absorb(Some(jid), context.gate.job_return(jid, minion).await.unwrap_or_default().as_slice());
        runs.extend((run.results.states(minion).len() > 0).then_some(run));
    }
    runs
}

/// Has the minion render the same states again, beside the run. A run with its own pillar may render otherwise.
async fn from_low_state(
    context: &Context,
    minion: &MinionId,
    call: &Call,
    finished: &[String],
) -> Option<InferredState> {
    let is_plain = ["pillar", "pillarenv", "localconfig", "exclude"].iter().all(|key| call.get(key).is_none());
    let mods = call.get("mods").or(call.args.first().map(|mods| mods.value()));
    let mut show = match mods {
        _ if !is_plain || !call.facts().stops_gently => return None,
        Some(mods) if !call.is_highstate() => Call::new("state.show_low_sls").arg(&mods),
        _ => Call::new("state.show_lowstate"),
    };
    call.get("saltenv").into_iter().for_each(|saltenv| show.set("saltenv", saltenv.to_data()));
    let chunks = ask(context, minion, show.kwarg("concurrent", &true).kwarg("queue", &false)).await.ok()?;
    let id = next_chunk(&chunks.value().items().collect::<Vec<_>>(), finished)?;
    Some(InferredState { id, usual: None, source: OrderSource::LowState })
}

/// Salt takes the first state that has not run, and runs its requisites before it.
fn next_chunk(chunks: &[Value], finished: &[String]) -> Option<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    finished.iter().for_each(|id| *counts.entry(id).or_default() += 1);
    let mut has_run = |chunk: &Value| {
        counts.get_mut(&*chunk.get("__id__").text()).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    };
    let mut is_open: Vec<bool> = chunks.iter().map(|chunk| !has_run(chunk)).collect();
    let (needs, mut place) = (requisites::resolve(chunks), is_open.iter().position(|open| *open)?);
    loop {
        is_open[place] = false;
        let orders = needs[place].iter().filter(|need| !["listen", "use", "prereq"].contains(&&*need.keyword));
        let mut targets =
            orders.filter_map(|need| if let RequisiteTarget::State(at) = need.target { Some(at) } else { None });
        match targets.find(|at| is_open[*at]) {
            Some(earlier) => place = earlier,
            None => return chunks[place].get("__id__").as_str().map(String::from),
        }
    }
}
