//! A preview that can be relied on: busy minions have had their turn, and each has said what went into it.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::error::ReviewError;
use crate::engine::results::Status;
use crate::engine::review::FleetInputs;
use crate::engine::{Confirmed, RunId, Snapshot};
use crate::salt::inputs::{self, Comparison};
use crate::salt::{MinionId, Return, Value, job_in_the_way};
use crate::session::Context;
use crate::worker::blocking;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Between two readings, a clock that counts whole seconds must have moved.
const A_TICK: Duration = Duration::from_secs(1);

/// How much longer a review may wait for busy minions. All the steps of a comparison share one.
pub struct BusyWait(Mutex<Duration>);

impl BusyWait {
    pub fn new(context: &Context) -> Self {
        Self(Mutex::new(context.setup.config.rollout.busy_wait))
    }
}

/// A preview that has ended.
pub struct Preview {
    pub id: RunId,
    pub snapshot: Snapshot,
}

impl Preview {
    /// Sends `confirmed`, and waits for its end. `settled` are the returns of minions that need no job.
    pub async fn send(
        context: &Context,
        confirmed: Confirmed,
        settled: Vec<Return>,
        wait: &BusyWait,
    ) -> Result<Self, ReviewError> {
        let (id, snapshot) = context.run(confirmed, settled).await?;
        let mut preview = Self { id, snapshot };
        let began = Instant::now();
        let mut left = wait.0.lock().await;
        preview.wait_for_busy_minions(context, *left).await?;
        *left = left.saturating_sub(began.elapsed());
        Ok(preview)
    }

    /// A busy minion refuses at once and does no work, so asking it again costs no more than asking whether it is free.
    async fn wait_for_busy_minions(&mut self, context: &Context, patience: Duration) -> Result<(), ReviewError> {
        let began = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let busy = self.minions_where(|_, answer| answer.and_then(job_in_the_way).is_some());
            if busy.is_empty() || began.elapsed() >= patience {
                return Ok(());
            }
            if pause == FIRST_PAUSE {
                let count = busy.len();
                let seconds = patience.as_secs();
                let who = if count == 1 { format!("{} is", busy[0]) } else { format!("{count} minions are") };
                context.warn(format!("{who} busy with another run; waiting for up to {seconds}s")).await;
            }
            sleep(pause.min(patience.saturating_sub(began.elapsed()))).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            self.snapshot = context.preview_again(self.id, busy).await?;
        }
    }

    /// The minions that gave a whole preview, by id.
    pub fn minions(&self) -> Vec<MinionId> {
        self.minions_where(|status, answer| status.ran_to_its_end() && answer.is_none())
    }

    /// `wanted` is given what a minion answered in place of states.
    fn minions_where(&self, wanted: impl Fn(Status, Option<Value>) -> bool) -> Vec<MinionId> {
        let found =
            self.snapshot.statuses().filter(|(minion, status)| wanted(*status, self.snapshot.results.value(minion)));
        found.map(|(minion, _)| minion.clone()).collect()
    }

    /// Whatever goes wrong leaves those minions' inputs unread, with the reason.
    pub async fn read_inputs(&self, context: &Context, minions: Vec<MinionId>, comparison: Comparison) -> FleetInputs {
        if minions.is_empty() {
            return FleetInputs::default();
        }
        // With `cache=True`, a minion runs what it rendered for some earlier run.
        if self.snapshot.call.as_ref().and_then(|call| call.get("cache")).is_some_and(|cache| cache.is_truthy()) {
            return FleetInputs::unread(&minions, "cache= runs states that were rendered earlier");
        }
        match context.read_inputs(self.id, minions.clone(), comparison).await {
            Ok(answers) => {
                blocking(move || FleetInputs::of(minions.iter().map(|minion| (minion, answers.results.value(minion)))))
                    .await
            }
            Err(why) => FleetInputs::unread(&minions, &format!("{} was not sent: {why}", inputs::FUNCTION)),
        }
    }

    /// Has `minions` read their inputs a second time, to learn which of them render differently each time.
    pub async fn find_variation(
        &self,
        context: &Context,
        inputs: &mut FleetInputs,
        minions: Vec<MinionId>,
        comparison: Comparison,
    ) {
        if !minions.is_empty() {
            sleep(A_TICK).await;
            inputs.note_variation(&self.read_inputs(context, minions, comparison).await);
        }
    }
}
