//! The fleet by Salt and Python version.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;

use super::requests::runner;
use super::snapshot::SessionSnapshot;
use crate::engine::checks::{Gap, Gathered, excerpt, is_newer, python_version, version_order};
use crate::salt::{Call, MinionId};
use crate::session::context::Context;
use crate::session::page_content::{FleetVersions, SaltVersionGroup};

/// Salt tells its own version only through this runner, which also sends `test.version` to every minion.
pub async fn of_master(context: &Context) -> Gathered<String> {
    let versions = runner(context, Call::new("manage.versions")).await?;
    Ok(excerpt(&versions.get("Master").as_str().ok_or(Gap::NoMasterVersion)?))
}

pub async fn of_fleet(context: &Context, known: &SessionSnapshot) -> FleetVersions {
    let master = of_master(context).await;
    let mut groups: BTreeMap<_, BTreeMap<Option<String>, Vec<MinionId>>> = BTreeMap::new();
    let mut unknown = Vec::new();
    for minion in &known.minions {
        let grain = |name| minion.grains.as_ref()?.find(name);
        match grain("saltversion").map(|version| excerpt(&version.text())) {
            Some(salt) => {
                let by_python = groups.entry((Reverse(version_order(&salt)), salt)).or_default();
                by_python.entry(grain("pythonversion").map(python_version)).or_default().push(minion.id.clone());
            }
            None => unknown.push(minion.id.clone()),
        }
    }
    let groups = groups.into_iter().map(|((_, version), by_python)| {
        let against_master = master.as_ref().ok().map(|master| compare(&version, master));
        SaltVersionGroup { version, against_master, by_python }
    });
    FleetVersions { groups: groups.collect(), master, unknown }
}

fn compare(minion: &str, master: &str) -> Ordering {
    is_newer(minion, master).cmp(&is_newer(master, minion))
}
