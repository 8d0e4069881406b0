//! What one state does on one minion, in the words and shapes of Salt's state modules.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::declaration::{Behaviour, CatalogState, Setting};
use super::plan::{inline_pillar, saltenv};
use crate::demo::fleet::DemoMinion;
use crate::demo::pack::Map;
use crate::demo::scenario::{NEW_KERNEL, Quirk};
use crate::salt::{Call, Data};

/// Any result but "nothing to do".
pub struct StateOutcome {
    /// None in a preview that would change something.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Data,
}

impl StateOutcome {
    pub fn failed(comment: String) -> Self {
        Self { result: Some(false), comment, changes: Map::new().data() }
    }
}

/// One state about to run.
pub struct Attempt<'a> {
    pub state: &'a CatalogState,
    pub number: usize,
    pub minion: &'a mut DemoMinion,
    pub call: &'a Call,
    pub preview: bool,
    /// Zero but for the history, which changes nothing and predates today's changes.
    pub runs_ago: u32,
}

impl Attempt<'_> {
    pub fn outcome(mut self, watched_a_change: bool) -> Option<StateOutcome> {
        let name = &self.state.name;
        match self.state.behaviour {
            Behaviour::RunsEveryTime(output) => Some(self.command(0, &self.minion.personalise(output), "")),
            Behaviour::Flaps if self.runs_ago % 2 == 1 && self.minion.host.place % 60 == 2 => {
                Some(StateOutcome::failed(format!("Service {name} failed to start")))
            }
            _ if self.runs_ago > 0 => None,
            _ if watched_a_change && self.preview => Some(self.changed("Service is set to be restarted", &Map::new())),
            _ if watched_a_change => Some(self.changed("Service restarted", Map::new().put(name, true))),
            Behaviour::Sets(setting) => self.set(setting),
            Behaviour::KernelSource if self.minion.has(Quirk::NewKernel) && saltenv(self.call) == "base" => {
                let source = format!("salt://nginx/tuning/{NEW_KERNEL}.conf");
                Some(StateOutcome::failed(format!(
                    "Unable to manage file: Source file {source} not found in saltenv 'base'"
                )))
            }
            Behaviour::Migration => self.migrate(),
            _ => None,
        }
    }

    fn changed(&self, comment: &str, changes: &Map) -> StateOutcome {
        StateOutcome { result: (!self.preview).then_some(true), comment: comment.to_owned(), changes: changes.data() }
    }

    fn remember(&mut self, value: &str) {
        if !self.preview {
            self.minion.applied.insert(self.number, value.to_owned());
        }
    }

    fn set(&mut self, setting: Setting) -> Option<StateOutcome> {
        let inline = setting.pillar.and_then(|path| inline_pillar(self.call, path));
        let wanted = inline.map_or(setting.new.into(), |value| value.text());
        let draw = FixedState::default().hash_one((self.minion.host.place, self.number)) % 100;
        let initial =
            if draw < setting.percent || self.minion.has(Quirk::HandEdited) { setting.old } else { setting.new };
        let current = self.minion.applied.get(&self.number).map_or(initial, String::as_str);
        if current == wanted {
            return None;
        }
        let name = &self.state.name;
        let mut changes = Map::new();
        let comment = if self.state.function == "file.managed" {
            changes.text("diff", &self.minion.personalise(&diff(setting.hunk, current, &wanted)));
            let caveat = "Note: No changes made, actual changes may\nbe different due to other states.";
            if self.preview {
                format!("The file {name} is set to be changed\n{caveat}")
            } else {
                format!("File {name} updated")
            }
        } else {
            changes.map(name, Map::new().text("old", current).text("new", &wanted));
            let verb = if self.preview { "would be" } else { "were successfully" };
            format!("The following packages {verb} installed/upgraded: {name}")
        };
        self.remember(&wanted);
        Some(self.changed(&comment, &changes))
    }

    fn migrate(&mut self) -> Option<StateOutcome> {
        const DONE: &str = "migrated";
        match self.minion.applied.get(&self.number).map(String::as_str) {
            Some(DONE) => None,
            None if self.minion.has(Quirk::LockedOut) => {
                self.remember("tried");
                let pid = self.minion.next_pid();
                let port = self.minion.rng.u16(32768..61000);
                let address = &self.minion.host.address;
                let error = format!("shop[{pid}]: could not obtain the migration lock (client {address}:{port})");
                Some(self.command(1, "", &error))
            }
            _ => {
                self.remember(DONE);
                Some(self.command(0, "Applied 0042_order_notes\nApplied 0043_index_orders", ""))
            }
        }
    }

    fn command(&mut self, retcode: i32, stdout: &str, stderr: &str) -> StateOutcome {
        let name = &self.state.name;
        let mut changes = Map::new();
        if self.preview {
            return self.changed(&format!("Command \"{name}\" would have been executed"), changes.text("cmd", name));
        }
        changes
            .put("pid", self.minion.next_pid())
            .put("retcode", retcode)
            .text("stdout", stdout)
            .text("stderr", stderr);
        StateOutcome { result: Some(retcode == 0), comment: format!("Command \"{name}\" run"), changes: changes.data() }
    }
}

fn diff(hunk: &str, old: &str, new: &str) -> String {
    let lines = hunk.lines().count();
    let mut diff = format!("--- \n+++ \n@@ -1,{lines} +1,{lines} @@\n");
    diff.extend(hunk.lines().map(|line| {
        if line.contains("{}") {
            format!("-{}\n+{}\n", line.replace("{}", old), line.replace("{}", new))
        } else {
            format!(" {line}\n")
        }
    }));
    diff
}
