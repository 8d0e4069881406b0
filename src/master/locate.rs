//! Finds the master's config where `salt` would, when no option names it.

use std::path::{Path, PathBuf};

use super::error::Error;
use super::local::{expand_home, read_settings};
use super::source::Source;

const DEFAULT_DIR: &str = "/etc/salt";

impl Source {
    /// The config folder or file that `salt` would read in place of `/etc/salt/master`, if any.
    ///
    /// A Saltfile's `config_dir` beats `SALT_CONFIG_DIR`. `SALT_MASTER_CONFIG` counts only while the folder is still the
    /// default, and only if it names a file.
    pub fn config_of_salt() -> Result<Option<PathBuf>, Error> {
        let dir = dir_in_saltfile()?.or_else(|| variable("SALT_CONFIG_DIR"));
        let dir = dir.map(|dir| expand_home(&dir.to_string_lossy()));
        let is_default = dir.as_deref().is_none_or(|dir| dir == Path::new(DEFAULT_DIR));
        let file = variable("SALT_MASTER_CONFIG").filter(|file| is_default && file.is_file());
        Ok(file.and_then(|file| std::path::absolute(file).ok()).or(dir))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Salt reads only the first Saltfile that it finds, and an empty `SALT_SALTFILE` turns the search off.
fn dir_in_saltfile() -> Result<Option<PathBuf>, Error> {
    let saltfile = match std::env::var_os("SALT_SALTFILE") {
        Some(_) => variable("SALT_SALTFILE"),
        None => ["./Saltfile", "~/.salt/Saltfile"].map(expand_home).into_iter().find(|file| file.is_file()),
    };
    let Some(saltfile) = saltfile else { return Ok(None) };
    let sections = read_settings(&saltfile)
        .map_err(|why| Error::Unavailable(format!("{why}; mend that Saltfile, or name the master with -c")))?;
    let dir = sections.get("salt").and_then(|section| section.get("config_dir").as_str());
    tracing::info!(?saltfile, config_dir = ?dir, "read a Saltfile");
    Ok(dir.map(|dir| PathBuf::from(&*dir)))
}
