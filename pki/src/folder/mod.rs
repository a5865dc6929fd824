//! A cluster's folder: the names of its files, and what they hold.

mod drift;
mod supersede;
mod update;

use std::collections::BTreeMap;

use crate::apimodel::ApiModel;
use crate::cluster::region;
use crate::definition::Definition;
use crate::profile::{Part, Place, Profile};
use crate::{Result, SecretBytes};

/// The single source of truth in a cluster's folder.
pub const APIMODEL: &str = "apimodel.json";
/// The subfolder of kubeconfigs.
pub const KUBECONFIGS: &str = "kubeconfig";
const REDACTED: &str = "apimodel.redacted.json";
const PARAMETERS: &str = "azuredeploy.parameters.json";
const GITIGNORE: &str = ".gitignore";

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
    [APIMODEL, REDACTED, PARAMETERS, GITIGNORE].contains(&name) || region_of(name).is_some() || place_of(name).is_some()
}

/// Whether that path holds a key. An apimodel of references does not.
pub fn is_secret_file(name: &str, definition: &Definition) -> bool {
    let has_inline_key = || {
        definition
            .profile
            .slots()
            .any(|(place, slot)| place.part == Part::Key && slot.reference.is_none() && !slot.is_empty())
    };
    region_of(name).is_some() || name.ends_with(".key") || [APIMODEL, PARAMETERS].contains(&name) && has_inline_key()
}

/// The place that a file holds, if its name is a role's in any letter case.
pub fn place_like(name: &str) -> Option<Place> {
    Place::all(Place::MOST_MASTERS).find(|place| place.file_name().eq_ignore_ascii_case(name))
}

/// The place that a file of this name holds.
pub fn place_of(name: &str) -> Option<Place> {
    static PLACES: std::sync::LazyLock<BTreeMap<String, Place>> =
        std::sync::LazyLock::new(|| Place::all(Place::MOST_MASTERS).map(|place| (place.file_name(), place)).collect());
    PLACES.get(name).copied()
}

fn region_of(name: &str) -> Option<&str> {
    name.strip_prefix("kubeconfig/kubeconfig.")?.strip_suffix(".json")
}

/// The region of an administrator's kubeconfig. Any other file in that subfolder is the user's own.
fn admin_region<'a>(name: &'a str, definition: &Definition) -> Option<&'a str> {
    region_of(name)
        .filter(|named| definition.cluster.regions().contains(named) || region::all().any(|known| known == *named))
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
    pub(crate) fn loose_profile(&self) -> Profile {
        Profile::from_files(|name| self.get(name))
    }
}
