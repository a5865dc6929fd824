//! Choosing what to renew.

use super::renew_ca::can_last_longer;
use super::{Action, Note, Plan, Reason, Settings, Step};
use crate::check::{Checker, Code, Criteria, Finding, Refusal, Severity, refuse_faults};
use crate::definition::{Definition, Entry, Profile};
use crate::x509::{Certificate, Issuer, Name};
use crate::{Cause, Error, Input, Period, Remedy};

/// What the user asked to renew.
#[derive(Clone, Debug, Default)]
pub struct Renewal {
    /// Every leaf. With `only`, this applies only when a CA is named, or the token key for replacement.
    pub all: bool,
    /// These entries. With neither this nor `all`, the leaves that fail their check or expire soon.
    pub only: Vec<Entry>,
    /// What counts as soon. 30 days by default.
    pub expires_within: Option<Period>,
    /// Replace the keys too.
    pub new_key: bool,
    /// Names to take out of the leaves that have them.
    pub remove_names: Vec<Name>,
    /// Signs the CAs that `only` names.
    pub parent: Option<Issuer>,
    /// Holds a new certificate, signed elsewhere, for the key of a CA.
    pub ca_certificates: Vec<Certificate>,
}

impl Plan {
    /// Reissues certificates under the same CA.
    pub fn renew(mut definition: Definition, renewal: &Renewal, settings: Settings) -> Result<Self, Refusal> {
        renewal.refuse_contradictions(&definition)?;
        let before = definition.profile.clone();
        let given = renewal.take_given(&mut definition)?;
        let profile = &definition.profile;
        let criteria = Criteria { expires_within: renewal.expires_within, ..Criteria::default() };
        let findings = Checker::new(settings.now, criteria).findings(&definition);
        let is_signed_anew = |ca| renewal.only.contains(&ca) && renewal.ca_certificates.is_empty();
        require_sound_cas(&findings, |ca, code| {
            code == Code::Expiring || (is_signed_anew(ca) && matches!(code, Code::Expired | Code::NotYetValid))
        })?;
        let extended: Vec<Entry> =
            definition.leaves().filter(|leaf| can_last_longer(*leaf, &before, profile)).collect();
        let mut steps = Vec::new();
        for entry in definition.entries() {
            let given_ca = entry.issuer().filter(|ca| given.contains(ca)).and_then(|ca| profile.certificate(ca));
            let is_detached =
                profile.certificate(entry).zip(given_ca).is_some_and(|(leaf, ca)| leaf.names_other_key_than(ca));
            let (action, reason) = match profile.certificate(entry) {
                _ if given.contains(&entry) => (Action::UseGiven, Reason::Requested),
                Some(ca) if entry.is_ca() && is_signed_anew(entry) => renewal.extend(ca, settings)?,
                _ if entry.leaf().is_none() => (Action::Keep, Reason::NotDue),
                _ => renewal.choose(profile, entry, &findings, is_detached || extended.contains(&entry))?,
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
        let is_left_out = |entry: &Entry| {
            entry.is_key_pair() || renewal.is_partial() && !entry.is_ca() && !renewal.only.contains(entry)
        };
        let excused = definition.table.stored_entries(crate::limits::PEERS).filter(is_left_out).collect();
        // The leaves that a given certificate extends do not keep their length.
        let short = if given.is_empty() { short_lifetime(profile, &steps, settings)? } else { None };
        let notes = renewal.notes(profile, &steps).into_iter().chain(short).collect();
        let removed_names = renewal.remove_names.clone();
        let plan = Self { notes, excused, extended, removed_names, ..Self::new(definition, steps, settings) };
        let plan = plan.within(renewal.ca_certificates.clone());
        match &renewal.parent {
            Some(parent) => plan.under(parent.clone()),
            None => Ok(plan),
        }
    }
}

impl Renewal {
    fn refuse_contradictions(&self, definition: &Definition) -> Result<(), Error> {
        if let Some(pair) = self.only.iter().find(|entry| entry.is_key_pair()) {
            return Err(Error::new(format!("{pair} is a key with no certificate, and so does not expire")));
        }
        if self.parent.is_some() && !self.only.iter().any(|entry| entry.is_ca()) {
            return Err(
                Error::new("a parent signs only a CA, and none is being renewed").hint(Remedy::RenewIntermediate)
            );
        }
        let issued =
            definition.entries().filter_map(|entry| Some(definition.names.of(entry.leaf()?.issued_names, entry)));
        match issued.flatten().find(|needed| self.remove_names.iter().any(|name| name.is_same_as(&needed.name))) {
            Some(needed) => Err(Cause::NameNeeded { name: needed.name.to_string(), needed_as: needed.source }
                .hint("if it comes from a setting, change that first")),
            None => Ok(()),
        }
    }

    fn is_for_all(&self) -> bool {
        let widens = |entry: &Entry| entry.is_ca() || (self.new_key && entry.row().signs_tokens);
        self.all && (self.only.is_empty() || self.only.iter().any(widens))
    }

    fn is_partial(&self) -> bool {
        !self.only.is_empty() && !self.is_for_all()
    }

    /// What happens to a leaf. `follows_ca` is set if its CA's new certificate calls for a new one here too.
    fn choose(
        &self,
        profile: &Profile,
        entry: Entry,
        findings: &[Finding],
        follows_ca: bool,
    ) -> Result<(Action, Reason), Refusal> {
        let about = |entry| findings.iter().filter(move |finding| finding.part.is_some_and(|part| part.entry == entry));
        let due = about(entry).filter(|finding| finding.is_fault() || finding.code() == Code::Expiring);
        let mut codes: Vec<Code> = due.map(Finding::code).collect();
        codes.dedup();
        let is_absent = !profile.entries().contains(&entry);
        let loses_name = self.remove_names.iter().any(|name| lists(profile, entry, name));
        let is_asked = self.is_for_all() || self.only.contains(&entry) || follows_ca || loses_name;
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

    fn notes(&self, profile: &Profile, steps: &[Step]) -> Vec<Note> {
        let replaces_key = steps.iter().any(|step| step.action == Action::ReplaceKey);
        let keeps_token_key = steps.iter().any(|step| step.entry.row().signs_tokens && step.action == Action::Renew);
        let mut signed = steps.iter().filter(|step| step.signs()).peekable();
        let possible = [
            (Note::TokenKeyKept, self.new_key && keeps_token_key),
            (Note::NewKeyUnused, self.new_key && !replaces_key && !keeps_token_key),
            (Note::NothingRevoked, replaces_key),
            (Note::LeavesKeepDates, signed.peek().is_some() && signed.all(|step| step.entry.is_ca())),
            (Note::AllUnused, self.all && !self.is_for_all()),
        ];
        let absent = self.remove_names.iter().filter(|name| !steps.iter().any(|step| lists(profile, step.entry, name)));
        let applying = possible.into_iter().filter_map(|(note, applies)| applies.then_some(note));
        applying.chain(absent.cloned().map(Note::NameAbsent)).collect()
    }
}

fn lists(profile: &Profile, entry: Entry, name: &Name) -> bool {
    profile.certificate(entry).is_some_and(|certificate| certificate.names().iter().any(|own| own.is_same_as(name)))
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
