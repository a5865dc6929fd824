mod fetch_only;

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
    cloud.push("c --keep-inline").ok().says("aadProfile.serverAppSecret stays inline").says("`pki fetch` first");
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
    let other =
        json!({"value": "something else", "id": format!("https://kv1.vault.local.hub.test/secrets/a/{:032}", 1)});
    let request = "GET kv1.vault.local.hub.test/secrets/demo-caPrivateKey";
    cloud.fail(request, Reply::error(404, "SecretNotFound"), 1);
    cloud.fail(request, Reply::Json(200, other), 1);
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

#[test]
fn a_policy_that_demands_an_expiry_is_met_by_following_the_advice() {
    let cloud = Cloud::new();
    cloud.server.state().has_policy = true;
    cloud.push("c").exits(2).says("Azure Policy").says("--expires-in").hides("Secrets Officer");
    cloud.push("c --expires-in 90d").ok();
    cloud.expect("refs.json --cloud-root tls/root.crt", 0, &[]);
}

#[test]
fn unchanged_values_get_the_attributes_that_they_lack_and_no_new_version() {
    let cloud = Cloud::pushed();
    let key = ("kv1".to_owned(), "demo-caprivatekey".to_owned());
    let attributes = || cloud.server.state().secrets[&key][0].1.clone();
    cloud.server.state().secrets.get_mut(&key).unwrap()[0].1 = json!({"enabled": true});
    cloud.push("c").ok().says("new attributes").says("No file changed");
    assert_eq!((cloud.requests("PATCH"), attributes()["contentType"].as_str()), (1, Some("text/plain")));

    cloud.server.state().secrets.get_mut(&key).unwrap()[0].1["contentType"] = "their own".into();
    cloud.push("c --expires-in 90d --dry-run").ok();
    assert!(attributes()["exp"].is_null());
    cloud.push("c --expires-in 90d").ok();
    let left = attributes()["exp"].as_i64().unwrap() - jiff::Timestamp::now().as_second();
    assert_eq!(((left + 600) / 86_400, attributes()["contentType"].as_str()), (90, Some("their own")));

    let writes = cloud.requests("PATCH");
    cloud.push("c --expires-in 90d").ok();
    cloud.push("c").ok();
    assert_eq!((cloud.requests("PATCH"), cloud.requests("PUT")), (writes, 0));
}

#[test]
fn each_refusal_has_its_own_remedy() {
    let cloud = Cloud::new();
    for (status, code, remedy) in
        [(403, "ForbiddenByConnection", "private endpoint"), (409, "ObjectIsBeingDeleted", "list-deleted")]
    {
        cloud.fail("PUT", Reply::error(status, code), 1);
        cloud.server.state().secrets.clear();
        cloud.push("c").exits(2).says(remedy).hides("network rules").hides("vault's name or");
    }
}

#[test]
fn a_push_that_another_overtakes_says_so() {
    let cloud = Cloud::new();
    cloud.pki("init in.json -o other --key-type p256").ok();
    cloud.server.state().rival.insert("demo-apiservercertificate".into(), base64(cloud.read("other/apiserver.crt")));
    cloud.push("c").exits(1).says("at the same time").says("demo-apiServerCertificate");
    assert!(!cloud.exists("refs.json"));
    cloud.push("c --force").ok();
}

#[test]
fn of_two_pushes_at_once_only_one_succeeds() {
    let cloud = Cloud::new();
    cloud.pki("init in.json -o other --key-type p256").ok();
    cloud.server.state().delay = std::time::Duration::from_millis(300);
    let push = |name: &str| cloud.online(&format!("push {name} --vault {} -o {name}.json", vault_id("kv1"))).code;
    let codes = std::thread::scope(|scope| {
        ["c", "other"].map(|name| scope.spawn(move || push(name))).map(|run| run.join().unwrap())
    });
    assert!(codes.contains(&Some(1)), "{codes:?}");
}
