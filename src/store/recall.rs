//! The targets and commands that the operator typed before.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Result;
use super::versioned::Format;
use crate::salt::secrets::Masker;

const FORMAT: Format = Format { name: "saltdeck-recall", version: 1 };
pub const LINES_KEPT: usize = 200;
const LONGEST_STORED: usize = 4096;

type Lines = BTreeMap<String, Vec<String>>;

/// The default has no file, and forgets at exit.
#[derive(Debug, Clone, Default)]
pub struct Recall {
    path: Option<PathBuf>,
    lines: Lines,
    masker: Masker,
}

impl Recall {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self { path: Some(path.to_owned()), lines: FORMAT.read_or_default(path)?, masker: Masker::default() })
    }

    /// Judges what is secret by the configured words.
    #[must_use]
    pub fn with_masker(self, masker: Masker) -> Self {
        Self { masker, ..self }
    }

    /// The same lines, to which more can be added without touching the file.
    #[must_use]
    pub fn in_memory(self) -> Self {
        Self { path: None, ..self }
    }

    /// Newest first.
    pub fn entries(&self, kind: &str) -> &[String] {
        self.lines.get(kind).map_or(&[], Vec::as_slice)
    }

    /// A line that holds a secret is recalled until exit, but never written.
    pub fn add(&mut self, kind: &str, line: &str) -> Result<()> {
        let line = line.trim();
        if line.is_empty() {
            return Ok(());
        }
        push(&mut self.lines, kind, line);
        match &self.path {
            Some(path) if line.len() <= LONGEST_STORED && !self.masker.holds_secret(line) => {
                FORMAT.update(path, |stored| push(stored, kind, line)).map(drop)
            }
            _ => Ok(()),
        }
    }
}

fn push(lines: &mut Lines, kind: &str, line: &str) {
    let lines = lines.entry(kind.to_owned()).or_default();
    lines.retain(|old| old != line);
    lines.insert(0, line.to_owned());
    lines.truncate(LINES_KEPT);
}
