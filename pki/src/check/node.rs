//! Checking a copy of a node's `/etc/kubernetes/certs`, as far as that can be done without its apimodel.

use super::{Checker, Code, Finding, Outcome, Severity, Summary, profile, without_repeats};
use crate::profile::{Part, Place, Profile, Role};

impl Checker {
    /// Checks each pair for its role. A role that is absent is no fault, since nodes differ in what they have.
    pub fn node(&self, files: &Profile) -> Outcome {
        let mut findings = profile::flaws(files);
        findings.extend(half_pairs(files));
        findings.extend(self.roles(files, files.roles(), None));
        findings.extend(self.profile_under_roots(files));
        if !self.criteria.names.is_empty() && files.certificate(Role::ApiServer).is_none() {
            let finding =
                Finding::new(Code::NothingToCheck, "--name applies to the API server's certificate", "none here");
            findings
                .push(finding.expected("apiserver.crt").next("give a master's files, or name one certificate's file"));
        }
        let summary = |role: Role| Some(Summary::new(Some(role.certificate().file_name()), files.certificate(role)?));
        Outcome {
            findings: without_repeats(findings).into_iter().map(in_file).collect(),
            certificates: files.roles().into_iter().filter_map(summary).collect(),
        }
    }
}

/// The findings that keep a node's certificates from being shown.
pub fn unshown_on_node(files: &Profile) -> Vec<Finding> {
    let flaws = profile::flaws(files)
        .into_iter()
        .filter(|finding| finding.place.is_some_and(|place| place.part == Part::Certificate));
    flaws.map(|finding| in_file(finding).severity(Severity::Unchecked)).collect()
}

fn in_file(finding: Finding) -> Finding {
    Finding { file: finding.place.map(Place::file_name), field: None, ..finding }
}

fn half_pairs(files: &Profile) -> Vec<Finding> {
    let half = |place: Place| {
        Finding::new(Code::HalfPair, format!("half of the {} pair is missing", place.role), "no such file").at(place)
    };
    if !files.slots().any(|(place, _)| place.part == Part::Key) {
        let finding =
            Finding::new(Code::HalfPair, "the copy has no keys, so they were not checked", "only certificates");
        return vec![finding.severity(Severity::Warning).next("check on the node itself, or copy the keys too")];
    }
    // Only a master has the CA's key.
    let is_needed = |place: &Place| *place != Role::Ca.key() || files.roles().contains(&Role::ApiServer);
    files
        .roles()
        .into_iter()
        .flat_map(Role::places)
        .filter(|place| files.slot(*place).is_empty())
        .filter(is_needed)
        .map(half)
        .collect()
}
