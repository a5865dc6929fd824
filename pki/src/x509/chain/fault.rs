//! The ways in which a chain fails.

use jiff::Timestamp;

use crate::x509::{Certificate, Purpose};

/// The best path that was found, and everything that is wrong with it.
#[derive(Debug)]
pub(crate) struct Verdict {
    /// The leaf first.
    pub(crate) path: Vec<Certificate>,
    /// Whether the path ends in a trusted root.
    pub(crate) anchored: bool,
    /// Each with the place in `path` of the certificate that has it.
    pub(crate) faults: Vec<(usize, Fault)>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    /// Nothing at hand has the issuer's name.
    IssuerMissing,
    /// It is self-signed and not among the roots.
    UntrustedRoot,
    /// A certificate with the issuer's name is there, but its key did not make the signature.
    IssuerKeyDiffers(Certificate),
    /// This certificate made the signature, but its subject is not byte for byte the issuer's name.
    IssuerNameEncoding(Certificate),
    Expired,
    NotYetValid,
    Usage(Purpose),
    NotCa(&'static str),
    PathLength(u32),
    NameConstraints,
    Policy,
    BrokenHash(&'static str),
    /// Go refuses the certificate for having this.
    Refused(String),
    Revoked(Timestamp),
    RevocationUnknown(String),
    NoRevocationList,
    /// Go's verdict cannot be told because of this feature or limit.
    Undecided(String),
}
