//! Small Ed25519 certificates for unit tests. A key is known by a number.

use jiff::Timestamp;
use ring::signature::{Ed25519KeyPair, KeyPair};

use super::der::{BIT_STRING, INTEGER, OCTET_STRING, OID, SEQUENCE, UTC_TIME, constructed, primitive};
use super::{Certificate, Subject};

/// The first day of 2030.
pub(super) const NOW: Timestamp = Timestamp::constant(1_893_456_000, 0);
pub(super) const ED25519: &[u8] = &[SEQUENCE, 5, OID, 3, 0x2b, 0x65, 0x70];
const TRUE: &[u8] = &[1, 1, 0xff];

pub(super) struct Draft {
    name: String,
    key: u32,
    until: &'static str,
    basic_constraints: Vec<u8>,
    has_key_identifiers: bool,
    extensions: Vec<u8>,
}

impl Draft {
    pub(super) fn ca(name: &str, key: u32) -> Self {
        Self { name: name.to_owned(), basic_constraints: TRUE.to_vec(), ..Self::leaf(key) }
    }

    pub(super) fn leaf(key: u32) -> Self {
        let (name, until) = ("leaf".to_owned(), "400101000000Z");
        Self { name, key, until, basic_constraints: Vec::new(), has_key_identifiers: false, extensions: Vec::new() }
    }

    pub(super) fn until(self, until: &'static str) -> Self {
        Self { until, ..self }
    }

    pub(super) fn expired(self) -> Self {
        self.until("290101000000Z")
    }

    pub(super) fn path_length(self, length: u8) -> Self {
        Self { basic_constraints: [TRUE, &[INTEGER, 1, length]].concat(), ..self }
    }

    pub(super) fn with_key_identifiers(self) -> Self {
        Self { has_key_identifiers: true, ..self }
    }

    pub(super) fn client_only(self) -> Self {
        self.extension(37, &field(SEQUENCE, &[&field(OID, &[&[0x2b, 6, 1, 5, 5, 7, 3, 2]])]))
    }

    /// Adds the extension 2.5.29.`number`.
    fn extension(mut self, number: u8, value: &[u8]) -> Self {
        self.extensions.extend(field(SEQUENCE, &[&[OID, 3, 0x55, 0x1d, number], &field(OCTET_STRING, &[value])]));
        self
    }

    pub(super) fn self_signed(self) -> Certificate {
        let (name, key) = (self.name.clone(), self.key);
        self.signed_by(&name, key)
    }

    /// Its serial number is 1.
    pub(super) fn signed_by(mut self, issuer: &str, issuer_key: u32) -> Certificate {
        if self.has_key_identifiers {
            let own = field(OCTET_STRING, &[&self.key.to_be_bytes()]);
            let issuers = field(SEQUENCE, &[&field(primitive(0), &[&issuer_key.to_be_bytes()])]);
            self = self.extension(14, &own).extension(35, &issuers);
        }
        let basic_constraints = field(SEQUENCE, &[&self.basic_constraints]);
        self = self.extension(19, &basic_constraints);
        let fields: [&[u8]; _] = [
            &[constructed(0), 3, INTEGER, 1, 2],
            &[INTEGER, 1, 1],
            ED25519,
            &name(issuer),
            &field(SEQUENCE, &[&date("200101000000Z"), &date(self.until)]),
            &name(&self.name),
            &field(SEQUENCE, &[ED25519, &field(BIT_STRING, &[&[0], key(self.key).public_key().as_ref()])]),
            &field(constructed(3), &[&field(SEQUENCE, &[&self.extensions])]),
        ];
        Certificate::from_der(&sign(&fields, issuer_key)).unwrap()
    }
}

pub(super) fn sign(fields: &[&[u8]], signer: u32) -> Vec<u8> {
    let message = field(SEQUENCE, fields);
    field(SEQUENCE, &[&message, ED25519, &field(BIT_STRING, &[&[0], key(signer).sign(&message).as_ref()])])
}

pub(super) fn name(common_name: &str) -> Vec<u8> {
    Subject::new(common_name, &[] as &[&str]).0
}

pub(super) fn date(text: &str) -> Vec<u8> {
    field(UTC_TIME, &[text.as_bytes()])
}

pub(super) fn field(tag: u8, content: &[&[u8]]) -> Vec<u8> {
    let mut encoded = yasna::construct_der(|writer| writer.write_bytes(&content.concat()));
    encoded[0] = tag;
    encoded
}

fn key(number: u32) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&number.to_be_bytes().repeat(8)).unwrap()
}
