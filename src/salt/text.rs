//! Makes a minion's text safe to show.

use std::borrow::Cow;
use std::io::{self, Write};

use super::Value;

const TAB: &str = "    ";

/// Whether a terminal might act on `letter` rather than show it: C0, DEL, C1, and what breaks or reorders a line.
pub fn is_control(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Drops escape sequences, C0 and C1 controls and bidi controls; keeps `\n`; turns tabs into spaces.
pub fn clean(text: &str) -> Cow<'_, str> {
    cleaned(text, '\n')
}

/// As `clean`, with line breaks turned into spaces.
pub fn clean_line(text: &str) -> Cow<'_, str> {
    cleaned(text, ' ')
}

/// The first 200 characters of the first line, without control codes.
pub fn excerpt(said: &str) -> String {
    let line: String = said.trim().lines().next().unwrap_or_default().chars().take(200).collect();
    clean_line(&line).into_owned()
}

fn cleaned(text: &str, line_break: char) -> Cow<'_, str> {
    let is_clean = |text: &str| text.chars().all(|letter| letter == line_break || !is_control(letter));
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) || is_clean(text) {
        return text.into();
    }
    let mut shown = Shown(String::with_capacity(text.len()));
    for (index, line) in text.split('\n').enumerate() {
        if index > 0 {
            shown.0.push(line_break);
        }
        if is_clean(line) {
            shown.0.push_str(line);
        } else {
            // A parser per line, so that a sequence that never ends cannot hide the lines after it.
            let mut parser = anstyle_parse::Parser::<anstyle_parse::Utf8Parser>::new();
            for byte in line.bytes() {
                parser.advance(&mut shown, byte);
            }
        }
    }
    shown.0.into()
}

struct Shown(String);

impl anstyle_parse::Perform for Shown {
    fn print(&mut self, letter: char) {
        if !is_control(letter) {
            self.0.push(letter);
        }
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\t' {
            self.0.push_str(TAB);
        }
    }
}

/// Writes JSON in which DEL, C1 and bidi controls are `\u` escapes too, then a newline.
pub fn write_json(out: &mut impl Write, value: &impl serde::Serialize, pretty: bool) -> io::Result<()> {
    // The buffer never splits what it is given, and lets many short pieces be searched at once.
    let mut out = io::BufWriter::new(Escaping(out));
    if pretty { serde_json::to_writer_pretty(&mut out, value) } else { serde_json::to_writer(&mut out, value) }?;
    out.write_all(b"\n")?;
    out.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
}

/// Appends what [`write_json`] would write on one line, less the newline. Plain text is copied, not checked and escaped.
pub fn push_json(out: &mut Vec<u8>, value: Value) -> io::Result<()> {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') & (*byte != b'"') & (*byte != b'\\');
    let start = out.len();
    if let Some(text) = value.raw_text().filter(|text| text.iter().fold(true, |plain, byte| plain & is_plain(byte))) {
        out.push(b'"');
        out.extend_from_slice(text);
        out.push(b'"');
        return Ok(());
    }
    if value.is_map() {
        let mut entries = value.entries();
        out.push(b'{');
        while let Some((key, inner)) = entries.next() {
            if key.raw_text().is_none() {
                out.truncate(start);
                break;
            }
            push_json(out, key)?;
            out.push(b':');
            push_json(out, inner)?;
            if entries.len() > 0 {
                out.push(b',');
            }
        }
        if out.len() > start {
            out.push(b'}');
            return Ok(());
        }
    }
    Ok(serde_json::to_writer(Escaping(out), &value)?)
}

/// serde_json escapes C0 itself and writes whole characters, and the other controls can stand only inside a string.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        if bytes.iter().fold(0, |highest, &byte| byte.max(highest)) >= 0x7f {
            let text = std::str::from_utf8(bytes).map_err(io::Error::other)?;
            for (at, letter) in text.char_indices().filter(|&(_, letter)| letter >= '\x7f' && is_control(letter)) {
                self.0.write_all(&bytes[written..at])?;
                write!(self.0, "\\u{:04x}", u32::from(letter))?;
                written = at + letter.len_utf8();
            }
        }
        self.0.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use crate::salt::text::{clean, clean_line, is_control, write_json};
    use proptest::prelude::*;

    use crate::generators::{seeded, soup};

    const HOSTILE: &str = "a¦é¦[¦]¦31m¦52;c;¦\x1b¦\x1b[¦\x1bP¦\x07¦\r¦\n¦\t¦\0¦\x7f¦\u{9b}¦\u{9c}¦\u{202e}¦\u{2066}¦\"";

    #[test]
    fn escape_sequences_go_and_the_words_stay() {
        assert_eq!(clean("\x1b[31mrød\x1b[0m\tx\x1b]52;c;aGk=\x07\r\n\u{202e}next"), "rød    x\nnext");
        assert_eq!(clean_line("a\r\nb"), "a b");
    }

    #[test]
    fn a_sequence_that_never_ends_hides_no_later_line() {
        assert_eq!(clean("ok\x1b]0;title\nFAILED"), "ok\nFAILED");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_control_survives_cleaning(text in soup(HOSTILE)) {
            prop_assert!(clean(&text).chars().all(|letter| letter == '\n' || !letter.is_control() && !"\u{202e}\u{2066}".contains(letter)), "a control survived");
            prop_assert!(!clean_line(&text).contains(is_control));
        }

        #[test]
        fn json_holds_no_control_and_loses_nothing(text in soup(HOSTILE)) {
            let mut out = Vec::new();
            write_json(&mut out, &text, false).unwrap();
            let out = String::from_utf8(out).unwrap();
            prop_assert!(!out.strip_suffix('\n').unwrap().contains(is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&out).unwrap(), text);
        }
    }

    #[test]
    fn the_quick_json_writer_writes_what_the_general_one_does() {
        use crate::salt::{Data, text};
        let numbered = Data::of(&std::collections::BTreeMap::from([(80, "http"), (443, "https")]));
        let mixed = crate::data!({"a": {}, "b\"": ["\u{9b}", 1.5, null], "c": {"d": "x\\y\n\u{7f}é", "e": "plain"}});
        for data in [Data::map([("ports", numbered.value()), ("rest", mixed.value())]), Data::of(""), mixed] {
            let mut quick = Vec::new();
            let mut general = Vec::new();
            text::push_json(&mut quick, data.value()).unwrap();
            text::write_json(&mut general, &data, false).unwrap();
            assert_eq!(String::from_utf8(quick).unwrap() + "\n", String::from_utf8(general).unwrap());
        }
    }
}
