//! What the session already knows, copied so that a task can read it while the session goes on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::activity::Activity;
use crate::engine::checks::AuthAttempts;
use crate::engine::event_log::{Body, LoggedEvent};
use crate::engine::silence::Authentication;
use crate::engine::{Engine, Minion, Mute, Presence, elapsed};
use crate::salt::MinionId;
use crate::session::setup::Setup;

const RENDERERS_OFFERED: usize = 50;

pub struct SessionSnapshot {
    pub(super) setup: Arc<Setup>,
    /// Sorted by id.
    pub(super) minions: Vec<Minion>,
    pub(super) mutes: Vec<Mute>,
    pub(super) auth: AuthAttempts,
    /// The latest `salt/auth` event of each id.
    pub(super) authentications: HashMap<MinionId, Authentication>,
    /// The minions whose progress we follow, each with the ids of the states that it has finished.
    pub(super) activities: HashMap<MinionId, (Activity, Vec<String>)>,
    /// Where the summaries of earlier runs are kept.
    pub(super) runs_dir: Option<PathBuf>,
    /// The minions that have only just missed a ping, so that doctor does not wait for them again. Sorted by id.
    pub just_silent: Vec<MinionId>,
}

impl SessionSnapshot {
    pub(in crate::session) fn new(engine: &Engine, setup: Arc<Setup>, runs_dir: Option<PathBuf>) -> Self {
        let (fleet, now) = (&engine.fleet, Timestamp::now());
        let mut auth = AuthAttempts::default();
        let newest_first = engine.events.lines().iter().rev();
        for line in newest_first.take_while(|line| elapsed(line.time, now) < AuthAttempts::WINDOW) {
            if let Body::Event(event) = &line.body {
                auth.count(event, line.count);
            }
        }
        let attempt = |line: &LoggedEvent| {
            if let Body::Event(event) = &line.body { Authentication::of(event, line.last) } else { None }
        };
        let authentications = engine.events.lines().iter().filter_map(attempt).collect();
        let mut activities = HashMap::new();
        for run in engine.runs.active() {
            for id in run.slots().keys() {
                let finished = || run.results.states(id).map(|state| state.id.to_owned()).collect();
                let followed = Activity::of(&engine.runs, run, id).filter(|activity| activity.has_progress);
                activities.extend(followed.map(|activity| (id.clone(), (activity, finished()))));
            }
        }
        let mutes = fleet.minions().iter().filter_map(|minion| fleet.mute(&minion.id, now).cloned()).collect();
        Self {
            setup,
            minions: fleet.minions().iter().filter(|minion| minion.resource.is_none()).cloned().collect(),
            mutes,
            auth,
            authentications,
            activities,
            runs_dir,
            just_silent: Vec::new(),
        }
    }

    pub(super) fn minion(&self, id: &MinionId) -> Option<&Minion> {
        self.minions.get(self.minions.binary_search_by(|minion| minion.id.cmp(id)).ok()?)
    }

    pub(super) fn ids(&self) -> Vec<MinionId> {
        self.minions.iter().map(|minion| minion.id.clone()).collect()
    }

    /// The minions that are not known to be silent, the most recently seen first.
    pub(super) fn likely_up(&self) -> Vec<&MinionId> {
        let mut minions: Vec<&Minion> = self.minions.iter().filter(|it| it.presence() != Presence::Silent).collect();
        minions.sort_by_key(|minion| std::cmp::Reverse(minion.last_seen()));
        minions.into_iter().map(|minion| &minion.id).collect()
    }

    /// The minions to offer for rendering an SLS, sorted by id.
    pub(super) fn renderers(&self) -> Vec<MinionId> {
        let mut minions: Vec<MinionId> = self.likely_up().into_iter().take(RENDERERS_OFFERED).cloned().collect();
        minions.sort();
        minions
    }
}
