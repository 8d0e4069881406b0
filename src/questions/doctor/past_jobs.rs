//! Asks the history how each minion last did.

use tokio::sync::OnceCell;

use super::earlier_runs::EarlierRuns;
use crate::history::collector::{Collected, ReadLimit};
use crate::salt::MinionId;
use crate::session::{Context, Gap, Gathered};

/// Over salt-api each read is a runner on the master.
const MOST_READS_API: usize = 16;

/// The members of a fleet have one history, which is brought up to date once for all of them.
pub type CatchUp = OnceCell<Gathered<Collected>>;

pub async fn read(context: &Context, minions: &[MinionId], once: &CatchUp) -> Gathered<EarlierRuns> {
    let history = context.history();
    let catch_up =
        async || history.catch_up(&ReadLimit::Runners(MOST_READS_API), |_, _| {}).await.map_err(Gap::request);
    let collected = once.get_or_init(catch_up).await.clone()?;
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
