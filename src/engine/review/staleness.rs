//! Whether a run would still be the one that a saved plan was made of: the same inputs, and the same preview.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::effects::StateEffect;
use super::guard::PlanGuard;
use super::input_changes::InputChange;
use super::input_check::{InputCheck, Unchecked, Unproved};
use super::inputs::FleetInputs;
use super::places::Places;
use super::saved::{PlannedState, SavedGroup, SavedPlan};
use crate::engine::results::Outcome;
use crate::salt::MinionId;

#[derive(Debug, Clone, Default)]
pub struct PlanCheck {
    /// Largest first.
    pub differences: Vec<PlanDifference>,
    /// The plan's minions that gave no preview this time.
    pub unpreviewed: Vec<MinionId>,
    /// A withheld argument was given another value.
    pub has_other_arguments: bool,
    /// The plan is of version 1, and the trees' files are not as they were.
    pub has_other_files: bool,
    pub unchecked: BTreeMap<Unchecked, Vec<MinionId>>,
    /// The operator has said to apply the plan in spite of `unchecked`.
    pub allows_unchecked: bool,
    /// These minions gave no preview when the plan was made, and are sent nothing.
    pub left_out: Vec<MinionId>,
    pub places: Places,
    /// For the run that applies the plan.
    pub guard: Arc<PlanGuard>,
}

#[derive(Debug, Clone)]
pub struct PlanDifference {
    pub minions: Vec<MinionId>,
    pub inputs: Vec<InputChange>,
    /// What the plan shows and they would no longer do.
    pub planned: Vec<StateEffect>,
    /// What they would do, and the plan does not show.
    pub now: Vec<StateEffect>,
}

/// What stands in for the inputs in a plan of version 1, which has none.
#[derive(Debug, Clone, Default)]
pub struct TreesNow {
    /// As the plan's `tree_digest`, where we can read the files.
    pub digest: Option<String>,
    /// What else goes into the run, and is not among those files.
    pub beyond: Vec<String>,
}

/// The inputs that differ, and the positions of the states that only the plan has and only the new preview has.
type Finding = (Vec<InputChange>, [Vec<usize>; 2]);

impl PlanCheck {
    /// `fresh` is the plan that the new preview gives.
    pub fn of(saved: &SavedPlan, fresh: &SavedPlan, trees: &TreesNow) -> Self {
        let has_key = saved.key_digest == fresh.key_digest;
        let mut check = Self {
            has_other_arguments: has_key && saved.arguments_digest != fresh.arguments_digest,
            left_out: saved.left_out(),
            ..Self::default()
        };
        let by_files = saved.inputs.is_none().then(|| check.compare_files(saved, fresh, trees, has_key));
        let no_inputs = FleetInputs::default();
        let [planned_inputs, inputs_now] = [saved, fresh].map(|plan| plan.inputs.as_ref().unwrap_or(&no_inputs));
        let mut previews = Previews::new(saved, fresh, has_key);
        let mut found: BTreeMap<Finding, Vec<MinionId>> = BTreeMap::new();
        let groups_now = previewed_minions(fresh);
        for (minion, planned_group) in previewed_minions(saved) {
            let Some(&group_now) = groups_now.get(minion) else {
                check.unpreviewed.push(minion.clone());
                continue;
            };
            let is_idle = |id: &str| fresh.is_idle(&fresh.groups[group_now], id);
            let inputs =
                by_files.clone().unwrap_or_else(|| InputCheck::of(planned_inputs, inputs_now, minion, is_idle));
            for unchecked in inputs.unchecked {
                check.unchecked.entry(unchecked).or_default().push(minion.clone());
            }
            let states = previews.apart(planned_group, group_now, inputs.unproved);
            if !inputs.changes.is_empty() || states.iter().any(|states| !states.is_empty()) {
                found.entry((inputs.changes, states)).or_default().push(minion.clone());
            }
        }
        let effects = |plan: &SavedPlan, places: &[usize]| places.iter().map(|&at| plan.states[at].effect()).collect();
        for ((inputs, [planned, now]), minions) in found {
            let planned = effects(saved, &planned);
            let now = effects(fresh, &now);
            check.differences.push(PlanDifference { minions, inputs, planned, now });
        }
        check.differences.sort_by_key(|difference| std::cmp::Reverse(difference.minions.len()));
        check
    }

    pub fn is_stale(&self) -> bool {
        !self.differences.is_empty() || !self.unpreviewed.is_empty() || self.has_other_arguments || self.has_other_files
    }

    pub fn may_be_applied(&self) -> bool {
        !self.is_stale() && (self.unchecked.is_empty() || self.allows_unchecked)
    }

