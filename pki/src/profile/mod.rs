//! A cluster's certificate profile: the roles, and what fills the two places of each.

mod node;
mod role;
mod slot;

use std::collections::BTreeMap;

pub use node::Machine;
pub(crate) use role::ADMIN_GROUP;
pub use role::{Part, Place, Role, Selector};
pub(crate) use slot::{Content, Flaw, Material, Slot, is_placeholder};

use crate::x509::{Authority, Certificate, PrivateKey};

/// The certificates and keys of one cluster, as far as they are there.
#[derive(Clone, Debug, Default)]
pub struct Profile(BTreeMap<Place, Slot>);

impl Profile {
    /// Reads the files of a cluster's folder or a node's certificate folder. `read` gives a file's content by name.
    pub fn from_files<'a>(read: impl Fn(&str) -> Option<&'a [u8]>) -> Self {
        let slot = |place: Place| Some((place, Slot::from_file(read(&place.file_name())?, place)));
        Self(Place::all(Place::MOST_MASTERS).filter_map(slot).filter(|(_, slot)| !slot.is_empty()).collect())
    }

    /// The certificate of a role, followed by any intermediates.
    pub fn chain(&self, role: Role) -> &[Certificate] {
        self.material(role.certificate()).map_or(&[], |material| &material.certificates)
    }

    /// The certificate of a role.
    pub fn certificate(&self, role: Role) -> Option<&Certificate> {
        self.chain(role).first()
    }

    pub(crate) fn key(&self, role: Role) -> Option<&PrivateKey> {
        self.material(role.key())?.key.as_ref()
    }

    /// The CA, if both its halves are at hand.
    pub fn authority(&self) -> Option<Authority> {
        Some(Authority { certificate: self.certificate(Role::Ca)?.clone(), key: self.key(Role::Ca)?.clone() })
    }

    /// In the second stage of a rotation, the CA as its predecessor signed it. Nodes of the first stage need it.
    pub(crate) fn bridge(&self) -> Option<&Certificate> {
        let ca = self.certificate(Role::Ca)?;
        let mut issuers = self.roles().into_iter().flat_map(|role| self.chain(role).iter().skip(1));
        issuers.find(|issuer| issuer.public_key() == ca.public_key() && issuer.issuer() != ca.issuer())
    }

    pub(crate) fn slot(&self, place: Place) -> &Slot {
        static EMPTY: Slot = Slot { reference: None, content: Content::Empty };
        self.0.get(&place).unwrap_or(&EMPTY)
    }

    pub(crate) fn material(&self, place: Place) -> Option<&Material> {
        if let Content::Material(material) = &self.slot(place).content { Some(material) } else { None }
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = (Place, &Slot)> {
        self.0.iter().map(|(place, slot)| (*place, slot))
    }

    /// The roles with anything in either place.
    pub(crate) fn roles(&self) -> Vec<Role> {
        let mut roles: Vec<Role> =
            self.slots().filter(|(_, slot)| !slot.is_empty()).map(|(place, _)| place.role).collect();
        roles.dedup();
        roles
    }

    /// The length of the list of peer certificates or keys, empty entries included.
    pub(crate) fn peer_count(&self, part: Part) -> usize {
        self.0
            .keys()
            .filter(|place| place.part == part)
            .filter_map(|place| place.role.peer_index())
            .max()
            .map_or(0, |last| last + 1)
    }

    pub(crate) fn set(&mut self, place: Place, slot: Slot) {
        self.0.insert(place, slot);
    }

    pub(crate) fn keep_peers(&mut self, count: usize) {
        self.0.retain(|place, _| place.role.peer_index().is_none_or(|index| index < count));
    }
}
