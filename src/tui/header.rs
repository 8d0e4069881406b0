//! The top row: the tabs, the master and the state of the link.

use super::canvas::{Line, columns, pad, tab_under};
use super::keys::{Action, HISTORY, KeyScope, Keymap, OVERVIEW, SCREENS, screen_name};
use super::screens::stack::Screens;
use super::theme::Role;
use super::words;
use crate::engine::{Link, elapsed};
use crate::session::View;

/// From this width on, there is room for the detail pane and the clock.
pub const WIDE_FROM: u16 = 120;
/// The master's name is cut beyond this, before the tabs give way.
const LONGEST_NAME: usize = 16;

/// The roomiest tabs that fit in `room`. Doctor's gives way first, then the gaps, the keys and the other tabs.
fn tabs(current: KeyScope, keymap: &Keymap, view: &View, room: usize) -> Vec<(Action, Line)> {
    let tab = |action: Action, name: &str, gap: Option<&str>| {
        let key = keymap.key(action);
        let line = if action == Action::Show(current) {
            Line::of(Role::Tab, key.map_or(format!("[{name}]"), |key| format!("[{key} {name}]")))
        } else {
            Line::of(Role::Key, key.zip(gap).map_or(String::new(), |(key, gap)| format!("{key}{gap}")))
                .add(Role::Text, name)
        };
        (action, line.add(Role::Text, " "))
    };
    let screens =
        SCREENS.iter().filter(|(screen, _)| view.has_master() || screen & (HISTORY | OVERVIEW) & !current == 0);
    for (has_doctor, gap) in [(view.has_master(), Some(" ")), (false, Some(" ")), (false, Some("")), (false, None)] {
        let mut tabs: Vec<_> = screens.clone().map(|(screen, name)| tab(Action::Show(*screen), name, gap)).collect();
        if has_doctor {
            tabs.push(tab(Action::Checkup, "Doctor", gap));
        }
        if tabs.iter().map(|(_, tab)| tab.width()).sum::<usize>() <= room {
            return tabs;
        }
    }
    vec![tab(Action::Show(current), screen_name(current), None)]
}

/// What a click on this column does. The space after a tab counts as part of it.
pub fn tab_at(column: u16, screens: &Screens, keymap: &Keymap, view: &View) -> Option<Action> {
    let (tabs, _) = tabs_and_status(screens, keymap, view, screens.areas.screen.width);
    tab_under(column.into(), tabs)
}

pub fn header(screens: &Screens, keymap: &Keymap, view: &View, width: u16) -> Line {
    let (tabs, status) = tabs_and_status(screens, keymap, view, width);
    tabs.into_iter().fold(status, |line, (_, tab)| line.then(tab))
}

fn tabs_and_status(screens: &Screens, keymap: &Keymap, view: &View, width: u16) -> (Vec<(Action, Line)>, Line) {
    let label = view.label;
    let mut status = Line::default();
    for (is_shown, role, badge) in [
        (screens.reveal, Role::Warning, "SECRETS"),
        (view.is_recording, Role::Failed, "REC"),
        (label.read_only, Role::Key, "READ-ONLY"),
        (label.demo && !label.production, Role::Demo, "DEMO"),
        (label.production, Role::Production, "PROD"),
    ] {
        if is_shown {
            status = status.right(role, badge).right(Role::Text, " ");
        }
    }
    let (role, link) = link_state(view);
    let has_clock = width >= WIDE_FROM && view.has_master();
    let clock = if has_clock { format!("  {} UTC", words::clock(view.engine.now())) } else { String::new() };
    let name = label.profile.as_ref().unwrap_or(&label.name);
    // The badge says all that the name of the demo's master would.
    let least = if label.demo && label.profile.is_none() { 0 } else { columns(name).min(LONGEST_NAME) };
    let room = usize::from(width).saturating_sub(status.width() + link.len() + clock.len() + 2);
    let tabs = tabs(screens.current, keymap, view, room.saturating_sub(least));
    let room = room.saturating_sub(tabs.iter().map(|(_, tab)| tab.width()).sum());
    let with_user = format!("{name} {}", view.engine.settings.user);
    if columns(&with_user) <= room {
        status = status.right(Role::Text, with_user + " ");
    } else if least > 0 || columns(name) <= room {
        status = status.right(Role::Text, pad(name, room).trim_end()).right(Role::Text, " ");
    }
    (tabs, status.right(role, link).right(Role::Muted, clock))
}

fn link_state(view: &View) -> (Role, String) {
    let engine = view.engine;
    if let Some(replay) = view.replay {
        let (start, end) = replay.span();
        let state = match replay.speed {
            _ if replay.is_over() => "end".to_owned(),
            _ if replay.paused => "paused".to_owned(),
            speed => format!("{speed}x"),
        };
        let [played, whole] = [engine.now(), end].map(|until| words::stopwatch(elapsed(start, until)));
        return (Role::Running, format!("{played}/{whole} {state}"));
    }
    let routes = &engine.fleet.routes;
    match engine.link() {
        Link::Live if routes.live() != routes.membership.chosen() => {
            (Role::Production, format!("bus:{}/{}", routes.live().len(), routes.membership.chosen().len()))
        }
        Link::Live if engine.events.dropped > 0 => {
            (Role::Warning, format!("bus:live {} dropped", engine.events.dropped))
        }
        Link::Live => (Role::Good, "bus:live".to_owned()),
        Link::Polling(_) => (Role::Warning, "bus:polling".to_owned()),
        Link::Lost { since, .. } => (Role::Production, format!("bus:lost {}", words::age(*since, engine.now()))),
        Link::Offline => (Role::Muted, "file".to_owned()),
    }
}
