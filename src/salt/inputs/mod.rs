//! Has a minion digest all that goes into a state run, so that two runs can be compared and no value travels.

mod digests;
mod listing;

use serde::{Deserialize, Serialize};

pub use self::digests::{Digest, Digests};
pub use self::listing::{ListedState, Listing};
pub use super::input_templates::FUNCTION;
use super::input_templates::{DIGEST, RENDERING_KEYWORDS};
use super::{Call, Data, Value};

const STAND_IN: &str = "(saltdeck's template that digests the inputs of a run)";
const LISTING_STAND_IN: &str = "(saltdeck's template that looks for a state)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    /// A state's function, arguments and requisites, as the minion renders them.
    Arguments,
    /// A file or a folder of the file server that a state uses as it is.
    File,
    /// What a state's template renders.
    Template,
    /// The text of a template, or of a file that it names.
    Import,
    /// A source on the minion itself.
    Local,
    /// The value that an argument such as `contents_pillar` names.
    Lookup,
    /// A source on another server, which no hash in the state pins. It has no digest.
    Download,
    /// The same in a state with an `onlyif`, which may wait for an earlier state.
    LaterDownload,
    /// The states of a run that this state starts. It has no digest.
    Nested,
    /// A file that looks at `opts.test`, with the files that it names. It has no digest if it includes other SLS.
    RealRunOnly,
    /// One top-level key of the pillar.
    Pillar,
    /// A custom module.
    Module,
    /// What the SLS files exclude.
    Excludes,
}

/// One thing that goes into a run. The fields about a state are empty where it belongs to none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Input {
    pub kind: InputKind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub sls: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub saltenv: String,
    /// The file as it follows `salt://`, or the pillar key.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
}

impl Input {
    /// The environment that its file, or else its state, comes from.
    pub fn environment(&self) -> &str {
        self.path.split_once("?saltenv=").map_or(&self.saltenv, |(_, name)| name)
    }
}

/// What the digests will be compared with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    SameRunLater,
    /// The digests then leave out the environment's name, a state's SLS, the pillar as a whole and the custom modules.
    OtherBranch,
}

/// The call that asks for the inputs of the state run `run`.
pub fn call(run: &Call, comparison: Comparison) -> Call {
    let keywords = RENDERING_KEYWORDS.into_iter().filter_map(|key| Some((key, run.get(key)?)));
    let mut call = Call::of_template(&DIGEST).kwarg("across_branches", &(comparison == Comparison::OtherBranch));
    call.set("run", Data::map(keywords));
    let position = usize::from(run.function == "state.sls_id");
    let mods = run.get("mods").or(run.args.get(position).map(Data::value));
    if let Some(mods) = mods
        && !run.is_highstate()
    {
        call.set("mods", mods.to_data());
    }
    call
}

/// The same call for people to read, with a short stand-in for each template.
pub fn without_templates(call: &Call) -> Option<Call> {
    call.digested_rendering()?;
    let mut short = call.clone().kwarg("string", if Listing::is_asked_by(call) { LISTING_STAND_IN } else { STAND_IN });
    short.remove("digest_template");
    Some(short)
}

/// Whether `call` is what [`without_templates`] gives, as in a journal.
pub fn was_shortened(call: &Call) -> bool {
    call.function == FUNCTION && call.get("string").and_then(Value::raw_text) == Some(STAND_IN.as_bytes())
}

/// Why a minion gave no digests.
#[derive(Debug, thiserror::Error)]
pub enum NoDigests {
    #[error("it did not answer")]
    Silent,
    /// The first line of what it answered instead.
    #[error("{0}")]
    Said(String),
    #[error("its answer cannot be read: {0}")]
    Unreadable(serde_json::Error),
    #[error("its answer was cut short")]
    CutShort,
}

/// A minion's answer: the list of its inputs, still as JSON, and a digest for each.
pub fn split_answer(answer: &str) -> Result<(&str, Digests), NoDigests> {
    let parts = answer.split_once('\n').filter(|(inputs, _)| inputs.starts_with('['));
    let read = parts.and_then(|(inputs, digests)| Some((inputs, digests.parse().ok()?)));
    read.ok_or_else(|| NoDigests::Said(answer.lines().next().unwrap_or_default().to_owned()))
}

pub fn parse_inputs(json: &str) -> Result<Vec<Input>, NoDigests> {
    serde_json::from_str(json).map_err(NoDigests::Unreadable)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::salt::Client;

    fn asking(words: &[&str]) -> Call {
        let words: Vec<String> = words.iter().map(|&word| word.to_owned()).collect();
        call(&Call::state_apply(&words).unwrap(), Comparison::SameRunLater)
    }

    #[test]
    fn only_our_own_templates_with_safe_keywords_count_as_reading() {
        assert!(asking(&["nginx", "saltenv=qa"]).only_reads(Client::Minions));
        assert!(asking(&[]).only_reads(Client::Minions));
        assert!(Listing::call("nginx").only_reads(Client::Minions));
        let unsafe_calls = [
            Listing::call("nginx").kwarg("string", "{{ salt['cmd.run']('id') }}"),
            Listing::call("nginx").kwarg("default_renderer", "jinja|py"),
            Listing::call("nginx").kwarg("run", &serde_json::json!({})),
            asking(&[]).kwarg("wanted", "nginx"),
            asking(&["pillar={a: 1}"]),
            asking(&["pillarenv=qa"]),
            asking(&["localconfig=/tmp/minion"]),
            asking(&[]).kwarg("string", "{{ salt['cmd.run']('id') }}"),
            asking(&[]).kwarg("digest_template", "{{ salt['cmd.run']('id') }}"),
            asking(&[]).kwarg("default_renderer", "jinja|py"),
            asking(&[]).kwarg("context", &serde_json::json!({"digest_template": "{{ 1 }}"})),
            asking(&[]).kwarg("run", &serde_json::json!({"test": false})),
            asking(&[]).kwarg("run", &serde_json::json!([["pillar", {"a": 1}]])),
            asking(&[]).arg("salt://other.sls"),
        ];
        for (number, call) in unsafe_calls.iter().enumerate() {
            assert!(!call.only_reads(Client::Minions), "call {number}");
        }
    }
}
