//! What leaves the console: the clipboard, saved reports and the equal `salt` command.

use std::path::{Path, PathBuf};

use crossterm::Command;
use crossterm::clipboard::CopyToClipboard;

use super::keys::{Action, Keymap};
use super::refused::{ActionResult, refuse};
use crate::engine::Run;
use crate::export;
use crate::salt::secrets::Masker;
use crate::salt::target::{Target, TargetKind};
use crate::salt::text::{clean, write_json};
use crate::salt::{Call, MinionId};
use crate::session::View;

/// Many terminals drop a longer OSC 52 sequence without a word.
pub const MOST_COPIED: usize = 74_000;

pub fn salt_command(target: &Target, call: &Call, masker: &Masker) -> String {
    let mut target = target.clone();
    if target.kind != TargetKind::List {
        target.expression = masker.target(&target.expression).into_owned();
    }
    format!("salt {} {}", target.salt_words(), masker.call(call).typed_line())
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

pub fn markdown(run: &Run, view: &View) -> String {
    export::dated_markdown(run, view.history.answers.onsets_of(run.id), &view.engine.fleet, &view.setup.masker)
}

/// The OSC 52 sequence that puts `text` on the clipboard of the operator's own machine.
pub fn to_clipboard(text: &str, keymap: &Keymap) -> ActionResult<Vec<u8>> {
    if text.len() > MOST_COPIED {
        return refuse(format!(
            "At {} kB this is too long for a terminal's clipboard; {} saves a report.",
            text.len() / 1000,
            keymap.name(Action::Save)
        ));
    }
    let mut sequence = String::new();
    CopyToClipboard::to_clipboard_from(clean(text).as_bytes()).write_ansi(&mut sequence)?;
    Ok(sequence.into_bytes())
}

pub fn file_name(run: &Run) -> String {
    format!("saltdeck-{}.md", run.jids.first().map_or("report", |jid| jid))
}

pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// The report of `run`, in the format that the file's extension names.
pub fn report(run: &Run, view: &View, path: &Path) -> ActionResult<Vec<u8>> {
    let masker = &view.setup.masker;
    match path.extension().and_then(|end| end.to_str()) {
        Some("csv") => Ok(export::csv(run, masker).into_bytes()),
        Some("json") => {
            let mut bytes = Vec::new();
            write_json(&mut bytes, &export::dated_json(run, view.history.answers.onsets_of(run.id), masker), true)?;
            Ok(bytes)
        }
        _ => Ok(markdown(run, view).into_bytes()),
    }
}
