//! Fleet: every minion, how it stands, and the filter that is the target of the next action.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use super::minion::{self, MinionStanding};
use super::selection::Selection;
use super::status_terms;
use crate::document::words::counted;
use crate::engine::results::Status;
use crate::engine::{Minion, Presence};
use crate::salt::MinionId;
use crate::salt::target::{Target, Verdict};
use crate::tui::canvas::{Line, Para, pad, pad_id};
use crate::tui::keys::{Action, Keymap};
use crate::tui::pane::{Bound, Focus, GLANCE, Outline, Throttle, Viewport};
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Tree, revision_of};
use crate::tui::words;

const SEEN_WIDTH: usize = 7;
const STANDING_WIDTH: usize = 27;
/// The marks before an id, and the gap, the columns and the age after it.
const BESIDE_THE_ID: usize = 4 + 2 + SEEN_WIDTH + STANDING_WIDTH + 4;
const WIDEST_ID: usize = 36;
/// In a narrow window, long ids give way to the other columns down to this width.
const SHORTEST_CUT_ID: usize = 20;
const WIDEST_GRAIN: usize = 22;
/// Column widths come from this many rows, so that they cost the same in any fleet.
const SAMPLE: usize = 64;
/// With several masters, this column names those of each minion.
const MEMBER_COLUMN: &str = "member";
/// The sort orders that come before the grain columns.
const FIXED_SORTS: [&str; 3] = ["worst first", "id", "last seen"];

#[derive(Default)]
pub struct FleetScreen {
    pub filter: String,
    pub columns: Vec<String>,
    pub marks: BTreeSet<MinionId>,
    pub sort: usize,
    pub reversed: bool,
    tree: Tree<MinionId>,
    table: Table,
}

#[derive(Default)]
struct Table {
    selection: Selection,
    selected_for: u64,
    /// The rows, and how many are in each state, as of `ordered_for`.
    rows: Vec<MinionId>,
    counts: FleetCounts,
    ordered_for: u64,
    throttle: Throttle,
    id_width: usize,
    grain_widths: Vec<usize>,
}

#[derive(Default)]
struct FleetCounts {
    up: usize,
    silent: usize,
    never_seen: usize,
    failing: usize,
    muted: usize,
    undecided: usize,
}

