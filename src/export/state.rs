//! The one layout of a state with its changes, for a report's groups and for a review.

use super::cause::first_line;
use crate::document::{Node, Role};
use crate::salt::secrets::Masker;

pub const UNKNOWN_CONTENTS: &str = "(contents unknown: a preview does not show them)";
const MOST_LINES: usize = 200;

pub(super) struct StateLayout<'a> {
    /// Our own words or sign, such as `added: `.
    pub lead: &'a str,
    pub role: Role,
    /// Its id, its function, and its name where that is not the id.
    pub words: Vec<String>,
    /// Its changes or its comment. Values in them are masked already, as that needs their keys.
    pub lines: Vec<String>,
}

impl StateLayout<'_> {
    pub fn nodes(mut self, masker: &Masker) -> Vec<Node> {
        let words: Vec<String> = self.words.iter().map(|text| masker.text(text).into_owned()).collect();
        let mut line = Node::new(self.lead, self.role);
        for (index, text) in words.iter().filter(|text| !text.is_empty()).enumerate() {
            line = line.then(if index > 0 { "  " } else { "" }).quoting(&first_line(text));
        }
        let mut nodes = vec![line];
        for script in words.iter().filter(|text| text.trim().contains('\n')) {
            nodes.push(Node::verbatim(Vec::from_iter(script.lines().take(MOST_LINES)).join("\n"), Role::Text));
        }
        if self.lines.len() > MOST_LINES {
            let more = format!("... {} more lines", self.lines.len() - MOST_LINES);
            self.lines.splice(MOST_LINES.., [more]);
        }
        if !self.lines.is_empty() {
            nodes.push(Node::verbatim(masker.text(&self.lines.join("\n")), Role::Text));
        }
        nodes
    }
}
