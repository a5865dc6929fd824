//! Certificates that belong together, whichever format they came in.

use crate::x509::{Bundle, Certificate, PrivateKey, Purpose, chain_ends};
use crate::{Error, Result};

/// Certificates that belong together, such as those of one file or one kubeconfig user.
#[derive(Clone, Debug, Default)]
pub struct CertificateSet {
    /// Where in its file they are.
    pub field: Option<String>,
    /// The certificates, in their order.
    pub certificates: Vec<Certificate>,
    pub(crate) order: Order,
    pub(crate) keys: Vec<PrivateKey>,
    pub(crate) issuers: Issuers,
    pub(crate) purposes: &'static [Purpose],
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
    /// Outside the cluster's CA by design, so no root from the user applies.
    OnlyRoots(Vec<Certificate>),
}

/// A part of a file that cannot be read. The rest of the file still counts.
#[derive(Clone, Debug)]
pub struct Unreadable {
    /// Where in its file it is.
    pub field: String,
    /// Why it cannot be read.
    pub error: Error,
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
            Issuers::Untrusted(issuers) | Issuers::DefaultRoots(issuers) | Issuers::OnlyRoots(issuers) => {
                [&self.certificates[..], issuers].concat()
            }
        }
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
        self.keys.extend(keys);
        Ok(())
    }
}
