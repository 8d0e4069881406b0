//! The masker as the reports call it.

use std::borrow::Cow;

use crate::engine::Run;
use crate::salt::secrets::Masker;
use crate::salt::{Data, Value};

pub(super) struct Redactor<'a> {
    run: &'a Run,
    masker: Masker,
}

impl<'a> Redactor<'a> {
    pub fn new(run: &'a Run, masker: &Masker) -> Self {
        Self { run, masker: run.masker(masker) }
    }

    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.masker.text(text)
    }

    pub fn changes(&self, changes: Value) -> Data {
        self.masker.value(changes)
    }

    /// A minion's return, where it is not a set of states.
    pub fn returned(&self, minion: &str) -> Option<Data> {
        Some(self.masker.returned(self.run.call.as_ref(), self.run.results.value(minion)?))
    }

    pub fn is_secret_grain(&self, grain: &str) -> bool {
        self.masker.looks_secret(grain)
    }
}
