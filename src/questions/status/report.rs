//! The fleet as it stands, as JSON in the shape of a run's report, and as a document.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::document::words::{counted, folded};
use crate::document::{Document, Node, Role};
use crate::engine::results::{Cause, CountedSet};
use crate::engine::triage::{Clues, SharedGrain};
use crate::export::cause::CauseLayout;
use crate::export::mutes::{self, MuteReport};
use crate::export::onsets::{self, GapReport, OnsetReport, gap_notes, when};
use crate::history::{
    FleetStatus, HEALTH_CHECK, MinionCondition, MinionVerdict, Staleness, StateTrend, Trend, UnreadReason, WHOLE_RUN,
    cause_id,
};
use crate::salt::MinionId;
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

const ID_COLUMNS: usize = 160;
const UNREAD_COLUMNS: usize = 24;
const MOST_CAUSES: usize = 50;
const MOST_LINES: usize = 12;

pub fn word(condition: MinionVerdict) -> &'static str {
    match condition {
        MinionVerdict::Failed => "failing",
        MinionVerdict::NoResponse => "silent",
        MinionVerdict::Stale => "stale",
        MinionVerdict::Unknown => "unknown",
        MinionVerdict::Drifting => "drifting",
        MinionVerdict::Ok => "good",
    }
}

/// Why a minion is silent or stale, or may have done more than we know.
pub fn note(minion: &MinionCondition, now: Timestamp) -> Option<String> {
    if let Some(since) = minion.silent_since {
        return Some(format!("no answer since the job of {}", when(since, now)));
    }
    if minion.condition == MinionVerdict::Unknown {
        return Some("the latest jobs of its master are missing".to_owned());
    }
    let Some(staleness) = minion.staleness else { return minion.unread.map(|why| unread(why).to_owned()) };
    Some(match staleness {
        Staleness::NeverRan => "no state run in the history".to_owned(),
        Staleness::RunLost(time) => format!("its state run of {} has not returned", when(time, now)),
        Staleness::RunCutShort(time) => format!("its state run of {} was cut short", when(time, now)),
        Staleness::Replaced(time) => format!("its key or machine changed at {}, after its last run", when(time, now)),
        Staleness::AheadOfClock(time) => format!("its last run is dated {}, ahead of this clock", when(time, now)),
        Staleness::LastRun(time) => format!("no state run since {}", when(time, now)),
        Staleness::LastHighstate(time) => format!("no highstate since {}", when(time, now)),
        Staleness::ScheduleStopped(time) => format!("its schedule last reported {}", when(time, now)),
        Staleness::Unreported(time) => {
            format!("its schedule has return_job off, so what it ran after {} is unknown", when(time, now))
        }
        Staleness::Unseen(time) => format!("what it ran after {} was not seen", when(time, now)),
    })
}

pub fn unread(why: UnreadReason) -> &'static str {
    match why {
        UnreadReason::NoRequest => "the job cache does not say what a later job was",
        UnreadReason::NoReturn => "a later return in the job cache is missing or damaged",
        UnreadReason::RunnerFailed => "the master could not give a later job",
        UnreadReason::Left => "a later job is unread; `saltdeck collect` reads it",
        UnreadReason::NotReturned => "a later state run has not returned yet",
        UnreadReason::Vanished => "later jobs may have come and gone unseen",
        UnreadReason::Unaddressed => {
            "the job cache does not say whom a later state run was for; a ping shows who is up"
        }
    }
}

/// Why the status is not current, for each group of minions, largest first.
pub fn unread_notes(status: &FleetStatus) -> Vec<String> {
    unread_notes_of(status, status.minions.iter().filter(|(_, minion)| minion.unread.is_some()).map(|(id, _)| id))
}

pub fn unread_notes_of<'a>(status: &FleetStatus, minions: impl IntoIterator<Item = &'a MinionId>) -> Vec<String> {
    let reasons = minions.into_iter().filter_map(|id| Some((unread(status.minions.get(id)?.unread?).to_owned(), id)));
    largest_first(reasons).into_iter().map(|(why, ids)| format!("{}: {why}", folded(ids, UNREAD_COLUMNS))).collect()
}

/// `notes`, and then those about the history itself.
fn all_notes(status: &FleetStatus, notes: &[String]) -> Vec<String> {
    let mut absences = Vec::from_iter(status.absent.iter().map(onsets::absence_note));
    absences.retain(|absence| !notes.contains(absence));
    [notes, &absences, &unread_notes(status), &gap_notes(&status.gaps, status.time)].concat()
}

