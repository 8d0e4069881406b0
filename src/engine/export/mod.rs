//! A run as JSON, text, Markdown or CSV.
