//! What the console does with each piece of news from the session.

use super::app::App;
use super::dialogs::Dialog;
use super::keys;
use super::screens::pager::Pager;
use super::screens::stack::Sheet;
use super::theme::Role;
use crate::alerts::Event;
use crate::document::words::counted;
use crate::engine::{Notice, RunId};
use crate::history::MuteChange;
use crate::salt::text::clean_line;
use crate::session::{FileChange, News, TerminalRequest, View};
use crate::store::config::Notify;

pub fn on_news(app: &mut App, view: &View, news: News) {
    match news {
        News::Engine(notice) => on_notice(app, view, notice),
        News::Failed(why) => app.complain(why),
        News::Pinged(ticket, outcome) if app.pinging == Some(ticket) => match outcome {
            Ok(ping) => app.tell(format!("{} answered the ping, {} did not.", ping.alive.len(), ping.silent.len())),
            Err(why) => app.complain(why.to_string()),
        },
        News::Pinged(ticket, outcome) => app.confirmation_pinged(view, ticket, outcome),
        News::StepsRendered(ticket, steps) => {
            if let Some(Dialog::Confirm(confirm)) = &mut app.dialog {
                confirm.steps_rendered(view, ticket, steps);
            }
        }
        News::Launched(run) if app.screens.results.run() == Some(run) => {
            app.screens.results.marks.clear();
            app.screens.layers.clear();
        }
        News::Launched(run) => app.show_run(view, run),
        News::RunnerStarted(jid) => {
            app.message.take_if(|(role, _)| *role == Role::Running);
            app.open_job(jid);
        }
        News::WheelAnswered { function, answer } => {
            app.tell(format!("{function}: {}", answer.value().text()));
            app.reload_page(view);
        }
        News::Unfinished(unfinished) => app.offer_resume(view, unfinished),
        News::Answered => take_answers(app, view),
        News::TypedLines(lines) => app.drafts.typed_lines = Some(lines.in_memory()),
        News::Saved(change, outcome) => on_saved(app, view, change, outcome),
        News::Recording(path) => app.tell(format!("Recording to {}. A diff in it can hold a secret.", path.display())),
    }
}

fn take_answers(app: &mut App, view: &View) {
    if app.screens.take_answers() {
        app.read_checkup(view);
    }
    if let Some(checkup) = app.next_checkup.take() {
        app.checkup = checkup;
    }
    app.drafts.vocabulary.take_answers();
    let reviewed = app.take_reviews(view);
    app.complain_if_refused(reviewed);
    while let Some((diff, row)) = app.diffs.take() {
        match diff {
            Ok(paras) => app.screens.push(Sheet::Pager(Pager::new(paras)), row),
            Err(why) => app.complain(format!("Cannot show the diff: {}", why.0)),
        }
    }
}

fn on_notice(app: &mut App, view: &View, notice: Notice) {
    match notice {
        Notice::Problem(why) => app.message = Some((Role::Warning, why)),
        Notice::Opened(jid, opened) if app.following.opening.as_ref() == Some(&jid) => {
            app.following.opening = None;
            app.screens.results.waiting_for = opened.as_ref().err().map(ToString::to_string);
            match opened {
                Ok(id) if app.screens.scope() == keys::TRIAGE => app.load_run(view, id),
                Ok(id) => app.show_run(view, id),
                Err(why) => app.complain(why.to_string()),
            }
        }
        Notice::RunEnded(id) if app.following.awaited == Some(id) => announce_end(app, view, id),
        _ => {}
    }
}

fn on_saved(app: &mut App, view: &View, change: FileChange, outcome: Result<(), impl std::fmt::Display>) {
    match (change, outcome.map_err(|why| why.to_string())) {
        (FileChange::Report { path, .. }, Err(why)) => {
            app.complain(format!("Cannot save {}: {why}. Try another name.", path.display()));
        }
        // The typed history is written behind the command itself, whose own result matters more.
        (FileChange::TypedLine { .. }, Err(why)) => _ = app.message.get_or_insert((Role::Failed, why)),
        (_, Err(why)) => app.complain(why),
        (FileChange::Mutes(change), _) => app.tell(muted(&change)),
        (FileChange::Target { .. } | FileChange::Run { .. }, _) => {
            app.tell(format!("Saved in {}.", view.setup.paths.config_file.display()));
        }
        (FileChange::Report { path, .. }, _) => {
            app.tell(format!("Saved {}. A diff in it can hold a secret.", path.display()));
        }
        (FileChange::TypedLine { .. }, _) => {}
    }
}

fn announce_end(app: &mut App, view: &View, id: RunId) {
    let Some(run) = view.engine.runs.get(id) else { return };
    let title = clean_line(&run.title()).into_owned();
    let good = run.tally().good();
    let words = format!("{title} has ended: {good} good, {} not", view.engine.alarms(run));
    ring(app, view, &words);
    if app.screens.scope() & (keys::RUN | keys::TRIAGE) == 0 && run.rollout.is_some() {
        app.tell(words);
    }
}

/// Of several alerts at once, the first opening is shown, and it rings once.
pub fn announce_alerts(app: &mut App, view: &View) {
    let alerts = app.ringing.look(view);
    let Some(alert) = alerts.iter().find(|alert| alert.event == Event::Opened).or(alerts.first()) else { return };
    let mut words = alert.text.plain(&view.setup.masker);
    if alerts.len() > 1 {
        words = format!("1 of {} alerts: {words}", alerts.len());
    }
    if alert.event == Event::Opened {
        ring(app, view, &words);
        app.message = Some((Role::Failed, words));
    } else {
        app.tell(words);
    }
}

/// `words` must be free of control codes.
fn ring(app: &mut App, view: &View, words: &str) {
    match view.setup.config.notify {
        Notify::Off => {}
        Notify::Bell => app.outbox.terminal(TerminalRequest::Write(b"\x07".to_vec())),
        Notify::Desktop => app.outbox.terminal(TerminalRequest::Write(format!("\x1b]9;saltdeck: {words}\x07").into())),
    }
}

fn muted(change: &MuteChange) -> String {
    match change {
        MuteChange::MuteMinions { minions, .. } => format!("Muted {}.", counted(minions.len(), "minion")),
        MuteChange::UnmuteMinions(minions) => format!("Unmuted {}.", counted(minions.len(), "minion")),
        MuteChange::MuteCause { .. } => "Muted this cause, on whichever minions have it.".to_owned(),
        MuteChange::UnmuteCauses(_) => "Unmuted this cause.".to_owned(),
    }
}
