//! Asks the history how each minion last did.

use super::earlier_runs::EarlierRuns;
use crate::history::collector::ReadLimit;
use crate::salt::MinionId;
use crate::session::{Context, Gap, Gathered};

/// Over salt-api each read is a runner on the master.
const MOST_READS_API: usize = 16;

pub async fn read(context: &Context, minions: &[MinionId]) -> Gathered<EarlierRuns> {
    let history = context.history();
    let collected = history.catch_up(&ReadLimit::Runners(MOST_READS_API), |_, _| {}).await.map_err(Gap::request)?;
    let mut past = EarlierRuns::default();
    past.fleet_size = context.fleet().await?.len();
    if collected.state_runs_left > 0 {
        past.cut_short = Some(Gap::TooManyRunsForApi(MOST_READS_API));
    } else if let Some((job, why)) = collected.unreadable.first() {
        past.cut_short = Some(Gap::request(format!("cannot read job {job}: {why}")));
    }
    for run in history.recent_runs(minions.to_vec()).await.map_err(Gap::request)? {
        past.learn(run);
    }
    Ok(past)
}
