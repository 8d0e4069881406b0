//! How each message changes the console. Nothing here touches a file, a socket or the engine.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use nix::sys::signal::Signal;
use ratatui::layout::Position;

use super::app::App;
use super::following::Follow;
use super::header::tab_at;
use super::keys::{self, Action, key_name};
use super::msg::{Msg, Start};
use super::news::{announce_alerts, on_news};
use super::tree::Move;
use crate::session::interrupts::Interrupt;
use crate::session::{Command, Exit, View};

const WHEEL_ROWS: isize = 3;

pub fn update(app: &mut App, view: &View, msg: Msg) -> Vec<Command> {
    match msg {
        Msg::Start(start) => begin(app, view, start),
        Msg::Input(Event::Key(key)) if key.kind != KeyEventKind::Release => on_key(app, view, key),
        Msg::Input(Event::Paste(text)) => app.paste(view, &text),
        Msg::Input(Event::Mouse(mouse)) if app.dialog.is_none() => on_mouse(app, view, mouse),
        Msg::Input(_) => {}
        Msg::News(news) => {
            app.screens.revision += 1;
            on_news(app, view, news);
            app.suggest(view);
        }
        Msg::SessionChanged => catch_up(app, view),
        Msg::UnreadJobsShown(jids) => app.outbox.push(Command::Survey(jids)),
        Msg::Theme(Ok(theme)) => app.look.theme = *theme,
        Msg::Theme(Err(why)) => app.complain(why),
        Msg::Edited(outcome) => {
            let outcome = outcome.and_then(|has_changed| app.edited(view, has_changed));
            app.complain_if_refused(outcome);
        }
        Msg::CommandEnded(outcome) => app.complain_if_refused(outcome),
        Msg::Names(names) => {
            app.drafts.vocabulary.learn(names);
            app.suggest(view);
        }
    }
    if let Some(command) = app.pillar_targets.refresh(&app.screens, view) {
        app.outbox.push(command);
    }
    app.ask_history(view);
    app.outbox.take()
}

fn begin(app: &mut App, view: &View, start: Start) {
    app.outbox.push(Command::LoadTypedLines);
    app.outbox.push(Command::LoadHistory);
    app.read_checkup(view);
    if matches!(start, Start::Fleet) && view.history.is_collected {
        app.screens.current = keys::OVERVIEW;
    }
    match start {
        Start::Fleet if !view.label.read_only => app.outbox.push(Command::FindUnfinished),
        Start::Fleet => {}
        Start::Back(why) => app.complain(why),
        Start::Watch(Some(jid)) => {
            app.screens.current = keys::RUN;
            app.open_job(jid);
        }
        Start::File if view.replay.is_none() => {
            let runs = &view.engine.runs;
            if let Some(run) = runs.newest_state_run().or(runs.iter().next_back()) {
                app.show_run(view, run.id);
                app.screens.current = if run.results.causes().is_empty() { keys::RUN } else { keys::TRIAGE };
            }
        }
        Start::Watch(None) | Start::File => {
            app.screens.current = keys::RUN;
            app.following.mode = Follow::Always;
        }
    }
}

fn catch_up(app: &mut App, view: &View) {
    app.screens.revision += 1;
    app.screens.events.filter_new_lines(&view.engine.events);
    let is_seen = app.screens.current & (keys::RUN | keys::TRIAGE) != 0;
    if app.dialog.is_none()
        && let Some(id) = app.following.next_run(&view.engine.runs, app.screens.run(view), is_seen)
    {
        app.load_run(view, id);
    }
    app.following.awaited = app.screens.run(view).filter(|run| run.is_active()).map(|run| run.id);
    announce_alerts(app, view);
}

fn on_key(app: &mut App, view: &View, key: KeyEvent) {
    app.message = None;
    if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
        return app.outbox.leave(Exit::Interrupted(Interrupt::Signal(Signal::SIGINT)));
    }
    let action = app.look.keymap.action(&key_name(key), app.screens.scope(), app.screens.current);
    // Esc and a key that follows at once arrive as Alt and that key. Only a text field has its own use for Alt.
    let edits = app.dialog.is_some() && matches!(key.code, KeyCode::Char('b' | 'f' | 'd') | KeyCode::Backspace);
    if key.modifiers.contains(KeyModifiers::ALT) && action.is_none() && !edits {
        on_key(app, view, KeyCode::Esc.into());
        return on_key(app, view, KeyEvent::new(key.code, key.modifiers - KeyModifiers::ALT));
    }
    let suspends = action == Some(Action::Suspend) && key.modifiers.contains(KeyModifiers::CONTROL);
    let outcome = match action {
        _ if app.dialog.is_some() && !suspends => app.press_in_dialog(view, key),
        // Fleet has nothing to fold, and an arrow key there is no mistake to explain.
        Some(action @ Action::Go(_)) if app.check(view, action, None).is_err() => Ok(()),
        Some(action) => app.act(view, action),
        None => Ok(()),
    };
    app.complain_if_refused(outcome);
}

fn on_mouse(app: &mut App, view: &View, mouse: MouseEvent) {
    let at = Position::new(mouse.column, mouse.row);
    let areas = app.screens.areas;
    let actions = match mouse.kind {
        MouseEventKind::ScrollDown => vec![Action::Go(Move::By(WHEEL_ROWS))],
        MouseEventKind::ScrollUp => vec![Action::Go(Move::By(-WHEEL_ROWS))],
        MouseEventKind::Down(MouseButton::Left) if at.y == 0 => {
            Vec::from_iter(tab_at(at.x, &app.screens, &app.look.keymap, view))
        }
        MouseEventKind::Down(MouseButton::Left) if at.y == areas.list.y && app.screens.scope() == keys::RUN => {
            // The tabs begin one column further in than the rows, and end one sooner.
            let column = at.x.checked_sub(areas.rows.x + 1);
            let width = areas.rows.width.saturating_sub(2);
            let tab = app.screens.run(view).zip(column).and_then(|(run, column)| {
                app.screens.results.view_at(column.into(), run, &app.look.keymap, width.into())
            });
            Vec::from_iter(tab.map(Action::View))
        }
        MouseEventKind::Down(MouseButton::Left) if areas.rows.contains(at) => {
            let row = app.screens.row_of_line.get(usize::from(at.y - areas.rows.y)).copied();
            let Some(row) = row else { return };
            app.screens.results.point_at((at.x - areas.rows.x).into());
            vec![Action::Go(Move::ToRow(row)), Action::Go(Move::Toggle)]
        }
        _ => return,
    };
    let in_detail = areas.detail.is_some_and(|detail| detail.contains(at));
    app.screens.detail_scroll = in_detail.then(|| app.screens.detail_scroll.unwrap_or(0));
    for action in actions {
        let _ = app.act(view, action);
    }
}
