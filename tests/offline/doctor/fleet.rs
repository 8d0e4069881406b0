//! Doctor, the pages and the orchestration on the demo fleet.

use std::collections::BTreeMap;

use saltdeck::demo::{self, Demo, Options, Quirk};
use saltdeck::document::Link;
use saltdeck::master::{Limits, Master, Source};
use saltdeck::questions::actions::Actions;
use saltdeck::questions::doctor::Doctor;
use saltdeck::questions::doctor::DoctorCheck;
use saltdeck::questions::files::FileServer;
use saltdeck::questions::files::MissingSource;
use saltdeck::questions::minion::Minion;
use saltdeck::questions::reactors::Reactors;
use saltdeck::questions::sls::Sls;
use saltdeck::questions::versions::Versions;
use saltdeck::salt::Client;
use saltdeck::salt::{Call, MinionId};
use tempfile::TempDir;

use super::desk::{Desk, found, line, link, text, unchecked};
use crate::support::{Operator, wait_until};

fn start(options: Options) -> (Demo, TempDir) {
    let dir = TempDir::new().unwrap();
    (Demo::start(&dir.path().join("master"), options).unwrap(), dir)
}

fn on_call() -> (Demo, TempDir) {
    start(Options { oncall: true, timeout: 60, ..Options::quiet(50) })
}

#[test]
fn every_check_finds_its_fault_in_the_demo_and_only_reads() {
    let (demo, _dir) = start(Options { minions: 50, speed: demo::INSTANT, timeout: 4, ..Options::default() });
    wait_until("the highstate has ended", || demo.is_idle());
    let operator = Operator::on(demo.dir()).with_config("limits: {at_once: 20}");
    let report = operator.run(&["doctor", "--json"]).exits(1).json();
    let planted = [
        ("clock-skew", "web009"),
        ("keys-denied", "web001"),
        ("keys-pending", "api013 web021"),
        ("left-disabled", "web010"),
        ("long-running-job", "api006"),
        ("mine-empty", "web008"),
        ("mine-interval", "worker002"),
        ("module-unavailable", "lb003"),
        ("pillar-error", "api005"),
        ("reactor-missing-file", ""),
        ("silent-minions", "web016 worker003"),
        ("stale-highstate", "cache002"),
        ("version-drift", "lb003"),
    ];
    assert_eq!(found(&report), BTreeMap::from(planted.map(|(check, ids)| (check, ids.to_owned()))), "{report:#}");
    // No two of the demo's minions share an id, and it has no gitfs and no scheduled states, so
    // those checks are shown on real Salt.
    assert_eq!(
        planted.len(),
        DoctorCheck::NAMES
            .iter()
            .filter(|name| !["shared-id", "merged-branches", "gitfs-stalled", "unreported-schedule"].contains(name))
            .count()
    );
    assert!(unchecked(&report).is_empty());
    for publish in demo.publishes() {
        assert!(publish.call.only_reads(Client::Minions), "{publish:?}");
        assert!(publish.call.function == "test.ping" || publish.minions.len() <= 20, "{publish:?}");
        assert!(publish.call.function == "test.ping" || publish.minions == publish.ran, "{publish:?}");
    }
}

#[test]
fn a_healthy_fleet_exits_0_and_a_target_that_matches_nothing_2() {
    let (demo, _dir) = start(Options { timeout: 60, ..Options::quiet(5) });
    let operator = Operator::on(demo.dir());
    assert!(
        operator.run(&["--read-only", "doctor"]).exits(0).stdout.ends_with("No findings; 17 of 17 checks passed\n")
    );
    operator.run(&["doctor", "nobody*"]).exits(2);
}

#[test]
fn a_target_and_the_thresholds_narrow_what_is_found() {
    let (demo, _dir) = on_call();
    let operator = Operator::on(demo.dir()).with_config("doctor: {clock_skew: 10m, long_running_job: 2d}");
    let report = operator.run(&["doctor", "-L", "web009,api006,web010", "--json"]).exits(1).json();
    let checks: Vec<&str> = found(&report).into_keys().collect();
    assert_eq!(checks, ["keys-denied", "keys-pending", "left-disabled", "reactor-missing-file"]);
    assert!(demo.publishes().iter().all(|publish| publish.minions.len() == 3));
}

