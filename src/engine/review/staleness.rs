//! Whether a new preview would still do what a saved plan shows.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::effects::StateEffect;
use super::saved::{PlannedState, SavedGroup, SavedPlan};
use crate::engine::results::Outcome;
use crate::salt::MinionId;
use crate::salt::secrets::MASK;

#[derive(Debug, Clone, Default)]
pub struct PlanCheck {
    /// Largest first.
    pub differences: Vec<PlanDifference>,
    /// The plan's minions that gave no preview this time.
    pub unpreviewed: Vec<MinionId>,
    /// A withheld argument was given another value.
    pub has_other_arguments: bool,
    /// The states with unknown contents, if the tree's files have changed since.
    pub unknown_in_changed_tree: BTreeSet<String>,
    pub doubts: Vec<PlanDoubt>,
}

#[derive(Debug, Clone)]
pub struct PlanDifference {
    pub minions: Vec<MinionId>,
    /// What the plan shows and they would no longer do.
    pub planned: Vec<StateEffect>,
    /// What they would do, and the plan does not show.
    pub now: Vec<StateEffect>,
}

/// What could not be compared.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PlanDoubt {
    /// The plan's key is absent, and these states hold masked values.
    MaskedValues(BTreeSet<String>),
    /// The plan's key is absent, and these arguments were withheld.
    Arguments(Vec<String>),
    /// The tree's files cannot be compared, and these states have unknown contents.
    Contents(BTreeSet<String>),
    /// These minions gave no preview when the plan was made, and are sent nothing.
    LeftOut(Vec<MinionId>),
}

impl PlanCheck {
    /// `fresh` is the plan that the new preview gives.
    pub fn of(saved: &SavedPlan, fresh: &SavedPlan) -> Self {
        let has_key = saved.key_digest == fresh.key_digest;
        let mut check = Self::default();
        check.compare_minions(saved, fresh, has_key);
        let ids = |wanted: fn(&PlannedState) -> bool| -> BTreeSet<String> {
            let previewed = saved.groups.iter().filter(|group| group.is_previewed());
            let states = previewed.flat_map(|group| saved.states_of(group)).filter(|it| it.outcome == Outcome::Changed);
            states.filter(|state| wanted(state)).map(|state| state.id.clone()).collect()
        };
        let unknown = ids(|state| state.unknown_contents);
        let trees = saved.tree_digest.as_ref().zip(fresh.tree_digest.as_ref()).filter(|_| has_key);
        match (trees, saved.commit.as_ref().zip(fresh.commit.as_ref())) {
            (Some((before, now)), _) | (None, Some((before, now))) if before != now => {
                check.unknown_in_changed_tree = unknown;
            }
            (None, _) if !unknown.is_empty() => check.doubts.push(PlanDoubt::Contents(unknown)),
            _ => {}
        }
        if has_key {
            check.has_other_arguments = saved.arguments_digest != fresh.arguments_digest;
        } else {
            let masked = ids(|state| format!("{}{}{}", state.name, state.comment, state.changes).contains(MASK));
            check.doubts.extend((!masked.is_empty()).then_some(PlanDoubt::MaskedValues(masked)));
            check.doubts.extend(Some(saved.withheld()).filter(|keys| !keys.is_empty()).map(PlanDoubt::Arguments));
        }
        check.doubts.extend(Some(saved.left_out()).filter(|minions| !minions.is_empty()).map(PlanDoubt::LeftOut));
        check
    }

    pub fn is_stale(&self) -> bool {
        !self.differences.is_empty()
            || !self.unpreviewed.is_empty()
            || self.has_other_arguments
            || !self.unknown_in_changed_tree.is_empty()
    }

    fn compare_minions(&mut self, saved: &SavedPlan, fresh: &SavedPlan, has_key: bool) {
        let previewed = fresh.groups.iter().enumerate().filter(|(_, group)| group.is_previewed());
        let places: HashMap<&MinionId, usize> =
            previewed.flat_map(|(place, group)| group.minions.iter().map(move |minion| (minion, place))).collect();
        let [saved_marks, fresh_marks] = [saved, fresh].map(|plan| marks(plan, has_key));
        let mut found: BTreeMap<[Vec<usize>; 2], Vec<MinionId>> = BTreeMap::new();
        for group in saved.groups.iter().filter(|group| group.is_previewed()) {
            let mut by_place: BTreeMap<Option<usize>, Vec<MinionId>> = BTreeMap::new();
            for minion in &group.minions {
                by_place.entry(places.get(minion).copied()).or_default().push(minion.clone());
            }
            self.unpreviewed.extend(by_place.remove(&None).unwrap_or_default());
            for (now, minions) in by_place.into_iter().filter_map(|(place, all)| Some((&fresh.groups[place?], all))) {
                let (before, now) = ((group, &saved_marks[..]), (now, &fresh_marks[..]));
                let apart = [only_in(before, now), only_in(now, before)];
                if apart.iter().any(|states| !states.is_empty()) {
                    found.entry(apart).or_default().extend(minions);
                }
            }
        }
        let effects = |plan: &SavedPlan, places: &[usize]| places.iter().map(|&at| plan.states[at].effect()).collect();
        for ([planned, now], mut minions) in found {
            minions.sort();
            self.differences.push(PlanDifference {
                minions,
                planned: effects(saved, &planned),
                now: effects(fresh, &now),
            });
        }
        self.differences.sort_by_key(|difference| std::cmp::Reverse(difference.minions.len()));
        self.unpreviewed.sort();
    }
}

/// What each of a plan's states is compared by. A state that changes nothing has nothing to compare.
fn marks(plan: &SavedPlan, has_key: bool) -> Vec<Option<String>> {
    let mark =
        |state: &PlannedState| if has_key { state.digest.clone() } else { state.effect().essence(plan.origin.time) };
    plan.states.iter().map(|state| (state.outcome != Outcome::Unchanged).then(|| mark(state))).collect()
}

type MarkedGroup<'a> = (&'a SavedGroup, &'a [Option<String>]);

/// The positions of the states that one group has more often than the other.
fn only_in<'a>(ours: MarkedGroup<'a>, theirs: MarkedGroup<'a>) -> Vec<usize> {
    let marked = |(group, marks): MarkedGroup<'a>| {
        group.states.iter().filter_map(move |&place| Some((place, marks.get(place)?.as_deref()?)))
    };
    let mut unmatched: HashMap<&str, usize> = HashMap::default();
    marked(theirs).for_each(|(_, mark)| *unmatched.entry(mark).or_default() += 1);
    let mut is_matched = |mark| unmatched.get_mut(mark).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    marked(ours).filter(|(_, mark)| !is_matched(*mark)).map(|(place, _)| place).collect()
}
