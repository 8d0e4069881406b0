//! What went wrong, apart from where it showed.

use saltdeck::engine::results::{Expect, Results, Status};
use saltdeck::engine::triage::Clues;
use saltdeck::salt::{Grains, MinionId};
use serde_json::{Value, json};

use super::{answer, failed, passed, recorded, states};

fn summaries(results: &Results) -> Vec<String> {
    let mut summaries: Vec<_> = results.causes().iter().map(|cause| cause.summary.clone()).collect();
    summaries.sort();
    summaries
}

/// Each text is what one command printed on one minion.
fn of_commands(outputs: &[&str]) -> Vec<String> {
    let ids: Vec<String> = (0..outputs.len()).map(|number| format!("step{number}")).collect();
    let steps: Vec<_> = ids
        .iter()
        .zip(outputs)
        .map(|(id, text)| (&**id, json!(false), "ran", json!({"retcode": 1, "stderr": text})))
        .collect();
    summaries(&recorded([answer("web01", &states(&steps))]))
}

/// Each text is what the same state said on another minion.
fn across_minions(comments: &[impl AsRef<str>]) -> Results {
    let each = comments.iter().enumerate();
    recorded(each.map(|(number, comment)| answer(&format!("web{number}"), &states(&[failed("a", comment.as_ref())]))))
}

#[test]
fn one_missing_or_unreachable_thing_is_one_cause_however_it_is_worded() {
    for outputs in [
        &["chown: invalid user: ‘shop’", "sudo: unknown user shop", "id: 'shop': no such user"][..],
        &["cat: /nfs/a: Stale file handle", "ls: cannot access '/nfs/b': Stale file handle"],
        &[
            "try 1 of shop failed\nfatal: the cluster has no leader",
            "try 1 of shop failed\ntry 2 of shop failed\nfatal: the cluster has no leader",
        ],
        &[
            "mkdir: cannot create directory '/data/a': Permission denied",
            "Traceback (most recent call last):\n  File \"os.py\", line 2, in makedirs\nPermissionError: [Errno 13] Permission denied: '/data/b'",
        ],
        &["bash: line 1: jq: command not found", "/bin/sh: 3: jq: not found"],
        &["No match for argument: ledgerd\nError: Unable to find a match: ledgerd", "No package ledgerd available."],
        &["Failed to start shopd.service: Unit shopd.service not found.", "The named service shopd is not available"],
        &["curl: (6) Could not resolve host: repo.example", "wget: unable to resolve host address ‘repo.example’"],
        &[
            "dial tcp 192.0.2.7:5432: connect: connection refused",
            "ssh: connect to host 192.0.2.7 port 5432: Connection refused",
        ],
        &["touch: cannot touch '/data/a': Permission denied", "sh: 1: cannot create /data/b: Permission denied"],
        &[
            "nginx: [emerg] bind() to 0.0.0.0:80 failed (98: Address already in use)",
            "listen tcp :80: bind: address already in use",
        ],
        &["warning: old flag\nfatal: the licence of shopd has expired", "fatal: the licence of shopd has expired"],
    ] {
        assert_eq!(of_commands(outputs).len(), 1, "{:?}", of_commands(outputs));
    }
}

#[test]
fn two_things_to_fix_are_never_one_cause() {
    for outputs in [
        ["sudo: unknown user shop", "sudo: unknown user mail"],
        ["dial tcp 192.0.2.7:5432: connection refused", "dial tcp 192.0.2.8:5432: connection refused"],
        ["dial tcp 192.0.2.7:5432: connection refused", "dial tcp 192.0.2.7:6379: connection refused"],
        ["cat: /etc/a.key: Permission denied", "cat: /etc/b.key: Permission denied"],
        ["Health check failed", "Health check failed"],
        ["Error: <shopbox> is not recognized!", "Error: <mailbox> is not recognized!"],
        [
            "the schema is older than this release\nERROR: preflight of shop failed",
            "ran low on seats\nERROR: preflight of shop failed",
        ],
        [
            "rm: cannot remove '/run/x.pid': No such file or directory\nfatal: the licence has expired",
            "rm: cannot remove '/run/x.pid': No such file or directory\nfatal: the schema is too old",
        ],
    ] {
        assert_eq!(of_commands(&outputs).len(), 2, "{outputs:?}");
    }
    let lacks = |lookup: &str| {
        format!(
            "Unable to manage file: Jinja variable 'dict object' has no attribute 'port'; line 1\n\n---\n{{{{ {lookup} }}}}    <======================\n---"
        )
    };
    assert_eq!(across_minions(&[lacks("pillar.shop.port"), lacks("pillar['shop']['port']")]).cause_count(), 1);
    assert_eq!(across_minions(&[lacks("pillar.shop.port"), lacks("pillar.mail.port")]).cause_count(), 2);
}

