//! The one table of keys, which drives dispatch, the hint line, the help and the manual.

use std::collections::BTreeMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::grouping::Grouping;
use super::tree::Move;
use crate::store::config::Shortcut;
use crate::store::nearest;

/// Where a key works, as bits.
pub type KeyScope = u8;
pub const FLEET: KeyScope = 1;
pub const RUN: KeyScope = 2;
pub const TRIAGE: KeyScope = 4;
pub const EVENTS: KeyScope = 8;
pub const JOBS: KeyScope = 16;
pub const PAGE: KeyScope = 32;
pub const OVERVIEW: KeyScope = 64;
pub const HISTORY: KeyScope = 128;
const RESULTS: KeyScope = RUN | TRIAGE;
const MINIONS: KeyScope = FLEET | RESULTS;
const TREES: KeyScope = RESULTS | PAGE | OVERVIEW;
const ALL: KeyScope = MINIONS | EVENTS | JOBS | PAGE | OVERVIEW | HISTORY;

/// The screens that have a tab, in order.
pub const SCREENS: [(KeyScope, &str); 7] = [
    (FLEET, "Fleet"),
    (RUN, "Run"),
    (TRIAGE, "Triage"),
    (EVENTS, "Events"),
    (JOBS, "Jobs"),
    (HISTORY, "History"),
    (OVERVIEW, "Overview"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Show(KeyScope),
    Go(Move),
    Open,
    Back,
    OtherPane,
    Filter,
    Fuzzy,
    Command,
    Help,
    Mark,
    MarkAll,
    Unmark,
    Preview,
    Apply,
    Retry,
    Queue,
    Function,
    Hold,
    Abort,
    Stop,
    /// To the view this many tabs further on.
    Group(i8),
    View(Grouping),
    MapGrain,
    OlderRun,
    NewerRun,
    ShowInFleet,
    ShowHistory,
    Source,
    Origin,
    WhySilent,
    Doing,
    Logs,
    /// The shortcut at this place in the config.
    Shortcut(usize),
    Column,
    Histogram,
    Sort,
    Reverse,
    Freeze,
    Raw,
    Reveal,
    Refresh,
    Copy,
    Save,
    Pause,
    Seek(i8),
    Speed(i8),
    Suspend,
    Quit,
}

impl Action {
    pub fn changes_fleet(self) -> bool {
        matches!(self, Self::Apply | Self::Retry | Self::Stop | Self::Hold | Self::Abort)
    }
}

pub struct Binding {
    /// Its name under `keys:` in the config.
    pub name: &'static str,
    pub action: Action,
    pub scope: KeyScope,
    pub keys: &'static str,
    pub help: &'static str,
}

const fn bind(name: &'static str, action: Action, scope: KeyScope, keys: &'static str, help: &'static str) -> Binding {
    Binding { name, action, scope, keys, help }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind("preview", Action::Preview, MINIONS | OVERVIEW, "p", "preview with test=True"),
    bind("apply", Action::Apply, MINIONS | OVERVIEW, "a", "apply states, or the preview on screen; asks first"),
    bind("retry", Action::Retry, RESULTS | OVERVIEW, "r", "retry failed and silent minions; asks first"),
    bind("queue", Action::Queue, RESULTS, "Q", "queue this run on the busy minions; asks first"),
    bind("function", Action::Function, MINIONS, "!", "run any function; asks first"),
    bind("hold", Action::Hold, RESULTS, "H", "hold or release the waves still to send"),
    bind("abort", Action::Abort, RESULTS, "X", "drop the waves still to send; asks first"),
    bind("stop", Action::Stop, RESULTS, "K", "stop the job on running minions; asks first"),
    bind("filter", Action::Filter, ALL, "/", "filter, or in Fleet target; ! negates"),
    bind("fuzzy", Action::Fuzzy, FLEET, "~ ctrl-f", "find minions by a few letters of their id"),
    bind("mark", Action::Mark, MINIONS, "space", "mark this row or group"),
    bind("mark_all", Action::MarkAll, MINIONS, "*", "mark all that is shown"),
    bind("unmark", Action::Unmark, MINIONS, "u", "unmark all"),
    bind("next_failure", Action::Go(Move::NextFailure), ALL, "n", "next failure"),
    bind("previous_failure", Action::Go(Move::PreviousFailure), ALL, "N", "previous failure"),
    bind("group", Action::Group(1), RUN, "b", "the next view of the run"),
    bind("previous_view", Action::Group(-1), RUN, "B", "the view before"),
    bind("view_steps", Action::View(Grouping::Step), RESULTS, "e", "Steps: those of an orchestration"),
    bind("view_minions", Action::View(Grouping::Minion), RESULTS, "m", "Minions: each minion, worst first"),
    bind("view_plans", Action::View(Grouping::Plan), RESULTS, "d", "Plans: minions with the same diffs"),
    bind("view_states", Action::View(Grouping::State), RESULTS, "s", "States: each state across the minions"),
    bind("view_outcomes", Action::View(Grouping::Outcome), RESULTS, "c", "Outcomes: minions by how they ended"),
    bind("view_matrix", Action::View(Grouping::Matrix), RESULTS, "x", "Matrix: the states in which plans differ"),
    bind("view_map", Action::View(Grouping::Map), RESULTS, "M", "Map: a block for each minion"),
    bind("view_slowest", Action::View(Grouping::Slowest), RESULTS, "t", "Slowest: states by the time they took"),
    bind("map_grain", Action::MapGrain, RUN, "+", "group the map by another grain"),
    bind("older_run", Action::OlderRun, RESULTS, "[", "older run"),
    bind("newer_run", Action::NewerRun, RESULTS, "]", "newer run"),
    bind("show_in_fleet", Action::ShowInFleet, ALL & !FLEET, "f", "show these minions in Fleet"),
    bind("show_history", Action::ShowHistory, ALL, "T", "the history of these minions and states"),
    bind("source", Action::Source, RESULTS | OVERVIEW | HISTORY, "o", "open the line that failed, the SLS or its missing file; in History, the commit"),
    bind("origin", Action::Origin, TREES, "i", "where this state or pillar key comes from"),
    bind("why_silent", Action::WhySilent, ALL, "W", "why these minions are silent, or that they are up"),
    bind("doing", Action::Doing, ALL, "D", "what this minion is doing now"),
    bind("logs", Action::Logs, ALL, "L", "the master's log and this minion's, around this job"),
    bind("column", Action::Column, FLEET, "+", "add a grain as a column, or remove it"),
    bind("histogram", Action::Histogram, FLEET, "b", "count the minions shown by a grain; Enter narrows the target"),
    bind("sort", Action::Sort, FLEET, "s", "sort by the next column"),
    bind("reverse", Action::Reverse, FLEET, "S", "reverse the order"),
    bind("freeze", Action::Freeze, EVENTS, "z", "freeze or thaw the list"),
    bind("refresh", Action::Refresh, FLEET | JOBS | PAGE | OVERVIEW | HISTORY, "ctrl-r", "ping the minions shown; elsewhere, reload"),
    bind("raw", Action::Raw, ALL, "w", "the whole of this row, full screen"),
    bind("reveal", Action::Reveal, ALL, "R", "reveal or mask secrets on screen"),
    bind("copy", Action::Copy, ALL, "y", "copy the report or this row, also over SSH"),
    bind("save", Action::Save, RESULTS, "ctrl-s", "save the report as .md, .csv or .json"),
    bind("open", Action::Open, ALL, "enter", "fold, unfold or open this row"),
    bind("back", Action::Back, ALL, "esc", "clear the filter, or go back"),
    bind("down", Action::Go(Move::By(1)), ALL, "j down", "down"),
    bind("up", Action::Go(Move::By(-1)), ALL, "k up", "up"),
    bind("page_down", Action::Go(Move::Pages(1)), ALL, "pgdn ctrl-d", "a page down"),
    bind("page_up", Action::Go(Move::Pages(-1)), ALL, "pgup ctrl-u", "a page up"),
    bind("top", Action::Go(Move::Top), ALL, "g home", "to the top"),
    bind("bottom", Action::Go(Move::Bottom), ALL, "G end", "to the bottom; in Events, follow"),
    bind("fold", Action::Go(Move::Fold), TREES, "h left", "fold, or go to the parent; in Map and Matrix, left"),
    bind("unfold", Action::Go(Move::Unfold), TREES, "l right", "unfold; in Map and Matrix, right"),
    bind("fold_all", Action::Go(Move::All(false)), TREES, "C", "collapse all"),
    bind("unfold_all", Action::Go(Move::All(true)), TREES, "E", "expand all"),
    bind("other_pane", Action::OtherPane, ALL, "tab", "scroll the detail pane, or the list again"),
    bind("fleet", Action::Show(FLEET), ALL, "1", "Fleet"),
    bind("run", Action::Show(RUN), ALL, "2", "Run"),
    bind("triage", Action::Show(TRIAGE), ALL, "3", "Triage"),
    bind("events", Action::Show(EVENTS), ALL, "4", "Events"),
    bind("jobs", Action::Show(JOBS), ALL, "5", "Jobs"),
    bind("history", Action::Show(HISTORY), ALL, "6", "History"),
    bind("overview", Action::Show(OVERVIEW), ALL, "0", "Overview"),
    bind("pause", Action::Pause, ALL, "P", "recording: pause or play"),
    bind("rewind", Action::Seek(-10), ALL, ",", "recording: ten seconds back"),
    bind("forward", Action::Seek(10), ALL, ".", "recording: ten seconds on"),
    bind("slower", Action::Speed(-1), ALL, "<", "recording: half the speed"),
    bind("faster", Action::Speed(1), ALL, ">", "recording: twice the speed"),
    bind("command", Action::Command, ALL, ":", "the command line"),
    bind("help", Action::Help, ALL, "?", "help for this screen"),
    bind("suspend", Action::Suspend, ALL, "ctrl-z", "suspend to the shell"),
    bind("quit", Action::Quit, ALL, "q", "quit; jobs go on"),
];

const NAMED: [(&str, KeyCode); 14] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
];

