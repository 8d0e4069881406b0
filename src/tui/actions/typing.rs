//! Keys and pastes while a dialog has the keyboard.

use crossterm::event::{KeyCode, KeyEvent};

use crate::engine::{Aim, Minion, SendWarning};
use crate::questions::completions;
use crate::salt::target::{self, PillarKeys};
use crate::session::{Command, FileChange, Gathered, PingResult, Ticket, View};
use crate::tui::app::App;
use crate::tui::dialogs::Dialog;
use crate::tui::dialogs::confirm::Decision;
use crate::tui::dialogs::form::{Editor, recall_key};
use crate::tui::dialogs::prompt::{Asking, Prompt};
use crate::tui::dialogs::states::STATES;
use crate::tui::keys::{self, Action};
use crate::tui::refused::ActionResult;
use crate::tui::tree::Move;

const MOST_SUGGESTED: usize = 20;
/// Completion looks at no more minions than this, spread over the fleet, so that each key costs the same.
const COMPLETION_SAMPLE: usize = 1_000;

impl App {
    pub(super) fn prompt(&mut self, view: &View, asking: Asking, text: &str) {
        self.dialog = Some(Dialog::Prompt(Prompt { asking, editor: Editor::new(text) }));
        self.suggest(view);
    }

    pub(in crate::tui) fn press_in_dialog(&mut self, view: &View, key: KeyEvent) -> ActionResult {
        let Some(mut dialog) = self.dialog.take() else { return Ok(()) };
        if let Dialog::Palette(palette) = dialog {
            return self.press_in_palette(view, palette, key);
        }
        match (&mut dialog, key.code) {
            (Dialog::Confirm(confirm), _) => {
                let decision = confirm.press(key, view);
                self.dialog = Some(dialog);
                return self.settle_confirmation(decision);
            }
            (Dialog::Prompt(Prompt { asking: Asking::Target | Asking::Filter, .. }), KeyCode::Esc) => {
                self.screens.filter_mut().clear();
                return Ok(());
            }
            (Dialog::Palette(_), _) | (_, KeyCode::Esc) => return Ok(()),
            (Dialog::Prompt(prompt), KeyCode::Enter) => {
                match (prompt.asking, prompt.editor.text().trim()) {
                    (_, "") | (Asking::Filter, _) => {}
                    (Asking::Target, target) => self.remember("target", target),
                    (Asking::SaveAs, file) => self.save_report(view, file)?,
                }
                return Ok(());
            }
            (Dialog::Prompt(Prompt { asking, editor }), _) => {
                self.edit(editor, key, if *asking == Asking::Target { Some("target") } else { None });
            }
            (Dialog::Function(function), KeyCode::Enter) => match function.call() {
                Ok(call) => {
                    self.remember("function", function.editor.text());
                    return self.confirm_launch(view, call, &function.chosen).map(drop);
                }
                Err(_) => function.refused = true,
            },
            (Dialog::Function(function), _) => self.edit(&mut function.editor, key, Some("function")),
            (Dialog::States(states), KeyCode::Enter) => match states.call() {
                Ok(call) => {
                    self.remember("states", states.form.text(STATES));
                    self.drafts.states_form = states.form.clone();
                    // States that are edited straight after `:load` are still that run's.
                    if !self.drafts.has_chosen_states
                        && let Some((loaded, _)) = &mut self.drafts.loaded
                    {
                        *loaded = view.setup.masker.call(&call);
                    }
                    self.drafts.has_chosen_states = true;
                    return self.confirm_launch(view, call, &states.chosen).map(drop);
                }
                Err(_) => states.refused = true,
            },
            (Dialog::States(states), _) => {
                match states.form.focused().filter(|field| field.label == STATES && recall_key(key).is_some()) {
                    Some(field) => self.edit(&mut field.editor, key, Some("states")),
                    None => states.form.press(key),
                }
            }
        }
        self.dialog = Some(dialog);
        self.suggest(view);
        Ok(())
    }

    /// Outside a text field a paste does nothing: it never acts as keys.
    pub(in crate::tui) fn paste(&mut self, view: &View, text: &str) {
        match &mut self.dialog {
            Some(Dialog::Palette(palette)) => {
                palette.editor.paste(text);
                let line = palette.editor.text().to_owned();
                self.open_palette(view, &line);
            }
            Some(Dialog::Prompt(prompt)) => prompt.editor.paste(text),
            Some(Dialog::Function(function)) => function.editor.paste(text),
            Some(Dialog::States(states)) => states.form.paste(text),
            Some(Dialog::Confirm(confirm)) => confirm.paste(text, view),
            None => {
                let filter = self.look.keymap.name(Action::Filter);
                self.complain(format!(
                    "A paste is not taken as keys. Open the filter with {filter} to paste a target."
                ));
            }
        }
        self.suggest(view);
    }

    pub(in crate::tui) fn confirmation_pinged(&mut self, view: &View, ticket: Ticket, outcome: Gathered<PingResult>) {
        if let Some(Dialog::Confirm(confirm)) = &mut self.dialog {
            let decision = confirm.pinged(view, ticket, outcome);
            let outcome = self.settle_confirmation(decision);
            self.complain_if_refused(outcome);
        }
    }

