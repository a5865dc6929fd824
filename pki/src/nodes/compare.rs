//! Comparing the files that a node holds with its cluster's profile.

use super::{HeldFile, HeldKey, NodeState};
use crate::Remedy;
use crate::apimodel::ca;
use crate::check::{Finding, Problem};
use crate::definition::{Definition, Entry, EntryPart, Machine, Profile};
use crate::x509::BACKDATE;

/// A copy of a node's folder, and how it differs from the closest of the clusters that it was compared with.
#[derive(Debug)]
pub struct NodeCopy {
    node: NodeState,
    /// With that cluster's name, so that a tie does not depend on the order of comparing.
    closest: Option<(String, Vec<Finding>)>,
}

impl NodeCopy {
    /// A copy need not be complete, and only its readable files count.
    pub fn new(copy: &Profile) -> Self {
        let file = |part: EntryPart| match part.is_key() {
            true => HeldFile {
                key: copy.key(part.entry).map(|key| HeldKey::Public(key.public_key().clone())),
                ..HeldFile::default()
            },
            false => HeldFile { certificates: copy.chain(part.entry).to_vec(), ..HeldFile::default() },
        };
        let parts = copy.values().filter(|value| value.pem().is_some()).map(|value| value.part());
        Self {
            node: NodeState {
                files: parts.map(|part| (part.file_name(), file(part))).collect(),
                ..NodeState::default()
            },
            closest: None,
        }
    }

    /// Compares it with one more cluster.
    pub fn compare(&mut self, name: &str, cluster: &Definition) {
        let profile = cluster.profile();
        let parts = || cluster.entries().flat_map(Entry::parts);
        // Every copy meets every cluster. Counting the differences is cheap, whereas naming them checks signatures.
        let is_closer = |(other, known): &(String, Vec<Finding>)| {
            let differences = parts().filter(|part| self.node.differs(profile, *part)).take(known.len() + 1).count();
            (differences, name) < (known.len(), other)
        };
        if profile.certificate(ca()).is_some() && self.closest.as_ref().is_none_or(is_closer) {
            let findings = parts().filter_map(|part| self.node.difference(profile, part)).collect();
            self.closest = Some((name.to_owned(), findings));
        }
    }

    /// The files that are not the closest cluster's.
    pub fn into_findings(self) -> impl Iterator<Item = Finding> {
        self.closest.into_iter().flat_map(|(_, findings)| findings).map(Finding::in_own_file)
    }
}

impl NodeState {
    /// The files that are missing, stale or foreign on a running node.
    pub(crate) fn compare(&self, machine: Machine, cluster: &Definition) -> Vec<Finding> {
        let finding = |part: EntryPart| match (part.is_on(machine), self.file(part)) {
            (true, None) => Some(Finding::from(Problem::StaleFile { found: "no such file" }).at(part)),
            // aks-engine's `rotate-certs` leaves every peer's pair on each master.
            (false, Some(_)) if machine == Machine::Agent && part.is_key() => {
                let problem = Problem::ForeignFile { found: "a key that only masters may have" };
                Some(Finding::from(problem).remedy(Remedy::manual("remove it").or(Remedy::RotateKeys)).at(part))
            }
            (_, Some(_)) if machine != Machine::Agent || part.is_on(machine) => {
                self.difference(cluster.profile(), part)
            }
            _ => None,
        };
        cluster.entries().flat_map(Entry::parts).filter_map(finding).collect()
    }

    /// Whether its file is the profile's.
    pub(crate) fn holds(&self, profile: &Profile, part: EntryPart) -> bool {
        if part.is_key() {
            return self.has_key_of(profile, part.entry);
        }
        self.file(part).is_some_and(|file| !file.has_private_key && file.certificates == profile.chain(part.entry))
    }

    /// Whether both have the file, and not the same one.
    fn differs(&self, profile: &Profile, part: EntryPart) -> bool {
        self.file(part).is_some() && profile.certificate(part.entry).is_some() && !self.holds(profile, part)
    }

    fn difference(&self, profile: &Profile, part: EntryPart) -> Option<Finding> {
        if !self.differs(profile, part) {
            return None;
        }
        let (file, own) = (self.file(part)?, profile.certificate(part.entry)?);
        let has_same_key = |entry: Entry| {
            let pair = self.chain(entry).first().zip(profile.certificate(entry));
            pair.is_some_and(|(held, own)| held.public_key() == own.public_key())
        };
        // A rotation keeps the leaves' keys, and a renewal keeps the CA.
        let is_of_this_cluster = match self.chain(part.entry).first() {
            Some(_) if part.entry.is_ca() => profile.entries().into_iter().any(has_same_key),
            Some(held) => {
                held.public_key() == own.public_key()
                    || profile.certificate(ca()).is_some_and(|ca| held.is_issued_by(ca))
            }
            None => true,
        };
        let problem = match (part.is_key(), is_of_this_cluster) {
            _ if file.certificates.is_empty() && file.key.is_none() => {
                Problem::StaleFile { found: "something that cannot be read" }
            }
            (false, _) if file.has_private_key => Problem::StaleFile { found: "a private key among the certificates" },
            (false, true) => Problem::StaleFile { found: "another certificate of this cluster" },
            (true, true) => Problem::StaleFile { found: "another key" },
            (false, false) => Problem::ForeignFile { found: "a certificate with another key, from another CA" },
            (true, false) => Problem::ForeignFile { found: "the key of such a certificate" },
        };
        let finding = Finding::from(problem).at(part);
        if is_of_this_cluster && self.has_newer(profile, part.entry) {
            return Some(finding.remedy(
                "the node's is the newer one, so this folder may be out of date: check the one that was last rolled out",
            ));
        }
        Some(finding)
    }

    /// Whether its certificate was issued after the profile's.
    pub(crate) fn has_newer(&self, profile: &Profile, entry: Entry) -> bool {
        let pair = self.chain(entry).first().zip(profile.certificate(entry));
        // Our certificates start a little before they are issued, and aks-engine's do not.
        pair.is_some_and(|(held, own)| held.not_before().duration_since(own.not_before()) > BACKDATE)
    }
}
