//! The targets and runs that the config keeps by name.

use super::app::App;
use super::dialogs::form::Editor;
use super::dialogs::states;
use super::keys::{self, Action};
use super::refused::{ActionResult, refuse};
use super::share;
use crate::engine::pace::Pace;
use crate::engine::results::WaveStep;
use crate::engine::{Run, is_same_work};
use crate::salt::secrets::MASK;
use crate::salt::{Call, args};
use crate::session::{Command, FileChange, View};
use crate::store::config::SavedRun;

impl App {
    pub(super) fn load_saved_target(&mut self, view: &View, name: &str) -> ActionResult {
        let saved = &self.drafts.saved_targets;
        let expression = saved.get(name).cloned().ok_or_else(|| unknown("saved target", name, saved.keys()))?;
        self.retarget(view, expression);
        Ok(())
    }

    pub(super) fn save_target(&mut self, view: &View, name: &str) -> ActionResult {
        let expression = without_secret(self.fleet_filter().unwrap_or_else(|| "*".to_owned()), view)?;
        self.drafts.saved_targets.insert(name.to_owned(), expression.clone());
        self.outbox.push(Command::Save(FileChange::Target { name: name.to_owned(), expression }));
        Ok(())
    }

    pub(super) fn load_saved_run(&mut self, view: &View, name: &str) -> ActionResult {
        let runs = &self.drafts.saved_runs;
        let saved = runs.get(name).cloned().ok_or_else(|| unknown("saved run", name, runs.keys()))?;
        self.drafts.states_form = states::blank_form();
        if let Some(field) = self.drafts.states_form.field_mut(states::STATES) {
            field.editor = Editor::new(&saved.states);
        }
        let call = states::call_of(&self.drafts.states_form).unwrap_or_default();
        self.drafts.loaded = saved.pace(&view.setup.config.rollout).map(|pace| (call, pace));
        self.drafts.last_paced = None;
        self.drafts.has_chosen_states = false;
        self.retarget(view, saved.target);
        let [preview, apply] = [Action::Preview, Action::Apply].map(|action| self.look.keymap.name(action));
        self.tell(format!("Loaded {name}: {preview} previews it, {apply} applies it."));
        Ok(())
    }

    pub(super) fn save_run(&mut self, view: &View, name: &str) -> ActionResult {
        let mut call = states::call_of(&self.drafts.states_form)?;
        let mut target = self.fleet_filter();
        // A run that was opened by its job id never went through the form.
        let is_on_screen = self.screens.current & (keys::RUN | keys::TRIAGE) != 0;
        if let Some(run) = self.screens.run(view).filter(|run| is_on_screen && run.runs_states() && run.pace.is_some())
            && !(self.drafts.has_chosen_states && run.call.as_ref().is_some_and(|shown| is_same_work(&call, shown)))
        {
            call = run.repeatable_call().map_err(|why| format!("Not saved: {why}."))?.clone().applying();
            target = Some(filter_of(run));
        }
        if call.function != "state.apply" {
            return refuse("Only a run of state.apply can be saved, and not one of a single state id.");
        }
        if call.get("pillar").is_some() {
            return refuse("Not saved: inline pillar is never written to disk; save the run without it.");
        }
        let masked = view.setup.masker.call(&call);
        if masked != call {
            return refuse(holds_secret(&masked.typed_line()));
        }
        let pace = self.pace_to_save(view, &call, name);
        if let Some(pace) = &pace
            && let Some(step) = WaveStep::TYPED.into_iter().find(|step| pace.withholds(*step))
        {
            return refuse(holds_secret(&pace.line(step)));
        }
        let states = args::words(&call).iter().map(|word| args::shell_quote(word)).collect::<Vec<_>>().join(" ");
        let target = without_secret(target.unwrap_or_else(|| "*".to_owned()), view)?;
        let run = SavedRun::new(target, states, pace.as_ref());
        self.drafts.saved_runs.insert(name.to_owned(), run.clone());
        self.outbox.push(Command::Save(FileChange::Run { name: name.to_owned(), run: Box::new(run) }));
        Ok(())
    }

    /// The waves and the gate that these states last had. One with a gate comes first, so that saving never loses it.
    fn pace_to_save(&self, view: &View, call: &Call, name: &str) -> Option<Pace> {
        let confirmed = self.drafts.last_paced.iter().filter(|(last, _)| is_same_work(call, last));
        let mut paces: Vec<Pace> = confirmed.map(|(_, pace)| pace.clone()).collect();
        for run in self.screens.run(view).into_iter().chain(view.engine.runs.iter().rev()) {
            if run.call.as_ref().is_some_and(|other| is_same_work(other, call)) {
                paces.extend(run.pace.clone().filter(Pace::is_staged));
            }
        }
        paces.extend(self.drafts.loaded_pace(call).cloned());
        paces.extend(self.drafts.saved_runs.get(name).and_then(|earlier| earlier.pace(&view.setup.config.rollout)));
        paces.iter().find(|pace| pace.is_gated()).or(paces.first()).cloned()
    }

    /// The marked minions, or else the filter, if there is one.
    fn fleet_filter(&self) -> Option<String> {
        let fleet = &self.screens.fleet;
        if !fleet.marks.is_empty() {
            return Some(share::list_filter(&fleet.marks.iter().cloned().collect::<Vec<_>>()));
        }
        if fleet.filter.trim().is_empty() { None } else { Some(fleet.filter.trim().to_owned()) }
    }
}

/// A run's target as Fleet's filter takes it, which is as a compound target. Any other kind is saved as its minions.
fn filter_of(run: &Run) -> String {
    let is_one_word = !run.target.contains(char::is_whitespace);
    match &*run.target_type {
        "compound" if !run.target.contains(MASK) => run.target.clone(),
        "glob" if is_one_word => run.target.clone(),
        "grain" if is_one_word && !run.target.contains(MASK) => format!("G@{}", run.target),
        _ => share::list_filter(&run.minions_where(|_| true)),
    }
}

fn without_secret(target: String, view: &View) -> ActionResult<String> {
    match view.setup.masker.target(&target) {
        masked if masked == target => Ok(target.clone()),
        masked => refuse(holds_secret(&masked)),
    }
}

fn holds_secret(masked: &str) -> String {
    format!("Not saved: a secret is never written to disk; take it out of {masked}")
}

pub fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> String {
    let known: Vec<&str> = known.map(String::as_str).collect();
    if known.is_empty() {
        return format!("There is no {what} '{name}'. The config has none.");
    }
    format!("There is no {what} '{name}'. The config has: {}.", known.join(", "))
}
