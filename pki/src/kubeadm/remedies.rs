//! The checker and the planner know no layout. Their findings get their places here, and remedies that work here.

use jiff::SignedDuration;

use super::table;
use super::{Home, Tree};
use crate::Remedy;
use crate::check::{Code, Finding};
use crate::definition::Entry;
use crate::x509::Certificate;

pub(super) const ROTATE_BY_HAND: &str =
    "replace the CA as \"Manual Rotation of CA Certificates\" in the Kubernetes documentation describes";

const OWN_CA_IN_SECRET: &str = "give this Secret a CA of its own. In a running cluster, the nodes then need it too, with new certificates under it";

/// What to do about a kubeconfig of another cluster.
pub(super) fn replace_kubeconfig(owner: Entry) -> String {
    format!(
        "it is for another cluster: move it away, and make this one's on the node with \
         `kubeadm init phase kubeconfig {} --config FILE`",
        owner.row().alias
    )
}

impl Tree {
    pub(super) fn located(&self, findings: Vec<Finding>) -> Vec<Finding> {
        let extends_ca =
            |finding: &&Finding| matches!(&finding.remedy, Remedy::RenewDates(dates) if dates.ca.is_some());
        let entries = findings.iter().filter(extends_ca).filter_map(|finding| Some(finding.part?.entry));
        let due = self.ending_with(&entries.map(|entry| entry.issuer().unwrap_or(entry)).collect::<Vec<_>>());
        let locate = |finding: Finding| {
            let Some(part) = finding.part else { return finding };
            let place = Some(self.place(part));
            let remedy = match (&self.home, finding.code()) {
                (Home::Secrets(_), Code::SharedCa) => OWN_CA_IN_SECRET.into(),
                _ => self.remedy(finding.remedy.clone(), part.entry, &due),
            };
            match self.home {
                Home::Folder(_) => Finding { file: place, field: None, remedy, ..finding },
                Home::Secrets(_) => Finding { file: None, field: place, remedy, ..finding },
            }
        };
        findings.into_iter().map(locate).collect()
    }

    /// `due` has the CAs that must be extended together, since one that has expired stops a renewal.
    pub(super) fn remedy(&self, usual: Remedy, about: Entry, due: &[Entry]) -> Remedy {
        let signed_by = |cas: &[Entry], step: Remedy| {
            let is_external = cas.iter().any(|ca| self.definition.profile.get(ca.key()).is_none());
            if is_external { Remedy::WithCaKey(step.into()) } else { step }
        };
        let is_in_secrets = matches!(self.home, Home::Secrets(_));
        let kubeconfig = self.kubeconfigs.get(&about);
        match usual {
            _ if kubeconfig.is_some_and(|config| config.is_for_other_cluster(&self.definition.profile)) => {
                replace_kubeconfig(about).into()
            }
            Remedy::Either(both) => self.remedy(both.0, about, due).or(self.remedy(both.1, about, due)),
            Remedy::Manual(_) | Remedy::Give(_) | Remedy::IssueCa => usual,
            Remedy::RotateCa | Remedy::RotateKeys | Remedy::RotateToGivenCa | Remedy::RotateUnderParent => {
                ROTATE_BY_HAND.into()
            }
            Remedy::RenewIntermediate | Remedy::RequestCa => {
                "have the CA's issuer renew it for the same key, and put the result in its place".into()
            }
            _ if is_in_secrets && about.row().name == table::ADMIN => {
                "delete this Secret, and Cluster API's control plane controller makes it again".into()
            }
            _ if is_in_secrets => "renew it for the same key, and update the Secret and the nodes".into(),
            Remedy::RenewDates(mut dates) if dates.ca.is_some() => {
                dates.ca = Some(due.iter().map(ToString::to_string).collect::<Vec<_>>().join(","));
                let cas: Vec<Entry> = self.definition.entries().filter(|entry| entry.is_ca()).collect();
                signed_by(&cas, Remedy::RenewDates(dates))
            }
            _ => signed_by(&[about.issuer().unwrap_or(about)], usual),
        }
    }

    /// The root CAs that end no later than about when the last of `cas` does. kubeadm makes all three within seconds.
    fn ending_with(&self, cas: &[Entry]) -> Vec<Entry> {
        let root = |ca: &Entry| self.definition.profile.certificate(*ca).filter(|root| root.is_self_signed());
        let Some(last) = cas.iter().filter_map(root).map(Certificate::not_after).max() else { return Vec::new() };
        let ends_by_then = |root: &Certificate| root.not_after().duration_since(last) < SignedDuration::from_hours(24);
        self.definition.entries().filter(|ca| ca.is_ca() && root(ca).is_some_and(ends_by_then)).collect()
    }
}
