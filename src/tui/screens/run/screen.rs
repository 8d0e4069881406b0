//! What Run and Triage keep from one frame to the next, and how the rest of the console sees them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;

use super::analysis::Analysis;
use super::letters::GroupLetters;
use super::map::MinionMap;
use super::matrix::GroupMatrix;
use super::node::RunRow;
use super::outline::{Memos, RunOutline};
use super::tabs;
use crate::document::Link;
use crate::engine::busy::busy_cause;
use crate::engine::{Engine, Run, RunId};
use crate::salt::MinionId;
use crate::tui::canvas::{Line, Para};
use crate::tui::grouping::Grouping;
use crate::tui::keys::{Action, Keymap};
use crate::tui::onset_paras::revision_of_suspect;
use crate::tui::pane::{Bound, Focus, Outline, Throttle, Viewport};
use crate::tui::tree::{Move, Tree, revision_of};

/// One long id must not push every row's text off the screen.
const WIDEST_ALIGNED_ID: usize = 16;

#[derive(Default)]
pub struct RunScreen {
    run: Option<RunId>,
    pub filter: String,
    pub marks: BTreeSet<MinionId>,
    /// None until the operator has chosen a view.
    grouping: Option<Grouping>,
    run_tree: Tree<RunRow>,
    triage_tree: Tree<RunRow>,
    studies: Analysis,
    /// How many minions the run had, and the width of their ids.
    id_width: (usize, usize),
    ordering: Throttle,
    memos: RefCell<Memos>,
    letters: GroupLetters,
    map: RefCell<MinionMap>,
    matrix: GroupMatrix,
    /// What an empty screen says.
    pub waiting_for: Option<String>,
}

impl RunScreen {
    /// Turns to another run. Only the grain of the map carries over.
    pub fn show(&mut self, run: RunId) {
        let grain = self.map.get_mut().grain.take();
        *self = Self { run: Some(run), ..Self::default() };
        self.map.get_mut().grain = grain;
    }

    pub fn run(&self) -> Option<RunId> {
        self.run
    }

    /// Starts on what the last frame found missing or out of date.
    pub fn start_analysis(&self, engine: &Engine) {
        if let Some(run) = self.run.and_then(|id| engine.runs.get(id)) {
            self.studies.analyst.start_on(run);
        }
    }

    /// Ends when something that was being worked out for the screen is ready.
    pub async fn analysis_finished(&self) {
        self.studies.analyst.finished().await;
    }

    pub fn grouping(&self, run: &Run) -> Grouping {
        self.grouping.filter(|view| view.misfit(run).is_none()).unwrap_or(Grouping::natural(run))
    }

    pub fn set_grouping(&mut self, grouping: Grouping) {
        if self.grouping.replace(grouping) != Some(grouping) {
            self.run_tree = Tree::default();
        }
    }

    /// Turns to the view `tabs` tabs further on, or back.
    pub fn step_grouping(&mut self, run: &Run, tabs: isize) {
        let views = Grouping::of(run);
        let place = views.iter().position(|(view, _)| *view == self.grouping(run)).unwrap_or(0);
        self.set_grouping(views[(place as isize + tabs).rem_euclid(views.len() as isize) as usize].0);
    }

    pub fn map_by(&mut self, grain: &str) {
        self.map.get_mut().grain = Some(grain.to_owned());
        self.set_grouping(Grouping::Map);
    }

    /// The view whose tab is at this column of a row of tabs that has `width`.
    pub fn view_at(&self, column: usize, run: &Run, keymap: &Keymap, width: usize) -> Option<Grouping> {
        tabs::view_at(column, run, self.grouping(run), keymap, width)
    }

    /// A click on this column of the list, which only the map has a use for.
    pub fn point_at(&mut self, column: usize) {
        self.map.get_mut().point_at(column);
    }

    pub fn bind<'a>(
        &'a mut self,
        view: Viewport<'a>,
        keymap: &'a Keymap,
        triage: bool,
    ) -> Option<Bound<'a, RunOutline<'a>>> {
        let run = view.engine().runs.get(self.run?)?;
        let grouping = if triage { Grouping::Cause } else { self.grouping(run) };
        let busy = busy_cause(run);
        // Progress events, an orchestration's steps and the jobs that keep minions busy leave the run's revision alone.
        let progress = (run.is_active() || run.is_runner() || busy.is_some()).then_some(view.revision);
        let in_flux = if progress.is_some() { run.tally().total() } else { 0 };
        let news = self.ordering.lagging(revision_of((run.revision, progress)), view, in_flux, Throttle::ORDERING);
        if self.id_width.0 != run.tally().total() {
            let widest = run.slots().keys().map(|id| id.len()).max().unwrap_or(0);
            self.id_width = (run.tally().total(), widest.min(WIDEST_ALIGNED_ID));
        }
        if view.allow_stale {
            self.studies.take_finished();
        }
        if self.memos.get_mut().made_for != news {
            *self.memos.get_mut() = Memos { made_for: news, ..Memos::default() };
        }
        if matches!(grouping, Grouping::Changes | Grouping::Matrix) || !view.allow_stale {
            let revision = revision_of((news, run.results.groups().len()));
            self.letters.update(run, revision, |minion| busy.is_none_or(|busy| !busy.minions.contains(minion)));
        }
        if grouping == Grouping::Matrix {
            self.matrix.update(run, &self.letters, view.width, news);
        }
        let mut outline = RunOutline {
            view,
            keymap,
            run,
            grouping,
            filter: self.filter.trim(),
            search: None,
            marks: &self.marks,
            studies: &self.studies,
            snapshot: OnceCell::new(),
            id_width: self.id_width.1,
            news,
            memos: &self.memos,
            letters: &self.letters,
            map: &self.map,
            map_row: Cell::default(),
            matrix: &self.matrix,
            busy,
            masker: (!view.reveal).then(|| run.screen_masker(view.masker())),
        };
        outline.search = outline.searched();
        if grouping == Grouping::Map {
            let filtered =
                outline.search.as_ref().map_or(0, |_| revision_of((outline.filter, outline.studies_revision())));
            self.map.borrow_mut().update(run, busy, view, news, filtered, |minion| outline.shows(minion));
        }
        Some(Bound { tree: if triage { &mut self.triage_tree } else { &mut self.run_tree }, outline })
    }
}

