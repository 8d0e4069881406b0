//! Finding an action: what the palette offers, and its keys.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};

use crate::document::words::counted;
use crate::session::View;
use crate::store::nearest;
use crate::tui::app::App;
use crate::tui::dialogs::Dialog;
use crate::tui::dialogs::form::Editor;
use crate::tui::dialogs::fuzzy::fuzzy;
use crate::tui::dialogs::palette::{Fit, Offer, Palette, name_and_arguments};
use crate::tui::hints::leading_actions;
use crate::tui::keys::{self, Action, Binding};
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::tree::revision_of;

/// Grains are completed from this many minions, spread over the fleet.
const GRAIN_SAMPLE: usize = 50;

impl App {
    pub(super) fn open_palette(&mut self, view: &View, line: &str) {
        let mut palette = Palette { editor: Editor::new(line), ..Palette::default() };
        self.fill_palette(view, &mut palette);
        self.dialog = Some(Dialog::Palette(palette));
    }

    pub(super) fn press_in_palette(&mut self, view: &View, mut palette: Palette, key: KeyEvent) -> ActionResult {
        let offer = palette.offers.get(palette.cursor).cloned();
        match (key.code, offer) {
            (KeyCode::Esc, _) => return Ok(()),
            // The tests of the way out need a panic, and a release has no way to ask for one.
            #[cfg(debug_assertions)]
            (KeyCode::Enter, _) if palette.editor.text() == "panic" => panic!("asked for"),
            (KeyCode::Enter, None) => return refuse(palette.advice),
            (KeyCode::Enter, Some(offer)) if !palette.completes_first(&offer) => {
                if offer.binding.action.is_about_row() && identity(&self.screens.focus(view)) != palette.row {
                    return refuse("Nothing was done, as the row under the cursor has changed meanwhile.");
                }
                if offer.binding.missing_arguments(&offer.arguments).is_empty() {
                    self.remember("command", &offer.line());
                }
                return self.act_with(view, offer.binding.action, &offer.arguments);
            }
            (KeyCode::Enter | KeyCode::Tab, Some(offer)) => {
                let offer = palette.completion().cloned().unwrap_or(offer);
                palette.editor = Editor::new(&offer.draft());
                self.fill_palette(view, &mut palette);
                // One of the operator's own keys may have the name of a built-in action.
                palette.cursor =
                    palette.offers.iter().position(|it| it.binding.action == offer.binding.action).unwrap_or(0);
            }
            (KeyCode::Down, _) if !palette.editor.is_recalling() => {
                palette.cursor = (palette.cursor + 1).min(palette.offers.len().saturating_sub(1));
                palette.is_picked = true;
            }
            (KeyCode::Up, _) if palette.cursor > 0 => palette.cursor -= 1,
            _ => {
                self.edit(&mut palette.editor, key, Some("command"));
                self.fill_palette(view, &mut palette);
            }
        }
        self.dialog = Some(Dialog::Palette(palette));
        Ok(())
    }

    /// The list changes only with a key, so that Enter never meets another entry than the one that was read.
    pub(super) fn fill_palette(&mut self, view: &View, palette: &mut Palette) {
        let focus = self.screens.focus(view);
        let typed = palette.editor.text();
        if typed.trim().is_empty() {
            palette.offers = self.fitting(view, &focus);
        } else {
            palette.offers = self.matching(view, &focus, typed);
        }
        let keymap = &self.look.keymap;
        let (name, _) = name_and_arguments(typed);
        let advice = match nearest(name, keymap.bindings.iter().map(|binding| binding.name.as_str())) {
            Some(near) => format!("Did you mean {}?", keymap.command(near)),
            None => format!("{} lists them.", keymap.name(Action::Help)),
        };
        palette.advice = format!("There is no command '{}'. {advice}", view.setup.masker.text(typed.trim()));
        palette.subject = self.subject(view, &focus);
        palette.row = identity(&focus);
        palette.cursor = 0;
        palette.is_picked = false;
    }

