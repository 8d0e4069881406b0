//! Tells where a return starts, in which form, and behind which margin.

use super::input::LineEnd;
use super::lines::{InputLines, own_text};
use super::margin::Margin;
use super::noise;
use super::signs::{self, COMPILE_FAILURE, RULE, StateLabel, heading, indent};
use crate::salt::{Jid, KEY_SEPARATOR};

/// How far into a line a return may start.
const LONGEST_LEAD: usize = 1024;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum OutputForm {
    /// A document that starts this far into the line, after the tag of an event or after none.
    Json {
        column: usize,
        tag: Option<String>,
    },
    /// The entries of a document whose start is missing.
    JsonTail,
    Yaml,
    /// The highstate outputter's states and summary.
    States,
    /// The highstate outputter's "Data failed to compile".
    Errors,
    /// A line for each state, with its key and comment.
    StateLines,
    /// The nested outputter.
    Nested,
}

pub(super) struct Opening {
    pub form: OutputForm,
    pub margin: Margin,
    /// What the first line names, if it is a heading.
    pub minion: Option<String>,
    /// Only Salt prints such lines, so they also end whatever stands before them.
    pub is_sure: bool,
}

impl Opening {
    fn new(form: OutputForm, margin: Margin, is_sure: bool) -> Self {
        Self { form, margin, minion: None, is_sure }
    }
}

/// What starts on the next line, if anything does. It takes no line. `usual` is the margin of the last return.
pub(super) fn find(lines: &mut InputLines, usual: &Margin) -> Option<Opening> {
    let line = &lines.peek(0)?.text;
    // Some tools hand a whole return on as a single line, which is searched only for what it starts with.
    let first = line[..line.floor_char_boundary(16 * LONGEST_LEAD)].trim_ascii_end().to_owned();
    if first.is_empty() {
        return None;
    }
    if let Some(state) = signs::state_line(&first)
        && !first.contains("\": ")
        && !noise::is_logged(&first)
    {
        return Some(Opening::new(OutputForm::StateLines, Margin::new(&first[..state.column]), true));
    }
    let found = json(lines, &first)
        .or_else(|| headless(lines, &first, usual))
        .or_else(|| headed(lines, &first))
        .or_else(|| yaml_line(&first, usual))?;
    // Another tool's log level, such as `[INFO] `, may be the margin.
    let is_noise = noise::is_logged(&first) || noise::is_noise(found.margin.strip(&first).unwrap_or(&first));
    (found.is_sure || !is_noise).then_some(found)
}

fn json(lines: &mut InputLines, first: &str) -> Option<Opening> {
    let opens_map = |at: &usize| matches!(first[at + 1..].trim_ascii_start().bytes().next(), None | Some(b'"' | b'}'));
    let brace = first.match_indices('{').map(|(at, _)| at).find(opens_map);
    let column = brace.or_else(|| first.ends_with('[').then(|| first.len() - 1)).filter(|at| *at < LONGEST_LEAD)?;
    let column = first[..column].strip_suffix('[').map_or(column, str::len);
    let (before, body) = first.split_at(column);
    // In Python's own notation, which Salt's log lines use, `{}` is no document.
    if before.contains("{'") || before.ends_with(": ") && first.contains("': {'") || before.contains("': ") {
        return None;
    }
    if before.trim_ascii_end().ends_with("\":") {
        return json_tail(lines, first);
    }
    if let Some(tag) = event_tag(before, body) {
        let margin = Margin::new(before.rfind(tag).map_or("", |at| &before[..at]));
        return Some(Opening::new(OutputForm::Json { column, tag: Some(tag.to_owned()) }, margin, true));
    }
    let mut margin = Margin::new(before);
    let mut is_sure = body.contains(KEY_SEPARATOR) && !body.starts_with("{}");
    if body.len() > 2 || body == "{}" {
        // YAML has `web01: {}`, and prose may quote any JSON.
        let is_apart = before.ends_with([' ', '\t']) && !body.starts_with("{}") && signs::label(before).is_none();
        if !margin.is_blank() && !is_apart && !is_sure {
            return None;
        }
    } else {
        let is_inside = |(_, text): &(usize, String)| text.trim_ascii_start().starts_with(['"', '{', '}']);
        let mut second = lines.following(0, &margin).filter(is_inside);
        if second.is_none() && !margin.is_blank() {
            margin = Margin::default();
            second = Some(lines.following(0, &margin).filter(is_inside)?);
        }
        match second {
            Some((place, second)) if second.ends_with(['{', '[']) => {
                let third = lines.following(place, &margin).map(|(_, text)| text).unwrap_or_default();
                is_sure = second.contains(KEY_SEPARATOR) || third.contains(KEY_SEPARATOR) || signs::is_error(&third);
            }
            None if body == "[" => return None,
            _ => {}
        }
    }
    Some(Opening::new(OutputForm::Json { column, tag: None }, margin, is_sure))
}

