//! The few actions that matter most on each screen. The hint line, the palette and the help all lead with them.

use super::app::App;
use super::canvas::Line;
use super::dialogs::form::hint_line;
use super::grouping::Grouping;
use super::keys::{self, Action, KeyScope};
use super::screens::stack::{Screens, Sheet};
use super::theme::Role;
use super::tree::Move;
use crate::session::View;

/// Each with its label in the hint line. Not all of them can be used at every moment.
pub fn leading_actions(screens: &Screens, view: &View) -> Vec<(Action, &'static str)> {
    use Action::*;
    let mut actions = Vec::new();
    if view.replay.is_some() {
        actions.extend([(Pause, "pause"), (Seek(-10), "back"), (Seek(10), "on"), (Speed(1), "faster")]);
    }
    let of_row = of_screen(screens, screens.row_screen(), view);
    let Some(layer) = screens.layers.last() else { return [actions, of_row].concat() };
    let of_row = of_row.into_iter().filter(|(action, _)| action.is_about_row());
    actions.push((Back, "back"));
    match &layer.sheet {
        Sheet::Pager(_) => actions.extend(of_row.chain([(Filter, "filter"), (Copy, "copy")])),
        Sheet::Page(page) => {
            actions.push(if page.has_origins() { (Origin, "why this value") } else { (Open, "open") });
            actions.extend([(Filter, "filter")].into_iter().chain(of_row));
            actions.extend([(Reveal, "secrets"), (Refresh, "reload")]);
        }
    }
    actions
}

#[rustfmt::skip]
fn of_screen(screens: &Screens, screen: KeyScope, view: &View) -> Vec<(Action, &'static str)> {
    use Action::*;
    let run = screens.run(view);
    let is_held = run.and_then(|run| run.rollout.as_ref()).is_some_and(|rollout| rollout.held.is_some());
    let is_map = run.is_some_and(|run| screens.results.grouping(run) == Grouping::Map);
    let hold = (Hold, if is_held { "release" } else { "hold" });
    match screen {
        keys::FLEET => vec![(Filter, "target"), (Preview, "preview"), (Apply, "apply"), (Function, "run"),
            (Mark, "mark"), (Open, "details"), (Refresh, "ping"), (Column, "column"), (Histogram, "count by")],
        keys::OVERVIEW => vec![(Open, "open"), (Source, "source"), (Commit, "commit"), (Retry, "retry"), (Mute, "mute"),
            (Preview, "preview"), (Function, "run"), (ShowHistory, "history"), (Filter, "filter")],
        keys::EVENTS => vec![(Filter, "filter"), (Freeze, "freeze"), (Go(Move::Bottom), "follow"), (Open, "open"),
            (Raw, "raw"), (Copy, "copy")],
        keys::HISTORY => vec![(Open, "detail"), (Source, "commit"), (Filter, "filter"), (ShowHistory, "only these"),
            (Back, "back")],
        keys::JOBS => vec![(Open, "open"), (Filter, "filter"), (Go(Move::NextFailure), "next failure"),
            (Refresh, "reload")],
        keys::PAGE => vec![(ShowInFleet, "show in fleet")],
        _ if run.is_none() => vec![(Preview, "preview")],
        keys::TRIAGE => vec![hold, (Abort, "abort"), (Queue, "queue"), (Retry, "retry these"), (Source, "source"),
            (Commit, "commit"), (Mute, "mute"), (Preview, "preview these"), (Raw, "detail"), (Copy, "copy report"),
            (ShowInFleet, "show in fleet"), (OlderRun, "older run")],
        _ => vec![hold, (Abort, "abort"), (Apply, "apply this preview"), (Stop, "stop"), (Queue, "queue"),
            (Retry, "retry"), (Open, if is_map { "open" } else { "fold" }), (Group(1), "next view"), (Filter, "search"),
            (Preview, "preview"), (Raw, "detail"), (Source, "source"), (Commit, "commit"), (Copy, "copy")],
    }
}

/// The last row of the screen: as many of them as can be used and fit in `width`.
pub fn hints(app: &App, view: &View, width: usize) -> Line {
    let keymap = &app.look.keymap;
    let mut line = Line::default();
    for (action, label) in [(Action::Palette, " all actions  "), (Action::Help, " help  "), (Action::Quit, " quit")] {
        line = line.right(Role::Key, keymap.key(action).unwrap_or_default()).right(Role::Muted, label);
    }
    for (action, label) in leading_actions(&app.screens, view) {
        let (Some(key), Ok(())) = (keymap.key(action), app.check(view, action, None)) else { continue };
        let hint = hint_line([(key, label)]);
        if line.width() + hint.width() >= width {
            break;
        }
        line = line.then(hint);
    }
    line
}
