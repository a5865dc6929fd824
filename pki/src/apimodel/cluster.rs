//! A cluster as an apimodel defines it, with what has been read from its vaults.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::secrets::{ENCRYPTION_KEY, REALM_PASSWORD};
use super::{Addresses, ApiModel, SecretField, SecretKind, SecretState, TABLE, installed_certificate, settings};
use crate::azure::net::Endpoint;
use crate::azure::{Failure, Pending, Vaults};
use crate::check::{self, Checker, Criteria, Finding, Refusal, Report, refuse_faults};
use crate::definition::{Definition, Entry, Scope, Value};
use crate::formats::reference::SecretId;
use crate::plan::Completed;
use crate::plan::issue::{ClusterAccess, Signer};
use crate::{Result, Secret, text};

/// Signs in to the vaults for an apimodel. It is called only if there is something to read.
pub type VaultSource<'a> = &'a dyn Fn(&ApiModel) -> Result<Arc<Vaults>, Failure>;

/// A cluster in aks-engine's layout.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// Its settings. The profile in it is the one that was read, and `definition` has the current one.
    pub(crate) model: ApiModel,
    pub(crate) addresses: Addresses,
    pub(crate) definition: Definition,
    /// What vaults hold for the secrets outside the profile.
    fetched: HashMap<SecretId, Result<Secret, Pending>>,
    /// The secret that its vault lets expire first.
    first_vault_expiry: Option<(Timestamp, SecretId)>,
}

/// Which of the secrets outside the profile a piece of work depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs)]
pub enum OtherSecrets {
    None,
    /// The service principal's secret, and with it the other password for signing in: the search domain's.
    /// The service principal's secret, and the search domain's password.
    Passwords,
    /// `etcdEncryptionKey`.
    EncryptionKey,
    All,
}

impl Cluster {
    /// Reads the addresses, the profile and the other secrets. References stay unread.
    pub fn new(model: ApiModel) -> Result<Self> {
        let profile = model.profile()?;
        let addresses = model.addresses(profile.has_leaves())?;
        model.secret_fields()?;
        let definition = Definition { table: &TABLE, names: addresses.names(), profile };
        Ok(Self { model, addresses, definition, fetched: HashMap::new(), first_vault_expiry: None })
    }

    /// The apimodel, with every change made so far.
    pub fn apimodel(&self) -> ApiModel {
        self.model.with_profile(&self.definition.profile)
    }

    /// The names and addresses by which it is reached.
    pub fn addresses(&self) -> &Addresses {
        &self.addresses
    }

    /// What it needs, and the certificates and keys that it has.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The cluster after a plan, and all that is worth knowing about it.
    pub fn after(&self, Completed { definition, mut warnings }: Completed) -> (Self, Vec<Finding>) {
        let cluster = Self { definition, ..self.clone() };
        let settings = [settings::layout(&cluster.model, true), settings::secrets(&cluster)].concat();
        warnings.extend(settings.into_iter().map(Finding::into_warning));
        (cluster, warnings)
    }

    /// Checks its profile, its other secrets and its settings.
    pub fn check(&self, checker: &Checker) -> Report {
        let mut report = checker.profile(&self.definition);
        report.findings.extend(self.unread(&Scope::All, OtherSecrets::All));
        report.findings.extend(settings::layout(&self.model, self.definition.profile.has_leaves()));
        report.findings.extend(settings::secrets(self));
        report
            .findings
            .extend(self.first_vault_expiry.clone().and_then(|(end, secret)| checker.secret_expiring(secret, end)));
        let model = self.with_values(&self.model);
        if !model.field(ApiModel::CLOUD_ROOTS).is_ok_and(|field| field.is_in_vault()) {
            report.findings.extend(model.cloud_root_findings(checker));
        }
        report
    }

    /// Refuses an address for a kubeconfig that the API server's certificate does not cover.
    pub fn check_server(&mut self, server: &Endpoint, vaults: VaultSource<'_>, at: Timestamp) -> Result<(), Refusal> {
        let scope = Scope::Only(TABLE.entry("apiserver").map(Entry::certificate).into_iter().collect());
        self.resolve(&scope, OtherSecrets::None, vaults, at);
        let checker = Checker::new(at, Criteria { names: vec![server.host()], ..Criteria::default() });
        refuse_faults(
            [self.unread(&scope, OtherSecrets::None), checker.criteria_findings(&self.definition.profile)].concat(),
        )
        .map(drop)
    }

