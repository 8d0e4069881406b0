//! The words for whether a saved plan still holds.

use super::section::{ReviewEntry, ReviewReport, ReviewSection, some_of};
use crate::document::words::{counted, folded};
use crate::engine::review::{PlanCheck, PlanDifference, PlanDoubt};
use crate::salt::secrets::Masker;

const IDS_WIDTH: usize = 160;

pub fn verdict(check: &PlanCheck) -> String {
    let differing: usize = check.differences.iter().map(|difference| difference.minions.len()).sum();
    let why = match (differing, check.unpreviewed.len()) {
        _ if !check.is_stale() => return "The plan still holds".to_owned(),
        (0, 0) if check.has_other_arguments => "its arguments were given other values".to_owned(),
        (0, 0) => "the state tree has changed".to_owned(),
        (0, silent) => format!("{} gave no preview", counted(silent, "minion")),
        _ => format!("{} would now do something else", counted(differing, "minion")),
    };
    format!("The plan is stale, so nothing was applied: {why}")
}

pub fn remarks(check: &PlanCheck) -> Vec<String> {
    let mut remarks = Vec::new();
    if !check.unpreviewed.is_empty() {
        remarks.push(format!("No preview this time from {}.", folded(&check.unpreviewed, IDS_WIDTH)));
    }
    if check.has_other_arguments {
        remarks.push("The inline pillar, or a secret argument, is not the one that the plan was made with.".to_owned());
    }
    if !check.unknown_in_changed_tree.is_empty() {
        let states = some_of(&check.unknown_in_changed_tree);
        remarks.push(format!("The tree's files have changed, and no preview shows the contents for {states}."));
    }
    remarks.extend(check.doubts.iter().map(doubt));
    remarks
}

fn doubt(doubt: &PlanDoubt) -> String {
    const NO_KEY: &str = "The key that this plan was made with is absent here, so";
    match doubt {
        PlanDoubt::MaskedValues(states) => {
            format!("{NO_KEY} masked values could not be compared in {}.", some_of(states))
        }
        PlanDoubt::Arguments(keys) => format!("{NO_KEY} {} could not be compared with the plan's.", some_of(keys)),
        PlanDoubt::Contents(states) => format!(
            "The tree's files could not be compared with the plan's, so the contents for {} are unchecked.",
            some_of(states)
        ),
        PlanDoubt::LeftOut(minions) => {
            format!("Left out, as the plan has no preview of them: {}.", folded(minions, IDS_WIDTH))
        }
    }
}

pub fn report(check: &PlanCheck, masker: &Masker) -> ReviewReport {
    let section = |(number, difference): (usize, &PlanDifference)| ReviewSection {
        heading: format!("Difference {number} on {}", counted(difference.minions.len(), "minion")),
        minions: difference.minions.clone(),
        entries: entries(difference, masker),
    };
    ReviewReport { sections: (1..).zip(&check.differences).map(section).collect(), apart: Vec::new() }
}

/// What a state was to do stands just above what it would do now.
fn entries(difference: &PlanDifference, masker: &Masker) -> Vec<ReviewEntry> {
    let mut now: Vec<_> = difference.now.iter().collect();
    let mut entries = Vec::new();
    for planned in &difference.planned {
        let same_state = now.iter().position(|now| (&now.id, &now.function) == (&planned.id, &planned.function));
        let Some(now) = same_state.map(|at| now.remove(at)) else {
            entries.push(ReviewEntry::of("no longer", planned, masker));
            continue;
        };
        let (planned, mut now) = (ReviewEntry::of("planned", planned, masker), ReviewEntry::of("now", now, masker));
        if (&planned.words, &planned.lines) == (&now.words, &now.lines) {
            now.lines = vec!["(the same, but for a masked value or Salt's comment)".to_owned()];
        }
        entries.extend([planned, now]);
    }
    entries.extend(now.into_iter().map(|now| ReviewEntry::of("not planned", now, masker)));
    entries
}
