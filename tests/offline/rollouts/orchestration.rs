use saltdeck::engine::results::Outcome;
use serde_json::json;

use super::bench::{Bench, states};

const ORCHESTRATION: &str = "20260101000000000001";

fn publish(bench: &mut Bench, jid: &str, sls: &str, minion: &str) {
    let job = json!({"fun": "state.sls", "arg": [sls], "tgt": [minion], "tgt_type": "list", "minions": [minion]});
    bench.fire(format!("salt/job/{jid}/new"), job);
    bench.fire(format!("salt/job/{jid}/ret/{minion}"), json!({"id": minion, "return": states(minion == "a")}));
}

#[test]
fn a_batched_step_of_an_orchestration_that_began_before_we_did_is_one_run() {
    let mut bench = Bench::new();
    let step = json!({"type": "state", "name": "deploy", "tgt": "*", "args": {"arg": ["web"], "batch": "1"}});
    bench.fire(format!("salt/run/{ORCHESTRATION}/args"), step);
    publish(&mut bench, "20260101000000000002", "web", "a");
    publish(&mut bench, "20260101000000000003", "unrelated", "c");
    publish(&mut bench, "20260101000000000004", "web", "b");
    let id = bench.engine.runs.by_jid(ORCHESTRATION).unwrap().id;
    assert_eq!(bench.engine.orchestration_steps(id)[0].outcome, None);

    bench.fire(format!("salt/run/{ORCHESTRATION}/args"), json!({"type": "runner", "name": "cache.clear_all"}));
    let steps = bench.engine.orchestration_steps(id);
    assert_eq!(steps.iter().map(|step| step.outcome).collect::<Vec<_>>(), [Some(Outcome::Failed), None]);
    bench.id = steps[0].run.unwrap();
    assert_eq!(bench.statuses(), "ok failed");

    let result = json!({"name": "deploy", "result": false, "__jid__": "20260101000000000002"});
    let returned =
        json!({"fun": "runner.state.orch", "return": {"data": {"m": {"salt_|-deploy_|-deploy_|-state": result}}}});
    bench.fire("salt/run/20260101000000000000/ret".into(), returned);
    assert_eq!(bench.engine.runs.active().count(), 0);
    assert_eq!(
        bench.engine.orchestration_steps(bench.engine.runs.newest_state_run().unwrap().id)[0].run,
        Some(bench.id)
    );
}

#[test]
fn an_orchestration_whose_return_is_trimmed_or_no_states_is_never_good() {
    let render_error = json!({"data": {"m_master": ["Rendering SLS failed"]}, "outputter": "highstate"});
    for (value, status) in
        [(json!("VALUE_TRIMMED"), "incomplete"), (render_error, "failed"), (json!("Exception"), "failed")]
    {
        let mut bench = Bench::new();
        let data = json!({"fun": "runner.state.orch", "fun_args": ["site"], "return": value, "success": true});
        bench.fire(format!("salt/run/{ORCHESTRATION}/ret"), data);
        bench.id = bench.engine.runs.by_jid(ORCHESTRATION).unwrap().id;
        assert_eq!(bench.statuses(), status);
    }
}

#[test]
fn other_peoples_runners_are_not_runs() {
    let mut bench = Bench::new();
    bench.fire(format!("salt/run/{ORCHESTRATION}/new"), json!({"fun": "runner.jobs.list_jobs"}));
    assert_eq!(bench.engine.runs.iter().count(), 0);
}
