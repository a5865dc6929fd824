//! The certificates and keys in an ARM parameters file.

use crate::formats::document::{Field, Node, parse_json};
use crate::formats::reference::Reference;
use crate::profile::{Place, Profile, Slot};
use crate::{Result, Secret, text};

/// aks-engine writes the bare parameters when told `--no-pretty-print`.
fn parameters_of(document: &Node) -> &Node {
    document.get("parameters").unwrap_or(document)
}

pub(crate) fn read_profile(bytes: &[u8]) -> Result<Profile> {
    let document = parse_json(text::decode(bytes)?.expose())?;
    let parameters = Field::root(parameters_of(&document));
    let mut profile = Profile::default();
    for place in Place::all(Place::MOST_MASTERS) {
        let parameter = parameters.key(&place.parameter())?;
        let reference = parameter.key("reference")?;
        if let Some(bytes) = super::decoded(&parameter.key("value")?)? {
            profile.set(place, Slot::from_file(bytes.expose(), place));
        } else if let Some(vault) = reference.at("keyVault.id")?.text()? {
            let (name, version) = (reference.key("secretName")?.text()?, reference.key("secretVersion")?.text()?);
            let parsed = vault.parse().and_then(|vault| Reference::new(vault, name.unwrap_or_default(), version));
            profile.set(place, parsed.map_err(|error| error.within(&reference.path))?.into());
        }
    }
    Ok(profile)
}

pub(crate) fn read_encryption_key(bytes: &[u8]) -> Result<Option<Secret>> {
    let document = parse_json(text::decode(bytes)?.expose())?;
    Ok(Field::root(parameters_of(&document)).at("etcdEncryptionKey.value")?.text()?.map(Secret::from))
}
