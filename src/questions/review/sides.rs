//! The two sides of a comparison, and the one way to run a step of it.

use std::collections::BTreeMap;

use super::error::ReviewError;
use super::previews::{BusyWait, Preview};
use crate::data;
use crate::engine::rollout::SlsByMinion;
use crate::engine::{ComparisonStep, Confirmed, Intent, Side, Snapshot};
use crate::salt::{Call, Data, MinionId, Return};
use crate::session::{Context, Gap, Gathered};

pub struct Sides<'a> {
    pub context: &'a Context,
    confirmed: &'a Confirmed,
    busy_wait: BusyWait,
    pub branch: String,
    pub base: String,
    pub is_sample: bool,
    /// Those that are still answering, by id.
    pub minions: Vec<MinionId>,
    pub silent: Vec<MinionId>,
}

/// What each minion is to preview on one side, or the error that Salt gave in place of that.
pub type SideStates = BTreeMap<MinionId, Result<Vec<String>, Data>>;

impl<'a> Sides<'a> {
    pub fn new(context: &'a Context, confirmed: &'a Confirmed) -> Option<Self> {
        let proposal = confirmed.proposal();
        let Intent::Compare { call, against, sample, .. } = proposal.intent() else { return None };
        let named = call.normalised().saltenv();
        let mut minions = proposal.minions().to_vec();
        let silent = proposal.silent().to_vec();
        minions.sort();
        let branch = named.unwrap_or_else(|| against.clone());
        let base = against.clone();
        Some(Self {
            context,
            confirmed,
            busy_wait: BusyWait::new(context),
            branch,
            base,
            is_sample: *sample,
            minions,
            silent,
        })
    }

    pub fn call(&self) -> &Call {
        self.confirmed.proposal().masked_call()
    }

    pub async fn ask_any(&self, call: Call) -> Gathered<Data> {
        Ok(self.context.return_of(self.minions.first().ok_or(Gap::NoMinionUp)?, &call).await?.value)
    }

    pub async fn run(&self, step: ComparisonStep) -> Result<Snapshot, ReviewError> {
        Ok(Preview::send(self.context, self.confirmed_step(step, &[])?, Vec::new(), &self.busy_wait).await?.snapshot)
    }

    pub async fn preview(&self, side: Side, states: &SideStates) -> Result<Preview, ReviewError> {
        let mut names = SlsByMinion::new();
        let mut settled = Vec::new();
        for (minion, given) in self.minions.iter().filter_map(|minion| states.get_key_value(minion)) {
            match given {
                Ok(given) if given.is_empty() => settled.push(Return::new(minion.clone(), data!({}))),
                Ok(given) => drop(names.insert(minion.clone(), given.clone())),
                Err(error) => settled.push(Return::new(minion.clone(), error.clone())),
            }
        }
        let step = self.confirmed_step(ComparisonStep::Preview(side, names), &self.silent)?;
        Preview::send(self.context, step, settled, &self.busy_wait).await
    }

    fn confirmed_step(&self, step: ComparisonStep, silent: &[MinionId]) -> Result<Confirmed, ReviewError> {
        self.confirmed.comparison_step(step, &self.minions, silent).ok_or(ReviewError::NoComparison)
    }
}
