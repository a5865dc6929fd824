//! Choosing what to renew.

use super::{Action, Plan, Settings, Step, Tolerance};
use crate::check::{Checker, Code, Criteria, Finding, Severity, Stop};
use crate::definition::{Definition, Needs};
use crate::profile::{Part, Profile, Role, Selector};
use crate::x509::Certificate;
use crate::{Error, Period};

/// What the user asked `renew` for.
#[derive(Clone, Debug, Default)]
pub struct Renewal {
    /// Every leaf.
    pub all: bool,
    /// These roles. With neither this nor `all`, the leaves that fail their check or expire soon.
    pub only: Vec<Selector>,
    /// What counts as soon. 30 days by default.
    pub expires_within: Option<Period>,
    /// Replace the keys too.
    pub new_key: bool,
}

/// What each leaf's step is chosen from.
struct Situation<'a> {
    definition: &'a Definition,
    renewal: &'a Renewal,
    named: Vec<Role>,
    findings: Vec<Finding>,
}

impl Plan {
    /// Reissues certificates under the same CA.
    pub fn renew(definition: Definition, renewal: &Renewal, settings: Settings) -> Result<Self, Stop> {
        let (profile, masters) = (&definition.profile, definition.cluster.master_count());
        let criteria = Criteria { expires_within: renewal.expires_within, ..Criteria::default() };
        let findings = Checker::new(settings.now, criteria).needed(&definition, &Needs::profile());
        let situation =
            Situation { definition: &definition, renewal, named: Selector::roles(&renewal.only, masters)?, findings };
        let extends_ca = situation.named.contains(&Role::Ca);
        require_ca(&situation.findings, |code| {
            code == Code::Expiring || (extends_ca && matches!(code, Code::Expired | Code::NotYetValid))
        })?;
        let ca = profile.certificate(Role::Ca).ok_or_else(|| Error::new("the profile has no CA"))?;

        let mut steps =
            vec![if extends_ca { extend(ca, renewal, settings)? } else { Step::new(Role::Ca, Action::Keep, "") }];
        for role in definition.leaves() {
            steps.push(situation.step(role)?);
        }
        let peers = profile.peer_count(Part::Certificate).max(profile.peer_count(Part::Key));
        let spare = (masters..peers).filter(|_| !situation.is_partial());
        steps.extend(spare.map(|index| Step::new(Role::EtcdPeer(index), Action::Drop, "no such master")));
        if steps.iter().any(|step| step.action != Action::Keep) {
            profile.refuse_first_stage()?;
        }
        let tolerance = if situation.is_partial() { Tolerance::Untouched } else { Tolerance::None };
        let mut notes = notes(&steps, renewal);
        if extends_ca {
            notes.extend(cut_lives(profile, &steps, settings)?);
        }
        Ok(Self { notes, steps, definition, settings, tolerance })
    }
}

impl Situation<'_> {
    fn is_partial(&self) -> bool {
        !self.named.is_empty() && !self.renewal.all
    }

    fn step(&self, role: Role) -> Result<Step, Stop> {
        let own: Vec<&Finding> =
            self.findings.iter().filter(|finding| finding.place.is_some_and(|place| place.role == role)).collect();
        let mut faults: Vec<Code> = own
            .iter()
            .filter(|finding| finding.blocks() || finding.code == Code::Expiring)
            .map(|finding| finding.code)
            .collect();
        faults.dedup();
        let is_absent = !self.definition.profile.roles().contains(&role);
        let is_asked = self.renewal.all || self.named.contains(&role);
        let is_due = !self.is_partial() && (is_absent || !faults.is_empty());
        if !is_asked && !is_due {
            return Ok(Step::new(role, Action::Keep, ""));
        } else if is_absent {
            return Ok(Step::new(role, Action::Issue, "missing"));
        }
        let reason = if faults.is_empty() {
            "asked for".to_owned()
        } else {
            faults.iter().map(|code| code.as_str()).collect::<Vec<_>>().join(", ")
        };
        // The API server's key signs tokens, so it goes only when named.
        if self.renewal.new_key && (role != Role::ApiServer || self.named.contains(&role)) {
            return Ok(Step::new(role, Action::Replace, &reason));
        }
        require_key(self.definition, role, &own)?;
        if !is_asked && faults.iter().any(|code| matches!(code, Code::Expired | Code::Expiring)) {
            self.require_time_left()?;
        }
        let action = if faults.contains(&Code::KeyMismatch) { Action::Refit } else { Action::Renew };
        Ok(Step::new(role, action, &reason))
    }

    /// No certificate outlives its CA, so one that is renewed under an expiring CA is due again at once.
    fn require_time_left(&self) -> Result<(), Stop> {
        let about_ca = self
            .findings
            .iter()
            .filter(|finding| finding.code == Code::Expiring && finding.place == Some(Role::Ca.certificate()));
        let fatal = about_ca.map(|finding| {
            finding
                .clone()
                .next(format!("{}; `--all` alone renews up to the CA's end", finding.next))
                .severity(Severity::Error)
        });
        Stop::unless_sound(fatal.collect()).map(drop)
    }
}

