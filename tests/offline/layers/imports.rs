//! Which file of `src/` imports which, with re-exports followed to the file that defines the item.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

/// A module's path, such as `engine`, `runs`, `run`.
pub type Module = Vec<String>;

#[derive(Default)]
struct Paths {
    imported: Vec<Module>,
    reexported: BTreeMap<String, Module>,
}

/// Every pair of a file and another file that it uses.
pub fn edges(files: &BTreeMap<Module, String>) -> BTreeSet<(Module, Module)> {
    let statement = Regex::new(r"(?m)^\s*(pub(?:\([^)]*\))? )?use ([^;]+);").unwrap();
    let (inline, ignored) =
        (Regex::new(r"\b(crate|super)(::\w+)+").unwrap(), Regex::new(r"//.*|pub\(in [^)]*\)").unwrap());
    let mut all = BTreeMap::new();
    for (module, code) in files {
        let mut paths = Paths::default();
        for found in statement.captures_iter(code) {
            for (path, name) in expand(&found[2]) {
                let Some(path) = absolute(&path, module, files) else { continue };
                match found.get(1) {
                    Some(_) => drop(paths.reexported.insert(name, path)),
                    None => paths.imported.push(path),
                }
            }
        }
        let body = ignored.replace_all(&statement.replace_all(code, ""), "").into_owned();
        paths.imported.extend(inline.find_iter(&body).filter_map(|path| absolute(path.as_str(), module, files)));
        all.insert(module.clone(), paths);
    }
    let pairs =
        all.iter().flat_map(|(from, paths)| paths.imported.iter().map(|path| (from.clone(), definer(path, &all))));
    pairs.filter(|(from, to)| from != to && !to.is_empty()).collect()
}

/// The paths of a `use` tree, each with the name that it brings in.
fn expand(tree: &str) -> Vec<(String, String)> {
    let Some((prefix, group)) = tree.split_once('{') else {
        let (path, alias) =
            tree.trim().split_once(" as ").map_or((tree.trim(), None), |(path, alias)| (path, Some(alias)));
        let path = path.trim_end_matches("::self");
        return vec![(path.to_owned(), alias.or(path.rsplit("::").next()).unwrap().to_owned())];
    };
    let mut depth = 0;
    let items = group.trim_end().strip_suffix('}').unwrap().split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && depth == 0
    });
    let items = items.map(str::trim).filter(|item| !item.is_empty());
    items.flat_map(|item| expand(&format!("{}{item}", prefix.trim()))).collect()
}

/// None for a path into another crate.
fn absolute(path: &str, from: &Module, files: &BTreeMap<Module, String>) -> Option<Module> {
    let mut module = from.clone();
    for (index, name) in path.split("::").enumerate() {
        match name {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            name => module.push(name.to_owned()),
        }
        if index == 0 && !module.is_empty() && !files.contains_key(&module) {
            return None;
        }
    }
    Some(module)
}

fn definer(path: &[String], all: &BTreeMap<Module, Paths>) -> Module {
    let Some(length) = (1..=path.len()).rfind(|length| all.contains_key(&path[..*length])) else { return Vec::new() };
    match path.get(length).and_then(|name| all[&path[..length]].reexported.get(name)) {
        Some(original) => definer(&[original, &path[length + 1..]].concat(), all),
        None => path[..length].to_vec(),
    }
}

/// The circles among the files and folders of each folder. A folder's `mod.rs` counts as one of its files.
pub fn circles(edges: &BTreeSet<(Module, Module)>) -> BTreeSet<String> {
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (from, to) in edges {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        let entry = |module: &Module| {
            [&module[..shared], &[module.get(shared).cloned().unwrap_or("mod".into())]].concat().join("/")
        };
        uses.entry(entry(from)).or_default().insert(entry(to));
    }
    let reach = |start: &String| {
        let (mut seen, mut next) = (BTreeSet::new(), Vec::from_iter(uses.get_key_value(start).map(|(entry, _)| entry)));
        while let Some(entry) = next.pop() {
            next.extend(uses.get(entry).into_iter().flatten().filter(|other| seen.insert(*other)));
        }
        seen
    };
    let circle = |start: &String| {
        let members = reach(start).into_iter().filter(|other| reach(other).contains(start));
        members.cloned().collect::<Vec<_>>().join(" ")
    };
    uses.keys().map(circle).filter(|members| !members.is_empty()).collect()
}
