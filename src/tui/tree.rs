//! A cursor in a tree that is never built whole: only the children of rows on screen are asked for.
//!
//! Every list in the console is one of these. The cursor is a path of nodes, so it stays on its item as rows move.

use std::hash::Hash;
use std::rc::Rc;

use foldhash::HashMap;

use super::frame::Thumb;

/// A search for the next failure gives up after this many rows, rather than walk two million unfolded ones.
const MOST_SEARCHED: usize = 50_000;
/// Rows below the cursor that are fetched with it, so that those on screen are of one moment.
const ROWS_AHEAD: usize = 128;
/// The list scrolls before the cursor reaches its edge, so that the next rows can be seen coming.
const SCROLL_MARGIN: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    By(isize),
    Pages(isize),
    Top,
    Bottom,
    Fold,
    Unfold,
    Toggle,
    /// Unfold or fold everything.
    All(bool),
    NextFailure,
    PreviousFailure,
    /// To the first line that has the text of the filter.
    FirstMatch,
    /// To a row of the screen, as by a click.
    ToRow(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Leaf,
    Open,
    Closed,
    /// Its children are its own further rows: always shown, and not indented.
    Always,
}

impl Fold {
    pub fn open_if(open: bool) -> Self {
        if open { Self::Open } else { Self::Closed }
    }
}

pub trait Branches {
    type Node: Clone + Eq + Hash;

    /// Children are asked for again only when this changes.
    fn revision(&self) -> u64;
    /// Those after the first `wanted` may be left out.
    fn children(&self, parent: Option<&Self::Node>, wanted: usize) -> Vec<Self::Node>;
    /// How many rows the top level has, where that is known without listing them.
    fn root_count(&self) -> Option<usize> {
        None
    }
    /// How the node stands until the operator says otherwise.
    fn fold(&self, _node: &Self::Node) -> Fold {
        Fold::Leaf
    }
    fn is_failure(&self, _node: &Self::Node) -> bool {
        false
    }
    fn is_match(&self, _node: &Self::Node) -> bool {
        false
    }
}

/// Until the operator moves, the cursor keeps to one end, where the news arrives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pin {
    Top,
    Bottom,
    Free,
}

/// Each step is a node and its position among its siblings.
type Path<N> = Vec<(N, usize)>;

pub struct TreeRow<N> {
    pub node: N,
    pub depth: usize,
    pub fold: Fold,
    pub is_cursor: bool,
}

/// Where the cursor and the rows on screen are within the whole tree.
#[derive(Default)]
pub struct Whereabouts {
    /// The cursor's place and how many places there are: at the top level, and in any long list that it is inside.
    pub places: Vec<(usize, usize)>,
    pub thumb: Option<Thumb>,
}

pub struct Tree<N> {
    pub pin: Pin,
    /// The pin does not count for now.
    pub is_held: bool,
    cursor: Path<N>,
    /// The cursor's row on screen, and the rows that the screen has.
    row: usize,
    height: usize,
    toggled: HashMap<Vec<N>, bool>,
    all_open: Option<bool>,
    /// Each with how many were wanted. Fewer than that are all there are.
    children: HashMap<Option<N>, (usize, Rc<Vec<N>>)>,
    revision: u64,
}

impl<N> Default for Tree<N> {
    fn default() -> Self {
        Self {
            pin: Pin::Top,
            is_held: false,
            cursor: Vec::new(),
            row: 0,
            height: 1,
            toggled: HashMap::default(),
            all_open: None,
            children: HashMap::default(),
            revision: 0,
        }
    }
}

impl<N: Clone + Eq + Hash> Tree<N> {
    /// The node under the cursor and its ancestors, innermost first.
    pub fn cursor(&self) -> impl Iterator<Item = &N> {
        self.cursor.iter().rev().map(|(node, _)| node)
    }

    /// Finds the cursor again after the data has changed. If its node is gone, it takes the one in its place.
    pub fn sync(&mut self, source: &impl Branches<Node = N>) {
        if std::mem::replace(&mut self.revision, source.revision()) != self.revision {
            self.children.clear();
        }
        let pin = if self.is_held { Pin::Free } else { self.pin };
        let wanted = if pin == Pin::Free { std::mem::take(&mut self.cursor) } else { Vec::new() };
        let mut path = Path::new();
        for (node, hint) in wanted {
            let find = |siblings: &[N]| match siblings.get(hint) {
                Some(there) if *there == node => Some(hint),
                _ => siblings.iter().position(|other| *other == node),
            };
            let mut siblings = self.open_children(source, &path, hint + ROWS_AHEAD);
            if find(&siblings).is_none() {
                siblings = self.open_children(source, &path, usize::MAX);
            }
            let found = find(&siblings);
            let index = found.unwrap_or(hint.min(siblings.len().saturating_sub(1)));
            path.extend(siblings.get(index).map(|node| (node.clone(), index)));
            if found.is_none() {
                break;
            }
        }
        match pin {
            Pin::Bottom => {
                self.descend(source, &mut path);
                self.row = self.height - 1;
            }
            _ if path.is_empty() => {
                self.next(source, &mut path);
                self.row = 0;
            }
            _ => {}
        }
        self.cursor = path;
    }

