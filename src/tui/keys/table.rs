//! The one table of keys and commands. It drives the keys, the palette, the hint line, the help and the manual.

use super::action::{Action, EVENTS, EVERYWHERE, FLEET, HISTORY, JOBS, KeyScope, OVERVIEW, PAGE, RESULTS, RUN, TRIAGE};
use crate::tui::grouping::Grouping;
use crate::tui::tree::Move;

const MINIONS: KeyScope = FLEET | RESULTS;
const TREES: KeyScope = RESULTS | PAGE | OVERVIEW;

/// The name with its arguments, the default keys, the action, its screens, and what it does. The name is both the
/// command after `:` and the name under `keys:` in the config.
type Entry = (&'static str, &'static str, Action, KeyScope, &'static str);

/// The keymap fills this section from the table of questions, which the shell has too.
pub const QUESTIONS: &str = "Asking the master";
/// The keymap fills this section from the config.
pub const SHORTCUTS: &str = "Your own keys";

/// The most useful come first, as the palette and the help keep this order.
#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[Entry])] = &[
    ("Sending", &[
        ("preview", "p", Action::Preview, MINIONS | OVERVIEW, "preview states with test=True"),
        ("apply", "a", Action::Apply, MINIONS | OVERVIEW, "apply states, or the preview on screen"),
        ("retry", "r", Action::Retry, RESULTS | OVERVIEW, "retry failed and silent minions"),
        ("function", "!", Action::Function, MINIONS, "run any function, such as cmd.run"),
        ("queue", "Q", Action::Queue, RESULTS, "queue this run on the busy minions"),
        ("hold", "H", Action::Hold, RESULTS, "hold or release the waves still to send"),
        ("abort", "X", Action::Abort, RESULTS, "drop the waves still to send"),
        ("stop", "K", Action::Stop, RESULTS, "stop the job on the minions that run it"),
        ("resume", "", Action::Resume, EVERYWHERE, "resume a rollout that was cut off"),
        ("actions", "", Action::Upkeep, EVERYWHERE, "refresh, sync, disable or enable things on the minions in Fleet"),
        ("orchestrate SLS [KEY=VALUE…]", "", Action::Orchestrate, EVERYWHERE, "start an orchestration; test=True previews it"),
        ("runner FUN [ARG…]", "", Action::Runner, EVERYWHERE, "start any runner"),
    ]),
    ("Looking into a failure", &[
        ("source", "o", Action::Source, RESULTS | OVERVIEW | HISTORY, "open the line that failed, or its SLS; in History, the commit"),
        ("commit", "O", Action::Commit, RESULTS | OVERVIEW | HISTORY, "show the suspect commit, with its diff"),
        ("origin", "i", Action::Origin, TREES, "where this state or pillar key comes from"),
        ("mute TIME REASON…", "", Action::Mute, EVERYWHERE, "silence the alarms of this cause or these minions"),
        ("unmute", "", Action::Unmute, EVERYWHERE, "let them raise alarms again"),
        ("show-history", "T", Action::ShowHistory, EVERYWHERE, "the history of these minions and states"),
        ("why-silent", "W", Action::WhySilent, EVERYWHERE, "why these minions are silent, or that they are up"),
        ("silent", "", Action::AllSilent, EVERYWHERE, "why all the silent minions are silent, grouped"),
        ("doing", "D", Action::Doing, EVERYWHERE, "what this minion is doing now"),
        ("logs", "L", Action::Logs, EVERYWHERE, "the master's log and this minion's, around this job"),
        ("compare", "", Action::Compare, EVERYWHERE, "two marked minions side by side"),
        ("raw", "w", Action::Raw, EVERYWHERE, "the detail of this row, full screen"),
    ]),
    (SHORTCUTS, &[]),
    (QUESTIONS, &[]),
    ("Choosing minions", &[
        ("filter", "/", Action::Filter, EVERYWHERE, "search or filter, or in Fleet target; ! negates"),
        ("fuzzy", "~ ctrl-f", Action::Fuzzy, FLEET, "find minions by a few letters of their id"),
        ("mark", "space", Action::Mark, MINIONS, "mark this row or group"),
        ("mark-all", "*", Action::MarkAll, MINIONS, "mark all that is shown"),
        ("unmark", "u", Action::Unmark, MINIONS, "unmark all"),
        ("show-in-fleet", "f", Action::ShowInFleet, EVERYWHERE & !FLEET, "show these minions in Fleet"),
        ("histogram GRAIN", "b", Action::Histogram, FLEET, "count the minions shown by a grain"),
        ("column GRAIN", "+", Action::Column, FLEET, "add a grain as a column, or remove it"),
        ("sort", "s", Action::Sort, FLEET, "sort by the next column"),
        ("reverse", "S", Action::Reverse, FLEET, "reverse the order"),
        ("grains", "", Action::Grains, EVERYWHERE, "ask the minions in Fleet for their grains"),
    ]),
    ("Views of a run", &[
        ("view-steps", "e", Action::View(Grouping::Step), RESULTS, "Steps: those of an orchestration"),
        ("view-minions", "m", Action::View(Grouping::Minion), RESULTS, "Minions: each minion, worst first"),
        ("view-groups", "d", Action::View(Grouping::Changes), RESULTS, "Groups: minions with the same diffs or answers"),
        ("view-states", "s", Action::View(Grouping::State), RESULTS, "States: each state across the minions"),
        ("view-outcomes", "c", Action::View(Grouping::Outcome), RESULTS, "Outcomes: minions by how they ended"),
        ("view-matrix", "x", Action::View(Grouping::Matrix), RESULTS, "Matrix: the states in which groups differ"),
        ("view-map", "M", Action::View(Grouping::Map), RESULTS, "Map: a block for each minion"),
        ("view-slowest", "t", Action::View(Grouping::Slowest), RESULTS, "Slowest: states by the time they took"),
        ("group", "b", Action::Group(1), RUN, "the next view of the run"),
        ("previous-view", "B", Action::Group(-1), RUN, "the view before"),
        ("map-grain GRAIN", "+", Action::MapGrain, RUN, "group the map by another grain"),
        ("older-run", "[", Action::OlderRun, RESULTS, "the run before this one"),
        ("newer-run", "]", Action::NewerRun, RESULTS, "the run after this one"),
        ("job JID", "", Action::Job, EVERYWHERE, "open a job by its id"),
    ]),
    ("Plans and branches", &[
        ("save-plan FILE", "", Action::SavePlan, EVERYWHERE, "save the preview on screen as a plan"),
        ("apply-plan FILE", "", Action::ApplyPlan, EVERYWHERE, "preview a saved plan again, and offer to apply it if it holds"),
        ("allow-unchecked", "", Action::AllowUnchecked, EVERYWHERE, "apply the plan on screen, although some inputs could not be compared"),
        ("impact BRANCH [SLS…] [KEY=VALUE…]", "", Action::Impact, EVERYWHERE, "what merging a branch does to the minions in Fleet; against=ENV replaces base"),
        ("undo [JID] [--remove-created]", "", Action::Undo, EVERYWHERE, "take back the run on screen, once the tree is reverted; it previews first"),
        ("review", "", Action::Review, EVERYWHERE, "the last impact or undo, or how a plan is stale"),
    ]),
    ("Keeping and sharing", &[
        ("copy", "y", Action::Copy, EVERYWHERE, "copy the report or this row, also over SSH"),
        ("save [FILE]", "ctrl-s", Action::Save, RESULTS, "export the report as .md, .csv or .json"),
        ("target NAME", "", Action::Target, EVERYWHERE, "use a saved target"),
        ("save-target NAME", "", Action::SaveTarget, EVERYWHERE, "save the Fleet filter in the config"),
        ("load NAME", "", Action::Load, EVERYWHERE, "use a saved run: its target, states and waves"),
        ("save-run NAME", "", Action::SaveRun, EVERYWHERE, "save the Fleet filter and the last states, with their waves and health check"),
        ("record FILE|stop", "", Action::Record, EVERYWHERE, "record events, masked, for `saltdeck open`"),
    ]),
    ("Screens", &[
        ("overview", "0", Action::Show(OVERVIEW), EVERYWHERE, "what is failing now, across all jobs"),
        ("fleet", "1", Action::Show(FLEET), EVERYWHERE, "every minion, and the target"),
        ("run", "2", Action::Show(RUN), EVERYWHERE, "the results of one run"),
        ("triage", "3", Action::Show(TRIAGE), EVERYWHERE, "the causes of that run's failures"),
        ("events", "4", Action::Show(EVENTS), EVERYWHERE, "the live event bus"),
        ("jobs", "5", Action::Show(JOBS), EVERYWHERE, "the job cache"),
        ("history", "6", Action::Show(HISTORY), EVERYWHERE, "what changed or failed, and who did it"),
        ("checkup", "7", Action::Checkup, EVERYWHERE, "Doctor's last result, and the way to run it"),
    ]),
    ("The console", &[
        ("refresh", "ctrl-r", Action::Refresh, FLEET | JOBS | PAGE | OVERVIEW | HISTORY, "reload; in Fleet, ping the minions shown"),
        ("reveal", "R", Action::Reveal, EVERYWHERE, "reveal or mask secrets on screen"),
        ("freeze", "z", Action::Freeze, EVENTS, "freeze or thaw the list of events"),
        ("ctx PROFILE", "", Action::SwitchMaster, EVERYWHERE, "switch to another master"),
        ("theme NAME", "", Action::Theme, EVERYWHERE, "switch the theme"),
        ("mouse on|off", "", Action::Mouse, EVERYWHERE, "with the mouse off, the terminal selects text"),
        ("command", ":", Action::Palette, EVERYWHERE, "find any action by its name or by what it does"),
        ("help", "?", Action::Help, EVERYWHERE, "every key and command of this screen"),
        ("suspend", "ctrl-z", Action::Suspend, EVERYWHERE, "suspend to the shell"),
        ("quit", "q", Action::Quit, EVERYWHERE, "quit, as :q does; jobs go on"),
    ]),
    ("Recordings", &[
        ("pause", "P", Action::Pause, EVERYWHERE, "pause or play"),
        ("rewind", ",", Action::Seek(-10), EVERYWHERE, "ten seconds back"),
        ("forward", ".", Action::Seek(10), EVERYWHERE, "ten seconds on"),
        ("slower", "<", Action::Speed(-1), EVERYWHERE, "half the speed"),
        ("faster", ">", Action::Speed(1), EVERYWHERE, "twice the speed"),
    ]),
    ("Moving about", &[
        ("open", "enter", Action::Open, EVERYWHERE, "fold, unfold or open this row"),
        ("back", "esc", Action::Back, EVERYWHERE, "clear the filter, or go back"),
        ("next-failure", "n", Action::Go(Move::NextFailure), EVERYWHERE, "to the next failure"),
        ("previous-failure", "N", Action::Go(Move::PreviousFailure), EVERYWHERE, "to the failure before"),
        ("down", "j down", Action::Go(Move::By(1)), EVERYWHERE, "down"),
        ("up", "k up", Action::Go(Move::By(-1)), EVERYWHERE, "up"),
        ("page-down", "pgdn ctrl-d", Action::Go(Move::Pages(1)), EVERYWHERE, "a page down"),
        ("page-up", "pgup ctrl-u", Action::Go(Move::Pages(-1)), EVERYWHERE, "a page up"),
        ("top", "g home", Action::Go(Move::Top), EVERYWHERE, "to the top"),
        ("bottom", "G end", Action::Go(Move::Bottom), EVERYWHERE, "to the bottom; in Events, follow"),
        ("fold", "h left", Action::Go(Move::Fold), TREES, "fold, or go to the parent; in Map and Matrix, left"),
        ("unfold", "l right", Action::Go(Move::Unfold), TREES, "unfold; in Map and Matrix, right"),
        ("fold-all", "C", Action::Go(Move::All(false)), TREES, "collapse all"),
        ("unfold-all", "E", Action::Go(Move::All(true)), TREES, "expand all"),
        ("other-pane", "tab", Action::OtherPane, EVERYWHERE, "scroll the detail pane, or the list again"),
    ]),
];
