//! Secrets, ConfigMaps and kubeconfigs as clusters hold them.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::cloud::vault_id;
use crate::support::{Sandbox, base64};

/// An object in the namespace `prod`, whose values are the content of these files.
pub(crate) fn secret(sandbox: &Sandbox, name: &str, files: &[(&str, &str)]) -> Value {
    let encoded = |(key, file): &(&str, &str)| (key.to_string(), base64(std::fs::read(sandbox.path(file)).unwrap()));
    let data: Value = files.iter().map(encoded).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "prod"}, "data": data})
}

pub(crate) fn list(items: &[Value]) -> String {
    json!({"apiVersion": "v1", "items": items, "kind": "List"}).to_string()
}

fn kubeconfig(ca: &str, certificate: &str, key: &str) -> String {
    let user = json!({"client-certificate-data": base64(certificate), "client-key-data": base64(key)});
    json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": "u", "user": user}],
        "clusters": [{"name": "c", "cluster": {"certificate-authority-data": base64(ca)}}]})
    .to_string()
}

#[test]
fn a_large_file_in_a_tree_is_no_pass_if_it_may_hold_certificates() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir t; cp c/client.crt t; truncate -s 16G t/disk.img; truncate -s 400M t/core").ok();
    let verify = &format!("{}; RAYON_NUM_THREADS=1 pki verify t --root c/ca.crt", crate::support::limit_memory());
    sandbox.sh(verify).ok().says("2 other files skipped");

    let comments = format!("{}\n", "#".repeat(99)).repeat(175_000);
    sandbox.write("t/notes", &comments);
    sandbox.pki("issue ca old --key-type p256 --at 2001-01-01 --validity 1y -o .").ok();
    sandbox.write("t/late", format!("{comments}{}", sandbox.read("old.crt")));
    sandbox.expect("t --root c/ca.crt --root old.crt", 1, &["expired"]).says("t/late");

    sandbox.sh("pki export secrets c -o t/late; truncate -s 600M t/late").ok();
    sandbox.sh(verify).exits(2).says("past the limit of 500 MiB");
}

#[test]
fn a_mounted_secret_is_checked_once_with_its_key() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("mkdir -p m/..1; cp c/apiserver.crt m/..1/tls.crt; cp c/apiserver.key m/..1/tls.key").ok();
    sandbox.sh("ln -s ..1 m/..data; ln -s ..data/tls.crt ..data/tls.key m").ok();
    sandbox.expect("m --root c/ca.crt", 0, &[]);
    sandbox.sh("cp c/client.key m/..1/tls.key").ok();
    for target in ["m", "m/..1", "m/tls.crt"] {
        let report = sandbox.expect(&format!("{target} --root c/ca.crt"), 1, &["key-mismatch"]).json();
        assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    }
    sandbox.write("m/..1/tls.key", "");
    sandbox.expect("m --root c/ca.crt", 2, &["unreadable"]).says("tls.key");
    sandbox.pki("inspect m").ok();
}

#[test]
fn a_kubeconfig_inside_a_secret_is_checked_under_its_own_ca() {
    let sandbox = Sandbox::with_cluster();
    sandbox.pki("export kubeconfig c -o config").ok();
    sandbox.write("s.json", secret(&sandbox, "w", &[("value", "config")]).to_string());
    sandbox.expect("s.json", 0, &[]);
    sandbox.expect("s.json --at 2099-01-01", 1, &["expired"]).says("prod/w/value: users[0]");
}

#[test]
fn a_client_under_another_ca_is_a_warning_and_still_checked() {
    let sandbox = Sandbox::with_cluster();
    sandbox.sh("pki issue ca servers --key-type p256 -o .; pki init -o namesake --key-type p256").ok();
    for ca in ["servers.crt", "namesake/ca.crt"] {
        let write = |certificate, key| {
            sandbox.write("k", kubeconfig(&sandbox.read(ca), &sandbox.read(certificate), &sandbox.read(key)));
        };
        write("c/apiserver.crt", "c/client.key");
        sandbox.expect("k", 1, &["client-ca-differs", "wrong-usage", "key-mismatch"]);
        sandbox.join("chain.crt", &["c/client.crt", "c/ca.crt"]);
        for certificate in ["chain.crt", "c/client.crt"] {
            write(certificate, "c/client.key");
            sandbox.expect("k", 0, &["client-ca-differs"]).says("stale");
            sandbox.expect("k --at 2099-01-01", 1, &["client-ca-differs", "expired"]);
            sandbox.expect(&format!("k --root {ca} --root c/ca.crt"), 0, &[]);
            sandbox.pki(&format!("verify k --root {ca}")).exits(1);
        }
    }
}

