//! Finds a text in a run. Each distinct text is scanned once, unless it lacks its minion's name.

use foldhash::{HashMap, HashSet};
use regex::bytes::{Regex, RegexBuilder};

use super::pool::{BlobId, TextId};
use super::returns::Results;
use super::text::Text;
use crate::salt::{MinionId, Value};

/// What matched when [`Results::search`] ran. Search again after more returns arrive.
#[derive(Default)]
pub struct Search {
    pattern: Option<Regex>,
    texts: HashSet<TextId>,
    blobs: HashSet<BlobId>,
    minions: HashMap<MinionId, bool>,
}

fn holds(value: Value, pattern: &Regex) -> bool {
    if value.is_map() || value.is_list() {
        value.items().any(|item| holds(item, pattern))
            || value.entries().any(|(key, inner)| holds(key, pattern) || holds(inner, pattern))
    } else {
        !value.is_null() && pattern.is_match(value.text().as_bytes())
    }
}

impl Results {
    /// Looks for `text`, in any case, in the ids, names, comments, changes and plain returns of `minions`.
    pub fn search<'a>(&self, text: &str, minions: impl Iterator<Item = &'a MinionId>) -> Search {
        let Ok(pattern) = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build() else {
            return Search::default();
        };
        let texts = &self.shared.texts;
        let blobs = &self.shared.blobs;
        let found = Search {
            texts: texts.ids().filter(|&id| pattern.is_match(texts.get(id).as_bytes())).collect(),
            blobs: blobs.ids().filter(|&id| holds(blobs.get(id), &pattern)).collect(),
            minions: HashMap::default(),
            pattern: Some(pattern.clone()),
        };
        let matches = |minion: &MinionId| {
            pattern.is_match(minion.as_bytes())
                || self.value_id(minion).is_some_and(|id| found.blobs.contains(&id))
                || found.states(self, minion).next().is_some()
        };
        Search { minions: minions.map(|minion| (minion.clone(), matches(minion))).collect(), ..found }
    }
}

impl Search {
    /// The positions, among [`Results::states`], of the states that match.
    pub fn states(&self, results: &Results, minion: &str) -> impl Iterator<Item = usize> {
        let mut buffer = String::new();
        results.rows(minion).iter().enumerate().filter_map(move |(position, &row)| {
            let declaration = results.shared.declaration(row);
            let in_words = if declaration.names_host() {
                let state = results.shared.state(minion, row);
                let mut matches =
                    |pattern: &Regex, text: Text| pattern.is_match(text.joined_in(&mut buffer).as_bytes());
                self.pattern.as_ref().is_some_and(|it| matches(it, state.comment) || matches(it, state.name))
            } else {
                self.texts.contains(&row.name) || self.texts.contains(&row.comment)
            };
            (in_words || self.texts.contains(&declaration.id) || self.blobs.contains(&row.changes)).then_some(position)
        })
    }

    /// Whether the minion's id, its plain return or any of its states matched. None if it was not searched.
    pub fn minion(&self, minion: &str) -> Option<bool> {
        self.minions.get(minion).copied()
    }
}
