//! Compares a branch's preview with that of the environment that it would be merged into.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::branch_inputs::BranchInputs;
use super::effects::StateEffect;
use super::input_changes::InputChange;
use super::input_check::Unchecked;
use super::inputs::FleetInputs;
use super::places::Places;
use crate::engine::results::{Outcome, Results, State, Status, effect_key, without_id};
use crate::salt::{MinionId, Value, job_in_the_way};

#[derive(Debug, Clone)]
pub struct BranchImpact {
    pub branch: String,
    pub base: String,
    pub impact: Impact,
    pub remarks: Vec<BranchRemark>,
    pub places: Places,
}

impl BranchImpact {
    /// Whether the branch has an impact, or may have one that cannot be ruled out.
    pub fn may_have_impact(&self) -> bool {
        let has_other_modules = self.remarks.iter().any(|remark| matches!(remark, BranchRemark::Modules(_)));
        self.impact.affected() > 0 || !self.impact.unchecked.is_empty() || has_other_modules
    }

    pub fn is_sample(&self) -> bool {
        self.remarks.iter().any(|remark| matches!(remark, BranchRemark::Sample { .. }))
    }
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
    /// What the branch gives it that differs.
    pub inputs: Vec<InputChange>,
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
    pub groups: Vec<ImpactGroup>,
    pub by_state: BTreeMap<(ImpactKind, String), Vec<MinionId>>,
    /// The inputs that could not be compared, of states that otherwise look the same.
    pub unchecked: BTreeMap<Unchecked, Vec<MinionId>>,
    /// The branch does not render for these, and the base does.
    pub broken: Vec<MinionId>,
    pub unaffected: Vec<MinionId>,
    /// These lack a preview on one side or both.
    pub uncompared: Vec<MinionId>,
}

/// One environment's preview, and what went into it.
#[derive(Clone, Copy)]
pub struct PreviewedSide<'a> {
    pub name: &'a str,
    pub results: &'a Results,
    pub inputs: &'a FleetInputs,
}

/// The branch's states of one id, then the base's.
type StatePair<'s, 'a> = (&'s [State<'a>], &'s [State<'a>]);

/// Judges the states of one minion.
struct Judge<'a> {
    /// Those of the branch and the base.
    names: [&'a str; 2],
    when: Timestamp,
    /// None where a side's inputs are unknown.
    inputs: Option<BranchInputs<'a>>,
}

impl Impact {
    /// `minions` is sorted, and `when` is the time of the previews.
    pub fn of(branch: PreviewedSide, base: PreviewedSide, minions: &[MinionId], when: Timestamp) -> Self {
        let mut impact = Self::default();
        let mut groups = ImpactGroups::default();
        let mut by_state: HashMap<(ImpactKind, &str), Vec<MinionId>> = HashMap::default();
        for minion in minions {
            match (has_states(branch.results, minion), has_states(base.results, minion)) {
                (true, true) => {}
                (false, true) if branch.results.value(minion).is_some_and(is_render_error) => {
                    impact.broken.push(minion.clone());
                    continue;
                }
                _ => {
                    impact.uncompared.push(minion.clone());
                    continue;
                }
            }
            let ours = together_by_id(branch.results.states(minion).collect());
            let theirs = together_by_id(base.results.states(minion).collect());
            let inputs = if ours.is_empty() || theirs.is_empty() {
                Some(BranchInputs::default())
            } else {
                impact.compare_inputs(branch, base, minion)
            };
            let judge = Judge { names: [branch.name, base.name], when, inputs };
            let mut judged: Vec<_> = pairs(&ours, &theirs).filter_map(|pair| Some((judge.kind(pair)?, pair))).collect();
            count_reordered_as_changed(&mut judged, &theirs);
            for &(kind, pair) in &judged {
                by_state.entry((kind, id_of(pair))).or_default().push(minion.clone());
                if pair.1.is_empty() && kind != ImpactKind::Added {
                    by_state.entry((ImpactKind::Added, id_of(pair))).or_default().push(minion.clone());
                }
            }
            judged.retain(|(kind, _)| kind.is_by_branch());
            if judged.is_empty() {
                impact.unaffected.push(minion.clone());
            } else {
                groups.add(minion, &judged, &judge);
            }
        }
        impact.by_state = by_state.into_iter().map(|((kind, id), all)| ((kind, id.to_owned()), all)).collect();
        impact.groups = groups.largest_first();
        impact
    }

