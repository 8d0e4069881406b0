//! Doctor and the on-call pages. One lab serves in turn as a healthy one, for the pages, and with every fault planted.

#[path = "../offline/doctor/desk.rs"]
mod desk;
mod unseen;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use saltdeck::document::Link;
use saltdeck::questions::actions::Actions;
use saltdeck::questions::doctor::DoctorCheck;
use saltdeck::questions::files::FileServer;
use saltdeck::questions::files::MissingSource;
use saltdeck::questions::keys::Keys;
use saltdeck::questions::minion::Minion;
use saltdeck::questions::minion::Pillar;
use saltdeck::questions::top::Top;
use saltdeck::questions::versions::Versions;
use saltdeck::salt::MinionId;

use self::desk::{Desk, found, line, link, text, unchecked};
use crate::lab::{self, Api, EAUTH, Lab, PASSWORD};
use crate::stages::stages;
use crate::support::Operator;

const SECRET: &str = "lab-canary-7f3a";
const MASTER: &str = "
reactor: [{'shop/deploy/*': ['salt://reactor/deploy.sls']}]
reactor_worker_threads: 1
file_roots: {base: ['{dir}/states'], qa: ['{dir}/qa']}
pillar_roots: {base: ['{dir}/pillar'], qa: ['{dir}/qa-pillar']}
fileserver_list_cache_time: 0
pillar_safe_render_error: false
gather_job_timeout: 2
";

stages! {
    mod in_one_lab {
        // The lab's pillar asks for this interval, which a minion takes only from its config.
        let minion = "mine_interval: 1\nbeacons: {load: [{interval: 3600}, {averages: {1m: [0.0, 9999.0]}}]}";
        let lab = Lab::builder().api(Api::CherryPy).master_config(MASTER).minion_config(minion).start();
        lab.write_state("reactor/deploy.sls", "{}\n");
        lab.write_state("../qa/files/new.conf", "only in qa\n");
        lab.write_state("files/news.conf", "a near name\n");
        let mut desk = None;
    }
    a_fresh_lab_is_healthy_and_left_untouched: a_fresh_lab_is_healthy_and_left_untouched(&lab);
    a_clone_is_found: a_clone_is_found_and_a_fresh_render_keeps_the_minions_own_pillar(&lab);
    the_pages_show_what_salt_holds: the_pages_show_what_salt_holds(desk.insert(Desk::on(&lab.config_dir())));
    the_pages_make_their_changes: plant_faults(&lab, desk.as_mut().unwrap());
    each_fault_is_named_and_nothing_else: each_fault_is_named_and_nothing_else(&lab);
    a_missing_reactor_file_is_shown: a_missing_reactor_file_is_shown(desk.as_mut().unwrap());
    a_key_is_changed_by_its_exact_name: a_key_is_changed_by_its_exact_name(&lab, desk.as_mut().unwrap());
}

fn a_missing_reactor_file_is_shown(desk: &mut Desk) {
    let watch = desk.reactor_watch();
    assert_eq!(watch.files_for("shop/deploy/now"), ["salt://reactor/deploy.sls (missing)"]);
    assert!(watch.log_errors.iter().any(|error| error.time.is_some() && error.message.contains("shop/deploy/now")));
}

fn id(name: &str) -> MinionId {
    MinionId::new(name)
}

fn master_file(lab: &Lab, path: &str) -> PathBuf {
    lab.config_dir().join("root").join(path)
}

fn key_file(lab: &Lab, path: &str) -> PathBuf {
    master_file(lab, "etc/salt/pki/master").join(path)
}

