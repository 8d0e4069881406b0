//! The last row: the keys that matter most here and now.

use super::canvas::Line;
use super::dialogs::form::hint_line;
use super::grouping::Grouping;
use super::keys::{self, Action, Keymap};
use super::screens::stack::{Layer, Screens};
use super::theme::Role;
use super::tree::Move;
use crate::engine::busy::busy_cause;
use crate::engine::{Phase, Run};
use crate::session::View;

/// As many of them as fit in `width`.
pub fn hints(screens: &Screens, keymap: &Keymap, view: &View, width: usize) -> Line {
    let run = screens.run(view);
    let count = |phase| run.map_or(0, |run| run.tally().of(phase));
    let held = run.and_then(|run| run.rollout.as_ref()).is_some_and(|rollout| rollout.held.is_some());
    let unsent = count(Phase::Queued) > 0;
    let bad = run.is_some_and(|run| run.tally().bad() > 0);
    let busy = screens.scope() & (keys::RUN | keys::TRIAGE) != 0 && run.and_then(busy_cause).is_some();
    let is_map = run.is_some_and(|run| screens.results.grouping(run) == Grouping::Map);
    let waves = [(unsent, Action::Hold, if held { "release" } else { "hold" }), (unsent, Action::Abort, "abort")];
    let always = |hints: &[(Action, &'static str)]| {
        hints.iter().map(|(action, label)| (true, *action, *label)).collect::<Vec<_>>()
    };
    let hints = match (screens.layers.last(), screens.current) {
        (Some(Layer::Pager(_)), _) => {
            always(&[(Action::Back, "back"), (Action::Filter, "filter"), (Action::Copy, "copy")])
        }
        (Some(Layer::Page(page)), _) if page.has_origins() => always(&[
            (Action::Back, "back"),
            (Action::Origin, "why this value"),
            (Action::Filter, "filter"),
            (Action::Reveal, "secrets"),
            (Action::Refresh, "reload"),
        ]),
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
            (Action::Histogram, "count by"),
        ]),
        (None, keys::EVENTS) => always(&[
            (Action::Filter, "filter"),
            (Action::Freeze, "freeze"),
            (Action::Go(Move::Bottom), "follow"),
            (Action::Open, "open"),
            (Action::Raw, "raw"),
            (Action::Copy, "copy"),
        ]),
        (None, keys::OVERVIEW) => always(&[
            (Action::Open, "open"),
            (Action::Preview, "preview"),
            (Action::Retry, "retry"),
            (Action::ShowHistory, "history"),
            (Action::Source, "source"),
            (Action::Filter, "filter"),
            (Action::ShowInFleet, "show in fleet"),
        ]),
        (None, keys::HISTORY) => always(&[
            (Action::Open, "detail"),
            (Action::Source, "commit"),
            (Action::Filter, "filter"),
            (Action::ShowHistory, "only these"),
            (Action::Back, "back"),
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
                (busy, Action::Queue, "queue"),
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
                (
                    run.is_some_and(|run| run.is_preview() && !run.is_active() && can_apply(run)),
                    Action::Apply,
                    "apply this preview",
                ),
                (count(Phase::Running) > 0, Action::Stop, "stop"),
                (busy, Action::Queue, "queue"),
                (bad && !unsent, Action::Retry, "retry"),
                (true, Action::Open, if is_map { "open" } else { "fold" }),
                (bad, Action::Go(Move::NextFailure), "next failure"),
            ];
            [
                &waves[..],
                &acting,
                &always(&[
                    (Action::Group(1), "next view"),
                    (Action::Raw, "detail"),
                    (Action::Filter, "search"),
                    (Action::Copy, "copy"),
                ]),
            ]
            .concat()
        }
    };
    let replaying =
        [(Action::Pause, "pause"), (Action::Seek(-10), "back"), (Action::Seek(10), "on"), (Action::Speed(1), "faster")];
    let replaying = if view.replay.is_some() { &replaying[..] } else { &[] };
    let hints = replaying
        .iter()
        .copied()
        .chain(hints.into_iter().filter(|(shown, ..)| *shown).map(|(_, action, label)| (action, label)));
    let sends = |action: &Action| {
        action.changes_fleet()
            || matches!(action, Action::Preview | Action::Function | Action::Queue | Action::Refresh | Action::Source)
    };
    let usable = hints
        .filter(|(action, _)| !(sends(action) && !view.has_master() || action.changes_fleet() && view.label.read_only));
    let key = |action| keymap.key(action).unwrap_or_default();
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

/// One side of a comparison cannot be applied, nor can a stale plan.
fn can_apply(run: &Run) -> bool {
    run.repeatable_call().is_ok() && run.review.as_ref().is_none_or(|review| review.has_passed())
}
