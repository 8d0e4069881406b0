//! A run as JSON, text, Markdown or CSV.

mod csv;
pub mod diagnose;
pub mod doctor;
pub mod entries;
mod findings;
mod json;
pub mod notes;
pub mod onsets;
mod outline;
mod prose;
pub mod status;
pub mod suspects;
pub mod why;
pub mod words;

pub use self::csv::csv;
pub use self::json::{dated_json, json};
pub use self::prose::{dated_markdown, dated_text, markdown, text};

const DIFF_WARNING: &str = "A diff or a command's output can hold a secret that saltdeck cannot recognise.";
