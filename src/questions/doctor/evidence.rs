//! Everything that the rules judge. Where a part could not be gathered, it holds the reason.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::auth_attempts::AuthAttempts;
use super::branches::BranchEvidence;
use super::earlier_runs::EarlierRuns;
use super::git_fetches::StalledRemote;
use super::machines::MachineCensus;
use super::module_uses::ModuleEvidence;
use crate::engine::Mute;
use crate::questions::probe::Probe;
use crate::questions::reactors::{LoggedError, Reactor};
use crate::salt::text::excerpt;
use crate::salt::{Data, MinionId, Return, Value};
use crate::session::good_value;
use crate::session::{Gap, Gathered};
use crate::store::config::Thresholds;

/// The answers to one probe.
#[derive(Debug, Clone, Default)]
pub struct Replies {
    pub returns: BTreeMap<MinionId, Return>,
    /// Why some or all of the minions could not be asked.
    pub refusal: Option<Gap>,
}

#[derive(Debug, Clone, Default)]
pub struct KeyEvidence {
    pub pending: Vec<MinionId>,
    pub denied: Vec<MinionId>,
}

#[derive(Debug, Clone)]
pub struct Evidence {
    pub now: Timestamp,
    pub thresholds: Thresholds,
    /// The minions that answered the ping, and so were asked the probes.
    pub awake: Vec<MinionId>,
    pub blacked_out: BTreeSet<MinionId>,
    /// The minions that did not answer the ping, each with when it was last seen.
    pub silent: Gathered<BTreeMap<MinionId, Option<Timestamp>>>,
    pub mutes: BTreeMap<MinionId, Mute>,
    pub replies: BTreeMap<Probe, Replies>,
    /// By our clock, when each minion was asked the time and when its answer was surely in.
    pub clock_asked: BTreeMap<MinionId, (Timestamp, Timestamp)>,
    /// `_errors` of the pillar that the master last rendered.
    pub cached_pillar_errors: BTreeMap<MinionId, Data>,
    /// The names under which the master holds mine data of each minion.
    pub mine: Gathered<BTreeMap<MinionId, BTreeSet<String>>>,
    pub master_version: Gathered<String>,
    pub keys: Gathered<KeyEvidence>,
    pub auth: AuthAttempts,
    pub machines: Gathered<MachineCensus>,
    pub reactors: Gathered<Vec<Reactor>>,
    pub log_errors: Vec<LoggedError>,
    pub past: Gathered<EarlierRuns>,
    pub modules: Gathered<ModuleEvidence>,
    pub branches: Gathered<BranchEvidence>,
    pub stalled_remotes: Gathered<Vec<StalledRemote>>,
}

impl Evidence {
    /// The evidence of a healthy master that has no minions.
    pub fn new(now: Timestamp, thresholds: Thresholds) -> Self {
        Self {
            now,
            thresholds,
            awake: Vec::new(),
            blacked_out: BTreeSet::new(),
            silent: Ok(BTreeMap::new()),
            mutes: BTreeMap::new(),
            replies: BTreeMap::new(),
            clock_asked: BTreeMap::new(),
            cached_pillar_errors: BTreeMap::new(),
            mine: Ok(BTreeMap::new()),
            master_version: Ok(String::new()),
            keys: Ok(KeyEvidence::default()),
            auth: AuthAttempts::default(),
            machines: Ok(MachineCensus::default()),
            reactors: Ok(Vec::new()),
            log_errors: Vec::new(),
            past: Ok(EarlierRuns::default()),
            modules: Ok(ModuleEvidence::default()),
            branches: Ok(BranchEvidence::default()),
            stalled_remotes: Ok(Vec::new()),
        }
    }

    pub fn answer(&self, probe: Probe, minion: &str) -> Gathered<Value<'_>> {
        let replies = self.replies.get(&probe);
        match (replies.and_then(|it| it.returns.get(minion)), replies.and_then(|it| it.refusal.as_ref())) {
            (Some(answer), _) => good_value(probe.function(), answer),
            (None, Some(refusal)) => Err(refusal.clone()),
            (None, None) => {
                Err(Gap::Unanswered { minion: MinionId::new(minion), function: probe.function().to_owned() })
            }
        }
    }

    /// Sets apart the minions that refused a probe because they are in blackout.
    pub fn notice_blackouts<'a>(&mut self, answers: impl IntoIterator<Item = &'a Return>) {
        let refuses = |answer: &&Return| answer.value.value().as_str().is_some_and(|it| it.contains("blackout mode"));
        self.blacked_out.extend(answers.into_iter().filter(refuses).map(|answer| answer.minion.clone()));
        self.awake.retain(|minion| !self.blacked_out.contains(minion));
    }

    pub(super) fn salt_version(&self, minion: &str) -> Option<String> {
        Some(excerpt(&self.answer(Probe::Grains, minion).ok()?.get("saltversion").as_str()?))
    }
}
