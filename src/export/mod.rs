//! A run as JSON, text, Markdown or CSV.

pub mod answers;
mod csv;
pub mod diagnose;
pub mod doctor;
pub mod entries;
mod findings;
pub mod grains;
mod json;
mod markdown;
pub mod notes;
pub mod onsets;
mod outline;
mod prose;
pub mod review;
pub mod status;
pub mod suspects;
pub mod why;
pub mod words;

pub use self::csv::csv;
pub use self::json::{dated_json, json};
pub use self::markdown::{dated_markdown, markdown};
pub use self::prose::{dated_text, text};

const DIFF_WARNING: &str = "A diff or a command's output can hold a secret that saltdeck cannot recognise.";
