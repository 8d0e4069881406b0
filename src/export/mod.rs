//! A run as JSON, text, Markdown or CSV.

mod csv;
pub mod doctor;
mod findings;
mod json;
pub mod notes;
mod outline;
mod prose;
pub mod suspects;
pub mod words;

pub use self::csv::csv;
pub use self::json::json;
pub use self::prose::{markdown, text};

const DIFF_WARNING: &str = "A diff or a command's output can hold a secret that saltdeck cannot recognise.";
