//! Why minions do or do not answer. `gather` collects the evidence, `verdict` and `groups` judge it with no I/O, and
//! `report` words it.

mod connections;
mod evidence;
mod gather;
mod groups;
mod report;
mod verdict;

pub use connections::{ConnectionState, ConnectionTable};
use futures_util::future::{join_all, try_join_all};
use groups::SilenceReport;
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

type KeysByState = std::collections::BTreeMap<KeyState, Vec<MinionId>>;

#[derive(Debug, Clone)]
pub struct Silence(pub Minions);

impl Question for Silence {
    type Answer = Report;

    async fn ask(self, context: &Context) -> Result<Report, Gap> {
        let masters = context.masters();
        let mut keys = Vec::new();
        if self.0.target.is_some() {
            keys.extend(join_all(masters.iter().map(keys::list)).await.into_iter().map(Result::unwrap_or_default));
        }
        let mut of_masters = vec![Vec::new(); masters.len()];
        for minion in self.meant(context, &keys).await? {
            // A key that is not accepted is looked into where it lies.
            let holder = masters.iter().position(|master| master.member() == context.of_minion(&minion).member());
            let lister = || keys.iter().position(|listed| listed.values().any(|ids| ids.contains(&minion)));
            of_masters[holder.or_else(lister).unwrap_or(0)].push(minion);
        }
        let asked = masters.iter().zip(&of_masters).filter(|(_, minions)| masters.len() == 1 || !minions.is_empty());
        let reports = try_join_all(asked.map(|(master, minions)| look_into(master, minions))).await?;
        Ok(Report::of(&reports, context.masker()))
    }

    fn tell(report: &Report) -> Document {
        report.document()
    }

    fn outcome(report: &Report) -> Outcome {
        Outcome::good_if(report.all_up())
    }
}

async fn look_into(master: &Context, minions: &[MinionId]) -> Gathered<SilenceReport> {
    gather::why_silent(master, &master.fleet().await?, minions).await
}

impl Silence {
    /// Unlike a job's target, this takes in keys that are not accepted, and ids that the master has never heard of.
    async fn meant(&self, context: &Context, keys: &[KeysByState]) -> Gathered<Vec<MinionId>> {
        if self.0.target.is_none() {
            return self.0.select(context).await;
        }
        let target = self.0.target();
        let typed = MinionId::new(&target.expression);
        let is_id = !typed.contains(['*', '?', '[']) || keys.iter().flatten().any(|(_, ids)| ids.contains(&typed));
        if target.kind == TargetKind::Glob && is_id && context.gate.membership().namesakes(&typed).is_empty() {
            return Ok(vec![typed]);
        }

        let accepted = context.select(&target).await?;
        let mut others: Vec<MinionId> = keys
            .iter()
            .flatten()
            .filter(|(state, _)| **state != KeyState::Accepted)
            .flat_map(|(_, ids)| ids.clone())
            .collect();
        if target.kind == TargetKind::List {
            others.extend(target.compile(&Default::default())?.named_ids().into_iter().map(MinionId::new));
        }
        let membership = context.gate.membership();
        others.retain(|id| membership.namesakes(id).is_empty());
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
