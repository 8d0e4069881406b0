//! The help page and the manual's tables, both made from the table that the console itself runs on.

use super::keys::{self, Action, Binding, Keymap};
use super::theme::Role;
use super::words::{PHASES, phase_sign};
use crate::document::{Document, Link, Node};

const OTHER_SIGNS: &str = "◔ busy with another state run, = unchanged, ⊘ blocked by a failed requisite, z muted, # marked, ▸ folded, ▾ unfolded";

/// `leading` are the few actions for the row under the cursor, and `all` are those of the screen.
pub fn page(keymap: &Keymap, leading: &[Binding], all: &[&Binding]) -> Document {
    let entry = |binding: &Binding| {
        let lead = format!("{:<11} :{:<16} ", binding.keys.join(" "), binding.name);
        let about = format!("{}  {}", binding.arguments, binding.about);
        let node = Node::entry(lead, about.trim_start());
        // One of the operator's own keys may have the name of a built-in action.
        if matches!(binding.action, Action::Shortcut(_)) {
            node
        } else {
            node.linked(Link::Command(binding.name.clone()))
        }
    };
    let mut nodes = vec![Node::heading("For this row").unfolded(leading.iter().map(entry))];
    for section in all.chunk_by(|a, b| a.section == b.section) {
        nodes.push(Node::heading(section[0].section).unfolded(section.iter().map(|binding| entry(binding))));
    }
    let phases = PHASES.map(|phase| phase_sign(phase, false)).map(|sign| format!("{} {}", sign.glyph, sign.word));
    let signs = Node::new("Signs", Role::Heading).unfolded([Node::plain(phases.join(", ")), Node::plain(OTHER_SIGNS)]);
    // Moving about is the last section, and stays last.
    nodes.insert(nodes.len() - 1, signs);
    let [open, filter, back] = [Action::Open, Action::Filter, Action::Back].map(|action| keymap.name(action));
    Document::new("Help", format!("{open} does it, {filter} searches, {back} goes back"), nodes)
}

/// The table of keys and commands, as Markdown.
pub fn manual() -> String {
    let mut text = String::new();
    for section in Keymap::default().bindings.chunk_by(|a, b| a.section == b.section) {
        text +=
            &format!("\n### {}\n\n| Command | Keys | Where | What |\n| --- | --- | --- | --- |\n", section[0].section);
        for binding in section {
            let screens = keys::SCREENS.map(|(screen, _)| screen).into_iter().chain([keys::PAGE]);
            let names: Vec<&str> = screens.filter(|screen| binding.works_on(*screen)).map(keys::screen_name).collect();
            let screens = if names.len() > keys::SCREENS.len() { "everywhere".to_owned() } else { names.join(", ") };
            let keys: Vec<String> = binding.keys.iter().map(|key| format!("`{key}`")).collect();
            let usage = binding.usage().replace('|', "\\|");
            text += &format!("| `:{usage}` | {} | {screens} | {} |\n", keys.join(" "), binding.about);
        }
    }
    text
}
