//! Takes one minion's highstate text out of a log: finds where it ends, whose it is and whether it is whole.

use super::collector::{Collector, UNNAMED};
use super::doubt;
use super::error::SavedError;
use super::failure_lines::FailureLines;
use super::held::HeldLines;
use super::highstate::{self, HighstateParser, PrintedRun};
use super::lines::{InputLines, Passage};
use super::nested;
use super::opening::{self, Opening, OutputForm};
use super::signs::{self, LABEL_END, StateLabel, VALUE_COLUMN, indent, is_blank};
use crate::salt::{MinionId, Return};

/// After this many lines in a row that are no part of a state or an error, the return has ended. A state's name can
/// be a whole script.
const MOST_LOOSE_LINES: usize = 5000;
const SUMMARY_LINES: [&str; 6] = ["Succeeded:", "Failed:", "Not Run:", "Warnings:", "Success %:", "Failure %:"];

/// `headings` are those that stood, since the last return, above lines that could not be read.
pub(super) fn read_states(
    lines: &mut InputLines,
    opening: Opening,
    headings: &[String],
    parser: &mut HighstateParser,
    found: &mut Collector,
) -> Result<(), SavedError> {
    let mut passage = Passage::new(lines, opening.margin);
    let first = passage.last;
    if opening.minion.is_some() {
        passage.take(0);
    }
    let held = states(&mut passage, &mut found.failure_lines);
    let last = passage.last;
    let held: Vec<&str> = held.iter().collect();
    let PrintedRun { mut states, summary, is_whole_page } = parser.run(&held)?;
    // A sentence that ends in a colon can stand above pasted states too.
    let heading =
        opening.minion.filter(|minion| summary.is_some() || minion.split(' ').count() <= 2 && !doubt::is_field(minion));
    let Some(summary) = summary else {
        let is_bare = held.iter().all(|line| is_blank(line) || signs::is_rule(line));
        match &heading {
            Some(minion) if is_bare => found.silent(minion),
            Some(minion) => found.states(minion, nested::map(&states), !is_whole_page),
            None => found.unnamed_states(states, !is_whole_page),
        }
        if !is_whole_page && (!is_bare || passage.is_at_end()) {
            let whose = heading.map(|minion| format!(" of {minion}")).unwrap_or_default();
            found.damage.cut(format!("the states{whose} in lines {first} to {last} have no summary"));
        }
        return Ok(());
    };
    let shows_all = states.len() == summary.succeeded.saturating_add(summary.failed);
    let minion = summary.minion.as_deref().or(heading.as_deref()).unwrap_or(UNNAMED);
    match heading.as_deref() {
        Some(heading) if heading == minion || shows_all => {}
        Some(heading) if !heading.contains(' ') => {
            found.damage.cut(format!("lines {first} to {last} start as {heading} and end as {minion}"));
            found.states(heading, nested::map(&std::mem::take(&mut states)), true);
        }
        // A format of the operator's own, in `state_tabular`, stands between the two.
        _ if headings.iter().any(|heading| heading == minion) => found.damage.account_for_recent(),
        _ if shows_all => {}
        _ => {
            found.damage.account_for_recent();
            found.damage.cut(format!("the start of the return of {minion} is missing before line {first}"));
        }
    }
    if !summary.is_whole {
        found.damage.cut(format!("the summary of {minion} ends at line {last}, before its total"));
    }
    parser.add_hidden(&mut states, &summary)?;
    found.states(minion, nested::map(&states), !summary.is_whole);
    Ok(())
}

/// Where among the states the last line stood.
#[derive(Default)]
struct Position {
    /// How many lines in a row have been no part of a state.
    loose: usize,
    has_lost_alignment: bool,
    in_summary: bool,
    last_label: Option<StateLabel>,
}

impl Position {
    /// Moves past a line that is plainly a part of the states, and tells whether it is one.
    fn passes(&mut self, text: &str) -> bool {
        if self.in_summary {
            return is_blank(text) || signs::is_rule(text);
        }
        if let Some(field) = signs::labelled(text) {
            if field.label == StateLabel::Function {
                self.has_lost_alignment = field.colon != LABEL_END;
            }
            self.last_label = Some(field.label);
        } else if indent(text) >= VALUE_COLUMN && self.loose == 0 || is_blank(text) || signs::is_rule(text) {
            return true;
        } else if !signs::opens_terse(text) {
            return false;
        }
        self.loose = 0;
        true
    }
}

