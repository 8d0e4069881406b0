//! JSON as Python writes it (NaN, Infinity, lone surrogates), read straight into msgpack.
//!
//! `serde_json` refuses all three, and one such value would lose a whole fleet's answer.

pub(crate) mod pack;

use super::value::Data;
use pack::Packer;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}")]
pub struct JsonError {
    pub problem: Problem,
    /// Bytes from the start of the text that was given.
    pub offset: usize,
    /// Both count from 1; the column counts bytes.
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the JSON is cut short")]
    Cut,
    #[error("invalid JSON: expected {0}")]
    Expected(&'static str),
    #[error("nested deeper than {0} levels; raise limits.depth in the config to read it")]
    TooDeep(usize),
}

impl JsonError {
    /// The text was valid as far as it went.
    pub fn is_cut(&self) -> bool {
        self.problem == Problem::Cut
    }
}

/// Reads one whole document. An integer beyond 64 bits becomes text, as it does on Salt's own wire.
pub fn parse(text: &[u8], max_depth: usize) -> Result<Data, JsonError> {
    let mut reader = JsonParser::new(text, max_depth);
    reader.document().map_err(|problem| reader.error(problem))?;
    match reader.next_token() {
        Ok(_) => Err(reader.error(Problem::Expected("the end of the document"))),
        Err(_) => Ok(reader.out.finish()),
    }
}

/// What is whole of a cut or broken document. The outer `levels` unfinished containers are closed where the text
/// fails, and whatever is unfinished inside them is left out: with 1, the whole entries of the top level remain.
pub fn recover(text: &[u8], max_depth: usize, levels: usize) -> Option<Data> {
    let mut reader = JsonParser::new(text, max_depth);
    if reader.document().is_ok() { Some(reader.out.finish()) } else { reader.close_early(levels) }
}

/// A value whose text arrives in pieces.
pub struct PartialJson {
    parser: JsonParser<'static>,
    /// How many the last piece had, as far as it was used.
    pub line_breaks: usize,
}

/// Why [`PartialJson::feed`] stopped before the value's end.
pub struct JsonStop {
    pub problem: Problem,
    /// The next piece must start with the bytes from here on.
    pub used: usize,
    /// Where the problem is.
    pub offset: usize,
}

impl PartialJson {
    pub fn new(max_depth: usize) -> Self {
        Self { parser: JsonParser { stops_at_margin: true, ..JsonParser::new(b"", max_depth) }, line_breaks: 0 }
    }

    /// Reads on, and gives the value with the number of bytes up to its end. It also stops, as at a cut, before a line
    /// that is not indented, which may be another program's.
    pub fn feed(&mut self, text: &[u8]) -> Result<(Data, usize), JsonStop> {
        let mut reader = self.parser.moved_to(text);
        let outcome = reader.document();
        self.line_breaks = reader.line_breaks;
        match outcome {
            Ok(()) => Ok((reader.out.finish(), reader.at)),
            Err(problem) => {
                let stop = JsonStop { problem, used: reader.broken_string.unwrap_or(reader.at), offset: reader.at };
                self.parser = reader.moved_to(b"");
                Err(stop)
            }
        }
    }

    /// What is whole so far, as [`recover`] gives it.
    pub fn recover(self, levels: usize) -> Option<Data> {
        self.parser.close_early(levels)
    }
}

/// What the parser reads next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DueToken {
    Value,
    /// A container's first member, or its end.
    First,
    Key,
    Colon,
    /// A comma, or a container's end.
    Separator,
}

struct OpenContainer {
    is_map: bool,
    head: usize,
    /// The whole items or entries so far, and where the last of them ends in the output.
    count: usize,
    whole_to: usize,
}

struct JsonParser<'a> {
    text: &'a [u8],
    at: usize,
    max_depth: usize,
    open: Vec<OpenContainer>,
    out: Packer,
    unescaped: Vec<u8>,
    due: DueToken,
    stops_at_margin: bool,
    /// Where the string starts that reading stopped in.
    broken_string: Option<usize>,
    line_breaks: usize,
}

/// The digits of `u64::MAX`.
const LONGEST_INTEGER: usize = 20;
const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The lowest set bit lies in the first byte of `word` that is less than `limit`, itself at most 128.
fn lanes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

fn lanes_equal(word: u64, byte: u8) -> u64 {
    lanes_below(word ^ (ONES * u64::from(byte)), 1)
}

impl<'a> JsonParser<'a> {
    fn new(text: &'a [u8], max_depth: usize) -> Self {
        let open = Vec::new();
        let out = Packer::default();
        let unescaped = Vec::new();
        let due = DueToken::Value;
        Self {
            text,
            at: 0,
            max_depth,
            open,
            out,
            unescaped,
            due,
            stops_at_margin: false,
            broken_string: None,
            line_breaks: 0,
        }
    }

