//! Looks through what wraps a text: escapes, base64, hex and compression, in any order.

use std::io::Read;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::bufread::{DeflateDecoder, GzDecoder};

use crate::{Secret, SecretBytes, limits};

const SHORTEST_BASE64: usize = 16;
/// Longer than a GUID, of which a cluster has many.
const SHORTEST_HEX: usize = 40;
/// Most decodings are noise, in which a shorter text would look like a secret by chance.
const SHORTEST_READABLE: usize = 12;
/// How zip, bzip2, xz, zstd and 7-Zip begin. None of them is opened.
const ARCHIVES: [&[u8]; 5] = [b"PK\x03\x04", b"1AY&SY", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf\x27\x1c"];

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Clear,
    Found,
    /// A part of it could not be looked into.
    Closed,
}

type Test<'a> = dyn FnMut(&str) -> bool + 'a;
/// The search goes on while this is `Ok`.
type Search = Result<(), Verdict>;

pub(super) struct Layers {
    /// How many more bytes may be unwrapped. Each text adds its share, which keeps the time linear in the input.
    allowance: usize,
}

impl Layers {
    pub(super) fn new() -> Self {
        Self { allowance: 4 * limits::UNPACKED_BYTES }
    }

    /// What cannot be looked into is hidden too.
    pub(super) fn must_hide(&mut self, text: &str, test: &mut Test<'_>) -> bool {
        self.search(text, test) != Verdict::Clear
    }

    /// Searches `text` and every text inside it for one that passes `test`, or for a private key in binary form.
    pub(super) fn search(&mut self, text: &str, test: &mut Test<'_>) -> Verdict {
        self.allowance = self.allowance.saturating_add(text.len().saturating_mul(limits::UNPACKED_PER_BYTE));
        self.in_text(text, 0, test).err().unwrap_or(Verdict::Clear)
    }

    fn in_text(&mut self, text: &str, depth: usize, test: &mut Test<'_>) -> Search {
        if test(text) {
            return Err(Verdict::Found);
        }
        if let Some(plain) = unescaped(text) {
            self.spend(text.len(), depth)?;
            return self.in_text(plain.expose(), depth + 1, test);
        }
        if text.len() < SHORTEST_BASE64 {
            return Ok(());
        }
        // Base64 may be wrapped, and may follow other text directly, so a run is decoded from all four starting points.
        let joined = Secret::new(text.split_ascii_whitespace().collect::<String>());
        let runs = joined.expose().as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
        for run in runs.filter(|run| run.len() >= SHORTEST_BASE64) {
            for start in 0..4 {
                self.spend(run.len(), depth)?;
                let run = &run[start..];
                let bytes = from_base64(&run[..run.len() - usize::from(run.len() % 4 == 1)]).unwrap_or_default();
                self.in_bytes(bytes.expose(), depth + 1, test)?;
            }
        }
        self.in_hex(joined.expose(), depth, test)
    }

    /// Takes `3082`, `30:82`, `30-82`, `0x30,0x82` and `\x30\x82` alike.
    fn in_hex(&mut self, text: &str, depth: usize, test: &mut Test<'_>) -> Search {
        let belongs = |c: char| c.is_ascii_hexdigit() || matches!(c, ':' | '-' | ',' | '\\' | 'x');
        // Any run that is long enough covers one of these pieces, and most pieces fail at their first byte or two.
        let mut pieces = text.as_bytes().chunks_exact(SHORTEST_HEX / 2);
        if !pieces.any(|piece| piece.iter().all(|byte| belongs(char::from(*byte)))) {
            return Ok(());
        }
        let runs = text.split(|c| !belongs(c));
        for run in runs.filter(|run| run.len() >= SHORTEST_HEX) {
            let digits = run.split("0x").flat_map(str::bytes).filter(u8::is_ascii_hexdigit);
            let digits = Secret::new(digits.collect::<Vec<_>>());
            // The word before it may end in a letter that is also a digit.
            for digits in (0..2).filter_map(|start| digits.expose().get(start..)) {
                self.spend(digits.len(), depth)?;
                let bytes = Secret::new(hex::decode(&digits[..digits.len() / 2 * 2]).unwrap_or_default());
                self.in_bytes(bytes.expose(), depth + 1, test)?;
            }
        }
        Ok(())
    }

    fn in_bytes(&mut self, bytes: &[u8], depth: usize, test: &mut Test<'_>) -> Search {
        if holds_binary_key(bytes) {
            return Err(Verdict::Found);
        }
        // PowerShell encodes a command as UTF-16, in which every other byte of ASCII is zero.
        let is_wide = bytes.iter().filter(|byte| **byte == 0).count() > bytes.len() / 3;
        let narrow = is_wide.then(|| Secret::new(bytes.iter().copied().filter(|byte| *byte != 0).collect::<Vec<_>>()));
        let narrow = narrow.as_ref().map_or(bytes, |narrow| narrow.expose());
        let texts = narrow.utf8_chunks().map(|chunk| chunk.valid()).filter(|text| text.len() >= SHORTEST_READABLE);
        let parts = texts.flat_map(|text| text.split(|c: char| c.is_control() && !c.is_whitespace()));
        for part in parts.filter(|part| part.len() >= SHORTEST_READABLE) {
            self.in_text(part, depth, test)?;
        }
        self.in_compressed(bytes, depth, test)
    }