fn notes(steps: &[Step], renewal: &Renewal) -> Vec<String> {
    let has = |action: Action| steps.iter().any(|step| step.action == action);
    let keeps_token_key = steps.iter().any(|step| step.role == Role::ApiServer && step.action == Action::Renew);
    let extends_ca_alone = steps.iter().all(|step| (step.action == Action::Renew) == (step.role == Role::Ca));
    let notes = [
        (
            renewal.new_key && keeps_token_key,
            "The API server keeps its key, which signs service-account tokens. To replace it too, add --only apiserver.",
        ),
        (
            renewal.new_key && !has(Action::Replace) && !keeps_token_key,
            "--new-key was not used, as nothing is due. Add --all or --only.",
        ),
        (
            has(Action::Replace),
            "Nothing is revoked: an old key works until its certificate expires. After a leak, run `pki rotate-ca --new-key`.",
        ),
        (extends_ca_alone, "The other certificates keep their dates. `pki renew --all --validity PERIOD` renews them."),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
}

/// Stops on what no new leaf can mend: a fault of the CA, an absent profile, or a secret that could not be read.
pub(super) fn require_ca(findings: &[Finding], is_excused: impl Fn(Code) -> bool) -> Result<(), Stop> {
    let is_fatal = |finding: &&Finding| match finding.place {
        Some(place) if place.role == Role::Ca => !is_excused(finding.code),
        Some(_) => matches!(finding.code, Code::NearMiss | Code::Base64),
        None => true,
    };
    Stop::unless_sound(findings.iter().filter(is_fatal).cloned().collect()).map(drop)
}

/// A new certificate for the same key helps only if that key is sound.
fn require_key(definition: &Definition, role: Role, findings: &[&Finding]) -> Result<(), Stop> {
    let is_unusable = definition.profile.key(role).is_none();
    let is_fatal = |finding: &&Finding| {
        matches!(finding.code, Code::UnusableKey | Code::CaKeyReused)
            || (is_unusable && finding.place == Some(role.key()))
    };
    Stop::unless_sound(findings.iter().copied().filter(is_fatal).cloned().collect()).map(drop)
}

fn extend(ca: &Certificate, renewal: &Renewal, settings: Settings) -> Result<Step, Error> {
    if renewal.new_key && !renewal.all && renewal.only.len() == 1 {
        Err(Error::new("a CA with a new key would invalidate every certificate at once").hint("use `pki rotate-ca`"))
    } else if !ca.is_self_signed() {
        Err(Error::new(format!("the CA is issued by \"{}\", which alone can extend it", ca.issuer()))
            .hint("have it renewed for the same key and put the result in caCertificate, or use `pki rotate-ca`"))
    } else if settings.ca_validity.is_some_and(|period| period.after(settings.now) < ca.not_after()) {
        Err(Error::new(format!("that would shorten the CA, which is valid until {}", ca.not_after()))
            .hint("give a longer --ca-validity"))
    } else {
        Ok(Step::new(Role::Ca, Action::Renew, "asked for"))
    }
}

/// Before the CA's end moves. A leaf that it cut short keeps its length of life, though a longer one was wanted.
pub(super) fn cut_lives(before: &Profile, steps: &[Step], settings: Settings) -> Result<Option<String>, Error> {
    const FEWEST_DAYS: i64 = 31;
    let Some(ca) = before.certificate(Role::Ca).filter(|_| settings.validity.is_none()) else { return Ok(None) };
    let reissued =
        steps.iter().filter(|step| !step.changed().is_empty()).filter_map(|step| before.certificate(step.role));
    let cut = reissued.filter(|leaf| leaf.not_after() == ca.not_after() && leaf.not_before() > ca.not_before());
    match cut.map(|leaf| leaf.not_after().duration_since(leaf.not_before()).as_hours() / 24).min() {
        Some(days @ ..FEWEST_DAYS) => Err(Error::new(format!(
            "the CA's end cut certificates down to {days} days, and at that length they would be due again at once"
        ))
        .hint("say how long they are to last with --validity")),
        days => Ok(days.map(|days| {
            format!("The CA's end had cut certificates down to {days} days, and they keep that length. --validity sets another.")
        })),
    }
}
