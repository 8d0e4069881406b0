//! The Overview's rows: the causes with their suspects, then the silent, stale and drifting, and what changed lately.

use std::cell::OnceCell;

use super::pictures::{bars_line, look_of, tally_line};
use crate::document::Link;
use crate::document::words::{counted, folded, folded_hosts};
use crate::engine::results::Cause;
use crate::export::cause::CauseLayout;
use crate::export::mutes;
use crate::export::onsets::{self, when};
use crate::history::feed::HistoryAnswers;
use crate::history::{FleetStatus, MinionVerdict, Onset, Trend};
use crate::lookup::MinionFailure;
use crate::questions::files::MissingSource;
use crate::questions::history::report::{EntryGroup, changes_by_state};
use crate::questions::status::report::{by_drift, by_note, state_ids, unread_notes};
use crate::questions::why::WhyState;
use crate::salt::MinionId;
use crate::tree::Suspect;
use crate::tui::canvas::{Line, Para};
use crate::tui::keys::Keymap;
use crate::tui::onset_paras::{
    file_and_line, onset_paras, quoted_paras, revision_of_suspect, suspect_paras, suspect_row,
};
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::screens::history::{group_detail, group_focus, group_line};
use crate::tui::text_filter::TextFilter;
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Fold, Tree, revision_of};

const MOST_LATELY: usize = 20;
/// The rows under a cause line up with its summary.
const INDENT: &str = "       ";
/// A taller window has room for more than the likeliest suspect.
const ROOMY_FROM: usize = 36;
/// With its wrapped rows, and its share of those around the list.
const ROWS_PER_CAUSE: usize = 7;

#[derive(Default)]
pub struct OverviewScreen {
    pub filter: String,
    tree: Tree<OverviewRow>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OverviewSection {
    Silent,
    Stale,
    Unknown,
    Drifting,
    Habits,
    Corrective,
    Lately,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OverviewRow {
    Cause(u64),
    /// Its minions, and the file with the fault.
    Whereabouts(u64),
    Suspect(u64, usize),
    Section(OverviewSection),
    Item(OverviewSection, usize),
}

/// A row of any section that does not list changes.
struct OverviewItem<'a> {
    text: String,
    minions: Vec<&'a MinionId>,
    state: Option<String>,
}

impl OverviewScreen {
    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, OverviewOutline<'a>> {
        let answers = &view.session.history.answers;
        let filter = &self.filter;
        let outline = OverviewOutline { view, answers, filter, items: Default::default(), lately: OnceCell::new() };
        Bound { tree: &mut self.tree, outline }
    }
}

pub struct OverviewOutline<'a> {
    view: Viewport<'a>,
    answers: &'a HistoryAnswers,
    filter: &'a str,
    items: [OnceCell<Vec<OverviewItem<'a>>>; 5],
    /// The corrective changes, and the others.
    lately: OnceCell<(Vec<EntryGroup<'a>>, Vec<EntryGroup<'a>>)>,
}

