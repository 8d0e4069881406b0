//! Compares a branch's preview with that of the environment that it would be merged into.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use jiff::Timestamp;

use super::effects::{StateEffect, has_unknown_contents};
use crate::engine::results::{Outcome, Results, State, Status, effect_key, without_id};
use crate::salt::{MinionId, Value, job_in_the_way};

#[derive(Debug, Clone)]
pub struct BranchImpact {
    pub branch: String,
    pub base: String,
    pub impact: Impact,
    pub remarks: Vec<BranchRemark>,
}

/// What limits a comparison.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BranchRemark {
    /// Only one minion of each kind was previewed, out of this many.
    Sample { previewed: usize, of: usize },
    /// The branch's top file names the base environment and is the same there, so that one's answer was used.
    SameTop,
    /// It names the base environment and differs, so we evaluated it ourselves.
    InferredTop,
    /// The branch has no top file, so the base's was used.
    NoTop,
    /// What the base environment answered in place of states, on a minion that could not be compared.
    BaseFailed(String),
    /// The top file draws on these other environments, whose states were not previewed.
    OtherEnvironments(Vec<String>),
    /// The branch adds, changes or removes these custom modules, which the minions did not load.
    Modules(Vec<String>),
    /// The same, where we could not tell whether these files differ.
    ModulesMayDiffer(Vec<String>),
    /// The master may still have the branch's pillar cached for these minions.
    PillarNotRestored(Vec<MinionId>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ImpactKind {
    /// It fails only in the branch.
    Failing,
    Blocked,
    Changed,
    Added,
    Removed,
    /// Both environments would make this same change.
    Drift,
    FailsInBoth,
}

impl ImpactKind {
    pub fn is_by_branch(self) -> bool {
        self < Self::Drift
    }
}

/// The states of one id. There are several where it has `names`, or more than one module.
#[derive(Debug, Clone)]
pub struct StateImpact {
    pub kind: ImpactKind,
    pub branch: Vec<StateEffect>,
    pub base: Vec<StateEffect>,
}

/// Minions on which the comparison came out the same, with the states of the first.
#[derive(Debug, Clone)]
pub struct ImpactGroup {
    pub minions: Vec<MinionId>,
    pub states: Vec<StateImpact>,
}

#[derive(Debug, Clone, Default)]
pub struct Impact {
    /// What the branch does, largest first.
    pub plans: Vec<ImpactGroup>,
    pub by_state: BTreeMap<(ImpactKind, String), Vec<MinionId>>,
    /// States that count as drift, though the branch may give them other contents that neither preview shows.
    pub unseen: BTreeSet<String>,
    /// The branch does not render for these, and the base does.
    pub broken: Vec<MinionId>,
    pub unaffected: Vec<MinionId>,
    /// These lack a preview on one side or both.
    pub uncompared: Vec<MinionId>,
}

/// The branch's states of one id, then the base's.
type StatePair<'s, 'a> = (&'s [State<'a>], &'s [State<'a>]);

impl Impact {
    /// `minions` is sorted. `names` are those of the branch and the base, and `when` is the time of the previews.
    pub fn of(branch: &Results, base: &Results, minions: &[MinionId], names: [&str; 2], when: Timestamp) -> Self {
        let mut impact = Self::default();
        let mut plans = ImpactGroups::default();
        let mut by_state: HashMap<(ImpactKind, &str), Vec<MinionId>> = HashMap::default();
        for minion in minions {
            match (has_states(branch, minion), has_states(base, minion)) {
                (true, true) => {}
                (false, true) if branch.value(minion).is_some_and(is_render_error) => {
                    impact.broken.push(minion.clone());
                    continue;
                }
                _ => {
                    impact.uncompared.push(minion.clone());
                    continue;
                }
            }
            let (ours, theirs): (Vec<State>, Vec<State>) =
                (branch.states(minion).collect(), base.states(minion).collect());
            let (ours, theirs) = (together_by_id(ours), together_by_id(theirs));
            let judged = pairs(&ours, &theirs).filter_map(|pair| Some((judge(pair, names, when)?, pair)));
            let (own, common): (Vec<_>, Vec<_>) = judged.partition(|(kind, _)| kind.is_by_branch());
            for (kind, (ours, theirs)) in own.iter().chain(&common) {
                let Some(state) = ours.first().or(theirs.first()) else { continue };
                if *kind == ImpactKind::Drift
                    && !impact.unseen.contains(state.id)
                    && ours.iter().any(has_unknown_contents)
                {
                    impact.unseen.insert(state.id.to_owned());
                }
                let is_also_new = theirs.is_empty() && *kind != ImpactKind::Added;
                for kind in std::iter::once(*kind).chain(is_also_new.then_some(ImpactKind::Added)) {
                    by_state.entry((kind, state.id)).or_default().push(minion.clone());
                }
            }
            impact.unaffected.extend(own.is_empty().then(|| minion.clone()));
            plans.add(minion, &own);
        }
        impact.by_state = by_state.into_iter().map(|((kind, id), all)| ((kind, id.to_owned()), all)).collect();
        impact.plans = plans.largest_first();
        impact
    }

    /// Each state of this kind by its id, with its minions.
    pub fn states(&self, wanted: ImpactKind) -> impl Iterator<Item = (&str, &[MinionId])> {
        self.by_state.iter().filter(move |((kind, _), _)| *kind == wanted).map(|((_, id), all)| (&**id, &all[..]))
    }

    pub fn affected(&self) -> usize {
        self.broken.len() + self.plans.iter().map(|plan| plan.minions.len()).sum::<usize>()
    }
}

