//! Moving a running cluster to a new CA, in stages whose neighbours trust each other.

use super::renew::{cut_lives, require_ca};
use super::{Action, Done, Plan, Settings, Step, Tolerance};
use crate::check::{Checker, Code, Finding, Stop};
use crate::definition::{Definition, Needs};
use crate::profile::{Material, Part, Place, Role};
use crate::x509::{Authority, Progress, Template, Validity};
use crate::{Error, Result};

/// The folders of the three stages, in the order in which they are rolled out.
pub const STAGES: [&str; 3] = ["1-reissue", "2-switch", "3-finish"];

/// The plan for the last stage, and the old CA that bridges to it.
#[derive(Clone, Debug)]
pub struct Rotation {
    /// What happens to each role.
    pub plan: Plan,
    before: Definition,
    old: Authority,
}

impl Rotation {
    /// Plans the move to `new`, or to a CA that is generated.
    pub fn new(before: Definition, new: Option<Authority>, new_key: bool, settings: Settings) -> Result<Self, Stop> {
        let findings = Checker::plain(settings.now).needed(&before, &Needs::profile());
        let old = bridging_ca(&before, &findings)?;
        let mut definition = before.clone();
        let mut steps =
            vec![Step::new(Role::Ca, if new.is_some() { Action::Adopt } else { Action::Replace }, "the new CA")];
        if let Some(new) = new {
            if new.certificate.subject() == old.certificate.subject() || new.key == old.key {
                let error = Error::new("the new CA has the name or the key of the old one");
                return Err(error
                    .hint("give a CA with a name and a key of its own; `pki renew --only ca` extends the old one")
                    .into());
            }
            definition.store(Role::Ca.certificate(), Material::of_certificates(vec![new.certificate]).into());
            definition.store(Role::Ca.key(), Material::of_key(new.key)?.into());
        }
        // Nodes keep their keys, so each must be the one that is in use.
        let is_unfit = |finding: &&Finding| {
            matches!(finding.code, Code::ProfileIncomplete | Code::PeerCount)
                || (!new_key && finding.place.is_some_and(|place| place.part == Part::Key))
        };
        Stop::unless_sound(findings.iter().filter(is_unfit).cloned().collect())?;
        let action = if new_key { Action::Replace } else { Action::Renew };
        steps.extend(before.leaves().map(|role| Step::new(role, action, "under the new CA")));
        let mut notes = vec![format!(
            "Stage 2 must be on every node before the old CA expires, at {}.",
            old.certificate.not_after()
        )];
        notes.extend(cut_lives(&before.profile, &steps, settings)?);
        Ok(Self { plan: Plan { steps, notes, definition, settings, tolerance: Tolerance::None }, before, old })
    }

    /// The files that differ from the stage before, in the order of [`STAGES`].
    pub fn changes(&self) -> [Vec<Place>; 3] {
        [
            self.plan.leaf_steps().flat_map(Step::changed).collect(),
            Role::Ca.places().to_vec(),
            self.before.leaves().map(Role::certificate).collect(),
        ]
    }

    /// As [`Plan::rehearse`], for all three stages.
    pub fn rehearse(&self) -> Result<Vec<Finding>, Stop> {
        let [.., last] = Self { plan: self.plan.with_quick_keys(), ..self.clone() }.carry_out(&|_, _| {})?;
        Ok(last.warnings)
    }

    /// The three stages, each checked, in the order of [`STAGES`].
    pub fn carry_out(&self, progress: Progress<'_>) -> Result<[Done; 3], Stop> {
        let finish = self.plan.carry_out(progress)?;
        let new =
            finish.definition.profile.authority().ok_or_else(|| Error::new("the new CA is not at hand"))?.certificate;
        let validity = Validity::until(self.plan.settings.now, new.not_after());
        let bridge = self.old.sign(&Template::ca_like(&new, validity), new.public_key())?;
        let mut switch = finish.definition.clone();
        for role in finish.definition.leaves() {
            let chain = [finish.definition.profile.chain(role), std::slice::from_ref(&bridge)].concat();
            switch.store(role.certificate(), Material::of_certificates(chain).into());
        }
        let mut reissue = switch.clone();
        for place in Role::Ca.places() {
            reissue.store(place, self.before.profile.slot(place).clone());
        }
        // A weak old CA is a reason to rotate, not to refuse.
        let is_old_weakness =
            |finding: &Finding| finding.code == Code::WeakKey && finding.place == Some(Role::Ca.certificate());
        Ok([self.plan.checked(reissue, is_old_weakness)?, self.plan.checked(switch, |_| false)?, finish])
    }
}

/// The old CA, if it can sign the new one.
fn bridging_ca(before: &Definition, findings: &[Finding]) -> Result<Authority, Stop> {
    let cannot = |reason: &str, hint: &str| {
        Stop::from(Error::new(format!("the old CA cannot cross-sign a new one: {reason}")).hint(hint))
    };
    let with_outage = "run `pki init` on the apimodel without its certificateProfile, and change all nodes at once";
    let profile = &before.profile;
    if findings.iter().any(|finding| finding.code == Code::Expired && finding.place == Some(Role::Ca.certificate())) {
        return Err(cannot("it has expired", "bring the cluster back with `pki renew --only ca --all` first"));
    } else if profile.certificate(Role::Ca).is_some() && profile.slot(Role::Ca.key()).is_empty() {
        return Err(cannot(
            "its key is gone",
            &format!("every master has a copy, which `pki init --from` recovers; otherwise {with_outage}"),
        ));
    } else if profile.certificate(Role::Ca).is_some_and(|ca| ca.path_length() == Some(0)) {
        return Err(cannot("its path length is 0, which allows no CA below it", with_outage));
    }
    profile.refuse_first_stage()?;
    require_ca(findings, |code| code == Code::WeakKey)?;
    Ok(profile.authority().ok_or_else(|| Error::new("the profile has no CA"))?)
}
