//! A company's CA, in every form that it comes in.

use super::{CA, Make, company_ca, make, openssl};
use crate::support::Sandbox;

const INIT: &str = "init --key-type p256 --masters 1 -o c";

#[test]
fn every_form_of_key_gives_the_same_profile() {
    let sandbox = Sandbox::new();
    company_ca(&sandbox);
    sandbox.write("password", "\u{feff}pässword \r\n");
    let out = "-out given -passout 'pass:pässword '";
    let pfx = "pkcs12 -export -inkey issuing.key -in issuing.crt -certfile root.crt";
    let triple_des = "-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1";
    let key = openssl(&sandbox, "rsa -in issuing.key -traditional").stdout;
    for (command, is_whole) in [
        ("rsa -in issuing.key -traditional -out given".to_owned(), false),
        ("rsa -in issuing.key -traditional -outform DER -out given".to_owned(), false),
        ("pkcs8 -topk8 -nocrypt -in issuing.key -outform DER -out given".to_owned(), false),
        (format!("rsa -in issuing.key -traditional -aes256 {out}"), false),
        (format!("rsa -in issuing.key -traditional -des3 {out}"), false),
        (format!("pkcs8 -topk8 -in issuing.key {out}"), false),
        (format!("pkcs8 -topk8 -in issuing.key -scrypt -outform DER {out}"), false),
        (format!("pkcs8 -topk8 -in issuing.key -v1 PBE-SHA1-3DES {out}"), false),
        (format!("{pfx} {out}"), true),
        (format!("{pfx} {triple_des} {out}"), true),
        (format!("{pfx} {triple_des} -out given -passout pass:"), true),
        (format!("{pfx} -legacy {out}"), true),
    ] {
        openssl(&sandbox, &command);
        let ca =
            if is_whole { "--ca-cert given" } else { "--ca-certificate-path chain.pem --ca-private-key-path given" };
        sandbox.sh("rm -rf c").ok();
        if command.contains("pässword") {
            sandbox
                .sh(&format!("PKI_PASSWORD=planted pki {INIT} {ca}"))
                .exits(2)
                .says("password is wrong")
                .hides("planted");
            sandbox.pki(&format!("{INIT} {ca}")).exits(2).says("--password-file");
        }
        sandbox.pki(&format!("{INIT} {ca} --password-file password")).ok().says("opens etcd").says("--parent-cert");
        assert_eq!(
            (sandbox.read("c/ca.crt"), &sandbox.read("c/ca.key")),
            (sandbox.read("issuing.crt"), &key),
            "{command}"
        );
    }
    openssl(&sandbox, "verify -x509_strict -CAfile root.crt -untrusted c/ca.crt -purpose sslserver c/apiserver.crt");
    sandbox.expect("c --root root.crt", 0, &[]);
}

#[test]
fn every_kind_of_ca_key_signs() {
    for key in ["ec -pkeyopt ec_paramgen_curve:P-384", "ec -pkeyopt ec_paramgen_curve:P-521", "ed25519", "rsa:2560"] {
        let sandbox = Sandbox::new();
        Make { key, ..make("ca", "ca", CA) }.sign(&sandbox);
        if key.starts_with("ec") {
            openssl(&sandbox, "ec -in ca.key -aes128 -passout pass:secret -out ca.key");
        }
        sandbox.join("both.pem", &["ca.key", "ca.crt"]);
        sandbox.sh(&format!("PKI_PASSWORD=secret pki {INIT} --ca-cert both.pem")).ok();
        openssl(&sandbox, "verify -x509_strict -CAfile ca.crt c/client.crt");
    }
}

#[test]
fn an_unsupported_cipher_and_endless_rounds_are_not_a_wrong_password() {
    let mut sandbox = Sandbox::new();
    make("ca", "ca", CA).sign(&sandbox);
    sandbox.set("PKI_PASSWORD", "secret");
    let pfx = "pkcs12 -export -in ca.crt -inkey ca.key";
    for (command, cause) in [
        ("ec -in ca.key -camellia256".to_owned(), "unsupported cipher"),
        ("pkcs8 -topk8 -in ca.key -v2 camellia256".to_owned(), "unsupported cipher"),
        (format!("{pfx} -keypbe CAMELLIA-256-CBC"), "unsupported cipher"),
        ("pkcs8 -topk8 -in ca.key -iter 5000001".to_owned(), "past the limit"),
        (format!("{pfx} -iter 1700000"), "past the limit"),
    ] {
        openssl(&sandbox, &format!("{command} -passout pass:secret -out given"));
        sandbox.pki(&format!("{INIT} --ca-cert ca.crt --ca-key given")).exits(2).says(cause);
    }
}

