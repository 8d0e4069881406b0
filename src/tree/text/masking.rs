//! A tree's file as it may be shown: a pillar file with its keys and its shape and none of its values, and any other
//! without its secrets.

use std::collections::HashSet;

use super::jinja_literals::{Literals, without_literals};
use super::outline::{YamlNode, outline, split_key};
use super::tags::{TagKind, UNKNOWN, shown_unknowns, tags, without_jinja};
use crate::salt::secrets::{MASK, Masked, Masker, is_plain_word};
use crate::tree::roots::TreeKind;

/// Statements that choose between lines or fetch a file. Any other may spell out a value.
const SHOWN_STATEMENTS: [&str; 9] =
    ["if", "elif", "else", "endif", "endfor", "from", "import", "import_yaml", "include"];

/// The lines of a file as they may be shown or exported. The file is masked whole, as a line alone may not show that
/// it lies under `passwords:`.
pub fn masked_lines(tree: TreeKind, path: &str, text: &str, masker: &Masker) -> Vec<Masked> {
    if tree == TreeKind::Pillar && path != "top.sls" {
        masker.mask_lines(&pillar_without_values(text, masker).join("\n"))
    } else {
        masker.mask_lines(&without_literals(text, Literals::NearSecretNames, masker))
    }
}

/// The lines of a state file as they are, and those of a pillar file without their values.
pub fn shown_lines(tree: TreeKind, path: &str, text: &str) -> Vec<String> {
    if tree == TreeKind::Pillar && path != "top.sls" {
        pillar_without_values(text, &Masker::default())
    } else {
        text.lines().map(String::from).collect()
    }
}

/// Line for line. Only what is known to be a key is kept, so a file that is not YAML is hidden whole.
fn pillar_without_values(text: &str, masker: &Masker) -> Vec<String> {
    let plain = without_jinja(text);
    let root = outline(&plain);
    let mut keyed = HashSet::new();
    note_shown_keys(&root, false, masker, &mut keyed);
    let included: HashSet<usize> =
        root.named("include").flat_map(|list| &list.children).map(|item| item.line).collect();
    let statements = without_literals(text, Literals::All, masker);
    let mut plain_lines = plain.lines();
    let mut lines = Vec::new();
    for (number, written) in (1..).zip(statements.lines()) {
        let line = plain_lines.next().unwrap_or_default();
        let content = without_item_marks(line);
        let lead = &line[..line.len() - content.len()];
        let hidden = if content.contains(UNKNOWN) { format!("{{{{ {MASK} }}}}") } else { MASK.to_owned() };
        lines.push(match split_key(content) {
            _ if content.is_empty() => statement(written),
            Some((key, "")) if keyed.contains(&number) => format!("{lead}{}:", shown_unknowns(key)),
            Some((key, _)) if keyed.contains(&number) => format!("{lead}{}: {hidden}", shown_unknowns(key)),
            None if included.contains(&number) && !content.contains(['{', '[', '#']) => shown_unknowns(line),
            _ if content.starts_with('#') => format!("{lead}# {MASK}"),
            _ => format!("{lead}{hidden}"),
        });
    }
    lines
}

/// Below a secret-looking key, a key can be the secret, as in a map from tokens to their users. So can an item that
/// holds a colon, which YAML reads as a key.
fn note_shown_keys(node: &YamlNode, is_below_secret: bool, masker: &Masker, lines: &mut HashSet<usize>) {
    if let Some(key) = &node.key {
        let is_words = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-.".contains(&byte));
        if !is_below_secret || key.split(UNKNOWN).all(|part| is_words(part) || is_plain_word(part)) {
            lines.insert(node.line);
        }
    }
    let is_below_secret = is_below_secret || node.key.as_ref().is_some_and(|key| masker.looks_secret(key));
    for child in &node.children {
        // An alias is a copy of nodes on other lines, which are judged where they stand.
        if child.line >= node.line {
            note_shown_keys(child, is_below_secret, masker, lines);
        }
    }
}

fn without_item_marks(line: &str) -> &str {
    let mut content = line.trim_start();
    while let Some(rest) = content.strip_prefix("- ") {
        content = rest.trim_start();
    }
    if content == "-" || content == "---" { "" } else { content }
}

fn statement(line: &str) -> String {
    let is_shown = tags(line).iter().all(|tag| match tag.kind {
        TagKind::Text => tag.source.trim_matches([' ', '\t', '-']).is_empty(),
        TagKind::Statement => tag.code().split(' ').next().is_some_and(|word| SHOWN_STATEMENTS.contains(&word)),
        TagKind::Expression | TagKind::Comment => false,
    });
    if is_shown { line.to_owned() } else { format!("{{% {MASK} %}}") }
}
