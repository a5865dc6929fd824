//! Why a path stops short of a root.

use super::{Fault, Pool, rules};
use crate::x509::Certificate;

/// The fault of the last certificate of `path`, for which no issuer could be followed.
pub(super) fn explain(path: &[&Certificate], roots: &Pool, untrusted: &[&Pool]) -> Fault {
    let top = path[path.len() - 1];
    let is_self_signed = top.is_self_signed();
    let mut namesakes = roots.possible_issuers(top);
    if let Some(root) = namesakes.find(|root| is_self_signed && root.public_key() == top.public_key()) {
        return Fault::ReissuedRoot(root.clone());
    }
    // Any namesake that closes no loop has had its key tried.
    let supplied = untrusted.iter().filter(|_| !is_self_signed).flat_map(|pool| pool.possible_issuers(top));
    if let Some(other) = roots.possible_issuers(top).chain(supplied).find(|other| !rules::closes_loop(path, other)) {
        return Fault::IssuerKeyDiffers(other.clone());
    }
    if is_self_signed {
        return Fault::UntrustedRoot;
    }
    let mut lookalikes =
        [roots].into_iter().chain(untrusted.iter().copied()).filter_map(|pool| pool.lookalike(top.issuer()));
    match lookalikes.find(|other| other.subject() != top.issuer()) {
        Some(other) => Fault::IssuerNameEncoding(other.clone()),
        None => Fault::IssuerMissing,
    }
}
