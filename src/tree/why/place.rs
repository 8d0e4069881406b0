//! A line of a tree, and what may make an explanation incomplete.

use std::path::PathBuf;

use crate::tree::error::TreeError;
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::roots::TreeKind;
use crate::tree::text::shown_lines;

#[derive(Debug, Clone, PartialEq, Eq)]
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
}

impl TreePlace {
    pub(super) fn new(files: &TreeFiles, file: &TreeFile, line: usize) -> Self {
        let text =
            shown_lines(files.kind, &file.path, &file.text).into_iter().nth(line.saturating_sub(1)).unwrap_or_default();
        Self {
            tree: files.kind,
            environment: files.environment.clone(),
            path: file.path.clone(),
            line,
            on_disk: file.on_disk.clone(),
            text: text.trim().to_owned(),
        }
    }

    /// `salt://nginx/init.sls` for a state file. Pillar files are not served, and go by their path alone.
    pub fn file(&self) -> String {
        format!("{}{}", if self.tree == TreeKind::States { "salt://" } else { "" }, self.path)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Doubt {
    Gap(TreeError),
    /// The master has no grains of the minion, so whatever depends on them is unknown.
    NoGrains,
    /// The file is written for a renderer such as `py`, which we cannot follow.
    OtherRenderer(String),
    /// This line lists an SLS whose name comes from something that we cannot evaluate.
    UnknownName(TreePlace),
    MissingSls {
        name: String,
        listed: TreePlace,
    },
    /// Names of the master's `ext_pillar` sources other than git, which can set any key.
    ExternalPillars(Vec<String>),
    /// Names of the master's `master_tops` sources, which can add any SLS.
    MasterTops(Vec<String>),
    /// The file server has backends that we cannot read.
    OtherBackends(Vec<String>),
    /// Several environments have a pillar top file of their own, and Salt takes those in no fixed order.
    UnorderedEnvironments,
    /// The answer depends on this setting of the minion, which did not say. It was taken as unset.
    EnvironmentAssumed(&'static str),
}
