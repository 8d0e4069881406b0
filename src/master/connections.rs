//! Who is connected to a master on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::Error;
use super::info::Info;
use crate::salt::peers::{Peer, peers};
use crate::worker::blocking;

/// The peers of the master's publish port. Salt's own `manage.present` reads the same table.
pub async fn connections(info: &Info) -> Result<Vec<Peer>, Error> {
    let config = info.config.value();
    if !config.is_map() {
        return Err(Error::Unavailable("they can only be read on the master".to_owned()));
    }
    // The demo's minions have no sockets, so it keeps a table of its own.
    let folder = if info.demo { Path::new(&*config.get("cachedir").text()).join("net") } else { "/proc/net".into() };
    let interface = config.get("interface").text().parse().ok();
    let port = config.get("publish_port").text();
    let (v4, v6): (PathBuf, PathBuf) = (folder.join("tcp"), folder.join("tcp6"));
    let read = move || fs::read_to_string(v4).map(|table| table + &fs::read_to_string(v6).unwrap_or_default());
    let unreadable = |error| Error::Unavailable(format!("cannot read {}/tcp: {error}", folder.display()));
    let table = blocking(read).await.map_err(unreadable)?;
    port.parse().ok().and_then(|port| peers(&table, interface, port)).ok_or_else(|| {
        Error::Unavailable(format!("nothing here listens on the publish port {port}; is the master in a container?"))
    })
}