impl RunOutline<'_> {
    fn states_of(&self, path: &[&RunRow]) -> Vec<String> {
        let results = &self.run.results;
        let of_row = |row: &&RunRow| match row {
            RunRow::State(_, minion, index) | RunRow::StateOn(minion, index) => {
                Some(vec![results.states(minion).nth(*index)?.id.to_owned()])
            }
            RunRow::Cause(key) => Some(results.cause(*key)?.states.iter().map(str::to_owned).collect()),
            _ => None,
        };
        path.iter().find_map(of_row).unwrap_or_default()
    }

    fn masked(&self, line: Line) -> Line {
        match &self.masker {
            Some(masker) => line.rewritten(|text| masker.text(text)),
            None => line,
        }
    }
}

impl Outline for RunOutline<'_> {
    fn summary(&self, width: usize) -> Vec<Line> {
        self.summary_lines(width)
    }

    fn divider(&self, width: usize) -> Line {
        match self.grouping {
            Grouping::Cause => self.triage_line(),
            view => tabs::tab_line(self.run, view, self.keymap, width),
        }
    }

    fn caption(&self, _: usize) -> Line {
        self.masked(self.caption_line())
    }

    fn heading(&self) -> Option<Line> {
        self.column_names()
    }

    fn line(&self, node: &RunRow, width: usize) -> Line {
        self.masked(self.row(node, width).unwrap_or_default())
    }

    fn cursor_line(&self, node: &RunRow, width: usize) -> Line {
        let RunRow::MapRow(row) = node else { return self.line(node, width) };
        self.map_row.set(Some(*row));
        self.masked(self.map.borrow().line(*row, true))
    }

    fn step_along(&self, node: Option<&RunRow>, movement: Move) -> Option<bool> {
        match node {
            Some(RunRow::MapRow(row)) => self.map.borrow().step_along(*row, movement),
            _ if self.grouping == Grouping::Matrix => self.matrix.scroll(movement),
            _ => None,
        }
    }

    fn arrive(&self, node: &RunRow, movement: Move) {
        if let RunRow::MapRow(row) = node {
            self.map.borrow().arrive(*row, movement);
        }
    }

    fn empty(&self, keymap: &Keymap) -> String {
        let tally = self.run.tally();
        let groups = keymap.name(Action::View(Grouping::Changes));
        match self.grouping {
            _ if self.is_behind() => "Working it out…",
            _ if !self.filter.is_empty() => {
                return format!("Nothing in this run has that text. {} clears the filter.", keymap.name(Action::Back));
            }
            Grouping::Cause if tally.open() > 0 => "Nothing has failed so far.",
            Grouping::Cause if self.run.is_success() => "Nothing failed, and every minion answered.",
            Grouping::Matrix if self.matrix.group_count() > 0 => {
                return format!("No state differs from one group to another. {groups} shows the groups.");
            }
            _ if tally.total() == 0 && self.run.is_active() => "Waiting for the master to name the minions.",
            _ if self.run.minion_tally().total() == 0 => "This job went to no minion.",
            _ if tally.open() > 0 => "No results yet.",
            _ => return format!("This run has no states. {groups} shows its answers."),
        }
        .to_owned()
    }

    fn focus(&self, path: &[&RunRow]) -> Focus {
        let (minions, label) = path.iter().find_map(|node| self.minions_of(node)).unwrap_or_default();
        let cause = path
            .iter()
            .find_map(|node| if let RunRow::Cause(key) = node { self.run.results.cause(*key) } else { None });
        let in_step = path.iter().find_map(|node| if let RunRow::Minion(run, _) = node { Some(*run) } else { None });
        // A row of one minion has that minion's largest cause behind it.
        let cause_of_minion = || match &minions[..] {
            [minion] => self.run.results.causes().into_iter().find(|cause| cause.minions.contains(minion)),
            _ => None,
        };
        let onset = cause.or_else(cause_of_minion).and_then(|cause| self.onset(cause.key));
        let is_whole_cause = !path.iter().any(|node| matches!(node, RunRow::Minion(..)));
        Focus {
            states: self.states_of(path),
            cause: if is_whole_cause { cause.map(|cause| cause.key) } else { None },
            commit: onset.and_then(|onset| onset.tree.ranked.iter().find_map(revision_of_suspect)),
            minions,
            label,
            run: Some(in_step.unwrap_or(self.run.id)),
            origin: self.origin_of(path),
            source: self.source_of(path),
            blames_file_server: cause.is_some_and(|cause| self.clues(cause).suspect.is_some()),
            link: match path.first() {
                Some(RunRow::Suspect(key)) => self.first_suspect(*key).and_then(revision_of_suspect).map(Link::Commit),
                _ => None,
            },
            ..Focus::default()
        }
    }

    fn detail(&self, path: &[&RunRow], width: usize, room: usize) -> Vec<Para> {
        let paras = path.iter().find_map(|node| self.describe(node, width, room)).unwrap_or_default();
        self.scrubbed(paras)
    }

    fn nests(&self) -> bool {
        !matches!(self.grouping, Grouping::Map)
    }
}
