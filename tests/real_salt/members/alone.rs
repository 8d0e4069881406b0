//! One master of the pair, without the other in view.

use std::fs;

use serde_json::Value;

use crate::lab::Pair;
use crate::support::Operator;

fn notes_of_masters(answer: &Value) -> Vec<&str> {
    let notes = answer["notes"].as_array().into_iter().flatten().filter_map(Value::as_str);
    notes.filter(|note| note.contains("in view")).collect()
}

pub fn says_that_minions_have_another(pair: &Pair) {
    let operator = Operator::on(pair.east.config_dir());
    operator.run(&["apply", "*", "ok", "--yes"]).exits(0);
    // Two names of one master are no second master.
    let aliases = pair.east.minion_config_dir("web01").join("minion.d/aliases.conf");
    fs::create_dir_all(aliases.parent().unwrap()).unwrap();
    fs::write(&aliases, "master:\n  - localhost\n  - 127.0.0.1\n").unwrap();
    let doctor = operator.run(&["--read-only", "doctor", "--json"]).json();
    fs::remove_file(aliases).unwrap();
    let [note] = notes_of_masters(&doctor)[..] else { panic!("{doctor}") };
    assert!(note.contains("both1") && note.contains("roam1") && !note.contains("web01"), "{note}");
    assert!(note.contains("2 masters (127.0.0.1, 127.0.0.2)"), "{note}");

    // The cached grains of a minion that is connected to both name only this master.
    let status = operator.run(&["status", "both*", "--json"]).exits(0).json();
    assert!(notes_of_masters(&status)[0].contains("doctor last found 4 minions"), "{status}");

    // `salt-call` leaves the whole list there.
    let newcomer = Operator::on(pair.east.config_dir());
    assert_eq!(notes_of_masters(&newcomer.run(&["status", "both*", "--json"]).exits(0).json()), [""; 0]);
    pair.east.salt_call("both1", &["test.true"]);
    let status = newcomer.run(&["status", "both*", "--json"]).exits(0).json();
    assert!(notes_of_masters(&status)[0].contains("the config of both1 names 2 masters"), "{status}");
}
