//! The causes of a run, kept current as minions come and go.
//!
//! Faults that may differ only by chance form a family. What is chance is judged from a small sample of the family that
//! does not depend on the order of arrival, so a return costs the same in a fleet of any size.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::cause::Cause;
use super::diagnosis::Wording;
use super::faults::Fault;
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
    causes: HashMap<u64, Cause>,
    faults: HashMap<MinionId, Arc<[Fault]>>,
    families: HashMap<u64, Family>,
    /// Largest first. Every frame asks for these, and there may be 10,000.
    cause_order: OnceLock<Vec<u64>>,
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
        gist: blank(&wording.gist),
        missing_source: blank(&wording.missing_source),
        ..Wording::clone(wording)
    };
    (fit.key, Arc::new(general))
}

fn join(causes: &mut HashMap<u64, Cause>, minion: &MinionId, fault: &Fault, patterns: &[WordPattern]) {
    let (key, wording) = placed(fault, patterns);
    causes.entry(key).or_insert_with(|| Cause::new(key)).add(minion, fault, &wording);
}

fn leave(causes: &mut HashMap<u64, Cause>, minion: &MinionId, fault: &Fault, patterns: &[WordPattern]) {
    let (key, wording) = placed(fault, patterns);
    let Some(cause) = causes.get_mut(&key) else { return };
    cause.remove(minion, fault, &wording);
    if cause.is_empty() {
        causes.remove(&key);
    }
}

impl Causes {
    /// The minion must have none here yet.
    pub fn add(&mut self, minion: &MinionId, faults: &Arc<[Fault]>) {
        if !faults.is_empty() {
            self.faults.insert(minion.clone(), Arc::clone(faults));
            self.change(minion, faults, |causes, family, member, fault| {
                join(causes, minion, fault, &family.patterns);
                family.members.insert(member);
            });
        }
    }

    pub fn remove(&mut self, minion: &str) {
        if let Some((minion, faults)) = self.faults.remove_entry(minion) {
            self.change(&minion, &faults, |causes, family, member, fault| {
                leave(causes, &minion, fault, &family.patterns);
                family.members.remove(&member);
            });
        }
    }

    /// Carries out `step` for each fault, and then compares again the families whose sample it changed.
    fn change(
        &mut self,
        minion: &MinionId,
        faults: &[Fault],
        step: impl Fn(&mut HashMap<u64, Cause>, &mut Family, FamilyMember, &Fault),
    ) {
        self.cause_order.take();
        let mut resampled = BTreeSet::new();
        for (fault, position) in faults.iter().zip(0..) {
            let key = fault.key();
            let family_key = fault.diagnosis.what.family;
            let family = self.families.entry(family_key).or_default();
            let before = family.is_lone(key);
            step(
                &mut self.causes,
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
                leave(&mut self.causes, &member.minion, fault_of(member), &family.patterns);
                join(&mut self.causes, &member.minion, fault_of(member), &found);
            }
            family.patterns = found;
        }
        if family.members.is_empty() {
            self.families.remove(&family_key);
        }
    }

    pub fn cause(&self, key: u64) -> Option<&Cause> {
        self.causes.get(&key)
    }

    pub fn cause_mut(&mut self, key: u64) -> Option<&mut Cause> {
        self.causes.get_mut(&key)
    }

    pub fn cause_count(&self) -> usize {
        self.causes.len()
    }

    pub fn causes(&self) -> Vec<&Cause> {
        self.cause_order().iter().filter_map(|key| self.causes.get(key)).collect()
    }

    pub fn largest_cause(&self) -> Option<u64> {
        self.cause_order().first().copied()
    }

    fn cause_order(&self) -> &[u64] {
        self.cause_order.get_or_init(|| {
            let size = |cause: &Cause| Reverse((cause.minions.len(), cause.repeats + cause.blocked_count));
            let mut ranked: Vec<_> =
                self.causes.values().map(|cause| (size(cause), &cause.summary, cause.key)).collect();
            ranked.sort_unstable();
            ranked.into_iter().map(|(.., key)| key).collect()
        })
    }

    pub fn heap_bytes(&self) -> usize {
        let of_family =
            |family: &Family| size_of::<Family>() + family.members.len() * size_of::<FamilyMember>() * 3 / 2;
        self.causes.capacity() * size_of::<Cause>()
            + self.causes.values().map(Cause::heap_bytes).sum::<usize>()
            + self.families.values().map(of_family).sum::<usize>()
    }
}
