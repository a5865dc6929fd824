//! Checking a cluster or a chain against what its consumers need.

mod chain;
mod code;
mod endpoint;
mod entries;
mod finding;
mod node;
mod problem;
mod profile;
mod remedies;
mod unread;
mod vault;
mod wording;

use std::sync::OnceLock;

use jiff::Timestamp;

pub use code::Code;
pub(crate) use finding::without_repeats;
pub use finding::{Finding, Refusal, Report, Severity, Summary, refuse_faults};
pub use node::inventory_of_files;
pub use problem::Problem;
pub use unread::unread_parts;
pub use vault::{VaultFailure, vault_findings};
pub(crate) use vault::{unread, wrong_forms};

use crate::Period;
use crate::definition::{Definition, Entry, Profile, Scope};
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

    pub(crate) fn at(&self) -> Timestamp {
        self.at
    }

    pub(crate) fn plain(at: Timestamp) -> Self {
        Self::new(at, Criteria::default())
    }

    /// Checks all that a cluster's profile holds. A reference that has not been read is for the caller to report.
    pub(crate) fn profile(&self, definition: &Definition) -> Report {
        let mut findings = self.content_findings(definition, &Scope::All);
        findings.extend(wrong_forms(&definition.profile));
        findings.extend(self.criteria_findings(&definition.profile));
        Report { findings, certificates: summaries(&definition.profile) }
    }

    /// The findings about a profile, and about its references that could not be read.
    pub(crate) fn findings(&self, definition: &Definition) -> Vec<Finding> {
        [
            self.content_findings(definition, &Scope::All),
            vault_findings(unread(&definition.profile, &Scope::All), "read"),
        ]
        .concat()
    }

    /// The findings about what one part of a profile holds.
    pub(crate) fn content_findings(&self, definition: &Definition, scope: &Scope) -> Vec<Finding> {
        let mut findings = profile::shape(definition);
        let entries = definition.entries().filter(|entry| entry.parts().into_iter().any(|part| scope.contains(part)));
        findings.extend(self.entries(definition, entries));
        findings.retain(|finding| finding.part.is_none_or(|part| scope.contains(part)));
        without_repeats(findings)
    }

    fn system(&self) -> &Trust {
        self.system.get_or_init(|| Trust::new(&self.criteria.system_roots.map(|load| load()).unwrap_or_default()))
    }
}

/// A profile's certificates without any check, and the findings about those that cannot be shown.
pub fn inventory(profile: &Profile) -> Report {
    let mut findings = profile::flaws(profile);
    findings.retain(|finding| finding.part.is_some_and(|part| !part.is_key()));
    findings.extend(vault_findings(unread(profile, &Scope::Certificates), "read"));
    let findings = findings.into_iter().map(|finding| finding.severity(Severity::Unchecked)).collect();
    Report { findings, certificates: summaries(profile) }
}

fn summaries(profile: &Profile) -> Vec<Summary> {
    let summary = |entry: Entry| Some(Summary::new(Some(entry.certificate().to_string()), profile.certificate(entry)?));
    profile.entries().into_iter().filter_map(summary).collect()
}
