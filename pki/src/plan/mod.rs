//! Deciding, entry by entry, whether to keep, issue or renew, and then doing it. Filling, renewing and rotating a
//! profile differ only in the steps that they choose.

mod fill;
pub mod issue;
mod notes;
mod parent;
mod reissue;
mod renew;
mod renew_ca;
mod rotate;
mod signer;
#[cfg(test)]
mod tests;
mod work;

use jiff::Timestamp;

pub use notes::Note;
pub use renew::Renewal;
pub use rotate::{AT_ONCE, NewCa, Replacement, Rotation, STAGES};

use crate::Period;
use crate::check::{Checker, Code, Finding, Refusal, refuse_faults};
use crate::definition::{Definition, Entry, EntryPart, Profile};
use crate::x509::{Certificate, Issuer, KeyType, Name};

/// How new certificates and keys are made.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// When they start.
    pub now: Timestamp,
    /// By default, like the key that is replaced, or like the other leaves', or RSA-4096.
    pub key_type: Option<KeyType>,
    /// For leaves. By default, as long as the certificate that is replaced, or 30 years.
    pub validity: Option<Period>,
    /// The same for a CA.
    pub ca_validity: Option<Period>,
    /// Accepts, as a new CA, one that is known to sign for others too.
    pub accepts_shared_ca: bool,
}

impl Settings {
    /// The defaults, at a moment.
    pub fn at(now: Timestamp) -> Self {
        Self { now, key_type: None, validity: None, ca_validity: None, accepts_shared_ca: false }
    }
}

/// What happens to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing.
    Keep,
    /// It gets its first key and certificate.
    Issue,
    /// It gets a new certificate for the key that it has.
    Renew,
    /// The same, where its old certificate was for another key. Nodes may have that one, so they need the key too.
    RenewForOtherKey,
    /// It gets the certificate that the user supplied, and as a new CA the key too.
    UseGiven,
    /// It gets a new key and a new certificate.
    ReplaceKey,
    /// It leaves the profile, as its master is gone.
    Drop,
}

/// Why it happens.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Reason {
    NotDue,
    Exists,
    Missing,
    Recovered,
    Requested,
    Findings(Vec<Code>),
    NoSuchMaster,
    NewCa,
}

/// One line of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Step {
    pub entry: Entry,
    pub action: Action,
    pub reason: Reason,
}

impl Step {
    /// The files that change.
    pub fn changed(&self) -> Vec<EntryPart> {
        match self.action {
            Action::Keep | Action::Drop => Vec::new(),
            Action::Renew => vec![self.entry.certificate()],
            Action::UseGiven if self.reason != Reason::NewCa => vec![self.entry.certificate()],
            _ => self.entry.parts().to_vec(),
        }
    }

    fn makes_key(&self) -> bool {
        matches!(self.action, Action::Issue | Action::ReplaceKey)
    }

    pub(crate) fn signs(&self) -> bool {
        !matches!(self.action, Action::Keep | Action::Drop | Action::UseGiven)
    }
}

/// What is to be done to a cluster's profile.
#[derive(Clone, Debug)]
pub struct Plan {
    steps: Vec<Step>,
    /// Those that do not follow from the steps.
    notes: Vec<Note>,
    definition: Definition,
    settings: Settings,
    /// The entries whose faults may remain in the result, as warnings.
    excused: Vec<Entry>,
    /// Signs the CAs, which otherwise sign themselves.
    parent: Option<Issuer>,
    /// What came with a CA that the user gave, and may hold the CAs above it.
    given: Vec<Certificate>,
    /// The leaves that their CA's old end had cut short, and that now run to its new one.
    extended: Vec<Entry>,
    /// Left out of renewed certificates.
    removed_names: Vec<Name>,
}

/// A plan that has been carried out, and whose result has been checked.
#[derive(Debug)]
pub struct Completed {
    /// The cluster with its new profile.
    pub definition: Definition,
    /// What is still worth knowing about it.
    pub warnings: Vec<Finding>,
}

impl Plan {
    fn new(definition: Definition, steps: Vec<Step>, settings: Settings) -> Self {
        Self {
            steps,
            definition,
            settings,
            notes: Vec::new(),
            excused: Vec::new(),
            parent: None,
            given: Vec::new(),
            extended: Vec::new(),
            removed_names: Vec::new(),
        }
    }

    /// One step for each entry, in the table's order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Whether any entry changes.
    pub fn changes_anything(&self) -> bool {
        self.steps.iter().any(|step| step.action != Action::Keep)
    }

    /// A key of the result that `stored` lacks: a new one, or one that was found elsewhere.
    pub(crate) fn key_added_to(&self, stored: &Profile) -> Option<EntryPart> {
        let was_found = |key| stored.get(key).is_none() && self.definition.profile.get(key).is_some();
        self.steps.iter().find(|step| step.makes_key() || was_found(step.entry.key())).map(|step| step.entry.key())
    }

    /// The same plan with keys that are quick to make, for a dry run that checks the result and drops it.
    #[must_use]
    pub fn rehearsal(&self) -> Self {
        Self { settings: Settings { key_type: Some(KeyType::P256), ..self.settings }, ..self.clone() }
    }

    /// Checks a result. An excused finding becomes a warning.
    fn checked(&self, definition: Definition, is_excused: impl Fn(&Finding) -> bool) -> Result<Completed, Refusal> {
        let findings = Checker::plain(self.settings.now).findings(&definition).into_iter();
        let findings = findings.map(|finding| if is_excused(&finding) { finding.into_warning() } else { finding });
        Ok(Completed { warnings: refuse_faults(findings)?, definition })
    }
}
