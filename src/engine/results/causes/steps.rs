//! Reads the returns that a state holds in its changes: an orchestration's steps, and runs nested in `module.run`.

use foldhash::HashSet;

use crate::engine::results::rows::{State, is_state_set, prose};
use crate::salt::{MinionId, Value};

/// How far inside `changes` a nested run lies: deepest under `return`, `data` and the master's id.
const NESTED_RUN_DEPTH: usize = 3;

/// A minion and its return, which is None if it did not answer.
type StepReturn<'a> = (MinionId, Option<Value<'a>>);

/// The returns of a `salt.state` step.
pub(super) fn targeted_by<'a>(step: &State<'a>) -> Vec<StepReturn<'a>> {
    if step.function == "salt.state" { returns_in(step.changes, &step.comment.get()) } else { Vec::new() }
}

/// The returns of a `salt.state` step, or of all those in an orchestration that the step started.
pub(in crate::engine) fn orchestrated<'a>(step: &State<'a>) -> Vec<StepReturn<'a>> {
    let mut returns = targeted_by(step);
    if step.function == "salt.runner" {
        add_inner_returns(step.changes, &mut returns);
    }
    returns
}

fn add_inner_returns<'a>(changes: Value<'a>, returns: &mut Vec<StepReturn<'a>>) {
    find_runs(changes, &mut |run| {
        let mut steps: Vec<_> = run.entries().filter(|(key, _)| key.text().starts_with("salt_|-")).collect();
        steps.sort_by_key(|(_, step)| step.get("__run_num__").as_i64());
        for (key, step) in steps {
            if key.text().ends_with("_|-state") {
                returns.extend(returns_in(step.get("changes"), &prose(step.get("comment"))));
            } else if key.text().ends_with("_|-runner") {
                add_inner_returns(step.get("changes"), returns);
            }
        }
    });
}

fn returns_in<'a>(changes: Value<'a>, comment: &str) -> Vec<StepReturn<'a>> {
    let failed = named_as_failed(comment);
    let read = |(minion, value): (Value, Value<'a>)| {
        // An empty return is a run with no states, unless the step counts it as a failure: then the job was lost.
        let is_silent = value.as_bool() == Some(false)
            || value.raw_text().is_some_and(|text| text.starts_with(b"Minion did not return"))
            || !value.is_truthy() && failed.contains(&*minion.text());
        (MinionId::new(minion.text()), (!is_silent).then_some(value))
    };
    changes.get("ret").entries().map(read).collect()
}

/// What the minions answered on which a `salt.function` step failed. Its comment only names them.
pub(super) fn failed_calls<'a>(step: &State<'a>) -> Vec<(MinionId, Value<'a>)> {
    if step.function != "salt.function" {
        return Vec::new();
    }
    let comment = step.comment.get();
    let failed = named_as_failed(&comment);
    let answers = step.changes.get("ret").entries().map(|(minion, answer)| (MinionId::new(minion.text()), answer));
    answers.filter(|(minion, answer)| failed.contains(&**minion) && answer.is_truthy()).collect()
}

fn named_as_failed(comment: &str) -> HashSet<&str> {
    let list = comment.split_once("failed on minions: ").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
    list.split(" Function ").next().unwrap_or(list).split(", ").map(str::trim).collect()
}

pub(super) fn find_runs<'a>(changes: Value<'a>, found: &mut dyn FnMut(Value<'a>)) {
    fn search<'a>(value: Value<'a>, depth: usize, found: &mut dyn FnMut(Value<'a>)) {
        if is_state_set(value) {
            found(value);
        } else if depth > 0 {
            for (_, inner) in value.entries() {
                search(inner, depth - 1, found);
            }
        }
    }
    search(changes, NESTED_RUN_DEPTH, found);
}
