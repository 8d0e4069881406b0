//! Tells whose each connection to the master is, from the addresses in the minions' cached grains.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use crate::engine::Minion;
use crate::salt::peers::Peer;
use crate::salt::{Grains, MinionId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConnectionState {
    Open(IpAddr),
    /// The kernel still lists it, but the other end acknowledges nothing.
    Stale(IpAddr),
    /// None of its addresses has a connection that could be its own.
    Absent(Vec<IpAddr>),
    /// Several silent minions have this address, and only some of them are connected.
    SharedAddress {
        address: IpAddr,
        connections: usize,
        silent: usize,
    },
    /// These peers are no known minion's addresses, so one could be this minion behind NAT.
    MaybeBehindNat(Vec<IpAddr>),
}

pub struct ConnectionTable {
    /// How many connections each address holds.
    open: BTreeMap<IpAddr, usize>,
    stale: BTreeSet<IpAddr>,
    addresses: BTreeMap<MinionId, Vec<IpAddr>>,
    owners: BTreeMap<IpAddr, Vec<MinionId>>,
}

impl ConnectionTable {
    /// `host` is the name of the master's machine.
    pub fn new(peers: &[Peer], fleet: &[Minion], host: &str) -> Self {
        let (open, stale, addresses, owners) = Default::default();
        let mut table = Self { open, stale, addresses, owners };
        for peer in peers {
            if peer.is_stale {
                table.stale.insert(peer.address);
            } else {
                *table.open.entry(peer.address).or_default() += 1;
            }
        }
        for minion in fleet.iter().filter(|minion| minion.accepted) {
            let own = minion.grains.as_ref().map(|grains| addresses_of(grains, host)).unwrap_or_default();
            for address in &own {
                table.owners.entry(*address).or_default().push(minion.id.clone());
            }
            table.addresses.insert(minion.id.clone(), own);
        }
        table
    }

    /// The other minions whose answer to a ping would show that a connection is theirs, and not one of `minions`'.
    pub fn witnesses(&self, minions: &[MinionId]) -> BTreeSet<MinionId> {
        let mut witnesses: BTreeSet<&MinionId> =
            minions.iter().flat_map(|id| self.open_at(id)).flat_map(|address| self.owners_of(address)).collect();
        if !self.strangers().is_empty() {
            witnesses.extend(self.addresses.keys().filter(|id| self.open_at(id).next().is_none()));
        }
        for id in minions {
            witnesses.remove(id);
        }
        witnesses.into_iter().cloned().collect()
    }

    /// What each of the `silent` minions holds, given that the `answered` ones hold a connection each.
    pub fn attribute(
        &self,
        silent: &[&MinionId],
        answered: &BTreeSet<MinionId>,
    ) -> BTreeMap<MinionId, ConnectionState> {
        let strangers = self.strangers();
        let answered_from_elsewhere = answered.iter().filter(|id| self.open_at(id).next().is_none()).count();
        let has_unexplained = strangers.values().sum::<usize>() > answered_from_elsewhere;
        let direct: BTreeSet<IpNet> =
            self.open.keys().filter(|address| self.owners_of(**address).len() == 1).map(|it| subnet(*it)).collect();
        let spare: BTreeMap<IpAddr, (usize, usize)> =
            self.open.iter().map(|(address, count)| (*address, self.spare(*address, *count, answered))).collect();
        let connection = |id: &MinionId| {
            let own = self.addresses.get(id).cloned().unwrap_or_default();
            let chances = || self.open_at(id).filter_map(|address| Some((address, *spare.get(&address)?)));
            if let Some((address, _)) = chances().find(|(_, (left, claimants))| *left >= (*claimants).max(1)) {
                return ConnectionState::Open(address);
            }
            if let Some((address, (connections, silent))) = chances().find(|(_, (left, _))| *left > 0) {
                return ConnectionState::SharedAddress { address, connections, silent };
            }
            if let Some(address) = own.iter().find(|address| self.stale.contains(address)) {
                return ConnectionState::Stale(*address);
            }
            // A neighbour that shows under its own address proves that no NAT hides this subnet.
            let is_seen_directly = own.iter().any(|address| direct.contains(&subnet(*address)));
            match has_unexplained && !is_seen_directly {
                true => ConnectionState::MaybeBehindNat(strangers.keys().copied().collect()),
                false => ConnectionState::Absent(own),
            }
        };
        silent.iter().map(|id| ((*id).clone(), connection(id))).collect()
    }

    /// The subnets of the addresses that only this minion has.
    pub fn subnets(&self, id: &str) -> BTreeSet<IpNet> {
        let own = self.addresses.get(id).into_iter().flatten();
        own.filter(|address| self.owners_of(**address).len() == 1).map(|address| subnet(*address)).collect()
    }

    /// The connections from `address` that no answering minion accounts for, and how many minions could hold them.
    fn spare(&self, address: IpAddr, count: usize, answered: &BTreeSet<MinionId>) -> (usize, usize) {
        let (up, others): (Vec<_>, Vec<_>) = self.owners_of(address).iter().partition(|id| answered.contains(*id));
        let surely_here = up.iter().filter(|id| self.open_at(id).count() == 1).count();
        // One that has several connected addresses may be here, unless it is the only owner of another.
        let has_its_own = |id: &MinionId| self.open_at(id).any(|it| it != address && self.owners_of(it).len() == 1);
        let maybe_here = up.iter().filter(|id| self.open_at(id).count() > 1 && !has_its_own(id)).count();
        (count.saturating_sub(surely_here), others.len() + maybe_here)
    }

    /// The connections from addresses that no minion has.
    fn strangers(&self) -> BTreeMap<IpAddr, usize> {
        let unowned = self.open.iter().filter(|(address, _)| self.owners_of(**address).is_empty());
        unowned.map(|(address, count)| (*address, *count)).collect()
    }

    fn owners_of(&self, address: IpAddr) -> &[MinionId] {
        self.owners.get(&address).map_or(&[], Vec::as_slice)
    }

    fn open_at(&self, id: &str) -> impl Iterator<Item = IpAddr> {
        self.addresses.get(id).into_iter().flatten().copied().filter(|address| self.open.contains_key(address))
    }
}

/// Every minion has the loopback addresses, but only one on the master's machine can connect from them.
fn addresses_of(grains: &Grains, host: &str) -> Vec<IpAddr> {
    let listed = ["ipv4", "ipv6"].into_iter().filter_map(|name| grains.find(name)).flat_map(|list| list.strings());
    let all: BTreeSet<IpAddr> = listed.filter_map(|address| address.parse().ok()).collect();
    let text = |name: &str| grains.find(name).map(|value| value.text().into_owned()).unwrap_or_default();
    let master = text("master");
    let is_local = text("nodename").split('.').next() == host.split('.').next()
        || master == "localhost"
        || master.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let is_link_local = |address: &IpAddr| matches!(address, IpAddr::V6(v6) if v6.is_unicast_link_local());
    all.into_iter().filter(|address| !is_link_local(address) && (is_local || !address.is_loopback())).collect()
}

/// Grains do not give the mask, so this takes the usual one.
fn subnet(address: IpAddr) -> IpNet {
    IpNet::new(address, if address.is_ipv4() { 24 } else { 64 }).map_or(address.into(), |net| net.trunc())
}
