//! The help page and the manual's tables, both made from the tables that the console itself runs on.

use super::commands;
use super::keys::{self, Action, BINDINGS, KeyScope, Keymap};
use super::tree::Move;
use super::words::{PHASES, phase_sign};
use crate::document::{Document, Node};
use crate::session::View;
use crate::tui::theme::Role;

const SCREENS: [(KeyScope, &str); 8] = [
    (keys::FLEET, "Fleet"),
    (keys::RUN, "Run"),
    (keys::TRIAGE, "Triage"),
    (keys::EVENTS, "Events"),
    (keys::JOBS, "Jobs"),
    (keys::HISTORY, "History"),
    (keys::OVERVIEW, "Overview"),
    (keys::PAGE, "pages"),
];

pub fn page(keymap: &Keymap, scope: KeyScope, view: &View) -> Document {
    let usable = |action: Action| match action {
        Action::Pause | Action::Seek(_) | Action::Speed(_) => view.replay.is_some(),
        action => !action.changes_fleet() || view.has_master() && !view.label.read_only,
    };
    let bound = keymap.in_scope(scope).filter(|(binding, keys)| usable(binding.action) && !keys.is_empty());
    let keys = bound.map(|(binding, keys)| Node::entry(format!("{:<13} ", keys.join(" ")), binding.help));
    let own = view.setup.config.shortcuts.iter().map(|(name, shortcut)| {
        let what = shortcut.salt.as_deref().or(shortcut.command.as_deref()).unwrap_or_default();
        Node::entry(format!("{:<13} ", shortcut.key), &format!("{name}: {}", view.setup.masker.text(what)))
    });
    let signs =
        PHASES.into_iter().map(|phase| phase_sign(phase, false)).map(|sign| format!("{} {}", sign.glyph, sign.word));
    let signs = signs.chain(
        [
            "◔ busy with another state run",
            "= unchanged",
            "⊘ blocked by a failed requisite",
            "z muted",
            "# marked",
            "▸ folded",
            "▾ unfolded",
        ]
        .map(str::to_owned),
    );
    let commands = commands::all().map(|(usage, what)| Node::entry(format!(":{usage:<17} "), what));
    let screen = SCREENS.iter().find(|(screen, _)| *screen == scope).map_or("", |(_, name)| name);
    let nodes = vec![
        Node::new(format!("Keys in {screen}"), Role::Heading).unfolded(keys.chain(own)),
        Node::new("Commands", Role::Heading).unfolded(commands),
        Node::new("Signs", Role::Heading).unfolded(signs.map(Node::plain)),
    ];
    let [down, up, filter, back] =
        [Action::Go(Move::By(1)), Action::Go(Move::By(-1)), Action::Filter, Action::Back].map(|it| keymap.name(it));
    let summary = format!("{down} and {up} scroll, {filter} searches, {back} goes back");
    Document::new("Help".to_owned(), summary, nodes)
}

/// The tables of keys and commands, as Markdown.
pub fn manual() -> String {
    let mut text = "| Keys | Where | What | Name in the config |\n| --- | --- | --- | --- |\n".to_owned();
    for binding in BINDINGS {
        let screens: Vec<&str> =
            SCREENS.iter().filter(|(screen, _)| binding.scope & screen != 0).map(|(_, name)| *name).collect();
        let screens = if screens.len() == SCREENS.len() { "everywhere".to_owned() } else { screens.join(", ") };
        let keys: Vec<String> = binding.keys.split(' ').map(|key| format!("`{key}`")).collect();
        text += &format!("| {} | {screens} | {} | `{}` |\n", keys.join(" "), binding.help, binding.name);
    }
    text += "\n| Command | What |\n| --- | --- |\n";
    for (usage, what) in commands::all() {
        text += &format!("| `:{}` | {what} |\n", usage.replace('|', "\\|"));
    }
    text
}
