//! What the operator can do, and the screens to do it on.

use crate::tui::grouping::Grouping;
use crate::tui::tree::Move;

/// A set of screens, as bits.
pub type KeyScope = u8;
pub const FLEET: KeyScope = 1;
pub const RUN: KeyScope = 2;
pub const TRIAGE: KeyScope = 4;
pub const EVENTS: KeyScope = 8;
pub const JOBS: KeyScope = 16;
pub const PAGE: KeyScope = 32;
pub const OVERVIEW: KeyScope = 64;
pub const HISTORY: KeyScope = 128;
pub const RESULTS: KeyScope = RUN | TRIAGE;
pub const EVERYWHERE: KeyScope = KeyScope::MAX;

/// The screens that have a tab, in order.
pub const SCREENS: [(KeyScope, &str); 7] = [
    (FLEET, "Fleet"),
    (RUN, "Run"),
    (TRIAGE, "Triage"),
    (EVENTS, "Events"),
    (JOBS, "Jobs"),
    (HISTORY, "History"),
    (OVERVIEW, "Overview"),
];

pub fn screen_name(screen: KeyScope) -> &'static str {
    SCREENS.iter().find(|(scope, _)| *scope == screen).map_or("pages", |(_, name)| name)
}

/// The table says what each one does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Action {
    Preview, Apply, Retry, Queue, Function, Hold, Abort, Stop, Resume, Upkeep, Orchestrate, Runner,
    Source, Commit, Origin, ShowHistory, WhySilent, AllSilent, Doing, Logs, Compare, Grains, Mute, Unmute,
    Filter, Fuzzy, Mark, MarkAll, Unmark, ShowInFleet, Histogram, Column, Sort, Reverse,
    SavePlan, ApplyPlan, AllowUnchecked, Impact, Review, Undo,
    MapGrain, OlderRun, NewerRun, Job, Checkup,
    Copy, Save, Target, SaveTarget, Load, SaveRun, Record,
    Open, Back, OtherPane, Raw, Reveal, Refresh, Freeze, Pause,
    Palette, Help, SwitchMaster, Theme, Mouse, Suspend, Quit,
    Show(KeyScope),
    Go(Move),
    View(Grouping),
    /// To the view this many tabs further on.
    Group(i8),
    Seek(i8),
    Speed(i8),
    /// The row of this name in the table of questions.
    Ask(&'static str),
    /// The shortcut at this place in the config.
    Shortcut(usize),
}

impl Action {
    pub fn changes_fleet(self) -> bool {
        matches!(self, Self::Apply | Self::Retry | Self::Stop | Self::Hold | Self::Abort)
    }

    /// It can send a job or undo something with no question, so the palette never runs it on a guess.
    pub fn acts_unasked(self) -> bool {
        matches!(self, Self::Preview | Self::Hold | Self::Unmute | Self::Shortcut(_) | Self::Suspend | Self::Quit)
    }

    /// Its key is followed by typing. If the key did nothing on some screen, that typing would be taken for more keys.
    pub fn works_anywhere(self) -> bool {
        matches!(self, Self::Preview | Self::Apply | Self::Function)
    }

    /// It acts on the row under the cursor, and so works on a page that was opened from that row too.
    #[rustfmt::skip]
    pub fn is_about_row(self) -> bool {
        use Action::*;
        matches!(self, Preview | Apply | Retry | Queue | Function | Hold | Abort | Stop | Source | Commit | Origin
            | ShowHistory | WhySilent | Doing | Logs | Compare | Mute | Unmute | ShowInFleet | Shortcut(_))
    }
}
