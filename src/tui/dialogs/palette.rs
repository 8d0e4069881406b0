//! The `:` palette: a line to type in, over the entries of the table that fit it.

use super::form::{Editor, hint_line};
use super::fuzzy::fuzzy;
use super::panel::Panel;
use crate::tui::canvas::{Line, pad};
use crate::tui::keys::Binding;
use crate::tui::refused::Refused;
use crate::tui::theme::Role;

const NAME_WIDTH: usize = 17;
const LIST_ROWS: usize = 11;

/// One entry of the list.
#[derive(Clone)]
pub struct Offer {
    pub binding: Binding,
    pub arguments: String,
    /// Why it cannot be used here and now.
    pub obstacle: Option<Refused>,
}

impl Offer {
    pub fn line(&self) -> String {
        format!("{} {}", self.binding.name, self.arguments).trim_end().to_owned()
    }

    /// The line to go on typing from.
    pub fn draft(&self) -> String {
        if self.binding.missing_arguments(&self.arguments).is_empty() { self.line() } else { self.line() + " " }
    }

    fn rows(&self, is_completion: bool, width: usize) -> Vec<Line> {
        if is_completion {
            return vec![Line::of(Role::Heading, format!("  {}", self.line()))];
        }
        let Binding { name, about, keys, .. } = &self.binding;
        let role = |usual| if self.obstacle.is_some() { Role::Muted } else { usual };
        let name = Line::of(role(Role::Heading), pad(name, NAME_WIDTH - 1) + " ");
        let key = keys.first().map_or("", String::as_str);
        let mut rows = name.wrapping().add(role(Role::Text), about).right(role(Role::Key), key).rows(width);
        if let Some(Refused(why)) = &self.obstacle {
            let sign = Line::of(Role::Warning, format!("{:>NAME_WIDTH$}", "⊘ "));
            rows.extend(sign.wrapping().add(Role::Warning, why).rows(width));
        }
        rows
    }
}

#[derive(Default)]
pub struct Palette {
    pub editor: Editor,
    /// Whom an action would be about, in words and as a hash of the row.
    pub subject: String,
    pub row: u64,
    pub offers: Vec<Offer>,
    pub cursor: usize,
    /// The operator has picked the offer under the cursor, so it is no guess of ours.
    pub is_picked: bool,
    /// What stands in place of an empty list.
    pub advice: String,
}

impl Palette {
    /// Whether Enter only puts the offer's name on the line, for the operator to read before a second Enter.
    pub fn completes_first(&self, offer: &Offer) -> bool {
        let typed = self.editor.text().trim();
        let is_named = offer.binding.is_called(typed) || offer.binding.is_called(name_and_arguments(typed).0);
        !is_named && !self.is_picked && (offer.binding.action.acts_unasked() || !offer.arguments.is_empty())
    }

    pub fn panel(&self, width: usize, height: usize) -> Panel {
        let (text, column) = self.editor.window(width.saturating_sub(1));
        let mut lines = vec![Line::of(Role::Key, ":").add(Role::Text, text)];
        let mut list = Vec::new();
        let mut cursor_rows = 0..0;
        for (place, offer) in self.offers.iter().enumerate().take(self.cursor + LIST_ROWS) {
            let start = list.len();
            list.extend(offer.rows(place > 0 && offer.binding.action == self.offers[0].binding.action, width));
            if place == self.cursor {
                cursor_rows = start..list.len();
            }
        }
        if list.is_empty() {
            list = Line::default().wrapping().add(Role::Warning, &self.advice).rows(width);
        }
        let room = LIST_ROWS.min(height.saturating_sub(2)).max(1);
        let first = cursor_rows.end.saturating_sub(room).min(cursor_rows.start);
        lines.extend(list.into_iter().skip(first).take(room));
        let cursor = self.offers.get(self.cursor).map(|_| 1 + cursor_rows.start - first);
        lines.push(self.next_step());
        Panel { title: self.subject.clone(), lines, caret: Some((1 + column, 0)), cursor }
    }

    /// What Tab puts on the line: the offer under the cursor, or its first completion if it is the line as it stands.
    pub fn completion(&self) -> Option<&Offer> {
        match &self.offers[..] {
            [typed, first, ..] if self.cursor == 0 && first.binding.action == typed.binding.action => Some(first),
            offers => offers.get(self.cursor),
        }
    }

    fn next_step(&self) -> Line {
        let Some(offer) = self.offers.get(self.cursor) else { return hint_line([("esc", "cancel")]) };
        let missing = offer.binding.missing_arguments(&offer.arguments);
        let is_typed = offer.binding.is_called(name_and_arguments(self.editor.text()).0);
        let step = match &offer.obstacle {
            Some(_) => Line::default(),
            None if is_typed && !missing.is_empty() => Line::of(Role::Warning, format!("type {}  ", missing.join(" "))),
            None if self.completes_first(offer) || !missing.is_empty() => hint_line([("enter", "complete")]),
            None => hint_line([("enter", offer.binding.usage().as_str())]),
        };
        let position = format!("{} of {}", self.cursor + 1, self.offers.len());
        let tab =
            self.completion().filter(|it| it.arguments != offer.arguments).map(|it| ("tab", it.arguments.as_str()));
        step.then(hint_line(tab.into_iter().chain([("down", "choose"), ("esc", "cancel")])))
            .right(Role::Muted, position)
    }
}

pub fn name_and_arguments(line: &str) -> (&str, &str) {
    let (name, arguments) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    (name, arguments.trim_start())
}

/// How well an entry fits what is typed. The better is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Name,
    StartOfName,
    WordsOfName,
    WordsOfDescription,
    LettersOfName,
}

impl Fit {
    pub fn of(binding: &Binding, typed: &str) -> Option<Self> {
        let words = |text: &str| -> Vec<String> {
            let words = text.split(|letter: char| !letter.is_alphanumeric());
            words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
        };
        let wanted = words(typed);
        let has_words = |text: &str| {
            let words = words(text);
            !wanted.is_empty() && wanted.iter().all(|start| words.iter().any(|word| word.starts_with(start)))
        };
        if binding.is_called(typed) {
            Some(Self::Name)
        } else if binding.name.starts_with(&typed.to_lowercase()) {
            Some(Self::StartOfName)
        } else if has_words(&binding.name) {
            Some(Self::WordsOfName)
        } else if has_words(&format!("{} {}", binding.name, binding.about)) {
            Some(Self::WordsOfDescription)
        } else {
            fuzzy(typed, [binding.name.as_str()]).first().map(|_| Self::LettersOfName)
        }
    }
}
