//! What mends a fault of a cluster's own certificate or key.

use jiff::SignedDuration;

use super::{Checker, Code, Finding};
use crate::definition::{Entry, Profile};
use crate::x509::Certificate;
use crate::{Dates, Remedy};

impl Checker {
    /// In a cluster, the remedy for most faults is to issue the certificate again.
    pub(super) fn with_remedy(&self, finding: Finding, profile: &Profile) -> Finding {
        let Some(entry) = finding.part.map(|part| part.entry) else { return finding };
        let new_key = || Remedy::RenewWithNewKey(entry.to_string());
        let remedy = match (finding.code(), entry.is_ca()) {
            _ if entry.row().is_made_on_nodes => Remedy::RenewFrontProxy,
            _ if entry.is_key_pair() => "restore the pair from another master or a backup".into(),
            (Code::Expired | Code::Expiring | Code::NotYetValid, _) => self.for_dates(entry, profile),
            (Code::WeakKey, true) if profile.certificate(entry).is_some_and(Certificate::is_self_signed) => {
                Remedy::RotateCa
            }
            (Code::WeakKey, true) => Remedy::RotateUnderParent.or(Remedy::RotateToGivenCa),
            (Code::WrongUsage, true) => {
                Remedy::manual("use a CA that allows both server and client authentication").or(Remedy::IssueCa)
            }
            (Code::WeakKey, false) => new_key(),
            (Code::UnusableKey, _) => Remedy::manual("convert it with `openssl ec`").or(new_key()),
            (Code::CaKeyReused, _) => new_key().or(Remedy::RotateKeys),
            (Code::KeyMismatch, false) => Remedy::manual("restore the right key").or(Remedy::Renew),
            (Code::WrongUsage | Code::WeakSignature, false) => Remedy::Renew,
            _ => return finding,
        };
        finding.remedy(remedy)
    }

    /// A renewed certificate lasts as long as the old one and no longer than its CA, and either may be too little.
    fn for_dates(&self, entry: Entry, profile: &Profile) -> Remedy {
        let days = |length: SignedDuration| length.as_hours().div_euclid(24);
        let wanted = days(self.horizon.duration_since(self.at)) + 1;
        let is_short = |certificate: &Certificate| {
            days(certificate.not_after().duration_since(certificate.not_before())) <= wanted.max(31)
        };
        let longer = (2 * wanted).max(365);
        let ca = entry.issuer().unwrap_or(entry);
        let due_ca = profile.certificate(ca).filter(|ca| self.at < ca.not_before() || ca.not_after() < self.horizon);
        if due_ca.is_some_and(|ca| !ca.is_self_signed()) {
            return Remedy::RenewIntermediate;
        }
        let leaves = profile.entries().into_iter().filter(|leaf| leaf.issuer() == Some(ca));
        Remedy::RenewDates(Box::new(Dates {
            ca: due_ca.map(|_| ca.to_string()),
            within_days: self.criteria.expires_within.map(|_| wanted).filter(|_| due_ca.is_none()),
            validity_days: leaves.filter_map(|leaf| profile.certificate(leaf)).any(is_short).then_some(longer),
            ca_validity_days: due_ca.is_some_and(is_short).then_some(10 * longer),
        }))
    }
}