fn has_states(results: &Results, minion: &str) -> bool {
    let status = results.reply(minion).and_then(|reply| reply.status);
    results.value(minion).is_none() && status.is_some_and(Status::ran_to_its_end)
}

/// A minion that is busy with another run, or is locked to its environment, has not tried the branch at all.
fn is_render_error(answer: Value) -> bool {
    let text = answer.text();
    job_in_the_way(answer).is_none() && !["VALUE_TRIMMED", "lock_saltenv"].iter().any(|sign| text.contains(sign))
}

/// In the order of each id's first state.
fn together_by_id(mut states: Vec<State>) -> Vec<State> {
    let mut firsts: HashMap<&str, usize> = HashMap::with_capacity_and_hasher(states.len(), Default::default());
    let places: Vec<usize> = states.iter().enumerate().map(|(at, it)| *firsts.entry(it.id).or_insert(at)).collect();
    if !places.is_sorted() {
        states.sort_by_key(|state| firsts[state.id]);
    }
    states
}

fn pairs<'s, 'a>(branch: &'s [State<'a>], base: &'s [State<'a>]) -> impl Iterator<Item = StatePair<'s, 'a>> {
    let by_id = |states: &'s [State<'a>]| states.chunk_by(|a, b| a.id == b.id);
    let mut unpaired: HashMap<&str, &[State]> = HashMap::with_capacity_and_hasher(base.len(), Default::default());
    unpaired.extend(by_id(base).map(|states| (states[0].id, states)));
    let paired: Vec<_> = by_id(branch).map(|ours| (ours, unpaired.remove(ours[0].id).unwrap_or_default())).collect();
    let removed = by_id(base).filter(move |theirs| unpaired.contains_key(theirs[0].id));
    paired.into_iter().chain(removed.map(|theirs| (&[][..], theirs)))
}

fn judge((branch, base): StatePair, names: [&str; 2], when: Timestamp) -> Option<ImpactKind> {
    let worst = |states: &[State]| states.iter().map(|state| state.outcome).min();
    match (worst(branch), worst(base)) {
        (None, _) => Some(ImpactKind::Removed),
        (Some(ours), Some(theirs)) if ours == theirs && is_same((branch, base), names, when) => match ours {
            Outcome::Unchanged => None,
            Outcome::Changed => Some(ImpactKind::Drift),
            Outcome::Failed | Outcome::Blocked => Some(ImpactKind::FailsInBoth),
        },
        (Some(Outcome::Failed), _) => Some(ImpactKind::Failing),
        (Some(Outcome::Blocked), Some(Outcome::Failed)) => Some(ImpactKind::FailsInBoth),
        (Some(Outcome::Blocked), _) => Some(ImpactKind::Blocked),
        (_, None) => Some(ImpactKind::Added),
        _ => Some(ImpactKind::Changed),
    }
}

fn is_same((branch, base): StatePair, [branch_name, base_name]: [&str; 2], when: Timestamp) -> bool {
    let is_identical = |(a, b): (&State, &State)| {
        (a.function, a.outcome, a.name.get()) == (b.function, b.outcome, b.name.get())
            && (a.outcome == Outcome::Unchanged || (a.changes, a.comment.get()) == (b.changes, b.comment.get()))
    };
    let essences = |states: &[State]| {
        let essence = |state| {
            let mut effect = StateEffect::of(state);
            // Salt's own sentences name the environment, as in "not found in saltenv 'base'".
            effect.comment = effect.comment.replace(branch_name, base_name);
            effect.essence(when)
        };
        let mut essences: Vec<String> = states.iter().map(essence).collect();
        essences.sort();
        essences
    };
    branch.len() == base.len() && (branch.iter().zip(base).all(is_identical) || essences(branch) == essences(base))
}

#[derive(Default)]
struct ImpactGroups {
    groups: Vec<ImpactGroup>,
    places: HashMap<u64, usize>,
}

impl ImpactGroups {
    fn add(&mut self, minion: &MinionId, found: &[(ImpactKind, StatePair)]) {
        if found.is_empty() {
            return;
        }
        let hasher = FixedState::default();
        let of_state = |state: &State| match state.outcome {
            Outcome::Failed => {
                hasher.hash_one((without_id(state.id, minion), without_id(&state.comment.get(), minion)))
            }
            _ => effect_key(minion, state),
        };
        let key = found.iter().fold(0, |key: u64, (kind, (branch, base))| {
            // What a state would have done is beside the point once it is no longer managed, or fails.
            let base = base.iter().map(|state| match kind {
                ImpactKind::Changed => of_state(state),
                _ => hasher.hash_one(without_id(state.id, minion)),
            });
            branch.iter().map(of_state).chain(base).fold(key, |key, state| hasher.hash_one((key, kind, state)))
        });
        let place = *self.places.entry(key).or_insert_with(|| {
            let effects = |states: &[State]| states.iter().map(StateEffect::of).collect();
            let impact = |&(kind, (branch, base))| StateImpact { kind, branch: effects(branch), base: effects(base) };
            let mut states: Vec<StateImpact> = found.iter().map(impact).collect();
            states.sort_by_key(|state| state.kind);
            self.groups.push(ImpactGroup { minions: Vec::new(), states });
            self.groups.len() - 1
        });
        self.groups[place].minions.push(minion.clone());
    }

    fn largest_first(mut self) -> Vec<ImpactGroup> {
        self.groups.sort_by_key(|group| std::cmp::Reverse(group.minions.len()));
        self.groups
    }
}
