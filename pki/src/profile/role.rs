//! The roles in a certificate profile. Each is described once; issuing and checking both read this table.

use std::fmt;
use std::str::FromStr;

use crate::cluster::{Cluster, Needed};
use crate::x509::Purpose::{self, Client, Server};
use crate::x509::Subject;
use crate::{Error, Result, limits};

/// The group that Kubernetes lets do anything.
pub(crate) const ADMIN_GROUP: &str = "system:masters";

/// One certificate and key of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Signs all the others.
    Ca,
    /// Serves the API, and signs service-account tokens.
    ApiServer,
    /// Kubelets and the control plane, as clients of the API.
    Client,
    /// The administrator.
    KubeConfig,
    /// Serves etcd.
    EtcdServer,
    /// The API server, as a client of etcd.
    EtcdClient,
    /// The etcd member on one master.
    EtcdPeer(usize),
}

/// The half of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The certificate.
    Certificate,
    /// The private key.
    Key,
}

/// One field of the profile, and one file of the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The pair.
    pub role: Role,
    /// The half.
    pub part: Part,
}

/// Which of the cluster's names are meant.
#[derive(Clone, Copy)]
enum Names {
    None,
    ApiServer,
    Addresses,
    EveryMaster,
    OwnMaster,
}

pub(crate) struct Description {
    pub(crate) field_prefix: &'static str,
    file_stem: &'static str,
    common_name: &'static str,
    pub(crate) is_admin: bool,
    pub(crate) purposes: &'static [Purpose],
    /// What is issued, which follows aks-engine.
    issued: Names,
    /// The least that works.
    required: Names,
}

impl Role {
    const SINGLE: [Self; 6] =
        [Self::Ca, Self::ApiServer, Self::Client, Self::KubeConfig, Self::EtcdServer, Self::EtcdClient];

    #[rustfmt::skip]
    pub(crate) fn description(self) -> Description {
        let (field_prefix, file_stem, common_name, is_admin, purposes, issued, required): (_, _, _, _, &[_], _, _) = match self {
            Self::Ca =>          ("ca",         "ca",            "ca",         false, &[],               Names::None,      Names::None),
            Self::ApiServer =>   ("apiServer",  "apiserver",     "apiserver",  false, &[Server],         Names::ApiServer, Names::ApiServer),
            Self::Client =>      ("client",     "client",        "client",     true,  &[Client],         Names::None,      Names::None),
            Self::KubeConfig =>  ("kubeConfig", "kubectlClient", "client",     true,  &[Client],         Names::None,      Names::None),
            // etcd dials itself with its server certificate.
            Self::EtcdServer =>  ("etcdServer", "etcdserver",    "etcdserver", false, &[Server, Client], Names::Addresses, Names::EveryMaster),
            Self::EtcdClient =>  ("etcdClient", "etcdclient",    "etcdclient", false, &[Client],         Names::Addresses, Names::None),
            Self::EtcdPeer(_) => ("etcdPeer",   "etcdpeer",      "etcdpeer",   false, &[Server, Client], Names::Addresses, Names::OwnMaster),
        };
        Description { field_prefix, file_stem, common_name, is_admin, purposes, issued, required }
    }

    /// Every role of a cluster with this many masters, the CA first.
    pub fn all(masters: usize) -> impl Iterator<Item = Self> {
        Self::SINGLE.into_iter().chain((0..masters).map(Self::EtcdPeer))
    }

    /// Both halves.
    pub fn places(self) -> [Place; 2] {
        [self.certificate(), self.key()]
    }

    /// The place of its certificate.
    pub fn certificate(self) -> Place {
        Place { role: self, part: Part::Certificate }
    }

    /// The place of its key.
    pub fn key(self) -> Place {
        Place { role: self, part: Part::Key }
    }

    pub(crate) fn peer_index(self) -> Option<usize> {
        if let Self::EtcdPeer(index) = self { Some(index) } else { None }
    }

    pub(crate) fn subject(self) -> Subject {
        let description = self.description();
        Subject::new(description.common_name, description.is_admin.then_some(ADMIN_GROUP).as_slice())
    }

