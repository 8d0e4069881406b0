use std::fs;

use saltdeck::engine::journal::Entry;
use saltdeck::salt::Jid;
use saltdeck::salt::secrets::Masker;
use saltdeck::store::journal::{self, Journal};
use tempfile::TempDir;

use super::bench::ids;

const VERSION_1: &str = include_str!("../../stored/rollout-v1.jsonl");
const VERSION_2: &str = include_str!("../../stored/rollout-v2.jsonl");

fn holding(text: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("1.open"), text).unwrap();
    dir
}

#[test]
fn a_version_1_journal_opens() {
    let dir = holding(VERSION_1);
    let (_, contents) = journal::abandoned(dir.path()).remove(0).unwrap();
    assert_eq!(contents.call.typed_line(), "state.apply nginx saltenv=qa");
    assert_eq!(contents.account.never_sent(), ids(&["web03", "web04"]));
    assert_eq!((contents.account.jids().count(), &contents.account.stopped), (3, &ids(&["web02"])));
    assert_eq!(contents.account.beginning.pace.shape.to_string(), "1, 25%, rest");
}

#[test]
fn a_version_2_journal_opens_and_is_what_we_still_write() {
    let dir = holding(VERSION_2);
    let (_, contents) = journal::abandoned(dir.path()).remove(0).unwrap();
    let account = &contents.account;
    assert_eq!((account.unhealthy(), account.never_sent()), (ids(&["web03"]), ids(&["web04"])));
    assert_eq!(account.not_passed(), ids(&["web03"]));
    assert_eq!(account.kept_pace().shape.to_string(), "1, rest");
    let failure = account.checks.last().unwrap().failure.as_ref().unwrap();
    assert_eq!(failure.reason, "service.status answered with false");

    let copy = TempDir::new().unwrap();
    let mut entries = VERSION_2.lines().skip(1).map(|line| serde_json::from_str::<Entry>(line).unwrap());
    let mut journal =
        Journal::create(copy.path(), &contents.call, &Masker::new(&[]), &entries.next().unwrap()).unwrap();
    entries.for_each(|entry| journal.append(&entry).unwrap());
    let written = fs::read_dir(copy.path()).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::read_to_string(written).unwrap(), VERSION_2);
}

#[test]
fn a_journal_with_steps_opens_whole() {
    let dir = holding(include_str!("../../stored/rollout-v2-steps.jsonl"));
    let account = journal::abandoned(dir.path()).remove(0).unwrap().1.account;
    let pace = &account.beginning.pace;
    assert_eq!((pace.wait_for.name(), &*pace.steps.before[1], &*pace.steps.after[1]), ("reboot", "lb.out", "lb.in"));
    assert_eq!((account.never_sent(), account.steps.left_out()), (ids(&["web02"]), ids(&["web02"])));
    assert_eq!(account.steps.noted_start("web02").unwrap().process, "16027-1902821");
    assert!(account.not_passed().is_empty());
}

#[test]
fn a_torn_last_line_was_never_acted_on_and_is_dropped() {
    let dir = holding(&format!("{VERSION_1}{{\"entry\":\"send\",\"jid\":\"2026"));
    let (mut journal, _) = journal::abandoned(dir.path()).remove(0).unwrap();
    journal.append(&Entry::End).unwrap();
    assert!(journal::containing(dir.path(), &Jid::new("20261225031402118934")).unwrap().account.ended);
}

#[test]
fn a_damaged_or_newer_journal_is_not_resumed_and_is_left_as_it_is() {
    for (from, to, said) in [("\"send\"", "\"se", "line 3 is damaged"), ("\"version\":1", "\"version\":3", "newer")] {
        let text = VERSION_1.replacen(from, to, 1);
        let dir = holding(&text);
        assert!(journal::abandoned(dir.path()).remove(0).unwrap_err().to_string().contains(said));
        assert_eq!(fs::read_to_string(dir.path().join("1.open")).unwrap(), text);
    }
}

#[test]
fn a_journal_with_a_masked_health_check_and_a_signal_opens_whole() {
    let dir = holding(include_str!("../../stored/rollout-v1-health.jsonl"));
    let account = journal::abandoned(dir.path()).remove(0).unwrap().1.account;
    let pace = &account.beginning.pace;
    assert_eq!(
        (pace.health_withheld, pace.health_timeout.as_secs(), &*pace.steps.health[1]),
        (true, 120, "password=********")
    );
    assert_eq!((&account.unhealthy(), &account.signalled), (&account.sends[0].1, &account.sends[0].1));
}

#[test]
fn other_runs_do_not_push_out_the_journal_of_a_gated_one() {
    let dir = holding(VERSION_1);
    let gated = dir.path().join("0-gated.jsonl");
    fs::write(&gated, VERSION_2).unwrap();
    for number in 0..500 {
        fs::write(dir.path().join(format!("0{number:03}.jsonl")), "").unwrap();
    }
    journal::abandoned(dir.path()).remove(0).unwrap().0.append(&Entry::End).unwrap();
    assert!(gated.exists() && !dir.path().join("0000.jsonl").exists());
}
