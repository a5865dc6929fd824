//! What earlier releases stored still opens, whole.

use crate::support::cloud::Cloud;
use crate::support::{Sandbox, repository};

const AT: &str = "--at 2030-01-01";

/// Copies part of what 0.1.0 wrote, with the modes that git does not keep.
fn restore(sandbox: &Sandbox, stored: &str, to: &str) {
    let stored = repository().join("testdata/release-0.1").join(stored);
    sandbox.sh(&format!("cp -R '{}' {to}; chmod -R go= {to}", stored.display())).ok();
}

#[test]
fn a_folder_verifies_and_renews_with_its_keys_and_backups() {
    for stored in ["cluster", "three-masters", "rotation/2-switch", "rotation/3-finish"] {
        let sandbox = Sandbox::new();
        restore(&sandbox, stored, "c");
        let before = sandbox.snapshot("c");
        sandbox.expect(&format!("c {AT}"), 0, &[]);
        sandbox.pki(&format!("init c {AT}")).ok();
        assert_eq!(sandbox.changed("c", &before), [".gitignore"]);
        sandbox.pki(&format!("renew c --all {AT}")).ok();
        let after = sandbox.snapshot("c");
        for (name, content) in before.iter().filter(|(name, _)| name.ends_with(".key") || name.starts_with(".backup")) {
            assert_eq!(after.get(name), Some(content), "{stored}/{name}");
        }
    }
}

#[test]
fn a_backup_restores_the_cluster_as_it_was() {
    let sandbox = Sandbox::new();
    restore(&sandbox, "three-masters", "c");
    sandbox.expect(&format!("c --name api.example.com {AT}"), 0, &[]);
    sandbox.sh("cp c/.backup/*/* c").ok();
    sandbox.expect(&format!("c {AT}"), 0, &[]);
    sandbox.expect(&format!("c --name api.example.com {AT}"), 1, &["wrong-name"]);
}

#[test]
fn every_stage_of_a_rotation_verifies() {
    let sandbox = Sandbox::new();
    restore(&sandbox, "rotation", "rotation");
    sandbox.expect(&format!("rotation {AT}"), 0, &[]);
    sandbox.pki(&format!("verify rotation {AT}")).says("3 targets");
}

#[test]
fn references_fetch_the_cluster_that_was_pushed() {
    let cloud = Cloud::new();
    restore(&cloud, "vault", "vault");
    restore(&cloud, "three-masters", "pushed");
    for (name, value) in cloud.json("vault/values.json").as_object().unwrap() {
        cloud.store("kv1", name, value.as_str().unwrap());
    }
    cloud.online(&format!("fetch vault/refs.json -o fetched {AT}")).ok();
    assert_eq!(cloud.json("fetched/apimodel.json"), cloud.json("pushed/apimodel.json"));
}
