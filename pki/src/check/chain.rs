//! Checking certificates against roots.

use std::collections::HashSet;

use rayon::prelude::*;

use super::{Checker, Code, Finding, Problem, Report, Severity, Summary, without_repeats};
use crate::definition::{Entry, NameSet, Profile};
use crate::formats::kubeconfig::EMBED_CA;
use crate::formats::{CertificateSet, Issuers, Order};
use crate::x509::{
    Certificate, Fault, KeyKind, Name, Pool, Purpose, Trust, Verdict, VerifyOptions, faults_of_path, links_up,
};
use crate::{Input, Remedy};

const FEWER_CAS: &str = "give Go programs only the CAs that this chain needs";

impl Checker {
    /// Checks the certificates of a file, a kubeconfig entry or a Secret.
    pub fn certificates(&self, set: &CertificateSet) -> Report {
        let own = match (&set.issuers, &self.roots) {
            (Issuers::OnlyRoots(roots), _) | (Issuers::DefaultRoots(roots) | Issuers::ServerRoots(roots), None) => {
                Some(Trust::new(roots))
            }
            _ => None,
        };
        let trust = own.as_ref().or(self.roots.as_ref()).unwrap_or_else(|| self.system());
        let purposes: Vec<Purpose> = set.purposes.iter().copied().chain(self.criteria.purpose).collect();
        let mut report = self.certificates_under(set, trust, &purposes, &self.criteria.names);
        let is_untrusted = |finding: &Finding| {
            matches!(finding.code(), Code::WrongRoot | Code::MissingIntermediate | Code::IssuerKeyDiffers)
        };
        if matches!(set.issuers, Issuers::ServerRoots(_)) && own.is_some() && report.findings.iter().any(is_untrusted) {
            report = self.client_of_other_ca(set, &purposes);
        }
        report.findings.extend(receptor_findings(set).map(|finding| Finding { field: set.field.clone(), ..finding }));
        report
    }

    /// An API server may take clients from another CA than its own, as on k3s. Only it can tell.
    fn client_of_other_ca(&self, set: &CertificateSet, purposes: &[Purpose]) -> Report {
        let client = &set.certificates[0];
        let top = links_up(client, &set.certificates).pop().unwrap_or_else(|| client.clone());
        let root = set.certificates.iter().find(|root| top.is_issued_by(root)).cloned().unwrap_or(top);
        let has_no_issuer = root == *client;
        let mut report = self.certificates_under(set, &Trust::new(&[root]), purposes, &self.criteria.names);
        if has_no_issuer && !self.criteria.revocation_lists.is_empty() {
            // Without the issuer's key, no CRL can be believed.
            let unknown = fault_finding(&set.certificates, 0, &Fault::NoRevocationList).remedy(Input::Root);
            report.findings.push(Finding { field: set.field.clone(), ..unknown });
        }
        let finding = if matches!(&set.issuers, Issuers::ServerRoots(roots) if roots.is_empty()) {
            let remedy = Remedy::manual(EMBED_CA).or(Input::Root);
            Finding::from(Problem::ClientIssuerUnknown { certificate: client.clone() })
                .severity(Severity::Unchecked)
                .remedy(remedy)
        } else {
            Finding::from(Problem::ClientOfOtherCa { certificate: client.clone() })
        };
        report.findings.push(Finding { field: set.field.clone(), ..finding });
        report
    }

    pub(super) fn certificates_under(
        &self,
        set: &CertificateSet,
        trust: &Trust,
        purposes: &[Purpose],
        names: &[Name],
    ) -> Report {
        let pool = Pool::new(&set.with_issuers());
        let ends = set.ends();
        let check = |end: &&Certificate| {
            let verdict = trust.verify(end, &[&pool, &self.intermediates], self.options(purposes));
            let mut findings = self.path_findings(&verdict, trust);
            findings.extend(names.iter().filter_map(|name| wrong_name(end, name)));
            (findings, verdict.path)
        };
        // A single chain is not worth starting threads for.
        let checked: Vec<_> =
            if ends.len() > 8 { ends.par_iter().map(check).collect() } else { ends.iter().map(check).collect() };
        let mut seen = HashSet::new();
        let on_paths = checked.iter().flat_map(|(_, path)| path).filter(|certificate| seen.insert(*certificate));
        let certificates = on_paths.map(|certificate| Summary::new(set.field.clone(), certificate)).collect();
        let findings = checked.into_iter().flat_map(|(findings, _)| findings).chain(unmatched_key(set));
        let findings = findings.map(|finding| Finding { field: set.field.clone(), ..finding }).collect();
        Report { findings: without_repeats(findings), certificates }
    }

