//! How the console looks and which keys it answers to, checked before the terminal is touched.

use std::path::PathBuf;

use super::keys::{KeyError, Keymap};
use super::theme::{Theme, ThemeError};
use crate::store::{Setup, read_text};

#[derive(Debug, thiserror::Error)]
pub enum LookError {
    #[error("{}:{line}: {mistake}", file.display())]
    Keys { file: PathBuf, line: usize, mistake: KeyError },
    #[error(transparent)]
    Theme(#[from] ThemeError),
}

#[derive(Debug, Clone)]
pub struct Look {
    pub theme: Theme,
    /// The names of all the themes.
    pub themes: Vec<String>,
    pub keymap: Keymap,
    /// The locale is not UTF-8.
    pub ascii: bool,
    pub mouse: bool,
}

impl Look {
    pub fn load(theme: &str, setup: &Setup) -> Result<Self, LookError> {
        let keymap = Keymap::new(&setup.config, &setup.masker).map_err(|mistake| {
            let file = setup.paths.config_file.clone();
            let section = if setup.config.shortcuts.contains_key(mistake.name()) { "shortcuts" } else { "keys" };
            let text = read_text(&file).unwrap_or_default();
            let mut lines = text.lines().enumerate().skip_while(|(_, line)| !line.starts_with(section));
            let line = lines.find(|(_, line)| !line.trim_start().starts_with('#') && line.contains(mistake.name()));
            LookError::Keys { file, line: line.map_or(1, |(index, _)| index + 1), mistake }
        })?;
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default().to_lowercase();
        let ascii = !locale.contains("utf-8") && !locale.contains("utf8");
        let themes = Theme::names(&setup.paths.themes_dir);
        Ok(Self { theme: Self::theme(theme, setup)?, themes, keymap, ascii, mouse: setup.config.mouse })
    }

    /// The theme of that name, as far as the terminal can show it.
    pub fn theme(name: &str, setup: &Setup) -> Result<Theme, ThemeError> {
        let chosen = Theme::load(name, &setup.paths.themes_dir)?;
        let stand_in = match variable("TERM").as_deref() {
            _ if variable("NO_COLOR").is_some() => "mono",
            Some("vt100" | "vt220" | "dumb") => "mono",
            Some("linux" | "ansi") if name == "dark" => "ansi",
            _ => return Ok(chosen),
        };
        Ok(Theme::built_in(stand_in).unwrap_or(chosen))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
