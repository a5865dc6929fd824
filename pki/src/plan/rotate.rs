//! Moving a running cluster to a new CA, in stages whose neighbours trust each other.

use super::renew::{require_sound_cas, short_lifetime};
use super::{Action, Completed, Note, Plan, Reason, Settings, Step};
use crate::check::{Checker, Code, Finding, Refusal, refuse_faults};
use crate::definition::{Definition, Entry, EntryPart, Value};
use crate::x509::{Authority, Progress, Template, Validity};
use crate::{Cause, Remedy, Result};

/// The folders of the three stages, in the order in which they are rolled out.
pub const STAGES: [&str; 3] = ["1-reissue", "2-switch", "3-finish"];

/// The plan for the last stage, and the old CA that cross-signs the new one.
#[derive(Clone, Debug)]
pub struct Rotation {
    /// What happens to each entry.
    pub plan: Plan,
    ca: Entry,
    before: Definition,
    old: Authority,
}

impl Rotation {
    /// Plans to replace the CA `ca` with `new`, or with one that is generated.
    pub fn new(
        before: Definition,
        ca: Entry,
        new: Option<Authority>,
        new_key: bool,
        settings: Settings,
    ) -> Result<Self, Refusal> {
        let findings = Checker::plain(settings.now).findings(&before);
        let old = cross_signer(&before, ca, &findings)?;
        let mut definition = before.clone();
        if let Some(new) = &new {
            if new.certificate().subject() == old.certificate().subject() || new.key() == old.key() {
                let remedy = Remedy::manual("give a CA with a name and a key of its own").or(Remedy::RenewCa);
                return Err(Cause::SameCa.hint(remedy).into());
            }
            definition.profile.set(Value::chain(ca, vec![new.certificate().clone()]));
            definition.profile.set(Value::key(ca, new.key().clone())?);
        }
        // Nodes keep their keys, so each must be the one that is in use.
        let is_unfit = |finding: &&Finding| {
            matches!(finding.code(), Code::ProfileIncomplete | Code::PeerCount)
                || (!new_key && finding.part.is_some_and(EntryPart::is_key))
        };
        refuse_faults(findings.iter().filter(is_unfit).cloned())?;
        let step = |entry: Entry| {
            let action = match entry.issuer() {
                _ if entry == ca && new.is_some() => Action::UseGiven,
                _ if entry == ca => Action::ReplaceKey,
                Some(issuer) if issuer == ca && new_key => Action::ReplaceKey,
                Some(issuer) if issuer == ca => Action::Renew,
                _ => Action::Keep,
            };
            Step { entry, action, reason: Reason::NewCa }
        };
        let steps: Vec<Step> = before.entries().map(step).collect();
        let mut notes = vec![Note::SwitchBefore(old.certificate().not_after())];
        notes.extend(short_lifetime(&before.profile, &steps, settings)?);
        Ok(Self { plan: Plan { steps, notes, definition, settings, excused: Vec::new() }, ca, before, old })
    }

    /// Each stage's folder, with the files that differ from the stage before.
    pub fn stages(&self) -> Vec<(&'static str, Vec<EntryPart>)> {
        let changed = self.plan.steps.iter().flat_map(Step::changed);
        let (of_ca, of_leaves) = changed.partition(|part| part.entry == self.ca);
        STAGES.into_iter().zip([of_leaves, of_ca, self.leaves().map(Entry::certificate).collect()]).collect()
    }

    /// As [`Plan::rehearsal`].
    #[must_use]
    pub fn rehearsal(&self) -> Self {
        Self { plan: self.plan.rehearsal(), ..self.clone() }
    }

    /// The stages, each checked, in their order.
    pub fn carry_out(&self, progress: Progress<'_>) -> Result<Vec<Completed>, Refusal> {
        let finish = self.plan.carry_out(progress)?;
        let new = finish.definition.profile.authority(self.ca)?.certificate().clone();
        let validity = Validity::until(self.plan.settings.now, new.not_after());
        let cross_certificate = self.old.sign(&Template::ca_like(&new, validity), new.public_key())?;

        let mut switch = finish.definition.clone();
        for entry in self.leaves() {
            let chain = [switch.profile.chain(entry), std::slice::from_ref(&cross_certificate)].concat();
            switch.profile.set(Value::chain(entry, chain));
        }
        let mut reissue = switch.clone();
        let old_ca = self.before.profile.values().filter(|value| value.part().entry == self.ca);
        old_ca.for_each(|value| reissue.profile.set(value.clone()));
        // A weak old CA is a reason to rotate, not to refuse.
        let is_old_weakness =
            |finding: &Finding| finding.code() == Code::WeakKey && finding.part == Some(self.ca.certificate());
        Ok(vec![self.plan.checked(reissue, is_old_weakness)?, self.plan.checked(switch, |_| false)?, finish])
    }

    fn leaves(&self) -> impl Iterator<Item = Entry> {
        self.before.entries().filter(|entry| entry.issuer() == Some(self.ca))
    }
}

/// The old CA, if it can sign the new one.
fn cross_signer(before: &Definition, ca: Entry, findings: &[Finding]) -> Result<Authority, Refusal> {
    let with_outage = "issue a new profile from the apimodel without its certificates, and change all nodes at once";
    let profile = &before.profile;
    if findings.iter().any(|finding| finding.code() == Code::Expired && finding.part == Some(ca.certificate())) {
        return Err(Cause::OldCaExpired.hint(Remedy::RenewCa).into());
    } else if profile.certificate(ca).is_some() && profile.get(ca.key()).is_none() {
        return Err(Cause::OldCaKeyMissing.hint(Remedy::RecoverFromNodes.or(with_outage)).into());
    } else if profile.certificate(ca).is_some_and(|ca| ca.path_length() == Some(0)) {
        return Err(Cause::PathLengthZero.hint(with_outage).into());
    }
    profile.refuse_first_stage()?;
    require_sound_cas(findings, |_, code| code == Code::WeakKey)?;
    Ok(profile.authority(ca)?)
}
