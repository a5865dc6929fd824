//! References to Key Vault secrets and keys.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The fixed segments of a vault's resource ID. aks-engine matches them in exactly this case.
const SEGMENTS: [(usize, &str); 6] =
    [(0, ""), (1, "subscriptions"), (3, "resourceGroups"), (5, "providers"), (6, "Microsoft.KeyVault"), (7, "vaults")];
const SHAPE: &str = "/subscriptions/S/resourceGroups/R/providers/Microsoft.KeyVault/vaults/V";

/// A vault's resource ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VaultId {
    id: String,
    name: String,
}

/// A secret as a vault knows it. Every part is safe to put in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SecretId {
    pub(crate) vault: String,
    /// The rest of the host, if the secret was named by URL.
    pub(crate) suffix: Option<String>,
    pub(crate) name: String,
    pub(crate) version: Option<String>,
}

/// A key as a vault knows it. Keys are named by the same rules as secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyId(SecretId);

/// A secret as ARM knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub(crate) vault: VaultId,
    pub(crate) secret: SecretId,
}

impl FromStr for VaultId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut segments: Vec<&str> = text.trim().trim_end_matches('/').split('/').collect();
        let fits = segments.len() == 9
            && SEGMENTS.iter().all(|(index, fixed)| segments[*index].eq_ignore_ascii_case(fixed))
            && segments[1..].iter().all(|segment| !segment.is_empty() && !segment.contains(char::is_whitespace));
        if !fits {
            return Err(Error::new(format!("expected a vault's resource ID, {SHAPE}"))
                .hint("`az keyvault show --name V --query id` prints it"));
        }
        for (index, fixed) in SEGMENTS {
            segments[index] = fixed;
        }
        Ok(Self { id: segments.join("/"), name: checked_name(segments[8], "vault name", 3, 24)? })
    }
}

impl fmt::Display for VaultId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)
    }
}

fn checked_name(name: &str, kind: &str, shortest: usize, longest: usize) -> Result<String> {
    if (shortest..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        Ok(name.to_owned())
    } else {
        Err(Error::new(format!("a {kind} has {shortest} to {longest} letters, digits and dashes")))
    }
}

impl SecretId {
    fn new(vault: &str, name: &str, version: Option<&str>) -> Result<Self> {
        Ok(Self {
            vault: checked_name(vault, "vault name", 3, 24)?,
            suffix: None,
            name: checked_name(name, "secret or key name", 1, 127)?,
            version: version.map(|version| checked_name(version, "version", 1, 127)).transpose()?,
        })
    }

    pub(crate) fn from_url(text: &str) -> Result<Self> {
        Self::from_url_of("secret", text)
    }

    fn from_url_of(noun: &str, text: &str) -> Result<Self> {
        let wrong = || Error::new(format!("expected a {noun}'s URL, https://VAULT.SUFFIX/{noun}s/NAME[/VERSION]"));
        let collection = format!("{noun}s");
        let url = url::Url::parse(text.trim()).map_err(|_| wrong())?;
        let (vault, suffix) = url.authority().split_once('.').filter(|_| url.scheme() == "https").ok_or_else(wrong)?;
        let id = match url.path().trim_end_matches('/').split('/').collect::<Vec<_>>()[..] {
            _ if !url.username().is_empty() || url.password().is_some() => Err(wrong()),
            ["", first, name] if first == collection => Self::new(vault, name, None),
            ["", first, name, version] if first == collection => Self::new(vault, name, Some(version)),
            _ => Err(wrong()),
        };
        Ok(Self { suffix: Some(suffix.to_owned()), ..id? })
    }

    /// Its path in the vault.
    pub(crate) fn path(&self) -> String {
        self.path_in("secrets")
    }

    fn path_in(&self, collection: &str) -> String {
        let version = self.version.as_ref().map(|version| format!("/{version}")).unwrap_or_default();
        format!("/{collection}/{}{version}", self.name)
    }

    fn describe(&self, noun: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{noun} {}", self.name)?;
        if let Some(version) = &self.version {
            write!(f, " (version {version})")?;
        }
        write!(f, " in vault {}", self.vault)
    }

    /// Whether `text` is meant as a secret's URL or resource ID rather than a file.
    pub fn is_meant(text: &str) -> bool {
        let start = text.trim_start().chars().take(15).collect::<String>().to_ascii_lowercase();
        ["/subscriptions/", "https://", "http://"].iter().any(|prefix| start.starts_with(prefix))
    }
}

/// Reads a secret's URL or resource ID.
impl FromStr for SecretId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains("://") { Self::from_url(text) } else { Ok(Reference::lenient(text)?.secret) }
    }
}

impl fmt::Display for SecretId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("secret", f)
    }
}

