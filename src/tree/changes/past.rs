//! The trees as they were at past moments, with each version of a file read and parsed once.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use jiff::Timestamp;

use super::checkout::{Checkout, Rewrite, TimeWindow, checkouts};
use super::edit::{FileVersion, Revision};
use super::window::{Arrival, TreeChange};
use crate::tree::error::TreeError;
use crate::tree::files::TreeFiles;
use crate::tree::reads::{Delta, ParsedFile, PillarDelta, Routes, TreeVersion, routes_from_top};
use crate::tree::roots::TreeKind;

/// Following a change of the links means reading every SLS again, so it is not done for more files than this.
const MOST_LINKING_EDITS: usize = 200;

type TreePath = (TreeKind, String);
/// A window, by how many moves of a branch and writes of a file came before each of its ends.
pub type WindowKey = (usize, usize);

struct Shelf {
    checkouts: Vec<Checkout>,
    parsed: RefCell<HashMap<(String, u64), Rc<ParsedFile>>>,
}

impl Shelf {
    fn parse(&self, path: &str, version: FileVersion) -> Rc<ParsedFile> {
        let mut parsed = self.parsed.borrow_mut();
        let new = || Rc::new(ParsedFile::new(path.to_owned(), version.text, version.digest));
        Rc::clone(parsed.entry((path.to_owned(), version.digest)).or_insert_with(new))
    }

    fn of(&self, tree: TreeKind) -> impl Iterator<Item = &Checkout> {
        self.checkouts.iter().filter(move |checkout| checkout.tree == tree)
    }
}

pub struct Snapshot {
    shelf: Rc<Shelf>,
    time: Timestamp,
    /// That which this one is, but for the files that `files` began with.
    base: Option<Rc<Snapshot>>,
    files: RefCell<HashMap<TreePath, Option<Rc<ParsedFile>>>>,
    replaced: Vec<TreePath>,
    paths: [OnceCell<Rc<BTreeSet<String>>>; 2],
    routes: [OnceCell<Routes>; 2],
}

impl Snapshot {
    fn at(shelf: &Rc<Shelf>, time: Timestamp) -> Self {
        let (files, replaced, paths, routes) = Default::default();
        Self { shelf: Rc::clone(shelf), time, base: None, files, replaced, paths, routes }
    }

    fn with(self: &Rc<Self>, versions: impl Iterator<Item = (TreePath, Option<FileVersion>)>) -> Self {
        let mut files = HashMap::new();
        for (place, version) in versions {
            let file = version.map(|version| self.shelf.parse(&place.1, version));
            files.insert(place, file);
        }
        let replaced = files.keys().cloned().collect();
        Self { base: Some(Rc::clone(self)), files: RefCell::new(files), replaced, ..Self::at(&self.shelf, self.time) }
    }

    /// The base, where it has the same files in this tree.
    fn same_base(&self, tree: TreeKind) -> Option<&Self> {
        if self.replaced.iter().any(|(own, _)| *own == tree) { None } else { self.base.as_deref() }
    }
}

impl TreeVersion for Snapshot {
    fn file(&self, tree: TreeKind, path: &str) -> Option<Rc<ParsedFile>> {
        let place = (tree, path.to_owned());
        if let Some(known) = self.files.borrow().get(&place) {
            return known.clone();
        }
        if let Some(base) = &self.base {
            return base.file(tree, path);
        }
        let version = self.shelf.of(tree).find_map(|checkout| checkout.file_at(path, self.time));
        let file = version.map(|version| self.shelf.parse(path, version));
        self.files.borrow_mut().insert(place, file.clone());
        file
    }

    fn paths(&self, tree: TreeKind) -> Rc<BTreeSet<String>> {
        let list = || {
            let Some(base) = &self.base else {
                return Rc::new(self.shelf.of(tree).flat_map(|checkout| checkout.paths_at(self.time)).collect());
            };
            let mut paths = base.paths(tree);
            for (own, path) in &self.replaced {
                if *own == tree && !paths.contains(path) {
                    Rc::make_mut(&mut paths).insert(path.clone());
                }
            }
            paths
        };
        Rc::clone(self.paths[tree as usize].get_or_init(list))
    }

    fn routes(&self, tree: TreeKind) -> &Routes {
        match self.same_base(tree) {
            Some(base) => base.routes(tree),
            None => self.routes[tree as usize].get_or_init(|| routes_from_top(self, tree)),
        }
    }
}

