//! Findings about secrets in a vault.

use jiff::Timestamp;

use super::chain::{fault_finding, wrong_name};
use super::endpoint::for_cloud;
use super::{Checker, Code, Finding, Problem, Severity};
use crate::Remedy;
use crate::azure::{Failure, VaultFault};
use crate::definition::{Profile, Scope, Value};
use crate::formats::reference::SecretId;

/// A secret that could not be read or written, with the field that refers to it.
pub type VaultFailure = (Option<String>, SecretId, Failure);

/// The references within `scope` that were not read.
pub(crate) fn unread(profile: &Profile, scope: &Scope) -> Vec<VaultFailure> {
    let values = profile.values().filter(|value| scope.contains(value.part()));
    values.filter_map(|value| Some(value.pending()?.failure_at(value.part().to_string()))).collect()
}

/// The findings for those failures. Those with a cause in common, such as no sign-in, share one.
pub fn vault_findings(failures: Vec<VaultFailure>, verb: &'static str) -> Vec<Finding> {
    let mut groups: Vec<(Failure, Vec<_>)> = Vec::new();
    for (field, secret, failure) in failures {
        match groups.iter_mut().find(|(known, _)| failure.cause == VaultFault::NoAccess && known.error == failure.error)
        {
            Some((_, members)) => members.push((field, secret)),
            None => groups.push((failure, vec![(field, secret)])),
        }
    }
    let mut findings = Vec::new();
    for (failure, secrets) in groups {
        let field = if let [(field, _)] = &secrets[..] { field.clone() } else { None };
        let problem = Problem::Vault { verb, secrets, fault: failure.cause, error: failure.error.clone() };
        findings.push(Finding { field, ..problem.into() });
        findings.extend(diagnosis(&failure));
    }
    findings
}

impl Checker {
    /// A vault's own expiry date ends a secret's use, however long its certificate lasts.
    pub(crate) fn secret_expiring(&self, secret: SecretId, end: Timestamp) -> Option<Finding> {
        let finding = Finding::from(Problem::SecretExpiring { secret, end }).remedy(Remedy::ExtendSecrets);
        (self.at <= end && end < self.horizon).then(|| finding.severity(self.severity_of_expiring()))
    }
}

impl From<VaultFault> for Code {
    fn from(fault: VaultFault) -> Self {
        match fault {
            VaultFault::Missing => Self::SecretMissing,
            VaultFault::Disabled => Self::SecretDisabled,
            VaultFault::OutsideDates => Self::SecretExpired,
            VaultFault::Denied => Self::SecretDenied,
            VaultFault::Firewall => Self::VaultFirewall,
            VaultFault::NoAccess => Self::VaultNotChecked,
        }
    }
}

/// Why a server was not trusted. It is reported as unchecked, like the failure that it explains.
fn diagnosis(failure: &Failure) -> Vec<Finding> {
    let Some((host, verdict)) = failure.chain.as_deref() else { return Vec::new() };
    let faults = verdict.faults.iter().map(|(depth, fault)| fault_finding(&verdict.path, *depth, fault));
    let on_host = |finding: Finding| {
        let problem = Problem::OnHost { host: host.clone(), problem: Box::new(finding.problem) };
        for_cloud(Finding { problem, severity: Severity::Unchecked, ..finding })
    };
    faults.chain(wrong_name(&verdict.path[0], host)).map(on_host).collect()
}

/// The values that are sound but that ARM, which passes them on unchanged, would deliver broken.
pub(crate) fn wrong_forms(profile: &Profile) -> Vec<Finding> {
    let finding = |value: &Value| {
        let problem = Problem::WrongForm { form: value.wrong_form?, secret: value.reference.as_ref()?.secret.clone() };
        Some(Finding::from(problem).at(value.part()))
    };
    profile.values().filter_map(finding).collect()
}
