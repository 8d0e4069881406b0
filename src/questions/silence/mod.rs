//! Why minions do or do not answer. `gather` collects the evidence, `verdict` and `groups` judge it with no I/O, and
//! `report` words it.

mod connections;
mod evidence;
mod gather;
mod groups;
mod report;
mod verdict;

pub use connections::{ConnectionState, ConnectionTable};
use report::Report;

use super::keys::{self, KeyState};
use super::minions::Minions;
use super::question::{Outcome, Question};
use crate::document::Document;
use crate::document::words::{counted, folded};
use crate::salt::MinionId;
use crate::salt::target::TargetKind;
use crate::session::{Context, Gap, Gathered};

const ID_COLUMNS: usize = 100;

#[derive(Debug, Clone)]
pub struct Silence(pub Minions);

impl Question for Silence {
    type Answer = Report;

    async fn ask(self, context: &Context) -> Result<Report, Gap> {
        let fleet = context.fleet().await?;
        let minions = self.meant(context).await?;
        Ok(Report::of(&gather::why_silent(context, &fleet, &minions).await?, context.masker()))
    }

    fn tell(report: &Report) -> Document {
        report.document()
    }

    fn outcome(report: &Report) -> Outcome {
        Outcome::good_if(report.all_up())
    }
}

impl Silence {
    /// Unlike a job's target, this takes in keys that are not accepted, and ids that the master has never heard of.
    async fn meant(&self, context: &Context) -> Gathered<Vec<MinionId>> {
        if self.0.target.is_none() {
            return self.0.select(context).await;
        }
        let target = self.0.target();
        let keys = keys::list(context).await.unwrap_or_default();
        let typed = MinionId::new(&target.expression);
        let is_id = !typed.contains(['*', '?', '[']) || keys.values().any(|ids| ids.contains(&typed));
        if target.kind == TargetKind::Glob && is_id {
            return Ok(vec![typed]);
        }

        let accepted = context.select(&target).await?;
        let mut others: Vec<MinionId> =
            keys.into_iter().filter(|(state, _)| *state != KeyState::Accepted).flat_map(|(_, ids)| ids).collect();
        if target.kind == TargetKind::List {
            others.extend(target.compile(&Default::default())?.named_ids().into_iter().map(MinionId::new));
        }
        let mut minions = [accepted.matched, context.select_among(&target, &others).await?.matched].concat();
        // A minion that is down may be the very one that the cache knows nothing of.
        if !accepted.undecided.is_empty() {
            let count = counted(accepted.undecided.len(), "minion");
            let ids = folded(&accepted.undecided, ID_COLUMNS);
            context.warn(format!("took in {count} that the master's cache cannot decide: {ids}")).await;
            minions.extend(accepted.undecided);
        }
        if minions.is_empty() {
            return Err(Gap::NoMatchingKey(context.masker().target(&target.expression).into_owned()));
        }
        minions.sort();
        minions.dedup();
        Ok(minions)
    }
}
