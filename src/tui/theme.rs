//! Themes: views ask for a role, and the theme says how that looks.

use std::path::{Path, PathBuf};

use ratatui::style::{Color, Modifier, Style};

use super::refused::{ActionResult, refuse};
pub use crate::document::Role;
use crate::store::{StoreError, nearest, read_text};

pub const BUILT_IN: [(&str, &str); 6] = [
    ("dark", include_str!("../../themes/dark.yaml")),
    ("light", include_str!("../../themes/light.yaml")),
    ("high-contrast", include_str!("../../themes/high-contrast.yaml")),
    ("colorblind", include_str!("../../themes/colorblind.yaml")),
    ("ansi", include_str!("../../themes/ansi.yaml")),
    ("mono", include_str!("../../themes/mono.yaml")),
];

const COLOURS: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const EFFECTS: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underline", Modifier::UNDERLINED),
    ("reverse", Modifier::REVERSED),
];

#[derive(Debug, thiserror::Error)]
pub enum ThemeError {
    #[error("there is no theme '{name}'; the themes are {}", known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    #[error(transparent)]
    Unreadable(StoreError),
    #[error("{}: {error}", path.display())]
    NotYaml { path: PathBuf, error: serde_yaml::Error },
    #[error("{}:{line}: {why}", path.display())]
    Mistake { path: PathBuf, line: usize, why: String },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Theme(pub [Style; Role::NAMES.len()]);

impl Theme {
    /// A file in `dir` overrides what it names: of the theme that it `extends`, else the built-in one of its name.
    pub fn load(name: &str, dir: &Path) -> Result<Self, ThemeError> {
        let path = dir.join(format!("{name}.yaml"));
        match read_text(&path) {
            Ok(text) => {
                let base = Self::built_in(name).or_else(|| Self::built_in("dark")).unwrap_or_default();
                base.overlaid(&text, &path)
            }
            Err(error) if error.is_not_found() => Self::built_in(name)
                .ok_or_else(|| ThemeError::Unknown { name: name.to_owned(), known: Self::names(dir) }),
            Err(error) => Err(ThemeError::Unreadable(error)),
        }
    }

    pub fn names(dir: &Path) -> Vec<String> {
        let files = std::fs::read_dir(dir).into_iter().flatten().flatten();
        let own = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".yaml")?.to_owned()));
        let own = own.filter(|name| BUILT_IN.iter().all(|(built_in, _)| built_in != name));
        BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(own).collect()
    }

    pub fn built_in(name: &str) -> Option<Self> {
        let (_, text) = BUILT_IN.iter().find(|(built_in, _)| *built_in == name)?;
        Self::default().overlaid(text, Path::new(name)).ok()
    }

    pub fn style(&self, role: Role) -> Style {
        self.0[role as usize]
    }

    fn overlaid(mut self, text: &str, path: &Path) -> Result<Self, ThemeError> {
        let at = |key: &str, why: String| {
            let line = text.lines().position(|line| line.trim_start_matches([' ', '"', '\'']).starts_with(key));
            ThemeError::Mistake { path: path.to_owned(), line: line.map_or(1, |index| index + 1), why }
        };
        let entries: Option<serde_yaml::Mapping> =
            serde_yaml::from_str(text).map_err(|error| ThemeError::NotYaml { path: path.to_owned(), error })?;
        let mut entries = entries.unwrap_or_default();
        if let Some(base) = entries.remove("extends") {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            self = base
                .as_str()
                .and_then(Self::built_in)
                .ok_or_else(|| at("extends", format!("extends must be one of {names}")))?;
        }
        for (key, value) in &entries {
            let key = key.as_str().unwrap_or_default();
            let Some(index) = Role::NAMES.iter().position(|name| *name == key) else {
                let near = nearest(key, Role::NAMES).map(|near| format!("did you mean '{near}'?"));
                let advice = near.unwrap_or_else(|| format!("the roles are {}", Role::NAMES.join(", ")));
                return Err(at(key, format!("'{key}' is no role; {advice}")));
            };
            let words = value.as_str().map(str::to_owned).or(value.as_u64().map(|number| number.to_string()));
            let words = words
                .ok_or_else(|| at(key, "a style is words such as `bold red`; quote one that has a #".to_owned()))?;
            self.0[index] = parse_style(&words).map_err(|why| at(key, why.0))?;
        }
        Ok(self)
    }
}

fn parse_style(text: &str) -> ActionResult<Style> {
    let mut style = Style::new();
    let mut behind = false;
    for word in text.split_whitespace() {
        match (word, EFFECTS.iter().find(|(name, _)| *name == word), parse_colour(word)) {
            ("default", ..) => behind = false,
            ("on", ..) => behind = true,
            (_, Some((_, effect)), _) => style = style.add_modifier(*effect),
            (.., Some(colour)) if std::mem::take(&mut behind) => style = style.bg(colour),
            (.., Some(colour)) => style = style.fg(colour),
            _ => return refuse(format!("'{word}' is no colour or effect; try red, bright-red, 203, #ff5f5f or bold")),
        }
    }
    if behind { refuse("a colour must follow 'on'; quote a style that has a #") } else { Ok(style) }
}

fn parse_colour(word: &str) -> Option<Color> {
    let (name, offset) = word.strip_prefix("bright-").map_or((word, 0), |name| (name, 8));
    let named = COLOURS.iter().position(|colour| *colour == name).map(|index| Color::Indexed(index as u8 + offset));
    let hex = word.strip_prefix('#').filter(|hex| hex.len() == 6).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    named.or(hex.map(Color::from_u32)).or(word.parse().ok().map(Color::Indexed))
}
