use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{APPLY, contents, file, managed, write_on};
use crate::lab::Lab;
use crate::rollouts::operator;
use crate::support::{Operator, Terminal};

const WEB: [&str; 2] = ["web01", "web02"];

fn plan_text(operator: &Operator) -> String {
    std::fs::read_to_string(operator.home().join("p.plan")).unwrap()
}

#[test]
fn a_plan_is_applied_only_while_it_holds_and_only_to_its_minions() {
    let (lab, name) = (Lab::shared(), "planned");
    let operator = operator(&lab);
    let noisy = "noisy: test.succeed_with_changes\n";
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
    keyless.run(&[&APPLY[..], &[pillar]].concat()).exits(1);
    write("first-secret");
    keyless.run(&[&APPLY[..], &[other]].concat()).exits(1);
    assert_eq!(contents(&lab, name), "old | - | -");
    keyless.run(&[&APPLY[..], &[pillar]].concat()).exits(0);
    assert_eq!(contents(&lab, name), "password=first-secret inline-48151623 | - | -");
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

#[test]
fn an_edit_during_a_plans_rollout_stops_it_before_the_next_wave_and_binds_its_resume() {
    let (lab, name) = (Lab::shared(), "midway");
    let operator = operator(&lab);
    let (tree, here) = (lab.dir().join("states/midway.txt"), "{{ grains.workdir }}.midway");
    // The first minion's own run edits the tree, so the edit falls between the two waves.
    let states = format!(
        "copy: {{file.managed: [name: {here}, source: salt://midway.txt]}}\n\
         edit: {{cmd.run: [name: echo slipped in > {}]}}",
        tree.display()
    );
    lab.write_state("midway.sls", &states);
    lab.write_state("midway.txt", "reviewed");
    operator.run(&["plan", "web*", name, "--out", "p.plan"]).exits(0);
    let stopped = operator.run(&[&APPLY[..], &["--batch", "1", "--canary", "web01"]].concat()).exits(1).stdout;
    assert!(stopped.contains("no longer holds") && stopped.contains("of web02 have changed"), "{stopped}");
    assert_eq!(contents(&lab, name), "reviewed | - | -");

    lab.write_state("midway.txt", "reviewed");
    std::fs::remove_file(file(&lab, "web01", name)).unwrap();
    let words = [&APPLY[..], &["--batch", "1", "--canary", "web01", "--batch-wait", "3s"]].concat();
    let mut applying = operator.command(&words).stderr(std::process::Stdio::null()).spawn().unwrap();
    lab.wait_until("the first wave has run", || std::fs::read_to_string(&tree).unwrap().contains("slipped"));
    applying.kill().and_then(|()| applying.wait()).unwrap();
    assert!(operator.run(&["resume", "--yes"]).exits(1).stdout.contains("no longer holds"));
    assert_eq!(contents(&lab, name), "reviewed | - | -");
}

#[test]
fn a_plan_of_version_1_applies_only_while_no_file_of_the_trees_has_changed() {
    let (lab, name) = (Lab::shared(), "elder");
    let operator = operator(&lab);
    lab.write_state("elder.sls", &managed(name, "new"));
    write_on(&lab, &["web01"], name, "old\n");
    operator.run(&["plan", "web01", name, "--out", "p.plan"]).exits(0);
    let old_plan = as_version_1(&operator, &lab);
    std::fs::write(operator.home().join("p.plan"), &old_plan).unwrap();

    lab.write_state("elder.txt", "no state reads this");
    assert!(operator.run(&APPLY).exits(1).stdout.contains("the state tree has changed"));
    std::fs::remove_file(lab.dir().join("states/elder.txt")).unwrap();
    let keyless = crate::rollouts::operator(&lab);
    std::fs::write(keyless.home().join("p.plan"), &old_plan).unwrap();
    assert!(keyless.run(&APPLY).exits(1).stdout.contains("could not be checked"));
    assert_eq!(contents(&lab, name), "old | - | -");
    operator.run(&APPLY).exits(0);
    assert_eq!(contents(&lab, name), "new | - | -");
}

/// The operator's plan as the first release would have saved it: with a keyed digest of the trees, and no inputs.
fn as_version_1(operator: &Operator, lab: &Lab) -> String {
    let script = r#"
import glob, hashlib, hmac, json, os, sys
home, lab = json.load(sys.stdin)
tree = hashlib.sha256()
for kind, root in [("States", lab + "/states"), ("Pillar", lab + "/pillar")]:
    tree.update(kind.encode() + b"\0\0\0")
    names = [os.path.relpath(os.path.join(at, name), root) for at, _, names in os.walk(root) for name in names]
    for name in sorted(names):
        tree.update(name.encode() + b"\0" + hashlib.sha256(open(os.path.join(root, name), "rb").read()).digest())
key = open(glob.glob(home + "/.local/state/saltdeck/**/digest.key", recursive=True)[0], "rb").read()
parts = b"".join(len(part).to_bytes(8, "big") + part for part in [b"plan", tree.hexdigest().encode()])
plan = json.load(open(home + "/p.plan"))["plan"]
del plan["inputs"]
plan["tree_digest"] = hmac.new(key, parts, "sha256").hexdigest()
for state in plan["states"]:
    state.pop("exact_digest", None)
checksum = hashlib.sha256(json.dumps(plan, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
print(json.dumps({"format": "saltdeck-plan", "version": 1, "checksum": checksum, "plan": plan}))
"#;
    lab.python(script, json!([operator.home(), lab.dir()]).to_string().as_bytes())
}
