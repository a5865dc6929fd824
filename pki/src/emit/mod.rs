//! The formats that we write. Nothing here checks its input: the layers above do that first.

pub(crate) mod arm;
pub(crate) mod env;
pub(crate) mod kubeconfig;
pub(crate) mod secret;
pub(crate) mod trust;

pub use env::EnvStyle;
pub use secret::KubernetesName;
pub use trust::TrustForm;

use crate::definition::Definition;
use crate::profile::{Part, Place};
use crate::{Error, Result, Secret, SecretBytes};

/// Named bytes.
#[derive(Clone, Debug)]
pub struct File {
    /// The path within the output folder, with `/` between its parts.
    pub name: String,
    /// The content.
    pub content: SecretBytes,
    /// Whether the content must be kept from others.
    pub is_secret: bool,
}

impl File {
    pub(crate) fn secret(name: impl Into<String>, content: Secret) -> Self {
        Self { name: name.into(), content: content.into(), is_secret: true }
    }

    pub(crate) fn public(name: impl Into<String>, content: Secret) -> Self {
        Self { is_secret: false, ..Self::secret(name, content) }
    }

    pub(crate) fn of_place(definition: &Definition, place: Place) -> Result<Self> {
        Ok(Self {
            is_secret: place.part == Part::Key,
            ..Self::secret(place.file_name(), pem(definition, place)?.clone())
        })
    }
}

/// The PEM in a place. Only real material has any, so no reference or placeholder can be written as if it were the value.
pub(crate) fn pem(definition: &Definition, place: Place) -> Result<&Secret> {
    let material = definition.profile.material(place);
    material.map(|material| &material.text).ok_or_else(|| Error::new("its value is not at hand").within(place.field()))
}
