//! Run and Triage: two views of one run, which share their rows.

mod analysis;
mod branches;
mod details;
mod pictures;
mod rows;
mod summary;
mod triage;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, btree_map};
use std::rc::Rc;

use self::analysis::Analysis;
use crate::engine::results::{Outcome, Plan, Search};
use crate::engine::{Engine, Phase, Run, RunId, Slot, Snapshot};
use crate::salt::MinionId;
use crate::salt::secrets::Masker;
use crate::tui::canvas::{Line, Para};
use crate::tui::keys::{Action, Keymap};
use crate::tui::pages::PageLink;
use crate::tui::pane::{Bound, Focus, Outline, Rest, Viewport};
use crate::tui::theme::Role;
use crate::tui::tree::{Tree, revision_of};

/// One long id must not push every row's text off the screen.
const WIDEST_ALIGNED_ID: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Grouping {
    Minion,
    Plan,
    State,
    Outcome,
    Matrix,
    Map,
    Slowest,
    /// An orchestration's steps.
    Step,
    /// Triage.
    Cause,
}

impl Grouping {
    const CYCLE: [Self; 7] =
        [Self::Minion, Self::Plan, Self::State, Self::Outcome, Self::Matrix, Self::Map, Self::Slowest];

    fn natural(run: &Run) -> Self {
        match () {
            () if run.is_runner() && run.runs_states() => Self::Step,
            () if run.call.is_some() && (run.is_preview() || !run.runs_states()) => Self::Plan,
            () => Self::Minion,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Node {
    Minion(RunId, MinionId),
    /// A minion's states with one outcome.
    States(RunId, MinionId, Outcome),
    State(RunId, MinionId, usize),
    /// The minions in one phase.
    Phase(Phase),
    Plan(u64),
    /// The minions of a plan.
    Members(u64),
    /// One state across the fleet, by its place in [`RunOutline::across`].
    Across(usize),
    /// That state on one minion.
    StateOn(MinionId, usize),
    MatrixRow(MinionId),
    MatrixKey,
    MapRow(usize),
    Step(usize),
    Cause(u64),
    /// The minions of a cause.
    Sufferers(u64),
    Departures,
    /// What changed since earlier runs, and one finding of that.
    Since,
    Finding(usize),
    /// One row of running text, numbered within its parent.
    Text(usize, Role, Rc<str>),
}

/// The heat strip, and what it was made for.
type Strip = RefCell<Option<(u64, Vec<Line>)>>;

#[derive(Default)]
pub struct RunScreen {
    run: Option<RunId>,
    pub filter: String,
    pub marks: BTreeSet<MinionId>,
    grouping: Option<Grouping>,
    run_tree: Tree<Node>,
    triage_tree: Tree<Node>,
    studies: Analysis,
    /// How many minions the run had, and the width of their ids.
    id_width: (usize, usize),
    ordering: Rest,
    strip: Strip,
    /// What an empty screen says.
    pub waiting_for: Option<String>,
}

impl RunScreen {
    pub fn showing(run: RunId) -> Self {
        Self { run: Some(run), ..Self::default() }
    }

    pub fn run(&self) -> Option<RunId> {
        self.run
    }

    /// Starts on what the last frame found missing or out of date.
    pub fn start_analysis(&self, engine: &Engine) {
        self.run.and_then(|id| engine.runs.get(id)).into_iter().for_each(|run| self.studies.worker.start_on(run));
    }

    /// Ends when something that was being worked out for the screen is ready.
    pub async fn analysis_finished(&self) {
        self.studies.worker.finished().await;
    }

    pub fn regroup(&mut self, run: &Run) {
        let (natural, now) = (Grouping::natural(run), self.grouping.unwrap_or(Grouping::natural(run)));
        let cycle: Vec<Grouping> =
            Grouping::CYCLE.into_iter().chain((natural == Grouping::Step).then_some(natural)).collect();
        self.grouping = cycle.iter().cycle().skip_while(|grouping| **grouping != now).nth(1).copied();
        self.run_tree = Tree::default();
    }

    pub fn bind<'a>(&'a mut self, view: Viewport<'a>, triage: bool) -> Option<Bound<'a, RunOutline<'a>>> {
        let run = view.engine().runs.get(self.run?)?;
        let in_flux = if run.is_active() { run.tally().total() } else { 0 };
        // Progress events add states and leave the run's own revision alone.
        let progress = (run.is_active() || run.is_runner()).then_some(view.revision);
        let news = self.ordering.lagging(revision_of((run.revision, progress)), view, in_flux, Rest::ORDERING);
        if self.id_width.0 != run.tally().total() {
            let widest = run.slots().keys().map(|id| id.len()).max().unwrap_or(0);
            self.id_width = (run.tally().total(), widest.min(WIDEST_ALIGNED_ID));
        }
        if view.in_haste {
            self.studies.take_finished();
        }
        let mut outline = RunOutline {
            view,
            run,
            grouping: if triage { Grouping::Cause } else { self.grouping.unwrap_or(Grouping::natural(run)) },
            filter: self.filter.trim(),
            search: None,
            marks: &self.marks,
            studies: &self.studies,
            snapshot: OnceCell::new(),
            id_width: self.id_width.1,
            news,
            strip: &self.strip,
            map_walk: RefCell::default(),
            masker: (!view.reveal).then(|| run.screen_masker(view.masker())),
        };
        outline.search = outline.searched();
        Some(Bound { tree: if triage { &mut self.triage_tree } else { &mut self.run_tree }, outline })
    }
}

pub struct RunOutline<'a> {
    view: Viewport<'a>,
    run: &'a Run,
    grouping: Grouping,
    filter: &'a str,
    /// What the filter finds, and whether those are the minions to hide. In a large run it may lag behind `filter`.
    search: Option<Rc<(Search, bool)>>,
    marks: &'a BTreeSet<MinionId>,
    studies: &'a Analysis,
    snapshot: OnceCell<Snapshot>,
    id_width: usize,
    /// Changes when the run has, though for a large one not at once.
    news: u64,
    strip: &'a Strip,
    /// Where the map's last row began, and the minions from there on.
    map_walk: RefCell<Option<(usize, btree_map::Iter<'a, MinionId, Slot>)>>,
    /// None while secrets are revealed.
    masker: Option<Masker>,
}

impl<'a> RunOutline<'a> {
    /// This run, or the job of one of its orchestration's steps.
    fn run_of(&self, id: RunId) -> &'a Run {
        self.view.engine().runs.get(id).unwrap_or(self.run)
    }

    /// Such as `plan A`.
    fn plan_name(&self, plan: &Plan) -> String {
        format!("plan {}", rows::letters(self.run.results.plan_position(plan)))
    }

    /// The minions that a row stands for, and what a confirmation calls them.
    fn minions_of(&self, node: &Node) -> Option<(Vec<MinionId>, String)> {
        let listed =
            |minions: &BTreeSet<MinionId>| minions.iter().filter(|minion| self.shows(minion)).cloned().collect();
        Some(match node {
            Node::Minion(_, minion) | Node::MatrixRow(minion) | Node::StateOn(minion, _) => {
                (vec![minion.clone()], minion.to_string())
            }
            Node::Phase(phase) => (
                self.in_phase(*phase).cloned().collect(),
                format!("those {}", crate::tui::words::phase_sign(*phase, self.run.is_preview()).word),
            ),
            Node::Plan(key) => self.run.results.plan(*key).map(|plan| (listed(&plan.minions), self.plan_name(plan)))?,
            Node::Cause(key) => (listed(&self.run.results.cause(*key)?.minions), "this cause".to_owned()),
            Node::Departures => {
                (self.run.preview_drift.keys().cloned().collect(), "those unlike their preview".to_owned())
            }
            Node::Finding(index) => {
                (self.comparison().findings.get(*index)?.minions.clone(), "this finding".to_owned())
            }
            Node::MapRow(row) => {
                (self.map_row(*row).map(|(minion, _)| minion.clone()).collect(), "this row".to_owned())
            }
            Node::Across(index) => {
                let sightings = self.sightings(*index);
                let mut shown = sightings.iter().filter(|(_, minion, _)| self.shows(minion)).peekable();
                let worst = shown.peek().map(|(outcome, ..)| *outcome);
                let minions =
                    shown.filter(|(outcome, ..)| Some(*outcome) == worst).map(|(_, minion, _)| minion.clone());
                (minions.collect(), "this state".to_owned())
            }
            _ => return None,
        })
    }
}

impl Outline for RunOutline<'_> {
    fn summary(&self, width: usize) -> Vec<Line> {
        self.summary_lines(width)
    }

