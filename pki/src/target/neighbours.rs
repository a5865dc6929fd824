//! Cluster API's Secrets in the files of one run, so that a cluster whose Secrets are saved apart is checked as one.

use std::collections::HashMap;

use super::manifests::Reader;
use crate::formats::document;
use crate::formats::secret::SecretManifest;
use crate::kubeadm::cluster_api;
use crate::x509::no_password;
use crate::{Error, text};

/// The Secrets that may be Cluster API's, by `NAMESPACE/NAME`, each with the folder of its file.
#[derive(Default)]
pub struct Neighbours(HashMap<String, Vec<(String, SecretManifest)>>);

impl Neighbours {
    /// Notes those in one file. If it cannot be read, its own check says so.
    pub fn add(&mut self, folder: &str, bytes: &[u8]) {
        let text = text::decode_lossy(bytes);
        let mut reader = Reader::new(&no_password, &|_| Err(Error::new("it names a file")));
        if cluster_api::may_be_in(text.expose())
            && document::parse_each(text.expose(), |part| reader.take(&part)).is_ok()
        {
            for (place, secret) in reader.into_undecided() {
                self.0.entry(place).or_default().push((folder.to_owned(), secret));
            }
        }
    }

    /// The one Secret of that name in `folder`, or else in the whole run. Of several, none is known to be the right one.
    pub(super) fn get(&self, place: &str, folder: &str) -> Option<SecretManifest> {
        let all: Vec<_> = self.0.get(place)?.iter().collect();
        let near: Vec<_> = all.iter().copied().filter(|(own, _)| own == folder).collect();
        match (near.as_slice(), all.as_slice()) {
            ([(_, only)], _) | (_, [(_, only)]) => Some(only.clone()),
            _ => None,
        }
    }
}
