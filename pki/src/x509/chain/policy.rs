//! Certificate policies, by pkix-path.
//!
//! OpenSSL needs to be told that any policy will do, and its Rust binding has no way to say so.

use pkix_path::{SignatureVerifier, TrustAnchor, ValidationPolicy};
use x509_cert::der::Decode;
use x509_cert::spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};

use super::Fault;
use crate::limits;
use crate::x509::Certificate;

/// The policy fault of a path that is otherwise sound, and that ends in its root.
pub(super) fn fault(path: &[Certificate]) -> Option<Fault> {
    // As in Go, a root's own policy extensions do not count.
    let (root, issued) = path.split_last()?;
    if !issued.iter().any(|certificate| certificate.extensions().constrains_policies) {
        return None;
    }
    let undecided = |reason: &str| Some(Fault::Undecided(format!("policy constraints {reason}")));
    // Each mapping can multiply the policy tree.
    let growth = issued
        .iter()
        .fold(1, |size: usize, certificate| size.saturating_mul(1 + certificate.extensions().policy_mappings));
    if growth > 10 * limits::PATH_EFFORT {
        return undecided("with more mappings than can be followed");
    }
    let parse = |certificate: &Certificate| x509_cert::Certificate::from_der(certificate.der());
    let (Ok(root), Ok(chain)) = (parse(root), issued.iter().map(parse).collect::<Result<Vec<_>, _>>()) else {
        return undecided("on a certificate with an unusual encoding");
    };
    // Dates have been judged already, so any moment at which all are valid will do.
    let moment = issued.iter().map(Certificate::not_before).max()?.as_second().unsigned_abs();
    match pkix_path::validate_path(
        &chain,
        &[TrustAnchor::from_cert(root)],
        &ValidationPolicy::new(moment),
        &AlreadyVerified,
    ) {
        Ok(_) => None,
        Err(pkix_path::Error::PolicyViolation { .. }) => Some(Fault::Policy),
        Err(other) => undecided(&format!("that could not be evaluated: {other}")),
    }
}

/// Every signature of the path was checked when it was built.
struct AlreadyVerified;

impl SignatureVerifier for AlreadyVerified {
    fn verify_signature(
        &self,
        _: AlgorithmIdentifierRef<'_>,
        _: SubjectPublicKeyInfoRef<'_>,
        _: &[u8],
        _: &[u8],
    ) -> Result<(), signature::Error> {
        Ok(())
    }
}
