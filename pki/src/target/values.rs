//! The certificates among the values of one Secret or ConfigMap.

use std::collections::BTreeMap;

use super::{Sets, kubeconfig};
use crate::formats::content::{holds_certificate, is_document};
use crate::formats::secret::SecretManifest;
use crate::formats::{CertificateSet, Issuers, Load, Obstacle, Order, Unreadable, document};
use crate::x509::{Bundle, Certificate, Password, holds_material, no_password};
use crate::{Cause, Error, Result, SecretBytes, text};

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
const CA: &str = "ca.crt";

/// `place` names the object, and begins the field of each set.
pub(super) fn sets(object: &SecretManifest, place: &str, password: Password<'_>) -> Sets {
    let mut by_name: BTreeMap<&str, Sets> = BTreeMap::new();
    for (name, bytes) in &object.entries {
        let field = format!("{place}/{name}");
        let failed = |error| vec![Err(Unreadable::damaged(&field, error))];
        by_name.insert(name, in_value(object, name, bytes.expose(), &field, password).unwrap_or_else(failed));
    }
    let only = |name: &str| by_name.get(name)?.first()?.as_ref().ok().cloned();
    if let Some(mut pair) = only(CERTIFICATE) {
        // Beside a TLS pair, `ca.crt` is there as its issuer.
        if let Some(ca) = only(CA) {
            pair.issuers = Issuers::Untrusted(ca.certificates);
            by_name.remove(CA);
        }
        for (name, sets) in by_name.iter_mut().filter(|(name, _)| is_keystore(name)) {
            as_copy_of(&pair, object.entries[*name].expose(), sets);
        }
        by_name.insert(CERTIFICATE, vec![Ok(pair)]);
    }
    by_name.into_values().flatten().collect()
}

/// Reads a `NAME.crt` together with the `NAME.key` beside it, and a `tls.crt` with its CA too. `sibling` reads a file
/// there, if it exists.
pub fn as_mounted(
    set: &mut CertificateSet,
    file_name: &str,
    is_mounted: bool,
    sibling: impl Fn(&str) -> Option<Result<SecretBytes>>,
) -> Option<Unreadable> {
    if file_name != CERTIFICATE {
        let key_name = format!("{}.key", file_name.strip_suffix(".crt")?);
        let error = sibling(&key_name)?.and_then(|key| set.add_key(key.expose())).err()?;
        // Outside a Secret, a key may well be encrypted, or only for its owner to read.
        return is_mounted.then(|| Unreadable::damaged(&key_name, error));
    }
    let key = (file_name == CERTIFICATE).then(|| sibling(KEY))??;
    set.order = Order::LeafFirst;
    // If `ca.crt` is damaged, its own check says so.
    let ca = sibling(CA).and_then(|bytes| Bundle::read_exact_certificates(bytes.ok()?.expose()).ok());
    set.issuers = ca.map_or(Issuers::None, Issuers::Untrusted);
    let error = key.and_then(|key| set.add_key(key.expose())).err()?;
    Some(Unreadable::damaged(KEY, error))
}

