//! The files to write so that a folder holds a definition.

use super::{APIMODEL, Folder, KUBECONFIGS, REDACTED, admin_region};
use crate::Result;
use crate::check::Finding;
use crate::definition::Definition;
use crate::emit::{self, File};
use crate::profile::{Part, Place};

impl Folder {
    /// The files that an update would replace because they disagree with the definition.
    pub fn stray_files(&self, definition: &Definition) -> Vec<String> {
        self.findings(definition).into_iter().filter(Finding::blocks).filter_map(|finding| finding.file).collect()
    }

    /// The files to write so that the folder holds the definition. A key that lives in a vault is not among them.
    ///
    /// A file that already says the same is left as it is, however it says it.
    pub fn updates(&self, definition: &Definition) -> Result<Vec<File>> {
        let wrong = self.stray_files(definition);
        let is_due = |name: &str| !self.0.contains_key(name) || wrong.iter().any(|file| file == name);
        let profile = &definition.profile;
        let may_write = |place: &Place| {
            profile.material(*place).is_some() && (place.part != Part::Key || profile.slot(*place).reference.is_none())
        };
        let mut files = Vec::new();
        // aks-engine reads neither UTF-16 nor a byte order mark.
        let is_plain = self.get(APIMODEL).is_some_and(|bytes| bytes.trim_ascii_start().starts_with(b"{"));
        if !is_plain || self.apimodel().ok().flatten().as_ref() != Some(&definition.model) {
            files.push(File::secret(APIMODEL, definition.model.to_json()?));
        }
        for place in
            Place::all(definition.cluster.master_count()).filter(may_write).filter(|place| is_due(&place.file_name()))
        {
            files.push(File::of_place(definition, place)?);
        }
        let mut regions: Vec<&str> = definition.cluster.regions();
        regions.extend(
            self.0
                .keys()
                .filter_map(|name| admin_region(name, definition))
                .filter(|region| !regions.contains(region))
                .collect::<Vec<_>>(),
        );
        for region in regions.into_iter().filter(|_| emit::kubeconfig::places().iter().all(may_write)) {
            let name = format!("{KUBECONFIGS}/kubeconfig.{region}.json");
            if is_due(&name) {
                files
                    .push(File::secret(name, emit::kubeconfig::admin(definition, &definition.cluster.server(region))?));
            }
        }
        let (redacted, _) = definition.model.redacted()?;
        if self.get(REDACTED) != Some(redacted.expose().as_bytes()) {
            files.push(File::public(REDACTED, redacted));
        }
        Ok(files)
    }
}
