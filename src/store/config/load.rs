//! Reads the config file, and names the line of each mistake in it.

use std::path::{Path, PathBuf};

use serde_path_to_error::Segment;

use super::settings::{Config, Profile, VERSION};
use crate::salt::members::MOST_MEMBERS;
use crate::salt::{Data, MAX_DEPTH, text, yaml};
use crate::store::error::StoreError;
use crate::store::typed::{nearest, read_text};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl From<StoreError> for ConfigError {
    fn from(error: StoreError) -> Self {
        Self(error.to_string())
    }
}

impl Config {
    /// Gives the defaults where the file does not exist.
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        match read_text(file) {
            Err(error) if error.is_not_found() => Ok(Self::default()),
            text => parse(file, &text?),
        }
    }
}

/// A setting by its keys, and the rest of a sentence that says what is wrong with it.
struct Mistake {
    keys: Vec<String>,
    problem: String,
}

impl Mistake {
    fn at(keys: &[&str], problem: impl Into<String>) -> Self {
        Self { keys: keys.iter().map(|&key| key.to_owned()).collect(), problem: problem.into() }
    }
}

/// The text is parsed by Salt's rules, so that `no`, `1_000` and `<<` mean here what they mean in the master's config.
pub fn parse(file: &Path, source: &str) -> Result<Config, ConfigError> {
    let error = |line: usize, message: &str| {
        ConfigError(text::clean_line(&format!("{}, line {line}: {message}", file.display())).into_owned())
    };
    let data = yaml::parse(source, MAX_DEPTH).map_err(|invalid| error(invalid.line, &invalid.message))?;
    settings(&data, file.parent().unwrap_or(Path::new(""))).map_err(|Mistake { keys, problem }| {
        let path: Vec<&str> = keys.iter().map(String::as_str).collect();
        let name = if keys.is_empty() { "the config".to_owned() } else { format!("`{}`", keys.join(".")) };
        error(yaml::place_of(source, &path).map_or(1, |place| place.line), &format!("{name} {problem}"))
    })
}

fn settings(data: &Data, folder: &Path) -> Result<Config, Mistake> {
    // The version comes first, because the keys of a newer one would otherwise read as typing mistakes.
    if data.get("version").text().parse().is_ok_and(|version: usize| version > VERSION) {
        let problem = format!("is over {VERSION}: the file is for a newer saltdeck; upgrade to use it");
        return Err(Mistake::at(&["version"], problem));
    }
    let document = serde_yaml::to_value(data).map_err(|error| Mistake::at(&[], format!("cannot be read: {error}")))?;
    let mut config: Config = serde_path_to_error::deserialize(document).map_err(|error| reworded(&error))?;
    for (name, profile) in &mut config.profiles {
        if profile.config_dir.is_some() && profile.api.is_some() {
            let problem = "has both `config_dir` and `api`; a profile reaches its master one way";
            return Err(Mistake::at(&["profiles", name], problem));
        }
        let paths = [&mut profile.config_dir, &mut profile.ca, &mut profile.client_cert, &mut profile.client_key];
        for path in paths.into_iter().flatten() {
            let no_home = || Mistake::at(&["profiles", name], "has a path that starts with ~, but HOME is not set");
            *path = placed(path, folder).ok_or_else(no_home)?;
        }
    }
    for (name, profile) in &config.profiles {
        check_members(name, profile, &config)?;
    }
    if let Some(program) = config.alerts.command.first_mut().filter(|program| program.contains('/')) {
        let no_home = || Mistake::at(&["alerts", "command"], "starts with ~, but HOME is not set");
        *program = placed(Path::new(program), folder).ok_or_else(no_home)?.to_string_lossy().into_owned();
    }
    for (name, shortcut) in &config.shortcuts {
        shortcut.check().map_err(|problem| Mistake::at(&["shortcuts", name], problem.to_string()))?;
    }
    if let Some((name, _)) = config.runs.iter().find(|(_, run)| run.target.trim().is_empty()) {
        return Err(Mistake::at(&["runs", name], "needs a `target`"));
    }
    if let Some(name) = config.default_profile.as_ref().filter(|name| !config.profiles.contains_key(*name)) {
        let advice = advice(name, &config.profiles.keys().map(String::as_str).collect::<Vec<_>>());
        return Err(Mistake::at(&["default_profile"], format!("names `{name}`, which is not a profile; {advice}")));
    }
    Ok(config)
}

fn check_members(name: &str, profile: &Profile, config: &Config) -> Result<(), Mistake> {
    let Profile { members, read_only, production, theme, .. } = profile.clone();
    if !members.is_empty() && *profile != (Profile { members, read_only, production, theme, ..Profile::default() }) {
        let problem = "has `members` and settings for a master of its own; put those in the members' profiles";
        return Err(Mistake::at(&["profiles", name], problem));
    }
    for (position, member) in profile.members.iter().enumerate() {
        let problem = match config.profiles.get(member) {
            None => {
                let others: Vec<&str> = config.profiles.keys().map(String::as_str).filter(|it| *it != name).collect();
                format!("names `{member}`, which is not a profile; {}", advice(member, &others))
            }
            Some(found) if !found.members.is_empty() => format!("names `{member}`, which has members; name those"),
            Some(_) if profile.members[..position].contains(member) => format!("names `{member}` twice"),
            Some(_) if member.contains(['@', ',', '/', '*', '?', '[']) || member.contains(char::is_whitespace) => {
                format!("names `{member}`, which cannot stand in ID@MEMBER; rename it with letters, digits and dashes")
            }
            Some(_) if position == MOST_MEMBERS => {
                format!("names over {MOST_MEMBERS} profiles; make two fleets of them")
            }
            Some(_) => continue,
        };
        return Err(Mistake::at(&["profiles", name, "members"], problem));
    }
    Ok(())
}

/// Serde words two mistakes itself: an unknown key, and a section that is no map.
fn reworded(error: &serde_path_to_error::Error<serde_yaml::Error>) -> Mistake {
    let keys: Vec<String> = error.path().iter().map(Segment::to_string).collect();
    let message = error.inner().to_string();
    let problem = match message.rsplit_once(", expected ") {
        Some((_, valid)) if message.starts_with("unknown field") => {
            let valid: Vec<&str> = valid.split('`').skip(1).step_by(2).collect();
            format!("is not a setting; {}", advice(keys.last().map_or("", String::as_str), &valid))
        }
        Some(_) if message.starts_with("invalid type") => "must be a map of `name: value` lines".to_owned(),
        _ => message,
    };
    Mistake { keys, problem }
}

fn advice(word: &str, valid: &[&str]) -> String {
    match nearest(word, valid.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if valid.is_empty() => "there is none yet".to_owned(),
        None => format!("choose from {}", valid.join(", ")),
    }
}

/// A relative path starts at the config's own folder, so it means the same wherever saltdeck is started.
fn placed(path: &Path, folder: &Path) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => Some(folder.join(path)),
    }
}