impl FleetScreen {
    pub fn new(columns: Vec<String>) -> Self {
        Self { columns, ..Self::default() }
    }

    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, FleetOutline<'a>> {
        self.refresh(view);
        let Self { filter, columns, marks, sort, reversed, tree, table } = self;
        Bound { tree, outline: FleetOutline { view, filter, columns, marks, sort: *sort, reversed: *reversed, table } }
    }

    pub fn shown(&mut self, view: Viewport) -> Vec<MinionId> {
        self.refresh(view);
        self.table.rows.clone()
    }

    /// The minions that are shown, in the order of the fleet.
    pub fn shown_by_id<'a>(&mut self, view: Viewport<'a>) -> Vec<&'a Minion> {
        self.refresh(view);
        let mut places: Vec<usize> = self.table.selection.minions.iter().map(|(at, _)| *at).collect();
        places.sort_unstable();
        places.into_iter().filter_map(|at| view.engine().fleet.minions().get(at)).collect()
    }

    /// The filter as a target, where Salt can match it; or why it is no filter at all.
    pub fn target(&mut self, view: Viewport) -> ActionResult<Option<Target>> {
        self.refresh(view);
        let selection = &self.table.selection;
        match (&selection.error, selection.undecidable()) {
            (Some(why), _) => refuse(format!("The filter is not a target: {why}")),
            (None, 0) => Ok(selection.target.clone()),
            (None, count) => refuse(format!(
                "{} may or may not match, as the history is not current or grains are not cached. Mark those that you mean.",
                counted(count, "minion")
            )),
        }
    }

    pub fn sort_by_next(&mut self) {
        self.sort = (self.sort + 1) % (FIXED_SORTS.len() + self.columns.len());
    }

    pub fn toggle_column(&mut self, grain: &str) {
        match self.columns.iter().position(|column| column == grain) {
            Some(_) => self.columns.retain(|column| column != grain),
            // First, so that it shows even where the screen has room for only one.
            None => self.columns.insert(0, grain.to_owned()),
        }
        self.sort = self.sort.min(FIXED_SORTS.len() - 1);
    }

    fn refresh(&mut self, view: Viewport) {
        let engine = view.engine();
        if engine.fleet.routes.membership.has_members() && !self.columns.iter().any(|column| column == MEMBER_COLUMN) {
            self.columns.insert(0, MEMBER_COLUMN.to_owned());
        }
        let table = &mut self.table;
        let minions = engine.fleet.minions();
        let by_grain = self.sort.checked_sub(FIXED_SORTS.len()).and_then(|index| self.columns.get(index));
        let status = view.session.history.answers.settled_status();
        let status_time = if status_terms::has_any(&self.filter) { status.map(|status| status.time) } else { None };
        let selected_for =
            revision_of((engine.fleet.revision, minions.len(), &self.filter, &self.columns, self.sort, status_time));
        if std::mem::replace(&mut table.selected_for, selected_for) != selected_for {
            let before = std::mem::replace(&mut table.selection, Selection::of(&self.filter, &view.session));
            // A target is unfinished after every other key, and the list should not blink. Nothing is sent to these.
            if table.selection.error.is_some() {
                table.selection.minions = before.minions;
                table.selection.minions.retain(|(at, _)| *at < minions.len());
            }
            let selected = &mut table.selection.minions;
            match by_grain {
                Some(column) if column == MEMBER_COLUMN && engine.fleet.routes.membership.has_members() => {
                    selected.sort_by_cached_key(|(at, _)| engine.fleet.routes.membership.holders(&minions[*at].id));
                }
                Some(grain) => selected.sort_by_cached_key(|(at, _)| natural_key(&minions[*at], grain)),
                None => {}
            }
            table.id_width =
                selected.iter().map(|(at, _)| minions[*at].id.len()).max().unwrap_or(0).clamp(6, WIDEST_ID);
            let sample =
                || selected.iter().step_by(selected.len().div_ceil(SAMPLE).max(1)).map(|(at, _)| &minions[*at]);
            let width = |grain: &String| {
                sample().filter_map(|minion| cell_text(minion, grain, view)).map(|text| text.width()).max()
            };
            // A grain that no minion has takes no column.
            table.grain_widths = self
                .columns
                .iter()
                .map(|grain| {
                    width(grain).map_or(0, |width| width.max(column_title(grain).len().min(9) + 1).min(WIDEST_GRAIN))
                })
                .collect();
        }
        let news = table.throttle.lagging(view.revision, view, minions.len(), Throttle::ORDERING);
        let ordered_for = revision_of((selected_for, news, self.reversed));
        if std::mem::replace(&mut table.ordered_for, ordered_for) == ordered_for {
            return;
        }
        table.counts = FleetCounts::default();
        let mut rows = Vec::with_capacity(table.selection.minions.len());
        for (at, verdict) in &table.selection.minions {
            let minion = &minions[*at];
            let standing = MinionStanding::of(minion, engine);
            table.counts.add(minion, &standing, *verdict);
            let key = match self.sort {
                0 if !self.filter.trim().starts_with('~') => standing.rank() as i64,
                2 => minion.last_seen().map_or(i64::MIN, |seen| seen.as_second()),
                _ => 0,
            };
            rows.push((key, &minion.id));
        }
        rows.sort_by_key(|(key, _)| *key);
        table.rows = rows.into_iter().map(|(_, id)| id.clone()).collect();
        if self.reversed {
            table.rows.reverse();
        }
    }
}

fn cell_text(minion: &Minion, column: &str, view: Viewport) -> Option<String> {
    let membership = &view.engine().fleet.routes.membership;
    if column == MEMBER_COLUMN && membership.has_members() {
        return Some(membership.named(membership.holders(&minion.id)).join(","));
    }
    minion.grain_text(column, view.masker())
}

/// Sorts `3006.9` before `3006.10`, and minions without the grain last.
fn natural_key(minion: &Minion, grain: &str) -> (bool, Vec<(usize, Vec<u8>)>) {
    let text = minion.grains.as_ref().and_then(|grains| grains.at(grain)).map(|value| value.text());
    let pieces =
        text.as_deref().unwrap_or_default().as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let ranked = |piece: &[u8]| (if piece[0].is_ascii_digit() { piece.len() } else { usize::MAX }, piece.to_vec());
    (text.is_none(), pieces.map(ranked).collect())
}

