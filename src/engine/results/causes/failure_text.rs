//! What one failure said, in the form in which it is diagnosed.

use std::borrow::Cow;

use super::salt_errors::{BETWEEN_ERRORS, separate};
use crate::engine::results::normalize::{holds_plain_id, without_distinct_id, without_word};
use crate::engine::results::rows::{State, prose};
use crate::engine::results::verdict::Expect;
use crate::salt::Value;
use crate::salt::text::clean;

/// With `<id>` for the minion's id. Equal texts give an equal diagnosis.
#[derive(Default, Hash)]
pub(super) struct FailureText<'a> {
    pub id: Cow<'a, str>,
    pub function: &'a str,
    pub name: String,
    pub comment: String,
    pub command: Option<CommandOutput>,
    /// The minion's id, where it is an ordinary word that stands in the text and may or may not mean the minion.
    pub plain_id: Option<&'a str>,
}

#[derive(Hash)]
pub(super) struct CommandOutput {
    pub exit: String,
    pub stdout: String,
    pub stderr: String,
}

pub(super) fn general(text: &str, minion: &str) -> String {
    without_distinct_id(clean(text).trim(), minion).into_owned()
}

impl<'a> FailureText<'a> {
    pub fn of_state(minion: &'a str, state: &State<'a>) -> Self {
        let name = general(&state.name.get(), minion);
        let comment = general(last_attempt(&state.comment.get()), minion);
        let command = CommandOutput::of(state.changes, minion);
        let comment =
            if comment.is_empty() && command.is_none() { format!("{} {name} failed", state.function) } else { comment };
        let id = without_word(state.id, minion);
        Self { id, function: state.function, name, comment, command, plain_id: None }.on(minion)
    }

    /// For a return that is no set of states.
    pub fn of_value(minion: &'a str, value: Value, expect: Expect, retcode: Option<i64>) -> Self {
        let is_prose =
            value.raw_text().is_some() || value.is_list() && value.items().all(|item| item.raw_text().is_some());
        let text = if is_prose && value.is_list() && is_list_of_errors(value, expect) {
            value.items().map(Value::text).collect::<Vec<_>>().join(BETWEEN_ERRORS)
        } else if is_prose {
            prose(value)
        } else {
            value.text().into_owned()
        };
        let text = general(&text, minion);
        let command = CommandOutput::of(value, minion);
        let comment = match retcode {
            _ if command.is_some() => String::new(),
            Some(code) if text.is_empty() => format!("Exit {code} with no output"),
            _ if text.is_empty() => "The return is empty".to_owned(),
            _ if is_prose => text,
            _ if expect == Expect::Function => format!("Returned {text}"),
            _ => format!("Not a set of states: {text}"),
        };
        Self { comment, command, ..Self::default() }.on(minion)
    }

    fn on(mut self, minion: &'a str) -> Self {
        let outputs = self.command.iter().flat_map(|command| [&command.stdout, &command.stderr]);
        let is_held = [&self.name, &self.comment].into_iter().chain(outputs).any(|text| holds_plain_id(text, minion));
        self.plain_id = is_held.then_some(minion);
        self
    }

    /// One for each error, if this is the list of a run that did not compile, as the history keeps it.
    pub fn each_error(self, minion: &'a str) -> Vec<Self> {
        if !self.name.is_empty() || self.command.is_some() || !self.comment.contains(BETWEEN_ERRORS) {
            return vec![self];
        }
        let errors = separate(self.comment.split(BETWEEN_ERRORS).map(|error| error.trim().to_owned()));
        if errors.is_empty() {
            return vec![self];
        }
        let one =
            |comment| Self { id: self.id.clone(), function: self.function, comment, ..Self::default() }.on(minion);
        errors.into_iter().map(one).collect()
    }
}

impl CommandOutput {
    fn of(changes: Value, minion: &str) -> Option<Self> {
        let [retcode, stdout, stderr] = changes.pick(["retcode", "stdout", "stderr"]);
        if retcode.is_null() || stdout.is_null() && stderr.is_null() {
            return None;
        }
        let [stdout, stderr] = [stdout, stderr].map(|text| general(&text.as_str().unwrap_or_default(), minion));
        Some(Self {
            exit: clean(&retcode.text()).chars().take(20).filter(|letter| *letter != '\n').collect(),
            stdout,
            stderr,
        })
    }
}

/// Another function's list may be the lines of one message.
fn is_list_of_errors(list: Value, expect: Expect) -> bool {
    expect != Expect::Function || list.items().any(|item| item.text().contains("SLS"))
}

/// With `retry`, Salt quotes the comment of each earlier attempt before the last one's.
fn last_attempt(comment: &str) -> &str {
    if !comment.starts_with("Attempt 1: Returned a result of") {
        return comment;
    }
    let Some((_, quoted)) = comment.rsplit_once(", with the following comment: \"") else { return comment };
    // The two are mostly the same text, which finds the closing quote even where the comment has quotes of its own.
    let repeated = quoted.get(quoted.len() / 2 + 1..).filter(|last| quoted.starts_with(last));
    repeated.or_else(|| Some(quoted.split_once("\"\n")?.1)).unwrap_or(comment)
}
