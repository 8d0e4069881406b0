//! Doctor's search of the tree for state modules that Salt no longer ships.

use std::fs;

use saltdeck::demo::Options;
use serde_json::json;

use super::start;
use crate::support::Operator;

const STATES: &str = "
{% if grains['role'] == 'db' %}
shop:
  mysql_user.present: []
{% endif %}
cache:
  docker_container:
    - running
    - image: redis
ours:
  zfs.present: []
motd:
  file.managed:
    - contents: |
        npm.installed: is only text here
";

#[test]
fn a_module_that_3008_lacks_is_named_with_its_sls_and_the_minions_that_get_it() {
    let (demo, _dir) = start(Options { timeout: 60, ..Options::quiet(3) });
    let tree = demo.dir().join("srv/base");
    fs::create_dir(tree.join("_states")).unwrap();
    for (path, text) in [
        ("top.sls", "base:\n  '*': [outer]\n"),
        ("outer.sls", "include: [inner]\n"),
        ("inner.sls", STATES),
        ("unused.sls", "x: gem.installed\n"),
        ("_states/zfs.py", ""),
    ] {
        fs::write(tree.join(path), text).unwrap();
    }
    let report = Operator::on(demo.dir()).run(&["--read-only", "doctor", "--json"]).exits(1).json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 2, "{report:#}");
    for (module, minions) in [("docker_container", json!(demo.minions())), ("mysql_user", json!(["db001"]))] {
        let finding = findings.iter().find(|it| it["summary"].as_str().unwrap().contains(module)).unwrap();
        assert_eq!((&finding["minions"], &finding["severity"]), (&minions, &json!("info")));
        assert!(finding["evidence"].to_string().contains("inner"), "{finding:#}");
    }
    assert!(report["notes"].to_string().contains("module gem"), "{report:#}");
}
