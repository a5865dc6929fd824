//! What a certificate's extensions say, as Go's crypto/x509 reads them.

use std::collections::HashSet;
use std::net::IpAddr;

use x509_parser::prelude::{GeneralName, ParsedExtension, X509Extension};

use super::name::RECEPTOR_OID;
use super::{Name, Purpose};
use crate::{Error, Result, limits};

#[derive(Debug, Default)]
pub(super) struct Extensions {
    pub(super) names: Vec<Name>,
    /// Absent without basic constraints.
    pub(super) is_ca: Option<bool>,
    pub(super) path_length: Option<u32>,
    pub(super) key_usage_forbids_signing: bool,
    /// Absent when any purpose is allowed.
    pub(super) purposes: Option<Vec<Purpose>>,
    pub(super) key_identifier: Option<Vec<u8>>,
    pub(super) names_issuer_key: bool,
    pub(super) constrains_policies: bool,
    pub(super) policy_mappings: usize,
    pub(super) constrains_names: bool,
    pub(super) excluded_hosts: Vec<Name>,
    /// The constraints on mailboxes and URIs.
    pub(super) constrained_domains: Vec<Name>,
    /// Name constraints on a form, such as directory names, that OpenSSL enforces and Go does not.
    pub(super) constrains_other_forms: bool,
    /// Why Go refuses the certificate whatever its chain.
    pub(super) refusal: Option<String>,
}

impl Extensions {
    pub(super) fn read(all: &[X509Extension<'_>]) -> Result<Self> {
        let mut read = Self::default();
        let mut seen = HashSet::new();
        for extension in all {
            let understood = read.take(extension)?;
            if !seen.insert(extension.oid.as_bytes()) {
                read.refusal = Some(format!("the extension {} twice", extension.oid));
            } else if extension.critical && !understood {
                read.refusal = Some(format!("a critical extension that Go does not handle ({})", extension.oid));
            }
        }
        Ok(read)
    }

    /// Records one extension, and tells whether Go allows it to be critical.
    fn take(&mut self, extension: &X509Extension<'_>) -> Result<bool> {
        match extension.parsed_extension() {
            ParsedExtension::SubjectAlternativeName(listed) => {
                if listed.general_names.len() > limits::CERTIFICATE_NAMES {
                    let limit = limits::CERTIFICATE_NAMES;
                    return Err(Error::new(format!("the certificate is past the limit of {limit} names")));
                }
                self.names = listed.general_names.iter().filter_map(alternative_name).collect();
                return Ok(self.names.iter().any(|name| !matches!(name, Name::Receptor(_))));
            }
            ParsedExtension::BasicConstraints(constraints) => {
                self.is_ca = Some(constraints.ca);
                self.path_length = constraints.path_len_constraint;
            }
            ParsedExtension::KeyUsage(usage) => {
                self.key_usage_forbids_signing = usage.flags != 0 && !usage.key_cert_sign()
            }
            ParsedExtension::ExtendedKeyUsage(usage) => {
                let listed = [(usage.server_auth, Purpose::Server), (usage.client_auth, Purpose::Client)];
                self.purposes =
                    (!usage.any).then(|| listed.into_iter().filter(|(on, _)| *on).map(|(_, p)| p).collect());
            }
            ParsedExtension::NameConstraints(constraints) => {
                use GeneralName::{DNSName, IPAddress, RFC822Name, URI};
                let mut subtrees =
                    constraints.permitted_subtrees.iter().chain(&constraints.excluded_subtrees).flatten();
                self.constrains_names = true;
                let excluded = constraints.excluded_subtrees.iter().flatten();
                self.excluded_hosts = excluded
                    .filter(|tree| matches!(tree.base, DNSName(_)))
                    .filter_map(|tree| alternative_name(&tree.base))
                    .collect();
                let domains = subtrees.clone().filter(|tree| matches!(tree.base, RFC822Name(_) | URI(_)));
                self.constrained_domains = domains.filter_map(|tree| alternative_name(&tree.base)).collect();
                if subtrees.clone().count() > limits::EXTRA_NAMES {
                    return Err(Error::new(format!(
                        "the certificate is past the limit of {} name constraints",
                        limits::EXTRA_NAMES
                    )));
                }
                self.constrains_other_forms =
                    !subtrees.all(|tree| matches!(tree.base, DNSName(_) | IPAddress(_) | RFC822Name(_) | URI(_)));
                return Ok(!self.constrains_other_forms);
            }
            ParsedExtension::PolicyMappings(all) => {
                (self.constrains_policies, self.policy_mappings) = (true, all.mappings.len())
            }
            ParsedExtension::PolicyConstraints(_) | ParsedExtension::InhibitAnyPolicy(_) => {
                self.constrains_policies = true
            }
            ParsedExtension::CertificatePolicies(_) | ParsedExtension::CRLDistributionPoints(_) => {}
            ParsedExtension::AuthorityKeyIdentifier(identifier) => {
                self.names_issuer_key = identifier.key_identifier.is_some();
                return Ok(false);
            }
            ParsedExtension::SubjectKeyIdentifier(identifier) => {
                self.key_identifier = Some(identifier.0.to_vec());
                return Ok(false);
            }
            // Key usage, alternative names, basic constraints, name, policy and usage limits: none may be skipped.
            ParsedExtension::ParseError { .. }
                if matches!(extension.oid.as_bytes(), [0x55, 0x1d, 15 | 17 | 19 | 30 | 33 | 36 | 37 | 54]) =>
            {
                self.refusal = Some(format!("a malformed extension ({})", extension.oid));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn alternative_name(name: &GeneralName<'_>) -> Option<Name> {
    Some(match name {
        GeneralName::DNSName(host) => Name::Dns((*host).to_owned()),
        GeneralName::RFC822Name(mailbox) => Name::Email((*mailbox).to_owned()),
        GeneralName::URI(uri) => Name::Uri((*uri).to_owned()),
        GeneralName::IPAddress(bytes) => Name::Ip(
            <[u8; 4]>::try_from(*bytes)
                .map(IpAddr::from)
                .or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from))
                .ok()?,
        ),
        GeneralName::OtherName(oid, value) if oid.iter()?.eq(RECEPTOR_OID) => {
            let tag = yasna::Tag::context(0);
            Name::Receptor(yasna::parse_der(value, |value| value.read_tagged(tag, |id| id.read_utf8string())).ok()?)
        }
        _ => return None,
    })
}
