//! Runs large enough for the console to study them on another thread.

use saltdeck::demo::MIGRATION_LOCK;

use super::Stage;
use crate::support::{Operator, wait_until};

const MINIONS: usize = 600;

#[test]
fn keys_typed_ahead_of_a_search_act_on_what_it_finds() {
    let stage = Stage::red(MINIONS);
    let locked = stage.demo.minions_with(MIGRATION_LOCK.quirk);
    let mut terminal = stage.console(&["watch"]);
    terminal.sees("done").press(&format!("/{}\r*r", MIGRATION_LOCK.text));
    terminal.sees(&format!("yes, on {} minions", locked.len())).press("y");
    wait_until("all are retried", || stage.applies()[1..].concat().len() == locked.len());
    assert_eq!(stage.applies()[1..].concat(), locked);
}

#[test]
fn counts_by_state_and_the_comparison_arrive_with_no_further_key() {
    let stage = Stage::red(MINIONS);
    let locked = stage.demo.minions_with(MIGRATION_LOCK.quirk).len();
    let mut terminal = stage.console(&["watch"]);
    terminal.sees("done").press("bb").sees("by state").sees_that("the migration's failures", |screen| {
        screen.lines().any(|line| line.contains("app-migrate") && line.contains(&format!(" {locked} failed")))
    });

    terminal.press("3").sees("3 causes");
    stage.operator.run(&["apply", "*", "--yes", "--json"]).exits(1);
    terminal.sees("2 causes").sees("since last: 0 new, 1 fixed").sees_no("updating");
}

#[test]
fn a_run_s_summary_is_saved_even_if_the_console_quits_as_it_ends() {
    let stage = Stage::quiet(MINIONS);
    let mut terminal = stage.console(&["watch"]);
    let colleague = Operator::on(stage.demo.dir());
    let report = colleague.run(&["apply", "*", "--yes", "--json"]).exits(0).json();
    assert_eq!(terminal.sees("done").press("q").exit_code(), 0);

    let master = std::fs::read_dir(stage.operator.state_dir().join("masters")).unwrap().next().unwrap().unwrap();
    let summary = master.path().join(format!("runs/{}.json", report["jid"].as_str().unwrap()));
    assert!(summary.exists(), "{summary:?}");
}
