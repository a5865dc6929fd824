//! Reading certificates and keys in whatever form they come, judged by content.

mod armor;
mod encrypted;
mod keystore;
#[cfg(test)]
mod tests;
mod trusted;

use openssl::ec::{Asn1Flag, EcKey};
use openssl::pkcs7::Pkcs7;
use openssl::pkey::{Id, PKey};
use openssl::rsa::Rsa;
use openssl::x509::X509Ref;
use x509_parser::asn1_rs::{Any, FromBer, Tag};

pub(super) use armor::encode as encode_pem;

use super::{Certificate, PrivateKey, RevocationList};
use crate::{Cause, Error, Input, Result, Secret, text};

/// Asked for the password of an encrypted key or PKCS#12 file, and only then.
pub type Password<'a> = &'a (dyn Fn() -> Result<Secret> + Sync);

/// The [`Password`] for places where nothing may be encrypted.
pub fn no_password() -> Result<Secret> {
    Err(Cause::Encrypted.hint("store it without a password"))
}

/// Everything that one file holds.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    /// The certificates, in the file's order.
    pub certificates: Vec<Certificate>,
    /// The private keys.
    pub keys: Vec<PrivateKey>,
    /// The revocation lists.
    pub revocation_lists: Vec<RevocationList>,
    pub(super) requests: Vec<Vec<u8>>,
}

/// How to treat the private keys in PEM.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Read,
    SkipEncrypted,
    Skip,
}

impl Bundle {
    /// Reads PEM, DER, PKCS#7, PKCS#12 or a Java keystore, or base64 of any of them. A file that holds none gives an empty bundle.
    pub fn read(bytes: &[u8], password: Password<'_>) -> Result<Self> {
        Self::read_with(bytes, Keys::Read, password)
    }

    /// As [`Self::read`], but without opening a key that is encrypted on its own.
    pub fn read_unlocked(bytes: &[u8], password: Password<'_>) -> Result<Self> {
        Self::read_with(bytes, Keys::SkipEncrypted, password)
    }

    /// The certificates alone, of which there must be one. Keys beside them are no concern, whatever their state.
    /// A `TRUSTED CERTIFICATE` whose settings rule out TLS servers is left out.
    pub fn read_certificates(bytes: &[u8], password: Password<'_>) -> Result<Vec<Certificate>> {
        let mut certificates = Self::read_with(bytes, Keys::Skip, password)?.certificates;
        trusted::drop_rejected(&mut certificates)?;
        if certificates.is_empty() {
            return Err(Error::new("there is no certificate in it").hint("give a PEM, DER, PKCS#7 or PKCS#12 file"));
        }
        Ok(certificates)
    }

    /// Reads only what Go programs read: plain, unencrypted PEM in UTF-8.
    pub(crate) fn read_exact(bytes: &[u8]) -> Result<Self> {
        let text = Secret::new(String::from_utf8_lossy(bytes).into_owned());
        let bundle =
            if text.expose().contains(armor::BEGIN) { Self::read(bytes, &no_password)? } else { Self::default() };
        armor::require_exact(text.expose())?;
        if bundle.certificates.iter().any(|certificate| certificate.trusted_for().is_some()) {
            return Err(Error::new("it holds a TRUSTED CERTIFICATE, which Go cannot read")
                .hint("convert each with `openssl x509 -in FILE -out NEW_FILE`"));
        }
        if text.expose().matches("-----BEGIN CERTIFICATE-----").count() != bundle.certificates.len() {
            let convert = "convert it with `openssl pkcs7 -print_certs`";
            let is_cms = text.expose().contains("-----BEGIN CMS-----");
            let first = if is_cms { "change CMS to PKCS7 in its BEGIN and END lines, then " } else { "" };
            return Err(Error::new("it holds PKCS#7, which Go cannot read").hint(format!("{first}{convert}")));
        }
        Ok(bundle)
    }

    /// The certificates in what [`Self::read_exact`] accepts, of which there must be one.
    pub(crate) fn read_exact_certificates(bytes: &[u8]) -> Result<Vec<Certificate>> {
        let certificates = Self::read_exact(bytes)?.certificates;
        if certificates.is_empty() { Err(Error::new("it holds no certificate")) } else { Ok(certificates) }
    }

    fn read_with(bytes: &[u8], keys: Keys, password: Password<'_>) -> Result<Self> {
        let mut bundle = Self::default();
        if is_der(bytes) {
            bundle.add_der(bytes, keys, password)?;
        } else if keystore::is_keystore(bytes) {
            keystore::read(bytes, &mut bundle, keys)?;
        } else {
            return with_text(bytes, |text| Self::read_text(text, keys, password));
        }
        Ok(bundle)
    }

    fn read_text(text: &str, keys: Keys, password: Password<'_>) -> Result<Self> {
        let mut bundle = Self::default();
        if text.contains(armor::BEGIN) {
            armor::read(text, &mut bundle, keys, password)?;
        } else if let Some(decoded) = text::from_base64(text).filter(|decoded| holds_material(decoded.expose())) {
            return Self::read_with(decoded.expose(), keys, password);
        }
        Ok(bundle)
    }

    /// Whether it holds nothing at all.
    pub fn is_empty(&self) -> bool {
        self.certificates.is_empty()
            && self.keys.is_empty()
            && self.revocation_lists.is_empty()
            && self.requests.is_empty()
    }

