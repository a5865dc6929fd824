//! A cluster's certificate profile: the roles, and what fills the two places of each.

mod node;
mod role;
mod slot;

use std::collections::BTreeMap;

pub use node::Machine;
pub(crate) use role::ADMIN_GROUP;
pub use role::{Part, Place, Role, Selector};
pub(crate) use slot::{Content, Flaw, Material, Slot};

use crate::x509::{Authority, Certificate, PrivateKey};
use crate::{Error, Result, SecretBytes};

/// The certificates and keys of one cluster, as far as they are there.
#[derive(Clone, Debug, Default)]
pub struct Profile(BTreeMap<Place, Slot>);

impl Profile {
    /// Reads a node's files as the node itself does. `read` gives a file's content by name, if it exists.
    pub fn on_node(read: impl Fn(&str) -> Option<Result<SecretBytes>>) -> Self {
        let slot = |place: Place| {
            Some((
                place,
                read(&place.file_name())?.and_then(|bytes| Material::exact(bytes.expose(), place.part)).into(),
            ))
        };
        Self(Place::all(Place::MOST_MASTERS).filter_map(slot).collect())
    }

    /// Reads the files of a folder in any form. `read` gives a file's content by name.
    pub(crate) fn from_files<'a>(read: impl Fn(&str) -> Option<&'a [u8]>) -> Self {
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

    /// Every certificate in it.
    pub fn certificates(&self) -> Vec<Certificate> {
        self.roles().into_iter().flat_map(|role| self.chain(role)).cloned().collect()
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

    /// In the first stage of a rotation, the CA here is the old one, and what it signed would fail at the next stage.
    pub(crate) fn refuse_first_stage(&self) -> Result<()> {
        let is_other_ca = |issuer: &Certificate| {
            self.certificate(Role::Ca)
                .is_some_and(|ca| issuer.public_key() != ca.public_key() && issuer.is_issued_by(ca))
        };
        if self.chain(Role::ApiServer).get(1).is_some_and(is_other_ca) {
            return Err(Error::new("the certificates are signed by another CA below caCertificate, as in stage 1 of a rotation")
                .hint("use the folder of stage 2 or 3; if this is no rotation, remove that intermediate from apiServerCertificate"));
        }
        Ok(())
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

    pub(crate) fn has_leaves(&self) -> bool {
        self.roles().iter().any(|role| *role != Role::Ca)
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
