//! Checking a copy of a node's certificate folder, as far as that can be done without its cluster's definition.

use super::{Checker, Finding, Problem, Report, Summary, inventory, profile, without_repeats};
use crate::definition::{Definition, Entry, EntryPart, Holders, Profile};

impl Checker {
    /// Checks each pair for its role. An entry that is absent is no fault, since nodes differ in what they have.
    pub fn node(&self, copy: &Definition) -> Report {
        let files = &copy.profile;
        let mut findings = profile::flaws(files);
        findings.extend(half_pairs(files));
        findings.extend(self.entries(copy, files.entries().into_iter()));
        findings.extend(self.criteria_findings(files));
        if super::chain::api_server(files).is_none() {
            findings.extend(self.names_without_server());
        }
        Report::of_files(without_repeats(findings), files)
    }

    /// For a node that has no API server, to which the user's names would apply.
    pub(crate) fn names_without_server(&self) -> Option<Finding> {
        let problem = Problem::NothingToCheck { wanted: "API server's certificate", found: "none here".to_owned() };
        let finding = Finding::from(problem).remedy("give a master's files, or name one certificate's file");
        (!self.criteria.names.is_empty()).then_some(finding)
    }
}

/// As [`inventory`], for a profile that was read from files.
pub fn inventory_of_files(files: &Profile) -> Report {
    Report::of_files(inventory(files).findings, files)
}

impl Report {
    fn of_files(findings: Vec<Finding>, files: &Profile) -> Self {
        let summary =
            |entry: Entry| Some(Summary::new(Some(entry.certificate().file_name()), files.certificate(entry)?));
        Self {
            findings: findings.into_iter().map(Finding::in_own_file).collect(),
            certificates: files.entries().into_iter().filter_map(summary).collect(),
        }
    }
}

impl Finding {
    /// Points at the file of its certificate or key, and not at the field.
    #[must_use]
    pub fn in_own_file(self) -> Self {
        Self { file: self.part.map(EntryPart::file_name), field: None, ..self }
    }
}

fn half_pairs(files: &Profile) -> Vec<Finding> {
    if !files.values().any(|value| value.part().is_key()) {
        return vec![profile::no_keys()];
    }
    let is_master = super::chain::api_server(files).is_some();
    let is_needed = |part: &EntryPart| match part.distribution().holders {
        _ if !part.entry.is_ca() || !part.is_key() => true,
        holders => is_master && holders != Holders::NoNode,
    };
    let missing = files.entries().into_iter().flat_map(Entry::parts).filter(|part| files.get(*part).is_none());
    missing.filter(is_needed).map(profile::missing_file).collect()
}
