//! A parsed certificate.

use std::fmt;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use ring::digest;
use x509_parser::nom::Parser;
use x509_parser::prelude::{ASN1Time, X509CertificateParser};

use super::extensions::Extensions;
use super::signature::Signed;
use super::{Algorithm, Name, PublicKey, Subject, refusal};
use crate::{Error, Result};

/// An end of a TLS connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// TLS server authentication.
    Server,
    /// TLS client authentication.
    Client,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Server => "server",
            Self::Client => "client",
        })
    }
}

/// An X.509 certificate. Clones share their data.
#[derive(Clone, Debug)]
pub struct Certificate(Arc<Fields>);

#[derive(Debug)]
struct Fields {
    der: Vec<u8>,
    signed: Signed,
    serial: Vec<u8>,
    subject: Subject,
    issuer: Subject,
    not_before: Timestamp,
    not_after: Timestamp,
    public_key: PublicKey,
    has_extensions_version: bool,
    extensions: Extensions,
    trusted_for: Option<Vec<Purpose>>,
    /// These two are kept, since a CA is reported with each of its leaves.
    subject_text: OnceLock<String>,
    fingerprint: OnceLock<String>,
}

impl Certificate {
    /// Parses one DER certificate.
    pub fn from_der(der: &[u8]) -> Result<Self> {
        Self::with_trust_settings(der, None)
    }

    /// As [`Self::from_der`], for a certificate whose file trusts it for these purposes only.
    pub(super) fn with_trust_settings(der: &[u8], trusted_for: Option<Vec<Purpose>>) -> Result<Self> {
        let Ok(([], parsed)) = X509CertificateParser::new().with_deep_parse_extensions(false).parse(der) else {
            return Err(Error::new("the certificate's encoding is damaged"));
        };
        // Go does not look for extensions in an older version.
        let has_extensions_version = parsed.version().0 >= 2;
        let mut extensions = Extensions::read(if has_extensions_version { parsed.extensions() } else { &[] })?;
        extensions.refusals.extend(refusal::check_encoding(der).err());
        Ok(Self(Arc::new(Fields {
            der: der.to_vec(),
            signed: Signed::new(
                &parsed.signature_algorithm,
                parsed.tbs_certificate.as_ref(),
                &parsed.signature_value.data,
            ),
            serial: parsed.raw_serial().to_vec(),
            subject: Subject(parsed.subject().as_raw().to_vec()),
            issuer: Subject(parsed.issuer().as_raw().to_vec()),
            not_before: moment(parsed.validity().not_before),
            not_after: moment(parsed.validity().not_after),
            public_key: PublicKey::from_info(parsed.public_key())?,
            has_extensions_version,
            extensions,
            trusted_for,
            subject_text: OnceLock::new(),
            fingerprint: OnceLock::new(),
        })))
    }

    /// The DER encoding.
    pub fn der(&self) -> &[u8] {
        &self.0.der
    }

    /// The PEM encoding.
    pub fn to_pem(&self) -> String {
        super::import::encode_pem("CERTIFICATE", self.der()).expose().clone()
    }

    /// Whom it names.
    pub fn subject(&self) -> &Subject {
        &self.0.subject
    }

    pub(crate) fn subject_text(&self) -> &str {
        self.0.subject_text.get_or_init(|| self.subject().to_string())
    }

    /// Whom it names as its signer.
    pub fn issuer(&self) -> &Subject {
        &self.0.issuer
    }

    /// The first moment at which it is valid.
    pub fn not_before(&self) -> Timestamp {
        self.0.not_before
    }

    /// The last moment at which it is valid.
    pub fn not_after(&self) -> Timestamp {
        self.0.not_after
    }

    /// The key that it certifies.
    pub fn public_key(&self) -> &PublicKey {
        &self.0.public_key
    }

    /// The subject alternative names.
    pub fn names(&self) -> &[Name] {
        &self.0.extensions.names
    }

    /// Whether one of its alternative names is good for `name`.
    pub fn covers(&self, name: &Name) -> bool {
        self.names().iter().any(|listed| listed.covers(name))
    }

    /// The purposes that it is limited to, or `None` when it has no such limit.
    pub fn purposes(&self) -> Option<&[Purpose]> {
        self.0.extensions.purposes.as_deref()
    }

    /// Whether its basic constraints make it a CA.
    pub fn is_ca(&self) -> bool {
        self.0.extensions.is_ca == Some(true)
    }

    /// How many CAs may stand between it and a leaf.
    pub fn path_length(&self) -> Option<u32> {
        self.0.extensions.path_length
    }

    /// Whether it names itself as its issuer and its own key signed it.
    pub fn is_self_signed(&self) -> bool {
        self.is_issued_by(self)
    }

    /// The SHA-256 fingerprint, in upper-case hexadecimal.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint.get_or_init(|| hex::encode_upper(digest::digest(&digest::SHA256, self.der()))).clone()
    }

    /// The SHA-1 thumbprint by which Azure knows a certificate.
    pub fn thumbprint(&self) -> String {
        hex::encode_upper(self.sha1())
    }

    pub(crate) fn sha1(&self) -> digest::Digest {
        digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, self.der())
    }

    pub(crate) fn is_issued_by(&self, issuer: &Self) -> bool {
        self.issuer() == issuer.subject() && self.0.signed.is_by(issuer.public_key())
    }

    pub(crate) fn signature_algorithm(&self) -> Algorithm {
        self.0.signed.algorithm
    }

    /// Why Go would not take this as a root. A version 1 certificate has no way to say that it is a CA, and passes.
    pub(crate) fn why_not_a_signer(&self) -> Option<&'static str> {
        match self.0.extensions.is_ca {
            Some(false) => Some("its basic constraints say CA:FALSE"),
            None if self.0.has_extensions_version => Some("it has no basic constraints"),
            _ => self.0.extensions.key_usage_forbids_signing.then_some("its key usage lacks keyCertSign"),
        }
    }

    /// The purposes for which its file trusts it as a root, or `None` when the file sets no limit.
    pub(crate) fn trusted_for(&self) -> Option<&[Purpose]> {
        self.0.trusted_for.as_deref()
    }

    pub(super) fn is_self_issued(&self) -> bool {
        self.subject() == self.issuer()
    }

    pub(super) fn signed(&self) -> &Signed {
        &self.0.signed
    }

    pub(super) fn serial(&self) -> &[u8] {
        &self.0.serial
    }

    pub(super) fn extensions(&self) -> &Extensions {
        &self.0.extensions
    }
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.der() == other.der()
    }
}

impl Eq for Certificate {}

impl std::hash::Hash for Certificate {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        // The signature comes last, and differs between any two certificates.
        self.der()[self.der().len().saturating_sub(32)..].hash(state);
    }
}

/// RFC 5280's "no expiry", the last second of 9999, lies a day past what a `Timestamp` holds.
pub(super) fn moment(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp().min(Timestamp::MAX.as_second())).unwrap_or(Timestamp::MIN)
}
