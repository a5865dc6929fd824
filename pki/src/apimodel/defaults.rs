//! Reading a cluster's names and addresses from an apimodel, with aks-engine's defaults.

use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};

use super::placement::{Placement, service_address};
use super::{Addresses, ApiModel};
use crate::azure::region;
use crate::formats::document::{Field, Node};
use crate::x509::Name;
use crate::{Error, Input, Result, limits};

const KUBERNETES: &str = "orchestratorProfile.kubernetesConfig";
const FIRST_ADDRESS: &str = "masterProfile.firstConsecutiveStaticIP";
/// The settings that we read as numbers or flags, and that aks-engine refuses in quotes.
const UNQUOTED: [&str; 5] = [
    "masterProfile.count",
    "masterProfile.ipAddressCount",
    "orchestratorProfile.kubernetesConfig.privateCluster.enabled",
    "featureFlags.enableIPv6Only",
    "featureFlags.enableIPv6DualStack",
];

/// A `firstConsecutiveStaticIP` that `aks-engine generate` would overwrite.
pub(crate) struct DisputedAddress {
    pub(crate) given: Ipv4Addr,
    pub(crate) computed: Ipv4Addr,
}

impl ApiModel {
    /// The cluster's addresses. A deployed one keeps the first address that its apimodel gives, as `aks-engine upgrade` does.
    pub(super) fn addresses(&self, is_deployed: bool) -> Result<Addresses> {
        let count = self.field("masterProfile.count")?;
        let masters = count.number()?.filter(|count| [1, 3, 5].contains(count));
        let masters = masters.ok_or_else(|| count.wrong("expected 1, 3 or 5").hint(Input::Masters))?;
        let placement = self.placement()?;
        let first = match self.disputed_address()? {
            Some(disputed) if is_deployed && !self.is_scale_set_in_own_vnet()? => disputed.given,
            _ => self.generated_first_address()?,
        };
        let too_high =
            || Ok(self.field(FIRST_ADDRESS)?.wrong("it leaves no room for the other masters and the load balancer"));
        let Some(masters) = placement.masters(first, masters) else { return too_high().and_then(Err) };
        Ok(Addresses {
            dns_prefix: self.dns_prefix()?.to_owned(),
            location: self.location()?,
            dns_suffix: self.custom_dns_suffix()?,
            extra_names: self.extra_names()?,
            masters,
            service_address: service_address(self.service_range()?),
            is_private: self.field(KUBERNETES)?.at("privateCluster.enabled")?.flag()? == Some(true),
        })
    }

    /// `masterProfile.dnsPrefix`, which is safe as a file name.
    pub fn dns_prefix(&self) -> Result<&str> {
        let field = self.field("masterProfile.dnsPrefix")?;
        let hint = Input::DnsPrefix;
        let prefix = field.text()?.ok_or_else(|| field.wrong("it is not set").hint(hint.clone()))?;
        let is_valid = (3..=45).contains(&prefix.len())
            && prefix.starts_with(|c: char| c.is_ascii_alphabetic())
            && !prefix.ends_with('-')
            && prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let rule = "expected 3 to 45 letters, digits and dashes, starting with a letter and not ending with a dash";
        if is_valid { Ok(prefix) } else { Err(field.wrong(rule).hint(hint)) }
    }

    pub(super) fn location(&self) -> Result<Option<String>> {
        let field = Field::root(&self.0).key("location")?;
        match field.text()?.map(region::normalize).filter(|location| !location.is_empty()) {
            Some(name) if name.len() > 63 || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => {
                Err(field.wrong("expected a region such as westus2"))
            }
            location => Ok(location),
        }
    }

    pub(super) fn extra_names(&self) -> Result<Vec<Name>> {
        let list = self.field("masterProfile.subjectAltNames")?;
        let items = list.items()?;
        if items.len() > limits::EXTRA_NAMES {
            return Err(Error::past_limit(limits::EXTRA_NAMES, "names").within(list.path));
        }
        items
            .iter()
            .map(|item| item.text()?.unwrap_or_default().parse().map_err(|error: Error| error.within(&item.path)))
            .collect()
    }

    pub(crate) fn disputed_address(&self) -> Result<Option<DisputedAddress>> {
        let computed = self.generated_first_address()?;
        Ok(self
            .given_first_address()?
            .filter(|given| *given != computed)
            .map(|given| DisputedAddress { given, computed }))
    }

    pub(crate) fn set_first_address(&mut self, address: Ipv4Addr) {
        *self.entry(FIRST_ADDRESS) = address.to_string().as_str().into();
    }

