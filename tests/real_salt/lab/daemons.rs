//! A lab's processes. Each daemon is a process group, and `tests/lab/reap` outlives us to kill them all.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

pub struct Daemons {
    running: BTreeMap<String, Child>,
    reaper: Child,
}

impl Daemons {
    pub fn new(dir: &Path) -> Self {
        let mut reaper = Command::new("bash");
        reaper.arg(super::asset("reap")).arg(dir).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, Ctrl-C does not reach it.
        Self { running: BTreeMap::new(), reaper: reaper.process_group(0).spawn().unwrap() }
    }

    pub fn start(&mut self, name: &str, command: &mut Command, log: &Path) {
        self.stop(name);
        let log = File::create(log).unwrap();
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).process_group(0).spawn().unwrap();
        self.tell_reaper("start", &child);
        self.running.insert(name.to_owned(), child);
    }

    pub fn stop(&mut self, name: &str) {
        self.signal(name, Signal::SIGKILL);
        if let Some(mut child) = self.running.remove(name) {
            self.tell_reaper("stop", &child);
            let _ = child.wait();
        }
    }

    pub fn signal(&self, name: &str, signal: Signal) {
        if let Some(child) = self.running.get(name) {
            let _ = killpg(Pid::from_raw(child.id().cast_signed()), signal);
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.running.contains_key(name)
    }

    pub fn names(&self) -> Vec<String> {
        self.running.keys().cloned().collect()
    }

    /// A daemon that ended without being stopped.
    pub fn dead(&mut self) -> Option<String> {
        self.running.iter_mut().find_map(|(name, child)| child.try_wait().ok()?.map(|_| name.clone()))
    }

    fn tell_reaper(&mut self, action: &str, child: &Child) {
        if let Some(pipe) = &mut self.reaper.stdin {
            let _ = writeln!(pipe, "{action} {}", child.id());
        }
    }
}

impl Drop for Daemons {
    fn drop(&mut self) {
        self.names().iter().for_each(|name| self.stop(name));
        // Waiting closes its input first.
        let _ = self.reaper.wait();
    }
}
