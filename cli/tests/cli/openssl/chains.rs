//! Each cause of a failed chain has its own finding.

use super::{CA, Make, SERVER, in_days, make, openssl, three_levels};
use crate::support::Sandbox;

const CHAIN: &str = "--root root.crt inter.crt leaf.crt --intermediate inter.crt";

#[test]
fn trust_comes_only_from_the_roots_given() {
    let mut sandbox = three_levels();
    make("other", "other", CA).sign(&sandbox);
    Make { subject: "/CN=root", ..make("twin", "twin", CA) }.sign(&sandbox);
    sandbox.join("shuffled.pem", &["root.crt", "leaf.crt", "other.crt", "inter.crt"]);
    sandbox.join("Certificates.pem", &["leaf.key", "other.crt", "root.crt", "leaf.crt"]);
    for root in ["root.crt", "inter.crt", "Certificates.pem", "other.crt --root root.crt"] {
        sandbox.expect(&format!("shuffled.pem --root {root}"), 0, &[]);
    }
    sandbox.expect("--root root.crt leaf.crt", 1, &["missing-intermediate"]).says("CN=inter");
    sandbox.expect("--root root.crt chain.pem leaf.crt chain.pem", 1, &["missing-intermediate"]);
    sandbox.expect("--root other.crt chain.pem", 1, &["wrong-root"]).says("CN=root");
    sandbox.expect("--root other.crt shuffled.pem", 1, &["wrong-root"]);
    sandbox.expect("--root twin.crt chain.pem", 1, &["issuer-key-differs"]);
    sandbox.expect("--root twin.crt shuffled.pem", 1, &["issuer-key-differs"]);
    sandbox.pki("verify --root leaf.key chain.pem").exits(2).says("no certificate");
    sandbox.expect("chain.pem", 1, &["wrong-root"]);
    sandbox.set("SSL_CERT_FILE", "root.crt");
    sandbox.expect("chain.pem", 0, &[]);
    sandbox.expect("chain.pem --root other.crt", 1, &["wrong-root"]);
}

