//! Sets what a run did beside what applying its call again does: which changes are reversed, and which stay.

mod changes;
mod created;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

pub use self::changes::{Change, Stays};
use self::created::Survey;
pub use self::created::Window;
use crate::engine::pace::Pace;
use crate::engine::results::{Results, Status};
use crate::salt::created::{Found, Removal, Removals, is_plain_path};
use crate::salt::{Call, Jid, MinionId};

/// The run that is to be taken back.
#[derive(Debug, Clone)]
pub struct PastRun {
    pub jid: Jid,
    /// Those of all its waves and retries.
    pub jids: Vec<Jid>,
    pub call: Call,
    /// Its waves and its gate, where we have its journal.
    pub pace: Option<Pace>,
    /// Oldest first, over all its waves and retries.
    pub changes: BTreeMap<MinionId, Vec<Change>>,
    /// When each minion ran the jobs that changed it. The history does not keep that.
    pub windows: BTreeMap<MinionId, Vec<(Jid, Window)>>,
    /// These were sent a job of it, and we have no return of theirs.
    pub unreturned: Vec<MinionId>,
}

/// One thing that a state changed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thing {
    pub state: String,
    pub function: String,
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Reversed,
    /// The run created it, and the undo removes it.
    Removed,
    Stays(Stays),
    /// The run did not change it, and the undo does.
    AlsoChanges,
}

#[derive(Debug, Clone)]
pub struct Undo {
    pub past: Arc<PastRun>,
    /// False for the preview.
    pub is_applied: bool,
    pub removals: Removals,
    /// What brought the changes, and how to revert that, as sentences.
    pub origins: Vec<String>,
    /// Other minions whose schedule runs the same SLS.
    pub scheduled: Vec<MinionId>,
    fates: BTreeMap<MinionId, BTreeMap<Thing, Fate>>,
}

impl Thing {
    fn of(change: &Change) -> Self {
        Self { state: change.id.clone(), function: change.function.clone(), name: change.name.clone() }
    }
}

impl PastRun {
    /// For each of these minions that has any, the paths that the run created there.
    pub fn created(&self, minions: &[MinionId]) -> BTreeMap<MinionId, Vec<String>> {
        let mut created: BTreeMap<MinionId, Vec<String>> = BTreeMap::new();
        for minion in minions {
            for change in self.changes.get(minion).into_iter().flatten() {
                if change.creates_path() && is_plain_path(&change.name) {
                    created.entry(minion.clone()).or_default().push(change.name.clone());
                }
            }
        }
        created
    }
}

impl Undo {
    pub fn previewed(past: Arc<PastRun>, preview: &Results) -> Self {
        let fates = past.changes.iter().map(|(minion, done)| (minion.clone(), judge(minion, done, preview))).collect();
        Self { past, is_applied: false, removals: Removals::new(), origins: Vec::new(), scheduled: Vec::new(), fates }
    }

    /// Takes what a minion has found at the paths that the run created. `job_age` gives how long ago a job was sent.
    pub fn plan_removals(
        &mut self,
        minion: &MinionId,
        found: &BTreeMap<String, Found>,
        preview: &Results,
        job_age: impl Fn(&Jid) -> Duration,
    ) {
        let Some(fates) = self.fates.get_mut(minion) else { return };
        let mut created: HashMap<&str, &mut Fate> = HashMap::default();
        for (thing, fate) in fates.iter_mut().filter(|(_, fate)| **fate == Fate::Stays(Stays::Created)) {
            created.insert(&thing.name, fate);
        }
        // The minion is asked only about its own paths, and is believed only about those.
        let mut found = found.clone();
        found.retain(|path, _| created.contains_key(path.as_str()) && is_plain_path(path));
        let windows =
            self.past.windows.get(minion).into_iter().flatten().map(|(jid, window)| (*window, job_age(jid))).collect();
        let survey = Survey { found: &found, states: preview.states(minion).collect(), windows };
        for (path, found, stays) in survey.verdicts() {
            if let Some(fate) = created.get_mut(path) {
                **fate = stays.map_or(Fate::Removed, Fate::Stays);
            }
            if stays.is_none() {
                let removal = Removal { path: path.to_owned(), stamp: found.stamp.clone() };
                self.removals.entry(minion.clone()).or_default().push(removal);
            }
        }
    }

