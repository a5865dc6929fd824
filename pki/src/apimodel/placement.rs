//! Where aks-engine puts the masters, the load balancer and the kubernetes service.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};

/// How the masters are deployed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Placement {
    AvailabilitySet,
    /// Each instance takes a block of addresses.
    ScaleSet {
        addresses_each: u32,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Masters {
    pub(crate) addresses: Vec<Ipv4Addr>,
    pub(crate) load_balancer: Ipv4Addr,
}

impl Placement {
    /// The first master's address in `subnet`, or in aks-engine's own network.
    pub(crate) fn first_address(self, subnet: Option<Ipv4Net>) -> Ipv4Addr {
        let host = |base: Ipv4Addr, last: u32| Ipv4Addr::from_bits(base.to_bits() & !0xff | last);
        match (self, subnet) {
            (Self::AvailabilitySet, Some(subnet)) => host(subnet.broadcast(), 5),
            (Self::AvailabilitySet, None) => Ipv4Addr::new(10, 240, 255, 5),
            (Self::ScaleSet { .. }, Some(subnet)) => host(subnet.network(), 4),
            (Self::ScaleSet { .. }, None) => Ipv4Addr::new(10, 240, 0, 4),
        }
    }

    /// `None` if the addresses do not fit: aks-engine's templates add to the last octet alone for an availability set.
    pub(crate) fn masters(self, first: Ipv4Addr, count: u32) -> Option<Masters> {
        let [a, b, c, d] = first.octets();
        let (step, load_balancer) = match self {
            Self::AvailabilitySet => (1, Ipv4Addr::new(a, b, c, d.checked_add(10)?)),
            Self::ScaleSet { addresses_each } => (addresses_each, Ipv4Addr::new(a, b, 255, 10)),
        };
        let address = |index: u32| first.to_bits().checked_add(index.checked_mul(step)?).map(Ipv4Addr::from_bits);
        Some(Masters { addresses: (0..count).map(address).collect::<Option<_>>()?, load_balancer })
    }
}

/// The first address of the service range.
pub(crate) fn service_address(range: IpNet) -> IpAddr {
    match range.network() {
        IpAddr::V4(network) => Ipv4Addr::from_bits(network.to_bits() | 1).into(),
        IpAddr::V6(network) => std::net::Ipv6Addr::from_bits(network.to_bits() | 1).into(),
    }
}