    /// Hands what has been read to a parser of the text that follows.
    fn moved_to<'b>(&mut self, text: &'b [u8]) -> JsonParser<'b> {
        JsonParser {
            open: std::mem::take(&mut self.open),
            out: std::mem::take(&mut self.out),
            due: self.due,
            stops_at_margin: self.stops_at_margin,
            ..JsonParser::new(text, self.max_depth)
        }
    }

    fn close_early(mut self, levels: usize) -> Option<Data> {
        self.open.truncate(levels);
        let innermost = self.open.pop()?;
        self.out.truncate(innermost.whole_to);
        self.close(&innermost);
        while let Some(outer) = self.open.pop() {
            self.close(&OpenContainer { count: outer.count + 1, ..outer });
        }
        Some(self.out.finish())
    }

    fn error(&self, problem: Problem) -> JsonError {
        let offset = if problem == Problem::Cut { self.text.len() } else { self.at.min(self.text.len()) };
        let before = &self.text[..offset];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        JsonError { problem, offset, line, column: offset - line_start + 1 }
    }

    /// After an error it can go on from the same token.
    fn document(&mut self) -> Result<(), Problem> {
        loop {
            if self.due == DueToken::Key {
                if self.next_token()? != b'"' {
                    return Err(Problem::Expected("a key in double quotes"));
                }
                self.string()?;
                self.due = DueToken::Colon;
            }
            if self.due == DueToken::Colon {
                if self.next_token()? != b':' {
                    return Err(Problem::Expected("`:`"));
                }
                self.at += 1;
                self.due = DueToken::Value;
            }
            let is_whole = if self.due == DueToken::Value { self.value_or_opening()? } else { self.member_or_end()? };
            if is_whole {
                let Some(open) = self.open.last_mut() else { return Ok(()) };
                open.count += 1;
                open.whole_to = self.out.position();
                self.due = DueToken::Separator;
            }
        }
    }

    /// True where the innermost container ends; false where a member of it comes next.
    #[inline(always)]
    fn member_or_end(&mut self) -> Result<bool, Problem> {
        let is_map = self.open.last().is_some_and(|open| open.is_map);
        match (self.next_token()?, is_map) {
            (b',', _) if self.due == DueToken::Separator => self.at += 1,
            (b'}', true) | (b']', false) => {
                self.close_innermost();
                return Ok(true);
            }
            _ if self.due == DueToken::First => {}
            (_, true) => return Err(Problem::Expected("`,` or `}`")),
            (_, false) => return Err(Problem::Expected("`,` or `]`")),
        }
        self.due = if is_map { DueToken::Key } else { DueToken::Value };
        Ok(false)
    }

    /// True for a whole value; false where a container was opened and its first value comes next.
    #[inline(always)]
    fn value_or_opening(&mut self) -> Result<bool, Problem> {
        match self.next_token()? {
            b'"' => self.string()?,
            bracket @ (b'{' | b'[') => return self.opening(bracket == b'{'),
            b't' => self.word(b"true")?.flag(true),
            b'f' => self.word(b"false")?.flag(false),
            b'n' => self.word(b"null")?.null(),
            b'N' => self.word(b"NaN")?.float(f64::NAN),
            b'I' => self.word(b"Infinity")?.float(f64::INFINITY),
            b'-' if self.text.get(self.at + 1) == Some(&b'I') => self.word(b"-Infinity")?.float(f64::NEG_INFINITY),
            b'-' | b'0'..=b'9' => self.number()?,
            _ => return Err(Problem::Expected("a value")),
        }
        Ok(true)
    }

    fn opening(&mut self, is_map: bool) -> Result<bool, Problem> {
        if self.open.len() >= self.max_depth {
            return Err(Problem::TooDeep(self.max_depth));
        }
        let head = self.out.open();
        self.open.push(OpenContainer { is_map, head, count: 0, whole_to: self.out.position() });
        self.at += 1;
        self.due = DueToken::First;
        Ok(false)
    }

    fn close_innermost(&mut self) {
        self.at += 1;
        if let Some(open) = self.open.pop() {
            self.close(&open);
        }
    }

    fn close(&mut self, open: &OpenContainer) {
        if open.is_map { self.out.close_map(open.head, open.count) } else { self.out.close_list(open.head, open.count) }
    }

    /// Skips white space, and gives the next byte without taking it.
    #[inline(always)]
    fn next_token(&mut self) -> Result<u8, Problem> {
        // A `match` would become a jump table here, which is slower than these few tests.
        loop {
            let byte = *self.text.get(self.at).ok_or(Problem::Cut)?;
            if byte > b' ' {
                return Ok(byte);
            } else if byte == b'\n' {
                self.skip_line_break()?;
            } else if byte == b' ' || byte == b'\t' || byte == b'\r' {
                self.at += 1;
            } else {
                return Ok(byte);
            }
        }
    }

    /// Indentation is a third of what `salt --out=json` prints.
    #[inline(always)]
    fn skip_line_break(&mut self) -> Result<(), Problem> {
        self.at += 1;
        self.line_breaks += 1;
        let rest = &self.text[self.at..];
        let spaces = match rest.first_chunk() {
            Some(bytes) => {
                (u128::from_le_bytes(*bytes) ^ u128::from_le_bytes([b' '; 16])).trailing_zeros() as usize / 8
            }
            None => usize::from(rest.first() == Some(&b' ')),
        };
        self.at += spaces;
        if self.stops_at_margin && spaces == 0 { Err(Problem::Cut) } else { Ok(()) }
    }

    #[inline]
    fn word(&mut self, word: &[u8]) -> Result<&mut Packer, Problem> {
        let rest = &self.text[self.at..];
        if !rest.starts_with(word) {
            return Err(if word.starts_with(rest) { Problem::Cut } else { Problem::Expected("a value") });
        }
        self.at += word.len();
        Ok(&mut self.out)
    }

    fn number(&mut self) -> Result<(), Problem> {
        let rest = &self.text[self.at..];
        let length =
            rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')).count();
        let at_end = length == rest.len();
        // More digits may have followed, so the number is not known to be whole.
        if at_end && !self.open.is_empty() {
            return Err(Problem::Cut);
        }
        let token = &rest[..length];
        let (sign, digits) = token.strip_prefix(b"-").map_or((1, token), |digits| (-1, digits));
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            let problem = if at_end { Problem::Cut } else { Problem::Expected("a number") };
            self.out.float(std::str::from_utf8(token).unwrap_or_default().parse().map_err(|_| problem)?);
        } else if digits.len() <= LONGEST_INTEGER {
            self.out.int(sign * digits.iter().fold(0, |number, digit| number * 10 + i128::from(digit - b'0')));
        } else {
            self.out.text(token);
        }
        self.at += length;
        Ok(())
    }

    /// Takes the bytes up to the next quote, backslash or control code from zero to the line break.
    #[inline(always)]
    fn plain_run(&mut self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let (words, tail) = rest.as_chunks();
        let in_word = |(index, word): (usize, &[u8; 8])| {
            let word = u64::from_le_bytes(*word);
            let found = lanes_equal(word, b'"') | lanes_equal(word, b'\\') | lanes_below(word, b'\n' + 1);
            (found != 0).then(|| index * 8 + found.trailing_zeros() as usize / 8)
        };
        let in_tail =
            || words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..=b'\n')).count();
        let length = words.iter().enumerate().find_map(in_word).unwrap_or_else(in_tail);
        self.at += length;
        &rest[..length]
    }

    /// Invalid UTF-8 passes through, since `Value` replaces it when the text is read.
    #[inline(always)]
    fn string(&mut self) -> Result<(), Problem> {
        self.at += 1;
        let rest = &self.text[self.at..];
        let run = self.plain_run();
        if self.text.get(self.at) == Some(&b'"') {
            self.out.text_from(rest, run.len());
        } else {
            let start = self.text.len() - rest.len() - 1;
            self.escaped_string(run).inspect_err(|_| self.broken_string = Some(start))?;
        }
        self.at += 1;
        Ok(())
    }

    #[cold]
    fn escaped_string(&mut self, mut run: &'a [u8]) -> Result<(), Problem> {
        self.unescaped.clear();
        loop {
            self.unescaped.extend_from_slice(run);
            match self.text[self.at..] {
                [b'"', ..] => break,
                [] | [b'\\'] | [b'\n'] => return Err(Problem::Cut),
                [0, ref rest @ ..] if rest.iter().all(|byte| *byte == 0) => return Err(Problem::Cut),
                // Python escapes a zero. A block of them may stand where other minions' returns were.
                [0, ..] => return Err(Problem::Expected("text, not the zero bytes of a damaged file")),
                [code @ ..b'\n', ..] => {
                    self.unescaped.push(code);
                    self.at += 1;
                }
                [b'\\', b'u', ..] => {
                    let letter = self.unicode_escape()?;
                    self.unescaped.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                }
                [b'\\', letter, ..] => {
                    self.unescaped.push(match letter {
                        b'n' => b'\n',
                        b't' => b'\t',
                        b'r' => b'\r',
                        b'b' => 0x08,
                        b'f' => 0x0c,
                        b'"' | b'\\' | b'/' => letter,
                        _ => return Err(Problem::Expected("an escape such as \\n")),
                    });
                    self.at += 2;
                }
                _ => return Err(Problem::Expected("`\"` before the end of the line")),
            }
            run = self.plain_run();
        }
        self.out.text(&self.unescaped);
        Ok(())
    }

    fn unicode_escape(&mut self) -> Result<char, Problem> {
        let first = self.code_unit()?;
        self.at += 6;
        if (0xd800..0xdc00).contains(&first)
            && self.text[self.at..].starts_with(b"\\u")
            && let second @ 0xdc00..0xe000 = self.code_unit()?
        {
            self.at += 6;
            let code = 0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00);
            return Ok(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        Ok(char::from_u32(first).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&self) -> Result<u32, Problem> {
        let digits = self.text.get(self.at + 2..self.at + 6).ok_or(Problem::Cut)?;
        let unit = digits.iter().try_fold(0, |sum, &digit| Some(sum << 4 | char::from(digit).to_digit(16)?));
        unit.ok_or(Problem::Expected("four hex digits after \\u"))
    }
}

#[cfg(test)]
mod tests {
    use crate::data;
    use crate::salt::json::{self, Problem};
    use crate::salt::{Data, MAX_DEPTH};
    use proptest::prelude::*;

    use crate::generators::{any_json, seeded, soup};

    #[test]
    fn what_only_python_writes_is_read() {
        let text = b"[NaN, -Infinity, \"\\udcff \\ud83d\\ude00 \\ud83d\\u0041\", \"\xff\", 99999999999999999999]";
        let read = json::parse(text, MAX_DEPTH).unwrap();
        assert_eq!(read.value().text(), r#"["NaN","-Infinity","� 😀 �A","�","99999999999999999999"]"#);
    }

    #[test]
    fn an_error_says_where_and_is_not_taken_for_a_cut() {
        let error = json::parse(b"{\n  \"a\": 1\n  \"b\": 2}", MAX_DEPTH).unwrap_err();
        assert_eq!(error.to_string(), "line 3, column 3: invalid JSON: expected `,` or `}`");
        assert_eq!((error.offset, error.is_cut()), (13, false));
        assert!(json::parse(b"{} {}", MAX_DEPTH).is_err());
    }

    #[test]
    fn every_prefix_of_a_document_is_cut() {
        let text = br#"{"a": [1.5e3, -2, true, null, -Infinity, "\n\ud83d\ude00"], "b": {}}"#;
        for end in 0..text.len() {
            assert!(json::parse(&text[..end], MAX_DEPTH).unwrap_err().is_cut(), "at {end}");
        }
    }

    #[test]
    fn only_whole_entries_are_recovered_from_a_cut_document() {
        let text = br#"{"web01": {"a": 1}, "web02": {"a": 1, "b": 2"#;
        assert_eq!(json::recover(text, MAX_DEPTH, 1).unwrap(), data!({"web01": {"a": 1}}));
        assert_eq!(json::recover(text, MAX_DEPTH, 2).unwrap(), data!({"web01": {"a": 1}, "web02": {"a": 1}}));
    }

    #[test]
    fn nesting_past_the_limit_is_refused() {
        assert!(json::parse(b"[[1]]", 2).is_ok());
        assert_eq!(json::parse(&[b'['; 100_000], 2).unwrap_err().problem, Problem::TooDeep(2));
    }

    #[test]
    fn long_containers_get_the_same_bytes_as_any_other_data() {
        let numbers: Vec<u32> = (0..70_000).collect();
        assert_eq!(json::parse(&serde_json::to_vec(&numbers).unwrap(), MAX_DEPTH).unwrap(), Data::of(&numbers));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_document_reads_back(value in any_json()) {
            for text in [value.to_string(), format!("{value:#}")] {
                prop_assert_eq!(json::parse(text.as_bytes(), MAX_DEPTH).unwrap(), Data::of(&value));
            }
        }

        #[test]
        fn broken_text_recovers_to_valid_msgpack(text in soup("{\"a\":¦[¦[¦]¦}¦,¦1¦\"¦\\u¦\\¦d83d¦-¦ ¦\n¦true"), levels in 0..4usize) {
            if let Some(data) = json::recover(text.as_bytes(), MAX_DEPTH, levels) {
                prop_assert_eq!(Data::from_msgpack(data.bytes().to_vec().into(), MAX_DEPTH), Ok(data));
            }
        }
    }
}
