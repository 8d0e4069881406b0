//! Turns a preview into a plan, with what only the master's files and our key can add.

use std::path::{Path, PathBuf};

use crate::engine::Snapshot;
use crate::engine::review::{PlanInputs, PlanOrigin, SavedPlan};
use crate::salt::Call;
use crate::salt::secrets::Masker;
use crate::saved::SavedInput;
use crate::store::{DigestKey, plans};
use crate::tree::{TreeKind, Trees};

/// `most_bytes` is the config's limit on a file.
pub fn read_plan(path: &Path, most_bytes: u64) -> Result<SavedPlan, String> {
    plan_in(SavedInput::open(path, most_bytes).map_err(|error| error.0)?)
}

pub fn plan_in(input: SavedInput) -> Result<SavedPlan, String> {
    let name = input.name.clone();
    let bytes = input.into_bytes().map_err(|error| format!("{name}: {error}"))?;
    plans::read(&bytes).map_err(|why| format!("{name} {why}"))
}

/// Its methods read the disk and block.
pub struct PlanMaker {
    /// Its time and its job are filled in from the preview.
    pub origin: PlanOrigin,
    pub trees: Trees,
    pub key_dir: PathBuf,
    pub masker: Masker,
}

impl PlanMaker {
    pub fn make(&self, preview: &Snapshot) -> Result<SavedPlan, String> {
        let call = preview.call.as_ref().ok_or("this run does not say which function it ran")?;
        let key = DigestKey::load_or_create(&self.key_dir).map_err(|why| why.to_string())?;
        let digest = |text: &str| hex::encode(key.digest(&[b"plan", text.as_bytes()]));
        let prints: Vec<_> = self.environments(call).iter().flat_map(|name| self.trees.fingerprint(name)).collect();
        let tree_digest: String = prints.iter().map(|print| &*print.digest).collect();
        let time = preview.started.unwrap_or(self.origin.time);
        Ok(SavedPlan::of(PlanInputs {
            origin: PlanOrigin { time, jid: preview.jid.clone(), ..self.origin.clone() },
            call,
            results: &preview.results,
            statuses: preview.statuses().collect(),
            commit: prints.iter().find_map(|print| print.commit.clone()),
            tree_digest: Some(&*tree_digest).filter(|digest| !digest.is_empty()),
            masker: &self.masker.for_call(call),
            digest: &digest,
        }))
    }

    pub fn save(&self, preview: &Snapshot, path: &Path) -> Result<(), String> {
        let plan = self.make(preview)?;
        // The plan vouches for unknown contents by the tree as it is now, which must then be the tree that was previewed.
        let environments = self.environments(&plan.masked_call()).into_iter().filter(|_| plan.has_unknown_contents());
        if let Some(file) = environments.flat_map(|name| self.trees.changed_since(&name, plan.origin.time)).next() {
            return Err(format!("{file} has changed since this preview began, so no plan was saved; preview again"));
        }
        plans::write(path, &plan).map_err(|why| why.to_string())
    }

    /// A call that names no environment may draw on any.
    fn environments(&self, call: &Call) -> Vec<String> {
        match call.get("saltenv").filter(|name| name.is_truthy()) {
            Some(name) => vec![name.text().into_owned()],
            None => {
                let mut names = self.trees.environments(TreeKind::States).unwrap_or_else(|| vec!["base".to_owned()]);
                names.sort_by_key(|name| (name != "base", name.clone()));
                names
            }
        }
    }
}
