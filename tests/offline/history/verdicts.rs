use jiff::SignedDuration;
use proptest::prelude::*;
use saltdeck::data;
use saltdeck::export::suspects::{name, why};
use saltdeck::history::{FactSheet, MinionVerdict, Staleness};
use saltdeck::salt::{Data, Jid, JobRecord, MinionId};
use saltdeck::tree::{FactKind, Symptom, Trees};

use super::{DAY, Past, at, job, runs, scheduled, states};

#[test]
fn a_minion_stands_as_its_latest_result_for_each_state() {
    let table: [(&[&str], &str); 24] = [
        (&["w/a=F m/b=."], "Failed a"),
        (&["w/a=F m/b=.", "w/a=C m/b=."], "Ok"),
        // Another SLS hides nothing, even with a state of the same id.
        (&["w/a=F m/b=.", "m: m/b=."], "Failed a"),
        (&["w/a=F m/b=.", "other: other/a=."], "Failed a"),
        (&["w/a=F m/b=.", "w: w/a=."], "Ok"),
        // A state that has left the highstate, or its SLS, stops counting. One that was never in it does not.
        (&["w/a=F m/b=.", "m/b=."], "Ok"),
        (&["w/a=. m/b=.", "w: w/a=F", "m/b=."], "Ok"),
        (&["w/a=F m/b=.", "w: w/renamed=."], "Ok"),
        (&["w/a=F m/b=F", "w/a=F m/c=."], "Failed a"),
        (&["adhoc: adhoc/x=F", "m/b=."], "Failed x"),
        (&["w/a=F m/b=.", "exclude=w: m/b=."], "Failed a"),
        // With failhard, a run that ends on a failure says nothing of the states after it.
        (&["w/a=. m/b=F", "w/a=F", "w/a=F", "w: w/a=."], "Failed b"),
        (&["w/a=F m/b=F", "failhard=True: w/a=F", "w: w/a=."], "Failed b"),
        // A preview shows drift and clears no failure.
        (&["w/a=.", "test=True: w/a=W"], "Drifting a"),
        (&["w/a=.", "test=True: w/a=W", "w/a=C"], "Ok"),
        (&["w/a=.", "test=True: w/a=W", "test=True: w/a=."], "Ok"),
        (&["w/a=F", "test=True: w/a=."], "Failed a"),
        (&["w/a=F", "w/a=W"], "Failed a"),
        (&["w/a=F", "mock=True: w/a=."], "Failed a"),
        (&["w/a=.", "saltenv=qa test=True: w/a=F"], "Ok"),
        // A run that does not render is a failure, and keeps those before it.
        (&["w/a=F", "R"], "Failed (whole run) a"),
        (&["w/a=.", "R", "w: w/a=."], "Failed (whole run)"),
        (&["R", "w/a=."], "Ok"),
        (&["w: R", "w/a=. m/b=."], "Ok"),
    ];
    for (story, expected) in table {
        assert_eq!(Past::of(&runs(story)).verdict(), expected, "{story:?}");
    }
}

#[test]
fn a_refusal_is_no_result_and_a_mistyped_sls_counts_until_the_next_highstate() {
    let mut past = Past::of(&runs(&["w/a=."]));
    let busy = "The function \"state.apply\" is running as PID 7 and was started at 2026, Dec 25 with jid 1";
    past.record(&[job(1, "m", "state.apply", Some(data!([busy])))]);
    assert_eq!(past.verdict(), "Ok");
    past.record(&[job(2, "m", "state.apply ngnix", Some(data!(["No matching sls found for 'ngnix' in env 'base'"])))]);
    assert_eq!(past.verdict(), "Failed (whole run)");
    past.record(&[scheduled(3, "m", "w/a=.")]);
    assert_eq!(past.verdict(), "Ok");
}

#[test]
fn a_failure_outside_the_highstate_lapses_after_a_week() {
    let mut past = Past::of(&[runs(&["adhoc: adhoc/x=F"]).remove(0), scheduled(6 * DAY, "m", "w/a=.")]);
    assert_eq!(past.verdict(), "Failed x");
    past.record(&[scheduled(8 * DAY, "m", "w/a=.")]);
    assert_eq!(past.verdict(), "Ok");
}