    /// Its CA, to sign one more certificate. Nothing else is read from a vault.
    pub fn signer(mut self, vaults: VaultSource<'_>, now: Timestamp) -> Result<Signer, Refusal> {
        let scope = Scope::Only(super::ca().parts().to_vec());
        self.resolve(&scope, OtherSecrets::None, vaults, now);
        refuse_faults(self.findings(&scope, OtherSecrets::None, now))?;
        let access = ClusterAccess { name: self.addresses.dns_prefix.clone(), server: self.addresses.only_server() };
        Ok(Signer::of_cluster(&self.definition.profile, super::ca(), access)?)
    }

    /// Reads the references that a piece of work depends on, all at once. A failure stays with its field, for a check
    /// to report.
    pub fn resolve(&mut self, scope: &Scope, others: OtherSecrets, vaults: VaultSource<'_>, at: Timestamp) {
        self.read(scope, &self.secret_fields(others), vaults, at);
    }

    /// The secrets that [`Self::resolve`] would read.
    pub fn untried_secrets(&self, scope: &Scope, others: OtherSecrets) -> Vec<SecretId> {
        let fields = self.secret_fields(others);
        let values = self.definition.profile.values().filter(|value| scope.contains(value.part()));
        let pending = values.filter_map(Value::pending).chain(fields.iter().filter_map(|field| field.state.pending()));
        pending.filter_map(untried).collect()
    }

    /// Reads what it takes to tell whether `earlier` has the same `etcdEncryptionKey`. That is nothing when both have the
    /// same reference.
    pub fn resolve_encryption_keys(&mut self, earlier: &ApiModel, vaults: VaultSource<'_>, at: Timestamp) {
        if self.unmatched_encryption_key(earlier).is_some() {
            let mut fields = [self.with_values(&self.model), self.with_values(earlier)]
                .map(|model| model.fetch_only_references())
                .concat();
            fields.retain(|field| field.kind.is_at(ENCRYPTION_KEY));
            self.read(&Scope::Only(Vec::new()), &fields, vaults, at);
        }
    }

    /// The field's name, if `earlier` has an `etcdEncryptionKey` that this cluster lacks. It refuses if this cluster's
    /// own key could not be read to tell.
    pub(super) fn encryption_key_lost_from(&self, earlier: &ApiModel) -> Result<Option<String>, Refusal> {
        let field = self.unmatched_encryption_key(earlier);
        if field.is_some() {
            refuse_faults(self.unread(&Scope::Only(Vec::new()), OtherSecrets::EncryptionKey))?;
        }
        Ok(field)
    }

    fn unmatched_encryption_key(&self, earlier: &ApiModel) -> Option<String> {
        self.with_values(earlier).encryption_key_lost_in(&self.with_values(&self.model))
    }

