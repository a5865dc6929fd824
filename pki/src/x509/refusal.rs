//! What makes Go refuse a certificate whatever its chain.

use std::fmt;

use super::der::{self, Der, INTEGER, SEQUENCE, constructed, primitive};

/// Something in a certificate that Go's crypto/x509 does not accept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GoRefusal {
    /// This part of the certificate is not encoded as X.509 demands.
    Malformed(&'static str),
    /// Its serial number is negative.
    NegativeSerial,
    /// It names one signature algorithm inside its signed part, and another outside.
    TwoAlgorithms,
    /// It is signed with an algorithm that Go lacks.
    SignatureAlgorithm,
    /// Its key is on another curve than NIST's, or spells out the curve's parameters.
    UnknownCurve,
    /// Its key is a compressed point, or is not on its curve.
    InvalidPoint,
    /// It signs with a key that Go checks no signature with.
    SigningKey,
    /// Go cannot parse the extension with this identifier.
    MalformedExtension(String),
    /// The extension with this identifier appears twice.
    RepeatedExtension(String),
    /// The extension with this identifier is critical, and Go does not allow that.
    CriticalExtension(String),
}

impl fmt::Display for GoRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(part) => write!(f, "a malformed {part}"),
            Self::NegativeSerial => f.write_str("a negative serial number"),
            Self::TwoAlgorithms => f.write_str("two different signature algorithms"),
            Self::SignatureAlgorithm => f.write_str(
                "a signature algorithm that Go does not accept, such as DSA or RSA-PSS with an unusual salt",
            ),
            Self::UnknownCurve => f.write_str("a key on a curve that Go does not know by name"),
            Self::InvalidPoint => f.write_str("a key that is compressed or not on its curve"),
            Self::SigningKey => {
                f.write_str("a key that Go checks no signature with, such as DSA, Ed448 or RSA below 1024 bits")
            }
            Self::MalformedExtension(oid) => write!(f, "a malformed extension ({oid})"),
            Self::RepeatedExtension(oid) => write!(f, "the extension {oid} twice"),
            Self::CriticalExtension(oid) => write!(f, "a critical extension that Go does not handle ({oid})"),
        }
    }
}

/// Holds a certificate that x509-parser has read to Go's stricter rules, all but the content of its extensions.
pub(super) fn check_encoding(certificate: &[u8]) -> Result<(), GoRefusal> {
    use GoRefusal::Malformed;
    let mut outer = Der(certificate).field(SEQUENCE).ok_or(Malformed("length"))?;
    let mut fields = outer.field(SEQUENCE).ok_or(Malformed("length"))?;
    let version = version(&mut fields).ok_or(Malformed("version"))?;
    if fields.big_integer(INTEGER).ok_or(Malformed("serial number"))?[0] >= 0x80 {
        return Err(GoRefusal::NegativeSerial);
    }
    let inner_algorithm = algorithm(&mut fields).ok_or(Malformed("signature algorithm"))?;
    if algorithm(&mut outer) != Some(inner_algorithm) {
        return Err(GoRefusal::TwoAlgorithms);
    }
    name(&mut fields).ok_or(Malformed("issuer"))?;
    validity(&mut fields).ok_or(Malformed("date"))?;
    name(&mut fields).ok_or(Malformed("subject"))?;
    public_key(&mut fields).ok_or(Malformed("public key"))??;
    if version > 1 {
        fields.optional(primitive(1)).and(fields.optional(primitive(2))).ok_or(Malformed("unique identifier"))?;
    }
    if version == 3 && fields.is_next(constructed(3)) {
        extension_list(&mut fields).ok_or(Malformed("list of extensions"))?;
    }
    outer.bits().map(drop).ok_or(Malformed("signature"))
}

fn version(fields: &mut Der<'_>) -> Option<i64> {
    let stored = if fields.is_next(constructed(0)) { fields.field(constructed(0))?.integer(INTEGER)? } else { 0 };
    (0..=2).contains(&stored).then(|| stored + 1)
}

/// An algorithm's identifier, and its parameters as they are encoded.
fn algorithm<'a>(fields: &mut Der<'a>) -> Option<(&'a [u8], &'a [u8])> {
    let mut identifier = fields.field(SEQUENCE)?;
    let oid = identifier.oid()?;
    let parameters = identifier.0;
    (identifier.is_empty() || identifier.any().is_some()).then_some((oid, parameters))
}

