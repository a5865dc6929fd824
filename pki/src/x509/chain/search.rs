//! Path building: depth first, roots before intermediates and by key identifier, as Go does it.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::pool::{self, Hint};
use super::{Fault, Pool, Trust, Verdict, VerifyOptions, dead_end, rules};
use crate::x509::{Algorithm, Certificate, Subject};

/// Go gives up once it has considered this many possible issuers for one leaf.
const GO_TRIES: usize = 100;
/// The steps that a search starts with. It also gets one in each round for every CA with a name that it looks up, so
/// its time is linear in a bundle of any size.
const STEPS: usize = 20 * GO_TRIES;
/// Judging a path costs a step for so many of its bytes, since names and policies can be many.
const BYTES_PER_STEP: usize = 4096;

/// The first path without faults, or else the one that comes closest.
pub(super) fn best_path(trust: &Trust, leaf: &Certificate, untrusted: &[&Pool], options: VerifyOptions<'_>) -> Verdict {
    let mut search = Search {
        trust,
        untrusted,
        options,
        round: Round::SoundIssuers,
        path: vec![leaf],
        names_seen: HashSet::new(),
        steps_allowed: STEPS,
        steps_taken: 0,
        best: None,
    };
    let mut outcome = search.extend(Tries::default());
    if outcome.is_continue() {
        search.round = Round::AnyIssuer;
        search.names_seen.clear();
        outcome = search.extend(Tries::default());
    }
    let mut verdict = search.best.unwrap_or_else(|| rules::judge(&[leaf], false, options));
    if outcome == ControlFlow::Break(Stop::OutOfSteps) && !verdict.anchored {
        verdict.faults.push((0, Fault::TooManyIssuers));
    }
    verdict
}

struct Search<'a> {
    trust: &'a Trust,
    untrusted: &'a [&'a Pool],
    options: VerifyOptions<'a>,
    round: Round,
    /// From the leaf up to the certificate whose issuer is sought.
    path: Vec<&'a Certificate>,
    names_seen: HashSet<&'a Subject>,
    steps_allowed: usize,
    steps_taken: usize,
    best: Option<Verdict>,
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// Follows only the issuers that Go follows, so that no number of faulty ones can hide a good path.
    SoundIssuers,
    /// Follows faulty issuers too, to tell what is wrong.
    AnyIssuer,
}

#[derive(PartialEq)]
enum Stop {
    /// No other path can have fewer faults.
    Settled,
    OutOfSteps,
}

/// How many issuers Go considers on its way up a path. The order in which it was given them decides within these bounds.
#[derive(Clone, Copy, Default)]
struct Tries {
    least: usize,
    most: usize,
}

impl<'a> Search<'a> {
    /// Tries each issuer of the path's last certificate, and tells whether one of them led to a root.
    fn extend(&mut self, below: Tries) -> ControlFlow<Stop, bool> {
        let child = self.path[self.path.len() - 1];
        self.allow_for(child.issuer());
        let (mut passed_over, mut is_dead_end) = (0, true);
        let mut anchored_by: Option<&Certificate> = None;
        for (is_root, hint) in [true, false].into_iter().flat_map(|is_root| Hint::ALL.map(|hint| (is_root, hint))) {
            let candidates = self.candidates(child, is_root, hint);
            let tries =
                Tries { least: below.least + passed_over + 1, most: below.most + passed_over + candidates.len() };
            passed_over += candidates.len();
            for issuer in candidates {
                self.spend(1)?;
                // One key made the signature. Once it is known, the rest of a fleet's namesakes need no check.
                let is_other_key = anchored_by.is_some_and(|signer| signer.public_key() != issuer.public_key());
                if is_other_key || !self.may_follow(child, issuer, is_root) {
                    continue;
                }
                is_dead_end = false;
                self.path.push(issuer);
                let reached_root =
                    if is_root { self.reach_root(tries).map_continue(|()| true) } else { self.climb(tries) };
                self.path.pop();
                if reached_root? {
                    anchored_by = Some(issuer);
                }
            }
        }
        if is_dead_end && self.round == Round::AnyIssuer {
            let fault = dead_end::explain(&self.path, &self.trust.roots, self.untrusted);
            self.end_short(self.path.len() - 1, fault)?;
        }
        ControlFlow::Continue(anchored_by.is_some())
    }