    /// Brings the open dialog's completions, and the filter that it edits, up to date.
    pub(in crate::tui) fn suggest(&mut self, view: &View) {
        let Some(mut dialog) = self.dialog.take() else { return };
        let vocabulary = &mut self.drafts.vocabulary;
        match &mut dialog {
            Dialog::Prompt(Prompt { asking, editor }) => {
                let pillar_path =
                    if matches!(asking, Asking::Target) { target::pillar_path(editor.text()) } else { None };
                match pillar_path {
                    Some(path) if vocabulary.pillar_keys.as_ref().is_some_and(|keys| keys.path == path) => {}
                    Some(path) => {
                        vocabulary.pillar_keys = Some(PillarKeys::under(path.clone()));
                        self.outbox.push(vocabulary.awaited.ask(|context| completions::pillar_keys(context, path)));
                    }
                    None => vocabulary.pillar_keys = None,
                }
                if *asking == Asking::Target {
                    editor.suggest(|typed| self.target_completions(view, typed));
                }
                if matches!(asking, Asking::Target | Asking::Filter) && self.screens.filter_mut() != editor.text() {
                    *self.screens.filter_mut() = editor.text().to_owned();
                    let start = if self.screens.scope() == keys::EVENTS { Move::Bottom } else { Move::FirstMatch };
                    if let Some(mut pane) = self.screens.pane(view) {
                        pane.go(start);
                    }
                }
            }
            // Only from the States field, or each letter of a saltenv would start a runner.
            Dialog::States(states) if states.form.focus == 0 => {
                let known = vocabulary.states.entry(states.saltenv()).or_insert_with(|| {
                    let saltenv = states.saltenv();
                    self.outbox.push(vocabulary.awaited.ask(|context| completions::states(context, saltenv)));
                    Ok(Vec::new())
                });
                states.suggest(known.as_deref().unwrap_or_default());
            }
            Dialog::Function(function) => {
                let among = if let Aim::Minions(minions) = &function.chosen.aim { minions.clone() } else { Vec::new() };
                let known = vocabulary.functions.get_or_insert_with(|| {
                    let among = among.clone();
                    self.outbox.push(vocabulary.awaited.ask(|context| completions::functions(context, among)));
                    Vec::new()
                });
                function.suggest(known, view.label.read_only);
                if known.iter().any(|name| name == function.function())
                    && !vocabulary.docs.contains_key(function.function())
                {
                    vocabulary.docs.insert(function.function().to_owned(), String::new());
                    let name = function.function().to_owned();
                    self.outbox.push(vocabulary.awaited.ask(|context| completions::function_doc(context, among, name)));
                }
            }
            Dialog::Palette(_) | Dialog::States(_) | Dialog::Confirm(_) => {}
        }
        self.dialog = Some(dialog);
    }

    fn target_completions(&self, view: &View, typed: &str) -> Vec<String> {
        if typed.is_empty() || typed.starts_with('~') {
            return Vec::new();
        }
        let minions = view.engine.fleet.minions();
        let wants_grains = typed.rsplit(' ').next().is_some_and(|word| word.contains('@'));
        let step = if wants_grains { minions.len().div_ceil(COMPLETION_SAMPLE).max(1) } else { 1 };
        let fleet = minions.iter().step_by(step).map(Minion::subject);
        let pillar_keys = self.drafts.vocabulary.pillar_keys.as_ref();
        target::complete(typed, fleet, &view.engine.settings.nodegroups, pillar_keys, MOST_SUGGESTED)
    }

    /// `history` is the name that the field's past lines are kept under.
    pub(super) fn edit(&self, editor: &mut Editor, key: KeyEvent, history: Option<&str>) {
        let past = self.drafts.typed_lines.as_ref().zip(history).map_or(&[][..], |(recall, kind)| recall.entries(kind));
        match key.code {
            KeyCode::Up | KeyCode::Down => editor.recall(past, key.code == KeyCode::Up),
            KeyCode::Tab => _ = editor.complete(),
            _ if let Some(back) = recall_key(key) => editor.recall(past, back),
            _ => editor.press(key),
        }
    }

    pub(super) fn remember(&mut self, kind: &'static str, line: &str) {
        if !line.is_empty()
            && let Some(lines) = &mut self.drafts.typed_lines
        {
            // This copy has no file, so adding to it cannot fail.
            let _ = lines.add(kind, line);
            self.outbox.push(Command::Save(FileChange::TypedLine { kind, line: line.to_owned() }));
        }
    }

    fn settle_confirmation(&mut self, decision: Decision) -> ActionResult {
        let Some(Dialog::Confirm(confirm)) = self.dialog.take_if(|_| !matches!(decision, Decision::Undecided)) else {
            return Ok(());
        };
        if let Some(proposal) = confirm.proposal().filter(|proposal| proposal.pace().is_staged())
            && !proposal.is_preview()
            && !proposal.warnings().iter().any(SendWarning::is_about_kept_pace)
        {
            self.drafts.last_paced = Some((proposal.masked_call().clone(), proposal.pace().clone()));
        }
        let Decision::Answered(answer) = decision else {
            if let Some(ticket) = confirm.pending_ping() {
                self.outbox.push(Command::CancelPing(ticket));
            }
            self.tell("Cancelled; nothing was changed.");
            return Ok(());
        };
        let (command, words) = confirm.into_command(answer, &self.reviews)?;
        self.outbox.push(command);
        if let Some(words) = words {
            self.tell(words);
        }
        Ok(())
    }
}
