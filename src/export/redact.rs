//! Keeps a run's secrets out of its reports, also where a minion has echoed them.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use regex::{Regex, RegexBuilder};

use crate::engine::Run;
use crate::salt::secrets::{MASK, Masker};
use crate::salt::text::clean;
use crate::salt::{Data, Value};

/// A shorter value, such as `1` or `yes`, would blank out parts of every line.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Redactor<'a> {
    run: &'a Run,
    masker: &'a Masker,
    /// None without secrets. An error if there are too many to search for, and then no text is safe.
    secrets: Option<Result<Regex, regex::Error>>,
}

fn leaves(value: Value, found: &mut BTreeSet<String>) {
    value.items().chain(value.entries().map(|(_, inner)| inner)).for_each(|inner| leaves(inner, found));
    if !value.is_map() && !value.is_list() && !value.is_null() && value.as_bool().is_none() {
        // A diff puts a sign before each line of a value.
        found.extend(clean(&value.text()).lines().map(|line| line.trim().to_owned()));
    }
}

/// The values that masking took away.
fn masked_away(original: Value, masked: Value, secrets: &mut BTreeSet<String>) {
    let (mut before, mut after) = Default::default();
    leaves(original, &mut before);
    leaves(masked, &mut after);
    secrets.extend(before.difference(&after).filter(|secret| secret.len() >= SHORTEST_SECRET).cloned());
}

impl<'a> Redactor<'a> {
    pub fn new(run: &'a Run, masker: &'a Masker) -> Self {
        let mut secrets = BTreeSet::new();
        if let Some(call) = &run.call {
            masked_away(call.to_wire().value(), masker.call(call).to_wire().value(), &mut secrets);
        }
        // The summary of a cause quotes a failed return that is a map.
        for minion in run.results.causes().iter().flat_map(|cause| &cause.minions) {
            if let Some(value) = run.results.value(minion).filter(|value| value.is_map()) {
                masked_away(value, masker.returned(run.call.as_ref(), value).value(), &mut secrets);
            }
        }
        let mut patterns: Vec<String> = secrets.iter().map(|secret| regex::escape(secret)).collect();
        patterns.sort_by_key(|pattern| Reverse(pattern.len()));
        let secrets =
            (!patterns.is_empty()).then(|| RegexBuilder::new(&patterns.join("|")).size_limit(1 << 28).build());
        Self { run, masker, secrets }
    }

    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.secrets {
            None => text.into(),
            Some(Ok(secrets)) => secrets.replace_all(text, MASK),
            Some(Err(_)) => MASK.into(),
        }
    }

    fn scrub_value(&self, value: Value) -> Data {
        if self.secrets.is_none() {
            value.to_data()
        } else if value.is_map() {
            let entries: Vec<_> = value.entries().map(|(key, inner)| (key.text(), self.scrub_value(inner))).collect();
            Data::map(entries.iter().map(|(key, inner)| (self.scrub(key), inner.value())))
        } else if value.is_list() {
            let items: Vec<Data> = value.items().map(|item| self.scrub_value(item)).collect();
            Data::list(items.iter().map(Data::value))
        } else if let Cow::Owned(scrubbed) = self.scrub(&value.text()) {
            Data::of(&scrubbed)
        } else {
            value.to_data()
        }
    }

    pub fn changes(&self, changes: Value) -> Data {
        self.scrub_value(self.masker.value(changes).value())
    }

    /// A minion's return, where it is not a set of states.
    pub fn returned(&self, minion: &str) -> Option<Data> {
        let value = self.run.results.value(minion)?;
        Some(self.scrub_value(self.masker.returned(self.run.call.as_ref(), value).value()))
    }

    pub fn is_secret_grain(&self, grain: &str) -> bool {
        let probe = Data::map([(grain, Data::of("value").value())]);
        self.masker.value(probe.value()) != probe
    }
}
