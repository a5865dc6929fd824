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
        sound: None,
        closest: None,
    };
    let mut outcome = search.extend(0);
    if let Some(mut verdict) = search.sound {
        verdict.faults.extend((search.steps_taken > GO_TRIES).then_some((0, Fault::DependsOnOrder)));
        return verdict;
    }
    if outcome.is_continue() {
        search.round = Round::AnyIssuer;
        search.names_seen.clear();
        outcome = search.extend(0);
    }
    let mut verdict = search.closest.unwrap_or_else(|| rules::judge(&[leaf], false, options));
    if outcome == ControlFlow::Break(SearchEnd::OutOfSteps) && !verdict.anchored {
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
    /// The first path that passes.
    sound: Option<Verdict>,
    /// The best of those that fail.
    closest: Option<Verdict>,
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// Follows only the issuers that Go follows, so that no number of faulty ones can hide a good path.
    SoundIssuers,
    /// Follows faulty issuers too, to tell what is wrong.
    AnyIssuer,
}

#[derive(PartialEq)]
enum SearchEnd {
    /// No further step can change the verdict.
    Settled,
    OutOfSteps,
}

impl<'a> Search<'a> {
    /// Tries each issuer of the path's last certificate, and tells whether one of them led to a root.
    /// `tries` is how many issuers Go considers on its way here, in the luckiest order.
    fn extend(&mut self, mut tries: usize) -> ControlFlow<SearchEnd, bool> {
        let child = self.path[self.path.len() - 1];
        self.allow_for(child.issuer());
        let (mut is_dead_end, had_sound_path) = (true, self.sound.is_some());
        let mut anchored_by: Option<&Certificate> = None;
        for (is_root, hint) in [true, false].into_iter().flat_map(|is_root| Hint::ALL.map(|hint| (is_root, hint))) {
            let group = self.candidates(child, is_root, hint);
            // Go takes a group in the order that it was given. So the steps of a whole group count as its worst case,
            // even those after a sound path.
            for &issuer in &group {
                self.spend(1)?;
                // One key made the signature. Once it is known, the rest of a fleet's namesakes need no check.
                let is_other_key = anchored_by.is_some_and(|signer| signer.public_key() != issuer.public_key());
                if !is_other_key && self.may_follow(child, issuer, is_root) {
                    is_dead_end = false;
                    if self.follow(issuer, is_root, tries + 1)? {
                        anchored_by = Some(issuer);
                    }
                }
            }
            if self.sound.is_some() && !had_sound_path {
                break;
            }
            tries += group.len();
        }
        if is_dead_end && self.round == Round::AnyIssuer {
            let fault = dead_end::explain(&self.path, &self.trust.roots, self.untrusted);
            self.end_short(self.path.len() - 1, fault)?;
        }
        ControlFlow::Continue(anchored_by.is_some())
    }

    fn follow(&mut self, issuer: &'a Certificate, is_root: bool, tries: usize) -> ControlFlow<SearchEnd, bool> {
        self.path.push(issuer);
        let reached_root = if is_root {
            self.end_at_root(tries).map_continue(|()| true)
        } else if self.path.len() > GO_TRIES {
            self.end_short(0, Fault::TooManyIssuers).map_continue(|()| false)
        } else {
            self.extend(tries)
        };
        self.path.pop();
        reached_root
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
        // Go comes upon these faults only further up, and has spent its tries by then.
        let is_found_later = |fault: &Fault| matches!(fault, Fault::Usage(_) | Fault::BrokenHash(_));
        let is_sound = || rules::own_faults(issuer, self.path.len(), is_root, self.options).iter().all(is_found_later);
        match self.round {
            Round::SoundIssuers => is_sound() && self.trust.signatures.is_signed_by(child, issuer),
            // A signature that nothing can check is a fault of its own, and the path goes on by name.
            Round::AnyIssuer => {
                child.signature_algorithm() == Algorithm::Other || self.trust.signatures.is_signed_by(child, issuer)
            }
        }
    }

    fn end_at_root(&mut self, tries: usize) -> ControlFlow<SearchEnd> {
        if self.sound.is_some() {
            return ControlFlow::Continue(());
        }
        let mut verdict = rules::judge(&self.path, true, self.options);
        verdict.faults.extend((tries > GO_TRIES).then_some((0, Fault::TooManyIssuers)));
        if verdict.failures() == 0 {
            self.sound = Some(verdict);
            ControlFlow::Continue(())
        } else if verdict.failures() == rules::judge(&self.path[..1], false, self.options).failures() {
            // Only the leaf is at fault, as it would be on any path.
            self.closest = Some(verdict);
            ControlFlow::Break(SearchEnd::Settled)
        } else {
            self.consider(verdict)
        }
    }

    fn end_short(&mut self, depth: usize, fault: Fault) -> ControlFlow<SearchEnd> {
        let mut verdict = rules::judge(&self.path, false, self.options);
        verdict.faults.push((depth, fault));
        self.consider(verdict)
    }

    /// Keeps a failed path if it is the closest so far.
    fn consider(&mut self, verdict: Verdict) -> ControlFlow<SearchEnd> {
        let bytes: usize = verdict.path.iter().map(|certificate| certificate.der().len()).sum();
        if self.closest.as_ref().is_none_or(|closest| distance(&verdict) < distance(closest)) {
            self.closest = Some(verdict);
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
    fn spend(&mut self, steps: usize) -> ControlFlow<SearchEnd> {
        self.steps_taken += steps;
        if self.sound.is_some() && self.steps_taken > GO_TRIES {
            ControlFlow::Break(SearchEnd::Settled)
        } else if self.steps_taken > self.steps_allowed {
            ControlFlow::Break(SearchEnd::OutOfSteps)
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
