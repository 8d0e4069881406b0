//! The `:` command line.

use super::app::{ActionResult, App};
use super::dialogs::fuzzy::fuzzy;
use super::keys::{self, Action};
use super::parts::framed::FRAME_COLUMNS;
use super::saved::unknown;
use super::screens::side_by_side;
use super::share;
use crate::document::words::counted;
use crate::document::{Change, Link};
use crate::engine::Phase;
use crate::engine::pace::parse_duration;
use crate::questions::actions::Actions;
use crate::questions::{Row, TABLE};
use crate::salt::{Call, Jid, MinionId, args};
use crate::session::{Command, Exit, FileChange, TerminalRequest, View};
use crate::store::nearest;

/// Each command with its arguments, and what it does. The help and the manual are made from this.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.iter().filter(|row| !row.is_shell_only).map(|row| (row.name, row.about)).chain(COMMANDS.iter().copied())
}

/// Those that only the console has.
const COMMANDS: &[(&str, &str)] = &[
    ("silent", "why the silent minions are silent, grouped"),
    ("actions", "refresh, sync, disable or enable things on the minions shown"),
    ("grains", "ask the minions shown for their grains"),
    ("compare", "two marked minions side by side"),
    ("save-plan FILE", "save the preview on screen as a plan"),
    ("apply-plan FILE", "preview a saved plan again, and offer to apply it if it holds"),
    ("allow-unchecked", "apply the plan on screen, although some inputs could not be compared"),
    ("impact BRANCH [SLS…] [KEY=VALUE…]", "what merging it does to the minions in Fleet; against=ENV replaces base"),
    ("review", "the last impact, or how a plan is stale"),
    ("mute TIME REASON", "keep the marked minions, or this one, from raising alarms"),
    ("unmute", "let them raise alarms again"),
    ("job JID", "open a job"),
    ("orchestrate SLS [KEY=VALUE…]", "start an orchestration; test=True previews it"),
    ("runner FUN [ARG…]", "start any runner"),
    ("resume", "look for a rollout that was cut off"),
    ("target NAME", "use a saved target"),
    ("save-target NAME", "save the Fleet filter in the config"),
    ("load NAME", "use a saved run: its target, states and waves"),
    ("save-run NAME", "save the Fleet filter and the last states, with their waves and health check"),
    ("record FILE|stop", "record events, masked, for `saltdeck open`"),
    ("ctx PROFILE", "switch to another master"),
    ("theme NAME", "switch the theme"),
    ("mouse on|off", "with it off, the terminal selects text"),
    ("fleet", "as key 1; so too run, triage, events, jobs, history and overview"),
    ("quit", "or :q"),
];

const SCREENS: [(&str, keys::KeyScope); 7] = [
    ("fleet", keys::FLEET),
    ("run", keys::RUN),
    ("triage", keys::TRIAGE),
    ("events", keys::EVENTS),
    ("jobs", keys::JOBS),
    ("history", keys::HISTORY),
    ("overview", keys::OVERVIEW),
];

fn names() -> impl Iterator<Item = &'static str> {
    all().filter_map(|(usage, _)| usage.split(' ').next()).chain(SCREENS.iter().skip(1).map(|(name, _)| *name))
}

pub fn complete(app: &App, view: &View, typed: &str) -> Vec<String> {
    let Some((command, begun)) = typed.split_once(' ') else {
        return fuzzy(typed, names()).into_iter().map(str::to_owned).collect();
    };
    let known: Vec<String> = match command {
        "ctx" => view.setup.config.profiles.keys().cloned().collect(),
        "theme" => app.drafts.vocabulary.themes.clone(),
        "target" => app.drafts.saved_targets.keys().cloned().collect(),
        "load" => app.drafts.saved_runs.keys().cloned().collect(),
        "mouse" => vec!["on".to_owned(), "off".to_owned()],
        _ => Vec::new(),
    };
    fuzzy(begun, known.iter().map(String::as_str)).into_iter().map(|name| format!("{command} {name}")).collect()
}

