//! kubeadm's table of entries, under kubeadm's own names for them.

use crate::definition::Holders::{self, EveryNode, Masters, NoNode};
use crate::definition::Process::{self, ApiServer, ControllerManager, Etcd, HostPods, Kubectl, Kubelet, Scheduler};
use crate::definition::{ADMIN_GROUP, Distribution, Entry, EntryPart, Kind, Leaf, NameSet, Row, Table};
use crate::x509::Purpose::{self, Client, Server};

/// The entries of a kubeadm node. Each master has a tree of its own, so no row is repeated for each.
pub static TABLE: Table = Table { rows: &ROWS, file_name, field: |_| None, enclosing_field: |_| None, is_loose: true };

pub(super) const CA: &str = "ca";
pub(super) const API_SERVER: &str = "apiserver";
pub(super) const KUBELET_CLIENT: &str = "apiserver-kubelet-client";
pub(super) const PROXY_CA: &str = "front-proxy-ca";
pub(super) const PROXY_CLIENT: &str = "front-proxy-client";
pub(super) const ETCD_CA: &str = "etcd-ca";
pub(super) const ETCD_SERVER: &str = "etcd-server";
pub(super) const ETCD_PEER: &str = "etcd-peer";
pub(super) const ETCD_PROBE: &str = "etcd-healthcheck-client";
pub(super) const ETCD_CLIENT: &str = "apiserver-etcd-client";
pub(super) const TOKEN_KEY: &str = "sa";
pub(super) const ADMIN: &str = "admin.conf";
pub(super) const CONTROLLER_MANAGER: &str = "controller-manager.conf";
pub(super) const SCHEDULER: &str = "scheduler.conf";
pub(super) const KUBELET: &str = "kubelet.conf";

/// Before 1.29, kubeadm used `system:masters` here, which still passes.
const CLUSTER_ADMINS: &[&str] = &["kubeadm:cluster-admins"];

#[rustfmt::skip]
const ROWS: [Row; 16] = [
    Row {
        certificate: on(EveryNode, &[Kubelet, ApiServer, ControllerManager, Scheduler, HostPods, Kubectl]),
        ..row(CA, "", Kind::Ca { common_name: "kubernetes" }, &[ControllerManager])
    },
    row(API_SERVER, "", server(CA, "kube-apiserver", &[Server], NameSet::ApiServer), &[ApiServer]),
    row(KUBELET_CLIENT, "", client(CA, "kube-apiserver-kubelet-client", CLUSTER_ADMINS), &[ApiServer]),
    Row {
        certificate: on(Masters, &[ApiServer, ControllerManager]),
        ..row(PROXY_CA, "", Kind::Ca { common_name: "front-proxy-ca" }, &[])
    },
    row(PROXY_CLIENT, "", client(PROXY_CA, "front-proxy-client", &[]), &[ApiServer]),
    Row { certificate: on(Masters, &[Etcd, ApiServer]), ..row(ETCD_CA, "", Kind::Ca { common_name: "etcd-ca" }, &[]) },
    // etcd dials itself with its server certificate. kubeadm names both after the node, which nothing depends on.
    row(ETCD_SERVER, "", server(ETCD_CA, "kube-etcd", &[Server, Client], NameSet::Own), &[Etcd]),
    row(ETCD_PEER, "", server(ETCD_CA, "kube-etcd-peer", &[Server, Client], NameSet::Own), &[Etcd]),
    row(ETCD_PROBE, "", client(ETCD_CA, "kube-etcd-healthcheck-client", &[]), &[]),
    row(ETCD_CLIENT, "", client(ETCD_CA, "kube-apiserver-etcd-client", &[]), &[ApiServer]),
    Row { signs_tokens: true, ..row(TOKEN_KEY, "", Kind::KeyPair, &[ApiServer, ControllerManager]) },
    for_people(ADMIN, "admin", client(CA, "kubernetes-admin", CLUSTER_ADMINS)),
    for_people("super-admin.conf", "super-admin", client(CA, "kubernetes-super-admin", &[ADMIN_GROUP])),
    row(CONTROLLER_MANAGER, "controller-manager", client(CA, "system:kube-controller-manager", &[]), &[ControllerManager]),
    row(SCHEDULER, "scheduler", client(CA, "system:kube-scheduler", &[]), &[Scheduler]),
    row(KUBELET, "kubelet", client(CA, "system:node:", &["system:nodes"]), &[Kubelet]),
];

const fn row(name: &'static str, alias: &'static str, kind: Kind, readers: &'static [Process]) -> Row {
    let both = on(Masters, readers);
    let when_missing = "the control plane would not start";
    Row { name, alias, kind, certificate: both, key: both, signs_tokens: false, is_made_on_nodes: false, when_missing }
}

const fn for_people(name: &'static str, alias: &'static str, kind: Kind) -> Row {
    Row { certificate: on(NoNode, &[Kubectl]), key: on(NoNode, &[Kubectl]), ..row(name, alias, kind, &[]) }
}

const fn on(holders: Holders, readers: &'static [Process]) -> Distribution {
    Distribution { holders, owner: "root", readers }
}

const fn server(issuer: &'static str, common_name: &'static str, purposes: &'static [Purpose], names: NameSet) -> Kind {
    Kind::Leaf(Leaf { issuer, common_name, groups: &[], purposes, issued_names: names, required_names: names })
}

const fn client(issuer: &'static str, common_name: &'static str, groups: &'static [&'static str]) -> Kind {
    let names = NameSet::None;
    Kind::Leaf(Leaf { issuer, common_name, groups, purposes: &[Client], issued_names: names, required_names: names })
}

pub(super) fn entry(name: &str) -> Entry {
    TABLE.entry(name).expect("it is in the table")
}

/// Whether both halves are inside a kubeconfig of this name, beside the `pki` folder.
pub(super) fn is_kubeconfig(entry: Entry) -> bool {
    entry.row().name.ends_with(".conf")
}

fn file_name(part: EntryPart) -> String {
    let name = part.entry.row().name;
    let stem = name.strip_prefix("etcd-").map_or_else(|| name.to_owned(), |rest| format!("etcd/{rest}"));
    match part.entry.row().kind {
        _ if is_kubeconfig(part.entry) => stem,
        _ if part.is_key() => stem + ".key",
        Kind::KeyPair => stem + ".pub",
        _ => stem + ".crt",
    }
}
