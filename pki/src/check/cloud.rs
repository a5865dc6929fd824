//! Checking a custom cloud's roots and endpoints.

use super::{Checker, Code, Finding, Outcome, vault, wording};
use crate::apimodel::ApiModel;
use crate::azure::net::{Endpoint, Network};
use crate::target::Holding;
use crate::x509::{Certificate, Purpose, Trust};
use crate::{Error, azure};

impl Checker {
    pub(super) fn cloud_roots(&self, model: &ApiModel) -> Vec<Finding> {
        let mut findings = match model.cloud_roots() {
            Ok(roots) => self.roots_themselves(&roots),
            Err(error) => {
                vec![Finding::from_error(Code::CloudRootsInvalid, "nodes could not install these roots", &error)]
            }
        };
        if model.is_stack_hub() && model.cloud_roots() != Ok(Vec::new()) {
            findings.push(Finding::new(
                Code::CloudRootsIgnored,
                "aks-engine ignores this field on Azure Stack Hub",
                "a value",
            ));
        }
        findings.into_iter().map(|finding| finding.in_field(ApiModel::CLOUD_ROOTS)).collect()
    }

    /// Checks certificates that are about to be trusted.
    pub(crate) fn roots_themselves(&self, roots: &[Certificate]) -> Vec<Finding> {
        let trust = Trust::new(roots);
        let check = |root: &Certificate| {
            let mut findings = self.holding_under(&Holding::presented(vec![root.clone()]), &trust, &[], &[]).findings;
            if let Some(reason) = root.why_not_a_signer().filter(|_| !root.is_self_signed()) {
                findings.push(Finding::new(
                    Code::CloudRootsInvalid,
                    format!("{} is not a CA", wording::named(root)),
                    reason,
                ));
            }
            findings
        };
        roots.iter().flat_map(check).collect()
    }

    /// Connects to an endpoint and checks its chain: against the user's roots, or else the system's and `cloud_roots`.
    pub fn endpoint(&self, endpoint: &Endpoint, network: &Network, cloud_roots: &[Certificate]) -> Outcome {
        let chain = match network.presented_chain(endpoint, &|| self.system_and(cloud_roots)) {
            Ok(chain) => Holding::presented(chain),
            Err(error) => return unreachable(&error).into(),
        };
        let names = if self.criteria.names.is_empty() { &[endpoint.host()][..] } else { &self.criteria.names };
        let check =
            |trust| self.holding_under(&chain, trust, &[self.criteria.purpose.unwrap_or(Purpose::Server)], names);
        match &self.roots {
            Some(trust) => check(trust),
            None => check(&Trust::new(&self.system_and(cloud_roots))),
        }
    }

    /// Checks a custom cloud's management and sign-in endpoints against the roots that its nodes will have.
    pub fn cloud_endpoints(
        &self,
        model: &ApiModel,
        network: &Network,
        cloud_roots: &[Certificate],
    ) -> Vec<(String, Outcome)> {
        let (management, sign_in) = match model.cloud_endpoints() {
            Ok(endpoints) => endpoints,
            Err(error) => {
                return vec![(
                    "endpoints".to_owned(),
                    Finding::from_error(Code::NothingToCheck, "the apimodel names no custom cloud's endpoints", &error)
                        .into(),
                )];
            }
        };
        let mut roots = self.system_and(cloud_roots);
        roots.extend(model.cloud_roots().ok().filter(|_| !model.is_stack_hub()).unwrap_or_default());
        let trust = Trust::new(&roots);
        let check = |endpoint: &Endpoint| {
            let mut outcome = match network.presented_chain(endpoint, &|| roots.clone()) {
                Ok(chain) => {
                    self.holding_under(&Holding::presented(chain), &trust, &[Purpose::Server], &[endpoint.host()])
                }
                Err(error) => unreachable(&error).into(),
            };
            outcome.findings.iter_mut().for_each(|finding| finding.next = vault::for_cloud(finding));
            (endpoint.to_string(), outcome)
        };
        let first = check(&management);
        let sign_in = match sign_in {
            Some(endpoint) => Ok(endpoint),
            None if first.1.findings.iter().any(|finding| finding.code == Code::Unreachable) => {
                Err(Error::new("the management endpoint cannot be reached"))
            }
            None => azure::sign_in_endpoint(&management, network, &roots, self.at).map_err(|failure| failure.error),
        };
        let unknown = |error| {
            let finding = Finding::from_error(
                Code::Unreachable,
                "the management endpoint did not say where the sign-in endpoint is",
                &error,
            );
            ("the sign-in endpoint".to_owned(), finding.expected("the cloud's metadata").into())
        };
        vec![first, sign_in.map_or_else(unknown, |endpoint| check(&endpoint))]
    }

    fn system_and(&self, others: &[Certificate]) -> Vec<Certificate> {
        self.system().roots().chain(others).cloned().collect()
    }
}

/// The finding for an endpoint that showed no certificate.
pub fn unreachable(error: &Error) -> Finding {
    Finding::from_error(Code::Unreachable, "the endpoint's certificate could not be had", error)
}
