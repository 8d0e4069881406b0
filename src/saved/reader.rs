//! Goes through the inputs line by line, and hands each return that starts to the reader of its form.

use std::io::Cursor;
use std::path::Path;

use super::collector::{Collector, SavedEnd, SavedItem};
use super::doubt::{Company, OutputLayout};
use super::error::{HOW_TO_SAVE, SavedError};
use super::highstate::HighstateParser;
use super::input::{LineEnd, SavedInput};
use super::lines::{InputLine, InputLines};
use super::margin::Margin;
use super::opening::{self, Opening, OutputForm};
use super::{indented, json, noise, signs, state_lines, text};
use crate::data;
use crate::salt::{Data, Event, JobRecord, MinionId, Return};

const LOG_ENDINGS: [&str; 6] = [".log", ".txt", ".out", ".json", ".yaml", ".yml"];
const MOST_HEADINGS: usize = 16;
const QUOTED_LETTERS: usize = 60;

/// Reads the inputs as one run, and gives `sink` each return as soon as it is whole.
///
/// `names` has one name for each input. The inputs are opened one at a time, as there may be one for every host.
pub fn read(
    names: &[String],
    inputs: impl Iterator<Item = Result<SavedInput, SavedError>>,
    max_depth: usize,
    sink: &mut dyn FnMut(SavedItem),
) -> Result<SavedEnd, SavedError> {
    let mut found = Collector::new(sink);
    let mut hosts = if names.len() > 1 { host_names(names) } else { Vec::new() }.into_iter();
    for input in inputs {
        let input = input?;
        let name = input.name.clone();
        let named = |error: SavedError| if name.is_empty() { error } else { SavedError(format!("{name}: {error}")) };
        found.begin_input(hosts.next());
        let first_line = LogReader::new(input, max_depth).read(&mut found).map_err(named)?;
        let name_among_several = if names.len() > 1 { Some(&*name) } else { None };
        found.end_input(&first_line, name_among_several).map_err(named)?;
    }
    Ok(found.finish())
}

/// All that one input holds.
#[derive(Debug, Default)]
pub struct ParsedOutput {
    /// `job.minions` holds all that the input names, so one without a return is silent.
    pub record: JobRecord,
    /// Further returns of minions that have one in `record`.
    pub repeats: Vec<Return>,
    pub silent: Vec<MinionId>,
    pub events: Vec<Event>,
    /// What is missing or could not be read, for people.
    pub cut: Option<String>,
    /// As in [`SavedEnd`].
    pub failure_line: Option<String>,
    pub notes: Vec<String>,
}

/// [`read`], for a text that is in memory and small enough to keep.
pub fn parse(bytes: &[u8], max_depth: usize) -> Result<ParsedOutput, SavedError> {
    let input = SavedInput::new("", Cursor::new(bytes.to_vec()), u64::MAX);
    let mut saved = ParsedOutput::default();
    let end = read(&[String::new()], [input].into_iter(), max_depth, &mut |item| match item {
        SavedItem::Job(_) => {}
        SavedItem::Return(answer) => saved.record.returns.push(answer),
        SavedItem::Repeat(answer) => saved.repeats.push(answer),
        SavedItem::Event(event) => saved.events.push(event),
    })?;
    saved.record.job = end.job.unwrap_or_default();
    Ok(ParsedOutput {
        cut: Some(end.damage.join(" ")).filter(|cut| !cut.is_empty()),
        failure_line: end.failure_line,
        notes: end.notes,
        silent: end.silent,
        ..saved
    })
}

/// What each file's `local` is called: the file's name, or its whole path where two files have one name.
fn host_names(paths: &[String]) -> Vec<String> {
    let short = |path: &String| {
        let name = Path::new(path).file_name().map_or_else(|| path.clone(), |name| name.to_string_lossy().into_owned());
        let stem = LOG_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).filter(|stem| !stem.is_empty());
        stem.unwrap_or(&name).to_owned()
    };
    let mut uses = foldhash::HashMap::<String, usize>::default();
    for path in paths.iter() {
        *uses.entry(short(path)).or_default() += 1;
    }
    paths.iter().map(|path| Some(short(path)).filter(|name| uses[name] == 1).unwrap_or_else(|| path.clone())).collect()
}

struct LogReader {
    lines: InputLines,
    parser: HighstateParser,
    /// The margin of the last return.
    usual: Margin,
    /// Only noise and blank lines have come since that return.
    is_after_return: bool,
    /// The headings since then.
    headings: Vec<String>,
    /// The last line of that return.
    end_of_return: usize,
}

impl LogReader {
    fn new(input: SavedInput, max_depth: usize) -> Self {
        let lines = InputLines::new(input);
        let parser = HighstateParser::new(max_depth);
        Self { lines, parser, usual: Margin::default(), is_after_return: false, headings: Vec::new(), end_of_return: 0 }
    }

