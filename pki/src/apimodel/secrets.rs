//! The secrets outside the certificate profile, and their references.

mod fetch_only;
mod path;

pub(crate) use path::FieldPath;

use super::ApiModel;
use super::placement::Placement;
use crate::azure::Pending;
use crate::formats::document::{Field, Node};
use crate::formats::reference::{Reference, SecretId};
use crate::{Error, Result, Secret};

pub(super) const ENCRYPTION_KEY: &str = "orchestratorProfile.kubernetesConfig.etcdEncryptionKey";
pub(super) const REALM_PASSWORD: &str = "linuxProfile.customSearchDomain.realmPassword";

#[derive(Clone, Debug)]
pub(crate) struct SecretField {
    pub(crate) kind: SecretKind,
    pub(crate) field: String,
    /// Set when the value is to be read from a vault.
    pub(crate) reference: Option<Reference>,
    pub(crate) state: SecretState,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SecretKind {
    ServicePrincipal,
    WindowsPassword,
    Extension {
        index: usize,
        name: String,
    },
    /// An entry of `vaultCertificates`, which Azure installs on the machines.
    InstalledCertificate,
    /// A field in which aks-engine takes no reference.
    FetchOnly(FieldPath),
}

#[derive(Clone, Debug)]
pub(crate) enum SecretState {
    Known(Secret),
    Pending(Pending),
    Malformed(Error),
    /// Given both inline and by reference.
    Ambiguous,
}

impl SecretState {
    pub(crate) fn pending(&self) -> Option<&Pending> {
        if let Self::Pending(pending) = self { Some(pending) } else { None }
    }
}

impl SecretKind {
    /// Its name in a vault, after the cluster's prefix. `None` for what only ever lives in one.
    pub(crate) fn secret_name(&self, model: &ApiModel) -> Option<String> {
        match self {
            Self::ServicePrincipal => Some("servicePrincipalClientSecret".to_owned()),
            Self::WindowsPassword => Some("windowsAdminPassword".to_owned()),
            Self::Extension { index, .. } => Some(format!("extensionParameters{index}")),
            Self::InstalledCertificate => None,
            Self::FetchOnly(path) => Some(path.secret_name(model.properties())),
        }
    }

    /// Whether it is the field at this dotted path, in which aks-engine takes no reference.
    pub(crate) fn is_at(&self, field: &str) -> bool {
        matches!(self, Self::FetchOnly(path) if path.is(field))
    }

    /// The keys of the inline value and of the reference object.
    fn keys(&self) -> (&'static str, &'static str) {
        match self {
            Self::ServicePrincipal => ("secret", "keyvaultSecretRef"),
            _ => ("extensionParameters", "parametersKeyvaultSecretRef"),
        }
    }
}

impl SecretField {
    fn new(kind: SecretKind, field: &Field<'_>, state: SecretState) -> Self {
        Self { kind, field: field.path.clone(), reference: None, state }
    }

    fn referring(kind: SecretKind, field: &Field<'_>, reference: Result<Reference>) -> Self {
        let value = reference
            .as_ref()
            .map_or_else(|error| SecretState::Malformed(error.clone()), |to| SecretState::Pending((&to.secret).into()));
        Self { reference: reference.ok(), ..Self::new(kind, field, value) }
    }

    /// Reads an object that has its secret either inline or as `{vaultID, secretName, version}`.
    fn in_object(kind: SecretKind, object: &Field<'_>) -> Result<Option<Self>> {
        let (inline, by_reference) = (object.key(kind.keys().0)?, object.key(kind.keys().1)?);
        Ok(match (inline.text()?, by_reference.node) {
            (None, None) => None,
            (Some(_), Some(_)) => Some(Self::new(kind, &inline, SecretState::Ambiguous)),
            // An extension may well be given a vault's URL.
            (Some(text), None)
                if Reference::in_field(text)
                    .is_some_and(|reference| reference.is_ok() || kind == SecretKind::ServicePrincipal) =>
            {
                let error =
                    Error::new(format!("aks-engine takes a reference only as the object {}", by_reference.path));
                Some(Self::new(kind, &inline, SecretState::Malformed(error)))
            }
            (Some(text), None) => Some(Self::new(kind, &inline, SecretState::Known(text.into()))),
            (None, Some(_)) => Some(Self::referring(kind, &by_reference, reference_in(&by_reference)?)),
        })
    }
}

/// Reads `{vaultID, secretName, version}`. The outer error is for other types, and the inner one for other values.
fn reference_in(object: &Field<'_>) -> Result<Result<Reference>> {
    let text = |key| object.key(key)?.text();
    let (vault, name, version) = (text("vaultID")?, text("secretName")?, text("version")?);
    Ok(vault.unwrap_or_default().parse().and_then(|vault| Reference::new(vault, name.unwrap_or_default(), version)))
}

pub(super) fn object_for(reference: &Reference) -> Node {
    let mut object = Node::map([
        ("vaultID", reference.vault.to_string().as_str().into()),
        ("secretName", reference.secret.name.as_str().into()),
    ]);
    if let Some(version) = &reference.secret.version {
        *object.entry("version") = version.as_str().into();
    }
    object
}

impl ApiModel {
    pub(crate) fn secret_fields(&self) -> Result<Vec<SecretField>> {
        let mut all = Vec::from_iter(SecretField::in_object(
            SecretKind::ServicePrincipal,
            &self.field("servicePrincipalProfile")?,
        )?);
        let password = self.field("windowsProfile.adminPassword")?;
        all.extend(password.text()?.map(|text| match Reference::in_field(text) {
            Some(reference) => SecretField::referring(SecretKind::WindowsPassword, &password, reference),
            None => SecretField::new(SecretKind::WindowsPassword, &password, SecretState::Known(text.into())),
        }));
        for (index, extension) in self.field("extensionProfiles")?.items()?.iter().enumerate() {
            let name = extension.key("name")?.text()?.unwrap_or_default().to_owned();
            all.extend(SecretField::in_object(SecretKind::Extension { index, name }, extension)?);
        }
        for group in
            [self.field("linuxProfile.secrets")?.items()?, self.field("windowsProfile.secrets")?.items()?].concat()
        {
            for certificate in group.key("vaultCertificates")?.items()? {
                let url = certificate.key("certificateUrl")?;
                let secret = SecretId::from_url(url.text()?.unwrap_or_default());
                let value = secret.map_or_else(SecretState::Malformed, |secret| SecretState::Pending((&secret).into()));
                all.push(SecretField::new(SecretKind::InstalledCertificate, &url, value));
            }
        }
        all.extend(self.fetch_only_references());
        Ok(all)
    }

