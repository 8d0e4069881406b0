//! The `:` command line.

use super::actions::Outcome;
use super::app::{App, Request};
use super::dialogs::form::Editor;
use super::dialogs::{fuzzy, states};
use super::keys::{self, Action};
use super::screens::minion;
use super::theme::Theme;
use super::{Exit, Look, share};
use crate::engine::checks::PageRequest;
use crate::engine::pace::parse_duration;
use crate::engine::page::Change;
use crate::engine::{Mute, Phase};
use crate::salt::{Call, Jid, MinionId, args};
use crate::session::{Session, counted};
use crate::store::config::{self, SavedRun};
use crate::store::nearest;

/// Each command with its arguments, and what it does. The help and the manual are made from this.
pub const COMMANDS: &[(&str, &str)] = &[
    ("doctor", "check the master and the minions shown in Fleet"),
    ("keys", "keys by state; accept, reject or delete one"),
    ("files", "browse the file server"),
    ("reactors", "the reactor map, and its errors in the master's log"),
    ("versions", "the fleet by Salt and Python version"),
    ("actions", "refresh, sync, disable or enable things on the minions shown"),
    ("grains", "ask the minions shown for their grains"),
    ("compare", "two marked minions side by side"),
    ("mute TIME REASON", "keep the marked minions, or this one, from raising alarms"),
    ("unmute", "let them raise alarms again"),
    ("job JID", "open a job"),
    ("orchestrate SLS [KEY=VALUE…]", "start an orchestration; test=True previews it"),
    ("runner FUN [ARG…]", "start any runner"),
    ("resume", "look for a rollout that was cut off"),
    ("target NAME", "use a saved target"),
    ("save-target NAME", "save the Fleet filter in the config"),
    ("load NAME", "use a saved run: its target, states and waves"),
    ("save-run NAME", "save the Fleet filter and the last states in the config"),
    ("record FILE|stop", "record events, masked, for `saltdeck open`"),
    ("ctx PROFILE", "switch to another master"),
    ("theme NAME", "switch the theme"),
    ("mouse on|off", "with it off, the terminal selects text"),
    ("fleet", "as key 1; so too run, triage, events and jobs"),
    ("quit", "or :q"),
];

const SCREENS: [(&str, keys::Scope); 5] = [
    ("fleet", keys::FLEET),
    ("run", keys::RUN),
    ("triage", keys::TRIAGE),
    ("events", keys::EVENTS),
    ("jobs", keys::JOBS),
];

fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS
        .iter()
        .filter_map(|(usage, _)| usage.split(' ').next())
        .chain(SCREENS.iter().skip(1).map(|(name, _)| *name))
}

pub fn complete(app: &App, session: &Session, typed: &str) -> Vec<String> {
    let Some((command, begun)) = typed.split_once(' ') else {
        return fuzzy(typed, names()).into_iter().map(str::to_owned).collect();
    };
    let known: Vec<String> = match command {
        "ctx" => session.context.config.profiles.keys().cloned().collect(),
        "theme" => Theme::names(&session.context.paths.themes_dir),
        "target" => app.saved_targets.keys().cloned().collect(),
        "load" => app.saved_runs.keys().cloned().collect(),
        "mouse" => vec!["on".to_owned(), "off".to_owned()],
        _ => Vec::new(),
    };
    fuzzy(begun, known.iter().map(String::as_str)).into_iter().map(|name| format!("{command} {name}")).collect()
}

