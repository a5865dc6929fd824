//! Path building and validation by OpenSSL.

use std::collections::{BTreeSet, HashSet, VecDeque};

use openssl::error::ErrorStack;
use openssl::stack::Stack;
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509, X509StoreContext, X509VerifyResult};

use super::{Fault, Pool, Verdict, VerifyOptions, constraints, policy, rules};
use crate::limits;
use crate::x509::{Algorithm, Certificate};

/// Values of `X509_V_ERR_*`, from OpenSSL's x509_vfy.h.
mod code {
    pub(super) const SIGNATURE_FAILURE: i32 = 7;
    pub(super) const NO_TRUSTED_ISSUER: [i32; 5] = [2, 18, 19, 20, 21];
    pub(super) const NAME_CONSTRAINTS: [i32; 2] = [47, 48];
}

/// A certificate that could be part of a path.
struct Candidate {
    certificate: Certificate,
    for_openssl: X509,
    is_root: bool,
}

/// The first path without faults, or else the one that comes closest.
///
/// OpenSSL commits to the first issuer that has the right name, where Go tries them all. So after a failure, each
/// certificate of the path that has a namesake is left out in turn.
pub(super) fn best_path(leaf: &Certificate, roots: &Pool, untrusted: &[&Pool], options: VerifyOptions<'_>) -> Verdict {
    let undecided =
        |reason| Verdict { path: vec![leaf.clone()], anchored: false, faults: vec![(0, Fault::Undecided(reason))] };
    if roots.contains(leaf) {
        let path = vec![leaf.clone()];
        return Verdict { faults: rules::faults(&path, true, options), path, anchored: true };
    }
    let too_much = || undecided(format!("more possible issuers or paths than the limit of {}", limits::PATH_EFFORT));
    let Some(candidates) = gather(leaf, roots, untrusted) else { return too_much() };
    let mut best: Option<Verdict> = None;
    let mut queue = VecDeque::from([BTreeSet::new()]);
    let mut tried = HashSet::new();
    while let Some(left_out) = queue.pop_front() {
        if tried.len() > limits::PATH_EFFORT {
            return too_much();
        }
        let kept: Vec<&Candidate> =
            (0..).zip(&candidates).filter(|(n, _)| !left_out.contains(n)).map(|(_, c)| c).collect();
        let Ok((path, result, depth)) = validate(leaf, &kept) else {
            return undecided("a certificate that OpenSSL cannot load".to_owned());
        };
        let mut verdict = judge(&path, result, depth, &kept, options);
        if verdict.faults.is_empty() {
            return verdict;
        }
        for (index, used) in (0..).zip(&candidates).filter(|(_, used)| path[1..].contains(&used.certificate)) {
            let namesakes = kept.iter().filter(|other| other.certificate.subject() == used.certificate.subject());
            let next: BTreeSet<usize> = left_out.iter().copied().chain([index]).collect();
            if namesakes.count() > 1 && tried.insert(next.clone()) {
                queue.push_back(next);
            }
        }
        if let Some((_, dead_end @ Fault::IssuerMissing)) = verdict.faults.last_mut() {
            *dead_end = explain_dead_end(&verdict.path, &kept, roots, untrusted);
        }
        if best.as_ref().is_none_or(|best| distance(&verdict) < distance(best)) {
            best = Some(verdict);
        }
    }
    if has_untold_namesakes(leaf, &candidates) {
        let mut verdict = undecided("two CAs of one name, without key identifiers to tell them apart".to_owned());
        verdict.faults.extend(rules::faults(&verdict.path, false, options));
        return verdict;
    }
    best.unwrap_or_else(too_much)
}