impl<'a> OverviewOutline<'a> {
    fn status(&self) -> Option<&'a FleetStatus> {
        self.answers.status.as_deref().or(self.answers.partial.as_deref())
    }

    fn cause(&self, key: u64) -> Option<(&'a Cause, Option<&'a Onset>)> {
        let status = self.status()?;
        Some((status.causes.iter().find(|cause| cause.key == key)?, status.onsets.get(&key)))
    }

    fn suspect(&self, key: u64, rank: usize) -> Option<&'a Suspect> {
        self.cause(key)?.1?.tree.ranked.get(rank)
    }

    fn suspect_row(&self, key: u64, rank: usize) -> Option<Line> {
        suspect_row(self.cause(key)?.1?, rank, self.view.engine().now(), self.view.masker())
    }

    fn suspect_line(&self, key: u64, rank: usize, wraps: bool) -> Option<Line> {
        let indent = Line::of(Role::Text, INDENT);
        let indent = if wraps { indent.wrapping() } else { indent };
        Some(indent.then(self.suspect_row(key, rank)?))
    }

    /// Seeing every cause matters most, so each suspect then has one row until the cursor is on it.
    fn is_crowded(&self) -> bool {
        self.status().is_some_and(|status| status.causes.len() * ROWS_PER_CAUSE > self.view.height)
    }

    fn shows<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> bool {
        TextFilter::new(self.filter).shows(texts)
    }

    fn items(&self, section: OverviewSection) -> &[OverviewItem<'a>] {
        let (Some(status), Some(cell)) = (self.status(), self.items.get(section as usize)) else { return &[] };
        cell.get_or_init(|| {
            let noted = |(text, minions)| OverviewItem { text, minions, state: None };
            let drifting = |(id, minions): (String, _)| OverviewItem { text: id.clone(), minions, state: Some(id) };
            let mut items: Vec<OverviewItem> = match section {
                OverviewSection::Silent => by_note(status, MinionVerdict::NoResponse).into_iter().map(noted).collect(),
                OverviewSection::Stale => by_note(status, MinionVerdict::Stale).into_iter().map(noted).collect(),
                OverviewSection::Unknown => by_note(status, MinionVerdict::Unknown).into_iter().map(noted).collect(),
                OverviewSection::Drifting => by_drift(status).into_iter().map(drifting).collect(),
                _ => (status.habits.iter())
                    .map(|it| OverviewItem {
                        text: it.to_string(),
                        minions: it.minions.iter().collect(),
                        state: Some(it.state.clone()),
                    })
                    .collect(),
            };
            items.retain(|item| self.shows(item.minions.iter().map(|id| &***id).chain([item.text.as_str()])));
            items
        })
    }

    /// None for a section that lists no changes. The states that change on every run are left out, as they would fill it.
    fn changes(&self, section: OverviewSection) -> Option<&[EntryGroup<'a>]> {
        let (corrective, others) = self.lately.get_or_init(|| {
            let habits = self.status().map_or(&[][..], |status| &status.habits);
            let is_habit = |id: &str| habits.iter().any(|it| it.change == Trend::AlwaysChanging && it.state == id);
            let mut groups = changes_by_state(&self.answers.lately.entries);
            groups.retain(|group| {
                let words = [group.what(), group.origin_label()];
                (group.is_corrective() || !is_habit(&group.newest.state.id))
                    && self.shows(group.minions.iter().map(|id| &**id).chain(words.iter().map(String::as_str)))
            });
            groups.into_iter().partition(EntryGroup::is_corrective)
        });
        let groups = match section {
            OverviewSection::Corrective => corrective,
            OverviewSection::Lately => others,
            _ => return None,
        };
        Some(&groups[..groups.len().min(MOST_LATELY)])
    }

    fn count(&self, section: OverviewSection) -> usize {
        self.changes(section).map_or_else(|| self.items(section).len(), <[_]>::len)
    }

    fn minions_of(&self, section: OverviewSection) -> Vec<MinionId> {
        let all = self.items(section).iter().flat_map(|item| item.minions.iter().copied());
        all.collect::<std::collections::BTreeSet<_>>().into_iter().cloned().collect()
    }

    fn section_line(&self, section: OverviewSection, width: usize) -> Line {
        let minions = self.minions_of(section);
        let (condition, sign, name) = match section {
            OverviewSection::Silent => (MinionVerdict::NoResponse, "?", "silent"),
            OverviewSection::Stale => (MinionVerdict::Stale, "○", "stale"),
            OverviewSection::Unknown => (MinionVerdict::Unknown, "○", "unknown"),
            OverviewSection::Drifting => (MinionVerdict::Drifting, "~", "would change"),
            OverviewSection::Habits => return Line::of(Role::Heading, "Over time"),
            OverviewSection::Corrective => {
                return Line::of(Role::Warning, "Corrective")
                    .add(Role::Text, "  Salt undid what was changed on the machine");
            }
            OverviewSection::Lately => return Line::of(Role::Heading, "Changed lately"),
        };
        let is_muted = |id: &&MinionId| self.status().is_some_and(|status| status.minions[*id].muted.is_some());
        let muted = minions.iter().filter(is_muted).count();
        let name = if muted > 0 { format!("{name}, and {muted} muted") } else { name.to_owned() };
        Line::of(look_of(condition).0, format!("{sign} {:>3}  {name}  ", minions.len() - muted))
            .add(Role::Muted, folded_hosts(&minions, minions.len(), width.saturating_sub(name.len() + 9)))
    }

    fn mute_note(&self, cause: &Cause) -> Option<String> {
        Some(mutes::note(self.status()?.mute_of(cause)?, self.view.engine().now()))
    }

    fn cause_detail(&self, cause: &Cause, onset: Option<&Onset>) -> Vec<Para> {
        let states = state_ids(&cause.states).join(", ");
        let heading = if !states.is_empty() {
            states
        } else if cause.is_health_check {
            "Health check".to_owned()
        } else {
            "No state ran".to_owned()
        };
        let mut paras = vec![(Role::Heading, heading), (Role::Failed, cause.summary.clone())];
        paras.extend(self.mute_note(cause).map(|note| (Role::Warning, format!("It is {note}"))));
        paras.extend(quoted_paras(cause));
        paras.push((Role::Text, String::new()));
        let masker = self.view.masker();
        let facts = CauseLayout { cause, clues: None, onset: None, masker }.facts();
        paras.extend(facts.into_iter().map(|fact| (fact.role, fact.text)));
        paras.extend(onset.into_iter().flat_map(|onset| onset_paras(onset, self.view.engine().now(), masker)));
        paras.push((Role::Muted, format!("\n{}", folded(&cause.minions, 2000))));
        paras
    }
}

