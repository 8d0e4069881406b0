//! Whether a change was intended or corrective, on the tree of the stories.

use serde_json::{Value, json};

use super::stories::{Replay, recorded};
use crate::support::stories::{Book, origin_of};

const TEMPLATE: &str = "states/nginx/files/nginx.conf.jinja";
const UNDONE: &str = "-gzip on;\n+gzip off;";

/// One minion that has converged.
struct Scene {
    replay: Replay,
    run: Value,
    is_watched: bool,
}

impl Scene {
    fn new(is_watched: bool, prepare: impl FnOnce(&Replay)) -> Self {
        let scene = Self { replay: Replay::start(), run: json!({"web01": recorded("start")["web01"]}), is_watched };
        prepare(&scene.replay);
        scene.highstate("", "");
        scene
    }

    fn watched() -> Self {
        Self::new(true, |_| {})
    }

    fn commit(&self, names: &[&str]) {
        for step in Book::open().harmless(names) {
            self.replay.stage.edit(&step);
        }
    }

    fn edit(&self, path: &str, old: &str, new: &str) {
        self.replay.stage.replace(path, old, new);
    }

    fn facts(&mut self) -> &mut Value {
        &mut self.run["web01"]
    }

    /// A run in which the state `id` changes these lines.
    fn highstate(&self, id: &str, lines: &str) {
        let mut run = self.run.clone();
        for state in run["web01"]["return"].as_object_mut().unwrap().values_mut().filter(|it| it["__id__"] == id) {
            state["changes"] = json!({"diff": format!("--- \n+++ \n@@ -1,3 +1,3 @@\n{lines}\n")});
        }
        self.replay.highstate(&run);
        if self.is_watched {
            self.replay.collect();
        }
    }

    /// Newest first.
    fn origins(&self, id: &str) -> Vec<String> {
        let history = self.replay.operator.run(&["history", "--json", "--name", id]).json();
        history["entries"].as_array().unwrap().iter().filter(|it| it["state"] == id).map(origin_of).collect()
    }

    fn change(&self, id: &str, lines: &str) -> String {
        self.highstate(id, lines);
        self.origins(id).remove(0)
    }
}

#[test]
fn commits_that_a_state_does_not_read_leave_its_change_corrective() {
    for is_watched in [true, false] {
        let mut scene = Scene::new(is_watched, |_| {});
        scene.commit(&["readme", "mime", "mime-mode", "comment", "quote-mode", "docs-url", "redhat", "banner-macro"]);
        scene.commit(&["log-level", "exporter", "top-order"]);
        scene.facts()["pillar"]["nginx"]["log_level"] = "error".into();
        assert_eq!(scene.change("nginx-config", UNDONE), "corrective");
        // It stays so after the template has moved on.
        scene.commit(&["nopush"]);
        scene.highstate("nginx-config", "+tcp_nopush on;");
        assert_eq!(scene.origins("nginx-config"), ["intended: Send headers in one packet", "corrective"]);
    }
}

#[test]
fn a_change_is_put_down_to_the_commit_or_the_key_that_the_state_reads() {
    let mut scene = Scene::watched();
    scene.commit(&["keepalive", "readme"]);
    assert_eq!(
        scene.change("nginx-config", "-keepalive_timeout 65;\n+keepalive_timeout 75;"),
        "intended: Keep connections longer"
    );
    scene.commit(&["workers", "sale"]);
    scene.facts()["pillar"]["nginx"]["workers"] = 6.into();
    assert_eq!(
        scene.change("nginx-config", "-worker_processes 4;\n+worker_processes 6;"),
        "intended: Use more workers"
    );
    // No file of the pillar tree has this value, as with an external pillar.
    scene.facts()["pillar"]["nginx"]["server"]["port"] = 81.into();
    assert_eq!(scene.change("nginx-config", "-listen 8080;\n+listen 81;"), "intended: nginx:server:port");
    scene.facts()["grains"]["os_family"] = "RedHat".into();
    assert_eq!(scene.change("shop-theme", "-light\n+dark"), "intended: os_family");
    let text = scene.replay.operator.run(&["history", "--name", "nginx-config"]).stdout;
    assert!(text.contains("changes the pillar key nginx:workers in nginx.sls, which the state reads"), "{text}");
}

#[test]
fn a_commit_that_does_not_show_in_the_diff_did_not_bring_it() {
    let scene = Scene::watched();
    scene.edit(TEMPLATE, "sendfile on;", "sendfile on;\n{% if grains.role == 'db' %}\nreplica on;\n{% endif %}");
    scene.replay.stage.commit("Mark the replicas");
    let origin = scene.change("nginx-config", UNDONE);
    assert_eq!(origin, "unknown: nginx/files/nginx.conf.jinja changed, which the state may read");
}

#[test]
fn an_uncommitted_edit_never_looks_corrective() {
    const UNKNOWN: &str =
        "unknown: nginx/files/nginx.conf.jinja had uncommitted edits, or was written without a commit";
    let scene = Scene::watched();
    scene.edit(TEMPLATE, "gzip off", "gzip on");
    assert_eq!(scene.change("nginx-config", "-gzip off;\n+gzip on;"), UNKNOWN);
    scene.replay.stage.git(&["checkout", "-q", "states"]);
    scene.highstate("nginx-config", UNDONE);
    assert_eq!(scene.origins("nginx-config"), [UNKNOWN; 2]);

    scene.edit(TEMPLATE, "gzip off", "gzip auto");
    scene.highstate("nginx-config", "-gzip off;\n+gzip auto;");
    scene.replay.stage.commit("Keep what was tried");
    assert_eq!(scene.origins("nginx-config")[0], "intended: Keep what was tried");
    assert_eq!(scene.change("nginx-config", "-gzip on;\n+gzip auto;"), "corrective");
}

