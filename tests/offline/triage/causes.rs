//! Which failures are one cause, and which changes one group.

use saltdeck::engine::results::{Expect, Results};
use saltdeck::engine::triage::file_server_suspect;
use serde_json::{Value, json};

use super::{answer, changed, failed, passed, recorded, states};

fn summaries(first: &str, second: &str) -> Vec<String> {
    let results = recorded(
        [("web01.example.net", first), ("web02.example.net", second)]
            .map(|(minion, comment)| answer(minion, &states(&[failed("a", comment)]))),
    );
    results.causes().iter().map(|cause| cause.summary.clone()).collect()
}

fn groups(first: Value, second: Value) -> usize {
    recorded(
        [("web01", first), ("web02", second)]
            .map(|(minion, changes)| answer(minion, &states(&[changed("a", changes)]))),
    )
    .groups()
    .len()
}

#[test]
fn what_varies_by_minion_does_not_split_a_cause() {
    for (first, second, summary) in [
        ("no cert for web01.example.net", "no cert for web02.example.net", "no cert for <id>"),
        ("no /etc/web01.conf", "no /etc/web02.conf", "no /etc/<id>.conf"),
        ("cannot bind 10.0.0.1:80", "cannot bind 10.0.7.22:80", "cannot bind <address>:80"),
        ("client 10.0.0.1:32768", "client 10.0.7.22:60999", "client <address>"),
        ("client 10.0.0.1:32790", "client 10.0.7.22:32856", "client <address>"),
        ("cannot bind fe80::1c:2", "cannot bind fe80::9", "cannot bind <address>"),
        ("cannot reach 10.0.0.1:80", "cannot reach 10.0.0.1:80", "cannot reach 10.0.0.1:80"),
        ("lock held by process 812", "lock held by process 40122", "lock held by process <pid>"),
        ("bad /tmp/__salt.tmp.k2_xw9ab.sh", "bad /tmp/__salt.tmp.qqzzyyxx.sh", "bad /tmp/__salt.tmp.<tmp>.sh"),
        ("bad /tmp/tmpab3_x9qk", "bad /tmp/tmpzzzzzzzz", "bad /tmp/tmp<tmp>"),
        ("bad /tmp/pip-build-8fk2la0q/x", "bad /tmp/pip-build-p0w7e1zz/x", "bad /tmp/pip-build-<tmp>/x"),
        ("Dec 25 08:38:14 app[12]: died", "Dec 25 08:39:01 app[977]: died", "app[<pid>]: died"),
        (
            "E0104 14:26:44.688489  715 run.go:26] no lease",
            "E0104 14:28:06.578210 2814 run.go:26] no lease",
            "no lease",
        ),
        (
            "2027-01-04T14:26:53Z 840 8faec974 FATAL no peer",
            "2027-01-04T14:28:24Z 3097 30684a02 FATAL no peer",
            "FATAL no peer",
        ),
        ("14:26:53 503 rows left", "14:28:24 503 rows left", "503 rows left"),
        ("got 9e107d9d372bb6826bd81d35", "got e4d909c290d0fb1ca068ffad", "got <hash>"),
        ("gave up after 3001 ms", "gave up after 3007 ms", "gave up after <duration>"),
    ] {
        assert_eq!(summaries(first, second), [summary]);
    }
}

#[test]
fn a_log_as_the_history_keeps_it_is_explained_by_the_warning_that_its_error_refers_to() {
    let log = "<time> [warn] Failed to parse: Unknown option 'SocksPrt'\n<time> [err] Reading config failed, see above";
    let result = json!({"result": false, "comment": "Command run", "changes": {"retcode": 1, "stdout": log}});
    let results = recorded([answer("web01", &json!({"cmd_|-tor_|-tor_|-run": result}))]);
    assert_eq!(results.causes()[0].summary, "[warn] Failed to parse: Unknown option 'SocksPrt' (exit 1)");
}

