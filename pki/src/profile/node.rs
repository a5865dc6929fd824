//! Which files each kind of node has in `/etc/kubernetes/certs`.

use std::fmt;

use super::{Part, Place, Role};

/// A machine of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// The master with this index, counted from 0.
    Master(usize),
    /// Any Linux agent.
    Agent,
}

impl Machine {
    /// The files that belong on it.
    pub fn places(self) -> Vec<Place> {
        let roles = match self {
            Self::Agent => vec![Role::Client],
            Self::Master(index) => {
                vec![Role::ApiServer, Role::Client, Role::EtcdServer, Role::EtcdClient, Role::EtcdPeer(index)]
            }
        };
        let ca = Role::Ca.places().into_iter().filter(|place| place.part == Part::Certificate || self != Self::Agent);
        ca.chain(roles.into_iter().flat_map(Role::places)).collect()
    }

    /// The owner and mode that a file has on a node.
    pub fn ownership(place: Place) -> (&'static str, &'static str) {
        match (place.role, place.part) {
            (Role::EtcdServer | Role::EtcdPeer(_), Part::Key) => ("etcd:etcd", "0600"),
            (_, Part::Key) => ("root:root", "0600"),
            (_, Part::Certificate) => ("root:root", "0644"),
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Master(index) => write!(f, "master {index}"),
            Self::Agent => f.write_str("every agent"),
        }
    }
}
