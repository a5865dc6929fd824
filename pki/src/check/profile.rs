//! Checking that every entry of a profile is there, and holds something usable.

use super::{Finding, Problem, wording};
use crate::definition::{Definition, Entry, EntryPart, Flaw, Profile, State, Value};
use crate::{Input, Remedy};

pub(super) fn shape(definition: &Definition) -> Vec<Finding> {
    let (profile, masters) = (&definition.profile, definition.master_count());
    if definition.table.is_loose {
        return [flaws(profile), half_pairs(profile)].concat();
    } else if profile.entries().is_empty() {
        return vec![Finding { field: (definition.table.enclosing_field)(None), ..Problem::NoProfile.into() }];
    }
    let mut findings = flaws(profile);
    // A short list is one finding, not one for each entry that it lacks.
    let is_past_lists = |entry: &Entry| {
        let is_past = |index| entry.parts().iter().all(|part| (1..=index).contains(&profile.masters_listed(*part)));
        entry.master().is_some_and(is_past)
    };
    findings.extend(definition.entries().filter(|entry| !is_past_lists(entry)).filter_map(|entry| gap(profile, entry)));
    for part in definition.entries().filter(|entry| entry.master() == Some(0)).flat_map(Entry::parts) {
        let listed = profile.masters_listed(part);
        if ![0, masters].contains(&listed) {
            let entry = part.entry.on_master(listed.min(masters));
            let finding = Finding::from(Problem::WrongPeerCount { entry, listed, masters });
            let field = (definition.table.enclosing_field)(Some(part));
            findings.push(Finding { field, ..finding.at(EntryPart { entry, ..part }) });
        }
    }
    findings
}

fn gap(profile: &Profile, entry: Entry) -> Option<Finding> {
    let [certificate, key] = entry.parts();
    let (problem, missing, remedy) = match (profile.get(certificate), profile.get(key)) {
        (Some(_), Some(_)) => return None,
        (None, None) => (Problem::PairMissing { entry }, certificate, Remedy::Renew),
        (None, Some(_)) => (Problem::HalfMissing { entry, present: key }, certificate, Remedy::Renew),
        (Some(_), None) => {
            (Problem::HalfMissing { entry, present: certificate }, key, Remedy::RenewWithNewKey(entry.to_string()))
        }
    };
    let start_over = "remove all the certificates and their old files to start a new cluster";
    let otherwise = if entry.is_ca() { Remedy::from(Input::Ca).or(start_over) } else { remedy };
    Some(Finding::from(problem).remedy(Remedy::RecoverFromNodes.or(otherwise)).at(missing))
}

/// Among loose files, a CA may lack its key: it is then kept elsewhere.
fn half_pairs(files: &Profile) -> Vec<Finding> {
    let has_keys = files.values().any(|value| value.part().is_key());
    if !has_keys && files.entries().iter().any(|entry| !entry.is_ca()) {
        return vec![no_keys()];
    }
    let is_needed = |part: &EntryPart| !(part.entry.is_ca() && part.is_key());
    let missing = files.entries().into_iter().flat_map(Entry::parts).filter(|part| files.get(*part).is_none());
    missing.filter(is_needed).map(missing_file).collect()
}

pub(super) fn no_keys() -> Finding {
    Finding::from(Problem::NoKeysInCopy).into_warning().remedy("check on the node itself, or copy the keys too")
}

pub(super) fn missing_file(part: EntryPart) -> Finding {
    Finding::from(Problem::FileMissing { entry: part.entry }).at(part)
}

pub(super) fn flaws(profile: &Profile) -> Vec<Finding> {
    let flaw = |value: &Value| {
        let State::Flawed(flaw) = value.state() else { return None };
        let secret = value.reference.as_ref().map(|reference| reference.secret.clone());
        let problem = match flaw.clone() {
            Flaw::Placeholder => Problem::Placeholder { secret },
            Flaw::Base64 => Problem::Base64,
            Flaw::NearMiss(error) => Problem::NearMiss { error },
            Flaw::Unreadable(error) => Problem::Unusable { holder: wording::holder(&secret), error },
        };
        Some(Finding::from(problem).at(value.part()))
    };
    profile.values().filter_map(flaw).collect()
}
