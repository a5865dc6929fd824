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
        ("inter", "basicConstraints=CA:TRUE\n1.3.6.1.5.5.7.1.1=DER:04:02:01:02", 1, "refused-by-go"),
        ("inter", "basicConstraints=CA:TRUE\n2.5.29.30=DER:30:00", 1, "refused-by-go"),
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
fn where_go_and_openssl_differ_the_verdict_is_gos() {
    let sandbox = three_levels();
    for (constraint, leaf, code) in [
        ("excluded;DNS:bank.corp.test", "subjectAltName=DNS:*.corp.test", Some("name-constraints")),
        ("excluded;email:corp.test", "subjectAltName=email:a@eu.corp.test", Some("name-constraints")),
        ("permitted;IP:192.0.2.0/255.255.255.0", "subjectAltName=IP:192.0.3.1", Some("name-constraints")),
        ("permitted;IP:192.0.2.0/255.255.255.0", "subjectAltName=DNS:a..test", Some("name-constraints")),
        ("permitted;URI:corp.test", "subjectAltName=URI:https://eu.corp.test/a", None),
        ("permitted;dirName:dn\n[dn]\nO=corp", SERVER, None),
        // Only the subject has a host name.
        ("permitted;DNS:corp.test", "subjectAltName=IP:192.0.2.1", None),
        // An empty list of usages.
        ("permitted;DNS:corp.test", "2.5.29.37=DER:30:00", None),
        // A key identifier that is not the issuer's.
        ("permitted;DNS:corp.test", "authorityKeyIdentifier=none\n2.5.29.35=DER:30:06:80:04:01:02:03:04", None),
    ] {
        make("inter", "root", &format!("{CA}nameConstraints={constraint}")).sign(&sandbox);
        Make { subject: "/CN=a.example.com", ..make("leaf", "inter", leaf) }.sign(&sandbox);
        let command = "--root root.crt --intermediate inter.crt leaf.crt --purpose server";
        sandbox.expect(command, code.map_or(0, |_| 1), code.as_slice());
    }
    // A root that signs its successor of the same name, with key identifiers and without.
    let unmarked = "authorityKeyIdentifier=none\nsubjectKeyIdentifier=none";
    for (ca, leaf) in [(CA, SERVER), (&format!("basicConstraints=CA:TRUE\n{unmarked}"), unmarked)] {
        Make { subject: "/CN=root", ..make("inter", "root", ca) }.sign(&sandbox);
        make("leaf", "inter", leaf).sign(&sandbox);
        sandbox.expect("--root root.crt leaf.crt --intermediate inter.crt", 0, &[]);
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
    ca("inter", "-gencrl -crl_lastupdate 20900101000000Z -crl_nextupdate 20910101000000Z -out listed-later.crl");
    with("--crl listed-later.crl --crl root.crl", 1, &["revoked"]);
    sandbox.sh(r"sed -i -E 's/^(R\t[0-9]+Z\t)[0-9]+Z/\1490101000000Z/' index").ok();
    ca("inter", "-gencrl -out ahead.crl");
    with("--crl ahead.crl --crl root.crl", 1, &["revoked"]).says("2049");
    sandbox.write("index", "");
    ca("inter", "-gencrl -crl_lastupdate 20900101000000Z -crl_nextupdate 20910101000000Z -out early.crl");
    with("--crl early.crl --crl root.crl", 2, &["revocation-unknown"]).says("not valid until 2090");
    with("--crl early.crl --crl clean.crl --crl root.crl", 0, &[]);
}

#[test]
fn a_fleets_roots_may_share_one_name() {
    let sandbox = Sandbox::new();
    sandbox.sh("for n in $(seq 120); do pki issue ca ca --key-type p256 -o fleet/$n; done").ok();
    make("marked", "fleet/120/ca", SERVER).sign(&sandbox);
    make("unmarked", "fleet/120/ca", "authorityKeyIdentifier=none").sign(&sandbox);
    sandbox.expect("--root fleet marked.crt", 0, &[]);
    sandbox.expect("--root fleet unmarked.crt", 0, &["refused-by-go"]).says("depending on the order");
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

#[test]
fn a_key_that_gos_tls_cannot_use_is_no_pass() {
    let sandbox = three_levels();
    Make { key: "ed448", ..make("odd", "root", CA) }.sign(&sandbox);
    make("below", "odd", SERVER).sign(&sandbox);
    sandbox.expect("--root root.crt odd.crt", 2, &["unsupported"]);
    sandbox.expect("--root odd.crt below.crt", 1, &["refused-by-go"]);
}
