//! The changes of a period, ranked as suspects for one failure.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::checkout::TimeWindow;
use super::evidence::{Clearance, Confidence, Culprit, Suspect, Tie};
use super::inquiry::{DOUBTFUL, Inquiry, MARGIN, Strength, Weighed};
use super::past::Past;
use super::symptom::{FaultSite, Symptom};
use crate::tree::error::TreeError;

const MOST_KEYS_NAMED: usize = 5;

#[derive(Debug, Clone, Default)]
pub struct TreeSuspects {
    /// Likeliest first.
    pub ranked: Vec<Suspect>,
    /// Where there is no suspect and all could be looked at.
    pub clearance: Option<Clearance>,
    /// What could not be looked at. The cause may be there.
    pub gaps: Vec<TreeError>,
}

impl TreeSuspects {
    pub fn confidence(&self) -> Option<Confidence> {
        self.ranked.first().map(|first| first.confidence)
    }

    /// Takes in one from another search. Only the first suspect can be likely.
    pub(super) fn add(&mut self, suspect: Suspect) {
        let revision = suspect.in_tree().map(|change| &change.revision);
        if self.ranked.iter().any(|known| known.in_tree().map(|change| &change.revision) == revision) {
            return;
        }
        self.clearance = None;
        if suspect.confidence == Confidence::Likely && self.confidence() != Some(Confidence::Likely) {
            self.ranked.insert(0, suspect);
        } else {
            self.ranked.push(Suspect { confidence: Confidence::Possible, ..suspect });
        }
    }
}

impl Past {
    /// What changed between the last pass and the first failure.
    pub fn suspects(&self, symptom: &Symptom) -> TreeSuspects {
        let span = &symptom.span;
        let found = self.suspects_after(span.from, symptom);
        // A change that came as the last good run began may have been too late for it.
        if span.earliest < span.from && found.confidence() != Some(Confidence::Likely) {
            let with_earlier = self.suspects_after(span.earliest, symptom);
            if with_earlier.confidence() > found.confidence() {
                return with_earlier;
            }
        }
        found
    }

    fn suspects_after(&self, after: Timestamp, symptom: &Symptom) -> TreeSuspects {
        let period = self.period(TimeWindow { after, until: symptom.span.until });
        let inquiry = Inquiry::new(self, &period, symptom);
        let (weighed, cleared) = weigh_all(&inquiry);
        let has_seen_all = period.gaps.iter().all(|gap| matches!(gap, TreeError::NoRepository(_)));
        let clearance = match symptom.site {
            _ if !weighed.is_empty() || !has_seen_all || !symptom.has_passed => None,
            Some(FaultSite::Machine) => Some(Clearance::Machine),
            Some(FaultSite::Remote) => Some(Clearance::Remote),
            _ => inquiry.knows_what_is_read().then_some(cleared),
        };
        TreeSuspects { ranked: ranked(weighed, symptom.has_passed, has_seen_all), clearance, gaps: period.gaps.clone() }
    }
}

/// The suspects, and the best reason for which any other change was let off.
fn weigh_all(inquiry: &Inquiry) -> (Vec<Weighed>, Clearance) {
    let Inquiry { period, symptom, .. } = inquiry;
    let mut cleared = Clearance::NothingChanged;
    let mut by_change: BTreeMap<usize, Weighed> = BTreeMap::new();
    // The most telling evidence counts, so that a commit does not rise merely by being large.
    let mut keep = |place: usize, weighed: Weighed| {
        if by_change.get(&place).is_none_or(|known| known.score < weighed.score) {
            by_change.insert(place, weighed);
        }
    };
    for lead in &inquiry.leads {
        let whole = lead.effects.whole_on(&symptom.minion);
        for (place, delta) in lead.effects.on(&symptom.minion, period, &symptom.span) {
            match inquiry.weigh(lead, &period.changes[place], delta, &whole) {
                Ok(weighed) => keep(place, weighed),
                Err(clearance) => cleared = cleared.max(clearance),
            }
        }
    }
    let mentions = inquiry.mentions(&period.whole);
    if !mentions.is_empty() {
        for (place, (change, step)) in period.changes.iter().enumerate() {
            if let Some(weighed) = inquiry.weigh_elsewhere(change, step, &mentions) {
                keep(place, weighed);
            }
        }
    }
    let mut keys = Vec::from_iter(symptom.keys.iter().filter_map(|(key, spread)| inquiry.weigh_key(key, *spread)));
    keys.sort_by_key(|key| Reverse(key.score));
    (by_change.into_values().chain(keys.into_iter().take(MOST_KEYS_NAMED)).collect(), cleared)
}

/// Only the first can be likely. Without a run that passed none is, as the state may have failed before any of them.
fn ranked(mut weighed: Vec<Weighed>, has_passed: bool, has_seen_all: bool) -> Vec<Suspect> {
    weighed.sort_by_key(|it| Reverse((it.score, it.time)));
    let runner_up = weighed.get(1).map_or(0, |second| second.score);
    let is_alone = runner_up <= DOUBTFUL && has_seen_all;
    let mut ranked = Vec::new();
    for Weighed { mut culprit, score, strength, .. } in weighed {
        let stands_out = strength == Strength::Telling || strength == Strength::IfAlone && is_alone;
        let is_likely = ranked.is_empty() && has_passed && stands_out && score >= runner_up + MARGIN;
        if let Culprit::Tree(change) = &mut culprit
            && is_likely
            && strength == Strength::IfAlone
            && runner_up == 0
        {
            change.ties.push(Tie::OnlyChange);
        }
        ranked.push(Suspect { culprit, confidence: if is_likely { Confidence::Likely } else { Confidence::Possible } });
    }
    ranked
}
