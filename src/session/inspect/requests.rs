//! Single requests to the master or to one minion, which fail with the reason as data.

use crate::engine::checks::{EvidenceGap, Gathered, good_value};
use crate::salt::{Call, Data, MinionId, Return, Value};
use crate::session::handle::Handle;

/// Only on the master do we hold its config, and can look at the paths in it.
pub fn is_on_master(handle: &Handle) -> bool {
    handle.gate.info().config.value().is_map()
}

pub async fn runner(handle: &Handle, call: Call) -> Gathered<Data> {
    handle.gate.runner(&call).await.map_err(EvidenceGap::request)
}

pub async fn master_setting(handle: &Handle, key: &str) -> Gathered<Data> {
    match is_on_master(handle) {
        true => Ok(handle.gate.info().config.get(key).to_data()),
        false => runner(handle, Call::new("config.get").kwarg("key", key)).await,
    }
}

/// Reads the master's cache, because the access rules of a minion's own `mine.get` would hide data that is there.
pub async fn mines(handle: &Handle, minions: &[MinionId]) -> Gathered<Data> {
    runner(handle, Call::new("cache.mine").kwarg("tgt", minions).kwarg("tgt_type", "list")).await
}

/// The minion's return, whether it succeeded or not.
pub async fn return_of(handle: &Handle, minion: &MinionId, call: &Call) -> Gathered<Return> {
    let mut answers = handle.ask(std::slice::from_ref(minion), call).await.map_err(EvidenceGap::request)?;
    let silent = || EvidenceGap::Unanswered { minion: minion.clone(), function: call.function.clone() };
    answers.returns.remove(minion).ok_or_else(silent)
}

pub async fn ask(handle: &Handle, minion: &MinionId, call: Call) -> Gathered<Data> {
    good_value(&call.function, &return_of(handle, minion, &call).await?).map(Value::to_data)
}

/// Moves slow work off the runtime's only thread, which also draws the screen.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Gathered<T> {
    tokio::task::spawn_blocking(work).await.map_err(EvidenceGap::request)
}
