//! What a tree's files give away, and what they teach the masker.

use saltdeck::salt::secrets::{MASK, Masker};
use saltdeck::tree::{TreeKind, masked_lines};
use serde_json::json;

use super::site::Site;

fn shown(tree: TreeKind, text: &str) -> String {
    let lines = masked_lines(tree, "app.sls", text, &Masker::default());
    assert_eq!(lines.len(), text.lines().count());
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn a_pillar_file_shows_no_value_in_any_place() {
    let text = "\
{% from 'lib/map.jinja' import site %}
{% set all = [
  'canary1',
] %}
{% if grains['role'] == 'web' and salt['grains.get']('os') in ['Debian'] %}
{% elif pillar.get('mode', 'canary2') == \"canary3\" or pin in ['canary4', 990011] %}
{% elif grains.token == 'canary5' %}{% endif %}
include:
  - users
  - db:
      defaults:
        passwords:
          - canary6
passwords:
  - canary7
  - Canary8: rest
  - 'canary9: x'
  - {{ 'canary10' }}
tokens:
  Canary11Token: ann
{{ 'canary12' }}: [canary13,
  canary14]
note: |
  canary15: x
  - canary16
";
    let shown = shown(TreeKind::Pillar, text);
    assert!(!shown.to_lowercase().contains("canary") && !shown.contains("990011"), "{shown}");
    for kept in
        ["'lib/map.jinja'", "== 'web' and salt['grains.get']('os') in ['Debian']", "get('mode', ", "  - users\n"]
    {
        assert!(shown.contains(kept), "{kept} is not in {shown}");
    }
}

#[test]
fn a_state_file_loses_only_the_literals_that_are_given_to_a_secret() {
    let template = "\
{% set passwords = ['«a»', '«b c»'] %}
{% set login = salt['pillar.get']('db:password', '«fallback»') %}
{% set db = {'host': 'db01', 'token': '«t»', 'port': 5432} %}
{% set secret %}«words»{% endset %}
{% set port = pillar.get('port', 8080) %}
{% for key in pillar['keys'] %}{% endfor %}
app:
  file.managed:
    - source: salt://app/{{ pillar.get('env', 'production') }}.conf
    - context:
        password: {{ login | default('«x»') }}
        passwords:
          - «sunshine»
        user: app
";
    let expected = regex::Regex::new("«[^»]*»").unwrap().replace_all(template, MASK);
    assert_eq!(shown(TreeKind::States, &template.replace(['«', '»'], "")), expected);
}

#[test]
fn the_open_names_are_those_of_files_states_and_packages() {
    let site = Site::new();
    let sls = "proxy:\n  pkg.installed:\n    - pkgs: [docker-ce]\n  file.managed:\n    - name: /etc/app/live.conf\n    \
               - contents: swordfish\n    - source: https://host/hidden\n";
    site.write(0, &[("srv/salt/nginx/init.sls", sls), ("srv/pillar/vault.sls", "name: sunshine\n")]);
    let names = site.trees(json!({})).open_names();
    for name in ["base", "nginx", "proxy", "docker-ce", "live", "vault"] {
        assert!(names.contains(name), "{name}");
    }
    for word in ["swordfish", "sunshine", "hidden"] {
        assert!(!names.contains(word), "{word}");
    }
}

proptest::proptest! {
    #[test]
    fn no_template_makes_the_masking_of_a_file_panic(
        parts in proptest::collection::vec("\\{[{%#]|[}%#]\\}|[\n'\"é\u{a0}\\[\\](),:=\\\\ -]|password|set |if |get|  ", 0..24)
    ) {
        for tree in [TreeKind::States, TreeKind::Pillar] {
            masked_lines(tree, "app.sls", &parts.concat(), &Masker::default());
        }
    }
}