fn a_fresh_lab_is_healthy_and_left_untouched(lab: &Lab) {
    let cached = |old: &str, new: &str| {
        let paths = [old, new].map(|path| master_file(lab, "var/cache/salt/master").join(path));
        paths.iter().find_map(|path| fs::metadata(path).ok()?.modified().ok())
    };
    let has_mine = |id: &String| cached(&format!("minions/{id}/mine.p"), &format!("mine/{id}.p")).is_some();
    lab.wait_until("the mine has its first data", || lab.minions().iter().all(has_mine));
    let pillar_cached = || cached("minions/web01/data.p", "pillar/web01.p").unwrap();
    let before = pillar_cached();
    let report =
        Operator::on(lab.config_dir()).run(&["--read-only", "--timeout", "60", "doctor", "--json"]).exits(0).json();
    assert!(found(&report).is_empty() && unchecked(&report).is_empty(), "{report:#}");
    assert_eq!(pillar_cached(), before);
}

/// The clone takes its pillar from the environment that it runs in, `qa`, so a question that named `base` would put
/// the wrong pillar into the master's cache.
fn a_clone_is_found_and_a_fresh_render_keeps_the_minions_own_pillar(lab: &Lab) {
    let (original, clone) = (lab.minion_config_dir("web02"), lab.dir().join("clone"));
    let pki = "root/etc/salt/pki/minion";
    fs::create_dir_all(clone.join(pki)).unwrap();
    for key in ["minion.pem", "minion.pub"] {
        fs::copy(original.join(pki).join(key), clone.join(pki).join(key)).unwrap();
    }
    let config = fs::read_to_string(original.join("minion")).unwrap().replace("/web02/root", "/clone/root");
    fs::write(clone.join("minion"), config + "mine_interval: 1\nsaltenv: qa\npillarenv_from_saltenv: true\n").unwrap();
    lab.start_daemon("clone", lab.program("salt-minion").arg("-c").arg(&clone).args(["-l", "info"]));
    lab.wait_until("the clone is ready", || lab.log("clone").contains("Minion is ready to receive requests"));
    let doctor = |operator: Operator| {
        operator.run(&["--read-only", "--timeout", "60", "doctor", "web0*", "--json"]).exits(1).json()
    };
    for operator in [Operator::on(lab.config_dir()), through_api(lab, "viewer")] {
        let report = doctor(operator);
        assert_eq!(found(&report).get("shared-id").map(String::as_str), Some("web02"), "{report:#}");
        assert!(report.to_string().contains("web02: another has pid "), "{report:#}");
    }

    // The pillar breaks after the clone has fetched it, so only a fresh render shows the error.
    lab.stop_minion("web02");
    lab.write_pillar("../qa-pillar/top.sls", "qa: {web02: [stage, missing]}\n");
    lab.write_pillar("../qa-pillar/stage.sls", "stage: only-in-qa\n");
    let report = doctor(Operator::on(lab.config_dir()).with_config("doctor: {render_pillar: true}"));
    assert_eq!(found(&report).get("pillar-error").map(String::as_str), Some("web02"), "{report:#}");
    assert!(unchecked(&report).is_empty() && !found(&report).contains_key("shared-id"), "{report:#}");
    // Salt 3008 caches the pillar of a named environment under a key of its own.
    let files = ["minions/web02/data.p", "pillar/web02:qa.p"];
    let cached = files.iter().find_map(|file| fs::read(master_file(lab, "var/cache/salt/master").join(file)).ok());
    assert!(String::from_utf8_lossy(&cached.unwrap()).contains("only-in-qa"));
    lab.stop("clone");
    fs::remove_dir_all(lab.dir().join("qa-pillar")).unwrap();
    lab.start_minion("web02");
}

fn through_api(lab: &Lab, user: &str) -> Operator {
    Operator::new(["--api".to_owned(), lab.api_url()])
        .with_variable("SALTAPI_USER", user)
        .with_variable("SALTAPI_PASS", PASSWORD)
        .with_variable("SALTAPI_EAUTH", EAUTH)
}

