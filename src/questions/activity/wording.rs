//! The sentences for a running state and for the time that a run took.

use jiff::Timestamp;

use super::gather::MinionActivity;
use crate::document::times::length;
use crate::engine::activity::{Activity, OrderSource, RunTiming};
use crate::engine::elapsed;
use crate::salt::running::{JobOrigin, RunningJob};

/// For a row of a run, such as `inferred: nginx for 40s, usually 2.0s`. None where nothing can be inferred.
pub fn glance(activity: &Activity, now: Timestamp) -> Option<String> {
    let current = activity.current.as_ref()?;
    let time = length(activity.busy_for(now)?);
    let usual = current.usual.map(|usual| format!(", usually {}", length(usual))).unwrap_or_default();
    Some(match activity.done {
        0 if activity.may_be_queued => format!("inferred: queued, rendering, or {}, for {time}", current.id),
        0 => format!("inferred: rendering, or {}, for {time}", current.id),
        _ => format!("inferred: {} for {time}{usual}", current.id),
    })
}

/// Such as `rendering 4.1s, states 12s`.
pub fn timing(timing: &RunTiming) -> String {
    let rendering = match timing.rendering {
        Some(time) if timing.is_by_two_clocks => format!("rendering about {}", length(time)),
        Some(time) => format!("rendering {}", length(time)),
        None => "rendering time unknown".to_owned(),
    };
    format!("{rendering}, states {}", length(timing.states))
}

/// Such as `running nginx for 40s, as job 20260131031000000000`.
pub fn running(job: &RunningJob, what: &str, now: Timestamp) -> String {
    let time = job.jid.time().map_or("a while".to_owned(), |time| length(elapsed(time, now)));
    match &job.origin {
        JobOrigin::Published => format!("running {what} for {time}, as job {}", job.jid),
        JobOrigin::Schedule(name) => format!("running {what} for {time}, by its schedule {name}"),
        JobOrigin::SaltCall => format!("running {what} for {time}, by salt-call"),
        JobOrigin::Startup => format!("running {what} since salt-minion started, as its startup_states"),
    }
}

pub fn sentences(found: &MinionActivity) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some((job, run)) = &found.state_run {
        let what = if job.call.has_unknown_arguments() { &job.call.function } else { &run.title };
        lines.push(format!("It has been {}.", running(job, what, found.now)));
        lines.extend(
            run.progress_times
                .began
                .map(|time| format!("It said that it began {} ago.", length(elapsed(time, found.now)))),
        );
        if let Some((rendered, began)) = run.progress_times.rendered.zip(run.progress_times.began.or(run.jid.time())) {
            lines.push(format!("Rendering took {}.", length(elapsed(began, rendered))));
        }
        lines.extend(state_sentences(run, found));
    }
    for job in &found.other_jobs {
        lines.push(format!("It has been {}.", running(job, &job.call.function, found.now)));
    }
    if lines.is_empty() {
        lines.push("It is running no job.".to_owned());
    }
    let which = if found.state_run.is_some() { "run of these states" } else { "state run" };
    lines.extend(found.last_run.as_ref().map(|(jid, took)| format!("Its last {which}, job {jid}: {}.", timing(took))));
    lines
}

fn state_sentences(run: &Activity, found: &MinionActivity) -> Vec<String> {
    if !run.has_progress {
        let unknown = "We have seen no progress events of this job, so the state that is running is unknown.";
        let guess = found.by_the_clock.as_ref().map(|id| format!("A guess: after as long, its last run was at {id}."));
        return std::iter::once(unknown.to_owned()).chain(guess).collect();
    }
    let time = run.busy_for(found.now).map_or("a while".to_owned(), length);
    let finished = match &run.last_finished {
        Some(id) => format!("{} of {} states have finished, the last being {id}.", run.done, run.total),
        None if run.may_be_queued => {
            "No state has finished, so it is in the minion's queue, rendering or in its first state.".to_owned()
        }
        None => "No state has finished, so it is rendering or in its first state.".to_owned(),
    };
    let current = match &run.current {
        Some(current) => {
            let source = match current.source {
                OrderSource::EarlierRun => "the order of its earlier runs",
                OrderSource::OtherMinion => "the order on other minions",
                OrderSource::LowState => "the order of its low state",
            };
            let usual = current.usual.map(|it| format!(" It usually takes {}.", length(it))).unwrap_or_default();
            match run.done {
                0 => format!("Inferred from {source}: the first state is {}.{usual}", current.id),
                _ => format!("Inferred from {source}: {} has been running for {time}.{usual}", current.id),
            }
        }
        None => format!("Nothing has finished for {time}, and the state that is running is unknown."),
    };
    vec![finished, current]
}
