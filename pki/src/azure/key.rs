//! Signing with a key that never leaves its vault.

use std::sync::Arc;

use azure_security_keyvault_keys::models::{
    CurveName, JsonWebKey, Key, KeyOperationResult, KeyType, SignParameters, SignatureAlgorithm,
};
use jiff::Timestamp;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::ecdsa::EcdsaSig;
use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::rsa::Rsa;
use ring::digest;

use super::refusal::Operation;
use super::vault::Dates;
use super::{Failure, Vaults};
use crate::formats::reference::KeyId;
use crate::x509::{Algorithm, Hash, KeyKind, PublicKey, SigningKey};
use crate::{Error, Result};

/// One version of an RSA or EC key in a vault, software or HSM.
#[derive(Clone, Debug)]
pub struct VaultKey {
    vaults: Arc<Vaults>,
    /// With its version, so that a rotation in the vault cannot change the key between two signatures.
    id: KeyId,
    public: PublicKey,
}

impl VaultKey {
    /// Reads the public half, and signs nothing. The key must be enabled, allowed to sign, and within its dates at
    /// `now`, which is the real time: the vault goes by its own clock.
    pub fn open(vaults: Arc<Vaults>, id: &KeyId, now: Timestamp) -> Result<Self> {
        let (pinned, public) = read(&vaults, id, now).map_err(|failure| Error::from(failure).within(id))?;
        Ok(Self { vaults, id: pinned, public })
    }

    /// The key, with the version that signs.
    pub fn id(&self) -> &KeyId {
        &self.id
    }

    fn checked_signature(&self, message: &[u8]) -> Result<Vec<u8>> {
        let (name, hash, algorithm) = match self.public.kind() {
            KeyKind::P256 => (SignatureAlgorithm::Es256, &digest::SHA256, Algorithm::Ecdsa(Hash::Sha256)),
            KeyKind::P384 => (SignatureAlgorithm::Es384, &digest::SHA384, Algorithm::Ecdsa(Hash::Sha384)),
            KeyKind::P521 => (SignatureAlgorithm::Es512, &digest::SHA512, Algorithm::Ecdsa(Hash::Sha512)),
            _ => (SignatureAlgorithm::Rs256, &digest::SHA256, Algorithm::Rsa(Hash::Sha256)),
        };
        let parameters =
            SignParameters { algorithm: Some(name), value: Some(digest::digest(hash, message).as_ref().to_vec()) };
        let path = format!("{}/sign", self.id.path());
        let reply: KeyOperationResult =
            self.vaults.run(self.vaults.request(Operation::Sign, self.id.place(), &path, Some(&parameters)))?;
        let mut signature = reply.result.unwrap_or_default();
        if matches!(algorithm, Algorithm::Ecdsa(_)) {
            signature = ecdsa_as_der(&signature).map_err(Error::crypto)?;
        }
        if !self.public.verifies(algorithm, message, &signature) {
            return Err(Error::new("the signature that the vault gave does not fit the key")
                .hint("try again; if it lasts, look for a proxy that changes the vault's replies"));
        }
        Ok(signature)
    }
}

impl SigningKey for VaultKey {
    fn public_key(&self) -> &PublicKey {
        &self.public
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        self.checked_signature(message).map_err(|error| error.within(&self.id))
    }
}

fn read(vaults: &Vaults, id: &KeyId, now: Timestamp) -> Result<(KeyId, PublicKey), Failure> {
    let reply: Key = vaults.run(vaults.request(Operation::GetKey, id.place(), &id.path(), None::<&()>))?;
    let attributes = reply.attributes.unwrap_or_default();
    if attributes.enabled == Some(false) {
        return Err(Operation::GetKey.disabled());
    }
    Dates::new(attributes.not_before, attributes.expires)
        .check(now)
        .map_err(|error| error.hint("change its dates with `az keyvault key set-attributes`"))?;
    let key = reply.key.ok_or_else(|| Error::new("the vault's reply holds no key"))?;
    if key.key_ops.as_ref().is_some_and(|allowed| !allowed.iter().any(|operation| operation == "sign")) {
        let hint = "allow it with `az keyvault key set-attributes --ops sign verify`";
        return Err(Error::new("signing is not among its permitted operations").hint(hint).into());
    }
    let pinned = key.kid.as_deref().and_then(|url| id.at_version_of(&url.parse().ok()?));
    let pinned = pinned.ok_or_else(|| Error::new("the vault's reply does not name the key's version"))?;
    Ok((pinned, public_key(&key)?))
}

fn public_key(key: &JsonWebKey) -> Result<PublicKey> {
    let number = |bytes: &Option<Vec<u8>>| BigNum::from_slice(bytes.as_deref().unwrap_or_default());
    let rsa = || Rsa::from_public_components(number(&key.n)?, number(&key.e)?)?.public_key_to_der();
    let on_curve = |curve| {
        let (group, x, y) = (EcGroup::from_curve_name(curve)?, number(&key.x)?, number(&key.y)?);
        EcKey::from_public_key_affine_coordinates(&group, &x, &y)?.public_key_to_der()
    };
    let info = match (&key.kty, &key.crv) {
        (Some(KeyType::Rsa | KeyType::RsaHsm), _) => rsa(),
        (Some(KeyType::Ec | KeyType::EcHsm), Some(CurveName::P256)) => on_curve(Nid::X9_62_PRIME256V1),
        (Some(KeyType::Ec | KeyType::EcHsm), Some(CurveName::P384)) => on_curve(Nid::SECP384R1),
        (Some(KeyType::Ec | KeyType::EcHsm), Some(CurveName::P521)) => on_curve(Nid::SECP521R1),
        _ => return Err(Error::new("it is not an RSA, P-256, P-384 or P-521 key")),
    };
    PublicKey::from_der(&info.map_err(|_| Error::new("the public key in the vault's reply is damaged"))?)
}

/// A vault gives the two numbers side by side (RFC 7518, section 3.4), where X.509 wants a DER sequence.
fn ecdsa_as_der(signature: &[u8]) -> Result<Vec<u8>, ErrorStack> {
    let (r, s) = signature.split_at(signature.len() / 2);
    EcdsaSig::from_private_components(BigNum::from_slice(r)?, BigNum::from_slice(s)?)?.to_der()
}
