//! Storing a cluster's secrets in a vault.

mod compare;
mod store;

use jiff::Timestamp;

use super::{Cluster, OtherSecrets, SecretField, SecretKind, SecretState, ca, table};
use crate::azure::{Failure, VALUE_CHARACTERS, WantedAttributes};
use crate::check::{Finding, Problem, Refusal, VaultFailure, refuse_faults, vault_findings};
use crate::definition::{EntryPart, Scope};
use crate::formats::reference::{Reference, VaultId};
use crate::{Error, Remedy, Result, Secret};

/// How a secret compares with what the vault holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The vault has no secret of that name.
    New,
    /// It gets a new version.
    Changed,
    /// The latest version is this value already.
    Unchanged,
    /// The latest version is this value, and gets the content type or expiry that it lacks.
    NewAttributes,
}

/// One secret to store.
#[derive(Debug)]
pub struct Upload {
    /// The apimodel's field.
    pub field: String,
    /// How it compares with the vault's.
    pub state: State,
    holder: SourceField,
    reference: Reference,
    value: Secret,
    /// Whether the vault's latest version has one, which is then kept.
    has_content_type: bool,
}

#[derive(Debug)]
enum SourceField {
    Profile(EntryPart),
    SecretField(SecretKind),
}

impl Upload {
    /// The secret's name.
    pub fn name(&self) -> &str {
        &self.reference.secret.name
    }

    fn failed(&self, failure: Failure) -> VaultFailure {
        (Some(self.field.clone()), self.reference.secret.clone(), failure)
    }
}

/// What is to be stored.
#[derive(Debug)]
pub struct Push {
    /// One upload for each secret that is not in a vault yet.
    pub uploads: Vec<Upload>,
    /// What is worth knowing about the cluster.
    pub warnings: Vec<Finding>,
    cluster: Cluster,
    /// Where this cluster's CA certificate would be in the vault.
    ca_name: Reference,
    attributes: WantedAttributes,
}

impl Push {
    /// Checks a definition whose profile has been resolved, and lists its secrets. Sound references stay as they are.
    pub fn new(cluster: Cluster, vault: &VaultId, at: Timestamp) -> Result<Self, Refusal> {
        let mut warnings = refuse_faults(
            [cluster.findings(&Scope::All, OtherSecrets::None, at), cluster.transfer_findings()].concat(),
        )?;
        warnings.retain(|finding| !matches!(finding.problem, Problem::ReferenceAsText { .. }));
        warnings.extend(super::settings::references_as_text(&cluster.model, |_| true));
        let ca_name = name_in(vault, &cluster, &table::parameter(ca().certificate()))?;
        let mut push =
            Self { uploads: Vec::new(), warnings, cluster, ca_name, attributes: WantedAttributes::default() };
        let due = push
            .cluster
            .definition
            .profile
            .values()
            .filter(|value| value.reference.is_none() || value.wrong_form.is_some());
        let due: Vec<_> = due.filter_map(|value| Some((value.part(), value.pem()?.content().to_base64()))).collect();
        for (part, value) in due {
            push.add(SourceField::Profile(part), part.to_string(), &table::parameter(part), value)?;
        }
        push.add_fields(push.cluster.secret_fields(OtherSecrets::All))?;
        Ok(push)
    }

    /// Also stores the secrets for which aks-engine takes no reference, such as `etcdEncryptionKey`. The apimodel then
    /// [needs a fetch](super::ApiModel::needs_fetch).
    pub fn add_fetch_only_secrets(&mut self) -> Result<()> {
        self.add_fields(self.cluster.model.fetch_only_values()?)
    }

    /// Gives each of its secrets an expiry date.
    pub fn expire_at(&mut self, moment: Timestamp) -> Result<()> {
        if self.uploads.is_empty() {
            return Err(
                Error::new("it holds only references, and their expiry dates would stay").hint(Remedy::ExtendSecrets)
            );
        }
        self.attributes.expires = Some(moment);
        Ok(())
    }

    fn add_fields(&mut self, fields: Vec<SecretField>) -> Result<()> {
        for SecretField { kind, field, reference, state } in fields {
            if let (None, Some(name), SecretState::Known(value)) =
                (reference, kind.secret_name(&self.cluster.model), state)
            {
                self.add(SourceField::SecretField(kind), field, &name, value)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, holder: SourceField, field: String, name: &str, value: Secret) -> Result<()> {
        if value.expose().len() > VALUE_CHARACTERS {
            return Err(Error::past_limit(VALUE_CHARACTERS, "characters for a Key Vault secret").within(field));
        }
        let reference = name_in(&self.ca_name.vault, &self.cluster, name)?;
        self.uploads.push(Upload { field, state: State::New, holder, reference, value, has_content_type: false });
        Ok(())
    }

    /// The findings for a vault that could not be signed in to.
    pub fn unreachable(&self, failure: &Failure) -> Refusal {
        let failures = self.uploads.iter().map(|upload| upload.failed(failure.clone()));
        Refusal::Findings(vault_findings(failures.collect(), "write"))
    }

    /// Whether aks-engine will reject the [apimodel](Self::apimodel) until its values are fetched.
    pub fn needs_fetch(&self) -> bool {
        let is_fetch_only =
            |upload: &Upload| matches!(upload.holder, SourceField::SecretField(SecretKind::FetchOnly(_)));
        self.cluster.model.needs_fetch() || self.uploads.iter().any(is_fetch_only)
    }

    /// The apimodel with a reference for each upload, and the fields that redaction would still hide.
    pub fn apimodel(&self) -> Result<(Secret, Vec<String>)> {
        let mut model = self.cluster.apimodel();
        for upload in &self.uploads {
            match &upload.holder {
                SourceField::Profile(part) => {
                    table::set_part(model.entry(table::PROFILE), *part, upload.reference.to_string().as_str().into())
                }
                SourceField::SecretField(kind) => model.set_secret_reference(kind, &upload.reference),
            }
        }
        Ok((model.to_json()?, model.still_inline_from(&self.cluster.model)?))
    }
}

fn name_in(vault: &VaultId, cluster: &Cluster, name: &str) -> Result<Reference> {
    Reference::new(vault.clone(), &format!("{}-{name}", cluster.addresses.dns_prefix()), None)
}
