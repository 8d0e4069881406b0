//! The trees at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::input::Condition;
use super::keys::Certainty;
use super::parsed::ParsedFile;
use crate::tree::paths::sls_paths;
use crate::tree::roots::TreeKind;

/// The state and pillar trees as they were at one moment.
pub trait TreeVersion {
    fn file(&self, tree: TreeKind, path: &str) -> Option<Rc<ParsedFile>>;
    /// It may list files that do not exist at this moment.
    fn paths(&self, tree: TreeKind) -> Rc<BTreeSet<String>>;
    /// From the top file.
    fn routes(&self, tree: TreeKind) -> &Routes;

    fn sls(&self, tree: TreeKind, name: &str) -> Option<Rc<ParsedFile>> {
        sls_paths(name).iter().find_map(|path| self.file(tree, path))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    /// None where the job names the first SLS.
    pub condition: Option<Condition>,
    pub certainty: Certainty,
    /// The section of the top file.
    pub environment: String,
    /// The top file or the SLS that lists the last one.
    pub listed_in: String,
}

/// By the name of an SLS, which need not exist.
#[derive(Debug, Default)]
pub struct Routes(pub BTreeMap<String, Vec<Route>>);

impl Route {
    /// One that no top file decides.
    pub fn for_all(certainty: Certainty) -> Self {
        Self { condition: None, certainty, environment: String::new(), listed_in: String::new() }
    }
}

impl Routes {
    pub fn to(&self, sls: &str) -> &[Route] {
        self.0.get(sls.trim_end_matches(".init")).map_or(&[], Vec::as_slice)
    }
}
