//! History: what changed or failed, newest first, and who did it and why.

use jiff::Timestamp;

use crate::document::words::{counted, folded};
use crate::document::{Link, diff};
use crate::engine::Fleet;
use crate::engine::pace::{BadPace, parse_duration};
use crate::export::onsets::{self, when};
use crate::history::feed::FoundEntries;
use crate::history::{EntryQuery, OutcomeKind};
use crate::questions::history::report::{EntryGroup, groups};
use crate::salt::MinionId;
use crate::salt::secrets::Masker;
use crate::salt::target::Glob;
use crate::tree::Revision;
use crate::tui::canvas::{Line, Para, cut_middle, pad, pad_id};
use crate::tui::keys::{KeyScope, Keymap};
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Tree, revision_of};

const MOST_ENTRIES: usize = 2000;
const FILTER_HELP: &str = "Filter with part of a state's id or name, minion:GLOB and since:2h.";
const ID_COLUMNS: usize = 14;
const ORIGIN_COLUMNS: usize = 24;

/// The row that the screen was opened from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HistorySubject {
    pub minions: Vec<MinionId>,
    pub states: Vec<String>,
    pub came_from: KeyScope,
}

#[derive(Default)]
pub struct HistoryScreen {
    pub filter: String,
    pub subject: Option<HistorySubject>,
    /// The filter and subject that were last asked about, with the query that they made.
    asked: Option<(String, Option<HistorySubject>, Result<EntryQuery, BadPace>)>,
    tree: Tree<HistoryRow>,
}

/// A group of entries, by its oldest, which stays as newer ones join.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HistoryRow(i64, Timestamp);

fn row_of(group: &EntryGroup) -> HistoryRow {
    HistoryRow(group.oldest.outcome_row, group.oldest.time)
}

impl HistoryScreen {
    pub fn about(subject: HistorySubject) -> Self {
        Self { subject: Some(subject), ..Self::default() }
    }

    /// The query to send, if it is another than the last one sent. The inner none ends the search.
    pub fn next_query(&mut self, is_shown: bool, fleet: &Fleet, now: Timestamp) -> Option<Option<EntryQuery>> {
        if !is_shown {
            return self.asked.take().map(|_| None);
        }
        if self.asked.as_ref().is_some_and(|(filter, subject, _)| (filter, subject) == (&self.filter, &self.subject)) {
            return None;
        }
        let query = self.query(fleet, now);
        self.asked = Some((self.filter.clone(), self.subject.clone(), query.clone()));
        Some(query.ok())
    }

    fn query(&self, fleet: &Fleet, now: Timestamp) -> Result<EntryQuery, BadPace> {
        let mut query = EntryQuery { limit: MOST_ENTRIES, ..EntryQuery::default() };
        if let Some(subject) = &self.subject {
            query.minions = (!subject.minions.is_empty()).then(|| subject.minions.clone());
            query.names.clone_from(&subject.states);
        }
        let mut words = Vec::new();
        for word in self.filter.split_whitespace() {
            match word.split_once(':') {
                Some(("since", time)) => query.since = now.checked_sub(parse_duration(time)?).ok(),
                Some(("minion", glob)) => {
                    let glob = Glob::new(glob);
                    let ids = fleet.minions().iter().map(|minion| &minion.id);
                    query.minions = Some(ids.filter(|id| glob.matches(id)).cloned().collect());
                }
                _ => words.push(word),
            }
        }
        if !words.is_empty() {
            query.names = vec![words.join(" ")];
        }
        Ok(query)
    }

    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, HistoryOutline<'a>> {
        let query = self.asked.as_ref().map(|(.., query)| query);
        let is_answer = |found: &&FoundEntries| query.is_some_and(|query| query.as_ref() == Ok(&found.query));
        let found = view.session.history.answers.found.as_deref().filter(is_answer);
        let outline = HistoryOutline {
            view,
            filter: &self.filter,
            subject: self.subject.as_ref(),
            mistake: query.and_then(|query| query.as_ref().err()),
            groups: found.map(|found| groups(&found.list.entries)).unwrap_or_default(),
            found,
        };
        Bound { tree: &mut self.tree, outline }
    }
}

pub struct HistoryOutline<'a> {
    view: Viewport<'a>,
    filter: &'a str,
    subject: Option<&'a HistorySubject>,
    mistake: Option<&'a BadPace>,
    found: Option<&'a FoundEntries>,
    groups: Vec<EntryGroup<'a>>,
}

impl HistoryOutline<'_> {
    fn group(&self, row: &HistoryRow) -> Option<&EntryGroup<'_>> {
        self.groups.iter().find(|group| row_of(group) == *row)
    }
}

impl Branches for HistoryOutline<'_> {
    type Node = HistoryRow;

    fn revision(&self) -> u64 {
        revision_of((self.found.is_some(), self.view.session.history.answers.revision))
    }

    fn children(&self, _: Option<&HistoryRow>, _: usize) -> Vec<HistoryRow> {
        self.groups.iter().map(row_of).collect()
    }

    fn is_failure(&self, row: &HistoryRow) -> bool {
        self.group(row).is_some_and(|group| group.newest.outcome.kind == OutcomeKind::Failed)
    }
}

