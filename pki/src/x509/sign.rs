//! Signing certificates.

use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyIdMethod, KeyUsagePurpose, SanType};
use ring::rand::{SecureRandom, SystemRandom};

use super::ca_extensions::ca_parameters;
use super::encode::Encoder;
use super::name::RECEPTOR_OID;
use super::{Bundle, Certificate, KeyKind, Name, PrivateKey, PublicKey, Purpose, Subject};
use crate::{Cause, Error, Period, Remedy, Result};

/// A node whose clock is this far behind still accepts a new certificate.
pub(crate) const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Validity {
    not_before: Timestamp,
    pub(crate) not_after: Timestamp,
}

impl Validity {
    pub(crate) fn new(now: Timestamp, period: Period) -> Self {
        Self::until(now, period.after(now))
    }

    pub(crate) fn until(now: Timestamp, not_after: Timestamp) -> Self {
        Self { not_before: now.checked_sub(BACKDATE).unwrap_or(now), not_after }
    }

    pub(crate) fn of(certificate: &Certificate) -> Self {
        Self { not_before: certificate.not_before(), not_after: certificate.not_after() }
    }

    pub(crate) fn days(self) -> i64 {
        self.not_after.duration_since(self.not_before).as_hours() / 24
    }

    /// Whether an issuer that ends at `end` takes more than a day off it.
    pub(crate) fn is_cut_by(self, end: Timestamp) -> bool {
        self.not_after.duration_since(end) > SignedDuration::from_hours(24)
    }

    /// As [`Self::like`], but never ending before `old` does, as backdating could make it.
    pub(crate) fn extending(now: Timestamp, old: &Certificate) -> Self {
        let like = Self::like(now, old);
        Self { not_after: like.not_after.max(old.not_after()), ..like }
    }

    /// As long as `old` was valid, starting now.
    pub(crate) fn like(now: Timestamp, old: &Certificate) -> Self {
        let life = old.not_after().duration_since(old.not_before()).abs();
        let not_before = now.checked_sub(BACKDATE.min(life / 2)).unwrap_or(now);
        Self { not_before, not_after: not_before.checked_add(life).unwrap_or(Timestamp::MAX) }
    }
}

/// Everything about a certificate except its key and its signer.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    subject: Subject,
    validity: Validity,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Leaf {
        names: Vec<Name>,
        purposes: Vec<Purpose>,
    },
    Ca {
        /// The same CA's earlier certificate.
        like: Option<Certificate>,
        /// The CAs whose limits it inherits, nearest first.
        above: Vec<Certificate>,
    },
}

/// A key that signs, wherever it is kept.
pub trait SigningKey: std::fmt::Debug + Send + Sync {
    /// The public half.
    fn public_key(&self) -> &PublicKey;

    /// Signs as X.509 does: RSA by PKCS#1 v1.5 with SHA-256, and ECDSA in DER with the SHA-2 hash of the curve's size.
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>>;
}

/// A CA's certificate together with its own key.
#[derive(Clone, Debug)]
pub struct Authority<Key = PrivateKey> {
    certificate: Certificate,
    key: Key,
}

impl Authority {
    /// Picks the signer out of a chain by its key.
    pub fn from_bundle(bundle: &Bundle) -> Result<Self> {
        bundle.pair().and_then(|(certificate, key)| Self::new(certificate, key))
    }
}

impl<Key: SigningKey> Authority<Key> {
    /// Refuses a certificate that may not sign, and a key that is not its own.
    pub fn new(certificate: Certificate, key: Key) -> Result<Self> {
        if let Some(reason) = certificate.why_not_a_signer() {
            let cause = Cause::NotACa { subject: certificate.subject().to_string(), reason };
            return Err(cause.hint(Remedy::manual("give the certificate and key of a CA").or(Remedy::IssueCa)));
        } else if certificate.public_key() != key.public_key() {
            return Err(Error::new(format!("the key does not belong to \"{}\"", certificate.subject())));
        }
        Ok(Self { certificate, key })
    }

    pub(crate) fn self_signed(template: &Template, key: Key) -> Result<Self> {
        let issuer = (&template.subject, template.key_identifier(key.public_key()));
        Self::new(template.sign(key.public_key(), issuer, &key)?, key)
    }

    /// The certificate of the CA that signs, without the chain above it.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// Its key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Signs a certificate that ends no later than this CA does.
    pub(crate) fn sign(&self, template: &Template, key: &PublicKey) -> Result<Certificate> {
        let mut template = template.clone();
        template.validity.not_after = template.validity.not_after.min(self.certificate.not_after());
        template.sign(key, (self.certificate.subject(), key_identifier(&self.certificate)), &self.key)
    }
}

