//! The table of entries. A layout describes each entry in one row, and everything else reads those rows.

use std::cmp::Ordering;
use std::fmt;

use crate::x509::Purpose;

/// The group that Kubernetes lets do anything.
pub(crate) const ADMIN_GROUP: &str = "system:masters";

/// The entries of one layout, and where it keeps them.
#[derive(Debug)]
pub struct Table {
    /// An issuer stands before what it signs.
    pub(crate) rows: &'static [Row],
    pub(crate) file_name: fn(EntryPart) -> String,
    /// `None` for what is only ever a file.
    pub(crate) field: fn(EntryPart) -> Option<String>,
    /// The field that lists a part for every master, or that holds the whole profile.
    pub(crate) enclosing_field: fn(Option<EntryPart>) -> Option<String>,
    /// Whether its entries are loose files, of which each node has those that it needs. Otherwise they make up one
    /// profile, which must have them all.
    pub(crate) is_loose: bool,
}

/// One entry's description. A row that only its own master holds stands for one entry on each master.
#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) name: &'static str,
    /// Another name that the layout has for it.
    pub(crate) alias: &'static str,
    pub(crate) kind: Kind,
    pub(crate) certificate: Distribution,
    pub(crate) key: Distribution,
    /// Whether the key also signs service-account tokens, all of which a new key invalidates.
    pub(crate) signs_tokens: bool,
    /// Whether the nodes make it for themselves, so that it is no part of a stored profile.
    pub(crate) is_made_on_nodes: bool,
    /// What happens to a cluster that is deployed without it.
    pub(crate) when_missing: &'static str,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Ca {
        common_name: &'static str,
    },
    Leaf(Leaf),
    /// A key without a certificate. Its public half stands in the certificate's place.
    KeyPair,
}

#[derive(Debug)]
pub(crate) struct Leaf {
    /// The name of its CA's row.
    pub(crate) issuer: &'static str,
    pub(crate) common_name: &'static str,
    pub(crate) groups: &'static [&'static str],
    pub(crate) purposes: &'static [Purpose],
    pub(crate) issued_names: NameSet,
    /// The least that works.
    pub(crate) required_names: NameSet,
}

/// Which of the cluster's names and addresses are meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NameSet {
    None,
    ApiServer,
    AllAddresses,
    EveryMaster,
    OwnMaster,
    /// Those that the layout has found for this very entry.
    Own,
}

/// Where a certificate or key goes in a running cluster.
#[derive(Clone, Copy, Debug)]
pub struct Distribution {
    /// The nodes that have it as a file.
    pub holders: Holders,
    /// The user, and group, that owns that file.
    pub owner: &'static str,
    /// The processes that read it.
    pub readers: &'static [Process],
}

/// Which nodes have a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Holders {
    NoNode,
    OwnMaster,
    Masters,
    EveryNode,
}

/// A program that reads certificates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs)]
pub enum Process {
    Etcd,
    Kubelet,
    ApiServer,
    ControllerManager,
    Scheduler,
    /// kube-proxy, and the other pods that use their node's kubeconfig.
    HostPods,
    /// The administrator's kubectl, through a kubeconfig with the certificates inside it.
    Kubectl,
}

/// A node's role in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// The master with this index, counted from 0.
    Master(usize),
    /// Any agent.
    Agent,
}

/// One certificate of a cluster, together with its key.
#[derive(Clone, Copy)]
pub struct Entry {
    table: &'static Table,
    position: usize,
    master: Option<usize>,
}

/// One half of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Part {
    Certificate,
    Key,
}

/// The certificate or the key of one entry: one file, or one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub struct EntryPart {
    pub entry: Entry,
    pub part: Part,
}

impl Table {
    /// The most masters that a cluster can have.
    pub const MOST_MASTERS: usize = 5;

    /// Every entry of a running cluster with this many masters.
    pub fn entries(&'static self, masters: usize) -> impl Iterator<Item = Entry> {
        self.rows.iter().enumerate().flat_map(move |(position, row)| {
            let is_per_master = row.certificate.holders == Holders::OwnMaster;
            let count = if is_per_master { masters } else { 1 };
            (0..count).map(move |index| Entry { table: self, position, master: is_per_master.then_some(index) })
        })
    }

    /// Those that belong in a stored profile.
    pub fn stored_entries(&'static self, masters: usize) -> impl Iterator<Item = Entry> {
        self.entries(masters).filter(|entry| !entry.row().is_made_on_nodes)
    }

    /// The entry of the row with this name: master 0's, if each master has one.
    pub fn entry(&'static self, name: &str) -> Option<Entry> {
        self.entries(1).find(|entry| entry.row().name == name)
    }
}

impl Entry {
    /// Its certificate.
    pub fn certificate(self) -> EntryPart {
        EntryPart { entry: self, part: Part::Certificate }
    }

    /// Its key.
    pub fn key(self) -> EntryPart {
        EntryPart { entry: self, part: Part::Key }
    }

    /// Both halves.
    pub fn parts(self) -> [EntryPart; 2] {
        [self.certificate(), self.key()]
    }

    /// Whether it is a CA.
    pub fn is_ca(self) -> bool {
        matches!(self.row().kind, Kind::Ca { .. })
    }

    pub(crate) fn is_key_pair(self) -> bool {
        matches!(self.row().kind, Kind::KeyPair)
    }

    /// The CA that signs it, if it is a leaf.
    pub fn issuer(self) -> Option<Self> {
        self.table.entry(self.leaf()?.issuer)
    }

    /// The master that it belongs to, if each has its own.
    pub fn master(self) -> Option<usize> {
        self.master
    }

    /// The entry of the same row that the master `index` uses.
    pub(crate) fn on_master(self, index: usize) -> Self {
        Self { master: self.master.and(Some(index)), ..self }
    }

    pub(crate) fn row(self) -> &'static Row {
        &self.table.rows[self.position]
    }

    pub(crate) fn leaf(self) -> Option<&'static Leaf> {
        if let Kind::Leaf(leaf) = &self.row().kind { Some(leaf) } else { None }
    }
}

impl EntryPart {
    /// Its file, such as `etcdpeer2.key`.
    pub fn file_name(self) -> String {
        (self.entry.table.file_name)(self)
    }

    /// Its field, such as `etcdPeerPrivateKeys[2]`, if it has one.
    pub fn field(self) -> Option<String> {
        (self.entry.table.field)(self)
    }

    /// Which nodes hold it, and which processes read it.
    pub fn distribution(self) -> Distribution {
        if self.is_key() { self.entry.row().key } else { self.entry.row().certificate }
    }

    /// Whether it is a file on that machine.
    pub fn is_on(self, machine: Machine) -> bool {
        match (self.distribution().holders, machine) {
            (Holders::EveryNode, _) | (Holders::Masters, Machine::Master(_)) => true,
            (Holders::OwnMaster, Machine::Master(index)) => self.entry.master == Some(index),
            _ => false,
        }
    }

    /// The mode of that file.
    pub fn mode(self) -> u32 {
        if self.is_key() { 0o600 } else { 0o644 }
    }

    /// Whether it is the private half.
    pub fn is_key(self) -> bool {
        self.part == Part::Key
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Etcd => "etcd",
            Self::Kubelet => "kubelet",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::HostPods => "kube-proxy",
            Self::Kubectl => "kubectl",
        })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.row().name)?;
        self.master.map_or(Ok(()), |index| index.fmt(f))
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Its field, or else its file.
impl fmt::Display for EntryPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.field().unwrap_or_else(|| self.file_name()))
    }
}

/// In the order of their table.
impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.position, self.master).cmp(&(other.position, other.master))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}
