//! A run bound to a viewport for one frame or one key. The other files add the rows, their text and their details.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::hash::Hash;
use std::rc::Rc;

use foldhash::HashMap;

use super::analysis::Analysis;
use super::letters::GroupLetters;
use super::map::MinionMap;
use super::matrix::{GroupMatrix, ran_states};
use crate::document::words::folded_hosts;
use crate::engine::results::{Cause, Group, Search};
use crate::engine::{Run, RunId, Snapshot};
use crate::salt::MinionId;
use crate::salt::secrets::Masker;
use crate::tui::canvas::{Line, Para};
use crate::tui::grouping::Grouping;
use crate::tui::keys::Keymap;
use crate::tui::pane::Viewport;
use crate::tui::tree::revision_of;

/// While returns arrive, a list of ids is folded anew for most frames, and so only this far.
const MOST_FOLDED_IN_FLUX: usize = 600;
/// So many of the largest groups are enough to tell what kind of run it is.
const GROUPS_TRIED: usize = 20;

/// What takes a pass over the run's minions, kept until the run has changed.
#[derive(Default)]
pub struct Memos {
    pub made_for: u64,
    pub strip: Option<(u64, Vec<Line>)>,
    /// By the revision of the history's answers.
    pub failing_elsewhere: Option<(u64, usize)>,
    /// By group, and by whether secrets are revealed.
    pub answer_diffs: HashMap<(u64, bool), Option<Vec<Para>>>,
    pub names: HashMap<u64, Rc<str>>,
}

pub struct RunOutline<'a> {
    pub(super) view: Viewport<'a>,
    pub(super) keymap: &'a Keymap,
    pub(super) run: &'a Run,
    pub(super) grouping: Grouping,
    pub(super) filter: &'a str,
    /// What the filter finds, and whether those are the minions to hide. In a large run it may lag behind `filter`.
    pub(super) search: Option<Rc<(Search, bool)>>,
    pub(super) marks: &'a BTreeSet<MinionId>,
    pub(super) studies: &'a Analysis,
    pub(super) snapshot: OnceCell<Snapshot>,
    pub(super) id_width: usize,
    /// Changes when the run has, though for a large one not at once.
    pub(super) news: u64,
    pub(super) memos: &'a RefCell<Memos>,
    pub(super) letters: &'a GroupLetters,
    pub(super) map: &'a RefCell<MinionMap>,
    /// The map's row that the cursor was last drawn on.
    pub(super) map_row: Cell<Option<usize>>,
    pub(super) matrix: &'a GroupMatrix,
    pub(super) busy: Option<&'a Cause>,
    /// None while secrets are revealed.
    pub(super) masker: Option<Masker>,
}

impl<'a> RunOutline<'a> {
    /// This run, or the job of one of its orchestration's steps.
    pub(super) fn run_of(&self, id: RunId) -> &'a Run {
        self.view.engine().runs.get(id).unwrap_or(self.run)
    }

    /// Such as `group A`.
    pub(super) fn group_name(&self, group: &Group) -> String {
        format!("group {}", self.letters.of(group.key))
    }

    pub(super) fn is_busy(&self, minion: &str) -> bool {
        self.busy.is_some_and(|cause| cause.minions.contains(minion))
    }

    pub(super) fn busy_count(&self) -> usize {
        self.busy.map_or(0, |cause| cause.minions.len())
    }

    /// The folded ids of `count` minions. `row` tells this list from the run's others.
    pub(super) fn names<'m>(
        &self,
        row: impl Hash,
        minions: impl IntoIterator<Item = &'m MinionId>,
        count: usize,
        width: usize,
    ) -> Rc<str> {
        let most = if self.run.is_active() && self.view.allow_stale { MOST_FOLDED_IN_FLUX } else { usize::MAX };
        let fold = || folded_hosts(minions.into_iter().take(most), count, width).into();
        let key = revision_of((row, width, self.filter, count, most));
        self.memos.borrow_mut().names.entry(key).or_insert_with(fold).clone()
    }

    /// For text that is cut to a column. Once it is cut, a secret in it could no longer be recognised.
    pub(super) fn masked_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.masker.as_ref().map_or(text.into(), |masker| masker.text(text))
    }

    /// Saved output may not say what was called. It is then a state run if most of its minions returned states.
    pub(super) fn has_groups(&self) -> bool {
        if self.run.call.is_some() {
            return self.run.runs_states();
        }
        let with_states = self.run.results.groups().take(GROUPS_TRIED).filter(|group| ran_states(self.run, group));
        let counted = self.run.results.groups().take(GROUPS_TRIED).map(|group| group.minions.len());
        with_states.map(|group| group.minions.len()).sum::<usize>() * 2 > counted.sum()
    }
}
