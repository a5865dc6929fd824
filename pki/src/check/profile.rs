//! Checking that every place of a profile is filled with something usable.

use super::{Code, Finding};
use crate::definition::Definition;
use crate::formats::reference::Reference;
use crate::profile::{Content, Flaw, Part, Place, Profile, Role};

pub(super) fn shape(definition: &Definition) -> Vec<Finding> {
    let profile = &definition.profile;
    if profile.roles().is_empty() {
        let message = "the apimodel has no certificates, so aks-engine would generate its own";
        return vec![Finding::new(Code::ProfileAbsent, message, "none").in_field("certificateProfile")];
    }
    let mut findings = flaws(profile);
    let masters = definition.cluster.master_count();
    let peers = [Part::Certificate, Part::Key].map(|part| (part, profile.peer_count(part)));
    for role in definition.roles() {
        // A short list is one finding, not one for each entry that it lacks.
        let is_past_lists =
            role.peer_index().is_some_and(|index| peers.iter().all(|(_, count)| (1..=index).contains(count)));
        findings.extend(gap(profile, role).filter(|_| !is_past_lists));
    }
    for (part, count) in peers.into_iter().filter(|(_, count)| ![0, masters].contains(count)) {
        let place = Place { role: Role::EtcdPeer(count.min(masters)), part };
        let message = format!("the list does not match masterProfile.count, so {}", overwritten(place.role));
        let finding =
            Finding::new(Code::PeerCount, message, format!("{count} entries")).expected(format!("{masters} entries"));
        findings.push(finding.at(place).in_field(place.key_name()));
    }
    findings
}

fn gap(profile: &Profile, role: Role) -> Option<Finding> {
    let [certificate, key] = role.places();
    let overwritten = overwritten(role);
    let half = |missing: Place, present: Place, remedy: &str| {
        Finding::new(
            Code::HalfPair,
            format!("half of the {role} pair is missing, so {overwritten}"),
            format!("only {}", present.field()),
        )
        .next(format!("restore it (`pki init --from` reads copies from the nodes), or {remedy}"))
        .at(missing)
    };
    let start_over = "remove certificateProfile and the old files to start a new cluster";
    Some(match (profile.slot(certificate).is_empty(), profile.slot(key).is_empty()) {
        (false, false) => return None,
        (true, true) => {
            let finding = Finding::new(
                Code::ProfileIncomplete,
                format!("the {role} pair is missing, so {overwritten}"),
                "neither",
            )
            .at(certificate);
            if role == Role::Ca {
                finding.next(format!("give the CA that signed the others with --ca-cert and --ca-key, or {start_over}"))
            } else {
                finding
            }
        }
        (true, false) if role == Role::Ca => half(certificate, key, start_over),
        (false, true) if role == Role::Ca => half(key, certificate, start_over),
        (true, false) => half(certificate, key, "run `pki renew` to issue a certificate for this key"),
        (false, true) => half(key, certificate, &format!("run `pki renew --new-key --only {role}`")),
    })
}

/// What aks-engine does when a role is not whole.
fn overwritten(role: Role) -> &'static str {
    match role {
        Role::Ca => "aks-engine would replace the whole profile, the CA included",
        Role::ApiServer | Role::Client | Role::KubeConfig => "aks-engine would make that pair anew",
        _ => "aks-engine would replace every etcd pair",
    }
}

pub(super) fn flaws(profile: &Profile) -> Vec<Finding> {
    let flaw = |(place, slot): (Place, &crate::profile::Slot)| {
        let Content::Flawed(flaw) = &slot.content else { return None };
        let holder =
            slot.reference.as_ref().map_or_else(|| "the value".to_owned(), |reference| reference.secret.to_string());
        let finding = match flaw {
            Flaw::Placeholder => {
                Finding::new(Code::Placeholder, format!("{holder} holds a placeholder"), "a placeholder")
            }
            Flaw::Base64 => {
                Finding::new(Code::Base64, "the field holds base64, which aks-engine would encode again", "base64")
            }
            Flaw::NearMiss(error) => near_miss(error).expected(Reference::shape()),
            Flaw::Unreadable(error) => {
                Finding::from_error(Code::InvalidValue, format!("{holder} cannot be used"), error)
            }
        };
        Some(finding.at(place))
    };
    profile.slots().filter_map(flaw).collect()
}

pub(super) fn near_miss(error: &crate::Error) -> Finding {
    Finding::from_error(
        Code::NearMiss,
        "the field is not quite a Key Vault reference, so no secret would be read for it",
        error,
    )
}
