//! Vault calls from inside a caller's own async runtime, against the stand-in of the command's tests.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::runtime::Builder;

use super::net::Network;
use super::*;
use crate::Secret;
use crate::formats::reference::SecretId;
use crate::x509::{Bundle, SigningKey, no_password};

#[expect(dead_code, reason = "the command's tests use the rest")]
#[path = "../../../cli/tests/cli/support/stand_in.rs"]
mod stand_in;

#[derive(Debug)]
struct Unobserved;

impl Observer for Unobserved {
    fn exchanged(&self, _: &str) {}
    fn fetched(&self, _: &Secret) {}
}

#[test]
fn every_call_works_inside_tokio() {
    let folder = tempfile::tempdir().unwrap();
    let (certificate, key) = (folder.path().join("tls.crt"), folder.path().join("tls.key"));
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub -out tls.crt \
        -pkeyopt ec_param_enc:named_curve -keyout tls.key -addext basicConstraints=CA:FALSE \
        -addext subjectAltName=DNS:*.hub.test,DNS:*.local.hub.test,DNS:*.vault.local.hub.test";
    let made = Command::new("openssl").args(arguments.split(' ')).current_dir(&folder).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let server = stand_in::StandIn::start(&certificate, &key);
    server.state().keys.insert(("kv1".into(), "k".into()), vec![stand_in::Key::import(&key)]);
    let proof = Proof::Secret(stand_in::CLIENT_SECRET.into());
    let proxy = Some(Secret::new(format!("http://127.0.0.1:{}", server.port)));
    let access = Access {
        credential: Credential::Application(Application {
            tenant: Some("tenant".into()),
            client_id: "client".into(),
            proof,
        }),
        network: Network { proxy, no_proxy: None, timeout: Duration::from_secs(30) },
        roots: Bundle::read(&std::fs::read(certificate).unwrap(), &no_password).unwrap().certificates,
        more_roots: Vec::new,
        api_version: None,
        now: Timestamp::now(),
        observer: Arc::new(Unobserved),
    };
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let (runtime, access) = (builder.enable_all().build().unwrap(), access.clone());
        runtime.block_on(async { call_everything(&access) });
        runtime.block_on(runtime.spawn(async move { call_everything(&access) })).unwrap();
    }
}

/// The connection is dropped at the end, and so inside the runtime too.
fn call_everything(access: &Access) {
    let cloud = CloudChoice::from_portal("https://portal.local.hub.test/").unwrap();
    let vaults = Arc::new(Vaults::connect(&cloud, access).unwrap());
    let secret: SecretId = "https://kv1.vault.local.hub.test/secrets/s".parse().unwrap();
    assert!(vaults.change_all(&[(&secret, Change::Value(&"stored".into()))], WantedAttributes::default())[0].is_ok());
    assert!(vaults.get_all(&[&secret])[0].is_ok());
    assert_eq!(vaults.value(&secret, access.now).unwrap().expose(), "stored");
    let id = "https://kv1.vault.local.hub.test/keys/k".parse().unwrap();
    VaultKey::open(vaults, &id, access.now).unwrap().sign(b"message").unwrap();
    let endpoint = "https://login.hub.test".parse().unwrap();
    assert_eq!(access.network.presented_chain(&endpoint, &Vec::new).unwrap().len(), 1);
}
