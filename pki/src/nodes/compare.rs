//! Comparing the files that a node holds with its cluster's profile.

use super::{HeldFile, HeldKey, NodeState};
use crate::Remedy;
use crate::apimodel::{TABLE, ca};
use crate::check::{Finding, Problem};
use crate::definition::{Definition, Entry, EntryPart, Holders, Machine, Profile, Table};

/// The files in a copy of a node's folder that are not those of `cluster`. A copy need not be complete.
pub fn compare_copy(copy: &Definition, cluster: &Definition) -> Vec<Finding> {
    let (node, profile) = (NodeState::of_copy(copy.profile()), cluster.profile());
    let held = TABLE.stored_entries(Table::MOST_MASTERS).flat_map(Entry::parts);
    let readable = held.filter(|part| copy.profile().pem(*part).is_some());
    readable.filter_map(|part| node.difference(profile, part)).map(Finding::in_own_file).collect()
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

    fn difference(&self, profile: &Profile, part: EntryPart) -> Option<Finding> {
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
            _ if self.holds(profile, part) => return None,
            _ if file.certificates.is_empty() && file.key.is_none() => {
                Problem::StaleFile { found: "something that cannot be read" }
            }
            (false, _) if file.has_private_key => Problem::StaleFile { found: "a private key among the certificates" },
            (false, true) => Problem::StaleFile { found: "another certificate of this cluster" },
            (true, true) => Problem::StaleFile { found: "another key" },
            (false, false) => Problem::ForeignFile { found: "a certificate with another key, from another CA" },
            (true, false) => Problem::ForeignFile { found: "the key of such a certificate" },
        };
        Some(Finding::from(problem).at(part))
    }

    fn of_copy(copy: &Profile) -> Self {
        let file = |part: EntryPart| match part.is_key() {
            true => HeldFile {
                key: copy.key(part.entry).map(|key| HeldKey::Public(key.public_key().clone())),
                ..HeldFile::default()
            },
            false => HeldFile { certificates: copy.chain(part.entry).to_vec(), ..HeldFile::default() },
        };
        let parts =
            copy.values().map(|value| value.part()).filter(|part| part.distribution().holders != Holders::NoNode);
        Self { files: parts.map(|part| (part.file_name(), file(part))).collect(), ..Self::default() }
    }
}
