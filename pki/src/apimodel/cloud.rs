//! What an apimodel says about its cloud.

use super::ApiModel;
use crate::azure::CloudChoice;
use crate::azure::net::{Endpoint, Network};
use crate::check::{Checker, Finding, Problem, Report};
use crate::x509::{Bundle, Certificate, Name, no_password};
use crate::{Error, Input, Result, text};

const CUSTOM: &str = "customCloudProfile";

impl ApiModel {
    /// The field that holds a custom cloud's roots.
    pub(crate) const CLOUD_ROOTS: &str = "customCloudProfile.customCloudRootCertificates";

    /// The cloud that follows from `location`.
    ///
    /// An apimodel may come from a pull request, so a custom cloud's endpoints are never taken from it.
    pub fn cloud(&self) -> Result<CloudChoice> {
        if !self.has_custom_cloud() {
            return CloudChoice::of_region(self.location()?.as_deref().unwrap_or_default());
        }
        let portal = self.portal_domain().ok().flatten().map(|domain| format!("https://portal.{domain}/"));
        let error = Error::new("the apimodel is for a custom cloud, and it alone does not decide where credentials go");
        Err(error.hint(Input::Cloud(portal)))
    }

    /// Checks the custom cloud's management and sign-in endpoints against the roots that its nodes will have.
    pub fn check_endpoints(
        &self,
        checker: &Checker,
        network: &Network,
        given_roots: &[Certificate],
    ) -> Vec<(String, Report)> {
        let own_roots = self.cloud_roots().ok().filter(|_| !self.is_stack_hub()).unwrap_or_default();
        match self.cloud_endpoints() {
            Ok(endpoints) => checker.cloud_endpoints(endpoints, network, &[given_roots, &own_roots].concat()),
            Err(error) => {
                let problem = Problem::NothingToCheck { wanted: "custom cloud's endpoint", found: error.to_string() };
                vec![("endpoints".to_owned(), problem.into())]
            }
        }
    }

    pub(super) fn cloud_root_findings(&self, checker: &Checker) -> Vec<Finding> {
        let roots = self.cloud_roots();
        let is_ignored = self.is_stack_hub() && roots != Ok(Vec::new());
        let mut findings = match roots {
            Ok(roots) => checker.roots_themselves(&roots),
            Err(error) => vec![Problem::UnusableCloudRoots { error }.into()],
        };
        findings.extend(is_ignored.then(|| Problem::CloudRootsIgnored.into()));
        findings.into_iter().map(|finding| finding.in_field(Self::CLOUD_ROOTS)).collect()
    }

    /// Whether it has a `customCloudProfile`.
    pub fn has_custom_cloud(&self) -> bool {
        self.field(CUSTOM).is_ok_and(|field| field.node.is_some())
    }

    pub(crate) fn is_stack_hub(&self) -> bool {
        let name = self.environment("name").ok().flatten();
        self.has_custom_cloud() && name.is_none_or(|name| name.eq_ignore_ascii_case("AzureStackCloud"))
    }

    /// The custom cloud's management endpoint, and its sign-in endpoint if the apimodel has it.
    pub(crate) fn cloud_endpoints(&self) -> Result<(Endpoint, Option<Endpoint>)> {
        let given = |key| {
            let parse =
                |url: &str| url.parse().map_err(|error: Error| error.within(format!("{CUSTOM}.environment.{key}")));
            self.environment(key)?.map(parse).transpose()
        };
        let management = match (given("resourceManagerEndpoint")?, self.portal_domain()?) {
            (Some(endpoint), _) => endpoint,
            (None, Some(domain)) => format!("https://management.{domain}").parse()?,
            (None, None) => {
                return Err(self.field(CUSTOM)?.wrong("expected portalURL or environment.resourceManagerEndpoint"));
            }
        };
        Ok((management, given("activeDirectoryEndpoint")?))
    }

    /// The certificates in `customCloudRootCertificates`, entry by entry.
    pub(crate) fn cloud_roots(&self) -> Result<Vec<Certificate>> {
        let field = self.field(Self::CLOUD_ROOTS)?;
        let mut roots = Vec::new();
        for (index, entry) in field.text()?.into_iter().flat_map(|list| list.split(',')).enumerate() {
            let pem = text::from_base64(entry)
                .filter(|bytes| text::decode_lossy(bytes.expose()).expose().contains("-----BEGIN "));
            let read = || {
                let bundle = Bundle::read(
                    pem.as_ref().ok_or_else(|| Error::new("it is not base64 of PEM"))?.expose(),
                    &no_password,
                )?;
                match (bundle.certificates.len(), bundle.keys.len()) {
                    (_, 1..) => Err(Error::new("it holds a private key")),
                    (0, _) => Err(Error::new("it holds no certificate")),
                    _ => Ok(bundle.certificates),
                }
            };
            roots.extend(read().map_err(|error| error.within(format!("entry {}", index + 1)))?);
        }
        Ok(roots)
    }

    pub(super) fn custom_dns_suffix(&self) -> Result<Option<String>> {
        if !self.has_custom_cloud() {
            return Ok(None);
        }
        let location =
            self.location()?.ok_or_else(|| Error::new("location: a custom cloud needs it").hint(Input::Location))?;
        let suffix = match (self.environment("resourceManagerVMDNSSuffix")?, self.portal_domain()?) {
            (Some(suffix), _) => suffix.to_owned(),
            (None, Some(domain)) => {
                let fqdn = domain.split(':').next().and_then(|host| host.strip_prefix(&format!("{location}.")));
                let portal = self.field(CUSTOM)?.key("portalURL")?;
                format!(
                    "cloudapp.{}",
                    fqdn.ok_or_else(
                        || portal.wrong(format!("expected https://portal.{location}.FQDN/, to match location"))
                    )?
                )
            }
            (None, None) => {
                return Err(self.field(CUSTOM)?.wrong("expected portalURL or environment.resourceManagerVMDNSSuffix"));
            }
        };
        match suffix.parse() {
            Ok(Name::Dns(suffix)) if !suffix.contains('*') => Ok(Some(suffix)),
            _ => Err(self.field(CUSTOM)?.wrong("its DNS suffix is not a domain name")),
        }
    }

    fn environment(&self, key: &str) -> Result<Option<&str>> {
        self.field(CUSTOM)?.key("environment")?.key(key)?.text()
    }

    /// `<region>.<fqdn>` of the portal.
    fn portal_domain(&self) -> Result<Option<String>> {
        let field = self.field(CUSTOM)?.key("portalURL")?;
        let domain = |url: &str| crate::azure::portal_domain(url).map_err(|error| error.within(&field.path));
        field.text()?.map(domain).transpose()
    }
}
