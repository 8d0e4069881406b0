//! The parts that pages are built from.

use super::node::{PageLink, PageNode};
use crate::engine::checks::Gap;
use crate::export::doctor::gap_text;
use crate::salt::secrets::Masker;
use crate::salt::{Data, Value, yaml};
use crate::session::PageRequest;
use crate::tui::theme::Role;

pub fn heading(text: impl Into<String>) -> PageNode {
    PageNode::new(text, Role::Heading)
}

pub fn muted(text: impl Into<String>) -> PageNode {
    PageNode::new(text, Role::Muted)
}

pub fn opens(text: impl Into<String>, request: PageRequest) -> PageNode {
    PageNode::plain(text).linked(PageLink::Page(request))
}

/// One part of a page, which says why where it is empty or could not be fetched.
pub fn section(title: &str, lines: Result<Vec<PageNode>, &Gap>, if_empty: &str) -> PageNode {
    heading(title).unfolded(match lines {
        Ok(lines) if lines.is_empty() => vec![muted(if_empty)],
        Ok(lines) => lines,
        Err(why) => vec![PageNode::new(failure_text(why), Role::Warning)],
    })
}

/// One node for each key, so that a secret of many lines stays behind a single mask.
pub fn masked_lines(value: Value, masked: &Data) -> Vec<PageNode> {
    fn node(label: &str, value: Value, masked: Value) -> PageNode {
        let children = members(value, masked);
        if !children.is_empty() {
            return PageNode::plain(label).unfolded(children);
        }
        let line = |value: Value| match &yaml::lines(value)[..] {
            [only] => format!("{label} {only}").trim_start().to_owned(),
            _ => format!("{label}\n{}", value.text()),
        };
        PageNode { revealed: (value != masked).then(|| line(value)), ..PageNode::plain(line(masked)) }
    }
    fn members(value: Value, masked: Value) -> Vec<PageNode> {
        let entries = value.entries().zip(masked.entries());
        let entries = entries.map(|((key, value), (_, masked))| node(&format!("{}:", key.text()), value, masked));
        entries.chain(value.items().zip(masked.items()).map(|(value, masked)| node("-", value, masked))).collect()
    }
    match value.is_map() || value.is_list() {
        true => members(value, masked.value()),
        false => vec![node("", value, masked.value())],
    }
}

/// A value as lines, with what looks secret masked until it is revealed.
pub fn value_lines(value: Value, masker: &Masker) -> Vec<PageNode> {
    masked_lines(value, &masker.value(value))
}

pub fn numbered(text: &str) -> Vec<PageNode> {
    (1..).zip(text.lines()).map(|(number, line): (usize, _)| PageNode::plain(format!("{number:>3}  {line}"))).collect()
}

pub fn failure_text(gap: &Gap) -> String {
    let advice = if matches!(gap, Gap::Unanswered { .. }) { "; check that salt-minion runs there" } else { "" };
    gap_text(gap) + advice
}
