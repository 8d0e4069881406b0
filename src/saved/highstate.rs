//! The lines that Salt's highstate outputter printed for one minion, turned back into its return.

use std::borrow::Cow;

use super::error::SavedError;
use super::nested;
use super::signs::{self, COMPILE_FAILURE, StateLabel, VALUE_COLUMN, dedent, heading, indent, is_blank};
use super::state_block::{self, StateBlock};
use crate::data;
use crate::salt::json::pack::Packer;
use crate::salt::{Data, KEY_SEPARATOR, Malformed, Value, yaml};

const NOT_SHOWN: &str = "not shown in this output";
/// How many states the summaries may count without showing them: this many, and this many more for each line.
const MOST_HIDDEN: usize = 100_000;
const MOST_HIDDEN_PER_LINE: usize = 100;

pub(super) type Keyed = Vec<(String, Data)>;

/// The numbers under "Summary for".
pub(super) struct PrintedSummary {
    pub minion: Option<String>,
    pub succeeded: usize,
    pub failed: usize,
    changed: usize,
    /// It goes on to the total, so its numbers have all their digits.
    pub is_whole: bool,
}

pub(super) struct PrintedRun {
    pub states: Keyed,
    pub summary: Option<PrintedSummary>,
    /// Uyuni's page has no summary, so it is whole if each of its states is.
    pub is_whole_page: bool,
}

pub(super) struct HighstateParser {
    pub max_depth: usize,
    hidden_left: usize,
    /// Each state is written here first, which spares growing a buffer for it.
    scratch: Packer,
}

impl HighstateParser {
    pub fn new(max_depth: usize) -> Self {
        Self { max_depth, hidden_left: MOST_HIDDEN, scratch: Packer::default() }
    }

    pub fn run(&mut self, lines: &[&str]) -> Result<PrintedRun, SavedError> {
        self.hidden_left = self.hidden_left.saturating_add(MOST_HIDDEN_PER_LINE * lines.len());
        self.run_within(lines, self.max_depth)
    }

    fn run_within(&mut self, lines: &[&str], levels: usize) -> Result<PrintedRun, SavedError> {
        let (lines, summary) = split_summary(lines);
        let mut states = Vec::new();
        let mut at = 0;
        let mut is_whole_page = true;
        while at < lines.len() {
            let rest = &lines[at..];
            if state_block::starts(rest) {
                let block = StateBlock::read(rest);
                let state = self.full_state(&block, levels)?;
                is_whole_page &= state.is_some() && block.field(StateLabel::Changed).is_some();
                states.extend(state);
                at += block.length;
            } else if signs::is_rule(rest[0]) {
                at += 1;
            } else if signs::opens_terse(rest[0]) {
                let is_last = |at: &usize| {
                    rest[*at].contains(" - Result: ") || rest.get(at + 1).is_none_or(|next| signs::opens_terse(next))
                };
                let length =
                    if signs::terse(rest[0]).is_some() { 0 } else { (0..rest.len()).find(is_last).unwrap_or(0) } + 1;
                states.extend(terse_state(&rest[..length].join("\n")));
                at += length;
                is_whole_page = false;
            } else {
                is_whole_page = is_whole_page && !signs::is_salt_like(rest[0]);
                at += 1;
            }
        }
        Ok(PrintedRun { is_whole_page: is_whole_page && !states.is_empty(), states, summary })
    }

