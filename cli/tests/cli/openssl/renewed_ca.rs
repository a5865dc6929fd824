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

/// A parent under the root that lasts 10 days, as `short.crt`, and renewed for 900, as `long.crt`.
fn parent_near_its_end() -> Sandbox {
    let sandbox = company();
    let signer = "--ca-cert root.crt --ca-key root.key -o parent";
    sandbox.pki(&format!("issue ca p {signer} --key-type p256 --validity 10d")).ok();
    sandbox.sh("cp parent/p.crt short.crt").ok();
    sandbox.pki(&format!("issue ca p {signer} --renew --validity 900d")).ok();
    sandbox.sh("cp parent/p.crt long.crt").ok();
    sandbox
}

#[test]
fn a_renewal_never_shortens_an_intermediate_whoever_signs() {
    let sandbox = parent_near_its_end();
    sandbox.pki(&format!("{INIT} -o c {PARENT} --ca-validity 200d")).ok();
    sandbox.pki("renew c --only ca --parent-cert short.crt --parent-key parent/p.key").exits(2).says("shorten");
    sandbox.pki("issue ca ca --request --from c -o request").ok().says("sign request/ca.csr");
    sandbox.write("extensions", CA);
    let signer = "-CA root.crt -CAkey root.key -extfile extensions";
    openssl(&sandbox, &format!("x509 -req -in request/ca.csr {signer} -out new.crt -days 100"));
    sandbox.pki("renew c --ca-cert new.crt").exits(2).says("shorten");
}

#[test]
fn the_parents_old_end_does_not_outlast_its_renewal() {
    let sandbox = parent_near_its_end();
    let parent = |file: &str| format!("--parent-cert {file} --parent-key parent/p.key");
    sandbox.pki(&format!("{INIT} -o c {}", parent("short.crt"))).ok();
    sandbox.pki(&format!("renew c --only ca --all {}", parent("short.crt"))).exits(2).says("renew the parent first");
    for (command, result) in [("renew c --only ca --all -o d", "d"), ("rotate-ca c -o r", "r/3-finish")] {
        let command = format!("{command} {}", parent("long.crt"));
        sandbox.pki(&command).exits(2).says("--ca-validity");
        sandbox.pki(&format!("{command} --ca-validity 2y")).exits(2).says("with --validity");
        sandbox.pki(&format!("{command} --ca-validity 2y --validity 2y")).ok();
        sandbox.expect(&format!("{result} {}", in_days(600)), 0, &[]);
    }
}

#[test]
fn a_single_certificate_that_ended_with_its_ca_regains_the_default_length() {
    let sandbox = parent_near_its_end();
    for (what, days) in [("server a.test -o a", 300), ("user u -o u.kubeconfig", 20)] {
        let issue = format!("issue {what} --ca-key parent/p.key");
        let server = if what.starts_with("user") { "--server https://a.test" } else { "" };
        sandbox.pki(&format!("{issue} {server} --ca-cert short.crt --key-type p256")).ok().says("ends early");
        sandbox.pki(&format!("{issue} --ca-cert long.crt --renew")).ok();
        let output = what.rsplit(' ').next().unwrap();
        sandbox.pki(&format!("verify {output} --root root.crt {}", in_days(days))).ok();
    }
}

#[test]
fn a_ca_is_not_its_own_signer_and_a_request_names_its_key_in_full() {
    let sandbox = Sandbox::new();
    sandbox.pki("issue ca r --key-type p256 -o r").ok();
    sandbox.pki("issue ca r --renew -o r --ca-cert r/r.crt --ca-key r/r.key").exits(2).says("no signer");
    sandbox.pki("issue ca r --renew -o r").ok();
    sandbox.pki("issue ca x --request --key-type p256 -o request").ok().says("--ca-key request/x.key");
}
