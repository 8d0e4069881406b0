//! What leaves the console: the clipboard, saved reports and the equal `salt` command.

use std::io::Write;
use std::path::PathBuf;

use crossterm::Command;
use crossterm::clipboard::CopyToClipboard;

use crate::engine::Run;
use crate::export;
use crate::salt::args::shell_quote;
use crate::salt::target::Target;
use crate::salt::text::{clean, write_json};
use crate::salt::{Call, MinionId};
use crate::session::Session;
use crate::store::private;

/// Many terminals drop a longer OSC 52 sequence without a word.
pub const MOST_COPIED: usize = 74_000;

pub fn salt_command(target: &Target, call: &Call) -> String {
    let flag = target.flag().map(|flag| format!("{flag} ")).unwrap_or_default();
    format!("salt {flag}{} {}", shell_quote(&target.expression), call.typed_line())
}

/// A Fleet filter for exactly these minions, whatever characters their ids have.
pub fn list_filter(minions: &[MinionId]) -> String {
    let plain = |id: &MinionId| id.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    if minions.iter().all(plain) {
        format!("L@{}", Target::of_ids(minions).expression)
    } else {
        serde_json::to_string(minions).unwrap_or_default()
    }
}

pub fn markdown(run: &Run, session: &Session) -> String {
    export::markdown(run, &session.engine.fleet, &session.context.masker)
}

/// The OSC 52 sequence that puts `text` on the clipboard of the operator's own machine.
pub fn to_clipboard(text: &str) -> Result<Vec<u8>, String> {
    if text.len() > MOST_COPIED {
        return Err(format!(
            "At {} kB this is too long for a terminal's clipboard; ctrl-s saves a report.",
            text.len() / 1000
        ));
    }
    let mut sequence = String::new();
    CopyToClipboard::to_clipboard_from(clean(text).as_bytes())
        .write_ansi(&mut sequence)
        .map_err(|error| error.to_string())?;
    Ok(sequence.into_bytes())
}

pub fn file_name(run: &Run) -> String {
    format!("saltdeck-{}.md", run.jids.first().map_or("report", |jid| jid))
}

pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Gives the words to say once it is written. An existing file is never replaced.
pub fn save(run: &Run, session: &Session, name: &str) -> Result<String, String> {
    let (path, masker) = (expand_home(name), &session.context.masker);
    let write = || {
        let mut bytes = Vec::new();
        match path.extension().and_then(|end| end.to_str()) {
            Some("csv") => bytes = export::csv(run, masker).into_bytes(),
            Some("json") => write_json(&mut bytes, &export::json(run, masker), true)?,
            _ => bytes = markdown(run, session).into_bytes(),
        }
        private::create_new(&path)?.write_all(&bytes)
    };
    write().map_err(|error| format!("Cannot save {name}: {error}. Try another name."))?;
    Ok(format!("Saved {name}. A diff in it can hold a secret."))
}
