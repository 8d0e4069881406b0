//! The table with the operator's own keys in it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::{Action, EVERYWHERE, KeyScope, screen_name};
use super::table::{QUESTIONS, SECTIONS, SHORTCUTS};
use crate::questions::{Row, TABLE};
use crate::salt::secrets::Masker;
use crate::store::config::Config;
use crate::store::nearest;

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

/// Each kind has the name that the config gives the action or the shortcut.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("'{name}' is no action; {advice}")]
    NoSuchAction { name: String, advice: String },
    #[error("'{key}' is no key; try x, X, ctrl-x, alt-x, enter or f5")]
    NoSuchKey { name: String, key: String },
    #[error("ctrl-c always quits, and cannot be bound")]
    Reserved { name: String },
    #[error("'{key}' is bound to both {other} and {name}; give one of them another key")]
    Clash { name: String, key: String, other: String },
}

impl KeyError {
    pub fn name(&self) -> &str {
        let (Self::NoSuchAction { name, .. }
        | Self::NoSuchKey { name, .. }
        | Self::Reserved { name }
        | Self::Clash { name, .. }) = self;
        name
    }
}

#[derive(Debug, Clone)]
pub struct Binding {
    pub name: String,
    /// Such as `SLS [KEY=VALUE…]`. One in brackets may be left out, and one with an ellipsis may be repeated.
    pub arguments: String,
    pub keys: Vec<String>,
    pub action: Action,
    /// The screens on which its keys beat any other use of them.
    pub scope: KeyScope,
    pub about: String,
    pub section: &'static str,
    /// Its name as the config spells it, if the config gives its keys.
    chosen_as: Option<String>,
}

impl Binding {
    fn new(usage: &str, action: Action, about: &str, section: &'static str) -> Self {
        let (name, arguments) = usage.split_once(' ').unwrap_or((usage, ""));
        let [name, arguments, about] = [name, arguments, about].map(str::to_owned);
        Self { name, arguments, keys: Vec::new(), action, scope: EVERYWHERE, about, section, chosen_as: None }
    }

    fn of_question(row: &'static Row) -> Self {
        let mut usage = row.name.to_owned();
        for argument in row.command().get_positionals() {
            let name = argument.get_id().as_str().to_uppercase();
            usage += &if argument.is_required_set() { format!(" {name}") } else { format!(" [{name}]") };
        }
        Self::new(&usage, Action::Ask(row.name), row.about, QUESTIONS)
    }

