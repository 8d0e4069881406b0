//! Awkward and generated Jinja. Where our rendering has no doubt, it must give the states that Salt's does.

use serde_json::json;

use super::judge::{ask_salt, config, facts, pick, pillar, random_and_count, trees, write};

/// Each has the state `@` or not. `lib/` holds the files that they import.
#[rustfmt::skip]
pub const AWKWARD: &[&str] = &[
    "{% if salt['cmd.run_all']('true').get('retcode') == 0 %}\n@: test.nop\n{% endif %}",
    "{% if 'test.ping' in salt %}\n@: test.nop\n{% endif %}",
    "{% if salt['no.such'] is defined %}\n@: test.nop\n{% endif %}",
    "{% for n in [1, 2] %}{% if n == 1 %}{% break %}{% endif %}\n@: test.nop\n{% endfor %}",
    "{% for n in [1, 2] %}{% if n == 1 %}{% continue %}{% endif %}\n@: test.nop\n{% endfor %}",
    "{% filter upper %}@{% endfilter %}: test.nop",
    "{% extends 'lib/parent.jinja' %}{% block id %}@{% endblock %}",
    "{% set d = {'a': 0} %}{% do salt['defaults.merge'](d, {'a': 1}) %}{% if d.a %}\n@: test.nop\n{% endif %}",
    "{% set d = {'u': {}} %}{% for u in d.values() %}{% do u.update(a=1) %}{% endfor %}{% if d.u %}\n@: test.nop\n{% endif %}",
    "{% set a = [] %}{% set b = a %}{% set _ = b.append(1) %}{% if a %}\n@: test.nop\n{% endif %}",
    "{% if salt['slsutil.merge']({'a': [1]}, {'a': [2]}, merge_lists=True).a | length == 2 %}\n@: test.nop\n{% endif %}",
    "{% set t = {'Debian': {}} %}{% set _ = salt['grains.filter_by'](t, merge={'a': 1}) %}{% if t.Debian %}\n@: test.nop\n{% endif %}",
    "{% set n = namespace(a=0) %}{% for i in [1] %}{% set n.a = 1 %}{% endfor %}{% if n.a %}\n@: test.nop\n{% endif %}",
    "{% set a = 0 %}{% for i in [1] %}{% set a = 1 %}{% endfor %}{% if a %}\n@: test.nop\n{% endif %}",
    "{% for i in [1, 2] %}{% if i == 1 %}{% set a = 1 %}{% elif a is defined %}\n@: test.nop\n{% endif %}{% endfor %}",
    "{% for i in [1, 2] if i > 2 %}{% else %}\n@: test.nop\n{% endfor %}",
    "{% for i in [1, 2] if i > 1 %}{% if loop.first %}\n@: test.nop\n{% endif %}{% endfor %}",
    "{% for i in [1, 2] %}{% if loop.previtem is defined %}\n@: test.nop\n{% endif %}{% endfor %}",
    "{% if [] | select %}\n@: test.nop\n{% endif %}",
    "{% if tplpath is defined and sls_path is defined %}\n@: test.nop\n{% endif %}",
    "{% if salt['config.get']('transport') %}\n@: test.nop\n{% endif %}",
    "{% if salt['pillar.get']('app|on', delimiter='|') %}\n@: test.nop\n{% endif %}",
    "{% macro m() %}{{ a }}{% endmacro %}{% set a = '@' %}{{ m() }}: test.nop",
    "{% macro m(a, b=a) %}{{ b }}{% endmacro %}{{ m(a='@') }}: test.nop",
    "{% macro m(a=1) %}{% if a is defined %}\n@: test.nop\n{% endif %}{% endmacro %}{{ m(pillar.missing) }}",
    "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}@{% endcall %}: test.nop",
    "{% macro m() %}False{% endmacro %}{% if m() %}\n@: test.nop\n{% endif %}",
    "{% set a = '@' %}{% from 'lib/macros.jinja' import echo with context %}{% set a = 'b' %}{{ echo() }}: test.nop",
    "{% import 'lib/macros.jinja' as lib %}{% if lib.folder == 'lib' %}\n@: test.nop\n{% endif %}",
    "{% from 'lib/macros.jinja' import folder with context %}{% if folder == 'lib' %}\n@: test.nop\n{% endif %}",
    "{% from 'lib/macros.jinja' import folder %}{% if tpldir == 'lib' %}\n@: test.nop\n{% endif %}",
    "{% import_yaml 'lib/data.yaml' as d %}{% if d.flag and d.mode == 644 and 80 in d %}\n@: test.nop\n{% endif %}",
    "{% load_yaml as d %}\na: no\n{% endload %}{% if d.a %}\n@: test.nop\n{% endif %}",
    "{% import_text 'lib/data.yaml' as t %}{% if t.endswith('\\n') %}\n@: test.nop\n{% endif %}",
    "{% set a = '@' %}{% include 'lib/part.jinja' %}\n{% include 'lib/none' ignore missing %}",
    "{% with a = 1 %}{% set b = 1 %}{% endwith %}{% if b is defined %}\n@: test.nop\n{% endif %}",
    "# {% if true -%}\n@: test.nop\n{% endif %}",
    "{% raw %}# {% if false %}{% endraw %}\n@: test.nop\n{# @x: test.nop #}",
    "a@:\n  test.nop:\n    - text: \"one\n@: test.nop\"\n",
    "? @\n: test.nop",
    "{{ {'@': {'test.nop': []} } | yaml }}",
    "#!py\ndef run():\n    return {'@': {'test.nop': []}}",
    "#!yaml\n# {% if false %}\n@: test.nop\n# {% endif %}",
];

