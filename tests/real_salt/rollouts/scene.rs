//! States that leave a trace, and that a test can hold still or make fail.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::lab::Lab;

pub const ALL: [&str; 3] = ["db03", "web01", "web02"];

/// An SLS of three states. The first counts its runs, the second waits while the minion is held, and the third fails
/// where the minion is broken. The third waits too: Salt signals a job's children before the job itself, which could
/// otherwise run to its end in between.
pub struct Scene<'a> {
    lab: &'a Lab,
    dir: PathBuf,
}

impl<'a> Scene<'a> {
    pub fn new(lab: &'a Lab, sls: &str) -> Self {
        let dir = lab.dir().join("scenes").join(sls);
        fs::create_dir_all(&dir).unwrap();
        let at = format!("{}/{{{{ grains['id'] }}}}", dir.display());
        let states = format!(
            "count:
  cmd.run:
    - name: echo >> {at}.ran
wait:
  cmd.run:
    - name: touch {at}.waiting; while test -e {at}.held; do sleep 0.1; done
check:
  cmd.run:
    - name: while test -e {at}.held; do sleep 0.1; done; test ! -e {at}.broken
"
        );
        lab.write_state(&format!("{sls}.sls"), &states);
        Self { lab, dir }
    }

    /// A health call that fails where the minion is `sick`, with the reason in the middle of its output.
    pub fn health(&self) -> String {
        let at = format!("{}/$1", self.dir.display());
        let script = format!(
            "echo >> {at}.checked; echo probing
             if test -e {at}.sick; then echo 'error: HTTP 503 from /healthz'; echo bye; exit 7; fi"
        );
        fs::write(self.dir.join("probe"), script).unwrap();
        format!("cmd.run 'sh {}/probe {{{{grains.id}}}}' template=jinja", self.dir.display())
    }

    /// How often each of [`ALL`] has been asked for its health.
    pub fn checks(&self) -> [usize; 3] {
        self.counts("checked")
    }

    /// `mark` is `held`, `broken` or `sick`.
    pub fn set(&self, minion: &str, mark: &str) {
        fs::write(self.dir.join(format!("{minion}.{mark}")), "").unwrap();
    }

    pub fn unset(&self, minion: &str, mark: &str) {
        fs::remove_file(self.dir.join(format!("{minion}.{mark}"))).unwrap();
    }

    pub fn is_waiting(&self, minion: &str) -> bool {
        self.dir.join(format!("{minion}.waiting")).exists()
    }

    pub fn await_waiting(&self, minion: &str) {
        self.lab.wait_until("the minion is in the second state", || self.is_waiting(minion));
    }

    /// How often each of [`ALL`] has run it.
    pub fn runs(&self) -> [usize; 3] {
        self.counts("ran")
    }

    fn counts(&self, trace: &str) -> [usize; 3] {
        ALL.map(|minion| fs::read(self.dir.join(format!("{minion}.{trace}"))).map_or(0, |lines| lines.len()))
    }
}

/// A failed test must not leave a minion busy for the next.
impl Drop for Scene<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.dir);
    }
}

/// Each minion's status in a JSON report, in the order of their ids.
pub fn reported(report: &Value) -> String {
    let minions = report["minions"].as_object().unwrap().values();
    minions.map(|minion| minion["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}
