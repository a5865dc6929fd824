//! The planner on a made-up table with two CAs, to show that nothing in it assumes a layout or a single CA.

use jiff::Timestamp;

use super::Action::{self, Drop, Issue, Keep, Renew, ReplaceKey, UseGiven};
use super::{AT_ONCE, NewCa, Plan, Renewal, Replacement, Rotation, Settings};
use crate::check::Refusal;
use crate::definition::{
    Definition, Distribution, Entry, Holders, Kind, Leaf, NameSet, Names, Profile, RequiredName, Row, Table,
};
use crate::x509::{Certificate, Issuer, KeyType, Purpose};
use crate::{Cause, Period};

static TABLE: Table = Table {
    rows: &[
        row("front-ca", Kind::Ca { common_name: "front" }, Holders::Masters),
        Row { signs_tokens: true, ..row("web", leaf("front-ca", NameSet::ApiServer), Holders::Masters) },
        row("store-ca", Kind::Ca { common_name: "store" }, Holders::Masters),
        row("peer", leaf("store-ca", NameSet::OwnMaster), Holders::OwnMaster),
    ],
    file_name: |part| format!("{}.{}", part.entry, if part.is_key() { "key" } else { "crt" }),
    field: |_| None,
    enclosing_field: |_| None,
    is_loose: false,
};

const fn row(name: &'static str, kind: Kind, holders: Holders) -> Row {
    let both = Distribution { holders, owner: "root", readers: &[] };
    Row {
        name,
        alias: "",
        kind,
        certificate: both,
        key: both,
        signs_tokens: false,
        is_made_on_nodes: false,
        when_missing: "",
    }
}

const fn leaf(issuer: &'static str, names: NameSet) -> Kind {
    let purposes = &[Purpose::Server];
    Kind::Leaf(Leaf { issuer, common_name: "leaf", groups: &[], purposes, issued_names: names, required_names: names })
}

fn entry(name: &str) -> Entry {
    TABLE.entry(name).unwrap()
}

fn definition(masters: usize, profile: Profile) -> Definition {
    let required = |name: String| RequiredName { name: name.parse().unwrap(), source: "a setting", essential: true };
    let names = Names {
        api_server: vec![required("web.test".into())],
        masters: (0..masters).map(|index| required(format!("10.0.0.{index}"))).collect(),
        ..Names::default()
    };
    Definition { table: &TABLE, names, profile }
}

fn day(number: i64) -> Settings {
    let now = Timestamp::from_second(1_900_000_000 + number * 86_400).unwrap();
    Settings { key_type: Some(KeyType::P256), ..Settings::at(now) }
}

/// Two masters, with leaves of one year under CAs of ten.
fn cluster() -> Definition {
    let settings = Settings { validity: Some(Period::years(1)), ca_validity: Some(Period::years(10)), ..day(0) };
    result(&Plan::fill(definition(2, Profile::default()), settings).unwrap())
}

fn result(plan: &Plan) -> Definition {
    plan.carry_out(&|_, _| {}).unwrap().definition
}

fn actions(plan: &Plan) -> Vec<Action> {
    plan.steps().iter().map(|step| step.action).collect()
}

fn certificate<'a>(definition: &'a Definition, name: &str) -> &'a Certificate {
    definition.profile.certificate(entry(name)).unwrap()
}

fn only(names: &[&str]) -> Renewal {
    Renewal { only: names.iter().map(|name| entry(name)).collect(), ..Renewal::default() }
}

#[test]
fn each_leaf_is_issued_by_its_own_ca_and_then_kept() {
    let cluster = cluster();
    assert!(certificate(&cluster, "web").is_issued_by(certificate(&cluster, "front-ca")));
    assert!(certificate(&cluster, "peer").is_issued_by(certificate(&cluster, "store-ca")));
    assert!(!certificate(&cluster, "peer").is_issued_by(certificate(&cluster, "front-ca")));
    assert_eq!(actions(&Plan::fill(cluster.clone(), day(1)).unwrap()), [Keep; 5]);
    assert_eq!(actions(&Plan::renew(cluster, &Renewal::default(), day(1)).unwrap()), [Keep; 5]);
}

#[test]
fn leaves_that_are_due_are_renewed_for_their_keys() {
    let before = cluster();
    let plan = Plan::renew(before.clone(), &Renewal::default(), day(350)).unwrap();
    assert_eq!(actions(&plan), [Keep, Renew, Keep, Renew, Renew]);
    let after = result(&plan);
    assert_eq!(after.profile.key(entry("web")), before.profile.key(entry("web")));
    assert!(certificate(&after, "web").not_after() > day(700).now);
}

