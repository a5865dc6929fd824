//! Where a cloud's vaults and sign-in are.

use std::sync::Arc;

use azure_core::http::{Method, Request};
use jiff::Timestamp;
use url::Url;

use super::transport::Transport;
use crate::azure::Failure;
use crate::azure::net::{Endpoint, Network, Runtime};
use crate::azure::region::{self, Sovereignty};
use crate::formats::document::{Field, Node, parse_json};
use crate::formats::reference::{KeyId, SecretId};
use crate::x509::Certificate;
use crate::{Error, Input, Remedy, Result, text};

/// A cloud as the user chose it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CloudChoice(Choice);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Choice {
    Known(Cloud),
    /// Azure Stack Hub under `<region>.<fqdn>`. Its metadata gives the rest.
    Hub(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cloud {
    pub(super) vault_suffix: String,
    pub(super) sign_in: Url,
    pub(super) audience: String,
    pub(super) is_adfs: bool,
    pub(super) api_version: &'static str,
}

/// The newest version that Azure Stack Hub has been reported to accept.
const CUSTOM_API_VERSION: &str = "7.1";

/// Each with its names, vault suffix and sign-in host.
const MICROSOFT: [(Sovereignty, &[&str], &str, &str); 3] = [
    (
        Sovereignty::Public,
        &["public", "azurecloud", "azurepubliccloud"],
        "vault.azure.net",
        "login.microsoftonline.com",
    ),
    (
        Sovereignty::UsGovernment,
        &["usgovernment", "usgov", "azureusgovernment", "azureusgovernmentcloud"],
        "vault.usgovcloudapi.net",
        "login.microsoftonline.us",
    ),
    (Sovereignty::China, &["china", "azurechinacloud"], "vault.azure.cn", "login.chinacloudapi.cn"),
];

impl CloudChoice {
    /// `public`, `usgovernment` or `china`, or the name that the Azure CLI or aks-engine has for one of them.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.replace(['-', ' '], "").to_ascii_lowercase();
        Self::microsoft(|_, names, _| names.contains(&name.as_str()))
    }

    /// Azure Stack Hub, by the URL of its portal.
    pub fn from_portal(url: &str) -> Result<Self> {
        Ok(Self(Choice::Hub(portal_domain(url)?)))
    }

    /// A JSON object with the fields of an apimodel's `customCloudProfile.environment`.
    pub fn from_environment(bytes: &[u8]) -> Result<Self> {
        let document = parse_json(text::decode(bytes)?.expose())?;
        let root = Field::root(&document);
        let required = |key| {
            let field = root.key(key)?;
            field.text()?.map(str::trim).ok_or_else(|| {
                field.wrong("it is missing").hint("the file holds an apimodel's customCloudProfile.environment")
            })
        };
        let mut cloud = Cloud::custom(
            required("keyVaultDNSSuffix")?.trim_start_matches('.'),
            required("activeDirectoryEndpoint")?,
            required("keyVaultEndpoint")?,
        )?;
        cloud.is_adfs |= root.key("identitySystem")?.text()?.is_some_and(|system| system.eq_ignore_ascii_case("adfs"));
        Ok(Self(Choice::Known(cloud)))
    }

    /// The one of Microsoft's clouds in which a secret lies: by its URL, or else the public one.
    pub fn of_secret(secret: &SecretId) -> Result<Self> {
        let wanted = secret.suffix.as_deref().unwrap_or(MICROSOFT[0].2);
        Self::microsoft(|_, _, suffix| suffix == wanted).ok_or_else(|| {
            Error::new(format!("{wanted} is not the vault suffix of one of Microsoft's clouds"))
                .hint(Input::Cloud(None))
        })
    }

    /// The one of Microsoft's clouds in which a key lies.
    pub fn of_key(key: &KeyId) -> Result<Self> {
        Self::of_secret(key.place())
    }

    pub(crate) fn of_region(region: &str) -> Result<Self> {
        Self::microsoft(|cloud, _, _| cloud == region::cloud_of(region))
            .ok_or_else(|| Error::new(format!("the cloud of {region} is not known")).hint(Input::Cloud(None)))
    }

    fn microsoft(is_it: impl Fn(Sovereignty, &[&str], &str) -> bool) -> Option<Self> {
        let (_, _, suffix, host) =
            MICROSOFT.into_iter().find(|(cloud, names, suffix, _)| is_it(*cloud, names, suffix))?;
        let cloud = Cloud::custom(suffix, &format!("https://{host}/"), &format!("https://{suffix}")).ok()?;
        Some(Self(Choice::Known(Cloud { api_version: "7.4", ..cloud })))
    }
}

