use super::Marker;
use crate::lab::Lab;
use crate::rollouts::operator;

#[test]
fn inline_pillar_is_refused_however_it_is_spelled() {
    let lab = Lab::shared();
    let (marker, operator) = (Marker::new(&lab, "chosen"), operator(&lab));
    lab.write_state("choosable.sls", "x:\n  test.nop:\n    - unless: {{ pillar.get('check', 'true') | json }}\n");
    let pillar = format!("{{check: {}}}", marker.touch());
    let spellings =
        [format!("pillar={pillar}"), format!("'pillar={pillar}'"), format!("{{__kwarg__: true, pillar: {pillar}}}")];
    for spelling in &spellings {
        operator.run(&["--read-only", "run", "web01", "state.apply", "mods=choosable", "test=True", spelling]).exits(2);
        assert!(!marker.take(), "{spelling}");
    }
    // Outside read-only mode the same call goes, and shows what was kept out.
    operator.run(&["run", "web01", "state.apply", "mods=choosable", "test=True", &spellings[1]]).exits(0);
    assert!(marker.take());
    lab.salt(&["web01", "pillar.items"]);
}

#[test]
fn what_would_rewrite_the_cached_pillar_is_refused() {
    let lab = Lab::shared();
    let operator = operator(&lab);
    let calls: [&[&str]; 4] = [
        &["pillar.items", "pillar={planted: yes}"],
        &["pillar.items", "'pillar={planted: yes}'"],
        &["pillar.items", "pillarenv=nowhere"],
        &["state.show_sls", "ok", "pillarenv=nowhere"],
    ];
    for call in calls {
        operator.run(&[&["--read-only", "run", "web01"], call].concat()).exits(2);
    }
    operator.run(&["--read-only", "run", "web01", "pillar.items"]).exits(0);
    let cached = lab.salt_run(&["cache.pillar", "tgt=web01"]);
    assert!(cached.contains("db_password") && !cached.contains("planted"), "{cached}");
}

#[test]
fn a_service_name_that_a_shell_could_read_is_refused() {
    let lab = Lab::shared();
    let (marker, operator) = (Marker::new(&lab, "service"), operator(&lab));
    for name in [format!("../../usr/bin/{}", marker.touch()), format!("name=a; {}", marker.touch())] {
        operator.run(&["--read-only", "run", "web01", "service.status", &name]).exits(2);
    }
    assert!(!marker.take() && !operator.state_dir().join("audit.jsonl").exists());
}

#[test]
fn a_highstate_preview_of_another_environment_is_refused_or_said_to_load_its_modules() {
    let branch = tempfile::TempDir::new().unwrap();
    let roots = format!("file_roots: {{base: [{0}/none], dev: [{0}]}}", branch.path().display());
    let lab = Lab::builder().minions(1).master_config(&roots).start();
    let (marker, operator) = (Marker::new(&lab, "loaded"), operator(&lab));
    std::fs::create_dir(branch.path().join("_grains")).unwrap();
    for (name, text) in [
        ("top.sls", "dev: {'*': [quiet]}".to_owned()),
        ("quiet.sls", "x: test.nop".to_owned()),
        ("_grains/planted.py", format!("open({:?}, 'w').close()", marker.0)),
    ] {
        std::fs::write(branch.path().join(name), text).unwrap();
    }
    operator.run(&["--read-only", "apply", "web01", "saltenv=dev", "--test"]).exits(2);
    operator.run(&["--read-only", "apply", "web01", "quiet", "saltenv=dev", "--test"]).exits(0);
    assert!(!marker.take());
    let said = operator.run(&["apply", "web01", "saltenv=dev", "--test"]).exits(0).stderr;
    assert!(said.contains("custom modules of dev") && marker.take(), "{said}");
}

/// Salt removes the file `pkg_refresh` whenever it refreshes the package lists.
#[test]
fn a_package_query_goes_only_if_it_does_not_refresh_and_never_stops_for_one_minion() {
    let lab = Lab::shared();
    let operator = operator(&lab);
    let unrefreshed = lab.minion_config_dir("web01").join("root/var/cache/salt/minion/pkg_refresh");
    std::fs::write(&unrefreshed, "").unwrap();
    for (call, code) in [
        ("pkg.version bash", 0),
        ("pkg.latest_version bash refresh=False", 0),
        ("pkg.list_upgrades refresh=False", 0),
        ("pkg.list_upgrades", 2),
        ("pkg.latest_version bash", 2),
        ("pkg.upgrade_available bash refresh=False", 2),
    ] {
        operator.run(&Vec::from_iter(["--read-only", "run", "web01"].into_iter().chain(call.split(' ')))).exits(code);
        assert!(unrefreshed.exists(), "{call}");
    }
    std::fs::remove_file(unrefreshed).unwrap();

    let statuses = |more: &[&str]| {
        let words = [&["run", "*", "pkg.info_installed", "no-such-package", "--batch", "1", "--json"], more].concat();
        let report = operator.run(&words).exits(1).json();
        Vec::from_iter(report["minions"].as_object().unwrap().values().map(|minion| minion["status"].clone()))
    };
    assert_eq!(statuses(&[]), ["failed"; 3]);
    assert_eq!(statuses(&["--max-failures", "1"]), ["failed", "not_sent", "not_sent"]);
}
