//! Files that only their owner can read: mode 0600, in folders that are created as needed with mode 0700.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

pub fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// After a crash the file holds either all of `bytes` or what it held before.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming over a link would cut it loose from, say, a dotfiles repository.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = folder_of(&path)?;
    let mut draft = tempfile::Builder::new().prefix(".draft-").tempfile_in(folder)?;
    draft.write_all(bytes)?;
    // Under `sudo -E`, root must not take a user's file from them.
    if let Ok(old) = fs::metadata(&path)
        && nix::unistd::geteuid().is_root()
    {
        std::os::unix::fs::fchown(draft.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()
}

/// The file can be read too, to check how it ends.
pub fn open_append(path: &Path) -> io::Result<File> {
    open(path, OpenOptions::new().read(true).append(true).create(true))
}

/// Fails if anything is at `path` already.
pub fn create_new(path: &Path) -> io::Result<File> {
    open(path, OpenOptions::new().write(true).create_new(true))
}

/// Keeps other consoles from changing `path` until the result is dropped. The lock is on the folder, because an
/// atomic write replaces the file.
pub fn lock(path: &Path) -> io::Result<File> {
    let folder = File::open(folder_of(path)?)?;
    folder.lock()?;
    Ok(folder)
}

fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let folder = folder_of(path)?;
    let file = options.mode(0o600).open(path)?;
    // A new file, though synced, is still lost if its name is not. Some folders, such as /dev, cannot be synced.
    if file.metadata()?.len() == 0 {
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
    Ok(file)
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_dir(folder)?;
    Ok(folder)
}