/// `<region>.<fqdn>` of an Azure Stack Hub's portal.
pub(crate) fn portal_domain(url: &str) -> Result<String> {
    let url = Url::parse(url.trim()).ok().filter(|url| url.scheme() == "https");
    let domain =
        url.as_ref().and_then(|url| url.authority().strip_prefix("portal.")).filter(|domain| is_suffix(domain));
    domain.map(str::to_owned).ok_or_else(|| Error::new("expected a portal URL such as https://portal.REGION.FQDN/"))
}

/// Asks a management endpoint where its cloud signs in. No credential is involved.
pub(crate) fn sign_in_endpoint(
    management: &Endpoint,
    network: &Network,
    roots: &[Certificate],
    now: Timestamp,
) -> Result<Endpoint, Failure> {
    let transport = Transport::new(network, roots, Vec::new, now, None)?;
    let reply = Runtime::new()?.block_on(metadata(&transport, &management.to_string()))?;
    let sign_in = Field::root(&reply).at("authentication.loginEndpoint")?.text()?.unwrap_or_default();
    Ok(sign_in.parse().map_err(|error: Error| error.within("the metadata's loginEndpoint"))?)
}

async fn metadata(transport: &Arc<Transport>, management: &str) -> Result<Node, Failure> {
    let url = Url::parse(&format!("{management}/metadata/endpoints?api-version=1.0"));
    let url = url.map_err(|_| Error::new("the management endpoint's URL is not valid"))?;
    let reply = transport.send(transport.options(), Request::new(url, Method::Get)).await?;
    let document = match reply.status() {
        status if status.is_success() => text::decode(reply.body()).and_then(|text| parse_json(text.expose())),
        status => Err(Error::new(format!("HTTP {status}")).hint("check the portal's URL")),
    };
    Ok(document.map_err(|error| error.within(format!("the metadata of {management}")))?)
}

/// A domain with an optional port, and nothing that could move a URL elsewhere.
fn is_suffix(suffix: &str) -> bool {
    suffix.contains('.') && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:".contains(&byte))
}

impl Cloud {
    fn custom(vault_suffix: &str, sign_in: &str, audience: &str) -> Result<Self> {
        let sign_in = Url::parse(sign_in).ok().filter(|url| url.scheme() == "https");
        let sign_in = sign_in.ok_or_else(|| Error::new("the sign-in endpoint is not an https URL"))?;
        if !is_suffix(vault_suffix) {
            return Err(Error::new("the vault suffix is not a domain name"));
        }
        Ok(Self {
            vault_suffix: vault_suffix.trim_end_matches(":443").to_ascii_lowercase(),
            is_adfs: sign_in.path().trim_end_matches('/').eq_ignore_ascii_case("/adfs"),
            sign_in,
            audience: audience.trim_end_matches('/').to_owned(),
            api_version: CUSTOM_API_VERSION,
        })
    }

    pub(super) async fn resolve(choice: &CloudChoice, transport: &Arc<Transport>) -> Result<Self, Failure> {
        match &choice.0 {
            Choice::Known(cloud) => Ok(cloud.clone()),
            Choice::Hub(hub) => {
                let document = metadata(transport, &format!("https://management.{hub}")).await?;
                Ok(Self::from_metadata(hub, &document).map_err(|error| error.within("the cloud's metadata"))?)
            }
        }
    }

