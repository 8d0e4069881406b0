//! `forget`: removes a secret that the masker could not know from all that is stored for a master.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::task::spawn_blocking;

use super::exit::{FAILURE, SUCCESS};
use super::output::{ask_unseen, print_json, print_text, say};
use super::source::Sources;
use crate::document::words::counted;
use crate::engine::results::without_passing;
use crate::salt::decode;
use crate::salt::secrets::Eraser;
use crate::session::{Connection, Forgotten};

/// Room for the largest private keys. More than this is a file that was piped in by mistake.
const LONGEST_TEXT: usize = 64 << 10;

pub async fn forget(sources: &mut Sources, json: bool) -> Result<u8> {
    let setup = sources.setup.clone();
    let files = sources.with_login(async |connection: &Connection| connection.stored_files(&setup).await).await?;
    let eraser = Arc::new(Eraser::new(&read_text().await?, without_passing)?);
    let mut forgotten = Forgotten::default();
    for files in files {
        let eraser = Arc::clone(&eraser);
        forgotten.add(spawn_blocking(move || files.forget(&eraser)).await??);
    }
    if json {
        print_json(&forgotten)?;
    } else {
        print_text(&worded(&forgotten))?;
    }
    for left in &forgotten.left {
        say(format!("saltdeck: the text may still be in {}: {}", left.file.display(), left.why));
    }
    Ok(if forgotten.left.is_empty() { SUCCESS } else { FAILURE })
}

/// The text is never an argument, which the shell's history and `ps` would show.
async fn read_text() -> Result<String> {
    if io::stdin().is_terminal() {
        return ask_unseen("Text to forget: ".to_owned()).await.context("no text was given");
    }
    let read = || decode::text(io::stdin().take(2 * LONGEST_TEXT as u64 + 4));
    let text = spawn_blocking(read).await?.context("cannot read the text from standard input")?;
    if text.len() > LONGEST_TEXT {
        bail!("the text is over {} KiB; give only the secret, not the file that holds it", LONGEST_TEXT >> 10);
    }
    Ok(text)
}

fn worded(forgotten: &Forgotten) -> String {
    let mut text = match forgotten.removed {
        0 => "Removed nothing: no stored value holds that text, spelled as you gave it.\n".to_owned(),
        count => format!("Removed the text from {} in:\n", counted(count, "place")),
    };
    for file in &forgotten.files {
        text.push_str(&format!("  {}\n", file.display()));
    }
    text.push_str("It is masked for this master from now on. Salt's job cache and your saved reports still hold it.\n");
    text
}
