//! Deciding, role by role, whether to keep, issue or renew, and then doing it. `init`, `renew` and `rotate-ca` differ only
//! in the steps that they choose.

mod fill;
mod gather;
mod notes;
mod renew;
mod rotate;
mod work;

use std::fmt;

use jiff::Timestamp;

pub use gather::{Gathering, Source, take_over_files};
pub use renew::Renewal;
pub use rotate::{Rotation, STAGES};

use crate::Period;
use crate::check::{self, Checker, Finding, Severity, Stop};
use crate::definition::{Definition, Needs};
use crate::profile::{Place, Role};
use crate::x509::KeyType;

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
}

impl Settings {
    /// The defaults, at a moment.
    pub fn at(now: Timestamp) -> Self {
        Self { now, key_type: None, validity: None, ca_validity: None }
    }
}

/// What happens to a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing.
    Keep,
    /// It gets its first key and certificate.
    Issue,
    /// It gets a new certificate for the key that it has.
    Renew,
    /// The same, where its old certificate was for another key. Nodes may have that one, so they need the key too.
    Refit,
    /// It becomes the pair that the user supplied.
    Adopt,
    /// It gets a new key and a new certificate.
    Replace,
    /// It leaves the profile, as its master is gone.
    Drop,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Keep => "keep",
            Self::Issue => "issue",
            Self::Renew | Self::Refit => "renew",
            Self::Adopt => "use given",
            Self::Replace => "new key",
            Self::Drop => "drop",
        })
    }
}

/// One line of a plan.
#[derive(Clone, Debug)]
pub struct Step {
    /// The role.
    pub role: Role,
    /// What happens to it.
    pub action: Action,
    /// Why, in a few words.
    pub reason: String,
}

impl Step {
    fn new(role: Role, action: Action, reason: &str) -> Self {
        Self { role, action, reason: reason.to_owned() }
    }

    /// The files that change.
    pub fn changed(&self) -> Vec<Place> {
        match self.action {
            Action::Keep | Action::Drop => Vec::new(),
            Action::Renew => vec![self.role.certificate()],
            Action::Issue | Action::Replace | Action::Refit | Action::Adopt => self.role.places().to_vec(),
        }
    }
}

/// What is to be done to a cluster's profile.
#[derive(Clone, Debug)]
pub struct Plan {
    steps: Vec<Step>,
    /// Those that only the command which chose the steps can know.
    notes: Vec<String>,
    definition: Definition,
    settings: Settings,
    tolerance: Tolerance,
}

/// The faults that may remain in a result, as warnings.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Tolerance {
    None,
    /// Those of the leaves that the user did not pick.
    Untouched,
    /// Any, since nothing is issued.
    Everything,
}

/// A plan that has been carried out, and whose result has been checked.
#[derive(Debug)]
pub struct Done {
    /// The cluster with its new profile.
    pub definition: Definition,
    /// What is still worth knowing about it.
    pub warnings: Vec<Finding>,
}

impl Plan {
    /// One step for each role, the CA's first.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    fn ca_step(&self) -> &Step {
        &self.steps[0]
    }

    fn leaf_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.role != Role::Ca)
    }

    /// Whether any role changes.
    pub fn changes_anything(&self) -> bool {
        self.steps.iter().any(|step| step.action != Action::Keep)
    }

    /// Carries the plan out with quick keys and drops the result, to learn whether it would pass its check.
    pub fn rehearse(&self) -> Result<Vec<Finding>, Stop> {
        Ok(self.with_quick_keys().carry_out(&|_, _| {})?.warnings)
    }

    fn with_quick_keys(&self) -> Self {
        Self { settings: Settings { key_type: Some(KeyType::P256), ..self.settings }, ..self.clone() }
    }

    /// Checks a result. An excused finding becomes a warning.
    fn checked(&self, definition: Definition, is_excused: impl Fn(&Finding) -> bool) -> Result<Done, Stop> {
        let mut findings = Checker::plain(self.settings.now).needed(&definition, &Needs::profile());
        findings
            .iter_mut()
            .filter(|finding| is_excused(finding))
            .for_each(|finding| finding.severity = Severity::Warning);
        let mut warnings = Stop::unless_sound(findings)?;
        let settings = [check::layout_findings(&definition.model, true), check::secret_findings(&definition)].concat();
        warnings.extend(settings.into_iter().map(|finding| finding.severity(Severity::Warning)));
        Ok(Done { definition, warnings })
    }
}
