//! What an apimodel says about its running cluster.

use std::net::IpAddr;

use super::Host;
use crate::Result;
use crate::apimodel::Cluster;

/// Where a cluster's masters are, and who logs in to its nodes.
#[derive(Clone, Debug)]
pub struct Site {
    /// The masters, in order.
    pub masters: Vec<Host>,
    /// `linuxProfile.adminUsername`.
    pub linux_user: Option<String>,
    /// `windowsProfile.adminUsername`.
    pub windows_user: Option<String>,
    /// In lower case.
    pub(crate) dns_prefix: String,
    pub(crate) load_balancer: IpAddr,
    /// Whether Cosmos DB takes the place of etcd on the masters.
    pub(crate) has_cosmos_etcd: bool,
}

impl Site {
    /// Reads it from a cluster, which need have no certificates.
    pub fn of(cluster: &Cluster) -> Result<Self> {
        let user = |path: &str| -> Result<Option<String>> {
            let field = cluster.model.field(path)?;
            let is_plain =
                |name: &str| !name.starts_with('-') && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
            match field.text()?.filter(|name| !name.is_empty()) {
                Some(name) if !is_plain(name) => Err(field.wrong("it is not a user's name")),
                name => Ok(name.map(str::to_owned)),
            }
        };
        let masters = &cluster.addresses.masters;
        Ok(Self {
            masters: masters
                .addresses
                .iter()
                .enumerate()
                .map(|(index, address)| Host::master(index, (*address).into()))
                .collect(),
            linux_user: user("linuxProfile.adminUsername")?,
            windows_user: user("windowsProfile.adminUsername")?,
            dns_prefix: cluster.addresses.dns_prefix().to_ascii_lowercase(),
            load_balancer: masters.load_balancer.into(),
            has_cosmos_etcd: cluster.model.field("masterProfile.cosmosEtcd")?.flag()?.unwrap_or_default(),
        })
    }
}
