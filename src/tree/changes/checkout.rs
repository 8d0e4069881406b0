//! The files of one repository within a tree, and what each of them was at a given time.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use jiff::Timestamp;

use super::edit::{FileEdit, FileVersion};
use crate::tree::error::TreeError;
use crate::tree::files::{Tracked, TreeFiles, read_start, walk};
use crate::tree::git::Timeline;
use crate::tree::roots::TreeKind;

#[derive(Debug, Clone, Copy)]
pub struct TimeWindow {
    pub after: Timestamp,
    pub until: Timestamp,
}

impl TimeWindow {
    pub fn holds(self, time: Timestamp) -> bool {
        self.after < time && time <= self.until
    }
}

#[derive(Debug, Clone, Copy)]
pub struct FileTimes {
    written: Timestamp,
    /// The inode's. `rsync` and `cp -p` set an older time for the file, and this gives them away.
    touched: Timestamp,
}

impl FileTimes {
    pub fn of(path: &Path) -> Option<Self> {
        let status = path.metadata().ok()?;
        let touched = Timestamp::new(status.ctime(), status.ctime_nsec() as i32).ok()?;
        Some(Self { written: status.modified().ok()?.try_into().ok()?, touched })
    }

    /// When it was written, as far as this window is concerned.
    pub fn for_window(self, window: TimeWindow) -> Timestamp {
        if self.written <= window.after && window.holds(self.touched) { self.touched } else { self.written }
    }

    /// It has certainly stayed the same since then.
    pub fn settled(self) -> Timestamp {
        self.touched
    }
}

/// How a file may have differed from its commit in a window.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    /// It was written since, and git does not have it.
    Untracked,
    /// It was written within the window.
    Within,
    /// It was written later, so what was there in the window is gone. A later commit may account for the write.
    Later { has_commit: bool },
    /// It is of a git remote, and nothing tells when the master fetched its commits.
    Undated,
}

/// A root, or a folder inside one that belongs to another repository.
pub struct Checkout {
    pub tree: TreeKind,
    pub at: String,
    /// The folder, with its files that belong to no checkout further in.
    pub on_disk: Option<(PathBuf, BTreeMap<String, FileTimes>)>,
    pub tracked: Result<Tracked, TreeError>,
    timeline: OnceCell<Timeline>,
    committed: OnceCell<BTreeMap<String, ObjectId>>,
    uncommitted: RefCell<HashMap<String, Option<FileEdit>>>,
}

pub fn checkouts(files: TreeFiles) -> Vec<Checkout> {
    let tree = files.kind;
    let new = |at, on_disk, tracked| Checkout {
        tree,
        at,
        on_disk,
        tracked,
        timeline: Default::default(),
        committed: Default::default(),
        uncommitted: Default::default(),
    };
    let mut found = Vec::new();
    for mount in files.mounts {
        found.extend(mount.remote.map(|tracked| new(mount.at, None, Ok(tracked))));
        let Some(root) = mount.folder else { continue };
        let mut contents = walk(&root);
        contents.nested.push(String::new());
        contents.nested.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        for at in contents.nested {
            let inside = contents.files.extract_if(.., |path| path.starts_with(&at));
            let with_times = |path: String| Some((path[at.len()..].to_owned(), FileTimes::of(&root.join(&path))?));
            let files = inside.filter_map(with_times).collect();
            let folder: PathBuf = root.join(&at).components().collect();
            let tracked = Tracked::around(&folder);
            found.push(new(at, Some((folder, files)), tracked));
        }
    }
    found
}

impl Checkout {
    pub fn timeline(&self) -> &Timeline {
        self.timeline
            .get_or_init(|| self.tracked.as_ref().map(|tracked| tracked.timeline(Timestamp::MIN)).unwrap_or_default())
    }

    /// The files of the newest commit.
    pub fn committed(&self) -> &BTreeMap<String, ObjectId> {
        self.committed.get_or_init(|| {
            let Ok(tracked) = &self.tracked else { return BTreeMap::new() };
            let files = tracked.repository.changes(None, tracked.tree_at(tracked.tip)).unwrap_or_default();
            files.into_iter().filter_map(|file| Some((file.path, file.after?))).collect()
        })
    }

    /// When its branch moved and its files were written.
    pub fn events(&self) -> impl Iterator<Item = Timestamp> {
        let moves = self.timeline().between(Timestamp::MIN, Timestamp::MAX).iter().map(|step| step.time);
        let files = self.on_disk.iter().flat_map(|(_, files)| files.values());
        let deletions = self.deleted().into_iter().map(|(_, times)| times);
        moves.chain(files.copied().chain(deletions).flat_map(|times| [times.written, times.touched]))
    }