impl Branches for OverviewOutline<'_> {
    type Node = OverviewRow;

    fn revision(&self) -> u64 {
        revision_of((self.filter, self.answers.revision, self.view.height))
    }

    fn children(&self, parent: Option<&OverviewRow>, _: usize) -> Vec<OverviewRow> {
        use OverviewSection::{Corrective, Drifting, Habits, Lately, Silent, Stale, Unknown};
        match parent {
            None => {
                let shows = |cause: &&Cause| {
                    self.shows(
                        cause.minions.iter().map(|id| &**id).chain(cause.states.iter()).chain([cause.summary.as_str()]),
                    )
                };
                let causes = self.status().into_iter().flat_map(|status| &status.causes).filter(shows);
                let sections = [Silent, Stale, Unknown, Drifting, Corrective, Habits, Lately]
                    .into_iter()
                    .filter(|it| self.count(*it) > 0);
                causes.map(|cause| OverviewRow::Cause(cause.key)).chain(sections.map(OverviewRow::Section)).collect()
            }
            Some(&OverviewRow::Cause(key)) => {
                let most = if self.view.height >= ROOMY_FROM { 3 } else { 1 };
                let suspects = (0..most).filter(|rank| self.suspect_row(key, *rank).is_some());
                [OverviewRow::Whereabouts(key)]
                    .into_iter()
                    .chain(suspects.map(|rank| OverviewRow::Suspect(key, rank)))
                    .collect()
            }
            Some(&OverviewRow::Section(section)) => {
                (0..self.count(section)).map(|at| OverviewRow::Item(section, at)).collect()
            }
            Some(_) => Vec::new(),
        }
    }

    fn fold(&self, row: &OverviewRow) -> Fold {
        match row {
            OverviewRow::Cause(_) => Fold::Always,
            OverviewRow::Section(section) => {
                Fold::open_if(self.changes(*section).is_some() || *section == OverviewSection::Habits)
            }
            _ => Fold::Leaf,
        }
    }

    fn is_failure(&self, row: &OverviewRow) -> bool {
        matches!(row, OverviewRow::Cause(_))
    }
}

