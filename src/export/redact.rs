//! The masker as the reports call it.

use std::borrow::Cow;

use crate::engine::Run;
use crate::engine::results::without_id;
use crate::salt::secrets::Masker;
use crate::salt::{Data, Value};

pub(super) struct Redactor<'a> {
    run: &'a Run,
    masker: Masker,
}

impl<'a> Redactor<'a> {
    pub fn new(run: &'a Run, masker: &Masker) -> Self {
        let of_call = run.call.iter().flat_map(|call| masker.secrets_of(call)).collect::<Vec<_>>();
        let mut secrets = of_call.clone();
        for minion in run.results.causes().iter().flat_map(|cause| &cause.minions) {
            // The summary of a cause quotes a failed return that is a map, and has `<id>` for the minion's id.
            let value = run.results.value(minion).filter(|value| value.is_map());
            let returned = value.map(|value| masker.secrets_returned(run.call.as_ref(), value)).unwrap_or_default();
            for secret in of_call.iter().chain(&returned) {
                if let Cow::Owned(general) = without_id(secret, minion) {
                    secrets.push(general);
                }
            }
            secrets.extend(returned);
        }
        Self { run, masker: masker.knowing(secrets) }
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