#[test]
fn causes_are_grouped_across_jobs_and_dated() {
    let minion = |name: &str, first: i64, story: &str| -> Vec<JobRecord> {
        story.split(',').zip(0..).map(|(words, turn)| scheduled(first + 30 * turn, name, words)).collect()
    };
    let mut past = Past::of(
        &[
            minion("web1", 1, "w/a=. w/b=.,w/a=F w/b=B,w/a=F w/b=B,w/a=F w/b=B"),
            minion("web2", 2, "w/a=. w/b=.,w/a=. w/b=.,w/a=F w/b=B,w/a=F w/b=B"),
            minion("db1", 3, "d/c=D,d/c=.,d/c=D"),
            minion("db2", 4, "d/c=.,d/c=F,d/c=D,d/c=D"),
            minion("new1", 5, "R"),
        ]
        .concat(),
    );
    let status = past.status();
    let mut dated: Vec<_> = (status.causes.iter().map(|cause| (cause, &status.onsets[&cause.key])))
        .map(|(cause, it)| {
            (it.since, cause.minions.len(), cause.blocked.len(), it.runs, it.is_flapping, it.last_pass.is_some())
        })
        .collect();
    dated.sort();
    // On db2 the state failed earlier, but for another reason.
    assert_eq!(dated, [(at(5), 1, 0, 1, false, false), (at(31), 2, 1, 3, false, true), (at(63), 2, 0, 2, true, true)]);
    let rendering = status.causes.iter().find(|cause| cause.minions.contains("new1")).unwrap();
    let of_run = saltdeck::engine::Run::from_record(&scheduled(5, "new1", "R"));
    assert_eq!(
        (&rendering.summary, &rendering.location),
        (&of_run.results.causes()[0].summary, &of_run.results.causes()[0].location)
    );
}

#[test]
fn an_earlier_run_is_dated_as_of_its_own_time() {
    let story = runs(&["w/a=.", "w/a=F", "w/a=F", "w/a=.", "w/a=F"]);
    let run = saltdeck::engine::Run::from_record(&story[2]);
    let cause = run.results.causes()[0].clone();
    let onsets =
        Past::of(&story).database.onsets(std::slice::from_ref(&cause), &[(MinionId::new("m"), at(2))]).unwrap();
    let onset = &onsets[&cause.key];
    assert_eq!((onset.since, onset.runs, onset.last_pass), (at(1), 2, Some(at(0))));
}

#[test]
fn states_that_flap_always_change_or_have_become_slow_are_named() {
    let habits =
        |story: &[&str]| Vec::from_iter(Past::of(&runs(story)).status().habits.iter().map(ToString::to_string));
    assert_eq!(habits(&["w/a=F", "w/a=.", "w/a=F", "w/a=."]), ["a is flapping between runs on m"]);
    assert_eq!(habits(&["w/a=C", "w/a=C", "x: x/b=.", "w/a=C"]), ["a changes on every run on m"]);
    assert_eq!(habits(&["w/a=.", "w/a=S", "w/a=S"]), ["a is much slower on m: 9.0 s, up from 300 ms"]);
    for calm in [
        &["w/a=F", "w/a=F", "w/a=."][..],
        &["w/a=C", "w/a=C", "w/a=C", "w/a=."],
        &["w/a=S", "w/a=S"],
        &["w/a=.", "w/a=S", "w/a=."],
    ] {
        assert_eq!(habits(calm), [""; 0], "{calm:?}");
    }
}

#[test]
fn one_off_jobs_lose_their_habits_and_leave_those_of_the_highstate() {
    let mut story = vec!["w/a=C".to_owned(); 3];
    for number in 0..200 {
        story.extend(vec![format!("x{number}: x{number}/once{number}=C"); 3]);
    }
    let habits = Past::of(&runs(&Vec::from_iter(story.iter().map(String::as_str)))).status().habits;
    let has = |state: &str| habits.iter().any(|habit| habit.state == state);
    assert!(has("a") && has("once199") && !has("once0"), "{habits:?}");
}

