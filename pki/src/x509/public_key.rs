//! Public keys, and what kind each is.

use std::fmt;
use std::sync::OnceLock;

use openssl::bn::BigNumContext;
use openssl::ec::{EcGroup, EcPoint};
use openssl::nid::Nid;
use x509_parser::oid_registry as oids;
use x509_parser::prelude::FromDer;
use x509_parser::x509::SubjectPublicKeyInfo;

use super::der::{Der, INTEGER, SEQUENCE};
use crate::{Error, Result, limits};

/// The algorithm and size of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// RSA with a modulus of this many bits.
    Rsa(usize),
    /// ECDSA on P-256.
    P256,
    /// ECDSA on P-384.
    P384,
    /// ECDSA on P-521.
    P521,
    /// Ed25519.
    Ed25519,
    /// Anything that Go's TLS cannot use: DSA, other curves, keys restricted to RSA-PSS.
    Other,
}

impl fmt::Display for KeyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rsa(bits) => write!(f, "RSA-{bits}"),
            Self::P256 => f.write_str("P-256"),
            Self::P384 => f.write_str("P-384"),
            Self::P521 => f.write_str("P-521"),
            Self::Ed25519 => f.write_str("Ed25519"),
            Self::Other => f.write_str("unsupported key type"),
        }
    }
}

/// A public key. Two are equal when the key is, however each was encoded around it.
#[derive(Clone, Debug)]
pub struct PublicKey {
    pub(super) kind: KeyKind,
    /// The whole SubjectPublicKeyInfo.
    pub(super) info: Vec<u8>,
    /// The key alone, as ring takes it.
    pub(super) bits: Vec<u8>,
}

impl PublicKey {
    pub(crate) fn from_der(der: &[u8]) -> Result<Self> {
        Self::from_info(&SubjectPublicKeyInfo::from_der(der).map_err(Error::crypto)?.1)
    }

    pub(super) fn from_info(info: &SubjectPublicKeyInfo<'_>) -> Result<Self> {
        let algorithm = &info.algorithm.algorithm;
        let curve = info.algorithm.parameters.as_ref().and_then(|parameters| parameters.as_oid().ok());
        let kind = match (info.parsed(), curve) {
            (Ok(x509_parser::public_key::PublicKey::RSA(key)), _) => KeyKind::Rsa(bit_length(key.modulus)),
            (_, Some(curve)) if curve == oids::OID_EC_P256 => KeyKind::P256,
            (_, Some(curve)) if curve == oids::OID_NIST_EC_P384 => KeyKind::P384,
            (_, Some(curve)) if curve == oids::OID_NIST_EC_P521 => KeyKind::P521,
            _ if *algorithm == oids::OID_SIG_ED25519 => KeyKind::Ed25519,
            _ => KeyKind::Other,
        };
        if matches!(kind, KeyKind::Rsa(bits) if bits > limits::RSA_BITS) {
            return Err(Error::new(format!("the key is {kind}, past the limit of {} bits", limits::RSA_BITS)));
        }
        Ok(Self { kind, info: info.raw.to_vec(), bits: info.subject_public_key.data.to_vec() })
    }

    /// The algorithm and size.
    pub fn kind(&self) -> KeyKind {
        self.kind
    }

    /// Whether it is a point that does not lie on its curve.
    pub(super) fn is_off_its_curve(&self) -> bool {
        static GROUPS: [OnceLock<Option<EcGroup>>; 3] = [const { OnceLock::new() }; 3];
        let (group, name) = match self.kind {
            KeyKind::P256 => (&GROUPS[0], Nid::X9_62_PRIME256V1),
            KeyKind::P384 => (&GROUPS[1], Nid::SECP384R1),
            KeyKind::P521 => (&GROUPS[2], Nid::SECP521R1),
            _ => return false,
        };
        let group = group.get_or_init(|| EcGroup::from_curve_name(name).ok()).as_ref();
        let point = |group: &EcGroup| EcPoint::from_bytes(group, &self.bits, &mut *BigNumContext::new()?);
        group.is_none_or(|group| point(group).is_err())
    }

    /// Whether Go checks signatures with it. Of the other kinds, it does so only with P-224.
    pub(super) fn can_sign_for_go(&self) -> bool {
        const P224: &[u8] = &[0x2b, 0x81, 4, 0, 33];
        let exponent = || {
            let mut numbers = Der(&self.bits).field(SEQUENCE)?;
            numbers.any().and(numbers.integer(INTEGER))
        };
        let curve = || {
            let mut algorithm = Der(&self.info).field(SEQUENCE)?.field(SEQUENCE)?;
            algorithm.oid().and(algorithm.oid())
        };
        match self.kind {
            KeyKind::Rsa(bits) => bits >= 1024 && exponent().is_some_and(|e| e % 2 == 1 && (3..1 << 31).contains(&e)),
            KeyKind::Other => curve() == Some(P224),
            _ => true,
        }
    }

    /// Its SubjectPublicKeyInfo.
    pub(crate) fn der(&self) -> &[u8] {
        &self.info
    }

    /// A key identifier by method 1 of RFC 7093.
    pub(crate) fn identifier(&self) -> Vec<u8> {
        ring::digest::digest(&ring::digest::SHA256, &self.bits).as_ref()[..20].to_vec()
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.bits == other.bits
    }
}

fn bit_length(number: &[u8]) -> usize {
    let first = number.iter().position(|byte| *byte != 0);
    first.map_or(0, |first| (number.len() - first) * 8 - number[first].leading_zeros() as usize)
}
