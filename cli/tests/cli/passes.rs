//! What must not pass, because of what lies beside it or where it came from.

use serde_json::json;

use crate::support::cloud::Cloud;
use crate::support::{Sandbox, base64};

#[test]
fn a_renewed_ca_is_trusted_under_its_earlier_certificate_until_that_ends() {
    let sandbox = Sandbox::new();
    sandbox.pki("init -o c --key-type p256 --at 2030-01-01 --ca-validity 1y").ok();
    sandbox.write("earlier.crt", sandbox.read("c/ca.crt"));
    sandbox.pki("renew c --only ca --all --at 2030-01-02 --ca-validity 9y --validity 9y").ok();
    sandbox.expect("c --root earlier.crt --at 2030-06-01", 0, &[]);
    // The root has the CA's name, and is not the CA.
    sandbox.expect("c --root earlier.crt --at 2032-01-01", 1, &["expired"]);
}

#[test]
fn an_expired_ca_beside_a_namesake_that_signs() {
    let sandbox = Sandbox::new();
    for (folder, flags) in [("old", "--at 2020-01-01 --validity 1y"), ("new", "")] {
        sandbox.pki(&format!("issue ca ca --key-type p256 -o {folder} {flags}")).ok();
    }
    sandbox.pki("issue ca sub --ca-cert new/ca.crt --ca-key new/ca.key --key-type p256 -o sub").ok();
    sandbox.join("roots.pem", &["old/ca.crt", "new/ca.crt"]);
    sandbox.join("all.pem", &["roots.pem", "sub/sub.crt"]);
    sandbox.expect("all.pem --root roots.pem", 1, &["expired"]);
}

#[test]
fn a_mounted_pair_of_any_name_with_the_wrong_key() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir -p m/..1; cp c/client.crt m/..1; cp c/client.key m/..1; cd m; ln -s ..1 ..data; ln -s ..data/client.crt ..data/client.key .").ok();
    sandbox.expect("m --root c/ca.crt", 0, &[]);
    sandbox.sh("cp c/etcdclient.key m/..1/client.key").ok();
    sandbox.expect("m --root c/ca.crt", 1, &["key-mismatch"]);
}

#[test]
#[ignore = "needs OpenSSL 3"]
fn a_client_of_another_ca_with_a_crl_that_only_openssl_makes() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("issue ca servers --key-type p256 -o other").ok();
    let [root, certificate, key] =
        ["other/servers.crt", "c/client.crt", "c/client.key"].map(|file| base64(sandbox.read(file)));
    let user = json!({"name": "u", "user": {"client-certificate-data": certificate, "client-key-data": key}});
    let cluster = json!({"name": "c", "cluster": {"certificate-authority-data": root}});
    sandbox.write("config", json!({"kind": "Config", "clusters": [cluster], "users": [user]}).to_string());
    sandbox.write("ca.cnf", "[ca]\ndefault_ca=c\n[c]\ndatabase=index\ndefault_md=sha256\n");
    let ca = "openssl ca -config ca.cnf -cert c/ca.crt -keyfile c/ca.key";
    sandbox.sh(&format!(": >index; {ca} -revoke c/client.crt; {ca} -gencrl -crldays 9 -out revoked.crl")).ok();
    sandbox.pki("verify config").ok();
    sandbox.pki("verify config --crl revoked.crl").exits(2).says("revocation-unknown");
}

#[test]
fn a_clusters_ca_as_a_receptor_ca_must_be_rsa() {
    Sandbox::with_cluster().pki("export secrets c --only ca --name awx-receptor-ca -o -").exits(1).says("unusable-key");
}

#[test]
fn a_vault_secret_that_expires_soon() {
    let cloud = Cloud::new();
    cloud.push("c --expires-in 10d").ok();
    let verify = |flags: &str| cloud.online(&format!("verify refs.json {flags}"));
    verify("").ok().says("warning[expiring]");
    verify("--expires-within 90d").exits(1).says("--expires-in");
    cloud.push("refs.json --expires-in 1y").exits(2).says("pki fetch");
    cloud.online("fetch refs.json -o fetched").ok();
    cloud.push("fetched --expires-in 1y").ok();
    verify("--expires-within 90d").ok().hides("expiring");
}

#[test]
fn standard_input_is_an_input_too() {
    let sandbox = Sandbox::with_cluster();
    let before = sandbox.read("c/apimodel.json");
    sandbox.sh("pki export kubeconfig - -o c/apimodel.json <c/apimodel.json").exits(2).says("replace the input");
    assert_eq!(sandbox.read("c/apimodel.json"), before);
}