    /// Gives a few words on what the input starts with.
    fn read(mut self, found: &mut Collector) -> Result<String, SavedError> {
        let mut first = None;
        while let Some(line) = self.lines.peek(0) {
            let number = line.number;
            if first.is_none() && !signs::is_blank(&line.text) {
                first = Some((number, line.text.trim().chars().take(QUOTED_LETTERS).collect::<String>()));
            }
            match opening::find(&mut self.lines, &self.usual) {
                Some(opening) => self.read_return(opening, number, found)?,
                None => {
                    if let Some(line) = self.lines.take() {
                        self.pass_over(&line, found);
                    }
                }
            }
        }
        self.lines.input.take_failure()?;
        let (number, first) = first.ok_or_else(|| SavedError(format!("the input is empty; {HOW_TO_SAVE}")))?;
        if let Some(line) = self.lines.zeroed {
            found.damage.cut(format!("line {line} holds a block of zero bytes, where returns may have been"));
        }
        if found.is_listing && found.job.call.is_some() {
            found.damage.cut("the job's listing ends before its target".to_owned());
        }
        Ok(format!("line {number} of {} starts with {first:?}", self.lines.count))
    }

    fn read_return(&mut self, opening: Opening, line: usize, found: &mut Collector) -> Result<(), SavedError> {
        let margin = opening.margin.clone();
        let minion = opening.minion.clone();
        let passed = found.passed;
        let is_json = matches!(opening.form, OutputForm::Json { .. } | OutputForm::JsonTail);
        let layout = OutputLayout { is_json, is_yaml: opening.form == OutputForm::Yaml, margin: margin.outline() };
        found.begin_passage(layout, line);
        self.lines.is_unsure = !opening.is_sure && !is_json;
        let lines = &mut self.lines;
        let max_depth = self.parser.max_depth;
        match opening.form {
            OutputForm::Json { .. } | OutputForm::JsonTail => json::read(lines, opening, max_depth, found)?,
            OutputForm::Yaml | OutputForm::Nested => indented::read(lines, opening, max_depth, found)?,
            OutputForm::States => text::read_states(lines, opening, &self.headings, &mut self.parser, found)?,
            OutputForm::Errors => text::read_errors(lines, opening, found),
            OutputForm::StateLines => state_lines::read(lines, opening, found),
        }
        let failure = self.lines.failure.take();
        self.is_after_return = found.knows_layout();
        if found.passed > passed {
            found.damage.settle();
            found.failure_lines.end_of_return();
            self.end_of_return = self.lines.last_taken;
            self.headings.clear();
            // The returns of a listing are indented, and the keys after them are not.
            self.usual = if found.is_listing { margin.narrower(2) } else { margin };
        } else {
            self.remember(minion);
            // The answer of a known function is judged by its exit code, whatever it says.
            if let Some((number, text)) = failure
                && !found.is_listing
            {
                found.failure_lines.see(number, &text);
            }
        }
        Ok(())
    }

    fn remember(&mut self, heading: Option<String>) {
        self.headings.extend(heading);
        if self.headings.len() > MOST_HEADINGS {
            self.headings.remove(0);
        }
    }

    /// Deals with a line that starts no return.
    fn pass_over(&mut self, line: &InputLine, found: &mut Collector) {
        let text = self.usual.strip(&line.text).unwrap_or(&line.text).trim_ascii_end();
        let is_logged = noise::is_logged(&line.text);
        if !is_logged {
            found.banner(text);
        }
        if text.starts_with("Total run time:") {
            found.failure_lines.end_of_return();
        } else if !is_logged || line.number > self.end_of_return {
            found.failure_lines.see(line.number, text);
        }
        if signs::is_blank(text) || is_logged || noise::is_noise(text) && !text.contains(" Result: ") {
            return;
        }
        let is_after_return = std::mem::replace(&mut self.is_after_return, text.starts_with("Total run time:"));
        let heading = signs::heading(text);
        self.remember(heading.and_then(|key| key.rsplit(' ').next()).map(str::to_owned));
        let is_cut_time = line.end == LineEnd::Input && "Total run time:".starts_with(text.get(..15).unwrap_or(text));
        if signs::is_salt_like(text) || text.starts_with("salt/job/") {
            found.damage.unread(line.number..=line.number, None);
        } else if text == "}" && self.usual.strip(&line.text).is_some() {
            let layout = OutputLayout { is_json: true, is_yaml: false, margin: self.usual.outline() };
            found.begin_passage(layout, line.number);
            found.cut_if_salts(
                format!("the start of the JSON document that ends at line {} is missing", line.number),
                false,
            );
        } else if !is_after_return {
        } else if opening::is_cut_id(text, line.end) || is_cut_time && !text.ends_with(" ms") && !text.ends_with(" s") {
            found.damage.cut(format!("it ends at line {}, in the middle of a return", line.number));
        } else if let Some(minion) = heading.filter(|key| !key.contains(' ') && signs::indent(text) == 0) {
            found.begin_passage(OutputLayout { margin: self.usual.outline(), ..OutputLayout::default() }, line.number);
            self.bare_heading(minion, found);
        }
    }

    /// A minion's line with nothing below it, straight after another's return.
    fn bare_heading(&mut self, minion: &str, found: &mut Collector) {
        let next = self.lines.following(0, &self.usual).map(|(_, text)| text);
        let first = self.lines.peek(0).map(|line| line.text.clone()).unwrap_or_default();
        let first = self.usual.strip(&first).unwrap_or_default();
        if next.is_none() && first.chars().all(|letter| letter == '-' || letter == ' ') {
            found.damage.cut(format!("it ends before the return of {minion}"));
            found.states(minion, data!({}), true);
        } else if signs::heading(first).is_some() && signs::indent(first) == 0 {
            // The nested outputter prints nothing for an empty text.
            found.answer(Return::new(MinionId::new(minion), Data::of("")), Company::Alone);
            self.is_after_return = true;
        }
    }
}
