use std::fs;

use jiff::Timestamp;
use saltdeck::data;
use saltdeck::engine::summaries::{FailureAge, Summary, compare};
use saltdeck::engine::{Run, Snapshot};
use saltdeck::salt::{Call, Data, Jid, Job, JobRecord, MinionId, Return};
use saltdeck::store::summaries;
use tempfile::tempdir;

use super::sample;

/// One state, `nginx`, that went as the letter says.
fn answer(letter: char) -> Data {
    let (result, comment) =
        (!"FB".contains(letter), if letter == 'B' { "One or more requisite failed: a.b" } else { "" });
    let (changes, duration) =
        (if letter == 'C' { data!({"a": 1}) } else { data!({}) }, if letter == 'S' { 10_000 } else { 150 });
    match letter {
        'R' => data!(["Rendering SLS 'base:web' failed"]),
        _ => {
            data!({"pkg_|-nginx_|-nginx_|-installed": {"result": result, "comment": comment, "changes": changes, "duration": duration}})
        }
    }
}

fn summary_of(second: usize, returns: impl Iterator<Item = (String, Data)>) -> Summary {
    let jid = Jid::at(Timestamp::from_second(1_800_000_000 + second as i64).unwrap());
    let job = Job { jid: Some(jid), call: Some(Call::new("state.apply")), ..Job::default() };
    let returns = returns.map(|(minion, value)| Return::new(MinionId::new(minion), value)).collect();
    Summary::of(&Snapshot::of(&Run::from_record(&JobRecord { job, returns })), &Default::default()).unwrap()
}

/// A letter for each minion: `.` passed, Changed, Failed, Blocked, Slow, Render error, or `-` for not targeted.
fn run(second: usize, letters: &str) -> Summary {
    let targeted = letters.chars().enumerate().filter(|(_, letter)| *letter != '-');
    summary_of(second, targeted.map(|(index, letter)| (format!("web{index}"), answer(letter))))
}

fn runs(story: &str) -> Vec<Summary> {
    story.split(' ').enumerate().map(|(second, letters)| run(second, letters)).collect()
}

fn findings(story: &str) -> Vec<String> {
    let runs = runs(story);
    compare(runs.last().unwrap(), &runs).findings.iter().map(ToString::to_string).collect()
}

#[test]
fn each_kind_of_difference_is_named() {
    assert_eq!(findings("..F FF."), ["nginx is newly failing on 2 minions", "nginx is fixed on web2"]);
    assert_eq!(findings("F . F"), ["nginx is flapping between runs on web0"]);
    assert_eq!(findings("C. CC CC"), ["nginx changes on every run on web0"]);
    assert_eq!(findings(".. SS"), ["nginx is much slower on 2 minions: 10.0 s, up from 150 ms"]);
    assert_eq!(findings(". R"), ["the whole run is newly failing on web0"]);
}

#[test]
fn a_state_that_did_not_run_on_a_minion_is_not_fixed_there() {
    for story in ["F- -.", ".- -F", "F B", "F F", "F B F", ".- -S", "C ."] {
        assert_eq!(findings(story), [""; 0], "{story}");
    }
    assert_eq!(findings("F R"), ["the whole run is newly failing on web0"]);
}

#[test]
fn a_minion_is_compared_with_its_own_last_run() {
    assert_eq!(findings(".. -. F."), ["nginx is newly failing on web0"]);
}

#[test]
fn previews_and_other_titles_are_not_compared() {
    let earlier = [Summary { preview: true, ..run(0, ".") }, Summary { title: "nginx".into(), ..run(1, ".") }];
    assert_eq!(compare(&run(2, "F"), &earlier), Default::default());
}

#[test]
fn a_failure_is_new_or_has_an_age() {
    let standing = |story| compare(runs(story).last().unwrap(), &runs(story)).standing("nginx");
    assert_eq!(
        [". F", ". F F F", "F", "F ."].map(standing),
        [Some(FailureAge::New), Some(FailureAge::FailingFor(3)), None, None]
    );
}

