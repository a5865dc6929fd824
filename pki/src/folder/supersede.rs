//! Writing a cluster that came from elsewhere into a folder, which may hold other keys.

use jiff::Timestamp;

use super::{APIMODEL, Folder};
use crate::apimodel::{ApiModel, OtherKind, Value};
use crate::check::{self, Checker, Code, Finding, Severity, Stop};
use crate::definition::{Definition, Needs, installed_certificate};
use crate::emit::File;
use crate::profile::Part;
use crate::{Result, Secret};

impl Folder {
    /// The files to write for a definition whose references have all been read, with the values in their place.
    ///
    /// Unless `force` is given, it refuses to supersede a key that the folder holds.
    pub fn fetched(
        &self,
        definition: &mut Definition,
        at: Timestamp,
        force: bool,
    ) -> Result<(Vec<File>, Vec<Finding>), Stop> {
        let mut findings = Checker::plain(at).needed(definition, &Needs::everything());
        let is_fetched =
            |finding: &Finding| definition.others.iter().any(|other| Some(&other.field) == finding.field.as_ref());
        let settings = check::secret_findings(definition).into_iter();
        findings.extend(
            settings.map(|finding| if is_fetched(&finding) { finding } else { finding.severity(Severity::Warning) }),
        );
        let in_vault = check::undeliverable(definition).into_iter();
        findings.extend(in_vault.map(|finding| finding.severity(Severity::Warning)));
        let warnings = Stop::unless_sound(findings)?;
        definition.inline_references();
        if !force {
            let next = "write to another folder, or pass --force, which keeps the old files in .backup";
            Stop::unless_sound(self.other_keys(definition, next)?)?;
        }
        let mut files = self.updates(definition)?;
        for other in definition.others.iter().filter(|other| other.kind == OtherKind::InstalledCertificate) {
            let Value::Known(value) = &other.value else { continue };
            let (certificate, key) = installed_certificate(value)?;
            let stem = certificate.thumbprint();
            if !files.iter().any(|file| file.name.starts_with(&stem)) {
                files.push(File::public(format!("{stem}.crt"), Secret::new(certificate.to_pem())));
                files.extend(
                    key.map(|key| key.to_pem()).transpose()?.map(|key| File::secret(format!("{stem}.prv"), key)),
                );
            }
        }
        Ok((files, warnings))
    }

    /// The keys in this folder that the definition does not have. `next` is the way out.
    pub fn other_keys(&self, definition: &Definition, next: &str) -> Result<Vec<Finding>> {
        let conflict = |file: String, field: String| {
            Finding::new(Code::Conflict, "the folder holds a key that would be replaced", "another key")
                .in_file(file)
                .in_field(field)
                .next(next)
        };
        let model = self.apimodel().map_err(|error| error.hint(next))?;
        let mut findings = Vec::new();
        for (profile, is_loose) in [
            (model.as_ref().map(ApiModel::profile).transpose()?.unwrap_or_default(), false),
            (self.loose_profile(), true),
        ] {
            for (place, slot) in
                profile.slots().filter(|(place, slot)| place.part == Part::Key && slot.reference.is_none())
            {
                if !slot.is_empty() && !slot.agrees_with(definition.profile.slot(place)) {
                    findings
                        .push(conflict(if is_loose { place.file_name() } else { APIMODEL.to_owned() }, place.field()));
                }
            }
        }
        findings.extend(
            model
                .and_then(|old| old.encryption_key_lost_in(&definition.model))
                .map(|field| conflict(APIMODEL.to_owned(), field)),
        );
        Ok(findings)
    }
}