/// The trees without some changes and with them.
pub struct Step {
    pub before: Snapshot,
    pub after: Snapshot,
    pillar: OnceCell<PillarDelta>,
    changes_links: [OnceCell<bool>; 2],
}

impl Step {
    fn new(before: Snapshot, after: Snapshot) -> Self {
        Self { before, after, pillar: OnceCell::new(), changes_links: Default::default() }
    }

    /// Whether it alters how an SLS bears on others: the top file, includes, extensions, or what requisites go by.
    pub fn changes_links(&self, tree: TreeKind) -> bool {
        let differs = |path: &str| {
            let [old, new] =
                [&self.before, &self.after].map(|version| version.file(tree, path).map(|file| file.links()));
            path == "top.sls" || old != new
        };
        *self.changes_links[tree as usize]
            .get_or_init(|| self.paths(tree).filter(|it| it.ends_with(".sls")).any(differs))
    }

    pub fn paths(&self, tree: TreeKind) -> impl Iterator<Item = &str> {
        self.before.replaced.iter().filter(move |(own, _)| *own == tree).map(|(_, path)| path.as_str())
    }

    pub fn pillar(&self) -> &PillarDelta {
        self.pillar.get_or_init(|| {
            let edited: BTreeSet<String> = self.paths(TreeKind::Pillar).map(String::from).collect();
            if edited.is_empty() {
                PillarDelta(Delta::default())
            } else {
                PillarDelta::between(&self.before, &self.after, &edited)
            }
        })
    }
}

/// What happened to the trees within a window.
pub struct Period {
    pub window: TimeWindow,
    pub end: Rc<Snapshot>,
    /// Each is tried on the trees as they were at the end, so that it does not matter in which order they were made.
    pub changes: Vec<(TreeChange, Step)>,
    /// All the changes together.
    pub whole: Step,
    pub gaps: Vec<TreeError>,
    /// So many uncommitted files alter the links between SLS that the tree was probably copied into place.
    pub is_copied: bool,
}

/// The state tree of one environment and the pillar trees. Not for another thread: open it where it is used.
pub struct Past {
    shelf: Rc<Shelf>,
    now: Snapshot,
    gaps: Vec<TreeError>,
    /// The master has a pillar source that is no tree of ours.
    pub has_other_pillar: bool,
    /// When a branch moved or a file was written, in order.
    events: Vec<Timestamp>,
    periods: RefCell<HashMap<WindowKey, Rc<Period>>>,
}

impl Past {
    pub(in crate::tree) fn open(trees: Vec<Result<TreeFiles, TreeError>>, has_other_pillar: bool) -> Self {
        let mut all = Vec::new();
        let mut gaps = Vec::new();
        for files in trees {
            match files {
                Ok(mut files) => {
                    gaps.append(&mut files.gaps);
                    all.extend(checkouts(files));
                }
                Err(error) => gaps.push(error),
            }
        }
        let mut events: Vec<Timestamp> = all.iter().flat_map(Checkout::events).collect();
        events.sort_unstable();
        let shelf = Rc::new(Shelf { checkouts: all, parsed: RefCell::default() });
        Self {
            now: Snapshot::at(&shelf, Timestamp::MAX),
            shelf,
            gaps,
            has_other_pillar,
            events,
            periods: RefCell::default(),
        }
    }

    pub(super) fn now(&self) -> &Snapshot {
        &self.now
    }

    /// Whether the states have a folder, or a branch that the master is known to have fetched by then.
    pub(super) fn was_served_at(&self, time: Timestamp) -> bool {
        self.shelf.of(TreeKind::States).any(|it| it.on_disk.is_some() || it.timeline().is_logged_from(time))
    }

    pub(super) fn key_of(&self, window: TimeWindow) -> WindowKey {
        let count_until = |time| self.events.partition_point(|event| *event <= time);
        (count_until(window.after), count_until(window.until))
    }

    pub(super) fn period(&self, window: TimeWindow) -> Rc<Period> {
        let mut periods = self.periods.borrow_mut();
        Rc::clone(periods.entry(self.key_of(window)).or_insert_with(|| Rc::new(self.read_period(window))))
    }

