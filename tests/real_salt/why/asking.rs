//! `why` on a master with folders and gitfs branches, while its minions answer and once they do not.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::generated::write_states;
use super::judge::write;
use crate::lab::{Api, EAUTH, Lab, PASSWORD, Turn};
use crate::stages::stages;
use crate::support::{Operator, git};

/// `web02` has the `saltenv` `dev`, which only a remote's own `ref` names. `feature` is a branch with a top file.
const CONFIG: &str = "
fileserver_backend: [roots, gitfs]
fileserver_list_cache_time: 0
gitfs_provider: gitpython
gitfs_remotes: ['file://REPOSITORY': [saltenv: [dev: [ref: develop]]]]
top_file_merging_strategy: merge_all
pillar_roots: {__env__: [{dir}/pillar/__env__]}";
const ENVIRONMENTS: [&str; 3] = ["base", "dev", "feature"];
const SECRET: &str = "correct-horse-battery";

const OWN: &str = "{% if 'test.ping' in salt %}
guarded:
  test.nop:
    - name: login {{ pillar.app.password }}
{% endif %}
{% if salt['test.false']() %}
skipped: test.nop
{% endif %}
";
const FAILS: &str = "fails: test.fail_without_changes\n";

stages! {
    mod with_branches {
        let repository = tempfile::tempdir().unwrap();
        let (lab, ids) = start(repository.path());
        let operator = Operator::on(lab.config_dir());
        let lows = ["web01", "web02"].map(|minion| low_state(&lab, minion));
        // Those two low states are in the job cache.
        let secrets_before = files_with_the_secret(&lab);
    }
    a_minion_gives_the_verdict_and_the_lines_fit_it: reachable(&operator, &ids, &lows);
    no_secret_travels_and_salt_api_is_enough: over_the_api(&lab, secrets_before);
    a_minions_saltenv_decides_its_pillar_and_the_copy_that_failed: own_saltenv(&operator);
    without_the_minion_salt_contradicts_no_verdict: unreachable(&lab, &operator, &ids, &lows);
}

/// Generates an environment, and adds the SLS `own` to it.
fn write_environment(random: &mut fastrand::Rng, root: &Path, name: &str) -> Vec<String> {
    let ids = write_states(random, root, name, &ENVIRONMENTS, true);
    let top = fs::read_to_string(root.join("top.sls")).unwrap();
    write(root, "generated_top.sls", &top);
    write(root, "top.sls", &format!("include: [generated_top]\n{name}:\n  '*': [own]\n"));
    write(root, "own.sls", if name == "feature" { "branch-only: test.nop\n" } else { OWN });
    write(root, "fails.sls", &format!("{}{FAILS}", "\n".repeat(name.len())));
    ids
}

fn start(repository: &Path) -> (Turn, Vec<String>) {
    let (mut random, _) = super::judge::random_and_count(0);
    let mut ids = Vec::new();
    git(repository, &["init", "-q", "-b", "master"]);
    git(repository, &["commit", "-q", "--allow-empty", "-m", "Start"]);
    for (branch, name) in [("develop", "dev"), ("feature", "feature")] {
        git(repository, &["checkout", "-q", "-b", branch]);
        ids.extend(write_environment(&mut random, repository, name));
        if name == "dev" {
            // A minion with no saltenv must not get both copies of `own`.
            let top = "include: [generated_top]\ndev:\n  web02: [own]\n";
            write(repository, "top.sls", top);
        }
        git(repository, &["add", "-A"]);
        git(repository, &["commit", "-q", "-m", name]);
    }
    let config = CONFIG.replace("REPOSITORY", repository.to_str().unwrap());
    let lab = Lab::builder().minions(2).api(Api::CherryPy).master_config(&config).start();
    ids.extend(write_environment(&mut random, &lab.dir().join("states"), "base"));
    for name in ["base", "dev"] {
        lab.write_pillar(&format!("{name}/top.sls"), "{{ saltenv }}: {'*': [app]}\n");
        lab.write_pillar(&format!("{name}/app.sls"), &format!("app:\n  password: {SECRET}\n"));
    }
    lab.stop_minion("web02");
    write(&lab.minion_config_dir("web02"), "minion.d/own.conf", "saltenv: dev\n");
    lab.start_minion("web02");
    lab.salt_run(&["fileserver.update"]);
    random.shuffle(&mut ids);
    ids.truncate(5);
    ids.extend(["guarded", "skipped", "branch-only"].map(String::from));
    (lab, ids)
}

