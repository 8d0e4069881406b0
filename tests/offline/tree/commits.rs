//! Which commit a tree was at, and which change broke a state.

use saltdeck::export::suspects::why;
use saltdeck::salt::Data;
use saltdeck::salt::secrets::Masker;
use saltdeck::tree::{
    ChangedState, Confidence, Origin, OriginFinder, RanState, Revision, RunSpan, Symptom, TreeError, TreeKind,
    TreeSuspect, TreeSuspects, Trees,
};
use serde_json::json;

use super::site::{Site, minute};

const NGINX: &str = "\
{% from tpldir ~ '/map.jinja' import nginx %}
nginx-site:
  file.managed:
    - name: /etc/nginx/site.conf
    - source: salt://{{ slspath }}/site.j2
    - template: jinja
nginx-motd:
  file.managed:
    - name: /etc/motd
    - source: salt://nginx/motd
";

fn site() -> (Site, String) {
    let site = Site::new();
    let first = site.commit(
        0,
        "Start",
        &[
            ("srv/salt/nginx/init.sls", NGINX),
            ("srv/salt/nginx/map.jinja", "{% import_yaml './defaults.yaml' as nginx %}\n"),
            ("srv/salt/nginx/defaults.yaml", "owner: www-data\n"),
            ("srv/salt/nginx/site.j2", "listen {{ pillar['web']['port'] }};\n"),
            ("srv/salt/nginx/motd", "hello\n"),
            ("srv/salt/ntp.sls", "ntp:\n  pkg.installed\n"),
            ("srv/pillar/web.sls", "web:\n  port: 8080\n  token: hunter2-old\nother: 1\n"),
        ],
    );
    (site, first)
}

fn symptom(error: &str, window: [i64; 2]) -> Symptom {
    let [from, until] = window.map(minute);
    Symptom {
        state: Some(RanState { sls: "nginx".into(), id: "nginx-site".into(), ..RanState::default() }),
        error: Masker::default().mask(error),
        span: RunSpan { from, until, earliest: from, ..RunSpan::default() },
        has_passed: true,
        ..Symptom::default()
    }
}

fn suspects(trees: &Trees, error: &str, window: [i64; 2]) -> TreeSuspects {
    trees.past("base").suspects(&symptom(error, window))
}

fn likeliest(found: &TreeSuspects) -> &TreeSuspect {
    found.ranked[0].in_tree().unwrap()
}

fn subjects(found: &TreeSuspects) -> Vec<&str> {
    found.ranked.iter().map(|suspect| suspect.in_tree().unwrap().subject.as_str()).collect()
}

#[test]
fn the_commit_that_touches_the_state_outranks_newer_ones() {
    let (site, _) = site();
    site.commit(5, "Before the last pass", &[("srv/salt/nginx/site.j2", "listen 80;\n")]);
    let guilty = site.commit(11, "Port", &[("srv/salt/nginx/site.j2", "listen {{ pillar.shop.port }};\n")]);
    site.commit(12, "Import", &[("srv/salt/nginx/defaults.yaml", "owner: nginx\n")]);
    site.commit(13, "Other state", &[("srv/salt/nginx/init.sls", &NGINX.replace("/etc/motd", "/etc/issue"))]);
    site.commit(14, "Other source", &[("srv/salt/nginx/motd", "welcome\n")]);
    site.commit(15, "Comment", &[("srv/salt/nginx/defaults.yaml", "# Who runs it.\nowner: nginx\n")]);
    site.commit(16, "Unrelated", &[("srv/salt/ntp.sls", "chrony:\n  pkg.installed\n")]);
    site.commit(17, "Outside the roots", &[("srv/README", "notes\n")]);
    site.commit(25, "After the failure", &[("srv/salt/ntp.sls", "ntpd:\n  pkg.installed\n")]);
    site.git("srv", 26, &["gc", "-q"]);

    let found = suspects(&site.trees(json!({})), "Jinja variable 'dict object' has no attribute 'shop'", [10, 20]);
    assert_eq!(subjects(&found), ["Port"]);
    assert_eq!(found.gaps, []);
    let first = likeliest(&found);
    assert_eq!((first.revision.commit(), &*first.author, first.time), (Some(&*guilty), "ops", minute(11)));
    assert_eq!(
        why(&found.ranked[0]),
        "edits nginx/site.j2, a source of the state; adds 'shop', which the error is about"
    );
}

