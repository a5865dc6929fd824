//! What we issue as OpenSSL sees it, and what OpenSSL issues as part of a profile.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Make, make, openssl};
use crate::support::Sandbox;

#[test]
fn every_leaf_passes_strict_verification_for_its_purpose() {
    for key_type in ["rsa2048", "p256", "p384"] {
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("pki init -o c --key-type {key_type} --san 192.0.2.1; pki rotate-ca c -o r; cp -a c d; pki renew d --only ca --all")).ok();
        let mut serials = BTreeSet::new();
        for folder in ["c", "d", "r/1-reissue", "r/2-switch", "r/3-finish"] {
            for (purpose, stems) in [
                ("sslserver", "apiserver etcdserver etcdpeer0 etcdpeer1 etcdpeer2"),
                ("sslclient", "client kubectlClient etcdserver etcdclient etcdpeer0 etcdpeer1 etcdpeer2"),
            ] {
                let files: Vec<String> = stems.split(' ').map(|stem| format!("{folder}/{stem}.crt")).collect();
                openssl(
                    &sandbox,
                    &format!(
                        "verify -x509_strict -purpose {purpose} -CAfile {folder}/ca.crt -untrusted {} {}",
                        files[0],
                        files.join(" ")
                    ),
                );
            }
            serials.insert(openssl(&sandbox, &format!("x509 -in {folder}/client.crt -noout -serial")).stdout);
        }
        assert_eq!(serials.len(), 3);
        let text = openssl(&sandbox, "x509 -in c/apiserver.crt -noout -text");
        text.says("IP Address:192.0.2.1").says("Subject Key Identifier").says("Authority Key Identifier");
        openssl(&sandbox, "pkey -in c/ca.key -check -noout");
    }
}

#[test]
fn foreign_faults_in_a_profile_are_found_and_renewed_away() {
    let sandbox = Sandbox::with_cluster();
    let admin = Make { subject: "/CN=admin/O=system:masters", ..make("leaf", "c/ca", "extendedKeyUsage=clientAuth") };
    let plant = |role: &str, certificate: Make<'_>, codes: &[&str]| {
        sandbox.sh("rm -f leaf.key").ok();
        certificate.sign(&sandbox);
        sandbox.edit("c/apimodel.json", "m.json", |properties| {
            properties["certificateProfile"][format!("{role}Certificate")] = json!(sandbox.read("leaf.crt"));
            properties["certificateProfile"][format!("{role}PrivateKey")] = json!(sandbox.read("leaf.key"));
        });
        sandbox.expect("m.json", i32::from(!codes.is_empty()), codes)
    };
    plant("client", admin, &[]);
    plant("client", Make { subject: "/O=system:masters", ..admin }, &["admin-group-missing"]).says("no common name");
    plant("client", Make { flags: "-sha1", ..admin }, &["weak-signature"]);
    sandbox.sh("pki renew m.json; pki verify m.json --format json").ok().says("CN=admin");
    plant("client", Make { key: "rsa:1024", ..admin }, &["weak-key"]);
    sandbox.pki("renew m.json").exits(1).says("--new-key --only client");
    sandbox.sh("pki renew m.json --new-key --only client; pki verify m.json").ok();
    plant("etcdServer", make("leaf", "c/ca", "subjectAltName=DNS:127.0.0.1"), &["name-missing"]).says("as a DNS name");
    plant("apiServer", make("leaf", "c/ca", "extendedKeyUsage=serverAuth"), &["unusable-key", "name-missing"]);
}

#[test]
fn a_receptor_node_carries_its_id() {
    let sandbox = Sandbox::new();
    sandbox.sh("pki issue ca mesh --key-type rsa2048 -o .; pki issue ca next --key-type p256 -o .").ok();
    sandbox.pki("issue receptor node-1 --san node1.test,192.0.2.1 --ca-cert mesh.crt --ca-key mesh.key --key-type p256 -o nodes").ok();
    let names = openssl(&sandbox, "x509 -in nodes/node-1.crt -noout -ext subjectAltName")
        .says("DNS:node1.test, IP Address:192.0.2.1")
        .stdout;
    assert!(names.replace("::", ":").contains("othername: 1.3.6.1.4.1.2312.19.1:node-1"), "{names}");
    for purpose in ["sslserver", "sslclient"] {
        openssl(&sandbox, &format!("verify -x509_strict -purpose {purpose} -CAfile mesh.crt nodes/node-1.crt"));
    }
    make("awx", "mesh", "subjectAltName=DNS:awx.test,otherName:1.3.6.1.4.1.2312.19.1;UTF8:awx-1").sign(&sandbox);
    sandbox.expect("--root mesh.crt awx.crt nodes --purpose client", 0, &[]);
    sandbox.expect("--root next.crt awx.crt nodes", 1, &["missing-intermediate"]).says("awx.crt").says("node-1.crt");
    assert_eq!(sandbox.certificate("awx.crt")["names"], json!(["awx.test", "receptor:awx-1"]));
}

#[test]
fn of_a_request_only_the_key_is_taken() {
    let sandbox = Sandbox::with_cluster();
    let greedy =
        "-subj /CN=root/O=system:masters -addext basicConstraints=CA:TRUE -addext subjectAltName=DNS:bank.test";
    openssl(&sandbox, &format!("req -new -newkey rsa:2048 -nodes -keyout a.key {greedy} -outform DER -out a.csr"));
    sandbox.pki("issue server a.test --csr a.csr --from c -o out").ok();
    assert!(sandbox.snapshot("out").keys().eq(["a.test.crt"]));
    openssl(&sandbox, "x509 -in out/a.test.crt -noout -text").says("CA:FALSE").hides("bank.test").hides("masters");
    sandbox.join("pair.pem", &["out/a.test.crt", "a.key"]);
    sandbox.expect("--root c/ca.crt pair.pem", 0, &[]);
    sandbox.pki("issue user a --csr a.csr --from c --allow-etcd-access -o config").ok();
    sandbox.expect("config --expires-within 1d", 0, &[]);
    let mut forged = std::fs::read(sandbox.path("a.csr")).unwrap();
    *forged.last_mut().unwrap() ^= 1;
    sandbox.write("a.csr", forged);
    sandbox.pki("issue server b.test --csr a.csr --from c -o out").exits(2).says("signature");
}
