//! Choosing what to renew.

use super::{Action, Note, Plan, Reason, Settings, Step};
use crate::check::{Checker, Code, Criteria, Finding, Refusal, Severity, refuse_faults};
use crate::definition::{Definition, Entry, Profile};
use crate::x509::Certificate;
use crate::{Cause, Error, Input, Period, Remedy};

/// What the user asked to renew.
#[derive(Clone, Debug, Default)]
pub struct Renewal {
    /// Every leaf.
    pub all: bool,
    /// These entries. With neither this nor `all`, the leaves that fail their check or expire soon.
    pub only: Vec<Entry>,
    /// What counts as soon. 30 days by default.
    pub expires_within: Option<Period>,
    /// Replace the keys too.
    pub new_key: bool,
}

impl Plan {
    /// Reissues certificates under the same CA.
    pub fn renew(definition: Definition, renewal: &Renewal, settings: Settings) -> Result<Self, Refusal> {
        let profile = &definition.profile;
        let criteria = Criteria { expires_within: renewal.expires_within, ..Criteria::default() };
        let findings = Checker::new(settings.now, criteria).findings(&definition);
        require_sound_cas(&findings, |ca, code| {
            code == Code::Expiring || (renewal.only.contains(&ca) && matches!(code, Code::Expired | Code::NotYetValid))
        })?;
        let mut steps = Vec::new();
        for entry in definition.entries() {
            let (action, reason) = match profile.certificate(entry) {
                Some(ca) if entry.is_ca() && renewal.only.contains(&entry) => renewal.extend(ca, settings)?,
                _ if entry.is_ca() => (Action::Keep, Reason::NotDue),
                _ => renewal.choose(profile, entry, &findings)?,
            };
            steps.push(Step { entry, action, reason });
        }
        if !renewal.is_partial() {
            let listed = |entry: &Entry| entry.parts().map(|part| profile.masters_listed(part)).into_iter().max();
            for row in definition.entries().filter(|entry| entry.master() == Some(0)) {
                let spare = (definition.master_count()..listed(&row).unwrap_or(0)).map(|index| row.on_master(index));
                steps.extend(spare.map(|entry| Step { entry, action: Action::Drop, reason: Reason::NoSuchMaster }));
            }
        }
        if steps.iter().any(|step| step.action != Action::Keep) {
            profile.refuse_first_stage()?;
        }
        let is_left_out = |entry: &Entry| renewal.is_partial() && !entry.is_ca() && !renewal.only.contains(entry);
        let excused = definition.table.stored_entries(crate::limits::PEERS).filter(is_left_out).collect();
        let notes = renewal.notes(&steps).chain(short_lifetime(profile, &steps, settings)?).collect();
        Ok(Self { notes, steps, definition, settings, excused })
    }
}

impl Renewal {
    fn is_partial(&self) -> bool {
        !self.only.is_empty() && !self.all
    }

    /// What happens to a leaf.
    fn choose(&self, profile: &Profile, entry: Entry, findings: &[Finding]) -> Result<(Action, Reason), Refusal> {
        let about = |entry| findings.iter().filter(move |finding| finding.part.is_some_and(|part| part.entry == entry));
        let due = about(entry).filter(|finding| finding.is_fault() || finding.code() == Code::Expiring);
        let mut codes: Vec<Code> = due.map(Finding::code).collect();
        codes.dedup();
        let is_absent = !profile.entries().contains(&entry);
        let is_asked = self.all || self.only.contains(&entry);
        let is_due = !self.is_partial() && (is_absent || !codes.is_empty());
        if !is_asked && !is_due {
            return Ok((Action::Keep, Reason::NotDue));
        } else if is_absent {
            return Ok((Action::Issue, Reason::Missing));
        }
        let reason = if codes.is_empty() { Reason::Requested } else { Reason::Findings(codes.clone()) };
        // A new token key invalidates every token, so it is made only when its entry is named.
        if self.new_key && (!entry.row().signs_tokens || self.only.contains(&entry)) {
            return Ok((Action::ReplaceKey, reason));
        }
        // A new certificate for the same key helps only if that key is sound.
        let is_about_key = |finding: &&Finding| {
            matches!(finding.code(), Code::UnusableKey | Code::CaKeyReused)
                || (profile.key(entry).is_none() && finding.part == Some(entry.key()))
        };
        refuse_faults(about(entry).filter(is_about_key).cloned())?;
        // No certificate outlives its CA, so one that is renewed under an expiring CA is due again at once.
        if !is_asked && codes.iter().any(|code| matches!(code, Code::Expired | Code::Expiring)) {
            let expiring =
                entry.issuer().into_iter().flat_map(about).filter(|finding| finding.code() == Code::Expiring);
            refuse_faults(expiring.map(|finding| finding.clone().severity(Severity::Error)))?;
        }
        Ok((if codes.contains(&Code::KeyMismatch) { Action::RenewForOtherKey } else { Action::Renew }, reason))
    }

