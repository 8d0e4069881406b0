//! The steps of a previewed orchestration that Salt runs for real. The rules are those of `states/saltmod.py`.

use super::call::Call;
use super::states::{KEY_SEPARATOR, is_state_set};
use super::value::Value;

/// This one never looks at `test`.
const PARALLEL_RUNNERS: &str = "parallel_runners";
/// The keywords that rendering shares with the orchestration itself.
const RENDER_KEYWORDS: [&str; 5] = ["mods", "saltenv", "pillar", "pillarenv", "pillar_enc"];

/// The runner call that renders `orchestration` without running it. The two take only their first two arguments alike.
pub fn render_call(orchestration: &Call) -> Option<Call> {
    let kwargs = orchestration.kwargs.iter().filter(|(key, _)| RENDER_KEYWORDS.contains(&&**key)).cloned().collect();
    let call = Call { function: "state.orchestrate_show_sls".to_owned(), args: orchestration.args.clone(), kwargs };
    (call.args.len() <= 2).then(|| call.previewing())
}

/// The ids of such steps in what [`render_call`] returned. None where that is an error, and not the steps.
pub fn real_steps_rendered(answer: Value) -> Option<Vec<String>> {
    let (_, declarations) = answer.entries().next().filter(|(_, declarations)| declarations.is_map())?;
    let extensions = declarations.get("__extend__").items().flat_map(Value::entries);
    let real = declarations.entries().chain(extensions).filter(|(_, declaration)| {
        let of_salt = |module: Value| module.text().split('.').next() == Some("salt");
        declaration.entries().any(|(module, arguments)| {
            of_salt(module) && (module.text().ends_with(PARALLEL_RUNNERS) || overrides_test(arguments))
        })
    });
    Some(real.map(|(id, _)| id.text().into_owned()).collect())
}

/// `arguments` holds the function's name and maps of one argument each. Each of `names` may have arguments of its own.
fn overrides_test(arguments: Value) -> bool {
    arguments.items().any(|argument| {
        let [test, names, function] = argument.pick(["test", "names", "fun"]);
        [argument, function].iter().any(|name| name.raw_text() == Some(PARALLEL_RUNNERS.as_bytes()))
            || !test.is_null() && !test.is_truthy()
            || names.items().flat_map(Value::entries).any(|(_, own)| overrides_test(own))
    })
}

/// The ids of such steps, as far as a previewed orchestration's return shows them. In a preview, a state with changes
/// has no result.
pub fn real_steps_returned(states: Value) -> Vec<String> {
    let has_applied = |state: Value| state.get("result").as_bool() == Some(true) && state.get("changes").is_truthy();
    let real = states.entries().filter(|(key, step)| {
        let mut minions = step.get("changes").get("ret").entries().map(|(_, states)| states);
        key.text().ends_with(&format!("{KEY_SEPARATOR}{PARALLEL_RUNNERS}"))
            || minions.any(|states| is_state_set(states) && states.entries().any(|(_, state)| has_applied(state)))
    });
    real.map(|(_, step)| step.get("__id__").text().into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data;

    #[test]
    fn a_step_is_real_however_its_test_argument_is_given() {
        let rendered = data!({"master": {
            "plain": {"salt": [{"tgt": "*"}, "state"]},
            "previewed": {"salt": [{"test": true}, {"pillar": {"test": false}}, "state"]},
            "unset": {"salt": [{"test": null}, "state"]},
            "other": {"cmd": [{"test": false}, "run"]},
            "false": {"salt": [{"test": false}, "state"]},
            "zero": {"salt": [{"test": 0}, "state"]},
            "named": {"salt": [{"names": ["a", {"b": [{"test": false}]}]}, "state"]},
            "parallel": {"salt": [{"runners": {}}, "parallel_runners"]},
            "__extend__": [{"plain": {"salt": [{"test": false}]}}],
        }});
        let mut real = real_steps_rendered(rendered.value()).unwrap();
        real.sort();
        assert_eq!(real, ["false", "named", "parallel", "plain", "zero"]);
        assert_eq!(real_steps_rendered(data!({"master": ["No matching sls found"]}).value()), None);
    }
}
