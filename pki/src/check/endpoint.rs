//! Checking servers, and the roots that are to be trusted for them.

use super::{Checker, Code, Finding, Problem, Report};
use crate::azure::net::{Endpoint, Network};
use crate::formats::CertificateSet;
use crate::x509::{Certificate, Name, Purpose, Trust};
use crate::{Error, Input, Remedy, azure};

impl Checker {
    /// Checks certificates that are about to be trusted.
    pub(crate) fn roots_themselves(&self, roots: &[Certificate]) -> Vec<Finding> {
        let trust = Trust::new(roots);
        let check = |root: &Certificate| {
            let report = self.certificates_under(&CertificateSet::presented(vec![root.clone()]), &trust, &[], &[]);
            let no_ca = root.why_not_a_signer().filter(|_| !root.is_self_signed());
            let no_ca = no_ca.map(|reason| Problem::CloudRootIsNoCa { certificate: root.clone(), reason }.into());
            report.findings.into_iter().chain(no_ca)
        };
        roots.iter().flat_map(check).collect()
    }

    /// Connects to an endpoint and checks its chain: against the user's roots, or else the system's and `cloud_roots`.
    pub fn endpoint(&self, endpoint: &Endpoint, network: &Network, cloud_roots: &[Certificate]) -> Report {
        let names = if self.criteria.names.is_empty() { &[endpoint.host()][..] } else { &self.criteria.names };
        let purpose = self.criteria.purpose.unwrap_or(Purpose::Server);
        self.served_chain(endpoint, network, (self.roots.as_ref(), cloud_roots), purpose, names)
    }

    /// Checks a custom cloud's management and sign-in endpoints against the system's roots and `cloud_roots`.
    pub(crate) fn cloud_endpoints(
        &self,
        (management, sign_in): (Endpoint, Option<Endpoint>),
        network: &Network,
        cloud_roots: &[Certificate],
    ) -> Vec<(String, Report)> {
        let check = |endpoint: &Endpoint| {
            let mut report =
                self.served_chain(endpoint, network, (None, cloud_roots), Purpose::Server, &[endpoint.host()]);
            report.findings = report.findings.into_iter().map(for_cloud).collect();
            (endpoint.to_string(), report)
        };
        let first = check(&management);
        let sign_in = match sign_in {
            Some(endpoint) => Ok(endpoint),
            None if first.1.findings.iter().any(|finding| finding.code() == Code::Unreachable) => {
                Err(Error::new("the management endpoint, which gives its address, cannot be reached"))
            }
            None => azure::sign_in_endpoint(&management, network, &self.system_and(cloud_roots), self.at)
                .map_err(|failure| failure.error),
        };
        let unknown = |error| ("the sign-in endpoint".to_owned(), Problem::Unreachable { error }.into());
        vec![first, sign_in.map_or_else(unknown, |endpoint| check(&endpoint))]
    }

    fn served_chain(
        &self,
        endpoint: &Endpoint,
        network: &Network,
        (only_roots, cloud_roots): (Option<&Trust>, &[Certificate]),
        purpose: Purpose,
        names: &[Name],
    ) -> Report {
        let chain = match network.presented_chain(endpoint, &|| self.system_and(cloud_roots)) {
            Ok(chain) => CertificateSet::presented(chain),
            Err(error) => return Problem::Unreachable { error }.into(),
        };
        let check = |trust: &Trust| self.certificates_under(&chain, trust, &[purpose], names);
        only_roots.map_or_else(|| check(&Trust::new(&self.system_and(cloud_roots))), check)
    }

    fn system_and(&self, others: &[Certificate]) -> Vec<Certificate> {
        self.system().roots().chain(others).cloned().collect()
    }
}

/// Nodes must trust a cloud's endpoint too, so the advice is the cloud's root and not a root for this run.
pub(super) fn for_cloud(finding: Finding) -> Finding {
    match finding.code() {
        Code::MissingIntermediate | Code::WrongRoot => {
            finding.remedy(Remedy::from(Input::CloudRoot).or("if it is an intermediate, have the server send it"))
        }
        _ => finding,
    }
}
