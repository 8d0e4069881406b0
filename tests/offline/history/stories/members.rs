//! The history of several masters, from their job caches. No master runs, so results are compared and not verdicts.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use saltdeck::data;
use saltdeck::history::{FleetStatus, HistoryEntry, MinionVerdict};
use saltdeck::master::Roster;
use saltdeck::salt::{Data, Jid};
use saltdeck::session::{MemberSources, Source};
use saltdeck::store::config::Config;

use super::cache::Cache;
use super::model::Outcome;
use super::{HOUR, SCOPES, call_of, returned, seconds};
use crate::history::at;

struct Pair {
    masters: [Cache; 2],
    config: Config,
}

impl Pair {
    fn new() -> Self {
        Self { masters: [Cache::new(&["web"]), Cache::new(&["web"])], config: Config::default() }
    }

    fn look(&self, now: Timestamp) -> (FleetStatus, Vec<HistoryEntry>) {
        self.look_at(&[0, 1], now)
    }

    fn look_at(&self, members: &[usize], now: Timestamp) -> (FleetStatus, Vec<HistoryEntry>) {
        let home = &self.masters[0];
        let paths =
            saltdeck::store::Paths { state_dir: home.dir().join("state"), ..saltdeck::store::Paths::find().unwrap() };
        let sources = MemberSources {
            name: "pair".to_owned(),
            members: members.iter().map(|&at| (["a", "b"][at].to_owned(), self.masters[at].source())).collect(),
            chosen: (0..members.len()).collect(),
            dir: paths.master_dir(&MemberSources::identity("pair")),
        };
        home.look(Source::Members(sources), self.config.clone(), now)
    }

    fn look_alone(&self, member: usize, now: Timestamp) -> FleetStatus {
        self.masters[0].look(self.masters[member].source(), self.config.clone(), now).0
    }
}

fn publish(cache: &Cache, scope: &str, value: &Data, time: Timestamp) {
    let (function, words) = call_of(scope, false);
    let folder = cache.add_job(&Jid::at(time), &data!({"fun": function, "arg": words, "tgt": "web"}), "web", time);
    cache.add_return(&folder, "web", value, time);
}

fn schedule(cache: &Cache, scope: &str, value: &Data, time: Timestamp) {
    let (function, words) = call_of(scope, false);
    let load = data!({"fun": function, "arg": words, "id": "web", "tgt": "web", "schedule": "s"});
    cache.add_return(&cache.add_job(&Jid::at(time), &load, "web", time), "web", value, time);
}

fn highstate(outcome: Outcome) -> Data {
    returned(&[("a", outcome), ("b", Outcome::Passed)])
}

/// Each cause's minions and states, with the second at which it began.
fn failures(status: &FleetStatus) -> Vec<String> {
    let line = |cause: &saltdeck::engine::results::Cause| {
        let since = status.onsets[&cause.key].since.duration_since(at(0)).as_secs();
        format!(
            "{:?} {:?} since {since}",
            Vec::from_iter(cause.minions.iter().map(|id| &**id)),
            Vec::from_iter(cause.states.iter())
        )
    };
    status.causes.iter().map(line).collect()
}

fn time(second: i64) -> Timestamp {
    at(0) + seconds(second)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(29), failure_persistence: None, ..ProptestConfig::default() })]

    /// A run goes through the first master, through the second, or is scheduled and reaches both. Some reach their job
    /// cache only after later ones have been read.
    #[test]
    fn a_pair_has_the_history_that_one_master_would_have(
        story in prop::collection::vec((0..3usize, 0..SCOPES.len(), prop::collection::vec(prop::bool::weighted(0.3), 3), 0..6u8), 1..16),
    ) {
        let (pair, single) = (Pair::new(), Cache::new(&["web"]));
        let compare = |now: Timestamp| {
            let ((merged, entries), (expected, its_entries)) = (pair.look(now), single.look(single.source(), Config::default(), now));
            assert_eq!(failures(&merged), failures(&expected));
            assert_eq!((merged.minions["web"].counts, entries.len()), (expected.minions["web"].counts, its_entries.len()));
        };
        let write = |way: usize, scope: &str, value: &Data, now: Timestamp| {
            if way == 2 {
                schedule(&single, scope, value, now);
                schedule(&pair.masters[0], scope, value, now);
                schedule(&pair.masters[1], scope, value, now + Duration::from_millis(40));
            } else {
                publish(&single, scope, value, now);
                publish(&pair.masters[way], scope, value, now);
            }
        };
        let mut late = Vec::new();
        for (step, (way, scope, fails, luck)) in story.iter().enumerate() {
            let (scope, states) = SCOPES[*scope];
            let outcomes = fails.iter().map(|fails| if *fails { Outcome::Failed } else { Outcome::Passed });
            let value = returned(&Vec::from_iter(states.iter().copied().zip(outcomes)));
            let now = time(10 * step as i64);
            match luck {
                0 => late.push((*way, scope, value, now)),
                _ => write(*way, scope, &value, now),
            }
            if *luck > 3 {
                compare(now + seconds(5));
            }
        }
        for (way, scope, value, now) in &late {
            write(*way, scope, value, *now);
        }
        compare(time(200));
    }
}

