//! What Go 1.26 demands of a path, apart from signatures and name and policy constraints.

use super::{Fault, VerifyOptions};
use crate::x509::{Algorithm, Certificate, KeyKind};

/// Every fault of `path`, which starts at the leaf and, if `anchored`, ends at a trusted root.
pub(super) fn faults(path: &[Certificate], anchored: bool, options: VerifyOptions<'_>) -> Vec<(usize, Fault)> {
    let mut faults = Vec::new();
    for (depth, certificate) in path.iter().enumerate() {
        let mut add = |fault| faults.push((depth, fault));
        let is_root = depth + 1 == path.len() && (anchored || certificate.subject() == certificate.issuer());
        // Unlike many verifiers, Go holds the root to its dates too.
        if options.at > certificate.not_after() {
            add(Fault::Expired);
        } else if options.at < certificate.not_before() {
            add(Fault::NotYetValid);
        }
        if let Some(reason) = &certificate.extensions().refusal {
            add(Fault::Refused(reason.clone()));
        } else if certificate.public_key().kind() == KeyKind::Other {
            add(Fault::Undecided("a key that is not RSA, P-256, P-384, P-521 or Ed25519".to_owned()));
        }
        for purpose in options.purposes {
            if certificate.purposes().is_some_and(|allowed| !allowed.contains(purpose)) {
                add(Fault::Usage(*purpose));
            }
        }
        // A root is trusted as it stands, whatever signed it.
        if !is_root {
            signature_fault(certificate).map(&mut add);
        }
        if depth > 0 {
            signer_faults(certificate, depth, is_root, &mut add);
        }
    }
    faults
}

fn signature_fault(certificate: &Certificate) -> Option<Fault> {
    match certificate.signature_algorithm() {
        Algorithm::Other => Some(Fault::Refused(
            "a signature algorithm that Go does not accept, such as DSA or RSA-PSS with an unusual salt".to_owned(),
        )),
        algorithm => algorithm.broken_hash().map(Fault::BrokenHash),
    }
}

fn signer_faults(signer: &Certificate, depth: usize, is_root: bool, add: &mut impl FnMut(Fault)) {
    let version_1_intermediate = (!is_root && !signer.is_ca()).then_some("it has no basic constraints");
    if let Some(reason) = signer.why_not_a_signer().or(version_1_intermediate) {
        add(Fault::NotCa(reason));
    }
    // RFC 5280 leaves self-issued certificates out of this count. Go does not.
    if let Some(limit) = signer.path_length().filter(|limit| depth - 1 > *limit as usize) {
        add(Fault::PathLength(limit));
    }
    if matches!(signer.public_key().kind(), KeyKind::Rsa(..1024)) {
        add(Fault::Refused("an RSA key of less than 1024 bits".to_owned()));
    }
}
