//! Carrying a plan out: keys first, all at once, then the CAs, then the leaves.

use std::collections::HashSet;

use rayon::prelude::*;

use super::{Action, Completed, Plan, Step};
use crate::check::Refusal;
use crate::definition::{Entry, Kind, Leaf, Profile, Value};
use crate::x509::{Authority, Certificate, KeyType, Name, Progress, Subject, Template, Validity, generate_keys};
use crate::{Period, Result};

/// aks-engine's choice, since nodes never renew on their own.
const DEFAULT_YEARS: u8 = 30;

impl Plan {
    /// Generates the keys, signs the certificates, and checks the result.
    pub fn carry_out(&self, progress: Progress<'_>) -> Result<Completed, Refusal> {
        let mut definition = self.definition.clone();
        let rekeyed: Vec<Entry> = self.steps.iter().filter(|step| step.makes_key()).map(|step| step.entry).collect();
        let types: Vec<KeyType> = rekeyed.iter().map(|entry| self.key_type(*entry)).collect();
        for (entry, key) in rekeyed.into_iter().zip(generate_keys(&types, progress)?) {
            definition.profile.set(Value::key(entry, key)?);
        }
        let (cas, leaves): (Vec<&Step>, Vec<&Step>) =
            self.steps.iter().filter(|step| step.signs()).partition(|step| step.entry.is_ca());
        for steps in [cas, leaves] {
            let signed: Vec<Value> =
                steps.par_iter().map(|step| self.sign(step, &definition.profile)).collect::<Result<_>>()?;
            signed.into_iter().for_each(|value| definition.profile.set(value));
        }
        if self.steps.iter().any(|step| step.action == Action::Drop) {
            definition.profile.keep_masters(definition.master_count());
        }
        self.refuse_breaches(&definition)?;
        self.checked(definition, |finding| finding.part.is_some_and(|part| self.excused.contains(&part.entry)))
    }

    pub(super) fn key_type(&self, entry: Entry) -> KeyType {
        let others = self.definition.leaves().filter(|_| !entry.is_ca());
        let like = |entry| KeyType::like(self.definition.profile.certificate(entry)?.public_key().kind());
        self.settings.key_type.or_else(|| [entry].into_iter().chain(others).find_map(like)).unwrap_or_default()
    }

    pub(super) fn validity(&self, entry: Entry) -> Validity {
        let (profile, now) = (&self.definition.profile, self.settings.now);
        let wanted = if entry.is_ca() { self.settings.ca_validity } else { self.settings.validity };
        let ca = entry.issuer().and_then(|ca| profile.certificate(ca));
        if let Some(ca) = ca.filter(|_| wanted.is_none() && self.extended.contains(&entry)) {
            return Validity::until(now, ca.not_after());
        }
        // A new master's certificate lasts as long as the first master's.
        match (wanted, profile.certificate(entry).or(profile.certificate(entry.on_master(0)))) {
            (None, Some(old)) if entry.is_ca() => Validity::extending(now, old),
            (None, Some(old)) => Validity::like(now, old),
            _ => Validity::new(now, wanted.unwrap_or(Period::years(DEFAULT_YEARS))),
        }
    }

    /// The entry's new certificate. `next` already has the new keys and, for a leaf, the new CAs.
    fn sign(&self, step: &Step, next: &Profile) -> Result<Value> {
        let (entry, key) = (step.entry, next.required_key(step.entry)?);
        let chain = match (&entry.row().kind, entry.issuer()) {
            (Kind::Leaf(leaf), Some(ca)) => {
                let authority = next.authority(ca)?;
                let certificate = authority.sign(&self.leaf_template(entry, leaf), key.public_key())?;
                let cross_certificate = self.definition.profile.cross_certificate(ca);
                let still_needed = cross_certificate.filter(|cross| cross.public_key() == authority.key().public_key());
                [certificate].into_iter().chain(still_needed.cloned()).collect()
            }
            (Kind::KeyPair, _) => unreachable!("a bare key pair is always kept"),
            (Kind::Ca { common_name } | Kind::Leaf(Leaf { common_name, .. }), _) => {
                let template = self.ca_template(step, common_name, &key.public_key().identifier());
                vec![match &self.parent {
                    Some(parent) => parent.sign(&template, key.public_key())?,
                    None => Authority::self_signed(&template, key.clone())?.certificate().clone(),
                }]
            }
        };
        Ok(Value::chain(entry, chain))
    }

    fn ca_template(&self, step: &Step, common_name: &str, key_id: &[u8]) -> Template {
        let name = match (step.action, self.definition.profile.certificate(step.entry)) {
            (Action::Renew, Some(old)) => return Template::ca_like(old, self.validity(step.entry)),
            // A name that it shared with its predecessor, or with its parent's other CAs, would confuse clients and people.
            (action, _) if action == Action::ReplaceKey || self.parent.is_some() => {
                format!("{common_name}-{}-{}", self.settings.now.strftime("%Y%m%d"), hex::encode(&key_id[..4]))
            }
            _ => common_name.to_owned(),
        };
        Template::ca(Subject::new(&name, &[] as &[&str]), self.validity(step.entry))
    }

    /// A renewed certificate keeps its subject, names and usages, and gains any that its row asks for.
    fn leaf_template(&self, entry: Entry, leaf: &Leaf) -> Template {
        let profile = &self.definition.profile;
        // A certificate for another key may be another entry's, and must not lend this one its groups or names.
        let is_own = |old: &&Certificate| profile.key(entry).is_none_or(|key| key.public_key() == old.public_key());
        let old = profile.certificate(entry).filter(is_own);
        let identity = self.definition.identity(entry);
        let fits = |subject: &&Subject| {
            subject.common_name().is_some_and(|name| !name.is_empty())
                && identity.allows_user(subject)
                && identity.missing_group(subject).is_none()
        };
        let user = identity.users.first().map_or(leaf.common_name, String::as_str);
        let subject = old.map(Certificate::subject).filter(fits).cloned();
        let subject = subject.unwrap_or_else(|| Subject::new(user, identity.groups));
        let needed = self.definition.names.of(leaf.issued_names, entry).iter().map(|required| required.name.clone());
        // aks-engine writes an address among the extra names as a DNS name.
        let kept = old.into_iter().flat_map(Certificate::names).map(|name| match name {
            Name::Dns(text) => text.parse().map_or_else(|_| name.clone(), Name::Ip),
            other => other.clone(),
        });
        let kept = kept.filter(|name| !self.removed_names.iter().any(|removed| removed.is_same_as(name)));
        let mut seen = HashSet::new();
        let names = needed.chain(kept).filter(|name| seen.insert(name.to_string().to_ascii_lowercase())).collect();
        let purposes = [leaf.purposes, old.and_then(Certificate::purposes).unwrap_or_default()].concat();
        Template::leaf(subject, names, purposes, self.validity(entry))
    }
}
