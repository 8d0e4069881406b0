//! Masks secrets.

use super::{Call, Data, Event, Value};

#[derive(Debug, Clone, Default)]
pub struct Masker;

impl Masker {
    /// `words`: a key that contains one looks secret.
    pub fn new(_words: &[String]) -> Self {
        todo!()
    }
    /// Masks the values of keys that look secret, and every value under a `pillar` key.
    pub fn value(&self, _value: Value) -> Data {
        todo!()
    }
    /// Masks every scalar, and keeps the keys: for pillar.
    pub fn everything(_value: Value) -> Data {
        todo!()
    }
    /// Masks inline pillar and secret-looking arguments.
    pub fn call(&self, _call: &Call) -> Call {
        todo!()
    }
    /// Masks what `function` returned: all of it for `pillar.*`, and for a secret key asked for by name.
    pub fn returned(&self, _call: Option<&Call>, _value: Value) -> Data {
        todo!()
    }
    pub fn event(&self, _event: &Event) -> Event {
        todo!()
    }
}