/// The silent or stale minions, by their note, largest group first.
pub fn by_note(status: &FleetStatus, condition: MinionVerdict) -> Vec<(String, Vec<&MinionId>)> {
    let noted = |id| note(&status.minions[id], status.time).map(|note| (note, id));
    largest_first(status.with(condition).filter_map(noted))
}

/// The drifting minions, by the id of each state that would change, largest group first.
pub fn by_drift(status: &FleetStatus) -> Vec<(String, Vec<&MinionId>)> {
    largest_first(status.minions.iter().flat_map(|(id, it)| it.drift.iter().map(move |state| (state.clone(), id))))
}

fn largest_first<'a>(pairs: impl Iterator<Item = (String, &'a MinionId)>) -> Vec<(String, Vec<&'a MinionId>)> {
    let mut groups: BTreeMap<String, Vec<&MinionId>> = BTreeMap::new();
    for (key, id) in pairs {
        groups.entry(key).or_default().push(id);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, minions)| std::cmp::Reverse(minions.len()));
    groups
}

/// The history keeps no grains, so a master is all that a cause's minions can be seen to share.
fn clues(status: &FleetStatus, cause: &Cause) -> Clues {
    if !status.membership.has_members() {
        return Clues::default();
    }
    let passing = status.minions.iter().filter(|(_, minion)| minion.condition.is_good()).map(|(id, _)| id);
    let shared = SharedGrain::of_master(&status.membership, &cause.minions, &Vec::from_iter(passing));
    Clues { in_common: Vec::from_iter(shared), suspect: None }
}

fn counts(status: &FleetStatus) -> Vec<(&'static str, usize)> {
    let tally = status.tally();
    let by_condition = status.verdicts().map(|condition| (word(condition), tally.of(condition)));
    by_condition.chain([("muted", tally.muted)]).collect()
}

pub fn state_ids(ids: &CountedSet) -> Vec<&str> {
    ids.iter().filter(|id| ![WHOLE_RUN, HEALTH_CHECK].contains(id)).collect()
}

#[derive(Serialize)]
struct StatusReport<'a> {
    /// These three are null, as the status comes from many jobs.
    jid: (),
    function: (),
    test: (),
    current: bool,
    /// By the words of the text, with the muted minions under `muted` alone.
    counts: BTreeMap<&'static str, usize>,
    minions: StatusMinions<'a>,
    causes: Vec<StatusCause<'a>>,
    habits: Vec<HabitReport<'a>>,
    failing_by_hour: &'a [Option<usize>],
    seen_since: Option<Timestamp>,
    gaps: Vec<GapReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

/// Each is worded as it is written, since a fleet can have tens of thousands.
struct StatusMinions<'a> {
    status: &'a FleetStatus,
    masker: Masker,
}

impl<'a> Serialize for StatusMinions<'a> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { status, masker } = self;
        let minion = |id: &str, minion: &'a MinionCondition| StatusMinion {
            status: minion.condition,
            masters: status.membership.masters_of(id),
            succeeded: minion.counts.succeeded,
            failed: minion.counts.failed,
            changed: minion.counts.changed,
            changes: &minion.drift,
            last_run: minion.last_run,
            note: note(minion, status.time),
            silent: minion.silent_since.is_some(),
            unhealthy: minion
                .unhealthy
                .as_ref()
                .map(|said| said.replacen("Health check failed", "failed the health check", 1)),
            mute: minion.muted.as_ref().map(|terms| MuteReport::new(terms, masker)),
        };
        serializer.collect_map(status.minions.iter().map(|(id, it)| (id, minion(id, it))))
    }
}

#[derive(Serialize)]
struct StatusMinion<'a> {
    status: MinionVerdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    masters: Option<Vec<&'a str>>,
    succeeded: u32,
    failed: u32,
    changed: u32,
    changes: &'a [String],
    last_run: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    /// It has left a job unanswered, which a failing minion can have too.
    silent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unhealthy: Option<String>,
    #[serde(flatten)]
    mute: Option<MuteReport>,
}

#[derive(Serialize)]
pub struct StatusCause<'a> {
    id: String,
    summary: &'a str,
    evidence: &'a [String],
    related: Vec<String>,
    minions: &'a BTreeSet<MinionId>,
    states: Vec<&'a str>,
    blocked: Vec<&'a str>,
    detail: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<serde_json::Value>,
    #[serde(flatten)]
    onset: Option<OnsetReport<'a>>,
    #[serde(flatten)]
    mute: Option<MuteReport>,
}

