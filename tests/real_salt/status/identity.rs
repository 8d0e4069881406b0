use std::fs;

use super::{MINION, Scene, note};
use crate::lab::Lab;

#[test]
fn states_and_scopes_that_read_alike_when_masked_or_cut_are_told_apart() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "alike");
    let long = "x".repeat(2100);
    let endings =
        [("--token=Zq8wombat1".to_owned(), "--token=Zq8wombat2".to_owned()), (long.clone() + "1", long + "2")];
    for (failing, passing) in endings {
        let command =
            |ending: &str| format!("'sh -c \"case $@ in *1) exit 1; esac\" sh {ending}'").replace("$@", "\\$*");
        let both = format!("alike: {{cmd.run: [names: [{}, {}]]}}\n", command(&failing), command(&passing));
        lab.write_state("alike.sls", &both);
        scene.run(&["state.apply", "alike"]);
        assert_eq!(scene.is("failed", 1)["minions"][MINION]["failed"], 1);
        lab.write_state("alike.sls", &format!("alike: {{cmd.run: [names: [{}]]}}\n", command(&passing)));
        scene.run(&["state.sls_id", "alike", "alike"]);
        scene.is("failed", 1);
        scene.run(&["state.apply", "alike"]);
        scene.is("ok", 0);
    }

    // The value of an inline pillar's password is masked wherever it stands.
    lab.write_state("Kestrel771a.sls", "one: test.fail_without_changes\n");
    lab.write_state("Kestrel771b.sls", "two: test.succeed_without_changes\n");
    for sls in ["Kestrel771a", "Kestrel771b"] {
        scene.run(&["state.apply", sls, &format!("pillar={{password: {sls}}}")]);
    }
    let status = scene.is("failed", 1);
    assert!(!status.to_string().contains("Kestrel771"), "{status:#}");
}

#[test]
fn a_gone_environment_stops_counting_and_a_new_machine_starts_stale() {
    let roots = "file_roots: {base: [{dir}/states], __env__: [{dir}/branches/__env__]}";
    let lab = Lab::builder().minions(1).master_config(roots).start();
    let scene = Scene::new(&lab, "app");
    lab.write_state("top.sls", "base: {'*': [app]}\n");
    let branch = lab.dir().join("branches/feature");
    fs::create_dir_all(&branch).unwrap();
    fs::write(branch.join("trial.sls"), "trial: test.fail_without_changes\n").unwrap();
    for words in [&["state.apply", "saltenv=bsae"][..], &["state.apply", "app", "saltenv=bsae"]] {
        scene.run(words);
        assert_eq!(scene.is("failed", 1)["causes"][0]["saltenv"], "bsae");
        scene.run(&["state.apply"]);
        scene.is("ok", 0);
    }

    scene.run(&["state.apply", "trial", "saltenv=feature"]);
    scene.run(&["state.apply"]);
    assert!(scene.operator.run(&["status"]).exits(1).stdout.contains("saltenv=feature"));
    fs::remove_dir_all(branch).unwrap();
    scene.is("ok", 0);

    // The same lab shows a new machine under the id: first with the same key, and then with a new one.
    let config = lab.minion_config_dir(MINION).join("minion");
    for machine in ["first", "second"] {
        lab.stop_minion(MINION);
        let grains = format!("grains: {{machine_id: {machine}, ");
        let text =
            fs::read_to_string(&config).unwrap().replace("machine_id: first, ", "").replace("grains: {", &grains);
        fs::write(&config, text).unwrap();
        lab.start_minion(MINION);
        if machine == "second" {
            assert!(note(&scene.is("stale", 1)).contains("machine changed"));
        }
        scene.run(&["state.apply"]);
        scene.is("ok", 0);
    }
    lab.stop_minion(MINION);
    lab.command("salt-key").args(["-y", "-d", MINION]).output().unwrap();
    fs::remove_dir_all(lab.minion_config_dir(MINION).join("root/etc/salt/pki/minion")).unwrap();
    lab.start_minion(MINION);
    assert!(note(&scene.is("stale", 1)).contains("machine changed"));
}
