//! Writing certificates and requests with rcgen, and repairing the little that it cannot express.
//!
//! It has no P-521 without aws-lc-rs, and its names cannot repeat an attribute, as `DC=com,DC=example` or a user in two
//! groups do. For those it is given a substitute, which is exchanged for the real encoding before signing.

use std::cell::RefCell;

use rcgen::{CertificateParams, DistinguishedName, DnType, DnValue, KeyIdMethod, PublicKeyData};
use x509_parser::asn1_rs::Tag;
use x509_parser::prelude::{FromDer, X509Name};

use super::{Algorithm, Hash, KeyKind, PublicKey, SigningKey, Subject};
use crate::{Error, Result};

/// Writes one certificate or request.
pub(super) struct Encoder<'a> {
    signer: &'a dyn SigningKey,
    /// Each substitute's encoding, with the one that takes its place.
    repairs: Vec<(Vec<u8>, Vec<u8>)>,
    /// rcgen's own error has no room for the reason why a signer failed.
    failure: RefCell<Option<Error>>,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(signer: &'a dyn SigningKey) -> Self {
        let is_p521 = signer.public_key().kind == KeyKind::P521;
        let [substitute, real] = [Hash::Sha384, Hash::Sha512].map(|hash| Algorithm::Ecdsa(hash).to_der());
        Self { signer, repairs: substitute.zip(real).filter(|_| is_p521).into_iter().collect(), failure: None.into() }
    }

    pub(super) fn certificate(
        mut self,
        mut parameters: CertificateParams,
        (subject, key): (&Subject, &PublicKey),
        (issuer, issuer_key_id): (&Subject, Vec<u8>),
    ) -> Result<Vec<u8>> {
        let mut issuer_parameters = CertificateParams::default();
        issuer_parameters.distinguished_name = self.name(issuer);
        issuer_parameters.key_identifier_method = KeyIdMethod::PreSpecified(issuer_key_id);
        parameters.distinguished_name = self.name(subject);
        self.keep_key_as_encoded(key);
        let written = parameters.signed_by(&Key(key), &rcgen::Issuer::new(issuer_parameters, &self));
        self.finish(written.map(|certificate| certificate.der().to_vec()))
    }

    pub(super) fn request(mut self, mut parameters: CertificateParams, subject: &Subject) -> Result<Vec<u8>> {
        parameters.distinguished_name = self.name(subject);
        self.keep_key_as_encoded(self.signer.public_key());
        self.finish(parameters.serialize_request(&self).map(|request| request.der().to_vec()))
    }

    fn name(&mut self, subject: &Subject) -> DistinguishedName {
        expressible(subject).unwrap_or_else(|| {
            let label = format!("substitute {}", hex::encode(&subject.0));
            self.repairs.push((Subject::new(&label, &[] as &[&str]).0, subject.0.clone()));
            let mut name = DistinguishedName::new();
            name.push(DnType::CommonName, label);
            name
        })
    }

    fn keep_key_as_encoded(&mut self, key: &PublicKey) {
        let written = Key(key).subject_public_key_info();
        self.repairs.extend((written != key.info).then(|| (written, key.info.clone())));
    }

    fn finish(&self, written: Result<Vec<u8>, rcgen::Error>) -> Result<Vec<u8>> {
        let der = written.map_err(|error| self.failure.take().unwrap_or_else(|| Error::crypto(error)))?;
        if self.repairs.is_empty() {
            return Ok(der);
        }
        let [body, algorithm, _] = &self.repaired_elements(&der)?[..] else {
            return Err(Error::crypto("a signed structure has three parts"));
        };
        let body = sequence(&self.repaired_elements(body)?);
        let signature = self.signer.sign(&body)?;
        let signature = yasna::construct_der(|writer| writer.write_bitvec_bytes(&signature, signature.len() * 8));
        Ok(sequence(&[body, algorithm.clone(), signature]))
    }

    fn repaired_elements(&self, sequence: &[u8]) -> Result<Vec<Vec<u8>>> {
        let elements = yasna::parse_der(sequence, |all| all.collect_sequence_of(|element| element.read_der()));
        let repaired = |element: Vec<u8>| {
            self.repairs.iter().find(|(substitute, _)| *substitute == element).map_or(element, |(_, real)| real.clone())
        };
        Ok(elements.map_err(Error::crypto)?.into_iter().map(repaired).collect())
    }
}

fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|sequence| elements.iter().for_each(|element| sequence.next().write_der(element)));
    })
}

/// The name in rcgen's terms, if it would write the same bytes. Go links a chain by comparing those.
fn expressible(subject: &Subject) -> Option<DistinguishedName> {
    let (_, parsed) = X509Name::from_der(&subject.0).ok()?;
    let mut name = DistinguishedName::new();
    for attribute in parsed.iter_attributes() {
        let text = attribute.as_str().ok()?;
        let value = match attribute.attr_value().tag() {
            Tag::Utf8String => DnValue::Utf8String(text.to_owned()),
            Tag::PrintableString => DnValue::PrintableString(text.try_into().ok()?),
            _ => return None,
        };
        name.push(DnType::from_oid(&attribute.attr_type().iter()?.collect::<Vec<_>>()), value);
    }
    let count = name.iter().count();
    (count > 0 && count == parsed.iter().count() && count == parsed.iter_attributes().count()).then_some(name)
}

struct Key<'a>(&'a PublicKey);

impl PublicKeyData for Key<'_> {
    fn der_bytes(&self) -> &[u8] {
        &self.0.bits
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        match self.0.kind {
            KeyKind::Rsa(_) => &rcgen::PKCS_RSA_SHA256,
            KeyKind::P256 => &rcgen::PKCS_ECDSA_P256_SHA256,
            KeyKind::Ed25519 => &rcgen::PKCS_ED25519,
            KeyKind::P384 | KeyKind::P521 | KeyKind::Other => &rcgen::PKCS_ECDSA_P384_SHA384,
        }
    }
}

impl PublicKeyData for Encoder<'_> {
    fn der_bytes(&self) -> &[u8] {
        &self.signer.public_key().bits
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        Key(self.signer.public_key()).algorithm()
    }
}

impl rcgen::SigningKey for Encoder<'_> {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        // What needs a repair is signed after it.
        let signature = if self.repairs.is_empty() { self.signer.sign(message) } else { Ok(Vec::new()) };
        signature.map_err(|error| self.failure.replace(Some(error))).map_err(|_| rcgen::Error::RemoteKeyError)
    }
}
