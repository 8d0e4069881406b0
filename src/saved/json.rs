//! JSON documents and event lines. The containers around the returns are walked here, so that each minion's return is
//! parsed and passed on by itself, also from the one large map that `salt --static` prints.

use super::collector::Collector;
use super::error::SavedError;
use super::input::LineEnd;
use super::lines::{InputLine, InputLines, Passage};
use super::opening::{Opening, OutputForm};
use super::{nested, shapes, signs};
use crate::salt::json::{JsonStop, PartialJson, Problem};
use crate::salt::{Data, Jid, KEY_SEPARATOR};

/// The most containers that lie around a minion's return.
const MOST_WRAPPINGS: usize = 4;

/// Why a document ends early.
struct Breakage {
    problem: Problem,
    column: usize,
}

struct JsonReader<'a, 'b, 'c> {
    passage: Passage<'a>,
    found: &'b mut Collector<'c>,
    max_depth: usize,
    /// The line being read, with its break, and how much of it has been.
    line: Option<InputLine>,
    at: usize,
    /// Nothing on the line has been taken as JSON.
    is_fresh: bool,
    /// What was whole of the value that a breakage is in.
    salvage: Option<Data>,
    /// The document has states, or parts of them.
    is_salts: bool,
}

pub(super) fn read(
    lines: &mut InputLines,
    opening: Opening,
    max_depth: usize,
    found: &mut Collector,
) -> Result<(), SavedError> {
    let Some(line) = lines.take() else { return Ok(()) };
    let first = line.number;
    let (at, tag) = match &opening.form {
        OutputForm::Json { column, tag } => (*column, tag.as_deref()),
        _ => (line.text.find('"').unwrap_or(0), None),
    };
    let is_event = tag.is_some() || line.text.get(at..).is_some_and(|rest| rest.starts_with("{\"tag\""));
    let passage = Passage::behind(lines, opening.margin.clone(), first);
    let salvage = None;
    let is_salts = opening.is_sure || is_event;
    let mut reader = JsonReader { passage, found, max_depth, line: None, at, is_fresh: false, salvage, is_salts };
    reader.start_line(line, at);
    let outcome = match tag {
        _ if opening.form == OutputForm::JsonTail => reader.tail(first),
        Some(tag) => reader.value(0).map(|data| reader.found.event(tag.as_bytes(), data)),
        None => reader.documents(),
    };
    let last = reader.passage.last;
    match outcome {
        Ok(()) => reader.put_back_rest(),
        Err(Breakage { problem: Problem::TooDeep(_), column }) => {
            return Err(SavedError(format!("line {last}, column {column}: {}", Problem::TooDeep(max_depth))));
        }
        Err(Breakage { problem: Problem::Cut, .. }) => {
            let is_salts = reader.is_salts;
            reader.found.cut_if_salts(format!("it ends at line {last}, in the middle of a JSON document"), is_salts);
        }
        Err(Breakage { problem, column }) => {
            let is_salts = reader.is_salts;
            reader.found.unread(first..=last, Some(format!("line {last}, column {column}: {problem}")), is_salts);
            // The line may be the start of something else.
            if reader.is_fresh
                && let Some(mut line) = reader.line.take()
            {
                line.text.truncate(line.text.trim_end_matches('\n').len());
                reader.passage.lines.put_back(line);
            }
        }
    }
    Ok(())
}

