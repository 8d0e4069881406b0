//! Finds a text in a run. Each distinct text is scanned once, however many minions share it.

use foldhash::HashSet;
use regex::bytes::{Regex, RegexBuilder};

use super::Results;
use super::pool::{BlobId, TextId};
use crate::salt::Value;

/// What matched when [`Results::search`] ran. Search again after more returns arrive.
#[derive(Default)]
pub struct Search {
    pattern: Option<Regex>,
    texts: HashSet<TextId>,
    blobs: HashSet<BlobId>,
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
    /// Looks for `text`, in any case, in ids, names, comments, changes and plain returns.
    pub fn search(&self, text: &str) -> Search {
        let Ok(pattern) = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build() else {
            return Search::default();
        };
        let (texts, blobs) = (&self.shared.texts, &self.shared.blobs);
        Search {
            texts: texts.ids().filter(|&id| pattern.is_match(texts.get(id).as_bytes())).collect(),
            blobs: blobs.ids().filter(|&id| holds(blobs.get(id), &pattern)).collect(),
            pattern: Some(pattern),
        }
    }
}

impl Search {
    /// The positions, among [`Results::states`], of the states that match.
    pub fn states(&self, results: &Results, minion: &str) -> impl Iterator<Item = usize> {
        results.rows(minion).iter().enumerate().filter_map(move |(position, &row)| {
            let texts = [results.shared.declaration(row).id, row.name, row.comment];
            (texts.iter().any(|id| self.texts.contains(id)) || self.blobs.contains(&row.changes)).then_some(position)
        })
    }

    /// Whether the minion's id, its plain return or any of its states matches.
    pub fn minion(&self, results: &Results, minion: &str) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(minion.as_bytes()))
            || results.entries.get(minion).and_then(|entry| entry.value).is_some_and(|id| self.blobs.contains(&id))
            || self.states(results, minion).next().is_some()
    }
}
