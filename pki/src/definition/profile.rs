//! The certificates and keys that a cluster has.

use std::collections::BTreeMap;

use super::{Entry, EntryPart, Pem, Value};
use crate::formats::{Content, File};
use crate::x509::{Authority, Certificate, PrivateKey, PublicKey};
use crate::{Cause, Error, Result};

/// The certificates and keys of one cluster, as far as they are there.
#[derive(Clone, Debug, Default)]
pub struct Profile(BTreeMap<EntryPart, Value>);

impl FromIterator<Value> for Profile {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Self(values.into_iter().map(|value| (value.part(), value)).collect())
    }
}

impl Profile {
    /// The certificate of an entry, followed by any intermediates.
    pub fn chain(&self, entry: Entry) -> &[Certificate] {
        if let Some(Pem::Chain { chain, .. }) = self.pem(entry.certificate()) { chain } else { &[] }
    }

    /// The certificate of an entry.
    pub fn certificate(&self, entry: Entry) -> Option<&Certificate> {
        self.chain(entry).first()
    }

    /// Every certificate in it.
    pub fn certificates(&self) -> Vec<Certificate> {
        self.entries().into_iter().flat_map(|entry| self.chain(entry)).cloned().collect()
    }

    /// The key of an entry.
    pub fn key(&self, entry: Entry) -> Option<&PrivateKey> {
        if let Some(Pem::Key { key, .. }) = self.pem(entry.key()) { Some(key) } else { None }
    }

    /// What the public half of a bare key pair lists.
    pub(crate) fn public_keys(&self, entry: Entry) -> &[PublicKey] {
        if let Some(Pem::PublicKeys { keys, .. }) = self.pem(entry.certificate()) { keys } else { &[] }
    }

    /// The PEM that nodes get. No reference or placeholder passes for it.
    pub fn content(&self, part: EntryPart) -> Result<Content> {
        self.pem(part).map(Pem::content).ok_or_else(|| missing(part))
    }

    /// That PEM under its file's name.
    pub fn file(&self, part: EntryPart) -> Result<File> {
        Ok(File { name: part.file_name(), content: self.content(part)? })
    }

    /// A CA, ready to sign.
    pub fn authority(&self, ca: Entry) -> Result<Authority> {
        let certificate = self.certificate(ca).ok_or_else(|| missing(ca.certificate()))?;
        Authority::new(certificate.clone(), self.required_key(ca)?.clone())
    }

    pub(crate) fn required_key(&self, entry: Entry) -> Result<&PrivateKey> {
        self.key(entry).ok_or_else(|| missing(entry.key()))
    }

    /// In the second stage of a rotation, the CA as its predecessor signed it. Nodes of the first stage need it.
    pub fn cross_certificate(&self, ca: Entry) -> Option<&Certificate> {
        let ca = self.certificate(ca)?;
        // A predecessor that is also the parent signs twice, with the same end. Another end marks a renewal.
        let is_twin = |other: &Certificate| other != ca && other.not_after() == ca.not_after();
        let mut for_same_key = self.intermediates().filter(|other| other.public_key() == ca.public_key());
        for_same_key.find(|other| other.issuer() != ca.issuer() || is_twin(other))
    }

    /// In the first stage of a rotation, the CA here is the old one, and what it signed would fail at the next stage.
    pub(crate) fn refuse_first_stage(&self) -> Result<()> {
        let is_under_next_ca =
            |entry: &Entry| match (self.chain(*entry), entry.issuer().and_then(|ca| self.certificate(ca))) {
                ([_, signer, ..], Some(ca)) => signer.public_key() != ca.public_key() && signer.is_issued_by(ca),
                _ => false,
            };
        match self.entries().into_iter().filter(|entry| entry.row().signs_tokens).find(is_under_next_ca) {
            None => Ok(()),
            Some(entry) => Err(Cause::FirstStageOfRotation.hint(format!(
                "use the folder of stage 2 or 3; if this is no rotation, remove that intermediate from {}",
                entry.certificate()
            ))),
        }
    }

    fn intermediates(&self) -> impl Iterator<Item = &Certificate> {
        self.entries().into_iter().flat_map(|entry| self.chain(entry).iter().skip(1))
    }

    /// Whether any certificate or key lives in a vault.
    pub fn has_references(&self) -> bool {
        self.values().any(|value| value.reference.is_some())
    }

    /// The entries that have either half.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<Entry> = self.values().map(|value| value.part().entry).collect();
        entries.dedup();
        entries
    }

    pub(crate) fn has_leaves(&self) -> bool {
        self.values().any(|value| !value.part().entry.is_ca())
    }

    /// What is there, usable or not.
    pub(crate) fn get(&self, part: EntryPart) -> Option<&Value> {
        self.0.get(&part).filter(|value| !value.is_empty())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.values().filter(|value| !value.is_empty())
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.0.values_mut()
    }

    pub(crate) fn pem(&self, part: EntryPart) -> Option<&Pem> {
        self.get(part)?.pem()
    }

    /// Whether it has the same certificate, key or vault secret as `other`.
    pub(crate) fn agrees_with(&self, other: &Value) -> bool {
        self.get(other.part()).is_some_and(|own| match (own.pem(), other.pem()) {
            (Some(own), Some(other)) => own == other,
            _ => own.reference.is_some() && own.reference == other.reference,
        })
    }

    /// For how many masters it lists this part of a row, empty values included.
    pub(crate) fn masters_listed(&self, part: EntryPart) -> usize {
        let row = part.entry.on_master(0);
        let listed = self.0.keys().filter(|other| other.part == part.part && other.entry.on_master(0) == row);
        listed.filter_map(|other| other.entry.master()).max().map_or(0, |last| last + 1)
    }

    pub(crate) fn set(&mut self, value: Value) {
        self.0.insert(value.part(), value);
    }

    pub(crate) fn remove(&mut self, part: EntryPart) {
        self.0.remove(&part);
    }

    /// Drops what belongs to masters past this many.
    pub(crate) fn keep_masters(&mut self, count: usize) {
        self.0.retain(|part, _| part.entry.master().is_none_or(|index| index < count));
    }
}

fn missing(part: EntryPart) -> Error {
    Error::from(Cause::ValueMissing).within(part)
}
