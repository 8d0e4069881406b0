//! The operator's own keys, each bound to a Salt function or to a local command.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::values;
use crate::salt::{Call, args};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "fish", "su"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shortcut {
    #[serde(deserialize_with = "values::text")]
    pub key: String,
    /// A function with its arguments, as typed after `salt TARGET`.
    #[serde(deserialize_with = "values::optional_text")]
    pub salt: Option<String>,
    /// A program with its arguments. It is split into words as a shell would, and no shell runs it.
    #[serde(deserialize_with = "values::optional_text")]
    pub command: Option<String>,
    /// More variables for the command.
    #[serde(deserialize_with = "values::named_texts")]
    pub environment: BTreeMap<String, String>,
    /// Whether the command's output stays on screen until Enter.
    #[serde(deserialize_with = "values::flag")]
    pub wait: bool,
    /// Whether read-only mode allows the command. We cannot tell what a command changes.
    #[serde(deserialize_with = "values::flag")]
    pub read_only: bool,
}

/// Each message goes on from the shortcut's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadShortcut {
    #[error("needs a `key`, and either `salt` or `command`")]
    Incomplete,
    #[error("has a placeholder in `salt`; all chosen minions get the same call")]
    PlaceholderInCall,
    #[error("has a `salt` that cannot be sent: {0}")]
    Call(args::BadWords),
    #[error("has a `command` that cannot be split: {0}")]
    Command(args::BadWords),
    #[error("needs a program at the start of `command`, with no placeholder in its name")]
    NoProgram,
    #[error("has a placeholder in a shell script; use \"$SALTDECK_MINION\", or `environment`")]
    PlaceholderInScript,
}

/// What stands between braces in a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placeholder<'a> {
    Id,
    Jid,
    Grain(&'a str),
}

/// `template` with each placeholder replaced. Other braces, as in an awk program, stay as they are.
pub fn fill_in<E>(template: &str, mut value: impl FnMut(Placeholder) -> Result<String, E>) -> Result<String, E> {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let named = after.split_once('}').and_then(|(name, later)| match name {
            "id" => Some((Placeholder::Id, later)),
            "jid" => Some((Placeholder::Jid, later)),
            _ => Some((Placeholder::Grain(name.strip_prefix("grain:")?), later)),
        });
        let (text, later) = match named {
            Some((placeholder, later)) => (value(placeholder)?, later),
            None => ("{".to_owned(), after),
        };
        filled.push_str(&text);
        rest = later;
    }
    Ok(filled + rest)
}

fn has_placeholder(word: &str) -> bool {
    fill_in(word, |_| Err(())).is_err()
}

impl Shortcut {
    pub fn call(&self) -> Option<Result<Call, args::BadWords>> {
        Some(args::split(self.salt.as_ref()?).and_then(|words| match words.split_first() {
            Some((function, arguments)) => Call::typed(function, arguments),
            None => Err(args::BadWords::NoFunction),
        }))
    }

    pub fn words(&self) -> Result<Vec<String>, args::BadWords> {
        args::split(self.command.as_deref().unwrap_or_default())
    }

    pub(super) fn check(&self) -> Result<(), BadShortcut> {
        if self.key.is_empty() || self.salt.is_some() == self.command.is_some() {
            return Err(BadShortcut::Incomplete);
        }
        if let Some(call) = self.call() {
            if self.salt.as_deref().is_some_and(has_placeholder) {
                return Err(BadShortcut::PlaceholderInCall);
            }
            return call.map(drop).map_err(BadShortcut::Call);
        }
        let words = self.words().map_err(BadShortcut::Command)?;
        if words.first().is_none_or(|program| has_placeholder(program)) {
            return Err(BadShortcut::NoProgram);
        }
        let is_shell = |word: &&String| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
        let mut from_shell = words.iter().skip_while(|word| !is_shell(word));
        let has_script = from_shell.any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'));
        if has_script && from_shell.next().is_some_and(|script| has_placeholder(script)) {
            return Err(BadShortcut::PlaceholderInScript);
        }
        Ok(())
    }

    /// What the demo offers to an operator who has none.
    pub fn examples() -> BTreeMap<String, Self> {
        let uptime = Self { key: "f2".to_owned(), salt: Some("cmd.run uptime".to_owned()), ..Self::default() };
        let command = Some("echo A real shortcut would run: ssh {grain:fqdn}".to_owned());
        let ssh = Self { key: "f3".to_owned(), command, wait: true, read_only: true, ..Self::default() };
        [("uptime".to_owned(), uptime), ("ssh".to_owned(), ssh)].into()
    }
}
