//! Text fields and choices, with completion and recall.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::panel::Panel;
use crate::salt::text::clean_line;
use crate::tui::canvas::{Line, pad};
use crate::tui::theme::Role;

const LABEL_WIDTH: usize = 12;

/// One line of text being typed.
#[derive(Debug, Clone, Default)]
pub struct Editor {
    input: Input,
    /// Whole lines that Tab steps through, and the one that it is at.
    suggestions: Vec<String>,
    suggested: Option<usize>,
    recalled: Option<usize>,
}

impl Editor {
    pub fn new(text: &str) -> Self {
        Self { input: Input::new(clean_line(text).into_owned()), ..Self::default() }
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    pub fn press(&mut self, key: KeyEvent) {
        if self.input.handle_event(&Event::Key(key)).is_some_and(|change| change.value) {
            self.suggested = None;
            self.recalled = None;
        }
    }

    /// A paste is only ever text: its line breaks submit nothing.
    pub fn paste(&mut self, text: &str) {
        let (before, after): (String, String) = {
            let letters = || self.text().chars();
            (letters().take(self.input.cursor()).collect(), letters().skip(self.input.cursor()).collect())
        };
        let head = before + clean_line(&text.replace('\r', "\n")).trim_end();
        *self = Self::new(&format!("{head}{after}"));
        self.input.handle(InputRequest::SetCursor(head.chars().count()));
    }

    /// While Tab is stepping through them, the suggestions stay as they were.
    pub fn suggest(&mut self, suggestions: impl FnOnce(&str) -> Vec<String>) {
        if self.suggested.is_none() {
            self.suggestions = suggestions(self.input.value());
        }
    }

    /// False if there is nothing to complete.
    pub fn complete(&mut self) -> bool {
        let next = self.suggested.map_or(0, |at| at + 1) % self.suggestions.len().max(1);
        let Some(line) = self.suggestions.get(next).filter(|line| self.suggestions.len() > 1 || *line != self.text())
        else {
            return false;
        };
        self.input = Input::new(clean_line(line).into_owned());
        self.suggested = (self.suggestions.len() > 1).then_some(next);
        true
    }

    /// Steps back through `history`, which is newest first, or forward again.
    pub fn recall(&mut self, history: &[String], back: bool) {
        let at = if back {
            Some(self.recalled.map_or(0, |at| at + 1))
        } else {
            self.recalled.and_then(|at| at.checked_sub(1))
        };
        if let Some(line) = at.map_or(self.recalled.map(|_| ""), |at| history.get(at).map(String::as_str)) {
            *self = Self { recalled: at, ..Self::new(line) };
        }
    }

    pub fn is_recalling(&self) -> bool {
        self.recalled.is_some()
    }

    /// The part that fits in `width`, and the cursor's column in it.
    pub fn window(&self, width: usize) -> (String, usize) {
        let scroll = self.input.visual_scroll(width.max(2) - 1);
        let mut passed = 0;
        let hidden = |letter: &char| {
            passed += letter.width().unwrap_or(0);
            passed <= scroll
        };
        (self.text().chars().skip_while(hidden).collect(), self.input.visual_cursor().saturating_sub(scroll))
    }

    /// The last word of each suggestion, starting at the one that Tab has reached.
    pub fn suggestion_line(&self) -> Option<Line> {
        let first = self.suggested.unwrap_or(0);
        let shown = self.suggestions.iter().enumerate().skip(first).take(20);
        let word = |line: Line, (index, suggestion): (usize, &String)| {
            let word = suggestion.trim_end().rsplit([' ', ',']).next().unwrap_or_default();
            line.add(if self.suggested == Some(index) { Role::Key } else { Role::Muted }, format!("{word}  "))
        };
        (!self.suggestions.is_empty()).then(|| shown.fold(Line::of(Role::Key, "tab "), word))
    }
}

#[derive(Debug, Clone)]
pub struct Field {
    pub label: &'static str,
    pub editor: Editor,
    /// Where there are any, the field is a choice among them and not text.
    pub options: Vec<String>,
    pub chosen: usize,
    /// Shown beside the value, which says what it takes.
    pub hint: &'static str,
    /// Its text shows only while it is being typed.
    pub secret: bool,
}

impl Field {
    pub fn text(label: &'static str, text: &str, hint: &'static str) -> Self {
        Self { label, editor: Editor::new(text), options: Vec::new(), chosen: 0, hint, secret: false }
    }