    fn full_state(&mut self, block: &StateBlock, levels: usize) -> Result<Option<(String, Data)>, SavedError> {
        let changes = block.field(StateLabel::Changes).or(block.field(StateLabel::Changed));
        let comment = block.text(StateLabel::Comment);
        // A result with nothing after it may be cut in the middle of its word.
        let result = if comment.is_some() || changes.is_some() { block.word(StateLabel::Result) } else { None };
        let name = block.text(StateLabel::Name);
        let id = block.text(StateLabel::Id).or_else(|| name.clone());
        let (Some(id), Some(function), Some(result)) = (id, block.word(StateLabel::Function), result) else {
            return Ok(None);
        };
        let function = match block.word(StateLabel::State) {
            Some(module) => format!("{}.{function}", module.trim_start_matches(['-', ' '])).into(),
            None => Cow::Borrowed(function),
        };
        let changes = match changes {
            None | Some(("", [])) => Data::EMPTY_MAP,
            Some(("", below)) => self.changes(below, &function, levels)?,
            // Uyuni and early releases print what is nearly YAML, from the label's own line on.
            Some((first, below)) => {
                let column = below.iter().find(|line| !is_blank(line)).map_or(0, |line| indent(line));
                let column = if block.is_aligned { VALUE_COLUMN } else { column };
                let text = format!("{first}\n{}", nested::text(below, column));
                let (mut documents, error) = yaml::parse_all(&text, levels);
                let map = documents.pop().filter(|data| error.is_none() && data.value().is_map());
                map.unwrap_or_else(|| Data::of(text.trim_end()))
            }
        };
        let name = name.unwrap_or_else(|| id.clone());
        let out = &mut self.scratch;
        out.truncate(0);
        let head = out.open();
        let texts = [
            ("__id__", Some(&*id)),
            ("__sls__", block.word(StateLabel::Sls)),
            ("name", Some(&*name)),
            ("comment", comment.as_deref()),
            ("start_time", block.word(StateLabel::Started)),
            ("duration", block.word(StateLabel::Duration)),
        ];
        out.text(b"result");
        match result {
            "True" | "true" => out.flag(true),
            "False" | "false" => out.flag(false),
            "None" | "null" => out.null(),
            other => out.raw(nested::scalar(other).bytes()),
        }
        for (key, text) in texts {
            out.text(key.as_bytes());
            match text {
                Some(text) => out.text(text.as_bytes()),
                None => out.null(),
            }
        }
        out.text(b"warnings");
        match block.text(StateLabel::Warnings) {
            Some(warning) => out.raw(Data::of(&[warning]).bytes()),
            None => out.null(),
        }
        out.text(b"changes");
        out.raw(changes.bytes());
        out.close_map(head, texts.len() + 3);
        Ok(Some((key(&function, &id, &name), Value::from_stored(out.since(head)).to_data())))
    }

    fn changes(&mut self, lines: &[&str], function: &str, levels: usize) -> Result<Data, SavedError> {
        let lines = &lines[lines.iter().position(|line| !is_blank(line)).unwrap_or(lines.len())..];
        let Some(column) = lines.first().map(|first| indent(first)) else { return Ok(Data::EMPTY_MAP) };
        if column < VALUE_COLUMN {
            return Ok(nested::flattened(lines));
        }
        let inner: Vec<&str> = lines.iter().map(|line| dedent(line, column)).collect();
        if heading(inner[0]).is_none() || !opens_run(&inner) && function != "salt.state" {
            return nested::value(lines, column, levels, self.max_depth);
        }
        // An orchestration prints its minions' own output here, and a runner that of the orchestration it ran.
        let too_deep = || SavedError(Malformed::TooDeep(self.max_depth).to_string());
        let minions = nested::map(&self.minions(&inner, levels.checked_sub(4).ok_or_else(too_deep)?)?);
        Ok(if function == "salt.runner" {
            let wrapped = Data::map([("data", minions.value()), ("outputter", Data::of("highstate").value())]);
            Data::map([("return", wrapped.value())])
        } else {
            Data::map([("ret", minions.value())])
        })
    }

    fn minions(&mut self, mut lines: &[&str], levels: usize) -> Result<Keyed, SavedError> {
        let mut minions = Vec::new();
        while let Some((first, rest)) = lines.split_first() {
            // The template that an error quotes, between two `---`, has lines that look like minion ids.
            let is_run = opens_run(lines);
            let mut in_quote = false;
            let is_errors = rest.first().is_some_and(|line| line.trim_ascii() == COMPILE_FAILURE);
            let is_next = |&at: &usize| {
                in_quote ^= is_errors && rest[at].trim_ascii_end() == "---";
                let is_after_run = !is_run || is_errors && !in_quote || lines[at].starts_with("Total");
                indent(rest[at]) == 0 && heading(rest[at]).is_some() && (is_after_run || opens_run(&rest[at..]))
            };
            let (own, others) = rest.split_at((0..rest.len()).find(is_next).unwrap_or(rest.len()));
            let value = if is_errors {
                errors(&own[1..])
            } else if is_run {
                let mut run = self.run_within(own, levels)?;
                if let Some(summary) = &run.summary {
                    self.add_hidden(&mut run.states, summary)?;
                }
                nested::map(&run.states)
            } else {
                nested::value(own, 4, levels, self.max_depth)?
            };
            minions.push((heading(first).unwrap_or(first).to_owned(), value));
            lines = others;
        }
        Ok(minions)
    }

