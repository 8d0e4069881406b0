//! Everything that can change the console.

use crossterm::event::Event;

use super::refused::ActionResult;
use super::theme::{Theme, ThemeError};
use crate::questions::completions::Names;
use crate::salt::Jid;
use crate::session::News;

pub enum Msg {
    /// The first message.
    Start(Start),
    Input(Event),
    News(News),
    /// Anything in the view may be different now.
    SessionChanged,
    /// The last frame showed these jobs without their outcome, newest first.
    UnreadJobsShown(Vec<Jid>),
    Theme(Result<Box<Theme>, ThemeError>),
    /// The editor has ended, and has changed the file or not.
    Edited(ActionResult<bool>),
    /// The command of one of the operator's own keys has ended.
    CommandEnded(ActionResult),
    /// Names to complete from, where no task of the session brings them.
    Names(Names),
}

pub enum Start {
    Fleet,
    File,
    Watch(Option<Jid>),
    /// After a switch of master that failed, with why.
    Back(String),
}