#[test]
fn a_pillar_commit_is_tied_by_its_key_and_its_diff_shows_no_value() {
    let (site, _) = site();
    let text =
        "web:\n  prot: 8080\n  token: hunter2-new\n  pem: |\n    user: hunter2\n{% set x = 'hunter2' %}\nother: 1\n";
    let guilty = site.commit(11, "Rename", &[("srv/pillar/web.sls", text)]);
    site.commit(12, "Other key", &[("srv/pillar/web.sls", &text.replace("other: 1", "other: 2"))]);
    let trees = site.trees(json!({}));

    let found = suspects(&trees, "failed", [10, 20]);
    assert_eq!(subjects(&found), ["Rename"]);
    assert_eq!(why(&found.ranked[0]), "removes the pillar key web:port in web.sls, which the state reads");
    let diff = trees.diff(&Revision::Commit(guilty)).unwrap().remove(0);
    assert_eq!((diff.tree, &*diff.path), (TreeKind::Pillar, "web.sls"));
    let text = diff.text(&Masker::default());
    assert!(text.contains("-  port: ********\n") && text.contains("+  prot: ********\n"), "{}", text);
    assert!(!["hunter2", "8080", "user"].iter().any(|value| text.contains(value)), "{}", text);
}

#[test]
fn a_commit_counts_from_when_it_was_pulled_and_a_rollback_is_a_suspect() {
    let (site, first) = site();
    site.git("", 1, &["clone", "-q", "srv", "deployed"]);
    let second = site.commit(2, "Made early", &[("srv/salt/nginx/site.j2", "listen 81;\n")]);
    site.git("deployed", 15, &["pull", "-q"]);
    site.git("deployed", 35, &["reset", "-q", "--hard", &first]);
    let trees = site.trees(json!({"file_roots": {"base": [site.path("deployed/salt")]}, "pillar_roots": {}}));

    let timeline = trees.timeline("base", minute(-1)).unwrap();
    let commits = [-1, 10, 20, 40].map(|at| timeline.commit_at(minute(at)));
    assert_eq!(commits, [None, Some(&*first), Some(&*second), Some(&*first)]);
    let pulled = suspects(&trees, "", [10, 20]);
    assert_eq!((subjects(&pulled), likeliest(&pulled).time), (vec!["Made early"], minute(15)));
    assert!(why(&suspects(&trees, "", [30, 40]).ranked[0]).ends_with("took this commit out of the tree"));
    assert_eq!(suspects(&trees, "", [10, 40]).ranked, []);
}

#[test]
fn a_timeline_without_a_reflog_is_read_only_as_far_back_as_it_is_asked() {
    let (site, first) = site();
    let later = [10, 20, 30].map(|at| site.commit(at, "Edit", &[("srv/salt/ntp.sls", &at.to_string())]));
    std::fs::remove_dir_all(site.path("srv/.git/logs")).unwrap();
    let trees = site.trees(json!({}));
    let recent = trees.timeline("base", minute(25)).unwrap();
    assert_eq!([25, 35].map(|at| recent.commit_at(minute(at))), [Some(&*later[1]), Some(&*later[2])]);
    assert!(!recent.reaches(minute(15)));
    let whole = trees.timeline("base", minute(15)).unwrap();
    assert_eq!([-1, 5, 15].map(|at| whole.commit_at(minute(at))), [None, Some(&*first), Some(&*later[0])]);
    assert!(whole.reaches(minute(-1)));
}

#[test]
fn a_timeline_follows_a_branch_that_has_moved_and_come_back() {
    let (site, first) = site();
    let trees = site.trees(json!({}));
    assert_eq!(trees.timeline("base", minute(15)).unwrap().commit_at(minute(15)), Some(&*first));
    let second = site.commit(10, "Taken back", &[("srv/salt/ntp.sls", "")]);
    site.git("srv", 20, &["reset", "-q", "--hard", &first]);
    assert_eq!(trees.timeline("base", minute(15)).unwrap().commit_at(minute(15)), Some(&*second));
}

#[test]
fn among_hundreds_of_uncommitted_files_the_states_own_is_a_suspect_and_the_limit_is_told() {
    let (site, _) = site();
    site.write(12, &[("srv/salt/nginx/site.j2", "listen 81;\n")]);
    for number in 0..201 {
        site.write(12, &[(&format!("srv/salt/copied{number}.sls"), &format!("copied{number}: test.nop\n"))]);
    }
    let found = suspects(&site.trees(json!({})), "", [10, 20]);
    assert_eq!(likeliest(&found).files, ["nginx/site.j2"]);
    assert_eq!(found.gaps, [TreeError::TooManyEdits(200)]);
}

