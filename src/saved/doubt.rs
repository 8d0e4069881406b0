//! Values that hold no states. Each is a state run's error, the answer of another function, or not Salt's at all.

use super::failure_lines::looks_like_failure;
use super::signs;
use crate::salt::{Data, MinionId, Return, Value, is_state_set};

/// Keys under which a state's changes, or another program, hold the text of an error.
const FIELD_NAMES: [&str; 15] = [
    "stderr",
    "stdout",
    "comment",
    "diff",
    "error",
    "errors",
    "_error",
    "msg",
    "message",
    "reason",
    "detail",
    "output",
    "exception",
    "traceback",
    "log",
];

/// The form of some output and the outline of its margin. What shares both with a sure return is probably Salt's too.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct OutputLayout {
    pub is_json: bool,
    pub is_yaml: bool,
    pub margin: String,
}

/// What the rest of its document says about a value that holds neither states nor a known error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Company {
    /// Other minions' states stand beside it.
    States,
    Alone,
    /// Only more such values do.
    Others,
}

pub(super) type DoubtKind = (MinionId, OutputLayout, [bool; 6]);

pub(super) struct Doubtful {
    pub answer: Return,
    pub layout: OutputLayout,
    pub line: usize,
    pub company: Company,
    pub follows_states: bool,
    /// It came in a listing or an envelope that names the function.
    pub is_of_known_job: bool,
}

/// Whether a return is surely an error, by Salt's wording or by salt-ssh's wrapping.
pub(super) fn is_error(answer: &Return) -> bool {
    let value = answer.value.value();
    if is_field(&answer.minion) {
        return false;
    }
    let [retcode, stdout, stderr, error] = value.pick(["retcode", "stdout", "stderr", "_error"]);
    // `cmd.run_all` gives the same three keys, and a pid.
    let is_ssh_failure = retcode.is_truthy() && !(stdout.is_null() && stderr.is_null()) && value.find("pid").is_none();
    is_ssh_failure
        || error.is_truthy()
        || answer.retcode.is_some_and(|code| code != 0)
        || value.as_str().into_iter().chain(value.strings()).any(|text| signs::is_error(&text))
}

pub(super) fn is_field(key: &str) -> bool {
    FIELD_NAMES.iter().any(|name| name.eq_ignore_ascii_case(key))
}

fn is_capitalised(word: &str) -> bool {
    let mut letters = word.chars();
    letters.next().is_some_and(char::is_uppercase) && letters.all(char::is_lowercase)
}

/// The states of a set that have their result. Any other value stays as it is.
pub(super) fn whole_part(value: &Data) -> Data {
    if !is_state_set(value.value()) {
        return value.clone();
    }
    let is_whole = |state: Value| state.find("result").is_some_and(|result| result.raw_text().is_none());
    Data::map(value.value().entries().filter(|(_, state)| is_whole(*state)).map(|(key, state)| (key.text(), state)))
}

impl Doubtful {
    /// Whether it counts as its minion's return, given that Salt printed it and that the input holds a state run.
    pub fn is_return(&self, has_run: bool) -> bool {
        let value = self.answer.value.value();
        // The notice about a silent minion ends in `command:` and this line, which look like a return once it is wrapped.
        let ends_notice = value.as_str().is_some_and(|text| text.trim_start().starts_with("salt-run jobs.lookup_jid"));
        if is_field(&self.answer.minion) || ends_notice {
            return false;
        }
        // Errors come as a list of sentences. The lists of `saltutil.sync_all` and its like hold single words.
        if is_error(&self.answer) || value.strings().any(|text| text.contains(' ')) {
            return true;
        }
        if has_run || self.company == Company::Others || value.as_bool() == Some(true) || value.as_f64().is_some() {
            return false;
        }
        // A line such as `Tests: 4 passed` reads as YAML. Minions' ids are seldom words with a capital.
        if !self.layout.is_json && is_capitalised(&self.answer.minion) {
            return false;
        }
        let is_empty_set = value.is_map() && !value.is_truthy();
        let is_sentence = value.as_str().is_some_and(|text| text.contains(' '));
        self.follows_states || is_empty_set || is_sentence || value.is_null() || value.as_bool() == Some(false)
    }

    /// A tool that runs Salt on several targets, as `qubesctl` does, gives a line such as `vault: ERROR (…)` for each.
    pub fn is_error_of_target(&self) -> bool {
        let target = &self.answer.minion;
        let is_id = !is_field(target) && !is_capitalised(target) && !looks_like_failure(target);
        let text = self.answer.value.value().as_str().unwrap_or_default();
        is_id && ["ERROR", "FAILED"].iter().any(|word| text.starts_with(word))
    }

    /// Its key and text, if it is a string of JSON that looks like a failure.
    pub fn failure_in_json(&self) -> Option<String> {
        let text = self.answer.value.value().as_str()?;
        let is_failure = self.layout.is_json && !is_field(&self.answer.minion) && looks_like_failure(&text);
        is_failure.then(|| format!("{}: {text}", self.answer.minion))
    }

    /// Equal for values that would all be judged alike.
    pub fn kind(&self) -> DoubtKind {
        let verdicts = [
            self.is_return(false),
            self.is_return(true),
            self.hides_states(),
            self.could_be_failure(),
            self.is_error_of_target(),
            self.failure_in_json().is_some(),
        ];
        (self.answer.minion.clone(), self.layout.clone(), verdicts)
    }

    /// Whether a state run lies somewhere inside it, as when another program quotes Salt's output in its own JSON.
    pub fn hides_states(&self) -> bool {
        let text = String::from_utf8_lossy(self.answer.value.bytes());
        ["__run_num__", "Total states run:", signs::COMPILE_FAILURE].iter().any(|sign| text.contains(sign))
            || text.contains("Function: ") && text.contains("Result: ")
    }

    /// In YAML any line with a colon holds a string, so only JSON's strings are taken on trust.
    fn could_be_failure(&self) -> bool {
        let value = self.answer.value.value();
        match value.as_str() {
            _ if is_field(&self.answer.minion) => false,
            Some(text) => self.layout.is_json || ["ERROR", "Traceback"].iter().any(|sign| text.contains(sign)),
            None if value.is_map() => !value.is_truthy() || value.find("retcode").is_some(),
            None => value.as_f64().is_none() && value.items().all(|item| item.raw_text().is_some()),
        }
    }
}

/// The returns of an input that has no sure one. Any map would read as minions and their returns, so all of them must
/// look like a state run's. The error says what was found in their place, if anything was.
pub(super) fn as_whole_input(mut found: Vec<Doubtful>) -> Result<Vec<Doubtful>, Option<String>> {
    if let Some(layout) = found.iter().find(|it| it.could_be_failure()).map(|it| it.layout.clone()) {
        found.retain(|it| it.layout == layout || it.hides_states());
    }
    match found.iter().find(|it| it.hides_states()).or_else(|| found.iter().find(|it| !it.could_be_failure())) {
        Some(odd) if odd.hides_states() => Err(Some(format!(
            "{:?} at line {} holds a run inside another program's output, so take the run out first",
            &*odd.answer.minion, odd.line
        ))),
        Some(odd) => {
            Err(Some(format!("{:?} at line {} holds neither states nor an error", &*odd.answer.minion, odd.line)))
        }
        None if found.is_empty() => Err(None),
        None => Ok(found),
    }
}