impl FleetCounts {
    fn add(&mut self, minion: &Minion, standing: &MinionStanding, verdict: Verdict) {
        self.undecided += usize::from(verdict == Verdict::Unknown);
        if matches!(standing, MinionStanding::Muted(_)) {
            self.muted += 1;
            return;
        }
        let has_failed_a_job = matches!(standing, MinionStanding::Ran { status: Status::Failed, .. });
        self.failing += usize::from(minion::is_failing(minion) || has_failed_a_job);
        match minion.presence() {
            _ if minion.is_silent() => self.silent += 1,
            Presence::Up => self.up += 1,
            Presence::NeverSeen => self.never_seen += 1,
            Presence::Silent | Presence::Cached => {}
        }
    }
}

pub struct FleetOutline<'a> {
    view: Viewport<'a>,
    filter: &'a str,
    columns: &'a [String],
    marks: &'a BTreeSet<MinionId>,
    sort: usize,
    reversed: bool,
    table: &'a Table,
}

impl FleetOutline<'_> {
    fn id_width(&self) -> usize {
        self.table.id_width.min(self.view.width.saturating_sub(BESIDE_THE_ID).max(SHORTEST_CUT_ID))
    }

    /// The grain columns that fit, with their widths.
    fn grain_columns(&self) -> impl Iterator<Item = (&String, usize)> {
        let mut room = self.view.width.saturating_sub(self.id_width() + BESIDE_THE_ID);
        let columns = self.columns.iter().zip(self.table.grain_widths.iter().copied()).filter(|(_, width)| *width > 0);
        columns.map_while(move |(grain, width)| {
            room = room.checked_sub(width + 2)?;
            Some((grain, width))
        })
    }
}

impl Branches for FleetOutline<'_> {
    type Node = MinionId;

    fn revision(&self) -> u64 {
        self.table.ordered_for
    }

    fn children(&self, _: Option<&MinionId>, wanted: usize) -> Vec<MinionId> {
        self.table.rows.iter().take(wanted).cloned().collect()
    }

    fn root_count(&self) -> Option<usize> {
        Some(self.table.rows.len())
    }

    fn is_failure(&self, id: &MinionId) -> bool {
        let engine = self.view.engine();
        engine.fleet.get(id).is_some_and(|minion| MinionStanding::of(minion, engine).is_failure())
    }
}