    /// Puts the value where the reference was.
    pub(crate) fn set_secret_value(&mut self, kind: &SecretKind, value: &Secret) {
        let (inline, by_reference) = kind.keys();
        match (kind, self.holder(kind)) {
            (SecretKind::WindowsPassword | SecretKind::FetchOnly(_), Some(field)) => *field = value.clone().into(),
            (_, Some(object)) => object.replace(by_reference, inline, value.clone().into()),
            (_, None) => {}
        }
    }

    /// Puts the reference where the value was.
    pub(crate) fn set_secret_reference(&mut self, kind: &SecretKind, reference: &Reference) {
        let (inline, by_reference) = kind.keys();
        let object = object_for(reference);
        match (kind, self.holder(kind)) {
            (SecretKind::WindowsPassword, Some(field)) => *field = reference.to_string().as_str().into(),
            (SecretKind::FetchOnly(_), Some(field)) => *field = object,
            (_, Some(holder)) => holder.replace(inline, by_reference, object),
            (_, None) => {}
        }
    }

    fn holder(&mut self, kind: &SecretKind) -> Option<&mut Node> {
        match kind {
            SecretKind::ServicePrincipal => Some(self.entry("servicePrincipalProfile")),
            SecretKind::WindowsPassword => Some(self.entry("windowsProfile.adminPassword")),
            SecretKind::Extension { index, .. } => self.entry("extensionProfiles").items().get_mut(*index),
            SecretKind::InstalledCertificate => None,
            SecretKind::FetchOnly(path) => path.find(self.0.entry("properties")),
        }
    }

    /// The key that encrypts Secrets in etcd.
    pub(crate) fn etcd_encryption_key(&self) -> Result<Field<'_>> {
        self.field(ENCRYPTION_KEY)
    }

    pub(crate) fn set_etcd_encryption_key(&mut self, key: impl Into<Node>) {
        *self.entry(ENCRYPTION_KEY) = key.into();
    }

    /// The field's name, if this apimodel has that key and `successor` is not known to. Data in etcd would become
    /// unreadable. Where one of the two refers to a vault, compare them [with their values](super::Cluster::with_values).
    pub(crate) fn encryption_key_lost_in(&self, successor: &Self) -> Option<String> {
        let (old, new) = (self.etcd_encryption_key().ok()?, successor.etcd_encryption_key().ok());
        let is_kept = if old.is_in_vault() {
            let secret = |field: &Field<'_>| Some(reference_in(field).ok()?.ok()?.secret);
            new.is_some_and(|new| secret(&new) == secret(&old))
        } else {
            new.and_then(|new| new.text().ok()?) == Some(old.text().ok()??)
        };
        (!is_kept).then_some(old.path)
    }

    /// Unless told otherwise, aks-engine gives a new availability set in Microsoft's clouds a managed identity.
    pub(crate) fn uses_service_principal(&self) -> Result<bool> {
        let by_default = !self.has_custom_cloud() && matches!(self.placement()?, Placement::AvailabilitySet);
        Ok(!self.field("orchestratorProfile.kubernetesConfig.useManagedIdentity")?.flag()?.unwrap_or(by_default))
    }

    pub(crate) fn has_windows_pool(&self) -> Result<bool> {
        let pools = self.field("agentPoolProfiles")?.items()?;
        pools.iter().try_fold(false, |found, pool| Ok(found || pool.key("osType")?.text()? == Some("Windows")))
    }
}
