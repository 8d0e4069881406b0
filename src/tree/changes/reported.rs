//! Holds the inputs of a state against the changes that it reported.

use std::collections::HashSet;

use super::span::ChangedState;
use crate::salt::secrets::MASK;
use crate::tree::reads::{Input, Reads, Role, has_word};
use crate::tree::text::{UNKNOWN, fits, without_jinja};

/// A change of one of these arguments shows under its own name.
const NAMED_IN_CHANGES: [&str; 3] = ["mode", "user", "group"];

/// Each is held against every line of the source.
const MOST_LINES_COMPARED: usize = 20;

/// None where it is no whole diff of a text.
fn hunks(changed: &ChangedState) -> Option<impl Iterator<Item = &str>> {
    let diff = changed.diff.as_deref().filter(|diff| diff.contains("\n@@") && !diff.contains("[saltdeck cut"))?;
    Some(diff.lines().skip_while(|line| !line.starts_with("@@")))
}

fn lines_with(changed: &ChangedState, sign: char) -> Option<impl Iterator<Item = &str>> {
    Some(hunks(changed)?.filter_map(move |line| line.strip_prefix(sign)))
}

/// The line of the new file with this number, if the diff added it.
pub fn line_at(changed: &ChangedState, number: usize) -> Option<&str> {
    let mut next = 0;
    for line in hunks(changed)? {
        if let Some((_, new_start)) = line.strip_prefix("@@").and_then(|heading| heading.split_once('+')) {
            next = new_start.split([',', ' ']).next()?.parse().ok()?;
        } else if line.starts_with(['+', ' ']) {
            if next == number {
                return line.strip_prefix('+');
            }
            next += 1;
        }
    }
    None
}

/// Whether a line of a template can have made this line of a file.
fn can_print(input: &Input, line: &str) -> bool {
    if !input.text.contains('{') && !line.contains(MASK) {
        return input.text.trim() == line.trim();
    }
    let line = line.replace(MASK, &UNKNOWN.to_string());
    let printed = without_jinja(&input.text);
    fits(printed.trim(), line.trim()) || fits(line.trim(), printed.trim())
}

/// Whether this line of a file has a data's value, or a template's own words.
pub fn is_in_line(input: &Input, line: &str) -> bool {
    match input.role {
        Role::Pillar | Role::Data => {
            has_word(line, input.text.rsplit(": ").next().unwrap_or_default().trim_matches(['\'', ' ']))
        }
        _ => can_print(input, line) && without_jinja(&input.text).contains(char::is_alphanumeric),
    }
}

pub fn is_in_diff(input: &Input, changed: &ChangedState) -> bool {
    lines_with(changed, '+').is_some_and(|mut lines| lines.any(|line| is_in_line(input, line)))
}

/// False where what the state reported shows that this input is not what it acted on.
pub fn may_show_in(input: &Input, changed: &ChangedState) -> bool {
    let is_new_file = changed.diff.as_deref() == Some("New file") || changed.what.iter().any(|key| key == "newfile");
    if changed.state.function != "file.managed" || is_new_file {
        return true;
    }
    if input.role == Role::Declaration && NAMED_IN_CHANGES.contains(&&*input.key) {
        return changed.what.contains(&input.key);
    }
    if input.is_content && changed.what.iter().all(|key| NAMED_IN_CHANGES.contains(&&**key)) {
        return false;
    }
    match (lines_with(changed, '+'), lines_with(changed, '-')) {
        (Some(added), Some(removed)) if input.role == Role::Source && !input.text.contains('{') => {
            added.chain(removed).any(|line| can_print(input, line) || is_part_of(line, input))
        }
        _ => true,
    }
}

/// Where a template has conditions within a line, or joins lines, one of the two is a part of the other.
fn is_part_of(line: &str, input: &Input) -> bool {
    let line = line.trim();
    let text = input.text.trim();
    let has_its_words = !input.context.is_empty() && line.split_whitespace().all(|word| text.contains(word));
    !line.is_empty() && text.len() > 3 && (line.contains(text) || has_its_words)
}

/// Whether a diff agrees with the files in the tree, as it must if it only put them back. None where it does not tell.
pub fn restores_what_is_written(changed: &ChangedState, reads: &Reads) -> Option<bool> {
    let written = Vec::from_iter(reads.inputs.iter().filter(|input| input.role == Role::Source));
    if written.is_empty() || changed.state.function != "file.managed" {
        return None;
    }
    let has_words = |line: &&str| line.contains(char::is_alphanumeric);
    let added = Vec::from_iter(lines_with(changed, '+')?.filter(has_words).take(MOST_LINES_COMPARED));
    if !added.is_empty() && added.iter().all(|line| written.iter().any(|input| is_in_line(input, line))) {
        return Some(true);
    }
    // Putting a file back does not take away a line that its source has, unless that line was there twice.
    let staying = HashSet::<&str>::from_iter(lines_with(changed, ' ')?.chain(lines_with(changed, '+')?));
    let literal = HashSet::<&str>::from_iter(written.iter().filter(|it| it.context.is_empty()).map(|it| &*it.text));
    if lines_with(changed, '-')?.filter(has_words).any(|line| literal.contains(line) && !staying.contains(line)) {
        return Some(false);
    }
    // One expression can print many lines.
    let prints_many =
        written.iter().any(|it| without_jinja(&it.text).trim_end().ends_with(UNKNOWN) && it.text.contains('|'));
    let can_be_written = |line: &&str| written.iter().any(|input| can_print(input, line) || is_part_of(line, input));
    if added.is_empty() {
        Some(true)
    } else if prints_many || added.iter().all(can_be_written) {
        None
    } else {
        Some(false)
    }
}
