//! Two masters as one fleet, and each of them alone. `lab/pair.rs` has the minions.

mod alone;
mod losing;
mod reading;
mod sending;
mod traced;

use serde_json::Value;

use crate::lab::{EAUTH, PASSWORD, Pair};
use crate::stages::stages;
use crate::support::Operator;

const ALL: [&str; 7] = ["both1", "both2", "roam1", "roam2", "web01@east", "web01@west", "west1"];

stages! {
    mod of_a_pair {
        let pair = &Pair::start();
        let fleet = &Fleet { pair, operator: operator_of(pair) };
    }
    one_master_alone_says_that_minions_have_another: alone::says_that_minions_have_another(pair);
    a_machine_is_one_row_and_its_key_tells_it_from_a_namesake: reading::one_row_for_each_machine(fleet);
    what_a_members_own_history_holds_is_used: reading::earlier_history_is_used(fleet);
    a_pass_through_one_master_clears_a_failure_and_its_alert_through_the_other: reading::a_pass_clears_a_failure(fleet);
    a_scheduled_return_that_reaches_both_counts_once: reading::a_scheduled_return_counts_once(fleet);
    doctor_says_which_keys_differ: reading::doctor_compares_the_members(fleet);
    each_machine_runs_a_job_once_and_member_by_member: sending::once_each_and_by_member(fleet);
    plans_and_undo_span_the_members: sending::plans_and_undo(fleet);
    a_frozen_member_is_unknown_and_holds_up_no_other: losing::a_frozen_member(fleet);
    with_a_master_killed_in_mid_rollout_no_job_runs_twice: losing::a_master_killed_in_mid_rollout(fleet);
}

/// East is local, and west is behind salt-api.
struct Fleet<'a> {
    pair: &'a Pair,
    operator: Operator,
}

fn config_of(pair: &Pair) -> String {
    format!(
        "default_profile: all
profiles:
  east: {{config_dir: {}}}
  west: {{api: '{}', eauth: {EAUTH}}}
  all: {{members: [east, west]}}
",
        pair.east.config_dir().display(),
        pair.west.api_url()
    )
}

fn operator_of(pair: &Pair) -> Operator {
    let operator = Operator::new::<&str>([]).with_config(&config_of(pair));
    operator.with_variable("SALTAPI_USER", "ops").with_variable("SALTAPI_PASS", PASSWORD)
}

impl Fleet<'_> {
    #[track_caller]
    fn json(&self, arguments: &[&str], code: i32) -> Value {
        self.operator.run(&[arguments, &["--json"]].concat()).exits(code).json()
    }
}
