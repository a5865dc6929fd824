//! Writing a cluster that came from elsewhere into a folder, which may hold other keys.

use jiff::Timestamp;

use super::{APIMODEL, Folder};
use crate::apimodel::{ApiModel, Cluster, OtherSecrets, SecretKind, SecretState, installed_certificate};
use crate::check::{self, Finding, Problem, Refusal, refuse_faults};
use crate::definition::Scope;
use crate::formats::File;
use crate::plan::Plan;
use crate::{Remedy, Result};

impl Folder {
    /// The files to write for a cluster whose references have all been read, with the values in their place.
    ///
    /// Unless `force` is given, it refuses to supersede a key that the folder holds.
    pub fn fetched(
        &self,
        cluster: &mut Cluster,
        at: Timestamp,
        force: bool,
    ) -> Result<(Vec<File>, Vec<Finding>), Refusal> {
        let mut findings = [cluster.findings(&Scope::All, OtherSecrets::All, at), cluster.transfer_findings()].concat();
        findings.extend(check::wrong_forms(&cluster.definition.profile).into_iter().map(Finding::into_warning));
        // The folder gets the values.
        findings.retain(|finding| !matches!(finding.problem, Problem::ReferenceAsText { .. }));
        let warnings = refuse_faults(findings)?;
        cluster.inline_references();
        if !force {
            self.refuse_other_keys(cluster, &Remedy::manual("write to another folder").or(Remedy::Force))?;
        }
        let mut files = self.updates(cluster)?;
        for secret in cluster.secret_fields(OtherSecrets::All) {
            let (SecretKind::InstalledCertificate, SecretState::Known(value)) = (secret.kind, secret.state) else {
                continue;
            };
            let (certificate, key) = installed_certificate(&value)?;
            let stem = certificate.thumbprint();
            if !files.iter().any(|file| file.name.starts_with(&stem)) {
                files.push(File::public(format!("{stem}.crt"), certificate.to_pem()));
                files.extend(
                    key.map(|key| key.to_pem()).transpose()?.map(|key| File::secret(format!("{stem}.prv"), key)),
                );
            }
        }
        Ok((files, warnings))
    }

    /// Refuses to let `plan` add a private key to this folder's apimodel if that is one of references.
    pub fn refuse_inline_keys(&self, plan: &Plan) -> Result<()> {
        self.apimodel()?.map_or(Ok(()), |model| model.refuse_inline_keys(plan))
    }

    /// Refuses if this folder holds a key that the cluster does not have.
    pub fn refuse_other_keys(&self, cluster: &Cluster, remedy: &Remedy) -> Result<(), Refusal> {
        let conflict = |file: String, field| {
            Finding::from(Problem::KeyInTheWay).in_file(file).in_field(field).remedy(remedy.clone())
        };
        let model = self.apimodel().map_err(|error| error.hint(remedy.clone()))?;
        let in_model = model.as_ref().map(ApiModel::profile).transpose()?.unwrap_or_default();
        let loose = self.loose_profile();
        let held = in_model.values().map(|value| (APIMODEL.to_owned(), value));
        let held = held.chain(loose.values().map(|value| (value.part().file_name(), value)));
        let other_keys = held.filter(|(_, value)| {
            value.part().is_key() && value.reference.is_none() && !cluster.definition.profile.agrees_with(value)
        });
        let lost = model.map(|old| cluster.encryption_key_lost_from(&old)).transpose()?.flatten();
        let lost = lost.map(|field| (APIMODEL.to_owned(), field));
        let lost = other_keys.map(|(file, value)| (file, value.part().to_string())).chain(lost);
        refuse_faults(lost.map(|(file, field)| conflict(file, field))).map(drop)
    }
}
