//! What a certificate's extensions say, as Go's crypto/x509 reads them.

mod constraints;
mod policies;
mod syntax;

use std::collections::HashSet;
use std::net::IpAddr;

use x509_parser::prelude::X509Extension;

pub use constraints::Breach;
pub(super) use constraints::NameConstraints;
pub(super) use policies::{ANY_POLICY, Policies};

use super::der::{Der, INTEGER, OCTET_STRING, SEQUENCE, constructed, primitive};
use super::name::RECEPTOR_OID;
use super::{GoRefusal, Name, Purpose};
use crate::{Error, Result, limits};

const KEY_IDENTIFIER: &[u8] = &[0x55, 0x1d, 14];
const KEY_USAGE: &[u8] = &[0x55, 0x1d, 15];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 0x1d, 17];
const BASIC_CONSTRAINTS: &[u8] = &[0x55, 0x1d, 19];
const NAME_CONSTRAINTS: &[u8] = &[0x55, 0x1d, 30];
const CRL_LOCATIONS: &[u8] = &[0x55, 0x1d, 31];
const POLICIES: &[u8] = &[0x55, 0x1d, 32];
const POLICY_MAPPINGS: &[u8] = &[0x55, 0x1d, 33];
const ISSUER_KEY_IDENTIFIER: &[u8] = &[0x55, 0x1d, 35];
const POLICY_CONSTRAINTS: &[u8] = &[0x55, 0x1d, 36];
const EXTENDED_KEY_USAGE: &[u8] = &[0x55, 0x1d, 37];
const INHIBIT_ANY_POLICY: &[u8] = &[0x55, 0x1d, 54];
const ISSUER_LOCATIONS: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 1, 1];

// The tags of a GeneralName, from RFC 5280, section 4.2.1.6.
const OTHER_NAME: u8 = constructed(0);
const MAILBOX: u8 = primitive(1);
const HOST: u8 = primitive(2);
const URI: u8 = primitive(6);
const ADDRESS: u8 = primitive(7);

#[derive(Debug, Default)]
pub(super) struct Extensions {
    pub(super) names: Vec<Name>,
    /// The alternative names as they are encoded, which Go compares to find a loop.
    pub(super) encoded_names: Option<Vec<u8>>,
    /// Absent without basic constraints.
    pub(super) is_ca: Option<bool>,
    pub(super) path_length: Option<u32>,
    pub(super) key_usage_forbids_signing: bool,
    pub(super) key_usage_forbids_crls: bool,
    /// Absent when any purpose is allowed.
    pub(super) purposes: Option<Vec<Purpose>>,
    pub(super) key_identifier: Option<Vec<u8>>,
    /// Empty when it names none.
    pub(super) issuer_key_identifier: Vec<u8>,
    pub(super) name_constraints: Option<Box<NameConstraints>>,
    pub(super) policies: Policies,
    /// Why Go refuses the certificate whatever its chain.
    pub(super) refusals: Vec<GoRefusal>,
}

