//! Ids that are whole host names and states that are named by a path, as most fleets have them, at 80 columns.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::harness::Harness;
use super::screens::screen;

const FOLDER: &str = "/etc/systemd/system/multi-user.target.wants/node-exporter.service.d";

/// On saved output with no call in it. `limits.conf` fails on every seventh of 30 minions.
fn after(keys: &str) -> String {
    let returned = |number: usize| {
        let state = |name: &str, result: bool| {
            let path = format!("{FOLDER}/{name}");
            let comment = if result { "Updated" } else { "No space left on device" };
            let changes = if result { json!({"mode": "0644"}) } else { json!({}) };
            let body = json!({"result": result, "comment": comment, "changes": changes, "duration": number * 10});
            (format!("file_|-{path}_|-{path}_|-managed"), body)
        };
        let states = Value::from_iter([state("override.conf", true), state("limits.conf", !number.is_multiple_of(7))]);
        (format!("frontend-{number:02}.prod.eu-west-1.compute.internal"), states)
    };
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("run.json");
    std::fs::write(&file, Value::from_iter((1..=30).map(returned)).to_string()).unwrap();
    screen(&file, keys, (80, 24))
}

#[test]
fn every_view_keeps_the_file_s_name_and_tells_the_hosts_apart() {
    for (keys, on_one_row) in [
        ("3", &["4 minions", "/limits.conf"][..]),
        ("2t", &["/limits.conf", "worst on frontend-30"]),
        ("2x", &["service.d/limits.conf", "✗"]),
        ("2d", &["group B", "frontend-[07,14,21,28].…"]),
        ("2d", &["2 groups"]),
    ] {
        let screen = after(keys);
        assert!(screen.lines().any(|row| on_one_row.iter().all(|text| row.contains(text))), "{keys}:\n{screen}");
    }
}

#[test]
fn a_long_id_leaves_room_for_the_rest_of_its_row_in_fleet() {
    let screen = after("1");
    let mut rows = screen.lines().filter(|row| row.contains("frontend-")).peekable();
    assert!(rows.peek().is_some() && rows.all(|row| row.matches('…').count() == 1), "{screen}");
    assert!(!screen.contains("never seen"), "{screen}");
}

#[test]
fn a_secret_in_a_state_s_id_is_masked_before_the_id_is_cut() {
    const JID: &str = "20260310085955000000";
    let mut console = Harness::new(2);
    console.job(JID, "ann", "state.apply", json!(["backup"]));
    let id = "/usr/local/bin/mysqldump --all-databases --password=north/Star77";
    for (minion, changes) in [("web001", json!({"retcode": 0})), ("web002", json!({}))] {
        let state = json!({"result": true, "comment": "Done", "changes": changes, "duration": 5});
        console.returns(JID, minion, 0, json!({format!("cmd_|-{id}_|-{id}_|-run"): state}));
    }
    for keys in ["2s", "x", "t"] {
        console.press(keys).sees("mysqldum").sees_no("Star77");
    }
}
