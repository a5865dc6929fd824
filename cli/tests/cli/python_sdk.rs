//! Microsoft's own client against the stand-in, to show that it speaks the real protocol.

use crate::support::cloud::{Cloud, vault_id};
use crate::support::{base64, repository};

#[test]
#[ignore = "needs Python with azure-identity, azure-keyvault-secrets and aiohttp"]
fn it_reads_what_we_push_and_we_read_what_it_sets() {
    let cloud = Cloud::pushed();
    let python = std::env::var("PKI_TEST_PYTHON").unwrap_or_else(|_| "python3".to_owned());
    let script = repository().join("scripts/vault_sdk.py");
    let sdk = |arguments: &str| cloud.run(&python, &format!("'{}' tls/root.crt {arguments}", script.display()));
    let read = sdk("get demo-caPrivateKey demo-absent").ok().json();
    assert_eq!(read["demo-caPrivateKey"], base64(cloud.read("c/ca.key")));
    assert_eq!(read["demo-absent"], "SecretNotFound");
    sdk("set theirs").ok();
    assert_eq!(cloud.online(&format!("fetch {}/secrets/theirs -o -", vault_id("kv1"))).ok().stdout, "set by the SDK\n");
}
