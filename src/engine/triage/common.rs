//! What the minions of one cause have in common, and the others lack.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::engine::results::{Cause, Results};
use crate::salt::members::{MemberSet, Membership};
use crate::salt::{Grains, MinionId, Value};

/// Candidates come from this many minions of each side, and only the promising ones are counted on all.
const SAMPLE: usize = 48;
const GRAIN_DEPTH: usize = 3;
const LEAST_FAILING_SHARE: f64 = 0.8;
const LEAST_GAP: f64 = 0.6;
/// The significance level, for all the grains that were tried taken together.
const MOST_CHANCE: f64 = 0.005;
const MOST_COUNTED: usize = 32;
const MOST_FINDINGS: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SharedGrain {
    /// A path such as `os` or `selinux:enforced`.
    pub grain: String,
    pub value: String,
    pub failing_with: usize,
    pub failing: usize,
    pub passing_with: usize,
    pub passing: usize,
}

impl SharedGrain {
    /// The member that has every failing minion and few of the others. There are few members to try, so this needs no
    /// test against chance, and its counts speak for themselves.
    pub fn of_master(membership: &Membership, failing: &BTreeSet<MinionId>, passing: &[&MinionId]) -> Option<Self> {
        if failing.len() < 2 || passing.is_empty() {
            return None;
        }
        let of_all = failing.iter().map(|minion| membership.holders(minion)).reduce(MemberSet::among)?;
        let finding = |member: usize| Self {
            grain: "master".to_owned(),
            value: membership.members()[member].clone(),
            failing_with: failing.len(),
            failing: failing.len(),
            passing_with: passing.iter().filter(|minion| membership.holders(minion).contains(member)).count(),
            passing: passing.len(),
        };
        of_all.iter().map(finding).min_by_key(|it| it.passing_with).filter(|it| it.gap() >= LEAST_GAP)
    }

    fn gap(&self) -> f64 {
        self.failing_with as f64 / self.failing as f64 - self.passing_with as f64 / self.passing as f64
    }

    /// Fisher's exact test: how likely so many of the failing are to have the value if failures strike at random.
    fn chance(&self) -> f64 {
        let ln_choose = |n: usize, k: usize| (0..k).map(|i| ((n - i) as f64 / (k - i) as f64).ln()).sum::<f64>();
        let all = self.failing + self.passing;
        let with = self.failing_with + self.passing_with;
        let mut hits = self.failing_with;
        let mut misses = self.failing - self.failing_with;
        let mut term = (ln_choose(with, hits) + ln_choose(all - with, misses) - ln_choose(all, self.failing)).exp();
        let mut sum = term;
        while misses > 0 && hits < with {
            term *= ((with - hits) * misses) as f64 / ((hits + 1) * (all - with - misses + 1)) as f64;
            sum += term;
            hits += 1;
            misses -= 1;
        }
        sum
    }
}

/// The grain values that separate the two sides, the sharpest first. Often there are none.
pub fn in_common(failing: &[&Grains], passing: &[&Grains]) -> Vec<SharedGrain> {
    let failing = known(failing);
    let passing = known(passing);
    if failing.len() < 2 || passing.len() < 2 {
        return Vec::new();
    }
    let some_failing = sample(&failing);
    let some_passing = sample(&passing);
    let mut seen: HashMap<String, HashMap<Cow<str>, [usize; 2]>> = HashMap::default();
    for (side, minions) in [&some_failing, &some_passing].into_iter().enumerate() {
        for grains in minions {
            each_value(&mut String::new(), grains.all(), GRAIN_DEPTH, &mut |grain, value| {
                let values = match seen.get_mut(grain) {
                    Some(values) => values,
                    None => seen.entry(grain.to_owned()).or_default(),
                };
                values.entry(value.text()).or_default()[side] += 1;
            });
        }
    }
    // A value that one minion has, or all have, could not have been a finding.
    let could_separate =
        |counts: &&[usize; 2]| (2..some_failing.len() + some_passing.len()).contains(&(counts[0] + counts[1]));
    let tried = seen.values().flat_map(HashMap::values).filter(could_separate).count() as f64;

    let mut findings = Vec::new();
    for (grain, values) in &seen {
        for (value, &[failing_with, passing_with]) in values.iter().filter(|(_, counts)| counts[0] > 1) {
            let grain = grain.clone();
            let value = value.to_string();
            let failing = some_failing.len();
            let passing = some_passing.len();
            findings.push(SharedGrain { grain, value, failing_with, failing, passing_with, passing });
        }
    }
    findings.retain(|finding| finding.gap() >= LEAST_GAP * 0.7);
    findings.sort_unstable_by(|left, right| (&left.grain, &left.value).cmp(&(&right.grain, &right.value)));
    rank(&mut findings);
    findings.truncate(MOST_COUNTED);
    for (finding, with) in counted(&mut findings, &failing) {
        finding.failing_with = with;
        finding.failing = failing.len();
    }
    findings.retain(|finding| finding.failing_with as f64 >= LEAST_FAILING_SHARE * finding.failing as f64);
    for (finding, with) in counted(&mut findings, &passing) {
        finding.passing_with = with;
        finding.passing = passing.len();
    }
    findings.retain(|finding| {
        // The sample misses most rare values, and a fleet has room for this many that are as rare as this one.
        let as_rare = (failing.len() + passing.len()) as f64 / (finding.failing_with + finding.passing_with) as f64;
        finding.gap() >= LEAST_GAP && finding.chance() * tried * as_rare <= MOST_CHANCE
    });
    rank(&mut findings);
    // `saltversioninfo` adds nothing to `saltversion`.
    findings.dedup_by(|later, earlier| later.grain.starts_with(&earlier.grain));
    findings.truncate(MOST_FINDINGS);
    findings
}

