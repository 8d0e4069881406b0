//! The lines that Salt and its logger print around the returns.

const LOG_LEVELS: &[&str] = &["CRITICAL", "ERROR", "WARNING", "INFO", "PROFILE", "DEBUG", "TRACE", "GARBAGE"];
const BANNERS: &[&str] = &["ERROR: ", "WARNING: ", "Warning: ", "Executing run on [", "Executing job with jid "];

/// What such a line tells about the job.
pub(super) enum Notice<'a> {
    Jid(&'a str),
    Batch(Vec<&'a str>),
    Silent(Vec<&'a str>),
    NoMatch,
}

pub(super) fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())]
}

pub(super) fn is_noise(line: &str) -> bool {
    if line.is_empty() || line.starts_with(' ') {
        return false;
    }
    let names_level = |part: &str| LOG_LEVELS.iter().any(|level| part.starts_with(level));
    let is_log = line.starts_with(|first: char| first == '[' || first.is_ascii_digit())
        && line.split('[').skip(1).take(3).any(names_level);
    is_log || is_python_warning(line) || BANNERS.iter().any(|banner| line.starts_with(banner)) || notice(line).is_some()
}

fn is_python_warning(line: &str) -> bool {
    line.split_once("Warning: ").is_some_and(|(place, _)| place.contains(".py:") && !place.contains('"'))
}

pub(super) fn notice(line: &str) -> Option<Notice<'_>> {
    let line = line.trim_end();
    if let Some(list) = line.strip_prefix("Executing run on [") {
        Some(Notice::Batch(list.split('\'').skip(1).step_by(2).collect()))
    } else if let Some(jid) = line.strip_prefix("Executing job with jid ").or_else(|| line.strip_prefix("jid: ")) {
        Some(Notice::Jid(jid.trim_matches(['\'', '"'])))
    } else if let Some(list) = line.strip_prefix("Minions not responding: ") {
        Some(Notice::Silent(list.split_whitespace().collect()))
    } else if line.starts_with("No minions matched the target") {
        Some(Notice::NoMatch)
    } else {
        let rest = line.strip_prefix("Minion ")?;
        let (minion, _) = rest.split_once(" did not respond").or_else(|| rest.split_once(" failed to respond"))?;
        Some(Notice::Silent(vec![minion.trim_matches('\'')]))
    }
}

/// The lines of `text`, with None for each that is noise, so that the rest keep their numbers.
pub(super) fn sift(text: &str, mut on_noise: impl FnMut(&str)) -> impl Iterator<Item = Option<&str>> {
    let mut after_warning = false;
    text.lines().map(move |line| {
        // Python follows a warning with the source line that raised it.
        let is_source = std::mem::take(&mut after_warning)
            && line.starts_with("  ")
            && line.contains(['(', '='])
            && !line.contains("_|-")
            && !line.starts_with("   ");
        if !is_source && !is_noise(line) {
            return Some(line.trim_end_matches('\r'));
        }
        after_warning = is_python_warning(line);
        on_noise(line);
        None
    })
}
