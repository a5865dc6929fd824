//! The names and addresses by which a cluster is reached.

mod network;
pub(crate) mod region;

use std::net::{IpAddr, Ipv4Addr};

pub(crate) use network::{Masters, Placement, service_address};

use crate::x509::Name;
use crate::{Error, Result};

/// What a cluster's certificates have to say about it.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub(crate) dns_prefix: String,
    /// In Azure's short form, such as `westus2`.
    pub(crate) location: Option<String>,
    /// Set for a custom cloud. Otherwise the region decides.
    pub(crate) dns_suffix: Option<String>,
    pub(crate) extra_names: Vec<Name>,
    pub(crate) masters: Masters,
    pub(crate) service_address: IpAddr,
    pub(crate) is_private: bool,
}

/// A name that belongs in a certificate.
#[derive(Clone, Debug)]
pub(crate) struct Needed {
    pub(crate) name: Name,
    /// What it is, and the field that it comes from.
    pub(crate) source: &'static str,
    /// Whether the cluster fails without it.
    pub(crate) essential: bool,
}

const MASTER: &str = "a master's address, from masterProfile.count and firstConsecutiveStaticIP";
const IN_CLUSTER: &str = "used inside every cluster";
const IN_CLUSTER_NAMES: [&str; 8] = [
    "localhost",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
    "kubernetes.kube-system",
    "kubernetes.kube-system.svc",
    "kubernetes.kube-system.svc.cluster.local",
];

fn needed(name: Name, source: &'static str) -> Needed {
    Needed { name, source, essential: true }
}

impl Needed {
    pub(crate) fn loopback() -> Self {
        needed(Name::Ip(Ipv4Addr::LOCALHOST.into()), "loopback, used on every master")
    }

    pub(crate) fn service_name() -> Self {
        needed(Name::Dns("kubernetes.default.svc".to_owned()), IN_CLUSTER)
    }
}

impl Cluster {
    /// The name of the cluster.
    pub fn dns_prefix(&self) -> &str {
        &self.dns_prefix
    }

    /// The number of masters, and so of etcd peers.
    pub fn master_count(&self) -> usize {
        self.masters.addresses.len()
    }

    /// The cluster's region, or every region if it has none yet.
    pub fn regions(&self) -> Vec<&str> {
        self.location.as_deref().map_or_else(|| region::all().collect(), |location| vec![location])
    }

    pub(crate) fn public_name(&self, region: &str) -> String {
        let suffix = self.dns_suffix.as_deref().unwrap_or_else(|| region::dns_suffix(region));
        format!("{}.{region}.{suffix}", self.dns_prefix)
    }

    /// The URL that a kubeconfig points at.
    pub fn server(&self, region: &str) -> String {
        match self.masters.addresses.as_slice() {
            _ if !self.is_private => format!("https://{}", self.public_name(region)),
            [only] => format!("https://{only}"),
            _ => format!("https://{}", self.masters.load_balancer),
        }
    }

    /// The URL for a single kubeconfig, which a public cluster has only once its region is chosen.
    pub(crate) fn only_server(&self) -> Result<String> {
        match self.location.as_deref() {
            None if !self.is_private => {
                Err(Error::new("the apimodel has no location, so the cluster's address is not known")
                    .hint("set location in it, or give --server"))
            }
            location => Ok(self.server(location.unwrap_or_default())),
        }
    }

    pub(crate) fn api_server_names(&self) -> Vec<Needed> {
        let public = self.regions().into_iter().map(|region| Needed {
            name: Name::Dns(self.public_name(region)),
            source: "the public name, from masterProfile.dnsPrefix and location",
            // Only one region will be used, and which is not known yet.
            essential: self.location.is_some(),
        });
        let extra = self.extra_names.iter().map(|name| needed(name.clone(), "from masterProfile.subjectAltNames"));
        let in_cluster = IN_CLUSTER_NAMES.map(|name| needed(Name::Dns(name.to_owned()), IN_CLUSTER));
        public.chain(extra).chain(in_cluster).chain(self.addresses()).collect()
    }

    /// In aks-engine's order.
    pub(crate) fn addresses(&self) -> Vec<Needed> {
        let mut all = self.etcd_server_names();
        let load_balancer = Needed {
            name: Name::Ip(self.masters.load_balancer.into()),
            source: "the internal load balancer, from masterProfile.firstConsecutiveStaticIP",
            essential: self.master_count() > 1,
        };
        all.insert(2, load_balancer);
        all.push(needed(Name::Ip(self.service_address), "the kubernetes service, from kubernetesConfig.serviceCidr"));
        all
    }

    /// One certificate serves on every master.
    pub(crate) fn etcd_server_names(&self) -> Vec<Needed> {
        let mut all: Vec<Needed> = (0..self.master_count()).filter_map(|index| self.master(index)).collect();
        all.insert(1, Needed::loopback());
        all
    }

    pub(crate) fn master(&self, index: usize) -> Option<Needed> {
        self.masters.addresses.get(index).map(|address| needed(Name::Ip((*address).into()), MASTER))
    }
}
