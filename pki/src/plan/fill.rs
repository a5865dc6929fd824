//! Choosing what to issue for a profile that is new or incomplete.

use super::parent::refuse_shared;
use super::{Action, Note, Plan, Reason, Settings, Step};
use crate::Remedy;
use crate::check::{self, Checker, Code, Finding, Problem, Refusal, refuse_faults};
use crate::definition::Definition;

impl Plan {
    /// Issues whatever the profile lacks. Whatever it has must be sound.
    pub fn fill(definition: Definition, settings: Settings) -> Result<Self, Refusal> {
        refuse_faults(obstacles(&definition, settings))?;
        // A cluster that already runs on such a CA keeps working.
        if !definition.profile.has_leaves() {
            definition.profile.certificates().iter().try_for_each(|ca| refuse_shared(ca, settings))?;
        }
        let step = |entry| match definition.profile.certificate(entry) {
            Some(_) => Step { entry, action: Action::Keep, reason: Reason::Exists },
            None => Step { entry, action: Action::Issue, reason: Reason::Missing },
        };
        let steps: Vec<Step> = definition.entries().map(step).collect();
        if steps.iter().any(Step::signs) {
            definition.profile.refuse_first_stage()?;
        }
        Ok(Self::new(definition, steps, settings))
    }

    /// As [`Self::fill`], for a profile that was recovered. If that has expired it is saved as it is, to be renewed.
    pub fn recover(definition: Definition, settings: Settings) -> Result<Self, Refusal> {
        let faults: Vec<Finding> = obstacles(&definition, settings).into_iter().filter(Finding::is_fault).collect();
        if faults.is_empty() || faults.iter().any(|finding| finding.code() != Code::Expired) {
            return Self::fill(definition, settings);
        }
        let keep = |entry| Step { entry, action: Action::Keep, reason: Reason::Recovered };
        let steps = definition.profile.entries().into_iter().map(keep).collect();
        let excused = definition.entries().collect();
        Ok(Self { notes: vec![Note::RecoveredExpired], excused, ..Self::new(definition, steps, settings) })
    }
}

/// The findings that issuing what is absent would not remove, each with the way out from here.
fn obstacles(definition: &Definition, settings: Settings) -> Vec<Finding> {
    let has_leaves = definition.profile.has_leaves();
    let is_ours_to_fill = |finding: &Finding| match finding.problem {
        Problem::NoProfile => true,
        Problem::PairMissing { entry } => !entry.is_ca() || !has_leaves,
        Problem::WrongPeerCount { listed, masters, .. } => listed < masters,
        _ => false,
    };
    let with_way_out = |finding: Finding| match finding.code() {
        Code::NameMissing | Code::PeerCount => finding.remedy(Remedy::RenewOriginal),
        Code::Expired | Code::NotYetValid if !has_leaves => finding.remedy("give a CA that is within its dates"),
        Code::SecretEncoding if finding.part.is_some_and(|part| part.entry.is_ca()) => {
            finding.remedy(Remedy::manual("store base64 of the PEM on one line instead").or(Remedy::FetchOneSecret))
        }
        _ => finding,
    };
    let mut findings = Checker::plain(settings.now).findings(definition);
    findings.retain(|finding| !is_ours_to_fill(finding));
    findings.into_iter().chain(check::wrong_forms(&definition.profile)).map(with_way_out).collect()
}