pub const LIBRARY: [(&str, &str); 4] = [
    ("lib/parent.jinja", "not-{% block id %}{% endblock %}: test.nop"),
    ("lib/macros.jinja", "{% set folder = tpldir %}{% macro echo() %}{{ a }}{% endmacro %}"),
    ("lib/data.yaml", "flag: yes\nmode: 0644\n80: x\n"),
    ("lib/part.jinja", "{{ a }}: test.nop\n"),
];

#[rustfmt::skip]
const ATOMS: &[&str] = &[
    "0", "1", "-3", "80", "1.0", "''", "'1'", "'a'", "'web'", "' A b'", "'\\d'", "'items'", "true", "False", "none", "[]", "[1]",
    "['a', 1]", "('a', 'web')", "{}", "{'a': 1}", "{1: none}", "range(2)", "grains.role", "grains['roles']", "grains.cores",
    "grains.none", "pillar.app", "pillar.app.on", "pillar.app.none", "pillar.app.ratio", "pillar.app.items", "pillar.app['items']",
    "pillar.list", "pillar.empty", "pillar.text", "pillar.app.name", "opts.id", "opts.test", "sls", "saltenv", "tpldir", "slspath",
    "salt['pillar.get']('users:ann:id')", "salt['pillar.get']('list:1')", "salt['pillar.get']('list:-1')",
    "salt['pillar.get']('app:none', 1)", "salt['pillar.get']('text:0')", "salt['pillar.get']('app:port:x', 2)",
    "salt['match.glob']('web*')", "salt['match.compound']('G@os:ubuntu and not I@app:port:81')", "salt['match.grain']('roles:db')",
];

#[rustfmt::skip]
const FORMS: &[&str] = &[
    "(A == B)", "(A != B)", "(A < B)", "(A >= B)", "(A in B)", "(A not in B)", "(A and B)", "(A or B)", "(not A)", "(A ~ B)",
    "(A + B)", "(A - B)", "(A * B)", "(A // B)", "(A % B)", "(A if B else 2)", "(A if B)", "A[B]", "A[0]", "A[-1]", "(A).a", "[A, B]",
    "(A is defined)", "(A is none)", "(A is string)", "(A is mapping)", "(A is number)", "(A is iterable)", "(A is not undefined)",
    "(A | default(B))", "(A | d(B, true))", "(A | length)", "(A | string)", "(A | int)", "(A | list)", "(A | first)", "(A | last)",
    "(A | lower)", "(A | upper)", "(A | trim)", "(A | join('-'))", "(A | replace('a', 'b'))", "(A | load_yaml)", "(A | traverse('a', B))",
    "(A).get(B)", "(A).get('a', B)", "(A).keys()", "((A).values() | list)", "((A).items() | first)", "(A).startswith(B)", "(A).split('e')",
    "salt['grains.get'](A, B)", "salt['pillar.get']('no', A)", "salt.pillar.get('app', A, merge=True)", "salt['pillar.get']('no', A, True)",
    "salt['grains.filter_by']({'Deb*': A, 'default': B})", "salt['grains.filter_by']({'db': A, 'x': B}, 'roles', base='x')",
    "salt['grains.filter_by']({'x': A}, grain='no', default='x', merge=B)",
];

fn expression(random: &mut fastrand::Rng, depth: usize) -> String {
    if depth == 0 || random.usize(..4) == 0 {
        return pick(random, ATOMS).to_owned();
    }
    let form = pick(random, FORMS).replace('A', "\0").replace('B', &expression(random, depth - 1));
    form.replace('\0', &expression(random, depth - 1))
}

#[test]
fn our_rendering_has_a_doubt_or_agrees_with_salts() {
    let (mut random, count) = random_and_count(900);
    let mut texts = Vec::from_iter(AWKWARD.iter().map(|text| text.replace('@', "wanted")));
    for _ in 0..count {
        let value = expression(&mut random, 2);
        texts.push(match random.usize(..3) {
            0 => format!("'is {{{{ {value} }}}}': test.nop"),
            _ => format!("{{% if {value} %}}\nwanted: test.nop\n{{% endif %}}"),
        });
    }
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("base");
    for (path, text) in LIBRARY {
        write(&root, path, text);
    }
    let names = Vec::from_iter((0..texts.len()).map(|number| format!("cases.c{number}")));
    for (name, text) in names.iter().zip(&texts) {
        write(&root, &format!("{}.sls", name.replace('.', "/")), &format!("{text}\n"));
    }
    let config = config(folder.path(), &json!({}));
    let salts = ask_salt(vec![json!({"judge": "ids_of_each_sls", "config": config, "names": names})]).remove(0);

    let (mut verdicts, mut wrong) = (0, Vec::new());
    for ((name, text), ids) in names.iter().zip(&texts).zip(salts.as_array().unwrap()) {
        write(&root, "top.sls", &format!("base: {{'*': [{name}]}}"));
        let printed = ids[0].as_str().filter(|id| id.starts_with("is "));
        let ours = trees(&config).explain_state(&facts(&pillar()), printed.unwrap_or("wanted")).unwrap();
        if ours.doubts.is_empty() {
            verdicts += 1;
            let has_it = ids.as_array().map(|ids| printed.is_some() || ids.contains(&json!("wanted")));
            if has_it != Some(ours.declaration.is_some()) {
                wrong.push(format!("{text}\n  Salt gives {ids}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    println!("{verdicts} verdicts for {} templates", texts.len());
    assert!(verdicts > texts.len() / 4, "only {verdicts} of {} have a verdict", texts.len());
}
