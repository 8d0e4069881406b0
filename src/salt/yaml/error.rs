//! Why a text is not YAML that Salt would read.

use crate::salt::value::Malformed;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct YamlError {
    pub line: usize,
    pub message: String,
    /// The text ended inside a value.
    pub cut: bool,
}

/// What is wrong with a value that the parser itself accepts.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mistake {
    #[error("a second document starts here, but only one is allowed")]
    SecondDocument,
    #[error("an alias refers to a value that holds it")]
    CircularAlias,
    #[error("aliases expand to over {0} times the text's size")]
    AliasGrowth(usize),
    #[error("a list or a map cannot be a key; quote it if it is text")]
    CollectionAsKey,
    #[error("the key `{0}` appears twice")]
    RepeatedKey(String),
    #[error("`<<` takes a map or a list of maps")]
    MergeOfNoMap,
    #[error("`{text}` is not a valid {kind}; quote it if it is text")]
    InvalidScalar { text: String, kind: String },
    #[error("`{0}` needs quotes")]
    NeedsQuotes(String),
    #[error("`{0}` needs quotes inside brackets")]
    NeedsQuotesInBrackets(String),
    #[error("a space must follow `{0}:`")]
    NoSpaceAfterColon(String),
    #[error("the tag `!{0}` is not known here; quote the value if it is text")]
    UnknownTag(String),
    #[error(transparent)]
    Malformed(#[from] Malformed),
}
