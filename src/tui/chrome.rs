//! The frame around every screen: header, detail pane, key hints and dialogs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::{App, Layer, Layout};
use super::canvas::{Canvas, Line, make_ascii, wrapped};
use super::dialogs::form::hint_line;
use super::dialogs::{Dialog, Panel};
use super::keys::{self, Action, Scope};
use super::pane::{GLANCE, has_master};
use super::theme::Role;
use super::tree::Move;
use super::words;
use crate::engine::{Link, Phase, elapsed};
use crate::session::Session;

const TABS: [(Scope, &str); 5] = [
    (keys::FLEET, "1 Fleet"),
    (keys::RUN, "2 Run"),
    (keys::TRIAGE, "3 Triage"),
    (keys::EVENTS, "4 Events"),
    (keys::JOBS, "5 Jobs"),
];
const DETAIL_FROM: u16 = 120;
const SMALLEST: (u16, u16) = (30, 6);
const NO_RUN: &str = "No state run yet. One appears here as soon as anyone starts it.\n  p in Fleet (1) previews states, and Jobs (5) opens a past job.";

/// The screen whose tab is at this column of the header, give or take the brackets of the active one.
pub fn tab_at(column: u16) -> Option<Scope> {
    let mut end = 1;
    TABS.into_iter().find_map(|(screen, name)| {
        end += name.len() + 1;
        (usize::from(column) < end).then_some(screen)
    })
}

fn fits(screen: Rect) -> bool {
    screen.width >= SMALLEST.0 && screen.height >= SMALLEST.1
}

impl App {
    pub fn draw(&mut self, session: &mut Session, buffer: &mut Buffer) {
        session.refresh_clock();
        self.paint(session, buffer);
        session.survey(self.jobs.unread.take().into_iter().rev());
    }

    /// Into a buffer of one row. False where the last frame had no header.
    pub fn draw_header(&self, session: &mut Session, buffer: &mut Buffer) -> bool {
        session.refresh_clock();
        self.paint_header(session, &mut Canvas { buffer, theme: &self.look.theme });
        if self.look.ascii {
            make_ascii(buffer);
        }
        fits(self.layout.screen)
    }

    fn paint_header(&self, session: &Session, canvas: &mut Canvas) {
        let header = Rect { height: 1, ..canvas.buffer.area };
        canvas.fill(header, Role::Header);
        canvas.line(header, 0, &self.header(session, header.width));
    }

    fn paint(&mut self, session: &Session, buffer: &mut Buffer) {
        let (screen, theme) = (buffer.area, self.look.theme.clone());
        let mut canvas = Canvas { buffer, theme: &theme };
        canvas.fill(screen, Role::Text);
        self.layout.screen = screen;
        if !fits(screen) {
            canvas.lines(
                screen,
                wrapped([&(Role::Warning, "The window is too small. q quits.".to_owned())], screen.width.into()),
            );
        } else {
            self.paint_header(session, &mut canvas);
            let panel = self.foot(session, screen);
            let foot_height =
                (panel.lines.len() + usize::from(!panel.title.is_empty())).min(usize::from(screen.height) - 1) as u16;
            self.draw_body(session, &mut canvas, Rect { y: 1, height: screen.height - 1 - foot_height, ..screen });
            draw_panel(&panel, &mut canvas, Rect { y: screen.height - foot_height, height: foot_height, ..screen });
        }
        if self.look.ascii {
            make_ascii(buffer);
        }
    }

    fn header(&self, session: &Session, width: u16) -> Line {
        let (engine, label) = (&session.engine, &session.label);
        let tab = |line: Line, (screen, name): (Scope, &str)| match () {
            () if screen == self.screen => line.add(Role::Tab, format!("[{name}]")).add(Role::Text, " "),
            () if width < 72 => line,
            () => line.add(Role::Text, format!("{name} ")),
        };
        let mut line = TABS.into_iter().fold(Line::default(), tab);
        let badges = [
            (self.reveal, Role::Warning, "SECRETS"),
            (session.is_recording(), Role::Failed, "REC"),
            (label.read_only, Role::Key, "READ-ONLY"),
            (label.demo && !label.production, Role::Demo, "DEMO"),
            (label.production, Role::Production, "PROD"),
        ];
        for (_, role, badge) in badges.into_iter().filter(|(shown, ..)| *shown) {
            line = line.right(role, badge).right(Role::Text, " ");
        }
        let (role, link) = match (engine.link(), &session.replay) {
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
            (Link::Lost { since, .. }, _) => {
                (Role::Production, format!("bus:lost {}", words::age(*since, engine.now())))
            }
            (Link::Offline, _) => (Role::Muted, "file".to_owned()),
        };
        let clock = if width >= DETAIL_FROM && has_master(session) {
            format!("  {} UTC", words::clock(engine.now()))
        } else {
            String::new()
        };
        // The name gives way before the tabs and the state of the link do.
        let room = usize::from(width).saturating_sub(line.width() + link.len() + clock.len() + 3);
        let with_user = format!("{} {}", label.name, engine.settings.user);
        let name = if with_user.len() <= room {
            with_user
        } else {
            super::canvas::pad(&label.name, room.max(6).min(label.name.len()))
        };
        line.right(Role::Text, format!("{}  ", name.trim_end())).right(role, link).right(Role::Muted, clock)
    }

