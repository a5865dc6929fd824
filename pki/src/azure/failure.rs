//! Why a secret could not be had.

use std::sync::Arc;

use crate::Error;
use crate::formats::reference::SecretId;
use crate::x509::{Name, Verdict};

/// A failure to reach a server, or to read or write a secret.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) cause: VaultFault,
    pub(crate) error: Error,
    /// The host, and what was wrong with the chain that it presented.
    pub(crate) chain: Option<Arc<(Name, Verdict)>>,
}

/// Why a vault did not give or take a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum VaultFault {
    Missing,
    Disabled,
    OutsideDates,
    Denied,
    Firewall,
    /// Anything that says nothing about the secret itself: offline, sign-in, network.
    NoAccess,
}

impl Failure {
    pub(crate) fn new(cause: VaultFault, error: Error) -> Self {
        Self { cause, error, chain: None }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(VaultFault::NoAccess, error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Failure {}

/// A secret whose value is not at hand.
#[derive(Clone, Debug)]
pub(crate) struct Pending {
    pub(crate) secret: SecretId,
    /// `None` until somebody tries to read it.
    pub(crate) failure: Option<Failure>,
}

impl From<&SecretId> for Pending {
    fn from(secret: &SecretId) -> Self {
        Self { secret: secret.clone(), failure: None }
    }
}

impl Pending {
    /// Why the secret that `field` refers to has not been read.
    pub(crate) fn failure_at(&self, field: String) -> (Option<String>, SecretId, Failure) {
        let failure = self.failure.clone().unwrap_or_else(|| Error::new("the vault was not asked").into());
        (Some(field), self.secret.clone(), failure)
    }
}
