//! The state modules that the tree's SLS files call, and which of them a minion's highstate reaches.

use std::collections::{BTreeMap, BTreeSet};

use super::highstate::highstate;
use super::sls::{SlsReader, all_names};
use crate::salt::Value;
use crate::salt::state_modules::was_ever_shipped;
use crate::tree::error::TreeError;
use crate::tree::jinja::MinionFacts;
use crate::tree::roots::{TreeKind, named_environments, roots};
use crate::tree::structure::states;
use crate::tree::text::{YamlNode, outline, without_jinja};

/// Each module with the names of the SLS files that call it.
pub type ModuleUses = BTreeMap<String, BTreeSet<String>>;

/// In every environment and every branch of the templates. It leaves out the tree's own modules, in `_states`.
pub fn modules_in_tree(config: Value) -> Result<ModuleUses, TreeError> {
    roots(config, TreeKind::States, "base")?;
    let facts = MinionFacts::default();
    let mut uses = ModuleUses::new();
    let mut own = BTreeSet::new();
    let mut reader = SlsReader::new(config, TreeKind::States, &facts);
    for files in named_environments(config, TreeKind::States).iter().filter_map(|name| reader.files(name)) {
        let custom = |path: String| Some(path.strip_prefix("_states/")?.split(['/', '.']).next()?.to_owned());
        own.extend(files.paths().into_iter().filter_map(custom));
        for name in all_names(&files).iter().filter(|name| *name != "top") {
            let Some(file) = files.sls(name).filter(|file| !is_python(&file.text)) else { continue };
            add(&mut uses, name, &outline(&without_jinja(&file.text)));
        }
    }
    uses.retain(|module, _| !own.contains(module));
    Ok(uses)
}

/// With the templates evaluated for this minion, as far as its cached grains and pillar allow.
pub fn modules_in_highstate(config: Value, facts: &MinionFacts) -> ModuleUses {
    let mut uses = ModuleUses::new();
    for reached in highstate(&mut SlsReader::new(config, TreeKind::States, facts)).values() {
        add(&mut uses, &reached.name, &reached.sls.root);
    }
    uses
}

fn is_python(text: &str) -> bool {
    text.lines().next().is_some_and(|first| first.starts_with("#!") && first.contains("py"))
}

fn add(uses: &mut ModuleUses, sls: &str, root: &YamlNode) {
    for module in states(root).flat_map(modules_of) {
        uses.entry(module.to_owned()).or_default().insert(sls.to_owned());
    }
}

/// A state is `id: pkg.installed`, or has keys such as `pkg.installed`, or `pkg` with `installed` among its items.
fn modules_of(state: &YamlNode) -> impl Iterator<Item = &str> {
    let is_name = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_')
    };
    let dotted = move |call| {
        str::split_once(call, '.').filter(|(module, function)| is_name(module) && is_name(function)).map(|it| it.0)
    };
    let keyed = state.children.iter().filter(|child| !child.is_item).filter_map(move |child| {
        let key = child.key.as_deref().unwrap_or(&child.value);
        // Data files end in `.sls` too, so only a module of Salt's own is recognised in this form.
        let names_function = |item: &YamlNode| item.is_item && item.children.is_empty() && is_name(&item.value);
        let is_long_form = child.children.iter().any(names_function) && was_ever_shipped(key);
        dotted(key).or(is_long_form.then_some(key))
    });
    keyed.chain(dotted(&state.value).filter(|module| was_ever_shipped(module)))
}
