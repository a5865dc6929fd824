//! Checking each certificate and key of a profile against its row in the table.

use std::collections::BTreeMap;

use super::chain::{fault_finding, weak_key};
use super::{Checker, Finding, Problem, Severity};
use crate::definition::{Definition, Entry, Leaf, Process, Profile, RequiredName};
use crate::x509::{Certificate, Fault, KeyKind, Name, Pool, PublicKey, Trust};

impl Checker {
    pub(crate) fn entries(&self, definition: &Definition, entries: impl Iterator<Item = Entry>) -> Vec<Finding> {
        let profile = &definition.profile;
        let cas = profile.entries().into_iter().filter(|entry| entry.is_ca() && profile.certificate(*entry).is_some());
        let trusts: BTreeMap<Entry, Trust> = cas.map(|ca| (ca, Trust::new(profile.chain(ca)))).collect();
        let mut findings = Vec::new();
        for entry in entries {
            findings.extend(key_findings(profile, entry).into_iter().map(|finding| finding.at(entry.key())));
            let Some(certificate) = profile.certificate(entry) else { continue };
            findings.extend(self.path(profile, entry, trusts.get(&entry.issuer().unwrap_or(entry))));
            let mut own: Vec<Finding> = self.expiring(certificate).into_iter().chain(weak_key(certificate)).collect();
            own.extend(match entry.leaf() {
                Some(leaf) => leaf_findings(definition, entry, leaf, certificate),
                None => ca_findings(definition, entry),
            });
            findings.extend(own.into_iter().map(|finding| finding.at(entry.certificate())));
        }
        findings.into_iter().map(|finding| self.with_remedy(finding, profile)).collect()
    }

    /// Without its CA, a certificate is its own root, which still checks its dates and usage.
    fn path(&self, profile: &Profile, entry: Entry, trust: Option<&Trust>) -> Vec<Finding> {
        let chain = profile.chain(entry);
        let options = self.options(entry.leaf().map_or(&[], |leaf| leaf.purposes));
        let verdict = trust.unwrap_or(&Trust::new(&chain[..1])).verify(&chain[0], &[&Pool::new(&chain[1..])], options);
        let finding = |(depth, fault): &(usize, Fault)| match fault {
            Fault::IssuerMissing | Fault::UntrustedRoot | Fault::IssuerKeyDiffers(_) => {
                let is_namesake = matches!(fault, Fault::IssuerKeyDiffers(_));
                Finding::from(Problem::WrongIssuer { certificate: chain[0].clone(), ca: entry.issuer(), is_namesake })
                    .at(entry.certificate())
            }
            _ => {
                let is_root = verdict.anchored && depth + 1 == verdict.path.len();
                let owner = entry.issuer().filter(|_| *depth > 0 && is_root).unwrap_or(entry);
                fault_finding(&verdict.path, *depth, fault).at(owner.certificate())
            }
        };
        let intermediates = verdict.path.iter().take(verdict.path.len() - 1).skip(1);
        let expiring = intermediates.filter_map(|intermediate| self.expiring(intermediate));
        verdict.faults.iter().map(finding).chain(expiring.map(|finding| finding.at(entry.certificate()))).collect()
    }
}

fn ca_findings(definition: &Definition, entry: Entry) -> Vec<Finding> {
    let chain = definition.profile.chain(entry);
    let ca = &chain[0];
    let mut findings =
        Vec::from_iter(ca.why_not_a_signer().map(|reason| fault_finding(chain, 0, &Fault::NotCa(reason))));
    let is_external = definition.table.is_loose && definition.profile.get(entry.key()).is_none();
    if chain.len() > 1 && !is_external && entry.key().distribution().readers.contains(&Process::ControllerManager) {
        findings.push(Problem::CaBundle { certificates: chain.to_vec() }.into());
    }
    if let Some(hash) = ca.signature_algorithm().broken_hash() {
        findings.push(Finding::from(Problem::WeakRootSignature { certificate: ca.clone(), hash }).into_warning());
    }
    findings
}

fn leaf_findings(definition: &Definition, entry: Entry, leaf: &Leaf, certificate: &Certificate) -> Vec<Finding> {
    let required = definition.names.of(leaf.required_names, entry);
    let by_source = required.chunk_by(|one, other| one.source == other.source);
    let mut findings: Vec<Finding> = by_source.filter_map(|names| missing_names(entry, certificate, names)).collect();
    let subject = certificate.subject().clone();
    let identity = definition.identity(entry);
    if let Some(group) = identity.missing_group(&subject) {
        findings.push(Problem::GroupMissing { entry, group, subject }.into());
    } else if !identity.allows_user(&subject) {
        findings.push(Problem::WrongUser { entry, users: identity.users, subject }.into());
    } else if !identity.groups.is_empty() && subject.common_name().is_none_or(|name| name.is_empty()) {
        findings.push(Problem::CommonNameMissing { entry, subject }.into());
    }
    findings
}

/// One finding for the names that come from one setting.
fn missing_names(entry: Entry, certificate: &Certificate, names: &[RequiredName]) -> Option<Finding> {
    let missing: Vec<Name> =
        names.iter().map(|required| &required.name).filter(|name| !certificate.covers(name)).cloned().collect();
    let severity = match (missing.len(), names[0].essential) {
        (0, _) => return None,
        (_, true) => Severity::Error,
        _ if names.len() == 1 => return None,
        // Every region is wanted when none is chosen, but older aks-engine knew fewer.
        (count, _) if names.len() - count > 1 => Severity::Warning,
        _ => Severity::Error,
    };
    let problem =
        Problem::NamesMissing { entry, missing, source: names[0].source, listed: certificate.names().to_vec() };
    Some(Finding::from(problem).severity(severity))
}

fn key_findings(profile: &Profile, entry: Entry) -> Vec<Finding> {
    let Some(key) = profile.key(entry).map(|key| key.public_key()) else { return Vec::new() };
    let certifies_key = |entry: &Entry| profile.certificate(*entry).is_some_and(|other| other.public_key() == key);
    let mut problems = Vec::new();
    if let Some(certificate) = profile.certificate(entry).filter(|_| !certifies_key(&entry)) {
        let owner = profile.entries().into_iter().find(certifies_key);
        problems.push(Problem::KeyOfOtherCertificate {
            subject: certificate.subject().clone(),
            kind: key.kind(),
            owner,
        });
    }
    if entry.issuer().as_ref().is_some_and(certifies_key) {
        problems.push(Problem::CaKeyReused { entry });
    }
    if entry.is_key_pair() {
        return key_pair_problem(profile, entry, key).into_iter().map(Finding::from).collect();
    }
    // kube-apiserver reads this key a second time, with a narrower parser, to sign service-account tokens.
    let is_sec1 = || profile.content(entry.key()).is_ok_and(|pem| pem.expose().contains("BEGIN EC PRIVATE KEY"));
    if entry.row().signs_tokens && !matches!(key.kind(), KeyKind::Rsa(_)) && !is_sec1() {
        problems.push(Problem::UnusableTokenKey { kind: key.kind() });
    }
    problems.into_iter().map(Finding::from).collect()
}

/// The public half may list earlier keys too, whose tokens are still in use.
fn key_pair_problem(profile: &Profile, entry: Entry, key: &PublicKey) -> Option<Problem> {
    let listed = profile.public_keys(entry);
    if key.kind() == KeyKind::Ed25519 {
        Some(Problem::UnusableTokenKey { kind: key.kind() })
    } else {
        (!listed.is_empty() && !listed.contains(key)).then(|| Problem::KeyOfOtherPair { entry, kind: key.kind() })
    }
}
