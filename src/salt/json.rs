//! JSON as Python writes it (NaN, Infinity, lone surrogates), read straight into msgpack.

use super::Data;

#[derive(Debug, thiserror::Error)]
#[error("invalid JSON")]
pub struct JsonError;

/// Reads one whole document.
pub fn parse(_text: &[u8], _max_depth: usize) -> Result<Data, JsonError> {
    todo!()
}
