//! One minion's schedule, beacons, mine and pillar.

use super::requests::{ask, mines};
use crate::engine::checks::{Gathered, Probe};
use crate::salt::{Call, Data, MinionId};
use crate::session::context::Context;
use crate::session::page_content::{MineContents, MinionPillar, MinionSettings, MinionSwitches, PillarCopy};

pub async fn settings(context: &Context, id: MinionId) -> MinionSettings {
    let (answers, mine) = tokio::join!(question(context, &id), mines(context, std::slice::from_ref(&id)));
    let (switches, functions) = answers.unzip();
    let mine = mine.map(|mine| {
        let (held, functions) = (mine.get(&id), functions.unwrap_or_default());
        let names = functions.value().entries().map(|(name, _)| name.text().into_owned());
        MineContents { lacking: names.filter(|name| held.find(name).is_none()).collect(), data: held.to_data() }
    });
    MinionSettings { id, switches: switches.map(Box::new), mine }
}

/// The minion's switches and its configured mine functions, unless it misses a ping.
async fn question(context: &Context, id: &MinionId) -> Option<(MinionSwitches, Data)> {
    let ping = context.ask(std::slice::from_ref(id), &Call::new("test.ping")).await;
    if ping.is_ok_and(|ping| ping.returns.is_empty()) {
        return None;
    }
    let put = |question: Probe| ask(context, id, question.call());
    let (schedule, beacons, grains, functions) =
        tokio::join!(put(Probe::Schedule), put(Probe::Beacons), put(Probe::Grains), put(Probe::MineFunctions));
    let disabled_states = grains.map(|grains| grains.get("state_runs_disabled").strings().map(String::from).collect());
    Some((MinionSwitches { schedule, beacons, disabled_states }, functions.unwrap_or_default()))
}

/// Prefers the master's cache, because a minion's answer would leave the pillar on the bus and in the job cache.
pub async fn pillar(context: &Context, id: MinionId) -> Gathered<MinionPillar> {
    let (values, copy) = match context.pillars.of(&id).await {
        Some(pillar) => (pillar, PillarCopy::MasterCache),
        None => (ask(context, &id, Call::new("pillar.raw")).await?, PillarCopy::HeldByMinion),
    };
    Ok(MinionPillar { id, values, copy })
}
