//! Values and files as nodes, with their secrets masked until the operator reveals them.

use super::model::Node;
use crate::salt::secrets::Masker;
use crate::salt::{Value, yaml};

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

/// A file's lines with their numbers. It is masked whole, as the masker cannot recognise one line of a longer secret.
pub fn numbered_lines(text: &str, masker: &Masker) -> Vec<Node> {
    let masked = masker.text(text);
    let keeps_its_lines = masked.lines().count() == text.lines().count();
    let mut nodes = Vec::new();
    for (index, (shown, plain)) in masked.lines().zip(text.lines()).enumerate() {
        let margin = format!("{:>3}  ", index + 1);
        let revealed = (keeps_its_lines && shown != plain).then(|| format!("{margin}{plain}"));
        nodes.push(Node { revealed, ..Node::entry(margin, shown) });
    }
    nodes
}
