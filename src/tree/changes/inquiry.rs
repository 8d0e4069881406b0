//! The search for one failure's suspects: whose inputs are looked at, and what lets a change off.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::checkout::TimeWindow;
use super::effect::{Effects, Reader};
use super::evidence::{Clearance, Culprit, Relative};
use super::past::{Past, Period};
use super::span::{ChangedState, RanState};
use super::symptom::{Clues, FaultSite, Symptom};
use crate::tree::jinja::MinionFacts;
use crate::tree::reads::{FactKind, KeyRead, Unfollowed, has_word, required_by};
use crate::tree::roots::TreeKind;

/// What the error's evidence is worth. It is added to the worth of the input that was changed.
pub const SUBJECT: u32 = 100;
pub const SYNTAX: u32 = 90;
pub const MARKED_LINE: u32 = 70;
pub const WORDS: u32 = 55;
pub const NUMBERED_LINE: u32 = 30;
/// What an input is worth.
pub const OWN_LINES: u32 = 50;
pub const OWN_INPUT: u32 = 40;
pub const OTHER_STATE: u32 = 30;
pub const DOUBTFUL: u32 = 12;
/// A suspect is likely only this far ahead of the next.
pub const MARGIN: u32 = 20;

const MOST_RELATIVES: usize = 30;
/// A remote end that says one of these is there, and turns down what the minion was given to ask it.
const REFUSALS: [&str; 9] = ["401", "403", "404", "407", "auth", "denied", "certificate", "host key", "proxy"];