    /// The committed files that are gone from the disk, each with the times that this left on its folder.
    pub fn deleted(&self) -> Vec<(&str, FileTimes)> {
        let Some((folder, files)) = &self.on_disk else { return Vec::new() };
        let mut deleted = Vec::new();
        for path in self.committed().keys().filter(|path| !files.contains_key(*path) && !folder.join(path).exists()) {
            deleted.extend(folder.join(path).ancestors().find_map(FileTimes::of).map(|times| (path.as_str(), times)));
        }
        deleted
    }

    /// Each file is compared with its commit once, however many windows it was written in or after.
    pub fn uncommitted_edit(&self, tracked: Option<&Tracked>, folder: &Path, inside: &str) -> Option<FileEdit> {
        let compare = || {
            let committed = tracked.zip(self.committed().get(inside)).and_then(|(it, id)| it.repository.blob(*id).ok());
            if committed.is_some() && committed == read_start(&folder.join(inside)).ok() {
                return None;
            }
            FileEdit::uncommitted(tracked, self.tree, folder, inside)
        };
        self.uncommitted.borrow_mut().entry(inside.to_owned()).or_insert_with(compare).clone()
    }

    pub fn times_of(&self, inside: &str) -> Option<FileTimes> {
        self.on_disk.as_ref()?.1.get(inside).copied()
    }

    /// `path` is within the tree, here and below.
    pub fn file_at(&self, path: &str, time: Timestamp) -> Option<FileVersion> {
        let inside = path.strip_prefix(&self.at)?;
        let Some((folder, files)) = &self.on_disk else { return self.committed_at(path, time) };
        let on_disk = || read_start(&folder.join(inside)).ok().map(|bytes| FileVersion::of(&bytes));
        match files.get(inside) {
            Some(times) if times.written <= time => on_disk(),
            Some(_) if self.committed().contains_key(inside) => self.committed_at(path, time),
            Some(_) => on_disk(),
            None if self.committed().contains_key(inside) => None,
            None => self.committed_at(path, time),
        }
    }

    pub fn committed_at(&self, path: &str, time: Timestamp) -> Option<FileVersion> {
        let bytes = self.tracked.as_ref().ok()?.read_at(self.timeline().id_at(time)?, path.strip_prefix(&self.at)?)?;
        Some(FileVersion::of(&bytes))
    }

    pub fn paths_at(&self, time: Timestamp) -> Vec<String> {
        let mut paths = Vec::from_iter(self.committed().keys().cloned());
        paths.extend(self.on_disk.iter().flat_map(|(_, files)| files.keys().cloned()));
        paths.extend(self.changed_after(time));
        paths.into_iter().map(|path| format!("{}{path}", self.at)).collect()
    }

    /// The files that commits have changed since then.
    pub fn changed_after(&self, time: Timestamp) -> Vec<String> {
        let Ok(tracked) = &self.tracked else { return Vec::new() };
        let then = self.timeline().id_at(time).and_then(|id| tracked.tree_at(id));
        let changes = tracked.repository.changes(then, tracked.tree_at(tracked.tip)).unwrap_or_default();
        changes.into_iter().map(|change| change.path).collect()
    }

    /// Whether what git has for it is one thing before the window and another at its end, and the disk followed that.
    pub fn differs_across(&self, path: &str, TimeWindow { after, until }: TimeWindow) -> bool {
        let times = path.strip_prefix(&self.at).and_then(|inside| self.times_of(inside));
        self.timeline().id_at(after) != self.timeline().id_at(until)
            && times.is_none_or(|times| times.settled() > after)
            && self.committed_at(path, after) != self.committed_at(path, until)
    }

    pub fn rewrite_of(&self, path: &str, window: TimeWindow) -> Option<Rewrite> {
        let inside = path.strip_prefix(&self.at)?;
        if self.on_disk.is_none() {
            return (!self.timeline().is_logged_from(window.after)).then_some(Rewrite::Undated);
        }
        let settled = self.times_of(inside).map_or(Timestamp::MAX, FileTimes::settled);
        let then = self.committed_at(path, window.until);
        if settled <= window.after {
            None
        } else if then.is_none() && !self.committed().contains_key(inside) {
            Some(Rewrite::Untracked)
        } else if settled <= window.until {
            Some(Rewrite::Within)
        } else {
            Some(Rewrite::Later { has_commit: then != self.committed_at(path, Timestamp::MAX) })
        }
    }
}
