//! The lines that Salt and its logger print around the returns.

const LOG_LEVELS: &[&str] = &["CRITICAL", "ERROR", "WARNING", "INFO", "PROFILE", "DEBUG", "TRACE", "GARBAGE"];
const BANNERS: &[&str] = &["ERROR: ", "WARNING: ", "Warning: ", "Executing run on [", "Executing job with jid "];

/// What such a line tells about the job.
pub(super) enum Banner<'a> {
    Jid(&'a str),
    Batch(Vec<&'a str>),
    Silent(Vec<&'a str>),
    NoMatch,
}

/// For a line whose margin is off.
#[inline]
pub(super) fn is_noise(line: &str) -> bool {
    !matches!(line.as_bytes(), [] | [b' ' | b'-' | b'"' | b'{', ..]) && is_log_or_banner(line)
}

fn is_log_or_banner(line: &str) -> bool {
    let names_level = |part: &str| LOG_LEVELS.iter().any(|level| part.starts_with(level));
    let is_log = line.starts_with(|first: char| first == '[' || first.is_ascii_digit())
        && line.split('[').skip(1).take(3).any(names_level);
    is_log
        || is_python_warning(line)
        || BANNERS.iter().any(|banner| line.starts_with(banner))
        || line.starts_with(['M', 'N', 'j']) && banner(line).is_some()
}

/// Whether Salt's logger wrote it, behind whatever margin. The logger pads its levels to eight letters.
pub(super) fn is_logged(line: &str) -> bool {
    logged_level(line).is_some()
}

pub(super) fn logged_level(line: &str) -> Option<&str> {
    line.split('[').skip(1).take(5).find_map(|part| {
        let (level, rest) = part.split_at_checked(8)?;
        (rest.starts_with(']') && LOG_LEVELS.contains(&level.trim_end())).then_some(level.trim_end())
    })
}

pub(super) fn is_python_warning(line: &str) -> bool {
    line.split_once("Warning: ").is_some_and(|(place, _)| place.contains(".py:") && !place.contains('"'))
}

/// Python follows a warning with the source line that raised it.
pub(super) fn is_warning_source(line: &str) -> bool {
    line.starts_with("  ") && !line.starts_with("   ") && line.contains(['(', '=']) && !line.contains("_|-")
}

/// It may stand behind any margin.
pub(super) fn banner(line: &str) -> Option<Banner<'_>> {
    let line = line.trim_end();
    let after = |words: &str| line.split_once(words).map(|(_, rest)| rest);
    if let Some(list) = after("Executing run on [") {
        Some(Banner::Batch(list.split('\'').skip(1).step_by(2).collect()))
    } else if let Some(jid) = after("Executing job with jid ").or_else(|| line.strip_prefix("jid: ")) {
        Some(Banner::Jid(jid.trim_matches(['\'', '"'])))
    } else if let Some(list) = after("Minions not responding: ") {
        Some(Banner::Silent(list.split_whitespace().collect()))
    } else if line.contains("No minions matched the target") {
        Some(Banner::NoMatch)
    } else {
        let rest = after("Minion ")?;
        let (minion, _) = rest.split_once(" did not respond").or_else(|| rest.split_once(" failed to respond"))?;
        Some(Banner::Silent(vec![minion.trim_matches('\'')]))
    }
}
