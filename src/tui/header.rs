//! The top row: the tabs, the master and the state of the link.

use unicode_width::UnicodeWidthStr;

use super::canvas::{Line, pad};
use super::keys::{Action, HISTORY, KeyScope, Keymap, OVERVIEW, SCREENS};
use super::screens::stack::Screens;
use super::theme::Role;
use super::words;
use crate::engine::{Link, elapsed};
use crate::session::View;

/// From this width on, there is room for the detail pane and the clock.
pub const WIDE_FROM: u16 = 120;
/// A narrower window shows only the active tab.
const ALL_TABS_FROM: u16 = 72;
const OVERVIEW_TAB_FROM: u16 = 80;

/// The tabs that a window of this width shows, each with its text.
fn tabs<'a>(
    current: KeyScope,
    keymap: &'a Keymap,
    width: u16,
    view: &View,
) -> impl Iterator<Item = (KeyScope, String)> + use<'a> {
    let has_master = view.has_master();
    let has_room = move |screen: KeyScope| match screen {
        OVERVIEW => has_master && width >= OVERVIEW_TAB_FROM && (current != HISTORY || width >= WIDE_FROM),
        HISTORY => has_master && width >= WIDE_FROM,
        _ => width >= ALL_TABS_FROM,
    };
    let shown = SCREENS.into_iter().filter(move |(screen, _)| *screen == current || has_room(*screen));
    shown.map(move |(screen, name)| {
        let text = keymap.key(Action::Show(screen)).map_or_else(|| name.to_owned(), |key| format!("{key} {name}"));
        (screen, if screen == current { format!("[{text}]") } else { text })
    })
}

/// The screen whose tab was drawn at this column. The space after a tab counts as part of it.
pub fn tab_at(column: u16, screens: &Screens, keymap: &Keymap, view: &View) -> Option<KeyScope> {
    let column = usize::from(column);
    let width = screens.areas.screen.width;
    // The master's name and the badges can cover the last tabs.
    if column >= header(screens, keymap, view, width).room_at_left(width.into()) {
        return None;
    }
    let mut end = 0;
    tabs(screens.current, keymap, width, view).find_map(|(screen, text)| {
        end += text.width() + 1;
        (column < end).then_some(screen)
    })
}

pub fn header(screens: &Screens, keymap: &Keymap, view: &View, width: u16) -> Line {
    let engine = view.engine;
    let label = view.label;
    let mut line = tabs(screens.current, keymap, width, view).fold(Line::default(), |line, (screen, text)| {
        line.add(if screen == screens.current { Role::Tab } else { Role::Text }, text).add(Role::Text, " ")
    });
    let badges = [
        (screens.reveal, Role::Warning, "SECRETS"),
        (view.is_recording, Role::Failed, "REC"),
        (label.read_only, Role::Key, "READ-ONLY"),
        (label.demo && !label.production, Role::Demo, "DEMO"),
        (label.production, Role::Production, "PROD"),
    ];
    for (_, role, badge) in badges.into_iter().filter(|(shown, ..)| *shown) {
        line = line.right(role, badge).right(Role::Text, " ");
    }
    let (role, link) = match (engine.link(), view.replay) {
        (_, Some(replay)) => {
            let (start, end) = replay.span();
            let state = if replay.is_over() {
                "end".to_owned()
            } else if replay.paused {
                "paused".to_owned()
            } else {
                format!("{}x", replay.speed)
            };
            (
                Role::Running,
                format!(
                    "{}/{} {state}",
                    words::stopwatch(elapsed(start, engine.now())),
                    words::stopwatch(elapsed(start, end))
                ),
            )
        }
        (Link::Live, _) if engine.events.dropped > 0 => {
            (Role::Warning, format!("bus:live {} dropped", engine.events.dropped))
        }
        (Link::Live, _) => (Role::Good, "bus:live".to_owned()),
        (Link::Polling(_), _) => (Role::Warning, "bus:polling".to_owned()),
        (Link::Lost { since, .. }, _) => (Role::Production, format!("bus:lost {}", words::age(*since, engine.now()))),
        (Link::Offline, _) => (Role::Muted, "file".to_owned()),
    };
    let clock = if width >= WIDE_FROM && view.has_master() {
        format!("  {} UTC", words::clock(engine.now()))
    } else {
        String::new()
    };
    // The name gives way before the tabs and the state of the link do.
    let room = usize::from(width).saturating_sub(line.width() + link.len() + clock.len() + 3);
    let with_user = format!("{} {}", label.name, engine.settings.user);
    let name = if with_user.len() <= room { with_user } else { pad(&label.name, room.max(6).min(label.name.len())) };
    line.right(Role::Text, format!("{}  ", name.trim_end())).right(role, link).right(Role::Muted, clock)
}
