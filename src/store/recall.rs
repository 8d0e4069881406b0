//! The targets and commands that the operator typed before.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Result;
use super::versioned::Format;
use crate::salt::args;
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

    /// Newest first.
    pub fn entries(&self, kind: &str) -> &[String] {
        self.lines.get(kind).map_or(&[], Vec::as_slice)
    }

    /// A line that holds a secret or inline pillar is recalled until exit, but never written.
    pub fn add(&mut self, kind: &str, line: &str) -> Result<()> {
        let line = line.trim();
        if line.is_empty() {
            return Ok(());
        }
        push(&mut self.lines, kind, line);
        match &self.path {
            Some(path) if line.len() <= LONGEST_STORED && !self.holds_secret(line) => {
                FORMAT.update(path, |stored| push(stored, kind, line)).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn holds_secret(&self, line: &str) -> bool {
        let words = args::split(line).unwrap_or_else(|_| line.split_whitespace().map(str::to_owned).collect());
        // Some lines start with a function and others with its arguments.
        let function = words.first().filter(|word| word.contains('.'));
        let as_call = function.map(|function| args::parse(function, &words[1..]));
        as_call.into_iter().chain([args::parse("", &words)]).any(|call| self.masker.call(&call) != call)
    }
}

fn push(lines: &mut Lines, kind: &str, line: &str) {
    let lines = lines.entry(kind.to_owned()).or_default();
    lines.retain(|old| old != line);
    lines.insert(0, line.to_owned());
    lines.truncate(LINES_KEPT);
}
