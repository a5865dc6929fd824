//! Reading the values behind a definition's references.

use std::sync::Arc;

use jiff::Timestamp;

use super::Definition;
use crate::apimodel::{ApiModel, Other, OtherKind, Value};
use crate::azure::Vaults;
use crate::azure::{Failure, Pending};
use crate::formats::reference::SecretId;
use crate::profile::{Content, Part, Place, Slot};
use crate::{Secret, limits, text};

/// Signs in to the vaults for an apimodel. It is called only if there is something to read.
pub type VaultSource<'a> = &'a dyn Fn(&ApiModel) -> Result<Arc<Vaults>, Failure>;

/// The part of a definition that a piece of work depends on. Nothing else is read from a vault.
#[derive(Clone, Debug)]
pub struct Needs {
    pub(crate) places: Vec<Place>,
    pub(crate) others: Others,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Others {
    None,
    ServicePrincipal,
    All,
}

impl Needs {
    /// The profile and every other secret.
    pub fn everything() -> Self {
        Self { others: Others::All, ..Self::profile() }
    }

    /// Every certificate and key.
    pub fn profile() -> Self {
        Self::places(Place::all(limits::PEERS))
    }

    /// The certificates, and no key.
    pub fn certificates() -> Self {
        Self::places(Place::all(limits::PEERS).filter(|place| place.part == Part::Certificate))
    }

    pub(crate) fn places(places: impl IntoIterator<Item = Place>) -> Self {
        Self { places: places.into_iter().collect(), others: Others::None }
    }

    pub(crate) fn has_other(&self, other: &Other) -> bool {
        self.others == Others::All
            || self.others == Others::ServicePrincipal && other.kind == OtherKind::ServicePrincipal
    }
}

impl Definition {
    /// Reads the references that `needs` names, all at once. A failure stays with its field, for the check to report.
    pub fn resolve(&mut self, needs: &Needs, vaults: VaultSource<'_>, at: Timestamp) {
        let untried = |pending: &Pending| pending.failure.is_none().then(|| pending.secret.clone());
        let places = self.profile.slots().filter(|(place, _)| needs.places.contains(place));
        let places: Vec<(Place, SecretId)> = places
            .filter_map(|(place, slot)| {
                if let Content::Pending(pending) = &slot.content { Some((place, untried(pending)?)) } else { None }
            })
            .collect();
        let others = self.others.iter_mut().filter(|other| needs.has_other(other));
        let others: Vec<(SecretId, &mut Other)> = others
            .filter_map(|other| {
                if let Value::Pending(pending) = &other.value { Some((untried(pending)?, other)) } else { None }
            })
            .collect();
        let secrets: Vec<&SecretId> =
            places.iter().map(|(_, secret)| secret).chain(others.iter().map(|(secret, _)| secret)).collect();
        if secrets.is_empty() {
            return;
        }
        let vaults = vaults(&self.model);
        let results = vaults
            .as_ref()
            .map_or_else(|failure| vec![Err(failure.clone()); secrets.len()], |vaults| vaults.get_all(&secrets));
        // Keys are written as PEM, and as base64 of that.
        let announce = |pem: &Secret| vaults.iter().for_each(|vaults| vaults.derived(&text::to_base64(pem.expose())));
        let mut values = results.into_iter().map(|result| result?.value_at(at));
        for ((place, secret), value) in places.into_iter().zip(values.by_ref()) {
            let slot = self.profile.slot(place);
            let slot = match value {
                Ok(value) => slot.with_stored(&value, place),
                Err(failure) => {
                    Slot { content: Content::Pending(Pending { secret, failure: Some(failure) }), ..slot.clone() }
                }
            };
            self.profile.set(place, slot);
            let converted = self
                .profile
                .material(place)
                .filter(|material| material.key.is_some() && material.undeliverable.is_some());
            converted.into_iter().for_each(|material| announce(&material.text));
        }
        for ((secret, other), value) in others.into_iter().zip(values) {
            other.value =
                value.map_or_else(|failure| Value::Pending(Pending { secret, failure: Some(failure) }), Value::Known);
            if let (OtherKind::InstalledCertificate, Value::Known(value)) = (&other.kind, &other.value) {
                super::installed_certificate(value)
                    .ok()
                    .and_then(|(_, key)| key?.to_pem().ok())
                    .iter()
                    .for_each(announce);
            }
        }
    }
}
