//! Typing any function and its arguments, with completion and its documentation.

use std::collections::BTreeMap;

use super::form::{Editor, hint_line};
use super::fuzzy::fuzzy;
use super::panel::Panel;
use super::pending_action::Chosen;
use crate::salt::{Call, args, functions};
use crate::session::View;
use crate::tui::canvas::{Line, wrapped};
use crate::tui::refused::{ActionResult, Refused};
use crate::tui::share::salt_command;
use crate::tui::theme::Role;

const DOC_ROWS: usize = 9;

pub struct FunctionDialog {
    pub chosen: Chosen,
    pub editor: Editor,
    pub refused: bool,
}

impl FunctionDialog {
    pub fn call(&self) -> ActionResult<Call> {
        let words = args::split(self.editor.text())?;
        let (function, arguments) = words.split_first().ok_or("type a function, such as service.status nginx")?;
        Ok(Call::typed(function, arguments)?)
    }

    pub fn function(&self) -> &str {
        self.editor.text().split_whitespace().next().unwrap_or_default()
    }

    /// In read-only mode it offers only the functions that can be called so that they only read.
    pub fn suggest(&mut self, known: &[String], read_only: bool) {
        let offered =
            known.iter().map(String::as_str).filter(|name| !read_only || functions::lookup(name).reads.is_some());
        self.editor.suggest(|typed| match typed {
            "" => Vec::new(),
            typed if typed.contains(' ') => Vec::new(),
            typed => fuzzy(typed, offered).into_iter().map(str::to_owned).collect(),
        });
    }

    pub fn panel(&self, view: &View, docs: &BTreeMap<String, String>, width: usize) -> Panel {
        let doc = docs.get(self.function()).map_or("", String::as_str);
        let doc = doc.lines().map(str::trim).filter(|line| !line.is_empty());
        let doc: Vec<_> = doc.take(DOC_ROWS).map(|line| (Role::Muted, line.to_owned())).collect();
        let mut lines: Vec<Line> = wrapped(&doc, width).take(DOC_ROWS).collect();
        let (text, column) = self.editor.window(width.saturating_sub(2));
        let caret = Some((2 + column, lines.len()));
        lines.push(Line::of(Role::Key, "! ").add(Role::Text, text));
        lines.push(self.editor.suggestion_line().unwrap_or_default());
        lines.push(match self.call() {
            Ok(call) => Line::of(Role::Running, salt_command(&self.chosen.target, &call, &view.setup.masker)),
            Err(Refused(why)) => Line::of(if self.refused { Role::Failed } else { Role::Muted }, why),
        });
        lines.push(hint_line([("enter", "go on to confirm"), ("up", "earlier"), ("esc", "cancel")]));
        Panel { title: format!("Run a function on {}", self.chosen.words()), lines, caret, cursor: None }
    }
}
