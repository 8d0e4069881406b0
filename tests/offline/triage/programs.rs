//! Failures of real programs under real Salt states, mixed into incidents. See `tests/faults/README.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::RegexBuilder;
use saltdeck::engine::results::Cause;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{answer, recorded};

const INCIDENTS: u64 = 240;
const HEALTHY: &str = "web04";

/// One state that failed because of one fault.
#[derive(Deserialize)]
struct Failure {
    fault: String,
    subject: String,
    program: String,
    says: Vec<String>,
    function: String,
    name: String,
    said: Vec<Said>,
}

#[derive(Deserialize)]
struct Said {
    minions: Vec<String>,
    comment: Option<String>,
    #[serde(flatten)]
    changes: Map<String, Value>,
}

impl Failure {
    fn is_of(&self, other: &Self) -> bool {
        self.fault == other.fault && self.subject == other.subject
    }

    fn text(&self) -> String {
        let said = &self.said[0];
        let streams = said.changes.values().filter_map(Value::as_str);
        said.comment.as_deref().into_iter().chain(streams).collect::<Vec<_>>().join("\n")
    }

    /// Nobody could tell a failure that does not show its subject from the same failure with another.
    fn shows_subject(&self) -> bool {
        self.name.contains(&self.subject) || self.text().contains(&self.subject)
    }
}

fn load(name: &str) -> Vec<Failure> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults/programs").join(name);
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn matches(pattern: &str, text: &str) -> bool {
    RegexBuilder::new(pattern).case_insensitive(true).build().unwrap().is_match(text)
}

/// One to three faults, each met by one to three states. The first state of each is from `leading`. Every third
/// incident has two faults that differ only in their subject.
fn mix<'a>(seed: u64, leading: &'a [Failure], others: &'a [Failure]) -> Vec<Vec<&'a Failure>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let kinds: BTreeSet<&str> = leading.iter().map(|failure| failure.fault.as_str()).collect();
    let mut faults: Vec<Vec<&Failure>> = Vec::new();
    let wants_twins = seed.is_multiple_of(3);
    let count = random.usize(1 + usize::from(wants_twins)..=3);
    while faults.len() < count {
        // Half are drawn by fault and half by failure, so that both rare faults and those of many programs come up.
        let by_fault = random.choice(&kinds).unwrap();
        let mut kind = if random.bool() { *by_fault } else { &random.choice(leading).unwrap().fault };
        let is_twin = wants_twins && faults.len() == 1;
        if is_twin {
            kind = &faults[0][0].fault;
        }
        let is_paired = wants_twins && faults.len() < 2;
        let is_new = |it: &Failure| {
            faults.iter().all(|fault| fault[0].subject != it.subject && (is_twin || fault[0].fault != it.fault))
        };
        let is_fit = |it: &&Failure| it.fault == kind && is_new(it) && (!is_paired || it.shows_subject());
        let fit: Vec<&Failure> = leading.iter().filter(is_fit).collect();
        let Some(first) = random.choice(fit) else {
            if is_twin {
                faults.clear();
            }
            continue;
        };
        let all = leading.iter().chain(others).filter(is_fit);
        let mut fellows: Vec<&Failure> = all.filter(|it| it.is_of(first) && !std::ptr::eq(*it, first)).collect();
        random.shuffle(&mut fellows);
        fellows.truncate(random.usize(..3));
        fellows.insert(0, first);
        faults.push(fellows);
    }
    faults
}

/// Each minion's return. The state `f1-0` is the first of the second fault.
fn returns(seed: u64, faults: &[Vec<&Failure>]) -> BTreeMap<String, Map<String, Value>> {
    let mut random = fastrand::Rng::with_seed(!seed);
    let mut returns: BTreeMap<String, Map<String, Value>> = BTreeMap::new();
    for (number, fault) in faults.iter().enumerate() {
        let spared = random.choice(["", "", "web01", "web02"]).unwrap();
        for (place, failure) in fault.iter().enumerate() {
            let (id, name) = (format!("f{number}-{place}"), &failure.name);
            let (module, function) = failure.function.split_once('.').unwrap();
            for said in &failure.said {
                for minion in said.minions.iter().filter(|minion| *minion != spared) {
                    let states = returns.entry(minion.clone()).or_default();
                    let comment = said.comment.clone().unwrap_or_else(|| format!("Command \"{name}\" run"));
                    let result = json!({
                        "__id__": id, "__sls__": "shop", "__run_num__": states.len(), "name": name,
                        "result": minion == HEALTHY, "comment": comment, "changes": said.changes,
                    });
                    states.insert(format!("{module}_|-{id}_|-{name}_|-{function}"), result);
                }
            }
        }
    }
    returns
}

