//! Stories of commits and failures on a tree of formulas, which are staged on real Salt or replayed from its returns.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

/// The ports that the tree names: the mirror's, and one on which nothing listens.
pub const PORTS: [&str; 2] = ["18140", "18141"];

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stories")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Story {
    pub name: String,
    #[serde(default)]
    pub set_aside: bool,
    /// These come before the last highstate that passes.
    #[serde(default)]
    before: Vec<WrittenStep>,
    steps: Vec<WrittenStep>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum WrittenStep {
    Harmless(String),
    Own(Box<Step>),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub commit: Option<String>,
    /// True, or the state that it breaks where a story has several faults.
    guilty: Value,
    replace: Vec<(String, String, String)>,
    write: BTreeMap<String, String>,
    rename: BTreeMap<String, String>,
    remove: Vec<String>,
    pub machine: Option<String>,
    pub mirror_down: bool,
}

#[derive(Deserialize)]
pub struct Book {
    harmless: BTreeMap<String, Step>,
    pub stories: Vec<Story>,
}

/// How the suspects of a story's causes compare with what was done.
#[derive(Debug, Default)]
pub struct Judgement {
    pub has_guilty: bool,
    pub is_guilty_first: bool,
    pub is_guilty_likely: bool,
    pub innocent_likely: usize,
    pub innocent_named: usize,
}

impl Book {
    pub fn open() -> Self {
        serde_yaml::from_str(&fs::read_to_string(folder().join("stories.yaml")).unwrap()).unwrap()
    }

    pub fn harmless(&self, names: &[&str]) -> Vec<Step> {
        names.iter().map(|name| self.harmless[*name].clone()).collect()
    }

    /// The steps that come before each highstate but the first.
    pub fn acts(&self, story: &Story) -> Vec<Vec<Step>> {
        let step = |written: &WrittenStep| match written {
            WrittenStep::Harmless(name) => self.harmless[name].clone(),
            WrittenStep::Own(step) => Step::clone(step),
        };
        let acts = [&story.before, &story.steps].into_iter().filter(|steps| !steps.is_empty());
        acts.map(|steps| steps.iter().map(step).collect()).collect()
    }

    /// `status` is what `status --json` printed at the story's end.
    pub fn judge(&self, story: &Story, status: &Value) -> Judgement {
        let steps = self.acts(story).concat();
        let causes = status["causes"].as_array().unwrap();
        assert!(!causes.is_empty(), "nothing fails in {}: {status:#}", story.name);
        let mut judgement = Judgement { is_guilty_first: true, is_guilty_likely: true, ..Judgement::default() };
        for cause in causes {
            let breaks =
                |step: &&Step| step.guilty == true || cause["states"].as_array().unwrap().contains(&step.guilty);
            let guilty = steps.iter().find(breaks).map(|step| step.commit.as_deref().unwrap_or("Uncommitted edits"));
            let is_guilty = |suspect: &Value| guilty.is_some() && suspect["subject"].as_str() == guilty;
            let first = &cause["suspects"][0];
            judgement.has_guilty |= guilty.is_some();
            judgement.is_guilty_first &= is_guilty(first);
            judgement.is_guilty_likely &= is_guilty(first) && first["confidence"] == "likely";
            for suspect in cause["suspects"].as_array().unwrap().iter().filter(|suspect| !is_guilty(suspect)) {
                judgement.innocent_named += 1;
                judgement.innocent_likely += usize::from(suspect["confidence"] == "likely");
            }
        }
        judgement
    }
}

/// An entry of `history --json` in a few words, such as `intended: Use more workers`.
pub fn origin_of(entry: &Value) -> String {
    let by = &entry["changed_by"];
    let more =
        [&by["subject"], &by["pillar"], &by["grain"], &entry["origin_note"]].into_iter().filter_map(Value::as_str);
    Vec::from_iter(entry["origin"].as_str().into_iter().chain(more)).join(": ")
}

/// A repository with the folders `states` and `pillar`.
pub struct Stage {
    pub dir: PathBuf,
    /// What stands for [`PORTS`] here.
    pub ports: [String; 2],
}

impl Stage {
    /// Replaces whatever tree and repository were there.
    pub fn start(&self) {
        for old in [".git", "states", "pillar"] {
            let _ = fs::remove_dir_all(self.dir.join(old));
        }
        self.copy(Path::new(""));
        self.git(&["init", "-q"]);
        self.commit("Start");
    }

    fn copy(&self, inside: &Path) {
        for entry in fs::read_dir(folder().join("tree").join(inside)).unwrap().map(Result::unwrap) {
            let path = inside.join(entry.file_name());
            if entry.path().is_dir() {
                self.copy(&path);
            } else {
                self.write(&path, &fs::read_to_string(entry.path()).unwrap());
            }
        }
    }

    fn with_ports(&self, text: &str) -> String {
        text.replace(PORTS[0], &self.ports[0]).replace(PORTS[1], &self.ports[1])
    }

    pub fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, self.with_ports(text)).unwrap();
    }

    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let (text, old) = (fs::read_to_string(self.dir.join(path)).unwrap(), self.with_ports(old));
        assert!(text.contains(&old), "{path} lacks {old:?}");
        self.write(path, &text.replacen(&old, new, 1));
    }

    /// Does the part of a step that concerns the tree.
    pub fn edit(&self, step: &Step) {
        for (path, old, new) in &step.replace {
            self.replace(path, old, new);
        }
        for (path, text) in &step.write {
            self.write(path, text);
        }
        for (path, new_path) in &step.rename {
            self.write(new_path, &fs::read_to_string(self.dir.join(path)).unwrap());
        }
        for path in step.remove.iter().chain(step.rename.keys()) {
            fs::remove_file(self.dir.join(path)).unwrap();
        }
        if let Some(subject) = &step.commit {
            self.commit(subject);
        }
    }

    pub fn commit(&self, subject: &str) {
        self.git(&["add", "-A", "states", "pillar", "README.md"]);
        self.git(&["commit", "-q", "-m", subject]);
    }

    pub fn git(&self, words: &[&str]) {
        super::git(&self.dir, words);
    }
}

/// The kernel dates files by a coarser clock than ours, and the history keeps milliseconds. After this, a new file is
/// later than anything done so far by either.
pub fn let_the_file_clock_catch_up() {
    let now = std::time::SystemTime::now() + Duration::from_millis(2);
    while tempfile::tempfile().unwrap().metadata().unwrap().modified().unwrap() <= now {
        std::thread::sleep(Duration::from_millis(1));
    }
}
