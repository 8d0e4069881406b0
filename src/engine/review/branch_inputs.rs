//! Which of a minion's states a branch gives other inputs, whether or not a preview shows it.

use std::collections::{BTreeMap, BTreeSet};

use super::input_changes::{Change, Difference, InputChange, MinionInputs};
use super::input_check::{Unchecked, leaves_noise_in_preview};
use crate::salt::inputs::InputKind;

#[derive(Default)]
pub(super) struct BranchInputs<'a> {
    /// By the state's id.
    pub changes: BTreeMap<&'a str, Vec<InputChange>>,
    pub unchecked: BTreeSet<Unchecked>,
    /// The ids of the states in whose previews nothing is noise.
    pub unproved: BTreeSet<&'a str>,
}

impl<'a> BranchInputs<'a> {
    pub fn of(base: MinionInputs<'a>, branch: MinionInputs<'a>) -> Self {
        let mut inputs = Self::default();
        let mut by_id: BTreeMap<&str, Vec<Difference>> = BTreeMap::new();
        for difference in base.differences(branch) {
            // The minion's cache of the base may also hold files that this run does not read.
            if difference.input.kind == InputKind::RealRunOnly && difference.change != Change::Removed {
                inputs.unchecked.insert(Unchecked::Unreadable(difference.input.clone()));
            }
            // The previews show the order, and what is excluded. A download's address is among the arguments.
            let is_download = matches!(difference.input.kind, InputKind::Download | InputKind::LaterDownload);
            if difference.change != Change::Moved && !difference.input.id.is_empty() && !is_download {
                by_id.entry(&difference.input.id).or_default().push(difference);
            }
        }
        for (id, differences) in by_id {
            inputs.judge_state(id, &differences);
        }
        inputs
    }

    fn judge_state(&mut self, id: &'a str, differences: &[Difference]) {
        let (imports, others): (Vec<Difference>, Vec<Difference>) =
            differences.iter().partition(|difference| difference.input.kind == InputKind::Import);
        let mut changes = Vec::new();
        let mut unchecked = Vec::new();
        for difference in others {
            let is_template = difference.input.kind == InputKind::Template;
            let is_usual = difference.is_its_usual_variation();
            match difference.change {
                Change::ClockReading if is_usual || is_template && imports.is_empty() => continue,
                Change::Unreadable => unchecked.push(Unchecked::Unreadable(difference.input.clone())),
                _ if is_usual => unchecked.push(Unchecked::Varying(difference.input.clone())),
                _ => changes.push(difference.to_change()),
            }
            if !leaves_noise_in_preview(difference) {
                self.unproved.insert(id);
            }
        }
        // An edited `map.jinja` changes only the files that then render differently, where we can tell that.
        if !changes.is_empty() || !unchecked.is_empty() {
            changes.extend(imports.into_iter().map(Difference::to_change));
        }
        if changes.is_empty() {
            self.unchecked.extend(unchecked);
        } else {
            self.changes.insert(id, changes);
        }
    }
}
