//! A review's part of the JSON report.

use std::collections::BTreeMap;

use serde::Serialize;

use super::inputs;
use super::undo::UndoJson;
use crate::engine::review::{
    BranchImpact, Change, ImpactKind, InputChange, PlanCheck, PlanDifference, Review, StateEffect, Unchecked,
};
use crate::salt::inputs::InputKind;
use crate::salt::secrets::Masker;
use crate::salt::{Data, MinionId};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewJson<'a> {
    Impact(Box<ImpactJson<'a>>),
    Plan(PlanJson<'a>),
    Undo(UndoJson),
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
    unchecked: Vec<UncheckedJson<'a>>,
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
    unchecked: Vec<UncheckedJson<'a>>,
}

#[derive(Serialize)]
struct UncheckedJson<'a> {
    state: Option<String>,
    text: String,
    minions: &'a [MinionId],
}

#[derive(Serialize)]
struct InputJson<'a> {
    state: Option<&'a str>,
    kind: InputKind,
    path: Option<&'a str>,
    change: Change,
    location: Option<String>,
    text: String,
}

#[derive(Serialize)]
struct DifferenceJson<'a> {
    minions: &'a [MinionId],
    inputs: Vec<InputJson<'a>>,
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
            Review::Undo(undo) => Self::Undo(UndoJson::of(undo, masker)),
        }
    }
}

fn impact<'a>(compared: &'a BranchImpact, masker: &Masker) -> ImpactJson<'a> {
    let entry = |(state, minions)| StateOnMinions { state: masker.text(state).into_owned(), minions };
    let states = |kind| compared.impact.states(kind).map(entry).collect();
    ImpactJson {
        saltenv: &compared.branch,
        against: &compared.base,
        sample: compared.is_sample(),
        changed: states(ImpactKind::Changed),
        added: states(ImpactKind::Added),
        removed: states(ImpactKind::Removed),
        failing: states(ImpactKind::Failing),
        blocked: states(ImpactKind::Blocked),
        drift: states(ImpactKind::Drift),
        failing_in_both: states(ImpactKind::FailsInBoth),
        not_rendering: &compared.impact.broken,
        not_compared: &compared.impact.uncompared,
        unchecked: unchecked(&compared.impact.unchecked, masker),
    }
}

fn plan<'a>(check: &'a PlanCheck, masker: &Masker) -> PlanJson<'a> {
    let effect = |effect: &StateEffect| {
        let StateEffect { id, function, name, comment, changes, .. } = effect.masked(masker);
        EffectJson { state: id, function, name, comment, changes }
    };
    let input = |found: &'a InputChange| InputJson {
        state: unless_empty(&found.input.id),
        kind: found.input.kind,
        path: unless_empty(&found.input.path),
        change: found.change,
        location: unless_empty(&found.input.sls).map(|_| inputs::place(&found.input, &check.places)),
        text: inputs::change(found),
    };
    let difference = |PlanDifference { minions, inputs, planned, now }: &'a PlanDifference| DifferenceJson {
        minions,
        inputs: inputs.iter().map(input).collect(),
        planned: planned.iter().map(effect).collect(),
        now: now.iter().map(effect).collect(),
    };
    let differences = check.differences.iter().map(difference).collect();
    let unchecked = unchecked(&check.unchecked, masker);
    PlanJson { stale: check.is_stale(), differences, not_previewed: &check.unpreviewed, unchecked }
}

fn unchecked<'a>(all: &'a BTreeMap<Unchecked, Vec<MinionId>>, masker: &Masker) -> Vec<UncheckedJson<'a>> {
    let item = |(unchecked, minions): (&Unchecked, &'a Vec<MinionId>)| {
        let id = match unchecked {
            Unchecked::Unreadable(input) | Unchecked::Varying(input) => unless_empty(&input.id),
            Unchecked::Everything(_) | Unchecked::BeyondOldPlan(_) => None,
        };
        let text = masker.text(&inputs::unchecked(unchecked)).into_owned();
        UncheckedJson { state: id.map(|id| masker.text(id).into_owned()), text, minions }
    };
    all.iter().map(item).collect()
}

fn unless_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}
