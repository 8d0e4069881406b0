use std::fs;

use saltdeck::demo::{Demo, INSTANT, Options};
use tempfile::TempDir;

use super::commands::{database, minions_that_ran};
use crate::support::{Operator, Terminal, wait_until};

/// The demo as a newcomer gets it, once its highstate has ended.
fn lived_in() -> (Demo, Operator, TempDir) {
    let dir = TempDir::new().unwrap();
    let options = Options { minions: 40, speed: INSTANT, stragglers: false, oncall: false, ..Options::default() };
    let demo = Demo::start(dir.path(), options).unwrap();
    wait_until("the highstate has ended", || demo.is_idle());
    let operator = Operator::on(demo.dir());
    (demo, operator, dir)
}

#[test]
fn the_overview_leads_from_a_cause_to_its_commit_its_history_and_a_preview() {
    let (demo, operator, _dir) = lived_in();
    operator.run(&["collect"]).exits(0);
    let mut console = Terminal::sized(&operator, &[], 80, 24);
    console.sees("[0 Overview]").sees("failing, 24h").press("/tuning\r").sees("Tune nginx for each kernel");
    console.press("jj\r").sees("Overview › Commit").sees("tuning/{{ grains['kernelrelease'] }}.conf");
    console.press("\x1b").sees("failing, 24h").press("T").sees("[6 History]").sees("(nginx-tuning)");
    console.press("\x1b").sees("[0 Overview]").press("p");
    let previews = || Vec::from_iter(demo.publishes().into_iter().filter(|publish| publish.call.runs_states()));
    wait_until("the preview is sent", || !previews().is_empty());
    let [preview] = &previews()[..] else { panic!("more than one job") };
    assert!(preview.call.is_highstate() && preview.call.is_preview());
    assert_eq!(preview.minions, demo.minions_with(saltdeck::demo::MISSING_SOURCE.quirk));
}

#[test]
fn the_page_of_a_cause_offers_its_actions() {
    let (_demo, operator, _dir) = lived_in();
    operator.run(&["collect"]).exits(0);
    let mut console = Terminal::sized(&operator, &[], 80, 24);
    console.sees("failing, 24h").press("/tuning\r").sees("Tune nginx for each kernel").sees("not found");
    console.press("\r").sees("Overview › nginx-tuning").sees("o source").press("O").sees("nginx-tuning › Commit");
    console.press("r").sees("yes, on").press("n").sees("Cancelled").press("o").sees("› salt://nginx/tuning");
}

#[test]
fn doctors_last_result_is_shown_whoever_ran_it_and_nothing_runs_it_unasked() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options::quiet(5)).unwrap();
    let operator = Operator::on(demo.dir());
    let mut console = Terminal::sized(&operator, &[], 80, 24);
    console.sees("7 Doctor: not run yet").press("7").sees("Check the master and the 5 minions");
    assert!(demo.publishes().is_empty());
    console.press("\r").sees("checks passed").press("1").sees("on 5 minions, ");
    operator.run(&["doctor", "web001"]);
    Terminal::sized(&operator, &[], 80, 24).sees("7 Doctor: ").sees("on 1 minion, ");
}

#[test]
fn in_fleet_a_later_good_apply_hides_no_failure() {
    let (demo, operator, _dir) = lived_in();
    let failing = demo.minions_with(saltdeck::demo::MISSING_SOURCE.quirk).remove(0);
    Operator::on(demo.dir()).run(&["apply", &failing, "motd", "--yes"]).exits(0);
    let mut console = Terminal::sized(&operator, &[], 100, 24);
    console.sees("[1 Fleet]").press("0").sees("failing, 24h").press(&format!("1/{failing}\r"));
    console
        .sees_that("its failure", |screen| screen.lines().any(|row| row.contains(&*failing) && row.contains("failed")));
}

#[test]
fn fleet_the_overview_and_status_give_the_same_counts() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options { failures: true, ..Options::quiet(40) }).unwrap();
    let (operator, colleague) = (Operator::on(demo.dir()), Operator::on(demo.dir()));
    let report = colleague.run(&["apply", "*", "--yes", "--json"]).exits(1).json();
    let failed = report["minions"].as_object().unwrap().iter().filter(|(_, it)| it["status"] == "failed");
    let failed = Vec::from_iter(failed.map(|(id, _)| id.as_str()));
    for minion in [failed[0], "web001"] {
        demo.command(&format!("down {minion}")).unwrap();
    }
    colleague.run(&["run", "*", "test.ping", "--yes"]);
    wait_until("both are overdue", || operator.run(&["status", "--json"]).json()["counts"]["silent"] == 2);

    let mut console = Terminal::sized(&operator, &[], 120, 24);
    console.sees("[1 Fleet]").sees(&format!("{} failing, 2 silent", failed.len()));
    console.press("/web001\r").sees("1 of 40 match").press(":mute 1h new disk\r").sees("muted").press("\x1b");
    console.sees(&format!("{} failing, 1 silent, 1 muted", failed.len()));
    console.press("0").sees(&format!("{} failing  1 silent  1 muted", failed.len()));
    let status = operator.run(&["status"]).exits(1).stdout;
    let expected = format!("40 minions: {} failing, 1 silent, {} good, 1 muted\n", failed.len(), 39 - failed.len());
    assert!(status.starts_with(&expected) && status.contains("web001: muted by "), "{status}");
    assert!(status.contains(" UTC: new disk\n"), "{status}");
}

