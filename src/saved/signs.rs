//! What single lines of Salt's text output are, and how Salt words its errors.

use crate::salt::KEY_SEPARATOR;

/// Opens a state in the highstate outputter, and a map in the nested one.
pub(super) const RULE: &str = "----------";
pub(super) const COMPILE_FAILURE: &str = "Data failed to compile:";
pub(super) const SILENCE: &str = "Minion did not return";
/// A state's labels end in this column, and their values start two later.
pub(super) const LABEL_END: usize = 12;
pub(super) const VALUE_COLUMN: usize = LABEL_END + 2;

/// How Salt, salt-ssh and Python word the errors that take the place of a return.
const ERROR_WORDS: &[&str] = &[
    SILENCE,
    "ERROR: ",
    "ERROR executing",
    " encountered executing ",
    "Traceback (most recent",
    "caused an exception",
    "Unhandled exception",
    "Exception occurred",
    "' is not available",
    "__virtual__",
    "Passed invalid arguments",
    "Command required for",
    "is running as PID",
    "VALUE_TRIMMED",
    "Permission denied",
    "ssh: ",
    "host key",
    "Failed to return clean data",
    "Rendering SLS",
    "No matching sls",
    "Pillar failed to render",
    "in SLS ",
    "Specified SLS ",
    "conflicting IDs",
    "Recursive requisite",
    "Cannot extend ID",
    "is currently disabled",
    "No Top file",
];

/// What is left of a return, in any form, whose start is missing or garbled.
const REMNANTS: &[&str] = &[
    COMPILE_FAILURE,
    SILENCE,
    "__run_num__",
    "__sls__",
    "  start_time: '",
    "  result: false",
    "  Result: false",
    "\"result\": false",
    " - Result: Failed",
    " Failed    Name: ",
];

/// In the order that Salt prints them. `State` opens a state in releases before 2014; `Sls` and `Changed` are Uyuni's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StateLabel {
    Id,
    State,
    Function,
    Name,
    Result,
    Comment,
    Started,
    Duration,
    Sls,
    Changes,
    Changed,
    Warnings,
}

pub(super) struct Labelled<'a> {
    pub label: StateLabel,
    /// The column of its colon.
    pub colon: usize,
    pub value: &'a str,
}

/// A state on one line, as `--state-output=terse` and `state_tabular` print it.
pub(super) struct TerseState<'a> {
    pub name: &'a str,
    pub function: &'a str,
    pub result: Option<bool>,
    pub has_changes: bool,
    pub started: Option<&'a str>,
    pub duration: Option<&'a str>,
}

#[inline]
pub(super) fn indent(line: &str) -> usize {
    // Most lines are indented, and sixteen bytes can be looked at as one number.
    if let Some(start) = line.as_bytes().first_chunk()
        && let spaces @ ..16 = (u128::from_le_bytes(*start) ^ u128::from_le_bytes([b' '; 16])).trailing_zeros() / 8
    {
        return spaces as usize;
    }
    line.bytes().take_while(|&byte| byte == b' ').count()
}

pub(super) fn dedent(line: &str, columns: usize) -> &str {
    &line[indent(line).min(columns)..]
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim_ascii().is_empty()
}

/// The key in a line such as `web01:`, at any indentation.
pub(super) fn heading(line: &str) -> Option<&str> {
    line.trim_ascii().strip_suffix(':').filter(|key| !key.is_empty())
}

/// Dashes, also as Markdown and mail programs rewrite them.
pub(super) fn is_rule(line: &str) -> bool {
    let line = line.trim_ascii().trim_start_matches('\\');
    line.len() >= 3 && line.chars().all(|letter| matches!(letter, '-' | '—' | '–' | '─'))
}

#[inline]
pub(super) fn labelled(line: &str) -> Option<Labelled<'_>> {
    let start = indent(line);
    if start >= VALUE_COLUMN {
        return None;
    }
    let text = &line[start..];
    // The first letters tell which label it can be, so that only one is compared.
    let (label, value) = match text.as_bytes() {
        [b'I', ..] => (StateLabel::Id, text.strip_prefix("ID:")?),
        [b'F', ..] => (StateLabel::Function, text.strip_prefix("Function:")?),
        [b'N', ..] => (StateLabel::Name, text.strip_prefix("Name:")?),
        [b'R', ..] => (StateLabel::Result, text.strip_prefix("Result:")?),
        [b'D', ..] => (StateLabel::Duration, text.strip_prefix("Duration:")?),
        [b'W', ..] => (StateLabel::Warnings, text.strip_prefix("Warnings:")?),
        [b'C', b'o', ..] => (StateLabel::Comment, text.strip_prefix("Comment:")?),
        [b'C', ..] if let Some(value) = text.strip_prefix("Changes:") => (StateLabel::Changes, value),
        [b'C', ..] => (StateLabel::Changed, text.strip_prefix("Changed:")?),
        [b'S', b'L', ..] => (StateLabel::Sls, text.strip_prefix("SLS:")?),
        [b'S', ..] if let Some(value) = text.strip_prefix("Started:") => (StateLabel::Started, value),
        [b'S', ..] if text.starts_with("State: - ") => (StateLabel::State, text.strip_prefix("State:")?),
        _ => return None,
    };
    Some(Labelled { label, colon: line.len() - value.len() - 1, value: value.trim_ascii_start() })
}

