//! `forget`, on a sample of each file that we store.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use saltdeck::salt::secrets::{Eraser, MASK, Masker};
use saltdeck::session::{Forgotten, StoredFiles};
use saltdeck::store::{erasing, forgotten, journal};
use tempfile::{TempDir, tempdir};

use super::sample;

const JOURNAL: &str = "master/rollouts/20270102031402000000-1-gated.open";

fn state_with(samples: &[(&str, &str)]) -> TempDir {
    let dir = tempdir().unwrap();
    for (name, place) in samples {
        let path = dir.path().join(place);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(sample(name), path).unwrap();
    }
    dir
}

fn forget(dir: &Path, text: &str) -> Forgotten {
    let files = StoredFiles { state_dir: dir.to_owned(), master_dir: dir.join("master") };
    files.forget(&Eraser::new(text, saltdeck::engine::results::without_passing).unwrap().into()).unwrap()
}

fn holders(dir: &Path, text: &str) -> Vec<PathBuf> {
    let mut files = erasing::files_under(dir).unwrap();
    files.retain(|file| memchr::memmem::find(&fs::read(file).unwrap(), text.as_bytes()).is_some());
    files
}

#[test]
fn each_kind_of_file_loses_the_text_and_still_opens() {
    let summary = fs::read_dir(sample("summaries-v1-causes")).unwrap().next().unwrap().unwrap().file_name();
    let summary = summary.to_str().unwrap();
    let dir = state_with(&[
        ("audit-v1.jsonl", "audit.jsonl"),
        ("audit-v1.jsonl", "audit.jsonl.1"),
        ("recall-v1.json", "recall.json"),
        ("mutes-v1.json", "master/mutes.json"),
        ("rollout-v2.jsonl", JOURNAL),
        ("history-v1.sqlite", "master/history.sqlite"),
        (&format!("summaries-v1-causes/{summary}"), &format!("master/runs/{summary}")),
    ]);
    let before = journal::read_if(&dir.path().join(JOURNAL), |_| true).unwrap();
    for text in ["nginx", "disk swap", "role:web"] {
        assert_ne!(holders(dir.path(), text), [] as [PathBuf; 0]);
        let outcome = forget(dir.path(), text);
        assert!(outcome.removed > 0 && outcome.left.is_empty(), "{outcome:?}");
        assert_eq!(holders(dir.path(), text), [] as [PathBuf; 0]);
    }

    let after = journal::read_if(&dir.path().join(JOURNAL), |_| true).unwrap();
    assert!(after.withheld && after.account.beginning.pace.health_withheld, "a resume must never send the mask");
    assert_eq!(after.call.args[0].value().text(), MASK);
    assert_eq!(after.account.sends, before.account.sends);
    assert_eq!(saltdeck::store::mutes::load(&dir.path().join("master/mutes.json")).unwrap()[0].terms.reason, MASK);
    let recall = saltdeck::store::recall::Recall::load(&dir.path().join("recall.json")).unwrap();
    assert_eq!(recall.entries("target"), ["db*"]);
    saltdeck::history::Database::open(&dir.path().join("master")).unwrap();
}

#[test]
fn a_row_that_was_deleted_long_ago_leaves_no_copy() {
    let dir = state_with(&[("history-v1.sqlite", "master/history.sqlite")]);
    // This stays open, as a collector's does, so that closing it cannot be what empties the log.
    let other = rusqlite::Connection::open(dir.path().join("master/history.sqlite")).unwrap();
    let rows =
        "PRAGMA secure_delete = OFF; INSERT INTO commits (hash) VALUES (printf('%.*c', 9000, 'x') || 'Pruned77');
        DELETE FROM commits WHERE hash LIKE '%Pruned77'";
    other.execute_batch(rows).unwrap();
    let is_held = || {
        let mut search = std::process::Command::new("grep");
        search.args(["-rq", "Pruned77"]).arg(dir.path()).status().unwrap().success()
    };
    assert!(is_held());
    assert!(forget(dir.path(), "Pruned77").left.is_empty());
    assert!(!is_held());
}

#[test]
fn what_cannot_be_removed_is_named() {
    let dir = state_with(&[("rollout-v2.jsonl", JOURNAL), ("audit-v1.jsonl", "audit.jsonl")]);
    let sending = File::open(dir.path().join(JOURNAL)).unwrap();
    sending.lock().unwrap();
    let outcome = forget(dir.path(), "nginx");
    assert!(matches!(&outcome.left[..], [only] if only.why.contains("sending that rollout")), "{outcome:?}");
    assert_eq!(outcome.files, [dir.path().join("audit.jsonl")]);
    sending.unlock().unwrap();

    // A journal with a minion masked would have a resume send to it twice.
    let outcome = forget(dir.path(), "web02");
    assert_eq!((outcome.removed, outcome.left.len()), (0, 2), "{outcome:?}");
}

#[test]
fn the_traces_of_version_1_are_still_found() {
    let dir = state_with(&[("forgotten-v1.json", "forgotten.json")]);
    fs::write(dir.path().join("digest.key"), [7; 64]).unwrap();
    let masker = Masker::default();
    forgotten::teach(dir.path(), &masker).unwrap();
    assert_eq!(masker.text("xKestrel\"771x Kestrel\\\"771 Kestrel"), format!("x{MASK}x {MASK} Kestrel"));
    assert_eq!(masker.target("G@motto:Kestrel\"771"), format!("G@motto:{MASK}"));
}

#[test]
fn a_text_that_is_missing_short_or_huge_is_refused_and_changes_nothing() {
    let (_demo, operator, dir) = crate::quiet_demo::demo(1);
    for (text, advice) in [("", "4 characters"), ("ab\n\n", "4 characters"), (&"x".repeat(70_000), "over 64 KiB")] {
        fs::write(dir.path().join("input"), text).unwrap();
        let output = operator.command(&["forget"]).stdin(File::open(dir.path().join("input")).unwrap()).output();
        let said = crate::support::Outcome::from(output.unwrap()).exits(2).stderr;
        assert!(said.contains(advice), "{said}");
    }
    assert!(!operator.state_dir().exists());
}
