//! The files to write so that a folder holds a cluster.

use super::{APIMODEL, Folder, KUBECONFIGS, REDACTED, admin_region};
use crate::Result;
use crate::apimodel::Cluster;
use crate::check::Finding;
use crate::definition::{Entry, EntryPart};
use crate::formats::File;

impl Folder {
    /// The files that an update would replace because they disagree with the cluster.
    pub fn stray_files(&self, cluster: &Cluster) -> Vec<String> {
        self.findings(cluster)
            .into_iter()
            .filter(Finding::is_fault)
            .filter_map(|finding| finding.file)
            .filter(|file| file != super::PARAMETERS)
            .collect()
    }

    /// The files to write so that the folder holds the cluster. A key that lives in a vault is not among them.
    ///
    /// A file that already says the same is left as it is, however it says it.
    pub fn updates(&self, cluster: &Cluster) -> Result<Vec<File>> {
        let (wrong, model, profile) = (self.stray_files(cluster), cluster.apimodel(), &cluster.definition.profile);
        let is_due = |name: &str| !self.0.contains_key(name) || wrong.iter().any(|file| file == name);
        let may_write = |part: &EntryPart| {
            profile
                .get(*part)
                .is_some_and(|value| value.pem().is_some() && !(part.is_key() && value.reference.is_some()))
        };
        let mut files = Vec::new();
        // aks-engine reads neither UTF-16 nor a byte order mark.
        let is_plain = self.get(APIMODEL).is_some_and(|bytes| bytes.trim_ascii_start().starts_with(b"{"));
        if !is_plain || self.apimodel().ok().flatten().as_ref() != Some(&model) {
            files.push(File::secret(APIMODEL, model.to_json()?));
        }
        for part in cluster.definition.entries().flat_map(Entry::parts).filter(may_write) {
            files.extend(is_due(&part.file_name()).then(|| profile.file(part)).transpose()?);
        }
        let existing = self.0.keys().filter_map(|name| admin_region(name, cluster));
        let regions: std::collections::BTreeSet<&str> =
            cluster.addresses.regions().into_iter().chain(existing).collect();
        for region in regions.into_iter().filter(|_| Cluster::kubeconfig_parts().iter().all(may_write)) {
            let name = format!("{KUBECONFIGS}/kubeconfig.{region}.json");
            if is_due(&name) {
                files.push(File::secret(name, cluster.kubeconfig(&cluster.addresses.server(region))?));
            }
        }
        let (redacted, _) = model.redacted()?;
        if self.get(REDACTED) != Some(redacted.as_bytes()) {
            files.push(File::public(REDACTED, redacted));
        }
        Ok(files)
    }
}