    /// Adds the states that the summary counts, and that the output mode or a cut hid.
    pub fn add_hidden(&mut self, states: &mut Keyed, summary: &PrintedSummary) -> Result<(), SavedError> {
        let has_failed = |state: &Data| state.get("result").as_bool() == Some(false);
        let shown_failed = states.iter().filter(|(_, state)| has_failed(state)).count();
        let mut failed = summary.failed.saturating_sub(shown_failed);
        let mut good = summary.succeeded.saturating_sub(states.len() - shown_failed);
        let too_many = "the summaries count far more states than the text shows; save it with --out=json";
        let left = self.hidden_left.checked_sub(failed.saturating_add(good));
        self.hidden_left = left.ok_or_else(|| SavedError(too_many.to_owned()))?;
        // With `state_compress_ids`, a state called `name (3)` stands for three.
        for at in 0..if failed + good > 0 { states.len() } else { 0 } {
            let id = states[at].1.get("__id__").text();
            let count = id.strip_suffix(')').and_then(|id| id.rsplit_once(" (")?.1.parse::<usize>().ok());
            let missing = if has_failed(&states[at].1) { &mut failed } else { &mut good };
            let copies = count.unwrap_or(0).saturating_sub(1).min(*missing);
            *missing -= copies;
            let copy = states[at].clone();
            states.extend(std::iter::repeat_n(copy, copies));
        }
        let may_have_changed =
            |state: &Data| state.get("changes").is_truthy() || state.get("result").as_bool() != Some(true);
        let shown_changed = || states.iter().filter(|(_, state)| may_have_changed(state)).count();
        let changed = if good > 0 { summary.changed.saturating_sub(shown_changed()).min(good) } else { 0 };
        let hidden = [(failed, false, None), (changed, true, Some(NOT_SHOWN)), (good - changed, true, None)];
        for (count, result, changes) in hidden.into_iter().filter(|(count, ..)| *count > 0) {
            let comment = (!result).then(|| format!("A failure that is {NOT_SHOWN}"));
            let state = data!({"result": result, "changes": changes, "comment": comment});
            states.extend(std::iter::repeat_n((key(".", "(not shown)", ""), state), count));
        }
        Ok(())
    }
}

/// Whether the heading on the first line has states, a summary or errors below it.
fn opens_run(lines: &[&str]) -> bool {
    lines[1..].iter().take(2).find(|line| !is_blank(line)).is_some_and(|next| {
        indent(next) == 0 && (signs::is_rule(next) || signs::summary(next).is_some() || *next == "Warnings:")
            || next.trim_ascii() == COMPILE_FAILURE
            || signs::opens_state(next)
            || signs::opens_terse(next)
    })
}

/// The errors in the lines under "Data failed to compile".
pub(super) fn errors(lines: &[&str]) -> Data {
    let is_separator = |line: &str| line.trim_ascii() != "---" && indent(line) == 0 && signs::is_rule(line);
    let errors = lines.split(|line| is_separator(line)).map(|error| error.join("\n").trim().to_owned());
    let errors: Vec<String> = errors.filter(|error| !error.is_empty()).collect();
    if errors.is_empty() { Data::of(&[COMPILE_FAILURE]) } else { Data::of(&errors) }
}

fn split_summary<'a>(lines: &'a [&'a str]) -> (&'a [&'a str], Option<PrintedSummary>) {
    const MOST_SUMMARY_LINES: usize = 24;
    let from = lines.len().saturating_sub(MOST_SUMMARY_LINES);
    let count = |at: usize, label: &str| {
        let rest = Some(lines[at]).filter(|line| indent(line) < VALUE_COLUMN)?.trim_ascii().strip_prefix(label)?;
        number(rest)
    };
    let Some((counts, succeeded)) = (from..lines.len()).rev().find_map(|at| Some((at, count(at, "Succeeded:")?)))
    else {
        return (lines, None);
    };
    let title = (from..counts).rev().take(4).find_map(|at| Some((at, signs::summary(lines[at])?)));
    let summary = (counts..lines.len()).find_map(|at| count(at, "Failed:")).map(|failed| PrintedSummary {
        minion: title.and_then(|(_, minion)| minion).map(str::to_owned),
        succeeded,
        failed,
        changed: ["(changed=", " changed="].iter().find_map(|it| number(lines[counts].split_once(it)?.1)).unwrap_or(0),
        is_whole: lines[counts..].iter().any(|line| signs::is_total(line)),
    });
    (&lines[..title.map_or(counts, |(at, _)| at)], summary)
}

fn number(text: &str) -> Option<usize> {
    text.trim_ascii_start().split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

fn terse_state(text: &str) -> Option<(String, Data)> {
    let state = signs::terse(text)?;
    let fields = data!({
        "__id__": state.name, "name": state.name, "result": state.result,
        "changes": state.has_changes.then_some(NOT_SHOWN), "start_time": state.started, "duration": state.duration,
    });
    Some((key(state.function, state.name, state.name), fields))
}

fn key(function: &str, id: &str, name: &str) -> String {
    let (module, function) = function.rsplit_once('.').unwrap_or((function, ""));
    [module, id, name, function].join(KEY_SEPARATOR)
}
