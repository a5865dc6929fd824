//! A cluster's CA under a company's, in one step.

use super::{CA, Make, company_ca, in_days, make, openssl};
use crate::support::{Sandbox, base64, key_line};

pub(super) const INIT: &str = "init --key-type p256 --masters 1";
pub(super) const PARENT: &str = "--parent-cert chain.pem --parent-key issuing.key";

pub(super) fn company() -> Sandbox {
    let sandbox = Sandbox::new();
    company_ca(&sandbox);
    sandbox
}

/// OpenSSL accepts every certificate of `folder` under the company's root, by way of the CA in `ca_folder`.
#[track_caller]
pub(super) fn assert_strictly_valid(sandbox: &Sandbox, folder: &str, ca_folder: &str) {
    let untrusted = format!("-untrusted issuing.crt -untrusted {ca_folder}/ca.crt");
    sandbox.sh(&format!("openssl verify -x509_strict -CAfile root.crt {untrusted} {folder}/*.crt")).ok();
}

/// Neither as it was given, nor as `pki` would write it.
#[track_caller]
pub(super) fn assert_no_parent_key(sandbox: &Sandbox, folder: &str) {
    let traditional = openssl(sandbox, "pkey -in issuing.key -traditional").stdout;
    for pem in [sandbox.read("issuing.key"), traditional] {
        for (name, content) in sandbox.snapshot(folder) {
            let content = String::from_utf8(content).unwrap();
            let line = pem.lines().rev().nth(2).unwrap();
            assert!(
                ![line, key_line(&pem), &base64(&pem)[100..160]].iter().any(|part| content.contains(part)),
                "{name}"
            );
        }
    }
}

fn with_limit(length: u8) -> String {
    CA.replace("CA:TRUE", &format!("CA:TRUE,pathlen:{length}"))
}

fn company_of(root: &str, issuing: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    make("root", "root", root).sign(&sandbox);
    Make { flags: "-days 700", ..make("issuing", "root", issuing) }.sign(&sandbox);
    sandbox.join("chain.pem", &["issuing.crt", "root.crt"]);
    sandbox
}

#[test]
fn a_cluster_stays_under_the_root_for_life_and_never_holds_the_parents_key() {
    let sandbox = company();
    openssl(
        &sandbox,
        "pkcs12 -export -inkey issuing.key -in issuing.crt -certfile root.crt -out ca.pfx -passout pass:pw",
    );
    sandbox.write("password", "pw\n");
    let pfx = "--parent-cert ca.pfx --password-file password";
    sandbox.pki(&format!("{INIT} -o out/c {pfx} --ca-validity 1y")).ok().hides("opens etcd");
    sandbox.pki(&format!("{INIT} -o out/c {PARENT}")).ok().says("No file changed");
    assert_strictly_valid(&sandbox, "out/c", "out/c");

    sandbox.pki("renew out/c --only ca").exits(2).says("--only ca --all --parent-cert");
    sandbox.pki(&format!("renew out/c {PARENT}")).exits(2).says("--only ca");
    sandbox.sh("mkdir old; cp out/c/*.crt old").ok();
    sandbox
        .pki(&format!("renew out/c --only ca --all {pfx} --ca-validity 3y --validity 3y"))
        .ok()
        .says("agent: ca.crt");
    assert_strictly_valid(&sandbox, "out/c", "old");
    assert_strictly_valid(&sandbox, "old", "out/c");
    sandbox.expect(&format!("out/c {}", in_days(800)), 0, &[]);

    sandbox.pki("rotate-ca out/c -o out/r").exits(2).says("--parent-cert").says("--self-signed");
    sandbox.pki(&format!("rotate-ca out/c -o out/r {PARENT}")).ok().hides("holds its key");
    for stage in ["1-reissue", "2-switch", "3-finish"] {
        assert_strictly_valid(&sandbox, &format!("out/r/{stage}"), "out/r/3-finish");
    }
    sandbox.pki("rotate-ca out/c -o out/s --self-signed").ok();
    openssl(&sandbox, "verify -x509_strict -CAfile out/s/3-finish/ca.crt out/s/3-finish/client.crt");
    assert_no_parent_key(&sandbox, "out");
}

