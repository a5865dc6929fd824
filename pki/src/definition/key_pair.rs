//! The public half of a bare key pair.

use crate::x509::{Bundle, PublicKey};
use crate::{Error, Result};

/// Reads the keys that tokens are checked against, as kube-apiserver does: public keys, certificates or private keys.
pub(super) fn public_keys(bytes: &[u8]) -> Result<Vec<PublicKey>> {
    let Bundle { certificates, keys, .. } = Bundle::read_exact(bytes)?;
    let mut found: Vec<PublicKey> = certificates.iter().map(|certificate| certificate.public_key().clone()).collect();
    found.extend(keys.iter().map(|key| key.public_key().clone()));
    let damaged = || Error::new("a public key in it is damaged");
    for block in pem::parse_many(bytes).map_err(|_| damaged())? {
        if block.tag().ends_with("PUBLIC KEY") {
            found.push(PublicKey::from_der(block.contents()).map_err(|_| damaged())?);
        }
    }
    if found.is_empty() { Err(Error::new("it holds no public key")) } else { Ok(found) }
}
