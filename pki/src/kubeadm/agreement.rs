//! The masters of one cluster must have the same CAs and the same service-account key.

use std::collections::BTreeMap;

use super::Tree;
use super::table::{self, entry};
use crate::check::{Finding, Problem};
use crate::definition::Entry;
use crate::x509::{Name, PublicKey};

/// What one tree has of the keys that masters share.
#[derive(Debug)]
pub struct SharedKeys {
    /// Each with its file.
    keys: BTreeMap<Entry, (PublicKey, String)>,
    endpoint: Option<Name>,
}

impl Tree {
    /// Its part in [`disagreements`].
    pub fn shared_keys(&self) -> SharedKeys {
        let profile = &self.definition.profile;
        let public = |entry: Entry| {
            let (key, part) = match (profile.certificate(entry), profile.key(entry)) {
                (Some(ca), _) => (ca.public_key(), entry.certificate()),
                (None, Some(key)) => (key.public_key(), entry.key()),
                (None, None) => (profile.public_keys(entry).first()?, entry.certificate()),
            };
            Some((entry, (key.clone(), self.place(part))))
        };
        let configured = self.settings.clusters.iter().find_map(|cluster| cluster.endpoint.clone());
        let dialled = self.kubeconfigs.get(&entry(table::ADMIN)).and_then(|admin| admin.server.clone());
        let is_local = |name: &Name| match name {
            Name::Ip(address) => address.is_loopback(),
            other => other.to_string() == "localhost",
        };
        SharedKeys {
            keys: self.definition.entries().filter(|entry| entry.leaf().is_none()).filter_map(public).collect(),
            endpoint: configured.or(dialled).filter(|name| !is_local(name)),
        }
    }
}

/// For each of the named `trees`, where it differs from an earlier one of the same cluster.
pub fn disagreements(trees: &[(&str, &SharedKeys)]) -> Vec<Vec<Finding>> {
    let findings = |(index, (_, own)): (usize, &(&str, &SharedKeys))| {
        let peers: Vec<_> = trees[..index].iter().filter(|(_, other)| own.is_of_same_cluster(other)).collect();
        let finding = |(entry, (key, file)): (&Entry, &(PublicKey, String))| {
            let (other, theirs) = peers.iter().find_map(|(name, other)| Some((name, &other.keys.get(entry)?.0)))?;
            let problem = Problem::MastersDiffer { entry: *entry, other: (*other).to_owned() };
            let remedy =
                "copy the right pair to every master and renew there; check other clusters in runs of their own";
            (theirs != key).then(|| Finding::from(problem).remedy(remedy).in_file(file))
        };
        own.keys.iter().filter_map(finding).collect()
    };
    trees.iter().enumerate().map(findings).collect()
}

impl SharedKeys {
    /// Several clusters may use one etcd, so its CA is no sign.
    fn is_of_same_cluster(&self, other: &Self) -> bool {
        let is_shared = |name| match (self.keys.get(&entry(name)), other.keys.get(&entry(name))) {
            (Some((own, _)), Some((theirs, _))) => own == theirs,
            _ => false,
        };
        [table::CA, table::PROXY_CA, table::TOKEN_KEY].into_iter().any(is_shared)
            || self.endpoint.is_some() && self.endpoint == other.endpoint
    }
}