    pub(super) fn options<'a>(&'a self, purposes: &'a [Purpose]) -> VerifyOptions<'a> {
        VerifyOptions { at: self.at, purposes, revocation_lists: &self.criteria.revocation_lists }
    }

    fn path_findings(&self, verdict: &Verdict, trust: &Trust) -> Vec<Finding> {
        let faults = verdict.faults.iter().map(|(depth, fault)| match fault_finding(&verdict.path, *depth, fault) {
            finding if matches!(finding.code(), Code::WrongRoot | Code::MissingIntermediate) => {
                let roots = trust.roots().take(Self::ROOTS_NAMED + 1).map(|root| root.subject().clone()).collect();
                Finding { problem: Problem::Untrusted { problem: Box::new(finding.problem), roots }, ..finding }
            }
            finding => finding,
        });
        // Go accepts RSA from 1024 bits.
        let weak = verdict.path.iter().filter_map(weak_key).map(Finding::into_warning);
        faults.chain(weak).chain(verdict.path.iter().filter_map(|certificate| self.expiring(certificate))).collect()
    }

    /// A finding names this many roots at most, so that it stays small beside a whole fleet's.
    pub(super) const ROOTS_NAMED: usize = 6;

    /// The checks that the user's roots and names add for a cluster.
    pub(crate) fn criteria_findings(&self, profile: &Profile) -> Vec<Finding> {
        let mut findings = Vec::new();
        for entry in profile.entries().into_iter().filter(|entry| entry.is_ca() && !entry.row().is_made_on_nodes) {
            let (Some(trust), Some(ca)) = (&self.roots, profile.certificate(entry)) else { continue };
            let mut verdict = trust.verify(ca, &[&self.intermediates], self.options(&[]));
            // What a renewed CA signed is trusted under its earlier certificate too.
            if let Some((_, Fault::ReissuedRoot(root))) =
                verdict.faults.iter().find(|(_, fault)| matches!(fault, Fault::ReissuedRoot(_)))
            {
                verdict = trust.verify(root, &[], self.options(&[]));
            }
            for finding in self.path_findings(&verdict, trust) {
                findings.push(
                    match finding.code() {
                        // The check of its entry reports these.
                        Code::Expired | Code::Expiring | Code::NotYetValid | Code::WeakKey
                            if finding.problem.certificate() == Some(ca) =>
                        {
                            continue;
                        }
                        Code::WrongRoot | Code::MissingIntermediate | Code::IssuerKeyDiffers => {
                            finding.remedy(Remedy::from(Input::Root).or(Input::Intermediate).or(Input::CloudRoot))
                        }
                        _ => finding,
                    }
                    .at(entry.certificate()),
                );
            }
            findings.extend(self.limits_from_above(profile, entry, &verdict.path));
        }
        if let Some((entry, server)) = api_server(profile) {
            let missing = |name: &Name| Some(wrong_name(server, name)?.remedy(Remedy::AddName(name.to_string())));
            findings
                .extend(self.criteria.names.iter().filter_map(missing).map(|finding| finding.at(entry.certificate())));
        }
        findings
    }

    /// What the CAs above a cluster's CA forbid its leaves. `ca_path` leads from that CA to a root.
    fn limits_from_above(&self, profile: &Profile, ca: Entry, ca_path: &[Certificate]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for leaf in profile.entries().into_iter().filter(|leaf| leaf.issuer() == Some(ca)) {
            let (Some(certificate), Some(row)) = (profile.certificate(leaf), leaf.leaf()) else { continue };
            let path = [std::slice::from_ref(certificate), ca_path].concat();
            for (depth, fault) in faults_of_path(&path.iter().collect::<Vec<_>>(), self.options(row.purposes)) {
                let is_from_above = match &fault {
                    Fault::NameConstraints { ca: limiting, .. } => depth == 0 && Some(limiting) != ca_path.first(),
                    Fault::Usage(_) | Fault::PathLength(_) => depth > 1,
                    Fault::Policy => ca_path.len() > 1,
                    _ => false,
                };
                if is_from_above {
                    findings.push(fault_finding(&path, depth, &fault).at(leaf.certificate()));
                }
            }
        }
        findings
    }

    /// Whether a certificate is outside its dates, or soon will be.
    pub(crate) fn dates(&self, certificate: &Certificate) -> Option<Finding> {
        let fault = (self.at > certificate.not_after()).then_some(Fault::Expired);
        let fault = fault.or((self.at < certificate.not_before()).then_some(Fault::NotYetValid));
        fault
            .map(|fault| fault_finding(std::slice::from_ref(certificate), 0, &fault))
            .or_else(|| self.expiring(certificate))
    }

