//! The files of one environment, as the master serves them.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use jiff::Timestamp;

use super::error::TreeError;
use super::git::{Repository, Timeline};
use super::paths::{normalized, sls_paths};
use super::roots::{self, Remote, Root, TreeKind};
use crate::salt::{Value, decode};

/// No SLS or template comes near this. A larger file is a package or an image, and is not read as text.
pub const LARGEST_TEXT: u64 = 4 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeFile {
    /// Relative to the tree, as it follows `salt://`.
    pub path: String,
    /// `None` for a file of a git remote, which cannot be edited on the master.
    pub on_disk: Option<PathBuf>,
    pub text: String,
}

/// One root of an environment, opened.
pub struct Mount {
    /// Where its files appear in the tree: empty, or a folder with a slash at its end.
    pub at: String,
    pub folder: Option<PathBuf>,
    pub remote: Option<Tracked>,
}

/// The branch of a repository that a root's files come from.
pub struct Tracked {
    pub repository: Repository,
    pub reference: String,
    pub tip: ObjectId,
    /// The root's folder within the repository.
    pub inner: String,
}

impl Tracked {
    /// The repository whose work tree holds `folder`.
    pub fn around(folder: &Path) -> Result<Self, TreeError> {
        let none = || TreeError::NoRepository(folder.to_owned());
        let folder = folder.canonicalize().map_err(|error| TreeError::unreadable(folder, error))?;
        let top = folder.ancestors().find(|path| path.join(".git").exists()).ok_or_else(none)?;
        let repository = Repository::open(top)?;
        let tip = repository.resolve("HEAD").ok_or_else(none)?;
        let inner = folder.strip_prefix(top).unwrap_or(&folder).to_string_lossy().into_owned();
        let tracked = Self { repository, reference: "HEAD".into(), tip, inner };
        tracked.repository.commit(tip)?;
        // A repository further up that does not track the folder has nothing to do with it.
        tracked.tree_at(tip).map(|_| tracked).ok_or_else(none)
    }

    /// `None` where the remote has no branch or tag for the environment.
    fn of_remote(remote: &Remote) -> Result<Option<Self>, TreeError> {
        let repository = Repository::open(remote.cache.as_ref().ok_or(TreeError::NotFetched(remote.name.clone()))?)?;
        let spellings = |name: &String| {
            let id = ObjectId::from_hex(name.as_bytes()).ok().map(|_| name.clone());
            [format!("refs/remotes/origin/{name}"), format!("refs/tags/{name}")].into_iter().chain(id)
        };
        let found =
            remote.revisions.iter().flat_map(spellings).find_map(|name| Some((repository.resolve(&name)?, name)));
        Ok(found.map(|(tip, reference)| Self { repository, reference, tip, inner: remote.inner.clone() }))
    }

    pub fn tree_at(&self, commit: ObjectId) -> Option<ObjectId> {
        self.repository.folder(commit, &self.inner)
    }

    pub fn timeline(&self, since: Timestamp) -> Timeline {
        Timeline::of(&self.repository, &self.reference, self.tip, since)
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.read_at(self.tip, path)
    }

    /// The file in a commit, through symbolic links as gitfs follows them.
    pub fn read_at(&self, commit: ObjectId, path: &str) -> Option<Vec<u8>> {
        let top = self.repository.commit(commit).ok()?.tree;
        let mut path = normalized(&format!("{}/{path}", self.inner))?;
        for _ in 0..8 {
            let (mode, id) = self.repository.entry(top, &path).filter(|(mode, _)| mode.is_blob_or_symlink())?;
            let bytes = self.repository.blob(id).ok()?;
            if !mode.is_link() {
                return Some(bytes);
            }
            path = normalized(&format!("{path}/../{}", String::from_utf8_lossy(&bytes)))?;
        }
        None
    }
}

impl Mount {
    fn open(root: &Root) -> Result<Option<Self>, TreeError> {
        match root {
            Root::Folder(folder) => {
                fs::read_dir(folder).map_err(|error| TreeError::unreadable(folder, error))?;
                Ok(Some(Self { at: String::new(), folder: Some(folder.clone()), remote: None }))
            }
            Root::Remote(remote) => {
                let at = if remote.mount.is_empty() { String::new() } else { format!("{}/", remote.mount) };
                Ok(Tracked::of_remote(remote)?.map(|tracked| Self { at, folder: None, remote: Some(tracked) }))
            }
        }
    }

    pub fn read(&self, path: &str) -> Option<TreeFile> {
        let inside = path.strip_prefix(&self.at)?;
        let on_disk = self.folder.as_ref().map(|folder| folder.join(inside));
        let bytes = match &on_disk {
            Some(file) => read_start(file).ok()?,
            None => self.remote.as_ref()?.read(inside)?,
        };
        Some(TreeFile { path: path.to_owned(), on_disk, text: as_text(&bytes).unwrap_or_default() })
    }
}

