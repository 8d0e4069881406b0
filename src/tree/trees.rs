//! The way in: the trees of one master, and the questions that can be asked of them.

use std::collections::BTreeMap;
use std::io::Read;

use sha2::{Digest, Sha256};

use jiff::Timestamp;

use super::changes::{self, Environments, FileDiff, Past, Revision};
use super::error::TreeError;
use super::files::{Tracked, TreeFiles, walk};
use super::git::Timeline;
use super::jinja::MinionFacts;
use super::roots::{self, TreeKind, named_environments};
use super::why::{self, Failure, FaultTrace, LoggedPillarError, PillarExplanation, StateExplanation};
use super::{declaration, environments, open_names, written_pillar};
use crate::salt::inputs::Listing;
use crate::salt::{Data, Value};

/// Holds only the config. Each question reads the files afresh, as they change while the console runs.
#[derive(Debug, Clone, Default)]
pub struct Trees {
    config: Data,
}

impl Trees {
    /// `config` is the master's, or null where we are not on the master.
    pub fn of(config: Value) -> Self {
        Self { config: config.to_data() }
    }

    pub fn files(&self, kind: TreeKind, environment: &str) -> Result<TreeFiles, TreeError> {
        TreeFiles::open(self.config.value(), kind, environment)
    }

    /// `None` where any name can be an environment, as with gitfs branches or `__env__`.
    pub fn environments(&self, kind: TreeKind) -> Option<Vec<String>> {
        (!roots::is_open_ended(self.config.value(), kind)).then(|| named_environments(self.config.value(), kind))
    }

    pub fn explain_pillar(&self, minion: &MinionFacts, key: &str) -> Result<PillarExplanation, TreeError> {
        why::explain_pillar(self.config.value(), minion, key)
    }

    pub fn explain_state(&self, minion: &MinionFacts, id: &str) -> Result<StateExplanation, TreeError> {
        why::explain_state(self.config.value(), minion, id)
    }

    pub fn formula_layers(&self, minion: &MinionFacts, key: &str) -> Vec<why::TreePlace> {
        why::formula_layers(self.config.value(), minion, key)
    }

    pub fn locate_state(&self, minion: &MinionFacts, listing: &Listing) -> Result<StateExplanation, TreeError> {
        why::locate_state(self.config.value(), minion, listing)
    }

    pub fn declarations_anywhere(&self, saltenv: Option<String>, id: &str) -> Vec<why::TreePlace> {
        why::declarations_anywhere(self.config.value(), saltenv, id)
    }

    pub fn possible_saltenvs(&self) -> Option<Vec<String>> {
        self.config.value().is_map().then(|| environments::possible_saltenvs(self.config.value()))?
    }

    pub fn is_only_source(&self, minion: &MinionFacts, saltenv: &str, ran: &[String]) -> bool {
        self.config.value().is_map() && why::is_only_source(self.config.value(), minion, saltenv, ran)
    }

    pub fn changed_files(&self, kind: TreeKind, since: jiff::Timestamp) -> Vec<String> {
        why::changed_files(self.config.value(), kind, since)
    }

    /// The first of these SLS names that no environment has, or that the one which is named lacks.
    pub fn missing_sls(&self, saltenv: Option<String>, names: &[String]) -> Option<String> {
        let all = saltenv.map_or_else(|| environments::served_environments(self.config.value()), |only| vec![only]);
        let trees = Vec::from_iter(all.iter().filter_map(|name| self.files(TreeKind::States, name).ok()));
        names.iter().find(|name| !name.is_empty() && trees.iter().all(|files| files.sls(name).is_none())).cloned()
    }

    pub fn top_entries(
        &self,
        minion: &MinionFacts,
        saltenvs: &[String],
        fetched: &BTreeMap<String, String>,
    ) -> Vec<why::Assignment> {
        why::top_entries(self.config.value(), minion, saltenvs, fetched)
    }

    pub fn states_once_merged(&self, minion: &MinionFacts, source: &str, name: &str) -> Option<Vec<String>> {
        why::states_once_merged(self.config.value(), minion, source, name)
    }

    pub fn state_modules(&self) -> Result<why::ModuleUses, TreeError> {
        why::modules_in_tree(self.config.value())
    }

    pub fn state_modules_of(&self, minion: &MinionFacts) -> why::ModuleUses {
        why::modules_in_highstate(self.config.value(), minion)
    }

    /// `minion` is the one that failed. `logged` is the master's own account, where Salt withheld the error.
    pub fn trace(&self, minion: &MinionFacts, failure: &Failure, logged: Option<LoggedPillarError>) -> FaultTrace {
        why::trace_fault(self.config.value(), minion, failure, logged)
    }

    /// The commits of the first state root that is in a repository.
    pub fn timeline(&self, saltenv: &str, since: Timestamp) -> Result<Timeline, TreeError> {
        self.main_repository(saltenv).map(|tracked| tracked.timeline(since))
    }

    fn main_repository(&self, saltenv: &str) -> Result<Tracked, TreeError> {
        let mut first_error = None;
        for mount in self.files(TreeKind::States, saltenv)?.mounts {
            match mount.remote.map(Ok).or_else(|| mount.folder.map(|folder| Tracked::around(&folder))) {
                Some(Ok(tracked)) => return Ok(tracked),
                other => first_error = first_error.or(other.and_then(Result::err)),
            }
        }
        Err(first_error.unwrap_or(TreeError::NoEnvironment(saltenv.to_owned())))
    }

