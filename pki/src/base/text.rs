//! Bytes to text, and base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::{Error, Result, Secret, SecretBytes};

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Secret> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = Secret::new(text.into_owned());
    if malformed || text.expose().contains('\0') {
        return Err(Error::new("the text is neither UTF-8 nor UTF-16 with a byte order mark").hint("save it as UTF-8"));
    }
    Ok(text)
}

/// As [`decode`], for files where only the ASCII parts count, such as PEM with comments in any encoding.
pub(crate) fn decode_lossy(bytes: &[u8]) -> Secret {
    Secret::new(encoding_rs::UTF_8.decode(bytes).0.into_owned())
}

/// Standard base64 on one line.
pub(crate) fn to_base64(bytes: impl AsRef<[u8]>) -> Secret {
    Secret::new(STANDARD.encode(bytes))
}

/// Decodes standard base64, wrapped or not.
pub fn from_base64(text: &str) -> Option<SecretBytes> {
    let joined = Secret::new(text.split_ascii_whitespace().collect::<String>());
    STANDARD.decode(joined.expose()).ok().map(Secret::new)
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