#[test]
fn the_summary_is_the_line_that_explains() {
    for (output, summary) in [
        (
            "cc -Werror -c error_log.c\n12 passed, 0 failed\nld: undefined symbol main\nmake: *** [all] Error 1",
            "ld: undefined symbol main",
        ),
        ("errors: 0\nWARNING: cannot use the cache\nthe quota is used up", "the quota is used up"),
        (
            "nginx: [emerg] unknown directive \"lisen\"\nnginx: configuration test failed",
            "nginx: [emerg] unknown directive \"lisen\"",
        ),
        ("cannot read the theme, falling back to plain\nthe licence has expired", "the licence has expired"),
        (
            "shopctl: the lock file is out of date, error 7\nUsage:\n  --strict  fail if a key is missing or invalid",
            "shopctl: the lock file is out of date, error 7",
        ),
        (
            "line 1 - Error: <shopbox> is not recognized!\nThis document has errors that must be fixed",
            "line 1 - Error: <shopbox> is not recognized!",
        ),
        ("the schema is too old\nBuild failed", "the schema is too old / Build failed"),
    ] {
        assert_eq!(of_commands(&[output]), [format!("{summary} (exit 1)")]);
    }
}

#[test]
fn comparing_minions_takes_out_only_what_is_chance() {
    let said = |words: &[&str]| {
        summaries(&across_minions(
            &words.iter().map(|word| format!("the gateway turned down {word} today")).collect::<Vec<_>>(),
        ))
    };
    assert_eq!(said(&["tk-8fQ2xLp0", "tk-Zr71mmA4"]), ["the gateway turned down tk-<name> today"]);
    assert_eq!(said(&["17", "250", "9"]), ["the gateway turned down <n> today"]);
    for words in [
        &["nginx", "redis", "mysql"][..],
        &["404", "502", "503"],
        &["1.2.3", "1.2.4", "1.3.0"],
        &["8fQ2xLp0-in", "Zr71mmA4-out"],
    ] {
        assert_eq!(said(words).len(), words.len(), "{words:?}");
    }
    let pets = ["otter", "heron", "lynx", "badger", "crane", "vole", "marten", "wren"];
    assert_eq!(said(&pets), ["the gateway turned down <name> today"]);
    assert_eq!(said(&[pets, pets].concat()).len(), pets.len());
}

#[test]
fn a_large_family_divides_by_its_faults_in_any_order_of_arrival() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut answers: Vec<_> = (0..300)
        .map(|number| {
            let token: String = (0..10).map(|_| random.alphanumeric()).collect();
            let comment =
                format!("ticket {token} was {} after {} tries", ["revoked", "misplaced"][number % 2], random.u8(..40));
            answer(&format!("web{number}"), &states(&[failed("a", &comment)]))
        })
        .collect();
    let expected = recorded(answers.clone());
    assert_eq!(
        summaries(&expected),
        ["ticket <name> was misplaced after <n> tries", "ticket <name> was revoked after <n> tries"]
    );
    random.shuffle(&mut answers);
    let mut results = recorded(answers.iter().chain(&answers).cloned());
    assert_eq!(results.causes(), expected.causes());
    answers.iter().for_each(|answer| results.forget(&answer.minion));
    assert_eq!(results.cause_count(), 0);
}

#[test]
fn a_minion_called_app_is_only_replaced_where_the_others_have_their_own_ids() {
    let said = |minions: &[&str], comment: &str| {
        summaries(&recorded(minions.iter().map(|id| answer(id, &states(&[failed("a", &comment.replace('@', id))])))))
    };
    for minions in [&["app"][..], &["app", "db"], &["app", "web01", "web02"]] {
        assert_eq!(said(minions, "the app in /srv/app crashed"), ["the app in /srv/app crashed"]);
        assert_eq!(said(minions, "User app is not available"), ["User app is not available"]);
    }
    for minions in [&["app", "db"][..], &["app", "web01", "web02"]] {
        assert_eq!(said(minions, "no certificate for @"), ["no certificate for <id>"]);
        assert_eq!(said(minions, "/etc/@/key: file not found"), ["/etc/<id>/key: file not found"]);
    }
}

#[test]
fn the_id_of_a_known_cause_never_changes() {
    // The first eight bytes of the SHA-256 of "user", a zero byte and "shop". Stored summaries hold such ids.
    assert_eq!(across_minions(&["User shop is not available"]).causes()[0].key, 0x3605_3a59_41e8_c9b2);
}