    fn compare_inputs<'a>(
        &mut self,
        branch: PreviewedSide<'a>,
        base: PreviewedSide<'a>,
        minion: &MinionId,
    ) -> Option<BranchInputs<'a>> {
        let (inputs, unchecked) = match (base.inputs.of_minion(minion), branch.inputs.of_minion(minion)) {
            (Ok(theirs), Ok(ours)) => {
                let mut inputs = BranchInputs::of(theirs, ours);
                let unchecked = std::mem::take(&mut inputs.unchecked);
                (Some(inputs), unchecked)
            }
            (Err(why), _) | (_, Err(why)) => (None, BTreeSet::from([Unchecked::Everything(why.to_owned())])),
        };
        for unchecked in unchecked {
            self.unchecked.entry(unchecked).or_default().push(minion.clone());
        }
        inputs
    }

    /// Whether each minion gave both previews, and what went into them.
    pub fn has_compared_every_minion(&self) -> bool {
        self.uncompared.is_empty() && !self.unchecked.keys().any(|it| matches!(it, Unchecked::Everything(_)))
    }

    /// Each state of this kind by its id, with its minions.
    pub fn states(&self, wanted: ImpactKind) -> impl Iterator<Item = (&str, &[MinionId])> {
        self.by_state.iter().filter(move |((kind, _), _)| *kind == wanted).map(|((_, id), all)| (&**id, &all[..]))
    }

    pub fn affected(&self) -> usize {
        self.broken.len() + self.groups.iter().map(|group| group.minions.len()).sum::<usize>()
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

fn id_of<'a>((branch, base): StatePair<'_, 'a>) -> &'a str {
    branch.first().or(base.first()).map_or("", |state| state.id)
}

/// Two changes that both environments would make, but in another order, need not end in the same result.
fn count_reordered_as_changed(judged: &mut [(ImpactKind, StatePair)], base: &[State]) {
    let mut drifting: Vec<_> = judged.iter_mut().filter(|(kind, _)| *kind == ImpactKind::Drift).collect();
    if drifting.len() < 2 {
        return;
    }
    let ids: HashSet<&str> = drifting.iter().map(|(_, pair)| id_of(*pair)).collect();
    let in_base = base.chunk_by(|a, b| a.id == b.id).map(|states| states[0].id).filter(|id| ids.contains(id));
    for ((kind, pair), expected) in drifting.iter_mut().zip(in_base) {
        if id_of(*pair) != expected {
            *kind = ImpactKind::Changed;
        }
    }
}

impl Judge<'_> {
    fn kind(&self, pair: StatePair) -> Option<ImpactKind> {
        let worst = |states: &[State]| states.iter().map(|state| state.outcome).min();
        match (worst(pair.0), worst(pair.1)) {
            (None, _) => Some(ImpactKind::Removed),
            (Some(ours), Some(theirs)) if ours == theirs && self.previews_agree(pair) => match ours {
                _ if !self.changed_inputs(pair).is_empty() => Some(ImpactKind::Changed),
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

    fn changed_inputs(&self, pair: StatePair) -> &[InputChange] {
        self.inputs.as_ref().and_then(|inputs| inputs.changes.get(id_of(pair))).map_or(&[], Vec::as_slice)
    }

    fn previews_agree(&self, pair: StatePair) -> bool {
        let (branch, base) = pair;
        let [branch_name, base_name] = self.names;
        let is_identical = |(a, b): (&State, &State)| {
            (a.function, a.outcome, a.name.get()) == (b.function, b.outcome, b.name.get())
                && (a.outcome == Outcome::Unchanged || (a.changes, a.comment.get()) == (b.changes, b.comment.get()))
        };
        let marks = |states: &[State]| {
            let is_proved = self.inputs.as_ref().is_some_and(|inputs| !inputs.unproved.contains(id_of(pair)));
            let mark = |state| {
                let mut effect = StateEffect::of(state);
                // Salt's own sentences name the environment, as in "not found in saltenv 'base'".
                effect.comment = effect.comment.replace(branch_name, base_name);
                (effect.essence(self.when), (!is_proved).then(|| effect.exactly()))
            };
            let mut marks: Vec<_> = states.iter().map(mark).collect();
            marks.sort();
            marks
        };
        branch.len() == base.len() && (branch.iter().zip(base).all(is_identical) || marks(branch) == marks(base))
    }
}

#[derive(Default)]
struct ImpactGroups {
    groups: Vec<ImpactGroup>,
    places: HashMap<u64, usize>,
}

impl ImpactGroups {
    fn add(&mut self, minion: &MinionId, found: &[(ImpactKind, StatePair)], judge: &Judge) {
        let hasher = FixedState::default();
        let of_state = |state: &State| match state.outcome {
            Outcome::Failed => {
                hasher.hash_one((without_id(state.id, minion), without_id(&state.comment.get(), minion)))
            }
            _ => effect_key(minion, state),
        };
        let mut key = 0_u64;
        for &(kind, pair) in found {
            for state in pair.0 {
                key = hasher.hash_one((key, kind, of_state(state)));
            }
            for state in pair.1 {
                // What a state would have done is beside the point once it is no longer managed, or fails.
                let mark = match kind {
                    ImpactKind::Changed => of_state(state),
                    _ => hasher.hash_one(without_id(state.id, minion)),
                };
                key = hasher.hash_one((key, kind, mark));
            }
            for InputChange { input, change } in judge.changed_inputs(pair) {
                key = hasher.hash_one((key, input.kind, without_id(&input.path, minion), change));
            }
        }
        let place = *self.places.entry(key).or_insert_with(|| {
            let effects = |states: &[State]| states.iter().map(StateEffect::of).collect();
            let impact = |&(kind, pair): &(ImpactKind, StatePair)| StateImpact {
                kind,
                branch: effects(pair.0),
                base: effects(pair.1),
                inputs: judge.changed_inputs(pair).to_vec(),
            };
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
