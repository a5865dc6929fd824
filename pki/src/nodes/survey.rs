//! Finding every node of a cluster, and asking each what it holds.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::access::joined;
use super::api::{self, Api, ApiFailure, Metadata};
use super::{Access, Host, NodeState, Request, Site, Unreached, in_parallel};
use crate::Result;

/// Nodes that are asked at once.
const WIDTH: usize = 32;
const MASTER_PREFIX: &str = "k8s-master-";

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
    /// The API stopped answering, or never did. They are then those that etcd's file mentions, so some may be gone and
    /// others missing.
    Remembered(ApiFailure),
    /// The API listed them, but not their Leases, so a kubelet that has stopped may go unnoticed.
    WithoutLeases(ApiFailure),
}

/// A node that the cluster or the caller names.
struct Listed {
    host: Host,
    addresses: Vec<String>,
    /// Whether it may be a master, or another node's address.
    may_be_known: bool,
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
        let ask_all = |hosts: &[Host]| in_parallel(hosts, WIDTH, ask);
        let api = Api { access, masters: &site.masters };
        let is_skipped = |host: &Host| skip.iter().any(|name| name == host.address());

        // The first master lists the agents before it is read itself, so that their logins need not wait.
        let (mut nodes, listed, listing, leases) = std::thread::scope(|scope| {
            let other_masters = scope.spawn(|| ask_all(&site.masters[1..]));
            let (mut listed, listing) = list_nodes(site, api);
            listed.extend(also.into_iter().map(|host| Listed::new(host, Vec::new(), site)));
            listed.sort_by(|one, other| one.host.address().cmp(other.host.address()));
            listed.dedup_by(|one, other| one.host.address() == other.host.address());
            let is_complete = listing == Listing::Complete;
            let leases = scope.spawn(move || if is_complete { lease_ages(api) } else { Ok(HashMap::new()) });
            let agents = listed.iter().filter(|node| !node.may_be_known && !is_skipped(&node.host));
            let hosts: Vec<Host> = site.masters[..1].iter().chain(agents.map(|node| &node.host)).cloned().collect();
            let mut nodes = ask_all(&hosts);
            nodes.splice(1..1, joined(other_masters));
            (nodes, listed, listing, joined(leases))
        });
        let (listing, leases) = match leases {
            Ok(leases) => (listing, leases),
            Err(failure) => (Listing::WithoutLeases(failure), HashMap::new()),
        };
        // A node that only looks like a master is an agent.
        let masters = &nodes[..site.masters.len()];
        let agents = listed.iter().filter(|node| !node.may_be_known || !masters.iter().any(|master| node.is(master)));
        let (skipped, agents): (Vec<&Listed>, Vec<&Listed>) = agents.partition(|node| is_skipped(&node.host));
        let skipped = skipped.into_iter().map(|node| node.host.clone()).collect();
        // A node may have been given by its address, and listed by its name.
        let names: HashSet<&str> = nodes.iter().map(Surveyed::name).collect();
        let is_new = |host: &Host| {
            !host.is_by_address()
                || !access
                    .ask(host, &Request::new("own_name", 30))
                    .is_ok_and(|name| names.contains(name.expose().trim()))
        };
        let late: Vec<Host> =
            agents.into_iter().filter(|node| node.may_be_known).map(|node| node.host.clone()).collect();
        let late = in_parallel(&late, WIDTH, |host| is_new(host).then(|| ask(host)));
        nodes.extend(late.into_iter().flatten());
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
            Ok(state) if self.host.is_by_address() => &state.name,
            _ => self.host.address(),
        }
    }

    /// Whether its kubelet has been heard from within the 40 seconds that a Lease lasts, if that is known.
    pub fn has_fresh_lease(&self) -> Option<bool> {
        self.lease_age.map(|age| age <= SignedDuration::from_secs(40))
    }
}

impl Listed {
    fn new(host: Host, mut addresses: Vec<String>, site: &Site) -> Self {
        addresses.push(host.address().to_owned());
        let has_masters_address = site.masters.iter().any(|master| addresses.iter().any(|own| own == master.address()));
        Self {
            may_be_known: has_masters_address || host.is_by_address() || host.address().starts_with(MASTER_PREFIX),
            host,
            addresses,
        }
    }

    /// A master that was not reached is known only by its address.
    fn is(&self, master: &Surveyed) -> bool {
        let address = master.host.address();
        [master.name(), address].contains(&self.host.address())
            || master.state.is_err() && self.addresses.iter().any(|own| own == address)
    }
}

fn list_nodes(site: &Site, api: Api<'_>) -> (Vec<Listed>, Listing) {
    // The API admits only names that are host names.
    let listed =
        |name: &str, is_windows, addresses| Some(Listed::new(Host::agent(name, is_windows).ok()?, addresses, site));
    match api.list::<Node>("/api/v1/nodes?") {
        Ok(nodes) => {
            let addresses = |node: &Node| node.status.addresses.iter().map(|own| own.address.clone()).collect();
            let nodes = nodes.iter().filter_map(|node| listed(&node.metadata.name, is_windows(node), addresses(node)));
            (nodes.collect(), Listing::Complete)
        }
        Err(failure) => {
            let request = Request::new("remembered_nodes", 60);
            let names = api.masters.iter().find_map(|master| api.access.ask(master, &request).ok()).unwrap_or_default();
            let names = names.expose().lines().filter(|name| !name.starts_with(MASTER_PREFIX));
            (names.filter_map(|name| listed(name, false, Vec::new())).collect(), Listing::Remembered(failure))
        }
    }
}

fn is_windows(node: &Node) -> bool {
    node.metadata.labels.get("kubernetes.io/os").is_some_and(|os| os == "windows")
}

/// By the caller's clock, which a kubelet's may differ from.
fn lease_ages(api: Api<'_>) -> Result<HashMap<String, SignedDuration>, ApiFailure> {
    let asked = (api.access.now)();
    let leases = api.list::<Lease>("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases?");
    let age = |lease: Lease| Some((lease.metadata.name, asked.duration_since(lease.spec.renew_time?)));
    Ok(leases?.into_iter().filter_map(age).collect())
}
