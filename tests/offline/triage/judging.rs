//! A status and rows for every shape of return.

use proptest::prelude::*;
use saltdeck::data;
use saltdeck::engine::results::{Expect, Outcome, Results, Status};
use saltdeck::engine::triage::by_state;
use saltdeck::engine::{Run, Snapshot};
use saltdeck::salt::{Data, JobRecord, MAX_DEPTH, MinionId, Progress, Return};
use serde_json::{Value, json};

use super::{answer, changed, failed, passed, recorded, states};

fn status(expect: Expect, value: &Value, retcode: Option<i64>) -> Status {
    Results::new(expect).record(&Return { retcode, ..answer("web01", value) })[0].1
}

fn progress(results: &mut Results, id: &str, number: usize, total: usize) {
    let result = data!({"__id__": id, "name": id, "result": true, "__run_num__": number});
    results.record_progress(&MinionId::new("web01"), Progress { result: result.value(), total });
}

#[test]
fn what_is_not_a_set_of_states_fails_a_state_run() {
    for value in
        [json!(true), json!(false), json!(null), json!(""), json!("done"), json!([]), json!(0), json!({"result": true})]
    {
        for expect in [Expect::Apply, Expect::Preview, Expect::Unknown] {
            assert_eq!(status(expect, &value, Some(0)), Status::Failed, "{value}");
        }
        assert_eq!(recorded([answer("web01", &value)]).causes().len(), 1, "{value}");
    }
}

#[test]
fn a_state_whose_result_is_missing_or_unreadable_fails() {
    for state in
        [json!({"comment": "fine"}), json!({"result": "True"}), json!({"result": 1}), json!("fine"), json!(null)]
    {
        assert_eq!(status(Expect::Apply, &json!({"a_|-b_|-c_|-d": state}), Some(0)), Status::Failed, "{state}");
    }
}

#[test]
fn an_apply_that_ran_as_a_test_is_only_previewed() {
    let value = states(&[("motd", json!(null), "would change", json!({}))]);
    assert_eq!(status(Expect::Apply, &value, Some(0)), Status::Previewed);
    assert_eq!(status(Expect::Preview, &value, Some(0)), Status::Changed);
}

#[test]
fn a_plain_function_is_judged_as_salt_judges_it() {
    for (value, retcode, expected) in [
        (json!(true), Some(0), Status::Ok),
        (json!(null), Some(0), Status::Ok),
        (json!({}), Some(0), Status::Ok),
        (json!("ERROR: a line of a log"), Some(0), Status::Ok),
        (json!(false), Some(0), Status::Failed),
        (json!("no such file"), Some(2), Status::Failed),
        (json!({"retcode": 1, "stdout": ""}), Some(0), Status::Failed),
        (json!("'no.such' is not available."), None, Status::Failed),
        (json!({"result": false}), None, Status::Failed),
        (states(&[failed("motd", "no")]), Some(0), Status::Failed),
    ] {
        assert_eq!(status(Expect::Function, &value, retcode), expected, "{value}");
    }
}

#[test]
fn a_trimmed_return_is_never_good() {
    assert_eq!(status(Expect::Function, &json!("VALUE_TRIMMED"), Some(0)), Status::Incomplete);
    let value = states(&[changed("motd", json!({"diff": "VALUE_TRIMMED"}))]);
    assert_eq!(status(Expect::Apply, &value, Some(0)), Status::Incomplete);
}

