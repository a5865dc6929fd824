//! Storing a cluster's secrets in a vault.

use jiff::Timestamp;

use super::{Cluster, OtherSecrets, SecretKind, SecretState, ca, table};
use crate::azure::{Failure, Stored, VALUE_CHARACTERS, VaultFault, Vaults};
use crate::check::{Finding, Problem, Refusal, refuse_faults, vault_findings};
use crate::definition::{EntryPart, Profile, Scope, Value};
use crate::formats::reference::{Reference, SecretId, VaultId};
use crate::x509::{Pool, Trust, VerifyOptions};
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
}

/// One secret to store.
#[derive(Debug)]
pub struct Upload {
    /// The apimodel's field.
    pub field: String,
    /// How it compares with the vault's.
    pub state: State,
    holder: Holder,
    reference: Reference,
    value: Secret,
}

#[derive(Debug)]
enum Holder {
    Profile(EntryPart),
    SecretField(SecretKind),
}

impl Upload {
    /// The secret's name.
    pub fn name(&self) -> &str {
        &self.reference.secret.name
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
}

impl Push {
    /// Checks a definition whose profile has been resolved, and lists its secrets. Sound references stay as they are.
    pub fn new(cluster: Cluster, vault: &VaultId, at: Timestamp) -> Result<Self, Refusal> {
        let warnings = refuse_faults(
            [cluster.findings(&Scope::All, OtherSecrets::None, at), cluster.transfer_findings()].concat(),
        )?;
        let mut uploads = Vec::new();
        let mut add = |holder, field: String, name: String, value: Secret| {
            if value.expose().len() > VALUE_CHARACTERS {
                return Err(Error::past_limit(VALUE_CHARACTERS, "characters for a Key Vault secret").within(field));
            }
            let reference = name_in(vault, &cluster, &name)?;
            uploads.push(Upload { field, state: State::New, holder, reference, value });
            Ok(())
        };
        for value in
            cluster.definition.profile.values().filter(|value| value.reference.is_none() || value.wrong_form.is_some())
        {
            let (part, Some(pem)) = (value.part(), value.pem()) else { continue };
            add(Holder::Profile(part), part.to_string(), table::parameter(part), pem.content().to_base64())?;
        }
        for other in cluster.secret_fields(OtherSecrets::All).iter().filter(|other| other.reference.is_none()) {
            let (name, SecretState::Known(value)) = (other.kind.secret_name(), &other.state) else { continue };
            name.map_or(Ok(()), |name| {
                add(Holder::SecretField(other.kind.clone()), other.field.clone(), name, value.clone())
            })?;
        }
        let ca_name = name_in(vault, &cluster, &table::parameter(ca().certificate()))?;
        Ok(Self { uploads, warnings, cluster, ca_name })
    }

    /// The findings for a vault that could not be signed in to.
    pub fn unreachable(&self, failure: &Failure) -> Refusal {
        let failures = self
            .uploads
            .iter()
            .map(|upload| (Some(upload.field.clone()), upload.reference.secret.clone(), failure.clone()));
        Refusal::Findings(vault_findings(failures.collect(), "write"))
    }

    /// Learns what the vault holds. Unless `force` is given, it refuses to supersede the secrets of another CA.
    pub fn compare(&mut self, vaults: &Vaults, force: bool, at: Timestamp) -> Result<(), Refusal> {
        if !force {
            refuse_faults(self.keys_from_other_vaults())?;
        }
        let names = self.uploads.iter().map(|upload| &upload.reference).chain([&self.ca_name]);
        let mut results = vaults.get_all(&names.map(|reference| &reference.secret).collect::<Vec<_>>());
        let (mut failures, mut theirs) = (Vec::new(), Profile::default());
        // The CA's certificate tells whose secrets these are, even when our own CA is kept elsewhere.
        if let Some(Ok(stored)) = results.pop().filter(|_| !self.uploads.is_empty()) {
            theirs.set(as_stored(ca().certificate(), &self.ca_name, &stored));
        }
        for (upload, result) in self.uploads.iter_mut().zip(results) {
            match result {
                Ok(stored) => {
                    if let Holder::Profile(part) = upload.holder {
                        theirs.set(as_stored(part, &upload.reference, &stored));
                    }
                    let version =
                        stored.version.clone().filter(|_| stored.value_at(at).is_ok_and(|value| value == upload.value));
                    upload.state = if version.is_some() { State::Unchanged } else { State::Changed };
                    upload.reference.secret.version = version;
                }
                Err(failure) if failure.cause == VaultFault::Missing => {}
                Err(failure) if failure.cause == VaultFault::Disabled && force => upload.state = State::Changed,
                Err(failure) => failures.push((Some(upload.field.clone()), upload.reference.secret.clone(), failure)),
            }
        }
        refuse_faults(vault_findings(failures, "read"))?;
        let remedy = Remedy::manual("use another vault or dnsPrefix").or(Remedy::Force);
        let conflict = |part| Finding::from(Problem::OtherCaInVault { part }).remedy(remedy).at(part);
        refuse_faults(self.sign_of_another_ca(&theirs, at).filter(|_| !force).map(conflict)).map(drop)
    }

