//! What changed or failed, as JSON and as a document.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use crate::document::words::{counted, folded};
use crate::document::{Document, Node, Role};
use crate::export::onsets::{self, GapReport, when};
use crate::export::suspects::{self, SuspectReport};
use crate::history::{EntryList, HistoryEntry, MASTER};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;
use crate::salt::{Jid, MinionId};
use crate::tree::{Confidence, Origin, Revision, Suspect, Uncompared};

const ID_COLUMNS: usize = 40;
const MOST_DIFF_LINES: usize = 20;

#[derive(Serialize)]
struct EntriesReport<'a> {
    entries: Vec<EntryReport<'a>>,
    /// Older entries match too.
    more: bool,
    gaps: Vec<GapReport>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
}

#[derive(Serialize)]
struct EntryReport<'a> {
    time: Timestamp,
    minion: &'a str,
    jid: &'a Jid,
    user: Option<&'a str>,
    function: &'a str,
    state: Option<&'a str>,
    name: &'a str,
    outcome: &'static str,
    diff: Option<String>,
    commit: Option<&'a str>,
    origin: &'static str,
    changed_by: Option<SuspectReport<'a>>,
    /// Why the origin of a state's change is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin_note: Option<String>,
    state_function: Option<&'a str>,
    sls: Option<&'a str>,
    comment: Option<&'a str>,
}

fn minion_name(minion: &MinionId) -> &str {
    if &**minion == MASTER { "(master)" } else { minion }
}

fn origin_name(origin: &Origin) -> &'static str {
    match origin {
        Origin::Intended(_) => "intended",
        Origin::Corrective => "corrective",
        Origin::Unknown(_) => "unknown",
    }
}

fn changed_by(origin: &Origin) -> Option<&Suspect> {
    if let Origin::Intended(suspect) = origin { Some(suspect) } else { None }
}

fn doubt(origin: &Origin) -> Option<&Uncompared> {
    match origin {
        Origin::Unknown(why) if *why != Uncompared::NoChange => Some(why),
        _ => None,
    }
}

/// Such as `4be1c07`, `pillar app:port` or `corrective`. It is empty for what is no change by a state.
fn origin_label(origin: &Origin) -> String {
    match origin {
        Origin::Intended(suspect) if suspect.confidence == Confidence::Possible => suspects::label(suspect) + "?",
        Origin::Intended(suspect) => suspects::label(suspect),
        Origin::Unknown(Uncompared::NoChange) => String::new(),
        origin => origin_name(origin).to_owned(),
    }
}

/// Equal for entries that came about in the same way. Where that is not known, the tree must at least have been the same.
fn reason(entry: &HistoryEntry) -> (String, Option<&str>) {
    let is_unknown = matches!(*entry.origin, Origin::Unknown(_)) && !entry.outcome.kind.is_failure();
    (origin_label(&entry.origin), if is_unknown { entry.commit.as_deref() } else { None })
}

pub fn json<'a>(
    list: &'a EntryList,
    gaps: &[std::ops::Range<Timestamp>],
    notes: &'a [String],
    masker: &Masker,
) -> impl Serialize + use<'a> {
    let given = |text: &'a str| Some(text).filter(|text| !text.is_empty());
    let report = |entry: &'a HistoryEntry| EntryReport {
        time: entry.time,
        minion: minion_name(&entry.minion),
        jid: &entry.jid,
        user: given(&entry.request.user),
        function: &entry.request.function,
        state: given(&entry.state.id),
        name: &entry.state.name,
        outcome: entry.outcome.kind.name(),
        diff: entry.diff(),
        commit: entry.commit.as_deref(),
        origin: origin_name(&entry.origin),
        changed_by: changed_by(&entry.origin).map(|suspect| SuspectReport::new(suspect, masker)),
        origin_note: doubt(&entry.origin).map(|why| masker.text(&why.to_string()).into_owned()),
        state_function: if entry.state.id.is_empty() { None } else { given(&entry.state.function) },
        sls: given(&entry.state.sls),
        comment: given(&entry.outcome.comment),
    };
    EntriesReport {
        entries: list.entries.iter().map(report).collect(),
        more: list.has_more,
        gaps: onsets::gap_reports(gaps),
        notes,
    }
}

/// Entries on any minions and in any runs. It shows only what is true of all its minions.
#[derive(Debug, Clone)]
pub struct EntryGroup<'a> {
    pub newest: &'a HistoryEntry,
    pub oldest: &'a HistoryEntry,
    /// Sorted.
    pub minions: Vec<MinionId>,
    pub count: usize,
    /// The commit at which each of its minions first had it, where that is one commit.
    pub commit: Option<&'a str>,
    pub is_one_job: bool,
    /// Every entry has the same comment and changes, and the same name.
    is_one_outcome: bool,
    is_one_name: bool,
}

