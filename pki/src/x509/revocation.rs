//! Certificate revocation lists.
//!
//! A list can have millions of entries. They stay as they are encoded, behind an index of eight bytes for each.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use x509_parser::prelude::{ASN1Time, AlgorithmIdentifier, FromDer};

use super::certificate::moment;
use super::der::{self, Der, INTEGER, SEQUENCE, constructed};
use super::signature::Signed;
use super::{Certificate, PublicKey, Subject, extensions};
use crate::{Error, Result};

/// A CRL. Clones share their data.
#[derive(Clone, Debug)]
pub struct RevocationList(Arc<Fields>);

#[derive(Debug)]
struct Fields {
    issuer: Subject,
    signed: Signed,
    /// Each key that was tried, and whether it made the signature, so that a long list is hashed once for each.
    signers: Mutex<Vec<(PublicKey, bool)>>,
    this_update: Timestamp,
    next_update: Option<Timestamp>,
    /// A delta or partitioned list: absence from it proves nothing.
    is_partial: bool,
    /// For each entry, a hash of its serial number and where it starts in the signed bytes. Sorted.
    index: Vec<(u32, u32)>,
}

/// Why a CRL cannot clear a certificate that it does not list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum UnusableCrl {
    /// It has been out of date since this moment.
    OutOfDate(Timestamp),
    /// It is valid only from this moment.
    NotYetValid(Timestamp),
    /// It is a delta or partitioned list.
    Partial,
    /// The key usage of the certificate's issuer does not allow it to sign CRLs.
    IssuerMayNotSign,
    /// Another key signed it than that of the certificate's issuer.
    OtherSigner,
}

impl fmt::Display for UnusableCrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfDate(since) => write!(f, "the CRL has been out of date since {since}"),
            Self::NotYetValid(from) => write!(f, "the CRL is not valid until {from}"),
            Self::Partial => f.write_str("the CRL is a delta or partitioned one, which is not supported"),
            Self::IssuerMayNotSign => f.write_str("the key usage of the CRL's issuer lacks cRLSign"),
            Self::OtherSigner => f.write_str("the CRL is not signed by its issuer's key"),
        }
    }
}

/// In the order in which one list's answer overrules another's.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Revoked(Timestamp),
    Good,
    Unknown(UnusableCrl),
    /// No list names the certificate's issuer.
    NotCovered,
}

/// What `lists` say about a certificate.
pub(super) fn status(
    lists: &[RevocationList],
    certificate: &Certificate,
    issuer: &Certificate,
    at: Timestamp,
) -> Status {
    let relevant = lists.iter().filter(|list| list.0.issuer == *issuer.subject());
    relevant.map(|list| list.status(certificate, issuer, at)).min().unwrap_or(Status::NotCovered)
}

impl RevocationList {
    pub(super) fn from_der(der: &[u8]) -> Result<Self> {
        read(der).map(|fields| Self(Arc::new(fields))).ok_or_else(|| Error::new("the CRL's encoding is damaged"))
    }

    fn status(&self, certificate: &Certificate, issuer: &Certificate, at: Timestamp) -> Status {
        if !self.is_signed_by(issuer.public_key()) {
            Status::Unknown(UnusableCrl::OtherSigner)
        } else if let Some(since) = self.revocation_date(certificate.serial()) {
            // Whatever the date: programs that read a CRL refuse every serial number on it.
            Status::Revoked(since)
        } else if issuer.extensions().key_usage_forbids_crls {
            Status::Unknown(UnusableCrl::IssuerMayNotSign)
        } else if self.0.is_partial {
            Status::Unknown(UnusableCrl::Partial)
        } else if at < self.0.this_update {
            Status::Unknown(UnusableCrl::NotYetValid(self.0.this_update))
        } else {
            self.0
                .next_update
                .filter(|next| *next < at)
                .map_or(Status::Good, |next| Status::Unknown(UnusableCrl::OutOfDate(next)))
        }
    }

    fn is_signed_by(&self, key: &PublicKey) -> bool {
        let mut signers = self.0.signers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, has_signed)) = signers.iter().find(|(tried, _)| tried == key) {
            return *has_signed;
        }
        let has_signed = self.0.signed.is_by(key);
        signers.push((key.clone(), has_signed));
        has_signed
    }

    fn revocation_date(&self, serial: &[u8]) -> Option<Timestamp> {
        let wanted = hash(serial);
        let first = self.0.index.partition_point(|(hash, _)| *hash < wanted);
        self.0.index[first..].iter().take_while(|(hash, _)| *hash == wanted).find_map(|(_, start)| {
            let mut entry = Der(&self.0.signed.message[*start as usize..]).field(SEQUENCE)?;
            if entry.field(INTEGER)?.0 != serial {
                return None;
            }
            // An entry counts even if the rest of it cannot be read.
            let since = date(&mut entry).unwrap_or(self.0.this_update);
            (is_lifted(entry) != Some(true)).then_some(since)
        })
    }
}