    fn in_compressed(&mut self, bytes: &[u8], depth: usize, test: &mut Test<'_>) -> Search {
        for start in 0..bytes.len() {
            let rest = &bytes[start..];
            if matches!(rest[0], b'P' | b'1' | b'7' | 0xfd | 0x28) && ARCHIVES.iter().any(|mark| rest.starts_with(mark))
            {
                return Err(Verdict::Closed);
            }
            let Some(unpacked) = unpack(rest, limits::UNPACKED_BYTES.min(self.allowance)) else { continue };
            let length = unpacked.bytes.expose().len();
            // Noise often has zlib's two bytes, and then fails at once.
            let is_noise =
                !unpacked.is_whole && rest[0] == ZLIB && length < SHORTEST_READABLE && length < self.allowance;
            self.spend(unpacked.read + length, if is_noise { 0 } else { depth })?;
            if !is_noise {
                self.in_bytes(unpacked.bytes.expose(), depth + 1, test)?;
            }
            let is_meant = rest[0] != ZLIB || start == 0 && !is_noise || length >= limits::UNPACKED_BYTES;
            if is_meant && !unpacked.is_whole {
                return Err(Verdict::Closed);
            }
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize, depth: usize) -> Search {
        let is_within_limits = bytes < self.allowance && depth < limits::WRAPPINGS;
        self.allowance = self.allowance.saturating_sub(bytes);
        if is_within_limits { Ok(()) } else { Err(Verdict::Closed) }
    }
}

/// The first byte of a zlib stream.
const ZLIB: u8 = 0x78;

pub(super) struct Unpacked {
    pub(super) bytes: SecretBytes,
    /// Whether the stream ended as it should, within the limit.
    pub(super) is_whole: bool,
    read: usize,
}

/// Unpacks up to `limit` bytes of the gzip or zlib stream with which `bytes` begin, if they begin with one.
pub(super) fn unpack(bytes: &[u8], limit: usize) -> Option<Unpacked> {
    let (mut rest, mut out) = (bytes, Vec::new());
    let result = match bytes {
        [0x1f, 0x8b, 8, ..0x20, ..] => GzDecoder::new(&mut rest).take(limit as u64).read_to_end(&mut out),
        // The checksum is left unread, since a wrong one would keep back what came before it.
        [ZLIB, 0x01 | 0x5e | 0x9c | 0xda, stream @ ..] => {
            rest = stream;
            DeflateDecoder::new(&mut rest).take(limit as u64).read_to_end(&mut out)
        }
        _ => return None,
    };
    let is_whole = result.is_ok_and(|length| length < limit);
    Some(Unpacked { bytes: Secret::new(out), is_whole, read: bytes.len() - rest.len() })
}

/// Base64 on one line, with or without its padding.
pub(super) fn from_base64(text: &[u8]) -> Option<SecretBytes> {
    LENIENT.decode(text).ok().map(Secret::new)
}

/// `text` without one layer of the escapes of URLs and JSON, if it has any.
fn unescaped(text: &str) -> Option<Secret> {
    if !text.bytes().any(|byte| byte == b'%' || byte == b'\\') {
        return None;
    }
    let number = |digits: Option<&str>| u32::from_str_radix(digits?, 16).ok();
    let (mut plain, mut index) = (Vec::with_capacity(text.len()), 0);
    while index < text.len() {
        let (byte, length) = match text.as_bytes()[index..] {
            [b'%', ..] if let Some(byte) = number(text.get(index + 1..index + 3)) => (byte as u8, 3),
            [b'\\', b'u', ..] if let Some(found) = number(text.get(index + 2..index + 6)).and_then(char::from_u32) => {
                plain.extend(found.encode_utf8(&mut [0; 4]).bytes());
                index += 6;
                continue;
            }
            [b'\\', b'n' | b'r', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', sign @ (b'\\' | b'"' | b'\'' | b'/'), ..] => (sign, 2),
            _ => (text.as_bytes()[index], 1),
        };
        plain.push(byte);
        index += length;
    }
    let plain = Secret::new(plain);
    (plain.expose().len() < text.len()).then(|| Secret::new(String::from_utf8_lossy(plain.expose()).into_owned()))
}

/// How PKCS#1, PKCS#8, SEC1 and PKCS#12 begin, after the length of the outer sequence, and how OpenSSH's keys do.
fn holds_binary_key(bytes: &[u8]) -> bool {
    const OCTET_STRING: u8 = 4;
    bytes.starts_with(b"openssh-key-v1\0")
        || bytes.windows(7).enumerate().any(|(start, window)| match *window {
            [2, 1, 0, 2, 0x82, 1..=8, 1] | [0x77 | 0xa4, 2, 1, 1, 4, 0x20 | 0x30, _] | [0xdc, 2, 1, 1, 4, 0x42, _] => {
                true
            }
            // A certificate can have a zero before an algorithm too, as its serial number or path length, but no key after it.
            [2, 1, 0, 0x30, length @ (5 | 0x0d | 0x10 | 0x13), 6, 3 | 7 | 9] => {
                bytes.get(start + 5 + usize::from(length)).is_none_or(|tag| *tag == OCTET_STRING)
            }
            [0x30, 0x82, _, _, 2, 1, 3] => bytes.starts_with(window),
            _ => false,
        })
}
