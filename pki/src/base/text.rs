//! Bytes to text, and base64.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use encoding_rs::{Encoding, UTF_8};

use super::secret::Wipe;
use crate::{Error, Result, Secret, SecretBytes};

/// Text that may hold secrets: the caller's own bytes where they are UTF-8, or else a copy that is wiped.
pub struct Decoded<'a>(Cow<'a, str>);

impl Decoded<'_> {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl Drop for Decoded<'_> {
    fn drop(&mut self) {
        if let Cow::Owned(copy) = &mut self.0 {
            copy.wipe();
        }
    }
}

/// Reads UTF-8, which is not copied, or UTF-16 with a byte order mark.
pub fn view(bytes: &[u8]) -> Result<Decoded<'_>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).map(Decoded);
    text.filter(|text| !text.expose().contains('\0')).ok_or_else(|| {
        Error::new("the text is neither UTF-8 nor UTF-16 with a byte order mark").hint("save it as UTF-8")
    })
}

/// As [`view`], for text that outlives its bytes.
pub fn decode(bytes: &[u8]) -> Result<Secret> {
    Ok(Secret::new(std::mem::take(&mut view(bytes)?.0).into_owned()))
}

/// As [`view`], for files where only the ASCII parts count, such as PEM with comments in any encoding.
pub(crate) fn decode_lossy(bytes: &[u8]) -> Decoded<'_> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let bytes = &bytes[mark..];
    if encoding != UTF_8 {
        return Decoded(encoding.decode_without_bom_handling(bytes).0);
    }
    // ASCII's own substitute takes one byte, where Unicode's would make a binary file three times as large.
    let substituted = || bytes.iter().map(|&byte| if byte.is_ascii() { char::from(byte) } else { '\x1a' }).collect();
    Decoded(str::from_utf8(bytes).map_or_else(|_| Cow::Owned(substituted()), Cow::Borrowed))
}

/// Standard base64 on one line.
pub(crate) fn to_base64(bytes: impl AsRef<[u8]>) -> Secret {
    Secret::new(STANDARD.encode(bytes))
}

/// Decodes standard base64, wrapped or not.
pub fn from_base64(text: &str) -> Option<SecretBytes> {
    let joined = may_have_blanks(text.as_bytes()).then(|| without_blanks(text));
    STANDARD.decode(joined.as_ref().map_or(text.as_bytes(), |joined| joined.expose())).ok().map(Secret::new)
}

fn without_blanks(text: &str) -> SecretBytes {
    // Whole lines are copied at once, and few texts have blanks within them.
    let mut joined = Vec::with_capacity(text.len());
    text.split('\n').for_each(|line| joined.extend_from_slice(line.as_bytes().trim_ascii()));
    if may_have_blanks(&joined) {
        joined.retain(|byte| !byte.is_ascii_whitespace());
    }
    Secret::new(joined)
}

/// Unlike `any` and `min`, this fold compares many bytes at a time.
fn may_have_blanks(bytes: &[u8]) -> bool {
    bytes.iter().fold(false, |found, byte| found | (*byte <= b' '))
}

/// Joins up to six items for a message, and counts the rest.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(6).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        _ if shown.is_empty() => "none".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Whether Windows takes `name` for an ordinary file of just that name.
pub fn is_windows_file_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let is_port = matches!(stem.as_bytes(), [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']);
    let is_device = is_port || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str());
    !is_device && !name.ends_with(['.', ' ']) && !name.contains(['<', '>', ':', '"', '|', '?', '*'])
}
