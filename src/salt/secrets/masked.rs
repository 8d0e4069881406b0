//! Text and values that have passed the masker.
//!
//! Only the masker can make these, so whatever asks for one cannot be handed a minion's or a tree's own text. Neither
//! can be deserialised: what is read back from a file passes the masker again, which may know more by then.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::Serialize;

use crate::salt::{Data, Value};

/// Text with no secret that we know of. Mask a text whole, and only then cut it or split it into words: the masker
/// cannot recognise a piece of a secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Masked(String);

impl Masked {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0
    }

    /// Cuts, cleans or tidies the text. `edit` is a plain function, so that it cannot bring other text in.
    #[must_use]
    pub fn edited(&self, edit: fn(&str) -> Cow<'_, str>) -> Self {
        Self::new(edit(&self.0))
    }

    pub fn masked_lines(&self) -> impl Iterator<Item = Self> {
        self.0.lines().map(Self::new)
    }

    pub fn join(parts: &[Self], separator: &'static str) -> Self {
        Self(parts.iter().map(Self::as_str).collect::<Vec<_>>().join(separator))
    }
}

/// Our own wording, which is in the program and so holds no secret.
impl From<&'static str> for Masked {
    fn from(text: &'static str) -> Self {
        Self::new(text)
    }
}

impl Deref for Masked {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Masked {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Masked {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Masked {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A value with no secret that we know of, such as a state's changes. It has the shape of the original.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct MaskedData(Data);

impl MaskedData {
    pub(super) fn new(data: Data) -> Self {
        Self(data)
    }

    pub fn value(&self) -> Value<'_> {
        self.0.value()
    }

    pub fn into_data(self) -> Data {
        self.0
    }

    /// The value under `key`, or null.
    #[must_use]
    pub fn part(&self, key: &str) -> Self {
        Self(self.0.get(key).to_data())
    }

    /// A string as it is, and anything else as JSON.
    pub fn text(&self) -> Masked {
        Masked::new(self.0.value().text())
    }
}
