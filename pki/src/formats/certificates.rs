//! Certificates that belong together, whichever format they came in.

use std::collections::HashSet;

use crate::x509::{Bundle, Certificate, PublicKey, Purpose, chain_ends};
use crate::{Error, Result};

/// Certificates that belong together, such as those of one file or one kubeconfig user.
#[derive(Clone, Debug, Default)]
pub struct CertificateSet {
    /// Where in its file they are.
    pub field: Option<String>,
    /// The certificates, in their order.
    pub certificates: Vec<Certificate>,
    pub(crate) order: Order,
    /// The public halves of the private keys that came with them.
    pub(crate) keys: Vec<PublicKey>,
    pub(crate) issuers: Issuers,
    pub(crate) purposes: &'static [Purpose],
    /// Whether it is the CA with which AWX signs for its execution nodes.
    pub(crate) signs_for_receptor: bool,
}

/// How the program that uses the certificates finds the leaf among them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Order {
    #[default]
    Any,
    LeafFirst,
}

/// The CAs that came with the certificates, and how far they are trusted.
#[derive(Clone, Debug, Default)]
pub(crate) enum Issuers {
    #[default]
    None,
    Untrusted(Vec<Certificate>),
    /// Trusted unless the user names roots.
    DefaultRoots(Vec<Certificate>),
    /// The roots for a kubeconfig's server. They are usually its client's too, but need not be.
    ServerRoots(Vec<Certificate>),
    /// Outside the cluster's CA by design, so no root from the user applies.
    OnlyRoots(Vec<Certificate>),
}

/// A part of a file that cannot be read. The rest of the file still counts.
#[derive(Clone, Debug)]
pub struct Unreadable {
    /// Where in its file it is.
    pub field: Box<str>,
    /// Why it cannot be read.
    pub error: Error,
    pub(crate) obstacle: Obstacle,
}

/// Why a part of a file was not checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// It is damaged, locked or out of reach.
    Damage,
    /// A Key Vault reference stands where only a value works.
    Reference,
    /// It is a copy of what was checked, or its use is not known.
    PassedOver,
}

impl Unreadable {
    pub(crate) fn damaged(field: &str, error: Error) -> Self {
        Self { field: field.into(), error, obstacle: Obstacle::Damage }
    }

    pub(crate) fn passed_over(field: &str) -> Self {
        Self { obstacle: Obstacle::PassedOver, ..Self::damaged(field, Error::new("its use is not known")) }
    }
}

impl CertificateSet {
    /// A chain as a TLS server presents it.
    pub fn presented(certificates: Vec<Certificate>) -> Self {
        Self { certificates, order: Order::LeafFirst, ..Self::default() }
    }

    /// Its certificates and the issuers that came with them.
    pub fn with_issuers(&self) -> Vec<Certificate> {
        match &self.issuers {
            Issuers::None => self.certificates.clone(),
            Issuers::Untrusted(issuers)
            | Issuers::DefaultRoots(issuers)
            | Issuers::ServerRoots(issuers)
            | Issuers::OnlyRoots(issuers) => [&self.certificates[..], issuers].concat(),
        }
    }

    /// Each certificate that is stored here and not elsewhere in the file, once.
    pub fn distinct(&self) -> Vec<&Certificate> {
        let issuers = if let Issuers::Untrusted(issuers) = &self.issuers { &issuers[..] } else { &[] };
        let mut seen = HashSet::new();
        self.certificates.iter().chain(issuers).filter(|certificate| seen.insert(*certificate)).collect()
    }

    /// The certificates to check. The others are their possible issuers.
    pub(crate) fn ends(&self) -> Vec<&Certificate> {
        match self.order {
            Order::LeafFirst => self.certificates.iter().take(1).collect(),
            Order::Any => chain_ends(&self.certificates),
        }
    }

    /// Adds the key that must match.
    pub(crate) fn add_key(&mut self, bytes: &[u8]) -> Result<()> {
        let keys = Bundle::read_exact(bytes)?.keys;
        if keys.is_empty() {
            return Err(Error::new("it holds no private key"));
        }
        self.keys.extend(keys.iter().map(|key| key.public_key().clone()));
        Ok(())
    }
}
