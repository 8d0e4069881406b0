//! What each change of a period does to the inputs of one state or SLS.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::past::{Period, Step};
use super::span::{RanState, RunSpan};
use super::window::Arrival;
use crate::salt::secrets::MASK;
use crate::tree::jinja::MinionFacts;
use crate::tree::reads::{
    Certainty, Delta, FactKind, Input, ParsedFile, PillarDelta, Reads, Role, Routes, TreeVersion, keys_of_targets,
    route_inputs,
};
use crate::tree::roots::TreeKind;

/// That which reads the trees.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reader {
    State(RanState),
    /// A state whose id and name are known to have stayed the same.
    SameState(RanState),
    /// A state that the earlier run did not have, so that the way by which it came counts too.
    NewState(RanState),
    /// A state whose template did not render.
    Template {
        state: RanState,
        is_new: bool,
    },
    /// One that did not render or compile.
    Sls(TreeKind, String),
}

/// A pillar SLS is rendered as any other, from its own tree.
struct PillarAsStates<'a>(&'a dyn TreeVersion);

impl TreeVersion for PillarAsStates<'_> {
    fn file(&self, _: TreeKind, path: &str) -> Option<Rc<ParsedFile>> {
        self.0.file(TreeKind::Pillar, path)
    }

    fn paths(&self, _: TreeKind) -> Rc<BTreeSet<String>> {
        self.0.paths(TreeKind::Pillar)
    }

    fn routes(&self, _: TreeKind) -> &Routes {
        self.0.routes(TreeKind::Pillar)
    }
}

impl Reader {
    fn tree(&self) -> TreeKind {
        if let Self::Sls(tree, _) = self { *tree } else { TreeKind::States }
    }

    fn reads(&self, version: &dyn TreeVersion, span: &RunSpan) -> Reads {
        let of_state = |state: &RanState, skips_name| {
            let read = |RanState { sls, id, function, name }: &RanState| {
                Reads::of_state(version, [sls, id, function, name], &span.sls, skips_name)
            };
            let reads = read(state);
            match span.former.as_ref().filter(|former| !reads.is_declared && former.name == state.name) {
                Some(former) => read(former),
                None => reads,
            }
        };
        let as_states = PillarAsStates(version);
        let (version, job_sls) = match self.tree() {
            TreeKind::States => (version, &span.job_sls[..]),
            TreeKind::Pillar => (&as_states as &dyn TreeVersion, &[][..]),
        };
        let (mut reads, brought_sls) = match self {
            Self::State(state) => (of_state(state, false), None),
            // Two names that are masked can differ and read alike.
            Self::SameState(state) => (of_state(state, !state.name.contains(MASK)), None),
            Self::NewState(state) => (of_state(state, false), Some(&state.sls)),
            Self::Template { state, is_new } => (of_state(state, false), is_new.then_some(&state.sls)),
            Self::Sls(_, sls) => (Reads::of_sls(version, sls), Some(sls)),
        };
        if matches!(self, Self::Template { .. } | Self::Sls(..)) {
            reads.add_imported_lines(version);
        }
        let routes = brought_sls.map(|sls| route_inputs(version, job_sls, sls)).unwrap_or_default();
        reads.keys.extend(keys_of_targets(&routes));
        reads.inputs.extend(routes);
        for input in &mut reads.inputs {
            input.tree = self.tree();
        }
        reads
    }
}

/// The same for every minion.
pub struct Effects {
    /// At the end of the period.
    pub reads: Reads,
    /// Of all the changes together.
    whole: Delta,
    /// By the place of a change in the period.
    each: Vec<(usize, Delta)>,
}

impl Effects {
    pub fn of(reader: &Reader, period: &Period, span: &RunSpan) -> Self {
        let reads = reader.reads(&*period.end, span);
        let whole = delta(reader, &reads, &period.whole, span);
        let mut each = Vec::new();
        for (place, (change, step)) in period.changes.iter().enumerate() {
            let is_copy = period.is_copied && change.revision.commit().is_none();
            let is_elsewhere = |path: &str| !reads.has_looked_for(path);
            if is_copy
                && step.paths(TreeKind::Pillar).next().is_none()
                && step.paths(TreeKind::States).all(is_elsewhere)
            {
                continue;
            }
            let delta = delta(reader, &reads, step, span);
            if !delta.is_empty() {
                each.push((place, delta));
            }
        }
        Self { reads, whole, each }
    }

