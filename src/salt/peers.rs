//! The connections to a master's publish port, as Linux lists them in `/proc/net/tcp` and `tcp6`.

use std::net::IpAddr;

const ESTABLISHED: &str = "01";
const LISTENING: &str = "0A";
/// One retransmission is an ordinary lost packet.
const RETRANSMISSIONS_OF_A_DEAD_PEER: u32 = 3;

/// A machine that holds a connection to the publish port, as every minion does while it can get jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Peer {
    pub address: IpAddr,
    /// It acknowledges nothing. A machine that loses power or its network stays listed for about 15 minutes.
    pub is_stale: bool,
}

/// The peers of `port` on `interface`. None where nothing listens there, as when the master runs in another container.
pub fn peers(table: &str, interface: Option<IpAddr>, port: u16) -> Option<Vec<Peer>> {
    let is_ours = |(address, own_port): (IpAddr, u16)| {
        own_port == port && interface.is_none_or(|interface| interface.is_unspecified() || interface == address)
    };
    let mut listens = false;
    let mut peers = Vec::new();
    for line in table.lines() {
        let columns: Vec<&str> = line.split_whitespace().take(7).collect();
        let [_, local, remote, state, _, _, retransmissions] = columns[..] else { continue };
        if !endpoint(local).is_some_and(is_ours) {
            continue;
        }
        listens |= state == LISTENING;
        if state == ESTABLISHED
            && let Some((address, _)) = endpoint(remote)
        {
            let tries = u32::from_str_radix(retransmissions, 16).unwrap_or(0);
            peers.push(Peer { address, is_stale: tries >= RETRANSMISSIONS_OF_A_DEAD_PEER });
        }
    }
    listens.then_some(peers)
}

/// The kernel prints an address as 32-bit words, each in this machine's byte order.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (words, port) = text.split_once(':')?;
    let word = |at: usize| u32::from_str_radix(words.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..words.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let address = v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    const TABLE: &str =
        "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 00000000:1199 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 1
   1: 0100000A:1199 0500000A:C001 01 00000000:00000000 02:00001000 00000000     0        0 2
   2: 0100000A:1199 0600000A:C001 01 00000420:00000000 01:00000100 00000004     0        0 3
   3: 0100000A:1199 0700000A:C001 08 00000000:00000000 00:00000000 00000000     0        0 4
   4: 0100000A:119A 0800000A:C001 01 00000000:00000000 00:00000000 00000000     0        0 5
   5: 0000000000000000FFFF00000100000A:1199 0000000000000000FFFF00000900000A:C001 01 0:0 00:0 00000000 0 0 6
   6: B80D0120000000000000000001000000:1199 B80D0120000000000000000002000000:C001 01 0:0 00:0 00000000 0 0 7";

    #[test]
    fn only_established_connections_of_a_port_that_listens_are_peers() {
        let found: Vec<_> =
            peers(TABLE, None, 4505).into_iter().flatten().map(|it| (it.address.to_string(), it.is_stale)).collect();
        let wanted = [("10.0.0.5", false), ("10.0.0.6", true), ("10.0.0.9", false), ("2001:db8::2", false)];
        assert_eq!(found, wanted.map(|(address, is_stale)| (address.to_owned(), is_stale)));
        assert_eq!(peers(TABLE, None, 4506), None);
        assert_eq!(peers(TABLE, "10.9.9.9".parse().ok(), 4505), None);
    }
}