#[test]
fn a_parent_is_never_ignored() {
    let sandbox = company();
    sandbox.pki(&format!("{INIT} -o c")).ok();
    sandbox.pki(&format!("{INIT} -o c {PARENT}")).exits(2).says("did not sign it").says("rotate-ca");
    sandbox.pki(&format!("{INIT} -o d {PARENT} --ca-cert root.crt")).exits(2).says("cannot be used with");
    sandbox.pki(&format!("{INIT} -o d --parent-cert chain.pem")).exits(2).says("with --parent-key");
    sandbox.pki("renew c --only ca --parent-cert c/ca.crt --parent-key c/ca.key").exits(2).says("own CA");
}

#[test]
fn the_new_ca_keeps_within_the_dates_and_path_length_of_the_whole_chain() {
    for (root, issuing, length) in [(CA.into(), with_limit(2), 1), (with_limit(2), CA.into(), 0)] {
        let sandbox = company_of(&root, &issuing);
        let run = sandbox.pki(&format!("{INIT} -o c {PARENT}")).ok().says("outlives the parent");
        assert_eq!(run.stdout.contains("--at-once"), length == 0);
        assert_eq!(sandbox.certificate("c/ca.crt")["notAfter"], sandbox.certificate("issuing.crt")["notAfter"]);
        openssl(&sandbox, "x509 -in c/ca.crt -noout -text").says(&format!("pathlen:{length}"));
        assert_strictly_valid(&sandbox, "c", "c");
        let rotate = format!("rotate-ca c -o r {PARENT}");
        if length == 0 {
            sandbox.pki(&rotate).exits(2).says("add --at-once");
            sandbox.pki(&format!("{rotate} --at-once")).ok();
            assert_strictly_valid(&sandbox, "r/at-once", "r/at-once");
        } else {
            sandbox.pki(&rotate).ok();
            sandbox.expect("r", 0, &[]);
        }
    }
}

#[test]
fn a_chain_that_forbids_the_result_is_refused_before_writing() {
    let with = |extension: &str| format!("{CA}{extension}");
    let subjects = "nameConstraints=critical,permitted;dirName:base\n[base]\nO=Example";
    for (root, issuing, flags, exit, cause) in [
        (CA.into(), with_limit(0), "", 2, "path length is 0"),
        (with_limit(1), CA.into(), "", 2, "path length is 0"),
        (CA.into(), with("nameConstraints=critical,permitted;DNS:corp.test"), "", 1, "name-constraints"),
        (
            with("nameConstraints=excluded;DNS:localhost"),
            with("nameConstraints=excluded;DNS:a.test"),
            "",
            1,
            "localhost",
        ),
        (CA.into(), with("extendedKeyUsage=serverAuth"), "", 1, "does not allow client"),
        (CA.into(), with(subjects), "", 2, "directory names"),
        (CA.into(), CA.into(), in_days(701).as_str(), 1, "within its dates"),
        (CA.into(), "basicConstraints=CA:FALSE".into(), "", 2, "not a CA"),
    ] {
        let sandbox = company_of(&root, &issuing);
        for mode in ["", "--dry-run"] {
            sandbox.pki(&format!("{INIT} -o c {PARENT} {flags} {mode}")).exits(exit).says(cause).hides("CN=ca-");
        }
        assert!(!sandbox.exists("c"));
    }
}

#[test]
fn name_constraints_bind_the_cluster_later_too() {
    let sandbox =
        company_of(CA, &format!("{CA}nameConstraints=critical,excluded;DNS:bank.test,excluded;dirName:o\n[o]\nO=x"));
    sandbox.pki(&format!("{INIT} -o c {PARENT}")).ok();
    assert_strictly_valid(&sandbox, "c", "c");
    sandbox.pki("renew c --san www.bank.test").exits(1).says("name-constraints");
}

