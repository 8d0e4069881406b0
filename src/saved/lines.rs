//! The input as numbered lines, less what terminals and pasting added, and the lines of one return among them.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use super::failure_lines::looks_like_failure;
use super::input::{LineEnd, SavedInput};
use super::margin::Margin;
use super::noise;
use crate::salt::text::clean;

/// What a crash leaves of data that never reached the disk. The text on both sides of it can still fit together.
const LOST_SECTOR: [u8; 512] = [0; 512];
/// Salt prints a return at once, so after this many lines of other programs no more of it will come.
const MOST_FOREIGN_LINES: usize = 1000;
/// How many returns may pass over one line. This keeps the time linear.
const MOST_PASSES: u8 = 32;
const TAB_WIDTH: usize = 8;
/// How many bytes are searched at once for lines that need no tidying.
const TIDY_STRETCH: usize = 2048;
const LOOKAHEAD: usize = 8;

/// Salt's colour codes, where their escape character was dropped or spelled out.
static SPELLED_COLOUR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(\^\[|#033|\\033|\\e|\\x1b|ESC|[␛←\u{fffd}])?\[[01](;\d+)*m").ok());

#[derive(Clone)]
pub(super) struct InputLine {
    pub number: usize,
    pub text: String,
    pub end: LineEnd,
    passes: u8,
}

pub(super) struct InputLines {
    pub input: SavedInput,
    ahead: VecDeque<InputLine>,
    /// How many lines have left the input.
    pub count: usize,
    /// The first line with a block of zero bytes.
    pub zeroed: Option<usize>,
    is_mid_line: bool,
    /// The last line that a return has taken.
    pub last_taken: usize,
    /// What is being read may turn out to be no return.
    pub is_unsure: bool,
    /// The first of its lines that looks like a failure, with its number.
    pub failure: Option<(usize, String)>,
}

impl InputLines {
    pub fn new(input: SavedInput) -> Self {
        Self {
            input,
            ahead: VecDeque::new(),
            count: 0,
            zeroed: None,
            is_mid_line: false,
            last_taken: 0,
            is_unsure: false,
            failure: None,
        }
    }

    /// The line that many places on, which it waits for.
    pub fn peek(&mut self, places: usize) -> Option<&InputLine> {
        while self.ahead.len() <= places {
            let line = self.read()?;
            self.ahead.push_back(line);
        }
        self.ahead.get(places)
    }

    /// The text of a line that has been peeked at.
    pub fn seen(&self, places: usize) -> &str {
        self.ahead.get(places).map_or("", |line| &line.text)
    }

    pub fn take(&mut self) -> Option<InputLine> {
        self.ahead.pop_front().or_else(|| self.read())
    }

    pub fn put_back(&mut self, line: InputLine) {
        self.ahead.push_front(line);
    }

    /// Whether there is a line at `places`, and that is only a few after `from`.
    pub fn is_near(&mut self, places: usize, from: usize) -> bool {
        places <= from + LOOKAHEAD && self.peek(places).is_some()
    }

    /// The first line after `places` that says something behind `margin`, with its place.
    pub fn following(&mut self, places: usize, margin: &Margin) -> Option<(usize, String)> {
        let mut next = places + 1;
        while self.is_near(next, places) {
            if let Some(text) = own_text(self.seen(next), margin) {
                return Some((next, text.trim_end().to_owned()));
            }
            next += 1;
        }
        None
    }

    /// The lines that have arrived, untouched, unless one has been peeked at.
    pub fn arrived(&self) -> &[u8] {
        if self.ahead.is_empty() && !self.is_mid_line { self.input.arrived() } else { &[] }
    }

    /// Drops `count` whole lines from the start of [`Self::arrived`].
    pub fn skip(&mut self, bytes: usize, count: usize) {
        debug_assert_eq!(count, memchr::memchr_iter(b'\n', &self.input.arrived()[..bytes]).count());
        self.count += count;
        self.input.skip(bytes);
    }

    pub fn is_drained(&self) -> bool {
        self.ahead.is_empty() && self.input.is_drained()
    }

    /// A line of JSON may hold a whole fleet, so that alone is left in pieces.
    fn read(&mut self) -> Option<InputLine> {
        let (bytes, mut end) = self.input.line()?;
        let mut bytes = bytes.to_vec();
        let is_json = |bytes: &[u8]| memchr::memmem::find(&bytes[..bytes.len().min(256)], b"{\"").is_some();
        while end == LineEnd::Piece && !self.is_mid_line && !is_json(&bytes) {
            let (more, next_end) = self.input.line().unwrap_or((&[], LineEnd::Input));
            bytes.extend_from_slice(more);
            end = next_end;
        }
        self.count += usize::from(!self.is_mid_line);
        let is_piece = std::mem::replace(&mut self.is_mid_line, end == LineEnd::Piece) || end == LineEnd::Piece;
        if bytes.contains(&0) && memchr::memmem::find(&bytes, &LOST_SECTOR).is_some() {
            self.zeroed.get_or_insert(self.count);
        }
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Some(InputLine { number: self.count, text: if is_piece { text } else { tidied(text) }, end, passes: 0 })
    }
}

/// The line without `margin`, unless it is blank, noise or another program's.
pub(super) fn own_text<'a>(line: &'a str, margin: &Margin) -> Option<&'a str> {
    margin.strip(line).filter(|text| !text.trim_ascii().is_empty() && !noise::is_noise(text))
}

