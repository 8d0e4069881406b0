//! YAML as Salt reads and writes it (PyYAML's YAML 1.1 types), read straight into msgpack with bounded aliases.

use super::{Data, Value};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct YamlError {
    pub line: usize,
    pub message: String,
    /** The text ended inside a value. */
    pub cut: bool,
}

/// Reads one document, with merge keys resolved. An empty text is null.
pub fn parse(_text: &str, _max_depth: usize) -> Result<Data, YamlError> {
    todo!()
}
/// A value as indented YAML-like lines for people to read. The lines are not yet cleaned of control codes.
pub fn lines(_value: Value) -> Vec<String> {
    todo!()
}
