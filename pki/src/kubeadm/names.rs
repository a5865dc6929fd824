//! The names, addresses and users that a tree's certificates must have, as far as its files tell.

use std::collections::{BTreeMap, HashSet};
use std::net::Ipv4Addr;

use super::kubeconfig::Kubeconfig;
use super::settings::{self, API_SERVER_POD, ETCD_POD, NodeSettings, Settings};
use super::table::{self, entry};
use crate::definition::{Entry, Identity, Names, Profile, RequiredName};
use crate::x509::Name;

const IN_CLUSTER: [&str; 3] = ["kubernetes", "kubernetes.default", "kubernetes.default.svc"];
const NODE_USER: &str = "system:node:";

pub(super) fn of(profile: &Profile, kubeconfigs: &BTreeMap<Entry, Kubeconfig>, settings: &Settings) -> Names {
    let kubelet = kubeconfigs.get(&entry(table::KUBELET)).and_then(|kubelet| kubelet.user_name.as_deref());
    let kubelet = kubelet.filter(|user| user.starts_with(NODE_USER));
    let node = own_node(profile, kubelet, settings);
    let (mut api_server, mut etcd_server, mut etcd_peer) = (List::default(), List::default(), List::default());

    api_server.add("a name that pods use", IN_CLUSTER.map(|name| Name::Dns(name.to_owned())));
    for cluster in &settings.clusters {
        api_server.add("from controlPlaneEndpoint", cluster.endpoint.clone());
        api_server.add("from apiServer.certSANs", cluster.api_server.clone());
        api_server.add("the kubernetes service, from networking", cluster.service.clone());
        etcd_server.add("from etcd.local.serverCertSANs", cluster.etcd_server.clone());
        etcd_peer.add("from etcd.local.peerCertSANs", cluster.etcd_peer.clone());
    }
    for list in [&mut api_server, &mut etcd_server, &mut etcd_peer] {
        list.add("from nodeRegistration.name", node.and_then(|node| node.name.as_ref()?.parse().ok()));
        list.add("from localAPIEndpoint.advertiseAddress", node.and_then(|node| node.address.clone()));
    }

    let hosts = |manifest, flag| settings.flag(manifest, flag).into_iter().filter_map(settings::host);
    let ranges = settings.flag(API_SERVER_POD, "service-cluster-ip-range");
    api_server.add("from kube-apiserver's --advertise-address", hosts(API_SERVER_POD, "advertise-address"));
    api_server.add(
        "the kubernetes service, from kube-apiserver's --service-cluster-ip-range",
        ranges.first().and_then(|range| settings::service_address(range)),
    );
    let own_kubeconfigs = kubeconfigs.values().filter(|config| !config.is_for_other_cluster(profile));
    api_server.add("the server in a kubeconfig", own_kubeconfigs.filter_map(|config| config.server.clone()));
    etcd_server.add("from etcd's --advertise-client-urls", hosts(ETCD_POD, "advertise-client-urls"));
    etcd_peer.add("from etcd's --initial-advertise-peer-urls", hosts(ETCD_POD, "initial-advertise-peer-urls"));
    let loopback = Name::Ip(Ipv4Addr::LOCALHOST.into());
    let is_dialled_on_loopback = if settings.has_pod(API_SERVER_POD) {
        hosts(API_SERVER_POD, "etcd-servers").any(|host| host == loopback)
    } else {
        // On IPv6, kubeadm dials ::1, and still puts this address in the certificate.
        profile.entries().contains(&entry(table::API_SERVER))
    };
    etcd_server.add("where the API server reaches it", is_dialled_on_loopback.then_some(loopback));

    Names {
        api_server: api_server.names,
        own: [(entry(table::ETCD_SERVER), etcd_server.names), (entry(table::ETCD_PEER), etcd_peer.names)].into(),
        identities: identities(profile, kubelet, settings),
        ..Names::default()
    }
}

/// One master's configuration is often copied to the others, so it counts only if nothing says that it is another's.
fn own_node<'a>(profile: &Profile, kubelet: Option<&str>, settings: &'a Settings) -> Option<&'a NodeSettings> {
    let in_etcd = || profile.certificate(entry(table::ETCD_PEER))?.subject().common_name();
    let name = kubelet.and_then(|user| user.strip_prefix(NODE_USER)).map(str::to_owned).or_else(in_etcd);
    let mut nodes = settings.nodes.iter();
    let by_name = nodes.clone().find(|node| node.name.is_some() && node.name == name);
    let may_be_own = |node: &&NodeSettings| node.name.is_none() || name.is_none();
    by_name.or(nodes.find(may_be_own).filter(|_| settings.nodes.len() == 1 && !settings.has_pod(API_SERVER_POD)))
}

fn identities(profile: &Profile, kubelet: Option<&str>, settings: &Settings) -> BTreeMap<Entry, Identity> {
    let of_row = |name| entry(name).leaf().map(|leaf| leaf.common_name);
    let users: [(&str, Vec<&str>); 4] = [
        (table::CONTROLLER_MANAGER, Vec::from_iter(of_row(table::CONTROLLER_MANAGER))),
        (table::SCHEDULER, Vec::from_iter(of_row(table::SCHEDULER))),
        (table::KUBELET, Vec::from_iter(kubelet)),
        (table::PROXY_CLIENT, settings.flag(API_SERVER_POD, "requestheader-allowed-names")),
    ];
    let mut identities = BTreeMap::new();
    for (name, users) in users {
        let users = users.into_iter().map(str::to_owned).collect();
        identities.insert(entry(name), Identity { users, ..Identity::of_row(entry(name)) });
    }
    if is_bound_by_name(profile) {
        identities.insert(entry(table::KUBELET_CLIENT), Identity::default());
    }
    identities
}

/// The newest releases of kubeadm give the API server's kubelet client no group, and bind a role to its user.
pub(super) fn is_bound_by_name(profile: &Profile) -> bool {
    let client = entry(table::KUBELET_CLIENT);
    profile.certificate(client).zip(client.leaf()).is_some_and(|(certificate, leaf)| {
        let subject = certificate.subject();
        subject.organizations().is_empty() && subject.common_name().as_deref() == Some(leaf.common_name)
    })
}

/// Each name once, with the first source that asks for it.
#[derive(Default)]
struct List {
    names: Vec<RequiredName>,
    seen: HashSet<Name>,
}

impl List {
    fn add(&mut self, source: &'static str, names: impl IntoIterator<Item = Name>) {
        // 0.0.0.0 tells kubeadm to find the address itself.
        let is_real = |name: &Name| !matches!(name, Name::Ip(address) if address.is_unspecified());
        let new = names.into_iter().filter(|name| is_real(name) && self.seen.insert(name.clone()));
        self.names.extend(new.map(|name| RequiredName { name, source, essential: true }));
    }
}
