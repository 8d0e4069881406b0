//! The temporary folder of a demo that lasts for one command.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// A small folder is gone within this, and a large one is not worth the wait.
const PATIENCE: Duration = Duration::from_millis(300);

pub struct ScratchDir(PathBuf);

impl ScratchDir {
    pub fn new() -> io::Result<Self> {
        Ok(Self(tempfile::Builder::new().prefix("saltdeck-demo-").tempdir()?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for ScratchDir {
    /// A busy demo's job cache has hundreds of thousands of files, so a process that outlives us deletes them.
    fn drop(&mut self) {
        let mut remove = Command::new("/bin/rm");
        remove.args(["-rf", "--"]).arg(&self.0).process_group(0);
        let Ok(mut child) = remove.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() else {
            let _ = std::fs::remove_dir_all(&self.0);
            return;
        };
        let (ended, has_ended) = mpsc::channel();
        std::thread::spawn(move || ended.send(child.wait()));
        let _ = has_ended.recv_timeout(PATIENCE);
    }
}
