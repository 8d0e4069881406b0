//! What takes the keyboard for a while: a prompt on the last line, or a panel above it.

pub mod confirm;
pub mod deed;
pub mod form;
pub mod function;
pub mod pace_fields;
pub mod prompt;
pub mod states;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use super::canvas::Line;

pub enum Dialog {
    Prompt(prompt::Prompt),
    States(states::StatesDialog),
    Function(function::FunctionDialog),
    Confirm(Box<confirm::Confirm>),
}

/// A dialog as it is drawn, at the foot of the screen.
#[derive(Default)]
pub struct Panel {
    /// A prompt has none.
    pub title: String,
    pub lines: Vec<Line>,
    /// The column and line of the text cursor.
    pub caret: Option<(usize, usize)>,
}

/// The names that `typed` could be the letters of, best first.
pub fn fuzzy<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let matcher = SkimMatcherV2::default().smart_case();
    let score =
        |name: &'a str| Some(((name != typed, !name.starts_with(typed), -matcher.fuzzy_match(name, typed)?), name));
    let mut scored: Vec<_> = names.into_iter().filter_map(score).collect();
    scored.sort_by_key(|(score, _)| *score);
    scored.into_iter().map(|(_, name)| name).take(40).collect()
}
