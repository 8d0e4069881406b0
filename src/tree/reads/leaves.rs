//! The values of a YAML file, each with the keys that lead to it.

use super::keys::{Certainty, Step, is_system, overlap};
use crate::tree::text::{UNKNOWN, YamlNode};

/// Formulas keep their data under one of these, or under their own name.
const WRAPPING_KEYS: [&str; 7] = ["default", "defaults", "common", "base", "values", "lookup", "map"];

pub struct Leaf {
    /// The last step of an item in a list is its value, by which a loop over the list knows it.
    pub path: Vec<String>,
    /// How many of the steps are keys. Only those may be shown.
    keys: usize,
    /// None where it has Jinja or goes on over several lines.
    value: Option<String>,
    pub line: usize,
    pub last_line: usize,
}

impl Leaf {
    pub fn key(&self) -> String {
        self.path[..self.keys].join(":")
    }

    /// Its own key and its value. `lines` are its lines in the file.
    pub fn text(&self, lines: &[&str]) -> String {
        let key = self.path[..self.keys].last().map_or("", String::as_str);
        match self.value.as_ref().filter(|value| lines.iter().any(|line| line.contains(*value))) {
            // The outline has no quotes, and `'1.10'` is not `1.10`.
            Some(value) if !keeps_meaning_unquoted(value) && lines.iter().any(|line| line.contains(['"', '\''])) => {
                format!("{key}: '{value}'")
            }
            Some(value) => format!("{key}: {value}"),
            None => lines.join("\n"),
        }
    }
}

/// Whether YAML reads this as the same text with quotes and without.
pub fn keeps_meaning_unquoted(value: &str) -> bool {
    let is_plain = value.chars().all(|letter| letter.is_alphanumeric() || "_./-".contains(letter));
    let is_constant = ["yes", "no", "on", "off", "true", "false", "null"].contains(&value.to_lowercase().as_str());
    is_plain && !is_constant && value.starts_with(|letter: char| letter.is_alphabetic() || letter == '/')
}

pub fn leaves(root: &YamlNode) -> Vec<Leaf> {
    let mut found = Vec::new();
    for node in &root.children {
        add_leaves(node, Vec::new(), None, &mut found);
    }
    found
}

/// `list_at` is where the first list begins in `path`.
fn add_leaves(node: &YamlNode, mut path: Vec<String>, mut list_at: Option<usize>, found: &mut Vec<Leaf>) {
    if let Some(key) = &node.key {
        path.extend(key.split(':').map(String::from));
    } else if node.is_item {
        list_at.get_or_insert(path.len());
        let name = node.named("name").next().unwrap_or(node);
        path.push(name.value.clone());
    }
    if node.children.is_empty() || !node.value.is_empty() {
        let is_plain = node.line == node.last_line && !node.value.contains(UNKNOWN);
        found.push(Leaf {
            keys: list_at.unwrap_or(path.len()),
            path: path.clone(),
            value: is_plain.then(|| node.value.clone()),
            line: node.line,
            last_line: if node.children.is_empty() { node.last_line } else { node.line },
        });
    }
    for child in &node.children {
        add_leaves(child, path.clone(), list_at, found);
    }
}

/// How a key of a formula's data bears on what is wanted of it.
pub struct LayerMatch<'a> {
    pub certainty: Certainty,
    /// It counts only for the minions that have this as a grain's value, as `Debian` in an `osfamilymap.yaml`.
    pub layer: Option<&'a str>,
    /// What is wanted of the value itself.
    pub rest: &'a [Step],
}

impl<'a> LayerMatch<'a> {
    /// For a value that is a whole layer, under this key of the file at `path`.
    pub fn of_whole(wanted: &'a [Step], key: &'a str, path: &str) -> Self {
        Self { certainty: Certainty::Sure, layer: (!is_wrapping(key, path)).then_some(key), rest: wanted }
    }
}

fn is_wrapping(key: &str, path: &str) -> bool {
    path.split('/').next() == Some(key) || WRAPPING_KEYS.contains(&key)
}

/// `filter_by` takes one of a map's outer keys, so what is wanted may begin a level or two down.
pub fn in_layers<'a>(wanted: &'a [Step], key: &'a [String], path: &str, instance: &str) -> Option<LayerMatch<'a>> {
    for skipped in 0..key.len().clamp(1, 3) {
        let inner = &key[skipped..];
        let Some(mut certainty) = overlap(wanted, inner, instance) else { continue };
        let mut layers = key[..skipped].iter().filter(|key| !is_wrapping(key, path));
        let layer = layers.next().or(key.first().filter(|first| is_system(first))).map(String::as_str);
        if layers.next().is_some() {
            certainty = Certainty::Maybe;
        }
        let rest = match wanted.last() {
            Some(Step::Somewhere(_)) => &wanted[inner.len().min(wanted.len() - 1)..],
            _ => wanted.get(inner.len()..).unwrap_or_default(),
        };
        return Some(LayerMatch { certainty, layer, rest });
    }
    None
}
