//! How one answer to a function differs from another, as the lines of a diff.

use std::time::Duration;

use similar::{Algorithm, ChangeTag, TextDiff};

use super::results::{Group, Results, Status};
use crate::salt::{Value, yaml};

/// Past this, the diff is still right but may be longer than it need be.
const PATIENCE: Duration = Duration::from_millis(200);
/// An answer of no more lines than this reads better whole.
const FEW_LINES: usize = 1;

/// The largest group that answered without failing.
pub fn usual_answer(results: &Results) -> Option<&Group> {
    results
        .groups_with(Status::Ok)
        .find(|group| group.minions.first().is_some_and(|first| results.value(first).is_some()))
}

/// Each line begins with `-` for the usual answer, `+` for the other, a space for both, or `@@` for a gap.
/// None where the other answer reads better whole: it is short, of another shape, or shares nothing with the usual.
pub fn difference(usual: Value, other: Value) -> Option<Vec<String>> {
    let is_text = usual.raw_text().is_some();
    if (is_text, usual.is_map()) != (other.raw_text().is_some(), other.is_map()) {
        return None;
    }
    let [old, new] = [usual, other].map(|value| {
        let mut lines = Vec::new();
        flatten(value, "", &mut lines);
        lines
    });
    let [old, new] = [&old, &new].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
    let diff = TextDiff::configure().algorithm(Algorithm::Patience).timeout(PATIENCE).diff_slices(&old, &new);
    if old.len().max(new.len()) <= FEW_LINES || diff.ratio() == 0.0 {
        return None;
    }
    let mut lines = Vec::new();
    // A line of a structure names its own place, and a line of a text needs its neighbours.
    for hunk in diff.grouped_ops(usize::from(is_text)) {
        if is_text && let Some(first) = hunk.first() {
            lines.push(format!("@@ line {}", first.new_range().start + 1));
        }
        for change in hunk.iter().flat_map(|step| diff.iter_changes(step)) {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            lines.push(format!("{sign}{}", change.value()));
        }
    }
    Some(lines)
}

/// One line for each value, after its path. Keys are sorted and items have no number, so one more moves no other.
fn flatten(value: Value, path: &str, lines: &mut Vec<String>) {
    let lead = if path.is_empty() { String::new() } else { format!("{path} ") };
    if value.is_map() && value.is_truthy() {
        let mut entries: Vec<_> = value.entries().map(|(key, inner)| (key.text(), inner)).collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        for (key, inner) in entries {
            flatten(inner, &format!("{path}{key}:"), lines);
        }
    } else if value.is_list() && value.is_truthy() {
        lines.extend(value.items().map(|item| format!("{lead}{}", yaml::flow(item))));
    } else if let Some(text) = value.as_str().filter(|text| text.contains('\n') || path.is_empty()) {
        lines.extend(text.lines().map(|line| format!("{lead}{line}")));
    } else {
        lines.push(format!("{lead}{}", yaml::flow(value)));
    }
}