#[test]
fn findings_sort_by_severity_in_json_in_text_and_on_the_page() {
    let (demo, _dir) = on_call();
    let operator = Operator::on(demo.dir());
    let report = operator.run(&["doctor", "--json"]).exits(1).json();
    let findings = report["findings"].as_array().unwrap();
    let field = |name: &str| Vec::from_iter(findings.iter().map(|finding| finding[name].as_str().unwrap()));
    let mut levels = field("severity");
    levels.dedup();
    assert_eq!(levels, ["critical", "warning", "info"]);
    let printed = operator.run(&["doctor"]).exits(1).stdout;
    assert_eq!(Vec::from_iter(printed.lines().filter_map(|line| line.strip_prefix("  severity: "))), field("severity"));
    let page = Desk::on(demo.dir()).page(Link::to(Doctor::default()));
    for (place, (severity, check)) in field("severity").into_iter().zip(field("check")).enumerate() {
        assert_eq!(Vec::from_iter(page.nodes[place].text.split_whitespace().take(2)), [severity, check]);
    }
}

#[test]
fn a_fresh_render_of_pillar_names_no_environment_and_passes_read_only_mode() {
    let (demo, _dir) = on_call();
    let operator = Operator::on(demo.dir()).with_config("doctor: {render_pillar: true}");
    let report = operator.run(&["--read-only", "doctor", "api005", "--json"]).exits(1).json();
    assert!(unchecked(&report).is_empty() && found(&report)["pillar-error"] == "api005", "{report:#}");
    let render = demo.publishes().into_iter().find(|publish| publish.call.function == "pillar.item").unwrap();
    assert_eq!(render.call, Call::new("pillar.item").arg("_errors").kwarg("saltenv", ""));
}

#[test]
fn a_finding_leads_to_the_change_that_ends_it() {
    let (demo, _dir) = on_call();
    let mut desk = Desk::on(demo.dir());
    let doctor = desk.page(Link::to(Doctor::default()));
    let [frozen, broken, keys] =
        desk.pages(["left-disabled", "pillar-error", "keys-denied"].map(|check| link(&doctor, &[check, "Next"])));
    line(&frozen, &["Schedule", "The whole schedule is disabled"]);
    desk.change(&frozen, &["Unfreeze", "schedule"]);
    desk.change(&frozen, &["Unfreeze", "beacons"]);
    desk.change(&broken, &["Refresh", "pillar"]);
    desk.change(&keys, &["denied", "web001", "Delete"]);
    assert_eq!(demo.minions().len(), 50);
    let doctor = Desk::on(demo.dir()).page(Link::to(Doctor::default()));
    for check in ["left-disabled", "pillar-error", "keys-denied"] {
        line(&doctor, &["Passed", check]);
    }
}

