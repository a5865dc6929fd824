//! Cluster API's Secrets, which hold the same files as a kubeadm tree.

use serde_json::{Value, json};

use super::{copy_with, swap, two_clusters};
use crate::secrets::{list, secret};
use crate::support::Sandbox;

fn secrets(sandbox: &Sandbox, cluster: &str, tree: &str) -> Vec<Value> {
    let pairs = [("ca", "ca.crt"), ("etcd", "etcd/ca.crt"), ("proxy", "front-proxy-ca.crt"), ("sa", "sa.pub")];
    let pair = |(ending, file): (&str, &str)| {
        let public = format!("{tree}/pki/{file}");
        let key = format!("{}key", &public[..public.len() - 3]);
        secret(sandbox, &format!("{cluster}-{ending}"), &[("tls.crt", &public), ("tls.key", &key)])
    };
    let kubeconfig = [("value", &*format!("{tree}/super-admin.conf"))];
    let mut all = pairs.map(pair).to_vec();
    all.push(secret(sandbox, &format!("{cluster}-kubeconfig"), &kubeconfig));
    all.iter_mut().for_each(|secret| secret["type"] = json!("cluster.x-k8s.io/secret"));
    all
}

#[test]
#[ignore = "needs kubeadm"]
fn its_secrets_are_checked_as_one_cluster() {
    let sandbox = two_clusters();
    for (change, exit, codes, place) in [
        (":", 0, &[][..], "prod/one-etcd/tls.crt"),
        (": >pki/etcd/ca.key", 0, &[], "prod/two-kubeconfig/value"),
        ("cp ../b.k/pki/sa.pub pki", 1, &["key-mismatch"], "prod/one-sa/tls.key"),
        ("cp pki/ca.key pki/etcd", 1, &["key-mismatch"], "prod/one-etcd/tls.key"),
        (&swap("pki/ca", "pki/front-proxy-ca"), 1, &["shared-ca"], "prod/one-proxy/tls.crt"),
        ("cp ../b.k/super-admin.conf .", 1, &["wrong-issuer", "file-mismatch"], "delete this Secret"),
    ] {
        copy_with(&sandbox, change);
        sandbox.write("all.json", list(&[secrets(&sandbox, "one", "t"), secrets(&sandbox, "two", "b.k")].concat()));
        sandbox.expect("all.json", exit, codes).says(place).hides("pki renew").hides("kubeadm init");
    }
    assert_eq!(sandbox.pki("inspect all.json").ok().stdout.lines().count(), 9);
    sandbox.expect("all.json --at 2099-01-01", 1, &["expired", "wrong-issuer", "file-mismatch"]).hides("pki renew");
}

#[test]
#[ignore = "needs kubeadm"]
fn a_name_alone_makes_no_cluster_and_a_gap_is_named() {
    let sandbox = two_clusters();
    let mut all = secrets(&sandbox, "one", "a.k");
    sandbox.write("some.json", list(&all[..2]));
    sandbox.expect("some.json", 0, &["profile-incomplete"]).says("prod/one-sa/tls.crt");
    sandbox.write("kubeconfig.json", all[4].to_string());
    sandbox.expect("kubeconfig.json", 0, &[]);
    all.iter_mut().for_each(|secret| secret["type"] = json!("Opaque"));
    sandbox.write("own.json", list(&all));
    sandbox.expect("own.json", 0, &[]);
    sandbox.write("other.json", all[0].to_string());
    sandbox.expect("other.json", 1, &["wrong-root"]);
}

#[test]
#[ignore = "needs kubeadm"]
fn secrets_in_separate_files_are_compared_and_each_is_reported_once() {
    let sandbox = two_clusters();
    let save = |folder: &str, tree: &str| {
        for secret in secrets(&sandbox, "one", tree) {
            sandbox
                .write(&format!("{folder}/{}.json", secret["metadata"]["name"].as_str().unwrap()), secret.to_string());
        }
    };
    save("all/first", "a.k");
    save("all/namesake", "b.k");
    assert_eq!(sandbox.expect("all", 0, &[]).json()["certificates"].as_array().unwrap().len(), 8);
    let stray = "all/first/one-ca.json all/namesake/one-kubeconfig.json";
    sandbox.expect(stray, 1, &["wrong-issuer", "file-mismatch", "profile-incomplete"]);

    copy_with(&sandbox, &swap("pki/ca", "pki/front-proxy-ca"));
    save("shared", "t");
    let report = sandbox.expect("shared", 1, &["shared-ca"]).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert!(report["findings"][0]["file"].as_str().unwrap().ends_with("one-proxy.json"));
}
