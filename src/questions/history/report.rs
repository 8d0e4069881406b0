//! What changed or failed, as JSON and as a document.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use crate::document::words::{counted, folded};
use crate::document::{Document, Node, Role};
use crate::export::onsets::{self, GapReport, short, when};
use crate::history::{EntryList, HistoryEntry, MASTER};
use crate::salt::text::clean_line;
use crate::salt::{Jid, MinionId};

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
    state_function: Option<&'a str>,
    sls: Option<&'a str>,
    comment: Option<&'a str>,
}

fn minion_name(minion: &MinionId) -> &str {
    if &**minion == MASTER { "(master)" } else { minion }
}

pub fn json<'a>(
    list: &'a EntryList,
    gaps: &[std::ops::Range<Timestamp>],
    notes: &'a [String],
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
        state_function: given(&entry.state.function).filter(|_| !entry.state.id.is_empty()),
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
        let (newest, oldest) = (*entries.first()?, *entries.last()?);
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
/// in between. A failure goes on over many commits, and a change belongs to one.
pub fn groups(entries: &[HistoryEntry]) -> Vec<EntryGroup<'_>> {
    let mut groups: Vec<Vec<&HistoryEntry>> = Vec::new();
    let (mut places, mut latest) = (HashMap::default(), HashMap::default());
    for entry in entries {
        let commit = if entry.outcome.kind.is_failure() { None } else { entry.commit.as_ref() };
        let kind = (entry.outcome_row, &entry.request.user, &entry.request.function, commit);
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

/// Newest first: one group for each state or command that changed something at one commit, whatever each diff was.
pub fn changes_by_state(entries: &[HistoryEntry]) -> Vec<EntryGroup<'_>> {
    let mut groups: Vec<Vec<&HistoryEntry>> = Vec::new();
    let mut places = HashMap::default();
    for entry in entries.iter().filter(|entry| !entry.outcome.kind.is_failure()) {
        let HistoryEntry { state, request, .. } = entry;
        let name = if state.id.is_empty() { &state.name } else { &state.id };
        let kind = (name, &state.function, &request.user, &entry.commit, entry.outcome.kind.name());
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

    /// Who did it, and at which commit it first happened.
    pub fn origin(&self) -> String {
        let commit = self.commit.map(short).unwrap_or_default();
        format!("{} {commit}", self.newest.request.user).trim().to_owned()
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
        let (time, minions) = (time.strftime("%Y-%m-%d %H:%M:%S UTC"), folded(&group.minions, ID_COLUMNS));
        let heading = Node::plain(format!("{time}  {minions}  {}  {}", outcome.kind.name(), group.what()));

        let user = if request.user.is_empty() { String::new() } else { format!(" by {}", request.user) };
        let last = if group.is_one_job { "" } else { "last " };
        let repeats = group.repeats(now).map(|repeats| format!(", {repeats}")).unwrap_or_default();
        let commit = group.commit.map(|hash| format!(", commit {}", short(hash))).unwrap_or_default();
        let origin = format!("{}{user}, {last}job {jid}{repeats}{commit}", request.function);
        let mut lines = vec![Node::muted(clean_line(&origin))];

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
