//! A new certificate for the CA that a cluster has.

use super::parent::{INIT, PARENT, assert_strictly_valid, company};
use super::{CA, Make, in_days, make, openssl};
use crate::support::Sandbox;

/// As a company's CA does: with extensions of its own choice, and so another key identifier.
fn sign_request(sandbox: &Sandbox, flags: &str) {
    sandbox.write("extensions", CA);
    let signer = "-CA issuing.crt -CAkey issuing.key -extfile extensions";
    openssl(sandbox, &format!("x509 -req -in request/ca.csr {signer} -out new.crt {flags}"));
}

#[test]
fn a_renewed_intermediate_extends_the_leaves_that_ended_with_the_old_one() {
    let sandbox = company();
    Make { flags: "-days 200", ..make("cluster", "issuing", CA) }.sign(&sandbox);
    sandbox.pki(&format!("{INIT} -o c --ca-cert cluster.crt --ca-key cluster.key")).ok();
    sandbox.pki("renew c --only client --validity 100d").ok();
    sandbox
        .pki(&format!("issue ca ca --request --from c -o request {}", in_days(300)))
        .ok()
        .says("pki renew c --ca-cert");
    assert!(!sandbox.exists("request/ca.key"));
    sign_request(&sandbox, "-days 900");
    sandbox.join("reply.pem", &["root.crt", "new.crt", "issuing.crt"]);
    let before = sandbox.snapshot("c");
    sandbox.pki("renew c --ca-cert reply.pem").ok().says("every agent: ca.crt\n").hides("ca.key");
    let changed = sandbox.changed("c", &before);
    assert!(!changed.iter().any(|name| name == "client.crt" || name.ends_with(".key")), "{changed:?}");
    assert_eq!(sandbox.read("c/ca.crt"), sandbox.read("new.crt"));
    assert_eq!(sandbox.certificate("c/apiserver.crt")["notAfter"], sandbox.certificate("new.crt")["notAfter"]);
    assert_strictly_valid(&sandbox, "c", "c");
    sandbox.pki("renew c --ca-cert reply.pem").ok().says("No file changed");

    sandbox.pki("renew c --ca-cert cluster.crt").exits(2).says("shorten");
    sandbox.pki("renew c --ca-cert issuing.crt").exits(2).says("not for the key").says("--request --from c");
    sign_request(&sandbox, "-days 1000 -subj /CN=other");
    sandbox.pki("renew c --ca-cert new.crt").exits(2).says("its name differs");
}

#[test]
fn leaves_follow_a_new_key_identifier_and_an_expired_ca_is_renewed() {
    let sandbox = company();
    sandbox.pki(&format!("{INIT} -o c {PARENT} --ca-validity 200d --validity 100d")).ok();
    sandbox.pki("issue ca ca --request --from c -o request").ok();
    sign_request(&sandbox, "-days 900");
    sandbox.pki(&format!("renew c --ca-cert new.crt -o late {}", in_days(300))).ok();
    sandbox.expect(&format!("late {}", in_days(301)), 0, &[]);
    sandbox.pki("renew c --ca-cert new.crt").ok();
    assert_strictly_valid(&sandbox, "c", "c");
}

#[test]
fn a_ca_that_was_replaced_by_hand_is_among_the_files_to_copy() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("renew c --only ca --ca-validity 40y -o d").ok();
    sandbox.write("c/apimodel.json", sandbox.read("d/apimodel.json"));
    sandbox.pki("renew c").ok().says("Copy to every agent: ca.crt\n");
}

#[test]
fn an_extended_ca_gains_what_strict_clients_demand() {
    let sandbox = Sandbox::new();
    make("ca", "ca", "basicConstraints=CA:TRUE\nsubjectKeyIdentifier=none\nauthorityKeyIdentifier=none").sign(&sandbox);
    sandbox.pki(&format!("{INIT} -o c --ca-cert ca.crt --ca-key ca.key")).ok();
    let verify = "verify -x509_strict -CAfile c/ca.crt c/apiserver.crt";
    sandbox.run("openssl", verify).exits(2);
    sandbox.pki("renew c --only ca").ok();
    openssl(&sandbox, verify);
}