    /// The same undo as it begins to be applied, when nothing has been reversed yet.
    #[must_use]
    pub(in crate::engine) fn applying(&self) -> Self {
        let mut undo = Self { is_applied: true, ..self.clone() };
        for fates in undo.fates.values_mut() {
            fates.retain(|_, fate| *fate != Fate::AlsoChanges);
            for fate in fates.values_mut().filter(|fate| matches!(fate, Fate::Reversed | Fate::Removed)) {
                *fate = Fate::Stays(Stays::NoResult);
            }
        }
        undo
    }

    /// Takes the results of an attempt. What an earlier one reversed stays reversed.
    pub(in crate::engine) fn take_results(&mut self, results: &Results, has_removed: impl Fn(&MinionId) -> bool) {
        for (minion, fates) in &mut self.fates {
            let done = self.past.changes.get(minion).map_or(&[][..], Vec::as_slice);
            let listed: HashSet<&str> = self.removals.get(minion).into_iter().flatten().map(|it| &*it.path).collect();
            for (thing, now) in judge(minion, done, results) {
                let is_listed = now == Fate::Stays(Stays::Created) && listed.contains(&*thing.name);
                let fate = fates.entry(thing).or_insert(now);
                match (*fate, now) {
                    (Fate::Reversed | Fate::Removed, _) => {}
                    _ if is_listed => {
                        *fate = if has_removed(minion) { Fate::Removed } else { Fate::Stays(Stays::NoResult) }
                    }
                    // The preview knew why a created path stays.
                    (Fate::Stays(why), Fate::Stays(Stays::Created)) if why != Stays::NoResult => {}
                    _ => *fate = now,
                }
            }
        }
    }

    pub fn reverses_anything(&self) -> bool {
        self.all_fates().any(|fate| matches!(fate, Fate::Reversed | Fate::Removed))
    }

    /// Whether some minion's changes could not be set beside a result at all.
    pub fn lacks_results(&self) -> bool {
        self.all_fates().any(|fate| fate == Fate::Stays(Stays::NoResult))
    }

    /// Each thing with the minions on which it has that fate.
    pub fn by_fate(&self) -> BTreeMap<(Fate, &Thing), Vec<MinionId>> {
        let mut groups: BTreeMap<_, Vec<MinionId>> = BTreeMap::new();
        for (minion, fates) in &self.fates {
            for (thing, fate) in fates {
                groups.entry((*fate, thing)).or_default().push(minion.clone());
            }
        }
        groups
    }

    /// The minions that gave a whole preview, which are those to apply it to.
    pub fn minions(&self) -> Vec<MinionId> {
        let has_result =
            |fates: &BTreeMap<Thing, Fate>| fates.values().all(|fate| *fate != Fate::Stays(Stays::NoResult));
        self.fates.iter().filter(|(_, fates)| has_result(fates)).map(|(minion, _)| minion.clone()).collect()
    }

    fn all_fates(&self) -> impl Iterator<Item = Fate> {
        self.fates.values().flat_map(BTreeMap::values).copied()
    }
}

fn judge(minion: &MinionId, done: &[Change], results: &Results) -> BTreeMap<Thing, Fate> {
    let status = results.reply(minion).and_then(|reply| reply.status);
    if !status.is_some_and(Status::ran_to_its_end) || results.value(minion).is_some() {
        return done.iter().map(|change| (Thing::of(change), Fate::Stays(Stays::NoResult))).collect();
    }
    let again: Vec<Change> = results.states(minion).flat_map(|state| Change::all_of(&state)).collect();
    let again_by_thing = by_thing(&again);
    let packages = Vec::from_iter(again.iter().filter(|it| it.module() == "pkg"));
    let mut fates: BTreeMap<Thing, Fate> = again.iter().map(|change| (Thing::of(change), Fate::AlsoChanges)).collect();
    for (key, done) in by_thing(done) {
        let mut related =
            if key.0 == "pkg" { packages.clone() } else { again_by_thing.get(&key).cloned().unwrap_or_default() };
        related.retain(|change| change.is_about(done[0]));
        let fate = changes::stays(&done, &related).map_or(Fate::Reversed, Fate::Stays);
        if fate == Fate::Reversed {
            for change in related {
                fates.remove(&Thing::of(change));
            }
        }
        fates.extend(done.iter().map(|change| (Thing::of(change), fate)));
    }
    fates
}

/// By module and name, as a reverted tree may give the same file another state.
fn by_thing(changes: &[Change]) -> HashMap<(&str, &str), Vec<&Change>> {
    let mut things: HashMap<_, Vec<&Change>> = HashMap::default();
    for change in changes {
        things.entry((change.module(), change.name.as_str())).or_default().push(change);
    }
    things
}