#[test]
fn a_minion_whose_masters_are_all_away_is_unknown_and_a_failure_stays_one() {
    let pair = Pair::new();
    publish(&pair.masters[0], "highstate", &highstate(Outcome::Passed), time(0));
    let (status, _) = pair.look(time(5));
    assert_eq!((status.minions["web"].condition, status.is_current), (MinionVerdict::Unknown, false));
    publish(&pair.masters[1], "highstate", &highstate(Outcome::Failed), time(10));
    assert_eq!(pair.look(time(15)).0.minions["web"].condition, MinionVerdict::Failed);
}

#[test]
fn a_machine_that_takes_an_id_on_one_master_takes_none_of_the_others_results() {
    let pair = Pair::new();
    publish(&pair.masters[0], "highstate", &highstate(Outcome::Failed), time(0));
    publish(&pair.masters[1], "highstate", &highstate(Outcome::Passed), time(10));
    assert!(failures(&pair.look(time(15)).0).is_empty());
    let key = pair.masters[1].dir().join("pki/minions/web");
    fs::write(&key, "another key").unwrap();
    assert_eq!(failures(&pair.look(time(20)).0), [r#"["web@a"] ["a"] since 0"#]);
    fs::write(&key, "key\r\n").unwrap();
    assert!(failures(&pair.look(time(25)).0).is_empty());
    assert_eq!(failures(&pair.look_at(&[0], time(30)).0), [r#"["web"] ["a"] since 0"#]);
}

#[test]
fn what_a_members_history_holds_counts_after_its_job_cache_and_its_runs_are_gone() {
    let mut pair = Pair::new();
    pair.config.history.keep = Duration::from_hours(48);
    let first = &pair.masters[0];
    publish(first, "x", &returned(&[("x", Outcome::Failed)]), time(0));
    publish(first, "x", &returned(&[("x", Outcome::Failed)]), time(60));
    for half_day in 1..10 {
        let now = time(half_day * 12 * HOUR);
        publish(first, "highstate", &highstate(Outcome::Passed), now);
        pair.look_alone(0, now + seconds(5));
    }
    first.wipe();
    let now = time(109 * HOUR);
    assert!(first.look(first.source(), pair.config.clone(), now).1.is_empty(), "the failing runs are pruned");
    assert_eq!(failures(&pair.look(now).0), [r#"["web"] ["x"] since 0"#]);
    publish(&pair.masters[1], "x", &returned(&[("x", Outcome::Passed)]), now + seconds(10));
    assert!(failures(&pair.look(now + seconds(20)).0).is_empty());
}

#[test]
fn states_whose_names_mask_alike_stay_apart_and_keep_their_dates() {
    let pair = Pair::new();
    let run = |results: [bool; 2]| {
        let mut states = Vec::new();
        for (number, (password, result)) in ["Kestrel771", "Osprey552"].iter().zip(results).enumerate() {
            let name = format!("login --password={password}");
            let fields = data!({
                "__id__": "login", "__sls__": "w", "__run_num__": number, "name": name, "result": result,
                "comment": "said", "changes": {},
            });
            states.push((format!("cmd_|-login_|-{name}_|-run"), fields));
        }
        Data::map(states.iter().map(|(key, fields)| (key, fields.value())))
    };
    publish(&pair.masters[0], "w", &run([false, true]), time(0));
    publish(&pair.masters[1], "w", &run([false, true]), time(10));
    let (status, entries) = pair.look(time(15));
    assert!(entries.iter().all(|entry| entry.state.name == "login --password=********"), "{entries:?}");
    assert_eq!(failures(&status), [r#"["web"] ["login"] since 0"#]);
    assert_eq!((status.minions["web"].counts.failed, status.minions["web"].counts.succeeded), (1, 1));
}

#[test]
fn version_1_of_the_members_minions_opens_whole() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("members.json"), include_str!("../../../stored/members-v1.json")).unwrap();
    let west = &Roster::load(dir.path()).members["west"];
    assert_eq!((&*west.identity, west.minions.len()), ("salt-west-5b0c2d9e41aa", 2));
    assert_eq!((west.minions["db01"].is_some(), west.minions["web01"].is_some()), (false, true));
}
