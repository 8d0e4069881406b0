//! The master's keys by state, with their fingerprints.

use std::path::Path;

use super::requests::is_on_master;
use crate::engine::checks::{Gap, Gathered};
use crate::master::Keys;
use crate::salt::{Call, Grains, MinionId};
use crate::session::context::Context;
use crate::session::page_content::{KeyFolder, KeyListing};

/// Without the wheel, `Gate::keys` knows only the accepted minions, which here would read as "none is pending".
pub async fn list(context: &Context) -> Gathered<Keys> {
    let pending = Path::new(&*context.gate.info().config.get("pki_dir").text()).join(KeyFolder::Pending.name());
    if !(is_on_master(context) && std::fs::read_dir(pending).is_ok()) {
        context.gate.wheel(&Call::new("key.list_all")).await.map_err(Gap::request)?;
    }
    context.gate.keys().await.map_err(Gap::request)
}

pub async fn with_fingerprints(context: &Context) -> Gathered<KeyListing> {
    let finger = Call::new("key.finger").kwarg("match", "*");
    let (keys, prints) = tokio::join!(list(context), context.gate.wheel(&finger));
    let keys = keys?;
    let fingerprints = prints.as_ref().map(drop).map_err(Gap::request);
    let prints = prints.unwrap_or_default();
    let with_prints = |(folder, ids): (KeyFolder, Vec<MinionId>)| {
        // `Grains` indexes a map, so that a large fleet's lookups are not quadratic.
        let prints = Grains::new(prints.get(folder.name()));
        let key = |id: MinionId| (id.clone(), prints.find(&id).map(|print| print.text().into_owned()));
        (folder, ids.into_iter().map(key).collect())
    };
    let all = [
        (KeyFolder::Pending, keys.pending),
        (KeyFolder::Denied, keys.denied),
        (KeyFolder::Rejected, keys.rejected),
        (KeyFolder::Accepted, keys.accepted),
    ];
    Ok(KeyListing {
        folders: all.into_iter().filter(|(_, ids)| !ids.is_empty()).map(with_prints).collect(),
        fingerprints,
    })
}
