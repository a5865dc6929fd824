use serde_json::json;

use crate::support::cloud::{Cloud, vault_id};
use crate::support::stand_in::Reply;
use crate::support::{Sandbox, base64, model};

#[test]
fn init_push_fetch_gives_the_same_bytes() {
    let mut input = model();
    input["properties"]["windowsProfile"] = json!({"adminPassword": "planted\"\n", "adminUsername": "admin"});
    input["properties"]["extensionProfiles"] =
        json!([{"name": "hello", "extensionParameters": "planted-parameters", "version": "v1"}]);
    input["properties"]["aadProfile"] = json!({"serverAppSecret": "stays-inline"});
    let cloud = Cloud::around(Sandbox::with_cluster_of(&input));
    cloud.push("c --dry-run").ok().says("demo-etcdPeerPrivateKey2");
    assert!(cloud.requests("PUT") == 0 && !cloud.exists("refs.json"));
    cloud.push("c").ok().says("aadProfile.serverAppSecret stays inline").says("`pki fetch` first");
    assert_eq!(
        cloud.server.state().secrets[&("kv1".to_owned(), "demo-caprivatekey".to_owned())][0].0,
        base64(cloud.read("c/ca.key"))
    );
    let references = cloud.read("refs.json");
    assert!(!references.contains("planted") && !references.contains("BEGIN"));
    assert_eq!(references.matches("00000000000000000000000000000001").count(), 21);
    cloud.online("fetch refs.json -o f").ok();
    assert_eq!(cloud.snapshot("f"), cloud.snapshot("c"));
}

#[test]
fn an_interrupted_push_is_repeated_without_new_versions() {
    let cloud = Cloud::new();
    cloud.fail("PUT kv1.vault.local.hub.test/secrets/demo-caCert", Reply::error(403, "ForbiddenByRbac"), 1);
    cloud.fail(
        "PUT kv1.vault.local.hub.test/secrets/demo-clientCert",
        Reply::error(409, "ObjectIsDeletedButRecoverable"),
        1,
    );
    cloud.fail("PUT kv1.vault.local.hub.test/secrets/demo-apiServerCert", Reply::error(503, "Busy"), 1);
    cloud.push("c").exits(2).says("Secrets Officer").says("recover");
    assert!(!cloud.exists("refs.json"));
    cloud.push("c").ok();
    cloud.push("c").ok().says("No file changed");
    assert!(cloud.server.state().secrets.values().all(|versions| versions.len() == 1));
}

#[test]
fn another_cas_secrets_are_superseded_only_by_force() {
    let cloud = Cloud::pushed();
    cloud.sh("pki init in.json -o other --key-type p256; cp refs.json first.json").ok();
    cloud.push("other").exits(1).says("another CA");
    cloud.server.state().secrets.retain(|(_, name), _| !name.starts_with("demo-ca"));
    cloud.push("other").exits(1).says("another CA");
    assert_eq!(cloud.requests("PUT"), 0);
    cloud.push("other --force").ok();
    cloud.expect("refs.json --cloud-root tls/root.crt", 0, &[]);
}

#[test]
fn a_value_that_does_not_read_back_fails_the_push() {
    let cloud = Cloud::new();
    let other = json!({"value": "something else", "id": "https://kv1.vault.local.hub.test/secrets/a/1"});
    cloud.fail("GET kv1.vault.local.hub.test/secrets/demo-caPrivateKey/0", Reply::Json(200, other), 1);
    cloud.push("c").exits(2).says("could not read back");
    assert!(!cloud.exists("refs.json"));
}

#[test]
fn a_profile_in_the_vault_is_renewed_and_pushed_with_no_key_on_disk() {
    let cloud = Cloud::pushed();
    cloud.online("renew refs.json --only ca --all").ok().says("pki push");
    assert!(!cloud.read("refs.json").contains("PRIVATE KEY"));
    cloud.push("refs.json").ok();
    assert_eq!(cloud.requests("PUT"), 9);
    cloud.pki("redact --check refs.json").ok();
    cloud.expect("refs.json --cloud-root tls/root.crt", 0, &[]);
}

#[test]
fn a_cluster_whose_profile_lives_elsewhere_does_not_take_anothers_names() {
    let cloud = Cloud::pushed();
    cloud.pki("init in.json -o other --key-type p256").ok();
    cloud.online(&format!("push other --vault {} -o other.json", vault_id("kv2"))).ok();
    cloud.edit("other.json", "other.json", |properties| {
        properties["servicePrincipalProfile"] = json!({"secret": "theirs"})
    });
    cloud.push("other.json").exits(1).says("another CA");
}
