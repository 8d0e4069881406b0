//! The step before each frame. It settles scrolling, refreshes what the visible rows need, and places their text.

use ratatui::layout::Rect;

use super::app::App;
use super::canvas::{Line, Para, wrapped};
use super::dialogs::Dialog;
use super::frame::{Emphasis, Frame, Thumb, below, fits};
use super::header::WIDE_FROM;
use super::hints::hints;
use super::keys::{self, Action};
use super::msg::Msg;
use super::overlay::place_dialog;
use super::pane::{GLANCE, Pane};
use super::parts::breadcrumbs::breadcrumbs;
use super::parts::diff::marked_rows;
use super::parts::framed::{FRAME_COLUMNS, FramedPane, inside, place_panes};
use super::theme::Role;
use super::words;
use crate::engine::Link;
use crate::session::View;

/// The lines above the list give way before the list has fewer rows than this.
const FEWEST_ROWS: u16 = 3;
const NARROWEST_LIST: u16 = 78;

/// It asks the session for nothing. Where the frame lacks something, the message for `update` says so.
pub fn lay_out(app: &mut App, view: &View, screen: Rect) -> Option<Msg> {
    let mut frame = Frame::default();
    app.screens.areas.screen = screen;
    if fits(screen) {
        let (foot, caret) = foot(app, view, screen.width.into());
        let foot_area = below(screen, screen.height - foot.len() as u16);
        place_body(app, view, &mut frame, Rect { y: 1, height: foot_area.y - 1, ..screen });
        frame.caret = caret.map(|(column, row)| (column.min(screen.width.into()) as u16, foot_area.y + row as u16));
        frame.place(foot_area, foot);
        place_dialog(app, view, &mut frame, screen);
    } else {
        let advice = format!("The window is too small. {} quits.", app.look.keymap.name(Action::Quit));
        frame.place(screen, wrapped([&(Role::Warning, advice)], screen.width.into()));
    }
    app.frame = frame;
    let unread = app.screens.jobs.unread.take();
    (!unread.is_empty()).then(|| Msg::UnreadJobsShown(unread.into_iter().rev().collect()))
}

/// The last rows, with the column and row of the text cursor: a prompt, a message or the key hints.
fn foot(app: &App, view: &View, width: usize) -> (Vec<Line>, Option<(usize, usize)>) {
    match &app.dialog {
        Some(Dialog::Prompt(prompt)) => {
            let panel = prompt.panel(width);
            (panel.lines, panel.caret)
        }
        // Any other dialog names its own keys.
        Some(_) => (vec![Line::default()], None),
        None if app.message.is_some() => (wrapped(&app.message, width).take(3).collect(), None),
        None => (vec![hints(app, view, width)], None),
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
        Link::Live | Link::Offline => {
            let routes = &view.engine.fleet.routes;
            let away = routes.membership.chosen().without(routes.live());
            away.first().and_then(|first| routes.absence(first)).map(|absence| match away.len() {
                1 => (Role::Failed, format!("Not current, as {absence}")),
                _ => (Role::Failed, format!("Not current, as {} are away", routes.membership.named(away).join(", "))),
            })
        }
    };
    let lock = view.locked_folder.map(|folder| {
        (Role::Warning, format!("Waiting to save: another process holds the lock on {}", folder.display()))
    });
    link.into_iter().chain(lock)
}

fn place_no_run(app: &App, frame: &mut Frame, area: Rect) {
    let keymap = &app.look.keymap;
    let advice = app.screens.results.waiting_for.clone().unwrap_or_else(|| {
        format!(
            "No state run yet. One appears here as soon as anyone starts it.\n{} in {} previews states, and {} opens a past job.",
            keymap.name(Action::Preview),
            keymap.screen(keys::FLEET),
            keymap.screen(keys::JOBS)
        )
    });
    let title = Line::of(Role::Heading, keys::screen_name(app.screens.current));
    place_panes(frame, [FramedPane { area, emphasis: Emphasis::Focused, title, ..FramedPane::default() }]);
    frame.place(below(inside(area), 1), wrapped([&(Role::Muted, advice)], inside(area).width.into()));
}

