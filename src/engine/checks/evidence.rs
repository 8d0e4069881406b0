//! What the rules go by. Whatever could not be had is there as the reason why.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{AuthAttempts, Past, Reactor, Thresholds, excerpt};
use crate::engine::Mute;
use crate::salt::{Call, Data, MinionId, Return, Value};

pub type Gathered<T> = Result<T, String>;

/// What each minion that answers a ping is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Clock,
    Grains,
    Running,
    Schedule,
    Beacons,
    ConfiguredInterval,
    PillarInterval,
    MineFunctions,
    PillarErrors,
    FreshPillarErrors,
}

impl Question {
    pub fn all(thresholds: &Thresholds) -> Vec<Self> {
        let mut all = vec![Self::Clock, Self::Grains, Self::Running, Self::Schedule, Self::Beacons];
        all.extend([Self::ConfiguredInterval, Self::PillarInterval, Self::MineFunctions, Self::PillarErrors]);
        all.extend(thresholds.render_pillar.then_some(Self::FreshPillarErrors));
        all
    }

    /// `pillar.raw` reads what the minion holds. `pillar.items` would have the master render and cache it anew.
    pub fn call(self) -> Call {
        match self {
            Self::Clock => Call::new("status.time").arg("%s"),
            Self::Grains => Call::new("grains.item").arg("saltversion").arg("state_runs_disabled"),
            Self::Running => Call::new("saltutil.running"),
            Self::Schedule => Call::new("schedule.list").kwarg("show_all", &true).kwarg("return_yaml", &false),
            Self::Beacons => Call::new("beacons.list").kwarg("return_yaml", &false),
            Self::ConfiguredInterval => Call::new("config.get").arg("mine_interval"),
            Self::PillarInterval => Call::new("pillar.raw").arg("mine_interval"),
            // `mine.valid` leaves out the functions that do not load, which are the ones that we are after.
            Self::MineFunctions => Call::new("config.merge").arg("mine_functions"),
            Self::PillarErrors => Call::new("pillar.raw").arg("_errors"),
            Self::FreshPillarErrors => Call::new("pillar.item").arg("_errors").kwarg("saltenv", "base"),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Replies {
    pub returns: BTreeMap<MinionId, Return>,
    /// Why some or all could not be asked.
    pub refusal: Option<String>,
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
    /// Those that were asked the questions.
    pub awake: Vec<MinionId>,
    pub blacked_out: BTreeSet<MinionId>,
    /// Each with when it was last seen.
    pub silent: Gathered<BTreeMap<MinionId, Option<Timestamp>>>,
    pub mutes: BTreeMap<MinionId, Mute>,
    pub replies: BTreeMap<Question, Replies>,
    /// By our clock, when each minion was asked the time and when its answer was surely in.
    pub clock_asked: BTreeMap<MinionId, (Timestamp, Timestamp)>,
    /// `_errors` of the pillar that the master last rendered.
    pub cached_pillar_errors: BTreeMap<MinionId, Data>,
    /// The names under which the master holds mine data of each minion.
    pub mine: Gathered<BTreeMap<MinionId, BTreeSet<String>>>,
    pub master_version: Gathered<String>,
    pub keys: Gathered<KeyEvidence>,
    pub auth: AuthAttempts,
    pub reactors: Gathered<Vec<Reactor>>,
    pub log_errors: Vec<(Option<Timestamp>, String)>,
    pub past: Gathered<Past>,
}

impl Evidence {
    /// A master with nothing on it, and nothing wrong.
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
            reactors: Ok(Vec::new()),
            log_errors: Vec::new(),
            past: Ok(Past::default()),
        }
    }

    pub fn answer(&self, question: Question, minion: &str) -> Gathered<Value<'_>> {
        let replies = self.replies.get(&question);
        match (replies.and_then(|it| it.returns.get(minion)), replies.and_then(|it| it.refusal.as_ref())) {
            (Some(answer), _) => good_value(&question.call().function, answer),
            (None, Some(refusal)) => Err(refusal.clone()),
            (None, None) => Err(format!("{minion} did not answer {}", question.call().function)),
        }
    }

    /// Sets apart the minions that refused a question because they are in blackout.
    pub fn notice_blackouts<'a>(&mut self, answers: impl IntoIterator<Item = &'a Return>) {
        let refuses = |answer: &&Return| answer.value.value().as_str().is_some_and(|it| it.contains("blackout mode"));
        self.blacked_out.extend(answers.into_iter().filter(refuses).map(|answer| answer.minion.clone()));
        self.awake.retain(|minion| !self.blacked_out.contains(minion));
    }

    pub(super) fn salt_version(&self, minion: &str) -> Option<String> {
        Some(excerpt(&self.answer(Question::Grains, minion).ok()?.get("saltversion").as_str()?))
    }
}

/// What `function` returned, unless that is an error or was trimmed on its way.
pub fn good_value<'a>(function: &str, answer: &'a Return) -> Gathered<Value<'a>> {
    let (value, minion) = (answer.value.value(), &answer.minion);
    if answer.is_trimmed() {
        return Err(format!("Salt trimmed the answer of {minion} to {function}; raise max_event_size"));
    }
    // Salt also sets a code for any map with a false `result` or `success`, which here is only data.
    if answer.retcode.is_some_and(|code| code != 0) && !value.is_map() {
        let said = value.items().next().unwrap_or(value).text();
        return Err(format!("{function} failed on {minion}: {}", excerpt(&said)));
    }
    Ok(value)
}