fn the_pages_show_what_salt_holds(desk: &mut Desk) {
    let missing = Link::to(MissingSource { url: "salt://files/new.conf".into(), saltenv: "base".into() });
    let [files, missing, minion, top, pillar, versions] = desk.pages([
        Link::to(FileServer),
        missing,
        Link::to(Minion(id("web01"))),
        Link::to(Top(id("web01"))),
        Link::to(Pillar(id("web01"))),
        Link::to(Versions),
    ]);
    line(&missing, &["Other environments", "qa has it"]);
    line(&missing, &["Similar names", "files/news.conf"]);
    line(&minion, &["Schedule", "__mine_interval  mine.update every 1 minutes"]);
    line(&minion, &["Beacons", "load", "Disable it"]);
    line(&minion, &["Mine", "test.ping: "]);
    line(&versions, &[&format!("Salt {}  3 minions, as the master", lab::version()), "Python 3."]);
    assert!(!text(&pillar).contains(SECRET));
    assert_eq!(line(&pillar, &["Values", "db_password"]).revealed, Some(format!("db_password: {SECRET}")));

    let [base, sls, file] = desk.pages([
        link(&files, &["Environments", "base  (roots)"]),
        link(&top, &["base", "ok  from '*'"]),
        link(&missing, &["Other environments", "qa"]),
    ]);
    line(&base, &["reactor/", "deploy.sls"]);
    line(&file, &["Source", "only in qa"]);
    line(&sls, &["Rendered", "motd  file.managed", "web01/motd"]);
    line(&sls, &["Requisites", "motd", "require  workdir  file.directory"]);
    line(&sls, &["Source: salt://ok.sls", "{{ grains['workdir'] }}"]);
    desk.change(&files, &["Update"]);
    desk.change(&minion, &["Beacons", "load", "Disable it"]);
    desk.change(&minion, &["Schedule", "__mine_interval", "Disable it"]);
}

/// web01 gets those that need a state run, web02 a broken pillar, a freeze and a wrong clock, and db03 a blackout.
fn plant_faults(lab: &Lab, desk: &mut Desk) {
    lab.write_state("database.sls", "shop:\n  mysql_user.present: []\n");
    lab.write_state(
        "stuck.sls",
        "wait:\n  cmd.run:\n    - name: touch {{ grains['workdir'] }}.stuck; sleep 900\n    - shell: /bin/sh\n",
    );
    fs::create_dir_all(lab.dir().join("work")).unwrap();
    fs::remove_file(lab.dir().join("states/reactor/deploy.sls")).unwrap();
    desk.ask("web01", "state.apply", &["test=True"]);
    desk.ask("web01", "state.apply", &["database"]);
    desk.ask("web01", "grains.setval", &["saltversion", "9999.1.0"]);
    desk.ask("web01", "event.send", &["shop/deploy/now"]);
    lab.salt(&["--async", "web01", "state.apply", "stuck"]);
    lab.wait_until("the state is stuck", || lab.dir().join("work/web01.stuck").exists());
    assert!(desk.ask("web01", "state.apply", &["ok"]).contains("is running as PID"));

    lab.write_pillar("top.sls", "base:\n  '*': [common]\n  web01: [mine]\n  web02: [broken]\n  db03: [blackout]\n");
    lab.write_pillar("mine.sls", "mine_interval: 10m\nmine_functions: {nosuch.function: []}\n");
    lab.write_pillar("broken.sls", &format!("password: {SECRET}\nbad: {{{{ nothing.here }}}}\n"));
    lab.write_pillar("blackout.sls", "minion_blackout: true\n");
    lab.write_state(
        "_modules/status.py",
        "import time as clock\ndef time(format):\n    return str(int(clock.time()) + 600)\n",
    );
    let [web02, all] = desk.pages([
        Link::to(Actions(vec![id("web02")])),
        Link::to(Actions(lab.minions().iter().map(MinionId::new).collect())),
    ]);
    for change in ["highstate", "schedule", "beacons"] {
        desk.change(&web02, &["Freeze", change]);
    }
    desk.change(&web02, &["Refresh", "Sync"]);
    desk.change(&all, &["Refresh", "pillar"]);

    let key = key_file(lab, "minions/web01");
    for copy in ["minions/ghost", "minions_pre/new*", "minions_pre/new1", "minions_denied/web02"] {
        fs::copy(&key, key_file(lab, copy)).unwrap();
    }
    let log = master_file(lab, "var/log/salt/master");
    lab.wait_until("the reactor has missed its file", || {
        fs::read_to_string(&log).unwrap().contains("Can not render SLS")
    });
    // A minion answers a refresh before it has made it.
    for (minion, sign) in [("web01", "nosuch.function"), ("web02", "_errors"), ("db03", "blackout mode")] {
        lab.wait_until("the minion holds its new pillar", || desk.ask(minion, "pillar.raw", &[]).contains(sign));
    }
}

