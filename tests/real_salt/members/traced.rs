//! An SLS that counts its runs on each machine, and that a test can hold still or make fail there.

use std::fs;
use std::path::PathBuf;

use super::ALL;
use crate::lab::Pair;

pub struct Traced<'a> {
    pair: &'a Pair,
    sls: &'static str,
}

impl<'a> Traced<'a> {
    pub fn new(pair: &'a Pair, sls: &'static str) -> Self {
        let at = format!("{{{{ grains.workdir }}}}/{sls}");
        // Each run also adds its machine to one list, which shows the order.
        let order = pair.east.dir().join(format!("{sls}.order"));
        let command = format!(
            "echo {{{{ grains.workdir }}}} >> {}; while test -e {at}.held; do sleep 0.1; done; test ! -e {at}.broken",
            order.display()
        );
        pair.write_state(&format!("{sls}.sls"), &format!("{sls}:\n  cmd.run:\n    - name: '{command}'\n"));
        Self { pair, sls }
    }

    /// `mark` is `held` or `broken`.
    pub fn set(&self, machine: &str, mark: &str) {
        fs::create_dir_all(self.pair.workdir(machine)).unwrap();
        fs::write(self.mark(machine, mark), "").unwrap();
    }

    pub fn unset(&self, machine: &str, mark: &str) {
        fs::remove_file(self.mark(machine, mark)).unwrap();
    }

    /// A machine for each run that has begun, in order.
    pub fn runs(&self) -> Vec<&'static str> {
        let order = fs::read_to_string(self.pair.east.dir().join(format!("{}.order", self.sls))).unwrap_or_default();
        let machine_of =
            |workdir: &str| ALL.into_iter().find(|machine| self.pair.workdir(machine).as_os_str() == workdir);
        order.lines().filter_map(machine_of).collect()
    }

    pub fn sorted_runs(&self) -> Vec<&'static str> {
        let mut runs = self.runs();
        runs.sort_unstable();
        runs
    }

    fn mark(&self, machine: &str, mark: &str) -> PathBuf {
        self.pair.workdir(machine).join(format!("{}.{mark}", self.sls))
    }
}

/// A failed test must not leave a minion busy for the next.
impl Drop for Traced<'_> {
    fn drop(&mut self) {
        for machine in ALL {
            let _ = fs::remove_file(self.mark(machine, "held"));
        }
    }
}
