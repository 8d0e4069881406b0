//! The minions that an operator has marked as known to be down.

use std::path::Path;

use super::error::Result;
use super::versioned::Format;
use crate::engine::Mute;

const FORMAT: Format = Format { name: "saltdeck-mutes", version: 1 };
pub const FILE: &str = "mutes.json";

pub fn load(path: &Path) -> Result<Vec<Mute>> {
    FORMAT.read_or_default(path)
}

/// Changes what is in the file now, which may hold another console's mutes, and gives the result.
pub fn update(path: &Path, change: impl FnOnce(&mut Vec<Mute>)) -> Result<Vec<Mute>> {
    FORMAT.update(path, change)
}
