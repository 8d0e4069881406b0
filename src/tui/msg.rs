//! Everything that can change the console.

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::theme::Theme;
use crate::salt::Jid;
use crate::session::News;

pub enum Msg {
    /// The first message.
    Start(Start),
    Input(Event),
    News(News),
    /// Anything in the view may be different now.
    SessionChanged,
    /// A frame of this size is drawn next.
    Layout(Rect),
    Theme(Result<Box<Theme>, String>),
    /// The editor has ended, and has changed the file or not.
    Edited(Result<bool, String>),
    ThemeNames(Vec<String>),
}

pub enum Start {
    Fleet,
    File,
    Watch(Option<Jid>),
    /// After a switch of master that failed, with why.
    Back(String),
}