#[test]
fn odd_msgpack_still_gives_a_row() {
    let mut bytes =
        b"\x81\xafa_|-b_|-\xff\xfe_|-dd\x84\xa6result\xc3\xa8duration\xa712.5 ms\xa7comment\x92\xc4\x02x\xff\x07"
            .to_vec();
    bytes.extend(b"\xa7changes\x82\x50\xc7\x02\x4e20\xc0\xcb\x7f\xf8\0\0\0\0\0\0");
    let value = Data::from_msgpack(bytes.into(), MAX_DEPTH).unwrap();
    let results = recorded([Return::new(MinionId::new("web01"), value)]);
    let state = results.states("web01").next().unwrap();
    assert_eq!(
        (state.id, &*state.name.get(), state.function, &*state.comment.get()),
        ("b", "\u{fffd}\u{fffd}", "a.dd", "x\u{fffd}\n7")
    );
    assert_eq!((state.outcome, state.duration_ms), (Outcome::Changed, Some(12.5)));
    assert_eq!(state.changes.text(), r#"{"80":"20","None":"NaN"}"#);
}

#[test]
fn progress_is_ordered_counted_once_and_replaced_by_the_return() {
    let mut results = Results::new(Expect::Apply);
    [("b", 1), ("a", 0), ("b", 1)].into_iter().for_each(|(id, number)| progress(&mut results, id, number, 2));
    assert_eq!(results.states("web01").map(|state| state.id).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(results.reply("web01").map(|reply| (reply.status, reply.counts.succeeded)), Some((None, 2)));
    assert_eq!(results.record(&answer("web01", &states(&[passed("a"), passed("b")])))[0].1, Status::Ok);
    progress(&mut results, "late", 2, 2);
    assert_eq!(results.states("web01").len(), 2);
}

#[test]
fn fewer_states_than_announced_is_incomplete_unless_a_nested_run_announced_them() {
    for (announcer, expected) in [("a", Status::Incomplete), ("inner", Status::Ok)] {
        let mut results = Results::new(Expect::Apply);
        progress(&mut results, announcer, 0, 3);
        assert_eq!(results.record(&answer("web01", &states(&[passed("a")])))[0].1, expected);
    }
}

#[test]
fn a_minion_cannot_overwrite_another_s_return_by_nesting_one() {
    let step = json!({"salt_|-x_|-x_|-state": {"result": true, "changes": {"ret": {"db03": states(&[passed("a")])}}}});
    let results = recorded([answer("db03", &states(&[failed("a", "no")])), answer("web01", &step)]);
    assert_eq!(results.reply("db03").unwrap().status, Some(Status::Failed));
}

/// A hundred minions with 200 files each, in a folder that `folder` names from the minion's number.
fn share_of_msgpack_held(folder: impl Fn(usize) -> String) -> f64 {
    let of_minion = |minion: usize| {
        let state = |number: usize| {
            let path = format!("/srv/site/{}/file-{number}.conf", folder(minion));
            let fields = json!({
                "__id__": format!("file-{number}"), "name": path, "__sls__": "site.files", "__run_num__": number,
                "result": true, "comment": format!("File {path} is in the correct state"), "changes": {},
                "start_time": "08:38:14.546606", "duration": 1.5,
            });
            (format!("file_|-file-{number}_|-{path}_|-managed"), fields)
        };
        answer(&format!("web{minion:04}.example.net"), &(0..200).map(state).collect())
    };
    let answers: Vec<Return> = (0..100).map(of_minion).collect();
    let packed: usize = answers.iter().map(|answer| answer.value.bytes().len()).sum();
    recorded(answers).heap_bytes() as f64 / packed as f64
}

#[test]
fn rows_take_under_half_of_the_msgpack_even_when_no_text_is_shared() {
    assert!(share_of_msgpack_held(|minion| format!("own{minion:04}")) < 0.5);
}

#[test]
fn texts_that_differ_only_in_the_minion_s_name_are_shared() {
    assert!(share_of_msgpack_held(|minion| format!("web{minion:04}")) < 0.15);
    assert!(share_of_msgpack_held(|minion| format!("web{minion:04}.example.net")) < 0.15);
}

proptest! {
    #[test]
    fn a_name_and_a_comment_read_back_and_are_found_wherever_the_minion_s_name_stands_in_them(
        minion in "(wé|w|)(\\.w)?",
        name in proptest::collection::vec(prop_oneof![Just(b'w'), Just(b'/'), Just(0xc3), Just(0xa9)], 0..6),
        margins in proptest::array::uniform2(proptest::sample::select(vec![&b""[..], b"w", b"\xc3", &[b'.'; 254]])),
        quotes: bool,
    ) {
        let comment = [margins[0], if quotes { &name } else { b"-" }, margins[1]].concat();
        let binary = |bytes: &[u8]| Data::from_written([&[0xc5], &(bytes.len() as u16).to_be_bytes()[..], bytes].concat());
        let fields = Data::map([("name", binary(&name).value()), ("comment", binary(&comment).value())]);
        let results = recorded([Return::new(MinionId::new(&minion), Data::map([("a_|-b_|-c_|-d", fields.value())]))]);
        let state = results.states(&minion).next().unwrap();
        prop_assert_eq!([state.name.get(), state.comment.get()], [&name, &comment].map(|it| String::from_utf8_lossy(it)));
        for text in ["w/", "/w", "//", "é"] {
            let found = results.search(text, results.minions()).states(&results, &minion).count() == 1;
            prop_assert_eq!(found, state.name.get().contains(text) || state.comment.get().contains(text), "{}", text);
        }
    }
}

#[test]
fn many_texts_of_every_size_read_back_and_a_snapshot_keeps_its_own() {
    let comment = |number: usize| {
        format!("{number}{}", "é".repeat([0, 9, 300, 40_000][number % 4] * usize::from(number % 50 < 4)))
    };
    let comments: Vec<String> = (0..6_000).map(comment).collect();
    let ids: Vec<String> = (0..comments.len()).map(|number| format!("state-{number}")).collect();
    let steps: Vec<_> =
        ids.iter().zip(&comments).map(|(id, text)| (&**id, json!(true), &**text, json!({"to": text}))).collect();
    let mut run =
        Run::from_record(&JobRecord { returns: vec![answer("web01", &states(&steps))], ..JobRecord::default() });
    let (snapshot, held) = (Snapshot::of(&run), run.results.heap_bytes());

    run.absorb(None, &[answer("web02", &states(&steps)), answer("web01", &states(&[failed("motd", "disk full")]))]);
    assert!(run.results.heap_bytes() < held + held / 20, "the second minion's texts are not shared");
    for (results, minion) in [(&snapshot.results, "web01"), (&run.results, "web02")] {
        assert!(results.states(minion).map(|state| state.comment.to_string()).eq(comments.clone()));
        assert!(results.states(minion).all(|state| state.changes.get("to").text() == state.comment.get()));
    }
    assert_eq!(snapshot.statuses().map(|(_, status)| status).collect::<Vec<_>>(), [Status::Changed]);
}

#[test]
fn search_finds_ids_comments_and_changes_in_any_case() {
    let results = recorded([
        answer("web01", &states(&[passed("motd"), changed("conf", json!({"diff": "+Workers 4"}))])),
        answer("db03", &states(&[failed("motd", "disk full")])),
    ]);
    let search = |text: &str| results.search(text, results.minions());
    let found = |text: &str| ["web01", "db03"].map(|minion| search(text).minion(minion).unwrap());
    assert_eq!(
        [found("workers"), found("DISK"), found("db0"), found("motd"), found(".*")],
        [[true, false], [false, true], [false, true], [true, true], [false, false]]
    );
    assert_eq!(search("workers").states(&results, "web01").collect::<Vec<_>>(), [1]);
}

#[test]
fn by_state_joins_states_named_after_their_minion_and_ranks_durations() {
    let results = recorded([("web01", 1.0), ("web02", 90.0), ("web03", 5.0)].map(|(minion, duration)| {
        let state = json!({"result": minion != "web03", "duration": duration});
        answer(minion, &json!({format!("file_|-home_|-/srv/{minion}_|-directory"): state}))
    }));
    let [home] = &by_state(&results)[..] else { panic!("one state") };
    assert_eq!((home.name.as_str(), home.count(Outcome::Unchanged), home.count(Outcome::Failed)), ("/srv/<id>", 2, 1));
    assert_eq!((home.median_ms, home.worst_ms, home.worst_minion.as_deref()), (Some(5.0), Some(90.0), Some("web02")));
}
