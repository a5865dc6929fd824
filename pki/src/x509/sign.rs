//! Signing certificates.

use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyIdMethod, KeyUsagePurpose, SanType};
use ring::rand::{SecureRandom, SystemRandom};
use x509_parser::prelude::{FromDer, ParsedExtension, X509Certificate};

use super::name::RECEPTOR_OID;
use super::{Bundle, Certificate, KeyKind, Name, PrivateKey, PublicKey, Purpose, Subject};
use crate::{Error, Period, Result};

/// A node whose clock is this far behind still accepts a new certificate.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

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
    Ca,
    /// The extensions of an existing CA, so that none of its constraints is lost.
    CaLike(Certificate),
}

/// A CA's certificate together with its key.
#[derive(Clone, Debug)]
pub struct Authority {
    /// The certificate of the CA that signs, without the chain above it.
    pub certificate: Certificate,
    /// Its key.
    pub key: PrivateKey,
}

impl Authority {
    /// Picks the signer out of a chain by its key.
    pub fn from_bundle(bundle: &Bundle) -> Result<Self> {
        let (certificate, key) = bundle.pair()?;
        if let Some(reason) = certificate.why_not_a_signer() {
            return Err(Error::new(format!("\"{}\" is not a CA: {reason}", certificate.subject()))
                .hint("give the certificate and key of a CA; `pki issue ca` makes one"));
        }
        Ok(Self { certificate, key })
    }

    pub(crate) fn self_signed(template: &Template, key: PrivateKey) -> Result<Self> {
        let identifier = template.key_identifier(key.public_key());
        let certificate = template.sign(key.public_key(), &template.subject, identifier, &key)?;
        Ok(Self { certificate, key })
    }

    /// Signs a certificate that ends no later than this CA does.
    pub(crate) fn sign(&self, template: &Template, key: &PublicKey) -> Result<Certificate> {
        let mut template = template.clone();
        template.validity.not_after = template.validity.not_after.min(self.certificate.not_after());
        template.sign(key, self.certificate.subject(), key_identifier(&self.certificate), &self.key)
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
        Self { subject, validity, content: Content::Ca }
    }

    /// The same CA with other dates, to extend or cross-sign it.
    pub(crate) fn ca_like(ca: &Certificate, validity: Validity) -> Self {
        Self { subject: ca.subject().clone(), validity, content: Content::CaLike(ca.clone()) }
    }

    pub(crate) fn not_after(&self) -> Timestamp {
        self.validity.not_after
    }

    fn key_identifier(&self, key: &PublicKey) -> Vec<u8> {
        match &self.content {
            Content::CaLike(ca) => key_identifier(ca),
            _ => key.identifier(),
        }
    }

    /// rcgen lays the certificate out, but it collapses repeated name attributes (`DC=com,DC=example`, two groups) and
    /// knows few key types. So the names, the key and the algorithm replace its own before the signature is made.
    fn sign(&self, key: &PublicKey, issuer: &Subject, issuer_id: Vec<u8>, signer: &PrivateKey) -> Result<Certificate> {
        let mut issuer_parameters = CertificateParams::default();
        issuer_parameters.key_identifier_method = KeyIdMethod::PreSpecified(issuer_id);
        let draft = self.parameters(key)?.signed_by(&Draft, &rcgen::Issuer::new(issuer_parameters, Draft));
        let mut fields = signed_fields(draft.map_err(Error::crypto)?.der())?;
        fields[2] = signer.algorithm_identifier()?;
        fields[3].clone_from(&issuer.0);
        fields[5].clone_from(&self.subject.0);
        fields[6].clone_from(&key.info);
        Certificate::from_der(&signer.sign_fields(&fields)?)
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
            Content::CaLike(ca) if ca.is_ca() => copied_parameters(ca)?,
            Content::Ca | Content::CaLike(_) => ca_parameters(),
        };
        parameters.serial_number = Some(serial.to_vec().into());
        parameters.not_before = date(self.validity.not_before)?;
        parameters.not_after = date(self.validity.not_after)?;
        parameters.key_identifier_method = KeyIdMethod::PreSpecified(self.key_identifier(key));
        parameters.use_authority_key_identifier_extension = true;
        Ok(parameters)
    }
}

pub(super) fn ca_parameters() -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    parameters.key_usages =
        vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    parameters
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

fn copied_parameters(ca: &Certificate) -> Result<CertificateParams> {
    let (_, parsed) = X509Certificate::from_der(ca.der()).map_err(Error::crypto)?;
    let mut parameters = CertificateParams::default();
    for extension in parsed.extensions() {
        if !matches!(extension.parsed_extension(), ParsedExtension::AuthorityKeyIdentifier(_)) {
            let oid: Vec<u64> =
                extension.oid.iter().ok_or_else(|| Error::new("an extension's OID is too large"))?.collect();
            let mut copy = rcgen::CustomExtension::from_oid_content(&oid, extension.value.to_vec());
            copy.set_criticality(extension.critical);
            parameters.custom_extensions.push(copy);
        }
    }
    Ok(parameters)
}

/// The encoded fields of the signed part of a certificate or request.
pub(super) fn signed_fields(der: &[u8]) -> Result<Vec<Vec<u8>>> {
    let elements = |der: &[u8]| yasna::parse_der(der, |all| all.collect_sequence_of(|element| element.read_der()));
    elements(der).and_then(|outer| elements(&outer[0])).map_err(Error::crypto)
}

impl PrivateKey {
    fn algorithm_identifier(&self) -> Result<Vec<u8>> {
        self.algorithm().to_der().ok_or_else(|| Error::new("this kind of key cannot sign"))
    }

    /// The inverse of [`signed_fields`].
    pub(super) fn sign_fields(&self, fields: &[Vec<u8>]) -> Result<Vec<u8>> {
        let message = yasna::construct_der(|writer| {
            writer.write_sequence(|sequence| fields.iter().for_each(|field| sequence.next().write_der(field)));
        });
        let (algorithm, signature) = (self.algorithm_identifier()?, self.sign(&message)?);
        Ok(yasna::construct_der(|writer| {
            writer.write_sequence(|signed| {
                signed.next().write_der(&message);
                signed.next().write_der(&algorithm);
                signed.next().write_bitvec_bytes(&signature, signature.len() * 8);
            });
        }))
    }
}

/// Fills the key and signature in rcgen's draft, both of which are then replaced.
pub(super) struct Draft;

impl rcgen::PublicKeyData for Draft {
    fn der_bytes(&self) -> &[u8] {
        &[]
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ED25519
    }
}

impl rcgen::SigningKey for Draft {
    fn sign(&self, _: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(Vec::new())
    }
}
