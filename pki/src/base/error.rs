//! The error for work that could not be done. What was checked and found wrong is a finding instead.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::remedy::Remedy;

/// What went wrong, where, and what to do about it. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{context}{cause}")]
pub struct Error {
    /// What went wrong.
    pub cause: Cause,
    /// The way out, where there is one.
    pub remedy: Option<Remedy>,
    /// The files and fields that it is about, outermost first, each followed by a colon.
    context: Box<str>,
}

/// A result whose error defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with the evidence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum Cause {
    /// A file, field, argument or reply is not what it must be, in a way that only a person can act on.
    #[error("{0}")]
    Invalid(String),
    #[error("it is past the limit of {limit} {unit}")]
    PastLimit { limit: u64, unit: &'static str },
    #[error("a cryptographic operation failed: {0}")]
    Cryptography(String),
    #[error("it is encrypted")]
    Encrypted,
    #[error("the password is wrong")]
    WrongPassword,
    #[error("cannot connect: {0}")]
    CannotConnect(String),
    #[error("timed out: {waiting_for} within {limit:?}")]
    TimedOut { waiting_for: String, limit: Duration },
    #[error("its value is missing, or has not been read from its vault")]
    ValueMissing,
    #[error("there is no master {index}: the cluster has {masters} master(s), counted from 0")]
    NoSuchMaster { index: usize, masters: usize },
    #[error("the apimodel has no location, so the cluster's address is not known")]
    NoLocation,
    #[error("\"{subject}\" is not a CA: {reason}")]
    NotACa { subject: String, reason: &'static str },
    #[error("the certificates are signed by a CA below the cluster's, as in stage 1 of a rotation")]
    FirstStageOfRotation,
    #[error("{entry} cannot be renewed without the key of {ca}, which is an external CA")]
    ExternalCa { ca: Box<str>, entry: Box<str> },
    #[error("this is a kubeadm tree, and that job is for aks-engine clusters only")]
    KubeadmTree,
    #[error("a CA with a new key would invalidate every certificate at once")]
    CaKeyCannotChange,
    #[error("the CA is issued by \"{issuer}\", which alone can extend it")]
    CaIsIntermediate { issuer: String },
    #[error("that would shorten the CA, which is valid until {0}")]
    WouldShortenCa(Timestamp),
    #[error("the old certificates lasted only {days} days because their CA ended then, and so would the new ones")]
    LifetimeTooShort { days: i64 },
    #[error("the CA is \"{old}\", and nodes would take \"{new}\" for another: its name differs in text or encoding")]
    CaRenamed { old: String, new: String },
    #[error("\"{ca}\" is an AD CS authority, which signs for others, and its key would go to every master")]
    SharedCa { ca: String },
    #[error("the cluster already has a CA, \"{ca}\", and this parent did not sign it")]
    OtherParent { ca: String },
    #[error("the name constraints of \"{ca}\" permit only subjects under certain directory names")]
    SubjectsConstrained { ca: String },
    #[error("the CA is issued by \"{issuer}\", and a new one would leave that hierarchy")]
    WouldLeaveHierarchy { issuer: String },
    #[error("{name} cannot be removed, as the cluster needs it: {needed_as}")]
    NameNeeded { name: String, needed_as: &'static str },
    #[error("the new CA has the name or the key of the old one")]
    SameCa,
    #[error("the old CA cannot cross-sign a new one: it has expired")]
    OldCaExpired,
    #[error("the old CA cannot cross-sign a new one: its key is gone")]
    OldCaKeyMissing,
    #[error("the CA's path length is 0, which allows no CA below it")]
    PathLengthZero,
    #[error("etcd admits any client certificate under the cluster's CA, so this one would open it, past RBAC")]
    WouldOpenEtcd,
    #[error("that would write a private key, {field}, into an apimodel whose keys are in Key Vault")]
    KeyAmongReferences { field: String },
}

impl Error {
    /// An error of the kind [`Cause::Invalid`].
    pub fn new(message: impl Into<String>) -> Self {
        Cause::Invalid(message.into()).into()
    }

    /// Adds the way out.
    #[must_use]
    pub fn hint(self, remedy: impl Into<Remedy>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// Names the file or field that the error is about.
    #[must_use]
    pub fn within(self, location: impl fmt::Display) -> Self {
        Self { context: format!("{location}: {}", self.context).into(), ..self }
    }

    pub(crate) fn crypto(cause: impl fmt::Display) -> Self {
        Cause::Cryptography(cause.to_string()).into()
    }

    pub(crate) fn past_limit(limit: usize, unit: &'static str) -> Self {
        Cause::PastLimit { limit: limit as u64, unit }.into()
    }
}

impl Cause {
    pub(crate) fn hint(self, remedy: impl Into<Remedy>) -> Error {
        Error::from(self).hint(remedy)
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { cause, remedy: None, context: Box::default() }
    }
}
