//! How the console looks and which keys it answers to, checked before the terminal is touched.

use super::keys::Keymap;
use super::theme::Theme;
use crate::store::{Setup, read_text};

#[derive(Debug, Clone)]
pub struct Look {
    pub theme: Theme,
    pub keymap: Keymap,
    /// The locale is not UTF-8.
    pub ascii: bool,
    pub mouse: bool,
}

impl Look {
    pub fn load(theme: &str, setup: &Setup) -> Result<Self, String> {
        let file = &setup.paths.config_file;
        let in_section = |section: &str, (action, why): (String, String)| {
            let text = read_text(file).unwrap_or_default();
            let mut lines = text.lines().enumerate().skip_while(|(_, line)| !line.starts_with(section));
            let line = lines.find(|(_, line)| !line.trim_start().starts_with('#') && line.contains(&action));
            format!("{}:{}: {why}", file.display(), line.map_or(1, |(index, _)| index + 1))
        };
        let keymap = Keymap::new(&setup.config.keys).map_err(|mistake| in_section("keys", mistake))?;
        let shortcuts = &setup.config.shortcuts;
        let keymap = keymap.with_shortcuts(shortcuts).map_err(|mistake| in_section("shortcuts", mistake))?;
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default().to_lowercase();
        let ascii = !locale.contains("utf-8") && !locale.contains("utf8");
        Ok(Self { theme: Self::theme(theme, setup)?, keymap, ascii, mouse: setup.config.mouse })
    }

    /// The theme of that name, as far as the terminal can show it.
    pub fn theme(name: &str, setup: &Setup) -> Result<Theme, String> {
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
