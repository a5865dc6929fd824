//! Choosing what `init` issues.

use super::{Action, Plan, Settings, Step, Tolerance};
use crate::check::{self, Checker, Code, Finding, Stop};
use crate::definition::{Definition, Needs};
use crate::profile::Role;

impl Plan {
    /// Issues whatever the profile lacks. Whatever it has must be sound.
    pub fn fill(definition: Definition, settings: Settings) -> Result<Self, Stop> {
        Stop::unless_sound(obstacles(&definition, settings))?;
        if definition.roles().any(|role| definition.profile.certificate(role).is_none()) {
            definition.profile.refuse_first_stage()?;
        }
        let step = |role| match definition.profile.certificate(role) {
            Some(_) => Step::new(role, Action::Keep, "exists"),
            None => Step::new(role, Action::Issue, "missing"),
        };
        Ok(Self {
            steps: definition.roles().map(step).collect(),
            notes: Vec::new(),
            definition,
            settings,
            tolerance: Tolerance::None,
        })
    }

    /// As [`Self::fill`], for material that was recovered. If that has expired it is saved as it is, for `renew` to mend.
    pub fn recover(definition: Definition, settings: Settings) -> Result<Self, Stop> {
        let findings = obstacles(&definition, settings);
        let mut blocking = findings.iter().filter(|finding| finding.blocks()).peekable();
        if blocking.peek().is_none() || !blocking.all(|finding| finding.code == Code::Expired) {
            return Self::fill(definition, settings);
        }
        let steps =
            definition.profile.roles().into_iter().map(|role| Step::new(role, Action::Keep, "recovered")).collect();
        let notes = vec![
            "Some of what was recovered has expired, so nothing was issued. Run `pki renew` on the new folder."
                .to_owned(),
        ];
        Ok(Self { steps, notes, definition, settings, tolerance: Tolerance::Everything })
    }
}

/// The findings that issuing what is absent would not remove, each with the way out from here.
fn obstacles(definition: &Definition, settings: Settings) -> Vec<Finding> {
    let masters = definition.cluster.master_count();
    let is_ours_to_fill = |finding: &Finding| match (finding.code, finding.place) {
        (Code::ProfileAbsent, _) => true,
        (Code::ProfileIncomplete, Some(place)) => place.role != Role::Ca || !definition.has_leaves(),
        (Code::PeerCount, Some(place)) => place.role < Role::EtcdPeer(masters),
        _ => false,
    };
    let with_way_out = |finding: Finding| {
        match finding.code {
        Code::NameMissing | Code::PeerCount => finding.next(
            "make this change in the apimodel that holds the certificates, such as the output folder's apimodel.json, and run `pki renew` on that",
        ),
        Code::Expired | Code::NotYetValid if !definition.has_leaves() => finding.next("give a CA that is within its dates"),
        Code::SecretEncoding => finding.next(
            "store base64 of the PEM on one line instead, or get the value with `pki fetch REFERENCE -o FILE` and give that to --ca-cert",
        ),
        _ => finding,
    }
    };
    let findings = Checker::plain(settings.now)
        .needed(definition, &Needs::profile())
        .into_iter()
        .filter(|finding| !is_ours_to_fill(finding));
    findings.chain(check::undeliverable(definition)).map(with_way_out).collect()
}
