//! One lab serves every branch from gitfs, as it takes seconds to start.

use std::path::Path;

use serde_json::{Value, json};

use super::{APPLY, contents, differing_states, managed, write_on};
use crate::lab::{Lab, Turn};
use crate::rollouts::operator;
use crate::stages::stages;
use crate::support::{Operator, Terminal, git};

const ALL: [&str; 3] = ["web01", "web02", "db03"];
const TOP: &str = "{{ saltenv }}:\n  '*': [common]\n  'web*': [web]\n  'db*': [old]\n";
const MISSING_SOURCE: &str =
    "gone:\n  file.managed:\n    - name: {{ grains.workdir }}.gone\n    - source: salt://gone\n";

fn branch(repository: &Path, name: &str, from: &[&str], files: &[(&str, &str)]) {
    git(repository, &[&["checkout", "-b", name], from].concat());
    for (path, text) in files {
        std::fs::create_dir_all(repository.join(path).parent().unwrap()).unwrap();
        std::fs::write(repository.join(path), text).unwrap();
    }
    git(repository, &["add", "."]);
    git(repository, &["commit", "--allow-empty", "-m", name]);
}

fn make_branches(repository: &Path) {
    let common = managed("drifted", "tidy") + &managed("tier", "{{ pillar.tier }}");
    let (web, new_web) = (managed("site", "one"), managed("site", "two"));
    git(repository, &["init"]);
    let files = [("top.sls", TOP), ("common.sls", &common), ("web.sls", &web), ("old.sls", &managed("old", "kept"))];
    branch(repository, "master", &[], &files);
    let top = TOP.replace("[old]", "[new]");
    let new = managed("new", "fresh") + MISSING_SOURCE;
    let files =
        [("top.sls", &*top), ("web.sls", &new_web), ("new.sls", &new), ("_modules/extra.py", "def go():\n    pass\n")];
    branch(repository, "feature", &["master"], &files);
    branch(repository, "idle", &["master"], &[]);
    branch(repository, "unrendered", &["master"], &[("web.sls", "{{ nothing.here }}\n")]);
    let literal = TOP.replace("{{ saltenv }}", "base");
    branch(repository, "literal", &["master"], &[("top.sls", &literal.replace("[old]", "[]")), ("web.sls", &new_web)]);
    let unknowable = literal.replace("[web]", "[{{ salt['cmd.run']('echo web') }}]");
    branch(repository, "unknowable", &["master"], &[("top.sls", &unknowable)]);
    // These two say `prod:` in the same words.
    branch(repository, "prod", &["master"], &[("top.sls", &TOP.replace("{{ saltenv }}", "prod"))]);
    branch(repository, "hotfix", &["prod"], &[("web.sls", &new_web)]);
}

/// Each kind that has states, as `kind state=minions`.
fn impact(report: &Value) -> Vec<String> {
    let of_kind = |kind: &'static str| {
        report["impact"][kind].as_array().unwrap().iter().map(move |found| {
            let minions: Vec<_> = found["minions"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
            format!("{kind} {}={}", found["state"].as_str().unwrap(), minions.join(","))
        })
    };
    ["changed", "added", "removed", "failing", "drift"].into_iter().flat_map(of_kind).collect()
}

fn compare(operator: &Operator, words: &[&str], code: i32) -> Value {
    let against = if words.contains(&"--against") { &[][..] } else { &["--against", "base"] };
    operator.run(&[&["plan", "*", "--json", "--detailed-exit-code"], words, against].concat()).exits(code).json()
}

const DRIFT: &str = "drift drifted=web02";
const SITE: &str = "changed site=web01,web02";

stages! {
    mod with_branches_in_gitfs {
        let repository = tempfile::TempDir::new().unwrap();
        let lab = start_with_branches(repository.path());
        let operator = operator(&lab);
    }
    a_branch_shows_what_merging_it_does: a_branch_shows_what_merging_it_does(&lab, &operator);
    a_branch_is_sampled_or_refused: a_branch_is_sampled_or_refused(&operator);
    a_pillar_branch_leaves_the_cached_pillar: a_pillar_branch_leaves_the_cached_pillar(&lab, &operator);
    the_console_compares_and_applies_nothing: the_console_compares_and_applies_nothing(&lab, &operator);
    no_branch_counts_against_the_fleet: no_branch_counts_against_the_fleet(&operator);
}