impl JsonReader<'_, '_, '_> {
    /// One document, and any that follow on the same line.
    fn documents(&mut self) -> Result<(), Breakage> {
        loop {
            let (rest, outcome) = self.container(0, true);
            if let Some(rest) = rest.filter(|rest| outcome.is_ok() || shapes::is_worth_salvaging(rest.value())) {
                shapes::document(self.found, &rest);
            }
            outcome?;
            let rest = self.rest();
            let gap = rest.iter().take_while(|byte| b" \t,".contains(byte)).count();
            if rest.get(gap) != Some(&b'{') {
                return Ok(());
            }
            self.at += gap;
        }
    }

    /// The minions or the states that are left of a document without its start.
    fn tail(&mut self, first: usize) -> Result<(), Breakage> {
        self.is_salts = true;
        self.found.damage.cut(format!("the start of the JSON document at line {first} is missing"));
        let mut held = Vec::new();
        let outcome = self.entries(1, false, &mut held);
        let (states, others): (Vec<_>, Vec<_>) = held.into_iter().partition(|(key, _)| key.contains(KEY_SEPARATOR));
        self.found.unnamed_states(states, true);
        shapes::document(self.found, &nested::map(&others));
        outcome
    }

    /// Reads a map or a list, passes on the returns in it, and gives what is left: None if those were all it had.
    fn container(&mut self, depth: usize, may_wrap: bool) -> (Option<Data>, Result<(), Breakage>) {
        let is_map = self.rest().first() == Some(&b'{');
        self.take_token();
        let mut held = Vec::new();
        let passed_before = self.found.passed;
        let outcome =
            if is_map { self.entries(depth + 1, may_wrap, &mut held) } else { self.items(depth + 1, &mut held) };
        let rest = if is_map { nested::map(&held) } else { Data::list(held.iter().map(|(_, item)| item.value())) };
        let is_all_passed_on = held.is_empty() && self.found.passed != passed_before;
        (if is_all_passed_on { None } else { Some(rest) }, outcome)
    }

    fn items(&mut self, depth: usize, held: &mut Vec<(String, Data)>) -> Result<(), Breakage> {
        let mut goes_on = !self.closes(b']')?;
        while goes_on {
            if self.token()? == b'{' && depth < MOST_WRAPPINGS.min(self.max_depth) {
                let (rest, outcome) = self.container(depth, true);
                held.extend(rest.map(|rest| (String::new(), rest)));
                outcome?;
            } else {
                held.push((String::new(), self.value(depth)?));
            }
            goes_on = self.separator(b']', "`,` or `]`")?;
        }
        Ok(())
    }

    fn entries(&mut self, depth: usize, may_wrap: bool, held: &mut Vec<(String, Data)>) -> Result<(), Breakage> {
        let mut goes_on = !self.closes(b'}')?;
        let mut is_plain = true;
        while goes_on {
            self.expect(b'"', "a key in double quotes")?;
            let key = self.value(depth)?.value().text().into_owned();
            self.expect(b':', "`:`")?;
            self.take_token();
            // An event and a minion's own states are read whole.
            is_plain &= key != "tag" && !key.contains(KEY_SEPARATOR);
            self.is_salts |= key.contains(KEY_SEPARATOR);
            let is_wrapping = !shapes::could_be_minion(&key) || Jid::is_valid(&key);
            let opens = matches!(self.token(), Ok(b'{' | b'['));
            if is_plain && may_wrap && is_wrapping && opens && depth < MOST_WRAPPINGS.min(self.max_depth) {
                let is_result_of_job = key == "Result" && held.iter().any(|(key, _)| key == "Function");
                if key == "Result" {
                    shapes::job_of_listing(self.found, nested::map(held).value());
                }
                // What an event or an envelope holds is no list of minions.
                let is_envelope = held.iter().any(|(key, _)| key == "id" || key == "fun");
                if is_envelope {
                    held.push((key, self.value(depth)?));
                } else {
                    // A function's answers can be large, so in a listing they too are passed on one by one.
                    let was_listing = self.found.is_listing;
                    self.found.is_listing |= is_result_of_job;
                    let (rest, outcome) = self.container(depth, Jid::is_valid(&key));
                    self.found.is_listing = was_listing;
                    held.extend(rest.map(|rest| (key, rest)));
                    outcome?;
                }
            } else {
                let is_minion = is_plain && !is_wrapping;
                match self.value(depth) {
                    Ok(value) if is_minion && shapes::is_return(value.value()) => {
                        self.is_salts = true;
                        shapes::minion(self.found, &key, value, false);
                    }
                    Ok(value) if is_minion && self.found.is_listing && value.value().find("return").is_some() => {
                        shapes::minion(self.found, &key, value, false);
                    }
                    Ok(value) => held.push((key, value)),
                    Err(breakage) => {
                        let part = self.salvage.take().unwrap_or_default();
                        self.is_salts |= shapes::is_return(part.value());
                        let is_return = part.value().is_map() || part.value().is_list() || part.value().is_null();
                        // A file that is broken from its first state on is better refused.
                        let has_start =
                            breakage.problem == Problem::Cut || shapes::whole_states(part.value()).value().is_truthy();
                        if is_minion && is_return && (self.is_salts && has_start || self.found.knows_layout()) {
                            shapes::minion(self.found, &key, part, true);
                        }
                        return Err(breakage);
                    }
                }
            }
            goes_on = self.separator(b'}', "`,` or `}`")?;
        }
        Ok(())
    }

    /// Parses the value that starts here, `depth` containers deep.
    fn value(&mut self, depth: usize) -> Result<Data, Breakage> {
        let mut parser = PartialJson::new(self.max_depth.saturating_sub(depth));
        loop {
            let stop = match parser.feed(self.rest()) {
                Ok((value, used)) => {
                    self.at += used;
                    self.is_fresh = false;
                    return Ok(value);
                }
                Err(stop) => stop,
            };
            self.is_fresh &= self.rest()[..stop.used].trim_ascii().is_empty();
            let column = self.at + stop.offset + 1;
            self.at += stop.used;
            if stop.problem == Problem::Cut && self.rest().is_empty() {
                match self.feed_arrived(&mut parser) {
                    Some(Ok(value)) => return Ok(value),
                    Some(Err(_)) if !self.rest().is_empty() => continue,
                    _ => {}
                }
            }
            if stop.problem != Problem::Cut || !self.more() {
                let is_open_string =
                    stop.problem == Problem::Cut && !self.rest().is_empty() && !self.passage.is_at_end();
                let unclosed = Problem::Expected("`\"` before the end of the line");
                self.salvage = parser.recover(2);
                return Err(Breakage { problem: if is_open_string { unclosed } else { stop.problem }, column });
            }
        }
    }

    /// Parses the indented lines that have arrived where they lie. If it stops inside a line, that becomes the current
    /// one, so that whatever is odd about it is dealt with in one place.
    fn feed_arrived(&mut self, parser: &mut PartialJson) -> Option<Result<Data, JsonStop>> {
        let lines = &mut *self.passage.lines;
        let arrived = Some(lines.arrived()).filter(|text| text.starts_with(b" ") && self.passage.margin.is_blank())?;
        let outcome = parser.feed(arrived);
        let used = outcome.as_ref().map_or_else(|stop| stop.used, |(_, used)| *used);
        let whole_lines = memchr::memrchr(b'\n', &arrived[..used]).map_or(0, |at| at + 1);
        let is_fresh = arrived[whole_lines..used].trim_ascii().is_empty();
        lines.skip(whole_lines, parser.line_breaks);
        self.passage.last = lines.count;
        if used > whole_lines {
            let line = lines.take()?;
            self.start_line(line, used - whole_lines);
            self.is_fresh = is_fresh;
        }
        Some(outcome.map(|(value, _)| value))
    }

    /// Gets the next line, or more of a long one. False if the document has no more.
    fn more(&mut self) -> bool {
        if let Some(line) = self.line.as_mut().filter(|line| line.end == LineEnd::Piece) {
            // The unfinished token is parsed again, so the text must double for the time to stay linear.
            line.text.drain(..line.text.floor_char_boundary(self.at));
            self.at = 0;
            let wanted = 2 * line.text.len();
            while line.end == LineEnd::Piece && line.text.len() <= wanted {
                let piece = self.passage.lines.take();
                line.end = piece.as_ref().map_or(LineEnd::Input, |piece| piece.end);
                line.text.push_str(piece.as_ref().map_or("", |piece| &piece.text));
            }
            if line.end == LineEnd::Break {
                line.text.push('\n');
            }
            return true;
        }
        let margin = if self.rest().is_empty() { self.passage.advance() } else { None };
        let Some((margin, line)) = margin.and_then(|margin| Some((margin, self.passage.lines.take()?))) else {
            return false;
        };
        self.start_line(line, margin);
        self.is_fresh = true;
        true
    }

    fn start_line(&mut self, mut line: InputLine, at: usize) {
        if line.end == LineEnd::Break {
            line.text.push('\n');
        }
        self.passage.last = line.number;
        self.at = at.min(line.text.len());
        self.line = Some(line);
    }

    fn rest(&self) -> &[u8] {
        self.line.as_ref().map_or(&[], |line| &line.text.as_bytes()[self.at..])
    }

    /// What follows a document on its line may be Salt's output too.
    fn put_back_rest(&mut self) {
        let Some(mut line) = self.line.take() else { return };
        line.text.drain(..line.text.floor_char_boundary(self.at));
        line.text.truncate(line.text.trim_ascii_end().len());
        if line.end == LineEnd::Piece || signs::heading(&line.text).is_some() || signs::is_salt_like(&line.text) {
            self.passage.lines.put_back(line);
        }
    }

    /// The next byte that is not white space, which is not taken.
    fn token(&mut self) -> Result<u8, Breakage> {
        loop {
            self.at += self.rest().len() - self.rest().trim_ascii_start().len();
            if let Some(&byte) = self.rest().first() {
                return Ok(byte);
            }
            if !self.more() {
                return Err(Breakage { problem: Problem::Cut, column: self.at + 1 });
            }
        }
    }

    fn take_token(&mut self) {
        self.at += 1;
        self.is_fresh = false;
    }

    fn expect(&mut self, token: u8, wanted: &'static str) -> Result<(), Breakage> {
        if self.token()? == token {
            Ok(())
        } else {
            Err(Breakage { problem: Problem::Expected(wanted), column: self.at + 1 })
        }
    }

    fn closes(&mut self, bracket: u8) -> Result<bool, Breakage> {
        let closes = self.token()? == bracket;
        if closes {
            self.take_token();
        }
        Ok(closes)
    }

    /// True if another member follows.
    fn separator(&mut self, bracket: u8, wanted: &'static str) -> Result<bool, Breakage> {
        if self.closes(bracket)? {
            return Ok(false);
        }
        self.expect(b',', wanted)?;
        self.take_token();
        Ok(true)
    }
}
