//! The digests of one minion's inputs, in the form that it writes them and that a plan keeps them.

use std::fmt;
use std::num::{NonZeroU64, ParseIntError};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Digest {
    /// None for an input that the minion could not read.
    pub exact: Option<NonZeroU64>,
    /// Of the same input without what the minion's clock read at that moment.
    pub timeless: Option<NonZeroU64>,
}

/// Written as words in hex: `EXACT`, `EXACT~TIMELESS` where those differ, or `-`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digests(pub Vec<Digest>);

impl FromStr for Digests {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |hex| u64::from_str_radix(hex, 16).map(NonZeroU64::new);
        let mut digests = Vec::new();
        for word in text.split_ascii_whitespace() {
            digests.push(match word.split_once('~') {
                Some((exact, timeless)) => Digest { exact: number(exact)?, timeless: number(timeless)? },
                None if word == "-" => Digest { exact: None, timeless: None },
                None => number(word).map(|exact| Digest { exact, timeless: exact })?,
            });
        }
        Ok(Self(digests))
    }
}

impl fmt::Display for Digests {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (position, digest) in self.0.iter().enumerate() {
            if position > 0 {
                out.write_str(" ")?;
            }
            match (digest.exact, digest.timeless) {
                (None, _) => out.write_str("-")?,
                (Some(exact), Some(timeless)) if exact != timeless => write!(out, "{exact:016x}~{timeless:016x}")?,
                (Some(exact), _) => write!(out, "{exact:016x}")?,
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Digests {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Digests> for String {
    fn from(digests: Digests) -> Self {
        digests.to_string()
    }
}
