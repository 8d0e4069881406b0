//! Where a pillar value or a state comes from. The real-Salt tests hold the same tree against Salt itself.

use saltdeck::salt::{Data, Grains};
use saltdeck::tree::{Doubt, MinionFacts, PillarEffect, PillarVerdict, TreePlace, Trees};
use serde_json::{Value, json};

use super::site::Site;

fn trees(settings: Value) -> Trees {
    let roots = |tree: &str| {
        let folder = |name: &str| [format!("{}/tests/lab/tree/{tree}/{name}", env!("CARGO_MANIFEST_DIR"))];
        json!({"base": folder("base"), "qa": folder("qa")})
    };
    let mut config =
        json!({"fileserver_backend": ["roots"], "file_roots": roots("states"), "pillar_roots": roots("pillar")});
    config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    Trees::of(Data::of(&config).value())
}

fn minion(id: &str, pillar: Value) -> MinionFacts {
    let held = |value: Value| value.is_object().then(|| Grains::new(Data::of(&value).value()));
    let grains = held(json!({"id": id, "role": id.trim_end_matches(char::is_numeric), "os_family": "Debian"}));
    MinionFacts { id: id.into(), grains, pillar: held(pillar), ..MinionFacts::default() }
}

fn at(place: &TreePlace) -> String {
    format!("{}:{}", place.path, place.line)
}

fn setters(trees: &Trees, minion: &MinionFacts, key: &str) -> (String, PillarVerdict) {
    let found = trees.explain_pillar(minion, key).unwrap();
    (found.settings.iter().map(|setting| at(&setting.place)).collect::<Vec<_>>().join(" "), found.verdict)
}