    fn draw_body(&mut self, session: &Session, canvas: &mut Canvas, mut body: Rect) {
        let has_detail = body.width >= DETAIL_FROM && self.layers.is_empty();
        let list_width = if has_detail { (body.width * 58 / 100).max(74) } else { body.width };
        self.layout.rows.width = list_width;
        let (scroll, waiting_for) = (self.detail_scroll, self.results.waiting_for.clone());
        let trouble = match session.engine.link() {
            Link::Lost { why, .. } => {
                Some((Role::Failed, format!("Lost the master; this is not current. Trying again: {why}")))
            }
            Link::Polling(why) => {
                Some((Role::Warning, format!("No live events, so returns come from the job cache: {why}")))
            }
            Link::Live | Link::Offline => None,
        };
        let mut above: Vec<Line> = wrapped(&trouble, body.width.into()).take(2).collect();
        let Some(mut pane) = self.pane_in_haste(session) else {
            let advice = (Role::Muted, format!("\n  {}", waiting_for.as_deref().unwrap_or(NO_RUN)));
            return canvas.lines(body, above.into_iter().chain(wrapped([&advice], body.width.into())));
        };
        above.extend(pane.summary(body.width.into()));
        let taken = (above.len() as u16).min(body.height);
        canvas.lines(body, above);
        body = Rect { y: body.y + taken, height: body.height - taken, ..body };
        let rows = pane.draw(canvas, Rect { width: list_width, ..body });
        let detail = has_detail.then(|| Rect { x: list_width + 3, width: body.width - list_width - 3, ..body });
        let mut scrolled = None;
        if let Some(detail) = detail {
            let rule = Line::of(if scroll.is_some() { Role::Key } else { Role::Border }, "│");
            canvas.lines(Rect { x: list_width + 1, width: 1, ..body }, std::iter::repeat(rule));
            let (paras, height) = (pane.detail(detail.width.into(), GLANCE), usize::from(detail.height));
            let lines: Vec<Line> =
                wrapped(&paras, detail.width.into()).take(scroll.unwrap_or(0).saturating_add(height)).collect();
            scrolled = scroll.map(|_| lines.len().saturating_sub(height));
            canvas.lines(detail, lines.into_iter().skip(scrolled.unwrap_or(0)));
        }
        drop(pane);
        (self.layout, self.detail_scroll) = (Layout { rows, detail, ..self.layout }, scrolled);
    }

