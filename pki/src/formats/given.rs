//! A CA or a root as a user gives it: in any form that a [`Bundle`] is read from, or in Kubernetes Secrets.

use super::content::is_document;
use super::document;
use super::secret::{self, SecretManifest};
use crate::x509::{Bundle, Certificate, Password, no_password};
use crate::{Error, Result, SecretBytes, text};

/// A certificate, its key, or both.
pub fn pair(bytes: &[u8], password: Password<'_>) -> Result<Bundle> {
    let bundle = in_secrets(bytes)?.map_or_else(|| Bundle::read(bytes, password), Ok)?;
    if bundle.is_empty() {
        return Err(
            Error::new("there is no certificate or key in it").hint("give PEM, DER, PKCS#7, a PFX or a TLS Secret")
        );
    }
    Ok(bundle)
}

/// The pair in a Secret, or in the one of several that holds a CA with its key. `None` for another kind of file.
pub fn in_secrets(bytes: &[u8]) -> Result<Option<Bundle>> {
    let secrets = secrets(bytes)?;
    if secrets.is_empty() {
        return Ok(None);
    }
    let mut bundles: Vec<Bundle> = secrets.iter().map(content).collect::<Result<_>>()?;
    if bundles.len() > 1 {
        bundles.retain(|bundle| bundle.pair().is_ok_and(|(certificate, _)| certificate.is_ca()));
    }
    match bundles.len() {
        1 => Ok(bundles.pop()),
        0 => Err(Error::new("none of its Secrets holds a CA with its key").hint("give the Secret of the CA itself")),
        count => {
            Err(Error::new(format!("it holds the Secrets of {count} CAs")).hint("give only the one that is to sign"))
        }
    }
}

/// Certificates to trust or to build chains with. Of Secrets, the CAs: a leaf beside its `ca.crt` is no root.
pub fn certificates(bytes: &[u8], password: Password<'_>) -> Result<Vec<Certificate>> {
    let secrets = secrets(bytes)?;
    if secrets.is_empty() {
        return Bundle::read_certificates(bytes, password);
    }
    let mut cas = Vec::new();
    for secret in &secrets {
        for (name, bytes) in certificate_entries(secret) {
            let mut held =
                Bundle::read_unlocked(bytes.expose(), &no_password).map_err(located(secret, name))?.certificates;
            if name == "tls.crt" {
                // The others only link it to its root.
                held.truncate(1);
            }
            cas.extend(held.into_iter().filter(|certificate| certificate.why_not_a_signer().is_none()));
        }
    }
    if cas.is_empty() { Err(Error::new("none of its Secrets holds a CA's certificate")) } else { Ok(cas) }
}

/// The Secrets in a file. There are none in a file of another kind.
pub(crate) fn secrets(bytes: &[u8]) -> Result<Vec<SecretManifest>> {
    if !is_document(text::decode_lossy(bytes).expose()) {
        return Ok(Vec::new());
    }
    secret::read(&document::parse(text::view(bytes)?.expose())?)
}

fn content(secret: &SecretManifest) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    for (name, certificates) in certificate_entries(secret) {
        for bytes in [certificates].into_iter().chain(secret.key_for(name)) {
            bundle.extend(Bundle::read(bytes.expose(), &no_password).map_err(located(secret, name))?);
        }
    }
    Ok(bundle)
}

fn certificate_entries(secret: &SecretManifest) -> impl Iterator<Item = (&String, &SecretBytes)> {
    secret.entries.iter().filter(|(name, _)| name.ends_with(".crt"))
}

fn located(secret: &SecretManifest, entry: &str) -> impl FnOnce(Error) -> Error {
    move |error| error.within(format!("{}/{entry}", secret.name))
}
