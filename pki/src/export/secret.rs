//! TLS Secrets that come from no cluster: from a bare pair, or from another Secret.

use jiff::Timestamp;

use super::Naming;
use crate::check::{Checker, Stop};
use crate::emit::KubernetesName;
use crate::emit::secret::TlsSecret;
use crate::formats::document::{self, to_yaml};
use crate::target::Holding;
use crate::x509::{Bundle, Certificate};
use crate::{Error, Secret, manifest, text};

/// A TLS Secret for a certificate and its key, from any files.
pub fn secret_from_pair(bundle: &Bundle, naming: &Naming, at: Timestamp) -> Result<Secret, Stop> {
    let name = naming.name().ok_or_else(|| {
        Error::new("the Secret has no name").hint("give --name; AWX Operator looks for NAME-receptor-ca")
    })?;
    let (certificate, key) = bundle.pair()?;
    let issuers = bundle
        .certificates
        .iter()
        .filter(|other| !certificate.is_ca() && **other != certificate && !other.is_self_signed());
    let chain: String = [&certificate].into_iter().chain(issuers).map(Certificate::to_pem).collect();
    let key = key.to_pem()?;
    let (certificate, key) = (chain.as_bytes(), key.expose().as_bytes());
    Ok(to_yaml(&[checked(
        &TlsSecret { name, namespace: naming.namespace(), marks: &[], certificate, key, ca: None },
        at,
    )?])?)
}

/// The Secret in a manifest as a TLS Secret, with the same bytes. `None` if the file holds no Secret.
pub fn convert_secret(bytes: &[u8], naming: &Naming, at: Timestamp) -> Result<Option<Secret>, Stop> {
    let secrets = manifest::secret::read(&document::parse(text::view(bytes)?.expose())?)?;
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
    let mut converted = checked(
        &TlsSecret {
            name: &name.0,
            namespace: naming.namespace().or(secret.namespace.as_deref()),
            marks: &secret.marks,
            certificate: certificate.expose(),
            key: key.expose(),
            ca: None,
        },
        at,
    )?;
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

fn checked(secret: &TlsSecret<'_>, at: Timestamp) -> Result<document::Node, Stop> {
    let mut holding = Holding::presented(
        Bundle::read_exact_certificates(secret.certificate).map_err(|error| error.within("the certificate"))?,
    );
    holding.add_key(secret.key).map_err(|error| error.within("the key"))?;
    if let Some(reason) = holding.certificates[0].why_not_a_signer().filter(|_| secret.name.ends_with("-receptor-ca")) {
        return Err(Error::new(format!("AWX needs a CA in this Secret, and {reason}")).into());
    }
    // Its issuer is not at hand, so this checks the dates and the key.
    (holding.neighbours, holding.trusts_neighbours) = (holding.certificates[..1].to_vec(), true);
    Stop::unless_sound(Checker::plain(at).holding(&holding).findings)?;
    Ok(secret.to_node())
}
