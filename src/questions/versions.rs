//! The fleet by Salt and Python version.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clap::Args;
use serde::Serialize;

use super::question::{Question, Scope};
use crate::document::words::{counted, folded};
use crate::document::{Document, Node, Role};
use crate::salt::text::excerpt;
use crate::salt::{Call, MinionId, Value};
use crate::session::{Context, Gap, Gathered};

const ID_COLUMNS: usize = 40;

#[derive(Debug, Clone, Args)]
pub struct Versions;

#[derive(Serialize)]
pub struct FleetVersions {
    master: Option<String>,
    /// Why the master's version is unknown.
    error: Option<String>,
    /// The newest comes first.
    versions: Vec<SaltVersion>,
    /// The minions whose cached grains name no version.
    unknown: Vec<MinionId>,
}

#[derive(Serialize)]
struct SaltVersion {
    salt: String,
    by_python: BTreeMap<String, Vec<MinionId>>,
}

impl Question for Versions {
    type Answer = FleetVersions;

    async fn ask(self, context: &Context) -> Result<FleetVersions, Gap> {
        let mut by_salt: BTreeMap<String, BTreeMap<String, Vec<MinionId>>> = BTreeMap::new();
        let mut unknown = Vec::new();
        for minion in context.fleet().await? {
            let grain = |name| minion.grains.as_ref()?.find(name);
            let Some(salt) = grain("saltversion") else {
                unknown.push(minion.id);
                continue;
            };
            let python = grain("pythonversion").map_or("unknown".to_owned(), python_version);
            by_salt.entry(excerpt(&salt.text())).or_default().entry(python).or_default().push(minion.id);
        }
        let mut versions: Vec<_> =
            by_salt.into_iter().map(|(salt, by_python)| SaltVersion { salt, by_python }).collect();
        versions.sort_by_key(|version| Reverse(version_order(&version.salt)));
        let master = of_master(context).await;
        let error = master.as_ref().err().map(Gap::to_string);
        Ok(FleetVersions { master: master.ok(), error, versions, unknown })
    }

    fn scope(&self) -> Scope<'_> {
        Scope::EachMaster
    }

    fn tell(FleetVersions { master, error, versions, unknown }: &FleetVersions) -> Document {
        let mut nodes: Vec<Node> = versions.iter().map(|version| salt_node(version, master.as_deref())).collect();
        if !unknown.is_empty() {
            nodes.push(minions_node("No grains cached; refresh them to learn the version", Role::Muted, unknown));
        }
        if nodes.is_empty() {
            nodes.push(Node::muted("There are no minions. Accept one in :keys."));
        }
        let summary = match master {
            Some(master) => format!("The master runs Salt {master}; minions as their cached grains say"),
            None => format!("The master's version is unknown: {}", error.as_deref().unwrap_or_default()),
        };
        Document::new("Versions", summary, nodes)
    }
}

fn salt_node(SaltVersion { salt, by_python }: &SaltVersion, master: Option<&str>) -> Node {
    let (remark, role) = match master {
        Some(master) if is_newer(salt, master) => (", newer than the master: upgrade the master first", Role::Failed),
        Some(master) if is_newer(master, salt) => (", older than the master", Role::Text),
        Some(_) => (", as the master", Role::Good),
        None => ("", Role::Text),
    };
    let ids: Vec<MinionId> = by_python.values().flatten().cloned().collect();
    let pythons = by_python.iter().map(|(python, ids)| minions_node(&format!("Python {python}"), Role::Text, ids));
    Node::new(format!("Salt {salt}  {}{remark}", counted(ids.len(), "minion")), role).about(ids).unfolded(pythons)
}

fn minions_node(label: &str, role: Role, ids: &[MinionId]) -> Node {
    let text = format!("{label}  {}", counted(ids.len(), "minion"));
    Node::new(text, role).about(ids.to_vec()).folded([Node::muted(folded(ids, ID_COLUMNS))])
}

/// Salt tells its own version only through this runner, which also sends `test.version` to every minion.
pub(super) async fn of_master(context: &Context) -> Gathered<String> {
    let versions = context.runner(Call::new("manage.versions")).await?;
    Ok(excerpt(&versions.get("Master").as_str().ok_or(Gap::NoMasterVersion)?))
}

/// The leading numbers of a version: `3007.1+12.gabc` is 3007.1, and `3008.0rc1` is 3008.0.
pub(super) fn version_order(version: &str) -> Vec<u32> {
    let numbers = version.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next().unwrap_or_default();
    numbers.split('.').map_while(|number| number.parse().ok()).collect()
}

pub fn is_newer(minion: &str, master: &str) -> bool {
    let master = version_order(master);
    !master.is_empty() && version_order(minion) > master
}

/// Turns the `pythonversion` grain into text such as `3.10.19`.
fn python_version(grain: Value) -> String {
    excerpt(&grain.items().take(3).map(Value::text).collect::<Vec<_>>().join("."))
}
