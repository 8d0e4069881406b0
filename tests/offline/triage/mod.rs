//! Judging returns, and reducing them to causes, groups and reports.

mod causes;
mod common;
mod exports;
mod faults;
mod judging;
mod kinds;
mod linking;
mod programs;
mod reviews;

use saltdeck::engine::results::{Expect, Results};
use saltdeck::salt::{Data, MinionId, Return};
use serde_json::{Value, json};

/// A state's id, result, comment and changes.
type Step<'a> = (&'a str, Value, &'a str, Value);

fn passed(id: &str) -> Step<'_> {
    (id, json!(true), "fine", json!({}))
}

fn changed(id: &str, changes: Value) -> Step<'_> {
    (id, json!(true), "updated", changes)
}

fn failed<'a>(id: &'a str, comment: &'a str) -> Step<'a> {
    (id, json!(false), comment, json!({}))
}

fn states(steps: &[Step]) -> Value {
    let state = |(number, (id, result, comment, changes)): (usize, &Step)| {
        let fields = json!({
            "__id__": id, "name": id, "__sls__": "app", "__run_num__": number, "result": result,
            "comment": comment, "changes": changes, "start_time": "08:38:14.546606", "duration": 1.5,
        });
        (format!("file_|-{id}_|-{id}_|-managed"), fields)
    };
    steps.iter().enumerate().map(state).collect()
}

fn answer(minion: &str, value: &Value) -> Return {
    Return::new(MinionId::new(minion), Data::of(value))
}

fn recorded(answers: impl IntoIterator<Item = Return>) -> Results {
    let mut results = Results::new(Expect::Apply);
    for answer in answers {
        results.record(&answer);
    }
    results
}
