//! The files of a kubeadm tree: certificates, keys, kubeconfigs, manifests and the configuration.

#![no_main]

use aks_pki::SecretBytes;
use aks_pki::check::Criteria;
use aks_pki::kubeadm::{Extent, Files, Tree};
use aks_pki_fuzz::{checker, word};

const PLACES: [&str; 7] = [
    "pki/apiserver.crt",
    "pki/sa.pub",
    "admin.conf",
    "kubelet.conf",
    "manifests/kube-apiserver.yaml",
    "manifests/etcd.yaml",
    "kubeadm.yaml",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files: Files = PLACES.map(|place| (place.to_owned(), Ok(SecretBytes::new(bytes.to_vec())))).into();
    word(&Tree::read(Extent::Whole, &files).check(&checker(Criteria::default())));
});
