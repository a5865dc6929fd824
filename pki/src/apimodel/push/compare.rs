//! What a push would change in the vault, and what it must not supersede.

use jiff::Timestamp;

use super::{Push, SourceField, State, Upload};
use crate::Remedy;
use crate::apimodel::{SecretKind, ca};
use crate::azure::{Stored, VaultFault, Vaults};
use crate::check::{Finding, Problem, Refusal, refuse_faults, vault_findings};
use crate::definition::{EntryPart, Profile, Value};
use crate::formats::reference::Reference;
use crate::x509::{Pool, Trust, VerifyOptions};

impl Push {
    /// Learns what the vault holds. Unless `force` is given, it refuses to supersede the secrets of another CA, or
    /// another `etcdEncryptionKey`.
    pub fn compare(&mut self, vaults: &Vaults, force: bool, at: Timestamp) -> Result<(), Refusal> {
        if !force {
            refuse_faults(self.keys_from_other_vaults())?;
        }
        let names = self.uploads.iter().map(|upload| &upload.reference).chain([&self.ca_name]);
        let mut results = vaults.get_all(&names.map(|reference| &reference.secret).collect::<Vec<_>>());
        let (mut failures, mut theirs) = (Vec::new(), Profile::default());
        // The stored CA certificate shows whether these are another cluster's secrets.
        if let Some(Ok(stored)) = results.pop().filter(|_| !self.uploads.is_empty()) {
            theirs.set(as_stored(ca().certificate(), &self.ca_name, &stored));
        }
        let mut other_keys = Vec::new();
        for (upload, result) in self.uploads.iter_mut().zip(results) {
            match result {
                Ok(stored) => {
                    if let SourceField::Profile(part) = upload.holder {
                        theirs.set(as_stored(part, &upload.reference, &stored));
                    }
                    if stored.value != upload.value {
                        other_keys.extend(other_encryption_key(upload));
                    }
                    let is_labelled = stored.has(self.attributes);
                    upload.has_content_type = stored.has_content_type;
                    let version =
                        stored.version.clone().filter(|_| stored.value_at(at).is_ok_and(|value| value == upload.value));
                    upload.state = match version {
                        Some(_) if is_labelled => State::Unchanged,
                        Some(_) => State::NewAttributes,
                        None => State::Changed,
                    };
                    upload.reference.secret.version = version;
                }
                Err(failure) if failure.cause == VaultFault::Missing => {}
                Err(failure) if failure.cause == VaultFault::Disabled && force => {
                    other_keys.extend(other_encryption_key(upload));
                    upload.state = State::Changed;
                }
                Err(failure) => failures.push(upload.failed(failure)),
            }
        }
        refuse_faults(vault_findings(failures, "read"))?;
        let remedy = Remedy::manual("use another vault or dnsPrefix").or(Remedy::Force);
        let conflict = |part| Finding::from(Problem::OtherCaInVault { part }).remedy(remedy).at(part);
        refuse_faults(self.sign_of_another_ca(&theirs, at).filter(|_| !force).map(conflict))?;
        let weigh = |finding: Finding| match force {
            true => finding
                .remedy("keep the secret's older version while any cluster or etcd backup uses it")
                .into_warning(),
            false => finding.remedy(
                Remedy::manual(
                    "a running cluster can read its Secrets only with its first key, so put that in the apimodel",
                )
                .or(Remedy::Force),
            ),
        };
        self.warnings.extend(refuse_faults(other_keys.into_iter().map(weigh))?);
        Ok(())
    }

    /// Another vault may have stricter access than this one, so its keys are not copied unasked.
    fn keys_from_other_vaults(&self) -> Vec<Finding> {
        let copied = |upload: &Upload| {
            let SourceField::Profile(part) = upload.holder else { return None };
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
}

/// The finding if `upload` is an `etcdEncryptionKey`, for when the vault is not known to hold the same.
fn other_encryption_key(upload: &Upload) -> Option<Finding> {
    let SourceField::SecretField(SecretKind::FetchOnly(path)) = &upload.holder else { return None };
    let problem = Problem::SourcesDiffer {
        what: "encryption key".to_owned(),
        first: "the apimodel".to_owned(),
        second: upload.reference.secret.to_string(),
    };
    path.ends_in(&["etcdEncryptionKey"]).then(|| Finding::from(problem).in_field(&upload.field))
}

fn as_stored(part: EntryPart, reference: &Reference, stored: &Stored) -> Value {
    let mut value = Value::in_vault(part, reference.clone());
    value.resolve(Ok(stored.value.clone()));
    value
}
