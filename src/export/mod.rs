//! A run as JSON, text, Markdown or CSV.

mod csv;
mod findings;
mod json;
mod outline;
mod prose;
mod redact;

pub use self::csv::csv;
pub use self::json::json;
pub use self::prose::{markdown, text};

use crate::engine::Run;

const DIFF_WARNING: &str = "A diff or a command's output can hold a secret that saltdeck cannot recognise.";

/// What every form of a report must say.
fn notes(run: &Run) -> impl Iterator<Item = &String> {
    run.notes.iter().chain(run.error.iter().filter(|error| !run.notes.contains(error)))
}