/// Follows RFC 5280, section 5.1.
fn read(der: &[u8]) -> Option<Fields> {
    let mut outer = Der(der).field(SEQUENCE)?;
    let message = outer.whole()?;
    let (_, algorithm) = AlgorithmIdentifier::from_der(outer.whole()?).ok()?;
    let (signature, _) = outer.bits()?;
    let mut fields = Der(message).field(SEQUENCE)?;
    let (_version, _inner_algorithm) = (fields.optional(INTEGER)?, fields.field(SEQUENCE)?);
    let issuer = Subject(fields.whole()?.to_vec());
    let this_update = date(&mut fields)?;
    let has_next_update = fields.is_next(der::UTC_TIME) || fields.is_next(der::GENERALIZED_TIME);
    let next_update = if has_next_update { Some(date(&mut fields)?) } else { None };
    let entries = fields.optional(SEQUENCE)?;
    let entries_end = message.len() - fields.0.len();
    let mut index = entries.each(|rest| {
        let start = u32::try_from(entries_end - rest.0.len()).ok()?;
        Some((hash(rest.field(SEQUENCE)?.field(INTEGER)?.0), start))
    })?;
    index.sort_unstable();
    let extensions = fields.optional(constructed(0))?.optional(SEQUENCE)?.each(extensions::next)?;
    let is_partial = extensions.iter().any(|(_, is_critical, _)| *is_critical);
    fields.is_empty().then(|| {
        let signed = Signed::new(&algorithm, message, signature);
        Fields { issuer, signed, signers: Mutex::default(), this_update, next_update, is_partial, index }
    })
}

fn date(fields: &mut Der<'_>) -> Option<Timestamp> {
    ASN1Time::from_der(fields.whole()?).ok().map(|(_, time)| moment(time))
}

/// Whether an entry's extensions give the reason `removeFromCRL`, by which a delta list ends a hold.
fn is_lifted(mut entry: Der<'_>) -> Option<bool> {
    const REASON: &[u8] = &[0x55, 0x1d, 21];
    const REMOVE_FROM_CRL: i64 = 8;
    let all = entry.optional(SEQUENCE)?.each(extensions::next)?;
    let (_, _, mut reason) = all.into_iter().find(|(oid, ..)| *oid == REASON)?;
    Some(reason.integer(der::ENUMERATED)? == REMOVE_FROM_CRL)
}

fn hash(serial: &[u8]) -> u32 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(serial) as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::x509::testing::{self, Draft, ED25519, NOW, field};

    /// The status of serial number 1, by a list of 5,000 others that ends with `last_entry`.
    fn status_by(last_entry: &[u8]) -> Status {
        let entry = |serial: u16| field(SEQUENCE, &[&field(INTEGER, &[&serial.to_be_bytes()]), &day()]);
        let entries = field(SEQUENCE, &[&(256..5_256).flat_map(entry).collect::<Vec<u8>>(), last_entry]);
        let list = RevocationList::from_der(&testing::sign(&[ED25519, &testing::name("ca"), &day(), &entries], 1));
        status(&[list.unwrap()], &Draft::leaf(2).signed_by("ca", 1), &Draft::ca("ca", 1).self_signed(), NOW)
    }

    fn day() -> Vec<u8> {
        testing::date("300101000000Z")
    }

    #[test]
    fn an_entry_counts_unless_it_ends_a_hold() {
        let with_reason = |reason: u8| {
            let extension =
                [SEQUENCE, 10, der::OID, 3, 0x55, 0x1d, 21, der::OCTET_STRING, 3, der::ENUMERATED, 1, reason];
            field(SEQUENCE, &[&[INTEGER, 1, 1], &day(), &field(SEQUENCE, &[&extension])])
        };
        assert_eq!(status_by(&[]), Status::Good);
        assert_eq!(status_by(&with_reason(1)), Status::Revoked(NOW));
        assert_eq!(status_by(&with_reason(8)), Status::Good);
        assert_eq!(status_by(&field(SEQUENCE, &[&[INTEGER, 1, 1]])), Status::Revoked(NOW));
    }
}
