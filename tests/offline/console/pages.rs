//! How pages use the room that they have.

use saltdeck::questions::Question;
use saltdeck::questions::log_file::LogEntry;
use saltdeck::questions::logs::{Log, Logs, LogsAround};
use serde_json::json;

use super::harness::{Harness, START};

const JID: &str = "20260310085955000000";

fn with_paths(paths: [&str; 2]) -> Harness {
    let mut console = Harness::new(2);
    for (minion, path) in ["web001", "web002"].into_iter().zip(paths) {
        let load = json!({"id": minion, "jid": JID, "fun": "grains.items", "retcode": 0, "return": {"path": path}});
        console.event(&format!("salt/job/{JID}/ret/{minion}"), &load);
    }
    console
}

#[test]
fn a_long_value_stays_in_its_column_of_a_comparison() {
    let mut console = with_paths(["/usr/bin", &"/usr/local/bin:".repeat(9)]);
    let screen = console.press("*:compare<enter>").screen();
    assert_eq!(screen.lines().filter(|row| row.contains("/usr/local")).count(), 1, "{screen}");
    console.press("G<enter>").sees("web002: /usr/local/bin:");
}

#[test]
fn a_comparison_shows_where_two_long_values_differ_and_all_of_them_in_a_wide_window() {
    let paths = ["41", "42"].map(|release| format!("/srv/shop/production/eu-west/current/releases/{release}"));
    let paths = paths.each_ref().map(String::as_str);
    with_paths(paths).press("*:compare<enter>").sees("releases/41").sees("releases/42").sees_no("/srv/shop");
    with_paths(paths).resize(140, 24).press("*:compare<enter>").sees(paths[0]).sees(paths[1]);
}

#[test]
fn a_long_line_of_help_goes_on_in_its_own_column() {
    let screen = Harness::new(2).press("0?/source<enter>").screen();
    let column_of = |text: &str| screen.lines().find_map(|row| row.find(text)).unwrap_or_else(|| panic!("{screen}"));
    assert_eq!(column_of("History, the commit"), column_of("open the line that failed"));
}

#[test]
fn a_summary_that_would_be_cut_beside_the_breadcrumbs_gets_a_line_of_its_own() {
    for columns in 56..70 {
        Harness::new(2).resize(columns, 24).press("?").sees("Fleet › Help").sees("Esc goes back");
    }
}

#[test]
fn a_message_that_repeats_in_a_log_takes_one_row() {
    let time = START.parse().unwrap();
    let entry = |message: &str| LogEntry { time, level: "ERROR", message: message.into(), ..LogEntry::default() };
    let messages = ["Task was destroyed\ntask 1", "Task was destroyed\ntask 2", "Task was destroyed", "Disk full"];
    let logs = vec![Log { entries: messages.map(entry).into(), ..Log::default() }];
    let page = Logs::tell(&LogsAround { jid: None, from: time, to: time, logs });
    let rows = Vec::from_iter(
        page.nodes[0].children.iter().map(|row| (&row.text[row.text.len().min(19)..], row.children.len())),
    );
    assert_eq!(rows, [("3 times: Task was destroyed", 3), ("Disk full", 0)]);
}
