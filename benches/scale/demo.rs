//! A demo master in a process of its own, so that its work is not counted as the client's.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use tempfile::TempDir;

use crate::console::Console;
use crate::support::{Operator, wait_until};

pub const STATES: usize = 200;
/// The speed at which minions take as long over their states as real ones.
pub const REAL_PACE: &str = "1";

pub struct Demo {
    pub minions: usize,
    process: Child,
    answers: BufReader<ChildStdout>,
    /// In memory: the demo writes its job cache on one thread, and a disk would set the pace of a run.
    dir: TempDir,
    _owner: Operator,
}

impl Demo {
    /// Every minion is up and runs [`STATES`] states; 6% of them fail. None is slow enough to be asked after.
    pub fn start(minions: usize, speed: &str) -> Self {
        Self::with(minions, &[("STATES", &STATES.to_string()), ("SPEED", speed), ("BACKGROUND", "off")])
    }

    /// As [`Demo::start`] at the real pace, with the minions of one of the demo's regions.
    pub fn of_region(region: &str, minions: usize) -> Self {
        let states = STATES.to_string();
        Self::with(minions, &[("STATES", &states), ("SPEED", REAL_PACE), ("BACKGROUND", "off"), ("REGION", region)])
    }

    /// It has the demo's usual states, past jobs and commits.
    pub fn with_a_past(minions: usize) -> Self {
        Self::with(minions, &[("SPEED", "instant")])
    }

    fn with(minions: usize, settings: &[(&str, &str)]) -> Self {
        let dir = TempDir::new_in("/dev/shm").unwrap();
        let mut owner = Operator::new([Path::new("demo-master"), dir.path()])
            .with_variable("SALTDECK_DEMO_TIMEOUT", "60")
            .with_variable("SALTDECK_DEMO_MINIONS", minions.to_string())
            .with_variable("SALTDECK_DEMO_STRAGGLERS", "off");
        for (name, value) in settings {
            owner = owner.with_variable(&format!("SALTDECK_DEMO_{name}"), value);
        }
        let mut process = owner.command(&[]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut demo =
            Self { minions, answers: BufReader::new(process.stdout.take().unwrap()), process, dir, _owner: owner };
        assert_eq!(demo.answer(), "ready");
        demo
    }

    pub fn dir(&self) -> PathBuf {
        self.dir.path().to_owned()
    }

    pub fn operator(&self) -> Operator {
        Operator::on(self.dir())
    }

    /// A console that has listed the fleet.
    pub fn console(&self, operator: &Operator) -> Console {
        let mut console = Console::start(&operator.command(&[]));
        console.sees(&format!("{} minions", self.minions));
        console
    }

    /// One of the commands in `docs/demo.md`.
    pub fn tell(&mut self, command: &str) -> String {
        writeln!(self.process.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.answer()
    }

    /// Starts a highstate as another operator would, and leaves it running. Gives its job id.
    pub fn start_highstate(&mut self) -> String {
        let (operator, before) = (self.operator(), self.highstates().len());
        let mut sender = operator.command(&["apply", "*", "--yes"]);
        let mut sender = sender.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the highstate is published", || self.highstates().len() > before);
        sender.kill().unwrap();
        sender.wait().unwrap();
        self.highstates().swap_remove(before)
    }

    /// The job cache's folder for a highstate that has ended, with a folder for each minion.
    pub fn finished_highstate(&mut self) -> (String, PathBuf) {
        let jid = self.start_highstate();
        wait_until("the highstate ends", || self.tell("idle") == "true");
        let folder = self.job_folder(&jid);
        (jid, folder)
    }

    pub fn job_folder(&self, jid: &str) -> PathBuf {
        self.job_folders().remove(jid).unwrap()
    }

    /// By job id.
    pub fn job_folders(&self) -> HashMap<String, PathBuf> {
        let with_jid = |file: PathBuf| (std::fs::read_to_string(&file).unwrap(), file.parent().unwrap().to_owned());
        files_named("jid", &self.dir()).into_iter().map(with_jid).collect()
    }

    fn highstates(&mut self) -> Vec<String> {
        let publishes: Vec<serde_json::Value> = serde_json::from_str(&self.tell("publishes")).unwrap();
        let highstates = publishes.iter().filter(|job| job["fun"] == "state.apply");
        highstates.map(|job| job["jid"].as_str().unwrap().to_owned()).collect()
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The size of a job's returns as msgpack, which is how the job cache keeps them.
pub fn msgpack_bytes(job_folder: &Path) -> u64 {
    files_named("return.p", job_folder).iter().map(|file| file.metadata().unwrap().len()).sum()
}

pub fn files_named(name: &str, under: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(under).into_iter().flatten().flatten() {
        if entry.file_type().unwrap().is_dir() {
            found.extend(files_named(name, &entry.path()));
        } else if entry.file_name() == name {
            found.push(entry.path());
        }
    }
    found
}