    fn heading(&self) -> Option<Line> {
        self.column_names()
    }

    fn line(&self, node: &Node, width: usize) -> Line {
        let line = self.row(node, width).unwrap_or_default();
        match &self.masker {
            Some(masker) => line.rewritten(|text| masker.text(text)),
            None => line,
        }
    }

    fn empty(&self, keymap: &Keymap) -> String {
        let tally = self.run.tally();
        match self.grouping {
            _ if self.is_behind() => "Working it out…",
            _ if !self.filter.is_empty() => {
                return format!("Nothing in this run has that text. {} clears the filter.", keymap.name(Action::Back));
            }
            Grouping::Cause if tally.open() > 0 => "Nothing has failed so far.",
            Grouping::Cause if self.run.is_success() => "Nothing failed, and every minion answered.",
            _ if tally.total() == 0 && self.run.is_active() => "Waiting for the master to name the minions.",
            _ if tally.total() == 0 => "This job went to no minion.",
            _ if tally.open() > 0 => "No results yet.",
            _ => return format!("This run has no states. Press {} for another grouping.", keymap.name(Action::Group)),
        }
        .to_owned()
    }

    fn focus(&self, path: &[&Node]) -> Focus {
        let (minions, label) = path.iter().find_map(|node| self.minions_of(node)).unwrap_or_default();
        let cause =
            path.iter().find_map(|node| if let Node::Cause(key) = node { self.run.results.cause(*key) } else { None });
        let in_step = path.iter().find_map(|node| if let Node::Minion(run, _) = node { Some(*run) } else { None });
        Focus {
            minions,
            label,
            run: Some(in_step.unwrap_or(self.run.id)),
            source: self.source_of(path).map(PageLink::Page),
            blames_file_server: cause.is_some_and(|cause| self.clues(cause).suspect.is_some()),
            link: None,
        }
    }

    fn detail(&self, path: &[&Node], width: usize, room: usize) -> Vec<Para> {
        let paras = path.iter().find_map(|node| self.describe(node, width, room)).unwrap_or_default();
        self.scrubbed(paras)
    }

    fn nests(&self) -> bool {
        !matches!(self.grouping, Grouping::Map)
    }
}