fn name(fields: &mut Der<'_>) -> Option<()> {
    let attribute = |set: &mut Der<'_>| {
        let mut attribute = set.field(SEQUENCE)?;
        attribute.oid()?;
        let (tag, value) = attribute.any()?;
        is_text(tag, value).then_some(())
    };
    fields.field(SEQUENCE)?.each(|sets| sets.field(der::SET)?.each(attribute).map(drop)).map(drop)
}

/// Whether a value is of a string type that Go knows, and has only that type's characters.
fn is_text(tag: u8, value: &[u8]) -> bool {
    const UTF8: u8 = 12;
    const NUMERIC: u8 = 18;
    const PRINTABLE: u8 = 19;
    const TELETEX: u8 = 20;
    const IA5: u8 = 22;
    const BMP: u8 = 30;
    match tag {
        UTF8 => str::from_utf8(value).is_ok(),
        NUMERIC => value.iter().all(|byte| byte.is_ascii_digit() || *byte == b' '),
        PRINTABLE => value.iter().all(|byte| byte.is_ascii_alphanumeric() || b" &'()*+,-./:=?".contains(byte)),
        TELETEX => true,
        IA5 => value.is_ascii(),
        BMP => {
            let (units, odd_byte) = value.as_chunks();
            let is_reserved = |unit| matches!(u16::from_be_bytes(unit), 0xd800..=0xdfff | 0xfdd0..=0xfdef | 0xfffe..);
            odd_byte.is_empty() && !units.iter().copied().any(is_reserved)
        }
        _ => false,
    }
}

fn validity(fields: &mut Der<'_>) -> Option<()> {
    let mut dates = fields.field(SEQUENCE)?;
    let is_date = |(tag, text): (u8, &[u8])| {
        let (digits, zone) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let is_offset = matches!(zone, [b'+' | b'-', offset @ ..] if offset.len() == 4 && offset != b"0000");
        matches!((tag, digits.len()), (der::UTC_TIME, 10 | 12) | (der::GENERALIZED_TIME, 14))
            && (zone == b"Z" || is_offset)
    };
    (is_date(dates.any()?) && is_date(dates.any()?)).then_some(())
}

/// `None` if it is malformed, and otherwise whether Go takes it.
fn public_key(fields: &mut Der<'_>) -> Option<Result<(), GoRefusal>> {
    const RSA: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 1];
    const ECDSA: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 2, 1];
    const ED25519: &[u8] = &[0x2b, 0x65, 0x70];
    const NULL: &[u8] = &[5, 0];
    let mut info = fields.field(SEQUENCE)?;
    let ((oid, parameters), (key, unused_bits)) = (algorithm(&mut info)?, info.bits()?);
    let is_sound = match oid {
        RSA => {
            let mut numbers = Der(key).field(SEQUENCE)?;
            let is_modulus_positive = !matches!(numbers.big_integer(INTEGER)?, [0] | [0x80..=0xff, ..]);
            parameters == NULL && is_modulus_positive && numbers.integer(INTEGER)? > 0
        }
        ECDSA => return (unused_bits == 0).then(|| check_point_form(parameters, key)),
        ED25519 => parameters.is_empty() && key.len() == 32,
        _ => return Some(Ok(())),
    };
    (is_sound && unused_bits == 0).then_some(Ok(()))
}

fn check_point_form(curve: &[u8], point: &[u8]) -> Result<(), GoRefusal> {
    const UNCOMPRESSED: u8 = 4;
    let coordinate_bytes = match Der(curve).oid() {
        Some([0x2b, 0x81, 4, 0, 33]) => 28,
        Some([0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7]) => 32,
        Some([0x2b, 0x81, 4, 0, 34]) => 48,
        Some([0x2b, 0x81, 4, 0, 35]) => 66,
        _ => return Err(GoRefusal::UnknownCurve),
    };
    match point {
        [UNCOMPRESSED, coordinates @ ..] if coordinates.len() == 2 * coordinate_bytes => Ok(()),
        _ => Err(GoRefusal::InvalidPoint),
    }
}

fn extension_list(fields: &mut Der<'_>) -> Option<()> {
    fields.field(constructed(3))?.field(SEQUENCE)?.each(|list| super::extensions::next(list).map(drop)).map(drop)
}