#[test]
fn a_kubeconfig_without_a_ca_is_no_pass() {
    let sandbox = Sandbox::with_cluster();
    let config = kubeconfig(&sandbox.read("c/ca.crt"), &sandbox.read("c/client.crt"), &sandbox.read("c/client.key"));
    let mut config: Value = serde_json::from_str(&config).unwrap();
    config["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = json!(true);
    sandbox.write("k", config.to_string());
    sandbox.expect("k", 2, &["unreadable"]).says("which kubectl refuses");
    for cluster in [json!({}), json!({"insecure-skip-tls-verify": true})] {
        config["clusters"][0]["cluster"] = cluster;
        sandbox.write("k", config.to_string());
        sandbox.expect("k", 2, &["passed-over"]).says("has no CA").says("--root").hides("k3s");
        sandbox.expect("k --at 2099-01-01", 1, &["passed-over", "expired"]);
        sandbox.expect("k --root c/ca.crt", 0, &[]);
    }
}

#[test]
fn a_key_beside_its_certificate_is_compared() {
    let sandbox = Sandbox::with_cluster();
    sandbox.write("t/web.crt", sandbox.read("c/apiserver.crt"));
    for (key, exit, codes) in
        [("c/apiserver.key", 0, &[][..]), ("c/client.key", 1, &["key-mismatch"]), ("in.json", 0, &[])]
    {
        sandbox.write("t/web.key", sandbox.read(key));
        sandbox.expect("t/web.crt --root c/ca.crt", exit, codes);
    }
}

#[test]
fn a_kubeconfig_of_references_is_wrong() {
    let sandbox = Sandbox::new();
    let reference = format!("{}/secrets/ca", vault_id("kv1"));
    sandbox.write("k", kubeconfig(&reference, &reference, &reference));
    sandbox.expect("k", 1, &["invalid-value"]).says("Key Vault reference").says("pki export kubeconfig");
}

#[test]
fn a_receptor_ca_must_be_rsa() {
    let sandbox = Sandbox::new();
    for (key_type, exit, codes) in [("rsa2048", 0, &[][..]), ("p256", 1, &["unusable-key"])] {
        sandbox.pki(&format!("issue ca mesh --key-type {key_type} -o {key_type}")).ok();
        let (certificate, key) = (format!("{key_type}/mesh.crt"), format!("{key_type}/mesh.key"));
        let files = [("receptor-ca.crt", certificate.as_str()), ("receptor-ca.key", key.as_str())];
        sandbox.write("s.json", secret(&sandbox, "awx-receptor-ca", &files).to_string());
        sandbox.expect(&format!("s.json --root {certificate}"), exit, codes);
        sandbox.pki("export secrets s.json -o -").exits(exit);
        let from_pair = format!("export secrets --ca-cert {certificate} --ca-key {key} -o - --name");
        sandbox.pki(&format!("{from_pair} awx-receptor-ca")).exits(exit);
        sandbox.pki(&format!("{from_pair} other")).ok();
    }
}

#[test]
fn config_maps_are_read_and_namespaces_are_named() {
    let sandbox = Sandbox::with_cluster();
    let in_pod = "kind: Config\nclusters:\n- cluster: {certificate-authority: /var/run/secrets/root.crt}\n";
    let map = json!({"kind": "ConfigMap", "metadata": {"name": "roots", "namespace": "dev"},
        "data": {"bundle": sandbox.read("c/ca.crt"), "kubeconfig.conf": in_pod, "note": "hello"}});
    let pair = secret(&sandbox, "web", &[("tls.crt", "c/apiserver.crt"), ("tls.key", "c/apiserver.key")]);
    sandbox.write("map.json", map.to_string());
    sandbox.expect("map.json", 0, &[]);
    sandbox.write("all.json", list(&[map, pair]));
    let run = sandbox.expect("all.json --root c/ca.crt --at 2099-01-01", 1, &["expired"]);
    run.says("ConfigMap dev/roots/bundle").says("prod/web/tls.crt");
    sandbox.pki("verify all.json --root c/ca.crt --format prometheus").ok().says("field=\"prod/web/tls.crt\"");
}

#[test]
fn what_holds_a_certificate_and_is_not_checked_is_counted_and_named() {
    let sandbox = Sandbox::with_cluster();
    let ca = sandbox.read("c/ca.crt");
    sandbox.write("settings", json!({"tls": {"ca": ca}}).to_string());
    sandbox.sh("gzip <settings | base64 >release; echo '{\"help\": \"-----BEGIN CERTIFICATE-----\"}' >schema").ok();
    sandbox.write("random", [0x30, 0x81, 0xff, 0x00, 0x17]);
    let files = [("tls.crt", "c/client.crt"), ("settings", "settings"), ("schema", "schema"), ("seed", "random")];
    let hook = json!({"kind": "APIService", "metadata": {"name": "metrics"}, "spec": {"caBundle": base64(&ca)}});
    let helm = secret(&sandbox, "helm", &[("release", "release")]);
    sandbox.write("hook.json", hook.to_string());
    sandbox.expect("hook.json", 2, &["passed-over"]);
    sandbox.write("all.json", list(&[secret(&sandbox, "app", &files), hook, helm]));
    let run = sandbox.expect("all.json --root c/ca.crt", 0, &["passed-over"]).says("3 place(s)");
    run.says("prod/app/settings").says("APIService metrics").says("prod/helm/release");
    sandbox.pki("inspect all.json").ok().says("3 place(s)");
}

#[test]
fn a_secret_that_is_not_base64_does_not_hide_the_others() {
    let sandbox = Sandbox::with_cluster();
    let mut broken = secret(&sandbox, "broken", &[]);
    broken["data"] = json!({"tls.crt": "not base64!"});
    sandbox.write("all.json", list(&[broken, secret(&sandbox, "web", &[("tls.crt", "c/client.crt")])]));
    sandbox.expect("all.json --root c/ca.crt --at 2099-01-01", 1, &["unreadable", "expired"]).says("prod/broken");
}

#[test]
fn a_large_cluster_is_one_table_in_bounded_memory() {
    let sandbox = Sandbox::with_cluster();
    let mut file = std::fs::File::create(sandbox.path("all.yaml")).unwrap();
    let (certificate, filler) = (base64(sandbox.read("c/client.crt")), "QUJD".repeat(10));
    let keys: String = (0..60).map(|n| format!("    k{n}: {filler}\n")).collect();
    writeln!(file, "apiVersion: v1\nitems:").unwrap();
    // More values than one document may have in memory at once.
    for n in 0..17_000 {
        let pair = if n % 100 == 0 { format!("    tls.crt: {certificate}\n") } else { String::new() };
        write!(file, "- data:\n{pair}{keys}  kind: Secret\n  metadata: {{name: s{n}, namespace: n{n}}}\n").unwrap();
    }
    writeln!(file, "kind: List").unwrap();
    let kilobytes = 4 * file.metadata().unwrap().len() / 1024;
    let run = sandbox.sh(&format!("ulimit -d {kilobytes} || true; cat all.yaml | pki inspect -")).ok();
    assert_eq!(run.says("n16900/s16900/tls.crt").stdout.lines().count(), 171);
}

mod openssl {
    use super::{Sandbox, secret};

    #[test]
    #[ignore = "needs OpenSSL"]
    fn keystores_beside_a_pair_are_read_or_named() {
        let sandbox = Sandbox::with_cluster();
        sandbox.write("password", "made-up");
        for (pair, exit, codes) in [("apiserver", 0, &[][..]), ("client", 1, &["wrong-name"])] {
            let export =
                format!("pkcs12 -export -in c/{pair}.crt -inkey c/{pair}.key -passout file:password -out store");
            sandbox.run("openssl", &export).ok();
            let files = [("keystore.p12", "store"), ("tls.crt", "c/apiserver.crt"), ("tls.key", "c/apiserver.key")];
            sandbox.write("s.json", secret(&sandbox, "web", &files).to_string());
            sandbox.expect(
                "s.json --root c/ca.crt --name kubernetes --purpose any --password-file password",
                exit,
                codes,
            );
            sandbox.expect("s.json --root c/ca.crt", 0, &["passed-over"]).says("prod/web/keystore.p12");
            sandbox.write("alone.json", secret(&sandbox, "web", &files[..1]).to_string());
            sandbox.expect("alone.json --root c/ca.crt", 2, &["unreadable"]).says("--password-file");
        }
    }
}