pub(super) fn label(line: &str) -> Option<StateLabel> {
    labelled(line).map(|found| found.label)
}

pub(super) fn opens_state(line: &str) -> bool {
    matches!(label(line), Some(StateLabel::Id | StateLabel::State))
}

/// The minion that a summary's first line names. Releases before 2015 name none.
pub(super) fn summary(line: &str) -> Option<Option<&str>> {
    match Some(line).filter(|line| indent(line) < VALUE_COLUMN)?.trim_ascii().trim_start_matches(['#', ' ']) {
        "Summary" => Some(None),
        line => line.strip_prefix("Summary for ").map(Some),
    }
}

/// The line that completes a summary.
pub(super) fn is_total(line: &str) -> bool {
    let line = line.trim_ascii();
    let count = line.strip_prefix("Total states run:").or_else(|| line.strip_prefix("Total:"));
    count.is_some_and(|count| count.trim_ascii().parse::<u64>().is_ok())
}

/// A terse state starts its line, or follows its warnings with nothing between. Its name may go on below.
pub(super) fn opens_terse(line: &str) -> bool {
    line.starts_with("  Name: ") || indent(line) < VALUE_COLUMN && terse(line).is_some()
}

pub(super) fn terse(line: &str) -> Option<TerseState<'_>> {
    let (before, rest) = line.split_once("Name: ")?;
    let (name, function, outcome, started, duration) = match rest.rsplit_once(" - Function: ") {
        Some((name, rest)) if is_blank(before) || before.ends_with("  ") => {
            let (function, rest) = rest.split_once(" - Result: ")?;
            let after = |label: &str| rest.split_once(label)?.1.split(' ').find(|word| *word != "-");
            (name, function, rest.split_whitespace().next()?, after("Started: "), after("Duration: "))
        }
        _ => {
            let (timing, words) = before.split_once(" ms]").unwrap_or(("", before));
            let (started, duration) = timing.split_once(" [").unzip();
            let (function, outcome) = words.trim_ascii().split_once(' ')?;
            let is_timed = started.is_none_or(|time| !time.trim_ascii().contains(' '));
            let function = Some(function).filter(|function| is_timed && function.contains('.'))?;
            (rest, function, outcome.trim_ascii(), started.map(str::trim_ascii), duration.map(str::trim_ascii))
        }
    };
    let (result, has_changes) = match outcome {
        "Clean" | "True" => (Some(true), false),
        "Changed" | "Dirty" => (Some(true), true),
        "Differs" | "None" => (None, false),
        "Failed" | "False" => (Some(false), false),
        _ => return None,
    };
    Some(TerseState { name: name.trim_ascii_end(), function, result, has_changes, started, duration })
}

/// A state on one line, as `pkg_|-a_|-a_|-installed(retcode=2): …`.
pub(super) struct StateLine<'a> {
    /// Where the state's key starts.
    pub column: usize,
    pub key: &'a str,
    pub has_failed: bool,
    pub comment: &'a str,
}

pub(super) fn state_line(line: &str) -> Option<StateLine<'_>> {
    let (before, rest) = line.split_once("(retcode=")?;
    let (retcode, comment) = rest.split_once("):")?;
    let module = &before[..before.find(KEY_SEPARATOR)?];
    let column = module.rfind([' ', '\t']).map_or(0, |space| space + 1);
    let has_failed = retcode.parse::<i32>().ok()? != 0;
    Some(StateLine { column, key: &before[column..], has_failed, comment: comment.trim() })
}

pub(super) fn is_error(text: &str) -> bool {
    ERROR_WORDS.iter().any(|words| text.contains(words))
}

/// Whether a text holds something that only a state run's output has, in any form and behind any margin.
pub(super) fn is_salt_like(text: &str) -> bool {
    let is_followed = |label: &str, is_value: fn(&str) -> bool| {
        text.match_indices(label).any(|(at, _)| is_value(text[at + label.len()..].trim_ascii_start()))
    };
    let is_result = |rest: &str| ["True", "False", "None"].iter().any(|word| rest.starts_with(word));
    let is_count = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit());
    is_followed("Result:", is_result)
        || is_followed("Total states run:", is_count)
        || REMNANTS.iter().any(|sign| text.contains(sign))
        || text.matches(KEY_SEPARATOR).nth(2).is_some()
}
