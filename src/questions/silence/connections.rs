//! Tells whose each connection to the master is, from the addresses in the minions' cached grains.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use crate::engine::Minion;
use crate::salt::peers::Peer;
use crate::salt::{Grains, MinionId};

/// A pair of routers can share the work of one.
const MOST_ROUTERS_OF_A_SUBNET: usize = 2;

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
    /// These peers hold connections that no minion accounts for, so one could be this minion behind NAT.
    MaybeBehindNat(Vec<IpAddr>),
}

#[derive(Default)]
pub struct ConnectionTable {
    /// How many connections each address holds.
    open: BTreeMap<IpAddr, usize>,
    stale: BTreeSet<IpAddr>,
    addresses: BTreeMap<MinionId, Vec<IpAddr>>,
    owners: BTreeMap<IpAddr, Vec<MinionId>>,
    /// The minions whose own addresses hold no connection, and that nothing shows to be outside a NAT.
    maybe_hidden: BTreeSet<MinionId>,
    /// The addresses that may hold the connections of other minions than their owners.
    gateways: BTreeSet<IpAddr>,
}

/// The connections from one address that no answering owner accounts for, and how many owners could hold them.
#[derive(Clone, Copy)]
struct Spare {
    connections: usize,
    claimants: usize,
}

impl ConnectionTable {
    /// `host` is the name of the master's machine.
    pub fn new(peers: &[Peer], fleet: &[Minion], host: &str) -> Self {
        let mut table = Self::default();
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
        table.find_gateways();
        table
    }

    /// A gateway may be a minion itself, as is the host of a container or of a proxy minion. It shows by holding more
    /// connections than it has owners, or by being the only connected machine in the subnet of a hidden minion.
    fn find_gateways(&mut self) {
        // A neighbour that shows under its own address proves that no NAT hides this subnet.
        let mut seen_directly = BTreeSet::new();
        for (&address, &count) in &self.open {
            let owners = self.owners_of(address).len();
            if count > owners {
                self.gateways.insert(address);
            } else if owners == 1 {
                seen_directly.insert(subnet(address));
            }
        }
        let mut hidden_subnets = BTreeSet::new();
        let mut connected_in: BTreeMap<IpNet, Vec<&MinionId>> = BTreeMap::new();
        for (id, own) in &self.addresses {
            if self.open_at(id).next().is_some() {
                for subnet in self.subnets(id) {
                    connected_in.entry(subnet).or_default().push(id);
                }
            } else if !own.iter().any(|address| seen_directly.contains(&subnet(*address))) {
                self.maybe_hidden.insert(id.clone());
                hidden_subnets.extend(self.subnets(id));
            }
        }
        connected_in.retain(|subnet, ids| hidden_subnets.contains(subnet) && ids.len() <= MOST_ROUTERS_OF_A_SUBNET);
        let routers: Vec<IpAddr> = connected_in.values().flatten().flat_map(|id| self.open_at(id)).collect();
        self.gateways.extend(routers);
    }

    /// The other minions whose answer to a ping would show that a connection is theirs, and not one of `minions`'.
    pub fn witnesses(&self, minions: &[MinionId]) -> BTreeSet<MinionId> {
        let addresses = minions.iter().flat_map(|id| self.open_at(id)).chain(self.gateways.iter().copied());
        let addresses: BTreeSet<IpAddr> = addresses.collect();
        let mut witnesses: BTreeSet<&MinionId> = addresses.into_iter().flat_map(|it| self.owners_of(it)).collect();
        if !self.gateways.is_empty() {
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
        let mut spare: BTreeMap<IpAddr, Spare> =
            self.open.iter().map(|(address, count)| (*address, self.spare(*address, *count, answered))).collect();
        // A minion behind a syndic answers too, but over no connection of its own.
        let is_elsewhere = |id: &&MinionId| self.addresses.contains_key(*id) && self.open_at(id).next().is_none();
        let answered_from_elsewhere = answered.iter().filter(is_elsewhere).count();
        let silent_elsewhere = self.maybe_hidden.difference(answered).count();
        let at_gateways: usize = self.gateways.iter().map(|address| spare[address].connections).sum();
        let unexplained = at_gateways.saturating_sub(answered_from_elsewhere);
        let mut with_unexplained = Vec::new();
        for (address, spare) in spare.iter_mut().filter(|(address, _)| self.gateways.contains(address)) {
            // Those that answered may all be here, or as many of them as fit at other gateways.
            let at_most = spare.connections.min(unexplained);
            let at_least = spare.connections.saturating_sub(answered_from_elsewhere);
            *spare = Spare { connections: at_most, claimants: spare.claimants + silent_elsewhere + at_most - at_least };
            if at_most > 0 {
                with_unexplained.push(*address);
            }
        }
        let connection = |id: &MinionId| {
            let own = self.addresses.get(id).cloned().unwrap_or_default();
            let chances = Vec::from_iter(self.open_at(id).filter(|address| spare[address].connections > 0));
            if let Some(&address) = chances.iter().find(|it| spare[*it].connections >= spare[*it].claimants) {
                ConnectionState::Open(address)
            } else if let Some(&address) = chances.first() {
                let Spare { connections, claimants } = spare[&address];
                ConnectionState::SharedAddress { address, connections, silent: claimants }
            } else if let Some(&address) = own.iter().find(|address| self.stale.contains(address)) {
                ConnectionState::Stale(address)
            } else if unexplained > 0 && (self.maybe_hidden.contains(id) || self.shares_an_address(id)) {
                ConnectionState::MaybeBehindNat(with_unexplained.clone())
            } else {
                ConnectionState::Absent(own)
            }
        };
        silent.iter().map(|id| ((*id).clone(), connection(id))).collect()
    }

    /// Whether another minion connects from an address that this one has too, as private addresses repeat behind NAT.
    fn shares_an_address(&self, id: &str) -> bool {
        self.open_at(id).any(|address| self.owners_of(address).len() > 1)
    }

    /// The subnets of the addresses that only this minion has.
    pub fn subnets(&self, id: &str) -> BTreeSet<IpNet> {
        let own = self.addresses.get(id).into_iter().flatten();
        own.filter(|address| self.owners_of(**address).len() == 1).map(|address| subnet(*address)).collect()
    }

    fn spare(&self, address: IpAddr, count: usize, answered: &BTreeSet<MinionId>) -> Spare {
        let (up, others): (Vec<_>, Vec<_>) = self.owners_of(address).iter().partition(|id| answered.contains(*id));
        let surely_here = up.iter().filter(|id| self.open_at(id).count() == 1).count();
        // One that has several connected addresses may be here, unless it is the only owner of another.
        let has_its_own = |id: &MinionId| self.open_at(id).any(|it| it != address && self.owners_of(it).len() == 1);
        let maybe_here = up.iter().filter(|id| self.open_at(id).count() > 1 && !has_its_own(id)).count();
        Spare { connections: count.saturating_sub(surely_here), claimants: others.len() + maybe_here }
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
