//! The minions that each member last listed. They are kept on disk, so that a member which is away still has its
//! minions shown, and their names stay as they were.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::salt::members::KeyDigests;

pub const FILE: &str = "members.json";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    version: u32,
    /// By the name of a member.
    pub members: BTreeMap<String, Listing>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// It names the folder of the member's own history.
    pub identity: String,
    pub minions: KeyDigests,
}

impl Default for Roster {
    fn default() -> Self {
        Self { version: VERSION, members: BTreeMap::new() }
    }
}

impl Roster {
    /// All of it can be listed again, so a file that cannot be read counts as none.
    pub fn load(dir: &Path) -> Self {
        let kept = fs::read(dir.join(FILE)).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        kept.filter(|roster| roster.version == VERSION).unwrap_or_default()
    }

    pub fn save(&self, dir: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let file = tempfile::NamedTempFile::new_in(dir)?;
        fs::write(&file, serde_json::to_vec(self)?)?;
        file.persist(dir.join(FILE))?;
        Ok(())
    }
}