/// The lines up to the end of the summary, or up to the next return.
fn states(passage: &mut Passage, failure_lines: &mut FailureLines) -> HeldLines {
    let mut held = HeldLines::default();
    let mut position = Position::default();
    loop {
        passage.take_arrived(|text, _| {
            let passes = position.passes(text);
            if passes {
                held.push(text);
            }
            passes
        });
        let Some(margin) = passage.advance() else { break };
        let text = passage.text(margin);
        if position.passes(text) {
        } else if position.in_summary {
            if text.trim_ascii_start().starts_with("Total") {
                held.push(&passage.take(margin));
                break;
            }
            if !SUMMARY_LINES.iter().any(|start| text.trim_ascii_start().starts_with(start)) {
                break;
            }
        } else if held.len() == 0 && text.starts_with("Succeeded:") {
            position.in_summary = true;
        } else if signs::summary(text).is_some() {
            let margin = passage.margin.clone();
            position.in_summary = opening::is_counted(passage.lines, &margin);
        } else {
            position.loose += 1;
            let is_aligned = !position.has_lost_alignment;
            let is_bare = held.len() < 3 && held.iter().all(|line| is_blank(line) || signs::is_rule(line));
            let usual = passage.margin.clone();
            // With the indentation gone, the last key of a state's changes looks like the heading of the next state.
            let is_of_changes =
                |next: &Opening| next.form == OutputForm::Nested && next.minion.as_deref().is_some_and(doubt::is_field);
            let ends = |next: Opening| {
                is_bare || next.is_sure && !is_of_changes(&next) && (is_aligned || next.form != OutputForm::States)
            };
            let has_ended = held.len() > 0 && opening::find(passage.lines, &usual).is_some_and(ends);
            if has_ended || position.loose > MOST_LOOSE_LINES {
                break;
            }
            // Only an id or a name goes on in the first column, so this is another program's line.
            if is_aligned && position.last_label > Some(StateLabel::Name) && indent(passage.text(margin)) == 0 {
                let number = passage.lines.peek(0).map_or(0, |line| line.number);
                failure_lines.see(number, passage.text(margin));
            }
        }
        held.push(&passage.take(margin));
    }
    held
}

/// Reads "Data failed to compile" and the errors below it.
pub(super) fn read_errors(lines: &mut InputLines, opening: Opening, found: &mut Collector) {
    let mut passage = Passage::new(lines, opening.margin.clone());
    passage.take(0);
    if opening.minion.is_some() {
        while passage.advance().is_some_and(|margin| is_blank(&passage.take(margin))) {}
    }
    let minion = opening.minion.as_deref().unwrap_or(UNNAMED);
    let mut held = Vec::<String>::new();
    let mut in_quote = false;
    let mut drafted = 0;
    // How many of the lines are surely the errors'. What follows in the first column may be the rest of the log.
    let mut own = 0;
    let mut loose = Vec::new();
    let mut in_traceback = false;
    let errors = |held: &[String]| highstate::errors(&held.iter().map(String::as_str).collect::<Vec<_>>());
    loop {
        if passage.lines.is_drained() && own > 2 * drafted {
            drafted = own;
            found.draft(Return::new(MinionId::new(minion), errors(&held[..own])));
        }
        let Some(margin) = passage.advance() else { break };
        if held.len() - own >= MOST_LOOSE_LINES {
            break;
        }
        // The template that an error quotes, between two `---`, has lines that look like minion ids.
        let text = passage.text(margin).trim_ascii_end();
        let is_quote_mark = text == "---";
        let is_indented = indent(text) > 0;
        let is_filler = is_blank(text) || signs::is_rule(text);
        let is_first = own == 0 && !is_filler;
        let is_stray = !in_quote && !is_first && signs::is_salt_like(text) && !is_indented;
        let ends = |next: Opening| {
            let is_json = matches!(next.form, OutputForm::Json { .. });
            let is_run = next.form != OutputForm::Yaml && next.form != OutputForm::Nested;
            next.is_sure && (is_run || !in_quote && !is_first)
                || !in_quote && !is_indented && (is_json || next.form != OutputForm::Yaml)
        };
        if is_stray || !is_filler && opening::find(passage.lines, &opening.margin).is_some_and(ends) {
            break;
        }
        loose.extend(passage.lines.peek(0).cloned());
        let text = passage.take(margin);
        in_quote ^= is_quote_mark;
        // A traceback ends with its exception, in the first column.
        let ends_traceback = in_traceback && !is_indented && !is_filler;
        in_traceback = in_traceback && !ends_traceback || text.contains("Traceback (most recent");
        // A pillar's own error starts in the first column, below the line that announces it.
        let is_announced = !is_filler && held.len() == own && held.last().is_some_and(|last| last.ends_with("error:"));
        held.push(text);
        if is_indented && !is_filler || is_quote_mark || is_first || ends_traceback || is_announced {
            own = held.len();
            loose.clear();
        }
    }
    for line in loose.into_iter().rev() {
        passage.lines.put_back(line);
    }
    found.states(minion, errors(&held[..own]), false);
}