    /// Goes on above an intermediate, unless the path is already longer than Go could follow.
    fn climb(&mut self, tries: Tries) -> ControlFlow<Stop, bool> {
        if self.path.len() <= GO_TRIES {
            return self.extend(tries);
        }
        self.end_short(0, Fault::TooManyIssuers).map_continue(|()| false)
    }

    fn candidates(&self, child: &Certificate, is_root: bool, hint: Hint) -> Vec<&'a Certificate> {
        if is_root {
            return self.trust.roots.hinted(child, hint).collect();
        }
        let supplied = self.untrusted.iter().flat_map(|pool| pool.hinted(child, hint));
        let mut candidates: Vec<&Certificate> = supplied.filter(|candidate| *candidate != self.path[0]).collect();
        candidates.sort_by_key(|candidate| pool::order(candidate));
        candidates.dedup();
        candidates
    }

    fn may_follow(&self, child: &Certificate, issuer: &Certificate, is_root: bool) -> bool {
        if rules::closes_loop(&self.path, issuer) {
            return false;
        }
        let is_sound = || rules::own_faults(issuer, self.path.len(), is_root, self.options).is_empty();
        match self.round {
            Round::SoundIssuers => is_sound() && self.trust.is_signed_by(child, issuer),
            // A signature that nothing can check is a fault of its own, and the path goes on by name.
            Round::AnyIssuer => {
                child.signature_algorithm() == Algorithm::Other || self.trust.is_signed_by(child, issuer)
            }
        }
    }

    fn reach_root(&mut self, tries: Tries) -> ControlFlow<Stop> {
        let mut verdict = rules::judge(&self.path, true, self.options);
        if tries.least > GO_TRIES {
            verdict.faults.push((0, Fault::TooManyIssuers));
        } else if verdict.failures() == 0 && tries.most.max(self.steps_taken) > GO_TRIES {
            verdict.faults.push((0, Fault::DependsOnOrder));
        }
        let failures = verdict.failures();
        if failures == 0 || failures == rules::judge(&self.path[..1], false, self.options).failures() {
            self.best = Some(verdict);
            return ControlFlow::Break(Stop::Settled);
        }
        self.consider(verdict)
    }

    fn end_short(&mut self, depth: usize, fault: Fault) -> ControlFlow<Stop> {
        let mut verdict = rules::judge(&self.path, false, self.options);
        verdict.faults.push((depth, fault));
        self.consider(verdict)
    }

    /// Keeps a failed path if it is the closest so far.
    fn consider(&mut self, verdict: Verdict) -> ControlFlow<Stop> {
        let bytes: usize = verdict.path.iter().map(|certificate| certificate.der().len()).sum();
        if self.best.as_ref().is_none_or(|best| distance(&verdict) < distance(best)) {
            self.best = Some(verdict);
        }
        self.spend(bytes / BYTES_PER_STEP)
    }

    fn allow_for(&mut self, name: &'a Subject) {
        if self.names_seen.insert(name) {
            let pools = self.untrusted.iter().copied().chain([&self.trust.roots]);
            self.steps_allowed += pools.map(|pool| pool.named(name).len()).sum::<usize>();
        }
    }

    /// A remembered signature costs as much as a new one, or the verdict would depend on the leaves before this one.
    fn spend(&mut self, steps: usize) -> ControlFlow<Stop> {
        self.steps_taken += steps;
        if self.steps_taken > self.steps_allowed {
            ControlFlow::Break(Stop::OutOfSteps)
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// Smaller is closer to a pass. A path that Go might accept comes before any that it would refuse.
fn distance(verdict: &Verdict) -> impl Ord + use<> {
    let has = |kind: fn(&Fault) -> bool| verdict.faults.iter().any(|(_, fault)| kind(fault));
    let is_refused =
        has(|fault| !matches!(fault, Fault::UnsupportedKey | Fault::RevocationUnknown(_) | Fault::NoRevocationList));
    let has_broken_link = has(|fault| matches!(fault, Fault::IssuerKeyDiffers(_)));
    (!verdict.anchored, is_refused, has_broken_link, verdict.failures())
}