fn start_with_branches(repository: &Path) -> Turn {
    make_branches(repository);
    let config = format!(
        "fileserver_backend: [gitfs]\ngitfs_provider: gitpython\ngitfs_remotes: ['file://{}']\n\
         pillar_roots: {{base: [{{dir}}/pillar], __env__: [{{dir}}/pillar/__env__]}}",
        repository.display()
    );
    let lab = Lab::builder().master_config(&config).start();
    lab.write_pillar("common.sls", "tier: gold\n");
    lab.write_pillar("next/top.sls", "next: {'*': [common]}\n");
    lab.write_pillar("next/common.sls", "tier: tin\n");
    lab.salt_run(&["fileserver.update"]);
    lab.salt(&["*", "saltutil.refresh_pillar", "wait=True"]);
    for (name, text) in [("drifted", "tidy\n"), ("tier", "gold\n"), ("site", "one\n"), ("old", "kept\n")] {
        write_on(&lab, &ALL, name, text);
    }
    write_on(&lab, &["web02"], "drifted", "messy\n");
    lab
}

fn a_branch_shows_what_merging_it_does(lab: &Lab, operator: &Operator) {
    let report = compare(operator, &["saltenv=feature"], 1);
    assert_eq!(
        impact(&report),
        [SITE, "added gone=db03", "added new=db03", "removed old=db03", "failing gone=db03", DRIFT]
    );
    assert!(report["notes"].to_string().contains("_modules/extra.py"), "{report:#}");
    let synced =
        |minion: &str| lab.minion_config_dir(minion).join("root/var/cache/salt/minion/extmods/modules/extra.py");
    assert!(!ALL.iter().any(|minion| synced(minion).exists()));
    assert_eq!(impact(&compare(operator, &["saltenv=idle"], 0)), [DRIFT]);
    assert_eq!(impact(&compare(operator, &["web", "saltenv=hotfix"], 3)), ["changed site=db03,web01,web02"]);
    assert_eq!(compare(operator, &["saltenv=unrendered"], 1)["impact"]["not_rendering"], json!(["web01", "web02"]));
    assert_eq!(impact(&compare(operator, &["saltenv=literal"], 3)), [SITE, "removed old=db03", DRIFT]);
}

fn a_branch_is_sampled_or_refused(operator: &Operator) {
    let sampled = compare(operator, &["saltenv=hotfix", "--against", "prod", "--sample"], 3);
    assert_eq!((impact(&sampled), &sampled["impact"]["sample"]), (vec!["changed site=web01".to_owned()], &json!(true)));
    for (branch, said) in [("saltenv=unknowable", "matches nothing"), ("saltenv=typo", "no files in 'typo'")] {
        let refused = operator.run(&["plan", "*", branch, "--against", "base"]).exits(2);
        assert!(refused.stdout.is_empty() && refused.stderr.contains(said), "{refused:?}");
    }
}

fn a_pillar_branch_leaves_the_cached_pillar(lab: &Lab, operator: &Operator) {
    let golden =
        || serde_json::from_str::<Vec<String>>(&lab.salt(&["-I", "tier:gold", "--preview-target", "--out=json"]));
    assert_eq!(golden().unwrap().len(), 3);
    let with_pillar = operator.run(&["plan", "*", "pillarenv=next", "--against", "base", "--json"]).exits(0);
    assert!(with_pillar.stderr.contains("whom pillar targets match"), "{with_pillar:?}");
    assert_eq!(impact(&with_pillar.json()), ["changed tier=db03,web01,web02", DRIFT]);
    assert_eq!(golden().unwrap().len(), 3);
}

fn the_console_compares_and_applies_nothing(lab: &Lab, operator: &Operator) {
    let mut terminal = Terminal::start(operator, &[]);
    terminal.sees("Debian").press(":impact feature\r").sees("feature against base affects 3 of 3").sees("+two");
    terminal.press("2a").sees("one side of a comparison");
    assert_eq!([contents(lab, "site"), contents(lab, "new")], ["one | one | one", "- | - | -"]);
}

fn no_branch_counts_against_the_fleet(operator: &Operator) {
    let status = operator.run(&["status", "--json"]).json();
    assert!(status["causes"] == json!([]) && !status.to_string().contains("site"), "{status:#}");
}

fn commit(repository: &Path, branch: &str, path: &str, text: &str) {
    git(repository, &["checkout", branch]);
    std::fs::write(repository.join(path), text).unwrap();
    git(repository, &["commit", "--all", "-m", path]);
}

fn gitfs(repository: &Path, settings: &str) -> String {
    let remote = format!("'file://{}': [{settings}]", repository.display());
    format!("fileserver_backend: [gitfs]\ngitfs_provider: gitpython\ngitfs_remotes: [{{{remote}}}]\n")
}

