use saltdeck::data;
use saltdeck::engine::Run;
use saltdeck::history::Comparison;
use saltdeck::salt::{Data, JobRecord, MinionId};

use super::{Past, at, job};

/// One state, `nginx`, that went as the letter says.
fn answer(letter: char) -> Data {
    let comment = match letter {
        'B' => "One or more requisite failed: a.b",
        'F' => "E: Unable to locate package nginx",
        'D' => "No space left on device",
        _ => "",
    };
    let changes = if letter == 'C' { data!({"a": 1}) } else { data!({}) };
    let duration = if letter == 'S' { 10_000 } else { 400 };
    let result = data!({"result": comment.is_empty(), "comment": comment, "changes": changes, "duration": duration});
    match letter {
        'R' => data!(["Rendering SLS 'base:web' failed"]),
        _ => Data::map([("pkg_|-nginx_|-nginx_|-installed", result.value())]),
    }
}

/// A word for each run, and in it a letter for each minion: `.` passed, Changed, Failed, full Disk, Blocked, Slow,
/// Render error, or `-` for not targeted.
fn runs(story: &str) -> Vec<JobRecord> {
    let mut records = Vec::new();
    for (minute, letters) in (0..).zip(story.split(' ')) {
        for (index, letter) in letters.chars().enumerate().filter(|(_, letter)| *letter != '-') {
            records.push(job(minute, &format!("web{index}"), "state.apply", Some(answer(letter))));
        }
    }
    records
}

fn compare_last(records: &[JobRecord]) -> Comparison {
    let jid = &records.last().unwrap().job.jid;
    let last = records.iter().filter(|record| record.job.jid == *jid);
    let returned = last.map(|record| (record.returns[0].minion.clone(), jid.as_ref().unwrap().time().unwrap()));
    Past::of(records).database.compare(&Vec::from_iter(returned)).unwrap()
}

fn findings(story: &str) -> Vec<String> {
    compare_last(&runs(story)).findings.iter().map(ToString::to_string).collect()
}

#[test]
fn each_kind_of_difference_is_named() {
    assert_eq!(findings("..F FF."), ["nginx is newly failing on 2 minions", "nginx is fixed on web2"]);
    assert_eq!(findings("F . F"), ["nginx is flapping between runs on web0"]);
    assert_eq!(findings("F . D"), ["nginx is newly failing on web0"]);
    assert_eq!(findings("C. CC CC"), ["nginx changes on every run on web0"]);
    assert_eq!(findings(".. SS"), ["nginx is much slower on 2 minions: 10.0 s, up from 400 ms"]);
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
    let story = [("state.apply test=True", '.'), ("state.apply nginx", '.'), ("state.apply", 'F')];
    let records = (0..).zip(story).map(|(minute, (line, letter))| job(minute, "m", line, Some(answer(letter))));
    assert_eq!(compare_last(&Vec::from_iter(records)), Comparison::default());
}

#[test]
fn a_cause_is_new_or_has_an_age() {
    let age = |story: &str| {
        let records = runs(story);
        let cause = Run::from_record(records.last().unwrap()).results.causes()[0].clone();
        let returned = [(MinionId::new("web0"), at(records.len() as i64 - 1))];
        Past::of(&records).database.onsets(std::slice::from_ref(&cause), &returned).unwrap()[&cause.key].runs
    };
    assert_eq!([". F", ". F F F", "F", "F F D"].map(age), [1, 3, 1, 1]);
}
