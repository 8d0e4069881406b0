//! `status` is good only on evidence. Each test brings about one way in which Salt could make it look good.

mod first_reading;
mod identity;
mod on_call;
mod only;
mod order;
mod silence;
mod unread;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::lab::{EAUTH, Lab, PASSWORD};
use crate::support::{Operator, Outcome};

const MINION: &str = "web01";

/// An SLS whose state `check` fails while a file is there, on a lab with an empty job cache and a new operator.
struct Scene<'a> {
    lab: &'a Lab,
    operator: Operator,
    sls: &'static str,
}

impl<'a> Scene<'a> {
    fn new(lab: &'a Lab, sls: &'static str) -> Self {
        let scene = Self { lab, operator: Operator::on(lab.config_dir()), sls };
        let [broken, wait, begun] = ["broken", "wait", "begun"].map(|name| scene.file(name).display().to_string());
        let text = format!(
            "first: {{cmd.run: [name: 'touch {begun}; while [ -e {wait} ]; do sleep 0.1; done']}}
check: {{cmd.run: [name: 'test ! -e {broken}']}}
"
        );
        lab.write_state(&format!("{sls}.sls"), &text);
        scene.wipe_job_cache();
        scene
    }

    fn through_salt_api(&self) -> Operator {
        let operator = Operator::new([format!("--api={}", self.lab.api_url())]).with_variable("SALTAPI_USER", "ops");
        operator.with_variable("SALTAPI_PASS", PASSWORD).with_variable("SALTAPI_EAUTH", EAUTH)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.lab.dir().join(format!("{}.{name}", self.sls))
    }

    fn set(&self, name: &str, is_there: bool) {
        if is_there {
            fs::write(self.file(name), "").unwrap();
        } else {
            let _ = fs::remove_file(self.file(name));
        }
    }

    fn wipe_job_cache(&self) {
        for shard in fs::read_dir(self.lab.job_cache()).unwrap() {
            let _ = fs::remove_dir_all(shard.unwrap().path());
        }
    }

    fn folder(&self, jid: &str) -> PathBuf {
        let hash = hex::encode(Sha256::digest(jid));
        self.lab.job_cache().join(&hash[..2]).join(&hash[2..])
    }

    /// Publishes with Salt's own command, and gives the job id.
    fn start(&self, words: &[&str]) -> String {
        let said = self.lab.salt(&[&[MINION, "--async"], words].concat());
        said.split_whitespace().last().unwrap().to_owned()
    }

    fn run(&self, words: &[&str]) -> String {
        let jid = self.start(words);
        self.lab.wait_until_cached(&jid, MINION);
        jid
    }

    fn apply(&self, is_broken: bool) -> String {
        self.set("broken", is_broken);
        self.run(&["state.apply", self.sls])
    }

    /// Starts a run that stays in its first state until `wait` is unset.
    fn hold(&self, start: impl FnOnce() -> String) -> String {
        self.set("wait", true);
        self.set("begun", false);
        let jid = start();
        self.lab.wait_until("the run has begun", || self.file("begun").exists());
        jid
    }

    fn status(&self) -> Outcome {
        self.operator.run(&["status", MINION, "--json"])
    }

    #[track_caller]
    fn is(&self, status: &str, code: i32) -> Value {
        is(&self.operator, status, code)
    }
}

/// With exit code 2, it is not current.
#[track_caller]
fn is(operator: &Operator, status: &str, code: i32) -> Value {
    let found = operator.run(&["status", MINION, "--json"]).exits(code).json();
    assert_eq!(found["minions"][MINION]["status"], status, "{found:#}");
    assert!(code == 1 || found["current"] == (code == 0), "{found:#}");
    found
}

fn note(status: &Value) -> &str {
    status["minions"][MINION]["note"].as_str().unwrap_or_default()
}
