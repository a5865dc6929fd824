//! Findings about secrets in a vault.

use super::{Code, Finding, Severity, wording};
use crate::Error;
use crate::apimodel::Value;
use crate::azure::{Cause, Failure, Pending};
use crate::definition::{Definition, Needs};
use crate::formats::reference::SecretId;
use crate::profile::Content;

/// The references among `needs` that were not read. Those with a cause in common, such as no sign-in, share a finding.
pub(super) fn unread(definition: &Definition, needs: &Needs) -> Vec<Finding> {
    let in_profile = definition.profile.slots().filter(|(place, _)| needs.places.contains(place));
    let in_profile = in_profile.filter_map(|(place, slot)| {
        if let Content::Pending(pending) = &slot.content { Some((place.field(), pending)) } else { None }
    });
    let others = definition.others.iter().filter(|other| needs.has_other(other));
    let others = others.filter_map(|other| {
        if let Value::Pending(pending) = &other.value { Some((other.field.clone(), pending)) } else { None }
    });
    let untried = Failure::from(Error::new("the vault was not asked"));
    let failed = |(field, pending): (String, &Pending)| {
        (Some(field), pending.secret.clone(), pending.failure.clone().unwrap_or_else(|| untried.clone()))
    };
    vault_findings(in_profile.chain(others).map(failed).collect(), "read")
}

/// Words the failures to read or write secrets, each given with its field.
pub fn vault_findings(failures: Vec<(Option<String>, SecretId, Failure)>, verb: &str) -> Vec<Finding> {
    let mut groups: Vec<(Failure, Vec<_>)> = Vec::new();
    for (field, secret, failure) in failures {
        match groups.iter_mut().find(|(known, _)| failure.cause == Cause::NoAccess && known.error == failure.error) {
            Some((_, members)) => members.push((field, secret)),
            None => groups.push((failure, vec![(field, secret)])),
        }
    }
    let mut findings = Vec::new();
    for (failure, members) in groups {
        let code = match failure.cause {
            Cause::Missing => Code::SecretMissing,
            Cause::Disabled => Code::SecretDisabled,
            Cause::OutsideDates => Code::SecretExpired,
            Cause::Denied => Code::SecretDenied,
            Cause::Firewall => Code::VaultFirewall,
            Cause::NoAccess => Code::VaultNotChecked,
        };
        findings.push(match members.as_slice() {
            [(field, secret)] => Finding {
                field: field.clone(),
                ..Finding::from_error(code, format!("could not {verb} {secret}"), &failure.error)
            },
            all => {
                let mut vaults: Vec<&str> = all.iter().map(|(_, secret)| secret.vault.as_str()).collect();
                vaults.sort_unstable();
                vaults.dedup();
                let fields: Vec<&str> =
                    all.iter().map(|(field, secret)| field.as_deref().unwrap_or(&secret.name)).collect();
                let message =
                    format!("could not {verb} {} secrets in {}: {}", all.len(), vaults.join(", "), fields.join(", "));
                Finding::from_error(code, message, &failure.error)
            }
        });
        findings.extend(diagnosis(&failure));
    }
    findings
}

/// Why a server was not trusted. It explains a failure to check, so it weighs no more than that.
pub(super) fn diagnosis(failure: &Failure) -> Vec<Finding> {
    let Some((host, verdict)) = failure.chain.as_deref() else { return Vec::new() };
    let faults = verdict.faults.iter().map(|(depth, fault)| wording::fault(&verdict.path, *depth, fault));
    let about_host = |finding: Finding| Finding {
        message: format!("{host}: {}", finding.message),
        next: for_cloud(&finding),
        ..finding.severity(Severity::Unchecked)
    };
    faults.chain(wording::wrong_name(&verdict.path[0], host)).map(about_host).collect()
}

/// The next step for a finding about a cloud's endpoint, which nodes must come to trust too.
pub(super) fn for_cloud(finding: &Finding) -> String {
    match finding.code {
        Code::MissingIntermediate | Code::WrongRoot => {
            "if that is the cloud's root, pass it with --cloud-root; if it is an intermediate, the server must send it"
                .to_owned()
        }
        _ => finding.next.clone(),
    }
}

/// The values that are sound but that ARM, which passes them on unchanged, would deliver broken.
pub(crate) fn undeliverable(definition: &Definition) -> Vec<Finding> {
    let finding = |(place, slot): (_, &crate::profile::Slot)| {
        let form = definition.profile.material(place)?.undeliverable?;
        let message =
            format!("{} is stored in a form that would reach the nodes broken", slot.reference.as_ref()?.secret);
        Some(Finding::new(Code::SecretEncoding, message, form).at(place))
    };
    definition.profile.slots().filter_map(finding).collect()
}
