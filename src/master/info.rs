//! What we know of a master once we are connected to it.

use std::time::Duration;

use crate::salt::target::Nodegroups;
use crate::salt::{Data, Value};

#[derive(Debug, Clone, Default)]
pub struct Info {
    /// For the header and confirmations: the master's host name, or the API's host.
    pub name: String,
    /// Stable, distinct for each master and safe as a file name.
    pub identity: String,
    pub user: String,
    /// The master's config says `saltdeck_demo: true`.
    pub demo: bool,
    /// Empty over salt-api, where `Master::nodegroups` asks a runner.
    pub nodegroups: Nodegroups,
    /// Salt's `timeout` and `gather_job_timeout`.
    pub timeout: Duration,
    pub gather_job_timeout: Duration,
    /// `order_masters`: minions that we hold no key for may answer, for up to `syndic_wait` more.
    pub syndic_wait: Option<Duration>,
    /// The merged master config with paths made absolute; null where we cannot read it.
    pub config: Data,
    /// What we went on without, such as an included config file that cannot be read.
    pub warnings: Vec<String>,
}

/// Salt takes a map, or a list of maps.
pub fn nodegroups(setting: Value) -> Nodegroups {
    let groups = setting.entries().chain(setting.items().flat_map(Value::entries));
    groups.map(|(name, group)| (name.text().into_owned(), group.to_data())).collect()
}

pub fn hex_digest<D: sha2::Digest>(text: &str) -> String {
    hex::encode(D::digest(text))
}

/// `place` tells apart the masters that share a host.
pub fn identity(host: &str, place: &str) -> String {
    let host = host.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-', "_");
    format!("{host}-{}", &hex_digest::<sha2::Sha256>(place)[..12])
}