#[test]
fn what_could_not_be_compared_is_unknown() {
    let with_line = |is_watched, line: &str| {
        let scene = Scene::new(is_watched, |replay| {
            replay.stage.replace(TEMPLATE, "sendfile on;", line);
            replay.stage.commit("Read more");
        });
        scene.change("nginx-config", UNDONE)
    };
    assert_eq!(with_line(true, "{{ salt['mine.get']('*', 'ip') }}"), "unknown: its Jinja uses mine.get");
    assert_eq!(with_line(true, "{{ [1, 2] | random }}"), "unknown: its Jinja uses the filter random");
    assert_eq!(with_line(true, "{{ grains.role }}"), "corrective");
    let unrecorded = |kind| format!("unknown: the state reads a {kind} key whose earlier value was not recorded");
    assert_eq!(with_line(false, "{{ grains.role }}"), unrecorded("grain"));

    let outside_git = |replay: &Replay| {
        replay.stage.git(&["rm", "-qr", "--cached", "pillar"]);
        replay.stage.git(&["commit", "-qm", "Keep the pillar out"]);
    };
    assert_eq!(Scene::new(false, outside_git).change("nginx-config", UNDONE), unrecorded("pillar"));
    assert_eq!(Scene::new(true, outside_git).change("nginx-config", UNDONE), "corrective");
    assert_eq!(
        Scene::watched().change("shop-release", "+1.1"),
        "unknown: it takes a file or a version from outside the state tree"
    );
}

#[test]
fn a_key_that_changed_and_changed_back_unseen_is_not_taken_for_a_hand_edit() {
    let mut scene = Scene::new(true, |replay| {
        replay.stage.replace(TEMPLATE, "sendfile on;", "{{ grains.role }}");
        replay.stage.commit("Read a grain");
    });
    scene.is_watched = false;
    scene.facts()["grains"]["role"] = "cache".into();
    scene.highstate("nginx-config", "-web\n+cache");
    scene.facts()["grains"]["role"] = "web".into();
    scene.highstate("nginx-config", "-cache\n+web");
    let origins = scene.origins("nginx-config");
    assert!(origins.len() == 2 && origins.iter().all(|origin| origin.starts_with("unknown")), "{origins:?}");
}

#[test]
fn a_map_in_layers_and_a_switch_of_files_are_followed_to_single_keys() {
    let mut scene = Scene::new(true, |replay| {
        let layered =
            "salt['grains.filter_by']({'defaults': defaults}, default='defaults', merge=salt['config.get'](tplroot))";
        replay.stage.replace(
            "states/nginx/map.jinja",
            "salt['pillar.get']('nginx', default=defaults, merge=True)",
            layered,
        );
        let for_macs = "{% if grains.os_family == 'MacOS' %}{% set owner = salt['cmd.run']('id') %}\
            {% do defaults.update({'console': owner}) %}{% endif %}\n{%- set nginx =";
        replay.stage.replace("states/nginx/map.jinja", "{%- set nginx =", for_macs);
        let switch = "{% macro files_switch(names) %}{% for key in ['id', 'os_family'] %}\n\
            - salt://nginx/{{ salt['config.get'](key) }}/{{ names[0] }}{% endfor %}{% endmacro %}\ninclude:";
        replay.stage.replace("states/nginx/config.sls", "include:", switch);
        let source = "salt://{{ tplroot }}/files/nginx.conf.jinja";
        replay.stage.replace("states/nginx/config.sls", source, "{{ files_switch(['nginx.conf.jinja']) }}");
        replay.stage.commit("Follow the template formula");
    });
    scene.commit(&["log-level", "docs-url"]);
    scene.facts()["pillar"]["nginx"]["log_level"] = "error".into();
    assert_eq!(scene.change("nginx-config", UNDONE), "corrective");
    scene.commit(&["keepalive"]);
    let lines = "-keepalive_timeout 65;\n+keepalive_timeout 75;";
    assert_eq!(scene.change("nginx-config", lines), "intended: Keep connections longer");
}

#[test]
fn another_item_of_a_list_that_a_loop_makes_states_of_did_not_bring_a_change() {
    let mut scene = Scene::new(true, |replay| {
        let over_a_list = "for site in pillar['nginx']['hosts']";
        replay.stage.replace(
            "states/nginx/config.sls",
            "for site, options in nginx.get('sites', {}).items()",
            over_a_list,
        );
        replay.stage.replace("states/nginx/config.sls", "{{ options.kind }}", "static");
        replay.stage.commit("List the hosts");
    });
    scene.facts()["pillar"]["nginx"]["hosts"] = json!(["blog", "store"]);
    scene.highstate("", "");
    scene.facts()["pillar"]["nginx"]["hosts"] = json!(["blog", "shop"]);
    assert_eq!(
        scene.change("nginx-site-blog", UNDONE),
        "unknown: the pillar nginx:hosts changed, which the state may read"
    );
}
