//! What a user should know about a plan.

use jiff::Timestamp;

use super::{Action, Plan, Reason, Step};
use crate::x509::{KeyKind, Name};

/// A consequence of a plan, or a setting that has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The key that signs service-account tokens changes, which invalidates them all.
    TokensInvalidated,
    /// That key stays although new keys were asked for, since its entry was not named.
    TokenKeyKept,
    /// A replaced key works until its certificate expires.
    NothingRevoked,
    /// The new CA's key is not RSA.
    CaIsNotRsa,
    /// New certificates end at this moment, with their CA, and not when they were meant to.
    EndsWithCa(Timestamp),
    /// The CA ends at this moment, with its parent.
    EndsWithParent(Timestamp),
    /// The parent's path length leaves the CA none, so it cannot cross-sign a successor.
    NoRoomToCrossSign,
    /// The old CA and the new one are unrelated, so the cluster is down while its nodes change.
    Outage,
    /// The old certificates ended with their CA after this many days, and the new ones last as long.
    KeepsShortLifetime(i64),
    /// Only the CA is renewed.
    LeavesKeepDates,
    /// What was recovered has expired, so nothing is issued.
    RecoveredExpired,
    /// The second stage of a rotation must be on every node before this moment, when the old CA expires.
    SwitchBefore(Timestamp),
    /// This name was to be removed, and no certificate has it.
    NameAbsent(Name),
    /// Every leaf was asked for, and also only some.
    AllUnused,
    /// New keys were asked for, and nothing is due.
    NewKeyUnused,
    /// A key type was given, and no key is made.
    KeyTypeUnused,
    /// A validity was given, and no leaf is issued.
    ValidityUnused,
    /// A validity was given for CAs, and none is issued.
    CaValidityUnused,
}

impl Plan {
    /// The consequences of the plan, and the settings that have none.
    pub fn notes(&self) -> Vec<Note> {
        let (profile, settings) = (&self.definition.profile, &self.settings);
        let any = |is_it: &dyn Fn(&Step) -> bool| self.steps.iter().any(is_it);
        let changes_token_key =
            |step: &Step| step.entry.row().signs_tokens && step.changed().contains(&step.entry.key());
        let new_key_kind = |step: &Step| match step.action {
            Action::UseGiven if step.reason == Reason::NewCa => {
                profile.key(step.entry).map(|key| key.public_key().kind())
            }
            _ => step.makes_key().then(|| self.key_type(step.entry).kind()),
        };
        let is_not_rsa = |step: &Step| new_key_kind(step).is_some_and(|kind| !matches!(kind, KeyKind::Rsa(_)));
        let possible = [
            (Note::TokensInvalidated, profile.has_leaves() && any(&changes_token_key)),
            (Note::CaIsNotRsa, any(&|step| step.entry.is_ca() && is_not_rsa(step))),
            (Note::KeyTypeUnused, settings.key_type.is_some() && !any(&Step::makes_key)),
            (Note::ValidityUnused, settings.validity.is_some() && !any(&|step| step.signs() && !step.entry.is_ca())),
            (
                Note::CaValidityUnused,
                settings.ca_validity.is_some() && !any(&|step| step.signs() && step.entry.is_ca()),
            ),
        ];
        let applying = possible.into_iter().filter_map(|(note, applies)| applies.then_some(note));
        self.notes
            .iter()
            .cloned()
            .chain(self.steps.iter().find_map(|step| self.ends_with_ca(step)))
            .chain(applying)
            .collect()
    }

    fn ends_with_ca(&self, step: &Step) -> Option<Note> {
        let stays = |ca: &_| !self.steps.iter().any(|other| other.entry == *ca && other.signs());
        let end = self.definition.profile.certificate(step.entry.issuer().filter(stays)?)?.not_after();
        let is_cut = self.validity(step.entry).is_cut_by(end);
        (step.signs() && is_cut).then_some(Note::EndsWithCa(end))
    }
}