#[test]
fn a_merge_brings_its_branch_and_is_not_a_suspect_itself() {
    let (site, _) = site();
    site.git("srv", 1, &["checkout", "-q", "-b", "topic"]);
    site.commit(2, "On a branch", &[("srv/salt/nginx/site.j2", "listen 81;\n")]);
    site.git("srv", 3, &["checkout", "-q", "master"]);
    site.commit(4, "On master", &[("srv/salt/ntp.sls", "")]);
    site.git("srv", 15, &["merge", "-q", "--no-edit", "topic"]);
    assert_eq!(subjects(&suspects(&site.trees(json!({})), "", [10, 20])), ["On a branch"]);
}

#[test]
fn an_uncommitted_edit_is_a_suspect_also_once_it_is_committed() {
    let (site, _) = site();
    let trees = site.trees(json!({}));
    let commit = trees.commit("base");
    let clean = trees.fingerprint("base").unwrap();
    site.write(5, &[("srv/salt/nginx/defaults.yaml", "owner: before-the-pass\n")]);
    site.write(12, &[("srv/salt/nginx/site.j2", "listen 81;\n"), ("srv/salt/nginx/motd", "hello\r\n")]);

    let found = suspects(&trees, "", [10, 20]);
    assert_eq!(
        Vec::from_iter(found.ranked.iter().map(|suspect| &suspect.in_tree().unwrap().files[..])),
        [["nginx/site.j2"]]
    );
    assert!(trees.diff(&likeliest(&found).revision).unwrap()[0].text(&Masker::default()).ends_with("+listen 81;\n"));
    let edited = trees.fingerprint("base").unwrap();
    assert!(commit.is_some() && trees.commit("base") == commit && edited != clean);

    site.commit(30, "Afterwards", &[]);
    assert!(why(&suspects(&trees, "", [10, 20]).ranked[0]).ends_with("committed after it"));
    assert_eq!(trees.fingerprint("base").unwrap(), edited);
}

#[test]
fn a_gitfs_cache_serves_its_branches_under_their_root_and_mountpoint() {
    let (site, _) = site();
    let cache = "cache/gitfs/aGFzaA==/_";
    site.write(0, &[("cache/gitfs/remote_map.txt", "# map\naGFzaA== = https://me:pw@git.example.com/s.git\n")]);
    site.git(cache, 1, &["init", "-q"]);
    site.git(cache, 1, &["remote", "add", "origin", site.path("srv").to_str().unwrap()]);
    site.git("srv", 1, &["branch", "qa"]);
    site.git(cache, 1, &["fetch", "-q"]);
    let guilty = site.commit(2, "Fetched later", &[("srv/salt/nginx/site.j2", "listen 81;\n")]);
    site.git(cache, 15, &["fetch", "-q"]);
    let remote =
        json!({"https://me:pw@git.example.com/s.git": [{"root": "salt/nginx"}, {"mountpoint": "salt://nginx"}]});
    let remotes = json!([remote, "https://me:pw@git.example.com/new.git"]);
    let trees = site.trees(json!({"fileserver_backend": ["gitfs"], "gitfs_remotes": remotes}));

    let read = |saltenv| trees.files(TreeKind::States, saltenv).unwrap().read("nginx/site.j2").unwrap();
    assert_eq!((&*read("base").text, read("base").on_disk), ("listen 81;\n", None));
    assert!(read("qa").text.contains("pillar"));
    assert_eq!(trees.files(TreeKind::States, "base").unwrap().changed_since(minute(10)), ["nginx/site.j2"]);
    let found = suspects(&trees, "", [10, 20]);
    assert_eq!(likeliest(&found).revision.commit(), Some(&*guilty));
    assert_eq!(found.gaps, [TreeError::NotFetched("https://git.example.com/new.git".into())]);
}