fn key_identifier(certificate: &Certificate) -> Vec<u8> {
    certificate.extensions().key_identifier.clone().unwrap_or_else(|| certificate.public_key().identifier())
}

impl Template {
    pub(crate) fn leaf(subject: Subject, names: Vec<Name>, purposes: Vec<Purpose>, validity: Validity) -> Self {
        Self { subject, validity, content: Content::Leaf { names, purposes } }
    }

    pub(crate) fn ca(subject: Subject, validity: Validity) -> Self {
        Self { subject, validity, content: Content::Ca { like: None, above: Vec::new() } }
    }

    /// The same CA with other dates, to extend or cross-sign it.
    pub(crate) fn ca_like(ca: &Certificate, validity: Validity) -> Self {
        Self {
            subject: ca.subject().clone(),
            validity,
            content: Content::Ca { like: Some(ca.clone()), above: Vec::new() },
        }
    }

    /// The same, within the dates and limits of a chain that starts with its signer.
    pub(super) fn below(&self, chain: &[Certificate]) -> Self {
        let mut template = self.clone();
        let Validity { not_before, not_after } = &mut template.validity;
        *not_after = chain.iter().map(Certificate::not_after).fold(*not_after, Timestamp::min);
        if let Content::Ca { above, .. } = &mut template.content {
            *above = chain.to_vec();
            *not_before = chain.iter().map(Certificate::not_before).fold(*not_before, Timestamp::max);
        }
        template
    }

    pub(crate) fn validity(&self) -> Validity {
        self.validity
    }

    fn key_identifier(&self, key: &PublicKey) -> Vec<u8> {
        match &self.content {
            Content::Ca { like: Some(ca), .. } => key_identifier(ca),
            _ => key.identifier(),
        }
    }

    fn sign(&self, key: &PublicKey, issuer: (&Subject, Vec<u8>), signer: &dyn SigningKey) -> Result<Certificate> {
        Certificate::from_der(&Encoder::new(signer).certificate(self.parameters(key)?, (&self.subject, key), issuer)?)
    }

    fn parameters(&self, key: &PublicKey) -> Result<CertificateParams> {
        let mut serial = [0; 16];
        SystemRandom::new().fill(&mut serial).map_err(Error::crypto)?;
        // Positive, and always of full length.
        serial[0] = serial[0] & 0x3f | 0x40;
        let date =
            |moment: Timestamp| time::OffsetDateTime::from_unix_timestamp(moment.as_second()).map_err(Error::crypto);
        let mut parameters = match &self.content {
            Content::Leaf { names, purposes } => leaf_parameters(names, purposes, key)?,
            Content::Ca { like, above } => ca_parameters(like.as_ref(), above)?,
        };
        parameters.serial_number = Some(serial.to_vec().into());
        parameters.not_before = date(self.validity.not_before)?;
        parameters.not_after = date(self.validity.not_after)?;
        parameters.key_identifier_method = KeyIdMethod::PreSpecified(self.key_identifier(key));
        parameters.use_authority_key_identifier_extension = true;
        Ok(parameters)
    }
}

fn leaf_parameters(names: &[Name], purposes: &[Purpose], key: &PublicKey) -> Result<CertificateParams> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::ExplicitNoCa;
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    if matches!(key.kind, KeyKind::Rsa(_)) {
        parameters.key_usages.push(KeyUsagePurpose::KeyEncipherment);
    }
    for purpose in purposes {
        parameters.insert_extended_key_usage(match purpose {
            Purpose::Server => ExtendedKeyUsagePurpose::ServerAuth,
            Purpose::Client => ExtendedKeyUsagePurpose::ClientAuth,
        });
    }
    for name in names {
        let ascii = |text: &str| text.try_into().map_err(|_| Error::new(format!("the name {name} is not ASCII")));
        parameters.subject_alt_names.push(match name {
            Name::Dns(host) => SanType::DnsName(ascii(host)?),
            Name::Email(mailbox) => SanType::Rfc822Name(ascii(mailbox)?),
            Name::Uri(uri) => SanType::URI(ascii(uri)?),
            Name::Ip(address) => SanType::IpAddress(*address),
            Name::Receptor(node) => SanType::OtherName((RECEPTOR_OID.to_vec(), node.as_str().into())),
        });
    }
    Ok(parameters)
}
