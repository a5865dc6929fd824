//! Checking a cluster or a chain against what its consumers need.

mod chain;
mod cloud;
mod code;
mod finding;
mod node;
mod profile;
mod roles;
mod settings;
mod vault;
mod wording;

use std::sync::OnceLock;

use jiff::Timestamp;

pub use chain::unreadable_entry;
pub use cloud::unreachable;
pub use code::Code;
pub(crate) use finding::without_repeats;
pub use finding::{Finding, Outcome, Severity, Stop, Summary};
pub use node::unshown_on_node;
pub use vault::vault_findings;

use crate::Period;
use crate::definition::{Definition, Needs};
use crate::profile::Role;
use crate::x509::{Certificate, Name, Pool, Purpose, RevocationList, Trust};

/// What to check for, beyond what a target itself demands.
#[derive(Debug, Default)]
pub struct Criteria {
    /// Trust these and no others.
    pub roots: Option<Vec<Certificate>>,
    /// Possible issuers for every target.
    pub intermediates: Vec<Certificate>,
    /// CRLs to consult.
    pub revocation_lists: Vec<RevocationList>,
    /// Names that each leaf must have.
    pub names: Vec<Name>,
    /// What each leaf must be good for.
    pub purpose: Option<Purpose>,
    /// Fail what expires this soon. Without it, 30 days earn a warning.
    pub expires_within: Option<Period>,
    /// Gives the system's roots, for targets that have none of their own.
    pub system_roots: Option<fn() -> Vec<Certificate>>,
}

/// Checks any number of targets at one moment, on any number of threads.
#[derive(Debug)]
pub struct Checker {
    at: Timestamp,
    /// What expires before this is reported.
    horizon: Timestamp,
    criteria: Criteria,
    roots: Option<Trust>,
    system: OnceLock<Trust>,
    intermediates: Pool,
}

impl Checker {
    /// A checker for the moment `at`.
    pub fn new(at: Timestamp, criteria: Criteria) -> Self {
        Self {
            at,
            horizon: criteria.expires_within.unwrap_or(Period::days(30)).after(at),
            roots: criteria.roots.as_deref().map(Trust::new),
            system: OnceLock::new(),
            intermediates: Pool::new(&criteria.intermediates),
            criteria,
        }
    }

    pub(crate) fn plain(at: Timestamp) -> Self {
        Self::new(at, Criteria::default())
    }

    /// Checks a cluster's profile and other secrets. A reference that has not been read is reported as not checked.
    pub fn cluster(&self, definition: &Definition) -> Outcome {
        let mut findings = self.needed(definition, &Needs::everything());
        findings.extend(vault::undeliverable(definition));
        findings.extend(settings::layout(&definition.model, definition.has_leaves()));
        findings.extend(settings::secrets(definition));
        findings.extend(self.cloud_roots(&definition.model));
        findings.extend(self.profile_under_roots(&definition.profile));
        Outcome { findings, certificates: Self::summaries(definition) }
    }

    /// The certificates of a cluster, without any check.
    pub fn summaries(definition: &Definition) -> Vec<Summary> {
        let summary =
            |role: Role| Some(Summary::new(Some(role.certificate().field()), definition.profile.certificate(role)?));
        definition.profile.roles().into_iter().filter_map(summary).collect()
    }

    /// The findings about the part of a definition that `needs` names, and about its references that could not be read.
    pub(crate) fn needed(&self, definition: &Definition, needs: &Needs) -> Vec<Finding> {
        let mut findings = profile::shape(definition);
        let roles = definition.roles().filter(|role| needs.places.iter().any(|place| place.role == *role));
        findings.extend(self.roles(&definition.profile, roles.collect(), Some(&definition.cluster)));
        findings.retain(|finding| finding.place.is_none_or(|place| needs.places.contains(&place)));
        findings.extend(vault::unread(definition, needs));
        without_repeats(findings)
    }

    fn system(&self) -> &Trust {
        self.system.get_or_init(|| Trust::new(&self.criteria.system_roots.map(|load| load()).unwrap_or_default()))
    }
}

/// The findings that keep a cluster's certificates from being shown.
pub fn unshown(definition: &Definition) -> Vec<Finding> {
    let needs = Needs::certificates();
    let mut findings = profile::flaws(&definition.profile);
    findings.retain(|finding| finding.place.is_some_and(|place| needs.places.contains(&place)));
    findings.extend(vault::unread(definition, &needs));
    findings.into_iter().map(|finding| finding.severity(Severity::Unchecked)).collect()
}

pub(crate) use settings::{layout as layout_findings, secrets as secret_findings};
pub(crate) use vault::undeliverable;
