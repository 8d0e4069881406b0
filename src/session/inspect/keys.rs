//! The master's keys by state, with their fingerprints.

use std::path::Path;

use super::requests::is_on_master;
use crate::engine::checks::{EvidenceGap, Gathered};
use crate::master::Keys;
use crate::salt::{Call, Grains, MinionId};
use crate::session::handle::Handle;
use crate::session::page_content::{KeyFolder, KeyListing};

/// Without the wheel, `Gate::keys` knows only the accepted minions, which here would read as "none is pending".
pub async fn list(handle: &Handle) -> Gathered<Keys> {
    let pending = Path::new(&*handle.gate.info().config.get("pki_dir").text()).join(KeyFolder::Pending.name());
    if !(is_on_master(handle) && std::fs::read_dir(pending).is_ok()) {
        handle.gate.wheel(&Call::new("key.list_all")).await.map_err(EvidenceGap::request)?;
    }
    handle.gate.keys().await.map_err(EvidenceGap::request)
}

pub async fn with_fingerprints(handle: &Handle) -> Gathered<KeyListing> {
    let finger = Call::new("key.finger").kwarg("match", "*");
    let (keys, prints) = tokio::join!(list(handle), handle.gate.wheel(&finger));
    let keys = keys?;
    let fingerprints = prints.as_ref().map(drop).map_err(EvidenceGap::request);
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
