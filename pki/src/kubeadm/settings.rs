//! What a kubeadm configuration and the static pod manifests ask of the certificates.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::formats::document::{self, Field, Node};
use crate::x509::Name;
use crate::{Result, text};

pub(super) const API_SERVER_POD: &str = "manifests/kube-apiserver.yaml";
pub(super) const ETCD_POD: &str = "manifests/etcd.yaml";
pub(super) const CONTROLLER_MANAGER_POD: &str = "manifests/kube-controller-manager.yaml";
pub(super) const SCHEDULER_POD: &str = "manifests/kube-scheduler.yaml";
pub(super) const MANIFESTS: [&str; 4] = [API_SERVER_POD, ETCD_POD, CONTROLLER_MANAGER_POD, SCHEDULER_POD];

#[derive(Debug, Default)]
pub(super) struct Settings {
    /// The flags of each static pod, by the path of its manifest.
    pods: BTreeMap<String, BTreeMap<String, String>>,
    pub(super) clusters: Vec<ClusterSettings>,
    pub(super) nodes: Vec<NodeSettings>,
}

/// From a `ClusterConfiguration`.
#[derive(Debug)]
pub(super) struct ClusterSettings {
    pub(super) endpoint: Option<Name>,
    pub(super) service: Vec<Name>,
    pub(super) api_server: Vec<Name>,
    pub(super) etcd_server: Vec<Name>,
    pub(super) etcd_peer: Vec<Name>,
}

/// From an `InitConfiguration` or a `JoinConfiguration`.
#[derive(Debug)]
pub(super) struct NodeSettings {
    pub(super) name: Option<String>,
    pub(super) address: Option<Name>,
}

/// Whether a file is meant as a kubeadm configuration, or as the `kubeadm-config` ConfigMap.
///
/// A dump of many objects is not, even with that ConfigMap among them, since its own certificates must be checked.
pub fn is_configuration(bytes: &[u8]) -> bool {
    let lossy = text::decode_lossy(bytes);
    let kinds = ["ClusterConfiguration", "InitConfiguration", "JoinConfiguration"];
    let text = lossy.expose();
    if !text.contains("kubeadm.k8s.io/v") || !kinds.iter().any(|kind| text.contains(kind)) {
        return false;
    }
    // Reading it as a configuration says what is broken.
    let Ok(documents) = document::parse(text) else { return true };
    let has_kind = |object: &Node, kinds: &[&str]| {
        object.get("kind").and_then(Node::as_str).is_some_and(|kind| kinds.contains(&kind))
    };
    let is_own = |object: &Node| {
        has_kind(object, &kinds) || object.get("data").is_some_and(|data| data.get("ClusterConfiguration").is_some())
    };
    let is_dumped = |object: &Node| has_kind(object, &["Secret", "ConfigMap"]) || object.get("items").is_some();
    documents.iter().any(is_own) && documents.iter().all(|object| is_own(object) || !is_dumped(object))
}

impl Settings {
    /// Takes in a manifest or a configuration.
    pub(super) fn add(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        for document in document::parse(text::view(bytes)?.expose())? {
            if !MANIFESTS.contains(&path) {
                self.add_configuration(&document)?;
            } else if !document.is_null() {
                self.pods.insert(path.to_owned(), flags(&Field::root(&document))?);
            }
        }
        Ok(())
    }

    pub(super) fn has_pod(&self, manifest: &str) -> bool {
        self.pods.contains_key(manifest)
    }

    /// The comma-separated values of a static pod's flag.
    pub(super) fn flag(&self, manifest: &str, name: &str) -> Vec<&str> {
        let value = self.pods.get(manifest).and_then(|flags| flags.get(name));
        value.into_iter().flat_map(|value| value.split(',')).map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    fn add_configuration(&mut self, document: &Node) -> Result<()> {
        let root = Field::root(document);
        match document.get("kind").and_then(Node::as_str) {
            Some("ClusterConfiguration") => self.clusters.push(cluster(&root)?),
            Some("InitConfiguration") => self.nodes.push(node(&root, "localAPIEndpoint")?),
            Some("JoinConfiguration") => self.nodes.push(node(&root, "controlPlane.localAPIEndpoint")?),
            Some("ConfigMap") => {
                let inner = root.at("data.ClusterConfiguration")?.text()?.map(document::parse).transpose()?;
                for document in inner.iter().flatten() {
                    self.clusters.push(cluster(&Field::root(document))?);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn flags(pod: &Field<'_>) -> Result<BTreeMap<String, String>> {
    let mut flags = BTreeMap::new();
    for container in pod.at("spec.containers")?.items()?.iter().take(1) {
        let words = [container.key("command")?.items()?, container.key("args")?.items()?].concat();
        let settings = words.iter().filter_map(|word| word.node?.as_str()?.strip_prefix("--")?.split_once('='));
        flags.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    Ok(flags)
}

fn cluster(root: &Field<'_>) -> Result<ClusterSettings> {
    let list = |path| -> Result<Vec<Name>> {
        let names = root.at(path)?.items()?.into_iter().map(|item| parsed(&item, None, |text| text.parse().ok()));
        names.filter_map(Result::transpose).collect()
    };
    let address = parsed(&root.at("networking.serviceSubnet")?, Some("10.96.0.0/12"), service_address)?;
    let in_domain = |domain: &str| format!("kubernetes.default.svc.{domain}").parse().ok();
    let name = parsed(&root.at("networking.dnsDomain")?, Some("cluster.local"), in_domain)?;
    Ok(ClusterSettings {
        endpoint: parsed(&root.key("controlPlaneEndpoint")?, None, host)?,
        service: name.into_iter().chain(address).collect(),
        api_server: list("apiServer.certSANs")?,
        etcd_server: list("etcd.local.serverCertSANs")?,
        etcd_peer: list("etcd.local.peerCertSANs")?,
    })
}

fn node(root: &Field<'_>, endpoint: &str) -> Result<NodeSettings> {
    Ok(NodeSettings {
        name: root.at("nodeRegistration.name")?.text()?.map(str::to_ascii_lowercase),
        address: parsed(&root.at(endpoint)?.key("advertiseAddress")?, None, host)?,
    })
}

fn parsed(field: &Field<'_>, default: Option<&str>, parse: impl Fn(&str) -> Option<Name>) -> Result<Option<Name>> {
    let wrong = || field.wrong("no host name or address follows from it");
    field.text()?.or(default).map(|text| parse(text).ok_or_else(wrong)).transpose()
}

/// The host in a URL, in `HOST:PORT`, or alone.
pub(super) fn host(text: &str) -> Option<Name> {
    let url = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    text.parse().ok().or_else(|| url::Url::parse(&url).ok()?.host_str()?.parse().ok())
}

/// The address of the `kubernetes` service: the first one in the first range.
pub(super) fn service_address(ranges: &str) -> Option<Name> {
    let range: IpNet = ranges.split(',').next()?.trim().parse().ok()?;
    Some(Name::Ip(match range.network() {
        IpAddr::V4(network) => IpAddr::V4(network.to_bits().checked_add(1)?.into()),
        IpAddr::V6(network) => IpAddr::V6(network.to_bits().checked_add(1)?.into()),
    }))
}