fn in_value(object: &SecretManifest, name: &str, bytes: &[u8], field: &str, password: Password<'_>) -> Result<Sets> {
    let (certificates, order) = match name {
        CERTIFICATE if object.is_tls && object.key_for(name).is_none() => {
            return Err(Error::new("there is no tls.key beside it"));
        }
        CERTIFICATE => (Bundle::read_exact_certificates(bytes)?, Order::LeafFirst),
        _ if bytes.is_empty() => return Ok(Sets::new()),
        _ if name.ends_with(".crt") => (Bundle::read_certificates(bytes, password)?, Order::Any),
        // Its certificate's set has it.
        _ if name.strip_suffix(".key").is_some_and(|stem| object.entries.contains_key(&format!("{stem}.crt"))) => {
            return Ok(Sets::new());
        }
        _ if is_keystore(name) || name.ends_with(".pem") => {
            (Bundle::read_unlocked(bytes, password)?.certificates, Order::Any)
        }
        _ => match in_unknown_value(object, bytes, field, password)? {
            Unknown::Certificates(certificates) => (certificates, Order::Any),
            Unknown::Sets(sets) => return Ok(sets),
        },
    };
    let mut set = CertificateSet { field: Some(field.to_owned()), certificates, order, ..CertificateSet::default() };
    match object.key_for(name) {
        Some(key) => {
            set.add_key(key.expose()).map_err(|error| error.within("its key"))?;
            set.signs_for_receptor = object.is_receptor_ca();
        }
        // CAs without a key are there to be trusted.
        None if name != CERTIFICATE && set.certificates.iter().all(|ca| ca.why_not_a_signer().is_none()) => {
            set.issuers = Issuers::DefaultRoots(set.certificates.clone());
        }
        None => {}
    }
    Ok(Vec::from_iter((!set.certificates.is_empty()).then_some(Ok(set))))
}

enum Unknown {
    Certificates(Vec<Certificate>),
    Sets(Sets),
}

/// A value whose name says nothing may be any text or any random bytes, so it is reported only if it holds a certificate.
fn in_unknown_value(object: &SecretManifest, bytes: &[u8], field: &str, password: Password<'_>) -> Result<Unknown> {
    let lossy = text::decode_lossy(bytes);
    let text = lossy.expose();
    if is_document(text) {
        let documents = if text.contains("clusters") { document::parse(text).unwrap_or_default() } else { Vec::new() };
        if let Some(config) = documents.iter().find(|document| crate::formats::kubeconfig::is_kubeconfig(document)) {
            return Ok(Unknown::Sets(in_kubeconfig(object, config, field)?));
        }
    } else if holds_material(bytes) {
        match Bundle::read_unlocked(bytes, password) {
            Ok(bundle) if !bundle.certificates.is_empty() => return Ok(Unknown::Certificates(bundle.certificates)),
            Err(error) if is_locked(bytes) || text.starts_with("-----BEGIN CERTIFICATE-") => return Err(error),
            _ => {}
        }
    }
    let passed_over = holds_certificate(bytes).then(|| Err(Unreadable::passed_over(field)));
    Ok(Unknown::Sets(Vec::from_iter(passed_over)))
}

fn in_kubeconfig(object: &SecretManifest, config: &document::Node, field: &str) -> Result<Sets> {
    // A path in it is one inside a pod, as in kube-proxy's. At most it is another value of the same object.
    let beside = |path: &str| object.entries.get(path.rsplit('/').next()?).cloned();
    let load: Load<'_> = &|path| beside(path).ok_or_else(|| Error::new("it names a file"));
    let config = crate::formats::kubeconfig::without_files(config, |path| beside(path).is_none());
    let mut sets = kubeconfig::sets(&config, load)?;
    for set in &mut sets {
        match set {
            Ok(set) => set.field = set.field.as_ref().map(|inner| format!("{field}: {inner}")),
            Err(unreadable) => unreadable.field = format!("{field}: {}", unreadable.field).into(),
        }
    }
    Ok(sets)
}

/// cert-manager writes the pair and its CA into keystores as well, each Secret's under a password of its own.
fn as_copy_of(pair: &CertificateSet, keystore: &[u8], sets: &mut Sets) {
    for set in sets {
        match set {
            Ok(set) if matches!(set.issuers, Issuers::None) => set.issuers = Issuers::Untrusted(pair.with_issuers()),
            Err(unreadable) if is_locked(keystore) => unreadable.obstacle = Obstacle::PassedOver,
            _ => {}
        }
    }
}

fn is_keystore(name: &str) -> bool {
    [".p12", ".pfx", ".jks"].iter().any(|extension| name.ends_with(extension))
}

fn is_locked(bytes: &[u8]) -> bool {
    Bundle::read_unlocked(bytes, &no_password).is_err_and(|error| error.cause == Cause::Encrypted)
}
