//! Whether a minion's inputs are still those that a plan was made with.

use std::collections::BTreeSet;

use super::input_changes::{Change, Difference, InputChange, Variation};
use super::inputs::FleetInputs;
use crate::salt::inputs::{Input, InputKind};

/// What could not be compared.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unchecked {
    /// None of the inputs, for this reason.
    Everything(String),
    /// The minion has no digest of this one.
    Unreadable(Input),
    /// It renders differently each time.
    Varying(Input),
    /// A plan of version 1 knows only a digest of the trees' files, which does not cover this.
    BeyondOldPlan(String),
}

/// The states of a minion in whose previews nothing is noise, because their inputs are not known to be the same.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unproved {
    All,
    Ids(BTreeSet<String>),
}

impl Unproved {
    pub fn has(&self, id: &str) -> bool {
        match self {
            Self::All => true,
            Self::Ids(ids) => ids.contains(id),
        }
    }
}

#[derive(Debug, Clone)]
pub struct InputCheck {
    pub changes: Vec<InputChange>,
    pub unchecked: BTreeSet<Unchecked>,
    pub(super) unproved: Unproved,
}

impl InputCheck {
    /// `is_idle` says of a state's id whether the preview has nothing for it to do.
    pub fn of(planned: &FleetInputs, now: &FleetInputs, minion: &str, is_idle: impl Fn(&str) -> bool) -> Self {
        let differences = match (planned.of_minion(minion), now.of_minion(minion)) {
            (Ok(planned), Ok(now)) => planned.differences(now),
            (_, Err(why)) => return Self::of_nothing([Unchecked::Everything(why.to_owned())]),
            (Err(why), _) => {
                return Self::of_nothing([Unchecked::Everything(format!("when the plan was made, {why}"))]);
            }
        };
        let mut changes = Vec::new();
        let mut unchecked = BTreeSet::new();
        let mut unproved = BTreeSet::new();
        for difference in differences {
            let input = difference.input;
            match (input.kind, difference.change) {
                // A template that writes the time into its file. Its text and what it reads are compared too.
                (InputKind::Template, Change::ClockReading) => continue,
                (InputKind::Download, Change::Unreadable) if is_idle(&input.id) => continue,
                (_, Change::Unreadable) => {
                    unchecked.insert(Unchecked::Unreadable(input.clone()));
                }
                _ if difference.is_its_usual_variation() => {
                    unchecked.insert(Unchecked::Varying(input.clone()));
                }
                _ => changes.push(difference.to_change()),
            }
            if !leaves_noise_in_preview(difference) {
                unproved.insert(input.id.clone());
            }
        }
        Self { changes, unchecked, unproved: Unproved::Ids(unproved) }
    }

    /// What a later check will find unchecked, even if nothing is edited.
    pub(super) fn foreseen(planned: &FleetInputs, minion: &str, is_idle: impl Fn(&str) -> bool) -> BTreeSet<Unchecked> {
        let mut unchecked = Self::of(planned, planned, minion, is_idle).unchecked;
        for listed in planned.of_minion(minion).iter().flat_map(|own| own.listed()) {
            let is_dated_file = listed.input.kind == InputKind::Template && listed.varies == Some(Variation::ByClock);
            if listed.varies.is_some() && !is_dated_file {
                unchecked.insert(Unchecked::Varying(listed.input.clone()));
            }
        }
        unchecked
    }

    /// For a minion of which no input could be compared.
    pub(super) fn of_nothing(unchecked: impl IntoIterator<Item = Unchecked>) -> Self {
        Self { changes: Vec::new(), unchecked: unchecked.into_iter().collect(), unproved: Unproved::All }
    }
}

/// A state that is known to vary may do so in its preview, but a file's contents only by the clock.
pub(super) fn leaves_noise_in_preview(difference: Difference) -> bool {
    let is_by_clock = difference.change.as_variation() == Some(Variation::ByClock);
    difference.is_its_usual_variation() && (is_by_clock || difference.input.module != "file")
}
