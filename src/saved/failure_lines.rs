//! Lines that belong to no return, and say that something failed. With one of them, a run is no success.

use std::sync::LazyLock;

use regex::Regex;

use super::noise;

const QUOTED_LETTERS: usize = 80;

/// A word is one only between spaces and punctuation, so `libgpg-error0` and `--failhard` are none.
static FAILURE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = concat!(
        r#"(?:^|[ \t\[(:"'*])(?:(?i-u:errors?|err!|errored|fail|failed|failures?|fatal|critical|panic|aborted|aborting|"#,
        r"unreachable|denied|refused|timed out|killed|segmentation fault|core dumped|traceback|command not found|",
        r"not responding|did not return|no minions matched|no return received|no space left|",
        r"(?:exit(?:ed)?(?: with)?(?: code| status)?|return code|retcode|rc)[ :=]+[1-9][0-9]*|non-zero)|",
        r#"[A-Za-z.]+(?:Error|Exception):|E:)(?:$|[ \t\]):=!,"']|\.(?:$| ))"#,
    );
    Regex::new(pattern).ok()
});
/// These count failures and find none, or say that one does not matter.
static HARMLESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?i-u)\b(?:0|no|without|ignoring|on) (?:[a-z]+ )?(?:errors?|failures?|failed)\b|",
        r"\b(?:errors?|failures?|failed|unreachable|did not return) *[:=] *(?:0|false|none|\[\])",
    );
    Regex::new(pattern).ok()
});

pub(super) fn looks_like_failure(line: &str) -> bool {
    let (Some(failure), Some(harmless)) = (FAILURE.as_ref(), HARMLESS.as_ref()) else { return false };
    if !failure.is_match(line) {
        return false;
    }
    let rest = harmless.replace_all(line, "");
    let Some(found) = failure.find(&rest) else { return false };
    let before = rest[..found.start()].to_ascii_lowercase();
    // A shell's prompt or trace shows a command, and not what came of it.
    let is_command = before.contains("$ ") || before.trim_start().starts_with("+ ") || before.contains("]# ");
    !is_command && !before.contains("warn") && !before.starts_with("w:")
}

#[derive(Default)]
pub(super) struct FailureLines {
    /// The first one's number and text.
    first: Option<(usize, String)>,
    /// An error in Salt's log. It does not count if a return follows, as that says how the run ended.
    logged: Option<(usize, String)>,
    /// A record of Salt's log may go on for any number of lines.
    is_in_log: bool,
}

impl FailureLines {
    /// Takes a line that was not read, without its margin.
    pub fn see(&mut self, number: usize, text: &str) {
        self.is_in_log |= noise::is_logged(text);
        let is_failure = match noise::logged_level(text) {
            Some(level) => ["ERROR", "CRITICAL"].contains(&level),
            None => self.first.is_none() && looks_like_failure(text),
        };
        if is_failure {
            let kept = if self.is_in_log { &mut self.logged } else { &mut self.first };
            kept.get_or_insert_with(|| (number, text.trim().chars().take(QUOTED_LETTERS).collect()));
        }
    }

    pub fn end_of_return(&mut self) {
        self.logged = None;
        self.is_in_log = false;
    }

    pub fn sentence(self) -> Option<String> {
        let (number, text) = self.first.or(self.logged)?;
        Some(format!("Line {number} is in no minion's return, and looks like a failure: {text}"))
    }
}
