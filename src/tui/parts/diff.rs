//! Running text as rows, with the changed words of any diff in it marked.
//!
//! A diff is a run of paragraphs in the role `Removed`, followed by a run in the role `Added`.

use std::ops::Range;

use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::salt::text::clean_line;
use crate::tui::canvas::{Line, Para, wrap};
use crate::tui::theme::Role;

/// A line's counterpart is looked for no further away than this, so that a row costs the same in any diff.
const MOST_LINES_APART: usize = 32;
/// Comparing two lines can take time in proportion to the square of their length.
const LONGEST_COMPARED: usize = 600;

/// Every paragraph, wrapped to `width`.
pub fn marked_rows(paras: &[Para], width: usize) -> impl Iterator<Item = Line> {
    (0..paras.len()).flat_map(move |index| marked_rows_of(paras, index, width))
}

/// The rows of one paragraph.
pub fn marked_rows_of(paras: &[Para], index: usize, width: usize) -> impl Iterator<Item = Line> {
    let changed = counterpart(paras, index).and_then(|other| changed_letters(&paras[index].1, other));
    let mut changed = changed.map(Vec::into_iter);
    wrap(paras.get(index), width).map(move |(role, row)| match &mut changed {
        Some(changed) => mark(role, &row, changed),
        None => Line::of(role, row),
    })
}

/// The added line that took a removed line's place, or the other way round.
fn counterpart(paras: &[Para], index: usize) -> Option<&str> {
    let (role, text) = paras.get(index)?;
    let run_before = |end: usize, role: Role| {
        end - paras[..end].iter().rev().take(MOST_LINES_APART).take_while(|para| para.0 == role).count()..end
    };
    let run_from = |start: usize, role: Role| {
        start..start + paras[start..].iter().take(MOST_LINES_APART).take_while(|para| para.0 == role).count()
    };
    let own = run_before(index, *role).start..run_from(index, *role).end;
    let others: Range<usize> = match role {
        Role::Removed => run_from(own.end, Role::Added),
        Role::Added => run_before(own.start, Role::Removed),
        _ => return None,
    };
    if own.len() == others.len() {
        return Some(&paras[others.start + index - own.start].1);
    }
    let likeness = |other: &&str| {
        let ours = without_sign(text).bytes();
        let theirs = without_sign(other).bytes();
        let start = ours.clone().zip(theirs.clone()).take_while(|(a, b)| a == b).count();
        start + ours.rev().zip(theirs.rev()).take_while(|(a, b)| a == b).count()
    };
    paras[others].iter().map(|(_, other)| other.as_str()).max_by_key(likeness)
}

fn without_sign(line: &str) -> &str {
    let line = line.trim_start();
    line.strip_prefix(['+', '-']).unwrap_or(line)
}

/// For each letter of `line` that is no space, whether it is part of a changed word. Wrapping moves only spaces.
/// None where the lines have so little in common that marks would be noise.
fn changed_letters(line: &str, other: &str) -> Option<Vec<bool>> {
    if line.len().max(other.len()) > LONGEST_COMPARED {
        return None;
    }
    let line = clean_line(line);
    let other = clean_line(other);
    let ours = words(without_sign(&line));
    let theirs = words(without_sign(&other));
    let letters = |words: &[&str]| words.iter().map(|word| word.chars().count()).sum::<usize>();
    let has_sign = without_sign(&line).len() < line.trim_start().len();
    let mut changed = vec![false; usize::from(has_sign)];
    let mut kept = 0;
    for step in capture_diff_slices(Algorithm::Myers, &ours, &theirs) {
        let count = letters(&ours[step.old_range()]);
        let is_kept = matches!(step, DiffOp::Equal { .. });
        changed.extend(std::iter::repeat_n(!is_kept, count));
        kept += if is_kept { count } else { 0 };
    }
    (kept * 3 >= letters(&ours).min(letters(&theirs)).max(1)).then_some(changed)
}

/// Runs of letters and digits, and each other sign by itself. Spaces are left out.
fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let end = rest.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(rest.len()).max(first.len_utf8());
        words.push(&rest[..end]);
        rest = rest[end..].trim_start();
    }
    words
}

fn mark(role: Role, row: &str, changed: &mut impl Iterator<Item = bool>) -> Line {
    let marked_role = if role == Role::Added { Role::AddedWord } else { Role::RemovedWord };
    let mut letters: Vec<(char, Option<bool>)> =
        row.chars().map(|letter| (letter, (!letter.is_whitespace()).then(|| changed.next() == Some(true)))).collect();
    // A space between two changed words joins them.
    for at in 1..letters.len().saturating_sub(1) {
        if let (Some(true), None, Some(true)) = (letters[at - 1].1, letters[at].1, letters[at + 1].1) {
            letters[at].1 = Some(true);
        }
    }
    let is_marked = |letter: &(char, Option<bool>)| letter.1 == Some(true);
    letters.chunk_by(|a, b| is_marked(a) == is_marked(b)).fold(Line::default(), |line, run| {
        line.add(if is_marked(&run[0]) { marked_role } else { role }, run.iter().map(|it| it.0).collect::<String>())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The diff's rows, with the marked words in brackets.
    fn marked(diff: &str, width: usize) -> String {
        let role = |line: &str| match line.trim_start().chars().next() {
            Some('+') => Role::Added,
            Some('-') => Role::Removed,
            _ => Role::Text,
        };
        let paras: Vec<Para> = diff.lines().map(|line| (role(line), line.to_owned())).collect();
        let span = |(role, text): &Para| match role {
            Role::AddedWord | Role::RemovedWord => format!("[{text}]"),
            _ => text.clone(),
        };
        let rows = marked_rows(&paras, width).map(|row| row.spans().map(span).collect::<String>());
        rows.collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn only_the_words_that_differ_are_marked() {
        for (diff, width, expected) in [
            ("daily\n-rotate 4\n+rotate 14", 80, "daily\n-rotate [4]\n+rotate [14]"),
            ("  -port=80;\n  +port=8080;", 80, "  -port=[80];\n  +port=[8080];"),
            ("-aa 1\n-bb 2\n+aa 3\n+bb 4", 80, "-aa [1]\n-bb [2]\n+aa [3]\n+bb [4]"),
            ("-workers 2\n+# new\n+workers 8", 80, "-workers [2]\n+# new\n+workers [8]"),
            ("-allow a\n+allow a b c", 80, "-allow a\n+allow a [b c]"),
            ("-one thing\n+quite another", 80, "-one thing\n+quite another"),
            ("+only added", 80, "+only added"),
            ("-名前 東京\n+名前 大阪", 80, "-名前 [東京]\n+名前 [大阪]"),
            ("-server alpha old\n+server alpha new", 14, "-server alpha\n[old]\n+server alpha\n[new]"),
            ("-mode \x1b[31m1\n+mode 2", 80, "-mode [1]\n+mode [2]"),
        ] {
            assert_eq!(marked(diff, width), expected);
        }
    }
}
