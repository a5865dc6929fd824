//! A cluster's CA under a parent, such as a company's issuing CA. Nothing of the parent is stored.

use jiff::Timestamp;

use super::{Action, Note, Plan, Settings, Step};
use crate::check::{Finding, Problem, Refusal, refuse_faults};
use crate::definition::{Definition, Entry};
use crate::x509::{Certificate, Fault, Issuer, Purpose, VerifyOptions, faults_of_path};
use crate::{Cause, Error, Input, Remedy, Result};

/// A certificate that lasts less than this is due for renewal as soon as it is made.
const FEWEST_DAYS: i64 = 31;

impl Plan {
    /// Has `parent` sign the CAs that this plan issues or renews. If it signs none, `parent` must have signed those that exist.
    pub fn under(mut self, parent: Issuer) -> Result<Self, Refusal> {
        let profile = &self.definition.profile;
        let (signed, kept): (Vec<&Step>, Vec<&Step>) =
            self.steps.iter().filter(|step| step.entry.is_ca()).partition(|step| step.signs());
        if signed.is_empty() {
            let mut cas = kept.iter().filter_map(|step| profile.certificate(step.entry));
            return match cas.find(|ca| !ca.is_issued_by(parent.certificate())) {
                Some(ca) => {
                    Err(Cause::OtherParent { ca: ca.subject().to_string() }.hint(Remedy::RotateUnderParent).into())
                }
                None => Ok(self),
            };
        }
        let is_parent = |step: &&Step| {
            let key = profile.key(step.entry).filter(|_| !step.makes_key());
            key.is_some_and(|key| key.public_key() == parent.certificate().public_key())
        };
        if signed.iter().any(is_parent) {
            return Err(Error::new("the parent is the cluster's own CA").hint("give the CA that signed it").into());
        } else if let Some(ca) = parent.chain().iter().find(|ca| ca.constrains_subjects()) {
            let hint = "use a parent without that constraint: Kubernetes prescribes the subjects of its certificates";
            return Err(Cause::SubjectsConstrained { ca: ca.subject().to_string() }.hint(hint).into());
        }
        parent.refuse_if_no_room().map_err(|error| error.within("the parent"))?;
        refuse_faults(breaches(&[], parent.chain(), &[], self.settings.now))?;
        self.refuse_short_lives(&parent)?;
        let is_cut = signed.iter().any(|step| self.validity(step.entry).is_cut_by(parent.end()));
        self.notes.extend(is_cut.then(|| Note::EndsWithParent(parent.end())));
        self.notes.extend((parent.room() == Some(1)).then_some(Note::NoRoomToCrossSign));
        Ok(Self { parent: Some(parent), ..self })
    }

    /// Keeps within the limits of the CAs above one that the user gave, as far as `certificates` hold them.
    #[must_use]
    pub fn within(self, certificates: Vec<Certificate>) -> Self {
        Self { given: certificates, ..self }
    }

    /// Refuses a result that is sound inside the cluster, but not for those who trust the root above it.
    pub(super) fn refuse_breaches(&self, result: &Definition) -> Result<(), Refusal> {
        let step_of = |entry: Entry| self.steps.iter().find(|step| step.entry == entry);
        let of_leaf = |entry: Entry| {
            let ca_step = step_of(entry.issuer()?)?;
            let below = [result.profile.certificate(entry)?, result.profile.certificate(ca_step.entry)?];
            // A cluster that is only recovered stays as it is.
            let is_new = ca_step.action == Action::UseGiven || step_of(entry)?.signs();
            let above = match &self.parent {
                Some(parent) if ca_step.signs() => parent.chain().to_vec(),
                _ if is_new && self.given.len() > 1 => {
                    Issuer::new(&self.given, result.profile.key(ca_step.entry)?.clone()).ok()?.chain()[1..].to_vec()
                }
                _ => return None,
            };
            let findings = breaches(&below, &above, entry.leaf()?.purposes, self.settings.now);
            Some(findings.into_iter().map(move |finding| finding.at(entry.certificate())))
        };
        refuse_faults(result.leaves().filter_map(of_leaf).flatten()).map(drop)
    }

    /// Without a period, a certificate lasts as long as its predecessor, which the parent's old end may have cut short.
    fn refuse_short_lives(&self, parent: &Issuer) -> Result<()> {
        let (profile, settings) = (&self.definition.profile, self.settings);
        let end = |entry| profile.certificate(entry).map(Certificate::not_after);
        for entry in self.steps.iter().filter(|step| step.signs()).map(|step| step.entry) {
            let validity = self.validity(entry);
            let days = validity.days();
            if days >= FEWEST_DAYS || validity.not_after >= parent.end() {
                continue;
            } else if entry.is_ca() && settings.ca_validity.is_none() {
                let error = Error::new(format!("the old CA lasted only {days} days, and so would the new one"));
                return Err(error.hint(Input::LongerCaValidity));
            } else if settings.validity.is_none() && entry.issuer().is_some_and(|ca| end(entry) == end(ca)) {
                return Err(Cause::LifetimeTooShort { days }.hint(Input::Validity));
            }
        }
        Ok(())
    }
}

/// How the certificates `below` break the dates and constraints of the chain `above` them. Both start at the lowest.
pub(super) fn breaches(
    below: &[&Certificate],
    above: &[Certificate],
    purposes: &[Purpose],
    now: Timestamp,
) -> Vec<Finding> {
    let path: Vec<&Certificate> = below.iter().copied().chain(above).collect();
    let options = VerifyOptions { at: now, purposes, revocation_lists: &[] };
    let finding = |(depth, fault): (usize, Fault)| {
        let remedy = match fault {
            Fault::Expired | Fault::NotYetValid if depth >= below.len() => {
                "sign with a CA whose whole chain is within its dates"
            }
            // A new CA's copy of the constraints would only repeat the finding.
            Fault::NameConstraints { ref ca, .. } if !above.contains(ca) => return None,
            Fault::NameConstraints { .. } | Fault::Usage(_) | Fault::PathLength(_) => {
                "sign with a CA whose whole chain allows it"
            }
            Fault::Policy if !below.is_empty() => "sign with a CA whose chain demands no certificate policy",
            // Whoever trusts the signer itself never sees the chain, so Go's other objections to it do not matter.
            _ => return None,
        };
        Some(Finding::from(Problem::Chain { certificate: path[depth].clone(), depth, fault }).remedy(remedy))
    };
    faults_of_path(&path, options).into_iter().filter_map(finding).collect()
}

/// A CA's key goes to every master, so a new CA must not be one that is known to sign for others.
pub(super) fn refuse_shared(ca: &Certificate, settings: Settings) -> Result<()> {
    if ca.is_ad_cs_authority() && !settings.accepts_shared_ca {
        return Err(
            Cause::SharedCa { ca: ca.subject().to_string() }.hint(Remedy::UseAsParent.or(Remedy::AcceptSharedCa))
        );
    }
    Ok(())
}
