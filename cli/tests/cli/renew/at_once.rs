//! A new CA when the old one cannot cross-sign.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::cloud::Cloud;

#[track_caller]
fn assert_one_stage_with_the_same_keys(sandbox: &Sandbox, at: &str) {
    assert!(sandbox.snapshot("r").keys().all(|name| name.starts_with("at-once/") || name == ".gitignore"));
    sandbox.expect(&format!("r/at-once {at}"), 0, &[]);
    for key in ["apiserver.key", "client.key", "etcdpeer2.key"] {
        assert_eq!(sandbox.read(&format!("r/at-once/{key}")), sandbox.read(&format!("c/{key}")));
    }
    assert_ne!(sandbox.read("r/at-once/ca.key"), sandbox.read("c/ca.key"));
    assert_eq!(sandbox.read("r/at-once/client.crt").matches("BEGIN").count(), 1);
}

#[test]
fn a_ca_that_has_expired_or_lost_its_key_is_replaced_at_once() {
    let sandbox = Sandbox::with_cluster();
    let other_key = sandbox.read("c/client.key");
    let own_key = sandbox.read("c/ca.key");
    for (key, at, exit) in [("", "", 2), ("damaged", "", 1), (&other_key, "", 1), (&own_key, "--at 2099-01-01", 2)] {
        sandbox.sh("rm -rf r").ok();
        sandbox.edit("c/apimodel.json", "m.json", |properties| {
            properties["certificateProfile"]["caPrivateKey"] = json!(key)
        });
        sandbox.pki(&format!("rotate-ca m.json -o r {at}")).exits(exit).says("add --at-once");
        sandbox.pki(&format!("rotate-ca m.json -o r {at} --at-once")).ok().says("the cluster is down");
        assert_one_stage_with_the_same_keys(&sandbox, at);
    }
}

#[test]
fn a_key_that_its_vault_has_lost_is_not_needed() {
    let cloud = Cloud::pushed();
    cloud.server.state().secrets.retain(|(_, name), _| !name.ends_with("caprivatekey"));
    cloud.online("rotate-ca refs.json -o r").exits(1).says("add --at-once");
    cloud.online("rotate-ca refs.json -o r --at-once").ok();
    cloud.online("verify r/at-once").ok();
}

#[test]
fn the_leaves_keys_are_still_needed() {
    let sandbox = Sandbox::with_cluster();
    sandbox.edit("c/apimodel.json", "m.json", |properties| {
        properties["certificateProfile"]["apiServerPrivateKey"] = json!("")
    });
    sandbox.pki("rotate-ca m.json -o r --at-once").exits(1).says("half-pair");
}

#[test]
fn new_keys_wait_for_a_second_rotation() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("rotate-ca c -o r --at-once --new-key").exits(2).says("`pki rotate-ca --new-key` on the result");
    assert!(!sandbox.exists("r/at-once"));
    sandbox.sh("pki rotate-ca c -o r --at-once; pki rotate-ca r/at-once -o second --new-key").ok();
    assert_ne!(sandbox.read("second/3-finish/client.key"), sandbox.read("c/client.key"));
}
