//! Choosing what to renew.

use super::{Action, Plan, Settings, Step};
use crate::check::{Checker, Code, Criteria, Finding, Severity, Stop};
use crate::definition::{Definition, Needs};
use crate::profile::{Content, Part, Role, Selector};
use crate::x509::Certificate;
use crate::{Error, Period};

pub(super) const NEW_TOKEN_KEY: &str = "The API server gets a new key, which also signs service-account tokens: on a running cluster, every existing token becomes invalid.";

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

impl Plan {
    /// Reissues certificates under the same CA.
    pub fn renew(definition: Definition, renewal: &Renewal, settings: Settings) -> Result<Self, Stop> {
        let masters = definition.cluster.master_count();
        let named = Selector::roles(&renewal.only, masters)?;
        let extends_ca = named.contains(&Role::Ca);
        let criteria = Criteria { expires_within: renewal.expires_within, ..Criteria::default() };
        let findings = Checker::new(settings.now, criteria).needed(&definition, &Needs::profile());
        require_ca(&findings, |code| {
            code == Code::Expiring || extends_ca && matches!(code, Code::Expired | Code::NotYetValid)
        })?;
        let ca = definition.profile.certificate(Role::Ca).ok_or_else(|| Error::new("the profile has no CA"))?;
        let mut notes = Vec::new();
        let mut steps =
            vec![if extends_ca { extend(ca, renewal, settings)? } else { Step::new(Role::Ca, Action::Keep, "") }];
        let is_partial = !named.is_empty() && !renewal.all;
        for role in definition.roles().skip(1) {
            let own: Vec<&Finding> =
                findings.iter().filter(|finding| finding.place.is_some_and(|place| place.role == role)).collect();
            let mut codes: Vec<&str> = own
                .iter()
                .filter(|finding| finding.blocks() || finding.code == Code::Expiring)
                .map(|finding| finding.code.as_str())
                .collect();
            codes.dedup();
            let is_absent = !definition.profile.roles().contains(&role);
            let is_asked = renewal.all || named.contains(&role);
            // The API server's key signs tokens, so it goes only when named.
            let new_key = renewal.new_key && (role != Role::ApiServer || named.contains(&role));
            let action = match () {
                () if !is_asked && (is_partial || codes.is_empty() && !is_absent) => Action::Keep,
                () if is_absent => Action::Issue,
                () if new_key => Action::Replace,
                () => Action::Renew,
            };
            if action == Action::Renew {
                require_key(&definition, role, &own)?;
                let ends_with_ca =
                    definition.profile.certificate(role).is_some_and(|old| old.not_after() >= ca.not_after());
                if !is_asked && !extends_ca && ends_with_ca && codes == [Code::Expiring.as_str()] {
                    return Err(ca_ends_too(&findings));
                }
            }
            match (role, action) {
                (Role::ApiServer, Action::Issue | Action::Replace) => notes.push(NEW_TOKEN_KEY.to_owned()),
                (Role::ApiServer, Action::Renew) if renewal.new_key => notes.push(
                    "The API server keeps its key, which signs service-account tokens. To replace it too, add --only apiserver.".to_owned(),
                ),
                _ => {}
            }
            let reason = match action {
                Action::Keep => String::new(),
                Action::Issue => "missing".to_owned(),
                _ if codes.is_empty() => "asked for".to_owned(),
                _ => codes.join(", "),
            };
            steps.push(Step::new(role, action, &reason));
        }
        let peers = definition.profile.peer_count(Part::Certificate).max(definition.profile.peer_count(Part::Key));
        steps.extend(
            (masters..peers)
                .filter(|_| !is_partial)
                .map(|index| Step::new(Role::EtcdPeer(index), Action::Drop, "no such master")),
        );
        if steps.iter().any(|step| step.action == Action::Replace) {
            notes.push("Nothing is revoked: an old key works until its certificate expires. After a leak, run `pki rotate-ca --new-key`.".to_owned());
        }
        let is_bridged = |step: &Step| {
            step.action != Action::Keep
                && definition.profile.chain(step.role).get(1).is_some_and(|next| next.public_key() != ca.public_key())
        };
        if steps.iter().any(is_bridged) {
            notes.push("Renewed certificates are signed by caCertificate itself. If this is stage 1 of a rotation, do not use them: go on to stage 2.".to_owned());
        }
        Ok(Self { steps, notes, definition, settings, is_partial })
    }
}

/// Stops on what no new leaf can mend: a fault of the CA, an absent profile, or a secret that could not be read.
pub(super) fn require_ca(findings: &[Finding], is_excused: impl Fn(Code) -> bool) -> Result<(), Stop> {
    let is_fatal = |finding: &&Finding| match finding.place {
        Some(place) => {
            place.role == Role::Ca && !is_excused(finding.code) || matches!(finding.code, Code::NearMiss | Code::Base64)
        }
        None => true,
    };
    Stop::unless_sound(findings.iter().filter(is_fatal).cloned().collect()).map(drop)
}

/// A new certificate for the same key helps only if that key is sound.
pub(super) fn require_key(definition: &Definition, role: Role, findings: &[&Finding]) -> Result<(), Stop> {
    let is_usable = matches!(definition.profile.slot(role.key()).content, Content::Material(_));
    let is_fatal = |finding: &Finding| {
        matches!(finding.code, Code::UnusableKey | Code::CaKeyReused) || !is_usable && finding.place == Some(role.key())
    };
    Stop::unless_sound(findings.iter().copied().filter(|finding| is_fatal(finding)).cloned().collect()).map(drop)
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

/// No certificate outlives its CA, so renewing one that ends with the CA would gain nothing.
fn ca_ends_too(findings: &[Finding]) -> Stop {
    let about_ca = findings.iter().filter(|finding| finding.place == Some(Role::Ca.certificate()));
    Stop::Findings(about_ca.map(|finding| finding.clone().severity(Severity::Error)).collect())
}