    /// A hyphen and an underscore are the same in a name.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.replace('_', "-");
        let name_in_table = match name.as_str() {
            "q" => "quit",
            // Configs written for 0.1 use this name.
            "view-plans" => "view-groups",
            other => other,
        };
        self.name.replace('_', "-") == name || self.name == name_in_table
    }

    pub fn usage(&self) -> String {
        format!("{} {}", self.name, self.arguments).trim_end().to_owned()
    }

    /// The arguments that must still follow those that are `typed`.
    pub fn missing_arguments(&self, typed: &str) -> Vec<&str> {
        let required = self.arguments.split_whitespace().filter(|argument| !argument.starts_with('['));
        required.skip(typed.split_whitespace().count()).collect()
    }

    pub fn works_on(&self, screens: KeyScope) -> bool {
        self.scope & screens != 0 || self.action.works_anywhere()
    }

    fn choose_keys(&mut self, name: &str, keys: &[String]) -> Result<(), KeyError> {
        for key in keys {
            if key == "ctrl-c" {
                return Err(KeyError::Reserved { name: name.to_owned() });
            }
            if !is_key(key) {
                return Err(KeyError::NoSuchKey { name: name.to_owned(), key: key.clone() });
            }
        }
        self.keys = keys.to_vec();
        self.chosen_as = Some(name.to_owned());
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Keymap {
    /// In the order of the table.
    pub bindings: Vec<Binding>,
}

impl Default for Keymap {
    fn default() -> Self {
        let mut bindings = Vec::new();
        for (section, entries) in SECTIONS {
            for (usage, keys, action, scope, about) in *entries {
                let keys = keys.split_whitespace().map(str::to_owned).collect();
                bindings.push(Binding { keys, scope: *scope, ..Binding::new(usage, *action, about, section) });
            }
            if *section == QUESTIONS {
                bindings.extend(TABLE.iter().filter(|row| !row.is_shell_only).map(Binding::of_question));
            }
        }
        Self { bindings }
    }
}

impl Keymap {
    pub fn new(config: &Config, masker: &Masker) -> Result<Self, KeyError> {
        let Self { mut bindings } = Self::default();
        for (name, keys) in &config.keys {
            let Some(binding) = bindings.iter_mut().find(|binding| binding.is_called(name)) else {
                let advice = match nearest(name, bindings.iter().map(|binding| binding.name.as_str())) {
                    Some(near) => format!("did you mean '{near}'?"),
                    None => "the manual's key table has their names".to_owned(),
                };
                return Err(KeyError::NoSuchAction { name: name.clone(), advice });
            };
            binding.choose_keys(name, keys)?;
        }
        for (place, (name, shortcut)) in config.shortcuts.iter().enumerate() {
            let about = masker.text(shortcut.salt.as_deref().or(shortcut.command.as_deref()).unwrap_or_default());
            let mut binding =
                Binding { name: name.clone(), ..Binding::new("", Action::Shortcut(place), &about, SHORTCUTS) };
            binding.choose_keys(name, std::slice::from_ref(&shortcut.key))?;
            bindings.push(binding);
        }
        // The operator's key beats a default, which the other action then goes without.
        for chosen in bindings.clone() {
            let Some(name) = chosen.chosen_as else { continue };
            for other in bindings.iter_mut().filter(|it| it.scope & chosen.scope != 0 && it.action != chosen.action) {
                let shared = other.keys.iter().find(|key| chosen.keys.contains(key));
                if let (Some(key), Some(later)) = (shared, &other.chosen_as) {
                    return Err(KeyError::Clash { name: later.clone(), key: key.clone(), other: name });
                }
                other.keys.retain(|key| !chosen.keys.contains(key));
            }
        }
        bindings.sort_by_key(|binding| SECTIONS.iter().position(|(section, _)| *section == binding.section));
        Ok(Self { bindings })
    }

    /// A key that has no use on the screen in front still gives its action, which can then say where it works.
    pub fn action(&self, key: &str, in_front: KeyScope, beneath: KeyScope) -> Option<Action> {
        let bound = self.bindings.iter().filter(|binding| binding.keys.iter().any(|bound| bound == key));
        bound.min_by_key(|it| (it.scope & in_front == 0, it.scope & beneath == 0)).map(|binding| binding.action)
    }

    pub fn binding(&self, action: Action) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.action == action)
    }

    pub fn key(&self, action: Action) -> Option<&str> {
        self.binding(action)?.keys.first().map(String::as_str)
    }

    /// The key of `action` as a sentence names it, or else its command. Every message takes that from here.
    pub fn name(&self, action: Action) -> String {
        match self.key(action) {
            Some(key @ ("esc" | "enter" | "space" | "tab")) => key[..1].to_uppercase() + &key[1..],
            Some(key) => key.to_owned(),
            None if action == Action::Palette => "'command' (bound to no key)".to_owned(),
            None => self.command(self.binding(action).map_or("", |binding| &binding.name)),
        }
    }

    /// A screen with its key, such as `Jobs (5)`.
    pub fn screen(&self, screen: KeyScope) -> String {
        format!("{} ({})", screen_name(screen), self.name(Action::Show(screen)))
    }

    /// What to type for a command, such as `:keys`.
    pub fn command(&self, command: &str) -> String {
        let key = self.name(Action::Palette);
        let is_sign = key.len() == 1 && !key.contains(char::is_alphanumeric);
        if is_sign { format!("{key}{command}") } else { format!("{key} then {command}") }
    }
}

#[cfg(test)]
mod tests {
    use super::super::action::{EVENTS, FLEET, RUN};
    use super::*;
    use crate::store::config::Shortcut;
    use crate::tui::grouping::Grouping;

    fn keymap(chosen: &[(&str, &str)]) -> Result<Keymap, KeyError> {
        let keys = chosen.iter().map(|(name, key)| (name.to_string(), vec![key.to_string()])).collect();
        let shortcuts = [("mine".to_owned(), Shortcut { key: "a".to_owned(), ..Shortcut::default() })].into();
        Keymap::new(&Config { keys, shortcuts, ..Config::default() }, &Masker::default())
    }

    #[test]
    fn your_key_beats_any_default_on_a_screen_that_has_both() {
        let keymap = keymap(&[("quit", "p"), ("freeze", "r")]).unwrap();
        let action = |key, screen| keymap.action(key, screen, screen);
        assert_eq!((action("p", FLEET), keymap.key(Action::Preview)), (Some(Action::Quit), None));
        assert_eq!((action("r", EVENTS), action("r", RUN)), (Some(Action::Freeze), Some(Action::Retry)));
        assert_eq!(action("a", FLEET), Some(Action::Shortcut(0)));
    }

    #[test]
    fn a_config_may_call_the_groups_view_by_its_first_name() {
        let keymap = keymap(&[("view_plans", "f5")]).unwrap();
        assert_eq!(keymap.key(Action::View(Grouping::Changes)), Some("f5"));
    }

    #[test]
    fn two_of_your_keys_clash_on_every_screen() {
        // These two meet only in the Overview.
        let why = keymap(&[("retry", "f5"), ("refresh", "f5")]).unwrap_err().to_string();
        assert!(why.contains("both retry and refresh"), "{why}");
    }

    #[test]
    fn no_two_entries_have_one_name_or_one_key_on_a_screen() {
        let bindings = Keymap::default().bindings;
        for (place, one) in bindings.iter().enumerate() {
            for other in &bindings[..place] {
                let share_a_key = one.scope & other.scope != 0 && one.keys.iter().any(|key| other.keys.contains(key));
                assert!(!share_a_key && !one.is_called(&other.name), "{} and {}", one.name, other.name);
            }
        }
    }
}