impl KeyId {
    /// Whether `text` is meant as a key in a vault rather than a file. Parsing then says what is wrong with it.
    pub fn is_meant(text: &str) -> bool {
        SecretId::is_meant(text)
    }

    /// Its vault, name and version.
    pub(crate) fn place(&self) -> &SecretId {
        &self.0
    }

    /// Its path in the vault.
    pub(crate) fn path(&self) -> String {
        self.0.path_in("keys")
    }

    /// This key at the version of `other`, if that has one.
    pub(crate) fn at_version_of(&self, other: &Self) -> Option<Self> {
        Some(Self(SecretId { version: Some(other.0.version.clone()?), ..self.0.clone() }))
    }
}

/// Reads a key's URL.
impl FromStr for KeyId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let hint = "`az keyvault key show --vault-name V --name NAME --query key.kid` prints it; \
                    a certificate's key has the certificate's name";
        SecretId::from_url_of("key", text).map(Self).map_err(|error| error.hint(hint))
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("key", f)
    }
}

impl Reference {
    pub(crate) fn new(vault: VaultId, name: &str, version: Option<&str>) -> Result<Self> {
        Ok(Self { secret: SecretId::new(&vault.name, name, version)?, vault })
    }

    /// What an apimodel's string is to aks-engine: `None` for a plain value, and an error for a near miss, which it
    /// would ship to the nodes as if it were the value.
    pub(crate) fn in_field(text: &str) -> Option<Result<Self>> {
        let start = text.chars().take(400).collect::<String>().to_ascii_lowercase();
        if start.trim_start().starts_with("https://")
            && (start.contains("/secrets/") || start.contains("/certificates/"))
        {
            return Some(Err(Error::new("it is a vault URL, and aks-engine takes only a resource ID")));
        }
        if !start.contains("/microsoft.keyvault/") && !start.trim_start().starts_with("/subscriptions/") {
            return None;
        }
        Some(Self::lenient(text).and_then(|reference| match reference.to_string() {
            exact if exact == text => Ok(reference),
            exact if exact.eq_ignore_ascii_case(text) => {
                Err(Error::new("its letter case is not the one that aks-engine matches"))
            }
            _ => Err(Error::new("it has blanks around it or a slash at its end")),
        }))
    }

    fn lenient(text: &str) -> Result<Self> {
        let segments: Vec<&str> = text.trim().trim_end_matches('/').split('/').collect();
        match segments.split_at_checked(9) {
            Some((vault, [secrets, name, version @ ..]))
                if secrets.eq_ignore_ascii_case("secrets") && version.len() < 2 =>
            {
                Self::new(vault.join("/").parse()?, name, version.first().copied())
            }
            _ => Err(Error::new(format!("it does not have the form {}", Self::shape()))),
        }
    }

    pub(crate) fn shape() -> String {
        format!("{SHAPE}/secrets/NAME[/VERSION]")
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/secrets/{}", self.vault, self.secret.name)?;
        self.secret.version.iter().try_for_each(|version| write!(f, "/{version}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const GOOD: &str = "/subscriptions/s/resourceGroups/r/providers/Microsoft.KeyVault/vaults/kv1/secrets/ca";

    #[test]
    fn near_misses_are_not_references_and_not_values() {
        assert_eq!(Reference::in_field(GOOD).unwrap().unwrap().to_string(), GOOD);
        assert!(Reference::in_field("an ordinary password").is_none());
        for miss in [
            GOOD.to_lowercase(),
            format!(" {GOOD}"),
            format!("{GOOD}/"),
            format!("{GOOD}/v/w"),
            GOOD[1..].to_owned(),
            GOOD.replace("/ca", "/../keys"),
            GOOD.replace("secrets", "certificates"),
            "https://kv1.vault.example.test/secrets/ca".to_owned(),
        ] {
            assert!(Reference::in_field(&miss).unwrap().is_err(), "{miss}");
        }
    }

    #[test]
    fn a_url_cannot_smuggle_another_host() {
        assert!(SecretId::from_url("https://kv1.vault.example.test@other.test/secrets/a").is_err());
        assert!(SecretId::from_url("http://kv1.vault.example.test/secrets/a").is_err());
        let id = SecretId::from_url("https://KV1.vault.example.test:443/secrets/a/").unwrap();
        assert_eq!(id.suffix.as_deref(), Some("vault.example.test"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_parses_is_safe_in_a_url(vault in "[a-c./@:-]{0,6}", tail in "[a-c./?#% -]{0,8}") {
            for text in [format!("{}{vault}/secrets/{tail}", &GOOD[..70]), format!("https://{vault}.test/secrets/{tail}")] {
                if let Ok(id) = text.parse::<SecretId>() {
                    let parts = [id.vault, id.name, id.version.unwrap_or_default()].concat();
                    prop_assert!(parts.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'));
                }
            }
        }
    }
}
