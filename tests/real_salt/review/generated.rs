//! One random edit at a time to a generated tree. The plan must be stale exactly when the edit reaches its minion.

use std::collections::BTreeMap;
use std::fs;

use super::CHECK;
use crate::lab::Lab;
use crate::rollouts::operator;

const SEED: u64 = 22;
const EDITS: usize = 10;
/// Values that look like noise are the ones most likely to be overlooked.
const VALUES: [[&str; 2]; 5] =
    [["0x0000000f", "0xffffffff"], ["0.250s", "900.000s"], ["pid-100", "pid-1"], ["03:00:17", "04:00:17"], ["a", "A"]];

/// A state, then the files that it needs. `@` is a name of its own, and each `?` is a value that can be edited.
#[rustfmt::skip]
const KINDS: &[&[(&str, &str)]] = &[
    &[("sls", "@: {cmd.run: [name: 'true', env: {A: '?'}, stdin: '?', onlyif: 'test -e /?']}")],
    &[("sls", "@: {module.run: [test.echo: [text: '?']]}")],
    &[("sls", "@: {file.managed: [name: HERE, contents: '?', show_changes: False, check_cmd: 'true ?']}")],
    &[("sls", "@: {file.serialize: [name: HERE, dataset_pillar: @, serializer: json]}"), ("pillar", "@: {a: ['?']}")],
    &[("sls", "@: {file.managed: [name: HERE, contents: \"{{ pillar.@.key }}\"]}"), ("pillar", "@: {key: '?'}")],
    &[("sls", "@: {file.managed: [name: HERE, contents_pillar: @]}"), ("external", "@: '?'")],
    &[("sls", "@: {file.managed: [name: HERE, source: [salt://@/absent, salt://@/file]]}"), ("states/@/file", "?")],
    &[("sls", "@: {file.managed: [name: HERE, source: 'salt://@?saltenv=other']}"), ("other/@", "?")],
    &[("sls", "@: {file.managed: [name: HERE, source: salt://@, saltenv: other]}"), ("other/@", "?")],
    &[("sls", "@: {file.recurse: [name: HERE, source: salt://@, template: jinja]}"),
      ("states/@/deep/file", "? {% include '@.part' %}"), ("states/@.part", "?")],
    &[("sls", "@: {file.managed: [name: HERE, source: salt://@.j2, template: jinja, context: {a: '?'}]}"),
      ("states/@.j2", "{% import_yaml '@' ~ '.yaml' as b %}{{ a }} {{ b }} {{ salt['pillar.get']('@') }}"),
      ("states/@.yaml", "key: '?'"), ("pillar", "@: '?'")],
    &[("sls", "@: {file.managed: [name: HERE, source: salt://@.py, template: py]}"),
      ("states/@.py", "def run():\n    return '?' + __salt__['cp.get_file_str']('salt:/' + '/@.txt')"), ("states/@.txt", "?")],
    &[("sls", "@: {file.append: [name: HERE, sources: [salt://@], onlyif: test -e /nowhere]}"),
      ("states/@", "{% include '@' ~ '.part' %}"), ("states/@.part", "?")],
    &[("sls", "@: {cmd.script: [name: salt://@.sh, args: '?']}"), ("states/@.sh", "echo ?")],
    &[("sls", "{% from '@.jinja' import value %}@: {cmd.run: [name: 'true', cwd: '/{{ value }}', onlyif: 'false']}"),
      ("states/@.jinja", "{% set value = '?' %}")],
    &[("sls", "@: {module.run: [@.go: []]}"), ("states/_modules/@.py", "def go():\n    return '?'")],
];

/// The text of each file, in pieces.
#[derive(Default)]
struct Tree {
    files: BTreeMap<String, Vec<String>>,
    values: Vec<EditableValue>,
}

struct EditableValue {
    file: String,
    piece: usize,
    edited: &'static str,
    reaches_minion: bool,
}

