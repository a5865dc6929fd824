//! kubeadm's layout: a copy of `/etc/kubernetes` or of its `pki` folder, or the Secrets in which Cluster API keeps the
//! same CAs.

mod agreement;
mod check;
pub(crate) mod cluster_api;
mod files;
mod flags;
mod kubeconfig;
mod names;
mod remedies;
mod renew;
mod settings;
mod table;

use std::collections::BTreeMap;

pub use agreement::{SharedKeys, disagreements};
pub use files::{Extent, Files};
pub use renew::{Given, Renewed, copy_of};
pub use settings::is_configuration;
pub use table::TABLE;

use crate::check::Finding;
use crate::definition::{Definition, Entry, EntryPart};
use kubeconfig::Kubeconfig;
use settings::Settings;

/// The certificates, keys and kubeconfigs of one node, or those that Cluster API has for one cluster.
#[derive(Debug)]
pub struct Tree {
    definition: Definition,
    home: Home,
    kubeconfigs: BTreeMap<Entry, Kubeconfig>,
    settings: Settings,
    /// What was noticed while reading, and is about no certificate or key.
    noticed: Vec<Finding>,
    /// The entries whose Secrets are in other files. They serve as evidence here, and are reported there.
    borrowed: Vec<Entry>,
}

#[derive(Debug)]
enum Home {
    Folder(Extent),
    /// The Secrets whose names begin with this `NAMESPACE/CLUSTER`.
    Secrets(String),
}

impl Tree {
    /// What it has, and what it needs.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The file within the folder, or the Secret and its key.
    fn place(&self, part: EntryPart) -> String {
        match &self.home {
            Home::Folder(extent) => extent.path(part),
            Home::Secrets(cluster) => cluster_api::place(cluster, part),
        }
    }
}