fn place_body(app: &mut App, view: &View, frame: &mut Frame, body: Rect) {
    let mut warnings = Vec::new();
    for trouble in troubles(view) {
        warnings.extend(wrapped([&trouble], body.width.into()).take(2));
    }
    let area = below(body, warnings.len() as u16);
    frame.place(body, warnings);

    let has_detail = area.width >= WIDE_FROM && app.screens.layers.is_empty();
    let list_width = if has_detail { (area.width * 58 / 100).max(NARROWEST_LIST) } else { area.width };
    app.screens.areas.rows.width = list_width - FRAME_COLUMNS;
    app.screens.areas.detail = has_detail.then(Rect::default);
    let trail = app.screens.trail(view);
    let scroll = if has_detail { app.screens.detail_scroll } else { None };
    let has_own_title = app.screens.scope() & (keys::RESULTS | keys::PAGE) != 0;
    let name = if has_own_title { None } else { Some(keys::screen_name(app.screens.current)) };
    let mut checkup = Line::default();
    if app.screens.scope() & (keys::FLEET | keys::OVERVIEW) != 0 && view.has_master() {
        let (role, result) = app.checkup.gist(|time| words::age(time, view.engine.now()));
        let key = app.look.keymap.name(Action::Checkup);
        checkup = Line::of(Role::Key, key).add(Role::Text, " Doctor: ").add(role, result);
    }
    let Some(mut pane) = app.screens.pane_allowing_stale(view) else { return place_no_run(app, frame, area) };
    pane.hold_cursor(matches!(app.dialog, Some(Dialog::Palette(_))));

    let place = match name {
        Some(name) => Line::of(Role::Heading, format!("{name}  ")),
        None => breadcrumbs(&trail, usize::from(area.width / 3)),
    };
    // Fleet, Events and Jobs put their counts in the title, which is then only as wide as the list.
    let summary_width = match name {
        Some(_) => usize::from(list_width - 4 - FRAME_COLUMNS),
        None => usize::from(area.width - FRAME_COLUMNS).saturating_sub(place.width()),
    };
    let mut summary = pane.summary(summary_width).into_iter();
    let mut title = place.then(summary.next().unwrap_or_default());
    let emphasis = if scroll.is_some() { Emphasis::Quiet } else { Emphasis::Focused };
    let lines = summary.flat_map(|line| line.rows(usize::from(area.width - FRAME_COLUMNS)));
    let lines: Vec<Line> = lines.take(area.height.saturating_sub(FEWEST_ROWS + 3).into()).collect();
    let mut panes = Vec::new();
    let mut list = Rect { width: list_width, ..area };
    if !lines.is_empty() {
        let top = Rect { height: lines.len() as u16 + 2, ..area };
        let title = std::mem::replace(&mut title, pane.divider(usize::from(list_width - FRAME_COLUMNS - 2)));
        panes.push(FramedPane { area: top, emphasis, title, ..FramedPane::default() });
        frame.place(inside(top), lines);
        list = below(list, top.height - 1);
    }
    let rows = pane.place(frame, inside(list), &app.look.keymap);
    let footer = pane.caption(rows.area.width.into()).then(checkup).right(Role::Muted, rows.position);
    panes.push(FramedPane { area: list, emphasis, title, footer, thumb: rows.thumb });

    let detail = has_detail.then(|| Rect { x: list.right() - 1, width: area.width - list_width + 1, ..list });
    let mut scrolled = None;
    if let Some(detail) = detail {
        let (framed, first_row) = place_detail(&mut *pane, frame, detail, scroll);
        panes.push(framed);
        scrolled = scroll.map(|_| first_row);
    }
    place_panes(frame, panes);
    drop(pane);
    let screens = &mut app.screens;
    screens.areas.rows = rows.area;
    screens.row_of_line = rows.row_of_line;
    screens.areas.detail = detail;
    screens.detail_scroll = scrolled;
    screens.areas.list = list;
}

/// `scroll` is set while the pane has the keys. Gives the pane's frame, and the first row that it shows.
fn place_detail(pane: &mut dyn Pane, frame: &mut Frame, area: Rect, scroll: Option<usize>) -> (FramedPane, usize) {
    let width = usize::from(inside(area).width);
    let height = usize::from(inside(area).height);
    let mut paras = pane.detail(width, GLANCE);
    let heading = if matches!(paras.first(), Some((Role::Heading, _))) { paras.remove(0).1 } else { "Detail".into() };
    let mut lines: Vec<Line> =
        marked_rows(&paras, width).take(if scroll.is_some() { usize::MAX } else { height + 1 }).collect();
    let total = lines.len();
    let first = scroll.unwrap_or(0).min(total.saturating_sub(height));
    frame.place(inside(area), lines.drain(first..));
    let framed = match scroll {
        Some(_) => FramedPane {
            area,
            emphasis: Emphasis::Focused,
            title: Line::of(Role::Tab, format!(" {heading} ")),
            footer: Line::default().right(Role::Muted, format!("{} of {total}", (first + height).min(total))),
            thumb: Thumb::of_rows(first, height, total),
        },
        // Counting the rows that do not fit would mean wrapping them for every frame.
        None => FramedPane {
            area,
            title: Line::default().path(Role::Heading, heading),
            footer: Line::default().right(Role::Muted, if total > height { "more ↓" } else { "" }),
            ..FramedPane::default()
        },
    };
    (framed, first)
}
