//! `--out=yaml` and the nested outputter, in both of which a return is a key with indented lines below it.

use super::collector::Collector;
use super::error::SavedError;
use super::held::HeldLines;
use super::lines::{InputLines, Passage};
use super::opening::{self, Opening, OutputForm};
use super::signs::{self, RULE, heading, indent, is_blank};
use super::{halves, nested, shapes};
use crate::salt::{Data, KEY_SEPARATOR, MinionId, Return, Value, is_state_set, yaml};

/// The keys of a state's result that can have a list or a map below them.
const STATE_FIELDS: [&str; 5] = ["changes", "pchanges", "comment", "warnings", "name"];

/// The lines of one return, and their numbers.
#[derive(Default)]
struct Block {
    lines: HeldLines,
    numbers: Vec<usize>,
    /// The indentation of the first state's key.
    state_column: Option<usize>,
    /// A later key may refer to this one, so the two must be parsed together.
    has_anchor: bool,
    /// A state's key with a line break in it goes on in the first column.
    in_key: bool,
}

pub(super) fn read(
    lines: &mut InputLines,
    opening: Opening,
    max_depth: usize,
    found: &mut Collector,
) -> Result<(), SavedError> {
    let is_yaml = opening.form == OutputForm::Yaml;
    let mut passage = Passage::new(lines, opening.margin.clone());
    if found.is_listing && opening.minion.as_deref() == Some("Result") {
        // The returns in a job's listing are then read one by one, behind a wider margin.
        passage.take(0);
        if passage.advance().is_some_and(|margin| signs::is_rule(passage.text(margin))) {
            passage.take(0);
        }
        return Ok(());
    }
    let mut block = Block::default();
    let mut drafted = 0;
    let first = passage.lines.seen(0);
    let mut margin = Some(first.len() - opening.margin.strip(first).map_or(first.len(), str::len));
    while let Some(length) = margin {
        block.push(&passage.take(length), passage.last, is_yaml);
        passage.take_arrived(|text, number| {
            let goes_on = block.surely_goes_on(text, is_yaml);
            if goes_on {
                block.push(text, number, is_yaml);
            }
            goes_on
        });
        if passage.lines.is_drained() && block.lines.len() > 2 * drafted {
            drafted = block.lines.len();
            let entries = block.parse(&opening, max_depth).unwrap_or_default();
            for (minion, value) in entries.value().entries() {
                found.draft(Return::new(MinionId::new(minion.text()), entries.share(value)));
            }
        }
        margin = next_line(&mut passage, &block, is_yaml);
    }
    let is_last = passage.is_at_end();
    let first = block.numbers[0];
    let last = passage.last;
    let entries = match block.parse(&opening, max_depth) {
        Ok(entries) => entries,
        Err(error) if error.message.contains("limits.depth") => return Err(SavedError(error.to_string())),
        Err(error) => {
            let is_sure = opening.is_sure || block.lines.iter().any(signs::is_salt_like);
            if let Some(minion) = opening.minion.as_deref().filter(|key| is_sure && shapes::could_be_minion(key)) {
                found.states(minion, block.whole_states(max_depth), true);
            }
            if block.lines.line(0).contains("{'") && is_sure {
                let why = format!(
                    "line {first}: this is Python's notation, as from --out=raw, pprint or txt; use --out=json"
                );
                found.unread(first..=last, Some(why), true);
                return Ok(());
            }
            // A text that stops inside a key is invalid rather than unfinished, so the place tells more than the kind.
            if is_last && (error.cut || error.line >= last) && (is_sure || found.knows_layout()) {
                found.damage.cut(format!("it ends at line {last}, in the middle of a return"));
            } else if is_sure || block.lines.len() > 1 {
                found.unread(first..=last, Some(error.to_string()), is_sure);
            }
            return Ok(());
        }
    };
    let Some((key, value)) = entries.value().entries().last() else { return Ok(()) };
    let ends_in_key = block.lines.iter().next_back().is_some_and(|line| line.trim_ascii_end().ends_with(':'))
        && block.state_column.is_some();
    let is_cut = is_last && (is_yaml && ends_in_key || is_unfinished(value) || found.is_listing && value.is_map());
    if starts_with_state_key(block.lines.line(0)) && opening.margin.is_indented() {
        found.damage.cut(format!("the start of the return at line {first} is missing"));
    }
    if !is_yaml && value.is_map() && !value.is_truthy() && !found.is_listing {
        // `salt` prints these bare dashes for a job that a minion lost.
        found.silent(&key.text());
    } else {
        shapes::top_level(found, &entries, is_cut);
    }
    if is_cut {
        found.damage.cut(format!("it ends at line {last}, in the middle of a return"));
    }
    Ok(())
}

/// Moves to the next line of the block, if it has one.
fn next_line(passage: &mut Passage, block: &Block, is_yaml: bool) -> Option<usize> {
    loop {
        let margin = passage.advance()?;
        let text = passage.text(margin);
        let usual = passage.margin.clone();
        if block.surely_goes_on(text, is_yaml) {
            return Some(margin);
        }
        if is_below_key(text, is_yaml) {
            let is_next = opening::find(passage.lines, &usual).is_some_and(|next| block.yields_to(&next));
            return if is_next { None } else { Some(margin) };
        }
        let is_same_set = [text, block.lines.line(0)].iter().all(|line| starts_with_state_key(line));
        let is_key = text.split(' ').next().is_some_and(|word| word.ends_with(':')) || heading(text).is_some();
        if is_yaml && (is_same_set || text.starts_with(": ") || block.has_anchor && is_key) {
            return Some(margin);
        }
        // Another program's line may stand in the middle of the states.
        let is_midway = is_yaml && !is_key && block.state_column.is_some() && !text.starts_with(['{', '[', '-']);
        if !is_midway || passage.lines.following(0, &usual).is_none_or(|(_, next)| indent(&next) == 0) {
            return None;
        }
        passage.set_aside();
    }
}

