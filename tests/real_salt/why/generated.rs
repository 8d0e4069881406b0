//! Generated state and pillar trees, with the master's settings for merging them. Salt must contradict no verdict.

use std::collections::BTreeMap;
use std::path::Path;

use saltdeck::tree::{MinionFacts, PillarVerdict};
use serde_json::{Value, json};

use super::conditions::{AWKWARD, LIBRARY};
use super::judge::{ask_salt, config, facts, pick, pillar, random_and_count, trees, write};

const FILES: [&str; 5] = ["a.sls", "b/init.sls", "b/c.sls", "c.sls", "d.sls"];
const NAMES: [&str; 5] = ["a", "b", "b.c", "c", "d"];
const TARGETS: [&str; 5] = ["'*'", "'web*'", "'db*'", "'G@role:web'", "'not G@role:web'"];
const KNOWN_CONDITIONS: [&str; 4] = ["true", "false", "grains.role == 'web'", "saltenv == 'base'"];
const UNKNOWN_CONDITIONS: [&str; 2] = ["salt['test.true']()", "salt['test.false']()"];

fn under_a_condition(random: &mut fastrand::Rng, text: String, is_awkward: bool) -> String {
    let condition = match random.usize(..4) {
        0 => pick(random, &KNOWN_CONDITIONS),
        1 if is_awkward => pick(random, &UNKNOWN_CONDITIONS),
        _ => return text,
    };
    format!("{{% if {condition} %}}\n{text}{{% endif %}}\n")
}

fn top_file(random: &mut fastrand::Rng, own: &str, environments: &[&str], is_awkward: bool) -> String {
    let mut text = String::new();
    for section in environments {
        if random.usize(..4) >= if *section == own { 3 } else { 1 } {
            continue;
        }
        text += &format!("{}:\n", if *section == own && random.bool() { "{{ saltenv }}" } else { section });
        for (at, target) in random.choose_multiple(TARGETS, 3).into_iter().enumerate() {
            let entry = format!("  {target}:\n    - {}\n", pick(random, &["a", "b", "b.c", "c", "d", "b*"]));
            text += &if at == 0 { entry } else { under_a_condition(random, entry, is_awkward) };
        }
    }
    text
}

/// Writes one environment, and gives the ids that it may declare. Those of a copy differ from the original's.
pub fn write_states(random: &mut fastrand::Rng, root: &Path, own: &str, all: &[&str], is_awkward: bool) -> Vec<String> {
    let mut ids = Vec::new();
    write(root, "top.sls", &top_file(random, own, all, is_awkward));
    for (path, text) in LIBRARY {
        write(root, path, text);
    }
    for (path, name) in FILES.into_iter().zip(NAMES) {
        let id = format!("{own}-{name}");
        let mut text = format!("{id}: test.nop\n");
        if is_awkward && name == "d" {
            text = pick(random, AWKWARD).replace('@', &id) + "\n";
        } else {
            let foreign = format!("{}: d", pick(random, all));
            let included = pick(random, &["a", "b", ".c", "c", "d", "b.*", &foreign]);
            text += &under_a_condition(random, format!("include:\n  - {included}\n"), is_awkward);
            let excluded = [format!("id: {own}-{}", pick(random, &NAMES)), "sls: c".to_owned(), "b.*".to_owned()];
            text.extend(excluded.get(random.usize(..12)).map(|item| format!("exclude:\n  - {item}\n")));
        }
        write(root, path, &text);
        ids.push(id);
    }
    ids
}

fn with_environments(folder: &Path, tree: &str, environments: &[&str]) -> Value {
    Value::from_iter(environments.iter().map(|name| (*name, json!([folder.join(tree).join(name)]))))
}

#[test]
fn no_verdict_of_ours_on_a_state_is_contradicted() {
    let (mut random, count) = random_and_count(24);
    let all = tempfile::tempdir().unwrap();
    let (mut sites, mut cases) = (Vec::new(), Vec::new());
    for number in 0..count {
        let folder = all.path().join(number.to_string());
        let environments = &["base", "dev", "qa"][..random.usize(1..=3)];
        let mut ids = Vec::new();
        for own in environments {
            ids.extend(write_states(&mut random, &folder.join(own), own, environments, number % 4 == 0));
        }
        let mut settings = json!({
            "file_roots": with_environments(&folder, "", environments),
            "top_file_merging_strategy": pick(&mut random, &["merge", "same", "merge_all"]),
        });
        match random.usize(..8) {
            0 => settings["state_top_saltenv"] = pick(&mut random, environments).into(),
            1 => settings["env_order"] = json!(["dev", "base"]),
            2 => settings["jinja_env"] = json!({"line_statement_prefix": "  -"}),
            _ => {}
        }
        let mut config = config(&folder, &settings);
        let own = [None, Some(pick(&mut random, environments))];
        sites.push((config.clone(), ids, own));
        for saltenv in own {
            config["saltenv"] = json!(saltenv);
            cases.push(json!({"judge": "low_state", "config": config}));
        }
    }

    let (mut asked, mut verdicts) = (0, 0);
    for ((config, ids, own), lows) in sites.iter().zip(ask_salt(cases).chunks(2)) {
        for (saltenv, low) in own.iter().zip(lows) {
            // Where we are not told the minion's environment, our verdict must hold whichever it has.
            for (id, told) in ids.iter().flat_map(|id| [(id, *saltenv), (id, None)]) {
                let minion = MinionFacts { saltenv: told.map(String::from), ..facts(&pillar()) };
                let ours = trees(config).explain_state(&minion, id).unwrap();
                asked += 1;
                if ours.doubts.is_empty() {
                    verdicts += 1;
                    let has_it = low.as_array().map(|low| low.iter().any(|chunk| chunk["__id__"] == *id));
                    let is_kept = ours.declaration.is_some() && ours.excludes.is_empty();
                    assert_eq!(
                        has_it,
                        Some(is_kept),
                        "{id} in {saltenv:?}, told {told:?}, kept in {:?}: {config:#}",
                        all.keep()
                    );
                }
            }
        }
    }
    println!("{verdicts} verdicts for {asked} questions");
    assert!(verdicts > asked / 4, "only {verdicts} of {asked} have a verdict");
}

