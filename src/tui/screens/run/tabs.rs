//! The row of tabs that names a run's views.

use crate::engine::Run;
use crate::tui::canvas::{Line, tab_under};
use crate::tui::grouping::Grouping;
use crate::tui::keys::{Action, Keymap};
use crate::tui::theme::Role;

/// Each tab that `width` has room for. The gaps give way first, then the keys, then the other tabs.
fn tabs(run: &Run, current: Grouping, keymap: &Keymap, width: usize) -> Vec<(Grouping, Line)> {
    let all = |with_keys: bool, gap: &str| -> Vec<(Grouping, Line)> {
        let tab = |(view, name): (Grouping, &str)| {
            let key = if with_keys { keymap.key(Action::View(view)).map(|key| format!("{key} ")) } else { None };
            let line = if view == current {
                Line::of(Role::Tab, format!("[{name}]"))
            } else {
                Line::of(Role::Key, key.unwrap_or_default()).add(Role::Muted, name)
            };
            (view, line.add(Role::Text, gap))
        };
        Grouping::of(run).into_iter().map(tab).collect()
    };
    let fits = |tabs: &Vec<(Grouping, Line)>| tabs.iter().map(|(_, tab)| tab.width()).sum::<usize>() <= width + 1;
    let choices = [(true, "  "), (true, " "), (false, " ")].into_iter().map(|(with_keys, gap)| all(with_keys, gap));
    choices
        .into_iter()
        .find(fits)
        .unwrap_or_else(|| all(false, "").into_iter().filter(|tab| tab.0 == current).collect())
}

pub fn tab_line(run: &Run, current: Grouping, keymap: &Keymap, width: usize) -> Line {
    tabs(run, current, keymap, width).into_iter().fold(Line::default(), |line, (_, tab)| line.then(tab))
}

/// The view whose tab is at this column of [`tab_line`].
pub fn view_at(column: usize, run: &Run, current: Grouping, keymap: &Keymap, width: usize) -> Option<Grouping> {
    tab_under(column, tabs(run, current, keymap, width))
}
