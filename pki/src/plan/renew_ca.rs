//! Giving a CA a later end under the same name and key, so that nodes with either certificate trust each other.

use super::{Action, Reason, Renewal, Settings};
use crate::definition::{Definition, Entry, Profile, Value};
use crate::x509::Certificate;
use crate::{Cause, Error, Input, Remedy, Result};

const LONGER_PARENT: &str = "renew the parent first, or give one that lasts longer";

impl Renewal {
    /// What happens to a CA that was named.
    pub(super) fn extend(&self, ca: &Certificate, settings: Settings) -> Result<(Action, Reason)> {
        let is_shorter = |end| end < ca.not_after();
        // A root that comes under a parent has to accept the parent's end.
        let parent = self.parent.as_ref().filter(|_| !ca.is_self_signed());
        if self.new_key && !self.all && self.only.len() == 1 {
            Err(Cause::CaKeyCannotChange.hint(Remedy::RotateCa))
        } else if !ca.is_self_signed() && self.parent.is_none() {
            Err(Cause::CaIsIntermediate { issuer: ca.issuer().to_string() }.hint(Remedy::RenewIntermediate))
        } else if settings.ca_validity.is_some_and(|period| is_shorter(period.after(settings.now))) {
            Err(Cause::WouldShortenCa(ca.not_after()).hint(Input::LongerCaValidity))
        } else if parent.is_some_and(|parent| is_shorter(parent.end())) {
            Err(Cause::WouldShortenCa(ca.not_after()).hint(LONGER_PARENT))
        } else if parent.is_some_and(|parent| parent.end() == ca.not_after() && ca.is_issued_by(parent.certificate())) {
            let end = ca.not_after();
            Err(Error::new(format!("the CA already lasts as long as its parent, until {end}")).hint(LONGER_PARENT))
        } else {
            Ok((Action::Renew, Reason::Requested))
        }
    }

    /// Puts each given certificate in the place of the one for the same key. Gives the CAs that changed.
    pub(super) fn take_given(&self, definition: &mut Definition) -> Result<Vec<Entry>> {
        let mut matches = Vec::new();
        for ca in definition.entries().filter(|entry| entry.is_ca()) {
            let Some(old) = definition.profile.certificate(ca) else { continue };
            let Some(new) = Certificate::latest_for(old.public_key(), &self.ca_certificates) else { continue };
            if new.subject() != old.subject() {
                let cause = Cause::CaRenamed { old: old.subject().to_string(), new: new.subject().to_string() };
                return Err(cause.hint("ask its issuer to keep the request's subject, byte for byte"));
            } else if new.not_after() < old.not_after() && (!old.is_self_signed() || new.is_self_signed()) {
                return Err(Cause::WouldShortenCa(old.not_after()).hint("give the newer certificate"));
            }
            matches.push((ca, (new != old).then(|| new.clone())));
        }
        // Without a CA's certificate there is nothing to match, and the check that follows says why.
        let has_every_ca = definition.entries().all(|ca| !ca.is_ca() || definition.profile.certificate(ca).is_some());
        if matches.is_empty() && !self.ca_certificates.is_empty() && has_every_ca {
            let error = Error::new("the given certificate is not for the key of the cluster's CA");
            return Err(error.hint(Remedy::RequestCa.or(Remedy::RotateToGivenCa)));
        }
        let mut changed = Vec::new();
        for (ca, new) in matches.into_iter().filter_map(|(ca, new)| Some((ca, new?))) {
            definition.profile.set(Value::chain(ca, vec![new]));
            changed.push(ca);
        }
        Ok(changed)
    }
}

/// Whether a leaf ends only because its CA's old certificate did, and the new one lasts longer.
pub(super) fn can_last_longer(leaf: Entry, before: &Profile, after: &Profile) -> bool {
    let end = |profile: &Profile, entry| profile.certificate(entry).map(Certificate::not_after);
    leaf.issuer().is_some_and(|ca| end(before, leaf) == end(before, ca) && end(before, ca) < end(after, ca))
}