#[test]
fn dates_count_for_the_root_too() {
    let sandbox = three_levels();
    sandbox.expect(&format!("{CHAIN} {}", in_days(-2)), 1, &["not-yet-valid"]);
    Make { flags: "-days 100", ..make("root", "root", CA) }.sign(&sandbox);
    sandbox.expect(&format!("{CHAIN} {}", in_days(101)), 1, &["expired"]).says(r#"\"CN=root\" has expired"#);
    sandbox.expect(&format!("{CHAIN} --expires-within 101d"), 1, &["expiring"]);
}

#[test]
fn names_and_usage() {
    let sandbox = three_levels();
    sandbox.expect("--root root.crt chain.pem --name APP.test. --name 127.0.0.1", 0, &[]);
    sandbox.expect("--root root.crt chain.pem --name other.test", 1, &["wrong-name"]).says("app.test");
    sandbox.expect("--root root.crt chain.pem --name leaf", 1, &["name-only-in-cn"]);
    sandbox.expect("--root root.crt chain.pem --purpose client", 1, &["wrong-usage"]);
    make("inter", "root", &format!("{CA}extendedKeyUsage=clientAuth")).sign(&sandbox);
    sandbox.expect(CHAIN, 0, &[]);
    sandbox
        .expect("--root root.crt leaf.crt --intermediate inter.crt --name app.test", 1, &["wrong-usage"])
        .says(r#"\"CN=inter\" does not allow"#);
}

#[test]
fn what_an_issuer_may_not_do() {
    for (name, extensions, exit, code) in [
        ("inter", "basicConstraints=CA:FALSE", 1, "not-a-ca"),
        ("inter", "basicConstraints=CA:TRUE\nkeyUsage=digitalSignature", 1, "not-a-ca"),
        ("root", "basicConstraints=CA:TRUE,pathlen:0", 1, "path-length"),
        ("root", "basicConstraints=CA:TRUE\nnameConstraints=critical,permitted;DNS:corp.test", 1, "name-constraints"),
        ("inter", "basicConstraints=CA:TRUE\nnameConstraints=excluded;IP:127.0.0.0/255.0.0.0", 1, "name-constraints"),
        ("inter", "basicConstraints=CA:TRUE\npolicyConstraints=requireExplicitPolicy:0", 1, "policy"),
        ("inter", "basicConstraints=CA:TRUE\n1.2.3.4=critical,ASN1:NULL", 1, "refused-by-go"),
        ("inter", "basicConstraints=CA:TRUE\nnameConstraints=permitted;dirName:dn\n[dn]\nO=corp", 2, "unsupported"),
    ] {
        let sandbox = three_levels();
        make(name, "root", extensions).sign(&sandbox);
        sandbox.expect(CHAIN, exit, &[code]);
    }
}

#[test]
fn constraints_hold_for_every_leaf_of_a_run() {
    let sandbox = three_levels();
    make("inter", "root", &format!("{CA}nameConstraints=critical,permitted;DNS:app.test")).sign(&sandbox);
    make("stray", "inter", "subjectAltName=DNS:other.test").sign(&sandbox);
    sandbox.expect(CHAIN, 0, &[]);
    sandbox.expect(&format!("{CHAIN} leaf.crt leaf.crt stray.crt"), 1, &["name-constraints"]);
}

#[test]
fn where_go_and_openssl_differ_there_is_no_wrong_verdict() {
    let sandbox = three_levels();
    for (constraint, name, exit, code) in [
        ("excluded;DNS:bank.corp.test", "DNS:*.corp.test", 1, "name-constraints"),
        ("excluded;email:corp.test", "email:a@eu.corp.test", 2, "unsupported"),
        ("permitted;URI:corp.test", "URI:https://eu.corp.test/a", 2, "unsupported"),
    ] {
        make("inter", "root", &format!("{CA}nameConstraints={constraint}")).sign(&sandbox);
        make("leaf", "inter", &format!("subjectAltName={name}")).sign(&sandbox);
        sandbox.expect(CHAIN, exit, &[code]);
    }
    // A root that signs its successor of the same name. Go accepts it either way.
    for (extensions, exit, codes) in
        [(CA, 0, &[][..]), ("basicConstraints=CA:TRUE\nauthorityKeyIdentifier=none", 2, &["unsupported"])]
    {
        Make { subject: "/CN=root", ..make("inter", "root", extensions) }.sign(&sandbox);
        make("leaf", "inter", if exit == 0 { SERVER } else { "authorityKeyIdentifier=none" }).sign(&sandbox);
        sandbox.expect("--root root.crt leaf.crt --intermediate inter.crt", exit, codes);
    }
}

#[test]
fn algorithms() {
    let pss = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen";
    for (key, flags, exit, codes) in [
        ("rsa:2048", format!("{pss}:digest -sha384"), 0, &[][..]),
        ("ec -pkeyopt ec_paramgen_curve:P-521", "-sha512".to_owned(), 0, &[]),
        ("ec -pkeyopt ec_paramgen_curve:P-256", "-sha512".to_owned(), 0, &[]),
        ("ed25519", String::new(), 0, &[]),
        ("rsa:1024", String::new(), 0, &["weak-key"]),
        ("rsa:2048", "-sha1".to_owned(), 1, &["weak-signature"]),
        ("rsa:2048", format!("{pss}:max"), 1, &["refused-by-go"]),
    ] {
        let sandbox = Sandbox::new();
        for certificate in [make("root", "root", CA), make("inter", "root", CA), make("leaf", "inter", SERVER)] {
            Make { key, flags: &flags, ..certificate }.sign(&sandbox);
        }
        sandbox.expect(CHAIN, exit, codes);
        // Go does not look at a root's own signature.
        sandbox.pki("verify --root root.crt root.crt").ok();
    }
}

#[test]
fn any_good_path_will_do() {
    let sandbox = three_levels();
    let bare_ca = "basicConstraints=CA:TRUE\nsubjectKeyIdentifier=none\nauthorityKeyIdentifier=none";
    sandbox.sh("cp root.key cross.key; cp inter.key stale.key").ok();
    Make { flags: "-days 10", ..make("old", "old", CA) }.sign(&sandbox);
    Make { subject: "/CN=root", ..make("cross", "old", CA) }.sign(&sandbox);
    Make { subject: "/CN=inter", flags: "-days 10", ..make("stale", "root", CA) }.sign(&sandbox);
    Make { subject: "/CN=inter", ..make("impostor", "root", bare_ca) }.sign(&sandbox);
    sandbox.join("all.pem", &["leaf.crt", "impostor.crt", "stale.crt", "root.crt", "cross.crt", "inter.crt"]);
    sandbox.expect("--root old.crt all.pem --expires-within 0d", 0, &[]);
    sandbox.expect(&format!("--root old.crt --root root.crt all.pem {}", in_days(20)), 0, &[]);
    sandbox.expect(&format!("--root old.crt all.pem {}", in_days(20)), 1, &["expired"]);
    sandbox.join("bad.pem", &["leaf.crt", "impostor.crt", "stale.crt"]);
    sandbox.expect(&format!("--root root.crt bad.pem {}", in_days(20)), 1, &["expired"]);
}

#[test]
fn an_issuer_name_must_match_byte_for_byte() {
    let sandbox = three_levels();
    Make { subject: "/CN=INTER", ..make("inter", "root", CA) }.sign(&sandbox);
    sandbox.expect("--root root.crt leaf.crt --intermediate inter.crt", 1, &["issuer-name-encoding"]);
}

#[test]
fn revocation() {
    let sandbox = three_levels();
    sandbox.write("ca.cnf", "[ca]\ndefault_ca=d\n[d]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=30\n");
    let ca = |name: &str, arguments: &str| {
        openssl(&sandbox, &format!("ca -config ca.cnf -cert {name}.crt -keyfile {name}.key {arguments}"))
    };
    sandbox.write("index", "");
    ca("root", "-gencrl -out root.crl");
    ca("inter", "-gencrl -out clean.crl");
    ca("inter", "-revoke leaf.crt");
    ca("inter", "-gencrl -out listed.crl");
    openssl(&sandbox, "crl -in listed.crl -outform DER -out listed.der");
    Make { subject: "/CN=inter", ..make("twin", "twin", CA) }.sign(&sandbox);
    ca("twin", "-gencrl -out forged.crl");
    let with =
        |lists: &str, exit, codes: &[&str]| sandbox.expect(&format!("--root root.crt chain.pem {lists}"), exit, codes);
    with("--crl clean.crl --crl root.crl", 0, &[]);
    with("--crl clean.crl --crl listed.der --crl root.crl", 1, &["revoked"]);
    with("--crl clean.crl", 0, &["revocation-unknown"]);
    with("--crl root.crl", 2, &["revocation-unknown"]);
    with("--crl forged.crl --crl root.crl", 2, &["revocation-unknown"]);
    with(&format!("--crl clean.crl --crl root.crl {}", in_days(31)), 2, &["revocation-unknown"]).says("out of date");
}

#[test]
fn path_building_has_limits() {
    let sandbox = Sandbox::new();
    make("c0", "c0", CA).sign(&sandbox);
    (1..=16).for_each(|level| make(&format!("c{level}"), &format!("c{}", level - 1), CA).sign(&sandbox));
    sandbox.sh("cat c*.crt >long.pem; for n in $(seq 101); do pki issue ca c0 --key-type p256 -o many/$n; done").ok();
    sandbox.expect("--root c1.crt c16.crt --intermediate long.pem", 0, &[]);
    sandbox.expect("--root c0.crt long.pem", 2, &["unsupported"]).says("limit of 16");
    sandbox.expect("--root c16.crt c1.crt --intermediate many", 2, &["unsupported"]).says("limit of 100");
}

#[test]
fn a_name_cannot_act_on_the_terminal_or_the_ci_log() {
    let sandbox = Sandbox::new();
    Make { subject: "/CN=\u{1b}[2J\n::error::x ##vso[task.complete] \"q\"", ..make("root", "root", CA) }.sign(&sandbox);
    make("other", "other", CA).sign(&sandbox);
    for command in ["inspect", "inspect --format json", "verify", "verify --format json", "verify --format prometheus"]
    {
        sandbox
            .pki(&format!("{command} root.crt"))
            .says("task.complete")
            .hides("\u{1b}")
            .hides("::error")
            .hides("##vso[");
    }
}

#[test]
fn a_leaf_whose_key_go_cannot_parse_is_refused() {
    for key in [
        "ec -pkeyopt ec_paramgen_curve:secp256k1",
        "ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:explicit",
    ] {
        let sandbox = three_levels();
        Make { key, ..make("odd", "root", SERVER) }.sign(&sandbox);
        sandbox.expect("--root root.crt odd.crt", 1, &["refused-by-go"]);
    }
}