    /// `model` with each value that has been read for a field in which aks-engine takes no reference.
    pub(crate) fn with_values<'a>(&self, model: &'a ApiModel) -> Cow<'a, ApiModel> {
        let mut filled = Cow::Borrowed(model);
        for field in model.fetch_only_references() {
            if let Some(Ok(value)) = field.state.pending().and_then(|pending| self.fetched.get(&pending.secret)) {
                filled.to_mut().set_secret_value(&field.kind, value);
            }
        }
        filled
    }

    fn read(&mut self, scope: &Scope, fields: &[SecretField], vaults: VaultSource<'_>, at: Timestamp) {
        let fields = fields.iter().filter_map(|field| Some((untried(field.state.pending()?)?, field)));
        let values = self.definition.profile.values_mut().filter(|value| scope.contains(value.part()));
        let values = values.filter_map(|value| Some((untried(value.pending()?)?, value)));
        let (fields, values) = (Vec::from_iter(fields), Vec::from_iter(values));
        let secrets: Vec<&SecretId> = values.iter().map(|(id, _)| id).chain(fields.iter().map(|(id, _)| id)).collect();
        if secrets.is_empty() {
            return;
        }
        let vaults = vaults(&self.model);
        let replies = match &vaults {
            Ok(vaults) => vaults.get_all(&secrets),
            Err(failure) => vec![Err(failure.clone()); secrets.len()],
        };
        let expiries = secrets
            .iter()
            .zip(&replies)
            .filter_map(|(secret, reply)| Some((reply.as_ref().ok()?.expires()?, (*secret).clone())));
        self.first_vault_expiry = expiries.chain(self.first_vault_expiry.take()).min_by_key(|(end, _)| *end);
        let mut replies = replies.into_iter().map(|reply| reply?.value_at(at));
        let failed = |secret: &SecretId, failure| Pending { secret: secret.clone(), failure: Some(failure) };
        // Keys are written as PEM, and as base64 of that.
        let announce = |pem: &str| vaults.iter().for_each(|vaults| vaults.derived(&text::to_base64(pem)));
        for ((secret, value), reply) in values.into_iter().zip(replies.by_ref()) {
            value.resolve(reply.map_err(|failure| failed(&secret, failure)));
            let converted = value.pem().filter(|_| value.part().is_key() && value.wrong_form.is_some());
            converted.into_iter().for_each(|pem| announce(pem.content().expose()));
        }
        for ((secret, field), reply) in fields.into_iter().zip(replies) {
            if let (SecretKind::InstalledCertificate, Ok(value)) = (&field.kind, &reply) {
                let key = installed_certificate(value).ok().and_then(|(_, key)| key?.to_pem().ok());
                key.iter().for_each(|pem| announce(pem.expose()));
            }
            self.fetched.insert(secret.clone(), reply.map_err(|failure| failed(&secret, failure)));
        }
    }

    /// The secrets outside the profile, with the values that have been read.
    pub(crate) fn secret_fields(&self, wanted: OtherSecrets) -> Vec<SecretField> {
        if wanted == OtherSecrets::None {
            return Vec::new();
        }
        let mut fields = self.model.secret_fields().unwrap_or_default();
        fields.retain(|field| match wanted {
            OtherSecrets::Passwords => field.kind == SecretKind::ServicePrincipal || field.kind.is_at(REALM_PASSWORD),
            OtherSecrets::EncryptionKey => field.kind.is_at(ENCRYPTION_KEY),
            _ => wanted == OtherSecrets::All,
        });
        for field in &mut fields {
            if let Some(reply) = field.state.pending().and_then(|pending| self.fetched.get(&pending.secret)) {
                field.state = reply.clone().map_or_else(SecretState::Pending, SecretState::Known);
            }
        }
        fields
    }

    /// The findings about one part of the profile, and about the references that could not be read.
    pub(crate) fn findings(&self, scope: &Scope, others: OtherSecrets, at: Timestamp) -> Vec<Finding> {
        [Checker::plain(at).content_findings(&self.definition, scope), self.unread(scope, others)].concat()
    }

    /// The findings about the secrets outside the profile. Only those that ARM reads from a vault stop a copy to or
    /// from one. The others are copied unchecked, but must not be empty.
    pub(super) fn transfer_findings(&self) -> Vec<Finding> {
        let mut fields = self.secret_fields(OtherSecrets::All);
        fields.retain(|field| match (&field.kind, &field.state) {
            (SecretKind::FetchOnly(_), SecretState::Known(value)) => value.expose().is_empty(),
            _ => true,
        });
        let is_copied = |finding: &Finding| fields.iter().any(|secret| Some(&secret.field) == finding.field.as_ref());
        let weigh = |finding| if is_copied(&finding) { finding } else { finding.into_warning() };
        settings::secrets(self).into_iter().map(weigh).collect()
    }

    fn unread(&self, scope: &Scope, others: OtherSecrets) -> Vec<Finding> {
        let mut failures = check::unread(&self.definition.profile, scope);
        let fields = self.secret_fields(others).into_iter();
        failures.extend(fields.filter_map(|secret| Some(secret.state.pending()?.failure_at(secret.field))));
        check::vault_findings(failures, "read")
    }

    /// Replaces each reference that has been read by its value.
    pub(super) fn inline_references(&mut self) {
        self.definition.profile.values_mut().for_each(Value::forget_reference);
        for secret in self.secret_fields(OtherSecrets::All) {
            if let (Some(_), SecretState::Known(value)) = (&secret.reference, &secret.state) {
                self.model.set_secret_value(&secret.kind, value);
            }
        }
    }
}

fn untried(pending: &Pending) -> Option<SecretId> {
    pending.failure.is_none().then(|| pending.secret.clone())
}
