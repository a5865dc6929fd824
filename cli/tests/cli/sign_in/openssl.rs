//! Keys that stay in their vault, through the library. OpenSSL makes the keys and judges the signatures.

use std::sync::Arc;
use std::time::Duration;

use aks_pki::azure::net::Network;
use aks_pki::azure::{Access, Application, CloudChoice, Credential, Observer, Proof, VaultKey, Vaults};
use aks_pki::x509::{Bundle, SigningKey, no_password};
use aks_pki::{Error, Secret};
use jiff::Timestamp;
use serde_json::json;

use crate::support::Sandbox;
use crate::support::cloud::{Cloud, PORTAL};
use crate::support::stand_in::{CLIENT_SECRET, Key, Reply};

#[derive(Debug)]
struct Unobserved;

impl Observer for Unobserved {
    fn exchanged(&self, _: &str) {}
    fn fetched(&self, _: &Secret) {}
}

fn connect(cloud: &Cloud, timeout: Duration) -> Arc<Vaults> {
    let proof = Proof::Secret(CLIENT_SECRET.into());
    let access = Access {
        credential: Credential::Application(Application {
            tenant: Some("tenant".into()),
            client_id: "client".into(),
            proof,
        }),
        network: Network { proxy: Some(cloud.variables["HTTPS_PROXY"].as_str().into()), no_proxy: None, timeout },
        roots: Bundle::read(cloud.read("tls/root.crt").as_bytes(), &no_password).unwrap().certificates,
        more_roots: Vec::new,
        api_version: None,
        now: Timestamp::now(),
        observer: Arc::new(Unobserved),
    };
    Arc::new(Vaults::connect(&CloudChoice::from_portal(PORTAL).unwrap(), &access).unwrap())
}

fn open(cloud: &Cloud, url: &str) -> Result<VaultKey, Error> {
    VaultKey::open(connect(cloud, Duration::from_secs(30)), &url.parse()?, Timestamp::now())
}

/// With the key `k.pem` in the vault, under the URL that is given back.
fn with_key() -> (Cloud, String) {
    let cloud = Cloud::around(Sandbox::new());
    cloud.sh("openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out k.pem").ok();
    let url = cloud.import_key("kv1", "k", "k.pem");
    (cloud, url)
}

fn change_key(cloud: &Cloud, name: &str, change: impl FnOnce(&mut Key)) {
    change(cloud.server.state().keys.get_mut(&("kv1".into(), name.into())).unwrap().last_mut().unwrap());
}

#[track_caller]
fn assert_signs(cloud: &Cloud, key: &VaultKey, pem: &str, hash: &str) {
    cloud.write("message", "to be signed");
    cloud.write("signature", key.sign(b"to be signed").unwrap());
    cloud.run("openssl", &format!("dgst -{hash} -prverify {pem} -signature signature message")).ok();
}

#[track_caller]
fn assert_names(error: Error, words: &[&str]) {
    let text = format!("{error} {:?}", error.remedy);
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}

#[test]
fn every_kind_of_vault_key_signs() {
    let cloud = Cloud::around(Sandbox::new());
    for (name, options, hash, kind) in [
        ("rsa", "RSA", "sha256", "RSA"),
        ("rsa-hsm", "RSA", "sha256", "RSA-HSM"),
        ("p256", "EC -pkeyopt ec_paramgen_curve:P-256", "sha256", "EC"),
        ("p384", "EC -pkeyopt ec_paramgen_curve:P-384", "sha384", "EC-HSM"),
        ("p521", "EC -pkeyopt ec_paramgen_curve:P-521", "sha512", "EC"),
    ] {
        cloud.run("openssl", &format!("genpkey -algorithm {options} -out {name}")).ok();
        let url = cloud.import_key("kv1", name, name);
        change_key(&cloud, name, |key| key.public["kty"] = kind.into());
        let key = open(&cloud, &url).unwrap();
        let file = Bundle::read(cloud.read(name).as_bytes(), &no_password).unwrap();
        assert_eq!(key.public_key(), file.keys[0].public_key());
        assert_signs(&cloud, &key, name, hash);
    }
    assert_eq!(cloud.requests("/sign"), 5);
}

#[test]
fn a_vault_key_keeps_its_version_and_outlasts_passing_faults() {
    let (cloud, url) = with_key();
    let key = open(&cloud, &url).unwrap();
    cloud.import_key("kv1", "k", "tls/root.key");
    cloud.fail("/sign", Reply::error(429, "Throttled"), 1);
    cloud.fail("/sign", Reply::Reset, 1);
    assert_signs(&cloud, &key, "k.pem", "sha256");
    assert_signs(&cloud, &open(&cloud, &url).unwrap(), "tls/root.key", "sha256");
    assert_signs(&cloud, &open(&cloud, &format!("{url}/{:032}", 1)).unwrap(), "k.pem", "sha256");
}

#[test]
fn time_between_requests_does_not_count_against_the_limit() {
    let (cloud, url) = with_key();
    let limit = Duration::from_secs(3);
    let key = VaultKey::open(connect(&cloud, limit), &url.parse().unwrap(), Timestamp::now()).unwrap();
    std::thread::sleep(limit);
    assert_signs(&cloud, &key, "k.pem", "sha256");
}

#[test]
fn a_vault_key_that_cannot_sign_says_why() {
    let (cloud, url) = with_key();
    let key = open(&cloud, &url).unwrap();
    cloud.fail("/sign", Reply::error(403, "ForbiddenByRbac"), 1);
    assert_names(key.sign(b"a").unwrap_err(), &["key k (version", "may not sign", "Key Vault Crypto User"]);
    change_key(&cloud, "k", |key| key.file = Key::import(&cloud.path("tls/root.key")).file);
    assert_names(key.sign(b"a").unwrap_err(), &["does not fit the key"]);

    cloud.fail("/keys/", Reply::error(403, "AccessDenied"), 1);
    assert_names(open(&cloud, &url).unwrap_err(), &["key k in vault kv1", "Key Vault Crypto User"]);
    assert_names(open(&cloud, &format!("{url}2")).unwrap_err(), &["does not exist"]);
    assert_names(open(&cloud, "https://kv1.other.test/keys/k").unwrap_err(), &["no token was sent"]);
    assert_names(open(&cloud, &url.replace("keys", "certificates")).unwrap_err(), &["/keys/NAME"]);
    for (attributes, words) in [
        (json!({"enabled": false}), "disabled"),
        (json!({"exp": 1_000_000_000}), "expired at 2001"),
        (json!({"nbf": 9_000_000_000_u64}), "not valid before 2255"),
    ] {
        change_key(&cloud, "k", |key| key.attributes = attributes);
        assert_names(open(&cloud, &url).unwrap_err(), &[words, "az keyvault key set-attributes"]);
    }
    change_key(&cloud, "k", |key| (key.attributes, key.public["crv"]) = (json!({}), json!("P-256K")));
    assert_names(open(&cloud, &url).unwrap_err(), &["not an RSA, P-256"]);
    change_key(&cloud, "k", |key| key.public["key_ops"] = json!(["verify"]));
    assert_names(open(&cloud, &url).unwrap_err(), &["--ops sign"]);
    assert_eq!(cloud.requests("/sign"), 2);
}