impl<'a> StatusCause<'a> {
    pub fn new(cause: &'a Cause, status: &'a FleetStatus, masker: &Masker) -> Self {
        Self {
            id: cause_id(cause),
            summary: &cause.summary,
            evidence: &cause.evidence,
            related: cause.related.iter().map(|other| format!("{:016x}", other.key)).collect(),
            minions: &cause.minions,
            states: state_ids(&cause.states),
            blocked: state_ids(&cause.blocked),
            detail: &cause.detail,
            location: cause.location.as_ref().map(|at| serde_json::json!({"file": at.file, "line": at.line})),
            onset: status.onsets.get(&cause.key).map(|onset| OnsetReport::new(onset, masker)),
            mute: status.mute_of(cause).map(|terms| MuteReport::new(terms, masker)),
        }
    }
}

#[derive(Serialize)]
struct HabitReport<'a> {
    kind: &'static str,
    state: &'a str,
    minions: &'a [MinionId],
    text: String,
}

/// The history holds only masked text. `masker` is for what comes from git.
pub fn json<'a>(status: &'a FleetStatus, notes: &[String], masker: &Masker) -> impl Serialize + use<'a> {
    let habit = |habit: &'a StateTrend| HabitReport {
        kind: match habit.change {
            Trend::Slower { .. } => "slow",
            Trend::AlwaysChanging => "always_changing",
            _ => "flapping",
        },
        state: &habit.state,
        minions: &habit.minions,
        text: habit.to_string(),
    };
    StatusReport {
        jid: (),
        function: (),
        test: (),
        current: status.is_current,
        counts: counts(status).into_iter().collect(),
        minions: StatusMinions { status, masker: masker.clone() },
        causes: status.causes.iter().map(|cause| StatusCause::new(cause, status, masker)).collect(),
        habits: status.habits.iter().map(habit).collect(),
        failing_by_hour: &status.trend,
        seen_since: status.seen_since,
        gaps: onsets::gap_reports(&status.gaps),
        notes: all_notes(status, notes),
    }
}

pub fn document(status: &FleetStatus, notes: &[String], masker: &Masker) -> Document {
    let tally = counts(status).into_iter().filter(|(_, count)| *count > 0);
    let tally = Vec::from_iter(tally.map(|(word, count)| format!("{count} {word}"))).join(", ");
    let doubt = if status.is_current { "" } else { " (not current)" };
    let colon = if tally.is_empty() { "" } else { ": " };
    let summary = format!("{}{colon}{tally}{doubt}", counted(status.minions.len(), "minion"));

    let mut nodes = Vec::new();
    for note in all_notes(status, notes).into_iter().chain(onsets::shared_limits(status.onsets.values())) {
        nodes.push(Node::new(format!("Note: {note}"), Role::Warning));
    }
    for (index, cause) in status.causes.iter().enumerate().take(MOST_CAUSES) {
        let onset = status.onsets.get(&cause.key).map(|onset| (onset, status.time));
        let layout = CauseLayout { cause, clues: Some(&clues(status, cause)), onset, masker };
        let mut section = layout.section(index + 1);
        let mute = status.mute_of(cause).map(|terms| format!(", {}", mutes::note(terms, status.time)));
        let id = format!("Id: {}{}", cause_id(cause), mute.unwrap_or_default());
        let below_the_minions = if layout.evidence().is_some() { 2 } else { 1 };
        section.children.insert(below_the_minions, Node::plain(clean_line(&id)));
        nodes.push(section);
    }
    if status.causes.len() > MOST_CAUSES {
        nodes.push(Node::heading(format!("{} more in --json", counted(status.causes.len() - MOST_CAUSES, "cause"))));
    }
    let listed = |groups: Vec<(String, Vec<&MinionId>)>| -> Vec<String> {
        groups.into_iter().map(|(what, ids)| format!("{}: {what}", folded(ids, ID_COLUMNS))).collect()
    };
    let muted = status.minions.iter().filter_map(|(id, it)| Some((mutes::note(it.muted.as_ref()?, status.time), id)));
    for (heading, items) in [
        ("Silent", listed(by_note(status, MinionVerdict::NoResponse))),
        ("Stale", listed(by_note(status, MinionVerdict::Stale))),
        ("Unknown", listed(by_note(status, MinionVerdict::Unknown))),
        ("Muted", listed(largest_first(muted))),
        ("Would change", listed(by_drift(status))),
        ("Over time", status.habits.iter().map(ToString::to_string).collect()),
    ] {
        let mut lines = Vec::from_iter(items.iter().take(MOST_LINES).map(|item| Node::plain(clean_line(item))));
        if items.len() > MOST_LINES {
            lines.push(Node::muted(format!("{} more in --json", items.len() - MOST_LINES)));
        }
        if !lines.is_empty() {
            nodes.push(Node::heading(heading).unfolded(lines));
        }
    }
    Document::new("Status", summary, nodes)
}
