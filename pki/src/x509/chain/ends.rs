//! Telling what a file of certificates in any order is about.

use std::collections::{HashMap, HashSet};

use super::Pool;
use crate::limits;
use crate::x509::{Certificate, Subject};

/// The certificates that a file exists to present. The others are their possible issuers.
///
/// These are the ones that issue no other. A spare CA beside a leaf is not one of them, as no client would look at it.
pub fn chain_ends(certificates: &[Certificate]) -> Vec<&Certificate> {
    if let [only] = certificates {
        return vec![only];
    }
    let mut seen = HashSet::new();
    let distinct: Vec<&Certificate> = certificates.iter().filter(|certificate| seen.insert(*certificate)).collect();
    let mut namesakes: HashMap<&Subject, usize> = HashMap::new();
    distinct.iter().for_each(|certificate| *namesakes.entry(certificate.subject()).or_default() += 1);
    let has_namesake = |certificate: &Certificate| namesakes[certificate.subject()] > 1;
    // Only a namesake could have signed what names itself as its issuer. So most roots need no check of a signature.
    let may_be_from_another = |certificate: &Certificate| {
        !certificate.is_self_issued() || has_namesake(certificate) && !certificate.is_self_signed()
    };
    let mut issued: HashMap<&Subject, Vec<&Certificate>> = HashMap::new();
    for certificate in distinct.iter().filter(|certificate| may_be_from_another(certificate)) {
        issued.entry(certificate.issuer()).or_default().push(certificate);
    }
    let is_leaf = |certificate: &Certificate| {
        certificate.why_not_a_signer().is_some() || !certificate.is_ca() && !certificate.is_self_signed()
    };
    // Beside a leaf, a CA is not checked in any case.
    let has_leaf = distinct.iter().any(|certificate| is_leaf(certificate));
    let issues_another = |certificate: &Certificate| {
        let mut others = issued.get(certificate.subject()).into_iter().flatten().filter(|other| **other != certificate);
        // Nothing escapes its check by sharing a name with somebody's issuer.
        match certificate.is_ca() && (has_leaf || !has_namesake(certificate)) {
            true => others.next().is_some(),
            false => others.take(limits::NAMESAKES).any(|other| other.is_issued_by(certificate)),
        }
    };
    let mut ends: Vec<&Certificate> =
        distinct.iter().copied().filter(|certificate| !issues_another(certificate)).collect();
    if ends.iter().any(|end| is_leaf(end)) {
        ends.retain(|end| is_leaf(end) || *end == distinct[0] && !end.is_self_signed());
    }
    if ends.is_empty() {
        // CAs that only sign each other.
        ends.extend(distinct.first());
    }
    ends
}

/// `ca` and the CAs above it among `certificates`, nearest first and without the roots.
pub(crate) fn links_up(ca: &Certificate, certificates: &[Certificate]) -> Vec<Certificate> {
    let pool = Pool::new(certificates.iter().filter(|other| other.is_ca()));
    let mut links = Vec::from_iter((!ca.is_self_signed()).then(|| ca.clone()));
    for next in 0..limits::CHAIN_LENGTH {
        let Some(link) = links.get(next).cloned() else { break };
        for issuer in pool.possible_issuers(&link).take(limits::NAMESAKES) {
            if !links.contains(issuer) && link.is_issued_by(issuer) && !issuer.is_self_signed() {
                links.push(issuer.clone());
            }
        }
    }
    links
}

/// Each distinct certificate with its depth, issuers before what they signed.
pub fn as_tree(certificates: &[Certificate]) -> Vec<(usize, &Certificate)> {
    let pool = Pool::new(certificates);
    let mut children: HashMap<&Certificate, Vec<&Certificate>> = HashMap::new();
    let mut tops = Vec::new();
    for certificate in certificates {
        let mut namesakes = pool.possible_issuers(certificate).take(limits::NAMESAKES);
        match namesakes
            .find(|issuer| issuer.public_key() != certificate.public_key() && certificate.is_issued_by(issuer))
        {
            Some(issuer) => children.entry(issuer).or_default().push(certificate),
            None => tops.push(certificate),
        }
    }
    let (mut tree, mut seen) = (Vec::new(), HashSet::new());
    // CAs that only sign each other have no top, so every certificate gets a turn as one.
    let mut stack: Vec<(usize, &Certificate)> =
        tops.into_iter().chain(certificates).rev().map(|top| (0, top)).collect();
    while let Some((depth, certificate)) = stack.pop() {
        if seen.insert(certificate) {
            tree.push((depth, certificate));
            stack.extend(children.get(certificate).into_iter().flatten().rev().map(|child| (depth + 1, *child)));
        }
    }
    tree
}
