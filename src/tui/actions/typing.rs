//! Keys and pastes while a dialog has the keyboard.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};

use super::Outcome;
use crate::engine::{Aim, Minion};
use crate::salt::target;
use crate::session::Session;
use crate::tui::app::{App, Request};
use crate::tui::dialogs::confirm::{Confirm, Done, Verdict};
use crate::tui::dialogs::form::{Editor, recall_key};
use crate::tui::dialogs::prompt::{Asking, Prompt};
use crate::tui::dialogs::states::STATES;
use crate::tui::dialogs::{Dialog, fuzzy};
use crate::tui::tree::Move;
use crate::tui::{Exit, commands, share};

const MOST_SUGGESTED: usize = 20;
/// Completion looks at no more minions than this, spread over the fleet, so that each key costs the same.
const COMPLETION_SAMPLE: usize = 1_000;

impl App {
    pub(super) fn prompt(&mut self, session: &mut Session, asking: Asking, text: &str) {
        self.dialog = Some(Dialog::Prompt(Prompt { asking, editor: Editor::new(text) }));
        self.suggest(session);
    }

    pub(in crate::tui) fn press_in_dialog(&mut self, session: &mut Session, key: KeyEvent) -> Outcome {
        let Some(mut dialog) = self.dialog.take() else { return Ok(()) };
        let arrows = matches!(key.code, KeyCode::Up | KeyCode::Down).then_some(key.code == KeyCode::Up);
        match (&mut dialog, key.code) {
            (Dialog::Confirm(confirm), _) => {
                let verdict = confirm.press(key, session);
                self.dialog = Some(dialog);
                return self.settle_confirmation(session, verdict);
            }
            (Dialog::Prompt(Prompt { asking: Asking::Target | Asking::Filter, .. }), KeyCode::Esc) => {
                self.filter_mut().clear();
                return Ok(());
            }
            (_, KeyCode::Esc) => return Ok(()),
            (Dialog::Prompt(prompt), KeyCode::Enter) => {
                return self.submit(session, prompt.asking, prompt.editor.text().trim());
            }
            (Dialog::Prompt(prompt), _) => self.edit(&mut prompt.editor, key, prompt.asking.history(), arrows),
            (Dialog::Function(function), KeyCode::Enter) => match function.call() {
                Ok(call) => {
                    self.remember("function", function.editor.text());
                    return self.confirm_launch(session, call, &function.chosen).map(drop);
                }
                Err(_) => function.refused = true,
            },
            (Dialog::Function(function), _) => self.edit(&mut function.editor, key, Some("function"), arrows),
            (Dialog::States(states), KeyCode::Enter) => match states.call() {
                Ok(call) => {
                    self.remember("states", states.form.text(STATES));
                    self.states_form = states.form.clone();
                    let waves = self.saved_waves.take();
                    return self.confirm_launch(session, call, &states.chosen).map(|confirm| confirm.waves = waves);
                }
                Err(_) => states.refused = true,
            },
            (Dialog::States(states), _) => {
                match states.form.focused().filter(|field| field.label == STATES && recall_key(key).is_some()) {
                    Some(field) => self.edit(&mut field.editor, key, Some("states"), None),
                    None => states.form.press(key),
                }
            }
        }
        self.dialog = Some(dialog);
        self.suggest(session);
        Ok(())
    }

    /// Outside a text field a paste does nothing: it never acts as keys.
    pub(in crate::tui) fn paste(&mut self, session: &mut Session, text: &str) {
        match &mut self.dialog {
            Some(Dialog::Prompt(prompt)) => prompt.editor.paste(text),
            Some(Dialog::Function(function)) => function.editor.paste(text),
            Some(Dialog::States(states)) => states.form.paste(text),
            Some(Dialog::Confirm(confirm)) => confirm.paste(text),
            None => self.complain("A paste is not taken as keys. Open the filter with / to paste a target."),
        }
        self.suggest(session);
    }

    pub(in crate::tui) fn advance_dialog(&mut self, session: &mut Session) {
        if let Some(Dialog::Confirm(confirm)) = &mut self.dialog {
            let verdict = confirm.catch_up(session);
            self.settle_confirmation(session, verdict).unwrap_or_else(|why| self.complain(why));
        }
    }

