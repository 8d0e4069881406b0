//! What changed or failed, as JSON and as text.

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use super::onsets::{self, GapReport, short, when};
use crate::document::words::{counted, folded};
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

/// Entries that say the same, on any minions and in any runs.
#[derive(Debug, Clone)]
pub struct EntryGroup<'a> {
    pub newest: &'a HistoryEntry,
    pub oldest: &'a HistoryEntry,
    /// Sorted.
    pub minions: Vec<MinionId>,
    pub count: usize,
}

/// Newest first. An entry joins a group only if nothing else happened to its state on its minion in between.
pub fn groups(entries: &[HistoryEntry]) -> Vec<EntryGroup<'_>> {
    let (mut groups, mut places, mut latest) = (Vec::<EntryGroup>::new(), HashMap::default(), HashMap::default());
    for entry in entries {
        let (kind, site) = ((entry.outcome_row, &entry.request.user), (&entry.minion, entry.outcome.state));
        let place = places.get(&kind).copied().filter(|place| latest.get(&site).is_none_or(|last| last <= place));
        let place = place.unwrap_or_else(|| {
            groups.push(EntryGroup { newest: entry, oldest: entry, minions: Vec::new(), count: 0 });
            groups.len() - 1
        });
        places.insert(kind, place);
        let group = &mut groups[place];
        (group.oldest, group.count) = (entry, group.count + 1);
        if latest.insert(site, place) != Some(place) {
            group.minions.push(MinionId::new(minion_name(&entry.minion)));
        }
    }
    groups.iter_mut().for_each(|group| group.minions.sort_unstable());
    groups
}

/// Newest first: one group for each state or command that changed something, whatever each minion's diff was.
pub fn changes_by_state(entries: &[HistoryEntry]) -> Vec<EntryGroup<'_>> {
    let (mut groups, mut places) = (Vec::<EntryGroup>::new(), HashMap::default());
    for entry in entries.iter().filter(|entry| !entry.outcome.kind.is_failure()) {
        let name = if entry.state.id.is_empty() { &entry.state.name } else { &entry.state.id };
        let place = *places.entry((name, &entry.state.function, &entry.request.user)).or_insert_with(|| {
            groups.push(EntryGroup { newest: entry, oldest: entry, minions: Vec::new(), count: 0 });
            groups.len() - 1
        });
        let group = &mut groups[place];
        (group.oldest, group.count) = (entry, group.count + 1);
        group.minions.push(MinionId::new(minion_name(&entry.minion)));
    }
    for group in &mut groups {
        group.minions.sort_unstable();
        group.minions.dedup();
    }
    groups
}

impl EntryGroup<'_> {
    /// Such as `file.managed /etc/app.conf (app-config)`.
    pub fn what(&self) -> String {
        let state = &self.newest.state;
        match [&state.function, &state.name, &state.id].map(String::as_str) {
            ["", "", id] => id.to_owned(),
            [_, name, _] if state.is_whole_run() => format!("{name}, before any state ran"),
            [function, name, id] if id.is_empty() || id == name => format!("{function} {name}"),
            [function, name, id] => format!("{function} {name} ({id})"),
        }
    }

    /// Who did it, and at which commit it first happened.
    pub fn origin(&self) -> String {
        let commit = self.oldest.commit.as_deref().map(short).unwrap_or_default();
        format!("{} {commit}", self.newest.request.user).trim().to_owned()
    }

    pub fn repeats(&self, now: Timestamp) -> Option<String> {
        let since = when(self.oldest.time, now);
        (self.count > self.minions.len()).then(|| format!("{} since {since}", counted(self.count, "time")))
    }

    /// Why it failed, and what it changed.
    pub fn detail(&self) -> Vec<String> {
        let HistoryEntry { outcome, .. } = self.newest;
        let diff = self.newest.diff().unwrap_or_default();
        let comment = if outcome.kind.is_failure() || diff.is_empty() { outcome.comment.as_str() } else { "" };
        let is_heading = |line: &&str| ["---", "+++"].contains(&line.trim_end());
        comment.lines().chain(diff.lines().filter(|line| !is_heading(line))).map(str::to_owned).collect()
    }
}

pub fn text(list: &EntryList, now: Timestamp) -> String {
    let mut lines = Vec::new();
    for group in groups(&list.entries) {
        let (time, outcome) = (group.newest.time.strftime("%Y-%m-%d %H:%M:%S UTC"), group.newest.outcome.kind.name());
        lines.push(format!("{time}  {}  {outcome}  {}", folded(&group.minions, ID_COLUMNS), group.what()));
        let HistoryEntry { request, jid, .. } = group.newest;
        let user = if request.user.is_empty() { String::new() } else { format!(" by {}", request.user) };
        let commit = group.oldest.commit.as_deref().map(|hash| format!(", commit {}", short(hash))).unwrap_or_default();
        let repeats = group.repeats(now).map(|repeats| format!(", {repeats}")).unwrap_or_default();
        lines.push(format!("  {}{user}, job {jid}{repeats}{commit}", request.function));
        let detail = group.detail();
        lines.extend(detail.iter().take(MOST_DIFF_LINES).map(|line| format!("    {line}")));
        let more = detail.len().saturating_sub(MOST_DIFF_LINES);
        lines.extend((more > 0).then(|| format!("    {} more in --json", counted(more, "line"))));
    }
    lines.iter().map(|line| clean_line(line).trim_end().to_owned() + "\n").collect()
}