#[test]
fn an_ad_cs_authority_becomes_a_clusters_ca_only_on_request() {
    let sandbox = company_of(CA, &format!("{CA}1.3.6.1.4.1.311.21.1=DER:02:01:00"));
    let given = "--ca-cert issuing.crt --ca-key issuing.key";
    sandbox.pki(&format!("{INIT} -o other")).ok();
    sandbox.edit("other/apimodel.json", "inline.json", |properties| {
        properties["certificateProfile"] =
            serde_json::json!({"caCertificate": sandbox.read("issuing.crt"), "caPrivateKey": sandbox.read("issuing.key")})
    });
    for command in [format!("{INIT} {given}"), format!("{INIT} inline.json"), format!("rotate-ca other {given}")] {
        sandbox.pki(&format!("{command} -o c")).exits(2).says("--parent-cert").says("--shared-ca");
        sandbox.pki(&format!("{command} -o c --shared-ca --dry-run")).ok();
    }
    sandbox.pki(&format!("{INIT} -o c {given} --shared-ca")).ok();
    sandbox.sh("pki init c; pki renew c --all; pki verify c").ok();

    // The way out: the old CA is both the new one's parent and its cross-signer.
    sandbox.pki(&format!("rotate-ca c -o r {PARENT}")).ok().says("stage 1 still holds its key");
    sandbox.pki(&format!("rotate-ca c -o outage --at-once {PARENT}")).ok().hides("holds its key");
    assert_no_parent_key(&sandbox, "outage");
    assert_no_parent_key(&sandbox, "r/2-switch");
    sandbox.pki("renew r/2-switch --all").ok();
    sandbox.expect("--root c/ca.crt r/2-switch/client.crt", 0, &[]);
    assert_strictly_valid(&sandbox, "r/3-finish", "r/3-finish");
    assert_no_parent_key(&sandbox, "r/3-finish");
}

#[test]
fn one_more_certificate_keeps_within_the_whole_chain() {
    let sandbox = Sandbox::new();
    let root = format!("{CA}nameConstraints=critical,permitted;DNS:corp.test");
    Make { flags: "-days 100", ..make("root", "root", &root) }.sign(&sandbox);
    make("issuing", "root", CA).sign(&sandbox);
    sandbox.join("chain.pem", &["issuing.crt", "root.crt"]);
    let signer = "--ca-cert chain.pem --ca-key issuing.key --key-type p256 -o out";
    sandbox.pki(&format!("issue server a.other.test {signer}")).exits(1).says("name-constraints");
    for kind in ["server", "ca"] {
        sandbox.pki(&format!("issue {kind} a.corp.test {signer} {}", in_days(101))).exits(1).says("within its dates");
    }
    sandbox.pki(&format!("issue server a.corp.test {signer}")).ok().says("ends early");
    openssl(&sandbox, "x509 -in out/a.corp.test.crt -out leaf.crt");
    assert_eq!(sandbox.certificate("leaf.crt")["notAfter"], sandbox.certificate("root.crt")["notAfter"]);
    openssl(&sandbox, "verify -x509_strict -CAfile root.crt -untrusted issuing.crt leaf.crt");
}

#[test]
fn a_lost_ca_is_not_taken_for_a_root() {
    let sandbox = company();
    sandbox.pki(&format!("{INIT} -o c {PARENT}")).ok();
    sandbox.edit("c/apimodel.json", "lost.json", |properties| {
        let profile = properties["certificateProfile"].as_object_mut().unwrap();
        profile.retain(|field, _| !field.starts_with("ca"));
    });
    sandbox.pki("rotate-ca lost.json --at-once -o r").exits(2).says("--parent-cert").says("--self-signed");
    sandbox.pki(&format!("rotate-ca lost.json --at-once -o r {PARENT}")).ok();
    assert_strictly_valid(&sandbox, "r/at-once", "r/at-once");
}

#[test]
fn an_issuers_addresses_do_not_outlast_it() {
    let sandbox = company();
    let published =
        "crlDistributionPoints=URI:http://old.test/ca.crl\nauthorityInfoAccess=caIssuers;URI:http://old.test/ca.crt";
    Make { flags: "-days 40", ..make("ca", "issuing", &format!("{CA}{published}")) }.sign(&sandbox);
    sandbox.pki(&format!("{INIT} -o c --ca-cert ca.crt --ca-key ca.key")).ok();
    sandbox.pki(&format!("renew c --only ca --ca-validity 50d {PARENT}")).ok();
    openssl(&sandbox, "x509 -in c/ca.crt -noout -text").says("old.test/ca.crl").says("old.test/ca.crt");
    sandbox.pki("renew c --only ca --ca-validity 60d --parent-cert root.crt --parent-key root.key").ok();
    openssl(&sandbox, "x509 -in c/ca.crt -noout -text").hides("old.test");
}
