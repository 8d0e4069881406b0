//! The line on which an SLS declares or extends a state.

use super::files::TreeFiles;
use super::text::{UNKNOWN, fits, outline, without_jinja};

/// As `salt://nginx/init.sls:16`. It has no line where a macro or another renderer writes the id.
pub fn place(files: &TreeFiles, sls: &str, id: &str) -> Option<String> {
    let file = files.sls(sls)?;
    let root = outline(&without_jinja(&file.text));
    let extended = root.named("extend").flat_map(|extend| extend.members());
    let mut best: Option<(usize, usize)> = None;
    for state in root.members().chain(extended) {
        let Some(written) = state.key.as_deref().filter(|written| fits(written, id)) else { continue };
        let spelled_out = written.replace(UNKNOWN, "").len();
        if best.is_none_or(|(most, _)| spelled_out > most) {
            best = Some((spelled_out, state.line));
        }
    }
    Some(match best {
        Some((_, line)) => format!("salt://{}:{line}", file.path),
        None => format!("salt://{}", file.path),
    })
}
