//! Whether a folder's files agree with its apimodel.

use super::{Folder, PARAMETERS, admin_region, place_of};
use crate::check::{Code, Finding, Severity};
use crate::definition::Definition;
use crate::formats::document;
use crate::manifest::{kubeconfig, parameters};
use crate::profile::{Content, Part, Place, Role, Slot};
use crate::{Error, emit, text};

impl Folder {
    /// The files that disagree with the definition. An absent file is no fault.
    pub fn findings(&self, definition: &Definition) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, bytes) in &self.0 {
            let finding = match (place_of(name), admin_region(name, definition)) {
                (Some(place), _) => pem_difference(definition, place, bytes.expose()),
                (_, Some(region)) => kubeconfig_difference(definition, region, bytes.expose()),
                _ if name == PARAMETERS => parameters_difference(definition, bytes.expose()),
                _ => None,
            };
            findings.extend(finding.map(|finding| finding.in_file(name)));
        }
        findings
    }
}

fn pem_difference(definition: &Definition, place: Place, bytes: &[u8]) -> Option<Finding> {
    let (ours, material) = (definition.profile.slot(place), definition.profile.material(place)?);
    if bytes == material.text.expose().as_bytes() {
        return None;
    }
    let theirs = Slot::from_file(bytes, place);
    let found = match theirs.content {
        _ if theirs.agrees_with(ours) => return None,
        Content::Material(_) if place.part == Part::Key => "another key",
        Content::Material(_) => "another certificate",
        Content::Empty => "an empty file",
        _ => "something that cannot be read",
    };
    Some(Finding::new(Code::FileMismatch, "the file disagrees with the apimodel", found).in_field(place.field()))
}

fn kubeconfig_difference(definition: &Definition, region: &str, bytes: &[u8]) -> Option<Finding> {
    let server = definition.cluster.server(region);
    if emit::kubeconfig::admin(definition, &server).is_ok_and(|ours| ours.expose().as_bytes() == bytes) {
        return None;
    }
    let differs =
        |found: &str| Some(Finding::new(Code::FileMismatch, "the kubeconfig disagrees with the apimodel", found));
    let read = || {
        let documents = document::parse(text::decode(bytes)?.expose())?;
        let only = documents.first().filter(|document| kubeconfig::is_kubeconfig(document));
        kubeconfig::read(only.ok_or_else(|| Error::new("it is not a kubeconfig"))?, &|_| {
            Err(Error::new("it names a file"))
        })
    };
    let config = match read() {
        Ok(config) => config,
        Err(error) => return differs(&error.message),
    };
    let profile = &definition.profile;
    let (ca, admin) = (profile.chain(Role::Ca), profile.chain(Role::KubeConfig));
    let is_admin =
        |user: &kubeconfig::UserEntry| user.certificates == admin && user.keys[0].public_key() == admin[0].public_key();
    if !ca.is_empty() && !config.clusters.iter().any(|cluster| cluster.roots == ca) {
        let finding = differs("another CA")?;
        // A kubeconfig for Entra sign-in is shared, and must never be rewritten with the administrator's key.
        let by_hand = "put the base64 of ca.crt in its certificate-authority-data";
        Some(if config.users.is_empty() { finding.severity(Severity::Warning).next(by_hand) } else { finding })
    // With aadProfile, aks-engine's kubeconfig has no client certificate.
    } else if !admin.is_empty() && !config.users.is_empty() && !config.users.iter().any(is_admin) {
        differs("another client certificate or key")
    } else if !config
        .clusters
        .iter()
        .any(|cluster| cluster.server.as_ref().is_some_and(|url| url.eq_ignore_ascii_case(&server)))
    {
        let finding = differs("another server")?.expected(server).severity(Severity::Warning);
        Some(finding.next("if that is not intended, remove the file; `pki init` writes it again"))
    } else {
        None
    }
}

/// That file is aks-engine's, so it is never rewritten, and only earns a warning.
fn parameters_difference(definition: &Definition, bytes: &[u8]) -> Option<Finding> {
    let theirs = parameters::read_profile(bytes).unwrap_or_default();
    let stale = theirs.slots().filter(|(place, slot)| !slot.agrees_with(definition.profile.slot(*place)));
    let stale: Vec<String> = stale.map(|(place, _)| place.parameter()).collect();
    let finding = Finding::new(
        Code::FileMismatch,
        "a deployment from this file would use other certificates than the apimodel's",
        text::list(&stale),
    );
    (!stale.is_empty())
        .then(|| finding.severity(Severity::Warning).next("update it with `pki export arm-parameters --merge`"))
}
