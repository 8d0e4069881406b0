//! Salt's nested outputter, which prints changes and the returns of plain functions.

use super::error::SavedError;
use super::signs::{RULE, dedent, indent};
use crate::salt::{Data, Malformed};

/// These hold text, even where it looks like a list or a number.
const TEXT_KEYS: &[&str] = &["comment", "diff", "jid", "stderr", "stdout"];

pub(super) fn map(entries: &[(String, Data)]) -> Data {
    Data::map(entries.iter().map(|(key, value)| (key, value.value())))
}

/// Reads the value that `lines` hold at `column`. `levels` is how deep it may go, out of `max_depth`.
pub(super) fn value(lines: &[&str], column: usize, levels: usize, max_depth: usize) -> Result<Data, SavedError> {
    let levels = levels.checked_sub(1).ok_or_else(|| SavedError(Malformed::TooDeep(max_depth).to_string()))?;
    let is_outer = |line: &str| indent(line) == column && !line.trim().is_empty();
    let block_end = |from: usize| (from..lines.len()).find(|&at| is_outer(lines[at])).unwrap_or(lines.len());
    let is_item = |line: &str| line.trim_start().starts_with("- ") || ["-", "|_"].contains(&line.trim());
    let Some(first) = lines.first().filter(|first| is_outer(first)) else { return Ok(scalar(&text(lines, column))) };

    // Markdown takes the rule away. What is left is still a map if all its outer lines are keys.
    let is_bare_map = first.trim_end().ends_with(':')
        && !first.trim().contains(' ')
        && lines.iter().all(|line| !is_outer(line) || line.trim_end().ends_with(':'));
    if first.trim() == RULE || is_bare_map {
        let mut entries = Vec::new();
        let mut at = usize::from(!is_bare_map);
        // A key with a line break in it, as a state's can have, goes on in the first column.
        while let Some(last) = (at..lines.len()).find(|&line| lines[line].trim_end().ends_with(':')) {
            let key = lines[at..=last].join("\n");
            let key = key.trim().strip_suffix(':').unwrap_or_default();
            at = block_end(last + 1);
            let inner = &lines[last + 1..at];
            let is_text = TEXT_KEYS.contains(&key);
            let inner =
                if is_text { Data::of(&text(inner, column + 4)) } else { value(inner, column + 4, levels, max_depth)? };
            entries.push((key.to_owned(), inner));
        }
        Ok(map(&entries))
    } else if lines.iter().all(|line| !is_outer(line) || is_item(line)) {
        let mut items = Vec::new();
        let mut at = 0;
        while at < lines.len() {
            let end = block_end(at + 1);
            items.push(match lines[at].trim_start().strip_prefix('-') {
                Some(start) => scalar(format!("{start}\n{}", text(&lines[at + 1..end], column + 2)).trim()),
                None => value(&lines[at + 1..end], column + 2, levels, max_depth)?,
            });
            at = end;
        }
        Ok(Data::list(items.iter().map(Data::value)))
    } else {
        Ok(scalar(&text(lines, column)))
    }
}

pub(super) fn text(lines: &[&str], column: usize) -> String {
    lines.iter().map(|line| dedent(line, column)).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

pub(super) fn scalar(text: &str) -> Data {
    match (text, text.parse::<i64>()) {
        ("True", _) => Data::of(&true),
        ("False", _) => Data::of(&false),
        ("None", _) => Data::default(),
        (_, Ok(number)) if number.to_string() == text => Data::of(&number),
        _ => Data::of(text),
    }
}

/// A map that has lost its indentation. Which key held which is gone, but a command's output is still under its name.
pub(super) fn flattened(lines: &[&str]) -> Data {
    fn key<'a>(line: &&'a str) -> Option<&'a str> {
        line.trim().strip_suffix(':').filter(|key| !key.contains(' '))
    }
    let entries = lines.chunk_by(|_, next| key(next).is_none()).filter_map(|entry| {
        let held: Vec<&str> = entry[1..].iter().map(|line| line.trim()).filter(|line| *line != RULE).collect();
        let key = key(&entry[0])?;
        let text = text(&held, 0);
        Some((key.to_owned(), if TEXT_KEYS.contains(&key) { Data::of(&text) } else { scalar(&text) }))
    });
    map(&entries.collect::<Vec<_>>())
}
