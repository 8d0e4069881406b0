//! Gives the masker what only a run knows: its call, its target, and how its causes are worded.

use std::borrow::Cow;

use super::run::Run;
use crate::engine::results::without_id;
use crate::salt::Data;
use crate::salt::secrets::Masker;

/// The failed returns that a frame reads. The minions of a cause say the same, so one stands for all.
const RETURNS_PER_FRAME: usize = 200;

impl Run {
    /// The masker for a report of this run.
    pub fn masker(&self, base: &Masker) -> Masker {
        self.masker_reading(base, usize::MAX, usize::MAX)
    }

    /// As [`Run::masker`], but quick enough to make for every frame.
    pub fn screen_masker(&self, base: &Masker) -> Masker {
        self.masker_reading(base, RETURNS_PER_FRAME, 1)
    }

    /// A minion's return, where it is not a set of states.
    pub fn masked_return(&self, minion: &str, masker: &Masker) -> Option<Data> {
        Some(masker.returned(self.call.as_ref(), self.results.value(minion)?))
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
