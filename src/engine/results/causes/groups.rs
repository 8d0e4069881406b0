//! The causes of a run, kept current as minions come and go.
//!
//! Faults that may differ only by chance form a family. What is chance is judged from a small sample of the family that
//! does not depend on the order of arrival, so a return costs the same in a fleet of any size.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::cause::Cause;
use super::diagnosis::Wording;
use super::faults::Fault;
use super::harmless::HarmlessLines;
use super::linking::{Linked, link};
use super::variation::{Variant, WordPattern, patterns};
use crate::salt::MinionId;

/// How many of a family's distinct texts are compared.
const SAMPLE: usize = 24;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FamilyMember {
    key: u64,
    relayed: bool,
    minion: MinionId,
    /// Among the minion's faults.
    position: u32,
}

#[derive(Default)]
struct Family {
    members: BTreeSet<FamilyMember>,
    patterns: Vec<WordPattern>,
    /// The sample is the texts with the lowest keys. Once it is full, this is the highest of them.
    sampled_up_to: Option<u64>,
}

impl Family {
    fn members_from(&self, key: u64) -> impl Iterator<Item = &FamilyMember> {
        static NOBODY: std::sync::LazyLock<MinionId> = std::sync::LazyLock::new(|| MinionId::new(""));
        self.members.range(FamilyMember { key, relayed: false, minion: NOBODY.clone(), position: 0 }..)
    }

    /// Whether only one minion said this text. None if none did.
    fn is_lone(&self, key: u64) -> Option<bool> {
        let mut members = self.members_from(key).take_while(|member| member.key == key);
        members.next().map(|_| members.next().is_none_or(|second| second.relayed))
    }

    fn sample(&self) -> impl Iterator<Item = &FamilyMember> {
        let next = |member: &&FamilyMember| self.members_from(member.key.checked_add(1)?).next();
        std::iter::successors(self.members.first(), next).take(SAMPLE)
    }
}

#[derive(Default)]
pub(in crate::engine) struct Causes {
    /// The faults that are equal, by their key.
    groups: HashMap<u64, Cause>,
    /// As they were added.
    given: HashMap<MinionId, Arc<[Fault]>>,
    /// As they are grouped, with no harmless line for a reason.
    faults: HashMap<MinionId, Arc<[Fault]>>,
    families: HashMap<u64, Family>,
    harmless: HarmlessLines,
    /// Every frame asks for the causes, and there may be 10,000.
    linked: OnceLock<Linked>,
}

/// The key of a fault's cause, and its wording with placeholders for what varies.
fn placed(fault: &Fault, patterns: &[WordPattern]) -> (u64, Arc<Wording>) {
    let what = &fault.diagnosis.what;
    let wording = &fault.diagnosis.wording;
    let Some(fit) = patterns.iter().find_map(|pattern| pattern.fit(what)) else {
        return (what.key, Arc::clone(wording));
    };
    let blank = |text: &Option<String>| text.as_ref().map(|text| fit.blank(text));
    let general = Wording {
        summary: fit.blank(&wording.summary),
        evidence: wording.evidence.iter().map(|line| fit.blank(line)).collect(),
        gist: blank(&wording.gist),
        missing_source: blank(&wording.missing_source),
        ..Wording::clone(wording)
    };
    (fit.key, Arc::new(general))
}

fn join(groups: &mut HashMap<u64, Cause>, minion: &MinionId, fault: &Fault, patterns: &[WordPattern]) {
    let (key, wording) = placed(fault, patterns);
    groups.entry(key).or_insert_with(|| Cause::new(key)).add(minion, fault, &wording);
}

fn leave(groups: &mut HashMap<u64, Cause>, minion: &MinionId, fault: &Fault, patterns: &[WordPattern]) {
    let (key, wording) = placed(fault, patterns);
    let Some(cause) = groups.get_mut(&key) else { return };
    cause.remove(minion, fault, &wording);
    if cause.is_empty() {
        groups.remove(&key);
    }
}

impl Causes {
    /// The minion must have none here yet. `passing` are the marks of what its passing commands printed.
    pub fn add(&mut self, minion: &MinionId, faults: &Arc<[Fault]>, passing: &[u64]) {
        let affected = self.harmless.add_passing(passing);
        self.judge_again(&affected);
        self.add_faults(minion, faults);
    }

    pub fn remove(&mut self, minion: &str, passing: &[u64]) {
        self.remove_faults(minion);
        let affected = self.harmless.remove_passing(passing);
        self.judge_again(&affected);
    }