#[test]
fn peers_are_issued_and_dropped_with_their_masters() {
    let plan = |masters| Plan::renew(definition(masters, cluster().profile), &Renewal::default(), day(1)).unwrap();
    assert_eq!(actions(&plan(3)), [Keep, Keep, Keep, Keep, Keep, Issue]);
    assert_eq!(actions(&plan(1)), [Keep, Keep, Keep, Keep, Drop]);
    assert_eq!(result(&plan(1)).profile.entries().len(), 4);
}

#[test]
fn all_and_only_choose_together() {
    for (names, all, new_key, expected) in [
        (&["store-ca"][..], false, false, [Keep, Keep, Renew, Keep, Keep]),
        (&["store-ca"], true, false, [Keep, Renew, Renew, Renew, Renew]),
        (&["web"], true, false, [Keep, Renew, Keep, Keep, Keep]),
        (&["peer"], true, true, [Keep, Keep, Keep, ReplaceKey, Keep]),
        (&[], true, true, [Keep, Renew, Keep, ReplaceKey, ReplaceKey]),
        (&["web"], true, true, [Keep, ReplaceKey, Keep, ReplaceKey, ReplaceKey]),
    ] {
        let plan = Plan::renew(cluster(), &Renewal { all, new_key, ..only(names) }, day(1)).unwrap();
        assert_eq!(actions(&plan), expected, "{names:?} {all} {new_key}");
    }
}

#[test]
fn a_given_certificate_finds_its_ca_by_the_key() {
    let cluster = cluster();
    let extended = result(&Plan::renew(cluster.clone(), &only(&["store-ca"]), day(5)).unwrap());
    let renewal = Renewal { ca_certificates: vec![certificate(&extended, "store-ca").clone()], ..Renewal::default() };
    let plan = Plan::renew(cluster, &renewal, day(5)).unwrap();
    assert_eq!(actions(&plan), [Keep, Keep, UseGiven, Keep, Keep]);
    assert_eq!(plan.steps()[2].changed(), [entry("store-ca").certificate()]);
}

#[test]
fn a_rotation_leaves_the_other_ca_alone() {
    let before = cluster();
    let rotation = Rotation::new(before.clone(), entry("store-ca"), Replacement::default(), day(1)).unwrap();
    assert_eq!(actions(&rotation.plan), [Keep, Keep, ReplaceKey, Renew, Renew]);
    let stages: Vec<Definition> =
        rotation.carry_out(&|_, _| {}).unwrap().into_iter().map(|stage| stage.definition).collect();
    let has_old_ca = |stage| certificate(stage, "store-ca") == certificate(&before, "store-ca");
    let shape: Vec<_> =
        stages.iter().map(|stage| (has_old_ca(stage), stage.profile.chain(entry("peer")).len())).collect();
    assert_eq!(shape, [(true, 2), (false, 2), (false, 1)]);
    assert!(stages.iter().all(|stage| stage.profile.chain(entry("web")) == before.profile.chain(entry("web"))));
}

#[test]
fn a_rotation_at_once_needs_no_old_key_and_may_have_a_parent() {
    let (mut before, other) = (cluster(), cluster());
    before.profile.remove(entry("front-ca").key());
    let rotate = |wanted| Rotation::new(before.clone(), entry("front-ca"), wanted, day(1));
    let Err(Refusal::Error(error)) = rotate(Replacement::default()) else {
        panic!("there is nothing to cross-sign with")
    };
    assert_eq!(error.cause, Cause::OldCaKeyMissing);

    let key = other.profile.key(entry("store-ca")).unwrap().clone();
    let parent = Issuer::new(&other.profile.certificates(), key).unwrap();
    let rotation = rotate(Replacement { ca: NewCa::Under(parent), at_once: true, new_key: false }).unwrap();
    assert_eq!(Vec::from_iter(rotation.stages().into_iter().map(|(name, _)| name)), [AT_ONCE]);
    let after = rotation.carry_out(&|_, _| {}).unwrap().remove(0).definition;
    assert!(certificate(&after, "front-ca").is_issued_by(certificate(&other, "store-ca")));
    assert_eq!(certificate(&after, "store-ca"), certificate(&before, "store-ca"));
    assert_eq!(after.profile.key(entry("web")), before.profile.key(entry("web")));
}