    /// A plan of version 1 holds only where no file of the trees has changed, and nothing else goes into the run.
    fn compare_files(&mut self, saved: &SavedPlan, fresh: &SavedPlan, trees: &TreesNow, has_key: bool) -> InputCheck {
        let mut beyond = trees.beyond.clone();
        match (&saved.tree_digest, &trees.digest) {
            (Some(before), Some(now)) if has_key => self.has_other_files = before != now,
            (Some(_), Some(_)) => {
                beyond.push("the trees' files, as the key that it was made with is absent".to_owned())
            }
            _ => beyond.push("the trees' files, which cannot be read from here".to_owned()),
        }
        if let (Some(before), Some(now)) = (&saved.commit, &fresh.commit) {
            self.has_other_files |= before != now && !has_key;
        }
        self.unchecked = fresh.uncheckable();
        let mut inputs = InputCheck::of_nothing(beyond.into_iter().map(Unchecked::BeyondOldPlan));
        if inputs.unchecked.is_empty() && !self.has_other_files {
            inputs.unproved = Unproved::Ids(BTreeSet::new());
        }
        inputs
    }
}

/// Each minion that gave a preview, with the position of its group.
fn previewed_minions(plan: &SavedPlan) -> BTreeMap<&MinionId, usize> {
    let previewed = plan.groups.iter().enumerate().filter(|(_, group)| group.is_previewed());
    previewed.flat_map(|(place, group)| group.minions.iter().map(move |minion| (minion, place))).collect()
}

/// Compares the previews of two plans, once for all the minions that are alike in both.
struct Previews<'a> {
    plans: [MarkedPlan<'a>; 2],
    compared: BTreeMap<(usize, usize, Unproved), [Vec<usize>; 2]>,
}

impl<'a> Previews<'a> {
    fn new(saved: &'a SavedPlan, fresh: &'a SavedPlan, has_key: bool) -> Self {
        let has_exact_digests = has_key && saved.inputs.is_some();
        let marked = |plan: &'a SavedPlan| {
            let marks = |state: &PlannedState| Marks {
                without_noise: if has_key { state.digest.clone() } else { state.effect().essence(plan.origin.time) },
                exact: if has_exact_digests { state.exact_digest.clone() } else { state.effect().exactly() },
            };
            MarkedPlan { plan, marks: plan.states.iter().map(marks).collect() }
        };
        Self { plans: [marked(saved), marked(fresh)], compared: BTreeMap::new() }
    }

    /// The positions of the states that only the plan has, and of those that only the new preview has.
    fn apart(&mut self, planned_group: usize, group_now: usize, unproved: Unproved) -> [Vec<usize>; 2] {
        let [saved, fresh] = &self.plans;
        let compare = |(_, _, unproved): &(usize, usize, Unproved)| {
            let planned = saved.changing(&saved.plan.groups[planned_group], unproved);
            let now = fresh.changing(&fresh.plan.groups[group_now], unproved);
            [only_in(&planned, &now), only_in(&now, &planned)]
        };
        self.compared.entry((planned_group, group_now, unproved)).or_insert_with_key(compare).clone()
    }
}

/// What a state is compared by.
struct Marks {
    without_noise: String,
    exact: String,
}

struct MarkedPlan<'a> {
    plan: &'a SavedPlan,
    marks: Vec<Marks>,
}

/// A state's position, its mark without noise, and its exact mark if that must agree too.
type MarkedState<'a> = (usize, (&'a str, Option<&'a str>));

impl MarkedPlan<'_> {
    /// A state that changes nothing has nothing to compare.
    fn changing(&self, group: &SavedGroup, unproved: &Unproved) -> Vec<MarkedState<'_>> {
        let mut states = Vec::new();
        for &place in &group.states {
            let Some((state, marks)) = self.plan.states.get(place).zip(self.marks.get(place)) else { continue };
            if state.outcome != Outcome::Unchanged {
                states.push((place, (&*marks.without_noise, unproved.has(&state.id).then_some(&*marks.exact))));
            }
        }
        states
    }
}

/// The positions of the states that `ours` has more often than `theirs`.
fn only_in(ours: &[MarkedState], theirs: &[MarkedState]) -> Vec<usize> {
    let mut unmatched: HashMap<_, usize> = HashMap::default();
    for (_, mark) in theirs {
        *unmatched.entry(mark).or_default() += 1;
    }
    let mut places = Vec::new();
    for (place, mark) in ours {
        match unmatched.get_mut(mark) {
            Some(left) if *left > 0 => *left -= 1,
            _ => places.push(*place),
        }
    }
    places
}