    /// Another vault may have stricter access than this one, so its keys are not copied unasked.
    fn keys_from_other_vaults(&self) -> Vec<Finding> {
        let copied = |upload: &Upload| {
            let Holder::Profile(part) = upload.holder else { return None };
            let value = self.cluster.definition.profile.get(part).filter(|_| part.is_key())?;
            let (secret, form) = (value.reference.as_ref()?.secret.clone(), value.wrong_form?);
            let remedy = Remedy::manual("push to its own vault").or(Remedy::Force);
            (!secret.vault.eq_ignore_ascii_case(&upload.reference.secret.vault))
                .then(|| Finding::from(Problem::KeyFromOtherVault { secret, form }).remedy(remedy).at(part))
        };
        self.uploads.iter().filter_map(copied).collect()
    }

    fn sign_of_another_ca(&self, theirs: &Profile, at: Timestamp) -> Option<EntryPart> {
        let own = self.cluster.definition.profile.certificate(ca())?;
        let trust = Trust::new(std::slice::from_ref(own));
        let options = VerifyOptions { at, purposes: &[], revocation_lists: &[] };
        theirs.values().map(Value::part).find(|part| match theirs.chain(part.entry) {
            _ if *part == ca().key() => theirs.key(ca()).is_none_or(|key| key.public_key() != own.public_key()),
            chain if part.entry == ca() => chain.first().is_none_or(|other| other.public_key() != own.public_key()),
            chain @ [leaf, ..] if !part.is_key() && !theirs.entries().contains(&ca()) => {
                !trust.verify(leaf, &[&Pool::new(chain)], options).anchored
            }
            _ => false,
        })
    }

    /// Stores what is new or changed, and reads it back.
    pub fn store(&mut self, vaults: &Vaults) -> Result<(), Refusal> {
        let mut due: Vec<&mut Upload> =
            self.uploads.iter_mut().filter(|upload| upload.state != State::Unchanged).collect();
        let written =
            vaults.put_all(&due.iter().map(|upload| (&upload.reference.secret, &upload.value)).collect::<Vec<_>>());
        confirm(&mut due, written, "write")?;
        let read = vaults.get_all(&due.iter().map(|upload| &upload.reference.secret).collect::<Vec<&SecretId>>());
        confirm(&mut due, read, "read back")
    }

    /// The apimodel with a reference for each upload, and the fields that still hold a secret.
    pub fn apimodel(&self) -> Result<(Secret, Vec<String>)> {
        let mut model = self.cluster.apimodel();
        for upload in &self.uploads {
            match &upload.holder {
                Holder::Profile(part) => {
                    table::set_part(model.entry(table::PROFILE), *part, upload.reference.to_string().as_str().into())
                }
                Holder::SecretField(kind) => model.set_secret_reference(kind, &upload.reference),
            }
        }
        Ok((model.to_json()?, model.redacted()?.1))
    }
}

fn as_stored(part: EntryPart, reference: &Reference, stored: &Stored) -> Value {
    let mut value = Value::in_vault(part, reference.clone());
    value.resolve(Ok(stored.value.clone()));
    value
}

fn name_in(vault: &VaultId, cluster: &Cluster, name: &str) -> Result<Reference> {
    Reference::new(vault.clone(), &format!("{}-{name}", cluster.addresses.dns_prefix()), None)
}

/// Pins each upload to the version in its reply, which must hold the upload's value.
fn confirm(
    uploads: &mut [&mut Upload],
    replies: Vec<Result<Stored, Failure>>,
    verb: &'static str,
) -> Result<(), Refusal> {
    let mut failures = Vec::new();
    for (upload, reply) in uploads.iter_mut().zip(replies) {
        let differs = || {
            Error::new("the vault's reply has another value than was sent, or no version").hint("run it again").into()
        };
        match reply.and_then(|stored| stored.version.filter(|_| stored.value == upload.value).ok_or_else(differs)) {
            Ok(version) => upload.reference.secret.version = Some(version),
            Err(failure) => failures.push((Some(upload.field.clone()), upload.reference.secret.clone(), failure)),
        }
    }
    refuse_faults(vault_findings(failures, verb)).map(drop)
}
