//! Checking certificates against roots.

use rayon::prelude::*;

use super::{Checker, Code, Finding, Outcome, Severity, Summary, without_repeats, wording};
use crate::profile::{Profile, Role};
use crate::target::Holding;
use crate::text;
use crate::x509::{Certificate, Name, Pool, Purpose, Trust, Verdict, VerifyOptions};

impl Checker {
    /// Checks the certificates of a file, a kubeconfig entry or a Secret.
    pub fn holding(&self, holding: &Holding) -> Outcome {
        if let Some(finding) = unreadable_entry(holding) {
            return finding.into();
        }
        let own = (holding.trusts_neighbours && (self.roots.is_none() || holding.stands_apart))
            .then(|| Trust::new(&holding.neighbours));
        let trust = own.as_ref().or(self.roots.as_ref()).unwrap_or_else(|| self.system());
        let purposes: Vec<Purpose> = holding.purposes.iter().copied().chain(self.criteria.purpose).collect();
        self.holding_under(holding, trust, &purposes, &self.criteria.names)
    }

    pub(super) fn holding_under(
        &self,
        holding: &Holding,
        trust: &Trust,
        purposes: &[Purpose],
        names: &[Name],
    ) -> Outcome {
        let pool = Pool::new(holding.certificates.iter().chain(&holding.neighbours));
        let ends = holding.ends();
        let check = |end: &&Certificate| {
            let verdict = trust.verify(end, &[&pool, &self.intermediates], self.options(purposes));
            let mut findings = self.path_findings(&verdict, trust);
            findings.extend(names.iter().filter_map(|name| wording::wrong_name(end, name)));
            (findings, verdict.path)
        };
        // A single chain is not worth starting threads for.
        let checked: Vec<_> =
            if ends.len() > 8 { ends.par_iter().map(check).collect() } else { ends.iter().map(check).collect() };
        let mut seen = std::collections::HashSet::new();
        let on_paths = checked.iter().flat_map(|(_, path)| path).filter(|certificate| seen.insert(*certificate));
        let certificates = on_paths.map(|certificate| Summary::new(holding.field.clone(), certificate)).collect();
        let mut findings: Vec<Finding> =
            checked.into_iter().flat_map(|(findings, _)| findings).chain(unmatched_key(holding)).collect();
        findings.iter_mut().for_each(|finding| finding.field.clone_from(&holding.field));
        Outcome { findings: without_repeats(findings), certificates }
    }

    pub(super) fn options<'a>(&'a self, purposes: &'a [Purpose]) -> VerifyOptions<'a> {
        VerifyOptions { at: self.at, purposes, revocation_lists: &self.criteria.revocation_lists }
    }

    fn path_findings(&self, verdict: &Verdict, trust: &Trust) -> Vec<Finding> {
        let roots = || {
            let mut names: Vec<String> = trust.roots().map(wording::named).collect();
            names.sort();
            if names.len() > 6 { format!("one of the {} trusted roots", names.len()) } else { text::list(names) }
        };
        let faults = verdict.faults.iter().map(|(depth, fault)| match wording::fault(&verdict.path, *depth, fault) {
            finding if matches!(finding.code, Code::WrongRoot | Code::MissingIntermediate) => {
                finding.expected(format!("a path to {}", roots()))
            }
            finding => finding,
        });
        // Go accepts RSA from 1024 bits.
        let weak = verdict.path.iter().filter_map(wording::weak_key).map(|finding| finding.severity(Severity::Warning));
        faults.chain(weak).chain(verdict.path.iter().filter_map(|certificate| self.expiring(certificate))).collect()
    }

    /// The checks that the user's roots and names add for a cluster.
    pub(super) fn profile_under_roots(&self, profile: &Profile) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let (Some(trust), Some(ca)) = (&self.roots, profile.certificate(Role::Ca)) {
            let verdict = trust.verify(ca, &[&self.intermediates], self.options(&[]));
            let is_known = |finding: &Finding| {
                finding.message.starts_with(&wording::named(ca))
                    && matches!(finding.code, Code::Expired | Code::Expiring | Code::NotYetValid | Code::WeakKey)
            };
            for finding in self.path_findings(&verdict, trust).into_iter().filter(|finding| !is_known(finding)) {
                let hint = "--root is what the cluster's CA must chain to, through any --intermediate; a custom cloud's root goes in --cloud-root";
                let is_rootless =
                    matches!(finding.code, Code::WrongRoot | Code::MissingIntermediate | Code::IssuerKeyDiffers);
                findings.push(if is_rootless { finding.next(hint) } else { finding }.at(Role::Ca.certificate()));
            }
        }
        if let Some(server) = profile.certificate(Role::ApiServer) {
            let missing = self.criteria.names.iter().filter_map(|name| wording::wrong_name(server, name));
            findings.extend(
                missing.map(|finding| finding.next("add it with `pki renew --san`").at(Role::ApiServer.certificate())),
            );
        }
        findings
    }
}

/// The finding for an entry of a Secret that could not be read.
pub fn unreadable_entry(holding: &Holding) -> Option<Finding> {
    Some(Finding { field: holding.field.clone(), ..Finding::unreadable(holding.error.as_ref()?) })
}

/// A key that comes with certificates must belong to one of them, and to the first where that is the leaf.
fn unmatched_key(holding: &Holding) -> Option<Finding> {
    let candidates = &holding.certificates[..if holding.leaf_is_first { 1 } else { holding.certificates.len() }];
    let certified: std::collections::HashSet<Vec<u8>> =
        candidates.iter().take_while(|_| !holding.keys.is_empty()).map(|c| c.public_key().identifier()).collect();
    let stray = holding.keys.iter().find(|key| !certified.contains(&key.public_key().identifier()))?;
    let message = format!("the private key does not belong to {}", wording::named(&candidates[0]));
    let finding = Finding::new(Code::KeyMismatch, message, format!("another {} key", stray.public_key().kind()));
    let is_misplaced = holding.certificates.iter().any(|certificate| certificate.public_key() == stray.public_key());
    Some(if is_misplaced { finding.next("put the key's certificate first, and its issuers after it") } else { finding })
}
