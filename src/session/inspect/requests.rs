//! Single requests to the master or to one minion, which fail with the reason as data.

use crate::engine::checks::{Gap, Gathered, good_value};
use crate::salt::{Call, Data, MinionId, Return, Value};
use crate::session::context::Context;

/// Only on the master do we hold its config, and can look at the paths in it.
pub fn is_on_master(context: &Context) -> bool {
    context.gate.info().config.value().is_map()
}

pub async fn runner(context: &Context, call: Call) -> Gathered<Data> {
    context.gate.runner(&call).await.map_err(Gap::request)
}

pub async fn master_setting(context: &Context, key: &str) -> Gathered<Data> {
    match is_on_master(context) {
        true => Ok(context.gate.info().config.get(key).to_data()),
        false => runner(context, Call::new("config.get").kwarg("key", key)).await,
    }
}

/// Reads the master's cache, because the access rules of a minion's own `mine.get` would hide data that is there.
pub async fn mines(context: &Context, minions: &[MinionId]) -> Gathered<Data> {
    runner(context, Call::new("cache.mine").kwarg("tgt", minions).kwarg("tgt_type", "list")).await
}

/// The minion's return, whether it succeeded or not.
pub async fn return_of(context: &Context, minion: &MinionId, call: &Call) -> Gathered<Return> {
    let mut answers = context.ask(std::slice::from_ref(minion), call).await.map_err(Gap::request)?;
    let silent = || Gap::Unanswered { minion: minion.clone(), function: call.function.clone() };
    answers.returns.remove(minion).ok_or_else(silent)
}

pub async fn ask(context: &Context, minion: &MinionId, call: Call) -> Gathered<Data> {
    good_value(&call.function, &return_of(context, minion, &call).await?).map(Value::to_data)
}

/// Moves slow work off the runtime's only thread, which also draws the screen.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Gathered<T> {
    tokio::task::spawn_blocking(work).await.map_err(Gap::request)
}
