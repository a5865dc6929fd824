//! aks-engine's table of entries, and its names for their fields, parameters and files.

use crate::definition::Holders::{self, EveryNode, Masters, NoNode, OwnMaster};
use crate::definition::Process::{self, ApiServer, ControllerManager, Etcd, HostPods, Kubectl, Kubelet, Scheduler};
use crate::definition::{ADMIN_GROUP, Distribution, Entry, EntryPart, Kind, Leaf, NameSet, Row, Table};
use crate::formats::document::Node;
use crate::x509::Purpose::{self, Client, Server};

/// The entries of an aks-engine cluster.
pub static TABLE: Table = Table { rows: &ROWS, file_name, field, enclosing_field, is_loose: false };

pub(super) const PROFILE: &str = "certificateProfile";
const ETCD_IS_REPLACED: &str = "aks-engine would replace every etcd pair";

#[rustfmt::skip]
const ROWS: [Row; 9] = [
    Row {
        certificate: on(EveryNode, &[Etcd, Kubelet, ApiServer, ControllerManager, Scheduler, HostPods, Kubectl]),
        when_missing: "aks-engine would replace the whole profile, the CA included",
        ..row("ca", "ca", Kind::Ca { common_name: "ca" }, on(Masters, &[ControllerManager]))
    },
    Row {
        key: on(Masters, &[ApiServer, ControllerManager]),
        signs_tokens: true,
        ..row("apiserver", "apiServer", server("apiserver", &[Server], NameSet::ApiServer, NameSet::ApiServer), on(Masters, &[ApiServer]))
    },
    row("client", "client", admin(), on(EveryNode, &[Kubelet, ApiServer, ControllerManager, Scheduler, HostPods])),
    row("kubectlClient", "kubeConfig", admin(), on(NoNode, &[Kubectl])),
    // etcd dials itself with its server certificate.
    Row {
        key: Distribution { owner: "etcd", ..on(Masters, &[Etcd]) },
        when_missing: ETCD_IS_REPLACED,
        ..row("etcdserver", "etcdServer", server("etcdserver", &[Server, Client], NameSet::AllAddresses, NameSet::EveryMaster), on(Masters, &[Etcd]))
    },
    Row {
        when_missing: ETCD_IS_REPLACED,
        ..row("etcdclient", "etcdClient", server("etcdclient", &[Client], NameSet::AllAddresses, NameSet::None), on(Masters, &[ApiServer]))
    },
    Row {
        key: Distribution { owner: "etcd", ..on(OwnMaster, &[Etcd]) },
        when_missing: ETCD_IS_REPLACED,
        ..row("etcdpeer", "etcdPeer", server("etcdpeer", &[Server, Client], NameSet::AllAddresses, NameSet::OwnMaster), on(OwnMaster, &[Etcd]))
    },
    // The first master makes the front proxy, and throws its CA's key away.
    Row {
        key: on(NoNode, &[]),
        is_made_on_nodes: true,
        ..row("proxy-ca", "", Kind::Ca { common_name: "proxyClientCA" }, on(Masters, &[ApiServer]))
    },
    Row {
        is_made_on_nodes: true,
        ..row("proxy", "", client("proxy-ca", "aggregator", &[]), on(Masters, &[ApiServer]))
    },
];

/// `field_prefix` begins the names of its fields in `certificateProfile`.
const fn row(name: &'static str, field_prefix: &'static str, kind: Kind, both: Distribution) -> Row {
    let when_missing = "aks-engine would make that pair anew";
    Row {
        name,
        alias: field_prefix,
        kind,
        certificate: both,
        key: both,
        signs_tokens: false,
        is_made_on_nodes: false,
        when_missing,
    }
}

const fn on(holders: Holders, readers: &'static [Process]) -> Distribution {
    Distribution { holders, owner: "root", readers }
}

const fn server(
    common_name: &'static str,
    purposes: &'static [Purpose],
    issued_names: NameSet,
    required_names: NameSet,
) -> Kind {
    Kind::Leaf(Leaf { issuer: "ca", common_name, groups: &[], purposes, issued_names, required_names })
}

const fn client(issuer: &'static str, common_name: &'static str, groups: &'static [&'static str]) -> Kind {
    let none = NameSet::None;
    Kind::Leaf(Leaf { issuer, common_name, groups, purposes: &[Client], issued_names: none, required_names: none })
}

const fn admin() -> Kind {
    client("ca", "client", &[ADMIN_GROUP])
}

/// The cluster's CA.
pub fn ca() -> Entry {
    TABLE.entry("ca").expect("it is in the table")
}

/// The certificate of the administrator's kubeconfig.
pub fn administrator() -> Entry {
    TABLE.entry("kubectlClient").expect("it is in the table")
}

/// Every certificate and key that the profile of a cluster with this many masters has.
pub(crate) fn stored_parts(masters: usize) -> impl Iterator<Item = EntryPart> {
    TABLE.stored_entries(masters).flat_map(Entry::parts)
}

fn file_name(part: EntryPart) -> String {
    format!("{}.{}", part.entry, if part.is_key() { "key" } else { "crt" })
}

fn field(part: EntryPart) -> Option<String> {
    let index = part.entry.master().map(|index| format!("[{index}]")).unwrap_or_default();
    (!part.entry.row().is_made_on_nodes).then(|| profile_key(part) + &index)
}

fn enclosing_field(part: Option<EntryPart>) -> Option<String> {
    Some(part.map_or_else(|| PROFILE.to_owned(), profile_key))
}

/// Sets a part's field in a `certificateProfile`.
pub(super) fn set_part(profile: &mut Node, part: EntryPart, text: Node) {
    let field = profile.entry(&profile_key(part));
    let Some(index) = part.entry.master() else { return *field = text };
    let list = field.items();
    list.resize(list.len().max(index + 1), "".into());
    list[index] = text;
}

/// The key in `certificateProfile`. For peers, it holds a list.
pub(super) fn profile_key(part: EntryPart) -> String {
    stem(part) + if part.entry.master().is_some() { "s" } else { "" }
}

/// The ARM parameter, such as `etcdPeerPrivateKey2`.
pub(super) fn parameter(part: EntryPart) -> String {
    stem(part) + &part.entry.master().map(|index| index.to_string()).unwrap_or_default()
}

fn stem(part: EntryPart) -> String {
    format!("{}{}", part.entry.row().alias, if part.is_key() { "PrivateKey" } else { "Certificate" })
}
