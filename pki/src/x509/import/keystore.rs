//! Java's own keystores, JKS and JCEKS. Their certificates are stored in the clear; their keys are not opened.
//!
//! A file is a magic number, a version and a count of entries. An entry is a kind, an alias, a date, and its content.
//! Numbers are big-endian, and each string or block of bytes follows its length.

use super::{Bundle, Keys};
use crate::x509::Certificate;
use crate::{Error, Result};

const VERSION: usize = 2;
const KEY_WITH_CHAIN: usize = 1;
const TRUSTED_CERTIFICATE: usize = 2;

pub(super) fn is_keystore(bytes: &[u8]) -> bool {
    matches!(bytes, [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, 0, ..])
}

pub(super) fn read(bytes: &[u8], bundle: &mut Bundle, keys: Keys) -> Result<()> {
    let mut fields = Fields(bytes);
    let (_magic, version) = (fields.number(4)?, fields.number(4)?);
    if version != VERSION {
        return Err(convert("it is a Java keystore of an unknown version"));
    }
    for _ in 0..fields.number(4)? {
        let (kind, _alias, _date) = (fields.number(4)?, fields.block(2)?, fields.take(8)?);
        let certificates = match kind {
            TRUSTED_CERTIFICATE => 1,
            KEY_WITH_CHAIN if keys == Keys::Read => return Err(convert("a key in a Java keystore cannot be read")),
            KEY_WITH_CHAIN => fields.block(4).and_then(|_key| fields.number(4))?,
            // A symmetric key is a serialized Java object, whose end cannot be told.
            _ => return Err(convert("a Java keystore with a symmetric key in it cannot be read")),
        };
        for _ in 0..certificates {
            let (_format, der) = (fields.block(2)?, fields.block(4)?);
            bundle.certificates.push(Certificate::from_der(der)?);
        }
    }
    Ok(())
}

fn convert(problem: &str) -> Error {
    Error::new(problem).hint(
        "convert it with `keytool -importkeystore -srckeystore FILE -destkeystore NEW_FILE -deststoretype PKCS12`",
    )
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// Bytes that follow their length, which takes `width` bytes.
    fn block(&mut self, width: usize) -> Result<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    fn number(&mut self, width: usize) -> Result<usize> {
        Ok(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| Error::new("the Java keystore is damaged or cut short"))
    }
}
