//! The parts of a review's report.

use crate::document::words::{counted, first_names, folded_with};
use crate::document::{Node, Role};
use crate::engine::results::Outcome;
use crate::engine::review::StateEffect;
use crate::export::state::{StateLayout, UNKNOWN_CONTENTS};
use crate::salt::secrets::Masker;
use crate::salt::{MinionId, yaml};

const MOST_NAMED: usize = 8;
const IDS_WIDTH: usize = 160;
/// The JSON holds the rest.
const MOST_SECTIONS: usize = 50;
/// On a page, the first section starts out open, and all do if there are no more than this.
const FEW_SECTIONS: usize = 3;

pub(super) fn section(heading: &str, minions: &[MinionId], states: Vec<StateLayout>, masker: &Masker) -> Node {
    let heading = Node::heading(format!("{heading}: {}", folded_with(", ", minions, IDS_WIDTH)));
    heading.about(minions.to_vec()).folded(states.into_iter().flat_map(|state| state.nodes(masker)))
}

/// A section for each of the first groups. `section_of` is given the group's number.
pub(super) fn numbered<T>(groups: &[T], section_of: impl Fn(usize, &T) -> Node) -> Vec<Node> {
    let mut sections = Vec::new();
    for (number, group) in (1..).zip(groups).take(MOST_SECTIONS) {
        sections.push(Node { open: number == 1 || groups.len() <= FEW_SECTIONS, ..section_of(number, group) });
    }
    if groups.len() > MOST_SECTIONS {
        let more = counted(groups.len() - MOST_SECTIONS, "more group");
        sections.push(Node::heading(format!("{more}; --json lists every state")));
    }
    sections
}

pub(super) fn state(lead: &'static str, effect: &StateEffect, masker: &Masker) -> StateLayout<'static> {
    let effect = effect.masked(masker);
    let mut lines = match effect.outcome {
        Outcome::Unchanged => vec!["(nothing to change)".to_owned()],
        Outcome::Changed if effect.changes.value().is_truthy() => yaml::lines(effect.changes.value()),
        _ => effect.comment.lines().map(str::to_owned).collect(),
    };
    if effect.has_unknown_contents {
        lines.push(UNKNOWN_CONTENTS.to_owned());
    }
    let name = if effect.name == effect.id { String::new() } else { effect.name };
    let role = if effect.outcome.is_failure() { Role::Failed } else { Role::Changed };
    StateLayout { lead, role, words: vec![effect.id, effect.function, name], lines }
}

pub(super) fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    first_names(names.into_iter().map(String::as_str), MOST_NAMED)
}
