//! The faults that Salt itself finds, where the thing to fix is not the name that its sentence is about.

use super::subjects::Finding;
use super::troubles::{NO_SUCH_PATH, Scope, Trouble};
use super::words::parent;
use crate::salt::fault::{Fault, PILLAR_HEADING};

const CONFLICT: &str = "Detected conflicting IDs";
/// Stands between the errors of a list that is kept as one text, as it does in Salt's own output.
pub const BETWEEN_ERRORS: &str = "\n----------\n";

fn between<'a>(text: &'a str, opening: &str, closing: &str) -> Option<&'a str> {
    Some(text.split_once(opening)?.1.split_once(closing)?.0)
}

fn listed(mut names: Vec<&str>) -> String {
    names.sort_unstable();
    names.dedup();
    names.join(", ")
}

/// The two SLS that declare one id.
fn conflicting_sls(error: &str) -> Option<String> {
    let (_, rest) = error.split_once(CONFLICT)?.1.split_once(" is found in ")?;
    Some(listed(rest.split('\'').skip(1).step_by(2).take(2).collect()))
}

/// The errors of a run that did not compile, each whole in itself. Conflicts between the same two SLS are one.
pub(super) fn separate(errors: impl Iterator<Item = String>) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let mut conflicts = foldhash::HashMap::<String, usize>::default();
    let mut is_of_pillar = false;
    for error in errors {
        if error.trim() == PILLAR_HEADING {
            is_of_pillar = true;
        } else if is_of_pillar {
            found.push(format!("{PILLAR_HEADING}\n{error}"));
        } else if let Some(&first) = conflicting_sls(&error).map(|pair| &*conflicts.entry(pair).or_insert(found.len()))
            && first < found.len()
        {
            found[first].extend(["\n", error.lines().last().unwrap_or_default().trim()]);
        } else {
            found.push(error);
        }
    }
    found
}

/// What the comment of the state `name`, or an error of the compiler, is about. It may come with a better summary.
pub(super) fn recognise(comment: &str, name: &str, fault: &Fault) -> Option<(Finding, Option<String>)> {
    let found = |scope, kind: &'static str, subject: &str| Finding {
        trouble: Trouble::new(scope, kind),
        subject: subject.into(),
    };
    let named = |kind: &'static str, subject: &str| Some((found(Scope::Named, kind, subject), None));
    if comment.contains("\" is running as PID") {
        Some((found(Scope::Machine, "Another state run is in progress", ""), None))
    } else if comment.contains("host key needs to be accepted") {
        Some((found(Scope::Machine, "The host key needs to be accepted", ""), None))
    } else if let Some(pair) = conflicting_sls(comment) {
        let ids = listed(comment.lines().filter_map(|line| between(line, "conflicting ID is '", "' and")).collect());
        let summary = format!("Conflicting IDs in SLS {}: {ids}", pair.replace(", ", " and "));
        Some((found(Scope::Named, "conflict", &pair), Some(summary)))
    } else if let Some(list) = comment.strip_prefix("The following requisites were not found:") {
        let requisites = list.lines().filter_map(|line| line.trim().split_once(": "));
        let ids = listed(requisites.map(|(_, id)| id).collect());
        let summary = format!("The following requisites were not found: {ids}");
        Some((found(Scope::Named, "requisite", &ids), Some(summary)))
    } else if let Some(requisite) = between(comment, "does not exist for requisite [", ")]") {
        named("requisite", requisite.splitn(3, ": ").last()?)
    } else if let Some(cycle) = comment.strip_prefix("A recursive requisite was found") {
        named("cycle", &listed(cycle.split('"').skip(1).step_by(2).collect()))
    } else if let Some(sls) = &fault.missing_sls {
        named(if fault.is_of_pillar { "pillar sls" } else { "sls" }, sls)
    } else if let Some(module) = between(comment, "Reason: '", "' __virtual__ returned False") {
        named("state module", module)
    } else if let Some(function) = unavailable_function(comment) {
        named("function", function)
    } else if comment.starts_with("Parent directory not present") {
        Some((found(Scope::Path, NO_SUCH_PATH, parent(name)?), None))
    } else {
        let path = comment.strip_prefix("No directory to create ")?.strip_suffix(" in")?;
        Some((found(Scope::Path, NO_SUCH_PATH, parent(path)?), None))
    }
}

fn unavailable_function(comment: &str) -> Option<&str> {
    if let Some(function) = comment.strip_prefix("Unavailable function: ") {
        return Some(function.trim_end_matches('.'));
    }
    let (before, _) = comment.split_once(" is not available")?;
    let line = before.lines().last()?;
    let function = line.trim_start_matches("Reason: ").trim_start_matches("Module function ").trim_matches('\'');
    (function.contains('.') && !function.contains([' ', '/'])).then_some(function)
}