/// Whether there may be a path that OpenSSL cannot build. Without an authority key identifier, it takes a CA that a
/// namesake signed for self-signed, and takes a root for the issuer even when an intermediate of that name is.
fn has_untold_namesakes(leaf: &Certificate, candidates: &[Candidate]) -> bool {
    let of =
        |is_root: bool| candidates.iter().filter(move |known| known.is_root == is_root).map(|known| &known.certificate);
    let unmarked = || of(false).chain([leaf]).filter(|certificate| !certificate.extensions().names_issuer_key);
    of(false).filter(|issuer| !issuer.is_self_signed()).any(|issuer| {
        let is_shadowed =
            of(true).any(|root| root.subject() == issuer.subject() && root.public_key() != issuer.public_key());
        issuer.subject() == issuer.issuer() && !issuer.extensions().names_issuer_key
            || is_shadowed && unmarked().any(|child| child.is_issued_by(issuer))
    })
}

/// Smaller is closer to a pass. A path that Go might accept comes before any that it would refuse.
fn distance(verdict: &Verdict) -> impl Ord + use<> {
    let refused = verdict.faults.iter().any(|(_, fault)| !matches!(fault, Fault::Undecided(_)));
    let broken_link = verdict.faults.iter().any(|(_, fault)| matches!(fault, Fault::IssuerKeyDiffers(_)));
    (refused, broken_link, !verdict.anchored, verdict.faults.len())
}

/// Every certificate that names lead to from the leaf, or `None` past the limit. Names must be equal byte for byte, as
/// in Go; OpenSSL alone would also fold case and string types.
fn gather(leaf: &Certificate, roots: &Pool, untrusted: &[&Pool]) -> Option<Vec<Candidate>> {
    let mut found: Vec<Candidate> = Vec::new();
    let mut names = vec![leaf.issuer().clone()];
    let mut seen = HashSet::new();
    while let Some(name) = names.pop() {
        if !seen.insert(name.clone()) {
            continue;
        }
        let trusted = roots.named(&name).iter().map(|root| (root, true));
        for (certificate, is_root) in
            trusted.chain(untrusted.iter().flat_map(|pool| pool.named(&name)).map(|c| (c, false)))
        {
            if certificate == leaf || found.iter().any(|known| known.certificate == *certificate) {
                continue;
            }
            if found.len() == limits::PATH_EFFORT {
                return None;
            }
            names.extend((!is_root).then(|| certificate.issuer().clone()));
            if let Ok(for_openssl) = X509::from_der(certificate.der()) {
                found.push(Candidate { certificate: certificate.clone(), for_openssl, is_root });
            }
        }
    }
    Some(found)
}

/// The path that OpenSSL built, its result, and the depth at which it failed.
fn validate(
    leaf: &Certificate,
    kept: &[&Candidate],
) -> Result<(Vec<Certificate>, X509VerifyResult, usize), ErrorStack> {
    let (mut store, mut intermediates) = (X509StoreBuilder::new()?, Stack::new()?);
    // Dates and critical extensions are left to `rules`. As in Go, a root need not be self-signed.
    store.set_flags(
        X509VerifyFlags::NO_CHECK_TIME | X509VerifyFlags::IGNORE_CRITICAL | X509VerifyFlags::PARTIAL_CHAIN,
    )?;
    for candidate in kept {
        let certificate = candidate.for_openssl.clone();
        if candidate.is_root { store.add_cert(certificate)? } else { intermediates.push(certificate)? }
    }
    X509StoreContext::new()?.init(&store.build(), &*X509::from_der(leaf.der())?, &intermediates, |context| {
        context.verify_cert()?;
        let issuers = context.chain().into_iter().flatten().skip(1);
        let issuers = issuers.map_while(|used| kept.iter().find(|candidate| *candidate.for_openssl == *used));
        let path: Vec<_> = [leaf].into_iter().chain(issuers.map(|candidate| &candidate.certificate)).cloned().collect();
        let depth = (context.error_depth() as usize).min(path.len() - 1);
        Ok((path, context.error(), depth))
    })
}

