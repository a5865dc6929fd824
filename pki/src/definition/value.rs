//! What is stored for one certificate or key, and reading it from a field, a file or a vault.

use super::{Entry, EntryPart, Pem};
use crate::azure::Pending;
use crate::formats::is_placeholder;
use crate::formats::reference::Reference;
use crate::x509::{Certificate, PrivateKey, holds_material};
use crate::{Error, Result, Secret, text};

/// Every constructor reads or takes what its part calls for, so a key cannot stand where a certificate belongs.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    part: EntryPart,
    state: State,
    /// Set when it lives in a vault, whether or not it has been read.
    pub(crate) reference: Option<Reference>,
    /// How the vault's value differs from the one-line base64 of PEM that ARM must pass on.
    pub(crate) wrong_form: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) enum State {
    Empty,
    Pending(Pending),
    Ready(Pem),
    Flawed(Flaw),
}

/// Why a value is of no use.
#[derive(Clone, Debug)]
pub(crate) enum Flaw {
    Placeholder,
    Base64,
    NearMiss(Error),
    Unreadable(Error),
}

impl Value {
    pub(crate) fn chain(entry: Entry, chain: Vec<Certificate>) -> Self {
        Self::inline(entry.certificate(), State::Ready(Pem::of_chain(chain)))
    }

    pub(crate) fn key(entry: Entry, key: PrivateKey) -> Result<Self> {
        Ok(Self::inline(entry.key(), State::Ready(Pem::of_key(key)?)))
    }

    pub(crate) fn in_vault(part: EntryPart, reference: Reference) -> Self {
        Self { reference: Some(reference.clone()), ..Self::inline(part, State::Pending((&reference.secret).into())) }
    }

    /// Reads a string that reaches the nodes exactly as it is, unless it is a reference.
    pub(crate) fn from_field(part: EntryPart, text: &str) -> Self {
        if text.is_empty() {
            return Self::inline(part, State::Empty);
        } else if text.contains("-----BEGIN ") {
            return Self::exact(part, Ok(text.as_bytes()));
        }
        let flaw = match Reference::in_field(text) {
            Some(Ok(reference)) => return Self::in_vault(part, reference),
            Some(Err(error)) => Flaw::NearMiss(error),
            None if is_placeholder(text) => Flaw::Placeholder,
            None if text::from_base64(text).is_some_and(|bytes| holds_material(bytes.expose())) => Flaw::Base64,
            None => Flaw::Unreadable(Error::new("it is neither PEM nor a Key Vault reference")),
        };
        Self::inline(part, State::Flawed(flaw))
    }

    /// Reads a file as a node does.
    pub(crate) fn exact(part: EntryPart, bytes: Result<&[u8]>) -> Self {
        Self::inline(part, bytes.and_then(|bytes| Pem::exact(bytes, part)).into())
    }

    /// Reads a file in any form.
    pub(crate) fn from_file(part: EntryPart, bytes: &[u8]) -> Self {
        Self::inline(part, if bytes.is_empty() { State::Empty } else { Pem::extract(bytes, part).into() })
    }

    fn inline(part: EntryPart, state: State) -> Self {
        Self { part, state, reference: None, wrong_form: None }
    }

    /// Takes in what the vault holds for its reference, or why that could not be read.
    pub(crate) fn resolve(&mut self, reply: Result<Secret, Pending>) {
        let stored = match &reply {
            Ok(stored) => stored.expose(),
            Err(failed) => return self.state = State::Pending(failed.clone()),
        };
        let decoded = text::from_base64(stored);
        let bytes = decoded.as_ref().map_or(stored.as_bytes(), |bytes| bytes.expose());
        self.state = match Pem::extract(bytes, self.part) {
            Err(_) if is_placeholder(stored) => State::Flawed(Flaw::Placeholder),
            read => read.into(),
        };
        self.wrong_form = self.pem().and_then(|pem| match decoded {
            None => Some("raw PEM"),
            _ if !pem.is_written_as(bytes) => Some("base64 of something other than exactly this PEM, such as a PFX"),
            _ => stored.contains(char::is_whitespace).then_some("base64 with line breaks or blanks"),
        });
    }

    /// Makes a value that was read from a vault an inline one.
    pub(crate) fn forget_reference(&mut self) {
        if self.pem().is_some() {
            (self.reference, self.wrong_form) = (None, None);
        }
    }

    pub(crate) fn part(&self) -> EntryPart {
        self.part
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self.state, State::Empty)
    }

    pub(crate) fn pem(&self) -> Option<&Pem> {
        if let State::Ready(pem) = &self.state { Some(pem) } else { None }
    }

    pub(crate) fn pending(&self) -> Option<&Pending> {
        if let State::Pending(pending) = &self.state { Some(pending) } else { None }
    }
}

impl From<Result<Pem>> for State {
    fn from(read: Result<Pem>) -> Self {
        read.map_or_else(|error| Self::Flawed(Flaw::Unreadable(error)), Self::Ready)
    }
}
