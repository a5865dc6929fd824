//! An apimodel together with what was read from it and from its vaults.

mod installed;
mod resolve;

pub(crate) use installed::installed_certificate;
pub(crate) use resolve::Others;
pub use resolve::{Needs, VaultSource};

use crate::Result;
use crate::apimodel::{ApiModel, Other, Value};
use crate::cluster::Cluster;
use crate::profile::{Content, Material, Place, Profile, Role, Slot};

/// A cluster as its apimodel defines it. Changes to the profile go into the apimodel too.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) model: ApiModel,
    pub(crate) cluster: Cluster,
    pub(crate) profile: Profile,
    pub(crate) others: Vec<Other>,
}

impl Definition {
    /// Reads the cluster, the profile and the other secrets. References stay unread.
    pub fn new(model: ApiModel) -> Result<Self> {
        let profile = model.profile()?;
        let cluster = model.cluster(profile.has_leaves())?;
        Ok(Self { others: model.other_secrets()?, model, cluster, profile })
    }

    /// The apimodel, with every change made so far.
    pub fn model(&self) -> &ApiModel {
        &self.model
    }

    /// The cluster's names and addresses.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The certificates and keys.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The roles that this cluster needs.
    pub fn roles(&self) -> impl Iterator<Item = Role> + use<> {
        Role::all(self.cluster.master_count())
    }

    /// Those roles, but for the CA.
    pub fn leaves(&self) -> impl Iterator<Item = Role> + use<> {
        self.roles().filter(|role| *role != Role::Ca)
    }

    /// Whether any certificate or key lives in a vault.
    pub fn has_references(&self) -> bool {
        self.profile.slots().any(|(_, slot)| slot.reference.is_some())
    }

    /// Replaces each reference that has been read by its value.
    pub(crate) fn inline_references(&mut self) {
        let read = self.profile.slots().filter_map(|(place, slot)| match (&slot.reference, &slot.content) {
            (Some(_), Content::Material(material)) => {
                Some((place, Material { undeliverable: None, ..material.clone() }))
            }
            _ => None,
        });
        for (place, material) in read.collect::<Vec<_>>() {
            self.store(place, material.into());
        }
        for other in &mut self.others {
            if let (Some(_), Value::Known(value)) = (&other.reference, &other.value) {
                self.model.set_other_value(&other.kind, value);
                other.reference = None;
            }
        }
    }

    pub(crate) fn has_leaves(&self) -> bool {
        self.profile.has_leaves()
    }

    /// Fills a place with a reference or with material.
    pub(crate) fn store(&mut self, place: Place, slot: Slot) {
        match (&slot.reference, &slot.content) {
            (Some(reference), _) => self.model.set_place(place, reference.to_string().as_str().into()),
            (None, Content::Material(material)) => self.model.set_place(place, material.text.clone()),
            _ => {}
        }
        self.profile.set(place, slot);
    }

    pub(crate) fn drop_spare_peers(&mut self) {
        self.model.keep_peers(self.cluster.master_count());
        self.profile.keep_peers(self.cluster.master_count());
    }
}