/// A key as the table and the config spell it.
pub fn key_name(key: KeyEvent) -> String {
    let named = NAMED.iter().find(|(_, code)| *code == key.code).map(|(name, _)| (*name).to_owned());
    let base = named.unwrap_or_else(|| match key.code {
        KeyCode::Char(letter) => letter.to_string(),
        KeyCode::F(number) => format!("f{number}"),
        _ => String::new(),
    });
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    format!("{}{}{base}", held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-"))
}

fn is_key(name: &str) -> bool {
    let name = name.strip_prefix("ctrl-").unwrap_or(name);
    let name = name.strip_prefix("alt-").unwrap_or(name);
    let is_function_key = name
        .strip_prefix('f')
        .and_then(|number| number.parse().ok())
        .is_some_and(|number: u8| (1..=12).contains(&number));
    name.chars().count() == 1 || is_function_key || NAMED.iter().any(|(named, _)| *named == name)
}

fn clash(key: &str, one: &str, other: &str) -> String {
    format!("'{key}' is bound to both {one} and {other}; give one of them another key")
}

#[derive(Debug, Clone)]
pub struct Keymap {
    /// The keys of each of [`BINDINGS`].
    keys: Vec<Vec<String>>,
    /// For each of [`BINDINGS`], whether the config gives its keys.
    is_chosen: Vec<bool>,
    /// The key of each of the config's shortcuts.
    shortcuts: Vec<String>,
}

impl Keymap {
    /// An error names the action that it is about, and what is wrong.
    pub fn new(overrides: &BTreeMap<String, Vec<String>>) -> Result<Self, (String, String)> {
        let mut keys: Vec<Vec<String>> =
            BINDINGS.iter().map(|binding| binding.keys.split(' ').map(str::to_owned).collect()).collect();
        for (name, chosen) in overrides {
            let mistake = |why: String| Err((name.clone(), why));
            let Some(index) = BINDINGS.iter().position(|binding| binding.name == name) else {
                let near = nearest(name, BINDINGS.iter().map(|binding| binding.name))
                    .map(|near| format!("did you mean '{near}'?"));
                return mistake(format!(
                    "'{name}' is no action; {}",
                    near.as_deref().unwrap_or("the manual's key table has their names")
                ));
            };
            match chosen.iter().find(|key| !is_key(key) || *key == "ctrl-c") {
                Some(key) if key == "ctrl-c" => return mistake("ctrl-c always quits, and cannot be bound".to_owned()),
                Some(key) => return mistake(format!("'{key}' is no key; try x, X, ctrl-x, alt-x, enter or f5")),
                None => keys[index].clone_from(chosen),
            }
        }
        let is_chosen: Vec<bool> = BINDINGS.iter().map(|binding| overrides.contains_key(binding.name)).collect();
        // The operator's key beats a default, which the other action then goes without.
        for (index, binding) in BINDINGS.iter().enumerate().filter(|(index, _)| !is_chosen[*index]) {
            for neighbour in BINDINGS.iter().filter(|other| other.scope & binding.scope != 0) {
                if let Some(chosen) = overrides.get(neighbour.name) {
                    keys[index].retain(|key| !chosen.contains(key));
                }
            }
        }
        for (index, binding) in BINDINGS.iter().enumerate() {
            for (other, other_keys) in BINDINGS.iter().zip(&keys).take(index) {
                if other.scope & binding.scope != 0
                    && let Some(key) = keys[index].iter().find(|key| other_keys.contains(key))
                {
                    return Err((binding.name.to_owned(), clash(key, other.name, binding.name)));
                }
            }
        }
        Ok(Self { keys, is_chosen, shortcuts: Vec::new() })
    }

    /// Adds the operator's own keys, which work on every screen. An error is as for [`Keymap::new`].
    pub fn with_shortcuts(mut self, shortcuts: &BTreeMap<String, Shortcut>) -> Result<Self, (String, String)> {
        for (name, Shortcut { key, .. }) in shortcuts {
            for (keys, is_chosen) in self.keys.iter_mut().zip(&self.is_chosen) {
                if !is_chosen {
                    keys.retain(|taken| taken != key);
                }
            }
            let action = self.in_scope(ALL).find(|(_, keys)| keys.contains(key)).map(|(binding, _)| binding.name);
            let earlier = shortcuts.keys().zip(&self.shortcuts).find(|(_, taken)| *taken == key);
            let why = match action.or(earlier.map(|(name, _)| name.as_str())) {
                Some(other) => clash(key, other, name),
                None if !is_key(key) || key == "ctrl-c" => format!("'{key}' cannot be bound; try x, X, alt-x or f5"),
                None => {
                    self.shortcuts.push(key.clone());
                    continue;
                }
            };
            return Err((name.clone(), why));
        }
        Ok(self)
    }

    pub fn action(&self, key: &str, scope: KeyScope) -> Option<Action> {
        let bound = self.in_scope(scope).find(|(_, keys)| keys.iter().any(|bound| bound == key));
        bound.map(|(binding, _)| binding.action).or(self
            .shortcuts
            .iter()
            .position(|own| own == key)
            .map(Action::Shortcut))
    }

    pub fn key(&self, action: Action) -> Option<&str> {
        self.in_scope(ALL).find(|(binding, _)| binding.action == action)?.1.first().map(String::as_str)
    }

    /// The key of `action` as a sentence names it. Every message that names a key takes it from here.
    pub fn name(&self, action: Action) -> String {
        match self.key(action) {
            Some("esc") => "Esc".to_owned(),
            Some("enter") => "Enter".to_owned(),
            Some("space") => "Space".to_owned(),
            Some("tab") => "Tab".to_owned(),
            Some(key) => key.to_owned(),
            None => {
                let binding = BINDINGS.iter().find(|binding| binding.action == action);
                format!("'{}' (bound to no key)", binding.map_or("", |binding| binding.name))
            }
        }
    }

    /// A screen with its key, such as `Jobs (5)`.
    pub fn screen(&self, screen: KeyScope) -> String {
        let name = SCREENS.iter().find(|(scope, _)| *scope == screen).map_or("", |(_, name)| name);
        self.key(Action::Show(screen)).map_or_else(|| name.to_owned(), |key| format!("{name} ({key})"))
    }

    /// What to type for a command, such as `:keys`.
    pub fn command(&self, command: &str) -> String {
        let key = self.name(Action::Command);
        let is_sign = key.len() == 1 && !key.contains(char::is_alphanumeric);
        if is_sign { format!("{key}{command}") } else { format!("{key} then {command}") }
    }

    pub fn in_scope(&self, scope: KeyScope) -> impl Iterator<Item = (&'static Binding, &[String])> {
        BINDINGS.iter().zip(self.keys.iter().map(Vec::as_slice)).filter(move |(binding, _)| binding.scope & scope != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keymap(chosen: &[(&str, &str)]) -> Result<Keymap, (String, String)> {
        Keymap::new(&chosen.iter().map(|(name, key)| (name.to_string(), vec![key.to_string()])).collect())
    }

    #[test]
    fn your_key_beats_any_default_on_a_screen_that_has_both() {
        let keymap = keymap(&[("quit", "p"), ("freeze", "r")]).unwrap();
        assert_eq!((keymap.action("p", FLEET), keymap.key(Action::Preview)), (Some(Action::Quit), None));
        assert_eq!((keymap.action("r", EVENTS), keymap.action("r", RUN)), (Some(Action::Freeze), Some(Action::Retry)));

        let shortcuts = [("mine".to_owned(), Shortcut { key: "a".to_owned(), ..Shortcut::default() })].into();
        assert_eq!(keymap.with_shortcuts(&shortcuts).unwrap().action("a", FLEET), Some(Action::Shortcut(0)));
    }

    #[test]
    fn two_of_your_keys_clash_on_every_screen() {
        // These two meet only in the Overview.
        let (_, why) = keymap(&[("retry", "f5"), ("refresh", "f5")]).unwrap_err();
        assert!(why.contains("both retry and refresh"), "{why}");
    }
}
