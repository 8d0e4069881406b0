//! Takes off the time, the process and the logger that a program puts before each line of its log.

use super::weights::LineFeature;
use super::words::{WordClass, class_of};

/// A date takes at most this many words before the time, and a level comes at most this many after it.
const FURTHEST: usize = 5;
const LONGEST_TIME: usize = 45;

/// The line from its level or its message on. Go's logs give the level as one letter of the date, which comes apart.
pub(super) fn without_stamp(line: &str) -> (&str, Option<LineFeature>) {
    let mut words = line.split_ascii_whitespace();
    let Some(time) = words.by_ref().take(FURTHEST).find(|word| is_time(word) || !is_of_date(word)) else {
        return (line, None);
    };
    let after = |word: &str| line[offset_in(line, word) + word.len()..].trim_start();
    if !is_time(time) || after(time).is_empty() {
        return (line, None);
    }
    let mut next = words.take(FURTHEST);
    if let [letter @ (b'I' | b'W' | b'E' | b'F'), b'0' | b'1', _, _, _, b' ', ..] = line.as_bytes()
        && let Some(place) = next.clone().find(|word| word.ends_with(']'))
    {
        return (after(place), Some(if b"IW".contains(letter) { LineFeature::Warning } else { LineFeature::Alarm }));
    }
    match next.find(|word| *word == "LOG" || is_level(word) || !is_of_process(word)) {
        // PostgreSQL's word for a line that is no error.
        Some(level @ ("LOG" | "LOG:")) => (&line[offset_in(line, level)..], Some(LineFeature::Warning)),
        Some(level) if is_level(level) => (&line[offset_in(line, level)..], None),
        _ => (after(time), None),
    }
}

fn offset_in(line: &str, word: &str) -> usize {
    word.as_ptr().addr() - line.as_ptr().addr()
}

fn is_time(word: &str) -> bool {
    let has_time = |part: &[u8]| {
        part.iter().enumerate().all(|(at, byte)| if at % 3 == 2 { *byte == b':' } else { byte.is_ascii_digit() })
    };
    let start = word.trim_start_matches("time=").trim_start_matches("ts=").trim_start_matches(['[', '"']);
    let is_written_out = word.len() <= LONGEST_TIME
        && start.starts_with(|first: char| first.is_ascii_digit())
        && word.as_bytes().windows("00:00:00".len()).any(has_time);
    // The history keeps a placeholder for each time.
    is_written_out || start.starts_with("<time>")
}

fn is_of_date(word: &str) -> bool {
    let word = word.trim_matches(['[', ',']);
    let is_name = matches!(word.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z']) && class_of(word).is_none();
    let number = word.strip_prefix(['I', 'W', 'E', 'F']).unwrap_or(word);
    is_name || !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit() || b"-/.".contains(&byte))
}

/// A pid, a thread, a logger's name or a time zone.
fn is_of_process(word: &str) -> bool {
    let is_zone = word.len() <= 4 && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
    is_zone
        || !word.contains(['/', '"', '\''])
            && word.contains(|letter: char| letter.is_ascii_digit() || ".<".contains(letter))
}

fn is_level(word: &str) -> bool {
    let bare = word.trim_matches(['[', ']', ':']);
    let is_set_off = bare.len() < word.len() || !bare.contains(char::is_lowercase);
    is_set_off
        && bare.len() <= "critical".len()
        && matches!(class_of(bare), Some(WordClass::Alarm | WordClass::Warning))
}
