//! Picks, from the scored lines of a failure, those that are shown and those that are compared.

use std::cmp::Reverse;

use super::lines::OutputLine;
use super::weights::LineFeature::{Alarm, Consequence, Subject, Survived, Vague};
use crate::salt::fault::TRACEBACK;

pub(super) const MOST_EVIDENCE: usize = 3;
const MOST_COMPARED: usize = 12;
/// A line that ends in a colon takes in the lines after it, until it is this long.
const CONTINUED_UP_TO: usize = 100;

/// On one line, if it was wrapped.
pub(super) fn unwrapped(line: &OutputLine) -> String {
    line.text.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// The line before this one, if it may be all that is said of why.
fn plain_line_before<'a>(lines: &'a [OutputLine<'a>], at: usize) -> Option<&'a OutputLine<'a>> {
    let before = lines[..at].iter().rev().find(|line| !line.is_aside())?;
    (!lines[at].gives_reason() && !before.is_complaint() && before.stream == lines[at].stream).then_some(before)
}

/// The nearest line that says what this one is about, as a quotation or as a complaint with a name.
pub(super) fn naming_neighbour<'a>(lines: &'a [OutputLine<'a>], at: usize) -> Option<&'a OutputLine<'a>> {
    let places = [at.checked_sub(1), Some(at + 1), at.checked_sub(2), Some(at + 2)];
    let mut near = places.into_iter().filter_map(|place| lines.get(place?));
    near.find(|line| {
        let is_own =
            line.stream == lines[at].stream && !line.is_aside() && !line.has(Consequence) && !line.has(Survived);
        let has_quotation = line.words.iter().any(|word| word.is_quoted && word.is_name());
        is_own && lines[at].frame.is_none() && (has_quotation || line.has(Subject))
    })
}

/// The line of a file that an error quotes, and points at with a caret. For an exception that says nothing, it is the
/// first call of its traceback.
pub(super) fn quoted_source<'a>(lines: &'a [OutputLine<'a>], at: usize) -> Option<&'a OutputLine<'a>> {
    if lines[at].frame.is_some() {
        return first_call(lines, at).filter(|_| lines[at].words.len() == 1);
    }
    let below = &lines[at + 1..lines.len().min(at + 6)];
    let is_caret = |line: &OutputLine| line.text.trim_start_matches(['|', ' ', '-']).starts_with('^');
    below.windows(2).find(|pair| is_caret(&pair[1])).map(|pair| &pair[0])
}

/// The source of the outermost frame, if the line at `at` ends a traceback. Python prints that traceback last.
pub(super) fn first_call<'a>(lines: &'a [OutputLine<'a>], at: usize) -> Option<&'a OutputLine<'a>> {
    let is_frame = |line: &OutputLine| line.text.starts_with("File \"");
    lines[..at].iter().find(|line| is_frame(line))?;
    let heading = lines.iter().rposition(|line| line.text.ends_with(TRACEBACK)).unwrap_or(0);
    let first_frame = heading + lines[heading..].iter().position(is_frame)?;
    lines.get(first_frame + 1).filter(|source| !is_frame(source))
}

/// One line, with its neighbours where it cannot be understood alone.
pub(super) fn in_context(lines: &[OutputLine], at: usize) -> String {
    let line = &lines[at];
    let mut said = unwrapped(line);
    let mut below = lines[at + 1..].iter().filter(|next| !next.is_aside() && next.stream == line.stream);
    if let Some(frame) = &line.frame {
        said = format!("{said} ({frame})");
    } else if said.ends_with(':') {
        for next in below {
            if said.len() >= CONTINUED_UP_TO {
                break;
            }
            said.extend([" ", &unwrapped(next)]);
        }
    } else if !line.is_complaint() {
    } else if let Some(before) = plain_line_before(lines, at)
        && line.has(Vague)
    {
        said = format!("{} / {said}", unwrapped(before));
    } else if !line.innermost().iter().any(|word| word.is_name())
        && let Some(next) = below.next()
        && next.indent > line.indent
    {
        // What it is about stands below it, as in javac's "cannot find symbol".
        said.extend([" / ", &next.text.split_whitespace().collect::<Vec<_>>().join(" ")]);
    } else if !line.has(Subject)
        && line.trouble.is_none()
        && let Some(neighbour) = naming_neighbour(lines, at)
    {
        said.extend([" / ", &unwrapped(neighbour)]);
    }
    said
}

fn letters(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_digit())
}

/// Of "attempt 1 failed", "attempt 2 failed" and so on, the first stands for all.
fn repeats(line: &OutputLine, kept: &[&OutputLine]) -> bool {
    kept.iter().any(|earlier| letters(earlier.text).eq(letters(line.text)))
}

/// The lines that explain best after the summary, in their order.
pub(super) fn evidence(lines: &[OutputLine], summary: &str) -> Vec<String> {
    let is_telling = |line: &OutputLine| line.is_complaint() && !line.has(Consequence) && !line.has(Survived);
    let mut ranked: Vec<usize> = (0..lines.len()).filter(|&at| is_telling(&lines[at])).collect();
    ranked.retain(|&at| lines[at].gives_reason() || !lines[at].has(Vague));
    ranked.sort_by_key(|&at| Reverse(lines[at].score()));
    let mut seen = Vec::new();
    let mut chosen = Vec::new();
    for at in ranked {
        if chosen.len() == MOST_EVIDENCE {
            break;
        }
        if !repeats(&lines[at], &seen) {
            seen.push(&lines[at]);
            if !summary.contains(&unwrapped(&lines[at])) {
                chosen.push(at);
            }
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|at| unwrapped(&lines[at])).collect()
}

/// The lines that tell this failure from others: all that complain, what continues them, and, unless the explaining line
/// gives a reason, what was printed before it and last. Progress and warnings are left out.
pub(super) fn compared<'a>(lines: &'a [OutputLine<'a>], explaining: usize) -> Vec<&'a OutputLine<'a>> {
    const LAST_PLAIN_LINES: usize = 4;
    let best = &lines[explaining];
    let is_sure = best.gives_reason() && best.has(Alarm) || best.frame.is_some();
    let before = if is_sure { None } else { plain_line_before(lines, explaining) };
    let last_lines = if best.is_complaint() { usize::from(!is_sure) } else { LAST_PLAIN_LINES };
    let mut kept: Vec<&OutputLine> = Vec::new();
    let mut head: Option<&OutputLine> = None;
    for (at, line) in lines.iter().enumerate() {
        head = head.filter(|head| line.indent > head.indent || head.text.ends_with(':'));
        let is_near = at + last_lines >= lines.len() || before.is_some_and(|before| std::ptr::eq(before, line));
        let is_telling = line.is_complaint() && line.stream == best.stream && !line.has(Survived);
        let is_wanted = is_telling || (head.is_some() || is_near) && !line.is_aside();
        if at == explaining || is_wanted && kept.len() < MOST_COMPARED && !repeats(line, &kept) {
            kept.push(line);
        }
        if (is_telling || at == explaining) && head.is_none() {
            head = Some(line);
        }
    }
    kept
}
