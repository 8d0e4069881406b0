//! Gives the masker what only a run knows: its call, its target, and how its causes are worded.

use std::borrow::Cow;

use foldhash::HashSet;

use super::run::Run;
use crate::engine::results::{Outcome, without_id};
use crate::salt::secrets::Masker;
use crate::salt::{Data, Value};

/// The failed returns that a frame reads. The minions of a cause say the same, so one stands for all.
const RETURNS_PER_FRAME: usize = 200;
/// The bytes of failures' text that a frame reads. Passing over a state counts as one.
const BYTES_PER_FRAME: usize = 32 << 10;

impl Run {
    /// The masker for a report of this run.
    pub fn masker(&self, base: &Masker) -> Masker {
        self.knowing_failures(self.masker_reading(base, usize::MAX, usize::MAX), usize::MAX)
    }

    /// As [`Run::masker`], but quick enough to make for every frame.
    pub fn screen_masker(&self, base: &Masker) -> Masker {
        self.knowing_failures(self.masker_reading(base, RETURNS_PER_FRAME, 1), BYTES_PER_FRAME)
    }

    /// A minion's return, where it is not a set of states.
    pub fn masked_return(&self, minion: &str, masker: &Masker) -> Option<Data> {
        Some(masker.returned(self.call.as_ref(), self.results.value(minion)?))
    }

    /// A cause is worded from a failure's real text, which `R` reveals: its lines are joined, cut and quoted in part.
    /// So the secrets are found in that text while it is whole, and the masker then knows them in any excerpt.
    fn knowing_failures(&self, masker: Masker, mut budget: usize) -> Masker {
        let mut secrets = Vec::new();
        let mut seen: HashSet<Cow<str>> = HashSet::default();
        let causes = self.results.causes();
        // Each cause gets one minion read before any gets a second.
        let firsts = causes.iter().filter_map(|cause| cause.minions.first());
        let others = causes.iter().flat_map(|cause| cause.minions.iter().skip(1));
        let mut minions_read = HashSet::default();
        for minion in firsts.chain(others) {
            if budget == 0 {
                break;
            }
            if !minions_read.insert(minion) {
                continue;
            }
            budget -= 1;
            let mut texts = Vec::new();
            if let Some(value) = self.results.value(minion) {
                push_texts(value, &mut texts);
            }
            for state in self.results.states(minion) {
                budget = budget.saturating_sub(1);
                if state.outcome == Outcome::Failed {
                    texts.push(state.comment.get());
                    push_texts(state.changes, &mut texts);
                }
            }
            for text in texts {
                let Some(left) = budget.checked_sub(text.len()) else { continue };
                budget = left;
                if !seen.contains(&text) {
                    secrets.extend(masker.secrets_in_excerpts(&text));
                    seen.insert(text);
                }
            }
        }
        masker.knowing(secrets)
    }

    fn masker_reading(&self, base: &Masker, most_causes: usize, most_of_each: usize) -> Masker {
        let mut secrets: Vec<String> = self.call.iter().flat_map(|call| base.secrets_of(call)).collect();
        if self.target_type != "list" {
            secrets.extend(base.secrets_in_target(&self.target));
        }
        let of_call = secrets.join("\n");
        // A cause has `<id>` for a minion's id, also in the middle of a secret.
        let general = |text: &str, minion: &str| match without_id(text, minion) {
            Cow::Owned(general) => Some(general),
            Cow::Borrowed(_) => None,
        };
        for (index, cause) in self.results.causes().into_iter().enumerate() {
            if !of_call.is_empty() {
                secrets.extend(cause.minions.iter().filter_map(|minion| general(&of_call, minion)));
            }
            // A cause's summary quotes a failed return that is a map.
            for minion in cause.minions.iter().take(if index < most_causes { most_of_each } else { 0 }) {
                if let Some(value) = self.results.value(minion).filter(|value| value.is_map()) {
                    let returned = base.secrets_returned(self.call.as_ref(), value).join("\n");
                    secrets.extend(general(&returned, minion).into_iter().chain([returned]));
                }
            }
        }
        base.knowing(secrets)
    }
}

fn push_texts<'a>(value: Value<'a>, texts: &mut Vec<Cow<'a, str>>) {
    texts.extend(value.as_str());
    for inner in value.items().chain(value.entries().map(|(_, inner)| inner)) {
        push_texts(inner, texts);
    }
}