fn each_fault_is_named_and_nothing_else(lab: &Lab) {
    let examine = |operator: Operator| operator.run(&["--read-only", "--timeout", "12", "doctor", "--json"]);
    let on_master = Operator::on(lab.config_dir());
    let (viewer, ops, local) = std::thread::scope(|scope| {
        let local = scope.spawn(|| examine(on_master));
        // One after the other: rest_cherrypy can fail a job that collides with another client's request.
        (examine(through_api(lab, "viewer")), examine(through_api(lab, "ops")), local.join().unwrap())
    });
    for outcome in [&local, &ops, &viewer] {
        assert_eq!(outcome.code, Some(1), "{outcome:#?}\n{}", lab.log("api"));
    }
    let planted = [
        ("clock-skew", "web02"),
        ("keys-denied", "web02"),
        ("keys-pending", "new* new1"),
        ("left-disabled", "db03 web01 web02"),
        ("long-running-job", "web01"),
        ("mine-empty", "web01"),
        ("mine-interval", "web01"),
        ("module-unavailable", "web01"),
        ("pillar-error", "web02"),
        ("reactor-missing-file", ""),
        ("silent-minions", "ghost"),
        ("stale-highstate", "web01"),
        ("version-drift", "web01"),
    ];
    let planted = BTreeMap::from(planted.map(|(check, minions)| (check, minions.to_owned())));
    for outcome in [&local, &ops] {
        let report = outcome.json();
        assert_eq!(found(&report), planted, "{report:#}");
        assert!(unchecked(&report).is_empty(), "{report:#}");
        for said in ["the module mysql_user", "SLS 'broken'", "the whole schedule", "all beacons", "web01: load"] {
            assert!(outcome.stdout.contains(said), "no {said:?} in {report:#}");
        }
        assert!(!outcome.stdout.contains(SECRET) && !outcome.stdout.contains("to 10m"), "{report:#}");
    }
    assert!(local.stdout.contains("a miss for shop/deploy/now"), "{}", local.stdout);

    let report = viewer.json();
    let visible = [("left-disabled", "db03 web02".to_owned()), ("silent-minions", "ghost".to_owned())];
    assert_eq!(found(&report), BTreeMap::from(visible), "{report:#}");
    let needs_more = |name: &&str| !["silent-minions", "shared-id"].contains(name);
    assert_eq!(unchecked(&report), Vec::from_iter(DoctorCheck::NAMES.into_iter().filter(needs_more)));
}

fn a_key_is_changed_by_its_exact_name(lab: &Lab, desk: &mut Desk) {
    let keys = desk.page(Link::to(Keys));
    assert_eq!(line(&keys, &["2 pending", "new*", ":"]).text.split(':').count(), 16);
    let held = |paths: [&str; 2]| paths.map(|path| key_file(lab, path).exists());
    desk.change(&keys, &["pending", "new*", "Accept"]);
    assert_eq!(held(["minions/new*", "minions/new1"]), [true, false]);
    desk.change(&keys, &["denied", "web02", "Delete"]);
    assert_eq!(held(["minions/web02", "minions_denied/web02"]), [true, false]);
    desk.change(&keys, &["pending", "new1", "Reject"]);
    assert_eq!(held(["minions_rejected/new1", "minions_pre/new1"]), [true, false]);
}
