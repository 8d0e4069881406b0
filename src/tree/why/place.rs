//! A line of a tree, and what keeps our reading of the trees from being a verdict.

use std::path::PathBuf;

use crate::tree::error::TreeError;
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::roots::TreeKind;
use crate::tree::text::shown_lines;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TreePlace {
    pub tree: TreeKind,
    pub environment: String,
    /// Relative to the tree.
    pub path: String,
    pub line: usize,
    /// `None` for a file of a git remote.
    pub on_disk: Option<PathBuf>,
    /// The line as it is written, but without its value in a pillar file.
    pub text: String,
    /// False where the line may not apply to the minion.
    pub is_certain: bool,
}

impl TreePlace {
    pub(super) fn new(files: &TreeFiles, file: &TreeFile, line: usize) -> Self {
        ShownFile::new(files, file).place(files, line)
    }

    /// `salt://nginx/init.sls` for a state file. Pillar files are not served, and go by their path alone.
    pub fn file(&self) -> String {
        format!("{}{}", if self.tree == TreeKind::States { "salt://" } else { "" }, self.path)
    }

    #[must_use]
    pub fn certain_if(self, is_certain: bool) -> Self {
        Self { is_certain: self.is_certain && is_certain, ..self }
    }
}

/// A file's lines as they may be shown.
pub(super) struct ShownFile {
    path: String,
    on_disk: Option<PathBuf>,
    lines: Vec<String>,
}

impl ShownFile {
    pub fn new(files: &TreeFiles, file: &TreeFile) -> Self {
        let lines = shown_lines(files.kind, &file.path, &file.text);
        Self { path: file.path.clone(), on_disk: file.on_disk.clone(), lines }
    }

    pub fn place(&self, files: &TreeFiles, line: usize) -> TreePlace {
        const LONGEST_LINE: usize = 1_000;
        let text = self.lines.get(line.saturating_sub(1)).map_or("", |text| text.trim());
        TreePlace {
            tree: files.kind,
            environment: files.environment.clone(),
            path: self.path.clone(),
            line,
            on_disk: self.on_disk.clone(),
            // A line that is cut could end in half a secret, which masking would not find.
            text: if text.len() > LONGEST_LINE { "(a long line)" } else { text }.to_owned(),
            is_certain: true,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// A part of the tree could not be read, for this reason.
    Gap(String),
    /// The master has no grains of the minion, so whatever depends on them is unknown.
    NoGrains,
    /// The file is written for a renderer such as `py`, or has Jinja settings of its own.
    OtherRenderer(String),
    OverLimit(String),
    /// The first line of a file that we do not fully know.
    Unevaluated(TreePlace),
    /// Salt may refuse the whole highstate for this line.
    Invalid(TreePlace),
    /// This line lists an SLS whose name comes from something that we cannot evaluate.
    UnknownName(TreePlace),
    MissingSls {
        name: String,
        listed: TreePlace,
    },
    /// A setting of the master that we do not follow, or one of its sources that we cannot read.
    Setting(String),
    /// Several environments have a pillar top file of their own, and Salt takes those in no fixed order.
    UnorderedEnvironments,
    /// The answer depends on this setting of the minion, which we do not know.
    EnvironmentAssumed(&'static str),
}

impl Doubt {
    /// Whether there may be files that count and that we did not find.
    pub fn hides_files(&self) -> bool {
        !matches!(self, Self::Unevaluated(_) | Self::Invalid(_) | Self::UnorderedEnvironments)
    }
}

impl From<TreeError> for Doubt {
    fn from(error: TreeError) -> Self {
        Self::Gap(error.to_string())
    }
}