impl Outline for OverviewOutline<'_> {
    fn summary(&self, width: usize) -> Vec<Line> {
        let Some(status) = self.status() else { return vec![Line::default()] };
        let title = Line::of(Role::Text, counted(status.minions.len(), "minion"));
        let title = match (self.answers.reading, status.seen_since) {
            (Some((done, all)), _) => title.right(Role::Running, format!("reading job {done} of {all}…")),
            (None, Some(since)) => title.right(Role::Muted, format!("seen since {} UTC", when(since, status.time))),
            (None, None) => title,
        };
        let mut lines = vec![title, tally_line(status, width + 4), bars_line(status, width + 4)];
        let answers = self.answers;
        if answers.partial.is_some() {
            let warning = "Partial: the job cache is still being read, so any minion may be better or worse";
            lines.push(Line::default().wrapping().add(Role::Warning, warning));
            return lines;
        }
        let why_not_current = match answers.problem() {
            Some(why) => Some(why.clone()),
            None if answers.is_waiting => Some("a large run is stored once its returns slow down".to_owned()),
            None if status.is_current => None,
            None if let Some(member) = status.absent.first() => Some(onsets::absence_note(member)),
            None => unread_notes(status).into_iter().next().or(Some("the latest jobs have not been read".to_owned())),
        };
        let warnings = [
            why_not_current.map(|why| format!("Not current: {why}")),
            status.gaps.last().map(|gap| format!("A gap: {}", onsets::gap(gap, status.time))),
            (answers.jobs_left > 0)
                .then(|| format!("{} unread; `saltdeck collect` reads them", counted(answers.jobs_left, "older job"))),
        ];
        lines.extend(
            warnings.into_iter().flatten().map(|warning| Line::default().wrapping().add(Role::Warning, warning)),
        );
        lines
    }

    fn divider(&self, _: usize) -> Line {
        let causes = self.status().map_or(0, |status| status.causes.len());
        let filter = if self.filter.is_empty() { String::new() } else { format!("/ {}", self.filter) };
        Line::of(Role::Heading, counted(causes, "cause")).right(Role::Key, filter)
    }

    fn cursor_line(&self, row: &OverviewRow, width: usize) -> Line {
        match *row {
            OverviewRow::Suspect(key, rank) => self.suspect_line(key, rank, true).unwrap_or_default(),
            _ => self.line(row, width),
        }
    }

    fn line(&self, row: &OverviewRow, width: usize) -> Line {
        let now = self.view.engine().now();
        let line = match *row {
            OverviewRow::Cause(key) => self.cause(key).map(|(cause, _)| {
                let mute = self.mute_note(cause);
                let (role, sign) = if mute.is_some() { (Role::Muted, 'z') } else { (Role::Failed, '✗') };
                let line = Line::of(role, format!("{sign} {:>3}  ", cause.minions.len())).wrapping();
                let mute = mute.map(|note| format!("  {note}")).unwrap_or_default();
                line.add(Role::Heading, &cause.summary).add(Role::Muted, mute)
            }),
            OverviewRow::Whereabouts(key) => self.cause(key).map(|(cause, onset)| {
                let place = cause.location.as_ref().map_or_else(|| state_ids(&cause.states).join(", "), file_and_line);
                let saltenv = onset.and_then(onsets::environment).map(|name| format!("{name}  ")).unwrap_or_default();
                let since = onset.map(|onset| onsets::since(onset, now)).unwrap_or_default();
                let line =
                    Line::of(Role::Text, INDENT).wrapping().right(Role::Warning, saltenv).right(Role::Muted, since);
                let room = width.saturating_sub(line.width() + place.len() + 3).max(width / 4);
                let minions = folded_hosts(&cause.minions, cause.minions.len(), room);
                line.add(Role::Text, minions + "  ").add(Role::Muted, place)
            }),
            OverviewRow::Suspect(key, rank) => self.suspect_line(key, rank, !self.is_crowded()),
            OverviewRow::Section(section) => Some(self.section_line(section, width)),
            OverviewRow::Item(section, at) if let Some(changes) = self.changes(section) => {
                changes.get(at).map(|group| group_line(group, now))
            }
            OverviewRow::Item(OverviewSection::Habits, at) => self
                .items(OverviewSection::Habits)
                .get(at)
                .map(|item| Line::of(Role::Text, "  ").wrapping().add(Role::Warning, &item.text)),
            OverviewRow::Item(section, at) => self.items(section).get(at).map(|item| {
                let minions = folded_hosts(item.minions.iter().copied(), item.minions.len(), width / 3);
                Line::of(Role::Text, INDENT).wrapping().add(Role::Text, minions + "  ").add(Role::Muted, &item.text)
            }),
        };
        line.unwrap_or_default()
    }

    fn empty(&self, _: &Keymap) -> String {
        match (self.status(), self.answers.problem(), self.answers.reading) {
            _ if !self.view.has_master() => {
                "A saved file has no history. Connect to a master to see its fleet.".to_owned()
            }
            (None, Some(why), _) => format!("There is no history: {why}\nThe other screens work without it."),
            (None, None, Some((done, all))) => format!("Reading job {done} of {all} from the job cache…"),
            (None, None, None) => "Reading the history…".to_owned(),
            _ if !self.filter.is_empty() => "Nothing passes the filter.".to_owned(),
            _ if self.answers.partial.is_some() => {
                "No failure is among the jobs that have been read so far.".to_owned()
            }
            _ => "Nothing is failing, and nothing has changed in the last day.".to_owned(),
        }
    }

    fn focus(&self, path: &[&OverviewRow]) -> Focus {
        let focus = match path.first().map(|row| **row) {
            Some(row @ (OverviewRow::Cause(key) | OverviewRow::Whereabouts(key) | OverviewRow::Suspect(key, _))) => {
                self.cause(key).map(|(cause, onset)| Focus {
                    minions: cause.minions.iter().cloned().collect(),
                    states: cause.states.iter().map(str::to_owned).collect(),
                    cause: Some(key),
                    commit: match row {
                        OverviewRow::Suspect(_, rank) => self.suspect(key, rank).and_then(revision_of_suspect),
                        _ => onset.and_then(|onset| onset.tree.ranked.iter().find_map(revision_of_suspect)),
                    },
                    link: match row {
                        OverviewRow::Suspect(_, rank) => {
                            self.suspect(key, rank).and_then(revision_of_suspect).map(Link::Commit)
                        }
                        _ => None,
                    },
                    origin: onset.and_then(|onset| origin_of(cause, onset)),
                    source: source_of(cause, onset),
                    ..Focus::default()
                })
            }
            Some(OverviewRow::Section(section)) => {
                let states = self.items(section).iter().filter_map(|item| item.state.clone()).collect();
                Some(Focus {
                    minions: self.minions_of(section),
                    states,
                    label: format!("{section:?}"),
                    ..Focus::default()
                })
            }
            Some(OverviewRow::Item(section, at)) if let Some(changes) = self.changes(section) => {
                changes.get(at).map(group_focus)
            }
            Some(OverviewRow::Item(section, at)) => self.items(section).get(at).map(|item| Focus {
                minions: item.minions.iter().copied().cloned().collect(),
                states: Vec::from_iter(item.state.clone()),
                label: item.text.clone(),
                ..Focus::default()
            }),
            None => None,
        };
        focus.unwrap_or_default()
    }

    fn detail(&self, path: &[&OverviewRow], _: usize, _: usize) -> Vec<Para> {
        let now = self.view.engine().now();
        let listed = |item: &OverviewItem| {
            [
                (Role::Text, item.text.clone()),
                (Role::Muted, format!("  {}", folded(item.minions.iter().copied(), 2000))),
            ]
        };
        let paras = match path.first().map(|row| **row) {
            Some(OverviewRow::Cause(key) | OverviewRow::Whereabouts(key)) => {
                self.cause(key).map(|(cause, onset)| self.cause_detail(cause, onset))
            }
            Some(OverviewRow::Suspect(key, rank)) if self.suspect(key, rank).is_none() => {
                self.cause(key).map(|(cause, onset)| self.cause_detail(cause, onset))
            }
            Some(OverviewRow::Suspect(key, rank)) => self.suspect(key, rank).map(|suspect| {
                let mut paras = suspect_paras(suspect, now, self.view.masker());
                if let Some(change) = suspect.in_tree() {
                    paras.push((Role::Muted, format!("\n{}", change.files.join("\n"))));
                }
                paras
            }),
            Some(OverviewRow::Section(section)) => Some(self.items(section).iter().flat_map(listed).collect()),
            Some(OverviewRow::Item(section, at)) if let Some(changes) = self.changes(section) => {
                changes.get(at).map(|group| group_detail(group, now, self.view.masker()))
            }
            Some(OverviewRow::Item(section, at)) => self.items(section).get(at).map(|item| listed(item).into()),
            None => None,
        };
        paras.unwrap_or_default()
    }
}

fn source_of(cause: &Cause, onset: Option<&Onset>) -> Option<Link> {
    let saltenv = onset.map_or("base", |onset| &onset.saltenv).to_owned();
    match &cause.missing_source {
        Some(url) => Some(Link::to(MissingSource { url: url.clone(), saltenv })),
        None => onset?.failure_of(cause).map(Link::to),
    }
}

fn origin_of(cause: &Cause, onset: &Onset) -> Option<Link> {
    let MinionFailure { minion, failure, .. } = onset.failure_of(cause)?;
    Some(Link::to(WhyState { minion, id: failure.state_id?, saltenv: failure.saltenv }))
}
