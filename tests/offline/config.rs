//! The config file: reading it as people save it, naming mistakes, and saving without harming comments.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use saltdeck::store::config::{Config, Notify, SAMPLE, SavedRun, save_run, save_target};
use tempfile::{TempDir, tempdir};

const VERSION_1: &str = include_str!("../stored/config-v1.yaml");

fn file(bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let dir = tempdir().unwrap();
    let path = dir.path().join("config.yaml");
    fs::write(&path, bytes).unwrap();
    (dir, path)
}

fn load(bytes: impl AsRef<[u8]>) -> Config {
    Config::load(&file(bytes).1).unwrap()
}

fn after_saving_web(text: &str) -> String {
    let (_dir, path) = file(text);
    save_target(&path, "web", "web*").unwrap();
    fs::read_to_string(path).unwrap()
}

#[test]
fn no_file_an_empty_file_and_the_sample_are_the_defaults() {
    assert_eq!(Config::load(&tempdir().unwrap().path().join("none.yaml")).unwrap(), Config::default());
    assert_eq!([load(""), load(SAMPLE)], [Config::default(), Config::default()]);
}

#[test]
fn the_samples_examples_are_valid_and_the_manual_shows_it() {
    let config = load(SAMPLE.replace("#   ", "  ").replace("# default_profile", "default_profile"));
    assert_eq!((config.profiles.len(), config.keys.len(), config.targets.len(), config.runs.len()), (3, 1, 1, 1));
    assert!(include_str!("../../docs/config.md").contains(SAMPLE));
}

#[test]
fn version_1_opens() {
    let config = load(VERSION_1);
    assert!(config.profiles["lab"].read_only && config.profiles["prod"].production && !config.mouse);
    assert_eq!((config.notify, config.limits.event_bytes, config.limits.depth), (Notify::Bell, 64 << 20, 128));
    assert_eq!((config.rollout.max_failures.as_str(), config.rollout.wait), ("3", Duration::from_secs(30)));
    assert_eq!(config.runs["nginx"].states, "nginx saltenv=qa");
}

#[test]
fn version_1_with_members_opens() {
    let config = load(include_str!("../stored/config-v1-members.yaml"));
    assert_eq!(config.profiles["all"].members, ["east", "west"]);
    assert!(config.profiles["west"].production);
}

#[test]
fn the_file_reads_the_same_however_an_editor_saved_it() {
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{VERSION_1}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let latin1_comment = [b"# caf\xe9\n", VERSION_1.as_bytes()].concat();
    let texts = [
        format!("\u{feff}{}\x1a", VERSION_1.replace('\n', "\r\n")),
        VERSION_1.replace('\n', "\r"),
        VERSION_1.replace(' ', "\u{a0}"),
        VERSION_1.replace("  ", "\t").replace(": ", ":\t"),
        VERSION_1
            .replace("yes", "'True'")
            .replace("64MiB", "64 mib")
            .replace("30s", "30")
            .replace("[os, role]", "os, role"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        latin1_comment,
    ]) {
        assert_eq!(load(bytes), load(VERSION_1));
    }
}

#[test]
fn salts_own_yaml_spellings_and_empty_sections_load() {
    let config = load(
        "version: '1'\nlimits: {jobs_listed: 1_000}\nrollout: {wait: 1:30, waves: [1, 50%]}\ndoctor:\nkeys: {quit: 0}\n\
         profiles:\n  1: &a {read_only: ON}\n  b: {<<: *a, user: }\n  c:\n",
    );
    assert_eq!((config.limits.jobs_listed, config.rollout.wait), (1000, Duration::from_secs(90)));
    assert_eq!((&*config.rollout.waves, &*config.keys["quit"][0]), ("1, 50%", "0"));
    assert!(config.profiles["1"].read_only && config.profiles["b"].read_only && !config.profiles["c"].read_only);
    assert_eq!(config.doctor, Config::default().doctor);
}

#[test]
fn paths_start_at_home_or_beside_the_config() {
    let (dir, path) = file("profiles: {a: {ca: ~/ca.pem, client_key: key.pem}}");
    let profile = Config::load(&path).unwrap().profiles["a"].clone();
    assert_eq!(profile.ca, Some(std::env::home_dir().unwrap().join("ca.pem")));
    assert_eq!(profile.client_key, Some(dir.path().join("key.pem")));
}

