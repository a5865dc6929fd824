//! Deciding, role by role, whether to keep, issue or renew, and then doing it. `init`, `renew` and `rotate-ca` differ only
//! in the steps that they choose.

mod gather;
mod renew;
mod rotate;
mod work;

use std::fmt;

use jiff::Timestamp;

pub use gather::{Gathering, Source};
pub use renew::Renewal;
pub use rotate::{Rotation, STAGES};

use crate::Period;
use crate::check::{self, Checker, Code, Finding, Severity, Stop};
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
            Self::Renew => "renew",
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
            Action::Issue | Action::Replace => self.role.places().to_vec(),
        }
    }
}

/// What is to be done to a cluster's profile.
#[derive(Clone, Debug)]
pub struct Plan {
    /// One step for each role.
    pub steps: Vec<Step>,
    /// What the user should know.
    pub notes: Vec<String>,
    definition: Definition,
    settings: Settings,
    /// Whether faults may remain in the roles that are kept, as when the user picks roles.
    is_partial: bool,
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
    /// Issues whatever the profile lacks. Whatever it has must be sound.
    pub fn fill(definition: Definition, settings: Settings) -> Result<Self, Stop> {
        let masters = definition.cluster.master_count();
        let is_ours_to_fill = |finding: &Finding| match (finding.code, finding.place) {
            (Code::ProfileAbsent, _) => true,
            (Code::ProfileIncomplete, Some(place)) => place.role != Role::Ca || !definition.has_leaves(),
            (Code::PeerCount, Some(place)) => place.role < Role::EtcdPeer(masters),
            _ => false,
        };
        let mut findings = Checker::plain(settings.now).needed(&definition, &Needs::profile());
        findings.retain(|finding| !is_ours_to_fill(finding));
        let store_again = "store base64 of the PEM on one line instead, or get the value with `pki fetch REFERENCE -o FILE` and give that to --ca-cert";
        findings.extend(check::undeliverable(&definition).into_iter().map(|finding| finding.next(store_again)));
        Stop::unless_sound(findings)?;
        let step = |role| match definition.profile.certificate(role) {
            Some(_) => Step::new(role, Action::Keep, "exists"),
            None => Step::new(role, Action::Issue, "missing"),
        };
        let steps: Vec<Step> = definition.roles().map(step).collect();
        let mut notes = Vec::new();
        if definition.profile.certificate(Role::Client).is_some() && definition.profile.key(Role::ApiServer).is_none() {
            notes.push(renew::NEW_TOKEN_KEY.to_owned());
        }
        Ok(Self { steps, notes, definition, settings, is_partial: false })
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
