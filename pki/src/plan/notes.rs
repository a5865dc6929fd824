//! What a user should know about a plan.

use jiff::SignedDuration;

use super::{Action, Plan, Step};
use crate::profile::Role;
use crate::text;
use crate::x509::KeyKind;

impl Plan {
    /// The consequences of the plan, and the settings that have none.
    pub fn notes(&self) -> Vec<String> {
        let profile = &self.definition.profile;
        let has_new_token_key = self
            .steps
            .iter()
            .any(|step| step.role == Role::ApiServer && step.changed().contains(&Role::ApiServer.key()));
        let ca_kind = match self.ca_step().action {
            Action::Issue | Action::Replace => Some(self.key_type(Role::Ca).kind()),
            Action::Adopt => profile.certificate(Role::Ca).map(|ca| ca.public_key().kind()),
            _ => None,
        };
        let mut notes = self.notes.clone();
        if has_new_token_key && self.definition.has_leaves() {
            notes.push("The API server gets another key, which also signs service-account tokens: on a running cluster, every existing token becomes invalid.".to_owned());
        }
        if ca_kind.is_some_and(|kind| !matches!(kind, KeyKind::Rsa(_))) {
            notes.push(
                "aks-engine cannot itself sign with this CA, so run `pki renew` before it needs a new certificate."
                    .to_owned(),
            );
        }
        notes.extend(self.cut_short());
        notes.extend(self.idle_settings());
        notes
    }

    fn cut_short(&self) -> Option<String> {
        let end = self
            .definition
            .profile
            .certificate(Role::Ca)
            .filter(|_| self.ca_step().changed().is_empty() || self.ca_step().action == Action::Adopt)?
            .not_after();
        let is_cut = |step: &Step| {
            !step.changed().is_empty()
                && self.leaf_validity(step.role).not_after.duration_since(end) > SignedDuration::from_hours(24)
        };
        self.leaf_steps()
            .any(is_cut)
            .then(|| format!("No certificate outlives its CA, so new ones end early, at {end}."))
    }

    fn idle_settings(&self) -> Option<String> {
        let makes_key = self.steps.iter().any(|step| matches!(step.action, Action::Issue | Action::Replace));
        let makes_ca = matches!(self.ca_step().action, Action::Issue | Action::Renew | Action::Replace);
        let idle = [
            ("--key-type, as no key is made", self.settings.key_type.is_some() && !makes_key),
            (
                "--validity, as no leaf is issued",
                self.settings.validity.is_some() && self.leaf_steps().all(|step| step.changed().is_empty()),
            ),
            ("--ca-validity, as the CA stays", self.settings.ca_validity.is_some() && !makes_ca),
        ];
        let idle: Vec<String> =
            idle.into_iter().filter(|(_, is_idle)| *is_idle).map(|(flag, _)| format!("({flag})")).collect();
        (!idle.is_empty()).then(|| {
            format!(
                "Not used: {}. `pki renew` takes --all, --only and --new-key to do more.",
                text::list(idle).replace(['(', ')'], "")
            )
        })
    }
}
