//! The parts of a review's report.

use crate::document::words::first_names;
use crate::engine::results::Outcome;
use crate::engine::review::StateEffect;
use crate::salt::secrets::Masker;
use crate::salt::{MinionId, yaml};

pub const UNKNOWN_CONTENTS: &str = "(contents unknown: a preview does not show them)";
const MOST_NAMED: usize = 8;

pub struct ReviewReport {
    /// What the review is about: the branch's doing, or how a plan is stale.
    pub sections: Vec<ReviewSection>,
    /// What both environments would do.
    pub apart: Vec<ReviewSection>,
}

pub struct ReviewSection {
    /// Our own words.
    pub heading: String,
    pub minions: Vec<MinionId>,
    pub entries: Vec<ReviewEntry>,
}

/// One state.
pub struct ReviewEntry {
    /// Our own words, such as `added`.
    pub lead: &'static str,
    pub is_failure: bool,
    /// Its id, its function, and its name where that is not the id.
    pub words: Vec<String>,
    pub lines: Vec<String>,
}

impl ReviewEntry {
    pub(super) fn of(lead: &'static str, effect: &StateEffect, masker: &Masker) -> Self {
        let effect = effect.masked(masker);
        let name = Some(effect.name.clone()).filter(|name| *name != effect.id && !name.is_empty());
        let words = [effect.id.clone(), effect.function.clone()].into_iter().chain(name).collect();
        Self { lead, is_failure: effect.outcome.is_failure(), words, lines: lines(&effect) }
    }
}

fn lines(effect: &StateEffect) -> Vec<String> {
    let mut lines = match effect.outcome {
        Outcome::Unchanged => vec!["(nothing to change)".to_owned()],
        Outcome::Changed if effect.changes.value().is_truthy() => yaml::lines(effect.changes.value()),
        _ => effect.comment.lines().map(str::to_owned).collect(),
    };
    lines.extend(effect.has_unknown_contents.then(|| UNKNOWN_CONTENTS.to_owned()));
    lines
}

pub(super) fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    first_names(names.into_iter().map(String::as_str), MOST_NAMED)
}