/// The lines at the start of `arrived` in which [`tidied`] would find nothing but a carriage return.
fn tidy_lines(arrived: &[u8]) -> &str {
    let is_tidy = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r') & (*byte != b'[');
    let stretch = &arrived[..arrived.len().min(TIDY_STRETCH)];
    // With no early exit, the compiler checks all the bytes of a block at once.
    let is_all_tidy = |block: &&[u8; 32]| block.iter().fold(true, |all, byte| all & is_tidy(byte));
    let mut length = 32 * stretch.as_chunks().0.iter().take_while(is_all_tidy).count();
    length += stretch[length..].iter().take_while(|byte| is_tidy(byte)).count();
    let whole_lines = memchr::memrchr(b'\n', &stretch[..length]).map_or(0, |at| at + 1);
    std::str::from_utf8(&stretch[..whole_lines]).unwrap_or_default()
}

fn tidied(mut text: String) -> String {
    text.truncate(text.trim_end_matches('\r').len());
    let tabs = text.bytes().take_while(|&byte| byte == b'\t').count();
    if tabs > 0 {
        text.replace_range(..tabs, &" ".repeat(TAB_WIDTH * tabs));
    }
    if text.is_ascii() && memchr::memchr2(0x1b, b'[', text.as_bytes()).is_none() {
        return text;
    }
    if text.contains('\x1b') {
        text = text.split('\t').map(clean).collect::<Vec<_>>().join("\t");
    }
    // Within a JSON string, what follows is the minion's own text.
    let is_json = text.contains("\": ");
    if !is_json
        && (text.contains("[0;") || text.contains("[1;"))
        && let Some(colour) = SPELLED_COLOUR.as_ref()
    {
        text = colour.replace_all(&text, "").into_owned();
    }
    // A word processor lengthens the dashes of a terse line.
    for dash in [" – ", " — "] {
        if text.split_once(dash).is_some_and(|(_, rest)| rest.contains("Result: ")) && text.contains("Name: ") {
            text = text.replace(dash, " - ");
        }
    }
    // A paste from a web page or a chat has no-break spaces where Salt printed plain ones.
    if text.contains('\u{a0}') && (!is_json || text.trim_start_matches(' ').starts_with('\u{a0}')) {
        text = text.replace('\u{a0}', " ");
    }
    text
}

/// The lines of one return. Noise and other programs' lines among them are put back when it is dropped, so that two
/// runs whose lines alternate in one log are read one after the other.
pub(super) struct Passage<'a> {
    pub lines: &'a mut InputLines,
    pub margin: Margin,
    aside: Vec<InputLine>,
    /// The number of the last line that was taken.
    pub last: usize,
}

impl<'a> Passage<'a> {
    pub fn new(lines: &'a mut InputLines, margin: Margin) -> Self {
        let last = lines.peek(0).map_or(0, |line| line.number);
        Self::behind(lines, margin, last)
    }

    /// For a return whose first line, with this number, has been taken.
    pub fn behind(lines: &'a mut InputLines, margin: Margin, last: usize) -> Self {
        Self { lines, margin, aside: Vec::new(), last }
    }

    /// Moves on to its next line, and gives the length of the margin there.
    pub fn advance(&mut self) -> Option<usize> {
        let mut foreign = 0;
        let mut after_warning = false;
        loop {
            let line = self.lines.peek(0)?;
            match self.margin.strip(&line.text) {
                Some(text) if noise::is_noise(text) => after_warning = noise::is_python_warning(text),
                Some(text) if std::mem::take(&mut after_warning) && noise::is_warning_source(text) => {}
                Some(text) => return Some(line.text.len() - text.len()),
                None => foreign += 1,
            }
            if foreign > MOST_FOREIGN_LINES || line.passes >= MOST_PASSES {
                return None;
            }
            self.set_aside();
        }
    }

    /// The text of the line that [`Self::advance`] moved to.
    pub fn text(&self, margin: usize) -> &str {
        &self.lines.seen(0)[margin..]
    }

    pub fn take(&mut self, margin: usize) -> String {
        let Some(mut line) = self.lines.take() else { return String::new() };
        self.last = line.number;
        self.lines.last_taken = line.number;
        line.text.drain(..margin);
        if self.lines.is_unsure && self.lines.failure.is_none() && looks_like_failure(&line.text) {
            self.lines.failure = Some((line.number, line.text.clone()));
        }
        line.text
    }

    /// Takes ordinary lines where they lie, for as long as `keep` wants them. It is given each line's text and number.
    /// Whatever is odd about a line stops this before it, and [`Self::advance`] then deals with that.
    pub fn take_arrived(&mut self, mut keep: impl FnMut(&str, usize) -> bool) {
        let mut goes_on = !self.lines.is_unsure;
        while goes_on {
            let tidy = tidy_lines(self.lines.arrived());
            let mut number = self.lines.count;
            let mut taken = 0;
            for end in memchr::memchr_iter(b'\n', tidy.as_bytes()) {
                match self.margin.strip(tidy[taken..end].trim_end_matches('\r')) {
                    Some(text) if !noise::is_noise(text) && keep(text, number + 1) => {}
                    _ => break,
                }
                number += 1;
                taken = end + 1;
            }
            goes_on = taken > 0 && taken == tidy.len();
            if taken > 0 {
                self.lines.input.skip(taken);
                self.lines.count = number;
                self.lines.last_taken = number;
                self.last = number;
            }
        }
    }

    pub fn set_aside(&mut self) {
        self.aside.extend(self.lines.take().map(|line| InputLine { passes: line.passes.saturating_add(1), ..line }));
    }

    pub fn is_at_end(&mut self) -> bool {
        self.lines.peek(0).is_none()
    }
}

impl Drop for Passage<'_> {
    fn drop(&mut self) {
        for line in self.aside.drain(..).rev() {
            self.lines.put_back(line);
        }
    }
}
