//! Apimodels, kubeconfigs, Secrets, ConfigMaps and ARM parameters, and the checks on them.

#![no_main]

use aks_pki::apimodel::{Cluster, Source};
use aks_pki::check::Criteria;
use aks_pki::target::Target;
use aks_pki::x509::no_password;
use aks_pki_fuzz::{checker, word};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let checker = checker(Criteria::default());
    Source::file("parameters.json", "parameters.json", bytes).ok();
    match Target::read(bytes, &no_password, &|_| Err(aks_pki::Error::new("there are no files"))) {
        Ok(Target::ApiModel(model)) => Cluster::new(model).iter().for_each(|cluster| word(&cluster.check(&checker))),
        Ok(Target::Certificates(sets)) => sets.iter().flatten().for_each(|set| word(&checker.certificates(set))),
        _ => {}
    }
});
