//! Moving a running cluster to a new CA, in stages whose neighbours trust each other.

use super::parent::refuse_shared;
use super::renew::{require_sound_cas, short_lifetime};
use super::{Action, Completed, Note, Plan, Reason, Settings, Step};
use crate::check::{Checker, Code, Finding, Refusal, refuse_faults};
use crate::definition::{Definition, Entry, EntryPart, Profile, Value};
use crate::x509::{Authority, Certificate, Issuer, Progress, Template, Validity};
use crate::{Cause, Error, Remedy, Result};

/// The folders of the three stages, in the order in which they are rolled out.
pub const STAGES: [&str; 3] = ["1-reissue", "2-switch", "3-finish"];

/// The folder of the only stage, when the old CA does not cross-sign the new one.
pub const AT_ONCE: &str = "at-once";

/// What the user asked of a rotation.
#[derive(Clone, Debug, Default)]
pub struct Replacement {
    /// Where the new CA comes from.
    pub ca: NewCa,
    /// Replace the leaves' keys too.
    pub new_key: bool,
    /// Do without the old CA, in one stage that all nodes must take together.
    pub at_once: bool,
}

/// Where a new CA comes from.
#[derive(Clone, Debug, Default)]
pub enum NewCa {
    /// Generated and self-signed, if the old one is.
    #[default]
    LikeOld,
    /// Generated and self-signed, even if the old one has a parent.
    SelfSigned,
    /// Generated, and signed by this parent.
    Under(Issuer),
    /// Supplied with its key.
    Given(Authority),
}

/// The plan for the last stage, and the old CA that cross-signs the new one.
#[derive(Clone, Debug)]
pub struct Rotation {
    /// What happens to each entry.
    pub plan: Plan,
    ca: Entry,
    before: Definition,
    /// `None` for a change at once.
    old: Option<Authority>,
}

impl Rotation {
    /// Plans to replace the CA `ca`.
    pub fn new(mut before: Definition, ca: Entry, wanted: Replacement, settings: Settings) -> Result<Self, Refusal> {
        let Replacement { ca: new, new_key, at_once } = wanted;
        if at_once && new_key {
            // With neither its CA nor a key in common, nothing would show that a node is this cluster's.
            let error = Error::new("a change at once must keep the keys, by which the nodes are recognised");
            return Err(error.hint(Remedy::ReplaceKeysAfterwards).into());
        }
        new.refuse_unfit(&before.profile, ca, settings)?;
        if at_once {
            // It is not needed, so it does not matter if it is lost or its vault refuses it.
            before.profile.remove(ca.key());
        }
        let findings = Checker::plain(settings.now).findings(&before);
        let old = (!at_once).then(|| cross_signer(&before, ca, &findings)).transpose()?;
        require_sound_cas(&findings, |faulty, code| code == Code::WeakKey || (at_once && faulty == ca))?;
        if matches!(new, NewCa::LikeOld) && before.profile.certificate(ca).is_none() {
            let error = Error::new("without the old CA's certificate, it is unknown whether that CA had a parent");
            return Err(error.hint(Remedy::ChooseNewCa).into());
        }
        let mut definition = before.clone();
        if let NewCa::Given(new) = &new {
            definition.profile.set(Value::chain(ca, vec![new.certificate().clone()]));
            definition.profile.set(Value::key(ca, new.key().clone())?);
        }
        // Nodes keep their keys, so each must be the one that is in use.
        let is_unfit = |finding: &&Finding| {
            matches!(finding.code(), Code::ProfileIncomplete | Code::PeerCount)
                || (!new_key && finding.part.is_some_and(EntryPart::is_key))
        };
        let is_about_old_ca = |finding: &Finding| finding.part.is_some_and(|part| part.entry == ca);
        refuse_faults(findings.iter().filter(|finding| !is_about_old_ca(finding)).filter(is_unfit).cloned())?;
        let step = |entry: Entry| {
            let action = match entry.issuer() {
                _ if entry == ca && matches!(new, NewCa::Given(_)) => Action::UseGiven,
                _ if entry == ca => Action::ReplaceKey,
                Some(issuer) if issuer == ca && new_key => Action::ReplaceKey,
                Some(issuer) if issuer == ca => Action::Renew,
                _ => Action::Keep,
            };
            Step { entry, action, reason: Reason::NewCa }
        };
        let steps: Vec<Step> = before.entries().map(step).collect();
        let mut notes =
            vec![old.as_ref().map_or(Note::Outage, |old| Note::SwitchBefore(old.certificate().not_after()))];
        notes.extend(short_lifetime(&before.profile, &steps, settings)?);
        let mut plan = Plan { notes, ..Plan::new(definition, steps, settings) };
        if let NewCa::Under(parent) = new {
            plan = plan.under(parent)?;
        }
        Ok(Self { plan, ca, before, old })
    }

