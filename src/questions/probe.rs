//! The small calls that doctor sends to each minion, and how to read the answers.

use crate::salt::masters::MasterList;
use crate::salt::text::excerpt;
use crate::salt::{Call, Data, MinionId, Value, inputs};
use crate::session::{Context, Gathered};
use crate::store::config::Thresholds;

/// The grains that tell two machines apart. A clone can share any one of them with its original.
pub(super) const IDENTIFYING_GRAINS: [&str; 5] = ["nodename", "ipv4", "pid", "machine_id", "uuid"];

/// What each minion that answers a ping is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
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
    Masters,
}

impl Probe {
    pub fn all(thresholds: &Thresholds) -> Vec<Self> {
        let mut all = vec![Self::Clock, Self::Grains, Self::Running, Self::Schedule, Self::Beacons];
        all.extend([Self::ConfiguredInterval, Self::PillarInterval, Self::MineFunctions, Self::PillarErrors]);
        if thresholds.render_pillar {
            all.push(Self::FreshPillarErrors);
        }
        all.push(Self::Masters);
        all
    }

    pub fn function(self) -> &'static str {
        match self {
            Self::Clock => "status.time",
            Self::Grains => "grains.item",
            Self::Running => "saltutil.running",
            Self::Schedule => "schedule.list",
            Self::Beacons => "beacons.list",
            Self::ConfiguredInterval => "config.get",
            // `mine.valid` leaves out the functions that do not load, which are the ones that we look for.
            Self::MineFunctions => "config.merge",
            // This reads what the minion holds. `pillar.items` would have the master render and cache it anew.
            Self::PillarInterval | Self::PillarErrors => "pillar.raw",
            Self::FreshPillarErrors => "pillar.item",
            Self::Masters => inputs::FUNCTION,
        }
    }

    pub fn call(self) -> Call {
        let call = Call::new(self.function());
        match self {
            Self::Clock => call.arg("%s"),
            Self::Grains => {
                IDENTIFYING_GRAINS.into_iter().fold(call.arg("saltversion").arg("state_runs_disabled"), Call::arg)
            }
            Self::Running => call,
            Self::Schedule => call.kwarg("show_all", &true).kwarg("return_yaml", &false),
            Self::Beacons => call.kwarg("return_yaml", &false),
            Self::ConfiguredInterval | Self::PillarInterval => call.arg("mine_interval"),
            Self::MineFunctions => call.arg("mine_functions"),
            Self::PillarErrors => call.arg("_errors"),
            // `pillar.item` renders afresh when it gets any `saltenv`. With `pillarenv_from_saltenv`, a named one would
            // put that environment's pillar into the master's cache. An empty one falls back on the minion's own.
            Self::FreshPillarErrors => call.arg("_errors").kwarg("saltenv", ""),
            Self::Masters => MasterList::call(),
        }
    }
}

/// Reads the master's cache, because the access rules of a minion's own `mine.get` would hide data that is there.
pub async fn mines(context: &Context, minions: &[MinionId]) -> Gathered<Data> {
    context.runner(Call::new("cache.mine").kwarg("tgt", minions).kwarg("tgt_type", "list")).await
}

/// Each of a pillar's `_errors` up to its first colon or comma, because the rest can quote the pillar's source.
pub fn pillar_errors(errors: Value) -> Vec<String> {
    let opening = |error: Value| excerpt(error.text().split([':', ',']).next().unwrap_or_default());
    errors.items().map(opening).collect()
}

/// Whether a schedule, a set of beacons, or one of their members is disabled. A beacon's settings are a list of maps.
pub fn is_off(settings: Value) -> bool {
    std::iter::once(settings).chain(settings.items()).any(|part| part.get("enabled").as_bool() == Some(false))
}
