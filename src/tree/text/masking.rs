//! A pillar file with its keys and its shape, and none of its values.

use std::collections::HashSet;

use super::outline::{outline, split_key};
use super::tags::{TagKind, UNKNOWN, tags, without_jinja};
use crate::tree::roots::TreeKind;

const HIDDEN: &str = "********";

/// Statements that choose between lines or fetch a file. Any other may spell out a value.
const SHOWN_STATEMENTS: [&str; 9] =
    ["if", "elif", "else", "endif", "endfor", "from", "import", "import_yaml", "include"];

/// The lines of a file as they may be shown or exported.
pub fn shown_lines(tree: TreeKind, path: &str, text: &str) -> Vec<String> {
    if tree == TreeKind::Pillar && path != "top.sls" {
        masked_pillar(text)
    } else {
        text.lines().map(String::from).collect()
    }
}

/// Line for line. Only what is known to be a key is kept, so a file that is not YAML is hidden whole.
fn masked_pillar(text: &str) -> Vec<String> {
    let plain = without_jinja(text);
    let root = outline(&plain);
    let keyed: HashSet<usize> = root.descendants().iter().filter(|node| node.key.is_some()).map(|it| it.line).collect();
    let included: HashSet<usize> = root.named("include").flat_map(|list| list.line..=list.last_line).collect();
    let mask = |(at, (line, written)): (usize, (&str, &str))| {
        let content = line.trim_start_matches([' ', '-']);
        let lead = &line[..line.len() - content.len()];
        let hidden = if content.contains(UNKNOWN) { format!("{{{{ {HIDDEN} }}}}") } else { HIDDEN.to_owned() };
        match split_key(content).filter(|_| keyed.contains(&(at + 1))) {
            _ if content.is_empty() => statement(written),
            Some((key, "")) => format!("{lead}{}:", key.replace(UNKNOWN, "{{ … }}")),
            Some((key, _)) => format!("{lead}{}: {hidden}", key.replace(UNKNOWN, "{{ … }}")),
            None if included.contains(&(at + 1)) => line.replace(UNKNOWN, "{{ … }}"),
            None if content.starts_with('#') => format!("{lead}# {HIDDEN}"),
            None => format!("{lead}{hidden}"),
        }
    };
    plain.lines().chain(std::iter::repeat("")).zip(text.lines()).enumerate().map(mask).collect()
}

fn statement(line: &str) -> String {
    let is_shown = tags(line).iter().all(|tag| match tag.kind {
        TagKind::Text => tag.source.trim_matches([' ', '-']).is_empty(),
        TagKind::Statement => tag.code().split(' ').next().is_some_and(|word| SHOWN_STATEMENTS.contains(&word)),
        TagKind::Expression | TagKind::Comment => false,
    });
    if is_shown { line.to_owned() } else { format!("{{% {HIDDEN} %}}") }
}
