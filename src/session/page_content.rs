//! The answer to each page request, as data. `inspect` gathers it, and the console lays it out.

use std::collections::BTreeMap;

use super::why_questions::{PillarQuestion, StateQuestion, TracedFault};
use crate::engine::activity::MinionActivity;
use crate::engine::checks::{Diagnosis, Gathered, LoggedError, Reactor};
use crate::engine::logs::LogsAround;
use crate::engine::silence::SilenceReport;
use crate::salt::{Data, MinionId};
use crate::tree::{PillarExplanation, StateExplanation, TreeError};

#[derive(Debug)]
pub enum PageContent {
    Doctor(Diagnosis),
    Silence(Box<SilenceReport>),
    Activity(Box<MinionActivity>),
    Logs(Box<LogsAround>),
    Keys(KeyListing),
    Reactors { reactors: Vec<Reactor>, log_errors: Gathered<Vec<LoggedError>> },
    Files(FileServerOverview),
    Environment(EnvironmentFiles),
    File(ServedFile),
    MissingSource(SourceSearch),
    Versions(FleetVersions),
    Minion(MinionSettings),
    Pillar(MinionPillar),
    Top(TopFileMatches),
    Actions(Vec<MinionId>),
    Sls(SlsDetails),
    PillarOrigin(PillarQuestion, Result<PillarExplanation, TreeError>),
    StateOrigin(StateQuestion, Box<Result<StateExplanation, TreeError>>),
    Fault(Box<TracedFault>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyFolder {
    Pending,
    Denied,
    Rejected,
    Accepted,
}

impl KeyFolder {
    /// The folder under `pki_dir`, which is also what the wheel calls this state.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "minions_pre",
            Self::Denied => "minions_denied",
            Self::Rejected => "minions_rejected",
            Self::Accepted => "minions",
        }
    }
}

#[derive(Debug)]
pub struct KeyListing {
    /// The ids in each folder that has any, each with its fingerprint if that is known.
    pub folders: BTreeMap<KeyFolder, BTreeMap<MinionId, Option<String>>>,
    /// Whether the master gave the fingerprints.
    pub fingerprints: Gathered<()>,
}

#[derive(Debug)]
pub struct FileServerOverview {
    /// In the order that the master tries them.
    pub backends: Vec<String>,
    /// Each environment with the backends that serve it.
    pub environments: BTreeMap<String, Vec<String>>,
}

#[derive(Debug)]
pub struct EnvironmentFiles {
    pub saltenv: String,
    pub backends: Vec<String>,
    /// Each path with the first backend that has it.
    pub files: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct ServedFile {
    pub path: String,
    pub saltenv: String,
    pub text: String,
    /// The file's name as an SLS, if it is one.
    pub sls: Option<String>,
    /// The minions to offer for rendering it.
    pub renderers: Vec<MinionId>,
}

/// Where a `salt://` file that a state could not find might be.
#[derive(Debug)]
pub struct SourceSearch {
    pub path: String,
    pub saltenv: String,
    pub verdict: SourceVerdict,
    /// The other environments that have the path.
    pub elsewhere: Vec<String>,
    /// The environments that were not searched, because there are too many.
    pub unsearched: Vec<String>,
    /// Similar paths in `saltenv`, the nearest first.
    pub similar: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceVerdict {
    FileExists,
    FolderExists,
    InAnotherEnvironment,
    SimilarNames,
    Nowhere,
}

#[derive(Debug)]
pub struct FleetVersions {
    pub master: Gathered<String>,
    /// The newest comes first.
    pub groups: Vec<SaltVersionGroup>,
    /// The minions whose cached grains name no version.
    pub unknown: Vec<MinionId>,
}

#[derive(Debug)]
pub struct SaltVersionGroup {
    pub version: String,
    /// How this version compares with the master's, if that is known.
    pub against_master: Option<std::cmp::Ordering>,
    pub by_python: BTreeMap<Option<String>, Vec<MinionId>>,
}

#[derive(Debug)]
pub struct MinionSettings {
    pub id: MinionId,
    /// `None` if the minion does not answer a ping.
    pub switches: Option<Box<MinionSwitches>>,
    pub mine: Gathered<MineContents>,
}

/// What can be disabled on a minion.
#[derive(Debug)]
pub struct MinionSwitches {
    pub schedule: Gathered<Data>,
    pub beacons: Gathered<Data>,
    pub disabled_states: Gathered<Vec<String>>,
}

#[derive(Debug)]
pub struct MineContents {
    /// What the master holds.
    pub data: Data,
    /// The functions that are configured but have no data.
    pub lacking: Vec<String>,
}

#[derive(Debug)]
pub struct MinionPillar {
    pub id: MinionId,
    pub values: Data,
    pub copy: PillarCopy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PillarCopy {
    MasterCache,
    HeldByMinion,
}

#[derive(Debug)]
pub struct TopFileMatches {
    pub minion: MinionId,
    pub environments: Vec<TopEnvironment>,
}

#[derive(Debug)]
pub struct TopEnvironment {
    pub saltenv: String,
    /// The environment whose `top.sls` has the entries.
    pub top_saltenv: String,
    /// False if the top file is a template or cannot be read, so that no target is known.
    pub has_entries: bool,
    /// Each SLS with the targets of the entries that give it to the minion.
    pub states: Vec<(String, Vec<String>)>,
}

#[derive(Debug)]
pub struct SlsDetails {
    pub name: String,
    pub saltenv: String,
    /// The file's path and its text.
    pub source: Gathered<(String, String)>,
    pub rendering: SlsRendering,
}

#[derive(Debug)]
pub enum SlsRendering {
    /// No minion was named. These could render it.
    Offered(Vec<MinionId>),
    For(MinionId, Gathered<RenderedStates>),
}

#[derive(Debug)]
pub struct RenderedStates {
    /// The list that `state.show_low_sls` returns.
    pub states: Data,
    /// For each of the states, what it waits for.
    pub requisites: Vec<Vec<StateRequisite>>,
}

#[derive(Debug, Clone)]
pub struct StateRequisite {
    /// Salt's keyword, such as `require` or `watch_any`.
    pub keyword: String,
    pub target: RequisiteTarget,
}

#[derive(Debug, Clone)]
pub enum RequisiteTarget {
    /// The state at this place in the list.
    State(usize),
    Unmatched {
        module: String,
        name: String,
    },
}
