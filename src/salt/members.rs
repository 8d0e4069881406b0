//! Several masters as one fleet: which machine each id stands for on each of them, and what we call it.
//!
//! A machine is called by its id, unless another machine has that id too. Each is then `ID@MEMBER`, after the first
//! member that holds its key. Everything above `master/` knows minions only by these names.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::{Data, Event, JobEvent, MinionId, Value};

pub const MOST_MEMBERS: usize = 64;

/// Some members, by their positions in the profile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberSet(u64);

impl MemberSet {
    pub fn only(member: usize) -> Self {
        Self(1 << member)
    }

    pub fn insert(&mut self, member: usize) {
        self.0 |= 1 << member;
    }

    pub fn contains(self, member: usize) -> bool {
        self.0 & (1 << member) != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[must_use]
    pub fn among(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }

    #[must_use]
    pub fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    #[must_use]
    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub fn first(self) -> Option<usize> {
        self.iter().next()
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        let end = (u64::BITS - self.0.leading_zeros()) as usize;
        (0..end).filter(move |member| self.contains(*member))
    }
}

impl FromIterator<usize> for MemberSet {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut set = Self::default();
        for member in members {
            set.insert(member);
        }
        set
    }
}

/// A member's ids. Each has a digest of its key where another member has that id too, and the key could be read.
pub type KeyDigests = BTreeMap<MinionId, Option<String>>;

/// The default, which has no members, is that of a single master.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Membership {
    members: Vec<String>,
    /// Those that the operator has kept in view.
    chosen: MemberSet,
    /// Those whose minions have never been listed.
    unlisted: MemberSet,
    /// By name.
    holders: HashMap<MinionId, MemberSet>,
    /// For each id that several machines have, the name of each.
    namesakes: HashMap<MinionId, Vec<MinionId>>,
    /// The ids whose keys could not all be read, so that their names may stand for one machine.
    uncompared: HashSet<MinionId>,
}

impl Membership {
    /// `listings` is in the order of `members`.
    pub fn new(members: Vec<String>, chosen: MemberSet, listings: &[Option<&KeyDigests>]) -> Self {
        let mut all = Self { members, chosen, ..Self::default() };
        let count = listings.iter().flatten().map(|listing| listing.len()).sum();
        let mut machines: HashMap<&MinionId, Vec<(Option<&str>, MemberSet)>> = HashMap::default();
        machines.reserve(count);
        all.holders.reserve(count);
        for (member, listing) in listings.iter().enumerate() {
            let Some(listing) = listing else {
                all.unlisted.insert(member);
                continue;
            };
            for (id, key) in *listing {
                let known = machines.entry(id).or_default();
                match known.iter_mut().find(|(other, _)| other.is_some() && *other == key.as_deref()) {
                    Some((_, holders)) => holders.insert(member),
                    None => known.push((key.as_deref(), MemberSet::only(member))),
                }
            }
        }
        for (id, machines) in machines {
            all.add(id, &machines);
        }
        all
    }

    fn add(&mut self, id: &MinionId, machines: &[(Option<&str>, MemberSet)]) {
        if let [(_, holders)] = machines
            && !self.is_qualified(id)
        {
            self.holders.insert(id.clone(), *holders);
            return;
        }
        for (key, holders) in machines {
            let name = self.qualified(id, holders.first().unwrap_or_default());
            self.holders.insert(name.clone(), *holders);
            self.namesakes.entry(id.clone()).or_default().push(name);
            if key.is_none() && machines.len() > 1 {
                self.uncompared.insert(id.clone());
            }
        }
    }

    /// It differs between two that call any minion otherwise.
    pub fn fingerprint(&self) -> u64 {
        let hasher = FixedState::default();
        let of_minions = self.holders.iter().map(|minion| hasher.hash_one(minion));
        of_minions.fold(hasher.hash_one(&self.members), u64::wrapping_add)
    }

    pub fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    /// Their names, in the profile's order.
    pub fn members(&self) -> &[String] {
        &self.members
    }