    fn from_metadata(hub: &str, document: &Node) -> Result<Self> {
        let authentication = Field::root(document).key("authentication")?;
        let audiences = authentication.key("audiences")?;
        let first = audiences.items()?.first().map(Field::text).transpose()?.flatten();
        let domain = first.and_then(|audience| audience.strip_prefix("https://management."));
        let domain = domain.ok_or_else(|| audiences.wrong("the first does not start with https://management."))?;
        let sign_in = authentication.key("loginEndpoint")?.text()?.unwrap_or_default();
        Self::custom(&format!("vault.{hub}"), sign_in, &format!("https://vault.{domain}"))
    }

    /// The audience that Entra expects of a federated token. It follows the directory, also for an Azure Stack Hub.
    pub(super) fn federation_audience(&self) -> &'static str {
        match self.sign_in.host_str() {
            Some("login.microsoftonline.us") => "api://AzureADTokenExchangeUSGov",
            Some("login.chinacloudapi.cn" | "login.partner.microsoftonline.cn") => "api://AzureADTokenExchangeChina",
            _ => "api://AzureADTokenExchange",
        }
    }

    /// The URL of `path` in the vault of `secret`.
    pub(super) fn url(&self, secret: &SecretId, path: &str, api_version: &str) -> Result<Url> {
        if let Some(suffix) = secret.suffix.as_ref().filter(|suffix| **suffix != self.vault_suffix) {
            return Err(Error::new(format!(
                "its URL lies under {suffix}, not under this cloud's {}",
                self.vault_suffix
            ))
            .hint(Remedy::manual("no token was sent there; correct the URL").or(Input::Cloud(None))));
        }
        let url = format!("https://{}.{}{path}", secret.vault, self.vault_suffix);
        Url::parse_with_params(&url, [("api-version", api_version)])
            .map_err(|_| Error::new("the vault's URL is not valid"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_picks_one_of_microsofts_clouds() {
        for (region, name, suffix, host) in [
            ("westus2", "AzurePublicCloud", "vault.azure.net", "login.microsoftonline.com"),
            ("usdodeast", "us-government", "vault.usgovcloudapi.net", "login.microsoftonline.us"),
            ("chinaeast2", "china", "vault.azure.cn", "login.chinacloudapi.cn"),
        ] {
            let choice = CloudChoice::of_region(region).unwrap();
            assert_eq!(Some(&choice), CloudChoice::named(name).as_ref());
            let Choice::Known(cloud) = choice.0 else { panic!("{region} needs no metadata") };
            assert_eq!((cloud.vault_suffix.as_str(), cloud.sign_in.host_str()), (suffix, Some(host)));
            assert_eq!(cloud.audience, format!("https://{suffix}"));
        }
    }

    #[test]
    fn each_directory_has_its_own_audience_for_federated_tokens() {
        for (name, ending) in [("public", ""), ("usgovernment", "USGov"), ("china", "China")] {
            let Some(CloudChoice(Choice::Known(cloud))) = CloudChoice::named(name) else { panic!("{name}") };
            let hub = Cloud::custom("vault.hub.test", cloud.sign_in.as_str(), "https://vault.hub.test").unwrap();
            assert_eq!(cloud.federation_audience(), format!("api://AzureADTokenExchange{ending}"));
            assert_eq!(hub.federation_audience(), cloud.federation_audience());
        }
    }

    #[test]
    fn hub_metadata_must_name_a_management_audience() {
        let reply = |audience: &str| {
            let json = serde_json::json!({"authentication": {"loginEndpoint": "https://adfs.hub.test/adfs", "audiences": [audience]}});
            parse_json(&json.to_string()).unwrap()
        };
        let cloud = Cloud::from_metadata("local.hub.test", &reply("https://management.adfs.hub.test/1")).unwrap();
        assert_eq!((cloud.audience.as_str(), cloud.is_adfs), ("https://vault.adfs.hub.test/1", true));
        assert!(Cloud::from_metadata("local.hub.test", &reply("https://graph.hub.test/")).is_err());
    }
}
