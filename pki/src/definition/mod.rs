//! What a cluster needs and what it has, whichever layout it is stored in.

mod identity;
mod key_pair;
mod pem;
mod profile;
mod table;
mod value;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use identity::Identity;
pub(crate) use pem::Pem;
pub use profile::Profile;
pub(crate) use table::{ADMIN_GROUP, Kind, Leaf, NameSet, Row};
pub use table::{Distribution, Entry, EntryPart, Holders, Machine, Part, Process, Table};
pub(crate) use value::{Flaw, State, Value};

use crate::x509::Name;
use crate::{Cause, Error, Result, limits};

/// A cluster's entries, the names that they must cover, and the certificates and keys that it has for them.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) table: &'static Table,
    pub(crate) names: Names,
    pub(crate) profile: Profile,
}

/// The names and addresses of a cluster, as far as they are known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub(crate) api_server: Vec<RequiredName>,
    pub(crate) all_addresses: Vec<RequiredName>,
    /// The addresses at which the masters are reached, loopback included.
    pub(crate) every_master: Vec<RequiredName>,
    /// One address for each master.
    pub(crate) masters: Vec<RequiredName>,
    /// For [`NameSet::Own`].
    pub(crate) own: BTreeMap<Entry, Vec<RequiredName>>,
    /// Where the cluster asks for more or less than an entry's row does.
    pub(crate) identities: BTreeMap<Entry, Identity>,
}

/// A name that belongs in a certificate.
#[derive(Clone, Debug)]
pub(crate) struct RequiredName {
    pub(crate) name: Name,
    /// What it is, and the setting that it comes from.
    pub(crate) source: &'static str,
    /// Whether the cluster fails without it.
    pub(crate) essential: bool,
}

/// The certificates and keys that a piece of work depends on. No others are read from a vault, or checked.
#[derive(Clone, Debug)]
pub enum Scope {
    /// Every certificate and key.
    All,
    /// The certificates, and no key.
    Certificates,
    /// Just these.
    Only(Vec<EntryPart>),
}

impl Definition {
    /// The certificates and keys.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The table that describes its entries.
    pub fn table(&self) -> &'static Table {
        self.table
    }

    /// The number of masters, and so of etcd peers.
    pub fn master_count(&self) -> usize {
        self.names.masters.len()
    }

    /// The entries that its profile must have, or of loose files those that it has.
    pub fn entries(&self) -> impl Iterator<Item = Entry> + use<> {
        let found = self.table.is_loose.then(|| self.profile.entries());
        let is_there = move |entry: &Entry| found.as_ref().is_none_or(|found| found.contains(entry));
        self.table.stored_entries(self.master_count()).filter(is_there)
    }

    /// Those entries, without the CAs and bare key pairs.
    pub fn leaves(&self) -> impl Iterator<Item = Entry> + use<> {
        self.entries().filter(|entry| entry.leaf().is_some())
    }

    /// The parts of its profile that belong on a machine.
    pub fn parts_on(&self, machine: Machine) -> Result<Vec<EntryPart>> {
        if let Machine::Master(index) = machine {
            self.require_master(index)?;
        }
        Ok(self.entries().flat_map(Entry::parts).filter(|part| part.is_on(machine)).collect())
    }

    /// The entries that a user names, in any case and with or without dashes. A row's name stands for all its entries.
    pub fn select(&self, wanted: &[String]) -> Result<Vec<Entry>> {
        let plain = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
        let mut selected = BTreeSet::new();
        for name in wanted.iter().map(|name| plain(name)) {
            let names_row = |entry: &Entry| {
                let row = entry.row();
                [plain(row.name), plain(row.alias), plain(row.name) + "s"].contains(&name)
            };
            let names_entry = |entry: &Entry| plain(&entry.to_string()) == name;
            let is_possible = |entry: &Entry| entry.master().is_some() || self.entries().any(|own| own == *entry);
            if let Some(entry) = self.table.stored_entries(limits::PEERS).find(names_entry).filter(is_possible) {
                entry.master().map_or(Ok(()), |index| self.require_master(index))?;
                selected.insert(entry);
            } else if self.entries().any(|entry| names_row(&entry)) {
                selected.extend(self.entries().filter(names_row));
            } else {
                let known = self.entries().map(|entry| entry.to_string()).collect::<Vec<_>>().join(", ");
                return Err(Error::new(format!("there is no such certificate to choose: expected one of {known}")));
            }
        }
        Ok(selected.into_iter().collect())
    }

    fn require_master(&self, index: usize) -> Result<()> {
        let masters = self.master_count();
        if index < masters { Ok(()) } else { Err(Cause::NoSuchMaster { index, masters }.into()) }
    }
}

impl Names {
    pub(crate) fn of(&self, set: NameSet, entry: Entry) -> &[RequiredName] {
        match set {
            NameSet::None => &[],
            NameSet::ApiServer => &self.api_server,
            NameSet::AllAddresses => &self.all_addresses,
            NameSet::EveryMaster => &self.every_master,
            NameSet::Own => self.own.get(&entry).map_or(&[], Vec::as_slice),
            NameSet::OwnMaster => entry.master().and_then(|index| self.masters.get(index..=index)).unwrap_or_default(),
        }
    }
}

impl Scope {
    pub(crate) fn contains(&self, part: EntryPart) -> bool {
        match self {
            Self::All => true,
            Self::Certificates => !part.is_key(),
            Self::Only(parts) => parts.contains(&part),
        }
    }
}