    fn judge_again(&mut self, minions: &BTreeSet<MinionId>) {
        for minion in minions {
            if let Some(faults) = self.remove_faults(minion) {
                self.add_faults(minion, &faults);
            }
        }
    }

    fn add_faults(&mut self, minion: &MinionId, given: &Arc<[Fault]>) {
        if given.is_empty() {
            return;
        }
        let faults = self.harmless.add_failing(minion, given);
        self.given.insert(minion.clone(), Arc::clone(given));
        self.faults.insert(minion.clone(), Arc::clone(&faults));
        self.change(minion, &faults, |groups, family, member, fault| {
            join(groups, minion, fault, &family.patterns);
            family.members.insert(member);
        });
    }

    /// Gives them as they were added.
    fn remove_faults(&mut self, minion: &str) -> Option<Arc<[Fault]>> {
        let (minion, faults) = self.faults.remove_entry(minion)?;
        self.change(&minion, &faults, |groups, family, member, fault| {
            leave(groups, &minion, fault, &family.patterns);
            family.members.remove(&member);
        });
        let given = self.given.remove(&minion)?;
        self.harmless.remove_failing(&minion, &given);
        Some(given)
    }

    /// Carries out `step` for each fault, and then compares again the families whose sample it changed.
    fn change(
        &mut self,
        minion: &MinionId,
        faults: &[Fault],
        step: impl Fn(&mut HashMap<u64, Cause>, &mut Family, FamilyMember, &Fault),
    ) {
        self.linked.take();
        let mut resampled = BTreeSet::new();
        for (fault, position) in faults.iter().zip(0..) {
            let key = fault.key();
            let family_key = fault.diagnosis.what.family;
            let family = self.families.entry(family_key).or_default();
            let before = family.is_lone(key);
            step(
                &mut self.groups,
                family,
                FamilyMember { key, relayed: fault.relayed, minion: minion.clone(), position },
                fault,
            );
            if family.sampled_up_to.is_none_or(|highest| key <= highest) && family.is_lone(key) != before {
                resampled.insert(family_key);
            }
        }
        for family in resampled {
            self.compare(family);
        }
    }

    fn compare(&mut self, family_key: u64) {
        let Some(family) = self.families.get_mut(&family_key) else { return };
        let fault_of = |member: &FamilyMember| &self.faults[&member.minion][member.position as usize];
        let variant = |member: &FamilyMember| Variant {
            what: &fault_of(member).diagnosis.what,
            is_lone: family.is_lone(member.key) == Some(true),
        };
        let sample: Vec<Variant> = family.sample().map(variant).collect();
        family.sampled_up_to = sample.get(SAMPLE - 1).map(|last| last.what.key);
        let found = patterns(&sample);
        if found != family.patterns {
            for member in &family.members {
                leave(&mut self.groups, &member.minion, fault_of(member), &family.patterns);
                join(&mut self.groups, &member.minion, fault_of(member), &found);
            }
            family.patterns = found;
        }
        if family.members.is_empty() {
            self.families.remove(&family_key);
        }
    }

    fn linked(&self) -> &Linked {
        self.linked.get_or_init(|| link(&self.groups))
    }

    pub fn cause(&self, key: u64) -> Option<&Cause> {
        let linked = self.linked();
        if linked.absorbed.contains(&key) { None } else { linked.changed.get(&key).or_else(|| self.groups.get(&key)) }
    }

    /// The next change of any fault undoes what is done to it.
    pub fn cause_mut(&mut self, key: u64) -> Option<&mut Cause> {
        let cause = self.cause(key)?.clone();
        Some(self.linked.get_mut()?.changed.entry(key).or_insert(cause))
    }

    pub fn cause_count(&self) -> usize {
        self.linked().order.len()
    }

    pub fn causes(&self) -> Vec<&Cause> {
        self.linked().order.iter().filter_map(|key| self.cause(*key)).collect()
    }

    pub fn largest_cause(&self) -> Option<u64> {
        self.linked().order.first().copied()
    }

    pub fn heap_bytes(&self) -> usize {
        let of_family =
            |family: &Family| size_of::<Family>() + family.members.len() * size_of::<FamilyMember>() * 3 / 2;
        self.groups.capacity() * size_of::<Cause>()
            + self.groups.values().map(Cause::heap_bytes).sum::<usize>()
            + self.harmless.heap_bytes()
            + self.families.values().map(of_family).sum::<usize>()
    }
}