    pub fn whole_of(reader: &Reader, period: &Period, span: &RunSpan) -> Delta {
        if period.changes.is_empty() {
            return Delta::default();
        }
        delta(reader, &reader.reads(&*period.end, span), &period.whole, span)
    }

    pub fn whole_on(&self, minion: &MinionFacts) -> Delta {
        self.whole.on(minion)
    }

    /// For each change that has an effect on this minion which the later ones did not undo, its place and that effect.
    pub fn on(&self, minion: &MinionFacts, period: &Period, span: &RunSpan) -> Vec<(usize, Delta)> {
        let whole = self.whole_on(minion);
        let [removed, added] =
            [&whole.removed, &whole.added].map(|inputs| HashSet::<_>::from_iter(inputs.iter().map(Input::identity)));
        let mut found = Vec::new();
        for (place, delta) in &self.each {
            let mut delta = delta.on(minion);
            // The bytes of a file differ after any edit, so they speak only for one that shows in no other way.
            if delta.inputs().any(|input| input.role != Role::Bytes) {
                delta.retain(|input| input.role != Role::Bytes || input.is_pillar_value());
            }
            let is_lasting = delta.removed.iter().any(|input| removed.contains(&input.identity()))
                || delta.added.iter().any(|input| added.contains(&input.identity()))
                || delta.added.iter().any(|input| was_edited_again(input, &whole, &self.each))
                || period.changes[*place].0.arrival == Arrival::EditedSince;
            if span.watched.contains(&FactKind::Pillar) {
                self.hold_to_cached_pillar(&mut delta, span);
            }
            if is_lasting && !delta.is_empty() {
                found.push((*place, delta));
            }
        }
        found
    }

    /// The pillar that the master cached is Salt's own answer to which keys changed for this minion.
    fn hold_to_cached_pillar(&self, delta: &mut Delta, span: &RunSpan) {
        for inputs in [&mut delta.removed, &mut delta.added] {
            inputs.retain_mut(|input| {
                if !input.is_pillar_value() {
                    return true;
                }
                let path = PillarDelta::path_of(input);
                let changed = span.keys.iter().filter(|key| key.meets(&path));
                let read = changed.filter_map(|key| self.reads.reads_key(key.kind, &key.path())).max();
                let own = self.reads.reads_key(FactKind::Pillar, &path);
                input.certainty = read.min(own).map_or(Certainty::Maybe, |(certainty, _)| certainty);
                read.is_some()
            });
        }
    }
}

/// Whether a later change rewrote a new line, and left something of its kind in its place.
fn was_edited_again(input: &Input, whole: &Delta, each: &[(usize, Delta)]) -> bool {
    let is_beside = |other: &Input| (other.role, &other.path, &other.key) == (input.role, &input.path, &input.key);
    let first_word = |input: &Input| input.text.split_whitespace().find(|word| *word != "-").map(String::from);
    let is_successor = |other: &Input| is_beside(other) && first_word(other) == first_word(input);
    let rewrites = |(_, later): &(usize, Delta)| {
        later.removed.iter().any(|it| it.identity() == input.identity()) && later.added.iter().any(is_successor)
    };
    whole.added.iter().any(is_successor) && each.iter().any(rewrites)
}

fn delta(reader: &Reader, reads: &Reads, step: &Step, span: &RunSpan) -> Delta {
    let mut delta = Delta::default();
    if step.changes_links(reader.tree()) || step.paths(reader.tree()).any(|path| reads.has_looked_for(path)) {
        let [mut before, mut after] = [&step.before, &step.after].map(|version| reader.reads(version, span));
        // Where a state is not declared, its whole SLS stands in for it. That must not count as what the state replaced.
        if before.is_declared != after.is_declared {
            let undeclared = if before.is_declared { &mut after } else { &mut before };
            undeclared.inputs.retain(|input| input.role == Role::Route);
        }
        delta = Delta::between(&before.inputs, &after.inputs);
    }
    if reader.tree() == TreeKind::States {
        delta.extend(step.pillar().read_by(reads));
    }
    delta
}
