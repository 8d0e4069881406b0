//! What the file server has in each environment of a comparison.

use std::collections::BTreeSet;

use super::error::ReviewError;
use super::sides::Sides;
use crate::engine::review::BranchRemark;
use crate::salt::Call;
use crate::tree::{TreeKind, sls_paths};

pub struct BranchFiles {
    pub branch: BTreeSet<String>,
    pub base: BTreeSet<String>,
}

impl BranchFiles {
    /// Salt answers for an unknown environment as for an empty one, which would read as "everything removed".
    pub async fn list(sides: &Sides<'_>) -> Result<Self, ReviewError> {
        Ok(Self { branch: list(sides, &sides.branch).await?, base: list(sides, &sides.base).await? })
    }

    /// Of `names`, those for the branch and those for the base. One that neither has stays, for Salt to complain of.
    pub fn divide(&self, names: &[String]) -> [Vec<String>; 2] {
        let has = |files: &BTreeSet<String>, name: &str| sls_paths(name).iter().any(|path| files.contains(path));
        [(&self.branch, &self.base), (&self.base, &self.branch)]
            .map(|(own, other)| names.iter().filter(|name| has(own, name) || !has(other, name)).cloned().collect())
    }

    pub async fn module_remarks(&self, sides: &Sides<'_>) -> Vec<BranchRemark> {
        let modules =
            self.branch.union(&self.base).filter(|path| is_module(path) && sides.branch != sides.base).cloned();
        let (in_both, mut differing): (Vec<String>, Vec<String>) =
            modules.partition(|path| self.branch.contains(path) && self.base.contains(path));
        let names = [sides.branch.clone(), sides.base.clone()];
        let compared = sides.context.with_trees(move |trees| {
            let [branch, base] = names.map(|name| trees.files(TreeKind::States, &name).ok());
            let differs = |path: &str| Some(branch.as_ref()?.read(path)?.text != base.as_ref()?.read(path)?.text);
            in_both.into_iter().map(|path| (differs(&path), path)).collect::<Vec<_>>()
        });
        let mut unread = Vec::new();
        for (differs, path) in compared.await {
            match differs {
                Some(true) => differing.push(path),
                Some(false) => {}
                None => unread.push(path),
            }
        }
        let differing = (!differing.is_empty()).then_some(BranchRemark::Modules(differing));
        differing.into_iter().chain((!unread.is_empty()).then_some(BranchRemark::ModulesMayDiffer(unread))).collect()
    }
}

/// A minion is quicker than a runner, and needs no further permission.
async fn list(sides: &Sides<'_>, saltenv: &str) -> Result<BTreeSet<String>, ReviewError> {
    let call = |function| Call::new(function).kwarg("saltenv", saltenv);
    let listed = match sides.ask_any(call("cp.list_master")).await {
        Ok(files) if files.value().is_list() => files,
        _ => {
            let listed = sides.context.runner(call("fileserver.file_list")).await;
            listed.map_err(|why| ReviewError::Unlisted { saltenv: saltenv.to_owned(), why })?
        }
    };
    let paths: BTreeSet<String> = listed.value().strings().map(String::from).collect();
    if paths.is_empty() { Err(ReviewError::NoFiles(saltenv.to_owned())) } else { Ok(paths) }
}

fn is_module(path: &str) -> bool {
    path.starts_with('_') && path.contains('/') && path.ends_with(".py")
}
