//! Completion from a few letters.

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

/// The names that `typed` could be the letters of, best first.
pub fn fuzzy<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let matcher = SkimMatcherV2::default().smart_case();
    let score =
        |name: &'a str| Some(((name != typed, !name.starts_with(typed), -matcher.fuzzy_match(name, typed)?), name));
    let mut scored: Vec<_> = names.into_iter().filter_map(score).collect();
    scored.sort_by_key(|(score, _)| *score);
    scored.into_iter().map(|(_, name)| name).take(40).collect()
}