    /// Brings the open dialog's completions, and the filter that it edits, up to date.
    pub(in crate::tui) fn suggest(&mut self, session: &mut Session) {
        let Some(mut dialog) = self.dialog.take() else { return };
        let vocabulary = &mut self.vocabulary;
        match &mut dialog {
            Dialog::Prompt(Prompt { asking, editor }) => {
                editor.suggest(|typed| self.completions(session, *asking, typed));
                if matches!(asking, Asking::Target | Asking::Filter) && self.filter_mut() != editor.text() {
                    *self.filter_mut() = editor.text().to_owned();
                    let start = if self.scope() == crate::tui::keys::EVENTS { Move::Bottom } else { Move::Top };
                    self.pane(session).map(|mut pane| pane.go(start));
                }
            }
            // Only from the States field, or each letter of a saltenv would start a runner.
            Dialog::States(states) if states.form.focus == 0 => {
                let known = vocabulary.states.entry(states.saltenv()).or_insert_with(|| {
                    session.fetch_states(states.saltenv());
                    Ok(Vec::new())
                });
                states.suggest(known.as_deref().unwrap_or_default());
            }
            Dialog::Function(function) => {
                let among = if let Aim::Minions(minions) = &function.chosen.aim { minions.clone() } else { Vec::new() };
                let known = vocabulary.functions.get_or_insert_with(|| {
                    session.fetch_functions(&among);
                    Vec::new()
                });
                function.suggest(known);
                if known.iter().any(|name| name == function.function())
                    && !vocabulary.docs.contains_key(function.function())
                {
                    vocabulary.docs.insert(function.function().to_owned(), String::new());
                    session.fetch_function_doc(function.function().to_owned(), &among);
                }
            }
            Dialog::States(_) | Dialog::Confirm(_) => {}
        }
        self.dialog = Some(dialog);
    }

    fn completions(&self, session: &Session, asking: Asking, typed: &str) -> Vec<String> {
        let minions = session.engine.fleet.minions();
        let sample = |most: usize| minions.iter().step_by(minions.len().div_ceil(most).max(1));
        match asking {
            Asking::Target if typed.is_empty() || typed.starts_with('~') => Vec::new(),
            Asking::Target => {
                let wants_grains = typed.rsplit(' ').next().is_some_and(|word| word.contains('@'));
                let fleet = sample(if wants_grains { COMPLETION_SAMPLE } else { usize::MAX }).map(Minion::subject);
                target::complete(typed, fleet, &session.engine.settings.nodegroups, MOST_SUGGESTED)
            }
            Asking::Column => {
                let grains =
                    sample(50).filter_map(|minion| minion.grains.as_ref()).flat_map(|grains| grains.all().entries());
                let names: BTreeSet<_> = grains.map(|(name, _)| name.text()).collect();
                fuzzy(typed, names.iter().map(|name| &**name)).into_iter().map(str::to_owned).collect()
            }
            Asking::Command => commands::complete(self, session, typed),
            Asking::Filter | Asking::SaveAs => Vec::new(),
        }
    }

    fn edit(&self, editor: &mut Editor, key: KeyEvent, history: Option<&str>, arrows: Option<bool>) {
        let past = self.recall.as_ref().zip(history).map_or(&[][..], |(recall, kind)| recall.entries(kind));
        match recall_key(key).or(arrows) {
            Some(back) => editor.recall(past, back),
            None if key.code == KeyCode::Tab => _ = editor.complete(),
            None => editor.press(key),
        }
    }

    fn remember(&mut self, kind: &str, line: &str) {
        if let Some(Err(error)) = self.recall.as_mut().filter(|_| !line.is_empty()).map(|recall| recall.add(kind, line))
        {
            self.complain(error.to_string());
        }
    }

    fn submit(&mut self, session: &mut Session, asking: Asking, text: &str) -> Outcome {
        asking.history().inspect(|kind| self.remember(kind, text));
        match asking {
            _ if text.is_empty() => {}
            Asking::Target | Asking::Filter => {}
            Asking::Command => return commands::run(self, session, text),
            Asking::Column => self.fleet.toggle_column(text),
            Asking::SaveAs => self.tell(share::save(self.shown_run(session)?, session, text)?),
        }
        Ok(())
    }

    fn settle_confirmation(&mut self, session: &mut Session, verdict: Verdict) -> Outcome {
        let Some(Dialog::Confirm(confirm)) = self.dialog.take_if(|_| !matches!(verdict, Verdict::Undecided)) else {
            return Ok(());
        };
        let confirm: Confirm = *confirm;
        if matches!(verdict, Verdict::Cancelled) {
            confirm.cancel(session);
            self.tell("Cancelled; nothing was changed.");
            return Ok(());
        }
        match confirm.carry_out(session)? {
            Done::Show(run) if self.results.run() == Some(run) => self.results.marks.clear(),
            Done::Show(run) => self.show_run(session, run),
            Done::Said(words) => self.tell(words),
            Done::Quit => self.requests.push(Request::Exit(Exit::Quit)),
        }
        Ok(())
    }
}