impl Outline for FleetOutline<'_> {
    fn summary(&self, width: usize) -> Vec<Line> {
        let fleet = &self.view.engine().fleet;
        let counts = &self.table.counts;
        let mut line = match (self.marks.len(), self.filter) {
            (0, "") => Line::of(Role::Muted, "/ every minion"),
            (0, filter) => Line::of(Role::Key, "/ ").add(Role::Heading, filter),
            (marked, filter) => Line::of(Role::Key, format!("# {marked} marked  ")).add(Role::Muted, filter),
        };
        if let Some(error) = &self.table.selection.error {
            return vec![line.right(Role::Failed, format!("not a target: {error}"))];
        }
        let all = fleet.minions().len();
        let matching = self.table.rows.len() - counts.undecided;
        line = line.right(
            Role::Text,
            if self.filter.is_empty() { counted(all, "minion") } else { format!("{matching} of {all} match") },
        );
        let parts = [
            (counts.undecided, "unknown here", Role::Warning),
            (counts.up, "up", Role::Good),
            (counts.failing, "failing", Role::Failed),
            (counts.silent, "silent", Role::Warning),
            (if self.view.has_master() { counts.never_seen } else { 0 }, "never seen", Role::Muted),
            (counts.muted, "muted", Role::Muted),
            (
                if self.view.width >= 100 || self.filter.is_empty() { fleet.pending_keys } else { 0 },
                "keys waiting",
                Role::Warning,
            ),
        ];
        for (index, (count, what, role)) in parts.into_iter().filter(|(count, ..)| *count > 0).enumerate() {
            let longer = line
                .clone()
                .right(Role::Muted, if index == 0 { ": " } else { ", " })
                .right(role, format!("{count} {what}"));
            // The filter is the target of the next action, so the counts give way to it.
            if !longer.right_fits(width) || !self.filter.is_empty() && longer.width() + "Fleet  ".len() > width {
                break;
            }
            line = longer;
        }
        vec![line]
    }

    fn heading(&self) -> Option<Line> {
        let sorted_by = self.sort.checked_sub(FIXED_SORTS.len()).and_then(|index| self.columns.get(index));
        let name = |name: &str, sorted: bool, width: usize| {
            let mark = if self.reversed { "v" } else { "^" };
            let marked = sorted && (self.sort > 0 || self.reversed);
            pad(&format!("{}{}", if marked { mark } else { "" }, name.to_uppercase()), width)
        };
        let mut text = format!("    {}  ", name("minion", self.sort == 1, self.id_width()));
        text +=
            &(name("seen", self.sort == 2, SEEN_WIDTH) + &name("last state run", self.sort == 0, STANDING_WIDTH + 4));
        for (grain, width) in self.grain_columns() {
            text += &format!("  {}", name(column_title(grain), sorted_by == Some(grain), width));
        }
        Some(Line::of(Role::Muted, text))
    }

    fn line(&self, id: &MinionId, _: usize) -> Line {
        let engine = self.view.engine();
        let Some(minion) = engine.fleet.get(id) else { return Line::default() };
        let standing = MinionStanding::of(minion, engine);
        let (glyph, role, text, when) = standing.words(minion, engine);
        let text = match &minion.resource {
            Some(resource) if when.is_none() => format!("{} resource", resource.kind.as_deref().unwrap_or("a")),
            Some(_) => format!("resource: {text}"),
            None => text,
        };
        let seen = match (minion.presence(), minion.last_seen()) {
            (Presence::Up, Some(seen)) => (Role::Good, format!("up {}", words::age(seen, engine.now()))),
            (_, Some(seen)) => (Role::Muted, words::age(seen, engine.now())),
            (_, None) => (Role::Muted, if self.view.has_master() { "never" } else { "-" }.to_owned()),
        };
        let mut line = Line::of(Role::Key, if self.marks.contains(id) { "# " } else { "  " })
            .add(role, format!("{glyph} "))
            .add(Role::Text, pad_id(id, self.id_width()) + "  ")
            .add(seen.0, pad(&seen.1, SEEN_WIDTH))
            .add(role, pad(&text, STANDING_WIDTH))
            .add(Role::Muted, format!("{:>4}", when.map(|when| words::age(when, engine.now())).unwrap_or_default()));
        for (grain, width) in self.grain_columns() {
            let value = cell_text(minion, grain, self.view);
            line = line.add(Role::Text, "  ").add(Role::Text, pad(value.as_deref().unwrap_or("-"), width));
        }
        line
    }

    fn empty(&self, keymap: &Keymap) -> String {
        let fleet = &self.view.engine().fleet;
        match (&self.table.selection.error, &fleet.keys_hidden, self.filter) {
            (Some(error), ..) => {
                format!(
                    "{error}\nA target looks like web*, G@os:Debian or web* and not G@role:db; is:failing goes by status, and ~letters finds ids."
                )
            }
            (_, Some(why), _) if fleet.minions().is_empty() => {
                let ping = keymap.name(Action::Refresh);
                format!("The keys cannot be listed: {why}\n{ping} pings, and lists the minions that answer.")
            }
            _ if fleet.minions().is_empty() => {
                format!("This master has no accepted minion. {} shows those that wait.", keymap.command("keys"))
            }
            (.., filter) if filter.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter)) => {
                format!("No minion has the id {filter}. Try {filter}* for a prefix, or ~{filter} to search.")
            }
            _ => format!(
                "No minion matches, by what the master has cached. {} clears the filter.",
                keymap.name(Action::Back)
            ),
        }
    }

    fn focus(&self, path: &[&MinionId]) -> Focus {
        let Some(id) = path.first() else { return Focus::default() };
        Focus { minions: vec![(*id).clone()], label: id.to_string(), ..Focus::default() }
    }

    fn detail(&self, path: &[&MinionId], width: usize, room: usize) -> Vec<Para> {
        let Some(minion) = path.first().and_then(|id| self.view.engine().fleet.get(id)) else { return Vec::new() };
        minion::detail(minion, self.view, if room > GLANCE { room } else { width })
    }
}

/// Salt's usual grains have names longer than their values.
fn column_title(grain: &str) -> &str {
    match grain {
        "osfinger" => "os",
        "saltversion" => "salt",
        "kernelrelease" => "kernel",
        other => other,
    }
}