    /// Whether anything moved or folded.
    pub fn go(&mut self, source: &impl Branches<Node = N>, movement: Move) -> bool {
        self.sync(source);
        self.is_held = false;
        let path = self.cursor.clone();
        let fold = self.fold(source, &path);
        self.pin = Pin::Free;
        match (movement, fold) {
            (Move::By(rows), _) => return self.walk(source, rows),
            (Move::Pages(pages), _) => return self.walk(source, pages * self.height as isize),
            (Move::ToRow(row), _) => return self.walk(source, row as isize - self.row as isize),
            (Move::Top, _) => self.pin = Pin::Top,
            (Move::FirstMatch, _) => {
                self.go(source, Move::Top);
                if self.find(source, 1, self.height, |node| source.is_match(node)) {
                    self.pin = Pin::Free;
                }
            }
            (Move::Bottom, _) => self.pin = Pin::Bottom,
            (Move::Fold | Move::Toggle, Fold::Open) | (Move::Unfold | Move::Toggle, Fold::Closed) => {
                self.toggled.insert(nodes(&path), fold == Fold::Closed);
            }
            (Move::Fold, _) if path.len() > 1 => {
                let parent = nodes(&path[..path.len() - 1]);
                while nodes(&self.cursor) != parent && self.walk(source, -1) {}
            }
            (Move::Fold | Move::Unfold | Move::Toggle, _) => return false,
            (Move::All(open), _) => {
                self.all_open = Some(open);
                self.toggled.clear();
            }
            (Move::NextFailure | Move::PreviousFailure, _) => {
                let way = if movement == Move::NextFailure { 1 } else { -1 };
                return self.find(source, way, MOST_SEARCHED, |node| source.is_failure(node));
            }
        }
        self.sync(source);
        true
    }

    /// Moves to the next row that is wanted, if one lies within `most` rows.
    fn find(
        &mut self,
        source: &impl Branches<Node = N>,
        way: isize,
        most: usize,
        is_wanted: impl Fn(&N) -> bool,
    ) -> bool {
        let mut path = self.cursor.clone();
        for rows in 1..most as isize {
            if !self.step(source, &mut path, way) {
                break;
            }
            if path.last().is_some_and(|(node, _)| is_wanted(node)) {
                // It comes to rest high up, so that what it says is on screen below it.
                self.row = self.row.saturating_add_signed(rows * way).min(self.height / 2);
                self.cursor = path;
                return true;
            }
        }
        false
    }

    /// The rows on screen.
    pub fn rows(&mut self, source: &impl Branches<Node = N>, height: usize) -> (Vec<TreeRow<N>>, Whereabouts) {
        self.height = height.max(1);
        self.sync(source);
        if self.cursor.is_empty() {
            return Default::default();
        }
        let mut side = |way| {
            let mut path = self.cursor.clone();
            let mut paths = Vec::new();
            while paths.len() + 1 < height && self.step(source, &mut path, way) {
                paths.push(path.clone());
            }
            paths
        };
        let mut above = side(-1);
        let below = side(1);
        let margin = SCROLL_MARGIN.min((self.height - 1) / 4);
        above.truncate(self.row.clamp(margin, self.height - 1 - margin).max(self.height - 1 - below.len()));
        self.row = above.len();
        let paths: Vec<_> = above.into_iter().rev().chain([self.cursor.clone()]).chain(below).take(height).collect();
        let position_in_tree = self.position_in_tree(source, &paths);
        let row = |(index, path): (usize, Path<N>)| {
            let (node, _) = path.last()?.clone();
            Some(TreeRow { node, depth: path.len() - 1, fold: self.fold(source, &path), is_cursor: index == self.row })
        };
        (paths.into_iter().enumerate().filter_map(row).collect(), position_in_tree)
    }