#[test]
fn a_minion_is_silent_from_a_job_that_it_misses_until_it_is_heard() {
    let mut past =
        Past::of(&[scheduled(0, "m", "w/a=."), job(1, "m", "test.ping", None), job(2, "m", "test.ping", None)]);
    assert_eq!((past.verdict(), past.status().minions["m"].silent_since), ("NoResponse".to_owned(), Some(at(1))));
    past.record(&[job(3, "m", "test.ping", Some(Data::of(&true)))]);
    assert_eq!(past.verdict(), "Ok");
    past.record(&[job(4, "m", "state.apply", None)]);
    past.now = 4;
    assert_eq!(past.verdict(), "Ok", "the job has only just been sent");
    past.now = 5;
    assert_eq!(past.verdict(), "NoResponse");
}

#[test]
fn a_run_that_has_not_returned_is_in_doubt_unless_its_minion_says_that_it_goes_on() {
    let mut past = Past::of(&[scheduled(0, "m", "w/a=."), job(1, "m", "state.apply", None)]);
    let mut ping = job(1, "m", "test.ping", Some(Data::of(&true)));
    ping.job.jid = Some(Jid::at(at(1) + SignedDuration::from_secs(1)));
    past.record(&[ping]);
    past.now = 1;
    assert_eq!((past.verdict(), past.status().is_current), ("Ok".to_owned(), false));
    past.now = 2;
    assert_eq!(past.status().minions["m"].staleness, Some(Staleness::RunLost(at(1))));
    past.record(&[job(2, "m", &format!("saltutil.find_job {}", Jid::at(at(1))), Some(data!({"pid": 7})))]);
    past.now = 2;
    assert_eq!((past.verdict(), past.status().is_current), ("Ok".to_owned(), true));
    past.record(&[job(4, "m", "state.apply other", Some(states("other/b=.")))]);
    assert_eq!(past.verdict(), "Stale");
    past.record(&[scheduled(5, "m", "w/a=.")]);
    assert_eq!(past.verdict(), "Ok");
}

#[test]
fn a_highstate_that_failed_hard_is_not_made_whole_by_fixing_that_state_alone() {
    let mut past = Past::of(&runs(&["w/a=. m/b=.", "w/a=F", "w: w/a=."]));
    assert_eq!(past.status().minions["m"].staleness, Some(Staleness::RunCutShort(at(1))));
    assert_eq!(Past::of(&runs(&["w/a=. m/b=.", "w/a=. m/b=F", "m: m/b=."])).verdict(), "Ok");
}

#[test]
fn intended_changes_and_different_faults_are_no_habits() {
    let habits = |records: &[JobRecord]| Past::of(records).status().habits.len();
    assert_eq!(habits(&runs(&["w/a=F", "w/a=.", "w/a=D", "w/a=."])), 0);
    // Each new config restarts the service in the same way.
    let edit = |minute: i64| {
        let config = data!({"result": true, "changes": {"diff": format!("+workers = {minute}")}, "__run_num__": 0});
        let restart = data!({"result": true, "changes": {"app": true}, "__run_num__": 1});
        let value =
            [("file_|-conf_|-/etc/app_|-managed", config.value()), ("service_|-app_|-app_|-running", restart.value())];
        job(minute, "m", "state.apply", Some(Data::map(value)))
    };
    assert_eq!(habits(&Vec::from_iter((0..5).map(edit))), 0);
    // So many in a row are no longer somebody's edits, as with a template that holds the time.
    assert_eq!(habits(&Vec::from_iter((0..10).map(edit))), 2);
}

#[test]
fn a_minion_that_failed_and_then_died_is_failing_and_silent() {
    let status = Past::of(&[scheduled(0, "m", "w/a=F"), job(1, "m", "test.ping", None)]).status();
    assert_eq!([MinionVerdict::Failed, MinionVerdict::NoResponse].map(|word| status.tally().of(word)), [1, 1]);
}

