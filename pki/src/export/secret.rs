//! TLS Secrets that come from no cluster: from a bare pair, or from another Secret.

use jiff::Timestamp;

use crate::check::{Checker, Refusal, refuse_faults};
use crate::formats::document::{self, to_yaml};
use crate::formats::secret::{self, TlsSecret};
use crate::formats::{CertificateSet, Issuers, KubernetesName};
use crate::x509::{Bundle, Certificate};
use crate::{Error, Input, Secret, text};

/// How Secrets are named.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    /// The exact name, for a single Secret.
    pub name: Option<KubernetesName>,
    /// The namespace.
    pub namespace: Option<KubernetesName>,
}

impl Naming {
    pub(super) fn name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| name.0.as_str())
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        self.namespace.as_ref().map(|name| name.0.as_str())
    }
}

/// A TLS Secret for a certificate and its key, from any files.
pub fn secret_from_pair(bundle: &Bundle, naming: &Naming, at: Timestamp) -> Result<Secret, Refusal> {
    let name = naming.name().ok_or_else(|| Error::new("the Secret has no name").hint(Input::SecretName))?;
    let (certificate, key) = bundle.pair()?;
    let issuers = bundle
        .certificates
        .iter()
        .filter(|other| !certificate.is_ca() && **other != certificate && !other.is_self_signed());
    let chain: String = [&certificate].into_iter().chain(issuers).map(Certificate::to_pem).collect();
    let key = key.to_pem()?;
    let secret = TlsSecret::new(name, naming.namespace(), [chain.as_bytes(), key.expose().as_bytes()]);
    Ok(to_yaml(&[checked(&secret, at)?])?)
}

/// The Secret in a manifest as a TLS Secret, with the same bytes. `None` if the file holds no Secret.
pub fn convert_secret(bytes: &[u8], naming: &Naming, at: Timestamp) -> Result<Option<Secret>, Refusal> {
    let secrets = secret::read(&document::parse(text::view(bytes)?.expose())?)?;
    let secret = match secrets.as_slice() {
        [] => return Ok(None),
        [only] => only,
        several => {
            return Err(Error::new(format!("it holds {} Secrets", several.len())).hint("give one at a time").into());
        }
    };
    let pairs: Vec<_> = secret
        .entries
        .iter()
        .filter_map(|(name, certificate)| Some((name, certificate, secret.key_for(name)?)))
        .collect();
    let [(stem, certificate, key)] = pairs[..] else {
        let error = Error::new(format!(
            "expected one NAME.crt with its NAME.key, found: {}",
            text::list(secret.entries.keys())
        ));
        return Err(error.into());
    };
    let name: KubernetesName =
        naming.name().unwrap_or(&secret.name).parse().map_err(|error: Error| error.within("metadata.name"))?;
    let namespace = naming.namespace().or(secret.namespace.as_deref());
    let plain = TlsSecret::new(&name.0, namespace, [certificate.expose(), key.expose()]);
    let mut converted = checked(&TlsSecret { marks: &secret.marks, ..plain }, at)?;
    // The old Secret has to be deleted, so whatever else it holds must come along.
    for (name, bytes) in secret
        .entries
        .iter()
        .filter(|(name, _)| *name != stem && name.strip_suffix(".key") != stem.strip_suffix(".crt"))
    {
        if ["tls.crt", "tls.key"].contains(&name.as_str()) {
            return Err(Error::new(format!("it holds {name} beside the pair {stem}"))
                .hint("remove the one that is not in use")
                .into());
        }
        *converted.entry("data").entry(name) = text::to_base64(bytes.expose()).into();
    }
    Ok(Some(to_yaml(&[converted])?))
}

pub(super) fn checked(secret: &TlsSecret<'_>, at: Timestamp) -> Result<document::Node, Refusal> {
    let mut set = CertificateSet::presented(
        Bundle::read_exact_certificates(secret.certificate).map_err(|error| error.within("the certificate"))?,
    );
    set.add_key(secret.key).map_err(|error| error.within("the key"))?;
    set.signs_for_receptor = secret.name.ends_with(secret::RECEPTOR_CA);
    if let Some(reason) = set.certificates[0].why_not_a_signer().filter(|_| set.signs_for_receptor) {
        return Err(Error::new(format!("AWX needs a CA in this Secret, and {reason}")).into());
    }
    // Its issuer is not known, so this checks the dates and the key.
    set.issuers = Issuers::OnlyRoots(set.certificates[..1].to_vec());
    refuse_faults(Checker::plain(at).certificates(&set).findings)?;
    Ok(secret.to_node())
}
