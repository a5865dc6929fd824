//! Arguments and short fields: references, URLs, names, periods and moments.

#![no_main]

use aks_pki::Period;
use aks_pki::azure::CloudChoice;
use aks_pki::azure::net::Endpoint;
use aks_pki::formats::KubernetesName;
use aks_pki::formats::reference::{KeyId, SecretId, VaultId};
use aks_pki::x509::Name;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(name) = text.parse::<Name>() {
        assert_eq!(name.to_string().parse(), Ok(name));
    }
    if let Ok(vault) = text.parse::<VaultId>() {
        assert_eq!(vault.to_string().parse(), Ok(vault));
    }
    text.parse::<Period>().map(|period| period.after(aks_pki_fuzz::now())).ok();
    text.parse::<SecretId>().map(|secret| CloudChoice::of_secret(&secret)).ok();
    text.parse::<KeyId>().ok();
    text.parse::<Endpoint>().map(|endpoint| endpoint.host()).ok();
    text.parse::<KubernetesName>().ok();
    aks_pki::parse_moment(text).ok();
    CloudChoice::from_portal(text).ok();
    CloudChoice::from_environment(text.as_bytes()).ok();
});