#[test]
fn a_disabled_highstate_is_refused_and_listed_until_it_is_enabled() {
    let (demo, _dir) = start(Options { timeout: 60, ..Options::quiet(2) });
    let (mut desk, operator) = (Desk::on(demo.dir()), Operator::on(demo.dir()));
    let actions = desk.page(Link::to(Actions(demo.minions())));
    desk.change(&actions, &["Freeze", "highstate"]);
    operator.run(&["apply", "web001", "--yes"]).exits(1);
    assert_eq!(desk.ask("web001", "state.list_disabled", &[]), r#"["highstate"]"#);
    let minion = desk.page(Link::to(Minion(MinionId::new("web001"))));
    desk.change(&minion, &["Disabled states", "highstate", "Enable"]);
    operator.run(&["apply", "web001", "--yes"]).exits(0);
    assert_eq!(found(&operator.run(&["doctor", "--json"]).exits(1).json())["left-disabled"], "api001");
}

#[test]
fn the_pages_lead_from_a_minion_to_its_states_and_their_files() {
    let (demo, _dir) = start(Options { failures: true, oncall: true, timeout: 60, ..Options::quiet(50) });
    let mut desk = Desk::on(demo.dir());
    let minion = desk.page(Link::to(Minion(demo.minions_with(Quirk::NewKernel).remove(0))));
    let [top, pillar] = desk.pages([link(&minion, &["Top file"]), link(&minion, &["Pillar"])]);
    assert!(!text(&pillar).contains("production") && !text(&pillar).contains("4096"));
    assert_eq!(line(&pillar, &["Values", "nginx", "worker"]).revealed.as_deref(), Some("worker_connections: 4096"));
    let sls = desk.page(link(&top, &["base", "nginx  from 'role:web'"]));
    let url = format!("salt://nginx/tuning/{}.conf", demo::NEW_KERNEL);
    line(&sls, &["Rendered", "nginx-tuning", &url]);
    line(&sls, &["Requisites", "nginx-join-pool", "nginx-warm-cache", "require  nginx ", "watch  nginx-tuning"]);

    let unrendered = Link::to(Sls { name: "redis".into(), saltenv: "base".into(), minion: MinionId::new("cache002") });
    let missing = Link::to(MissingSource { url, saltenv: "base".into() });
    let [missing, unrendered, files, reactors, versions] =
        desk.pages([missing, unrendered, Link::to(FileServer), Link::to(Reactors), Link::to(Versions)]);
    line(&desk.page(link(&missing, &["Other environments", "staging"])), &["Source", "sendfile on;"]);
    line(&unrendered, &["It does not render", demo::RENDER_ERROR.text]);
    line(&desk.page(link(&files, &["Environments", "base"])), &["orch/", "deploy.sls"]);
    line(&reactors, &["Events", "diskusage", "missing  salt://reactor/disk_cleanup.sls"]);
    line(&reactors, &["errors", "Can not render SLS"]);
    line(&versions, &["Salt 3008.4  1 minion, newer", "Python 3.12", "lb003"]);
    assert_eq!(desk.reactor_watch().files_for("salt/minion/web001/start"), ["salt://reactor/sync.sls"]);
}

#[test]
fn a_password_in_the_masters_log_is_masked() {
    let (demo, _dir) = start(Options::quiet(1));
    let error =
        "2026-03-01 12:00:00,000 [salt.utils.gitfs :9   ][ERROR   ][7] Cannot fetch 'https://ci:hunter2@git.example/s'";
    std::fs::write(demo.dir().join("log/master"), format!("\n{error}\n")).unwrap();
    let page = text(&Desk::on(demo.dir()).page(Link::to(Reactors)));
    assert!(page.contains("@git.example/s") && !page.contains("hunter2"), "{page}");
}

#[tokio::test]
async fn the_orchestration_stops_at_its_failing_step_and_a_preview_applies_nothing() {
    let (demo, _dir) = start(Options { failures: true, ..Options::quiet(20) });
    let source = Source::Local { config_dir: demo.dir().to_owned(), login: None, use_token: false };
    let master = Master::connect(&source, Limits::default()).await.unwrap();
    let call = Call::new("state.orchestrate").arg(demo::ORCHESTRATION_SLS);
    for (call, results) in [
        (call.clone().previewing(), [None, None, Some(false), Some(false)]),
        (call, [Some(true), Some(true), Some(false), Some(false)]),
    ] {
        let returned = master.runner(&call).await.unwrap();
        let (_, steps) = returned.get("data").entries().next().unwrap();
        let steps: Vec<_> = steps.entries().map(|(_, step)| step).collect();
        assert_eq!(steps.iter().map(|step| step.get("result").as_bool()).collect::<Vec<_>>(), results);
        assert!(steps[0].get("changes").is_truthy());
        assert_eq!(steps[2].get("comment").text(), "Run failed on minions: web005");
        assert!(steps[2].get("changes").get("ret").get("web005").text().contains(demo::MISSING_SOURCE.text));
    }
}
