//! Certificate revocation lists.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use x509_parser::prelude::{CertificateRevocationList, FromDer, ReasonCode};

use super::certificate::moment;
use super::signature::Signed;
use super::{Certificate, PublicKey, Subject};
use crate::{Error, Result};

/// A CRL. Clones share their data.
#[derive(Clone, Debug)]
pub struct RevocationList(Arc<Fields>);

#[derive(Debug)]
struct Fields {
    issuer: Subject,
    signed: Signed,
    /// The key that was seen to have signed it, so that a long list is hashed once.
    signer: OnceLock<PublicKey>,
    next_update: Option<Timestamp>,
    /// A delta or partitioned list: absence from it proves nothing.
    is_partial: bool,
    revoked: HashMap<Vec<u8>, Timestamp>,
}

pub(super) enum Status {
    Good,
    Revoked(Timestamp),
    Unknown(String),
    /// No list names the certificate's issuer.
    NotCovered,
}

impl RevocationList {
    pub(super) fn from_der(der: &[u8]) -> Result<Self> {
        let (_, list) =
            CertificateRevocationList::from_der(der).map_err(|_| Error::new("the CRL's encoding is damaged"))?;
        let revoked = list
            .iter_revoked_certificates()
            .filter(|entry| entry.reason_code().is_none_or(|(_, reason)| reason != ReasonCode::RemoveFromCRL))
            .map(|entry| (entry.raw_serial().to_vec(), moment(entry.revocation_date)));
        Ok(Self(Arc::new(Fields {
            issuer: Subject(list.issuer().as_raw().to_vec()),
            signed: Signed::new(&list.signature_algorithm, list.tbs_cert_list.as_ref(), &list.signature_value.data),
            signer: OnceLock::new(),
            next_update: list.next_update().map(moment),
            is_partial: list.extensions().iter().any(|extension| extension.critical),
            revoked: revoked.collect(),
        })))
    }

    fn is_signed_by(&self, key: &PublicKey) -> bool {
        match self.0.signer.get() {
            Some(signer) => signer == key,
            None => self.0.signed.is_by(key) && self.0.signer.get_or_init(|| key.clone()) == key,
        }
    }
}

/// What `lists` say about a certificate.
pub(super) fn status(
    lists: &[RevocationList],
    certificate: &Certificate,
    issuer: &Certificate,
    at: Timestamp,
) -> Status {
    let mut status = Status::NotCovered;
    for list in lists.iter().filter(|list| list.0.issuer == *issuer.subject()) {
        let doubt = if !list.is_signed_by(issuer.public_key()) {
            Some("the CRL is not signed by its issuer's key".to_owned())
        } else if let Some(since) = list.0.revoked.get(certificate.serial()).filter(|since| **since <= at) {
            return Status::Revoked(*since);
        } else if list.0.is_partial {
            Some("the CRL is a delta or partitioned one, which is not supported".to_owned())
        } else {
            list.0
                .next_update
                .filter(|next| *next < at)
                .map(|next| format!("the CRL has been out of date since {next}"))
        };
        if !matches!(status, Status::Good) {
            status = doubt.map_or(Status::Good, Status::Unknown);
        }
    }
    status
}
