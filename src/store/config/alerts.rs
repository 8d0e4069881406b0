//! Where `collect --follow` sends its alerts.

use std::fmt;
use std::time::Duration;

use reqwest::Url;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

use super::values;
use crate::salt::args;

/// In a line of words, these would mean something only to a shell.
const SHELL_WORDS: [&str; 9] = ["|", "||", "&", "&&", ";", "<", ">", ">>", "2>&1"];
/// A shorter part of a URL, such as `hooks` or `services`, is no token.
const SHORTEST_TOKEN: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertSettings {
    /// A program and its arguments, or nothing. No shell runs it.
    #[serde(deserialize_with = "command")]
    pub command: Vec<String>,
    pub webhook: Option<WebhookUrl>,
    /// How long something new gathers its minions before it is told.
    #[serde(deserialize_with = "values::wait")]
    pub after: Duration,
}

impl Default for AlertSettings {
    fn default() -> Self {
        Self { command: Vec::new(), webhook: None, after: Duration::from_mins(2) }
    }
}

impl AlertSettings {
    /// A master freezes, and a minion goes stale, with no event. Whoever is to tell of that looks this often.
    pub fn round(&self) -> Duration {
        self.after.clamp(Duration::from_secs(5), Duration::from_secs(30))
    }
}

/// A list of words, or one line that is split as a shell would split it.
fn command<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let line = match Value::deserialize(from)? {
        Value::Null => return Ok(Vec::new()),
        Value::Sequence(words) => return words.into_iter().map(|it| values::word(it).map_err(Error::custom)).collect(),
        line => values::text(line).map_err(Error::custom)?,
    };
    let words = args::split(&line).map_err(|why| Error::custom(format!("cannot be split into words: {why}")))?;
    match words.iter().find(|word| SHELL_WORDS.contains(&word.as_str())) {
        Some(word) => Err(Error::custom(format!("has `{word}`, but no shell runs it; put that into a script"))),
        None => Ok(words),
    }
}

/// Whoever has it can post to the chat, so no message shows it.
#[derive(Clone, PartialEq, Eq)]
pub struct WebhookUrl(Url);

impl WebhookUrl {
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// What to hide wherever it shows, as in the diff of a config that Salt itself manages.
    pub fn secrets(&self) -> Vec<String> {
        let url = &self.0;
        let parts = url.path().split('/').chain(url.query().unwrap_or_default().split(['&', '=']));
        let tokens = parts.chain(url.password()).filter(|part| part.len() >= SHORTEST_TOKEN);
        tokens.chain([url.as_str()]).map(str::to_owned).collect()
    }
}

impl fmt::Debug for WebhookUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("WebhookUrl(..)")
    }
}

impl<'de> Deserialize<'de> for WebhookUrl {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)?.as_str().map(Url::parse) {
            Some(Ok(url)) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err(Error::custom("must be a URL that begins with https:// or http://")),
        }
    }
}