#[test]
fn what_no_preview_shows_counts_in_a_branch_and_behind_a_remotes_own_ref() {
    let (folder, name) = (tempfile::TempDir::new().unwrap(), "served");
    let repository = folder.path();
    let app = "wipe: {cmd.run: [name: rm -f ./*.none, cwd: /tmp, saltenv: {{ saltenv }}]}\n\
               own: {file.managed: [name: {{ grains.workdir }}.served, source: 'salt://own?saltenv={{ saltenv }}']}\n\
               other: {file.managed: [name: {{ grains.workdir }}.other, source: 'salt://own?saltenv=assets']}\n";
    git(repository, &["init"]);
    branch(repository, "master", &[], &[("app.sls", app), ("own", "reviewed")]);
    for name in ["live", "assets"] {
        branch(repository, name, &["master"], &[]);
    }
    branch(repository, "notes", &["master"], &[("app.sls", &format!("# Only a comment.\n{app}"))]);
    branch(repository, "moved", &["master"], &[("app.sls", &app.replace("/tmp", "/var"))]);
    let config = gitfs(repository, "saltenv: [base: [ref: live]]");
    let lab = Lab::builder().minions(1).master_config(&config).start();
    lab.salt_run(&["fileserver.update"]);
    let operator = operator(&lab);

    let drift = ["drift other=web01", "drift own=web01", "drift wipe=web01"];
    assert_eq!(impact(&compare(&operator, &["app", "saltenv=notes"], 0)), drift);
    let moved = operator.run(&["plan", "*", "app", "saltenv=moved", "--against", "base", "--detailed-exit-code"]);
    let moved = moved.exits(3).stdout;
    assert!(moved.contains("1 state changed") && moved.contains("salt://app.sls:1 in moved"), "{moved}");

    operator.run(&["plan", "*", "app", "--out", "p.plan"]).exits(0);
    for branch in ["live", "assets"] {
        commit(repository, branch, "own", "slipped in");
    }
    lab.salt_run(&["fileserver.update"]);
    let report = operator.run(&[&APPLY[..], &["--json"]].concat()).exits(1).json();
    assert_eq!((Vec::from_iter(differing_states(&report)), &*contents(&lab, name)), (vec!["other", "own"], "-"));
}

#[test]
fn doctor_finds_a_master_that_runs_every_branch_and_a_console_follows_its_new_config() {
    let folders = [(); 2].map(|()| tempfile::TempDir::new().unwrap());
    let [first, second] = [folders[0].path(), folders[1].path()];
    for (repository, last) in [(first, "old"), (second, "new")] {
        git(repository, &["init"]);
        let (top, app) = ("{{ saltenv }}: {'*': [app]}\n", "app: test.nop\n");
        branch(repository, "master", &[], &[("top.sls", top), ("app.sls", app), ("old.sls", "old: test.nop")]);
        let files = [("top.sls", &*format!("base: {{'*': [app, {last}]}}\n")), ("new.sls", "new: test.nop")];
        branch(repository, "literal", &["master"], &files);
    }
    git(first, &["checkout", "master"]);
    let lab = Lab::builder().minions(1).master_config(&gitfs(first, "base: master")).start();
    let operator = operator(&lab);
    let severity = || {
        lab.salt_run(&["fileserver.update"]);
        let report = operator.run(&["doctor", "--json"]).json();
        let found = report["findings"].as_array().unwrap().iter().find(|it| it["check"] == "merged-branches");
        found.map(|finding| (finding["severity"].clone(), finding["minions"].clone()))
    };
    assert_eq!(severity(), Some((json!("warning"), json!(["web01"]))));
    for repository in [first, second] {
        branch(repository, "pushed", &["master"], &[("app.sls", "unreviewed: test.nop\n")]);
    }
    assert_eq!(severity(), Some((json!("critical"), json!(["web01"]))));
    assert!(lab.salt(&["web01", "state.apply"]).contains("unreviewed"));

    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("Debian");
    let config = gitfs(second, "base: master") + "state_top_saltenv: base\n";
    std::fs::write(lab.config_dir().join("master.d/extra.conf"), config).unwrap();
    lab.restart_master();
    assert_eq!(severity(), None);
    assert!(!lab.salt(&["web01", "state.apply"]).contains("unreviewed"));
    terminal.sees("bus:live").press(":impact literal\r").sees("1 state added").sees("added: new");
}
