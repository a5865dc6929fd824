//! The names and addresses by which a cluster is reached.

use std::net::{IpAddr, Ipv4Addr};

use super::placement::Masters;
use crate::azure::region;
use crate::definition::{Names, RequiredName};
use crate::x509::Name;
use crate::{Cause, Input, Remedy, Result};

/// The names and addresses by which a cluster is reached.
#[derive(Clone, Debug)]
pub struct Addresses {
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

fn required(name: Name, source: &'static str) -> RequiredName {
    RequiredName { name, source, essential: true }
}

fn loopback() -> RequiredName {
    required(Name::Ip(Ipv4Addr::LOCALHOST.into()), "loopback, used on every master")
}

impl Addresses {
    /// The name of the cluster.
    pub fn dns_prefix(&self) -> &str {
        &self.dns_prefix
    }

    /// Each master's address in the cluster's own network.
    pub fn masters(&self) -> &[Ipv4Addr] {
        &self.masters.addresses
    }

    /// The internal load balancer, which a cluster of one master does not have.
    pub fn load_balancer(&self) -> Ipv4Addr {
        self.masters.load_balancer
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
    pub fn only_server(&self) -> Result<String> {
        match self.location.as_deref() {
            None if !self.is_private => {
                Err(Cause::NoLocation.hint(Remedy::manual("set location in it").or(Input::Server)))
            }
            location => Ok(self.server(location.unwrap_or_default())),
        }
    }

    /// What its certificates must cover, in aks-engine's order.
    pub(super) fn names(&self) -> Names {
        let masters: Vec<_> =
            self.masters().iter().map(|address| required(Name::Ip((*address).into()), MASTER)).collect();
        let mut every_master = masters.clone();
        every_master.insert(1, loopback());
        let load_balancer = RequiredName {
            name: Name::Ip(self.masters.load_balancer.into()),
            source: "the internal load balancer, from masterProfile.firstConsecutiveStaticIP",
            essential: masters.len() > 1,
        };
        let mut all_addresses = every_master.clone();
        all_addresses.insert(2, load_balancer);
        all_addresses.push(required(
            Name::Ip(self.service_address),
            "the kubernetes service, from kubernetesConfig.serviceCidr",
        ));
        let public = self.regions().into_iter().map(|region| RequiredName {
            name: Name::Dns(self.public_name(region)),
            source: "the public name, from masterProfile.dnsPrefix and location",
            // Only one region will be used, and which is not known yet.
            essential: self.location.is_some(),
        });
        let extra = self.extra_names.iter().map(|name| required(name.clone(), "from masterProfile.subjectAltNames"));
        let in_cluster = IN_CLUSTER_NAMES.map(|name| required(Name::Dns(name.to_owned()), IN_CLUSTER));
        let api_server = public.chain(extra).chain(in_cluster).chain(all_addresses.clone()).collect();
        Names { api_server, all_addresses, every_master, masters, ..Names::default() }
    }

    /// The least that can be asked of a cluster whose apimodel is not known.
    pub(crate) fn names_of_any_cluster() -> Names {
        let service = required(Name::Dns("kubernetes.default.svc".to_owned()), IN_CLUSTER);
        Names { api_server: vec![service], every_master: vec![loopback()], ..Names::default() }
    }
}
