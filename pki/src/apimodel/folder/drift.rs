//! Whether a folder's files agree with its apimodel.

use super::{Folder, PARAMETERS, admin_region, part_in};
use crate::apimodel::{Cluster, administrator, ca, parameters, table};
use crate::check::{Finding, Problem};
use crate::definition::{EntryPart, Profile, State, Value};
use crate::formats::{document, kubeconfig};
use crate::{Error, Remedy, text};

impl Folder {
    /// The files that disagree with the cluster. An absent file is no fault.
    pub fn findings(&self, cluster: &Cluster) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, bytes) in &self.0 {
            let (bytes, profile) = (bytes.expose(), &cluster.definition.profile);
            let finding = match (part_in(name), admin_region(name, cluster)) {
                (Some(part), _) => pem_difference(profile, part, bytes),
                (_, Some(region)) => kubeconfig_difference(cluster, region, bytes),
                _ if name == PARAMETERS => {
                    cluster.other_encryption_key(bytes).or_else(|| parameters_difference(profile, bytes))
                }
                _ => None,
            };
            findings.extend(finding.map(|finding| finding.in_file(name)));
        }
        findings
    }
}

fn differs(found: impl Into<String>) -> Finding {
    Problem::FileDiffers { found: found.into() }.into()
}

fn pem_difference(profile: &Profile, part: EntryPart, bytes: &[u8]) -> Option<Finding> {
    if profile.pem(part)?.is_written_as(bytes) {
        return None;
    }
    let file = Value::from_file(part, bytes);
    let found = match file.state() {
        _ if profile.agrees_with(&file) => return None,
        State::Ready(_) if part.is_key() => "another key",
        State::Ready(_) => "another certificate",
        State::Empty => "an empty file",
        _ => "something that cannot be read",
    };
    Some(differs(found).in_field(part.to_string()))
}

fn kubeconfig_difference(cluster: &Cluster, region: &str, bytes: &[u8]) -> Option<Finding> {
    let server = cluster.addresses.server(region);
    if cluster.kubeconfig(&server).is_ok_and(|ours| ours.expose().as_bytes() == bytes) {
        return None;
    }
    let read = || {
        let documents = document::parse(text::decode(bytes)?.expose())?;
        let only = documents.first().filter(|document| kubeconfig::is_kubeconfig(document));
        kubeconfig::read(only.ok_or_else(|| Error::new("it is not a kubeconfig"))?, &|_| {
            Err(Error::new("it names a file"))
        })
    };
    let config = match read() {
        Ok(config) => config,
        Err(error) => return Some(differs(error.to_string())),
    };
    let [ca, admin] = [ca(), administrator()].map(|entry| cluster.definition.profile.chain(entry));
    let is_admin =
        |user: &kubeconfig::UserEntry| user.certificates == admin && user.keys[0].public_key() == admin[0].public_key();
    let mut servers = config.clusters.iter().filter_map(|cluster| cluster.server.as_ref());
    // With aadProfile, aks-engine's kubeconfig has no client certificate.
    let is_for_entra = config.users.is_empty();
    if !ca.is_empty() && !config.clusters.iter().any(|cluster| cluster.roots == ca) {
        // Such a one is shared, and must never be rewritten with the administrator's key.
        let by_hand = "put the base64 of ca.crt in its certificate-authority-data";
        Some(if is_for_entra { differs("another CA").into_warning().remedy(by_hand) } else { differs("another CA") })
    } else if !admin.is_empty() && !is_for_entra && !config.users.iter().any(is_admin) {
        Some(differs("another client certificate or key"))
    } else if !servers.any(|url| url.eq_ignore_ascii_case(&server)) {
        Some(
            Finding::from(Problem::ServerDiffers { server })
                .into_warning()
                .remedy("if that is not intended, correct its server"),
        )
    } else {
        None
    }
}

/// That file is aks-engine's, so it is never rewritten, and only earns a warning.
fn parameters_difference(profile: &Profile, bytes: &[u8]) -> Option<Finding> {
    let theirs = parameters::read_profile(bytes).unwrap_or_default();
    let stale = theirs.values().filter(|value| !profile.agrees_with(value));
    let parameters: Vec<String> = stale.map(|value| table::parameter(value.part())).collect();
    (!parameters.is_empty()).then(|| {
        Finding::from(Problem::ParametersDiffer { parameters }).into_warning().remedy(Remedy::UpdateParameters)
    })
}