#[test]
fn the_console_is_current_again_after_a_query_that_failed() {
    let (_demo, operator, _dir) = lived_in();
    operator.run(&["collect"]).exits(0);
    let mut console = Terminal::sized(&operator, &[], 100, 24);
    console.sees("failing, 24h").sees_no("Not current");
    // The bus is quiet, so only the queries notice.
    let sql = rusqlite::Connection::open(database(&operator)).unwrap();
    sql.execute_batch("ALTER TABLE commits RENAME COLUMN hash TO away").unwrap();
    console.press("10").sees("Not current: cannot use the history");
    sql.execute_batch("ALTER TABLE commits RENAME COLUMN away TO hash").unwrap();
    console.sees_no("Not current");
}

/// The returns are more than the console holds for the history, so most have to come from the job cache.
#[test]
fn a_run_that_arrives_in_a_rush_is_stored_whole() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options { states: 200, failures: true, ..Options::quiet(300) }).unwrap();
    let operator = Operator::on(demo.dir());
    operator.run(&["collect"]).exits(0);
    let mut console = Terminal::sized(&operator, &[], 100, 24);
    console.sees("[0 Overview]").sees("300 stale");
    let sent = Operator::on(demo.dir()).run(&["apply", "*", "--yes", "--json"]).exits(1).json();
    let failed = sent["minions"].as_object().unwrap().values().filter(|it| it["status"] == "failed").count();
    console.sees_that("the whole run", |screen| {
        let is_whole =
            [format!("{failed} failing"), format!("{} good", 300 - failed)].iter().all(|it| screen.contains(it));
        is_whole && !screen.contains("Not current") && !screen.contains("A gap")
    });
    assert_eq!(minions_that_ran(&operator), 300);
}

#[test]
fn the_overview_says_that_it_is_not_current_for_as_long_as_the_history_waits() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options { states: 5000, ..Options::quiet(10) }).unwrap();
    let operator = Operator::on(demo.dir());
    operator.run(&["collect"]).exits(0);
    let mut console = Terminal::sized(&operator, &[], 100, 24);
    console.sees("[0 Overview]").sees("10 stale");
    // One return of so many states is a rush by itself. They keep coming, as a slow machine could miss one warning.
    console.sees_that("the warning", |screen| {
        Operator::on(demo.dir()).run(&["apply", "web001", "--yes"]).exits(0);
        screen.contains("Not current: a large run")
    });
    console.sees_no("Not current").sees("9 stale");
}

#[test]
fn a_report_dates_its_causes_and_names_their_suspects() {
    let (demo, operator, _dir) = lived_in();
    let failing = demo.minions_with(saltdeck::demo::MISSING_SOURCE.quirk).remove(0);
    let cause = &operator.run(&["apply", &failing, "--yes", "--json"]).exits(1).json()["causes"][0];
    assert_eq!((&cause["runs"], &cause["suspects"][0]["subject"]), (&2.into(), &"Tune nginx for each kernel".into()));
    assert!(cause["since"].is_string() && cause["suspects"][0]["commit"].as_str().unwrap().len() == 40, "{cause:#}");
}

#[test]
fn the_console_works_without_a_damaged_history() {
    let (_demo, operator, _dir) = lived_in();
    operator.run(&["collect"]).exits(0);
    fs::write(database(&operator), "not a database ".repeat(99)).unwrap();
    let mut console = Terminal::sized(&operator, &[], 100, 24);
    console.sees("There is no history").sees("damaged").press("1").sees("40 minions").press("q");
    assert_eq!(console.exit_code(), 0);
}

#[test]
fn a_demo_with_no_past_suspects_none_of_its_fresh_files() {
    let report = Operator::new(["--demo"]).run(&["apply", "web005", "nginx", "--test"]).exits(1).stdout;
    let suspects = Vec::from_iter(report.lines().filter(|line| line.to_lowercase().contains("suspect")));
    assert!(matches!(suspects[..], [only] if only.contains("Tune nginx for each kernel")), "{report}");
}
