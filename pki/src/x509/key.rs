//! Private keys.

use std::fmt;
use std::sync::{Arc, OnceLock};

use openssl::bn::{BigNum, BigNumContext};
use openssl::error::ErrorStack;
use openssl::pkey::{Id, PKey, Private};
use openssl::rsa::RsaRef;
use ring::rand::SystemRandom;
use ring::signature::{self as schemes, EcdsaKeyPair, RsaKeyPair};

use super::import::encode_pem;
use super::{Algorithm, Hash, KeyKind, PublicKey, SigningKey};
use crate::{Error, Result, Secret};

/// An RSA, ECDSA or Ed25519 private key whose parts are known to fit together.
#[derive(Clone)]
pub struct PrivateKey {
    key: PKey<Private>,
    public: PublicKey,
    /// Loaded on the first signature, and shared by clones.
    for_ring: Arc<OnceLock<Option<RsaKeyPair>>>,
}

impl PrivateKey {
    /// Checks a key from outside. One wrong character in a PEM body can leave a key that parses and cannot sign.
    pub(super) fn checked(key: PKey<Private>) -> Result<Self> {
        let key = Self::generated(key)?;
        let sound = match key.public.kind {
            KeyKind::Rsa(_) => key.key.rsa().and_then(|rsa| rsa_parts_agree(&rsa)).unwrap_or(false),
            KeyKind::Ed25519 => true,
            KeyKind::Other => return Err(Error::new("the key is not RSA, P-256, P-384, P-521 or Ed25519")),
            _ => key.key.ec_key().and_then(|key| key.check_key()).is_ok(),
        };
        if sound { Ok(key) } else { Err(Error::new("the private key is damaged: its parts do not fit together")) }
    }

    pub(super) fn generated(key: PKey<Private>) -> Result<Self> {
        // The calls for one algorithm skip OpenSSL's search for an encoder, which costs more than the rest of a check.
        let info = match key.id() {
            Id::RSA => key.rsa().and_then(|key| key.public_key_to_der()),
            Id::EC => key.ec_key().and_then(|key| key.public_key_to_der()),
            _ => key.public_key_to_der(),
        };
        Ok(Self { public: PublicKey::from_der(&info.map_err(Error::crypto)?)?, key, for_ring: Arc::default() })
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    /// Unencrypted PEM in the form that every consumer reads: PKCS#1 for RSA, which aks-engine requires of a CA, and
    /// SEC1 for ECDSA, which kube-apiserver requires of its token key.
    pub fn to_pem(&self) -> Result<Secret> {
        let (label, der) = match self.public.kind {
            KeyKind::Rsa(_) => ("RSA PRIVATE KEY", self.key.rsa().and_then(|key| key.private_key_to_der())),
            KeyKind::Ed25519 => ("PRIVATE KEY", self.key.private_key_to_pkcs8()),
            _ => ("EC PRIVATE KEY", self.key.ec_key().and_then(|key| key.private_key_to_der())),
        };
        Ok(encode_pem(label, Secret::new(der.map_err(Error::crypto)?).expose()))
    }

    /// The algorithm that [`Self::sign`] uses.
    fn algorithm(&self) -> Algorithm {
        match self.public.kind {
            KeyKind::Rsa(_) => Algorithm::Rsa(Hash::Sha256),
            KeyKind::P256 => Algorithm::Ecdsa(Hash::Sha256),
            KeyKind::P384 => Algorithm::Ecdsa(Hash::Sha384),
            KeyKind::P521 => Algorithm::Ecdsa(Hash::Sha512),
            KeyKind::Ed25519 => Algorithm::Ed25519,
            KeyKind::Other => Algorithm::Other,
        }
    }

    /// `None` for a key that ring does not take, such as P-521 or RSA above 4096 bits.
    fn sign_with_ring(&self, message: &[u8]) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        let (scheme, scalar_bytes) = match self.public.kind {
            KeyKind::Rsa(_) => {
                let load =
                    || RsaKeyPair::from_der(Secret::new(self.key.rsa().ok()?.private_key_to_der().ok()?).expose()).ok();
                let pair = self.for_ring.get_or_init(load).as_ref()?;
                let mut signature = vec![0; pair.public().modulus_len()];
                pair.sign(&schemes::RSA_PKCS1_SHA256, &random, message, &mut signature).ok()?;
                return Some(signature);
            }
            KeyKind::P256 => (&schemes::ECDSA_P256_SHA256_ASN1_SIGNING, 32),
            KeyKind::P384 => (&schemes::ECDSA_P384_SHA384_ASN1_SIGNING, 48),
            _ => return None,
        };
        let scalar = Secret::new(self.key.ec_key().ok()?.private_key().to_vec_padded(scalar_bytes).ok()?);
        let pair =
            EcdsaKeyPair::from_private_key_and_public_key(scheme, scalar.expose(), &self.public.bits, &random).ok()?;
        Some(pair.sign(&random, message).ok()?.as_ref().to_vec())
    }
}

impl SigningKey for PrivateKey {
    fn public_key(&self) -> &PublicKey {
        &self.public
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        if let Some(signature) = self.sign_with_ring(message) {
            return Ok(signature);
        }
        let signer = match self.algorithm() {
            Algorithm::Rsa(hash) | Algorithm::Ecdsa(hash) => openssl::sign::Signer::new(hash.for_openssl(), &self.key),
            _ => openssl::sign::Signer::new_without_digest(&self.key),
        };
        signer.and_then(|mut signer| signer.sign_oneshot_to_vec(message)).map_err(Error::crypto)
    }
}

/// The relations that Go tests when it loads a key. OpenSSL's own check adds primality tests, a thousand times the cost.
fn rsa_parts_agree(key: &RsaRef<Private>) -> Result<bool, ErrorStack> {
    let (Some(p), Some(q), Some(dp), Some(dq), Some(q_inverse)) =
        (key.p(), key.q(), key.dmp1(), key.dmq1(), key.iqmp())
    else {
        return Ok(false);
    };
    let (mut context, mut result, one) = (BigNumContext::new_secure()?, BigNum::new_secure()?, BigNum::from_u32(1)?);
    result.checked_mul(p, q, &mut context)?;
    let mut agree = result == *key.n();
    // Only a key of the size that its modulus claims gets the slower steps.
    if !agree || [key.d(), key.e(), dp, dq, q_inverse].iter().any(|part| part.num_bits() > key.n().num_bits()) {
        return Ok(false);
    }
    result.mod_mul(q, q_inverse, p, &mut context)?;
    agree &= result == one;
    for (prime, exponent) in [(p, dp), (q, dq)] {
        let mut order = BigNum::new_secure()?;
        order.checked_sub(prime, &one)?;
        result.nnmod(key.d(), &order, &mut context)?;
        agree &= result == *exponent;
        result.mod_mul(key.e(), exponent, &order, &mut context)?;
        agree &= result == one;
    }
    Ok(agree)
}

impl PartialEq for PrivateKey {
    fn eq(&self, other: &Self) -> bool {
        self.public == other.public
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey({})", self.public.kind)
    }
}
