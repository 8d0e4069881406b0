//! Plan files, and tables of grains, through the command line.

use std::fs;
use std::path::Path;

use saltdeck::demo::Demo;
use serde_json::{Value, json};

use crate::quiet_demo::demo;
use crate::support::{Operator, Terminal};

fn real_applies(demo: &Demo) -> usize {
    demo.publishes().iter().filter(|publish| publish.call.runs_states() && !publish.call.is_preview()).count()
}

#[test]
fn version_1_opens_with_no_master() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/plan-v1.json");
    let (operator, sample) = (Operator::new::<&str>([]), sample.to_str().unwrap());
    let report = operator.run(&["report", sample, "--json"]).exits(1).json();
    let minions = report["minions"].as_object().unwrap();
    let found: Vec<Value> = minions.iter().map(|(id, it)| json!([id, it["status"], it["changes"]])).collect();
    let changes = ["shop-config", "shop-banner"];
    let wanted = json!([["db03", "failed", changes], ["web01", "changed", changes], ["web02", "changed", changes]]);
    assert_eq!(Value::from(found), wanted);
    let text = operator.run(&["report", sample]).stdout;
    assert!(["+workers 8", "contents unknown", "schema.sql not found"].iter().all(|it| text.contains(it)), "{text}");
    assert!(report["test"] == true && report["notes"].to_string().contains("saved plan"), "{report}");
    Terminal::start(&operator, &["open", sample]).sees("PREVIEW");
}

#[test]
fn version_2_opens_with_no_master_and_keeps_its_inputs() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/plan-v2.json");
    let report = Operator::new::<&str>([]).run(&["report", sample.to_str().unwrap(), "--json"]).exits(0).json();
    assert_eq!(Vec::from_iter(report["minions"].as_object().unwrap().keys()), ["web001", "web002"]);
    let stored: Value = fs::read_to_string(&sample).unwrap().parse().unwrap();
    let plan = saltdeck::session::read_plan(&sample, 1 << 20).unwrap();
    assert!(plan.inputs.as_ref().unwrap().of_minion("web002").is_ok());
    assert_eq!(json!(plan), stored["plan"]);
}

#[test]
fn a_damaged_a_newer_or_another_masters_plan_exits_2_and_sends_nothing() {
    let ((demo, operator, _dir), (other, elsewhere, _other_dir)) = (demo(3), demo(3));
    operator.run(&["plan", "*", "motd", "--out", "p.plan"]).exits(0);
    let (plan, sent) = (fs::read_to_string(operator.home().join("p.plan")).unwrap(), demo.publishes().len());
    let table = [
        (plan[..plan.len() / 2].to_owned(), "damaged"),
        (plan.replacen("web001", "web009", 1), "changed since it was saved"),
        (plan.replace("\"version\": 2", "\"version\": 3"), "upgrade saltdeck"),
        (String::new(), "not a saved plan"),
        ("{\"web001\": true}".to_owned(), "not a saved plan"),
    ];
    for (text, said) in table {
        fs::write(operator.home().join("bad.plan"), text).unwrap();
        let outcome = operator.run(&["apply", "--plan", "bad.plan", "--yes"]).exits(2);
        assert!(outcome.stderr.contains(said), "{outcome:?}");
    }
    for more in [&["web001"][..], &["nginx", "saltenv=staging"], &["test=True"]] {
        operator.run(&[&["apply", "--plan", "p.plan", "--yes"], more].concat()).exits(2);
    }
    fs::write(elsewhere.home().join("p.plan"), &plan).unwrap();
    assert!(elsewhere.run(&["apply", "--plan", "p.plan", "--yes"]).exits(2).stderr.contains("another master"));
    assert_eq!((demo.publishes().len(), other.publishes().len()), (sent, 0));
}

#[test]
fn a_plan_that_an_editor_or_a_tool_saved_again_still_applies() {
    let (demo, operator, _dir) = demo(3);
    operator.run(&["plan", "*", "motd", "--out", "p.plan"]).exits(0);
    let plan = fs::read_to_string(operator.home().join("p.plan")).unwrap();
    let mut sorted: Value = plan.parse().unwrap();
    sorted.sort_all_objects();
    let forms: [Vec<u8>; 3] = [
        format!("\u{feff}{}", plan.replace('\n', "\r\n")).into(),
        format!("\u{feff}{plan}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        sorted.to_string().into(),
    ];
    for form in forms {
        fs::write(operator.home().join("p.plan"), form).unwrap();
        operator.run(&["report", "p.plan"]).exits(0);
        operator.run(&["apply", "--plan", "p.plan", "--test", "--detailed-exit-code"]).exits(3);
    }
    assert_eq!(real_applies(&demo), 0);
    operator.run(&["apply", "--plan", "p.plan", "--yes", "--detailed-exit-code"]).exits(3);
    operator.run(&["apply", "*", "motd", "--test", "--detailed-exit-code"]).exits(0);
    assert_eq!(real_applies(&demo), 1);
}

#[test]
fn a_minion_that_is_silent_now_makes_the_plan_stale() {
    let (demo, operator, _dir) = demo(3);
    operator.run(&["plan", "*", "motd", "--out", "p.plan"]).exits(0);
    demo.command("down web001").unwrap();
    let report = operator.run(&["apply", "--plan", "p.plan", "--yes", "--json"]).exits(1).json();
    assert_eq!(report["plan"], json!({"stale": true, "differences": [], "not_previewed": ["web001"], "unchecked": []}));
    assert_eq!(real_applies(&demo), 0);
}

#[test]
fn grains_are_counted_and_listed_from_the_cache_with_no_job() {
    let (demo, operator, _dir) = demo(20);
    let all = operator.run(&["minions", "--json"]).exits(0).json();
    for (grain, pointer) in [("osfinger", "/grains/osfinger"), ("ipv4", "/grains/ipv4"), ("absent", "/grains/absent")] {
        let groups = operator.run(&["minions", "--group-by", grain, "--json"]).exits(0).json()["groups"].take();
        let groups = groups.as_array().unwrap();
        assert!(groups.is_sorted_by_key(|group| std::cmp::Reverse(group["minions"].as_array().unwrap().len())));
        for (id, minion) in all.as_object().unwrap() {
            let own = minion.pointer(pointer).unwrap_or(&Value::Null);
            let mut wanted = own.as_array().map_or(vec![own], |items| items.iter().collect());
            let is_its = |group: &&Value| group["minions"].as_array().unwrap().contains(&json!(id));
            let mut found: Vec<&Value> = groups.iter().filter(is_its).map(|group| &group["value"]).collect();
            [&mut wanted, &mut found].into_iter().for_each(|values| values.sort_by_key(ToString::to_string));
            assert_eq!(found, wanted, "{id}");
        }
    }
    let table = operator.run(&["minions", "web001", "--columns", "role, absent,ipv4:0", "--csv"]).exits(0);
    let address = all["web001"]["grains"]["ipv4"][0].as_str().unwrap();
    assert_eq!(
        table.stdout.replace('"', "").lines().collect::<Vec<_>>(),
        ["minion,role,absent,ipv4:0", &format!("web001,web,,{address}")]
    );
    assert!(table.stderr.contains("'absent'") && demo.publishes().is_empty(), "{table:?}");
}
