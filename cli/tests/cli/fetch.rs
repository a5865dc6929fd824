//! `fetch`, and the other commands seeing through references.

mod masking;

use serde_json::json;

use crate::support::cloud::{Cloud, vault_id};
use crate::support::stand_in::Reply;
use crate::support::{base64, key_line};

const ROOT: &str = "--cloud-root tls/root.crt";

#[test]
fn one_token_then_each_distinct_secret_once_and_at_once() {
    let cloud = Cloud::pushed();
    cloud.edit("refs.json", "refs.json", |properties| {
        for list in ["etcdPeerCertificates", "etcdPeerPrivateKeys"] {
            properties["certificateProfile"][list][2] = properties["certificateProfile"][list][0].clone();
        }
    });
    cloud.server.state().delay = std::time::Duration::from_millis(1500);
    cloud.online("fetch refs.json -o f").ok();
    assert_eq!([cloud.requests("/metadata"), cloud.requests("/token"), cloud.requests("/secrets/")], [1, 1, 17]);
    assert_eq!(cloud.server.state().most_in_flight, 17);
}

#[test]
fn any_mix_of_inline_values_vaults_versions_and_encodings() {
    let cloud = Cloud::new();
    let wrapped: Vec<String> = base64(cloud.read("c/etcdpeer2.key"))
        .as_bytes()
        .chunks(76)
        .map(|line| String::from_utf8_lossy(line).into())
        .collect();
    let pinned = cloud.store("kv2", "peer", &base64(cloud.read("c/etcdpeer1.crt"))) + "/1";
    cloud.store("kv2", "peer", "a later version");
    let both = cloud.store(
        "kv1",
        "both",
        &[cloud.read("c/client.key"), cloud.read("c/client.crt"), cloud.read("c/ca.crt")].concat(),
    );
    cloud.edit("c/apimodel.json", "m.json", |properties| {
        let profile = &mut properties["certificateProfile"];
        profile["etcdPeerCertificates"][1] = json!(pinned);
        profile["etcdPeerPrivateKeys"][0] = json!(cloud.store("kv1", "raw", &cloud.read("c/etcdpeer0.key")));
        profile["etcdPeerPrivateKeys"][2] = json!(cloud.store("kv3", "wrapped", &wrapped.join("\r\n")));
        (profile["clientCertificate"], profile["clientPrivateKey"]) = (json!(both), json!(both));
    });
    let input = cloud.read("m.json");
    cloud.online("fetch m.json -o f").ok();
    assert_eq!((cloud.snapshot("f"), cloud.read("m.json")), (cloud.snapshot("c"), input));
    let report = cloud.expect(&format!("m.json {ROOT}"), 1, &["secret-encoding"]).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 4);
    cloud.push("m.json").exits(1).says("copy the key to another vault");
    cloud.push("m.json --force").ok();
    cloud.expect(&format!("refs.json {ROOT}"), 0, &[]);
}

#[test]
fn every_failure_is_listed_and_nothing_is_written() {
    let cloud = Cloud::pushed();
    cloud.fail("caPrivateKey", Reply::error(403, "ForbiddenByRbac"), 99);
    cloud.fail("kv2.", Reply::error(403, "ForbiddenByFirewall"), 99);
    let key = cloud.read("c/client.key");
    cloud.edit("refs.json", "m.json", |properties| {
        let profile = &mut properties["certificateProfile"];
        profile["etcdPeerPrivateKeys"][2] = json!(format!("{}/secrets/absent", vault_id("kv1")));
        profile["etcdPeerCertificates"][1] = json!(format!("{}/secrets/walled", vault_id("kv2")));
        profile["apiServerPrivateKey"] = json!(cloud.store_with("kv1", "off", "x", json!({"enabled": false})));
        profile["apiServerCertificate"] = json!(cloud.store_with("kv1", "old", "x", json!({"exp": 1_000_000_000})));
        profile["clientPrivateKey"] = json!(cloud.store("kv1", "flat", &key.replace('\n', " ")));
        profile["clientCertificate"] = json!(cloud.store("kv1", "stub", "-----BEGIN CERTIFICATE-----"));
    });
    let codes =
        ["secret-missing", "secret-disabled", "secret-expired", "secret-denied", "vault-firewall", "invalid-value"];
    cloud.expect(&format!("m.json {ROOT}"), 1, &codes);
    let run = cloud.online("fetch m.json -o f").exits(1).hides(key_line(&key));
    let expected = [
        "etcdPeerPrivateKeys[2]",
        "secret absent in vault kv1",
        "Key Vault Secrets User",
        "network rules",
        "lost its line breaks",
        "only the first line",
    ];
    codes.into_iter().chain(expected).fold(run, |run, text| run.says(text));
    assert!(!cloud.exists("f"));
}

