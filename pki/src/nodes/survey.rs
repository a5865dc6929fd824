//! Finding every node of a cluster, and asking each what it holds.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::api::{self, Api, ApiFailure, Metadata};
use super::{Access, Host, NodeState, Request, Site, Unreached, in_parallel};
use crate::Result;

/// Nodes that are asked at once.
pub(crate) const WIDTH: usize = 32;

/// Every node of a cluster.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The masters in order, and then the agents by name.
    pub nodes: Vec<Surveyed>,
    /// Where the names of the agents came from.
    pub listing: Listing,
    pub(crate) skipped: Vec<Host>,
}

/// One node.
#[derive(Clone, Debug)]
pub struct Surveyed {
    /// How it is reached, and its role.
    pub host: Host,
    /// What it holds, or why that is not known.
    pub state: Result<NodeState, Unreached>,
    /// How long ago its kubelet renewed its Lease, if the API has one for it.
    pub lease_age: Option<SignedDuration>,
}

/// Where the names of the agents came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listing {
    /// The API listed them.
    Complete,
    /// The API did not answer, so they are those that etcd's file mentions. Some may be gone, and others missing.
    Remembered(ApiFailure),
}

#[derive(Deserialize)]
struct Node {
    metadata: Metadata,
    #[serde(default)]
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    addresses: Vec<NodeAddress>,
}

#[derive(Deserialize)]
struct NodeAddress {
    address: String,
}

#[derive(Deserialize)]
struct Lease {
    metadata: Metadata,
    spec: LeaseSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LeaseSpec {
    #[serde(default, deserialize_with = "api::time")]
    renew_time: Option<Timestamp>,
}

impl Survey {
    /// Reads the masters at the apimodel's addresses, the agents that they know of, and the agents in `also`. No private
    /// key leaves a node. It fails only if `also` holds something that is no host's name.
    pub fn take(site: &Site, also: &[String], access: Access<'_>) -> Result<Self> {
        Self::take_with(site, also, &[], access, |host| NodeState::read(site, host, access))
    }

    pub(crate) fn take_with(
        site: &Site,
        also: &[String],
        skip: &[String],
        access: Access<'_>,
        read: impl Fn(&Host) -> Result<NodeState, Unreached> + Sync,
    ) -> Result<Self> {
        let also = also.iter().map(|name| Host::agent(name, false)).collect::<Result<Vec<_>>>()?;
        let ask = |host: &Host| Surveyed { host: host.clone(), state: read(host), lease_age: None };
        let mut nodes = in_parallel(&site.masters, WIDTH, ask);
        let reached: Vec<Host> = nodes.iter().filter(|node| node.state.is_ok()).map(|node| node.host.clone()).collect();
        let api = Api { access, masters: &reached };
        let (mut agents, listing) = list_agents(&nodes, api);
        agents.extend(also);
        let mut seen: HashSet<&str> = nodes.iter().flat_map(|node| [node.name(), node.host.address()]).collect();
        let agents = agents.iter().filter(|host| seen.insert(host.address())).cloned();
        let (skipped, mut agents): (Vec<Host>, Vec<Host>) =
            agents.partition(|host| skip.iter().any(|name| name == host.address()));
        agents.sort_by(|one, other| one.address().cmp(other.address()));

        let (agents, leases) = std::thread::scope(|scope| {
            let leases = scope.spawn(|| if listing == Listing::Complete { lease_ages(api) } else { HashMap::new() });
            (in_parallel(&agents, WIDTH, ask), leases.join().unwrap_or_default())
        });
        nodes.extend(agents);
        // One node may have been given by its address, and listed by its name.
        let names: HashSet<String> = nodes.iter().map(|node| node.host.address().to_owned()).collect();
        nodes.retain(|node| {
            let is_address = !node.host.is_master() && node.host.address().parse::<std::net::IpAddr>().is_ok();
            !is_address || !node.state.as_ref().is_ok_and(|state| names.contains(&state.name))
        });
        for node in &mut nodes {
            let offset = node.state.as_ref().map(|state| state.clock_offset).unwrap_or_default();
            node.lease_age = leases.get(node.name()).map(|age| age.saturating_add(offset));
        }
        Ok(Self { nodes, listing, skipped })
    }
}

impl Surveyed {
    /// The name by which Kubernetes knows it, or else its address.
    pub fn name(&self) -> &str {
        match &self.state {
            Ok(state) if self.host.address().parse::<std::net::IpAddr>().is_ok() => &state.name,
            _ => self.host.address(),
        }
    }

    /// Whether its kubelet has been heard from within the 40 seconds that a Lease lasts, if that is known.
    pub fn has_fresh_lease(&self) -> Option<bool> {
        self.lease_age.map(|age| age <= SignedDuration::from_secs(40))
    }
}

/// Every node that the cluster knows of. The masters are among them, unless they are known only by their address.
fn list_agents(masters: &[Surveyed], api: Api<'_>) -> (Vec<Host>, Listing) {
    let is_unreached_master = |address: &NodeAddress| {
        masters.iter().any(|master| master.state.is_err() && master.host.address() == address.address)
    };
    match api.list::<Node>("/api/v1/nodes?") {
        Ok(nodes) => {
            let agents = nodes.iter().filter(|node| !node.status.addresses.iter().any(is_unreached_master));
            // The API admits only names that are host names.
            let agents = agents.filter_map(|node| Host::agent(&node.metadata.name, is_windows(node)).ok());
            (agents.collect(), Listing::Complete)
        }
        Err(failure) => {
            let request = Request::new("remembered_nodes", 60);
            let names = api.masters.iter().find_map(|master| api.access.ask(master, &request).ok()).unwrap_or_default();
            let names = names.expose().lines().filter(|name| !name.starts_with("k8s-master-"));
            (names.filter_map(|name| Host::agent(name, false).ok()).collect(), Listing::Remembered(failure))
        }
    }
}

fn is_windows(node: &Node) -> bool {
    node.metadata.labels.get("kubernetes.io/os").is_some_and(|os| os == "windows")
}

/// By the caller's clock, which a kubelet's may differ from.
fn lease_ages(api: Api<'_>) -> HashMap<String, SignedDuration> {
    let asked = (api.access.now)();
    let leases = api.list::<Lease>("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases?");
    let age = |lease: Lease| Some((lease.metadata.name, asked.duration_since(lease.spec.renew_time?)));
    leases.unwrap_or_default().into_iter().filter_map(age).collect()
}
