//! One line of input at the foot of the screen.

use super::form::Editor;
use super::panel::Panel;
use crate::tui::canvas::Line;
use crate::tui::theme::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    /// The Fleet filter.
    Target,
    Filter,
    SaveAs,
}

pub struct Prompt {
    pub asking: Asking,
    pub editor: Editor,
}

impl Prompt {
    pub fn panel(&self, width: usize) -> Panel {
        let lead = match self.asking {
            Asking::Target | Asking::Filter => "/ ",
            Asking::SaveAs => "Save as (.md, .csv or .json): ",
        };
        let (text, column) = self.editor.window(width.saturating_sub(lead.len()));
        let mut lines = Vec::from_iter(self.editor.suggestion_line());
        let caret = Some((lead.len() + column, lines.len()));
        lines.push(Line::of(Role::Key, lead).add(Role::Text, text));
        Panel { lines, caret, ..Panel::default() }
    }
}
