//! The minions of Fleet by their value of one grain.

use crate::document::words::counted;
use crate::document::{Document, Link, Node};
use crate::engine::GrainGroup;
use crate::salt::text::clean_line;
use crate::tui::canvas::{columns, pad};
use crate::tui::theme::Role;

const MOST_VALUES: usize = 200;
const WIDEST_VALUE: usize = 32;
const LONGEST_BAR: usize = 24;

pub fn page(grain: &str, groups: Vec<GrainGroup>, minions: usize) -> Document {
    let label = |group: &GrainGroup| group.text().map_or("(none)".into(), |text| clean_line(&text).into_owned());
    let width =
        groups.iter().take(MOST_VALUES).map(|group| columns(&label(group))).max().unwrap_or(0).min(WIDEST_VALUE);
    let values = groups.len();
    let largest = groups.first().map_or(1, |group| group.minions.len());
    let row = |group: GrainGroup| {
        let count = group.minions.len();
        let value = group.text();
        let bar = "█".repeat((count * LONGEST_BAR).div_ceil(largest));
        let text = format!("{}  {count:>5}  {bar}", pad(&label(&group), width));
        Node::new(text, if value.is_some() { Role::Text } else { Role::Muted })
            .about(group.minions)
            .linked(Link::Narrow { grain: grain.to_owned(), value })
    };
    let mut nodes: Vec<Node> = groups.into_iter().take(MOST_VALUES).map(row).collect();
    if values > MOST_VALUES {
        let more = counted(values - MOST_VALUES, "more value");
        nodes.push(Node::muted(format!("{more}; `saltdeck minions --group-by` lists all")));
    }
    let summary = format!("{} on {}, by the master's cache", counted(values, "value"), counted(minions, "minion"));
    Document::new(format!("By {grain}"), summary, nodes)
}
