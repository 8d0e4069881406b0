//! A review's part of the JSON report.

use serde::Serialize;

use crate::engine::review::{BranchImpact, BranchRemark, ImpactKind, PlanCheck, PlanDifference, Review, StateEffect};
use crate::salt::secrets::Masker;
use crate::salt::{Data, MinionId};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewJson<'a> {
    Impact(Box<ImpactJson<'a>>),
    Plan(PlanJson<'a>),
}

#[derive(Serialize)]
pub struct ImpactJson<'a> {
    saltenv: &'a str,
    against: &'a str,
    sample: bool,
    changed: Vec<StateOnMinions<'a>>,
    added: Vec<StateOnMinions<'a>>,
    removed: Vec<StateOnMinions<'a>>,
    failing: Vec<StateOnMinions<'a>>,
    blocked: Vec<StateOnMinions<'a>>,
    drift: Vec<StateOnMinions<'a>>,
    failing_in_both: Vec<StateOnMinions<'a>>,
    not_rendering: &'a [MinionId],
    not_compared: &'a [MinionId],
}

#[derive(Serialize)]
struct StateOnMinions<'a> {
    state: String,
    minions: &'a [MinionId],
}

#[derive(Serialize)]
pub struct PlanJson<'a> {
    stale: bool,
    differences: Vec<DifferenceJson<'a>>,
    not_previewed: &'a [MinionId],
}

#[derive(Serialize)]
struct DifferenceJson<'a> {
    minions: &'a [MinionId],
    planned: Vec<EffectJson>,
    now: Vec<EffectJson>,
}

#[derive(Serialize)]
struct EffectJson {
    state: String,
    function: String,
    name: String,
    comment: String,
    changes: Data,
}

impl<'a> ReviewJson<'a> {
    pub fn of(review: &'a Review, masker: &Masker) -> Self {
        match review {
            Review::Plan(check) => Self::Plan(plan(check, masker)),
            Review::Branch(branch) => Self::Impact(Box::new(impact(branch, masker))),
        }
    }
}

fn impact<'a>(compared: &'a BranchImpact, masker: &Masker) -> ImpactJson<'a> {
    let entry = |(state, minions)| StateOnMinions { state: masker.text(state).into_owned(), minions };
    let states = |kind| compared.impact.states(kind).map(entry).collect();
    ImpactJson {
        saltenv: &compared.branch,
        against: &compared.base,
        sample: compared.remarks.iter().any(|remark| matches!(remark, BranchRemark::Sample { .. })),
        changed: states(ImpactKind::Changed),
        added: states(ImpactKind::Added),
        removed: states(ImpactKind::Removed),
        failing: states(ImpactKind::Failing),
        blocked: states(ImpactKind::Blocked),
        drift: states(ImpactKind::Drift),
        failing_in_both: states(ImpactKind::FailsInBoth),
        not_rendering: &compared.impact.broken,
        not_compared: &compared.impact.uncompared,
    }
}

fn plan<'a>(check: &'a PlanCheck, masker: &Masker) -> PlanJson<'a> {
    let effect = |effect: &StateEffect| {
        let StateEffect { id, function, name, comment, changes, .. } = effect.masked(masker);
        EffectJson { state: id, function, name, comment, changes }
    };
    let difference = |PlanDifference { minions, planned, now }: &'a PlanDifference| DifferenceJson {
        minions,
        planned: planned.iter().map(effect).collect(),
        now: now.iter().map(effect).collect(),
    };
    let differences = check.differences.iter().map(difference).collect();
    PlanJson { stale: check.is_stale(), differences, not_previewed: &check.unpreviewed }
}
