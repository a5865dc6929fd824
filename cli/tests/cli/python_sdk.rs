//! Microsoft's own client against the stand-in, to show that it speaks the real protocol.

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{Run, Sandbox, base64, repository};

fn sdk(cloud: &Cloud, arguments: &str) -> Run {
    let python = std::env::var("PKI_TEST_PYTHON").unwrap_or_else(|_| "python3".to_owned());
    let script = repository().join("scripts/vault_sdk.py");
    cloud.run(&python, &format!("'{}' tls/root.crt {arguments}", script.display()))
}

#[test]
#[ignore = "needs Python with azure-identity, azure-keyvault-secrets and aiohttp"]
fn it_reads_what_we_push_and_we_read_what_it_sets() {
    let cloud = Cloud::pushed();
    let sdk = |arguments: &str| sdk(&cloud, arguments);
    let read = sdk("get demo-caPrivateKey demo-absent").ok().json();
    assert_eq!(read["demo-caPrivateKey"], base64(cloud.read("c/ca.key")));
    assert_eq!(read["demo-absent"], "SecretNotFound");
    sdk("set theirs").ok();
    assert_eq!(cloud.online(&format!("fetch {}/secrets/theirs -o -", vault_id("kv1"))).ok().stdout, "set by the SDK\n");
}

#[test]
#[ignore = "needs OpenSSL, and Python with azure-identity, azure-keyvault-keys and aiohttp"]
fn it_signs_with_the_keys_that_we_sign_with() {
    let cloud = Cloud::around(Sandbox::new());
    cloud.write("message", "to be signed");
    for (name, options, algorithm) in [
        ("rsa", "RSA", "RS256"),
        ("p256", "EC -pkeyopt ec_paramgen_curve:P-256", "ES256"),
        ("p521", "EC -pkeyopt ec_paramgen_curve:P-521", "ES512"),
    ] {
        cloud.run("openssl", &format!("genpkey -algorithm {options} -out {name}")).ok();
        cloud.import_key("kv1", name, name);
        sdk(&cloud, &format!("sign {name} {algorithm} message signature")).ok();
        let bits = &algorithm[2..];
        cloud.run("openssl", &format!("dgst -sha{bits} -prverify {name} -signature signature message")).ok();
        assert!(cloud.requests(&format!("POST kv1.vault.local.hub.test/keys/{name}/")) > 0);
    }
}
