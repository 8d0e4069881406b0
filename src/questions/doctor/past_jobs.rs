//! Reads as few earlier state runs as will tell how each minion last did.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::earlier_runs::{EarlierResult, EarlierRuns};
use crate::engine::elapsed;
use crate::salt::{Jid, Job, MinionId};
use crate::session::{Context, Gap, Gathered, blocking};
use crate::store::summaries;

/// Over salt-api each read is a runner on the master.
const MOST_READS_API: usize = 16;
const READS_AT_ONCE: usize = 4;

pub async fn read(context: &Context, minions: &[MinionId]) -> Gathered<EarlierRuns> {
    let config = &context.setup.config;
    let jobs = context.gate.jobs(config.limits.jobs_listed).await?;
    let mut past = EarlierRuns::default();
    past.fleet_size = context.fleet().await?.len();
    let oldest = jobs.last().and_then(|job| job.jid.as_ref()?.time());
    let is_recent = |time| elapsed(time, Timestamp::now()) < config.doctor.stale_highstate;
    if jobs.len() >= config.limits.jobs_listed && oldest.is_some_and(is_recent) {
        past.cut_short = Some(Gap::TooManyJobs(jobs.len()));
    }
    let checked: BTreeSet<&str> = minions.iter().map(|id| &**id).collect();
    let mut reads_left = if context.is_on_master() { usize::MAX } else { MOST_READS_API };
    let mut unread = jobs.iter();
    loop {
        let wanted = unread.by_ref().filter(|job| matters(job, &checked, &past));
        let jids: Vec<Jid> = wanted.filter_map(|job| job.jid.clone()).take(READS_AT_ONCE).collect();
        if jids.is_empty() {
            break;
        }
        let Some(left) = reads_left.checked_sub(jids.len()) else {
            past.cut_short = Some(Gap::TooManyRunsForApi(MOST_READS_API));
            break;
        };
        reads_left = left;
        for results in join_all(jids.into_iter().map(|jid| results(context, jid))).await {
            match results {
                Ok(results) => results.into_iter().for_each(|result| past.learn(result)),
                Err(why) => past.cut_short = Some(why),
            }
        }
    }
    // Our own summaries outlive the job cache, but hold no reasons, so they stand in only for jobs that it has lost.
    if let Some(dir) = context.history().path().parent().map(|dir| dir.join("runs")) {
        let listed: BTreeSet<&Jid> = jobs.iter().filter_map(|job| job.jid.as_ref()).collect();
        let (summaries, _unreadable) = blocking(move || summaries::load(&dir)).await;
        let forgotten = summaries.iter().filter(|summary| !listed.contains(&summary.jid));
        forgotten.flat_map(EarlierResult::of_summary).for_each(|result| past.learn(result));
    }
    Ok(past)
}

fn matters(job: &Job, checked: &BTreeSet<&str>, past: &EarlierRuns) -> bool {
    let (Some(jid), Some(call)) = (&job.jid, &job.call) else { return false };
    let wants = |minion: &str| checked.contains(minion) && past.wants(minion, jid, call);
    call.runs_states()
        && !call.function.starts_with("runner.")
        && match &job.minions[..] {
            // The runner's listing names no minions, but a scheduled job's target is its minion's id.
            [] if checked.contains(&*job.target) => wants(&job.target),
            [] => checked.iter().any(|minion| wants(minion)),
            minions => minions.iter().any(|minion| wants(minion)),
        }
}

async fn results(context: &Context, jid: Jid) -> Gathered<Vec<EarlierResult>> {
    let Some(record) = context.gate.job(&jid, &[]).await? else {
        return Ok(Vec::new());
    };
    Ok(blocking(move || EarlierResult::of_record(&record)).await)
}
