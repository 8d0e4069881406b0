//! The simulated minions: who they are, what is wrong with them, and what they are doing.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use fastrand::Rng;

use super::grains::{self, Platforms};
use super::jobs::{DemoAnswer, DemoJob};
use super::options::Options;
use super::scenario::{Host, Quirk};
use crate::salt::{Grains, Jid, MinionId};

const RUNS_LOGGED: usize = 6;

impl Quirk {
    /// Places are fixed, not drawn, so that ids in tests and screenshots hold for every seed and size. The first ten
    /// minions are always healthy.
    fn at(place: usize, options: &Options) -> Option<Self> {
        let (quirk, wanted) = match (place, place % 200) {
            (15, _) => (Self::HandEdited, true),
            (17, _) => (Self::IgnoredInterval, options.oncall),
            (18, _) => (Self::EmptyMine, options.oncall),
            (19, _) => (Self::BrokenPillar, options.oncall),
            (20, _) => (Self::FastClock, options.oncall),
            (21, _) => (Self::HungJob, options.oncall),
            (23, _) => (Self::Frozen, options.oncall),
            (38, _) => (Self::NeverSeen, options.stragglers),
            (49, _) => (Self::NewerThanMaster, options.oncall),
            (_, 10 | 33 | 58 | 85 | 103 | 148 | 175) => (Self::NewKernel, options.failures),
            (_, 11 | 76 | 139) => (Self::LockedOut, options.failures),
            (_, 14 | 124) => (Self::MissingPillar, options.failures),
            (_, 22 | 117) => (Self::Slow, options.stragglers),
            (_, 27 | 160) => (Self::Dead, options.stragglers),
            _ => return None,
        };
        wanted.then_some(quirk)
    }
}

/// Roles repeat in this order, and the places of the quirks depend on it.
const ROLES: [&str; 20] = [
    "web", "api", "db", "web", "cache", "web", "api", "worker", "web", "lb", "web", "api", "db", "web", "cache", "web",
    "api", "worker", "web", "api",
];

/// What is disabled of a schedule, or of a set of beacons.
pub struct Switches {
    pub all_off: bool,
    pub off: BTreeSet<String>,
}

pub struct DemoMinion {
    pub id: MinionId,
    pub host: Host,
    pub grains: Grains,
    pub pillar: Grains,
    pub accepted: bool,
    pub up: bool,
    /// How often the machine has booted, and its minion has started, since the demo did.
    pub boots: u32,
    pub starts: u32,
    /// The master holds its grains and pillar.
    pub cached: bool,
    /// Its running jobs make no progress, though it still answers.
    pub stalled: bool,
    /// A job that never ends, with its pid. It is no process, so the demo can still come to rest.
    pub hung: Option<(u32, Arc<DemoJob>)>,
    pub schedule: Switches,
    pub beacons: Switches,
    /// State runs sent with `queue=True` while it was busy.
    pub queue: VecDeque<Arc<DemoJob>>,
    /// What each state last set, by the state's number in the catalog.
    pub applied: HashMap<usize, String>,
    /// Its latest state runs, each with the error that it logged.
    pub logged: VecDeque<(Jid, Option<String>)>,
    pub rng: Rng,
    last_pid: u32,
}

impl DemoMinion {
    fn new(id: MinionId, host: Host, platforms: &Platforms, mut rng: Rng) -> Self {
        let switches = || Switches { all_off: host.quirk == Some(Quirk::Frozen), off: BTreeSet::new() };
        Self {
            hung: None,
            schedule: switches(),
            beacons: switches(),
            grains: platforms.grains(&id, &host, &mut rng),
            pillar: grains::pillar(&host, &mut rng),
            accepted: host.quirk != Some(Quirk::Pending),
            up: !matches!(host.quirk, Some(Quirk::Dead | Quirk::NeverSeen)),
            cached: !matches!(host.quirk, Some(Quirk::Pending | Quirk::NeverSeen)),
            stalled: false,
            queue: VecDeque::new(),
            applied: HashMap::new(),
            logged: VecDeque::new(),
            boots: 0,
            starts: 0,
            last_pid: rng.u32(2_000..900_000),
            id,
            host,
            rng,
        }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.host.quirk == Some(quirk)
    }

    /// The first of every two dead minions is only frozen, and so keeps its connection.
    pub fn is_frozen(&self) -> bool {
        self.has(Quirk::Dead) && self.host.place % 200 < 100
    }

    pub fn log_job(&mut self, job: &DemoJob, answer: &DemoAnswer) {
        if job.call.runs_states() {
            let value = answer.value.value();
            let failed = || value.entries().find(|(_, state)| state.get("result").as_bool() == Some(false));
            let said = || value.items().next().or_else(|| Some(failed()?.1.get("comment")));
            let error = (answer.retcode != 0).then(said).flatten().map(|said| said.text().into_owned());
            self.logged.push_back((job.jid.clone(), error));
            self.logged.drain(..self.logged.len().saturating_sub(RUNS_LOGGED));
        }
    }

    pub fn next_pid(&mut self) -> u32 {
        self.last_pid = self.last_pid % 4_000_000 + self.rng.u32(1..40);
        self.last_pid
    }

    /// Fills in `{id}` and `{ip}`.
    pub fn personalise(&self, template: &str) -> String {
        template.replace("{id}", &self.id).replace("{ip}", &self.host.address)
    }
}

/// Sorted by id. A minion's index never changes: deleting its key only clears `accepted`.
pub struct DemoFleet(Vec<DemoMinion>);

impl DemoFleet {
    pub fn new(options: &Options) -> Self {
        let platforms = Platforms::new();
        let mut rng = Rng::with_seed(options.seed);
        let mut made: HashMap<&str, usize> = HashMap::new();
        let waiting = if options.oncall { 2 } else { 0 };
        let make = |place: usize| {
            let role = ROLES[place % ROLES.len()];
            let number = made.entry(role).and_modify(|count| *count += 1).or_insert(1);
            let quirk = if place < options.minions { Quirk::at(place, options) } else { Some(Quirk::Pending) };
            let host = Host { place, role, quirk, address: format!("10.20.{}.{}", place / 240, 10 + place % 240) };
            DemoMinion::new(MinionId::new(format!("{role}{number:03}")), host, &platforms, rng.fork())
        };
        let mut minions: Vec<DemoMinion> = (0..options.minions + waiting).map(make).collect();
        minions.sort_by_cached_key(|minion| minion.id.clone());
        Self(minions)
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.0.binary_search_by(|minion| (*minion.id).cmp(id)).ok()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, DemoMinion> {
        self.0.iter()
    }

    pub fn indexes(&self, wanted: impl Fn(&DemoMinion) -> bool) -> Vec<usize> {
        (0..self.0.len()).filter(|&index| wanted(&self.0[index])).collect()
    }

    pub fn ids(&self, indexes: &[usize]) -> Vec<MinionId> {
        indexes.iter().map(|&index| self.0[index].id.clone()).collect()
    }
}

impl Index<usize> for DemoFleet {
    type Output = DemoMinion;

    fn index(&self, index: usize) -> &DemoMinion {
        &self.0[index]
    }
}

impl IndexMut<usize> for DemoFleet {
    fn index_mut(&mut self, index: usize) -> &mut DemoMinion {
        &mut self.0[index]
    }
}
