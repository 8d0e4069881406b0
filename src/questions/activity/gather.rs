//! Finds out what a minion is doing now.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::engine::activity::{Activity, InferredState, OrderSource, ProgressTimes, RunTiming, state_after};
use crate::engine::{Engine, Run, elapsed};
use crate::questions::requisites::{self, Requisite};
use crate::salt::running::RunningJob;
use crate::salt::{Call, Jid, Job, MinionId, Value};
use crate::session::{Context, Gathered};

const EARLIER_RUNS: usize = 3;
/// How many jobs are opened in search of those. Over salt-api each is a runner on the master.
const MOST_JOBS_READ: usize = 40;
const MOST_JOBS_READ_API: usize = 4;

/// What a minion is doing, by its own word and by what we have seen of its jobs.
pub struct MinionActivity {
    pub now: Timestamp,
    pub minion: MinionId,
    pub state_run: Option<(RunningJob, Activity)>,
    pub other_jobs: Vec<RunningJob>,
    /// Its last run of the same states or, if it is idle, of any.
    pub last_run: Option<(Jid, RunTiming)>,
    /// Without progress events: the state that its last run had reached after as long as this one has taken.
    pub by_the_clock: Option<String>,
}

pub async fn activity(context: &Context, minion: MinionId) -> Gathered<MinionActivity> {
    let mut other_jobs = RunningJob::list(context.value_of(&minion, Call::new("saltutil.running")).await?.value());
    // A queued run is listed too, and is always the younger.
    let state_job = other_jobs.iter().position(|job| job.call.runs_states()).map(|at| other_jobs.remove(at));
    let earlier = earlier_runs(context, &minion, state_job.as_ref().map(|job| &job.call)).await;
    let last_run = earlier.first().and_then(|run| Some((run.jids.first()?.clone(), RunTiming::of(run, &minion)?)));
    let now = Timestamp::now();
    let mut found = MinionActivity { now, minion, state_run: None, other_jobs, last_run, by_the_clock: None };
    let Some(state_job) = state_job else { return Ok(found) };
    let RunningJob { jid, call, .. } = state_job.clone();

    let job = jid.clone();
    let minion = found.minion.clone();
    let followed = context.read(move |engine| followed(engine, &job, &minion)).await?;
    let (mut activity, finished) = followed.unwrap_or_else(|| (unfollowed(jid, &call), Vec::new()));
    if activity.has_progress {
        activity.current = activity.after_earlier_runs(earlier.iter(), &found.minion).or(activity.current);
        if activity.current.is_none() {
            activity.current = from_low_state(context, &found.minion, &call, &finished).await;
        }
    } else if let Some((run, sent)) = earlier.first().zip(activity.jid.time()) {
        found.by_the_clock = state_after(run, &found.minion, elapsed(sent, now));
    }
    Ok(MinionActivity { state_run: Some((state_job, activity)), ..found })
}

/// The progress of the job, and the ids of the states that it has finished, if the session has seen its events.
fn followed(engine: &Engine, jid: &Jid, minion: &MinionId) -> Option<(Activity, Vec<String>)> {
    let run = engine.runs.by_jid(jid)?;
    let activity = Activity::of(&engine.runs, run, minion).filter(|it| it.has_progress && it.jid == *jid)?;
    Some((activity, run.results.states(minion).map(|state| state.id.to_owned()).collect()))
}

fn unfollowed(jid: Jid, call: &Call) -> Activity {
    let title = call.title();
    let progress_times = ProgressTimes::default();
    Activity {
        jid,
        title,
        progress_times,
        has_progress: false,
        may_be_queued: call.asks_to_queue(),
        done: 0,
        total: 0,
        last_finished: None,
        current: None,
    }
}

/// The minion's latest runs of the same states as `call`, or of any states, the newest first.
async fn earlier_runs(context: &Context, minion: &MinionId, call: Option<&Call>) -> Vec<Run> {
    let jobs = context.gate.jobs(context.setup.config.limits.jobs_listed).await.unwrap_or_default();
    let is_alike = |job: &&Job| {
        let runs_the_same = |its: &Call| its.runs_states() && call.is_none_or(|call| call.title() == its.title());
        job.call.as_ref().is_some_and(runs_the_same) && (job.minions.is_empty() || job.minions.contains(minion))
    };
    let mut runs = Vec::new();
    for job in
        jobs.iter().filter(is_alike).take(if context.is_on_master() { MOST_JOBS_READ } else { MOST_JOBS_READ_API })
    {
        let Some(jid) = &job.jid else { break };
        let mut run = Run::new(job);
        run.absorb(Some(jid), context.gate.job_return(jid, minion).await.unwrap_or_default().as_slice());
        if run.results.states(minion).len() > 0 {
            runs.push(run);
        }
        if runs.len() == EARLIER_RUNS {
            break;
        }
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
    if let Some(saltenv) = call.get("saltenv") {
        show.set("saltenv", saltenv.to_data());
    }
    let chunks = context.value_of(minion, show.beside_running_states()).await.ok()?;
    let id = next_chunk(&chunks.value().items().collect::<Vec<_>>(), finished)?;
    Some(InferredState { id, usual: None, source: OrderSource::LowState })
}

/// Salt takes the first state that has not run, and runs its requisites before it.
fn next_chunk(chunks: &[Value], finished: &[String]) -> Option<String> {
    // One id can stand for several chunks, so each finished state closes only one of them.
    let mut unclaimed: HashMap<&str, usize> = HashMap::new();
    for id in finished {
        *unclaimed.entry(id).or_default() += 1;
    }
    let mut is_open = Vec::new();
    for chunk in chunks {
        match unclaimed.get_mut(&*chunk.get("__id__").text()) {
            Some(count) if *count > 0 => {
                *count -= 1;
                is_open.push(false);
            }
            _ => is_open.push(true),
        }
    }
    let needs = requisites::resolve(chunks);
    let mut place = is_open.iter().position(|open| *open)?;
    loop {
        is_open[place] = false;
        let orders = needs[place].iter().filter(|need| !["listen", "use", "prereq"].contains(&&*need.keyword));
        match orders.filter_map(Requisite::place).find(|at| is_open[*at]) {
            Some(earlier) => place = earlier,
            None => return chunks[place].get("__id__").as_str().map(String::from),
        }
    }
}