/// Not for another thread: open it where it is used.
pub struct TreeFiles {
    pub kind: TreeKind,
    pub environment: String,
    /// The roots that could not be opened. A file that is not found may be in one of them.
    pub gaps: Vec<TreeError>,
    pub(super) mounts: Vec<Mount>,
    /// Away from the master, this is the only file that we hold.
    pub(super) fetched: Option<TreeFile>,
}

impl TreeFiles {
    pub(super) fn open(config: Value, kind: TreeKind, environment: &str) -> Result<Self, TreeError> {
        Self::of_roots(kind, environment, &roots::roots(config, kind, environment)?)
    }

    pub(super) fn of_roots(kind: TreeKind, environment: &str, roots: &[Root]) -> Result<Self, TreeError> {
        let mut files =
            Self { kind, environment: environment.to_owned(), gaps: Vec::new(), mounts: Vec::new(), fetched: None };
        for root in roots {
            match Mount::open(root) {
                Ok(mount) => files.mounts.extend(mount),
                Err(error) => files.gaps.push(error),
            }
        }
        if files.mounts.is_empty() {
            return Err(files.gaps.into_iter().next().unwrap_or(TreeError::NoEnvironment(environment.to_owned())));
        }
        Ok(files)
    }

    pub(super) fn of_fetched(environment: &str, file: TreeFile) -> Self {
        Self {
            kind: TreeKind::States,
            environment: environment.to_owned(),
            gaps: Vec::new(),
            mounts: Vec::new(),
            fetched: Some(file),
        }
    }

    /// `path` may come from a minion: it cannot lead out of the roots.
    pub fn read(&self, path: &str) -> Option<TreeFile> {
        let path = normalized(path)?;
        if self.fetched.as_ref().is_some_and(|file| file.path == path) {
            return self.fetched.clone();
        }
        self.mounts.iter().find_map(|mount| mount.read(&path))
    }

    pub fn sls(&self, name: &str) -> Option<TreeFile> {
        sls_paths(name).iter().find_map(|path| self.read(path))
    }

    /// The files on disk that were written after `since`, and those of a git remote that differ from what it had then.
    pub fn changed_since(&self, since: Timestamp) -> Vec<String> {
        // A file that is dated in the future would count as changed for ever.
        let mut paths = BTreeSet::new();
        let now = Timestamp::now();
        for mount in &self.mounts {
            let is_newer = |path: PathBuf| {
                let written = path.metadata().and_then(|status| status.modified()).ok();
                written.and_then(|time| Timestamp::try_from(time).ok()).is_some_and(|time| time > since && time <= now)
            };
            let on_disk = mount
                .folder
                .iter()
                .flat_map(|folder| walk(folder).files.into_iter().filter(move |path| is_newer(folder.join(path))));
            let in_git = mount.remote.iter().flat_map(|it| {
                let before = it.timeline(since).id_at(since).and_then(|id| it.tree_at(id));
                it.repository.changes(before, it.tree_at(it.tip)).unwrap_or_default()
            });
            paths.extend(on_disk.chain(in_git.map(|change| change.path)).map(|path| format!("{}{path}", mount.at)));
        }
        paths.into_iter().collect()
    }

    pub fn paths(&self) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for mount in &self.mounts {
            let on_disk = mount.folder.iter().flat_map(|folder| walk(folder).files);
            let in_git = mount.remote.iter().flat_map(|it| it.repository.changes(None, it.tree_at(it.tip))).flatten();
            paths.extend(on_disk.chain(in_git.map(|change| change.path)).map(|path| format!("{}{path}", mount.at)));
        }
        paths
    }
}

/// Enough of a file to read it as text or to know that it is too large. A pipe or a device is refused.
pub fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(LARGEST_TEXT + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `None` for a binary or very large file.
pub fn as_text(bytes: &[u8]) -> Option<String> {
    let text = decode::text(Some(bytes).filter(|bytes| bytes.len() as u64 <= LARGEST_TEXT)?).ok()?;
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n"))
}

#[derive(Default)]
pub struct FolderContents {
    pub files: Vec<String>,
    /// Folders that may belong to another repository: submodules, clones and links, each with a slash at its end.
    pub nested: Vec<String>,
}

/// Follows links, as Salt does. Editors' and Python's leftovers are passed over, since no state reads them.
pub fn walk(root: &Path) -> FolderContents {
    let mut contents = FolderContents::default();
    let mut folders = vec![(String::new(), Vec::from_iter(root.canonicalize()))];
    while let Some((folder, above)) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            if [".git", "__pycache__"].contains(&&*name) || [".swp", ".swo", "~"].iter().any(|end| name.ends_with(end))
            {
                continue;
            }
            if path.is_file() {
                contents.files.push(format!("{folder}{name}"));
            } else if let Some(real) = path.canonicalize().ok().filter(|it| it.is_dir() && !above.contains(it)) {
                if path.is_symlink() || path.join(".git").exists() {
                    contents.nested.push(format!("{folder}{name}/"));
                }
                folders.push((format!("{folder}{name}/"), above.iter().cloned().chain([real]).collect()));
            }
        }
    }
    contents.files.sort();
    contents
}
