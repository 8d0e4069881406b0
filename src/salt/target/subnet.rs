//! Subnet targets, matched against the `ipv4` and `ipv6` grains.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use super::kind::TargetError;
use crate::salt::{Grains, Value};

#[derive(Debug, Clone)]
pub struct Subnet(IpNet);

impl Subnet {
    pub fn new(text: &str) -> Result<Self, TargetError> {
        let network = read(text)
            .ok_or_else(|| TargetError(format!("`{text}` is not an address or a subnet such as 10.0.0.0/24")))?;
        if network != network.trunc() {
            return Err(TargetError(format!(
                "`{text}` has host bits set, which Salt refuses; try {}",
                network.trunc()
            )));
        }
        Ok(Self(network))
    }

    pub fn holds(&self, grains: &Grains) -> bool {
        let addresses = grains.find(if self.0.addr().is_ipv4() { "ipv4" } else { "ipv6" }).unwrap_or(Value::NULL);
        addresses.strings().chain(addresses.as_str()).any(|address| {
            let unscoped = address.split('%').next().unwrap_or_default();
            unscoped.parse::<IpAddr>().is_ok_and(|address| self.0.contains(&address))
        })
    }
}

fn read(text: &str) -> Option<IpNet> {
    let Some((address, mask)) = text.split_once('/') else { return text.parse::<IpAddr>().ok().map(IpNet::from) };
    let address: IpAddr = address.parse().ok()?;
    match mask.parse::<Ipv4Addr>() {
        // Python takes a netmask or its inverse.
        Ok(mask) if address.is_ipv4() => {
            [mask, !mask].into_iter().find_map(|mask| IpNet::with_netmask(address, mask.into()).ok())
        }
        _ if mask.starts_with('+') => None,
        _ => IpNet::new(address, mask.parse().ok()?).ok(),
    }
}