    /// Each stage's folder, with the files that differ from the stage before.
    pub fn stages(&self) -> Vec<(&'static str, Vec<EntryPart>)> {
        let changed = self.plan.steps.iter().flat_map(Step::changed);
        if self.old.is_none() {
            return vec![(AT_ONCE, changed.collect())];
        }
        let (of_ca, of_leaves) = changed.partition(|part| part.entry == self.ca);
        STAGES.into_iter().zip([of_leaves, of_ca, self.leaves().map(Entry::certificate).collect()]).collect()
    }

    /// Whether the parent is the old CA, whose key the masters keep through the first stage.
    pub fn first_stage_holds_parent_key(&self) -> bool {
        let both = self.old.as_ref().zip(self.plan.parent.as_ref());
        both.is_some_and(|(old, parent)| old.key().public_key() == parent.certificate().public_key())
    }

    /// As [`Plan::rehearsal`].
    #[must_use]
    pub fn rehearsal(&self) -> Self {
        Self { plan: self.plan.rehearsal(), ..self.clone() }
    }

    /// The stages, each checked, in their order.
    pub fn carry_out(&self, progress: Progress<'_>) -> Result<Vec<Completed>, Refusal> {
        let finish = self.plan.carry_out(progress)?;
        let Some(old) = &self.old else { return Ok(vec![finish]) };
        let new = finish.definition.profile.authority(self.ca)?.certificate().clone();
        let validity = Validity::until(self.plan.settings.now, new.not_after());
        let cross_certificate = old.sign(&Template::ca_like(&new, validity), new.public_key())?;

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

impl NewCa {
    fn refuse_unfit(&self, before: &Profile, ca: Entry, settings: Settings) -> Result<()> {
        match (self, before.certificate(ca)) {
            (Self::LikeOld, Some(old)) if old.subject() != old.issuer() => {
                Err(Cause::WouldLeaveHierarchy { issuer: old.issuer().to_string() }.hint(Remedy::ChooseNewCa))
            }
            (Self::Given(new), Some(old))
                if new.certificate().subject() == old.subject() || new.key().public_key() == old.public_key() =>
            {
                Err(Cause::SameCa
                    .hint(Remedy::manual("give a CA with a name and a key of its own").or(renewal_of(old))))
            }
            (Self::Given(new), _) => refuse_shared(new.certificate(), settings),
            _ => Ok(()),
        }
    }
}

/// The old CA, if it can sign the new one.
fn cross_signer(before: &Definition, ca: Entry, findings: &[Finding]) -> Result<Authority, Refusal> {
    let profile = &before.profile;
    if let Some(old) = profile.certificate(ca) {
        if profile.get(ca.key()).is_none() {
            return Err(Cause::OldCaKeyMissing.hint(Remedy::RecoverFromNodes.or(Remedy::RotateAtOnce)).into());
        } else if old.path_length() == Some(0) {
            return Err(Cause::PathLengthZero.hint(Remedy::RotateAtOnce).into());
        } else if findings
            .iter()
            .any(|finding| finding.code() == Code::Expired && finding.part == Some(ca.certificate()))
        {
            return Err(Cause::OldCaExpired.hint(Remedy::RotateAtOnce.or(renewal_of(old))).into());
        }
    }
    profile.refuse_first_stage()?;
    // The key may be damaged, another's, or gone from its vault.
    let is_about_key = |finding: &Finding| {
        finding.part == Some(ca.key()) || (finding.field.is_some() && finding.field == ca.key().field())
    };
    let with_way_out = |finding: &Finding| match is_about_key(finding) {
        true => finding.clone().remedy(finding.remedy.clone().or(Remedy::RotateAtOnce)),
        false => finding.clone(),
    };
    require_sound_cas(&Vec::from_iter(findings.iter().map(with_way_out)), |_, code| code == Code::WeakKey)?;
    Ok(profile.authority(ca)?)
}

fn renewal_of(ca: &Certificate) -> Remedy {
    if ca.is_self_signed() { Remedy::RenewCa } else { Remedy::RenewIntermediate }
}
