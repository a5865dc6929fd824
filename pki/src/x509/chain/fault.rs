//! The ways in which a chain fails.

use jiff::Timestamp;

use crate::x509::{Breach, Certificate, GoRefusal, Name, Purpose, UnusableCrl};

/// The best path that was found, and everything that is wrong with it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Verdict {
    /// The leaf first.
    pub(crate) path: Vec<Certificate>,
    /// Whether the path ends in a trusted root.
    pub(crate) anchored: bool,
    /// Each with the place in `path` of the certificate that has it.
    pub(crate) faults: Vec<(usize, Fault)>,
}

impl Verdict {
    /// How many faults keep the path from passing. A CA that no CRL covers does not.
    pub(super) fn failures(&self) -> usize {
        let is_warning = |fault: &&(usize, Fault)| matches!(fault, (1.., Fault::NoRevocationList));
        self.faults.iter().filter(|fault| !is_warning(fault)).count()
    }
}

/// What is wrong with one certificate of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Nothing at hand has the issuer's name.
    IssuerMissing,
    /// It is self-signed and not among the roots.
    UntrustedRoot,
    /// It has the name and key of this root without being it. Go takes such a link for a loop.
    ReissuedRoot(Certificate),
    /// It is a root whose trust settings, in a `TRUSTED CERTIFICATE`, rule out this use.
    Distrusted,
    /// This certificate has the issuer's name, but its key did not make the signature.
    IssuerKeyDiffers(Certificate),
    /// This certificate's subject reads like the issuer's name, but is not the same byte for byte.
    IssuerNameEncoding(Certificate),
    /// Its last day has passed.
    Expired,
    /// Its first day is still ahead.
    NotYetValid,
    /// Its extended key usage lacks this purpose.
    Usage(Purpose),
    /// It signed a certificate and may not, for this reason.
    NotCa(&'static str),
    /// More CAs stand below it than this limit of its own allows.
    PathLength(u32),
    /// Some of its alternative names break the constraints of a CA above it.
    NameConstraints {
        /// Those names.
        names: Vec<Name>,
        /// The CA that sets the constraints.
        ca: Certificate,
        /// How the names break them.
        breach: Breach,
    },
    /// The path demands a certificate policy and has none that holds throughout, or maps `anyPolicy`.
    Policy,
    /// It is signed with this hash, which Go refuses.
    BrokenHash(&'static str),
    /// Go refuses the certificate for having this.
    Refused(GoRefusal),
    /// Go gives up after 100 possible issuers, before it comes to a path.
    TooManyIssuers,
    /// A warning: the path is sound, but Go may give up before it comes to it, in some orders of the CAs.
    DependsOnOrder,
    /// Its issuer's CRL lists it, with this date.
    Revoked(Timestamp),
    /// There are CRLs in its issuer's name, but none can clear it.
    RevocationUnknown(UnusableCrl),
    /// No CRL names its issuer. For a CA this is a warning.
    NoRevocationList,
    /// Its key is of a kind that Go's TLS cannot use, and that is not judged here.
    UnsupportedKey,
}
