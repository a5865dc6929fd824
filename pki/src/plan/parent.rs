//! A cluster's CA under a parent, such as a company's issuing CA. Nothing of the parent is stored.

use super::{Note, Plan, Settings, Step};
use crate::check::{Finding, Problem, Refusal, refuse_faults};
use crate::definition::{Definition, Entry};
use crate::x509::{Certificate, Fault, Issuer, Purpose, VerifyOptions, faults_of_path};
use crate::{Cause, Error, Remedy, Result};

impl Plan {
    /// Has `parent` sign the CAs that this plan issues or renews. It may be repeated once they exist.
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
        refuse_faults(self.breaches(&[], &[], &parent))?;
        let is_cut = signed.iter().any(|step| self.validity(step.entry).is_cut_by(parent.end()));
        self.notes.extend(is_cut.then(|| Note::EndsWithParent(parent.end())));
        self.notes.extend((parent.room() == Some(1)).then_some(Note::NoRoomToCrossSign));
        Ok(Self { parent: Some(parent), ..self })
    }

    /// Refuses a result that is sound inside the cluster, but not for those who trust the parent's root.
    pub(super) fn refuse_breaches(&self, result: &Definition) -> Result<(), Refusal> {
        let Some(parent) = &self.parent else { return Ok(()) };
        let is_under_parent = |ca: &Entry| self.steps.iter().any(|step| step.entry == *ca && step.signs());
        let of_leaf = |entry: Entry| {
            let ca = result.profile.certificate(entry.issuer().filter(is_under_parent)?)?;
            let findings = self.breaches(&[result.profile.certificate(entry)?, ca], entry.leaf()?.purposes, parent);
            Some(findings.into_iter().map(move |finding| finding.at(entry.certificate())))
        };
        refuse_faults(result.leaves().filter_map(of_leaf).flatten()).map(drop)
    }

    /// How the certificates `below` break the dates and constraints of the parent's chain.
    fn breaches(&self, below: &[&Certificate], purposes: &[Purpose], parent: &Issuer) -> Vec<Finding> {
        let path: Vec<&Certificate> = below.iter().copied().chain(parent.chain()).collect();
        let options = VerifyOptions { at: self.settings.now, purposes, revocation_lists: &[] };
        let finding = |(depth, fault): (usize, Fault)| {
            let remedy = match fault {
                Fault::Expired | Fault::NotYetValid if depth >= below.len() => "give a parent that is within its dates",
                Fault::NameConstraints { .. } | Fault::Usage(_) | Fault::PathLength(_) => {
                    "use a parent whose constraints allow it"
                }
                Fault::Policy if !below.is_empty() => "use a parent that demands no certificate policy",
                // The cluster never sees the parent, so what else Go thinks of that is no obstacle.
                _ => return None,
            };
            Some(Finding::from(Problem::Chain { certificate: path[depth].clone(), depth, fault }).remedy(remedy))
        };
        faults_of_path(&path, options).into_iter().filter_map(finding).collect()
    }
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
