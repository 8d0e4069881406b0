//! Why saved output was refused.

pub(super) const HOW_TO_SAVE: &str = "save a run with `salt '*' state.apply --out=json > FILE`";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SavedError(pub String);
