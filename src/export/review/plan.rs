//! The words for whether a saved plan still holds.

use super::inputs;
use super::section::{numbered, section, state};
use crate::document::words::{counted, folded};
use crate::document::{Node, Role};
use crate::engine::review::{InputChange, Places, PlanCheck, PlanDifference, SavedPlan};
use crate::export::state::StateLayout;
use crate::salt::inputs::InputKind;
use crate::salt::secrets::Masker;

const IDS_WIDTH: usize = 160;

pub fn verdict(check: &PlanCheck) -> String {
    let unchecked = counted(check.unchecked.len(), "input");
    if check.is_stale() {
        format!("The plan is stale, so nothing was applied: {}", why_stale(check))
    } else if check.unchecked.is_empty() {
        "The plan still holds".to_owned()
    } else if check.allows_unchecked {
        format!("Nothing differs from the plan, but {unchecked} could not be compared")
    } else {
        format!("The plan could not be checked, so nothing was applied: {unchecked} could not be compared")
    }
}

fn why_stale(check: &PlanCheck) -> String {
    let differing: usize = check.differences.iter().map(|difference| difference.minions.len()).sum();
    let shows = |difference: &PlanDifference| !difference.planned.is_empty() || !difference.now.is_empty();
    if check.differences.iter().any(shows) {
        format!("{} would now do something else", counted(differing, "minion"))
    } else if check.has_other_arguments {
        "its arguments were given other values".to_owned()
    } else if check.has_other_files {
        "the state tree has changed".to_owned()
    } else if differing > 0 {
        let mut changes = check.differences.iter().flat_map(|difference| &difference.inputs);
        let what = if changes.any(|change| change.input.kind == InputKind::Pillar) { "pillar" } else { "state tree" };
        format!("the {what} has changed for {}", counted(differing, "minion"))
    } else {
        format!("{} gave no preview", counted(check.unpreviewed.len(), "minion"))
    }
}

pub fn remarks(check: &PlanCheck) -> Vec<String> {
    let mut remarks = Vec::new();
    if !check.unpreviewed.is_empty() {
        remarks.push(format!("No preview this time from {}.", folded(&check.unpreviewed, IDS_WIDTH)));
    }
    if check.has_other_arguments {
        remarks.push("The inline pillar, or a secret argument, is not the one that the plan was made with.".to_owned());
    }
    if check.has_other_files {
        remarks.push("A plan of version 1 applies only while no state or pillar file has changed.".to_owned());
    }
    remarks.extend(inputs::all_unchecked("Not compared", &check.unchecked));
    if !check.is_stale() && !check.may_be_applied() {
        remarks.push("--allow-unchecked, or :allow-unchecked in the console, applies it all the same.".to_owned());
    }
    if !check.left_out.is_empty() {
        remarks.push(format!("Left out, as the plan has no preview of them: {}.", folded(&check.left_out, IDS_WIDTH)));
    }
    remarks
}

/// What whoever saves a plan should know at once: that it will not apply without `--allow-unchecked`, and why.
pub fn warnings(plan: &SavedPlan) -> Vec<String> {
    let mut warnings = inputs::all_unchecked("Cannot be compared", &plan.uncheckable());
    if !warnings.is_empty() {
        warnings.push("This plan will apply only with --allow-unchecked.".to_owned());
    }
    warnings
}

pub fn differences(check: &PlanCheck, masker: &Masker) -> Vec<Node> {
    numbered(&check.differences, |number, difference| {
        let heading = format!("Difference {number} on {}", counted(difference.minions.len(), "minion"));
        let mut states = input_entries(&difference.inputs, &check.places);
        states.extend(entries(difference, masker));
        section(&heading, &difference.minions, states, masker)
    })
}

/// One entry for each state. A plan's names are masked already.
fn input_entries(changes: &[InputChange], places: &Places) -> Vec<StateLayout<'static>> {
    let mut sorted: Vec<&InputChange> = changes.iter().collect();
    sorted.sort_by_key(|InputChange { input, .. }| (input.id.is_empty(), &input.sls, &input.id));
    let mut entries = Vec::new();
    for of_state in sorted.chunk_by(|a, b| (&a.input.sls, &a.input.id) == (&b.input.sls, &b.input.id)) {
        let input = &of_state[0].input;
        let words = match &*input.id {
            "" => vec!["for all states".to_owned()],
            id => vec![id.to_owned(), inputs::place(input, places)],
        };
        let lines = of_state.iter().map(|change| inputs::change(change)).collect();
        entries.push(StateLayout { lead: "other inputs: ", role: Role::Changed, words, lines });
    }
    entries
}

/// What a state was to do stands just above what it would do now.
fn entries(difference: &PlanDifference, masker: &Masker) -> Vec<StateLayout<'static>> {
    let mut now: Vec<_> = difference.now.iter().collect();
    let mut entries = Vec::new();
    for planned in &difference.planned {
        let same_state = now.iter().position(|now| (&now.id, &now.function) == (&planned.id, &planned.function));
        let Some(now) = same_state.map(|at| now.remove(at)) else {
            entries.push(state("no longer: ", planned, masker));
            continue;
        };
        let planned = state("planned: ", planned, masker);
        let mut now = state("now: ", now, masker);
        if (&planned.words, &planned.lines) == (&now.words, &now.lines) {
            now.lines = vec!["(the same, but for a masked value or Salt's comment)".to_owned()];
        }
        entries.extend([planned, now]);
    }
    entries.extend(now.into_iter().map(|now| state("not planned: ", now, masker)));
    entries
}
