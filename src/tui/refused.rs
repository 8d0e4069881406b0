//! Why the console did not do what it was asked to.

/// A sentence for the operator. Nothing looks into it, so any error becomes one by its own words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refused(pub String);

pub type ActionResult<T = ()> = Result<T, Refused>;

impl<E: std::fmt::Display> From<E> for Refused {
    fn from(why: E) -> Self {
        Self(why.to_string())
    }
}

pub fn refuse<T>(why: impl Into<Refused>) -> ActionResult<T> {
    Err(why.into())
}
