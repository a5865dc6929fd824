//! Carrying a plan out: keys first, all at once, then signatures.

use rayon::prelude::*;

use super::{Action, Done, Plan, Step, Tolerance};
use crate::check::Stop;
use crate::profile::{ADMIN_GROUP, Material, Role};
use crate::x509::{
    Authority, Certificate, KeyType, Name, PrivateKey, Progress, Subject, Template, Validity, generate_keys,
};
use crate::{Error, Period, Result};

/// aks-engine's choice, since nodes never renew on their own.
const DEFAULT_YEARS: u8 = 30;

impl Plan {
    /// Generates the keys, signs the certificates, and checks the result.
    pub fn carry_out(&self, progress: Progress<'_>) -> Result<Done, Stop> {
        let needs_key = |step: &&Step| matches!(step.action, Action::Issue | Action::Replace);
        let rekeyed: Vec<Role> = self.steps.iter().filter(needs_key).map(|step| step.role).collect();
        // The CA's key is made alongside the others: nothing is signed until all exist.
        let keys = generate_keys(&rekeyed.iter().map(|role| self.key_type(*role)).collect::<Vec<_>>(), progress)?;
        let mut definition = self.definition.clone();
        let mut new_keys: Vec<(Role, PrivateKey)> = rekeyed.into_iter().zip(keys).collect();
        let key_of = |role: Role| {
            let new = new_keys.iter().find(|(owner, _)| *owner == role).map(|(_, key)| key);
            new.or(self.definition.profile.key(role))
                .ok_or_else(|| Error::new("its value is not at hand").within(role.key().field()))
        };
        let changed: Vec<Role> =
            self.steps.iter().filter(|step| !step.changed().is_empty()).map(|step| step.role).collect();
        let mut signed: Vec<(Role, Vec<Certificate>)> = Vec::new();
        if !changed.is_empty() {
            let authority = self.authority(key_of(Role::Ca)?.clone())?;
            let sign = |role: &Role| match role {
                Role::Ca => Ok((*role, vec![authority.certificate.clone()])),
                _ => Ok((*role, self.sign_leaf(*role, key_of(*role)?, &authority)?)),
            };
            signed = changed.par_iter().map(sign).collect::<Result<_>>()?;
        }
        for (role, chain) in signed {
            definition.store(role.certificate(), Material::of_certificates(chain).into());
            if let Some(index) = new_keys.iter().position(|(owner, _)| *owner == role) {
                definition.store(role.key(), Material::of_key(new_keys.swap_remove(index).1)?.into());
            }
        }
        if self.steps.iter().any(|step| step.action == Action::Drop) {
            definition.drop_spare_peers();
        }
        let is_untouched = |role: Role| role != Role::Ca && !changed.contains(&role);
        self.checked(definition, |finding| match self.tolerance {
            Tolerance::None => false,
            Tolerance::Untouched => finding.place.is_some_and(|place| is_untouched(place.role)),
            Tolerance::Everything => true,
        })
    }

    pub(super) fn key_type(&self, role: Role) -> KeyType {
        let profile = &self.definition.profile;
        let others = self.definition.leaves().filter(|_| role != Role::Ca);
        let like = |role| KeyType::like(profile.certificate(role)?.public_key().kind());
        self.settings.key_type.or_else(|| [role].into_iter().chain(others).find_map(like)).unwrap_or_default()
    }

    fn validity(&self, wanted: Option<Period>, old: Option<&Certificate>) -> Validity {
        match (wanted, old) {
            (None, Some(old)) => Validity::like(self.settings.now, old),
            _ => Validity::new(self.settings.now, wanted.unwrap_or(Period::years(DEFAULT_YEARS))),
        }
    }

    pub(super) fn leaf_validity(&self, role: Role) -> Validity {
        let profile = &self.definition.profile;
        // A new peer lives as long as its siblings.
        let old = profile.certificate(role).or_else(|| role.peer_index().and(profile.certificate(Role::EtcdPeer(0))));
        self.validity(self.settings.validity, old)
    }

    /// The CA as it is after its own step.
    fn authority(&self, key: PrivateKey) -> Result<Authority> {
        let old = self.definition.profile.certificate(Role::Ca);
        let validity = self.validity(self.settings.ca_validity, old);
        let template = match (self.ca_step().action, old) {
            (Action::Keep | Action::Adopt, Some(ca)) => return Ok(Authority { certificate: ca.clone(), key }),
            (Action::Renew, Some(ca)) => Template::ca_like(ca, validity),
            // Both CAs are in use during a rotation, and a shared name would confuse clients and people.
            (Action::Replace, _) => {
                let (date, id) =
                    (self.settings.now.strftime("%Y%m%d"), hex::encode(&key.public_key().identifier()[..4]));
                Template::ca(Subject::new(&format!("ca-{date}-{id}"), &[] as &[&str]), validity)
            }
            _ => Template::ca(Role::Ca.subject(), validity),
        };
        Authority::self_signed(&template, key)
    }

    /// A renewed certificate keeps its subject, names and usages, and gains any that its role needs.
    fn sign_leaf(&self, role: Role, key: &PrivateKey, authority: &Authority) -> Result<Vec<Certificate>> {
        let (profile, description) = (&self.definition.profile, role.description());
        let old = profile.certificate(role);
        // A certificate for another key may be another role's, and must not lend this one its groups or names.
        let own = old.filter(|old| profile.key(role).is_none_or(|held| held.public_key() == old.public_key()));
        let fits = |subject: &&Subject| {
            subject.common_name().is_some_and(|name| !name.is_empty())
                && (!description.is_admin || subject.organizations().iter().any(|group| group == ADMIN_GROUP))
        };
        let subject = own.map(Certificate::subject).filter(fits).cloned().unwrap_or_else(|| role.subject());
        let needed = role.issued_names(&self.definition.cluster).into_iter().map(|needed| needed.name);
        // aks-engine writes an address among the extra names as a DNS name.
        let kept = own.into_iter().flat_map(Certificate::names).map(|name| match name {
            Name::Dns(text) => text.parse().map_or_else(|_| name.clone(), Name::Ip),
            other => other.clone(),
        });
        let mut seen = std::collections::HashSet::new();
        let names = needed.chain(kept).filter(|name| seen.insert(name.to_string().to_ascii_lowercase())).collect();
        let purposes = [description.purposes, own.and_then(Certificate::purposes).unwrap_or_default()].concat();
        let template = Template::leaf(subject, names, purposes, self.leaf_validity(role));
        let bridge = profile.bridge().filter(|bridge| bridge.public_key() == authority.key.public_key());
        Ok([authority.sign(&template, key.public_key())?].into_iter().chain(bridge.cloned()).collect())
    }
}
