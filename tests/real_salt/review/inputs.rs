//! A plan holds only while all that goes into its run is the same, whatever a preview shows.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use saltdeck::salt::inputs::{self, Comparison};
use saltdeck::salt::{Call, args};
use serde_json::{Value, json};

use super::{APPLY, CHECK, contents, differing_states, file, managed, write_on};
use crate::lab::{EAUTH, Lab, PASSWORD};
use crate::rollouts::operator;
use crate::support::{Operator, Terminal};

/// Each `<a|b>` is `a` when the plan is made, and `b` after the edit.
const HIDDEN: &str = r"
include: [hidden.base, hidden.real]
extend:
  extended: {cmd.run: [cwd: </tmp|/var>]}
{% set here = grains.workdir ~ '.hidden' %}
wipe: {cmd.run: [name: rm -f ./*.db, cwd: {{ here }}/<scratch|precious>]}
call: {module.run: [file.touch: [name: {{ here }}/<called|other>]]}
folder: {file.directory: [name: {{ here }}/folder, mode: <700|777>]}
quiet: {file.replace: [name: {{ here }}/quiet, pattern: old, repl: <new|evil>, show_changes: False]}
mask: {file.managed: [name: {{ here }}/mask, contents: '<0x0000000f|0xffffffff>']}
delay: {file.managed: [name: {{ here }}/delay, contents: <0.250s|900.000s>]}
pid: {file.managed: [name: {{ here }}/pid, contents: pid = <100|1>]}
copied: {file.managed: [name: {{ here }}/copied, source: salt://hidden/plain]}
imported: {file.managed: [name: {{ here }}/imported, source: salt://hidden/template, template: jinja]}
borrowed: {file.managed: [name: {{ here }}/borrowed, source: salt://hidden/reads, use: [file: imported]]}
named: {file.managed: [names: [{{ here }}/named: [source: salt://hidden/reads, template: jinja]]]}
guarded: {file.managed: [name: {{ here }}/guarded, source: salt://hidden/later, template: jinja]}
script: {cmd.script: [source: salt://hidden/script, onlyif: test -d {{ here }}/folder]}
same: {file.managed: [name: {{ here }}/same, contents: same]}
<|waiting: {cmd.run: [name: touch {{ here }}/ran, onlyif: test -d {{ here }}/folder]}>
";
const FILES: [(&str, &str); 11] = [
    ("init.sls", HIDDEN),
    ("base.sls", "extended: {cmd.run: [name: pwd]}"),
    ("real.sls", "{% if not opts['test'] %}real: {cmd.run: [name: echo <one|two>]}{% endif %}"),
    ("plain", "<reviewed|slipped in>"),
    ("template", "{% from 'hidden/' ~ 'map.jinja' import port %}{{ port }}"),
    ("map.jinja", "{% set port = <80|81> %}"),
    ("reads", "{{ salt['cp.get_file_str']('salt:/' ~ '/hidden/read') }}"),
    ("read", "<one|two>"),
    (
        "later",
        "{% if salt['file.directory_exists'](grains.workdir ~ '.hidden/folder') %}{% include 'hidden/part' %}{% endif %}",
    ),
    ("part", "<early|late>"),
    ("script", "echo <one|two>"),
];

fn write_hidden(lab: &Lab, is_edited: bool) {
    let choice = regex::Regex::new(r"<([^|<>]*)\|([^<>]*)>").unwrap();
    for (name, text) in FILES {
        lab.write_state(&format!("hidden/{name}"), &choice.replace_all(text, if is_edited { "$2" } else { "$1" }));
    }
}

#[test]
fn an_edit_that_no_preview_shows_makes_the_plan_stale_and_is_named_with_its_place() {
    let lab = Lab::shared();
    let (operator, here) = (operator(&lab), file(&lab, "web01", "hidden"));
    for path in ["scratch/a.db", "precious/a.db", "quiet", "mask", "delay", "pid"] {
        fs::create_dir_all(here.join(path).parent().unwrap()).unwrap();
        fs::write(here.join(path), "old\n").unwrap();
    }
    write_hidden(&lab, false);
    operator.run(&["plan", "web01", "hidden", "--out", "p.plan"]).exits(0);

    write_hidden(&lab, true);
    let report = operator.run(&[&APPLY[..], &["--allow-unchecked", "--json"]].concat()).exits(1).json();
    let edited = "borrowed call copied delay extended folder guarded imported mask named pid quiet script waiting wipe";
    assert_eq!(differing_states(&report), edited.split(' ').collect::<BTreeSet<_>>());
    let text = operator.run(&APPLY).exits(1).stdout;
    for said in [
        "wipe  salt://hidden/init.sls:6",
        "salt://hidden/part differs",
        "hidden/real.sls keeps for a real run differs",
        "+0xffffffff",
        "+pid = 1\n",
    ] {
        assert!(text.contains(said), "{said} is not in {text}");
    }
    assert!(here.join("precious/a.db").exists() && here.join("scratch/a.db").exists() && !here.join("folder").exists());

    write_hidden(&lab, false);
    lab.write_state("hidden/unread.sls", "other: test.nop");
    operator.run(&APPLY).exits(0);
    assert!(here.join("precious/a.db").exists() && !here.join("scratch/a.db").exists() && !here.join("ran").exists());
    assert_eq!(fs::read_to_string(here.join("guarded")).unwrap(), "early");
}

#[test]
fn a_template_that_writes_the_time_holds_until_anything_else_in_it_changes() {
    let (lab, name) = (Lab::shared(), "dated");
    let operator = operator(&lab);
    let state = "dated: {file.managed: [name: {{ grains.workdir }}.dated, source: salt://dated, template: jinja]}";
    let write = |delay: &str| lab.write_state("dated", &format!("{delay} {{{{ None | strftime('%F %T.%f') }}}}\n"));
    lab.write_state("dated.sls", state);
    write("0.250s");
    write_on(&lab, &["web01"], name, "old\n");
    let saved = operator.run(&["plan", "web01", name, "--out", "p.plan"]).exits(0);
    assert!(!saved.stderr.contains("--allow-unchecked"), "{saved:?}");
    write("900.000s");
    assert!(operator.run(&APPLY).exits(1).stdout.contains("+900.000s"));
    write("0.250s");
    operator.run(&APPLY).exits(0);
    assert!(contents(&lab, name).starts_with("0.250s 20"));
}

/// Moves the clock of the job's process on, as a tree that takes three minutes to render would.
const SLOW_TO_RENDER: &str = "#!py
import datetime
import salt.utils.dateutils as dates

def run():
    cast = dates.date_cast
    dates.date_cast = lambda date: cast(date) if date else cast(date) + datetime.timedelta(minutes=3)
    return {'late': {'file.managed': [{'name': __grains__['workdir'] + '.late'}, {'source': 'salt://late'}, {'template': 'jinja'}]}}
";

#[test]
fn the_time_in_a_template_is_known_for_the_time_however_long_the_tree_takes_to_render() {
    let lab = Lab::shared();
    lab.write_state("late.sls", SLOW_TO_RENDER);
    lab.write_state("late", "{{ None | strftime('%F %T.%f') }}\n");
    let saved = operator(&lab).run(&["plan", "web01", "late", "--out", "p.plan"]).exits(0);
    assert!(!saved.stderr.contains("--allow-unchecked"), "{saved:?}");
}

#[test]
fn a_tree_that_renders_differently_each_time_is_said_to_and_is_applied_only_if_allowed() {
    let (lab, name) = (Lab::shared(), "restless");
    let operator = operator(&lab);
    let noisy = "noisy:\n  test.configurable_test_state:\n    - changes: True\n    \
                 - comment: \"{{ None | strftime('%F %T.%f') }} pid {{ range(99, 99999) | random }}\"\n";
    lab.write_state("restless.sls", &(managed(name, "new") + noisy));
    write_on(&lab, &["web01"], name, "old\n");
    let saved = operator.run(&["plan", "web01", name, "--out", "p.plan"]).exits(0);
    assert!(saved.stderr.contains("noisy (SLS restless): its declaration renders differently each time"), "{saved:?}");

    let plan = operator.run(&[&APPLY[..], &["--json"]].concat()).exits(1).json()["plan"].take();
    assert_eq!((&plan["stale"], &plan["unchecked"][0]["state"]), (&json!(false), &json!("noisy")), "{plan:#}");
    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("3 minions").press(":apply-plan p.plan\r").sees("could not be checked");
    terminal.press("2a").sees(":allow-unchecked");
    assert_eq!(contents(&lab, name), "old | - | -");
    terminal.press(":allow-unchecked\r").sees("Not compared on web01").sees("yes, on 1 minion");
    terminal.press("y").sees("APPLY restless").sees("1 changed");
    assert_eq!(contents(&lab, name), "new | - | -");
}

#[test]
fn what_cannot_be_read_before_the_run_is_named_and_nothing_is_applied() {
    let (lab, name) = (Lab::shared(), "unreadable");
    let operator = operator(&lab);
    let states = "fetched: {file.managed: [name: {{ grains.workdir }}.fetched, source: 'http://127.0.0.1:1/a', skip_verify: True, onlyif: 'false']}\n\
                  nested: {module.run: [state.apply: [mods: ok], onlyif: 'false']}\n\
                  late: {file.managed: [name: {{ grains.workdir }}.late, source: salt://late, template: jinja, onlyif: 'false']}\n";
    lab.write_state("late", "{{ salt['user.info']('nobody-yet').home }}");
    lab.write_state("unreadable.sls", &(managed(name, "new") + states));
    operator.run(&["plan", "web01", name, "--out", "p.plan"]).exits(0);
    let plan = operator.run(&[&APPLY[..], &["--json"]].concat()).exits(1).json()["plan"].take();
    let named: BTreeSet<_> =
        plan["unchecked"].as_array().unwrap().iter().filter_map(|it| it["state"].as_str()).collect();
    assert_eq!((named, &*contents(&lab, name)), (BTreeSet::from(["fetched", "late", "nested"]), "- | - | -"));
}

#[test]
fn under_an_acl_that_refuses_the_digests_a_plan_applies_only_if_allowed_and_no_diff_is_noise() {
    let acl = format!("external_auth: {{{EAUTH}: {{deployer: ['test.*', 'state.*', 'saltutil.find_job']}}}}");
    let (lab, name) = (Lab::builder().minions(1).master_config(&acl).start(), "limited");
    let options = ["-c", lab.config_dir().to_str().unwrap(), "--eauth", EAUTH].map(String::from);
    let operator =
        Operator::new(options).with_variable("SALTAPI_USER", "deployer").with_variable("SALTAPI_PASS", PASSWORD);
    lab.write_state("limited.sls", &managed(name, "'0x0000000f'"));
    write_on(&lab, &["web01"], name, "old\n");
    assert!(operator.run(&["plan", "web01", name, "--out", "p.plan"]).exits(0).stderr.contains("--allow-unchecked"));
    let plan = operator.run(&[&APPLY[..], &["--json"]].concat()).exits(1).json()["plan"].take();
    assert!(plan["unchecked"][0]["text"].as_str().unwrap().contains("slsutil.renderer"), "{plan:#}");

    let allowed = [&APPLY[..], &["--allow-unchecked"]].concat();
    lab.write_state("limited.sls", &managed(name, "'0xffffffff'"));
    assert!(operator.run(&allowed).exits(1).stdout.contains("+0xffffffff"));
    assert_eq!(contents(&lab, name), "old");
    lab.write_state("limited.sls", &managed(name, "'0x0000000f'"));
    assert!(operator.run(&allowed).exits(0).stdout.contains("Not compared"));
    assert_eq!(contents(&lab, name), "0x0000000f");
}

#[test]
fn reading_the_inputs_puts_no_value_on_the_bus_or_in_the_job_cache_also_in_read_only_mode() {
    let (lab, name) = (Lab::shared(), "discreet");
    let (operator, secret) = (operator(&lab), "Osprey5521unseen");
    let state = format!("discreet: {{cmd.run: [name: 'true', env: {{TOKEN: {secret}}}]}}\n");
    lab.write_state("discreet.sls", &state);
    operator.run(&["plan", "web01", name, "--out", "p.plan", "--read-only"]).exits(0);
    operator.run(&[&CHECK[..], &["--read-only"]].concat()).exits(0);
    let holding = |text: &str| {
        let mut grep = std::process::Command::new("grep");
        grep.args(["-rl", text]).arg(lab.job_cache()).arg(operator.home()).output().unwrap().stdout
    };
    lab.wait_until("the digests are cached", || {
        String::from_utf8_lossy(&holding(r#""arguments", "cmd", "discreet""#)).contains("return.p")
    });
    assert_eq!(String::from_utf8(holding(secret)).unwrap(), "");

    // Any other template is still refused, and ours gives a caller no way to run a command.
    let (planted, slot) = (file(&lab, "web01", "planted"), "__slot__:salt:file.touch");
    let template = format!("string={{{{ salt['file.touch']('{}') }}}}", planted.display());
    operator.run(&["run", "web01", "slsutil.renderer", &template, "--read-only", "--yes"]).exits(2);
    let slot = format!("{slot}({})", planted.display());
    let ours = inputs::call(&Call::new("state.apply").arg(&[&slot]).kwarg("saltenv", &slot), Comparison::SameRunLater);
    let words = args::words(&ours);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let answered = operator.run(&[&["run", "web01", "slsutil.renderer", "--read-only"], &words[..]].concat()).stdout;
    assert!(answered.contains("do not render"), "{answered}");
    assert!(!planted.exists());
    assert_eq!(
        operator.run(&["history", "--name", "across_branches", "--json"]).json()["entries"],
        Value::from([0; 0])
    );
}

#[test]
fn a_busy_minion_is_waited_for() {
    let (lab, name) = (Lab::shared(), "patient");
    let operator = operator(&lab);
    let (started, released) = (file(&lab, "web02", "started"), file(&lab, "web02", "released"));
    let hold = format!("touch {}; until test -e {}; do sleep 0.1; done", started.display(), released.display());
    lab.write_state("holding.sls", &format!("holding: {{cmd.run: [name: '{hold}']}}"));
    lab.write_state("patient.sls", &managed(name, "new"));
    operator.run(&["plan", "web*", name, "--out", "p.plan"]).exits(0);
    lab.salt(&["--async", "web02", "state.apply", "holding"]);
    lab.wait_until("web02 is busy", || started.exists());

    let said = operator.home().join("said");
    let mut applying =
        operator.command(&APPLY).stdout(Stdio::null()).stderr(fs::File::create(&said).unwrap()).spawn().unwrap();
    lab.wait_until("it waits", || fs::read_to_string(&said).unwrap().contains("busy"));
    assert_eq!(contents(&lab, name), "- | - | -");
    fs::write(released, "").unwrap();
    assert!(applying.wait().unwrap().success());
    assert_eq!(contents(&lab, name), "new | new | -");
}

#[test]
fn an_edit_while_a_minion_runs_the_plan_is_applied() {
    let (lab, name) = (Lab::shared(), "unlocked");
    let edit = format!("edit: {{cmd.run: [name: echo late > {}]}}\n", lab.dir().join("states/unlocked").display());
    let copy = "copy: {file.managed: [name: {{ grains.workdir }}.unlocked, source: salt://unlocked]}";
    lab.write_state("unlocked.sls", &(edit + copy));
    lab.write_state("unlocked", "reviewed");
    let operator = operator(&lab);
    operator.run(&["plan", "web01", name, "--out", "p.plan"]).exits(0);
    operator.run(&APPLY).exits(0);
    assert_eq!(contents(&lab, name), "late | - | -");
}

#[test]
fn saving_a_plan_renders_the_template_of_a_skipped_state() {
    let (lab, name) = (Lab::shared(), "skipped");
    let state = "skipped: {file.managed: [name: /nowhere, source: salt://skipped, template: jinja, onlyif: 'false']}";
    lab.write_state("skipped.sls", state);
    lab.write_state("skipped", "{{ salt['file.write'](grains.workdir ~ '.skipped', 'rendered') }}");
    operator(&lab).run(&["plan", "web01", name, "--out", "p.plan"]).exits(0);
    assert_eq!(contents(&lab, name), "rendered | - | -");
}
