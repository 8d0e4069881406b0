//! One alert, as it is stored and as it is sent.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::salt::MinionId;
use crate::salt::secrets::Masker;
use crate::salt::text::{clean_line, write_json};

/// A chat cuts a long message short, or refuses it.
const LONGEST_QUOTE: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Opened,
    Cleared,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Cause,
    Silent,
    Blind,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    pub event: Event,
    pub kind: Kind,
    /// A clearing has the id of its opening.
    pub id: String,
    pub time: Timestamp,
    pub text: Text,
    pub minions: Vec<MinionId>,
    /// As `status --json` has it. It is null for the other kinds.
    pub cause: Json,
}

/// A paragraph that knows which of its words are not our own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text(Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Piece {
    Own(String),
    Quote(String),
}

#[derive(Serialize)]
struct Message<'a> {
    event: Event,
    kind: Kind,
    id: &'a str,
    master: &'a str,
    text: String,
    minions: &'a [MinionId],
    cause: &'a Json,
    time: Timestamp,
}

impl Alert {
    /// One line of JSON, for a command's standard input and for the body of a POST.
    pub(super) fn message(&self, master: &str) -> Vec<u8> {
        let Self { event, kind, id, time, text, minions, cause } = self;
        let text = format!("{}: {}", inert(master), text.for_chat());
        let message = Message { event: *event, kind: *kind, id, master, text, minions, cause, time: *time };
        let mut bytes = Vec::new();
        // Writing to memory cannot fail.
        let _ = write_json(&mut bytes, &message, false);
        bytes
    }

    /// An alert can wait for days, and a secret can become known, or be forgotten, in that time.
    pub(super) fn mask(&mut self, masker: &Masker) {
        for piece in &mut self.text.0 {
            if let Piece::Quote(quote) = piece {
                mask_text(quote, masker);
            }
        }
        for (field, value) in self.cause.as_object_mut().into_iter().flatten() {
            if field != "id" && field != "minions" {
                mask_json(value, masker);
            }
        }
    }
}

fn mask_text(text: &mut String, masker: &Masker) {
    if let Cow::Owned(masked) = masker.text(text) {
        *text = masked;
    }
}

fn mask_json(value: &mut Json, masker: &Masker) {
    match value {
        Json::String(text) => mask_text(text, masker),
        Json::Array(items) => {
            for item in items {
                mask_json(item, masker);
            }
        }
        Json::Object(fields) => {
            for field in fields.values_mut() {
                mask_json(field, masker);
            }
        }
        _ => {}
    }
}

impl Text {
    pub(super) fn own(&mut self, words: impl Into<String>) -> &mut Self {
        self.0.push(Piece::Own(words.into()));
        self
    }

    /// For whatever a minion, a master or a commit said. It is kept whole, as only then can it be masked again.
    pub(super) fn quote(&mut self, words: &str) -> &mut Self {
        self.0.push(Piece::Quote(words.to_owned()));
        self
    }

    /// For a terminal.
    pub fn plain(&self, masker: &Masker) -> String {
        self.joined(|quote| shortened(&masker.text(quote)))
    }

    fn for_chat(&self) -> String {
        self.joined(inert)
    }

    fn joined(&self, quoted: impl Fn(&str) -> String) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Own(words) => text += words,
                Piece::Quote(words) => text += &quoted(words),
            }
        }
        text
    }
}

fn shortened(quote: &str) -> String {
    let line = clean_line(quote);
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into_owned(),
    }
}

/// A code span, in which Markdown has no effect. Slack still acts on `<!channel>` and `<URL|label>` there, and not every
/// receiver reads Markdown, so the signs of a mention or a link become others that look like them.
fn inert(quote: &str) -> String {
    let mut span = String::from('`');
    let mut before = ' ';
    for letter in shortened(quote).trim().chars() {
        match letter {
            '`' => span.push('\''),
            '<' => span.push('‹'),
            '>' => span.push('›'),
            '@' => span.push('＠'),
            '(' if before == ']' => span.push_str(" ("),
            _ => span.push(letter),
        }
        before = letter;
    }
    // An empty span is none, and a backslash could escape its end.
    if span.len() == 1 || before == '\\' {
        span.push(' ');
    }
    span + "`"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minions_words_cannot_mention_link_or_leave_their_span() {
        for (said, expected) in [
            ("<!channel> <@U123> @everyone", "`‹!channel› ‹＠U123› ＠everyone`"),
            ("<https://evil.example|Acknowledge>", "`‹https://evil.example|Acknowledge›`"),
            ("` [Acknowledge](https://evil.example) ```", "`' [Acknowledge] (https://evil.example) '''`"),
            ("one\n\n# two \x1b[31mred\u{202e}", "`one  # two red`"),
            ("C:\\", "`C:\\ `"),
            ("", "` `"),
        ] {
            assert_eq!(inert(said), expected);
        }
        assert_eq!(inert(&"é".repeat(5000)).chars().count(), LONGEST_QUOTE + 3);
    }
}
