//! Keys and pastes while a dialog has the keyboard.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};

use crate::engine::{Aim, Minion, SendWarning};
use crate::questions::completions;
use crate::salt::target::{self, PillarKeys};
use crate::session::{Command, FileChange, PingResult, Ticket, View};
use crate::tui::app::{ActionResult, App};
use crate::tui::dialogs::Dialog;
use crate::tui::dialogs::confirm::Decision;
use crate::tui::dialogs::form::{Editor, recall_key};
use crate::tui::dialogs::fuzzy::fuzzy;
use crate::tui::dialogs::prompt::{Asking, Prompt};
use crate::tui::dialogs::states::STATES;
use crate::tui::keys::{self, Action};
use crate::tui::tree::Move;
use crate::tui::{commands, share};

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
        let arrows = matches!(key.code, KeyCode::Up | KeyCode::Down).then_some(key.code == KeyCode::Up);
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
            (_, KeyCode::Esc) => return Ok(()),
            (Dialog::Prompt(prompt), KeyCode::Enter) => {
                return self.submit(view, prompt.asking, prompt.editor.text().trim());
            }
            (Dialog::Prompt(prompt), _) => self.edit(&mut prompt.editor, key, prompt.asking.history(), arrows),
            (Dialog::Function(function), KeyCode::Enter) => match function.call() {
                Ok(call) => {
                    self.remember("function", function.editor.text());
                    return self.confirm_launch(view, call, &function.chosen).map(drop);
                }
                Err(_) => function.refused = true,
            },
            (Dialog::Function(function), _) => self.edit(&mut function.editor, key, Some("function"), arrows),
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
                    Some(field) => self.edit(&mut field.editor, key, Some("states"), None),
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

    pub(in crate::tui) fn confirmation_pinged(
        &mut self,
        view: &View,
        ticket: Ticket,
        outcome: Result<PingResult, String>,
    ) {
        if let Some(Dialog::Confirm(confirm)) = &mut self.dialog {
            let decision = confirm.pinged(view, ticket, outcome);
            self.settle_confirmation(decision).unwrap_or_else(|why| self.complain(why));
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
                editor.suggest(|typed| self.completions(view, *asking, typed));
                if matches!(asking, Asking::Target | Asking::Filter) && self.screens.filter_mut() != editor.text() {
                    *self.screens.filter_mut() = editor.text().to_owned();
                    let start = if self.screens.scope() == keys::EVENTS { Move::Bottom } else { Move::Top };
                    self.screens.pane(view).map(|mut pane| pane.go(start));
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
            Dialog::States(_) | Dialog::Confirm(_) => {}
        }
        self.dialog = Some(dialog);
    }

    fn completions(&self, view: &View, asking: Asking, typed: &str) -> Vec<String> {
        let minions = view.engine.fleet.minions();
        let sample = |most: usize| minions.iter().step_by(minions.len().div_ceil(most).max(1));
        match asking {
            Asking::Target if typed.is_empty() || typed.starts_with('~') => Vec::new(),
            Asking::Target => {
                let wants_grains = typed.rsplit(' ').next().is_some_and(|word| word.contains('@'));
                let fleet = sample(if wants_grains { COMPLETION_SAMPLE } else { usize::MAX }).map(Minion::subject);
                let pillar_keys = self.drafts.vocabulary.pillar_keys.as_ref();
                target::complete(typed, fleet, &view.engine.settings.nodegroups, pillar_keys, MOST_SUGGESTED)
            }
            Asking::Column | Asking::Histogram | Asking::MapGrain => {
                let grains =
                    sample(50).filter_map(|minion| minion.grains.as_ref()).flat_map(|grains| grains.all().entries());
                let names: BTreeSet<_> = grains.map(|(name, _)| name.text()).collect();
                fuzzy(typed, names.iter().map(|name| &**name)).into_iter().map(str::to_owned).collect()
            }
            Asking::Command => commands::complete(self, view, typed),
            Asking::Filter | Asking::SaveAs => Vec::new(),
        }
    }

    fn edit(&self, editor: &mut Editor, key: KeyEvent, history: Option<&str>, arrows: Option<bool>) {
        let past = self.drafts.typed_lines.as_ref().zip(history).map_or(&[][..], |(recall, kind)| recall.entries(kind));
        match recall_key(key).or(arrows) {
            Some(back) => editor.recall(past, back),
            None if key.code == KeyCode::Tab => _ = editor.complete(),
            None => editor.press(key),
        }
    }

    fn remember(&mut self, kind: &'static str, line: &str) {
        if !line.is_empty()
            && let Some(lines) = &mut self.drafts.typed_lines
        {
            // This copy has no file, so adding to it cannot fail.
            let _ = lines.add(kind, line);
            self.outbox.push(Command::Save(FileChange::TypedLine { kind, line: line.to_owned() }));
        }
    }

    fn submit(&mut self, view: &View, asking: Asking, text: &str) -> ActionResult {
        asking.history().inspect(|kind| self.remember(kind, text));
        match asking {
            _ if text.is_empty() => {}
            Asking::Target | Asking::Filter => {}
            Asking::Command => return commands::run(self, view, text),
            Asking::Column => self.screens.fleet.toggle_column(text),
            Asking::Histogram => self.show_histogram(view, text),
            Asking::MapGrain => self.screens.results.map_by(text),
            Asking::SaveAs => {
                let path = share::expand_home(text);
                let bytes = share::report(self.shown_run(view)?, view, &path)?;
                self.outbox.push(Command::Save(FileChange::Report { path, bytes }));
            }
        }
        Ok(())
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
