//! The suspects of the stories in `tests/stories`, from the returns that real Salt gave.

use std::fs;
use std::path::Path;

use saltdeck::salt::{Data, Jid};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::Operator;
use crate::support::stories::{Book, PORTS, Stage, Story, folder, let_the_file_clock_catch_up};

/// The files of a master that is not running, into which recorded highstates are put.
pub struct Replay {
    pub stage: Stage,
    pub operator: Operator,
}

pub fn recorded(name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder().join(format!("returns/{name}.json"))).unwrap()).unwrap()
}

fn store(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

impl Replay {
    pub fn start() -> Self {
        let operator = Operator::new(["-c", "master"]);
        let stage = Stage { dir: operator.home().join("srv"), ports: PORTS.map(String::from) };
        let config = json!({
            "root_dir": operator.home(),
            "interface": "127.0.0.1",
            "file_roots": {"base": [stage.dir.join("states")]},
            "pillar_roots": {"base": [stage.dir.join("pillar")]},
        });
        store(&operator.home().join("master/master"), config.to_string().as_bytes());
        stage.start();
        Self { stage, operator }
    }

    /// `run` has each minion's `return`, `grains` and `pillar`.
    pub fn highstate(&self, run: &Value) {
        let_the_file_clock_catch_up();
        let jid = Jid::at(jiff::Timestamp::now()).to_string();
        let_the_file_clock_catch_up();
        let cache = self.operator.home().join("var/cache/salt/master");
        let hash = hex::encode(Sha256::digest(&jid));
        let job = cache.join("jobs").join(&hash[..2]).join(&hash[2..]);
        let minions = Vec::from_iter(run.as_object().unwrap().keys());
        let load = json!({"fun": "state.apply", "arg": [], "tgt": "*", "tgt_type": "glob", "user": "root", "jid": jid});
        store(&job.join("jid"), jid.as_bytes());
        store(&job.join(".load.p"), Data::of(&load).bytes());
        store(&job.join(".minions.p"), Data::of(&minions).bytes());
        for minion in minions {
            let facts = json!({"grains": run[minion]["grains"], "pillar": run[minion]["pillar"]});
            store(&self.operator.home().join("etc/salt/pki/master/minions").join(minion), b"key");
            store(&cache.join("minions").join(minion).join("data.p"), Data::of(&facts).bytes());
            let_the_file_clock_catch_up();
            store(&job.join(minion).join("return.p"), Data::of(&json!({"return": run[minion]["return"]})).bytes());
        }
        let_the_file_clock_catch_up();
    }

    pub fn collect(&self) {
        self.operator.run(&["collect"]).exits(0);
    }
}

/// With `is_watched`, saltdeck sees the grains and the pillar after every run, as a collector does.
fn replay(book: &Book, story: &Story, is_watched: bool) -> Replay {
    let replay = Replay::start();
    replay.highstate(&recorded("start"));
    for (act, run) in book.acts(story).iter().zip(recorded(&story.name).as_array().unwrap()) {
        if is_watched {
            replay.collect();
        }
        for step in act {
            replay.stage.edit(step);
        }
        replay.highstate(run);
    }
    replay
}

/// Prints a line for each story and the score, which `docs/triage.md` gives.
fn score(set_aside: bool, is_watched: bool) {
    let book = Book::open();
    let mut all = Vec::new();
    for story in book.stories.iter().filter(|story| story.set_aside == set_aside) {
        let status = replay(&book, story, is_watched).operator.run(&["status", "--json"]).json();
        let judgement = book.judge(story, &status);
        println!("{}: {judgement:?}", story.name);
        for cause in status["causes"].as_array().unwrap() {
            println!("    {} {}", cause["summary"], cause["unexplained"]);
            for suspect in cause["suspects"].as_array().unwrap() {
                println!("        {} {}: {}", suspect["confidence"], suspect["subject"], suspect["why"]);
            }
        }
        let is_explained = |cause: &Value| cause["unexplained"].is_null() != cause["suspects"][0].is_null();
        assert!(status["causes"].as_array().unwrap().iter().all(is_explained), "{status:#}");
        all.push(judgement);
    }
    let guilty = all.iter().filter(|it| it.has_guilty).count();
    let first = all.iter().filter(|it| it.is_guilty_first).count();
    let likely = all.iter().filter(|it| it.is_guilty_likely).count();
    let innocent_likely: usize = all.iter().map(|it| it.innocent_likely).sum();
    let innocent: usize = all.iter().map(|it| it.innocent_named).sum();
    println!(
        "guilty first in {first} of {guilty}, likely in {likely}; {innocent} innocent named, {innocent_likely} likely"
    );
    // Each story in view holds a rule in place.
    let enough = if set_aside { 10 * first >= 9 * guilty } else { first == guilty };
    assert!(enough && innocent_likely == 0);
}

#[test]
fn the_guilty_commit_comes_first_and_no_innocent_one_is_likely() {
    score(false, true);
}

#[test]
fn so_it_is_where_nobody_was_collecting() {
    score(false, false);
}

#[test]
fn so_it_is_in_the_stories_set_aside() {
    score(true, true);
}
