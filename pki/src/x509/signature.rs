//! Signature algorithms, and checking a signature. ring does it where it can, and OpenSSL the rest.

use std::fmt;
use std::sync::Mutex;

use openssl::hash::MessageDigest;
use openssl::md::{Md, MdRef};
use openssl::pkey::{PKey, Public};
use openssl::pkey_ctx::PkeyCtx;
use openssl::rsa::{Padding, Rsa};
use openssl::sign::{RsaPssSaltlen, Verifier};
use ring::digest;
use ring::signature::{self as schemes, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::signature_algorithm::RsaSsaPssParams;
use x509_parser::x509::AlgorithmIdentifier;
use yasna::models::ObjectIdentifier;

use super::{KeyKind, PublicKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hash {
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Rsa(Hash),
    RsaPss(Hash),
    Ecdsa(Hash),
    Ed25519,
    /// Anything else, none of which Go accepts.
    Other,
}

const OIDS: [(Algorithm, &[u64]); 11] = [
    (Algorithm::Rsa(Hash::Sha256), &[1, 2, 840, 113_549, 1, 1, 11]),
    (Algorithm::Rsa(Hash::Sha384), &[1, 2, 840, 113_549, 1, 1, 12]),
    (Algorithm::Rsa(Hash::Sha512), &[1, 2, 840, 113_549, 1, 1, 13]),
    (Algorithm::Rsa(Hash::Sha1), &[1, 2, 840, 113_549, 1, 1, 5]),
    (Algorithm::Rsa(Hash::Sha1), &[1, 3, 14, 3, 2, 29]),
    (Algorithm::Rsa(Hash::Md5), &[1, 2, 840, 113_549, 1, 1, 4]),
    (Algorithm::Ecdsa(Hash::Sha256), &[1, 2, 840, 10_045, 4, 3, 2]),
    (Algorithm::Ecdsa(Hash::Sha384), &[1, 2, 840, 10_045, 4, 3, 3]),
    (Algorithm::Ecdsa(Hash::Sha512), &[1, 2, 840, 10_045, 4, 3, 4]),
    (Algorithm::Ecdsa(Hash::Sha1), &[1, 2, 840, 10_045, 4, 1]),
    (Algorithm::Ed25519, &[1, 3, 101, 112]),
];

impl Algorithm {
    pub(super) fn from_identifier(identifier: &AlgorithmIdentifier<'_>) -> Self {
        if identifier.algorithm == x509_parser::oid_registry::OID_PKCS1_RSASSAPSS {
            return pss_hash(identifier).map_or(Self::Other, Self::RsaPss);
        }
        if identifier.algorithm == x509_parser::oid_registry::OID_SIG_ED25519 && identifier.parameters.is_some() {
            return Self::Other;
        }
        let arcs: Vec<u64> = identifier.algorithm.iter().into_iter().flatten().collect();
        OIDS.iter().find(|(_, oid)| *oid == arcs).map_or(Self::Other, |(algorithm, _)| *algorithm)
    }

    /// The AlgorithmIdentifier, for the algorithms that we sign with.
    pub(super) fn to_der(self) -> Option<Vec<u8>> {
        let (_, oid) = OIDS.iter().find(|(algorithm, _)| *algorithm == self)?;
        Some(yasna::construct_der(|writer| {
            writer.write_sequence(|identifier| {
                identifier.next().write_oid(&ObjectIdentifier::from_slice(oid));
                if matches!(self, Self::Rsa(_)) {
                    identifier.next().write_null();
                }
            });
        }))
    }

    /// The name of the hash, if it is one that Go refuses.
    pub(crate) fn broken_hash(self) -> Option<&'static str> {
        match self {
            Self::Rsa(Hash::Sha1) | Self::Ecdsa(Hash::Sha1) => Some("SHA-1"),
            Self::Rsa(Hash::Md5) => Some("MD5"),
            _ => None,
        }
    }
}

/// Go takes RSA-PSS only with one SHA-2 hash throughout and a salt as long as that hash.
fn pss_hash(identifier: &AlgorithmIdentifier<'_>) -> Option<Hash> {
    const MGF1: &str = "1.2.840.113549.1.1.8";
    let parameters = RsaSsaPssParams::try_from(identifier.parameters.as_ref()?).ok()?;
    let hash = parameters.hash_algorithm_oid();
    let mask = parameters.mask_gen_algorithm().ok()?;
    if mask.hash != *hash || mask.mgf.to_id_string() != MGF1 || parameters.trailer_field() != 1 {
        return None;
    }
    match (hash.to_id_string().as_str(), parameters.salt_length()) {
        ("2.16.840.1.101.3.4.2.1", 32) => Some(Hash::Sha256),
        ("2.16.840.1.101.3.4.2.2", 48) => Some(Hash::Sha384),
        ("2.16.840.1.101.3.4.2.3", 64) => Some(Hash::Sha512),
        _ => None,
    }
}

impl Hash {
    pub(super) fn for_openssl(self) -> MessageDigest {
        match self {
            Self::Md5 => MessageDigest::md5(),
            Self::Sha1 => MessageDigest::sha1(),
            Self::Sha256 => MessageDigest::sha256(),
            Self::Sha384 => MessageDigest::sha384(),
            Self::Sha512 => MessageDigest::sha512(),
        }
    }
}

impl PublicKey {
    /// Whether this key made `signature`. Whether the algorithm is still acceptable is a separate question.
    pub(crate) fn verifies(&self, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
        let is_compressed = matches!(algorithm, Algorithm::Ecdsa(_)) && self.bits.first() != Some(&4);
        if let Some(scheme) = ring_scheme(self.kind, algorithm).filter(|_| !is_compressed) {
            return UnparsedPublicKey::new(scheme, &self.bits).verify(message, signature).is_ok();
        }
        let hash = match (self.kind, algorithm) {
            (KeyKind::Rsa(_) | KeyKind::Other, Algorithm::Rsa(hash) | Algorithm::RsaPss(hash))
            | (KeyKind::P256 | KeyKind::P384 | KeyKind::P521 | KeyKind::Other, Algorithm::Ecdsa(hash)) => hash,
            _ => return false,
        };
        let with_openssl = || {
            let key = PKey::public_key_from_der(&self.info)?;
            let mut verifier = Verifier::new(hash.for_openssl(), &key)?;
            if matches!(algorithm, Algorithm::RsaPss(_)) {
                verifier.set_rsa_padding(Padding::PKCS1_PSS)?;
                verifier.set_rsa_pss_saltlen(RsaPssSaltlen::DIGEST_LENGTH)?;
            }
            verifier.verify_oneshot(signature, message)
        };
        with_openssl().unwrap_or(false)
    }
}

fn ring_scheme(kind: KeyKind, algorithm: Algorithm) -> Option<&'static dyn VerificationAlgorithm> {
    use Algorithm::{Ecdsa, Ed25519, Rsa, RsaPss};
    use Hash::{Sha256, Sha384, Sha512};
    Some(match (kind, algorithm) {
        (KeyKind::Rsa(2048..=8192), Rsa(Sha256)) => &schemes::RSA_PKCS1_2048_8192_SHA256,
        (KeyKind::Rsa(2048..=8192), Rsa(Sha384)) => &schemes::RSA_PKCS1_2048_8192_SHA384,
        (KeyKind::Rsa(2048..=8192), Rsa(Sha512)) => &schemes::RSA_PKCS1_2048_8192_SHA512,
        (KeyKind::Rsa(2048..=8192), RsaPss(Sha256)) => &schemes::RSA_PSS_2048_8192_SHA256,
        (KeyKind::Rsa(2048..=8192), RsaPss(Sha384)) => &schemes::RSA_PSS_2048_8192_SHA384,
        (KeyKind::Rsa(2048..=8192), RsaPss(Sha512)) => &schemes::RSA_PSS_2048_8192_SHA512,
        (KeyKind::P256, Ecdsa(Sha256)) => &schemes::ECDSA_P256_SHA256_ASN1,
        (KeyKind::P256, Ecdsa(Sha384)) => &schemes::ECDSA_P256_SHA384_ASN1,
        (KeyKind::P384, Ecdsa(Sha256)) => &schemes::ECDSA_P384_SHA256_ASN1,
        (KeyKind::P384, Ecdsa(Sha384)) => &schemes::ECDSA_P384_SHA384_ASN1,
        (KeyKind::Ed25519, Ed25519) => &schemes::ED25519,
        _ => return None,
    })
}