#[test]
fn states_named_after_each_minion_do_not_grow_a_summary_without_bound() {
    let (passed, failed) = (data!({"result": true}), data!({"result": false}));
    let states = |minion: usize| {
        let result = if minion == 2999 { failed.value() } else { passed.value() };
        (format!("web{minion:04}"), Data::map((0..8).map(|state| (format!("a_|-{minion}-{state}_|-b_|-c"), result))))
    };
    let summary = summary_of(0, (0..3000).map(states));
    assert!(serde_json::to_vec(&summary).unwrap().len() < 2 << 20);
    assert!(summary.states.iter().any(|state| state.id == "2999-0" && state.failing.contains(2999)));
}

/// How long db03's one cause has lasted, where `nginx` now fails with this comment.
fn age(comment: &str, earlier: &[Summary]) -> Option<FailureAge> {
    let value = data!({"pkg_|-nginx_|-nginx_|-installed": {"result": false, "comment": comment, "changes": {}}});
    let job =
        Job { jid: Some(Jid::new("20270301000000000000")), call: Some(Call::new("state.apply")), ..Job::default() };
    let run = Run::from_record(&JobRecord { job, returns: vec![Return::new(MinionId::new("db03"), value)] });
    compare(&Summary::of(&Snapshot::of(&run), &Default::default()).unwrap(), earlier).age(run.results.causes()[0])
}

#[test]
fn a_cause_is_not_new_because_an_earlier_summary_kept_no_causes() {
    let (earlier, _) = summaries::load(&sample("summaries-v1"));
    for comment in ["E: Unable to locate package nginx", "something of no known kind"] {
        assert_eq!(age(comment, &earlier), Some(FailureAge::FailingFor(2)));
    }
}

#[test]
fn a_state_that_fails_for_another_reason_has_a_new_cause() {
    let (earlier, problems) = summaries::load(&sample("summaries-v1-causes"));
    assert!(problems.is_empty(), "{problems:?}");
    assert_eq!(age("E: Unable to locate package nginx", &earlier), Some(FailureAge::FailingFor(2)));
    assert_eq!(age("No space left on device", &earlier), Some(FailureAge::New));
}

#[test]
fn a_summary_of_version_1_opens_and_compares() {
    let (earlier, problems) = summaries::load(&sample("summaries-v1"));
    assert!(problems.is_empty(), "{problems:?}");
    let current = summary_of(0, [("db03".into(), answer('.'))].into_iter());
    assert_eq!(compare(&current, &earlier).findings[0].to_string(), "nginx is fixed on db03");
}

#[test]
fn saving_replaces_the_same_run_and_drops_only_the_oldest() {
    let dir = tempdir().unwrap();
    summaries::save(dir.path(), &run(0, "F")).unwrap();
    summaries::save(dir.path(), &run(0, ".")).unwrap();
    assert_eq!(summaries::load(dir.path()).0, [run(0, ".")]);
    let file = |second| dir.path().join(format!("{}.json", run(second, ".").jid));
    for second in 1..summaries::MOST_KEPT {
        fs::copy(file(0), file(second)).unwrap();
    }
    summaries::save(dir.path(), &run(summaries::MOST_KEPT, ".")).unwrap();
    assert!(!file(0).exists() && file(1).exists());
}

#[test]
fn a_damaged_summary_is_reported_and_costs_no_other() {
    let dir = tempdir().unwrap();
    let damaged = dir.path().join(format!("{}.json", run(0, ".").jid));
    fs::write(&damaged, "{").unwrap();
    summaries::save(dir.path(), &run(1, ".")).unwrap();
    assert!(summaries::save(dir.path(), &run(0, ".")).is_err());
    let (loaded, problems) = summaries::load(dir.path());
    assert_eq!((loaded.len(), problems.len(), fs::read(damaged).unwrap()), (1, 1, b"{".to_vec()));
}
