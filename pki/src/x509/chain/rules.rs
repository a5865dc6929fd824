//! What Go 1.26 demands of a path whose signatures hold.

use super::{Fault, Verdict, VerifyOptions, policy};
use crate::x509::revocation::{self, Status};
use crate::x509::{Algorithm, Breach, Certificate, GoRefusal, KeyKind};

/// Names every fault of `path`, which starts at the leaf and, if `anchored`, ends at a trusted root.
pub(super) fn judge(path: &[&Certificate], anchored: bool, options: VerifyOptions<'_>) -> Verdict {
    let mut faults = Vec::new();
    for (depth, certificate) in path.iter().enumerate() {
        let above = &path[depth + 1..];
        let is_root = above.is_empty() && (anchored || depth > 0 && certificate.is_self_issued());
        let mut found = own_faults(certificate, depth, is_root, options);
        found.extend(above.iter().flat_map(|ca| name_faults(certificate, ca)));
        if anchored {
            found.extend(match above.first() {
                Some(issuer) => revocation_fault(certificate, issuer, options),
                None => is_distrusted(certificate, options).then_some(Fault::Distrusted),
            });
        }
        faults.extend(found.into_iter().map(|fault| (depth, fault)));
    }
    // A root's own policies do not count.
    if anchored && !policy::holds(&path[..path.len().saturating_sub(1)]) {
        faults.push((0, Fault::Policy));
    }
    Verdict { path: path.iter().copied().cloned().collect(), anchored, faults }
}

/// The faults that a certificate has at this depth, whatever else is on the path.
pub(super) fn own_faults(
    certificate: &Certificate,
    depth: usize,
    is_root: bool,
    options: VerifyOptions<'_>,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    // Unlike many verifiers, Go holds the root to its dates too.
    if options.at > certificate.not_after() {
        faults.push(Fault::Expired);
    } else if options.at < certificate.not_before() {
        faults.push(Fault::NotYetValid);
    }
    faults.extend(certificate.extensions().refusals.iter().cloned().map(Fault::Refused));
    faults.extend(key_fault(certificate, depth > 0));
    let is_allowed = |purpose| certificate.purposes().is_none_or(|allowed| allowed.contains(purpose));
    faults.extend(options.purposes.iter().filter(|purpose| !is_allowed(purpose)).copied().map(Fault::Usage));
    // A root is trusted as it stands, whatever signed it.
    if !is_root {
        faults.extend(match certificate.signature_algorithm() {
            Algorithm::Other => Some(Fault::Refused(GoRefusal::SignatureAlgorithm)),
            algorithm => algorithm.broken_hash().map(Fault::BrokenHash),
        });
    }
    if depth > 0 {
        let version_1_intermediate = (!is_root && !certificate.is_ca()).then_some("it has no basic constraints");
        faults.extend(certificate.why_not_a_signer().or(version_1_intermediate).map(Fault::NotCa));
        // RFC 5280 leaves self-issued certificates out of this count. Go does not.
        faults.extend(certificate.path_length().filter(|limit| depth - 1 > *limit as usize).map(Fault::PathLength));
    }
    faults
}

/// Whether Go takes `issuer` for a certificate that is already on the path: one with its subject, key and names.
pub(super) fn closes_loop(path: &[&Certificate], issuer: &Certificate) -> bool {
    let names = &issuer.extensions().encoded_names;
    let twins =
        path.iter().filter(|other| other.subject() == issuer.subject() && other.public_key() == issuer.public_key());
    // Go stops looking at the first twin of which only one has alternative names.
    let their_names = twins.map(|twin| &twin.extensions().encoded_names);
    their_names.take_while(|theirs| theirs.is_some() == names.is_some()).any(|theirs| theirs == names)
}

fn key_fault(certificate: &Certificate, is_signer: bool) -> Option<Fault> {
    let key = certificate.public_key();
    let is_about_key = |refusal: &GoRefusal| matches!(refusal, GoRefusal::UnknownCurve | GoRefusal::InvalidPoint);
    let refusals = &certificate.extensions().refusals;
    if refusals.iter().any(is_about_key) {
        None
    } else if is_signer && !key.can_sign_for_go() {
        Some(Fault::Refused(GoRefusal::SigningKey))
    } else if !is_signer && key.is_off_its_curve() {
        // A signer's point is tested with its signature.
        Some(Fault::Refused(GoRefusal::InvalidPoint))
    } else {
        (key.kind() == KeyKind::Other && refusals.is_empty()).then_some(Fault::UnsupportedKey)
    }
}

/// RFC 5280 exempts a self-issued CA from the constraints above it. Go does not.
fn name_faults(certificate: &Certificate, ca: &Certificate) -> Vec<Fault> {
    let Some(constraints) = &ca.extensions().name_constraints else { return Vec::new() };
    let judged: Vec<_> =
        certificate.names().iter().filter_map(|name| Some((constraints.breach(name)?, name))).collect();
    let fault = |breach| {
        let names: Vec<_> = judged.iter().filter(|(how, _)| *how == breach).map(|(_, name)| (*name).clone()).collect();
        (!names.is_empty()).then(|| Fault::NameConstraints { names, ca: ca.clone(), breach })
    };
    [Breach::NotPermitted, Breach::Excluded, Breach::Incomparable].into_iter().filter_map(fault).collect()
}

fn is_distrusted(root: &Certificate, options: VerifyOptions<'_>) -> bool {
    root.trusted_for()
        .is_some_and(|trusted| trusted.is_empty() || !options.purposes.iter().all(|wanted| trusted.contains(wanted)))
}

fn revocation_fault(certificate: &Certificate, issuer: &Certificate, options: VerifyOptions<'_>) -> Option<Fault> {
    if options.revocation_lists.is_empty() {
        return None;
    }
    match revocation::status(options.revocation_lists, certificate, issuer, options.at) {
        Status::Good => None,
        Status::Revoked(since) => Some(Fault::Revoked(since)),
        Status::Unknown(doubt) => Some(Fault::RevocationUnknown(doubt)),
        Status::NotCovered => Some(Fault::NoRevocationList),
    }
}
