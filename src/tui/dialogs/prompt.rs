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
    Command,
    Column,
    Histogram,
    MapGrain,
    SaveAs,
}

impl Asking {
    /// The name that its past lines are kept under.
    pub fn history(self) -> Option<&'static str> {
        match self {
            Self::Target => Some("target"),
            Self::Command => Some("command"),
            _ => None,
        }
    }
}

pub struct Prompt {
    pub asking: Asking,
    pub editor: Editor,
}

impl Prompt {
    pub fn panel(&self, width: usize) -> Panel {
        let lead = match self.asking {
            Asking::Target | Asking::Filter => "/ ",
            Asking::Command => ":",
            Asking::Column => "Grain to add or remove: ",
            Asking::Histogram => "Count by the grain: ",
            Asking::MapGrain => "Group the map by the grain: ",
            Asking::SaveAs => "Save as (.md, .csv or .json): ",
        };
        let (text, column) = self.editor.window(width.saturating_sub(lead.len()));
        let mut lines = Vec::from_iter(self.editor.suggestion_line());
        let caret = Some((lead.len() + column, lines.len()));
        lines.push(Line::of(Role::Key, lead).add(Role::Text, text));
        Panel { title: String::new(), lines, caret }
    }
}