pub fn run(app: &mut App, view: &View, line: &str) -> ActionResult {
    let words = args::split(line)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
    match words[..] {
        [] => {}
        ["q" | "quit"] => app.quit(view),
        ["help"] => return app.act(view, Action::Help),
        [name] if let Some((_, screen)) = SCREENS.iter().find(|(screen, _)| *screen == name) => app.show(view, *screen),
        ["silent"] => return app.why_all_silent(view),
        [name, ..] if let Some(row) = Row::named(name).filter(|row| !row.is_shell_only) => {
            let shown = in_fleet(app, view);
            let link =
                row.link(&words, shown).map_err(|_| format!("{} - {}", app.look.keymap.command(name), row.about))?;
            return app.follow_link(view, link);
        }
        ["actions"] => {
            let shown = in_fleet(app, view);
            return app.follow_link(view, Link::to(Actions(shown)));
        }
        ["grains"] => {
            let minions = in_fleet(app, view);
            app.tell(format!("Asking {} for their grains…", counted(minions.len(), "minion")));
            app.outbox.push(Command::RefreshGrains(minions));
        }
        ["compare"] => {
            let [left, right] = &app.screens.marked_or_focused(view)[..] else {
                return Err(format!("Mark exactly two minions with {} first.", app.look.keymap.name(Action::Mark)));
            };
            let width = usize::from(app.screens.areas.screen.width.saturating_sub(FRAME_COLUMNS));
            let page = side_by_side::page([left, right], app.shown_run(view).ok(), app.screens.viewport(view), width);
            app.screens.push_page(view, page);
        }
        ["save-plan", file] => return app.save_plan(view, file),
        ["apply-plan", file] => return app.load_plan(view, file),
        ["impact", branch, ref arguments @ ..] => return app.compare_branch(view, branch, &owned(arguments)),
        ["allow-unchecked"] => return app.apply_unchecked_plan(view),
        ["review"] => return app.show_review(view),
        ["mute", time, ref reason @ ..] if !reason.is_empty() => {
            let until = view.engine.now().saturating_add(parse_duration(time)?).map_err(|error| error.to_string())?;
            let minions = to_mute(app, view)?;
            app.outbox.push(Command::Save(FileChange::Mute { minions, reason: reason.join(" "), until }));
        }
        ["unmute"] => {
            let minions = to_mute(app, view)?;
            app.outbox.push(Command::Save(FileChange::Unmute(minions)));
        }
        ["job", jid] => {
            let advice = format!("A job id is 20 digits; {} lists them.", app.look.keymap.screen(keys::JOBS));
            app.open_job(Jid::parse(jid).ok_or(advice)?);
        }
        ["orchestrate", _, ..] => {
            return start_runner(app, view, Call::typed("state.orchestrate", &owned(&words[1..]))?);
        }
        ["runner", function, ref arguments @ ..] => {
            return start_runner(app, view, Call::typed(function, &owned(arguments))?);
        }
        ["resume"] => {
            app.tell("If a rollout was cut off, and no other saltdeck has it, it is offered now.");
            app.outbox.push(Command::FindUnfinished);
        }
        ["target", name] => return app.load_saved_target(view, name),
        ["load", name] => return app.load_saved_run(view, name),
        ["save-target", name] => return app.save_target(view, name),
        ["save-run", name] => return app.save_run(view, name),
        ["record", "stop"] => app.outbox.push(Command::StopRecording),
        ["record", file] => app.outbox.push(Command::StartRecording(share::expand_home(file))),
        ["ctx", name] => {
            if !view.setup.config.profiles.contains_key(name) {
                return Err(unknown("profile", name, view.setup.config.profiles.keys()));
            }
            if view.engine.runs.active().any(|run| run.tally().of(Phase::Queued) > 0) {
                let abort = app.look.keymap.name(Action::Abort);
                return Err(format!("A rollout here still has waves to send. Let it end, or drop them with {abort}."));
            }
            app.outbox.leave(Exit::Switch(name.to_owned()));
        }
        ["theme", name] => app.outbox.terminal(TerminalRequest::LoadTheme(name.to_owned())),
        ["mouse", state @ ("on" | "off")] => {
            app.look.mouse = state == "on";
            app.outbox.terminal(TerminalRequest::Mouse(app.look.mouse));
        }
        // The tests of the way out need a panic, and a release has no way to ask for one.
        #[cfg(debug_assertions)]
        ["panic"] => panic!("asked for"),
        [name, ..] => {
            let keymap = &app.look.keymap;
            if let Some((usage, what)) = all().find(|(usage, _)| usage.split(' ').next() == Some(name)) {
                return Err(format!("{} - {what}", keymap.command(usage)));
            }
            let advice = match nearest(name, names()) {
                Some(near) => format!("Did you mean {}?", keymap.command(near)),
                None => format!("{} lists them.", keymap.name(Action::Help)),
            };
            return Err(format!("There is no command '{name}'. {advice}"));
        }
    }
    Ok(())
}

/// The marked minions of Fleet, or else those that it shows.
fn in_fleet(app: &mut App, view: &View) -> Vec<MinionId> {
    let mut minions = if app.screens.fleet.marks.is_empty() {
        app.screens.fleet.shown(app.screens.viewport(view))
    } else {
        app.screens.fleet.marks.iter().cloned().collect()
    };
    minions.sort();
    minions
}

fn to_mute(app: &mut App, view: &View) -> Result<Vec<MinionId>, String> {
    let minions = app.screens.marked_or_focused(view);
    if minions.is_empty() { Err("This row names no minion.".to_owned()) } else { Ok(minions) }
}

fn start_runner(app: &mut App, view: &View, call: Call) -> ActionResult {
    let question = match (call.runs_states(), call.is_preview()) {
        (true, true) => "Start this orchestration with test=True?",
        (true, false) => "Start this orchestration? It chooses its own minions, and changes them.",
        (false, _) => "Start this runner on the master?",
    };
    app.confirm_change(view, Change::Runner { call, question: question.to_owned() })
}
