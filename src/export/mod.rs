//! A run as JSON, text, Markdown or CSV.

pub mod answers;
pub mod cause;
mod csv;
mod findings;
mod json;
pub mod mutes;
pub mod notes;
pub mod onsets;
mod outline;
pub mod review;
mod state;
pub mod suspects;
mod times;

pub use self::csv::{CsvTable, csv, write_csv};
pub use self::json::{dated_json, json};
pub use self::outline::{dated_markdown, markdown, review_page, text, write_text};
pub use self::state::UNKNOWN_CONTENTS;

const DIFF_WARNING: &str = "A diff or a command's output can hold a secret that saltdeck cannot recognise.";