/// Each value is `<N>`, which stands for the line with that number.
fn pillar_files(random: &mut fastrand::Rng, environments: &[&str], is_awkward: bool) -> BTreeMap<String, String> {
    let (mut files, mut values) = (BTreeMap::new(), 0);
    for own in environments {
        files.insert(format!("{own}/top.sls"), top_file(random, own, environments, is_awkward));
        for path in FILES {
            let mut text = String::new();
            if random.bool() {
                let included = random.choose_multiple(["a", "b", ".c", "c", "d", "b.*", "d: {key: app}"], 2);
                text += &under_a_condition(random, format!("include:\n  - {}\n", included.join("\n  - ")), is_awkward);
            }
            for key in random.choose_multiple(["x: ", "y: ", "app:\n  x: "], 2) {
                values += 1;
                text += &under_a_condition(random, format!("{key}<{values}>\n"), is_awkward);
            }
            files.insert(format!("{own}/{path}"), text);
        }
    }
    files
}

/// Salt merges files in which each value names its line. We get the same files with only two values, so that the
/// cached pillar does not give the line away.
#[test]
fn no_line_that_we_say_wins_a_pillar_key_is_contradicted() {
    let (mut random, count) = random_and_count(50);
    let all = tempfile::tempdir().unwrap();
    let (mut sites, mut cases) = (Vec::new(), Vec::new());
    for number in 0..count {
        let folder = all.path().join(number.to_string());
        let environments = &["base", "dev"][..random.usize(1..=2)];
        let files = pillar_files(&mut random, environments, number % 3 == 0);
        for (path, text) in &files {
            write(&folder.join("pillar"), path, text);
        }
        let mut settings = json!({"pillar_roots": with_environments(&folder, "pillar", environments)});
        match random.usize(..8) {
            0 => settings["pillar_includes_override_sls"] = true.into(),
            1 => settings["pillar_source_merging_strategy"] = pick(&mut random, &["overwrite", "none"]).into(),
            2 | 3 => settings["pillar_roots"] = with_environments(&folder, "pillar", &["__env__"]),
            4 => settings["pillarenv_from_saltenv"] = true.into(),
            _ => {}
        }
        let [saltenv, pillarenv] =
            [2, 4].map(|odds| (random.usize(..odds) == 0).then(|| pick(&mut random, environments)));
        let config = config(&folder, &settings);
        cases.push(json!({"judge": "pillar", "config": config, "saltenv": saltenv, "pillarenv": pillarenv}));
        sites.push((folder, config, files, saltenv, pillarenv));
    }

    let marks = regex::Regex::new(r"<\d*(\d)>").unwrap();
    let blurred = |text: &str| {
        marks
            .replace_all(text, |mark: &regex::Captures| ["even", "odd"][mark[1].parse::<usize>().unwrap() % 2])
            .into_owned()
    };
    let (mut set, mut confirmed) = (0, 0);
    for ((folder, config, files, saltenv, pillarenv), salts) in sites.iter().zip(ask_salt(cases)) {
        for (path, text) in files {
            write(&folder.join("pillar"), path, &blurred(text));
        }
        let cached = serde_json::from_str(&blurred(&salts.to_string())).unwrap();
        let minion = MinionFacts {
            saltenv: saltenv.map(String::from),
            pillarenv: pillarenv.map(String::from),
            ..facts(&cached)
        };
        for key in ["x", "y", "app:x"] {
            let ours = trees(config).explain_pillar(&minion, key).unwrap();
            let value = salts.pointer(&format!("/{}", key.replace(':', "/"))).and_then(Value::as_str);
            set += usize::from(value.is_some());
            let is_right = match (ours.verdict, value) {
                (PillarVerdict::Confirmed, Some(value)) => {
                    confirmed += 1;
                    let place = &ours.settings.last().unwrap().place;
                    files[&format!("{}/{}", place.environment, place.path)]
                        .lines()
                        .nth(place.line - 1)
                        .unwrap()
                        .contains(value)
                }
                (PillarVerdict::Confirmed | PillarVerdict::Elsewhere, _) => false,
                (PillarVerdict::Unset, _) => value.is_none(),
                _ => true,
            };
            assert!(
                is_right,
                "{key} is {value:?} with {saltenv:?} and {pillarenv:?}, kept in {:?}: {config:#} {ours:?}",
                all.keep()
            );
        }
    }
    println!("{confirmed} of {set} values have a winning line");
    assert!(confirmed > set / 2, "only {confirmed} of {set} values have a winning line");
}