impl Tree {
    /// `web01` has the SLS `web`. The SLS `db`, with its files and its pillar, is for minions that the plan lacks.
    fn generate(random: &mut fastrand::Rng) -> Self {
        let mut tree = Self::default();
        for (role, count) in [("web", KINDS.len()), ("db", 4)] {
            let mut kinds = KINDS.to_vec();
            random.shuffle(&mut kinds);
            for (number, kind) in kinds.into_iter().take(count).enumerate() {
                for (file, text) in kind {
                    tree.add(role, &format!("{role}{number}"), file, text, random);
                }
            }
        }
        tree
    }

    fn add(&mut self, role: &str, name: &str, file: &str, text: &str, random: &mut fastrand::Rng) {
        let file = match file {
            "sls" => format!("states/{role}.sls"),
            "pillar" => format!("pillar/{role}.sls"),
            "external" => format!("external/{role}01.yaml"),
            path => path.replace('@', name),
        };
        // A highstate syncs every custom module to every minion.
        let reaches_minion = role == "web" || file.contains("_modules");
        let text = text.replace("HERE", "{{ grains.workdir }}.@").replace('@', name).replace("?saltenv", "\0") + "\n";
        let pieces = self.files.entry(file.clone()).or_default();
        for (position, piece) in text.split('?').enumerate() {
            if position > 0 {
                let [value, edited] = VALUES[random.usize(..VALUES.len())];
                self.values.push(EditableValue { file: file.clone(), piece: pieces.len(), edited, reaches_minion });
                pieces.push(value.to_owned());
            }
            pieces.push(piece.replace('\0', "?saltenv"));
        }
    }

    fn write(&self, lab: &Lab, file: &str, edit: Option<&EditableValue>) {
        let mut pieces = self.files[file].clone();
        if let Some(edit) = edit {
            edit.edited.clone_into(&mut pieces[edit.piece]);
        }
        fs::create_dir_all(lab.dir().join(file).parent().unwrap()).unwrap();
        fs::write(lab.dir().join(file), pieces.concat()).unwrap();
    }
}

/// `SALTDECK_TEST_SEED` makes another tree, and then every one of its values is edited in turn.
#[test]
fn a_random_edit_makes_the_plan_stale_exactly_when_it_reaches_the_minion() {
    let seed = std::env::var("SALTDECK_TEST_SEED").ok().map(|seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed.unwrap_or(SEED));
    let config = "fileserver_list_cache_time: 0\nfile_roots: {base: [{dir}/states], other: [{dir}/other]}\n\
                  ext_pillar: [cmd_yaml: 'cat {dir}/external/%s.yaml']";
    let lab = Lab::builder().minions(1).master_config(config).start();
    let mut tree = Tree::generate(&mut random);
    for file in tree.files.keys() {
        tree.write(&lab, file, None);
    }
    let top = "base: {'web*': [web], 'db*': [db]}\n";
    lab.write_state("top.sls", top);
    lab.write_pillar("top.sls", top);
    let operator = operator(&lab);
    operator.run(&["plan", "web01", "--out", "p.plan"]).exits(0);

    random.shuffle(&mut tree.values);
    let edits = &tree.values[..if seed.is_some() { tree.values.len() } else { EDITS }];
    assert!(edits.iter().any(|edit| edit.reaches_minion) && edits.iter().any(|edit| !edit.reaches_minion));
    for edit in edits {
        tree.write(&lab, &edit.file, Some(edit));
        let outcome = operator.run(&[&CHECK[..], &["--json"]].concat());
        let plan = outcome.json()["plan"].take();
        let what =
            format!("{} with {} in {}: {plan:#}", tree.files[&edit.file][edit.piece - 1], edit.edited, edit.file);
        assert_eq!(plan["stale"], edit.reaches_minion, "{what}");
        assert_eq!(outcome.code, Some(i32::from(edit.reaches_minion)), "{what}");
        tree.write(&lab, &edit.file, None);
    }
}