    pub(super) fn severity_of_expiring(&self) -> Severity {
        self.criteria.expires_within.map_or(Severity::Warning, |_| Severity::Error)
    }

    pub(super) fn expiring(&self, certificate: &Certificate) -> Option<Finding> {
        let end = certificate.not_after();
        (self.at <= end && end < self.horizon).then(|| {
            let days = end.duration_since(self.at).as_hours() / 24;
            let problem = Problem::Expiring { certificate: certificate.clone(), days, wanted_until: self.horizon };
            Finding::from(problem).severity(self.severity_of_expiring())
        })
    }
}

/// receptor's own signer reads no other kind of key.
fn receptor_findings(set: &CertificateSet) -> Option<Finding> {
    let kind = set.certificates.first().filter(|_| set.signs_for_receptor)?.public_key().kind();
    let remedy = Remedy::manual("use an RSA CA, and issue the execution nodes' certificates again").or(Remedy::IssueCa);
    (!matches!(kind, KeyKind::Rsa(_))).then(|| Finding::from(Problem::ReceptorCaNotRsa { kind }).remedy(remedy))
}

pub(super) fn api_server(profile: &Profile) -> Option<(Entry, &Certificate)> {
    let serves_api = |entry: &Entry| entry.leaf().is_some_and(|leaf| leaf.required_names == NameSet::ApiServer);
    let entry = profile.entries().into_iter().find(serves_api)?;
    Some((entry, profile.certificate(entry)?))
}

/// The finding for the fault of the certificate at `depth` in `path`.
pub(super) fn fault_finding(path: &[Certificate], depth: usize, fault: &Fault) -> Finding {
    let finding = Finding::from(Problem::Chain { certificate: path[depth].clone(), depth, fault: fault.clone() });
    match fault {
        Fault::IssuerMissing if path[depth].is_ca() => {
            finding.remedy(Remedy::from(Input::Root).or(Input::Intermediate))
        }
        Fault::ReissuedRoot(_) => {
            finding.remedy(Remedy::manual("trust this very certificate too").or("check only what it signed"))
        }
        Fault::Distrusted => {
            finding.remedy("use another root, or drop the settings with `openssl x509 -in FILE -out NEW_FILE`")
        }
        Fault::TooManyIssuers => finding.remedy(FEWER_CAS),
        Fault::DependsOnOrder => finding.remedy(FEWER_CAS).into_warning(),
        // As with `openssl verify -crl_check`, a CRL is demanded for the leaf alone.
        Fault::NoRevocationList if depth > 0 => finding.into_warning(),
        _ => finding,
    }
}

pub(super) fn wrong_name(certificate: &Certificate, wanted: &Name) -> Option<Finding> {
    if certificate.covers(wanted) {
        return None;
    }
    let in_subject = certificate.subject().common_name().and_then(|name| name.parse::<Name>().ok());
    let (certificate, wanted) = (certificate.clone(), wanted.clone());
    Some(match in_subject {
        Some(name) if name.covers(&wanted) => Problem::NameOnlyInCn { certificate, wanted }.into(),
        _ => Problem::WrongName { certificate, wanted }.into(),
    })
}

pub(super) fn weak_key(certificate: &Certificate) -> Option<Finding> {
    let is_weak = matches!(certificate.public_key().kind(), KeyKind::Rsa(..2048));
    is_weak.then(|| Problem::WeakKey { certificate: certificate.clone() }.into())
}

/// A key that comes with certificates must belong to one of them, and to the first where that is the leaf.
fn unmatched_key(set: &CertificateSet) -> Option<Finding> {
    set.keys.first()?;
    let candidates = &set.certificates[..if set.order == Order::LeafFirst { 1 } else { set.certificates.len() }];
    let certified: HashSet<Vec<u8>> = candidates.iter().map(|candidate| candidate.public_key().identifier()).collect();
    let stray = set.keys.iter().find(|key| !certified.contains(&key.identifier()))?;
    let subject = candidates[0].subject().clone();
    let finding = Finding::from(Problem::KeyOfOtherCertificate { subject, kind: stray.kind(), owner: None });
    let is_misplaced = set.certificates.iter().any(|certificate| certificate.public_key() == stray);
    Some(if is_misplaced {
        finding.remedy("put the key's certificate first, and its issuers after it")
    } else {
        finding
    })
}
