//! Salt's own compilers as the judge of our reading, for more trees and settings than a lab could be restarted with.

use std::fs;
use std::path::Path;

use saltdeck::salt::{Data, Grains};
use saltdeck::tree::{MinionFacts, Trees};
use serde_json::{Value, json};

/// `SALTDECK_TEST_SEED` gives other cases, and ten times as many.
pub fn random_and_count(count: usize) -> (fastrand::Rng, usize) {
    match std::env::var("SALTDECK_TEST_SEED") {
        Ok(seed) => (fastrand::Rng::with_seed(seed.parse().unwrap()), count * 10),
        Err(_) => (fastrand::Rng::with_seed(26), count),
    }
}

pub fn pick<'a>(random: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

pub fn grains() -> Value {
    json!({"id": "web01", "role": "web", "os_family": "Debian", "os": "Ubuntu", "cores": 4, "roles": ["web", "db"]})
}

pub fn pillar() -> Value {
    json!({"app": {"on": true, "off": false, "port": 80, "name": "Shop", "none": null, "ratio": 0.5, "items": [1]},
           "list": ["a", "b"], "users": [{"ann": {"id": 1}}], "empty": {}, "text": "1"})
}

pub fn facts(pillar: &Value) -> MinionFacts {
    let held = |value: &Value| Some(Grains::new(Data::of(value).value()));
    MinionFacts { id: "web01".into(), grains: held(&grains()), pillar: held(pillar), ..MinionFacts::default() }
}

/// The settings of a master whose files are in `folder`, with these further ones.
pub fn config(folder: &Path, more: &Value) -> Value {
    let mut config = json!({
        "cachedir": folder.join("cache"),
        "fileserver_backend": ["roots"],
        "file_roots": {"base": [folder.join("base")]},
        "pillar_roots": {"base": [folder.join("pillar/base")]},
    });
    config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    config
}

pub fn trees(config: &Value) -> Trees {
    Trees::of(Data::of(config).value())
}

pub fn write(folder: &Path, path: &str, text: &str) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), text).unwrap();
}

/// Each case names one of the functions of `tests/lab/judge.py`.
pub fn ask_salt(mut cases: Vec<Value>) -> Vec<Value> {
    for case in &mut cases {
        case["grains"] = grains();
        case["pillar"] = pillar();
    }
    let printed = crate::lab::python(include_str!("../../lab/judge.py"), &serde_json::to_vec(&cases).unwrap());
    serde_json::from_str(&printed).unwrap()
}
