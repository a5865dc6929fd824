//! Reading and writing secrets.

use std::collections::HashMap;

use azure_security_keyvault_secrets::models::{
    self, SecretAttributes, SetSecretParameters, UpdateSecretPropertiesParameters,
};
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use time::OffsetDateTime;

use super::refusal::Operation;
use super::vault::Dates;
use super::{Failure, VaultFault, Vaults};
use crate::formats::reference::SecretId;
use crate::{Error, Secret};

/// The longest value that a vault stores.
pub(crate) const VALUE_CHARACTERS: usize = 25_600;
/// Enough for all the secrets of a five-master cluster at once.
pub(super) const CONCURRENT_REQUESTS: usize = 32;
/// Policies demand one. It is not `application/x-pem-file`, which would promise PEM where there is base64 of it.
const CONTENT_TYPE: &str = "text/plain";
/// An expiry this close to the wanted one is left, so that a repeated run writes nothing.
const EXPIRY_LEEWAY: SignedDuration = SignedDuration::from_hours(1);

/// One version of a secret.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) value: Secret,
    pub(crate) version: Option<String>,
    pub(crate) has_content_type: bool,
    dates: Dates,
}

/// What a secret gets beside its value and a content type.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WantedAttributes {
    pub(crate) expires: Option<Timestamp>,
}

/// One write to a secret.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change<'a> {
    /// A new version.
    Value(&'a Secret),
    /// Only the attributes of the version that is named.
    Attributes { has_content_type: bool },
}

impl Vaults {
    /// The value of one secret, which must be within its dates at `at`.
    pub fn value(&self, secret: &SecretId, at: Timestamp) -> Result<Secret, Failure> {
        self.get_one(secret)?.value_at(at)
    }

    pub(crate) fn get_one(&self, secret: &SecretId) -> Result<Stored, Failure> {
        self.run(self.get(secret))
    }

    /// One result for each of `secrets`. Each distinct secret is requested once.
    pub(crate) fn get_all(&self, secrets: &[&SecretId]) -> Vec<Result<Stored, Failure>> {
        let identity = |secret: &SecretId| format!("{secret} {:?}", secret.suffix).to_ascii_lowercase();
        let distinct: HashMap<String, &SecretId> = secrets.iter().map(|secret| (identity(secret), *secret)).collect();
        let results = self.run_all(distinct.values().map(|secret| self.get(secret)).collect());
        let results: HashMap<&String, Result<Stored, Failure>> = distinct.keys().zip(results).collect();
        secrets.iter().map(|secret| results[&identity(secret)].clone()).collect()
    }

    /// Announces another form of a fetched value, such as the PEM that came out of a PFX.
    pub fn derived(&self, value: &Secret) {
        self.observer.fetched(value);
    }

    /// Makes each change, and gives the version that it was made in.
    pub(crate) fn change_all(
        &self,
        changes: &[(&SecretId, Change<'_>)],
        attributes: WantedAttributes,
    ) -> Vec<Result<Option<String>, Failure>> {
        self.run_all(changes.iter().map(|(secret, change)| self.change(secret, *change, attributes)).collect())
    }

    fn run_all<T: Send>(&self, requests: Vec<impl Future<Output = T> + Send>) -> Vec<T> {
        self.run(stream::iter(requests).buffered(CONCURRENT_REQUESTS).collect())
    }

    async fn get(&self, secret: &SecretId) -> Result<Stored, Failure> {
        let stored = Stored::new(self.request(Operation::GetSecret, secret, &secret.path(), None::<&()>).await?)?;
        self.observer.fetched(&stored.value);
        Ok(stored)
    }

    async fn change(
        &self,
        secret: &SecretId,
        change: Change<'_>,
        attributes: WantedAttributes,
    ) -> Result<Option<String>, Failure> {
        let expires = attributes.expires.map(|moment| OffsetDateTime::from_unix_timestamp(moment.as_second()));
        let expires = expires.transpose().map_err(|_| Error::new("the expiry date is out of range"))?;
        let secret_attributes = expires.map(|_| SecretAttributes { expires, ..SecretAttributes::default() });
        let (path, content_type) = (secret.path(), Some(CONTENT_TYPE.to_owned()));
        let reply: models::Secret = match change {
            Change::Value(value) => {
                let value = Some(value.expose().clone());
                let body = SetSecretParameters { value, content_type, secret_attributes, ..Default::default() };
                self.request(Operation::SetSecret, secret, &path, Some(&body)).await?
            }
            Change::Attributes { has_content_type } => {
                let content_type = content_type.filter(|_| !has_content_type);
                let body = UpdateSecretPropertiesParameters { content_type, secret_attributes, ..Default::default() };
                self.request(Operation::UpdateSecret, secret, &path, Some(&body)).await?
            }
        };
        reply.value.map(Secret::new).iter().for_each(|echo| self.observer.fetched(echo));
        Ok(version_in(reply.id))
    }
}

fn version_in(url: Option<String>) -> Option<String> {
    SecretId::from_url(&url?).ok()?.version
}

impl Stored {
    fn new(secret: models::Secret) -> Result<Self, Failure> {
        let value = Secret::new(secret.value.ok_or_else(|| Error::new("the vault's reply is not a secret"))?);
        let attributes = secret.attributes.unwrap_or_default();
        if attributes.enabled == Some(false) {
            return Err(Operation::GetSecret.disabled());
        }
        Ok(Self {
            value,
            version: version_in(secret.id),
            has_content_type: secret.content_type.is_some_and(|name| !name.is_empty()),
            dates: Dates::new(attributes.not_before, attributes.expires),
        })
    }

    /// Whether writing it anew would leave its attributes as they are.
    pub(crate) fn has(&self, attributes: WantedAttributes) -> bool {
        let is_met = |wanted| self.dates.expires.is_some_and(|end| end.duration_since(wanted).abs() <= EXPIRY_LEEWAY);
        self.has_content_type && attributes.expires.is_none_or(is_met)
    }

    pub(crate) fn expires(&self) -> Option<Timestamp> {
        self.dates.expires
    }

    /// A vault hands out secrets outside their dates, so the check is ours to make.
    pub(crate) fn value_at(self, at: Timestamp) -> Result<Secret, Failure> {
        let hint = "store a new version, or change the dates with `az keyvault secret set-attributes`";
        self.dates.check(at).map_err(|error| Failure::new(VaultFault::OutsideDates, error.hint(hint)))?;
        Ok(self.value)
    }
}
