//! Text and values that have passed the masker.
//!
//! Only the masker can make these, so whatever asks for one cannot be handed a minion's or a tree's own text. Neither
//! can be deserialised: what is read back from a file passes the masker again, which may know more by then.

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

    /// A word or any other slice of this very text. None for a text from anywhere else.
    pub fn part(&self, slice: &str) -> Option<Self> {
        let whole = self.0.as_bytes().as_ptr_range();
        let inner = slice.as_bytes().as_ptr_range();
        (whole.start <= inner.start && inner.end <= whole.end).then(|| Self::new(slice))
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

    /// A string as it is, and anything else as JSON.
    pub fn text(&self) -> Masked {
        Masked::new(self.0.value().text())
    }
}