pub fn run(app: &mut App, session: &mut Session, line: &str) -> Outcome {
    let words = args::split(line)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
    let config_file = session.context.paths.config_file.clone();
    match words[..] {
        [] => {}
        ["q" | "quit"] => app.quit(session),
        ["help"] => return app.act(session, Action::Help),
        [name] if let Some((_, screen)) = SCREENS.iter().find(|(screen, _)| *screen == name) => {
            app.show(session, *screen)
        }
        ["keys"] => app.fetch_page(session, PageRequest::Keys),
        ["files"] => app.fetch_page(session, PageRequest::Files),
        ["reactors"] => app.fetch_page(session, PageRequest::Reactors),
        ["versions"] => app.fetch_page(session, PageRequest::Versions),
        [command @ ("doctor" | "actions" | "grains")] => {
            let minions = in_fleet(app, session);
            match command {
                "doctor" => app.fetch_page(session, PageRequest::Doctor(minions)),
                "actions" => app.fetch_page(session, PageRequest::Actions(minions)),
                _ => {
                    app.tell(format!("Asking {} for their grains…", counted(minions.len(), "minion")));
                    session.refresh_grains(minions);
                }
            }
        }
        ["compare"] => {
            let [left, right] = &app.marked_or_focused(session)[..] else {
                return Err("Mark exactly two minions with Space first.".to_owned());
            };
            app.push_page(minion::comparison([left, right], app.shown_run(session).ok(), app.view(session)));
        }
        ["mute", time, ref reason @ ..] if !reason.is_empty() => {
            let until =
                session.engine.now().saturating_add(parse_duration(time)?).map_err(|error| error.to_string())?;
            return set_mute(app, session, Some((reason.join(" "), until)));
        }
        ["unmute"] => return set_mute(app, session, None),
        ["job", jid] => app.open_job(session, &Jid::parse(jid).ok_or("A job id is 20 digits; Jobs (5) lists them.")?),
        ["orchestrate", _, ..] => {
            return start_runner(app, session, Call::typed("state.orchestrate", &owned(&words[1..]))?);
        }
        ["runner", function, ref arguments @ ..] => {
            return start_runner(app, session, Call::typed(function, &owned(arguments))?);
        }
        ["resume"] => {
            app.tell("If a rollout was cut off, it is offered now.");
            session.look_for_unfinished();
        }
        ["target", name] => {
            let expression = app
                .saved_targets
                .get(name)
                .cloned()
                .ok_or_else(|| unknown("saved target", name, app.saved_targets.keys()))?;
            retarget(app, session, expression);
        }
        ["load", name] => {
            let saved =
                app.saved_runs.get(name).cloned().ok_or_else(|| unknown("saved run", name, app.saved_runs.keys()))?;
            retarget(app, session, saved.target);
            app.states_form = states::blank_form();
            app.states_form
                .field_mut(states::STATES)
                .into_iter()
                .for_each(|field| field.editor = Editor::new(&saved.states));
            app.saved_waves = saved.waves;
            app.tell(format!("Loaded {name}: p previews it, a applies it."));
        }
        ["save-target", name] => {
            let expression = saved_filter(app);
            config::save_target(&config_file, name, &expression).map_err(|error| error.to_string())?;
            app.saved_targets.insert(name.to_owned(), expression);
            app.tell(format!("Saved in {}.", config_file.display()));
        }
        ["save-run", name] => {
            let call = Some(states::call_of(&app.states_form)?)
                .filter(|call| call.function == "state.apply")
                .ok_or("A run of one state id cannot be saved.")?;
            let states = args::words(&call).iter().map(|word| args::shell_quote(word)).collect::<Vec<_>>().join(" ");
            let saved = SavedRun { target: saved_filter(app), states, waves: None };
            config::save_run(&config_file, name, &saved).map_err(|error| error.to_string())?;
            app.saved_runs.insert(name.to_owned(), saved);
            app.tell(format!("Saved in {}.", config_file.display()));
        }
        ["record", "stop"] => session.stop_recording(),
        ["record", file] => {
            session.start_recording(&share::expand_home(file))?;
            app.tell(format!("Recording to {file}. A diff in it can hold a secret."));
        }
        ["ctx", name] => {
            if !session.context.config.profiles.contains_key(name) {
                return Err(unknown("profile", name, session.context.config.profiles.keys()));
            }
            if session.engine.runs.active().any(|run| run.tally().of(Phase::Queued) > 0) {
                return Err("A rollout here still has waves to send. Let it end, or drop them with X.".to_owned());
            }
            app.requests.push(Request::Exit(Exit::Switch(name.to_owned())));
        }
        ["theme", name] => app.look.theme = Look::theme(name, &session.context)?,
        ["mouse", state @ ("on" | "off")] => {
            app.look.mouse = state == "on";
            app.requests.push(Request::Mouse(app.look.mouse));
        }
        // The tests of the way out need a panic, and a release has no way to ask for one.
        #[cfg(debug_assertions)]
        ["panic"] => panic!("asked for"),
        [name, ..] => {
            return Err(match COMMANDS.iter().find(|(usage, _)| usage.split(' ').next() == Some(name)) {
                Some((usage, what)) => format!(":{usage} - {what}"),
                None => format!(
                    "There is no command '{name}'. {}",
                    nearest(name, names()).map_or("? lists them.".to_owned(), |near| format!("Did you mean :{near}?"))
                ),
            });
        }
    }
    Ok(())
}

/// The marked minions of Fleet, or else those that it shows.
fn in_fleet(app: &mut App, session: &Session) -> Vec<MinionId> {
    let mut minions = if app.fleet.marks.is_empty() {
        app.fleet.shown(app.view(session))
    } else {
        app.fleet.marks.iter().cloned().collect()
    };
    minions.sort();
    minions
}

fn retarget(app: &mut App, session: &mut Session, expression: String) {
    app.fleet.filter = expression;
    app.fleet.marks.clear();
    app.show(session, keys::FLEET);
}

fn saved_filter(app: &App) -> String {
    match app.fleet.filter.trim() {
        _ if !app.fleet.marks.is_empty() => share::list_filter(&app.fleet.marks.iter().cloned().collect::<Vec<_>>()),
        "" => "*".to_owned(),
        filter => filter.to_owned(),
    }
}

fn set_mute(app: &mut App, session: &mut Session, mute: Option<(String, jiff::Timestamp)>) -> Outcome {
    let minions = Some(app.marked_or_focused(session))
        .filter(|minions| !minions.is_empty())
        .ok_or("This row names no minion.")?;
    app.tell(format!("{} {}.", if mute.is_some() { "Muted" } else { "Unmuted" }, counted(minions.len(), "minion")));
    let now = session.engine.now();
    session.change_mutes(|mutes| {
        mutes.retain(|old| old.until > now && !minions.contains(&old.minion));
        if let Some((reason, until)) = mute {
            mutes.extend(minions.into_iter().map(|minion| Mute { minion, reason: reason.clone(), until }));
        }
    })
}

fn start_runner(app: &mut App, session: &mut Session, call: Call) -> Outcome {
    let question = match (call.runs_states(), call.is_preview()) {
        (true, true) => "Preview this orchestration? Its steps run with test=True.",
        (true, false) => "Start this orchestration? It chooses its own minions, and changes them.",
        (false, _) => "Start this runner on the master?",
    };
    app.confirm_change(session, Change::Runner { call, question: question.to_owned() })
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> String {
    let known: Vec<&str> = known.map(String::as_str).collect();
    format!(
        "There is no {what} '{name}'. {}",
        if known.is_empty() {
            "The config has none.".to_owned()
        } else {
            format!("The config has: {}.", known.join(", "))
        }
    )
}