fn rank(findings: &mut [SharedGrain]) {
    findings.sort_by(|left, right| right.gap().total_cmp(&left.gap()));
}

/// A minion with no cached grains is no evidence either way.
fn known<'a>(minions: &[&'a Grains]) -> Vec<&'a Grains> {
    minions.iter().copied().filter(|grains| grains.all().is_truthy()).collect()
}

/// Seeded, since every n-th minion may well be of one kind.
fn sample<'a>(minions: &[&'a Grains]) -> Vec<&'a Grains> {
    fastrand::Rng::with_seed(0).choose_multiple(minions.iter().copied(), SAMPLE)
}

fn each_value<'a>(path: &mut String, value: Value<'a>, depth: usize, visit: &mut impl FnMut(&str, Value<'a>)) {
    if value.is_list() {
        // Numbers in a list are parts of a version, which mean nothing alone.
        for item in value.items().filter(|item| item.raw_text().is_some()) {
            visit(path, item);
        }
    } else if !value.is_map() {
        visit(path, value);
    } else if depth > 0 {
        let parent = path.len();
        for (key, inner) in value.entries() {
            path.extend([if parent == 0 { "" } else { ":" }, &key.text()]);
            each_value(path, inner, depth - 1, visit);
            path.truncate(parent);
        }
    }
}

/// Each finding, with how many of `minions` have its value.
fn counted<'a>(
    findings: &'a mut [SharedGrain],
    minions: &[&Grains],
) -> impl Iterator<Item = (&'a mut SharedGrain, usize)> + use<'a> {
    // A fleet has few distinct values of a grain, and one such as `cpu_flags` is long to search.
    let mut by_grain: HashMap<&str, HashMap<Value, usize>> =
        findings.iter().map(|finding| (finding.grain.as_str(), HashMap::default())).collect();
    for grains in minions {
        for (grain, values) in &mut by_grain {
            if let Some(value) = grains.at(grain) {
                *values.entry(value).or_default() += 1;
            }
        }
    }
    let count = |finding: &SharedGrain| {
        let is_it = |value: Value| !value.is_map() && !value.is_list() && value.text() == finding.value;
        let values = by_grain.get(finding.grain.as_str()).into_iter().flatten();
        values.filter(|(value, _)| is_it(**value) || value.items().any(is_it)).map(|(_, minions)| minions).sum()
    };
    let counts: Vec<usize> = findings.iter().map(count).collect();
    findings.iter_mut().zip(counts)
}

/// A `salt://` file that the master served to some minions and not to others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissedSource {
    pub source: String,
    pub missed: usize,
    pub served: usize,
}

/// Blames the master's file server where a state missed a `salt://` file on some minions and succeeded on others.
pub fn file_server_suspect(results: &Results, cause: &Cause) -> Option<MissedSource> {
    // A file that is named after the minion is a different file on each.
    let source = cause.missing_source.as_ref().filter(|source| !source.contains("<id>"))?;
    let failed = results.states(cause.minions.first()?).find(|state| cause.states.contains(state.id))?;
    let was_served = |minion: &str| {
        results.rows(minion).iter().any(|&row| {
            results.shared.texts.get(results.shared.declaration(row).id) == failed.id && {
                let state = results.shared.state(minion, row);
                let comment = state.comment.get();
                let skipped = comment.starts_with("State was not run") || comment.contains("condition is");
                state.function == failed.function && !state.outcome.is_failure() && !skipped
            }
        })
    };
    let served = results.minions().filter(|minion| !cause.minions.contains(*minion) && was_served(minion)).count();
    (served > 0).then(|| MissedSource { source: source.clone(), missed: cause.minions.len(), served })
}