#[test]
fn other_keys_in_the_folder_go_only_by_force() {
    let cloud = Cloud::pushed();
    cloud.pki("init in.json -o f --key-type p256").ok();
    let before = cloud.snapshot("f");
    cloud.online("fetch refs.json -o f").exits(1).says("--force");
    assert_eq!(cloud.snapshot("f"), before);
    cloud.online("fetch refs.json -o f --force").ok();
    assert!(cloud.snapshot("f/.backup").values().any(|content| *content == before["ca.key"]));
    cloud.online("fetch refs.json -o f").ok().says("No file changed");
    cloud.online("fetch f -o f").exits(2).says("replace the input");
}

#[test]
fn one_secret_byte_for_byte() {
    let cloud = Cloud::new();
    let reference = cloud.store("kv1", "note", "two\r\nlines \n");
    cloud.store("kv1", "coded", &base64([0, 255, 10]));
    assert_eq!(cloud.online(&format!("fetch {reference} -o -")).ok().stdout, "two\r\nlines \n");
    cloud.online("fetch https://kv1.vault.local.hub.test/secrets/coded/1 --decode -o out/file").ok();
    assert_eq!(cloud.snapshot("out")["file"], [0, 255, 10]);
    cloud.online(&format!("fetch {reference} -o out/file")).exits(2).says("--force");
    cloud.online(&format!("fetch {reference}-absent -o -")).exits(1).says("secret-missing");
    cloud.assert_private("out");
}

#[test]
fn passing_faults_are_retried_and_lasting_ones_end_in_time() {
    let cloud = Cloud::pushed();
    for (requests, reply) in [
        ("/token", Reply::error(507, "Full")),
        ("caCert", Reply::error(429, "Throttled")),
        ("clientCert", Reply::Reset),
    ] {
        cloud.fail(requests, reply, 2);
    }
    cloud.online("fetch refs.json -o f").ok();
    assert_eq!([cloud.requests("/token"), cloud.requests("caCert"), cloud.requests("clientCert")], [3, 3, 3]);
    for (reply, cause) in [
        (Reply::error(429, "Throttled"), "last: HTTP 429"),
        (Reply::Silence, "timed out"),
        (Reply::Json(200, json!({"value": "x".repeat(2 << 20)})), "past the limit"),
        (Reply::Json(200, json!("planted")), "not a secret"),
        (Reply::Redirect("https://elsewhere.hub.test/"), "HTTP 307"),
    ] {
        cloud.server.state().faults = vec![("caCert".to_owned(), reply, usize::MAX)];
        cloud.online("fetch refs.json -o g --timeout 4s").exits(2).says(cause);
    }
    assert_eq!(cloud.requests("elsewhere"), 0);
}

#[test]
fn init_signs_from_a_ca_in_the_vault_and_keeps_its_key_off_the_disk() {
    let cloud = Cloud::new();
    let key = cloud.read("c/ca.key");
    let ca = json!({"caCertificate": cloud.store("kv1", "ca", &base64(cloud.read("c/ca.crt"))), "caPrivateKey": cloud.store("kv1", "key", &base64(&key))});
    cloud.edit("in.json", "m.json", |properties| properties["certificateProfile"] = ca.clone());
    cloud.online("init m.json -o v/c --key-type p256").ok();
    cloud.online("init m.json -o v/c").ok().says("No file changed");
    cloud.online("renew v/c --all").ok();
    cloud.online("rotate-ca v/c -o v/r").ok();
    cloud.online("issue server a.test --from v/c --key-type p256 -o issued").ok();
    assert_eq!(cloud.json("v/c/apimodel.json")["properties"]["certificateProfile"]["caPrivateKey"], ca["caPrivateKey"]);
    assert!(!cloud.snapshot("v").values().any(|content| String::from_utf8_lossy(content).contains(key_line(&key))));
    cloud.expect(&format!("v {ROOT}"), 0, &[]);
    cloud.expect("v/c --offline", 2, &["vault-not-checked"]);
}

#[test]
fn an_empty_secret_is_a_fault() {
    let cloud = Cloud::new();
    let empty = cloud.store("kv1", "empty", "");
    cloud
        .edit("c/apimodel.json", "m.json", |properties| properties["windowsProfile"] = json!({"adminPassword": empty}));
    cloud.online("fetch m.json -o f").exits(1).says("is empty");
}
