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
/// The place of `lb001`, which is one machine that is connected to every region.
const IN_EVERY_REGION: usize = 9;
/// The place of `worker001`, an id that each region has given to a machine of its own.
const NAMED_ALIKE: usize = 7;
/// Only this region's pillar tree lacks a key, and it lacks it for every cache server but the first.
const REGION_WITH_OLD_PILLAR: usize = 1;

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
            (10.., _) if options.region == Some(REGION_WITH_OLD_PILLAR) && role_at(place) == "cache" => {
                (Self::MissingPillar, options.failures)
            }
            (_, 14 | 124) => (Self::MissingPillar, options.failures && options.region.is_none()),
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

fn role_at(place: usize) -> &'static str {
    ROLES[place % ROLES.len()]
}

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
        let platforms = Platforms::new(&options.master_name());
        let mut rng = Rng::with_seed(options.seed);
        let places = 0..options.minions + if options.oncall { 2 } else { 0 };
        let region = options.region.unwrap_or(0);
        let mut in_a_region: HashMap<&str, usize> = HashMap::new();
        for place in places.clone() {
            *in_a_region.entry(role_at(place)).or_default() += 1;
        }
        let mut made: HashMap<&str, usize> = HashMap::new();
        let mut minions = Vec::new();
        for place in places {
            let role = role_at(place);
            let home = if place == IN_EVERY_REGION { 0 } else { region };
            let before = if place == NAMED_ALIKE { 0 } else { home * in_a_region[role] };
            let number = before + *made.entry(role).and_modify(|count| *count += 1).or_insert(1);
            let quirk = if place < options.minions { Quirk::at(place, options) } else { Some(Quirk::Pending) };
            let address = format!("10.{}.{}.{}", 20 + home, place / 240, 10 + place % 240);
            // The key and the grains are drawn from this.
            let own_rng = Rng::with_seed(rng.fork().get_seed().wrapping_add(home as u64));
            let id = MinionId::new(format!("{role}{number:03}"));
            minions.push(DemoMinion::new(id, Host { place, role, address, quirk }, &platforms, own_rng));
        }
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