    pub fn named(&self, members: MemberSet) -> Vec<&str> {
        members.iter().filter_map(|member| self.members.get(member)).map(String::as_str).collect()
    }

    pub fn chosen(&self) -> MemberSet {
        self.chosen
    }

    /// The members in view whose minions we cannot even name.
    pub fn unlisted(&self) -> MemberSet {
        self.unlisted.among(self.chosen)
    }

    /// The members that hold this minion's key.
    pub fn holders(&self, name: &str) -> MemberSet {
        self.holders.get(name).copied().unwrap_or_default()
    }

    /// Those of each minion, in no order.
    pub fn all_holders(&self) -> impl Iterator<Item = MemberSet> {
        self.holders.values().copied()
    }

    /// The names of those members. None for a single master.
    pub fn masters_of(&self, name: &str) -> Option<Vec<&str>> {
        self.has_members().then(|| self.named(self.holders(name)))
    }

    /// The names of the machines with this id, unless that is itself the name of the only one.
    pub fn namesakes(&self, id: &str) -> &[MinionId] {
        self.namesakes.get(id).map_or(&[], Vec::as_slice)
    }

    /// What we call the minion that `member` knows by `id`.
    pub fn name_of(&self, member: usize, id: &str) -> MinionId {
        let namesakes = self.namesakes(id);
        if let Some(name) = namesakes.iter().find(|name| self.holders(name).contains(member)) {
            return name.clone();
        }
        // A minion whose key this member no longer holds, or not yet, must not pass for another member's.
        let is_anothers = self.holders.get(id).is_some_and(|holders| !holders.contains(member));
        if is_anothers || !namesakes.is_empty() || self.is_qualified(id) {
            self.qualified(id, member)
        } else {
            MinionId::new(id)
        }
    }

    /// The id that Salt knows the minion by.
    pub fn salt_id<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once('@') {
            Some((id, member)) if self.members.iter().any(|known| known == member) => id,
            _ => name,
        }
    }

    /// The id under which `member` has this very minion, if it may have it at all.
    pub fn id_on(&self, member: usize, name: &str) -> Option<MinionId> {
        let id = self.salt_id(name);
        (*self.name_of(member, id) == *name).then(|| MinionId::new(id))
    }

    pub fn is_qualified(&self, name: &str) -> bool {
        self.salt_id(name) != name
    }

    /// Whether another name with the same id may stand for this same machine.
    pub fn is_uncompared(&self, name: &str) -> bool {
        self.uncompared.contains(self.salt_id(name))
    }

    fn qualified(&self, id: &str, member: usize) -> MinionId {
        MinionId::new(format!("{id}@{}", self.members.get(member).map_or("", String::as_str)))
    }
}

/// The event with each minion under the name that `rename` gives. It is borrowed where that changes nothing.
pub fn renamed(event: &Event, rename: impl Fn(&str) -> MinionId) -> Cow<'_, Event> {
    if event.is_impostor() {
        return Cow::Borrowed(event);
    }
    let tag = event.tag();
    let subject = match event.job_event() {
        Some(JobEvent::New { .. }) => return with_renamed_lists(event, rename),
        Some(JobEvent::RunnerNew { .. } | JobEvent::RunnerReturn { .. }) => None,
        Some(JobEvent::Progress { minion, .. } | JobEvent::Return { minion, .. }) => Some(minion),
        None => match tag.split('/').collect::<Vec<_>>()[..] {
            ["salt", "job", _, "start", id] | ["salt", "minion" | "beacon", id, ..] | ["minion", "refresh", id] => {
                Some(id)
            }
            _ => None,
        },
    };
    let Some(id) = subject else { return Cow::Borrowed(event) };
    let name = rename(id);
    if *name == *id {
        return Cow::Borrowed(event);
    }
    let new_id = Data::of(&name);
    let mut entries = Vec::new();
    for (key, value) in event.data.value().entries() {
        // The target of a job that the minion began is that minion.
        let names_it = matches!(&*key.text(), "id" | "tgt") && value.raw_text() == Some(id.as_bytes());
        entries.push((key.text(), if names_it { new_id.value() } else { value }));
    }
    Cow::Owned(Event::new(renamed_tag(&tag, id, &name), Data::map(entries)))
}

