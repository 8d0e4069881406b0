//! Runs the operator's editor on a file of the state or pillar tree.

use std::io;
use std::path::Path;
use std::process::Command;

use super::foreground;
use super::refused::{ActionResult, refuse};

/// Blocks until the editor ends, and says whether the file is different now. The terminal must be free for it.
pub fn edit(path: &Path, line: usize) -> ActionResult<bool> {
    let editor =
        ["VISUAL", "EDITOR"].iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.trim().is_empty()));
    let editor = editor.unwrap_or("vi".to_owned());
    let before = std::fs::read(path).ok();
    let status = run(&editor, path, line).map_err(|error| format!("Cannot start {editor}: {error}"))?;
    match status.code() {
        Some(0) => Ok(std::fs::read(path).ok() != before),
        Some(127) => refuse(format!("There is no editor called {editor}. Set $EDITOR to one that is installed.")),
        _ => refuse(format!("{editor} ended with {status}, so nothing is previewed.")),
    }
}

/// `$EDITOR` is shell text, as for git. The path is an argument, and absolute so that it cannot be read as an option.
fn run(editor: &str, path: &Path, line: usize) -> io::Result<std::process::ExitStatus> {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", &format!("exec {editor} \"$@\""), "editor", &format!("+{line}")])
        .arg(std::path::absolute(path)?);
    foreground::run(&mut command)
}
