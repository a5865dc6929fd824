//! A CA that only signs, and whose key may be in a file or in a vault.

use std::sync::Arc;

use jiff::Timestamp;

use super::ca_extensions::room_below;
use super::{
    Authority, Bundle, Certificate, KeyType, PublicKey, SigningKey, Template, Validity, generate_keys, links_up,
};
use crate::{Cause, Error, Result, limits, text};

/// A CA with as much of the chain above it as is known. What it signs keeps within that chain's limits.
#[derive(Clone, Debug)]
pub struct Issuer {
    authority: Authority<Arc<dyn SigningKey>>,
    /// Its own certificate first.
    chain: Vec<Certificate>,
    /// What came with it, which may hold more than one way to a root.
    given: Vec<Certificate>,
}

impl Issuer {
    /// Picks the signer out of a chain by the key that came with it.
    pub fn from_bundle(bundle: &Bundle) -> Result<Self> {
        Self::new(&bundle.certificates, bundle.pair()?.1)
    }

    /// Picks the signer out of `certificates` by its key.
    pub fn new(certificates: &[Certificate], key: impl SigningKey + 'static) -> Result<Self> {
        let own = Certificate::latest_for(key.public_key(), certificates).ok_or_else(|| {
            let subjects = text::list(certificates.iter().map(|certificate| format!("\"{}\"", certificate.subject())));
            Error::new(format!("the key matches no certificate (found: {subjects})"))
                .hint("give the key, and the version of it, that the certificate was issued for")
        })?;
        let mut chain = vec![own.clone()];
        while let Some(top) = chain.last().filter(|top| chain.len() < limits::CHAIN_LENGTH && !top.is_self_signed()) {
            let issuers = certificates.iter().filter(|other| !chain.contains(other) && top.is_issued_by(other));
            let Some(issuer) = issuers.max_by_key(|issuer| issuer.not_after()) else { break };
            chain.push(issuer.clone());
        }
        let key: Arc<dyn SigningKey> = Arc::new(key);
        Ok(Self { authority: Authority::new(own.clone(), key)?, chain, given: certificates.to_vec() })
    }

    /// A double with the same name, dates and limits but a throwaway key, for a dry run that must not use the real one.
    pub fn rehearsal(self) -> Result<Self> {
        let template = Template::ca_like(self.certificate(), Validity::of(self.certificate()));
        let key: Arc<dyn SigningKey> = Arc::new(generate_keys(&[KeyType::P256], &|_, _| {})?.remove(0));
        Ok(Self { authority: Authority::self_signed(&template, key)?, ..self })
    }

    /// Its certificate.
    pub fn certificate(&self) -> &Certificate {
        &self.chain[0]
    }

    /// The certificate under which its signatures hold: its own, or in a rehearsal its double's.
    pub(crate) fn anchor(&self) -> &Certificate {
        self.authority.certificate()
    }

    /// Its certificate and those above it, nearest first.
    pub(crate) fn chain(&self) -> &[Certificate] {
        &self.chain
    }

    /// What a peer needs to get from this CA's certificates to a root.
    pub(crate) fn links(&self) -> Vec<Certificate> {
        links_up(self.certificate(), &self.given)
    }

    /// When the first certificate of its chain expires.
    pub(crate) fn end(&self) -> Timestamp {
        self.chain.iter().map(Certificate::not_after).fold(Timestamp::MAX, Timestamp::min)
    }

    /// How many CAs may stand below it, if there is a limit.
    pub(crate) fn room(&self) -> Option<u32> {
        room_below(&self.chain)
    }

    pub(crate) fn refuse_if_no_room(&self) -> Result<()> {
        match self.room() {
            Some(0) => Err(Cause::PathLengthZero.hint("sign with a CA higher in the chain")),
            _ => Ok(()),
        }
    }

    pub(crate) fn sign(&self, template: &Template, key: &PublicKey) -> Result<Certificate> {
        self.authority.sign(&template.below(&self.chain), key)
    }
}

impl SigningKey for Arc<dyn SigningKey> {
    fn public_key(&self) -> &PublicKey {
        self.as_ref().public_key()
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        self.as_ref().sign(message)
    }
}

impl Certificate {
    /// Of the certificates for `key`, the one that lasts longest.
    pub(crate) fn latest_for<'a>(key: &PublicKey, certificates: &'a [Self]) -> Option<&'a Self> {
        certificates.iter().filter(|other| other.public_key() == key).max_by_key(|other| other.not_after())
    }

    /// Whether it names its issuer's key by another identifier than `ca` has. OpenSSL then finds no issuer.
    pub(crate) fn names_other_key_than(&self, ca: &Self) -> bool {
        let named = &self.extensions().issuer_key_identifier;
        !named.is_empty() && ca.extensions().key_identifier.as_ref().is_some_and(|own| own != named)
    }
}
