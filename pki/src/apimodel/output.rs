//! The files that aks-engine itself would make of a profile.

use super::{Cluster, administrator, ca, table};
use crate::definition::{Entry, EntryPart};
use crate::formats::document::Node;
use crate::formats::kubeconfig::{Key, NewKubeconfig};
use crate::{Result, Secret};

impl Cluster {
    /// What the administrator's kubeconfig is made of.
    pub fn kubeconfig_parts() -> [EntryPart; 3] {
        [ca().certificate(), administrator().certificate(), administrator().key()]
    }

    /// That kubeconfig, with the names that aks-engine gives it. Nothing is checked.
    pub fn kubeconfig(&self, server: &str) -> Result<Secret> {
        let [ca, certificate, key] = Self::kubeconfig_parts().map(|part| self.definition.profile.content(part));
        let (ca, certificate, key) = (ca?, certificate?, key?);
        let (ca, certificate, key) = (ca.expose(), certificate.expose(), Key::Inline(key.expose()));
        let cluster = self.addresses.dns_prefix();
        NewKubeconfig { cluster, server, user: &format!("{cluster}-admin"), ca, certificate, key }.to_json()
    }

    /// The bare `certificateProfile`, with values in place of references.
    pub(crate) fn certificate_profile(&self) -> Result<Secret> {
        let mut profile = Node::map([]);
        for part in self.definition.entries().flat_map(Entry::parts) {
            table::set_part(&mut profile, part, self.definition.profile.content(part)?.expose().into());
        }
        profile.to_json()
    }
}