    fn position_in_tree(&mut self, source: &impl Branches<Node = N>, shown: &[Path<N>]) -> Whereabouts {
        let (Some(first), Some(last)) = (shown.first(), shown.last()) else { return Whereabouts::default() };
        let roots = source.root_count().unwrap_or_else(|| self.open_children(source, &[], usize::MAX).len());
        let mut places = Vec::from_iter(self.cursor.first().map(|(_, index)| (index + 1, roots.max(index + 1))));
        places.extend(self.cursor.windows(2).filter_map(|pair| {
            let (wanted, siblings) = self.children.get(&Some(pair[0].0.clone()))?;
            (self.height..*wanted).contains(&siblings.len()).then_some((pair[1].1 + 1, siblings.len()))
        }));
        let mut next = last.clone();
        let end = if self.next(source, &mut next) { self.fraction(&next, roots) } else { 1.0 };
        let start = self.fraction(first, roots);
        Whereabouts { places, thumb: (start > 0.0 || end < 1.0).then_some(Thumb { start, end: end.max(start) }) }
    }

    /// How far down the tree a row is. Counting the rows above it would mean building them, so each row is taken to be
    /// as tall as its siblings.
    fn fraction(&self, path: &[(N, usize)], roots: usize) -> f64 {
        let mut share = 1.0 / roots.max(1) as f64;
        let mut above = path.first().map_or(0.0, |(_, index)| *index as f64 * share);
        for pair in path.windows(2) {
            let siblings = self.children.get(&Some(pair[0].0.clone())).map_or(1, |(_, siblings)| siblings.len());
            share /= (siblings + 1) as f64;
            above += (pair[1].1 + 1) as f64 * share;
        }
        above.min(1.0)
    }

    fn walk(&mut self, source: &impl Branches<Node = N>, rows: isize) -> bool {
        let mut path = std::mem::take(&mut self.cursor);
        let moved = (0..rows.abs()).take_while(|_| self.step(source, &mut path, rows.signum())).count();
        self.row = self.row.saturating_add_signed(moved as isize * rows.signum()).min(self.height - 1);
        self.cursor = path;
        moved > 0
    }

    fn step(&mut self, source: &impl Branches<Node = N>, path: &mut Path<N>, way: isize) -> bool {
        if way > 0 { self.next(source, path) } else { self.previous(source, path) }
    }

    fn next(&mut self, source: &impl Branches<Node = N>, path: &mut Path<N>) -> bool {
        if let Some(first) = self.open_children(source, path, 0).first() {
            path.push((first.clone(), 0));
            return true;
        }
        for depth in (0..path.len()).rev() {
            let index = path[depth].1 + 1;
            if let Some(sibling) = self.open_children(source, &path[..depth], index).get(index) {
                path.truncate(depth);
                path.push((sibling.clone(), index));
                return true;
            }
        }
        false
    }

    fn previous(&mut self, source: &impl Branches<Node = N>, path: &mut Path<N>) -> bool {
        if matches!(path[..], [] | [(_, 0)]) {
            return false;
        }
        let before = path.pop().and_then(|(_, index)| index.checked_sub(1));
        if let Some((sibling, index)) =
            before.and_then(|index| Some((self.open_children(source, path, index).get(index)?.clone(), index)))
        {
            path.push((sibling, index));
            self.descend(source, path);
        }
        true
    }

    /// To the last row beneath `path`.
    fn descend(&mut self, source: &impl Branches<Node = N>, path: &mut Path<N>) {
        while let children = self.open_children(source, path, usize::MAX)
            && let Some(last) = children.last()
        {
            path.push((last.clone(), children.len() - 1));
        }
    }

    /// At least as far as the one at `through`.
    fn open_children(&mut self, source: &impl Branches<Node = N>, path: &[(N, usize)], through: usize) -> Rc<Vec<N>> {
        let parent = path.last().map(|(node, _)| node);
        if parent.is_some() && !matches!(self.fold(source, path), Fold::Open | Fold::Always) {
            return Rc::default();
        }
        let (wanted, children) = self.children.entry(parent.cloned()).or_default();
        if through >= children.len() && children.len() >= *wanted {
            *wanted = through.max(ROWS_AHEAD).saturating_mul(2);
            *children = Rc::new(source.children(parent, *wanted));
        }
        children.clone()
    }

    fn fold(&self, source: &impl Branches<Node = N>, path: &[(N, usize)]) -> Fold {
        match path.last().map_or(Fold::Leaf, |(node, _)| source.fold(node)) {
            fixed @ (Fold::Leaf | Fold::Always) => fixed,
            natural => self.toggled.get(&nodes(path)).copied().or(self.all_open).map_or(natural, Fold::open_if),
        }
    }
}

fn nodes<N: Clone>(path: &[(N, usize)]) -> Vec<N> {
    path.iter().map(|(node, _)| node.clone()).collect()
}

/// A [`Branches::revision`] from all that the rows depend on.
pub fn revision_of(inputs: impl Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::fast::FixedState::default(), inputs)
}
