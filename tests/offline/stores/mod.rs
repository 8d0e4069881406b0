//! Our own files. `tests/stored` holds a sample of each format version, which every later release must still open.

mod forgetting;
mod recording;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use saltdeck::engine::{Mute, MuteTerms};
use saltdeck::salt::MinionId;
use saltdeck::store::audit::{Audit, AuditEntry};
use saltdeck::store::recall::{LINES_KEPT, Recall};
use saltdeck::store::{Paths, mutes, private};
use tempfile::tempdir;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn mute(minion: &str) -> Mute {
    let terms = MuteTerms { by: None, reason: "disk swap".into(), until: "2026-12-26T09:00:00Z".parse().unwrap() };
    Mute { minion: MinionId::new(minion), terms }
}

#[test]
fn files_and_their_folders_are_private() {
    let dir = tempdir().unwrap();
    let paths = ["a/atomic", "b/log", "c/new"].map(|name| dir.path().join(name));
    private::write_atomic(&paths[0], b"x").unwrap();
    private::open_append(&paths[1]).unwrap();
    private::create_new(&paths[2]).unwrap();
    for path in paths {
        assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    }
}

#[test]
fn each_master_gets_a_folder_of_its_own_inside_ours() {
    let paths = Paths { config_file: PathBuf::new(), themes_dir: PathBuf::new(), state_dir: "/state".into() };
    assert_ne!(paths.master_dir("/etc/salt"), paths.master_dir("/etc-salt"));
    assert_eq!(paths.master_dir("../../x").parent(), Some(Path::new("/state/masters")));
}

#[test]
fn the_audit_log_writes_version_1_and_survives_a_torn_line() {
    let line = fs::read_to_string(sample("audit-v1.jsonl")).unwrap();
    let entry: AuditEntry = serde_json::from_str(&line).unwrap();
    let dir = tempdir().unwrap();
    let path = dir.path().join("audit.jsonl");
    fs::write(&path, "{\"version\":1,\"ti").unwrap();
    let audit = Audit::open(&path).unwrap();
    audit.append(&entry).unwrap();
    audit.append(&entry).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("{{\"version\":1,\"ti\n{line}{line}"));
    assert!(Audit::open(dir.path()).unwrap_err().to_string().starts_with("cannot open the audit log"));
}

#[test]
fn recall_and_mutes_of_version_1_open() {
    assert_eq!(Recall::load(&sample("recall-v1.json")).unwrap().entries("target"), ["G@role:web", "db*"]);
    assert_eq!(mutes::load(&sample("mutes-v1.json")).unwrap(), [mute("db03")]);
}

#[test]
fn two_consoles_keep_each_others_lines() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("recall.json");
    let (mut first, mut second) = (Recall::load(&path).unwrap(), Recall::load(&path).unwrap());
    first.add("target", "a").unwrap();
    first.add("target", "b").unwrap();
    second.add("target", "c").unwrap();
    first.add("target", "a").unwrap();
    assert_eq!(Recall::load(&path).unwrap().entries("target"), ["a", "c", "b"]);
}

#[test]
fn recall_is_bounded() {
    let mut recall = Recall::default();
    (0..LINES_KEPT + 5).for_each(|line| recall.add("target", &line.to_string()).unwrap());
    assert_eq!((recall.entries("target").len(), recall.entries("target").last().unwrap().as_str()), (LINES_KEPT, "5"));
}

#[test]
fn a_line_with_a_secret_is_recalled_but_never_written() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("recall.json");
    let mut recall = Recall::load(&path).unwrap();
    for line in
        ["nginx pillar='{a: hunter2}'", "nginx pillar={a: hunter2", "shadow.set_password ann hunter2", "test.ping"]
    {
        recall.add("command", line).unwrap();
    }
    assert_eq!(recall.entries("command").len(), 4);
    assert_eq!(Recall::load(&path).unwrap().entries("command"), ["test.ping"]);
}

#[test]
fn mutes_made_at_the_same_time_are_all_kept() {
    let dir = tempdir().unwrap();
    let path = &dir.path().join("mutes.json");
    std::thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || mutes::update(path, |all| all.push(mute(&format!("db{number}")))).unwrap());
        }
    });
    assert_eq!(mutes::load(path).unwrap().len(), 8);
}

#[test]
fn a_newer_or_damaged_file_is_reported_and_left_alone() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("mutes.json");
    for (text, why) in [
        (r#"{"format":"saltdeck-mutes","version":2,"data":{"new":"shape"}}"#, "newer saltdeck"),
        (r#"{"format":"saltdeck-mutes","version":1,"data":[{"min"#, "damaged"),
        (r#"{"format":"saltdeck-recall","version":1,"data":[]}"#, "damaged"),
    ] {
        fs::write(&path, text).unwrap();
        assert!(mutes::update(&path, Vec::clear).unwrap_err().to_string().contains(why));
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn doctors_last_result_of_version_1_opens() {
    let checkup = saltdeck::store::checkup::load(&sample("checkup-v1.json")).unwrap().unwrap();
    assert_eq!((checkup.minions, &*checkup.findings[0].check, checkup.unchecked), (40, "silent", 1));
}