impl Extensions {
    pub(super) fn read(all: &[X509Extension<'_>]) -> Result<Self> {
        let mut read = Self::default();
        let mut seen = HashSet::with_capacity(all.len());
        for X509Extension { oid, critical, value, .. } in all {
            let refusal = match read.take(oid.as_bytes(), Der(value)) {
                _ if !seen.insert(oid.as_bytes()) => GoRefusal::RepeatedExtension,
                None => GoRefusal::MalformedExtension,
                Some(false) if *critical => GoRefusal::CriticalExtension,
                Some(_) => continue,
            };
            read.refusals.push(refusal(oid.to_id_string()));
        }
        if read.names.len() > limits::CERTIFICATE_NAMES {
            let limit = limits::CERTIFICATE_NAMES;
            return Err(Error::new(format!("the certificate is past the limit of {limit} names")));
        }
        Ok(read)
    }

    /// Records one extension, and tells whether Go allows it to be critical. `None` if Go cannot parse it.
    fn take(&mut self, oid: &[u8], mut value: Der<'_>) -> Option<bool> {
        match oid {
            ALTERNATIVE_NAMES => return self.take_names(value),
            NAME_CONSTRAINTS => {
                let constraints = self.name_constraints.insert(Box::new(NameConstraints::read(value)?));
                return Some(!constraints.has_other_forms);
            }
            BASIC_CONSTRAINTS => self.take_basic_constraints(value.field(SEQUENCE)?)?,
            KEY_USAGE => self.take_key_usage(value.bits()?.0),
            EXTENDED_KEY_USAGE => self.purposes = purposes_among(&value.field(SEQUENCE)?.each(Der::oid)?),
            POLICIES => self.policies.take_list(value)?,
            POLICY_MAPPINGS => self.policies.take_mappings(value)?,
            POLICY_CONSTRAINTS => self.policies.take_constraints(value)?,
            INHIBIT_ANY_POLICY => self.policies.take_inhibit_any(value)?,
            CRL_LOCATIONS => drop(value.field(SEQUENCE)?.each(skip_crl_location)?),
            KEY_IDENTIFIER => self.key_identifier = Some(value.field(OCTET_STRING)?.0.to_vec()),
            ISSUER_KEY_IDENTIFIER => {
                self.issuer_key_identifier = value.field(SEQUENCE)?.optional(primitive(0))?.0.to_vec();
            }
            ISSUER_LOCATIONS => drop(value.field(SEQUENCE)?.each(skip_issuer_location)?),
            _ => return Some(false),
        }
        Some(!matches!(oid, KEY_IDENTIFIER | ISSUER_KEY_IDENTIFIER | ISSUER_LOCATIONS))
    }

    /// Keeps the sound names even beside a malformed one, so that they can be shown.
    fn take_names(&mut self, mut value: Der<'_>) -> Option<bool> {
        self.encoded_names = Some(value.0.to_vec());
        let mut is_sound = true;
        for (tag, content) in value.field(SEQUENCE)?.each(Der::any)? {
            match alternative_name(tag, content) {
                Some(name) => self.names.push(name),
                None => is_sound &= !matches!(tag, HOST | MAILBOX | URI | ADDRESS),
            }
        }
        is_sound.then(|| self.names.iter().any(|name| !matches!(name, Name::Receptor(_))))
    }

    fn take_basic_constraints(&mut self, mut fields: Der<'_>) -> Option<()> {
        self.is_ca = Some(fields.flag()?);
        if fields.is_next(INTEGER) {
            let length = u64::try_from(fields.integer(INTEGER)?).ok()?;
            self.path_length = Some(u32::try_from(length).unwrap_or(u32::MAX));
        }
        Some(())
    }

    fn take_key_usage(&mut self, bits: &[u8]) {
        const SIGNS_CERTIFICATES: u8 = 0x04;
        const SIGNS_CRLS: u8 = 0x02;
        let byte = |index| bits.get(index).copied().unwrap_or(0);
        // Go knows nine usages, and takes none of them for no limit.
        let is_limited = byte(0) != 0 || byte(1) >= 0x80;
        self.key_usage_forbids_signing = is_limited && byte(0) & SIGNS_CERTIFICATES == 0;
        self.key_usage_forbids_crls = is_limited && byte(0) & SIGNS_CRLS == 0;
    }
}

/// The identifier, criticality and value of the next extension in a list.
pub(super) fn next<'a>(list: &mut Der<'a>) -> Option<(&'a [u8], bool, Der<'a>)> {
    let mut extension = list.field(SEQUENCE)?;
    Some((extension.oid()?, extension.flag()?, extension.field(OCTET_STRING)?))
}

/// The purposes that a list of extended key usages allows, or `None` for any. As in Go, an empty list is no limit.
pub(super) fn purposes_among(usages: &[&[u8]]) -> Option<Vec<Purpose>> {
    const ANY: &[u8] = &[0x55, 0x1d, 37, 0];
    const KNOWN: [(&[u8], Purpose); 2] =
        [(&[0x2b, 6, 1, 5, 5, 7, 3, 1], Purpose::Server), (&[0x2b, 6, 1, 5, 5, 7, 3, 2], Purpose::Client)];
    let listed = KNOWN.into_iter().filter(|(oid, _)| usages.contains(oid)).map(|(_, purpose)| purpose);
    (!usages.is_empty() && !usages.contains(&ANY)).then(|| listed.collect())
}

fn alternative_name(tag: u8, content: &[u8]) -> Option<Name> {
    let text = || syntax::ascii(content).map(str::to_owned);
    match tag {
        HOST => text().map(Name::Dns),
        MAILBOX => text().map(Name::Email),
        URI => text().filter(|uri| syntax::uri_host(uri).is_some()).map(Name::Uri),
        ADDRESS => address(content).map(Name::Ip),
        OTHER_NAME => {
            let mut fields = Der(content);
            let kind = yasna::parse_der(fields.whole()?, |kind| kind.read_oid()).ok()?;
            let node = yasna::parse_der(fields.field(constructed(0))?.0, |node| node.read_utf8string()).ok()?;
            (*kind.components() == RECEPTOR_OID).then_some(Name::Receptor(node))
        }
        _ => None,
    }
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// Go reads the URIs at the start of a distribution point's full name, and refuses a relative name.
fn skip_crl_location(list: &mut Der<'_>) -> Option<()> {
    let mut point = list.field(SEQUENCE)?;
    if point.is_next(constructed(0)) {
        let mut names = point.field(constructed(0))?.field(constructed(0))?;
        while names.is_next(URI) {
            names.field(URI)?;
        }
    }
    Some(())
}

fn skip_issuer_location(list: &mut Der<'_>) -> Option<()> {
    let mut description = list.field(SEQUENCE)?;
    description.oid()?;
    description.optional(URI).map(drop)
}