#[test]
fn a_mistake_gets_its_file_line_and_remedy() {
    for (text, expected) in [
        ("mouse: no\ntheem: dark", "line 2: `theem` is not a setting; did you mean `theme`?"),
        (
            "profiles:\n  a:\n    user: x\n  b:\n    user: y\n    readonly: yes",
            "line 6: `profiles.b.readonly` is not a setting; did you mean `read_only`?",
        ),
        ("profiles:\n  a:\n    read_only:", "line 3: `profiles.a.read_only` must be true or false, but is empty"),
        ("profiles:\n  a: {api: x, config_dir: y}", "line 2: `profiles.a` has both"),
        (
            "profiles: {prod: {}}\ndefault_profile: prd",
            "line 2: `default_profile` names `prd`, which is not a profile; did you mean `prod`?",
        ),
        (
            "profiles:\n  east: {}\n  all: {members: [eats]}",
            "line 3: `profiles.all.members` names `eats`, which is not a profile; did you mean `east`?",
        ),
        ("profiles:\n  all: {members: [all]}", "line 2: `profiles.all.members` names `all`, which has members"),
        ("profiles:\n  a: {}\n  all: {members: [a, a]}", "line 3: `profiles.all.members` names `a` twice"),
        ("profiles:\n  a@b: {}\n  all: {members: [a@b]}", "line 3: `profiles.all.members` names `a@b`, which cannot"),
        ("profiles:\n  a: {}\n  all: {members: [a], api: x}", "line 3: `profiles.all` has `members` and settings"),
        ("limits:\n  event_bytes: 256", "line 2: `limits.event_bytes` must be a size"),
        ("limits:\n  at_once: 0", "line 2: `limits.at_once` must be a whole number, 1 or more"),
        ("rollout:\n  waves: rest, 1", "line 2: `rollout.waves` is not valid"),
        ("targets:\n  bond: 007", "line 2: `targets.bond` must be text"),
        ("theme: a\ntheme: b", "line 2: the key `theme` appears twice"),
        ("verison: 1", "line 1: `verison` is not a setting; did you mean `version`?"),
        ("doctor:\n  clock_skw: 5s", "line 2: `doctor.clock_skw` is not a setting; did you mean `clock_skew`?"),
        ("mouse: no\nlimits: [1, 2]", "line 2: `limits` must be a map"),
        ("- a", "line 1: the config must be a map"),
        ("keys:\n  quit: [q, {a: b}]", "line 2: `keys.quit` must be text"),
        ("runs:\n  a:\n    states: x", "line 2: `runs.a` needs a `target`"),
        ("future: 1\nversion: 2", "line 2: `version` is over 1: the file is for a newer saltdeck"),
    ] {
        let (_dir, path) = file(text);
        let error = Config::load(&path).unwrap_err().0;
        assert!(error.starts_with(&format!("{}, {expected}", path.display())), "{error}");
    }
}

#[test]
fn saving_changes_only_its_own_lines() {
    for (before, after) in [
        ("", "targets:\n  web: \"web*\"\n"),
        ("# mine\r\nmouse: no", "# mine\r\nmouse: no\r\ntargets:\r\n  web: \"web*\"\r\n"),
        ("targets: # a\n\tdb: db1\n\n# b\nmouse: no\n", "targets: # a\n\tdb: db1\n\tweb: \"web*\"\n\n# b\nmouse: no\n"),
        ("targets:\n  web: 'x #y'  # why\n  db: db1\n", "targets:\n  web: \"web*\"  # why\n  db: db1\n"),
        (
            "targets:\n  web:\n    # a\n    x or # b\n  db: db1\n",
            "targets:\n  web: \"web*\"\n    # a\n    # b\n  db: db1\n",
        ),
        ("targets: {db: db1} # a\n", "targets: # a\n  db: db1\n  web: \"web*\"\n"),
    ] {
        assert_eq!(after_saving_web(before), after);
    }
    assert_eq!(after_saving_web(SAMPLE).replace("  web: \"web*\"\n", ""), SAMPLE);
}

#[test]
fn what_is_saved_reads_back_whatever_it_holds() {
    let (_dir, path) = file(VERSION_1);
    let run = SavedRun {
        target: "* # \"all\": yes".into(),
        states: String::new(),
        waves: Some("5".into()),
        ..SavedRun::default()
    };
    for name in ["nginx", "no", "a: b\n"] {
        save_run(&path, name, &run).unwrap();
        assert_eq!(Config::load(&path).unwrap().runs[name], run);
    }
}

#[test]
fn a_save_that_could_do_harm_leaves_the_file_alone() {
    for bytes in [&b"theem: dark\n"[..], b"version: 2\n", b"# caf\xe9\n", b"{mouse: no}\n"] {
        let (_dir, path) = file(bytes);
        assert!(save_target(&path, "web", "web*").is_err());
        assert_eq!(fs::read(path).unwrap(), bytes);
    }
    let run = SavedRun { target: "*".into(), states: "app pillar='{a: b}'".into(), ..SavedRun::default() };
    assert!(save_run(&file("").1, "app", &run).unwrap_err().0.contains("inline pillar"));
}

#[test]
fn a_linked_config_stays_a_link() {
    let (dir, path) = file("");
    let link = dir.path().join("link.yaml");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    save_target(&link, "web", "web*").unwrap();
    assert!(link.is_symlink() && Config::load(&path).unwrap().targets.contains_key("web"));
}

#[test]
fn a_saved_run_with_a_gate_opens_whole_and_is_saved_as_it_was() {
    let config = load(include_str!("../stored/config-v1-gate.yaml"));
    let run = &config.runs["nginx"];
    let pace = run.pace(&config.rollout).unwrap();
    assert_eq!(pace.steps.health, ["cmd.run", "curl -fs localhost/healthz"]);
    assert_eq!((pace.wait.as_secs(), pace.health_timeout.as_secs(), pace.max_failures.of(50)), (30, 150, 5));
    assert_eq!((pace.spread.as_deref(), pace.pause_after_canary), (Some("rack"), true));

    let (_dir, file) = file("");
    save_run(&file, "nginx", &SavedRun::new(run.target.clone(), run.states.clone(), Some(&pace))).unwrap();
    assert_eq!(Config::load(&file).unwrap().runs, config.runs);
}