    /// The state tree of an environment, and every pillar tree that its minions may draw on.
    fn all_files(&self, saltenv: &str) -> Vec<Result<TreeFiles, TreeError>> {
        let mut pillarenvs = named_environments(self.config.value(), TreeKind::Pillar);
        if !pillarenvs.iter().any(|name| name == saltenv) {
            pillarenvs.push(saltenv.to_owned());
        }
        let pillars = pillarenvs.iter().map(|name| self.files(TreeKind::Pillar, name));
        let pillars =
            pillars.filter(|files| !matches!(files, Err(TreeError::NoEnvironment(_) | TreeError::OutOfReach)));
        [self.files(TreeKind::States, saltenv)].into_iter().chain(pillars).collect()
    }

    /// For the suspects of a failure, and the origin of a change.
    pub fn past(&self, saltenv: &str) -> Past {
        let mut sources = self.config.get("ext_pillar").items().flat_map(Value::entries);
        Past::open(self.all_files(saltenv), sources.any(|(name, _)| name.text() != "git"))
    }

    pub fn pasts(&self) -> Environments<'_> {
        let named = named_environments(self.config.value(), TreeKind::States);
        Environments::new(named, environments::served_environments(self.config.value()), |saltenv| self.past(saltenv))
    }

    /// Pillar values are masked. A commit is looked for in the repositories of every environment.
    pub fn diff(&self, revision: &Revision) -> Result<Vec<FileDiff>, TreeError> {
        if !self.config.value().is_map() {
            return Err(TreeError::OutOfReach);
        }
        changes::diff(self.named_trees(&[TreeKind::Pillar, TreeKind::States]), revision)
    }

    /// The names that the trees use in the open, such as those of SLS files, packages and folders.
    pub fn open_names(&self) -> foldhash::HashSet<String> {
        open_names::open_names(&self.named_trees(&[TreeKind::States, TreeKind::Pillar]))
    }

    /// Shows `take` the values that each pillar file spells out.
    pub fn written_pillars(&self, mut take: impl FnMut(Data)) {
        for files in self.named_trees(&[TreeKind::Pillar]) {
            written_pillar::current_files(&files, &mut take);
        }
    }

    /// Shows `take` the values that pillar files in git had before their recent changes.
    pub fn former_pillars(&self, mut take: impl FnMut(Data)) {
        for files in self.named_trees(&[TreeKind::Pillar]) {
            written_pillar::former_files(&files, &mut take);
        }
    }

    /// Those that can be read, of the environments that the config spells out.
    fn named_trees(&self, kinds: &[TreeKind]) -> Vec<TreeFiles> {
        let mut trees = Vec::new();
        for &kind in kinds {
            for name in named_environments(self.config.value(), kind) {
                trees.extend(self.files(kind, &name));
            }
        }
        trees
    }

    /// The state and pillar files that have changed since then.
    pub fn changed_since(&self, saltenv: &str, since: jiff::Timestamp) -> Vec<String> {
        self.all_files(saltenv).into_iter().flatten().flat_map(|files| files.changed_since(since)).collect()
    }

    /// Of the first state root that is in a repository.
    pub fn commit(&self, saltenv: &str) -> Option<String> {
        self.main_repository(saltenv).ok().map(|tracked| tracked.tip.to_string())
    }

    /// The file and the line on which `sls` declares the state `id`.
    pub fn declaration(&self, saltenv: &str, sls: &str, id: &str) -> Option<String> {
        declaration::place(&self.files(TreeKind::States, saltenv).ok()?, sls, id)
    }

    /// What can change a run and leave each [`Trees::fingerprint`] as it is.
    pub fn sources_beyond_fingerprint(&self) -> Vec<String> {
        roots::other_sources(self.config.value())
    }

    /// SHA-256 in hex, over the names and contents of an environment's state and pillar files. Plans of version 1 keep
    /// a digest of this, so it must not change.
    pub fn fingerprint(&self, saltenv: &str) -> Result<String, TreeError> {
        let mut digest = Sha256::new();
        for files in self.all_files(saltenv) {
            let files = files?;
            if let Some(gap) = files.gaps.into_iter().next() {
                return Err(gap);
            }
            for mount in files.mounts {
                let tree = mount.remote.and_then(|tracked| tracked.tree_at(tracked.tip));
                digest.update(format!(
                    "{:?}\0{}\0{}\0",
                    files.kind,
                    mount.at,
                    tree.map_or(String::new(), |id| id.to_string())
                ));
                let Some(folder) = mount.folder else { continue };
                for name in walk(&folder).files {
                    let path = folder.join(&name);
                    digest.update(name + "\0");
                    digest.update(digest_of_file(&path).map_err(|error| TreeError::unreadable(&path, error))?);
                }
            }
        }
        Ok(hex::encode(digest.finalize()))
    }
}

fn digest_of_file(path: &std::path::Path) -> std::io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let mut digest = Sha256::new();
    let mut block = vec![0; 1 << 16];
    loop {
        match file.read(&mut block)? {
            0 => return Ok(digest.finalize().to_vec()),
            count => digest.update(&block[..count]),
        }
    }
}
