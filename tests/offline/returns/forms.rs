//! One run, as each of Salt's commands and output modes prints it.

use saltdeck::engine::triage;
use saltdeck::salt::MAX_DEPTH;
use saltdeck::saved;
use serde_json::{Value, json};

use super::{open, report, sample};

/// Such as `db03 failed 4/2/2; 1 causes`, counting succeeded, failed and changed.
fn brief(text: &str) -> String {
    let run = open(text).unwrap();
    assert!(!run.cut, "{:?}", run.notes);
    let minions = run.statuses().map(|(minion, status)| {
        let counts = run.results.reply(minion).map(|reply| reply.counts).unwrap_or_default();
        format!("{minion} {} {}/{}/{}; ", status.name(), counts.succeeded, counts.failed, counts.changed)
    });
    format!("{}{} causes", minions.collect::<String>(), run.results.causes().len())
}

#[test]
fn every_form_gives_the_counts_that_salt_printed() {
    let (failed, previewed) = ("db03 failed 4/2/1; 1 causes", "db03 changed 6/0/5; 0 causes");
    let orchestrated = "db03 failed 4/2/1; salt_master failed 0/3/0; web01 failed 4/0/1; web02 changed 4/0/1; 3 causes";
    for (name, expected) in [
        ("batch.txt", "web01 changed 4/0/2; web02 changed 4/0/2; 0 causes"),
        ("coloured.txt", "db03 failed 4/2/4; web01 changed 4/0/4; web02 failed 0/0/0; 2 causes"),
        ("compile-error.txt", "web01 failed 0/0/0; web02 failed 0/0/0; 1 causes"),
        ("function-missing.txt", "web01 failed 0/0/0; 1 causes"),
        ("list-job.txt", previewed),
        ("lookup-jid.json", previewed),
        ("lookup-jid.txt", previewed),
        ("not-verbose.txt", failed),
        ("orchestrate-logged.json", orchestrated),
        ("orchestrate.txt", orchestrated),
        ("output-changes.txt", failed),
        ("output-full-id.txt", failed),
        ("output-mixed.txt", "db03 failed 4/2/2; 1 causes"),
        ("output-terse-id.txt", "db03 failed 4/2/1; 2 causes"),
        ("print-job.json", previewed),
        ("salt-api.json", failed),
        ("salt-call.txt", "local failed 4/2/1; 1 causes"),
        ("static-apply-new.json", "db03 failed 4/2/4; web01 changed 4/0/4; web02 changed 4/0/4; 1 causes"),
        ("verbose-summary.txt", previewed),
    ] {
        assert_eq!(brief(&sample(&format!("forms/{name}"))), expected, "{name}");
    }
}

#[test]
fn a_job_listing_tells_the_job() {
    for name in ["forms/list-job.txt", "forms/print-job.json"] {
        let report = report(&open(sample(name)).unwrap());
        assert_eq!(
            json!([report["jid"], report["function"], report["test"]]),
            json!(["20261225090502856475", "state.apply", true]),
            "{name}"
        );
    }
    let report = report(&open(sample("cli-json.json")).unwrap());
    assert_eq!(json!([report["jid"], report["function"], report["test"]]), json!([null, null, null]));
}

#[test]
fn text_output_keeps_a_diff_as_it_was() {
    let diff = |name: &str| {
        let run = open(sample(name)).unwrap();
        run.results.states("db03").next().unwrap().changes.get("diff").text().trim_end().to_owned()
    };
    assert_eq!(diff("forms/lookup-jid.txt"), diff("forms/lookup-jid.json"));
    assert_eq!(diff("forms/list-job.txt"), diff("forms/lookup-jid.json"));
}

#[test]
fn wrapped_returns_read_like_bare_ones() {
    let states = serde_json::from_str::<Value>(&sample("failhard.json")).unwrap()["local"].take();
    for document in [
        json!({"web01": {"ret": states, "retcode": 2, "out": "highstate", "jid": "20261225090502856475"}}),
        json!({"web01": {"return": states, "retcode": 2, "id": "web01", "fun": "state.pkg"}}),
        json!({"id": "web01", "return": states, "fun": "state.apply"}),
        json!([{"web01": states}]),
        json!({"info": [{"Function": "state.apply", "Target": "*", "Result": {"web01": {"return": states}}}], "return": [{"web01": states}]}),
    ] {
        assert_eq!(brief(&document.to_string()), "web01 failed 1/1/0; 1 causes", "{document}");
    }
    let unreachable = json!({"web01": {"stdout": "", "stderr": "Permission denied (publickey).", "retcode": 255}});
    assert_eq!(
        open(unreachable.to_string()).unwrap().results.causes()[0].summary,
        "Permission denied (publickey). (exit 255)"
    );
}

#[test]
fn event_lines_become_events() {
    let lines = sample("state-event.txt");
    let events = |text: &str| saved::parse(text.as_bytes(), MAX_DEPTH).unwrap().events;
    let expected = events(&lines);
    assert_eq!(expected.len(), lines.lines().count());
    let as_json = |event: &saltdeck::salt::Event| json!({"tag": event.tag(), "data": event.data});
    let ours: String = expected.iter().map(|event| format!("{}\n", as_json(event))).collect();
    let api: String =
        expected.iter().map(|event| format!("tag: {}\ndata: {}\n\n", event.tag(), as_json(event))).collect();
    for text in [ours, api, lines.replace('\t', "    ")] {
        assert!(events(&text).iter().map(as_json).eq(expected.iter().map(as_json)));
    }
}

#[test]
fn a_later_success_in_the_same_file_does_not_hide_a_failure() {
    let run = open(sample("failhard.json") + &sample("warnings.json")).unwrap();
    assert!(!run.is_success());
    assert!(run.notes[0].to_string().contains("several returns"));
}

#[test]
fn salt_s_wording_of_a_preview_is_no_departure() {
    let preview_drift = |preview: &_, applied: &_, minion| {
        Vec::from_iter(triage::preview_drift(preview, applied, minion).iter().map(ToString::to_string))
    };
    let results = |name: &str| open(sample(&format!("forms/static-{name}.json"))).unwrap().results;
    assert_eq!(preview_drift(&results("preview-new"), &results("apply-new"), "web01"), [""; 0]);
    assert_eq!(preview_drift(&results("preview"), &results("apply"), "web01"), [""; 0]);
    assert_eq!(
        preview_drift(&results("preview"), &results("apply"), "db03"),
        ["bad (cmd.run) failed; the preview did not"]
    );
    let other = open(sample("forms/static-apply.json").replace("+workers 2", "+workers 9")).unwrap().results;
    assert_eq!(
        preview_drift(&results("preview"), &other, "web01"),
        ["conf (file.managed) changed in another way than the preview showed"]
    );
}