#[test]
fn a_ca_that_would_give_an_invalid_profile_is_refused_before_writing() {
    for (extensions, exit, cause) in [
        (format!("{CA}nameConstraints=critical,permitted;DNS:corp.test"), 1, "name-constraints"),
        (format!("{CA}extendedKeyUsage=serverAuth"), 1, "does not allow client"),
        ("basicConstraints=CA:FALSE".to_owned(), 2, "not a CA"),
    ] {
        let sandbox = Sandbox::new();
        make("ca", "ca", &extensions).sign(&sandbox);
        for flags in ["", "--dry-run"] {
            sandbox.pki(&format!("{INIT} --ca-cert ca.crt --ca-key ca.key {flags}")).exits(exit).says(cause);
        }
        assert!(!sandbox.exists("c"));
    }
}

#[test]
fn the_limits_of_a_ca_above_the_clusters_hold_wherever_its_certificate_is_given() {
    for (limits, code) in [
        (format!("{CA}nameConstraints=excluded;DNS:localhost"), Some("name-constraints")),
        (format!("{CA}nameConstraints=permitted;IP:192.0.2.0/255.255.255.0"), Some("name-constraints")),
        (format!("{CA}extendedKeyUsage=clientAuth"), Some("wrong-usage")),
        (format!("{CA}policyConstraints=requireExplicitPolicy:2"), Some("policy")),
        (CA.replace("CA:TRUE", "CA:TRUE,pathlen:0"), Some("path-length")),
        (format!("{CA}nameConstraints=excluded;DNS:bank.test"), None),
    ] {
        let (sandbox, exit) = (Sandbox::with_cluster(), i32::from(code.is_some()));
        for ca in [make("root", "root", CA), make("upper", "root", &limits), make("own", "upper", CA)] {
            ca.sign(&sandbox);
        }
        sandbox.join("chain.pem", &["root.crt", "own.crt", "upper.crt"]);
        sandbox.pki("init --key-type p256 -o blind --ca-cert own.crt --ca-key own.key").ok();
        sandbox.expect("blind --root root.crt --intermediate upper.crt", exit, code.as_slice());
        let judge = "verify -purpose sslserver -policy_check -CAfile root.crt -untrusted chain.pem blind/apiserver.crt";
        sandbox.run("openssl", judge).exits(2 * exit);

        for command in [
            "init --key-type p256 -o new --ca-cert chain.pem --ca-key own.key",
            "rotate-ca c -o new-r --ca-cert chain.pem --ca-key own.key",
            "renew blind -o new-c --all --ca-cert chain.pem",
        ] {
            sandbox.pki(command).exits(exit).says(code.unwrap_or("Wrote"));
        }
        assert_eq!(sandbox.exists("new/ca.key"), code.is_none());
    }
}

#[test]
fn extending_and_rotating_respect_the_cas_limits() {
    let sandbox = Sandbox::new();
    let limited = "basicConstraints=critical,CA:TRUE,pathlen:0\nkeyUsage=critical,keyCertSign\nsubjectKeyIdentifier=hash\nnameConstraints=excluded;DNS:bank.test";
    Make { subject: "/DC=test/DC=corp/CN=Root", ..make("ca", "ca", limited) }.sign(&sandbox);
    sandbox.pki(&format!("{INIT} --ca-cert ca.crt --ca-key ca.key")).ok();
    sandbox.pki("rotate-ca c -o r").exits(2).says("path length is 0");
    sandbox.pki("issue ca sub --from c --allow-etcd-access -o sub").exits(2).says("path length is 0");
    sandbox.pki("renew c --only ca --ca-validity 20y").ok();
    openssl(&sandbox, "x509 -in c/ca.crt -noout -text").says("pathlen:0").says("DNS:bank.test");
    openssl(&sandbox, "verify -x509_strict -check_ss_sig -CAfile c/ca.crt c/apiserver.crt");
    sandbox.pki("renew c --san www.bank.test").exits(1).says("name-constraints");
}

#[test]
fn a_company_signs_an_intermediate_from_our_request() {
    let sandbox = Sandbox::new();
    company_ca(&sandbox);
    sandbox.pki("issue ca cluster --request --key-type rsa2048 -o .").ok();
    openssl(&sandbox, "req -in cluster.csr -verify -noout -text").says("CA:TRUE");
    openssl(
        &sandbox,
        "x509 -req -in cluster.csr -CA issuing.crt -CAkey issuing.key -copy_extensions copy -days 400 -out cluster.crt",
    );
    sandbox.pki(&format!("{INIT} --ca-cert cluster.crt --ca-key issuing.key")).exits(2).says("matches no certificate");
    sandbox.pki(&format!("{INIT} --ca-cert cluster.crt --ca-key cluster.key")).ok();
    sandbox.expect("c --root root.crt --intermediate issuing.crt", 0, &[]);
    sandbox.pki("renew c --only ca").exits(2).says("alone can extend it");
}