/// A job's tag has the id in its fifth part, and any other in its third.
fn renamed_tag(tag: &str, id: &str, name: &str) -> String {
    let position = if tag.starts_with("salt/job/") { 4 } else { 2 };
    let mut parts: Vec<&str> = tag.split('/').collect();
    if let Some(part) = parts.get_mut(position).filter(|part| **part == id) {
        *part = name;
    }
    parts.join("/")
}

fn with_renamed_lists(event: &Event, rename: impl Fn(&str) -> MinionId) -> Cow<'_, Event> {
    let is_list_of_ids = |key: Value| matches!(&*key.text(), "minions" | "missing");
    let mut lists = event.data.value().entries().filter(|(key, _)| is_list_of_ids(*key));
    if lists.all(|(_, ids)| ids.strings().all(|id| *rename(&id) == *id)) {
        return Cow::Borrowed(event);
    }
    let mut entries = Vec::new();
    for (key, value) in event.data.value().entries() {
        let names = || Data::of(&Vec::from_iter(value.strings().map(|id| rename(&id))));
        entries.push((key.text(), if is_list_of_ids(key) { names() } else { value.to_data() }));
    }
    let data = Data::map(entries.iter().map(|(key, value)| (key, value.value())));
    Cow::Owned(Event::new(event.tag().into_owned(), data))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data;

    fn membership(listings: [&[(&str, Option<&str>)]; 3]) -> Membership {
        let digests =
            listings.map(|ids| ids.iter().map(|(id, key)| (MinionId::new(id), key.map(String::from))).collect());
        let members = ["a", "b", "c"].map(String::from).into();
        Membership::new(members, (0..3).collect(), &digests.each_ref().map(Some))
    }

    #[test]
    fn a_key_tells_one_machine_from_another_with_its_id() {
        let pair = [("web", Some("k1")), ("both", Some("k3"))];
        let all = membership([&pair, &pair, &[("web", Some("k2")), ("own", None)]]);
        assert_eq!([0, 1, 2].map(|member| all.name_of(member, "web").to_string()), ["web@a", "web@a", "web@c"]);
        assert_eq!(all.masters_of("web@a"), Some(vec!["a", "b"]));
        assert_eq!(all.masters_of("both"), Some(vec!["a", "b"]));
        assert_eq!([0, 2].map(|member| all.id_on(member, "web@c")), [None, Some(MinionId::new("web"))]);
        assert_eq!(all.id_on(0, "web"), None);
        assert!(!all.is_uncompared("web@a"));
    }

    #[test]
    fn no_minion_can_pass_for_another() {
        let all = membership([&[("web", Some("k1")), ("own", None)], &[("web", None)], &[("web@a", None)]]);
        assert_eq!(&*all.name_of(2, "web@a"), "web@a@c");
        assert_eq!(all.salt_id("web@a@c"), "web@a");
        assert_eq!(&*all.name_of(1, "own"), "own@b");
        assert_eq!(&*all.name_of(2, "web"), "web@c");
        assert!(all.is_uncompared("web@a") && all.is_uncompared("web@b"));
    }

    #[test]
    fn an_event_is_renamed_only_where_it_names_its_minion() {
        let rename = |id: &str| MinionId::new(if id == "ret" { "ret@a" } else { id });
        let tag = "salt/job/20270102030405060708/ret/ret";
        let event = Event::new(tag, data!({"id": "ret", "tgt": "ret", "return": "ret"}));
        let expected = Event::new(format!("{tag}@a"), data!({"id": "ret@a", "tgt": "ret@a", "return": "ret"}));
        assert_eq!(*renamed(&event, rename), expected);
        assert!(renamed(&Event::new(tag, data!({"id": "other"})), rename).is_impostor());
        let new = Event::new("salt/job/20270102030405060708/new", data!({"tgt": "*", "minions": ["db", "ret"]}));
        assert_eq!(renamed(&new, rename).data, data!({"tgt": "*", "minions": ["db", "ret@a"]}));
    }
}