    pub fn choice<S: ToString>(label: &'static str, options: impl IntoIterator<Item = S>, hint: &'static str) -> Self {
        Self { options: options.into_iter().map(|option| option.to_string()).collect(), ..Self::text(label, "", hint) }
    }

    pub fn turn(&mut self, forward: bool) {
        let count = self.options.len().max(1);
        self.chosen = (self.chosen + if forward { 1 } else { count - 1 }) % count;
    }
}

#[derive(Debug, Clone, Default)]
pub struct Form {
    pub fields: Vec<Field>,
    pub focus: usize,
}

impl Form {
    pub fn field(&self, label: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.label == label)
    }

    pub fn field_mut(&mut self, label: &str) -> Option<&mut Field> {
        self.fields.iter_mut().find(|field| field.label == label)
    }

    pub fn text(&self, label: &str) -> &str {
        self.field(label).map_or("", |field| field.editor.text().trim())
    }

    pub fn chosen(&self, label: &str) -> usize {
        self.field(label).map_or(0, |field| field.chosen)
    }

    pub fn focused(&mut self) -> Option<&mut Field> {
        self.fields.get_mut(self.focus)
    }

    pub fn press(&mut self, key: KeyEvent) {
        let count = self.fields.len().max(1);
        let Some(field) = self.fields.get_mut(self.focus) else { return };
        match key.code {
            KeyCode::Tab if field.editor.complete() => {}
            KeyCode::Tab | KeyCode::Down => self.focus = (self.focus + 1) % count,
            KeyCode::BackTab | KeyCode::Up => self.focus = (self.focus + count - 1) % count,
            _ if field.options.is_empty() => field.editor.press(key),
            KeyCode::Left => field.turn(false),
            KeyCode::Right | KeyCode::Char(' ') => field.turn(true),
            _ => {}
        }
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(field) = self.focused().filter(|field| field.options.is_empty()) {
            field.editor.paste(text);
        }
    }

    pub fn draw_field(&self, index: usize, width: usize, panel: &mut Panel) {
        let Some(field) = self.fields.get(index) else { return };
        let focused = index == self.focus;
        let line = Line::of(if focused { Role::Key } else { Role::Muted }, pad(field.label, LABEL_WIDTH));
        let (text, column) = field.editor.window(width.saturating_sub(LABEL_WIDTH));
        let value = match field.options.get(field.chosen) {
            Some(option) if focused || field.options.len() > 1 && field.hint.is_empty() => format!("< {option} >"),
            Some(option) => option.clone(),
            None if field.secret && !focused && !text.is_empty() => crate::salt::secrets::MASK.to_owned(),
            None => text,
        };
        if focused && field.options.is_empty() {
            panel.caret = Some((LABEL_WIDTH + column, panel.lines.len()));
        }
        let hint = if LABEL_WIDTH + value.width() + field.hint.len() + 2 <= width { field.hint } else { "" };
        panel.lines.push(line.add(Role::Text, value).right(Role::Muted, hint));
    }
}

/// Ctrl-P and Ctrl-N: whether to recall an older line or a newer one.
pub fn recall_key(key: KeyEvent) -> Option<bool> {
    match (key.code, key.modifiers) {
        (KeyCode::Char(letter @ ('p' | 'n')), KeyModifiers::CONTROL) => Some(letter == 'p'),
        _ => None,
    }
}

pub fn hint_line<'a>(hints: impl IntoIterator<Item = (&'a str, &'a str)>) -> Line {
    hints
        .into_iter()
        .fold(Line::default(), |line, (key, what)| line.add(Role::Key, key).add(Role::Muted, format!(" {what}  ")))
}
