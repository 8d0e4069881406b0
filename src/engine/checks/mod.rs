//! Named checks of a master and its fleet: rules over [`Evidence`] that the session has gathered.

mod evidence;
mod keys;
mod mine;
mod minions;
mod past;
mod reactors;
mod report;
mod switches;

use std::time::Duration;

pub use evidence::{Evidence, Gathered, KeyEvidence, Question, Replies, good_value};
pub use keys::AuthAttempts;
pub use mine::pillar_errors;
pub use minions::{is_newer, python_version, version_order};
pub use past::{Past, Sighting};
pub use reactors::{Reactor, ReactorFile, ReactorWatch, Standing, log_errors, salt_url};
pub use report::{Check, Finding, Report, Unchecked};
pub use switches::is_off;

use crate::salt::MinionId;

/// A page that must be fetched from the master or its minions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PageRequest {
    /// With no minions, the whole fleet.
    Doctor(Vec<MinionId>),
    Keys,
    Reactors,
    Files,
    /// The files of one environment.
    Environment(String),
    File {
        path: String,
        saltenv: String,
    },
    Versions,
    /// A minion's mine, schedule and beacons, what can be refreshed or frozen on it, and the way to the next two.
    Minion(MinionId),
    Pillar(MinionId),
    /// The states that the top file gives a minion, and by which entries.
    Top(MinionId),
    /// What can be refreshed, synced or frozen on these minions at once.
    Actions(Vec<MinionId>),
    /// The source of an SLS, rendered for `minion` if there is one.
    Sls {
        name: String,
        saltenv: String,
        minion: Option<MinionId>,
    },
    /// A `salt://` file that was not found.
    MissingSource {
        url: String,
        saltenv: String,
    },
}

/// The `doctor:` section of the config.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Thresholds {
    pub stale_highstate: Duration,
    pub long_running_job: Duration,
    pub clock_skew: Duration,
    /// How long a reactor's miss in the master's log stays a finding once its file is back.
    pub reactor_log: Duration,
    /// This many authentications by one minion within [`AuthAttempts::WINDOW`] are a loop.
    pub auth_attempts: usize,
    /// Render each pillar afresh, which makes the master rewrite its cached copy.
    pub render_pillar: bool,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            stale_highstate: Duration::from_hours(24),
            long_running_job: Duration::from_mins(30),
            clock_skew: Duration::from_secs(30),
            reactor_log: Duration::from_hours(1),
            auth_attempts: 5,
            render_pillar: false,
        }
    }
}

pub fn diagnose(evidence: &Evidence) -> Report {
    let rules = [
        reactors::missing_files,
        mine::interval,
        mine::empty,
        mine::pillar,
        minions::versions,
        past::modules,
        keys::pending,
        keys::denied,
        minions::silent,
        minions::clocks,
        minions::long_jobs,
        past::highstates,
        switches::left_disabled,
    ];
    let mut draft = report::Draft::default();
    rules.iter().for_each(|rule| rule(evidence, &mut draft));
    draft.finish()
}

/// A length of time in its largest whole unit, such as `90s`, `45m`, `26h` or `3d`.
pub fn span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The start of what a minion or a master said, fit for one line.
pub fn excerpt(said: &str) -> String {
    let line: String = said.trim().lines().next().unwrap_or_default().chars().take(200).collect();
    crate::salt::text::clean_line(&line).into_owned()
}
