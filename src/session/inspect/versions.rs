//! The fleet by Salt and Python version.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Handle, Known, muted, runner};
use crate::engine::checks::{Gathered, excerpt, is_newer, python_version, version_order};
use crate::engine::page::{Node, Page, Tone};
use crate::salt::{Call, MinionId};
use crate::session::{counted, named};

const MOST_NAMED: usize = 40;

/// Salt tells its own version only through this runner, which also sends `test.version` to every minion.
pub async fn of_master(handle: &Handle) -> Gathered<String> {
    let versions = runner(handle, Call::new("manage.versions")).await?;
    let version = versions.get("Master").as_str().ok_or("manage.versions did not name the master's version")?;
    Ok(excerpt(&version))
}

pub async fn page(handle: &Handle, known: &Known) -> Page {
    let master = of_master(handle).await;
    let mut groups: BTreeMap<_, BTreeMap<String, Vec<MinionId>>> = BTreeMap::new();
    let mut unknown = Vec::new();
    for minion in &known.minions {
        let grain = |name| minion.grains.as_ref()?.find(name);
        match grain("saltversion").map(|version| excerpt(&version.text())) {
            Some(salt) => {
                let python = grain("pythonversion").map_or_else(|| "unknown".to_owned(), python_version);
                let pythons = groups.entry((Reverse(version_order(&salt)), salt)).or_default();
                pythons.entry(python).or_default().push(minion.id.clone());
            }
            None => unknown.push(minion.id.clone()),
        }
    }
    let group = |text: String, tone, ids: Vec<MinionId>| {
        let names = muted(named(&ids, MOST_NAMED)).about(ids.clone());
        Node::new(format!("{text}  {}", counted(ids.len(), "minion")), tone).about(ids).folded([names])
    };
    let mut nodes = Vec::new();
    for ((_, salt), pythons) in groups {
        let (remark, tone) = match &master {
            Ok(master) if is_newer(&salt, master) => (", newer than the master: upgrade the master first", Tone::Bad),
            Ok(master) if is_newer(master, &salt) => (", older than the master", Tone::Plain),
            Ok(_) => (", as the master", Tone::Good),
            Err(_) => ("", Tone::Plain),
        };
        let ids: Vec<MinionId> = pythons.values().flatten().cloned().collect();
        let text = format!("Salt {salt}  {}{remark}", counted(ids.len(), "minion"));
        let pythons = pythons.into_iter().map(|(python, ids)| group(format!("Python {python}"), Tone::Plain, ids));
        nodes.push(Node::new(text, tone).about(ids).unfolded(pythons));
    }
    if !unknown.is_empty() {
        nodes.push(group("No grains cached; refresh them to learn the version".to_owned(), Tone::Muted, unknown));
    }
    if nodes.is_empty() {
        nodes.push(muted("There are no minions. Accept one in :keys."));
    }
    let summary = match master {
        Ok(master) => format!("The master runs Salt {master}; minions as their cached grains say"),
        Err(why) => format!("The master's version is unknown: {why}"),
    };
    Page { title: "Versions".to_owned(), summary, nodes }
}
