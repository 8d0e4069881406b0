//! How two readings of one minion's inputs differ.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::salt::inputs::{Digest, Input, InputKind};

/// How an input differed between two readings with no edit in between.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variation {
    ByClock,
    Otherwise,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedInput {
    #[serde(flatten)]
    pub input: Input,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub varies: Option<Variation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Edited,
    /// All that differs is what the minion's clock read at each time.
    ClockReading,
    Added,
    Removed,
    /// The state is declared at another place among the others.
    Moved,
    /// One of the readings has no digest for it.
    Unreadable,
}

impl Change {
    /// What it says about an input that nobody has edited.
    pub(super) fn as_variation(self) -> Option<Variation> {
        match self {
            Self::ClockReading => Some(Variation::ByClock),
            Self::Edited | Self::Added | Self::Removed | Self::Moved => Some(Variation::Otherwise),
            Self::Unreadable => None,
        }
    }
}

/// An input that differs, as a report names it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputChange {
    pub input: Input,
    pub change: Change,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Difference<'a> {
    pub input: &'a Input,
    pub change: Change,
    /// What the earlier reading knows of it.
    pub varies: Option<Variation>,
}

impl Difference<'_> {
    /// Whether the input was seen to differ in this way with no edit.
    pub fn is_its_usual_variation(&self) -> bool {
        self.change.as_variation().is_some_and(|variation| Some(variation) <= self.varies)
    }

    pub fn to_change(self) -> InputChange {
        InputChange { input: self.input.clone(), change: self.change }
    }
}

/// The inputs of one minion.
#[derive(Clone, Copy)]
pub struct MinionInputs<'a> {
    pub(super) list: &'a [ListedInput],
    /// Positions in `list`, one for each digest.
    pub(super) layout: &'a [usize],
    pub(super) digests: &'a [Digest],
}

type Row<'a> = (&'a ListedInput, Digest);

impl<'a> MinionInputs<'a> {
    /// Only digests decide whether anything differs. The names then pair the rows, to say how.
    pub(super) fn differences(self, later: Self) -> Vec<Difference<'a>> {
        if self.digests == later.digests && self.digests.iter().all(|digest| digest.exact.is_some()) {
            return Vec::new();
        }
        let (kept, gone) = self.divided_by(later);
        let (kept_later, new) = later.divided_by(self);
        let mut unpaired: HashMap<_, VecDeque<Row>> = HashMap::default();
        for &row in &gone {
            unpaired.entry(name_of(row)).or_default().push_back(row);
        }
        let mut differences = Vec::new();
        for row in new {
            let earlier = unpaired.get_mut(&name_of(row)).and_then(VecDeque::pop_front);
            let change = earlier.map_or(Change::Added, |(_, digest)| change_between(digest, row.1));
            let varies = earlier.and_then(|(listed, _)| listed.varies);
            differences.push(Difference { input: &row.0.input, change, varies });
        }
        for row in gone {
            if let Some((listed, _)) = unpaired.get_mut(&name_of(row)).and_then(VecDeque::pop_front) {
                differences.push(Difference { input: &listed.input, change: Change::Removed, varies: listed.varies });
            }
        }
        differences.extend(first_moved(&kept, &kept_later));
        differences
    }

    pub(super) fn listed(self) -> impl Iterator<Item = &'a ListedInput> {
        self.layout.iter().map(|&place| &self.list[place])
    }

    /// The rows whose digest `other` has too, and the rest.
    fn divided_by(self, other: Self) -> (Vec<Row<'a>>, Vec<Row<'a>>) {
        let theirs: HashSet<_> = other.digests.iter().filter_map(|digest| digest.exact).collect();
        let rows = self.listed().zip(self.digests.iter().copied());
        rows.partition(|(_, digest)| digest.exact.is_some_and(|exact| theirs.contains(&exact)))
    }
}

/// A state that has moved to another SLS or environment is still the same state.
fn name_of<'a>((ListedInput { input, .. }, _): Row<'a>) -> (InputKind, &'a str, &'a str, &'a str) {
    (input.kind, &input.module, &input.id, &input.path)
}

fn change_between(earlier: Digest, later: Digest) -> Change {
    if earlier.exact.is_none() || later.exact.is_none() {
        Change::Unreadable
    } else if earlier.timeless == later.timeless {
        Change::ClockReading
    } else {
        Change::Edited
    }
}

/// One move shifts every state after it, so only the first is worth naming.
fn first_moved<'a>(earlier: &[Row<'a>], later: &[Row<'a>]) -> Option<Difference<'a>> {
    let is_state = |(listed, _): &&Row| listed.input.kind == InputKind::Arguments;
    let mut pairs = earlier.iter().filter(is_state).zip(later.iter().filter(is_state));
    let ((expected, _), (found, _)) = pairs.find(|((_, a), (_, b))| a.exact != b.exact)?;
    Some(Difference { input: &found.input, change: Change::Moved, varies: expected.varies })
}