#[test]
fn what_is_old_or_was_not_seen_is_never_good() {
    let staleness = |past: &mut Past, now: i64| {
        past.now = now;
        past.status().minions["m"].staleness
    };
    assert_eq!(
        staleness(&mut Past::of(&[job(0, "m", "test.ping", Some(Data::of(&true)))]), 1),
        Some(Staleness::NeverRan)
    );
    let mut past = Past::of(&runs(&["w/a=."]));
    assert_eq!((staleness(&mut past, DAY), staleness(&mut past, DAY + 1)), (None, Some(Staleness::LastRun(at(0)))));
    past.record(&[job(DAY, "m", "state.apply x", Some(states("x/b=.")))]);
    assert_eq!(staleness(&mut past, DAY + 1), Some(Staleness::LastHighstate(at(0))));

    let mut past = Past::of(&[scheduled(0, "m", "w/a=."), scheduled(30, "m", "w/a=.")]);
    assert_eq!(
        (staleness(&mut past, 120), staleness(&mut past, 121)),
        (None, Some(Staleness::ScheduleStopped(at(30))))
    );

    let mut past = Past::of(&runs(&["w/a=."]));
    [at(0)..at(5), at(100)..at(150), at(140)..at(200)].into_iter().for_each(|it| past.database.cover(it).unwrap());
    assert_eq!(staleness(&mut past, 200), Some(Staleness::Unseen(at(5))));
    assert_eq!(past.status().gaps, [at(5)..at(100)]);
    past.record(&[scheduled(150, "m", "w/a=.")]);
    assert_eq!(past.verdict(), "Ok");
}

#[test]
fn a_key_that_changed_on_the_failing_minions_alone_is_a_suspect() {
    let (mut past, fleet) = (Past::new(), ["web1", "web2", "web3", "web4"]);
    for (minute, is_late) in [(0, false), (30, true)] {
        for (minion, is_hit) in fleet.into_iter().zip([is_late, is_late, false, false]) {
            let grains = data!({"kernel": if is_hit { "6.2" } else { "6.1" }, "pid": minute, "patch": minute});
            let pillar =
                data!({"app": {"motto": if is_hit { "new-pillar-value" } else { "old-pillar-value" }, "n": 1}});
            let sheet = |(kind, facts)| FactSheet { minion: MinionId::new(minion), kind, time: at(minute), facts };
            let sheets = [(FactKind::Grain, grains), (FactKind::Pillar, pillar)].map(sheet);
            past.database.record_facts(&sheets, &past.masker).unwrap();
            past.record(&[scheduled(minute + 1, minion, if is_hit { "w/a=F" } else { "w/a=." })]);
        }
    }
    let status = past.status();
    let trail = status.onsets[&status.causes[0].key].trail.clone().unwrap();
    // With the trees out of reach, nothing tells what the state reads.
    let symptom = Symptom { state: trail.state, span: trail.span, keys: trail.keys, ..Symptom::default() };
    let named = Trees::default().past("base").suspects(&symptom).ranked.into_iter();
    assert_eq!(
        Vec::from_iter(named.map(|it| format!("{} {}", name(&it, at(0)), why(&it)))),
        [
            "grain kernel went from 6.1 to 6.2 on 2 of 2 failing, and on 0 of 2 others",
            "pillar app:motto changed on 2 of 2 failing, and on 0 of 2 others",
        ]
    );
    assert!(past.holds("app:motto") && !past.holds("pillar-value"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn the_order_of_arrival_and_repeats_leave_no_trace(
        (story, order) in prop::collection::vec("(|w: |test=True: )w/a=[.CFD] w/[bc]=[.CFB]|R", 1..10)
            .prop_flat_map(|story| (Just(story.clone()), Just(Vec::from_iter(0..story.len())).prop_shuffle()))
    ) {
        let records = runs(&Vec::from_iter(story.iter().map(String::as_str)));
        let mut shuffled = Past::new();
        for &at in order.iter().chain(&order) {
            shuffled.record(&records[at..=at]);
        }
        let all = |past: &mut Past| {
            let status = past.status();
            let onsets = Vec::from_iter(status.causes.iter().map(|cause| (&cause.summary, status.onsets.get(&cause.key))));
            format!("{} {onsets:?} {}", past.verdict(), past.entries("").len())
        };
        prop_assert_eq!(all(&mut shuffled), all(&mut Past::of(&records)));
    }
}
