//! A certificate or key together with the exact text that nodes get.

use super::{EntryPart, Part, key_pair};
use crate::formats::Content;
use crate::x509::{Bundle, Certificate, PrivateKey, PublicKey, chain_ends, no_password};
use crate::{Error, Remedy, Result, Secret};

#[derive(Clone, Debug)]
pub(crate) enum Pem {
    /// A certificate, followed by any intermediates.
    Chain {
        text: String,
        chain: Vec<Certificate>,
    },
    Key {
        text: Secret,
        key: PrivateKey,
    },
    /// The public half of a bare key pair, and those of the pairs before it. Its file may hold a private key.
    PublicKeys {
        text: Secret,
        keys: Vec<PublicKey>,
    },
}

impl Pem {
    pub(super) fn of_chain(chain: Vec<Certificate>) -> Self {
        Self::Chain { text: chain.iter().map(Certificate::to_pem).collect(), chain }
    }

    pub(super) fn of_key(key: PrivateKey) -> Result<Self> {
        Ok(Self::Key { text: key.to_pem()?, key })
    }

    /// Accepts only what Go reads as this part and nothing else.
    pub(super) fn exact(bytes: &[u8], part: EntryPart) -> Result<Self> {
        let text = || String::from_utf8_lossy(bytes).into_owned();
        if part.entry.is_key_pair() && !part.is_key() {
            return Ok(Self::PublicKeys { keys: key_pair::public_keys(bytes)?, text: Secret::new(text()) });
        }
        let Bundle { certificates: chain, mut keys, .. } = Bundle::read_exact(bytes)?;
        let problem = match (part.part, keys.pop()) {
            (Part::Certificate, None) if chain.is_empty() => "it holds no certificate",
            (Part::Certificate, None) => return Ok(Self::Chain { text: text(), chain }),
            (Part::Certificate, Some(_)) => "it holds a private key, where only certificates belong",
            (Part::Key, None) => "it holds no private key",
            (Part::Key, Some(key)) if keys.is_empty() => return Ok(Self::Key { text: Secret::new(text()), key }),
            (Part::Key, Some(_)) => "it holds several private keys",
        };
        Err(Error::new(problem))
    }

    /// Takes this part out of any supported form. Text that is already right is kept byte for byte.
    pub(super) fn extract(bytes: &[u8], part: EntryPart) -> Result<Self> {
        // A key's file may hold its certificate too, and that is left behind.
        let is_clean =
            |_: &Self| str::from_utf8(bytes).is_ok_and(|text| !part.is_key() || !text.contains("CERTIFICATE-"));
        if let Some(pem) = Self::exact(bytes, part).ok().filter(is_clean) {
            return Ok(pem);
        }
        let bundle = Bundle::read(bytes, &no_password)?;
        if bundle.is_empty() {
            return Err(Error::new("it is neither PEM nor PFX, nor whole base64 of either")
                .hint("if only one line of a wrapped value was copied, copy all of it"));
        }
        if part.is_key() {
            return match bundle.keys.as_slice() {
                [key] => Self::of_key(key.clone()),
                [] if part.entry.is_ca() => Err(Error::new("it holds no private key")
                    .hint(Remedy::manual("give the CA's key").or(Remedy::UseVaultKeyAsParent))),
                [] => Err(Error::new("it holds no private key")
                    .hint("a vault's certificate has one only if its policy made it exportable")),
                _ => Err(Error::new("it holds several private keys")),
            };
        }
        let first_end = || chain_ends(&bundle.certificates).first().copied().cloned();
        let own = bundle.pair().ok().map(|(own, _)| own).or_else(first_end);
        let own = own.ok_or_else(|| Error::new("it holds no certificate"))?;
        // A key singles out the signer in a CA's chain. Without one, a bundle stays a bundle and is reported as such.
        let wanted =
            |other: &&Certificate| if part.entry.is_ca() { bundle.keys.is_empty() } else { !other.is_self_signed() };
        let others = bundle.certificates.iter().filter(|other| **other != own).filter(wanted).cloned();
        Ok(Self::of_chain([own.clone()].into_iter().chain(others).collect()))
    }

    pub(crate) fn content(&self) -> Content {
        match self {
            Self::Chain { text, .. } => Content::Public(text.clone()),
            Self::Key { text, .. } | Self::PublicKeys { text, .. } => Content::Secret(text.clone()),
        }
    }

    pub(crate) fn is_written_as(&self, bytes: &[u8]) -> bool {
        self.content().expose().as_bytes() == bytes
    }
}

/// Two are equal when they hold the same, however it is written.
impl PartialEq for Pem {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Chain { chain, .. }, Self::Chain { chain: other, .. }) => chain == other,
            (Self::Key { key, .. }, Self::Key { key: other, .. }) => key == other,
            (Self::PublicKeys { keys, .. }, Self::PublicKeys { keys: other, .. }) => keys == other,
            _ => false,
        }
    }
}
