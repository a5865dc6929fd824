//! What renewing needs of an apimodel, beside the plan.

use jiff::Timestamp;

use super::{ApiModel, Cluster, OtherSecrets, VaultSource, ca};
use crate::check::{Code, Refusal, refuse_faults};
use crate::definition::{Scope, Value};
use crate::plan::Plan;
use crate::x509::{Authority, Name};
use crate::{Cause, Remedy, Result};

impl ApiModel {
    /// Removes these from `masterProfile.subjectAltNames`.
    pub fn remove_names(&mut self, unwanted: &[Name]) -> Result<()> {
        for (index, listed) in self.extra_names()?.iter().enumerate().rev() {
            if unwanted.iter().any(|name| name.is_same_as(listed)) {
                self.entry("masterProfile.subjectAltNames").items().remove(index);
            }
        }
        Ok(())
    }

    /// Refuses to let `plan` add a private key to this apimodel if it keeps its keys in a vault. Such a file is shared
    /// and committed.
    pub fn refuse_inline_keys(&self, plan: &Plan) -> Result<()> {
        let stored = self.profile()?;
        let (inline, in_vault): (Vec<&Value>, Vec<&Value>) =
            stored.values().filter(|value| value.part().is_key()).partition(|key| key.reference.is_none());
        // With only its CA in a vault, it is a secret file already.
        let is_secret =
            inline.iter().any(|key| key.pem().is_some()) && in_vault.iter().all(|key| key.part().entry.is_ca());
        match plan.key_added_to(&stored).filter(|_| stored.has_references() && !is_secret) {
            Some(key) => Err(Cause::KeyAmongReferences { field: key.to_string() }.hint(Remedy::WriteElsewhereAndPush)),
            None => Ok(()),
        }
    }
}

impl Cluster {
    /// Its CA, in order to have that renewed. So it may have expired.
    pub fn ca_to_renew(mut self, vaults: VaultSource<'_>, now: Timestamp) -> Result<Authority, Refusal> {
        let scope = Scope::Only(ca().parts().to_vec());
        self.resolve(&scope, OtherSecrets::None, vaults, now);
        let findings = self.findings(&scope, OtherSecrets::None, now);
        refuse_faults(findings.into_iter().filter(|finding| finding.code() != Code::Expired))?;
        Ok(self.definition.profile.authority(ca())?)
    }
}