    fn foot(&mut self, session: &Session, screen: Rect) -> Panel {
        let width = usize::from(screen.width);
        let mut panel = match &mut self.dialog {
            Some(Dialog::Prompt(prompt)) => prompt.panel(width),
            Some(Dialog::Function(function)) => function.panel(session, &self.vocabulary.docs, width),
            Some(Dialog::States(states)) => {
                let listing = self.vocabulary.states.get(&states.saltenv()).and_then(|names| names.as_ref().err());
                states.panel(session, listing.map(String::as_str), width)
            }
            Some(Dialog::Confirm(confirm)) => confirm.panel(session, screen),
            None if self.message.is_some() => {
                return Panel { lines: wrapped(&self.message, width).take(3).collect(), ..Panel::default() };
            }
            None => Panel { lines: vec![self.hints(session, width)], ..Panel::default() },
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

    /// The keys that matter most here and now, as many as fit.
    fn hints(&self, session: &Session, width: usize) -> Line {
        let run = self.shown_run(session).ok();
        let count = |phase| run.map_or(0, |run| run.tally().of(phase));
        let held = run.and_then(|run| run.rollout.as_ref()).is_some_and(|rollout| rollout.held.is_some());
        let (unsent, bad) = (count(Phase::Queued) > 0, run.is_some_and(|run| run.tally().bad() > 0));
        let waves = [(unsent, Action::Hold, if held { "release" } else { "hold" }), (unsent, Action::Abort, "abort")];
        let always = |hints: &[(Action, &'static str)]| {
            hints.iter().map(|(action, label)| (true, *action, *label)).collect::<Vec<_>>()
        };
        let hints = match (self.layers.last(), self.screen) {
            (Some(Layer::Pager(_)), _) => {
                always(&[(Action::Back, "back"), (Action::Filter, "filter"), (Action::Copy, "copy")])
            }
            (Some(Layer::Page(_)), _) => always(&[
                (Action::Back, "back"),
                (Action::Open, "open"),
                (Action::Filter, "filter"),
                (Action::Reveal, "secrets"),
                (Action::Refresh, "reload"),
                (Action::ShowInFleet, "show in fleet"),
            ]),
            (None, keys::FLEET) => always(&[
                (Action::Filter, "target"),
                (Action::Mark, "mark"),
                (Action::Preview, "preview"),
                (Action::Apply, "apply"),
                (Action::Function, "run"),
                (Action::Open, "details"),
                (Action::Refresh, "ping"),
                (Action::Column, "column"),
                (Action::Command, "more"),
            ]),
            (None, keys::EVENTS) => always(&[
                (Action::Filter, "filter"),
                (Action::Freeze, "freeze"),
                (Action::Go(Move::Bottom), "follow"),
                (Action::Open, "open"),
                (Action::Raw, "raw"),
                (Action::Copy, "copy"),
            ]),
            (None, keys::JOBS) => always(&[
                (Action::Open, "open"),
                (Action::Filter, "filter"),
                (Action::Go(Move::NextFailure), "next failure"),
                (Action::Refresh, "reload"),
            ]),
            (None, _) if run.is_none() => Vec::new(),
            (None, keys::TRIAGE) => {
                let acting = [
                    (bad, Action::Retry, "retry these"),
                    (bad, Action::Preview, "preview these"),
                    (bad, Action::Raw, "detail"),
                ];
                [
                    &waves[..],
                    &acting,
                    &always(&[
                        (Action::Copy, "copy report"),
                        (Action::Source, "source"),
                        (Action::ShowInFleet, "show in fleet"),
                        (Action::OlderRun, "older run"),
                    ]),
                ]
                .concat()
            }
            (None, _) => {
                let acting = [
                    (run.is_some_and(|run| run.is_preview() && !run.is_active()), Action::Apply, "apply this preview"),
                    (count(Phase::Running) > 0, Action::Stop, "stop"),
                    (bad && !unsent, Action::Retry, "retry"),
                    (true, Action::Open, "fold"),
                    (bad, Action::Go(Move::NextFailure), "next failure"),
                ];
                [
                    &waves[..],
                    &acting,
                    &always(&[
                        (Action::Group, "group by"),
                        (Action::Raw, "detail"),
                        (Action::Filter, "search"),
                        (Action::Copy, "copy"),
                    ]),
                ]
                .concat()
            }
        };
        let replaying = [
            (Action::Pause, "pause"),
            (Action::Seek(-10), "back"),
            (Action::Seek(10), "on"),
            (Action::Speed(1), "faster"),
        ];
        let hints = replaying
            .into_iter()
            .filter(|_| session.replay.is_some())
            .chain(hints.into_iter().filter(|(shown, ..)| *shown).map(|(_, action, label)| (action, label)));
        let sends = |action: &Action| {
            action.changes_fleet() || matches!(action, Action::Preview | Action::Refresh | Action::Source)
        };
        let usable = hints.filter(|(action, _)| {
            !(sends(action) && !has_master(session) || action.changes_fleet() && session.label.read_only)
        });
        let key = |action| self.look.keymap.key(action).unwrap_or_default();
        let end = Line::default()
            .right(Role::Key, key(Action::Help))
            .right(Role::Muted, " help  ")
            .right(Role::Key, key(Action::Quit))
            .right(Role::Muted, " quit");
        let mut room = width.saturating_sub(end.width() + 1);
        let fitting = usable.map(|(action, label)| (key(action), label)).filter(|(key, _)| !key.is_empty()).map_while(
            |(key, label)| {
                room = room.checked_sub(key.len() + label.len() + 3)?;
                Some((key, label))
            },
        );
        hint_line(fitting).then(end)
    }
}

fn draw_panel(panel: &Panel, canvas: &mut Canvas, mut area: Rect) {
    if !panel.title.is_empty() {
        let title = Line::of(Role::Key, "── ").add(Role::Heading, &panel.title).add(Role::Key, " ");
        let rule = "─".repeat(usize::from(area.width).saturating_sub(title.width()));
        canvas.line(area, 0, &title.add(Role::Key, rule));
        area = Rect { y: area.y + 1, height: area.height - 1, ..area };
    }
    canvas.lines(area, panel.lines.iter().cloned());
    if let Some((column, line)) = panel.caret {
        canvas.caret(column.min(area.width.into()) as u16, area.y + line as u16);
    }
}