fn low_state(lab: &Lab, minion: &'static str) -> (&'static str, Vec<Value>) {
    let all: Value = serde_json::from_str(&lab.salt_call(minion, &["state.show_lowstate", "--out=json"])).unwrap();
    let low = all["local"].as_array().unwrap().clone();
    assert!(low.iter().any(|chunk| chunk["__id__"] == "guarded"), "{all:#}");
    (minion, low)
}

fn why(operator: &Operator, minion: &str, id: &str, more: &[&str]) -> Value {
    operator.run(&[&["why", minion, "--json", "--read-only", "--state", id], more].concat()).json()
}

fn reachable(operator: &Operator, ids: &[String], lows: &[(&str, Vec<Value>)]) {
    for ((minion, low), id) in lows.iter().flat_map(|low| ids.iter().map(move |id| (low, id))) {
        let answer = why(operator, minion, id, &[]);
        assert_eq!(answer["checked"], true, "{answer:#}");
        let Some(chunk) = low.iter().find(|chunk| chunk["__id__"] == *id) else {
            assert!(answer["verdict"] == "absent" || answer["verdict"] == "excluded", "{answer:#}");
            continue;
        };
        let lines = answer["sources"].as_array().unwrap();
        let (first, last) = (&lines[0], lines.last().unwrap());
        let file = last["file"].as_str().unwrap().trim_start_matches("salt://").replace("/init", "");
        assert_eq!((&answer["verdict"], &first["role"]), (&"declared".into(), &"top".into()), "{answer:#}");
        assert_eq!(last["environment"], chunk["__env__"], "{answer:#}");
        let sls = chunk["__sls__"].as_str().unwrap();
        assert!(file == sls.replace('.', "/") + ".sls" || file.starts_with("lib/"), "{answer:#}");
    }
}

fn over_the_api(lab: &Lab, secrets_before: usize) {
    let remote = Operator::new(["--api", &lab.api_url(), "--eauth", EAUTH, "--user", "ops"])
        .with_variable("SALTAPI_PASS", PASSWORD);
    let answer = why(&remote, "web02", &format!("login {SECRET}"), &[]);
    let told = ["verdict", "sls", "saltenv"].map(|field| answer[field].as_str().unwrap());
    assert_eq!((told, &answer["checked"]), (["declared", "own", "dev"], &true.into()), "{answer:#}");
    assert_eq!(files_with_the_secret(lab), secrets_before);
}

fn files_with_the_secret(lab: &Lab) -> usize {
    let found = Command::new("grep").args(["-rl", SECRET]).arg(lab.job_cache()).output().unwrap();
    String::from_utf8_lossy(&found.stdout).lines().count()
}

fn own_saltenv(operator: &Operator) {
    for (minion, environment) in [("web01", "base"), ("web02", "dev")] {
        let answer = operator.run(&["why", minion, "--json", "--pillar", "app:password"]).json();
        assert_eq!((&answer["checked"], &answer["sources"][0]["environment"]), (&true.into(), &environment.into()));
        let report = operator.run(&["apply", "--test", "--json", minion, "fails"]).json();
        assert_eq!(report["causes"][0]["location"]["line"], environment.len() + 1, "{report:#}");
    }
}

fn unreachable(lab: &Lab, operator: &Operator, ids: &[String], lows: &[(&str, Vec<Value>)]) {
    let applied = operator.run(&["apply", "--yes", "--json", "web01"]).exits(0).json();
    lab.wait_until_cached(applied["jid"].as_str().unwrap(), "web01");
    let jobs =
        || fs::read_dir(lab.job_cache()).unwrap().flatten().flat_map(|it| fs::read_dir(it.path())).flatten().count();
    for (minion, _) in lows {
        lab.stop_minion(minion);
    }
    let before = jobs();
    assert_eq!(why(operator, "web01", "guarded", &["--saltenv", "dev"])["verdict"], "uncertain");
    assert_eq!(jobs(), before, "a job was sent although the environment was named");

    for ((minion, low), id) in lows.iter().flat_map(|low| ids.iter().map(move |id| (low, id))) {
        let answer = why(operator, minion, id, &["--timeout", "200ms"]);
        let has_it = low.iter().any(|chunk| chunk["__id__"] == *id);
        let expected = if *minion == "web02" { "uncertain" } else { ["absent", "declared"][usize::from(has_it)] };
        assert_eq!((&answer["verdict"], &answer["checked"]), (&expected.into(), &false.into()), "{answer:#}");
        assert_eq!(answer["basis"] == "history", *minion == "web01", "{answer:#}");
    }
    lab.write_state("own.sls", &OWN.replace("if '", "if not '"));
    let answer = why(operator, "web01", "guarded", &["--timeout", "200ms"]);
    assert!(
        answer["verdict"] == "uncertain" && answer["notes"].to_string().contains("own.sls has changed"),
        "{answer:#}"
    );
}