fn is_below_key(text: &str, is_yaml: bool) -> bool {
    text.starts_with(' ') || is_yaml && (text.starts_with("- ") || text.trim_ascii_end() == "-")
}

impl Block {
    fn push(&mut self, text: &str, number: usize, is_yaml: bool) {
        if self.state_column.is_none() && text.contains(KEY_SEPARATOR) {
            self.state_column = Some(indent(text));
        }
        if is_yaml {
            self.has_anchor |= memchr::memchr(b'&', text.as_bytes()).is_some()
                && text.split_once(": ").is_some_and(|(_, value)| value.starts_with('&'));
        } else {
            let opens_key = text.contains(KEY_SEPARATOR) && starts_with_state_key(text.trim_ascii_start());
            self.in_key = (self.in_key || opens_key) && !text.trim_ascii_end().ends_with(':');
        }
        self.lines.push(text);
        self.numbers.push(number);
    }

    /// Whether the next line belongs to the block, whatever follows it.
    fn surely_goes_on(&self, text: &str, is_yaml: bool) -> bool {
        self.in_key || is_below_key(text, is_yaml) && !self.may_end_at(text, is_yaml) || is_blank(text)
    }

    /// Whether an indented line could start another run, which would be lost if it were read as a part of this one.
    fn may_end_at(&self, text: &str, is_yaml: bool) -> bool {
        let Some(column) = self.state_column else { return is_yaml || self.lines.line(1).trim_ascii() != RULE };
        let is_field = |key: &str| STATE_FIELDS.contains(&key) || key.contains(KEY_SEPARATOR) || key.starts_with(": ");
        let is_opening = || match text.trim_ascii_end().as_bytes().last() {
            Some(b':') => heading(text).is_some_and(|key| !is_field(key)),
            Some(b'{') => text.trim_ascii() == "{",
            _ => false,
        };
        let is_direct = || self.lines.line(1).contains(KEY_SEPARATOR);
        let is_outside_changes = || {
            let field = self.lines.iter().rfind(|line| !is_blank(line) && indent(line) <= 2 * column);
            indent(text) <= 2 * column || field.is_none_or(|field| !field.trim_ascii_end().ends_with("changes:"))
        };
        is_yaml && is_opening() && is_direct() && self.is_near_field(column) && is_outside_changes()
    }

    /// Bounds the search for the field that a line is in. A state's last fields have one line each.
    fn is_near_field(&self, column: usize) -> bool {
        self.lines.iter().rev().take(8).any(|line| !is_blank(line) && indent(line) <= 2 * column)
    }

    /// Salt's YAML wraps returns in keys such as `return`, so there only another form or a bare run ends a block.
    fn yields_to(&self, next: &Opening) -> bool {
        let is_indented_form = matches!(next.form, OutputForm::Yaml | OutputForm::Nested);
        next.is_sure && (!is_indented_form || self.state_column.is_some())
    }

    /// The block as a map from its keys to their values. An error has the line's number in the input.
    fn parse(&self, opening: &Opening, max_depth: usize) -> Result<Data, yaml::YamlError> {
        // With `--out-indent=4`, YAML differs from nested text only in having no rules.
        let has_rules = || self.state_column.is_none() || self.lines.iter().any(|line| line.trim_ascii() == RULE);
        if opening.form == OutputForm::Nested && has_rules() {
            let below: Vec<&str> = self.lines.iter().skip(1).skip_while(|line| is_blank(line)).collect();
            let too_deep = |error: SavedError| yaml::YamlError { line: self.numbers[0], message: error.0, cut: false };
            let value = nested::value(&below, 4, max_depth, max_depth).map_err(too_deep)?;
            return Ok(Data::map([(opening.minion.as_deref().unwrap_or_default(), value.value())]));
        }
        if let Some(entries) = self.state_column.and_then(|column| halves::parse(&self.lines, column, max_depth)) {
            return Ok(entries);
        }
        match yaml::parse_all(self.lines.text_from(0), max_depth) {
            (mut documents, None) => Ok(documents.pop().unwrap_or_default()),
            (_, Some(error)) => {
                let line = self.numbers.get(error.line.saturating_sub(1)).or(self.numbers.last()).copied().unwrap_or(1);
                Err(yaml::YamlError { line, ..error })
            }
        }
    }

    /// The states of broken YAML that stand before the damage.
    fn whole_states(&self, max_depth: usize) -> Data {
        let states = yaml::parse_all(self.lines.text_from(1), max_depth).0.pop().unwrap_or_default();
        shapes::whole_states(states.value())
    }
}

fn starts_with_state_key(text: &str) -> bool {
    !text.starts_with('{') && text.split(' ').next().is_some_and(|word| word.contains(KEY_SEPARATOR))
}

/// These forms have no closing mark, but the last state may lack what Salt prints last.
fn is_unfinished(states: Value) -> bool {
    let lacks = |state: Value, key: &str| state.find(key).is_none();
    let is_part = |(_, state): (Value, Value)| {
        lacks(state, "result")
            || state.get("result").raw_text().is_some()
            || lacks(state, "start_time") && !lacks(state, "duration")
    };
    let ends_in_key = states.as_str().is_some_and(|text| !text.contains(' ') && text.contains(KEY_SEPARATOR));
    ends_in_key || is_state_set(states) && states.entries().last().is_some_and(is_part)
}
