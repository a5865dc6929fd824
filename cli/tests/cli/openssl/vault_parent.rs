//! A company's CA whose key is in Key Vault.

use serde_json::json;

use super::parent::{INIT, assert_no_parent_key, assert_strictly_valid, company};
use super::{CA, Make, make, openssl};
use crate::support::cloud::Cloud;
use crate::support::processes::ControlPlane;
use crate::support::stand_in::Reply;
use crate::support::{base64, model};

/// With the cluster `c` and a company's CA, and the URL of that CA's key.
fn cloud() -> (Cloud, String) {
    let sandbox = company();
    sandbox.write("in.json", model().to_string());
    sandbox.pki("init in.json -o c --key-type p256").ok();
    let cloud = Cloud::around(sandbox);
    let url = cloud.import_key("kv1", "issuing", "issuing.key");
    (cloud, url)
}

#[test]
fn each_command_signs_once_in_the_vault_and_a_dry_run_never() {
    let (cloud, url) = cloud();
    let parent = format!("--parent-cert chain.pem --parent-key {url}");
    let commands = [
        (format!("{INIT} -o out/v --ca-validity 1y {parent}"), "out/v", "out/v"),
        (format!("renew out/v --only ca --ca-validity 2y {parent}"), "out/v", "out/v"),
        (format!("rotate-ca out/v -o out/r {parent}"), "out/r/3-finish", "out/r/3-finish"),
        (format!("issue server a.test --key-type p256 -o out/a --ca-cert chain.pem --ca-key {url}"), "out/a", "out/v"),
        (format!("issue server a.test --renew -o out/a --ca-cert chain.pem --ca-key {url}"), "out/a", "out/v"),
    ];
    for (signatures, (command, folder, ca_folder)) in commands.into_iter().enumerate() {
        cloud.online(&format!("{command} --dry-run")).ok();
        assert_eq!(cloud.requests("/sign"), signatures, "{command}");
        cloud.online(&command).ok();
        assert_eq!(cloud.requests("/sign"), signatures + 1, "{command}");
        assert_strictly_valid(&cloud, folder, ca_folder);
    }
    assert_no_parent_key(&cloud, "out");
}

#[test]
fn every_curve_signs() {
    let cloud = Cloud::new();
    make("root", "root", CA).sign(&cloud);
    for curve in ["P-256", "P-384", "P-521"] {
        cloud.sh("rm -f issuing.key").ok();
        Make { key: &format!("ec -pkeyopt ec_paramgen_curve:{curve}"), ..make("issuing", "root", CA) }.sign(&cloud);
        let url = cloud.import_key("kv1", "issuing", "issuing.key");
        cloud.online(&format!("{INIT} -o {curve} --parent-cert issuing.crt --parent-key {url}")).ok();
        assert_strictly_valid(&cloud, curve, curve);
    }
}

#[test]
fn what_cannot_work_is_refused_in_a_dry_run_too() {
    let (cloud, url) = cloud();
    cloud.sh("cp issuing.key narrow.key").ok();
    make("narrow", "root", &format!("{CA}nameConstraints=critical,permitted;DNS:corp.test")).sign(&cloud);
    for (flags, exit, cause) in [
        (format!("--parent-cert root.crt --parent-key {url}"), 2, "matches no certificate"),
        (format!("--parent-cert narrow.crt --parent-key {url}"), 1, "name-constraints"),
        (format!("--ca-cert issuing.crt --ca-key {url}"), 2, "--parent-key"),
    ] {
        for mode in ["--dry-run", ""] {
            cloud.online(&format!("{INIT} -o v {flags} {mode}")).exits(exit).says(cause);
        }
    }
    cloud.fail("/sign", Reply::error(403, "ForbiddenByRbac"), 1);
    cloud.online(&format!("{INIT} -o v --parent-cert chain.pem --parent-key {url}")).exits(2).says("Crypto User");
    assert!(!cloud.exists("v"));
}

/// `pfx.json` refers to a vault's certificate for both halves of its CA.
fn refer_to_pfx(cloud: &Cloud, flags: &str) -> String {
    openssl(cloud, &format!("pkcs12 -export -in issuing.crt {flags} -out ca.pfx -passout pass:"));
    let reference = cloud.store("kv1", "ca", &base64(std::fs::read(cloud.path("ca.pfx")).unwrap()));
    cloud.edit("in.json", "pfx.json", |properties| {
        properties["certificateProfile"] = json!({"caCertificate": reference, "caPrivateKey": reference})
    });
    reference
}

#[test]
fn the_advice_for_a_vaults_certificate_works() {
    let (cloud, url) = cloud();
    let init = "init pfx.json --key-type p256 -o v";
    refer_to_pfx(&cloud, "-nokeys");
    cloud.online(init).exits(1).says("leave caCertificate and caPrivateKey empty").says("--parent-key https://");
    cloud.online(&format!("{INIT} -o w --ca-cert ca.pfx")).exits(2).says("--parent-key https://");
    cloud.online(&format!("init in.json --key-type p256 -o w --parent-cert ca.pfx --parent-key {url}")).ok();

    let reference = refer_to_pfx(&cloud, "-inkey issuing.key -certfile root.crt");
    cloud.online(init).exits(1).says("`pki fetch REFERENCE -o FILE`, and give that to --ca-cert");
    cloud.online(&format!("fetch {reference} -o fetched")).ok();
    cloud.online(&format!("{init} --ca-cert fetched")).ok();
    cloud.expect("v --root root.crt", 0, &[]);
}

#[test]
#[ignore = "needs etcd, Kubernetes and OpenSSL"]
fn a_control_plane_boots_on_a_ca_that_a_vault_key_signed() {
    let (mut cloud, url) = cloud();
    cloud.online(&format!("init in.json -o v --key-type p256 --parent-cert chain.pem --parent-key {url}")).ok();
    cloud.variables.remove("HTTPS_PROXY");
    ControlPlane::boot(&cloud, "v").access.assert_writes_and_reads("v");
}
