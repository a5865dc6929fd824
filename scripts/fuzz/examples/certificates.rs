//! PEM, DER, keystores, extensions and CRLs, and the validator on whatever they give.

#![no_main]

use aks_pki::check::Criteria;
use aks_pki::formats::CertificateSet;
use aks_pki::x509::{Bundle, as_tree, no_password};
use aks_pki_fuzz::{checker, word};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(Bundle { certificates, revocation_lists, .. }) = Bundle::read_unlocked(bytes, &no_password) else { return };
    let Some(root) = certificates.last() else { return };
    as_tree(&certificates);
    let criteria = Criteria { roots: Some(vec![root.clone()]), revocation_lists, ..Criteria::default() };
    word(&checker(criteria).certificates(&CertificateSet::presented(certificates)));
});