    /// The fields that hold a number or flag as a string.
    pub(crate) fn quoted_fields(&self) -> Vec<&'static str> {
        let is_quoted = |path: &&str| self.field(path).is_ok_and(|field| matches!(field.node, Some(Node::Text(_))));
        UNQUOTED.into_iter().filter(is_quoted).collect()
    }

    pub(crate) fn unquote(&mut self, path: &str) -> Result<()> {
        let field = self.field(path)?;
        let literal = match field.number() {
            Ok(number) => number.map(|number| number.to_string()),
            Err(_) => field.flag()?.map(|flag| flag.to_string()),
        };
        *self.entry(path) = Node::Literal(literal.unwrap_or_else(|| "null".to_owned()));
        Ok(())
    }

    fn given_first_address(&self) -> Result<Option<Ipv4Addr>> {
        let field = self.field(FIRST_ADDRESS)?;
        field
            .text()?
            .map(|text| text.parse().map_err(|_| field.wrong("expected an IPv4 address, with no blanks")))
            .transpose()
    }

    fn generated_first_address(&self) -> Result<Ipv4Addr> {
        let placement = self.placement()?;
        let required = |path| Ok(self.field(path)?.wrong("it must be set when masterProfile.vnetSubnetID is"));
        let subnet = match (placement, self.has_own_vnet()?) {
            (Placement::AvailabilitySet, true) => {
                return self.given_first_address()?.map_or_else(|| required(FIRST_ADDRESS).and_then(Err), Ok);
            }
            (Placement::ScaleSet { .. }, true) => {
                let path = "masterProfile.vnetCidr";
                Some(first_ipv4(&self.field(path)?)?.map_or_else(|| required(path).and_then(Err), Ok)?)
            }
            (Placement::AvailabilitySet, false) if self.uses_azure_cni()? => {
                let default = Ipv4Net::new_assert(Ipv4Addr::new(10, 240, 0, 0), 12);
                Some(first_ipv4(&self.field(KUBERNETES)?.key("clusterSubnet")?)?.unwrap_or(default))
            }
            _ => None,
        };
        Ok(placement.first_address(subnet))
    }

    fn has_own_vnet(&self) -> Result<bool> {
        Ok(self.field("masterProfile.vnetSubnetID")?.text()?.is_some())
    }

    fn is_scale_set_in_own_vnet(&self) -> Result<bool> {
        Ok(self.has_own_vnet()? && matches!(self.placement()?, Placement::ScaleSet { .. }))
    }

    pub(super) fn placement(&self) -> Result<Placement> {
        let profile = self.field("masterProfile.availabilityProfile")?;
        match profile.text()? {
            None | Some("AvailabilitySet") => return Ok(Placement::AvailabilitySet),
            Some("VirtualMachineScaleSets") => {}
            Some(_) => {
                return Err(profile.wrong("expected AvailabilitySet or VirtualMachineScaleSets, in that letter case"));
            }
        }
        let max_pods = |config: &str| self.field(config)?.at("kubeletConfig.--max-pods")?.number();
        let addresses_each = match self.field("masterProfile.ipAddressCount")?.number()? {
            Some(count @ 1..) => count,
            _ if self.uses_azure_cni()? => {
                max_pods("masterProfile.kubernetesConfig")?.or(max_pods(KUBERNETES)?).unwrap_or(30).saturating_add(1)
            }
            _ => 1,
        };
        Ok(Placement::ScaleSet { addresses_each })
    }

    fn uses_azure_cni(&self) -> Result<bool> {
        let config = self.field(KUBERNETES)?;
        let plugin = config.key("networkPlugin")?;
        match (config.key("networkPolicy")?.text()?, plugin.text()?) {
            (Some("none" | "cilium"), _) => Ok(false),
            (_, None | Some("azure")) => Ok(true),
            (_, Some(other)) if other.trim().eq_ignore_ascii_case("azure") => {
                Err(plugin.wrong("aks-engine takes \"azure\" only in lower case, with no blanks"))
            }
            _ => Ok(false),
        }
    }

    fn service_range(&self) -> Result<IpNet> {
        let is_on = |flag| Result::<bool>::Ok(self.field("featureFlags")?.key(flag)?.flag()? == Some(true));
        let is_dual_stack = is_on("enableIPv6DualStack")?;
        let default = match ranges(&self.field(KUBERNETES)?.key("serviceCidr")?)?[..] {
            // Given IPv6 alone, a dual-stack cluster gets the IPv4 default in front of it.
            [IpNet::V6(_)] if is_dual_stack => "10.0.0.0/16",
            [first, ..] => return Ok(first),
            [] if is_on("enableIPv6Only")? && !is_dual_stack => "fd00::/108",
            [] => "10.0.0.0/16",
        };
        Ok(default.parse().expect("the defaults are valid"))
    }
}

fn ranges(field: &Field<'_>) -> Result<Vec<IpNet>> {
    let listed = field.text()?.into_iter().flat_map(|text| text.split(','));
    listed
        .map(|range| range.trim().parse().map_err(|_| field.wrong("expected an address range such as 10.0.0.0/16")))
        .collect()
}

fn first_ipv4(field: &Field<'_>) -> Result<Option<Ipv4Net>> {
    Ok(ranges(field)?.into_iter().find_map(|range| if let IpNet::V4(range) = range { Some(range) } else { None }))
}