/// What `salt-run state.event` prints before an event's data. A paste turns the tab after it into spaces.
fn event_tag<'a>(before: &'a str, body: &str) -> Option<&'a str> {
    let word = before.split_ascii_whitespace().next_back()?;
    // A time stamp or a line's number can end in a tab too.
    let is_margin = word.starts_with(|first: char| first.is_ascii_digit()) && !Jid::is_valid(word);
    if word.starts_with("salt/") && before.ends_with([' ', '\t']) {
        let field = before.trim_ascii().rsplit('\t').next()?;
        Some(&field[field.find("salt/")?..])
    } else if before.ends_with('\t') && !is_margin && (body.contains("\"_stamp\"") || before.trim_ascii() == word) {
        Some(word)
    } else {
        // The id of a minion, with which a tag may end, can hold a space.
        Some(before.trim_ascii()).filter(|tag| tag.starts_with("salt/") && before.ends_with('\t'))
    }
}

fn json_tail(lines: &mut InputLines, first: &str) -> Option<Opening> {
    let margin = Margin::new(&first[..first.find('"')?]);
    let is_state = |text: &str| text.contains(KEY_SEPARATOR) && text.ends_with('{');
    let is_whole = margin.is_blank() || lines.following(0, &margin).is_some();
    let has_states = is_state(first) || first.ends_with('{') && is_state(&lines.following(0, &margin)?.1);
    (is_whole && has_states).then(|| Opening::new(OutputForm::JsonTail, margin, false))
}

/// Holds the first line against each of the next few, for the lines between may be blank or other programs'.
fn with_second<T>(
    lines: &mut InputLines,
    first: &str,
    mut judge: impl FnMut(&mut InputLines, usize, Margin, &str, &str) -> Option<T>,
) -> Option<T> {
    let mut place = 1;
    while lines.is_near(place, 0) {
        let line = lines.seen(place);
        let line = line[..line.floor_char_boundary(2 * LONGEST_LEAD)].trim_ascii_end().to_owned();
        let (margin, head, second) = Margin::shared(first, &line);
        let is_next = (1..place).all(|between| own_text(lines.seen(between), &margin).is_none());
        if is_next && own_text(&line, &margin).is_some() {
            let found = judge(lines, place, margin, head, second);
            if found.is_some() || !first.trim_ascii().contains([' ', '\t']) {
                return found;
            }
        }
        place += 1;
    }
    None
}

/// Text whose minion's line is missing.
fn headless(lines: &mut InputLines, first: &str, usual: &Margin) -> Option<Opening> {
    let states = |margin| Some(Opening::new(OutputForm::States, margin, true));
    if let Some(before) = first.strip_suffix(COMPILE_FAILURE) {
        return Some(Opening::new(OutputForm::Errors, Margin::new(before).narrower(4), true));
    }
    if first.contains("ID: ") || first.contains("State: - ") {
        return with_second(lines, first, |_, _, margin, head, second| {
            // A paste often loses the indentation of its first line alone.
            let goes_on = matches!(signs::label(second.trim_ascii()), Some(StateLabel::Function | StateLabel::Name));
            if !goes_on || !signs::opens_state(head.trim_ascii()) {
                return None;
            }
            states(margin.wider(indent(second)).narrower(4))
        });
    }
    if let Some(at) = first.find("Summary").filter(|&at| signs::summary(&first[at..]).is_some()) {
        let margin = Margin::new(first[..at].strip_suffix("## ").unwrap_or(&first[..at]));
        return is_counted(lines, &margin).then(|| states(margin))?;
    }
    if let Some(at) = first.find("Succeeded: ") {
        let margin = Margin::new(&first[..at]);
        return lines.following(0, &margin)?.1.starts_with("Failed: ").then(|| states(margin))?;
    }
    let at = first.find("Name: ")?;
    if first.contains(" - Function: ") {
        return signs::terse(&first[at..]).and_then(|_| states(Margin::new(&first[..at]).narrower(2)));
    }
    let margins = [usual.clone(), Margin::default()];
    states(margins.into_iter().find(|margin| margin.strip(first).and_then(signs::terse).is_some())?)
}

/// Whether the summary on the next line goes on as a run's does. `salt --summary` prints another kind.
pub(super) fn is_counted(lines: &mut InputLines, margin: &Margin) -> bool {
    let mut next = lines.following(0, margin);
    if let Some((place, _)) = next.as_ref().filter(|(_, text)| signs::is_rule(text)) {
        next = lines.following(*place, margin);
    }
    next.is_some_and(|(_, text)| text.trim_ascii_start().starts_with("Succeeded:"))
}