#[test]
fn a_branch_that_only_a_minions_own_saltenv_selects_is_searched() {
    let (site, _) = site();
    site.commit(0, "Assign", &[("srv/salt/top.sls", "{{ saltenv }}:\n  '*':\n    - nginx\n")]);
    let cache = "cache/gitfs/aGFzaA==/_";
    site.write(0, &[("cache/gitfs/remote_map.txt", "aGFzaA== = https://git.example.com/s.git\n")]);
    site.git(cache, 1, &["init", "-q"]);
    site.git(cache, 1, &["remote", "add", "origin", site.path("srv").to_str().unwrap()]);
    site.git("srv", 1, &["checkout", "-q", "-b", "qa"]);
    site.git(cache, 1, &["fetch", "-q"]);
    site.commit(11, "Own the site", &[("srv/salt/nginx/init.sls", &NGINX.replace("template: jinja", "group: deploy"))]);
    site.git(cache, 12, &["fetch", "-q"]);
    // No minion can have passed on a branch that came later.
    site.git("srv", 13, &["checkout", "-q", "-b", "draft"]);
    site.commit(13, "Draft", &[("srv/salt/nginx/init.sls", &NGINX.replace("template: jinja", "user: deploy"))]);
    site.git(cache, 14, &["fetch", "-q"]);
    std::fs::write(site.path("cache/gitfs/envs.p"), Data::of(&["base", "draft", "qa"]).bytes()).unwrap();
    let remotes = json!([{"https://git.example.com/s.git": [{"root": "salt"}]}]);
    let trees = site.trees(json!({"fileserver_backend": ["gitfs"], "gitfs_remotes": remotes}));

    let found = trees.pasts().suspects("base", &symptom("The group 'deploy' is not available", [10, 20]));
    assert_eq!((subjects(&found), found.confidence()), (vec!["Own the site"], Some(Confidence::Likely)));
    assert!(why(&found.ranked[0]).ends_with("it counts only if the minion's own saltenv is qa"));
    let found = trees.pasts().suspects("base", &symptom("It broke", [10, 20]));
    assert_eq!((found.confidence(), found.clearance), (Some(Confidence::Possible), None));

    let Symptom { state, span, minion, .. } = symptom("", [10, 20]);
    let state = RanState { function: "file.managed".into(), ..state.unwrap() };
    let changed = ChangedState { state, diff: None, what: vec!["group".into()] };
    let origin = OriginFinder::new(trees.pasts()).origin("base", &changed, &minion, &span);
    let Origin::Intended(by) = origin else { panic!("{origin:?}") };
    assert_eq!((&*by.in_tree().unwrap().subject, by.confidence), ("Own the site", Confidence::Possible));
}

#[test]
fn a_tree_with_no_repository_or_out_of_reach_says_so() {
    let site = Site::new();
    site.write(0, &[("srv/salt/nginx/init.sls", NGINX), ("srv/secret", "no")]);
    site.write(12, &[("srv/salt/nginx/site.j2", "listen 81;\n")]);
    let trees = site.trees(json!({}));

    let found = suspects(&trees, "", [10, 20]);
    assert_eq!(found.gaps, [TreeError::NoRepository(site.path("srv/salt"))]);
    assert_eq!(likeliest(&found).files, ["nginx/site.j2"]);
    assert_eq!(trees.files(TreeKind::States, "base").unwrap().changed_since(minute(10)), ["nginx/site.j2"]);
    assert_eq!(trees.files(TreeKind::States, "base").unwrap().read("../secret"), None);
    assert_eq!(trees.timeline("qa", minute(0)).unwrap_err(), TreeError::NoEnvironment("qa".into()));
    assert_eq!(suspects(&Trees::default(), "", [10, 20]).gaps, [TreeError::OutOfReach]);
}

#[test]
fn a_sha256_repository_is_read_loose_and_packed() {
    let site = Site::new();
    site.git("srv", 0, &["init", "-q", "-b", "master", "--object-format=sha256"]);
    site.commit(0, "Start", &[("srv/salt/nginx/init.sls", NGINX), ("srv/salt/nginx/site.j2", "listen 80;\n")]);
    let guilty = site.commit(11, "Port", &[("srv/salt/nginx/site.j2", "listen 81;\n")]);
    let trees = site.trees(json!({}));
    for _ in ["loose", "packed"] {
        let found = suspects(&trees, "", [10, 20]);
        assert_eq!((subjects(&found), &found.gaps[..]), (vec!["Port"], &[][..]));
        assert_eq!((trees.commit("base").as_ref(), guilty.len()), (Some(&guilty), 64));
        assert!(
            trees.diff(&likeliest(&found).revision).unwrap()[0].text(&Masker::default()).ends_with("+listen 81;\n")
        );
        site.git("srv", 30, &["gc", "-q"]);
    }
}

#[test]
fn a_reftable_repository_is_named_as_unreadable_and_has_no_uncommitted_edits() {
    let (site, _) = site();
    site.commit(11, "Port", &[("srv/salt/nginx/site.j2", "listen 81;\n")]);
    // This is how git marks the format. Only git 2.45 and later can write the tables themselves.
    site.git("srv", 12, &["config", "extensions.refStorage", "reftable"]);
    site.write(12, &[("srv/.git/HEAD", "ref: refs/heads/.invalid\n")]);

    let found = suspects(&site.trees(json!({})), "", [10, 20]);
    assert_eq!(found.ranked, []);
    assert_eq!(found.gaps, [TreeError::RepositoryFormat { path: site.path("srv/.git"), format: "reftable".into() }]);
}