    /// What happens to a CA that was named.
    fn extend(&self, ca: &Certificate, settings: Settings) -> Result<(Action, Reason), Error> {
        if self.new_key && !self.all && self.only.len() == 1 {
            Err(Cause::CaKeyCannotChange.hint(Remedy::RotateCa))
        } else if !ca.is_self_signed() {
            let remedy = Remedy::manual("have it renewed for the same key, and put the result in its place");
            Err(Cause::CaIsIntermediate { issuer: ca.issuer().to_string() }.hint(remedy.or(Remedy::RotateCa)))
        } else if settings.ca_validity.is_some_and(|period| period.after(settings.now) < ca.not_after()) {
            Err(Cause::WouldShortenCa(ca.not_after()).hint(Input::LongerCaValidity))
        } else {
            Ok((Action::Renew, Reason::Requested))
        }
    }

    fn notes(&self, steps: &[Step]) -> impl Iterator<Item = Note> {
        let replaces_key = steps.iter().any(|step| step.action == Action::ReplaceKey);
        let keeps_token_key = steps.iter().any(|step| step.entry.row().signs_tokens && step.action == Action::Renew);
        let mut signed = steps.iter().filter(|step| step.signs()).peekable();
        let possible = [
            (Note::TokenKeyKept, self.new_key && keeps_token_key),
            (Note::NewKeyUnused, self.new_key && !replaces_key && !keeps_token_key),
            (Note::NothingRevoked, replaces_key),
            (Note::LeavesKeepDates, signed.peek().is_some() && signed.all(|step| step.entry.is_ca())),
        ];
        possible.into_iter().filter_map(|(note, applies)| applies.then_some(note))
    }
}

/// Refuses on what no new leaf can mend: a fault of a CA, an absent profile, or a secret that could not be read.
pub(super) fn require_sound_cas(findings: &[Finding], is_excused: impl Fn(Entry, Code) -> bool) -> Result<(), Refusal> {
    let is_fatal = |finding: &&Finding| match finding.part {
        Some(part) if part.entry.is_ca() => !is_excused(part.entry, finding.code()),
        Some(_) => matches!(finding.code(), Code::NearMiss | Code::Base64),
        None => true,
    };
    refuse_faults(findings.iter().filter(is_fatal).cloned()).map(drop)
}

/// A renewed leaf lasts as long as the old one did. That is too short if the old one ended early only because its CA did.
pub(super) fn short_lifetime(before: &Profile, steps: &[Step], settings: Settings) -> Result<Option<Note>, Error> {
    const FEWEST_DAYS: i64 = 31;
    let changes = |ca: &Entry| steps.iter().any(|step| step.entry == *ca && !step.changed().is_empty());
    let days_if_cut = |step: &Step| {
        let (leaf, ca) = (before.certificate(step.entry)?, before.certificate(step.entry.issuer().filter(changes)?)?);
        let was_cut = leaf.not_after() == ca.not_after() && leaf.not_before() > ca.not_before();
        was_cut.then(|| leaf.not_after().duration_since(leaf.not_before()).as_hours() / 24)
    };
    match steps.iter().filter(|step| step.signs() && settings.validity.is_none()).filter_map(days_if_cut).min() {
        Some(days @ ..FEWEST_DAYS) => Err(Cause::LifetimeTooShort { days }.hint(Input::Validity)),
        days => Ok(days.map(Note::KeepsShortLifetime)),
    }
}