fn faults_in(cause: &Cause) -> BTreeSet<usize> {
    cause.states.iter().map(|id| id[1..2].parse().unwrap()).collect()
}

/// How many incidents there are of each outcome.
#[derive(Debug, Default, PartialEq)]
struct Score {
    /// Each fault is exactly one cause, whose summary explains it.
    wholly_right: usize,
    two_fixes_under_one_cause: usize,
    split: usize,
    /// Of those that are split, the ones whose parts are all related to another part.
    split_and_related: usize,
    unexplained: usize,
}

fn score(leading: &[Failure], others: &[Failure]) -> (Score, String) {
    let mut score = Score::default();
    let mut misses = String::new();
    for seed in 0..INCIDENTS {
        let faults = mix(seed, leading, others);
        let results =
            recorded(returns(seed, &faults).into_iter().map(|(minion, states)| answer(&minion, &states.into())));
        let causes = results.causes();
        let is_merged = causes.iter().any(|cause| faults_in(cause).len() > 1);
        let mut is_split = false;
        let mut is_related = true;
        let mut is_unexplained = false;
        for (number, fault) in faults.iter().enumerate() {
            let own: Vec<&Cause> = causes.iter().copied().filter(|cause| faults_in(cause).contains(&number)).collect();
            let names_another =
                |cause: &&Cause| cause.related.iter().any(|it| own.iter().any(|part| part.key == it.key));
            // A label was written before the program ran, and counts only if the program prints such words at all.
            let mut labels = fault[0].says.iter().filter(|label| fault.iter().any(|it| matches(label, &it.text())));
            let is_explained = labels.all(|label| own.iter().any(|cause| matches(label, &cause.summary)));
            is_split |= own.len() > 1;
            is_related &= own.len() == 1 || own.iter().all(names_another);
            is_unexplained |= !is_explained;
            if own.len() > 1 || !is_explained || own.iter().any(|cause| faults_in(cause).len() > 1) {
                let summaries: Vec<&String> = own.iter().map(|cause| &cause.summary).collect();
                misses +=
                    &format!("{seed} {} {}, merged {is_merged}: {summaries:?}\n", fault[0].fault, fault[0].subject);
            }
        }
        score.wholly_right += usize::from(!is_merged && !is_split && !is_unexplained);
        score.two_fixes_under_one_cause += usize::from(is_merged);
        score.split += usize::from(is_split);
        score.split_and_related += usize::from(is_split && is_related);
        score.unexplained += usize::from(is_unexplained);
    }
    (score, misses)
}

#[test]
fn incidents_of_the_programs_in_view_have_the_score_that_the_manual_gives() {
    let (score, misses) = score(&load("in-view.jsonl"), &[]);
    let expected =
        Score { wholly_right: 206, two_fixes_under_one_cause: 0, split: 27, split_and_related: 9, unexplained: 7 };
    assert_eq!(score, expected, "{misses}");
}

/// The incidents draw only some of these pairs.
#[test]
fn no_program_in_view_has_one_cause_for_one_fault_with_two_subjects() {
    let all = load("in-view.jsonl");
    let mut twins: BTreeMap<(&str, &str), Vec<&Failure>> = BTreeMap::new();
    for failure in all.iter().filter(|failure| failure.shows_subject()) {
        twins.entry((&failure.fault, &failure.program)).or_default().push(failure);
    }
    twins.retain(|_, failures| {
        let (ours, theirs): (Vec<&Failure>, _) = failures.iter().partition(|it| it.is_of(failures[0]));
        let answers = returns(0, &[ours, theirs]).into_iter().map(|(minion, states)| answer(&minion, &states.into()));
        recorded(answers).causes().iter().any(|cause| faults_in(cause).len() > 1)
    });
    // chronyd names the same line of the same file, and gpgv first complains of a key ring that both lack.
    assert_eq!(Vec::from_iter(twins.into_keys()), [("chrony-directive", "chronyd"), ("signature-damaged", "gpgv")]);
}

/// It does not print the misses, so that a change can be scored by someone who has not read these programs' words.
#[test]
fn incidents_of_the_programs_set_aside_have_the_score_that_the_manual_gives() {
    let (score, _) = score(&load("set-aside.jsonl"), &load("in-view.jsonl"));
    let expected =
        Score { wholly_right: 190, two_fixes_under_one_cause: 0, split: 48, split_and_related: 11, unexplained: 2 };
    assert_eq!(score, expected);
}