impl<'a> EntryGroup<'a> {
    /// `entries` are newest first.
    fn of(entries: &[&'a HistoryEntry]) -> Option<Self> {
        let newest = *entries.first()?;
        let oldest = *entries.last()?;
        let first_commits: BTreeMap<_, _> = entries.iter().map(|it| (minion_name(&it.minion), &it.commit)).collect();
        let is_one_commit = first_commits.values().all(|commit| **commit == oldest.commit);
        Some(Self {
            newest,
            oldest,
            minions: first_commits.keys().map(MinionId::new).collect(),
            count: entries.len(),
            commit: if is_one_commit { oldest.commit.as_deref() } else { None },
            is_one_job: entries.iter().all(|entry| entry.jid == newest.jid),
            is_one_outcome: entries.iter().all(|entry| entry.outcome_row == newest.outcome_row),
            is_one_name: entries.iter().all(|entry| entry.state.name == newest.state.name),
        })
    }
}

/// Newest first: entries that say the same. One joins a group only if nothing else happened to its state on its minion
/// in between.
pub fn groups(entries: &[HistoryEntry]) -> Vec<EntryGroup<'_>> {
    let mut groups: Vec<Vec<&HistoryEntry>> = Vec::new();
    let mut places = HashMap::default();
    let mut latest = HashMap::default();
    for entry in entries {
        let kind = (entry.outcome_row, &entry.request.user, &entry.request.function, reason(entry));
        let site = (&entry.minion, entry.outcome.state);
        let place = places.get(&kind).copied().filter(|place| latest.get(&site).is_none_or(|last| last <= place));
        let place = place.unwrap_or(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        places.insert(kind, place);
        latest.insert(site, place);
        groups[place].push(entry);
    }
    groups.iter().filter_map(|entries| EntryGroup::of(entries)).collect()
}

/// Newest first: one group for each state or command that changed something for one reason, whatever each diff was.
pub fn changes_by_state(entries: &[HistoryEntry]) -> Vec<EntryGroup<'_>> {
    let mut groups: Vec<Vec<&HistoryEntry>> = Vec::new();
    let mut places = HashMap::default();
    for entry in entries.iter().filter(|entry| !entry.outcome.kind.is_failure()) {
        let HistoryEntry { state, request, .. } = entry;
        let name = if state.id.is_empty() { &state.name } else { &state.id };
        let kind = (name, &state.function, &request.user, reason(entry), entry.outcome.kind.name());
        let place = *places.entry(kind).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(entry);
    }
    groups.iter().filter_map(|entries| EntryGroup::of(entries)).collect()
}

impl EntryGroup<'_> {
    /// Such as `file.managed /etc/app.conf (app-config)`.
    pub fn what(&self) -> String {
        let state = &self.newest.state;
        match [&state.function, &state.name, &state.id].map(String::as_str) {
            ["", "", id] => id.to_owned(),
            [_, name, _] if state.is_whole_run() => format!("{name}, before any state ran"),
            [_, name, _] if state.is_health_check() => format!("the health check after {name}"),
            [function, _, id] if !self.is_one_name => format!("{function} ({id})"),
            [function, name, id] if id.is_empty() || id == name => format!("{function} {name}"),
            [function, name, id] => format!("{function} {name} ({id})"),
        }
    }

    /// The same for all its entries.
    pub fn origin_label(&self) -> String {
        origin_label(&self.newest.origin)
    }

    pub fn is_corrective(&self) -> bool {
        *self.newest.origin == Origin::Corrective
    }

    /// The commit that brought the change.
    pub fn revision(&self) -> Option<Revision> {
        changed_by(&self.newest.origin)?.in_tree().map(|change| change.revision.clone())
    }

    /// A sentence, for a change by a state.
    pub fn origin(&self, now: Timestamp) -> Option<(Role, String)> {
        Some(match &*self.newest.origin {
            Origin::Intended(suspect) => {
                let by = if suspect.confidence == Confidence::Likely { "by" } else { "possibly by" };
                (Role::Running, format!("intended, {by} {}: {}", suspects::name(suspect, now), suspects::why(suspect)))
            }
            Origin::Corrective => (
                Role::Warning,
                "corrective: the state's inputs were the same, so the machine had been changed".to_owned(),
            ),
            unknown => (Role::Muted, format!("origin unknown: {}", doubt(unknown)?)),
        })
    }

    pub fn repeats(&self, now: Timestamp) -> Option<String> {
        let since = when(self.oldest.time, now);
        (self.count > self.minions.len()).then(|| format!("{} since {since}", counted(self.count, "time")))
    }

    /// Why it failed, and what it changed.
    pub fn detail(&self) -> Vec<String> {
        if !self.is_one_outcome {
            return vec!["The changes were not all the same. History lists each.".to_owned()];
        }
        let HistoryEntry { outcome, .. } = self.newest;
        let diff = self.newest.diff().unwrap_or_default();
        let comment = if outcome.kind.is_failure() || diff.is_empty() { outcome.comment.as_str() } else { "" };
        let is_heading = |line: &&str| ["---", "+++"].contains(&line.trim_end());
        comment.lines().chain(diff.lines().filter(|line| !is_heading(line))).map(str::to_owned).collect()
    }
}

pub fn document(list: &EntryList, now: Timestamp) -> Document {
    let mut nodes = Vec::new();
    for group in groups(&list.entries) {
        let HistoryEntry { request, jid, time, outcome, .. } = group.newest;
        let time = time.strftime("%Y-%m-%d %H:%M:%S UTC");
        let minions = folded(&group.minions, ID_COLUMNS);
        let heading = Node::plain(format!("{time}  {minions}  {}  {}", outcome.kind.name(), group.what()));

        let user = if request.user.is_empty() { String::new() } else { format!(" by {}", request.user) };
        let last = if group.is_one_job { "" } else { "last " };
        let repeats = group.repeats(now).map(|repeats| format!(", {repeats}")).unwrap_or_default();
        let job = format!("{}{user}, {last}job {jid}{repeats}", request.function);
        let mut lines = vec![Node::muted(clean_line(&job))];
        lines.extend(group.origin(now).map(|(role, sentence)| Node::new(clean_line(&sentence), role)));

        let mut detail = group.detail();
        let more = detail.split_off(detail.len().min(MOST_DIFF_LINES)).len();
        if more > 0 {
            detail.push(format!("{} more in --json", counted(more, "line")));
        }
        if !detail.is_empty() {
            lines.push(Node::verbatim(detail.join("\n"), Role::Text));
        }
        nodes.push(heading.about(group.minions.clone()).unfolded(lines));
    }
    Document::new("History", "", nodes)
}