    pub(crate) fn issued_names(self, cluster: &Cluster) -> Vec<Needed> {
        self.names(self.description().issued, cluster)
    }

    pub(crate) fn required_names(self, cluster: Option<&Cluster>) -> Vec<Needed> {
        match (self.description().required, cluster) {
            (which, Some(cluster)) => self.names(which, cluster),
            (Names::ApiServer, None) => vec![Needed::service_name()],
            (Names::EveryMaster, None) => vec![Needed::loopback()],
            _ => Vec::new(),
        }
    }

    fn names(self, which: Names, cluster: &Cluster) -> Vec<Needed> {
        match which {
            Names::None => Vec::new(),
            Names::ApiServer => cluster.api_server_names(),
            Names::Addresses => cluster.addresses(),
            Names::EveryMaster => cluster.etcd_server_names(),
            Names::OwnMaster => self.peer_index().and_then(|index| cluster.master(index)).into_iter().collect(),
        }
    }
}

/// The name of the role's files.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description().file_stem)?;
        self.peer_index().map_or(Ok(()), |index| index.fmt(f))
    }
}

/// The roles that a user names: one, or every etcd peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selector {
    /// One role.
    One(Role),
    /// Every etcd peer.
    Peers,
}

impl Selector {
    /// The roles that `selectors` name in a cluster with this many masters.
    pub fn roles(selectors: &[Self], masters: usize) -> Result<Vec<Role>> {
        if let Some(Self::One(role)) =
            selectors.iter().find(|selector| !Role::all(masters).any(|role| selector.names(role)))
        {
            return Err(Error::new(format!("there is no {role}: the cluster has {masters} master(s), counted from 0")));
        }
        Ok(Role::all(masters).filter(|role| selectors.iter().any(|selector| selector.names(*role))).collect())
    }

    fn names(self, role: Role) -> bool {
        self == Self::One(role) || self == Self::Peers && role.peer_index().is_some()
    }
}

/// Reads a role by its file name or its field prefix, in any case, with or without dashes.
impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().replace(['-', '_'], "");
        if ["etcdpeer", "etcdpeers"].iter().any(|name| text.eq_ignore_ascii_case(name)) {
            return Ok(Self::Peers);
        }
        let is_named = |role: &Role| {
            text.eq_ignore_ascii_case(&role.to_string()) || text.eq_ignore_ascii_case(role.description().field_prefix)
        };
        Role::all(limits::PEERS).find(is_named).map(Self::One).ok_or_else(|| {
            Error::new("expected ca, apiserver, client, kubeconfig, etcdserver, etcdclient, etcdpeer or etcdpeerN")
        })
    }
}

impl Place {
    /// The most masters that a cluster can have.
    pub const MOST_MASTERS: usize = 5;

    /// Every place of a cluster with this many masters.
    pub fn all(masters: usize) -> impl Iterator<Item = Self> {
        Role::all(masters).flat_map(Role::places)
    }

    /// The key in `certificateProfile`. For peers, it holds a list.
    pub(crate) fn key_name(self) -> String {
        let plural = if self.role.peer_index().is_some() { "s" } else { "" };
        format!("{}{plural}", self.stem())
    }

    /// The field, such as `etcdPeerPrivateKeys[2]`.
    pub fn field(self) -> String {
        self.key_name() + &self.role.peer_index().map(|index| format!("[{index}]")).unwrap_or_default()
    }

    /// The ARM parameter, such as `etcdPeerPrivateKey2`.
    pub(crate) fn parameter(self) -> String {
        self.stem() + &self.role.peer_index().map(|index| index.to_string()).unwrap_or_default()
    }

    /// The file, such as `etcdpeer2.key`.
    pub fn file_name(self) -> String {
        format!("{}.{}", self.role, if self.part == Part::Key { "key" } else { "crt" })
    }

    fn stem(self) -> String {
        let suffix = if self.part == Part::Key { "PrivateKey" } else { "Certificate" };
        format!("{}{suffix}", self.role.description().field_prefix)
    }
}
