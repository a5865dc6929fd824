//! The search, on graphs of CAs. The rules for one path are compared with real Go's in the command's tests.

use super::*;
use crate::x509::testing::{Draft, NOW};

fn verdict(leaf: &Certificate, roots: &[Certificate], untrusted: &[Certificate]) -> Verdict {
    let options = VerifyOptions { at: NOW, purposes: &[Purpose::Server], revocation_lists: &[] };
    Trust::new(roots).verify(leaf, &[&Pool::new(untrusted)], options)
}

/// So many roots named `ca`, with the keys from 1 up.
fn fleet(size: u32, draft: impl Fn(Draft) -> Draft) -> Vec<Certificate> {
    (1..=size).map(|key| draft(Draft::ca("ca", key)).self_signed()).collect()
}

#[test]
fn every_fault_of_the_closest_path_is_named() {
    let root = Draft::ca("root", 1).path_length(0).expired().self_signed();
    let middle = Draft::ca("middle", 2).expired().signed_by("root", 1);
    let stray = Draft::ca("middle", 2).signed_by("elsewhere", 9);
    let leaf = Draft::leaf(3).client_only().signed_by("middle", 2);
    let found = verdict(&leaf, std::slice::from_ref(&root), &[stray, middle.clone()]);
    assert_eq!(found.path, [leaf, middle, root]);
    let usage = Fault::Usage(Purpose::Server);
    assert_eq!(found.faults, [(0, usage), (1, Fault::Expired), (2, Fault::Expired), (2, Fault::PathLength(0))]);
}

#[test]
fn of_two_issues_of_a_root_the_longer_lasting_is_used() {
    let (old, new) = (Draft::ca("ca", 1).until("310101000000Z").self_signed(), Draft::ca("ca", 1).self_signed());
    let leaf = Draft::leaf(2).signed_by("ca", 1);
    for roots in [[old.clone(), new.clone()], [new.clone(), old.clone()]] {
        assert_eq!(verdict(&leaf, &roots, &[]).path[1], new);
    }
    assert_eq!(verdict(&new, std::slice::from_ref(&old), &[]).faults, [(0, Fault::ReissuedRoot(old))]);
}

#[test]
fn an_intermediate_of_one_leaf_does_not_serve_the_next() {
    let trust = Trust::new(&[Draft::ca("root", 1).self_signed()]);
    let (middle, leaf) = (Draft::ca("middle", 2).signed_by("root", 1), Draft::leaf(3).signed_by("middle", 2));
    let options = VerifyOptions { at: NOW, purposes: &[], revocation_lists: &[] };
    assert_eq!(trust.verify(&leaf, &[&Pool::new([&middle])], options).faults, []);
    assert_eq!(trust.verify(&leaf, &[], options).faults, [(0, Fault::IssuerMissing)]);
}

#[test]
fn a_fleet_may_be_larger_than_the_budget() {
    let roots = fleet(2_500, Draft::with_key_identifiers);
    let leaf = || Draft::leaf(0).with_key_identifiers();
    assert_eq!(verdict(&leaf().signed_by("ca", 2_500), &roots, &[]).faults, []);
    assert_eq!(verdict(&leaf().expired().signed_by("ca", 7), &roots, &[]).faults, [(0, Fault::Expired)]);
    let stranger = verdict(&leaf().signed_by("ca", 9_999), &roots, &[]);
    assert!(matches!(stranger.faults[..], [(0, Fault::IssuerKeyDiffers(_))]), "{:?}", stranger.faults);
}

#[test]
fn gos_limit_warns_where_order_decides_and_fails_where_it_does_not() {
    let (roots, leaf) = (fleet(101, |draft| draft), Draft::leaf(0).signed_by("ca", 1));
    assert_eq!(verdict(&leaf, &roots[..100], &[]).faults, []);
    assert_eq!(verdict(&leaf, &roots, &[]).faults, [(0, Fault::DependsOnOrder)]);
    // Go tries every root of the issuer's name before the first intermediate.
    let (successor, leaf) = ([Draft::ca("ca", 200).signed_by("ca", 1)], Draft::leaf(0).signed_by("ca", 200));
    assert_eq!(verdict(&leaf, &roots[..98], &successor).faults, [(0, Fault::DependsOnOrder)]);
    assert_eq!(verdict(&leaf, &roots[..99], &successor).faults, [(0, Fault::TooManyIssuers)]);
}

#[test]
fn a_path_may_have_as_many_cas_as_go_follows() {
    let link = |level: u32| Draft::ca(&level.to_string(), level).signed_by(&(level + 1).to_string(), level + 1);
    let (cas, leaf): (Vec<_>, _) = ((1..=101).map(link).collect(), Draft::leaf(0).signed_by("1", 1));
    assert_eq!(verdict(&leaf, &cas[99..100], &cas).faults, []);
    assert_eq!(verdict(&leaf, &cas[100..], &cas).faults, [(0, Fault::TooManyIssuers)]);
}

#[test]
fn cas_that_all_sign_each_other_end_the_search() {
    let pairs = (1..=8).flat_map(|key| (1..=8).map(move |signer| (key, signer)));
    let mesh: Vec<_> = pairs.map(|(key, signer)| Draft::ca("ca", key).signed_by("ca", signer)).collect();
    let found = verdict(&Draft::leaf(0).signed_by("ca", 1), &[], &mesh);
    assert_eq!(found.faults.last(), Some(&(0, Fault::TooManyIssuers)));
}

#[test]
fn faulty_namesakes_do_not_hide_a_sound_path() {
    let mut cas: Vec<_> = (2..50).map(|signer| Draft::ca("middle", 2).expired().signed_by("middle", signer)).collect();
    cas.push(Draft::ca("middle", 2).signed_by("root", 1));
    let roots = [Draft::ca("root", 1).self_signed()];
    assert_eq!(verdict(&Draft::leaf(0).signed_by("middle", 2), &roots, &cas).faults, []);
}
