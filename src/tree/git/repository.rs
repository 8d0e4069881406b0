//! One repository's commits, trees and files.

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use gix_hash::{Kind as HashKind, ObjectId};
use gix_object::FindExt;
use gix_object::tree::EntryMode;
use gix_ref::file::ReferenceExt;
use jiff::Timestamp;

use crate::cache::Cache;
use crate::tree::error::TreeError;

pub struct Repository {
    /// The folder that holds `objects`.
    store: PathBuf,
    objects: gix_odb::Handle,
    references: gix_ref::file::Store,
    /// Each file is looked up through its folders, of which one can hold thousands.
    listings: Cache<ObjectId, Listing, { 32 << 20 }>,
    /// The suspects of every cause are looked for among the same few.
    commits: Cache<ObjectId, GitCommit, { 2 << 20 }>,
}

#[derive(Debug, Clone)]
pub struct GitCommit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    pub subject: String,
    pub author: String,
    /// When it was committed, which for a rebased commit is later than when it was written.
    pub time: Timestamp,
}

/// A file that differs between two trees. `None` is a side where it does not exist.
#[derive(Debug, Clone)]
pub struct BlobChange {
    pub path: String,
    pub before: Option<ObjectId>,
    pub after: Option<ObjectId>,
}

/// A line of a reflog: when a reference was moved, from where and to where.
pub struct ReferenceMove {
    pub time: Timestamp,
    pub from: ObjectId,
    pub to: ObjectId,
}

type Listing = BTreeMap<String, (EntryMode, ObjectId)>;

const BYTES_PER_ENTRY: usize = 100;
const DEEPEST_FOLDER: usize = 64;
/// git reads the clock before it writes a commit, which may then be in a later second.
const LONGEST_COMMIT_SECONDS: i64 = 5;

/// The hash that names a repository's objects. It is an error if they, or its references, are kept in another way.
fn hash_kind(store: &Path) -> Result<HashKind, TreeError> {
    let config = fs::read(store.join("config")).unwrap_or_default();
    let mut hash = HashKind::Sha1;
    let mut is_in_extensions = false;
    for line in String::from_utf8_lossy(&config).to_ascii_lowercase().lines() {
        let mut setting = line.split(['#', ';']).next().unwrap_or_default().trim();
        if let Some((section, rest)) = setting.strip_prefix('[').and_then(|heading| heading.split_once(']')) {
            is_in_extensions = section.trim() == "extensions";
            setting = rest;
        }
        let Some((key, value)) = setting.split_once('=') else { continue };
        match (key.trim(), value.trim().trim_matches('"')) {
            _ if !is_in_extensions => {}
            ("objectformat", "sha1") | ("refstorage", "files") => {}
            ("objectformat", "sha256") => hash = HashKind::Sha256,
            ("objectformat" | "refstorage", format) => {
                return Err(TreeError::RepositoryFormat { path: store.to_owned(), format: format.to_owned() });
            }
            _ => {}
        }
    }
    Ok(hash)
}

impl Repository {
    /// `folder` holds `.git`, or is a bare repository.
    pub fn open(folder: &Path) -> Result<Self, TreeError> {
        let dot_git = folder.join(".git");
        // In a submodule or a linked work tree, `.git` is a file that names the real folder.
        let own = match fs::read_to_string(&dot_git) {
            Ok(link) => folder.join(link.trim().trim_start_matches("gitdir:").trim()),
            Err(_) if dot_git.is_dir() => dot_git,
            Err(_) => folder.to_owned(),
        };
        let common = fs::read_to_string(own.join("commondir")).ok().map(|path| own.join(path.trim()));
        let store = common.clone().unwrap_or(own.clone());
        let hash = hash_kind(&store)?;
        let objects = gix_odb::at(store.join("objects"), hash).map_err(|error| TreeError::unreadable(&store, error))?;
        let references = match common {
            Some(common) => gix_ref::file::Store::for_linked_worktree(own, common, hash),
            None => gix_ref::file::Store::at(own, hash),
        };
        Ok(Self { store, objects, references, listings: Cache::default(), commits: Cache::default() })
    }

    fn damaged(&self, why: impl std::fmt::Display) -> TreeError {
        TreeError::unreadable(&self.store, why)
    }

    /// The commit that a full reference name or a commit id stands for.
    pub fn resolve(&self, name: &str) -> Option<ObjectId> {
        match ObjectId::from_hex(name.as_bytes()) {
            Ok(id) => self.commit(id).ok().map(|commit| commit.id),
            Err(_) => self.references.try_find(name).ok()??.peel_to_id(&self.references, &self.objects).ok(),
        }
    }

    /// The reflog's path, with its size and date if it is there.
    pub fn reflog_file(&self, reference: &str) -> (PathBuf, Option<(u64, SystemTime)>) {
        // A linked work tree has a `HEAD` of its own.
        let folder = if reference == "HEAD" { self.references.git_dir() } else { &self.store };
        let path = folder.join("logs").join(reference);
        let written = path.metadata().and_then(|status| Ok((status.len(), status.modified()?)));
        (path, written.ok())
    }

    /// Oldest first. Empty where git keeps no reflog, as in a bare repository.
    pub fn moves(&self, reference: &str) -> Vec<ReferenceMove> {
        let mut buffer = Vec::new();
        let Ok(Some(lines)) = self.references.reflog_iter(reference, &mut buffer) else { return Vec::new() };
        let read = |line: gix_ref::file::log::LineRef| {
            let time = self.exact_time(line.new_oid(), line.signature.seconds());
            ReferenceMove { time, from: line.previous_oid(), to: line.new_oid() }
        };
        lines.flatten().map(read).collect()
    }

