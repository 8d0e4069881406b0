//! The steps of an orchestration, as the master announces and returns them.

use crate::engine::results::is_state_set;
use crate::salt::{Jid, Job, MinionId, Return, Value};

/// A step as the master announces it. Nothing in a minion job names its orchestration, so until the orchestration
/// returns, the two are matched by function and target.
#[derive(Debug, Clone, Default)]
pub struct Announced {
    pub name: String,
    /// `state`, `function`, `runner` or `wheel`.
    kind: String,
    pub target: String,
    first_argument: Option<String>,
    pub batched: bool,
    pub jid: Option<Jid>,
}

impl Announced {
    pub fn read(data: Value) -> Self {
        let [name, kind, args] = data.pick(["name", "type", "args"]);
        Self {
            name: name.text().into_owned(),
            kind: kind.text().into_owned(),
            target: Job::from_load(Jid::new(""), data).target,
            first_argument: args.get("arg").items().next().map(|argument| argument.text().into_owned()),
            batched: args.get("batch").is_truthy(),
            jid: None,
        }
    }

    pub fn publishes(&self, job: &Job) -> bool {
        let Some(call) = &job.call else { return false };
        let same_call = match &*self.kind {
            "state" => {
                let first = call.args.first().map(|argument| argument.value().text());
                matches!(&*call.function, "state.sls" | "state.highstate" | "state.top")
                    && first.as_deref() == self.first_argument.as_deref()
            }
            kind => kind == "function" && call.function == self.name,
        };
        same_call && if self.batched { job.target_type == "list" } else { job.target == self.target }
    }
}

/// An orchestration returns its states under the master's own id, which may in turn be under `data`.
pub fn unwrap_states(answer: &Return) -> Return {
    let whole = &answer.value;
    let by_master = whole.value().find("data").unwrap_or(whole.value());
    match by_master.entries().next() {
        Some((master, states)) if by_master.entries().len() == 1 && !is_state_set(by_master) => {
            Return { minion: MinionId::new(master.text()), value: whole.share(states), ..answer.clone() }
        }
        _ => answer.clone(),
    }
}

/// Replaces the announced steps with those of the return, which says for certain which job each step sent.
pub fn learn_jobs(steps: &mut Vec<Announced>, states: Value) {
    if !is_state_set(states) {
        return;
    }
    let mut results: Vec<Value> = states.entries().map(|(_, result)| result).collect();
    results.sort_by_key(|result| result.get("__run_num__").as_i64().unwrap_or(i64::MAX));
    let mut seen = std::mem::take(steps);
    for result in results {
        let [name, jid] = result.pick(["name", "__jid__"]);
        let live = seen.iter().position(|step| step.name == name.text()).and_then(|at| seen.remove(at).jid);
        let jid = jid.as_str().and_then(|jid| Jid::parse(&jid)).or(live);
        steps.push(Announced { jid, ..Announced::default() });
    }
}