/// A line such as `web01:`, with a return below it.
fn headed(lines: &mut InputLines, first: &str) -> Option<Opening> {
    heading(first)?;
    with_second(lines, first, |lines, place, margin, head, second| {
        let key = heading(head)?.trim_start_matches("## ");
        // A tool may put its label before the first line alone.
        let minion = key.rsplit(": ").next()?;
        // In the tail of a run, the last key of a state's changes stands above the next state.
        let could_be_minion = signs::label(head).is_none() && indent(head) < 8;
        let depth = indent(second);
        let body = second.trim_ascii();
        let is_word = !key.contains(' ') && indent(head) == 0;
        let found = |form, margin, is_sure| {
            Some(Opening { minion: Some(minion.to_owned()), ..Opening::new(form, margin, is_sure) })
        };
        if body == COMPILE_FAILURE {
            return found(OutputForm::Errors, margin.wider(depth.saturating_sub(4)), true);
        }
        if signs::is_rule(body) {
            let third = lines.following(place, &margin).map(|(_, text)| text).unwrap_or_default();
            return if signs::opens_state(signs::dedent(&third, depth)) && could_be_minion {
                found(OutputForm::States, margin.wider(depth), true)
            } else if body != RULE || indent(head) > 0 {
                None
            } else if depth == 4 {
                let is_sure = third.contains(KEY_SEPARATOR);
                if is_sure || key.split(' ').count() <= 2 { found(OutputForm::Nested, margin, is_sure) } else { None }
            } else if depth == 0 && is_word && could_be_minion {
                found(OutputForm::States, margin, false)
            } else {
                None
            };
        }
        let is_state = signs::opens_state(second) && {
            let third = lines.following(place, &margin).map(|(_, text)| text).unwrap_or_default();
            matches!(signs::label(&third), Some(StateLabel::Function | StateLabel::Name))
        };
        let is_terse = signs::terse(second).is_some() && depth <= 10 || second.starts_with("  Name: ") && is_word;
        if is_state || is_terse || second == "Warnings:" && is_word || signs::summary(second).is_some() && depth == 0 {
            let is_sure = is_state || signs::terse(second).is_some() || body.starts_with("Summary for ");
            return if could_be_minion { found(OutputForm::States, margin, is_sure) } else { None };
        }
        let is_state_key = body.contains(KEY_SEPARATOR) && !body.starts_with(['{', '[']) && !body.ends_with('{');
        let is_short = key.split(' ').count() <= 2 && !key.starts_with('"');
        let is_sure = is_state_key || body.starts_with(signs::SILENCE) || is_short && signs::is_error(body);
        let is_sure = is_sure && signs::label(head).is_none();
        let could_be_id = is_short && !key.contains(':') && !key.starts_with(char::is_uppercase);
        let is_plausible = indent(head) == 0 && (is_word || is_sure || could_be_id || key.contains(KEY_SEPARATOR));
        if !is_plausible {
            None
        } else if depth == 4 && !is_state_key && !key.contains(KEY_SEPARATOR) {
            found(OutputForm::Nested, margin, is_sure)
        } else if depth > 0 || body.starts_with("- ") {
            found(OutputForm::Yaml, margin, is_sure)
        } else {
            None
        }
    })
}

/// YAML that starts with its value on the same line, such as `web01: {}`, or in Python's own notation.
fn yaml_line(first: &str, usual: &Margin) -> Option<Opening> {
    let yaml = |margin, is_sure| Some(Opening::new(OutputForm::Yaml, margin, is_sure));
    let is_error = |value: &str| {
        let value = value.trim_start_matches(['\'', '"']);
        let starts = [signs::SILENCE, "The minion function caused", "Passed invalid arguments", "ERROR executing"];
        starts.iter().any(|start| value.starts_with(start))
            || value.starts_with("TypeError encountered executing ")
            || value.ends_with("'' is not available.'")
    };
    let lead = &first[..first.floor_char_boundary(LONGEST_LEAD)];
    let mut colons = lead.match_indices(": ").map(|(at, _)| at).take(4);
    if let Some(at) = colons.find(|&at| is_error(&first[at + 2..])) {
        let start = first[..at].rfind([' ', '\t']).map_or(0, |space| space + 1);
        let is_label = signs::label(&first[start..]).is_some() || noise::is_noise(&first[start..]);
        if is_label || noise::is_logged(first) {
            return None;
        }
        return yaml(Margin::new(&first[..start]), true);
    }
    let margin = if usual.strip(first).is_some() { usual.clone() } else { Margin::default() };
    let text = margin.strip(first).filter(|text| !noise::is_noise(text))?;
    if text.starts_with('{') && text.contains(KEY_SEPARATOR) {
        return yaml(margin, true);
    }
    let (key, value) = text.split_once(": ")?;
    let is_stray = signs::is_salt_like(text) && !value.starts_with(['{', '[']);
    if key.is_empty() || key.contains([' ', '\t', '"']) || is_stray {
        return None;
    }
    yaml(margin, false)
}

/// Whether the input ends, with no line break, in what could be the start of a minion's id.
pub(super) fn is_cut_id(text: &str, end: LineEnd) -> bool {
    end == LineEnd::Input
        && !text.is_empty()
        && text.chars().all(|letter| letter.is_alphanumeric() || "-._".contains(letter))
}
