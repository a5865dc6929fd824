//! The certificates that Azure installs on machines from `vaultCertificates`.

use crate::formats::document::{Field, parse_json};
use crate::x509::{Bundle, Certificate, PrivateKey, chain_ends, no_password};
use crate::{Error, Result, Secret, text};

/// Reads a vault certificate's PEM or PFX, or the base64 of `{"data", "password"}` that Azure also accepts.
pub(crate) fn installed_certificate(value: &Secret) -> Result<(Certificate, Option<PrivateKey>)> {
    let wrapper = text::from_base64(value.expose())
        .and_then(|bytes| parse_json(text::decode(bytes.expose()).ok()?.expose()).ok());
    let bundle = match &wrapper {
        None => Bundle::read(value.expose().as_bytes(), &no_password)?,
        Some(wrapper) => {
            let text = |key| Ok(Field::root(wrapper).key(key)?.text()?.unwrap_or_default());
            Bundle::read(text("data")?.as_bytes(), &|| text("password").map(Secret::from))?
        }
    };
    if bundle.keys.is_empty() {
        let own = chain_ends(&bundle.certificates).first().copied().cloned();
        return Ok((own.ok_or_else(|| Error::new("it holds no certificate"))?, None));
    }
    bundle.pair().map(|(certificate, key)| (certificate, Some(key)))
}
