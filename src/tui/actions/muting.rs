//! Muting the row under the cursor, or the marked minions.

use crate::engine::pace::parse_duration;
use crate::salt::args;
use crate::session::{Command, FileChange, View};
use crate::tui::app::App;
use crate::tui::dialogs::palette::name_and_arguments;
use crate::tui::pane::Focus;
use crate::tui::refused::ActionResult;

impl App {
    pub(super) fn mute(&mut self, view: &View, focus: &Focus, arguments: &str) -> ActionResult {
        let (time, reason) = name_and_arguments(arguments);
        let until = view.engine.now().saturating_add(parse_duration(time)?)?;
        // A reason is prose, so an apostrophe in it is no quote. One that is quoted whole loses its quotes.
        let reason = match args::split(reason).as_deref() {
            Ok([quoted]) => quoted.clone(),
            _ => reason.to_owned(),
        };
        self.outbox.push(Command::Save(FileChange::Mute { minions: self.screens.marked_or(focus), reason, until }));
        Ok(())
    }

    pub(super) fn unmute(&mut self, focus: &Focus) {
        self.outbox.push(Command::Save(FileChange::Unmute(self.screens.marked_or(focus))));
    }
}