fn way(trees: &Trees, minion: &MinionFacts, id: &str) -> String {
    let found = trees.explain_state(minion, id).unwrap();
    let (Some(route), Some(declared)) = (&found.route, &found.declaration) else { return String::new() };
    let places = route.top.iter().map(|top| &top.place).chain(&route.includes).chain([declared]).map(at);
    places.chain((!declared.is_certain).then(|| "?".to_owned())).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_file_that_sets_a_key_is_found_in_merge_order() {
    use PillarVerdict::*;
    let trees = trees(json!({}));
    let app = json!({"workers": 8, "log": null, "tier": "bronze", "token": "t", "hosts": ["one", "two"]});
    let db = minion("db03", json!({"app": app, "users": {"alice": {"shell": "/bin/zsh"}}, "vault": 1}));
    let web = minion("web01", json!({"app": {"workers": 16, "password": "older"}}));
    for (minion, key, places, verdict) in [
        (&db, "app:workers", "defaults.sls:2 common.sls:9 db.sls:3", Confirmed),
        (&web, "app:workers", "early.sls:2 defaults.sls:2 common.sls:9 hosts/web01.sls:4", Confirmed),
        (&db, "users:alice:shell", "accounts.sls:2", Confirmed),
        (&db, "app:hosts:1", "defaults.sls:6", Confirmed),
        (&db, "app:log:level", "defaults.sls:3 db.sls:4", Unset),
        (&db, "app:tier", "db.sls:6 db.sls:8", Confirmed),
        (&db, "app:token", "db.sls:10", Unconfirmed),
        (&web, "app:password", "common.sls:10 db.sls:12", Differs),
        (&db, "vault", "", Elsewhere),
        (&db, "nothing", "", Unset),
    ] {
        assert_eq!(setters(&trees, minion, key), (places.to_owned(), verdict), "{key} of {}", minion.id);
    }
    let gold = minion("db03", json!({"app": {"tier": "gold"}}));
    assert_eq!(setters(&trees, &gold, "app:tier"), ("db.sls:6".to_owned(), Confirmed));
    let whole = trees.explain_pillar(&db, "app").unwrap();
    let effects: Vec<_> = whole.settings.iter().map(|setting| setting.effect).collect();
    assert_eq!(effects, [PillarEffect::Merged, PillarEffect::Merged, PillarEffect::Wins]);
    assert_eq!(trees.explain_pillar(&web, "app:password").unwrap().settings[0].place.text, "password: ********");
}

#[test]
fn the_masters_settings_and_a_pillarenv_change_the_order() {
    let db = minion("db03", Value::Null);
    let order = |settings, minion: &MinionFacts, key| setters(&trees(settings), minion, key).0;
    assert_eq!(
        order(json!({"pillar_includes_override_sls": true}), &db, "app:workers"),
        "common.sls:9 defaults.sls:2 db.sls:3"
    );
    assert_eq!(
        order(json!({"pillar_source_merging_strategy": "overwrite"}), &db, "app:password"),
        "common.sls:10 db.sls:1"
    );
    let web = minion("web02", Value::Null);
    assert_eq!(
        order(json!({"env_order": ["qa", "base"]}), &web, "app:workers"),
        "qa.sls:3 early.sls:2 defaults.sls:2 common.sls:9"
    );
    assert!(
        trees(json!({})).explain_pillar(&web, "app:workers").unwrap().doubts.contains(&Doubt::UnorderedEnvironments)
    );
    assert_eq!(order(json!({}), &MinionFacts { pillarenv: Some("qa".into()), ..web }, "app:workers"), "qa.sls:3");
}

#[test]
fn a_state_is_followed_from_the_top_file_through_its_includes() {
    let trees = trees(json!({}));
    let pillar = json!({"users": {"alice": {}, "bob": {"absent": true}}, "nginx": {"lookup": {"modules": ["geoip"]}}, "app": {"workers": 2}});
    let (web, db, uncached) = (minion("web02", pillar.clone()), minion("db03", pillar), minion("db03", Value::Null));
    for (minion, id, expected) in [
        (&web, "nginx-service", "top.sls:7 roles/web.sls:2 nginx/init.sls:3 nginx/service.sls:1"),
        (&web, "nginx-package", "top.sls:7 roles/web.sls:2 nginx/init.sls:2 nginx/install.sls:4"),
        // That list is changed in place, which we do not follow. Its ids could be any.
        (&web, "nginx-module-geoip", ""),
        (&web, "user-alice", "top.sls:4 common/init.sls:2 common/users.sls:3"),
        (&web, "user-bob", ""),
        (&web, "users-done", "top.sls:4 common/init.sls:2 macros.jinja:2"),
        (&web, "/etc/motd", "top.sls:4 common/init.sls:3 common/extras/motd.sls:1"),
        (&web, "canary", "top.sls:3 canary.sls:1"),
        (&db, "postgres", "top.sls:7 roles/db.sls:9"),
        (&db, "backup-job", "top.sls:10 backup.sls:1 ?"),
        (&uncached, "user-carol", "top.sls:4 common/init.sls:2 common/users.sls:3 ?"),
    ] {
        assert_eq!(way(&trees, minion, id), expected, "{id} of {}", minion.id);
    }
    let service = trees.explain_state(&web, "nginx-service").unwrap();
    assert_eq!(Vec::from_iter(service.extends.iter().map(at)), ["roles/web.sls:5"]);
    let targets = service.requisites.iter().map(|link| (&*link.keyword, at(link.declared.as_ref().unwrap())));
    assert_eq!(
        Vec::from_iter(targets),
        [("require", "nginx/install.sls:4".into()), ("watch", "roles/web.sls:10".into())]
    );
    assert_eq!(
        Vec::from_iter(service.named_by.iter().map(|link| (&*link.keyword, &*link.other))),
        [("require_in", "site")]
    );
    assert_eq!(at(&trees.explain_state(&db, "banner").unwrap().excludes[0]), "roles/db.sls:2");
    assert_eq!(at(&trees.declarations_anywhere(None, "nginx-service")[0]), "nginx/service.sls:1");
    assert_eq!(at(&trees.declarations_anywhere(None, "check-one")[0]), "faults/plain.sls:5");
}

#[test]
fn a_git_pillar_remote_has_its_own_top_file_and_comes_after_the_folders() {
    let site = Site::new();
    site.commit(
        0,
        "Start",
        &[("srv/p/top.sls", "base:\n  '*':\n    - own\n"), ("srv/p/own.sls", "\na: \"\\u0141ódź\" # Quoted.\n")],
    );
    site.write(0, &[("local/top.sls", "base:\r\n  '*': [a]\r\n"), ("local/a.sls", "\u{feff}a: 1\r\n")]);
    site.write(0, &[("cache/git_pillar/remote_map.txt", "aGFzaA== = master https://git.example.com/p.git\n")]);
    site.git("cache/git_pillar/aGFzaA==", 1, &["clone", "-q", site.path("srv").to_str().unwrap(), "_"]);
    let remotes = json!([{"git": [{"master https://git.example.com/p.git": [{"root": "p"}]}]}]);
    let trees = site.trees(json!({"pillar_roots": {"base": [site.path("local")]}, "ext_pillar": remotes}));
    let found = setters(&trees, &minion("web01", json!({"a": "Łódź"})), "a");
    assert_eq!(found, ("a.sls:1 own.sls:2".to_owned(), PillarVerdict::Confirmed));
}

#[test]
fn templates_that_loop_recurse_or_are_cut_short_end_without_harm() {
    let site = Site::new();
    let trees = site.trees(json!({}));
    site.write(
        0,
        &[("srv/salt/top.sls", "base:\n  '*':\n    - a\n"), ("srv/salt/b.sls", "include: [a]\nwanted: test.nop\n")],
    );
    for text in [
        "{% include 'a.sls' %}{% include 'a.sls' %}".to_owned(),
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".to_owned(),
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".to_owned(),
        "{% if a %}".repeat(500) + "{% endfor %}{% else %}{{ 'é",
        "a: {%-%}{{}}{#".to_owned(),
        "- ".repeat(5_000) + "é: [{'\n",
        "{% set a = 'ab' %}".to_owned() + &"{% set a = a ~ a %}".repeat(60) + "{{ a }}",
        "{% set a = [1] %}".to_owned() + &"{% set a = [a, a] %}".repeat(200) + "{{ a | json }}",
        "{% set a = 'ab' %}".to_owned() + &"{% set a = a.replace('a', a) %}".repeat(40),
        "{% set n = namespace(a='ab') %}{% for _ in range(99) %}{% set n.a = n.a ~ n.a %}{% endfor %}".to_owned(),
        "{% macro m(a) %}{{ m(a ~ a) ~ m(a) }}{% endmacro %}{{ m('ab') }}".to_owned(),
        "{{ 'ab' * 10 ** 12 }}{{ range(10000000000) | list }}{{ 1 | indent(10000000000) }}".to_owned(),
        "{% if 0 %}".to_owned() + &"{% elif 0 %}".repeat(50_000) + "{% endif %}",
        "{% if 0 %}".to_owned() + &"{% elif 0 %}".repeat(499) + "{{ " + &"-".repeat(490) + "1 }}{% endif %}",
        "{{ 1".to_owned() + &" + 1".repeat(100_000) + " }}",
        "{{ ".to_owned() + &"not ".repeat(100_000) + "1 }}",
        "{{ ".to_owned() + &"(".repeat(400) + "1" + &")".repeat(400) + " }}",
        "{% if 1 %}".repeat(140) + "{{ [[[[1]]]] }}" + &"{% endif %}".repeat(140),
    ] {
        site.write(0, &[("srv/salt/a.sls", &format!("include:\n  - b\n{text}"))]);
        let way = way(&trees, &minion("web01", Value::Null), "wanted");
        assert_eq!(way.trim_end_matches(" ?"), "top.sls:3 a.sls:2 b.sls:2", "{text:.60}");
    }
}

#[test]
fn a_long_loop_and_thousands_of_conditions_still_give_a_verdict() {
    let site = Site::new();
    let conditions = (0..5_000).map(|n| format!("{{% if grains.role == 'web' %}}\nif-{n}: test.nop\n{{% endif %}}\n"));
    let text = String::from_iter(conditions)
        + "{% for n in range(10000) %}\nfor-{{ n }}:\n  test.nop:\n    - require:\n      - if-{{ n // 2 }}\n{% endfor %}\n";
    site.write(0, &[("srv/salt/top.sls", "base:\n  '*':\n    - a\n"), ("srv/salt/a.sls", &text)]);
    let found = site.trees(json!({})).explain_state(&minion("web01", Value::Null), "for-9999").unwrap();
    assert_eq!((found.doubts, found.declaration.as_ref().map(at)), (vec![], Some("a.sls:15002".to_owned())));
}

#[test]
fn a_highstate_that_salt_would_refuse_gives_no_verdict() {
    let site = Site::new();
    for mistake in [
        "80: test.nop",
        "twice: test.nop",
        "extend: {nobody: {test: [name: a]}}",
        "a: {test.nop: [require_in: [test: nobody]]}",
        "a: {test.nop: }",
        "a: b: c",
        "include: [nowhere]",
    ] {
        let files = [("srv/salt/a.sls", mistake), ("srv/salt/b.sls", "wanted: test.nop\ntwice: test.nop\n")];
        site.write(0, &[("srv/salt/top.sls", "base: {'*': [a, b]}"), files[0], files[1]]);
        let found = site.trees(json!({})).explain_state(&minion("web01", Value::Null), "wanted").unwrap();
        assert!(
            matches!(found.doubts[..], [Doubt::Invalid(_) | Doubt::MissingSls { .. }]),
            "{mistake}: {:?}",
            found.doubts
        );
    }
}

#[test]
fn a_file_that_is_too_large_to_read_is_not_taken_for_an_empty_one() {
    let site = Site::new();
    let large = "# A comment.\n".repeat(400_000) + "wanted: test.nop\n";
    for (text, doubts) in [("", vec![]), (&large, vec![Doubt::OverLimit("a.sls".into())])] {
        site.write(0, &[("srv/salt/top.sls", "base: {'*': [a]}"), ("srv/salt/a.sls", text)]);
        assert_eq!(
            site.trees(json!({})).explain_state(&minion("web01", Value::Null), "wanted").unwrap().doubts,
            doubts
        );
    }
}

#[test]
fn a_formulas_layers_are_those_that_the_minions_states_load_for_its_grains() {
    let site = Site::new();
    let by_tables = "{% import_yaml 'app/defaults.yaml' as defaults %}{% import_yaml 'app/osfamilymap.yaml' as families %}\n\
        {% import_yaml 'app/osmap.yaml' as systems %}{% do salt['defaults.merge'](defaults, {'a': 1}) %}\n\
        {% set family = salt['grains.filter_by'](families, merge=salt['pillar.get']('app:lookup')) %}\n\
        {% set app = salt['grains.filter_by'](systems, grain='os', merge=family) %}";
    let by_folders = "{% set names = [] %}{% do names.append('web/parameters/defaults.yaml') %}\n\
        {% for name in names %}{% include name ignore missing %}{% endfor %}{% set web = {} %}";
    let by_literal = "{% set old = salt['grains.filter_by']({\n'Suse': {'port': 1},\n'Debian': {'port': 2},\n}) %}";
    site.write(
        0,
        &[
            ("srv/salt/top.sls", "base: {'*': [app, web, old], 'db*': [db]}"),
            ("srv/salt/app/init.sls", "{% from 'app/map.jinja' import app with context %}"),
            ("srv/salt/app/map.jinja", by_tables),
            ("srv/salt/app/defaults.yaml", "app:\n  port: 80\n  tls:\n    port: 443\n"),
            ("srv/salt/app/osfamilymap.yaml", "RedHat:\n  port: 81\nDebian:\n  port: 82\n"),
            ("srv/salt/app/osmap.yaml", "Debian:\n  port: 83\n"),
            ("srv/salt/app/osarchmap.yaml", "port: 84\n"),
            ("srv/salt/web/init.sls", "{% from 'web/map.jinja' import web %}"),
            ("srv/salt/web/map.jinja", by_folders),
            ("srv/salt/web/parameters/defaults.yaml", "values:\n  port: 80\n"),
            ("srv/salt/web/parameters/os_family/Debian.yaml", "values:\n  user: www\n  port: 81\n"),
            ("srv/salt/web/parameters/os_family/RedHat.yaml", "values:\n  port: 82\n"),
            ("srv/salt/old.sls", "{% from 'old/map.jinja' import old %}"),
            ("srv/salt/old/map.jinja", by_literal),
            ("srv/salt/db/init.sls", "{% import_yaml 'db/defaults.yaml' as db %}"),
            ("srv/salt/db/defaults.yaml", "port: 5432\n"),
        ],
    );
    let (trees, web) = (site.trees(json!({})), minion("web01", json!({})));
    for (key, layers) in [
        ("app:port", "app/defaults.yaml:2 app/osfamilymap.yaml:4"),
        ("app:lookup:port", "app/defaults.yaml:2 app/osfamilymap.yaml:4"),
        ("web:port", "web/parameters/defaults.yaml:2 web/parameters/os_family/Debian.yaml:3"),
        ("old:port", "old/map.jinja:3"),
        ("db:port", ""),
        ("port", ""),
    ] {
        assert_eq!(Vec::from_iter(trees.formula_layers(&web, key).iter().map(at)).join(" "), layers, "{key}");
    }
}