fn judge(
    built: &[Certificate],
    result: X509VerifyResult,
    depth: usize,
    all: &[&Candidate],
    options: VerifyOptions<'_>,
) -> Verdict {
    let is_root =
        |certificate: &Certificate| all.iter().any(|known| known.is_root && known.certificate == *certificate);
    // OpenSSL leaves signatures to the end, so a failure of another kind can sit on a path that does not hold together.
    let holds =
        |link: &[Certificate]| link[0].signature_algorithm() == Algorithm::Other || link[0].is_issued_by(&link[1]);
    let first_broken = built.windows(2).position(|link| result != X509VerifyResult::OK && !holds(link));
    let path = built[..first_broken.map_or(built.len(), |broken| broken + 1)].to_vec();
    let anchored = first_broken.is_none() && path.len() > 1 && path.last().is_some_and(is_root);
    let mut faults = rules::faults(&path, anchored, options);
    if path.len() > limits::CHAIN_LENGTH {
        faults.push((0, Fault::Undecided(format!("a chain past the limit of {} certificates", limits::CHAIN_LENGTH))));
    }
    let code = result.as_raw();
    if let Some(broken) = first_broken {
        faults.push((broken, Fault::IssuerKeyDiffers(built[broken + 1].clone())));
    } else if !anchored {
        faults.push((path.len() - 1, Fault::IssuerMissing));
    } else if let Some(fault) = constraints::fault(&path, code::NAME_CONSTRAINTS.contains(&code).then_some(depth)) {
        faults.push(fault);
    } else if result != X509VerifyResult::OK && !explains(&faults, code) {
        faults.push((depth, Fault::Undecided(format!("something that OpenSSL refuses: {}", result.error_string()))));
    } else if faults.is_empty() {
        faults.extend(policy::fault(&path).map(|fault| (0, fault)));
    }
    Verdict { path, anchored, faults }
}

/// Whether our own faults already say why OpenSSL failed. Those that it was told to ignore do not.
fn explains(faults: &[(usize, Fault)], code: i32) -> bool {
    let unrelated = code == code::SIGNATURE_FAILURE || code::NO_TRUSTED_ISSUER.contains(&code);
    faults.iter().any(|(_, fault)| match fault {
        Fault::Refused(_) | Fault::Undecided(_) => true,
        Fault::NotCa(_) | Fault::PathLength(_) => !unrelated,
        _ => false,
    })
}

/// Says more exactly why a path stops short of a root.
fn explain_dead_end(path: &[Certificate], candidates: &[&Candidate], roots: &Pool, untrusted: &[&Pool]) -> Fault {
    let Some((top, below)) = path.split_last() else { return Fault::IssuerMissing };
    let namesakes: Vec<&Candidate> = candidates
        .iter()
        .copied()
        .filter(|known| known.certificate.subject() == top.issuer() && known.certificate != *top)
        .filter(|known| !below.contains(&known.certificate))
        .collect();
    let signer = namesakes.iter().find(|known| top.is_issued_by(&known.certificate));
    let is_self_signed = top.is_self_signed();
    let supplied = namesakes.iter().map(|known| &known.certificate).filter(|_| !is_self_signed);
    let other_key = roots.named(top.issuer()).iter().chain(supplied).find(|other| !top.is_issued_by(other));
    match (signer, other_key) {
        (Some(signer), _) if signer.is_root || !is_self_signed => Fault::Undecided(
            "an issuer that OpenSSL passes over although its key made the signature (key identifiers may disagree)"
                .to_owned(),
        ),
        (_, Some(other)) => Fault::IssuerKeyDiffers(other.clone()),
        _ if is_self_signed => Fault::UntrustedRoot,
        _ => {
            let wanted = top.issuer().to_string().to_lowercase();
            let all = [roots].into_iter().chain(untrusted.iter().copied()).flat_map(|pool| pool.0.values().flatten());
            let mut lookalikes = all.take(10 * limits::PATH_EFFORT).filter(|other| other.subject() != top.issuer());
            match lookalikes.find(|other| other.subject().to_string().to_lowercase() == wanted) {
                Some(issuer) => Fault::IssuerNameEncoding(issuer.clone()),
                None => Fault::IssuerMissing,
            }
        }
    }
}
