//! Fixing a file of the tree without leaving: the editor, and then a preview of the same minions.

use std::path::PathBuf;

use crate::session::{Exit, View};
use crate::tui::app::App;
use crate::tui::keys::{self, Action};
use crate::tui::refused::{ActionResult, refuse};

impl App {
    pub(super) fn open_editor(&mut self, view: &View, path: PathBuf, line: usize) -> ActionResult {
        if view.label.read_only {
            return refuse(format!("This session is read-only, so it does not edit {}.", path.display()));
        }
        self.outbox.leave(Exit::Edit { path, line });
        Ok(())
    }

    /// `has_changed` is about the file. The row that led to it is still under the cursor, beneath the pages.
    pub(in crate::tui) fn edited(&mut self, view: &View, has_changed: bool) -> ActionResult {
        if !has_changed {
            self.tell("The file is unchanged.");
        } else if self.screens.current & (keys::RUN | keys::TRIAGE | keys::OVERVIEW) == 0 {
            self.reload_page(view);
        } else {
            self.screens.layers.clear();
            return self.act(view, Action::Preview);
        }
        Ok(())
    }
}
