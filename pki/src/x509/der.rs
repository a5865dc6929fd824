//! A cursor over DER fields, as strict as Go's.
//!
//! asn1-rs splits the fields. Typed parsers forgive some encodings that Go refuses and refuse some that it never looks
//! at, so whatever decides a verdict is read through this, one field at a time. `None` means malformed.

use x509_parser::asn1_rs::{Any, FromDer};

pub(super) const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const OID: u8 = 0x06;
pub(super) const ENUMERATED: u8 = 0x0a;
pub(super) const UTC_TIME: u8 = 0x17;
pub(super) const GENERALIZED_TIME: u8 = 0x18;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;

/// The tag of the field `[number]` when it holds a plain value.
pub(super) const fn primitive(number: u8) -> u8 {
    0x80 | number
}

/// The tag of the field `[number]` when it holds more fields.
pub(super) const fn constructed(number: u8) -> u8 {
    0xa0 | number
}

/// The bytes that are still to be read.
#[derive(Clone, Copy, Default)]
pub(super) struct Der<'a>(pub(super) &'a [u8]);

impl<'a> Der<'a> {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_next(self, tag: u8) -> bool {
        self.0.first() == Some(&tag)
    }

    /// The tag and content of the next field.
    pub(super) fn any(&mut self) -> Option<(u8, &'a [u8])> {
        let (rest, field) = Any::from_der(self.0).ok()?;
        let (tag, length) = (self.0[0], field.data.len());
        let shortest_header = if length < 0x80 { 2 } else { 3 + length.ilog(256) as usize };
        let is_shortest = self.0.len() - rest.len() == shortest_header + length;
        self.0 = rest;
        (is_shortest && tag & 0x1f != 0x1f).then_some((tag, field.data))
    }

    /// The next field with its header.
    pub(super) fn whole(&mut self) -> Option<&'a [u8]> {
        let before = self.0;
        self.any()?;
        Some(&before[..before.len() - self.0.len()])
    }

    /// The content of the next field, which must have this tag.
    pub(super) fn field(&mut self, tag: u8) -> Option<Self> {
        self.any().filter(|(found, _)| *found == tag).map(|(_, content)| Self(content))
    }

    /// As [`Self::field`], but a field that is absent reads as empty.
    pub(super) fn optional(&mut self, tag: u8) -> Option<Self> {
        if self.is_next(tag) { self.field(tag) } else { Some(Self::default()) }
    }

    /// Calls `read` until no field is left.
    pub(super) fn each<T>(mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.is_empty() {
            items.push(read(&mut self)?);
        }
        Some(items)
    }

    /// A boolean that is false when absent.
    pub(super) fn flag(&mut self) -> Option<bool> {
        if !self.is_next(BOOLEAN) {
            return Some(false);
        }
        match self.field(BOOLEAN)?.0 {
            [0x00] => Some(false),
            [0xff] => Some(true),
            _ => None,
        }
    }

    /// An integer of any size, in two's complement.
    pub(super) fn big_integer(&mut self, tag: u8) -> Option<&'a [u8]> {
        let bytes = self.field(tag)?.0;
        (!matches!(bytes, [] | [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..])).then_some(bytes)
    }

    pub(super) fn integer(&mut self, tag: u8) -> Option<i64> {
        let bytes = self.big_integer(tag).filter(|bytes| bytes.len() <= 8)?;
        let sign = if bytes[0] < 0x80 { 0 } else { -1 };
        Some(bytes.iter().fold(sign, |number, byte| number << 8 | i64::from(*byte)))
    }

    /// The bytes of a bit string, and how many bits of the last are unused.
    pub(super) fn bits(&mut self) -> Option<(&'a [u8], u8)> {
        let (&unused, bytes) = self.field(BIT_STRING)?.0.split_first()?;
        let spare = bytes.last().map_or(0, |last| last.trailing_zeros().min(7));
        (u32::from(unused) <= spare).then_some((bytes, unused))
    }

    /// An object identifier whose numbers have any size.
    pub(super) fn big_oid(&mut self) -> Option<&'a [u8]> {
        let bytes = self.field(OID)?.0;
        (*bytes.last()? < 0x80 && arcs(bytes).all(|arc| arc[0] != 0x80)).then_some(bytes)
    }

    /// An object identifier whose numbers fit 31 bits, as Go demands of all but policies.
    pub(super) fn oid(&mut self) -> Option<&'a [u8]> {
        self.big_oid().filter(|bytes| arcs(bytes).all(|arc| arc.len() < 5 || arc.len() == 5 && arc[0] < 0x88))
    }
}

fn arcs(oid: &[u8]) -> impl Iterator<Item = &[u8]> {
    oid.split_inclusive(|byte| *byte < 0x80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_shortest_encoding_is_read() {
        assert_eq!(Der(&[2, 2, 0, 0x80]).integer(INTEGER), Some(128));
        assert_eq!(Der(&[2, 1, 0xff]).integer(INTEGER), Some(-1));
        for bytes in [&[2, 0x81, 1, 5][..], &[2, 2, 0, 5], &[2, 0], &[2, 2, 5], &[]] {
            assert_eq!(Der(bytes).integer(INTEGER), None, "{bytes:?}");
        }
        assert_eq!(Der(&[1, 1, 1]).flag(), None);
        assert_eq!(Der(&[3, 2, 1, 1]).bits(), None);
        assert_eq!(Der(&[6, 2, 0x80, 1]).oid(), None);
    }
}
