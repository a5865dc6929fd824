//! Whether a certificate chains to a root, as Go's crypto/x509 would decide it.
//!
//! OpenSSL builds and validates each path. Go differs from it in places, and stops at the first fault where an operator
//! wants them all, so `rules` then goes over the path that was built.

mod constraints;
mod ends;
mod fault;
mod policy;
mod rules;
mod search;

use std::collections::HashMap;
use std::sync::RwLock;

use jiff::Timestamp;

pub(crate) use ends::links_up;
pub use ends::{as_tree, chain_ends};
pub(crate) use fault::{Fault, Verdict};

use super::revocation::{self, Status};
use super::{Certificate, Purpose, RevocationList, Subject};

/// Certificates by subject.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pool(HashMap<Subject, Vec<Certificate>>);

impl Pool {
    pub(crate) fn new<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> Self {
        let mut seen = std::collections::HashSet::new();
        let mut pool = Self::default();
        for certificate in certificates.into_iter().filter(|certificate| seen.insert(*certificate)) {
            pool.0.entry(certificate.subject().clone()).or_default().push(certificate.clone());
        }
        pool
    }

    pub(crate) fn named(&self, subject: &Subject) -> &[Certificate] {
        self.0.get(subject).map_or(&[], Vec::as_slice)
    }

    fn contains(&self, certificate: &Certificate) -> bool {
        self.named(certificate.subject()).contains(certificate)
    }
}

/// A set of roots. It remembers the issuers that it has validated, and may be shared between threads.
#[derive(Debug)]
pub struct Trust {
    roots: Pool,
    /// Paths up from an intermediate whose signatures hold, and which have no name or policy constraints.
    validated: RwLock<HashMap<Subject, Vec<Vec<Certificate>>>>,
}

/// What a certificate is checked for.
#[derive(Clone, Copy)]
pub(crate) struct VerifyOptions<'a> {
    pub(crate) at: Timestamp,
    /// Each must be allowed by the whole path.
    pub(crate) purposes: &'a [Purpose],
    pub(crate) revocation_lists: &'a [RevocationList],
}

impl Trust {
    /// Trusts exactly these certificates.
    pub fn new(roots: &[Certificate]) -> Self {
        Self { roots: Pool::new(roots), validated: RwLock::default() }
    }

    pub(crate) fn roots(&self) -> impl Iterator<Item = &Certificate> {
        self.roots.0.values().flatten()
    }

    /// Judges `leaf`, with `untrusted` as the possible intermediates.
    pub(crate) fn verify(&self, leaf: &Certificate, untrusted: &[&Pool], options: VerifyOptions<'_>) -> Verdict {
        let mut verdict = self.by_known_issuer(leaf, untrusted, options).unwrap_or_else(|| {
            let verdict = search::best_path(leaf, &self.roots, untrusted, options);
            if verdict.faults.is_empty() && verdict.path.len() > 2 && is_unconstrained(&verdict.path[1..]) {
                let mut validated = self.validated.write().unwrap_or_else(std::sync::PoisonError::into_inner);
                let paths = validated.entry(leaf.issuer().clone()).or_default();
                if !paths.iter().any(|path| path[..] == verdict.path[1..]) {
                    paths.push(verdict.path[1..].to_vec());
                }
            }
            verdict
        });
        if verdict.anchored && !options.revocation_lists.is_empty() {
            add_revocation(&mut verdict, options);
        }
        verdict
    }

    /// A leaf directly under a root or a validated intermediate needs no path building: one signature check settles
    /// it. Any fault is left to the full search, which may find a better path.
    fn by_known_issuer(&self, leaf: &Certificate, untrusted: &[&Pool], options: VerifyOptions<'_>) -> Option<Verdict> {
        let mut candidates: Vec<Vec<Certificate>> = vec![Vec::new(); usize::from(self.roots.contains(leaf))];
        candidates.extend(self.roots.named(leaf.issuer()).iter().map(|root| vec![root.clone()]));
        candidates.extend(self.validated.read().ok()?.get(leaf.issuer()).into_iter().flatten().cloned());
        candidates.into_iter().take(crate::limits::PATH_EFFORT).find_map(|issuers| {
            // What another target brought along must not hide that this one lacks it.
            let intermediates = &issuers[..issuers.len().saturating_sub(1)];
            let at_hand = intermediates.iter().all(|needed| untrusted.iter().any(|pool| pool.contains(needed)));
            let path = [std::slice::from_ref(leaf), &issuers].concat();
            let sound = at_hand
                && rules::faults(&path, true, options).is_empty()
                && issuers.first().is_none_or(|issuer| is_unconstrained(&path) && leaf.is_issued_by(issuer));
            sound.then_some(Verdict { path, anchored: true, faults: Vec::new() })
        })
    }
}

fn is_unconstrained(path: &[Certificate]) -> bool {
    path.iter()
        .all(|certificate| !certificate.extensions().constrains_names && !certificate.extensions().constrains_policies)
}

fn add_revocation(verdict: &mut Verdict, options: VerifyOptions<'_>) {
    for (depth, link) in verdict.path.windows(2).enumerate() {
        let fault = match revocation::status(options.revocation_lists, &link[0], &link[1], options.at) {
            Status::Good => continue,
            Status::Revoked(since) => Fault::Revoked(since),
            Status::Unknown(reason) => Fault::RevocationUnknown(reason),
            Status::NotCovered => Fault::NoRevocationList,
        };
        verdict.faults.push((depth, fault));
    }
}
