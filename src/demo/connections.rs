//! The simulated minions' connections, in the form of Linux's `/proc/net/tcp`.

use std::fmt::Write;
use std::net::Ipv4Addr;
use std::{fs, io};

use super::fleet::{DemoFleet, DemoMinion};
use super::folder::{Folder, replace};

/// Salt's default publish port, in hex.
const PORT: &str = "1199";

pub fn write_connections(folder: &Folder, fleet: &DemoFleet) -> io::Result<()> {
    let mut table = format!("0: 0100007F:{PORT} 00000000:0000 0A 0:0 00:0 00000000\n");
    let is_connected = |minion: &&DemoMinion| minion.accepted && (minion.up || minion.is_frozen());
    for (number, minion) in (1..).zip(fleet.iter().filter(is_connected)) {
        let address = minion.host.address.parse().map_or(0, |address: Ipv4Addr| u32::from_ne_bytes(address.octets()));
        let _ = writeln!(table, "{number}: 0100007F:{PORT} {address:08X}:C000 01 0:0 00:0 00000000");
    }
    fs::create_dir_all(folder.cache().join("net"))?;
    replace(&folder.cache().join("net/tcp"), table.as_bytes())
}
