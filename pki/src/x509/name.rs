//! The names in a certificate: its subject, and the alternative names that clients match.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use yasna::models::ObjectIdentifier;

use crate::{Error, Result};

/// The otherName in which receptor looks for a node's ID.
pub(super) const RECEPTOR_OID: [u64; 9] = [1, 3, 6, 1, 4, 1, 2312, 19, 1];

/// A subject alternative name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// A host name, or a wildcard for one label.
    Dns(String),
    /// An address.
    Ip(IpAddr),
    /// A mailbox.
    Email(String),
    /// A URI.
    Uri(String),
    /// The ID of a receptor node.
    Receptor(String),
}

impl Name {
    /// Whether the two read the same. aks-engine writes an address among the extra names as a DNS name.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.to_string().eq_ignore_ascii_case(&other.to_string())
    }

    /// Whether a certificate that lists this name is good for `wanted`, by Go's rules.
    pub fn covers(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Dns(pattern), Self::Dns(host)) => {
                let host = host.strip_suffix('.').unwrap_or(host);
                let by_wildcard = || Some(pattern.strip_prefix("*.")?.eq_ignore_ascii_case(host.split_once('.')?.1));
                pattern.eq_ignore_ascii_case(host) || by_wildcard() == Some(true)
            }
            (Self::Ip(listed), Self::Ip(address)) => listed.to_canonical() == address.to_canonical(),
            _ => self == wanted,
        }
    }
}

/// Reads a host name or an address.
impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Ok(address) = text.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
            return Ok(Self::Ip(address.to_canonical()));
        }
        let host = text.strip_suffix('.').unwrap_or(text);
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && !label.starts_with('-')
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            Err(Error::new("not a valid IP address or host name"))
        } else if host.len() <= 253 && host.strip_prefix("*.").unwrap_or(host).split('.').all(is_label) {
            Ok(Self::Dns(host.to_owned()))
        } else {
            Err(Error::new("not a host name or IP address: give one name in ASCII, with no scheme, port or path"))
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(name) | Self::Uri(name) => f.write_str(name),
            Self::Ip(address) => address.fmt(f),
            Self::Email(mailbox) => write!(f, "email:{mailbox}"),
            Self::Receptor(node) => write!(f, "receptor:{node}"),
        }
    }
}

/// A distinguished name, kept as encoded, because Go links a chain by comparing these bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject(pub(super) Vec<u8>);

impl Subject {
    /// A name as Kubernetes reads it: the common name is the user, and each organization a group.
    pub(crate) fn new(common_name: &str, organizations: &[impl AsRef<str>]) -> Self {
        let attributes = organizations.iter().map(|name| (10, name.as_ref())).chain([(3, common_name)]);
        Self(yasna::construct_der(|writer| {
            writer.write_sequence(|name| {
                for (kind, value) in attributes {
                    name.next().write_set(|set| {
                        set.next().write_sequence(|attribute| {
                            attribute.next().write_oid(&ObjectIdentifier::from_slice(&[2, 5, 4, kind]));
                            attribute.next().write_utf8_string(value);
                        });
                    });
                }
            });
        }))
    }

    /// The last common name, which is the one that Go reports.
    pub fn common_name(&self) -> Option<String> {
        self.parsed()?.iter_common_name().last()?.as_str().ok().map(str::to_owned)
    }

    /// The organizations, which Kubernetes takes as groups.
    pub fn organizations(&self) -> Vec<String> {
        let Some(name) = self.parsed() else { return Vec::new() };
        name.iter_organization().filter_map(|value| value.as_str().ok().map(str::to_owned)).collect()
    }

    fn parsed(&self) -> Option<x509_parser::x509::X509Name<'_>> {
        x509_parser::prelude::FromDer::from_der(&self.0).ok().map(|(_, name)| name)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parsed() {
            Some(name) if name.iter().next().is_some() => name.fmt(f),
            _ => f.write_str("(no subject)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matching_follows_go() {
        for (listed, wanted, expected) in [
            ("API.example.test", "api.EXAMPLE.test.", true),
            ("*.example.test", "api.example.test", true),
            ("*.example.test", "example.test", false),
            ("*.example.test", "a.b.example.test", false),
            ("10.0.0.1", "::ffff:10.0.0.1", true),
        ] {
            assert_eq!(listed.parse::<Name>().unwrap().covers(&wanted.parse().unwrap()), expected, "{listed} {wanted}");
        }
        assert!(!Name::Dns("10.0.0.1".into()).covers(&"10.0.0.1".parse().unwrap()));
    }

    #[test]
    fn only_hosts_and_addresses_are_names() {
        for text in
            ["", "10.0.0.256", "010.0.0.1", "https://a.test", "a.test:443", "a b", "a..b", "a.*.b", "bücher.test"]
        {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }
}