    /// What can be done to this row now, the most useful first.
    pub(super) fn fitting(&self, view: &View, focus: &Focus) -> Vec<Offer> {
        let leading = leading_actions(&self.screens, view);
        let place = |action| leading.iter().position(|(leader, _)| *leader == action).unwrap_or(usize::MAX);
        let mut offers = Vec::new();
        for binding in &self.look.keymap.bindings {
            if !matches!(binding.action, Action::Go(_) | Action::Palette) {
                offers.push(self.offer(view, focus, binding, ""));
            }
        }
        offers.retain(|offer| offer.obstacle.is_none());
        offers.sort_by_key(|offer| place(offer.binding.action));
        offers
    }

    fn matching(&self, view: &View, focus: &Focus, typed: &str) -> Vec<Offer> {
        let bindings = &self.look.keymap.bindings;
        let (name, arguments) = name_and_arguments(typed);
        let takes_arguments = |it: &&Binding| !it.arguments.is_empty() || matches!(it.action, Action::Ask(_));
        if typed.trim_start().contains(' ')
            && let Some(binding) = bindings.iter().filter(takes_arguments).find(|binding| binding.is_called(name))
        {
            let known = self.known_arguments(view, binding.action);
            let completions = fuzzy(arguments, known.iter().map(String::as_str));
            let lines = [arguments].into_iter().chain(completions.into_iter().filter(|known| *known != arguments));
            return lines.map(|arguments| self.offer(view, focus, binding, arguments)).collect();
        }
        let mut found = Vec::new();
        for binding in bindings {
            found.extend(Fit::of(binding, typed.trim()).map(|fit| (fit, self.offer(view, focus, binding, ""))));
        }
        if found.is_empty() {
            for binding in bindings.iter().filter(takes_arguments).filter(|binding| binding.name.starts_with(name)) {
                found.push((Fit::StartOfName, self.offer(view, focus, binding, arguments)));
            }
        }
        // The start of a name means the shortest such name, on every screen. Among looser fits, the usable lead.
        found.sort_by_key(|(fit, offer)| {
            let is_shortcut = matches!(offer.binding.action, Action::Shortcut(_));
            let rank =
                if *fit == Fit::StartOfName { offer.binding.name.len() } else { offer.obstacle.is_some().into() };
            (*fit, is_shortcut, rank)
        });
        found.into_iter().map(|(_, offer)| offer).collect()
    }

    fn offer(&self, view: &View, focus: &Focus, binding: &Binding, arguments: &str) -> Offer {
        let obstacle = self.check(view, binding.action, Some(focus)).err();
        Offer { binding: binding.clone(), arguments: arguments.to_owned(), obstacle }
    }

    fn known_arguments(&self, view: &View, action: Action) -> Vec<String> {
        match action {
            Action::SwitchMaster => view.setup.config.profiles.keys().cloned().collect(),
            Action::Theme => self.look.themes.clone(),
            Action::Target => self.drafts.saved_targets.keys().cloned().collect(),
            Action::Load => self.drafts.saved_runs.keys().cloned().collect(),
            Action::Mouse => ["on", "off"].map(str::to_owned).into(),
            Action::Mute => ["1h", "8h", "1d"].map(str::to_owned).into(),
            Action::Column | Action::Histogram | Action::MapGrain => {
                let minions = view.engine.fleet.minions();
                let sample = minions.iter().step_by(minions.len().div_ceil(GRAIN_SAMPLE).max(1));
                let grains = sample.flat_map(|minion| &minion.grains).flat_map(|grains| grains.all().entries());
                let names: BTreeSet<String> = grains.map(|(name, _)| name.text().into_owned()).collect();
                names.into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whom an action would be about, such as `For 35 minions, nginx-tuning`.
    fn subject(&mut self, view: &View, focus: &Focus) -> String {
        if let Some(marks) = self.screens.marks() {
            return format!("For {}", counted(marks.len(), "marked minion"));
        }
        let mut subject = match &focus.minions[..] {
            [] => return "Actions".to_owned(),
            [only] => format!("For {only}"),
            several => format!("For {}", counted(several.len(), "minion")),
        };
        if let Some(state) = focus.states.first() {
            subject += &format!(", {}", view.setup.masker.text(state));
        }
        if self.screens.scope() == keys::FLEET
            && let Ok(chosen) = self.chosen_in_fleet(view)
        {
            subject += &format!("; what is sent goes to {}", chosen.words());
        }
        subject
    }
}

/// Tells one row from another, however its minions come and go.
fn identity(focus: &Focus) -> u64 {
    revision_of((focus.screen, focus.cause, &focus.label))
}