    /// git counts whole seconds, and a job can start in the second of a commit. The object's file has the fraction.
    fn exact_time(&self, id: ObjectId, second: i64) -> Timestamp {
        let hex = id.to_string();
        let written =
            fs::metadata(self.store.join("objects").join(&hex[..2]).join(&hex[2..])).and_then(|it| it.modified());
        let exact = written.ok().and_then(|time| Timestamp::try_from(time).ok());
        exact
            .filter(|time| (0..LONGEST_COMMIT_SECONDS).contains(&(time.as_second() - second)))
            .or(Timestamp::from_second(second).ok())
            .unwrap_or_default()
    }

    pub fn commit(&self, id: ObjectId) -> Result<GitCommit, TreeError> {
        self.commits.get(id, |commit| commit.subject.len(), || self.read_commit(id)).map(Arc::unwrap_or_clone)
    }

    fn read_commit(&self, id: ObjectId) -> Result<GitCommit, TreeError> {
        let mut buffer = Vec::new();
        let commit = self.objects.find_commit(&id, &mut buffer).map_err(|error| self.damaged(error))?;
        let message = String::from_utf8_lossy(commit.message);
        Ok(GitCommit {
            id,
            tree: commit.tree(),
            parents: commit.parents().collect(),
            subject: message.trim().lines().next().unwrap_or_default().to_owned(),
            author: commit.author().map(|author| author.name.to_string()).unwrap_or_default().trim().to_owned(),
            time: self.exact_time(id, commit.committer().map_or(0, |committer| committer.seconds())),
        })
    }

    /// The commits that lead to `tip` and not to `known`, newest first, and at most `limit` of them.
    pub fn commits_since(&self, tip: ObjectId, known: Option<ObjectId>, limit: usize) -> Vec<GitCommit> {
        // Both histories are walked by date, until everything that is left leads to `known`.
        let mut is_known: HashMap<ObjectId, bool> = HashMap::new();
        let mut queue = BinaryHeap::new();
        let mut found: Vec<GitCommit> = Vec::new();
        let mut next: Vec<_> = known.map(|id| (id, true)).into_iter().chain([(tip, false)]).collect();
        // Commits of the same second can come out of order, so the walk goes a little further than it seems to need.
        let mut spare_steps = 32;
        loop {
            for (id, leads_to_known) in next.drain(..) {
                let is_news = is_known.get(&id).is_none_or(|before| leads_to_known && !before);
                // A shallow clone lacks the parents of its oldest commits.
                if is_news && let Ok(commit) = self.commit(id) {
                    is_known.insert(id, leads_to_known);
                    queue.push((commit.time, leads_to_known, id));
                }
            }
            if queue.iter().all(|(.., id)| is_known[id]) {
                spare_steps -= 1;
            }
            if spare_steps == 0 || found.len() >= limit {
                break;
            }
            let Some((.., id)) = queue.pop() else { break };
            let Ok(commit) = self.commit(id) else { continue };
            next.extend(commit.parents.iter().map(|parent| (*parent, is_known[&id])));
            if !is_known[&id] {
                found.push(commit);
            }
        }
        found.retain(|commit| !is_known[&commit.id]);
        found
    }

    fn listing(&self, tree: Option<ObjectId>) -> Result<Arc<Listing>, TreeError> {
        let Some(id) = tree else { return Ok(Arc::default()) };
        self.listings.get(id, |listing| listing.len() * BYTES_PER_ENTRY, || self.read_listing(id))
    }

    fn read_listing(&self, id: ObjectId) -> Result<Listing, TreeError> {
        let mut buffer = Vec::new();
        let tree = self.objects.find_tree(&id, &mut buffer).map_err(|error| self.damaged(error))?;
        Ok(tree.entries.iter().map(|entry| (entry.filename.to_string(), (entry.mode, entry.oid.to_owned()))).collect())
    }

    pub fn entry(&self, tree: ObjectId, path: &str) -> Option<(EntryMode, ObjectId)> {
        let top = (gix_object::tree::EntryKind::Tree.into(), tree);
        let mut steps = path.split('/').filter(|step| !step.is_empty());
        steps.try_fold(top, |(_, folder), step| self.listing(Some(folder)).ok()?.get(step).copied())
    }

    /// The tree of a folder in a commit.
    pub fn folder(&self, commit: ObjectId, path: &str) -> Option<ObjectId> {
        self.entry(self.commit(commit).ok()?.tree, path).filter(|(mode, _)| mode.is_tree()).map(|(_, id)| id)
    }

    pub fn blob(&self, id: ObjectId) -> Result<Vec<u8>, TreeError> {
        let mut buffer = Vec::new();
        Ok(self.objects.find_blob(&id, &mut buffer).map_err(|error| self.damaged(error))?.data.to_vec())
    }

    /// With no `before`, this lists every file of `after`.
    pub fn changes(&self, before: Option<ObjectId>, after: Option<ObjectId>) -> Result<Vec<BlobChange>, TreeError> {
        let mut changes = Vec::new();
        let mut folders = vec![(String::new(), before, after)];
        while let Some((folder, before, after)) = folders.pop() {
            if before == after || folder.matches('/').count() > DEEPEST_FOLDER {
                continue;
            }
            let old = self.listing(before)?;
            let new = self.listing(after)?;
            for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                let sides = |wanted: fn(&EntryMode) -> bool| {
                    [&old, &new].map(|side| side.get(name).filter(|(mode, _)| wanted(mode)).map(|(_, id)| *id))
                };
                let [before, after] = sides(EntryMode::is_tree);
                folders.push((format!("{folder}{name}/"), before, after));
                let [before, after] = sides(EntryMode::is_blob_or_symlink);
                if before != after {
                    changes.push(BlobChange { path: format!("{folder}{name}"), before, after });
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }
}
