//! Fetches the names that the console completes from: states, functions and their documentation.

use super::context::Context;
use super::news::News;
use crate::engine::{Fleet, Presence};
use crate::salt::{Call, MinionId};
use crate::tree::sls_name;

/// The minion to ask: the one of `among`, or else of the whole fleet, that is likeliest to answer.
pub(super) fn likely_up(fleet: &Fleet, among: &[MinionId]) -> Option<MinionId> {
    let chosen = among.iter().filter_map(|id| fleet.get(id));
    let candidates = chosen.chain(fleet.minions().iter().filter(|_| among.is_empty()));
    let best = candidates.max_by_key(|minion| (minion.presence() != Presence::Silent, minion.last_seen()));
    best.map(|minion| minion.id.clone())
}

pub(super) async fn states(context: Context, minion: Option<MinionId>, saltenv: String) -> Option<News> {
    let names = match context.gate.runner(&Call::new("fileserver.file_list").kwarg("saltenv", &saltenv)).await {
        Ok(files) => Ok(files.value().strings().filter_map(|path| sls_name(&path)).collect()),
        Err(_) => {
            let names = context.ask_one(minion, Call::new("cp.list_states").kwarg("saltenv", &saltenv)).await;
            names.map(|names| names.value().strings().map(String::from).collect())
        }
    };
    Some(News::States { saltenv, names })
}

pub(super) async fn functions(context: Context, minion: Option<MinionId>) -> Option<News> {
    let names = context.ask_one(minion, Call::new("sys.list_functions")).await;
    Some(News::Functions(names.map(|names| names.value().strings().map(String::from).collect())))
}

pub(super) async fn function_doc(context: Context, minion: Option<MinionId>, function: String) -> Option<News> {
    let docs = context.ask_one(minion, Call::new("sys.doc").arg(&function)).await;
    let text = docs.map_or_else(|why| why, |docs| docs.get(&function).as_str().unwrap_or_default().into_owned());
    Some(News::FunctionDoc { function, text })
}
