//! The step before each frame. It settles scrolling, refreshes what the visible rows need, and places their text.

use ratatui::layout::Rect;

use super::app::App;
use super::canvas::{Line, Para, wrapped};
use super::dialogs::Dialog;
use super::dialogs::panel::Panel;
use super::frame::{Frame, below, fits};
use super::header::WIDE_FROM;
use super::hints::hints;
use super::keys::{self, Action};
use super::pane::GLANCE;
use super::theme::Role;
use crate::engine::Link;
use crate::session::{Command, View};

pub fn lay_out(app: &mut App, view: &View, screen: Rect) {
    let mut frame = Frame::default();
    app.screens.areas.screen = screen;
    if fits(screen) {
        let panel = foot(app, view, screen);
        let foot_height =
            (panel.lines.len() + usize::from(!panel.title.is_empty())).min(usize::from(screen.height) - 1) as u16;
        place_body(app, view, &mut frame, Rect { y: 1, height: screen.height - 1 - foot_height, ..screen });
        place_panel(panel, &mut frame, below(screen, screen.height - foot_height));
    } else {
        let advice = format!("The window is too small. {} quits.", app.look.keymap.name(Action::Quit));
        frame.place(screen, wrapped([&(Role::Warning, advice)], screen.width.into()));
    }
    app.frame = frame;
    let unread = app.screens.jobs.unread.take();
    if !unread.is_empty() {
        app.outbox.push(Command::Survey(unread.into_iter().rev().collect()));
    }
}

/// What the operator must know whichever screen they are on.
fn troubles(view: &View) -> impl Iterator<Item = Para> {
    let link = match view.engine.link() {
        Link::Lost { why, .. } => {
            Some((Role::Failed, format!("Lost the master; this is not current. Trying again: {why}")))
        }
        Link::Polling(why) => {
            Some((Role::Warning, format!("No live events, so returns come from the job cache: {why}")))
        }
        Link::Live | Link::Offline => None,
    };
    let lock = view.locked_folder.map(|folder| {
        (Role::Warning, format!("Waiting to save: another process holds the lock on {}", folder.display()))
    });
    link.into_iter().chain(lock)
}

fn no_run(app: &App) -> String {
    let keymap = &app.look.keymap;
    format!(
        "No state run yet. One appears here as soon as anyone starts it.\n  {} in {} previews states, and {} opens a past job.",
        keymap.name(Action::Preview),
        keymap.screen(keys::FLEET),
        keymap.screen(keys::JOBS)
    )
}

fn place_body(app: &mut App, view: &View, frame: &mut Frame, body: Rect) {
    let has_detail = body.width >= WIDE_FROM && app.screens.layers.is_empty();
    let list_width = if has_detail { (body.width * 58 / 100).max(74) } else { body.width };
    app.screens.areas.rows.width = list_width;
    let (scroll, width) = (app.screens.detail_scroll, usize::from(body.width));
    let mut above = Vec::new();
    troubles(view).for_each(|trouble| above.extend(wrapped([&trouble], width).take(2)));
    let Some(mut pane) = app.screens.pane_in_haste(view) else {
        let advice = app.screens.results.waiting_for.clone().unwrap_or_else(|| no_run(app));
        let advice = (Role::Muted, format!("\n  {advice}"));
        return frame.place(body, above.into_iter().chain(wrapped([&advice], width)));
    };
    above.extend(pane.summary(width));
    let list = below(body, above.len() as u16);
    frame.place(body, above);
    let rows = pane.place(frame, Rect { width: list_width, ..list }, &app.look.keymap);
    let detail = has_detail.then(|| Rect { x: list_width + 3, width: list.width - list_width - 3, ..list });
    let mut scrolled = None;
    if let Some(detail) = detail {
        let rule = Line::of(if scroll.is_some() { Role::Key } else { Role::Border }, "│");
        frame.place(Rect { x: list_width + 1, width: 1, ..list }, std::iter::repeat(rule));
        let (paras, height) = (pane.detail(detail.width.into(), GLANCE), usize::from(detail.height));
        let lines: Vec<Line> =
            wrapped(&paras, detail.width.into()).take(scroll.unwrap_or(0).saturating_add(height)).collect();
        scrolled = scroll.map(|_| lines.len().saturating_sub(height));
        frame.place(detail, lines.into_iter().skip(scrolled.unwrap_or(0)));
    }
    drop(pane);
    let screens = &mut app.screens;
    (screens.areas.rows, screens.areas.detail, screens.detail_scroll) = (rows, detail, scrolled);
}

fn foot(app: &mut App, view: &View, screen: Rect) -> Panel {
    let (width, vocabulary) = (usize::from(screen.width), &app.drafts.vocabulary);
    let mut panel = match &mut app.dialog {
        Some(Dialog::Prompt(prompt)) => prompt.panel(width),
        Some(Dialog::Function(function)) => function.panel(view, &vocabulary.docs, width),
        Some(Dialog::States(states)) => {
            let listing = vocabulary.states.get(&states.saltenv()).and_then(|names| names.as_ref().err());
            states.panel(view, listing.map(String::as_str), width)
        }
        Some(Dialog::Confirm(confirm)) => confirm.panel(view, screen),
        None if app.message.is_some() => {
            return Panel { lines: wrapped(&app.message, width).take(3).collect(), ..Panel::default() };
        }
        None => Panel { lines: vec![hints(&app.screens, &app.look.keymap, view, width)], ..Panel::default() },
    };
    // In a short window the first lines, which say what and to whom, and the last, which asks, are the ones to keep.
    let room = usize::from(screen.height) - 2;
    if panel.lines.len() > room {
        let last = panel.lines.len() - 1;
        panel.caret = panel
            .caret
            .filter(|(_, line)| *line < room - 1 || *line == last)
            .map(|(column, line)| (column, line.min(room - 1)));
        panel.lines.drain(room - 1..last);
    }
    panel
}

fn place_panel(panel: Panel, frame: &mut Frame, mut area: Rect) {
    if !panel.title.is_empty() {
        let title = Line::of(Role::Key, "── ").add(Role::Heading, &panel.title).add(Role::Key, " ");
        let rule = "─".repeat(usize::from(area.width).saturating_sub(title.width()));
        frame.place(area, [title.add(Role::Key, rule)]);
        area = below(area, 1);
    }
    frame.caret = panel.caret.map(|(column, line)| (column.min(area.width.into()) as u16, area.y + line as u16));
    frame.place(area, panel.lines);
}
