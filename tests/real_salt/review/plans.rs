use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{contents, managed, write_on};
use crate::lab::Lab;
use crate::rollouts::operator;
use crate::support::{Operator, Terminal};

const APPLY: [&str; 4] = ["apply", "--plan", "p.plan", "--yes"];
const WEB: [&str; 2] = ["web01", "web02"];

fn plan_text(operator: &Operator) -> String {
    std::fs::read_to_string(operator.home().join("p.plan")).unwrap()
}

#[test]
fn a_plan_is_applied_only_while_it_holds_and_only_to_its_minions() {
    let (lab, name) = (Lab::shared(), "planned");
    let operator = operator(&lab);
    let noisy = "noisy:\n  test.configurable_test_state:\n    - changes: True\n    \
                 - comment: \"{{ None | strftime('%Y-%m-%d %H:%M:%S.%f') }} pid {{ range(99, 9999) | random }}\"\n";
    lab.write_state("planned.sls", &(managed(name, "new") + noisy));
    write_on(&lab, &["web01", "web02", "db03"], name, "old\n");
    operator.run(&["plan", "web*", name, "--out", "p.plan", "--detailed-exit-code"]).exits(3);
    assert_eq!(operator.home().join("p.plan").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let reviewer = Operator::new::<&str>([]);
    std::fs::write(reviewer.home().join("p.plan"), plan_text(&operator)).unwrap();
    let read = reviewer.run(&["report", "p.plan", "--json"]).exits(0).json();
    assert_eq!((&read["minions"]["web02"]["changes"], &read["test"]), (&json!([name, "noisy"]), &json!(true)));

    write_on(&lab, &["web02"], name, "edited by hand\n");
    let stale = operator.run(&APPLY).exits(1).stdout;
    assert!(stale.contains("1 minion: web02") && stale.contains("-edited by hand"), "{stale}");
    assert_eq!(contents(&lab, name), "old | edited by hand | old");

    write_on(&lab, &["web02"], name, "old\n");
    operator.run(&APPLY[..3]).exits(2);
    operator.run(&[&APPLY[..], &["--read-only"]].concat()).exits(2);
    assert_eq!(contents(&lab, name), "old | old | old");
    let applied = operator.run(&[&APPLY[..], &["--batch", "1", "--json"]].concat()).exits(0).json();
    assert_eq!((&*contents(&lab, name), applied["jids"].as_array().unwrap().len()), ("new | new | old", 2));
    // It has been applied, so it is stale.
    operator.run(&APPLY).exits(1);
}

#[test]
fn a_plan_holds_no_secret_and_is_stale_once_one_changes() {
    let (lab, name) = (Lab::shared(), "sealed");
    let operator = operator(&lab);
    let write = |secret: &str| {
        lab.write_state("sealed.sls", &managed(name, &format!("password={secret} {{{{ pillar.pin }}}}")))
    };
    let (pillar, other) = ("pillar={pin: inline-48151623}", "pillar={pin: inline-42424242}");
    write("first-secret");
    write_on(&lab, &["web01"], name, "old\n");
    operator.run(&["plan", "web01", name, pillar, "--out", "p.plan"]).exits(0);
    let saved = plan_text(&operator);
    assert!(!saved.contains("first-secret") && !saved.contains("48151623") && saved.contains("+password="), "{saved}");

    assert!(operator.run(&APPLY).exits(2).stderr.contains("give pillar= again"));
    operator.run(&[&APPLY[..], &[other]].concat()).exits(1);
    write("second-secret");
    let stale = operator.run(&[&APPLY[..], &[pillar]].concat()).exits(1).stdout;
    assert!(stale.contains("but for a masked value") && !stale.contains("second-secret"), "{stale}");
    assert_eq!(contents(&lab, name), "old | - | -");

    let keyless = crate::rollouts::operator(&lab);
    std::fs::write(keyless.home().join("p.plan"), saved).unwrap();
    let applied = keyless.run(&[&APPLY[..], &[pillar]].concat()).exits(0).stdout;
    assert!(applied.contains("masked values could not be compared in sealed"), "{applied}");
    assert_eq!(contents(&lab, name), "password=second-secret inline-48151623 | - | -");
}

#[test]
fn a_new_files_contents_are_unknown_so_a_changed_tree_is_stale() {
    let (lab, name) = (Lab::shared(), "unseen");
    let operator = operator(&lab);
    lab.write_state("unseen.sls", &managed(name, "reviewed"));
    assert!(operator.run(&["plan", "web01", name, "--out", "p.plan"]).exits(0).stdout.contains("contents unknown"));
    lab.write_state("unseen.sls", &managed(name, "slipped in"));
    assert!(operator.run(&APPLY).exits(1).stdout.contains("the state tree has changed"));
    assert_eq!(contents(&lab, name), "- | - | -");
    lab.write_state("unseen.sls", &managed(name, "reviewed"));
    operator.run(&APPLY).exits(0);
    assert_eq!(contents(&lab, name), "reviewed | - | -");
}

#[test]
fn a_real_change_that_the_plan_did_not_show_is_reported() {
    let lab = Lab::shared();
    let (operator, target) = (operator(&lab), "{{ grains.workdir }}.shifted");
    let meddle = format!("meddle:\n  cmd.run:\n    - name: echo meddled > {target}\n");
    lab.write_state("shifted.sls", &(meddle + &managed("shifted", "same")));
    write_on(&lab, &["web01"], "shifted", "same\n");
    operator.run(&["plan", "web01", "shifted", "--out", "p.plan"]).exits(0);
    let applied = operator.run(&[&APPLY[..], &["--json"]].concat()).exits(0).json();
    let drift = &applied["minions"]["web01"]["preview_drift"];
    assert_eq!(*drift, json!(["shifted (file.managed) changed; the preview showed no change"]));
}

#[test]
fn the_console_saves_a_plan_and_applies_it_only_while_it_holds() {
    let (lab, name) = (Lab::shared(), "kept");
    let operator = operator(&lab);
    lab.write_state("kept.sls", &managed(name, "new"));
    write_on(&lab, &WEB, name, "old\n");
    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("3 minions").press("/web*\rp").sees("States").press("kept\r").sees("apply this preview");
    terminal.press(":save-plan p.plan\r").sees("Saved the plan");

    write_on(&lab, &["web01"], name, "by hand\n");
    terminal.press(":apply-plan p.plan\r").sees("Difference 1 on 1 minion: web01").sees("-by hand");
    terminal.press("2a").sees("The plan is stale: :review");
    assert_eq!(contents(&lab, name), "by hand | old | -");

    write_on(&lab, &["web01"], name, "old\n");
    terminal.press(":apply-plan p.plan\r").sees("The saved plan still holds").sees("yes, on 2 minions");
    terminal.press("y").sees("APPLY kept").sees("2 changed");
    assert_eq!(contents(&lab, name), "new | new | -");
}
