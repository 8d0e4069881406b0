//! Fleets and runs large enough for the console to fetch rows in parts, and to study them on another thread.

use saltdeck::demo::MIGRATION_LOCK;

use super::Stage;
use crate::support::{Operator, Terminal, wait_until};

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
fn a_run_reaches_the_history_even_if_the_console_quits_as_it_ends() {
    let stage = Stage::quiet(MINIONS);
    let mut terminal = stage.console(&["watch"]);
    let colleague = Operator::on(stage.demo.dir());
    let report = colleague.run(&["apply", "*", "--yes", "--json"]).exits(0).json();
    assert_eq!(terminal.sees("done").press("q").exit_code(), 0);

    let stored = stage.operator.run(&["history", "--json"]).exits(0).json();
    assert_eq!(stored["entries"][0]["jid"], report["jid"]);
}

#[test]
fn the_cursor_walks_through_every_row_of_a_list_that_is_fetched_in_parts() {
    let stage = Stage::quiet(MINIONS);
    let listed = stage.operator.run(&["minions", "--json"]).exits(0).json();
    let ids: Vec<&String> = listed.as_object().unwrap().keys().collect();
    let mut terminal = Terminal::sized(&stage.operator, &[], 130, 20);
    terminal.sees(&format!("{MINIONS} minions")).press("s");
    for (keys, row) in [("j".repeat(300), 300), ("j".repeat(MINIONS), MINIONS - 1), ("k".repeat(400), MINIONS - 401)] {
        let in_detail_pane = format!("┬─ {} ─", ids[row]);
        let has_it = |screen: &str| screen.contains(&in_detail_pane);
        terminal.press(&keys).sees_that(&in_detail_pane, has_it);
    }
}

#[test]
fn an_idle_console_keeps_its_clock_and_its_ages_moving_and_publishes_nothing() {
    let stage = Stage::quiet(3);
    let mut terminal = Terminal::sized(&stage.operator, &[], 130, 20);
    terminal.sees("3 minions").press("\x12").sees("3 answered");
    let age = |screen: &str| {
        let after_up = screen.lines().nth(3).and_then(|row| row.split_once(" up "));
        after_up.and_then(|(_, rest)| rest.split_once('s')?.0.parse::<u32>().ok())
    };
    terminal.sees_that("an age past the last busy frame", |screen| age(screen) >= Some(5));
    let before = terminal.text();
    terminal.sees_that("the clock move", |screen| screen.lines().next() != before.lines().next());
    terminal.sees_that("the age move", |screen| age(screen) > age(&before));
    assert_eq!(stage.demo.publishes().iter().map(|job| &*job.call.function).collect::<Vec<_>>(), ["test.ping"]);
}
