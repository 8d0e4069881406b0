//! Judges the answer to a health call. A minion passes only on positive evidence.

use crate::engine::results::{Expect, Results};
use crate::salt::{Call, Kind, Return, Value};

/// The call to send for the health call that was typed.
///
/// A command that returns only text shows its exit status in the job's `retcode`. That stays 0 if the command hits its
/// `timeout`, or has `ignore_retcode` or `bg`, so a command with any options is run through `cmd.run_all`.
pub fn call_to_send(typed: &Call) -> Call {
    let returns_text = matches!(&*typed.function, "cmd.run" | "cmd.run_stdout" | "cmd.run_stderr" | "cmd.shell");
    if !returns_text || typed.args.len() + typed.kwargs.len() <= 1 {
        return typed.clone();
    }
    let call = Call { function: "cmd.run_all".to_owned(), ..typed.clone() };
    let needs_shell = typed.function == "cmd.shell" && typed.get("python_shell").is_none();
    if needs_shell { call.kwarg("python_shell", &true) } else { call }
}

pub fn passes(call: &Call, answer: &Return) -> bool {
    let value = answer.value.value();
    let mut results = Results::new(if call.runs_states() { Expect::Preview } else { Expect::Function });
    if !results.record(answer).iter().all(|(_, status)| status.is_good()) {
        return false;
    }
    match call.function.split_once('.') {
        _ if call.runs_states() => has_content(value),
        Some(("cmd", "has_exec" | "which" | "which_bin")) => has_content(value),
        Some(("cmd", name)) => exit_status(name, answer) == Some(0),
        Some((module, _)) => has_content(value) && !reports_trouble(module, value),
        None => false,
    }
}

pub(super) fn exit_status(name: &str, answer: &Return) -> Option<i64> {
    let value = answer.value.value();
    if name.ends_with("retcode") {
        value.as_i64()
    } else if name == "run_bg" || value.is_null() {
        None
    } else {
        value.find("retcode").map_or(answer.retcode, Value::as_i64)
    }
}

/// Whether anything in it is other than null, false or empty. `grains.item` of a missing grain is `{name: ""}`.
fn has_content(value: Value) -> bool {
    match value.kind() {
        Kind::Null => false,
        Kind::Bool(yes) => yes,
        Kind::List(mut items) => items.any(has_content),
        Kind::Map(mut entries) => entries.any(|(_, inner)| has_content(inner)),
        _ => !value.text().trim().is_empty(),
    }
}

fn reports_trouble(module: &str, value: Value) -> bool {
    let is_false = |inner: Value| inner.as_bool() == Some(false);
    let is_error = |key: Value| matches!(&*key.text().to_lowercase(), "error" | "errors");
    let bad_status = module == "http" && value.get("status").as_i64().is_some_and(|status| status >= 400);
    // `service.status` with a glob, for one, answers with a map of booleans.
    bad_status
        || value.items().any(is_false)
        || value.entries().any(|(key, inner)| is_false(inner) || is_error(key) && inner.is_truthy())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data;
    use crate::salt::{MinionId, args};

    #[test]
    fn only_positive_evidence_passes() {
        let table = [
            ("service.status", data!(true), Some(0), true),
            ("service.status", data!(false), Some(0), false),
            ("service.status", data!({"a": true, "b": false}), Some(0), false),
            ("service.status", data!({}), Some(0), false),
            ("ps.pgrep", data!(null), Some(0), false),
            ("ps.pgrep", data!([]), Some(0), false),
            ("ps.pgrep", data!([412]), Some(0), true),
            ("status.pid", data!(" \n"), Some(0), false),
            ("grains.item", data!({"ready": ""}), Some(0), false),
            ("grains.get", data!(0), Some(0), true),
            ("http.query", data!({"error": "Connection refused"}), Some(0), false),
            ("http.query", data!({"status": 503, "body": "draining"}), Some(0), false),
            ("http.query", data!({"status": 200, "body": "", "error": null}), Some(0), true),
            ("network.connect", data!({"result": false, "comment": "Unable to connect"}), Some(0), false),
            ("nginx.status", data!("'nginx.status' is not available."), Some(254), false),
            ("cmd.run", data!(""), Some(0), true),
            ("cmd.run", data!("all well"), Some(1), false),
            ("cmd.run", data!("all well"), None, false),
            ("cmd.retcode", data!(0), Some(0), true),
            ("cmd.retcode", data!(1), Some(0), false),
            ("cmd.run_all", data!({"retcode": 0, "stdout": ""}), Some(0), true),
            ("cmd.run_all", data!({"retcode": 1, "stdout": "Timed out"}), Some(0), false),
            ("cmd.run_all", data!({"retcode": null, "stdout": ""}), Some(0), false),
            ("cmd.run_bg", data!({"pid": 412}), Some(0), false),
            ("cmd.which", data!(null), Some(0), false),
            ("state.apply", data!({}), Some(0), false),
        ];
        for (function, value, retcode, expected) in table {
            let answer = Return { retcode, ..Return::new(MinionId::new("web01"), value.clone()) };
            assert_eq!(passes(&Call::new(function), &answer), expected, "{function} {value:?} {retcode:?}");
        }
    }

    #[test]
    fn a_command_with_options_is_run_so_that_its_exit_status_shows() {
        let sent =
            |function: &str, line: &str| call_to_send(&args::parse(function, &args::split(line).unwrap())).typed_line();
        assert_eq!(sent("cmd.run", "check"), "cmd.run check");
        assert_eq!(sent("cmd.run", "check timeout=1"), "cmd.run_all check timeout=1");
        assert_eq!(sent("cmd.shell", "check bg=1"), "cmd.run_all check bg=1 python_shell=True");
        assert_eq!(sent("cmd.retcode", "check timeout=1"), "cmd.retcode check timeout=1");
    }
}