    /// Adds the content of another file, such as the key to a certificate.
    pub fn extend(&mut self, other: Self) {
        self.certificates.extend(other.certificates);
        self.keys.extend(other.keys);
    }

    /// The only key and its certificate. Of several certificates for that key, the one that lasts longest.
    pub fn pair(&self) -> Result<(Certificate, PrivateKey)> {
        let key = match self.keys.as_slice() {
            [] => return Err(Error::new("there is no private key").hint(Input::CaKey)),
            [key, others @ ..] if others.iter().all(|other| other == key) => key,
            _ => return Err(Error::new("there are several private keys").hint("give only the one that is to sign")),
        };
        let certificate = Certificate::latest_for(key.public_key(), &self.certificates).ok_or_else(|| {
            let subjects =
                text::list(self.certificates.iter().map(|certificate| format!("\"{}\"", certificate.subject())));
            Error::new(format!("the private key matches no certificate (found: {subjects})"))
        })?;
        Ok((certificate.clone(), key.clone()))
    }

    /// Tells the binary formats apart by the tags of their first two fields.
    fn add_der(&mut self, der: &[u8], keys: Keys, password: Password<'_>) -> Result<()> {
        let damaged = || Error::new("the DER encoding is damaged or cut short");
        let (rest, outer) = Any::from_ber(der).map_err(|_| damaged())?;
        // Tools and editors add a line break even to binary files.
        if !rest.trim_ascii().is_empty() {
            return Err(
                Error::new("there is more data after the DER encoding").hint("to join several, convert each to PEM")
            );
        }
        let der = &der[..der.len() - rest.len()];
        let (rest, first) = Any::from_ber(outer.data).map_err(|_| damaged())?;
        let (_, second) = Any::from_ber(rest).map_err(|_| damaged())?;
        match (first.tag(), first.data, second.tag()) {
            (Tag::Oid, ..) => self.add_pkcs7(der)?,
            (Tag::Integer, [3], _) => encrypted::read_pkcs12(der, self, password)?,
            (Tag::Integer, _, Tag::Integer) => self.add_key(Rsa::private_key_from_der(der).and_then(PKey::from_rsa))?,
            (Tag::Integer, _, Tag::OctetString) => {
                self.add_key(EcKey::private_key_from_der(der).and_then(PKey::from_ec_key))?
            }
            (Tag::Integer, ..) => self.add_key(PKey::private_key_from_pkcs8(der))?,
            (_, _, Tag::OctetString) if keys == Keys::Read => {
                self.add_key(Ok(encrypted::read_pkcs8(der, password)?))?
            }
            (_, _, Tag::OctetString) => {}
            _ => self.add_signed(der)?,
        }
        Ok(())
    }

    fn add_signed(&mut self, der: &[u8]) -> Result<()> {
        use x509_parser::prelude::{FromDer, X509CertificationRequest};
        match Certificate::from_der(der) {
            Ok(certificate) => self.certificates.push(certificate),
            Err(_) if X509CertificationRequest::from_der(der).is_ok() => self.requests.push(der.to_vec()),
            Err(error) => self.revocation_lists.push(RevocationList::from_der(der).map_err(|_| error)?),
        }
        Ok(())
    }

    fn add_pkcs7(&mut self, der: &[u8]) -> Result<()> {
        let container = Pkcs7::from_der(der).map_err(|_| Error::new("the PKCS#7 encoding is damaged"))?;
        let certificates = container.signed().and_then(|signed| signed.certificates());
        certificates.into_iter().flatten().try_for_each(|certificate| self.add_certificate(certificate))
    }

    fn add_certificate(&mut self, certificate: &X509Ref) -> Result<()> {
        self.certificates.push(Certificate::from_der(&certificate.to_der().map_err(Error::crypto)?)?);
        Ok(())
    }

    fn add_key(&mut self, key: Result<PKey<openssl::pkey::Private>, openssl::error::ErrorStack>) -> Result<()> {
        let key = key.map_err(|_| Error::new("the private key's encoding is damaged"))?;
        if key.id() == Id::EC && key.ec_key().is_ok_and(|key| key.group().asn1_flag() == Asn1Flag::EXPLICIT_CURVE) {
            return Err(Error::new("the key spells out its curve's parameters, which Go cannot read")
                .hint("convert it with `openssl ec -in FILE -param_enc named_curve -out NEW_FILE`"));
        }
        self.keys.push(PrivateKey::checked(key)?);
        Ok(())
    }
}

/// A DER sequence starts with the byte for `0`. What follows it here is something that no text has.
fn is_der(bytes: &[u8]) -> bool {
    matches!(bytes, [0x30, 0x80..=0x84, ..] | [0x30, _, 0x02, 0x01, ..])
}

/// Whether `bytes` look like PEM, DER or a Java keystore.
pub(crate) fn holds_material(bytes: &[u8]) -> bool {
    is_der(bytes) || keystore::is_keystore(bytes) || with_text(bytes, |text| text.contains(armor::BEGIN))
}

/// UTF-8 is read in place, since a CRL can be large.
fn with_text<T>(bytes: &[u8], read: impl FnOnce(&str) -> T) -> T {
    match str::from_utf8(bytes) {
        Ok(text) => read(text.trim_start_matches('\u{feff}')),
        Err(_) => read(text::decode_lossy(bytes).expose()),
    }
}