#[test]
fn different_faults_stay_apart() {
    for (first, second) in [
        ("HTTP 404", "HTTP 503"),
        ("cannot bind 10.0.0.1:80", "cannot bind 10.0.0.1:443"),
        ("cannot reach 10.0.0.1:32767", "cannot reach 10.0.0.1:30080"),
        ("no package nginx", "no package redis"),
        ("no /tmp/schema.sql", "no /tmp/backup.sql"),
        ("no host web011", "no host web021"),
    ] {
        assert_eq!(summaries(first, second).len(), 2, "{first}");
    }
    let command = |stderr: &str| {
        states(&[("a", json!(false), "Command \"x\" run", json!({"pid": 1, "retcode": 1, "stderr": stderr}))])
    };
    assert_eq!(
        recorded([answer("web01", &command("disk full")), answer("web02", &command("lock held"))]).causes().len(),
        2
    );
}

#[test]
fn blocked_states_fold_under_the_fault_that_blocked_them() {
    let steps = [
        failed("disk", "disk full"),
        failed("net, work", "no route"),
        failed("b", "One or more requisite failed: app.net, work"),
        failed("c", "One or more requisite failed: app.b"),
        failed("d", "One or more requisite failed: app.c, app.disk"),
    ];
    let results = recorded([answer("web01", &states(&steps))]);
    let blocked: Vec<_> = results
        .causes()
        .iter()
        .map(|cause| (cause.summary.as_str(), cause.blocked.iter().collect::<Vec<_>>()))
        .collect();
    assert_eq!(blocked, [("no route", vec!["b", "c"]), ("disk full", vec!["d"])]);
}

#[test]
fn causes_and_groups_depend_neither_on_arrival_order_nor_on_what_was_forgotten() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut fleet = |size: usize| -> Vec<_> {
        let minion = |number: usize| {
            let comment = format!("fault {} at 10.0.0.{}\non web{number}", random.u8(..4), random.u8(..3));
            let steps = [
                changed("a", json!({"diff": random.u8(..3)})),
                failed("b", &comment),
                failed("c", "One or more requisite failed: app.b"),
            ];
            answer(&format!("web{number}"), &states(&steps[..random.usize(1..=3)]))
        };
        (0..size).map(minion).collect()
    };
    let mut answers = fleet(40);
    let expected = recorded(answers.clone());
    for seed in 0..10 {
        fastrand::Rng::with_seed(seed).shuffle(&mut answers);
        let mut results = recorded(fleet(45).into_iter().chain(answers.clone()));
        (40..45).for_each(|number| results.forget(&format!("web{number}")));
        assert_eq!(results.causes(), expected.causes());
        assert!(results.groups().eq(expected.groups()));
    }
}

#[test]
fn groups_fold_what_varies_by_minion_and_nothing_else() {
    assert_eq!(groups(json!({"diff": "+host web01"}), json!({"diff": "+host web02"})), 1);
    let command = |pid: u32, stdout: &str| json!({"pid": pid, "retcode": 0, "stdout": stdout});
    assert_eq!(groups(command(1, "done at 08:00:01"), command(2, "done at 08:00:07")), 1);
    assert_eq!(groups(command(1, "3 removed"), command(1, "4 removed")), 2);
    for (first, second) in [
        ("+workers 2", "+workers 3"),
        ("+dns 10.0.0.1", "+dns 10.0.0.2"),
        ("+at 01:00:00", "+at 02:00:00"),
        ("+a b", "+a  b"),
    ] {
        assert_eq!(groups(json!({"diff": first}), json!({"diff": second})), 2, "{first}");
    }
}

#[test]
fn plain_answers_fold_only_when_identical() {
    let mut results = Results::new(Expect::Function);
    for (minion, text) in [("web01", "web01"), ("web02", "web02"), ("web03", "web02")] {
        results.record(&answer(minion, &json!(text)));
    }
    assert_eq!(results.groups().map(|group| group.minions.len()).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn the_file_server_is_suspect_only_if_it_served_that_file_to_others() {
    let suspect = |source: &str, other: Value| {
        let comment = format!("Source file {source} not found in saltenv 'base'");
        let results = recorded([answer("web01", &states(&[failed("conf", &comment)])), answer("web02", &other)]);
        file_server_suspect(&results, results.causes()[0]).map(|suspect| suspect.to_string())
    };
    assert!(
        suspect("salt://a.conf", states(&[passed("conf")])).unwrap().contains("salt://a.conf was missing on 1 of 2")
    );
    assert_eq!(suspect("salt://web01.conf", states(&[passed("conf")])), None);
    assert_eq!(suspect("salt://a.conf", states(&[passed("other")])), None);
}