#[test]
fn what_minions_have_in_common_is_set_against_those_that_passed_the_same_state() {
    let findings = |kernel_of_failing: &str| {
        let minion = |number: usize| {
            let (role, kernel, steps) = match number {
                ..20 => ("web", kernel_of_failing, vec![failed("nginx", "it broke")]),
                20..40 => ("web", "6.1", vec![passed("nginx"), failed("motd", "another matter")]),
                _ => ("db", "6.1", vec![passed("postgres")]),
            };
            let grains = Grains::new(saltdeck::data!({"role": role, "kernel": kernel}).value());
            (answer(&format!("m{number}"), &states(&steps)), grains)
        };
        let fleet: Vec<_> = (0..200).map(minion).collect();
        let results = recorded(fleet.iter().map(|(answer, _)| answer.clone()));
        let cause = results.causes().into_iter().find(|cause| cause.states.contains("nginx")).unwrap();
        let statuses = fleet.iter().map(|(it, _)| (&it.minion, results.reply(&it.minion).unwrap().status.unwrap()));
        let grains_of = |id: &str| fleet.iter().find(|(it, _)| *it.minion == *id).map(|(_, grains)| grains);
        Clues::find(cause, &results, statuses, &Default::default(), grains_of)
            .in_common
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
    };
    assert_eq!(findings("6.1"), [""; 0]);
    assert_eq!(findings("6.8"), ["20 of 20 failing have kernel 6.8; 0 of 20 passing"]);
}

#[test]
fn a_job_of_several_functions_is_judged_by_its_states() {
    let (good, bad) = (states(&[passed("a")]), states(&[failed("a", "it broke")]));
    for (value, status, causes) in [
        (json!({"state.apply": bad, "test.ping": true}), Status::Failed, vec!["it broke"]),
        (json!([true, bad]), Status::Failed, vec!["it broke"]),
        (json!({"state.sls": ["No matching sls"], "test.ping": true}), Status::Failed, vec!["No matching sls"]),
        (json!({"state.apply": good, "test.false": false}), Status::Failed, vec!["Returned False"]),
        (json!({"state.apply": good, "test.ping": true}), Status::Ok, vec![]),
    ] {
        for expect in [Expect::Function, Expect::Unknown] {
            let mut results = Results::new(expect);
            assert_eq!(results.record(&answer("web01", &value))[0].1, status, "{value}");
            assert_eq!(summaries(&results), causes);
        }
    }
}

fn step(function: &str, comment: &str, changes: Value) -> Value {
    json!({format!("salt_|-step_|-step_|-{function}"): {"result": false, "comment": comment, "changes": changes, "__run_num__": 0}})
}

#[test]
fn an_orchestration_s_cause_is_the_innermost_failure() {
    let judged = |steps: Value| {
        let mut results = Results::new(Expect::Apply);
        (results.record(&answer("boss", &steps)), summaries(&results))
    };
    let [boss, web01] = ["boss", "web01"].map(MinionId::new);
    let answers = json!({"ret": {"web01": "the pool is locked", "web02": "drained"}});
    let call = step(
        "function",
        "Running function cmd.run failed on minions: web01 Function cmd.run ran on web01, web02.",
        answers,
    );
    assert_eq!(judged(call).1, ["the pool is locked"]);

    let on_web01 = |run: Value| step("state", "Run failed on minions: web01", json!({"ret": {"web01": run}}));
    let inner = on_web01(states(&[failed("a", "it broke")]));
    let (statuses, causes) = judged(step("runner", "failed", json!({"return": {"data": {"boss": inner}}})));
    assert_eq!(
        (statuses, causes),
        (vec![(boss, Status::Failed), (web01.clone(), Status::Failed)], vec!["it broke".to_owned()])
    );

    let (statuses, causes) = judged(on_web01(json!({})));
    assert_eq!((&statuses[1], causes.len()), (&(web01, Status::NoResponse), 1));
}

#[test]
fn a_templates_error_is_the_same_cause_in_a_preview_as_in_an_apply() {
    let error = "Jinja variable 'dict object' has no attribute 'shop'; line 3\n\n---\n\
        listen {{ pillar['shop']['port'] }};    <======================\n---";
    let previewed = format!(
        "An exception occurred in this state: Traceback (most recent call last):\n  File \"<template>\", line 3, in top\n\
        jinja2.exceptions.UndefinedError: 'dict object' has no attribute 'shop'\n\n\
        During handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  \
        File \"/opt/salt/states/file.py\", line 3669, in managed\nsalt.exceptions.SaltRenderError: {error}\n"
    );
    let [preview, apply] = [previewed, format!("Unable to manage file: {error}")].map(|text| across_minions(&[text]));
    assert_eq!(
        summaries(&preview),
        ["Unable to manage file: Jinja variable 'dict object' has no attribute 'shop'; line 3"]
    );
    assert_eq!(preview.causes()[0].detail, apply.causes()[0].detail);
}