impl Outline for HistoryOutline<'_> {
    fn summary(&self, width: usize) -> Vec<Line> {
        let about =
            self.subject.map(|it| format!("{} {} ", folded(&it.minions, width / 4), folded(&it.states, width / 4)));
        let line = Line::of(Role::Text, about.unwrap_or_default().trim_start());
        let line = match self.filter {
            "" if self.subject.is_none() => line.add(Role::Muted, "/ every change and failure"),
            "" => line,
            filter => line.add(Role::Key, "/ ").add(Role::Heading, filter),
        };
        vec![match self.found {
            Some(found) if found.list.has_more => line.right(Role::Muted, format!("the newest {MOST_ENTRIES}")),
            _ => line,
        }]
    }

    fn caption(&self, _: usize) -> Line {
        let gap = self.found.and_then(|found| found.gaps.last()).map(|gap| onsets::gap(gap, self.view.engine().now()));
        let problem = self.view.session.history.answers.problem().map(|why| format!("not current: {why}"));
        problem.or(gap).map(|warning| Line::of(Role::Warning, warning)).unwrap_or_default()
    }

    fn heading(&self) -> Option<Line> {
        let columns = format!("  TIME (UTC) {} WHAT", pad("MINIONS", ID_COLUMNS));
        Some(Line::of(Role::Muted, columns).right(Role::Muted, "WHO, ORIGIN"))
    }

    fn line(&self, row: &HistoryRow, _: usize) -> Line {
        self.group(row).map(|group| group_line(group, self.view.engine().now())).unwrap_or_default()
    }

    fn empty(&self, _: &Keymap) -> String {
        match (self.mistake, self.view.session.history.answers.problem()) {
            _ if !self.view.has_master() => {
                "A saved file has no history. Connect to a master to see its own.".to_owned()
            }
            (Some(why), _) => format!("{why}\n{FILTER_HELP}"),
            (_, Some(why)) if self.found.is_none() => format!("There is no history: {why}"),
            _ if self.found.is_none() => "Reading the history…".to_owned(),
            _ => format!("No change or failure in the history matches.\n{FILTER_HELP}"),
        }
    }

    fn focus(&self, path: &[&HistoryRow]) -> Focus {
        path.first().and_then(|row| self.group(row)).map(group_focus).unwrap_or_default()
    }

    fn detail(&self, path: &[&HistoryRow], _: usize, _: usize) -> Vec<Para> {
        let group = path.first().and_then(|row| self.group(row));
        group.map(|group| group_detail(group, self.view.engine().now(), self.view.masker())).unwrap_or_default()
    }
}

pub fn group_line(group: &EntryGroup, now: Timestamp) -> Line {
    let (role, sign) = match group.newest.outcome.kind {
        OutcomeKind::Failed => (Role::Failed, "✗"),
        OutcomeKind::Blocked => (Role::Warning, "⊘"),
        OutcomeKind::Changed => (Role::Changed, "~"),
        OutcomeKind::Ran => (Role::Running, "!"),
    };
    let minions = match &group.minions[..] {
        [one] => one.to_string(),
        many => counted(many.len(), "minion"),
    };
    let time = when(group.newest.time, now);
    let repeats = if group.count > group.minions.len() { format!("{}x  ", group.count) } else { String::new() };
    let origin = group.origin_label();
    let origin = if origin.is_empty() { origin } else { format!(" {}", cut_middle(&origin, ORIGIN_COLUMNS)) };
    Line::of(role, format!("{sign} "))
        .add(Role::Muted, pad(time.get(..10).unwrap_or(&time), 11))
        .add(Role::Text, pad_id(&minions, ID_COLUMNS) + " ")
        .wrapping()
        .path(Role::Heading, group.what())
        .right(Role::Muted, format!(" {repeats}{}", group.newest.request.user))
        .right(if group.is_corrective() { Role::Warning } else { Role::Muted }, origin)
}

/// What finds the group's state in the history. A job that runs no states has only its arguments.
fn group_state(group: &EntryGroup) -> String {
    let state = &group.newest.state;
    if state.id.is_empty() { state.name.clone() } else { state.id.clone() }
}

pub fn group_focus(group: &EntryGroup) -> Focus {
    let revision = group.revision().or(group.commit.map(|hash| Revision::Commit(hash.to_owned())));
    Focus {
        minions: group.minions.clone(),
        states: vec![group_state(group)],
        label: group.what(),
        commit: revision.clone(),
        source: revision.map(Link::Commit),
        ..Focus::default()
    }
}

pub fn group_detail(group: &EntryGroup, now: Timestamp, masker: &Masker) -> Vec<Para> {
    let entry = group.newest;
    let request = &group.newest.request;
    let by = if request.user.is_empty() { String::new() } else { format!(" by {}", request.user) };
    let time = entry.time.strftime("%Y-%m-%d %H:%M:%S UTC");
    let last = if group.is_one_job { "" } else { "last " };
    let mut paras = vec![
        (Role::Heading, group.what()),
        (Role::Text, format!("{last}{} {time} on {}", entry.outcome.kind.name(), folded(&group.minions, 400))),
        (
            Role::Muted,
            format!("{}{by}, {last}job {}", format!("{} {}", request.function, request.arguments).trim(), entry.jid),
        ),
    ];
    paras.extend(group.repeats(now).map(|repeats| (Role::Warning, repeats)));
    paras.extend(group.origin(now).map(|(role, sentence)| (role, masker.text(&sentence).into_owned())));
    paras.extend(group.commit.iter().map(|hash| (Role::Muted, format!("the state tree was at {hash}"))));
    paras.push((Role::Text, String::new()));
    paras.extend(diff::coloured(group.detail(), Role::Text));
    paras
}
