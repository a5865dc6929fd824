//! Why a secret could not be had.

use std::sync::Arc;

use crate::Error;
use crate::formats::reference::SecretId;
use crate::x509::{Name, Verdict};

/// A failure to reach a server, or to read or write a secret.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) cause: Cause,
    pub(crate) error: Error,
    /// The host, and what was wrong with the chain that it presented.
    pub(crate) chain: Option<Arc<(Name, Verdict)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Missing,
    Disabled,
    OutsideDates,
    Denied,
    Firewall,
    /// Anything that says nothing about the secret itself: offline, sign-in, network.
    NoAccess,
}

impl Failure {
    pub(crate) fn new(cause: Cause, error: Error) -> Self {
        Self { cause, error, chain: None }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(Cause::NoAccess, error)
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
