//! A cluster's folder: the names of its files, and what they hold.

mod drift;
mod supersede;
mod update;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{ApiModel, Cluster, table};
use crate::azure::region;
use crate::definition::{EntryPart, Machine, Profile, Table, Value};
use crate::{Result, SecretBytes};

/// The single source of truth in a cluster's folder.
pub const APIMODEL: &str = "apimodel.json";
/// The subfolder of kubeconfigs.
pub const KUBECONFIGS: &str = "kubeconfig";
/// The apimodel without its secrets.
pub const REDACTED: &str = "apimodel.redacted.json";
const PARAMETERS: &str = "azuredeploy.parameters.json";

/// The files of a cluster's folder, by their paths within it.
#[derive(Clone, Debug, Default)]
pub struct Folder(BTreeMap<String, SecretBytes>);

impl FromIterator<(String, SecretBytes)> for Folder {
    fn from_iter<I: IntoIterator<Item = (String, SecretBytes)>>(files: I) -> Self {
        Self(files.into_iter().collect())
    }
}

/// Whether a path within a cluster's folder is one that this module looks after.
pub fn is_own_file(name: &str) -> bool {
    [APIMODEL, REDACTED, PARAMETERS, ".gitignore"].contains(&name)
        || region_of(name).is_some()
        || part_in(name).is_some()
}

/// Whether the files beside an `apimodel.json` make its folder a cluster's.
pub fn is_beside_its_files(has_file: impl Fn(&str) -> bool) -> bool {
    has_file(&super::ca().certificate().file_name()) || has_file(REDACTED)
}

/// Whether that path holds a key. An apimodel of references does not.
pub fn is_secret_file(name: &str, cluster: &Cluster) -> bool {
    let has_inline_key =
        || cluster.definition.profile.values().any(|value| value.part().is_key() && value.reference.is_none());
    region_of(name).is_some() || name.ends_with(".key") || [APIMODEL, PARAMETERS].contains(&name) && has_inline_key()
}

/// Whether a file of this name must not be copied to that machine.
pub fn is_foreign_to(machine: Machine, name: &str) -> bool {
    name == APIMODEL || part_in(name).is_some_and(|part| !part.is_on(machine))
}

/// The certificate or key that a file of this name holds.
pub fn part_in(name: &str) -> Option<EntryPart> {
    part_like(name).filter(|part| part.file_name() == name)
}

/// The same, for the name in any letter case.
pub(super) fn part_like(name: &str) -> Option<EntryPart> {
    static PARTS: LazyLock<BTreeMap<String, EntryPart>> = LazyLock::new(|| {
        table::stored_parts(Table::MOST_MASTERS).map(|part| (part.file_name().to_lowercase(), part)).collect()
    });
    PARTS.get(&name.to_lowercase()).copied()
}

fn region_of(name: &str) -> Option<&str> {
    name.strip_prefix("kubeconfig/kubeconfig.")?.strip_suffix(".json")
}

/// The region of an administrator's kubeconfig. Any other file in that subfolder is the user's own.
fn admin_region<'a>(name: &'a str, cluster: &Cluster) -> Option<&'a str> {
    region_of(name)
        .filter(|named| cluster.addresses.regions().contains(named) || region::all().any(|known| known == *named))
}

impl Folder {
    fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|bytes| bytes.expose().as_slice())
    }

    /// Its apimodel, if it has one.
    pub fn apimodel(&self) -> Result<Option<ApiModel>> {
        self.get(APIMODEL).map(|bytes| ApiModel::parse(bytes).map_err(|error| error.within(APIMODEL))).transpose()
    }

    /// What its `.crt` and `.key` files hold.
    fn loose_profile(&self) -> Profile {
        self.0.iter().filter_map(|(name, bytes)| Some(Value::from_file(part_in(name)?, bytes.expose()))).collect()
    }

    /// The same, without the files of masters that the cluster no longer has. Those stay where they are.
    pub(super) fn files_of(&self, cluster: &Cluster) -> Profile {
        let mut files = self.loose_profile();
        files.keep_masters(cluster.definition.master_count());
        files
    }
}
