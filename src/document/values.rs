//! Values and files as nodes, with their secrets masked until the operator reveals them.

use super::model::Node;
use super::role::Role;
use crate::salt::secrets::Masker;
use crate::salt::{Value, yaml};
use crate::tree::{TreeKind, masked_lines};

/// A value with whatever looks secret masked.
pub fn value_nodes(value: Value, masker: &Masker) -> Vec<Node> {
    masked_value(value, masker.value(value).value())
}

/// One node for each key, so that a secret of many lines stays behind a single mask. `masked` has the shape of `value`.
pub fn masked_value(value: Value, masked: Value) -> Vec<Node> {
    if value.is_map() || value.is_list() { members(value, masked) } else { vec![member("", value, masked)] }
}

fn members(value: Value, masked: Value) -> Vec<Node> {
    let mut nodes = Vec::new();
    for ((key, value), (_, masked)) in value.entries().zip(masked.entries()) {
        nodes.push(member(&format!("{}:", key.text()), value, masked));
    }
    for (value, masked) in value.items().zip(masked.items()) {
        nodes.push(member("-", value, masked));
    }
    nodes
}

fn member(label: &str, value: Value, masked: Value) -> Node {
    let children = members(value, masked);
    if !children.is_empty() {
        return Node::plain(label).unfolded(children);
    }
    let line = |value: Value| match &yaml::lines(value)[..] {
        [only] => format!("{label} {only}").trim_start().to_owned(),
        _ => format!("{label}\n{}", value.text()),
    };
    Node { revealed: (value != masked).then(|| line(value)), ..Node::plain(line(masked)) }
}

/// Some or all of a file of a tree.
pub struct Listing<'a> {
    pub tree: TreeKind,
    pub path: &'a str,
    pub text: &'a str,
    /// The number of the first line of `text`.
    pub first: usize,
    /// The number of the faulty line.
    pub marked: Option<usize>,
}

impl<'a> Listing<'a> {
    pub fn of_file(tree: TreeKind, path: &'a str, text: &'a str) -> Self {
        Self { tree, path, text, first: 1, marked: None }
    }

    /// One node for each line, with its number. A pillar file shows no values until they are revealed.
    pub fn nodes(&self, masker: &Masker) -> Vec<Node> {
        let masked = masked_lines(self.tree, self.path, self.text, masker);
        let mut nodes = Vec::new();
        for (number, (shown, plain)) in (self.first..).zip(masked.iter().zip(self.text.lines())) {
            let (mark, role) = if self.marked == Some(number) { ('>', Role::Failed) } else { (' ', Role::Text) };
            let margin = format!("{mark}{number:>4}  ");
            let revealed = (*shown != plain).then(|| format!("{margin}{plain}"));
            nodes.push(Node { role, revealed, ..Node::entry(margin, shown) });
        }
        nodes
    }
}
