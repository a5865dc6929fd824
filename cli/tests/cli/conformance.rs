//! Recorded results of aks-engine, and NIST's PKITS chains.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Sandbox, repository};

fn assert_matches_aks_engine(rows: &Path, count: usize) {
    let rows: Vec<Value> = serde_json::from_slice(&std::fs::read(rows).unwrap()).unwrap();
    assert_eq!(rows.len(), count);
    let set = |list: &Value| {
        list.as_array().unwrap().iter().map(|name| name.as_str().unwrap().to_lowercase()).collect::<BTreeSet<_>>()
    };
    for row in &rows {
        let (name, expected) = (&row["name"], &row["expected"]);
        let sandbox = Sandbox::with_cluster_of(&row["model"]);
        let names = |file: &str| set(&sandbox.certificate(file)["names"]);
        assert_eq!(names("c/apiserver.crt"), &set(&expected["dnsNames"]) | &set(&expected["ips"]), "{name}");
        let files = sandbox.snapshot("c");
        let peers: Vec<&String> =
            files.keys().filter(|file| file.starts_with("etcdpeer") && file.ends_with(".crt")).collect();
        assert_eq!(peers.len(), expected["etcdPeers"], "{name}");
        for file in peers.into_iter().map(String::as_str).chain(["etcdserver.crt"]) {
            assert_eq!(names(&format!("c/{file}")), set(&expected["ips"]), "{name} {file}");
        }
        let kubeconfig = files.keys().find(|file| file.starts_with("kubeconfig/")).unwrap();
        assert_eq!(
            sandbox.json(&format!("c/{kubeconfig}"))["clusters"][0]["cluster"]["server"],
            expected["kubeconfigServer"],
            "{name}"
        );
        sandbox.pki("verify c --offline --format json").hides("\"error\"");
    }
}

#[test]
fn generated_layouts() {
    assert_matches_aks_engine(&repository().join("testdata/layouts.json"), 64);
}

mod outside_data {
    use super::*;

    fn data() -> PathBuf {
        std::env::var_os("PKI_CONFORMANCE_DATA").expect("PKI_CONFORMANCE_DATA names the folder").into()
    }

    #[test]
    #[ignore = "needs PKI_CONFORMANCE_DATA"]
    fn upstream_examples() {
        assert_matches_aks_engine(&data().join("apimodels/upstream-examples.json"), 111);
    }

    #[test]
    #[ignore = "needs PKI_CONFORMANCE_DATA"]
    fn every_pkits_chain_gets_its_verdict() {
        let (sandbox, chains) = (Sandbox::new(), data().join("chains"));
        let verify = |target: &Path| {
            sandbox.pki(&format!(
                "verify --format json --at 2025-01-01 --root '{}/root.pem' '{}'",
                chains.display(),
                target.display()
            ))
        };
        for (folder, exit, count) in [("valid", 0, 59), ("invalid", 1, 53)] {
            let files: Vec<PathBuf> =
                std::fs::read_dir(chains.join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
            assert_eq!(files.len(), count);
            files.iter().for_each(|file| drop(verify(file).exits(exit)));
        }
        // In one run, issuers that were validated for one file must not help another.
        let report = verify(&chains).exits(1).json();
        let failed: BTreeSet<&str> =
            report["findings"].as_array().unwrap().iter().map(|finding| finding["file"].as_str().unwrap()).collect();
        assert!(failed.len() == 53 && failed.iter().all(|file| file.contains("/invalid/")), "{failed:#?}");
    }
}
