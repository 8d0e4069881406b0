//! A change that is held to have broken or changed a state, with the evidence against it.

use jiff::Timestamp;

use super::edit::Revision;
use super::span::ChangedKey;
use super::window::{Arrival, TreeChange};
use crate::salt::secrets::Masked;
use crate::tree::reads::{Certainty, Delta, Role};
use crate::tree::roots::TreeKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Possible,
    Likely,
}

/// One piece of evidence. Of a file's text, none holds more than keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tie {
    /// It changes something that the state reads, or that the state `of` reads.
    Input {
        role: Role,
        tree: TreeKind,
        path: String,
        key: String,
        is_removed: bool,
        is_sure: bool,
        of: Option<Relative>,
    },
    /// It changes a file that only other states of the minion read.
    Elsewhere { path: String },
    /// It adds, or else removes, what the error is about.
    Subject { name: Masked, is_added: bool },
    /// It wrote the line that the error points at.
    MarkedLine,
    /// The file was well formed before it, and is not after it.
    Syntax,
    /// These words of the error came or went with it.
    Words(Vec<Masked>),
    /// Nothing else that the state reads has changed.
    OnlyChange,
    /// The state acted because this other state changed.
    Trigger(String),
    /// Only this environment has it, which the minion uses if its own config names it as `saltenv`.
    OwnSaltenv(String),
    /// A reset or a checkout took the commit out of the tree.
    Withdrawn,
    /// Its files were written before the run and committed after it.
    CommittedLater,
    /// The file was last written after the failure began, so an earlier edit is possible and not known.
    EditedSince,
}

/// Another state, which changed something in the run in which this one began to fail.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Relative {
    pub id: String,
    pub is_required: bool,
    /// The failing state's name, or its error, has this one's name in it.
    pub is_named: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeSuspect {
    pub revision: Revision,
    pub tree: TreeKind,
    /// Both are empty for an uncommitted edit.
    pub subject: String,
    pub author: String,
    /// When it reached the tree on the master.
    pub time: Timestamp,
    /// Relative to the tree.
    pub files: Vec<String>,
    pub ties: Vec<Tie>,
}

/// A grain or a pillar key that changed, and that no commit accounts for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FactSuspect {
    pub changed: ChangedKey,
    /// For a failure, where else it changed.
    pub spread: Option<Spread>,
    pub read: Option<Certainty>,
    /// The failure's own words name the key or its new value.
    pub is_named: bool,
    /// The state acted because this other state changed, which reads the key.
    pub trigger: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Spread {
    pub failing_with: usize,
    pub failing: usize,
    /// Minions without this cause on which it changed at that time too.
    pub others_with: usize,
    pub others: usize,
}

impl Spread {
    /// Whether it changed on more than twice as large a share of the failing minions as of the others.
    pub fn stands_out(self) -> bool {
        self.failing_with * self.others.max(1) > 2 * self.others_with * self.failing
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Culprit {
    Tree(TreeSuspect),
    Fact(FactSuspect),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Suspect {
    pub culprit: Culprit,
    pub confidence: Confidence,
}

/// Why no commit explains a failure. The later ones say more.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clearance {
    NothingChanged,
    /// What changed cannot bring this error about.
    NoBearing,
    /// This minion has the same inputs, and passes.
    SameInputsPass(String),
    Remote,
    Machine,
}

impl Suspect {
    pub fn in_tree(&self) -> Option<&TreeSuspect> {
        if let Culprit::Tree(change) = &self.culprit { Some(change) } else { None }
    }
}

impl TreeSuspect {
    pub(super) fn new(change: &TreeChange, mut ties: Vec<Tie>) -> Self {
        ties.extend(match change.arrival {
            Arrival::InWindow => None,
            Arrival::Withdrawn => Some(Tie::Withdrawn),
            Arrival::CommittedLater => Some(Tie::CommittedLater),
            Arrival::EditedSince => Some(Tie::EditedSince),
        });
        let of_tie = ties.iter().find_map(|tie| if let Tie::Input { tree, .. } = tie { Some(*tree) } else { None });
        Self {
            revision: change.revision.clone(),
            tree: of_tie.or(change.edits.first().map(|edit| edit.tree)).unwrap_or(TreeKind::States),
            subject: change.subject.clone(),
            author: change.author.clone(),
            time: change.time,
            files: change.edits.iter().map(|edit| edit.path.clone()).collect(),
            ties,
        }
    }
}

impl Tie {
    /// The input that tells most of what a change did, which is one in a file that the change edits.
    pub(super) fn of_delta(change: &TreeChange, delta: &Delta, of: Option<Relative>) -> Option<Self> {
        let edit_of = |tree, path: &str| change.edits.iter().find(|edit| edit.tree == tree && edit.path == path);
        let is_gone = |at: usize, key: &str| at < delta.removed.len() && delta.added.iter().all(|it| it.key != key);
        let (at, input) = delta.inputs().enumerate().min_by_key(|(_, input)| {
            let is_deleted = edit_of(input.tree, &input.path).is_some_and(|edit| edit.after.is_none());
            let is_deletion = is_deleted && input.role == Role::File;
            (edit_of(input.tree, &input.path).is_none(), std::cmp::Reverse(input.certainty), !is_deletion, input.role)
        })?;
        let edit = edit_of(input.tree, &input.path).or(change.edits.iter().find(|edit| edit.tree == input.tree));
        Some(Self::Input {
            role: input.role,
            tree: input.tree,
            path: edit.map_or(&input.path, |edit| &edit.path).clone(),
            key: input.key.replace(crate::tree::text::UNKNOWN, "…"),
            is_removed: match input.role {
                Role::File => at < delta.removed.len(),
                _ => is_gone(at, &input.key),
            },
            is_sure: input.certainty == Certainty::Sure,
            of,
        })
    }
}