    fn read_period(&self, window: TimeWindow) -> Period {
        let mut gaps = self.gaps.clone();
        let mut changes: Vec<TreeChange> = Vec::new();
        let mut places: HashMap<Revision, usize> = HashMap::new();
        let mut at_start = HashMap::new();
        for (rank, checkout) in self.shelf.checkouts.iter().enumerate() {
            for mut change in checkout.changes(window, &mut gaps) {
                change.edits.retain(|edit| !self.is_shadowed(rank, &edit.path, window));
                for edit in change.edits.iter().filter(|_| change.arrival != Arrival::EditedSince) {
                    let committed = || checkout.committed_at(&edit.path, window.after);
                    at_start.entry((edit.tree, edit.path.clone())).or_insert_with(committed);
                }
                // One repository often holds both trees, and environments share roots.
                match places.get(&change.revision) {
                    Some(&place) => changes[place].edits.extend(change.edits),
                    None if change.edits.is_empty() => {}
                    None => {
                        places.insert(change.revision.clone(), changes.len());
                        changes.push(change);
                    }
                }
            }
        }
        let mut distinct = Vec::new();
        for gap in gaps {
            if !distinct.contains(&gap) {
                distinct.push(gap);
            }
        }
        let end = Rc::new(Snapshot::at(&self.shelf, window.until));
        let whole = Step::new(end.with(at_start.into_iter()), end.with([].into_iter()));
        let changes: Vec<_> = changes.into_iter().map(|change| with_step(&end, change)).collect();
        let uncommitted = changes.iter().filter(|(change, _)| change.revision.commit().is_none());
        let is_copied =
            uncommitted.filter(|(_, step)| step.changes_links(TreeKind::States)).count() > MOST_LINKING_EDITS;
        if is_copied {
            distinct.push(TreeError::TooManyEdits(MOST_LINKING_EDITS));
        }
        Period { window, end, changes, whole, gaps: distinct, is_copied }
    }

    /// Salt serves a state file from the first root that has it.
    fn is_shadowed(&self, rank: usize, path: &str, window: TimeWindow) -> bool {
        let has_it_throughout = |earlier: &Checkout| {
            earlier.tree == TreeKind::States
                && [window.after, window.until].iter().all(|at| earlier.file_at(path, *at).is_some())
        };
        self.shelf.checkouts[rank].tree == TreeKind::States
            && self.shelf.checkouts[..rank].iter().any(has_it_throughout)
    }

    /// Whether a file was written since the window began in a way that the period's changes do not tell.
    pub(super) fn rewrite_of(&self, tree: TreeKind, path: &str, period: &Period) -> Option<Rewrite> {
        let checkout = self.shelf.of(tree).find(|checkout| checkout.file_at(path, period.window.until).is_some())?;
        let is_its_commit = |(change, _): &(TreeChange, Step)| {
            change.revision.commit().is_some() && change.edits.iter().any(|edit| edit.tree == tree && edit.path == path)
        };
        let has_commit = period.changes.iter().any(is_its_commit);
        // A commit of another path changes a file that is a symbolic link.
        if !has_commit && checkout.differs_across(path, period.window) {
            return Some(Rewrite::Within);
        }
        match checkout.rewrite_of(path, period.window)? {
            Rewrite::Within if has_commit => None,
            rewrite => Some(rewrite),
        }
    }

    pub(super) fn is_all_in_git(&self, tree: TreeKind) -> bool {
        self.shelf.of(tree).all(|checkout| checkout.tracked.is_ok())
    }

    pub(super) fn has_remote(&self) -> bool {
        self.shelf.checkouts.iter().any(|checkout| checkout.on_disk.is_none())
    }
}

fn with_step(end: &Rc<Snapshot>, mut change: TreeChange) -> (TreeChange, Step) {
    change.edits.sort_by(|a, b| (a.tree, &a.path).cmp(&(b.tree, &b.path)));
    change.edits.dedup_by(|a, b| (a.tree, &a.path, &a.after) == (b.tree, &b.path, &b.after));
    let edits = || change.edits.iter().map(|edit| ((edit.tree, edit.path.clone()), edit));
    let mut before = end.with(edits().map(|(place, edit)| (place, edit.before.clone())));
    let mut after = end.with(edits().map(|(place, edit)| (place, edit.after.clone())));
    if change.arrival == Arrival::Withdrawn {
        std::mem::swap(&mut before, &mut after);
    }
    (change, Step::new(before, after))
}
