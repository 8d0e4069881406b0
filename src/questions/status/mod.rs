//! What is failing now and since when, from each minion's latest result for each state.

pub mod metrics;
mod only;
pub mod report;

use std::sync::Arc;

pub use self::only::{Only, Picked};
use clap::Args;
use serde::{Serialize, Serializer};

use self::metrics::Metrics;
use super::doctor::LastCheckup;
use super::history::refresh;
use super::minions::Minions;
use super::other_masters::{ADVICE, OtherMasters};
use super::question::{Outcome, Question};
use crate::document::Document;
use crate::document::words::counted;
use crate::history::{FleetStatus, MinionVerdict};
use crate::salt::MinionId;
use crate::salt::secrets::Masker;
use crate::session::{Context, Gap};

#[derive(Debug, Clone, Args)]
pub struct Status {
    #[command(flatten)]
    minions: Minions,
    #[command(flatten)]
    only: Only,
    /// Exit with 3 where nothing is wrong but drift
    #[arg(long)]
    detailed_exit_code: bool,
    /// Print metrics for Prometheus, and exit with 0 whatever they say
    #[arg(long, conflicts_with_all = ["json", "detailed_exit_code"])]
    prometheus: bool,
}

pub struct FoundStatus {
    status: Arc<FleetStatus>,
    /// The master's name, where the metrics are wanted.
    metrics_of: Option<String>,
    notes: Vec<String>,
    detailed_exit_code: bool,
    masker: Masker,
}

impl Question for Status {
    type Answer = FoundStatus;
    const NEEDS_BUS: bool = false;

    async fn ask(self, context: &Context) -> Result<FoundStatus, Gap> {
        let history = context.history();
        let (refreshed, outage) = tokio::join!(refresh(context), history.outage());
        let mut refreshed = refreshed?;
        let all = match refreshed.accepted.take() {
            Some(accepted) => accepted,
            None => history.minions(false).await?,
        };
        let mut minions = self.minions.select_among(context, all).await?;
        if minions.is_empty() && !self.prometheus {
            return Err(Gap::NoneAccepted);
        }
        let mut notes = refreshed.notes.clone();
        let mut is_pick_sure = true;
        if self.only.is_given() {
            let picked = self.only.pick(context, minions, &refreshed).await?;
            minions = picked.kept;
            is_pick_sure = picked.doubts.is_empty();
            notes.extend(picked.doubts.into_iter().take(1));
        }
        let (status, of_masters) =
            tokio::join!(history.status(minions.clone(), refreshed.read_until), notes_of_masters(context, &minions));
        let mut status = status?;
        notes.extend(of_masters);
        status.is_current &= is_pick_sure;
        if let Some(why) = outage {
            status.is_current = false;
            notes.push(format!("no minion can report now: {why}"));
        }
        Ok(FoundStatus {
            status: Arc::new(status),
            metrics_of: self.prometheus.then(|| history.master_name().to_owned()),
            notes,
            detailed_exit_code: self.detailed_exit_code,
            masker: context.masker().clone(),
        })
    }

    fn tell(found: &FoundStatus) -> Document {
        report::document(&found.status, &found.notes, &found.masker)
    }

    fn export(found: &FoundStatus) -> Option<String> {
        let master = found.metrics_of.as_ref()?;
        let is_current = found.status.is_current;
        Some(Metrics { status: Some(Arc::clone(&found.status)), is_current, alerts_waiting: Vec::new() }.text(master))
    }

    fn outcome(found: &FoundStatus) -> Outcome {
        let status = &found.status;
        if found.metrics_of.is_some() {
            Outcome::Good
        } else if status.minions.values().any(|minion| minion.condition < MinionVerdict::Unknown) {
            Outcome::Bad
        } else if !status.is_current {
            Outcome::Incomplete
        } else if found.detailed_exit_code && status.with(MinionVerdict::Drifting).next().is_some() {
            Outcome::Changes
        } else {
            Outcome::Good
        }
    }
}

/// Other masters, as far as we know them without asking a minion: by the master's cache, or else by doctor's last result.
async fn notes_of_masters(context: &Context, minions: &[MinionId]) -> Vec<String> {
    let notes = OtherMasters::by_cached_grains(context, minions).await.notes();
    if !notes.is_empty() {
        return notes;
    }
    match LastCheckup::read(context.clone()).await.0.map_or(0, |checkup| checkup.with_other_masters) {
        0 => Vec::new(),
        count => {
            vec![format!("doctor last found {} with more masters than are in view; {ADVICE}", counted(count, "minion"))]
        }
    }
}

impl Serialize for FoundStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        report::json(&self.status, &self.notes, &self.masker).serialize(serializer)
    }
}