pub struct Weighed {
    pub culprit: Culprit,
    pub score: u32,
    pub time: Timestamp,
    pub strength: Strength,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strength {
    /// The error points at it.
    Telling,
    /// It is likely if there is no other suspect.
    IfAlone,
    Weak,
}

/// What the failing state reads, or a state that bears on it.
pub struct Lead<'a> {
    reader: Reader,
    pub effects: Effects,
    pub relative: Option<(Relative, &'a ChangedState)>,
}

pub struct Inquiry<'a> {
    pub past: &'a Past,
    pub period: &'a Period,
    pub symptom: &'a Symptom,
    pub clues: Clues<'a>,
    pub leads: Vec<Lead<'a>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(past: &'a Past, period: &'a Period, symptom: &'a Symptom) -> Self {
        let mut inquiry = Self { past, period, symptom, clues: Clues::of(symptom), leads: Vec::new() };
        match &symptom.state {
            Some(state) => inquiry.follow_state(state),
            None => inquiry.follow_whole_run(),
        }
        inquiry
    }

    fn follow(&mut self, reader: Reader, relative: Option<(Relative, &'a ChangedState)>) {
        self.leads.push(Lead { effects: Effects::of(&reader, self.period, &self.symptom.span), reader, relative });
    }

    fn follow_whole_run(&mut self) {
        let Symptom { span, fault, .. } = self.symptom;
        let tree = if fault.is_of_pillar { TreeKind::Pillar } else { TreeKind::States };
        let mut named = self.clues.sls.clone();
        if named.is_empty() && tree == TreeKind::States {
            named.clone_from(&span.job_sls);
        }
        if named.is_empty() {
            named.push("top".to_owned());
        }
        for sls in named {
            self.follow(Reader::Sls(tree, sls), None);
        }
        if let (Some(sls), Some(id)) = (fault.sls.clone(), fault.state_id.clone()) {
            self.follow(Reader::State(RanState { sls, id, ..RanState::default() }), None);
        }
    }

    fn follow_state(&mut self, state: &RanState) {
        let Symptom { span, fault, error, .. } = self.symptom;
        // A template is rendered before anything of the machine is looked at.
        if fault.is_render_error {
            return self.follow(Reader::Template { state: state.clone(), is_new: span.is_new }, None);
        }
        self.follow(if span.is_new { Reader::NewState(state.clone()) } else { Reader::State(state.clone()) }, None);
        let required = required_by(&*self.period.end, &self.leads[0].effects.reads.requisites, &span.sls);
        let mut relatives = Vec::new();
        // An edit of another state can have done harm only if that state then changed something.
        for changed in span.changed.iter().flat_map(|changed| changed.iter()) {
            let other = &changed.state;
            let is_required = required.iter().any(|requisite| requisite.is_state(&other.sls, &other.id));
            let is_named = other.name.len() > 2 && [&*state.name, error].iter().any(|text| has_word(text, &other.name));
            if is_required || is_named || other.sls == state.sls {
                relatives.push((Relative { id: other.id.clone(), is_required, is_named }, changed));
            }
        }
        relatives.sort_by_key(|(relative, _)| Reverse((relative.is_named, relative.is_required)));
        for (relative, changed) in relatives.into_iter().take(MOST_RELATIVES) {
            self.follow(Reader::NewState(changed.state.clone()), Some((relative, changed)));
        }
    }

    /// Otherwise the tree is out of reach, or lacks the SLS.
    pub fn knows_what_is_read(&self) -> bool {
        self.leads.iter().any(|lead| !lead.effects.reads.inputs.is_empty())
    }

    /// Whatever a managed file is to hold, that does not keep it from being written.
    pub fn is_beside_the_point(&self, is_content: bool, lead: &Lead) -> bool {
        let Symptom { fault, site, error, .. } = self.symptom;
        let may_be_of_template = fault.is_jinja || site.is_none() && error.contains("Unable to manage file");
        is_content && lead.relative.is_none() && !may_be_of_template
    }

    /// What lets a change of this time off, unless the error points at it.
    pub fn clearance(&self, time: Timestamp) -> Option<Clearance> {
        let Symptom { site, passing, minion, span, error, .. } = self.symptom;
        let summary = error.lines().next().unwrap_or_default().to_lowercase();
        match site {
            Some(FaultSite::Machine) => return Some(Clearance::Machine),
            Some(FaultSite::Remote) if !REFUSALS.iter().any(|word| has_refusal(&summary, word)) => {
                return Some(Clearance::Remote);
            }
            _ => {}
        }
        // A minion that ran later may have had a commit that put it right.
        let had_same_tree = |began: Timestamp| {
            let since = self.past.period(TimeWindow { after: span.until.min(began), until: span.until.max(began) });
            self.leads.iter().all(|lead| Effects::whole_of(&lead.reader, &since, span).on(minion).is_empty())
        };
        for (peer, began) in passing {
            if *began > time && self.leads.iter().all(|lead| reads_alike(lead, minion, peer)) && had_same_tree(*began) {
                return Some(Clearance::SameInputsPass(peer.id.clone()));
            }
        }
        None
    }
}

/// A status code must stand alone, as it may be part of a port.
fn has_refusal(summary: &str, word: &str) -> bool {
    if word.starts_with('4') { has_word(summary, word) } else { summary.contains(word) }
}

/// Whether two minions have the same grains and pillar wherever these are read, but for their own ids.
fn reads_alike(lead: &Lead, one: &MinionFacts, other: &MinionFacts) -> bool {
    let is_alike = |key: &KeyRead| {
        let value_on = |minion: &MinionFacts| {
            let facts = if key.kind == FactKind::Grain { &minion.grains } else { &minion.pillar };
            let value = serde_json::to_string(&key.value_in(facts.as_ref()?.all())).ok()?;
            Some(value.replace(&minion.id, "<id>"))
        };
        value_on(one).is_some_and(|value| Some(value) == value_on(other))
    };
    let changes_on = |minion| lead.effects.whole_on(minion).inputs().count();
    let reads = &lead.effects.reads;
    let is_followed = matches!(reads.unfollowed, None | Some(Unfollowed::OutsideSource));
    is_followed && changes_on(one) == changes_on(other) && reads.keys.iter().all(is_alike)
}
