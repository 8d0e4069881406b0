//! Causes, from failures that are brought about here and now.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::rollouts::operator;

/// Runs `salt` with these arguments, and reports its job from the job cache.
fn report_of(lab: &Lab, arguments: &[&str], exit: i32) -> Value {
    let printed = lab.salt(&[&["--show-jid", "--timeout=60"], arguments].concat());
    let jid = printed.split_once("jid: ").unwrap().1.split_whitespace().next().unwrap();
    let returned = lab.minions().iter().filter(|minion| printed.contains(&format!("\n{minion}:")));
    returned.for_each(|minion| lab.wait_until_cached(jid, minion));
    operator(lab).run(&["report", jid, "--json"]).exits(exit).json()
}

#[test]
fn a_failed_state_fails_a_job_of_several_functions() {
    let lab = Lab::shared();
    lab.write_state("causes/bad.sls", "bad: {test.fail_without_changes: [{comment: the pool is drained}]}");
    lab.write_state("causes/good.sls", "good: {test.nop: []}");
    let report = report_of(&lab, &["web01", "state.apply,test.ping", "causes.bad", ","], 1);
    let (minion, cause) = (&report["minions"]["web01"], &report["causes"][0]);
    assert_eq!(
        json!([minion["status"], minion["failed"], cause["summary"], cause["states"]]),
        json!(["failed", 1, "the pool is drained", ["bad"]])
    );
    let report = report_of(&lab, &["web01", "state.apply,test.ping", "causes.good", ","], 0);
    assert_eq!(report["minions"]["web01"]["succeeded"], 1);
}

#[test]
fn one_fault_in_several_states_is_one_cause_and_an_imported_file_is_located() {
    let lab = Lab::shared();
    lab.write_state("causes/map.jinja", "{% set name = 'shop' %}\n{% set port = pillar.no_shop.port %}\n");
    lab.write_state("causes/site.j2", "{% from 'causes/map.jinja' import port %}{{ port }}\n");
    lab.write_state(
        "causes/several.sls",
        r#"
owned: {file.directory: [{name: '{{ grains.workdir }}.owned'}, {user: no-such-clerk}]}
handed: {cmd.run: [{name: 'chown no-such-clerk {{ grains.workdir }}.owned'}]}
site: {file.managed: [{name: '{{ grains.workdir }}.site'}, {source: 'salt://causes/site.j2'}, {template: jinja}]}
"#,
    );
    let report = report_of(&lab, &["web*", "state.apply", "causes.several"], 1);
    let [user, template] = &report["causes"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(json!([user["minions"], user["states"]]), json!([["web01", "web02"], ["handed", "owned"]]));
    assert_eq!(json!([user["affected"][1]["function"], user["affected"][1]["failures"]]), json!(["file.directory", 2]));
    assert_eq!(
        template["location"],
        json!({"file": "salt://causes/map.jinja", "line": 2, "saltenv": "base"}),
        "{template:#}"
    );

    lab.write_state("causes/broken.sls", "a:\n  test.nop:\n    - name: {{ nothing }}\n");
    let location = &report_of(&lab, &["web01", "state.apply", "causes.broken"], 1)["causes"][0]["location"];
    assert_eq!(json!([location["file"], location["line"]]), json!(["salt://causes/broken.sls", 3]));
}