/// Something signed: a certificate, a request or a revocation list.
#[derive(Debug)]
pub(super) struct Signed {
    pub(super) algorithm: Algorithm,
    pub(super) message: Vec<u8>,
    signature: Vec<u8>,
}

impl Signed {
    pub(super) fn new(identifier: &AlgorithmIdentifier<'_>, message: &[u8], signature: &[u8]) -> Self {
        let algorithm = Algorithm::from_identifier(identifier);
        Self { algorithm, message: message.to_vec(), signature: signature.to_vec() }
    }

    pub(super) fn is_by(&self, key: &PublicKey) -> bool {
        key.verifies(self.algorithm, &self.message, &self.signature)
    }
}

/// An RSA key for checking many signatures. OpenSSL prepares its modulus once, where ring does so for every check.
/// Both take exactly the one signature that PKCS#1 v1.5 allows.
pub(super) struct PreparedRsaKey {
    key: PKey<Public>,
    /// The contexts that no thread is using, each set up for one hash.
    idle: Mutex<Vec<(Hash, PkeyCtx<Public>)>>,
}

impl PreparedRsaKey {
    pub(super) fn new(key: &PublicKey) -> Option<Self> {
        let KeyKind::Rsa(_) = key.kind else { return None };
        // This skips OpenSSL's search for a decoder.
        let key = Rsa::public_key_from_der_pkcs1(&key.bits).and_then(PKey::from_rsa).ok()?;
        Some(Self { key, idle: Mutex::default() })
    }

    /// Whether it made the signature. `None` if this shortcut cannot tell.
    pub(super) fn made(&self, signed: &Signed, hash: Hash) -> Option<bool> {
        let (for_ring, for_openssl) = match hash {
            Hash::Sha256 => (&digest::SHA256, Md::sha256()),
            Hash::Sha384 => (&digest::SHA384, Md::sha384()),
            Hash::Sha512 => (&digest::SHA512, Md::sha512()),
            Hash::Md5 | Hash::Sha1 => return None,
        };
        let mut context = self.take_idle(hash).or_else(|| self.new_context(for_openssl))?;
        let is_good = context.verify(digest::digest(for_ring, &signed.message).as_ref(), &signed.signature).ok()?;
        self.idle.lock().ok()?.push((hash, context));
        Some(is_good)
    }

    fn take_idle(&self, hash: Hash) -> Option<PkeyCtx<Public>> {
        let mut idle = self.idle.lock().ok()?;
        let index = idle.iter().position(|(own, _)| *own == hash)?;
        Some(idle.swap_remove(index).1)
    }

    fn new_context(&self, hash: &MdRef) -> Option<PkeyCtx<Public>> {
        let mut context = PkeyCtx::new(&self.key).ok()?;
        context.verify_init().and_then(|()| context.set_signature_md(hash)).ok()?;
        Some(context)
    }
}

impl fmt::Debug for PreparedRsaKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PreparedRsaKey").finish_non_exhaustive()
    }
}
