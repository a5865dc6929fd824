//! Secrets that can be told by their look, whatever field they are in.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use regex_lite::Regex;

use super::{MARKER, keys};
use crate::{Secret, text};

/// A kubeconfig in base64, for one, holds its key in base64 again.
const BASE64_LAYERS: usize = 3;
const SHORTEST_BASE64: usize = 16;

static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        // A SAS signature inside an escaped URL.
        r"(?:\b|%26|%3f)sig%3d",
        // A token, or a user and password, before a host.
        r"://[^\s/:@]*(?:@|:.*@)",
        r"(?:^|[\s=,])[\w.\\-]+:[^\s/@]+@[\w.-]+(?::\d{1,5})?(?:$|[\s/,])",
        r"\s(?:-u|--user)[ =]?\S+:\S",
        r"\bbearer [\w.~+/-]{8}",
        r"\beyJ[\w-]{8,}\.eyJ",
    ];
    Regex::new(&format!("(?i){}", patterns.join("|"))).expect("the patterns are fixed")
});

/// The name of a setting in a script, a URL, a connection string or embedded JSON, up to where its value starts.
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w.-]+)\\*["']?\s*[=:]\s*|(--[\w-]+) +"#).expect("the pattern is fixed"));

static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(/subscriptions/)[^/\s]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
        .expect("the pattern is fixed")
});

pub(super) fn holds_secret(text: &str) -> bool {
    // Every pattern needs one of these, and most values have none.
    let is_telling =
        |text: &str| text.contains(['=', ':', '%', ' ', 'J']) && (SECRET.is_match(text) || has_secret_setting(text));
    holds(text, BASE64_LAYERS, is_telling)
}

fn has_secret_setting(text: &str) -> bool {
    SETTING.captures_iter(text).any(|setting| {
        let (Some(whole), Some(name)) = (setting.get(0), setting.get(1).or(setting.get(2))) else { return false };
        let rest = &text[whole.end()..];
        let is_next_flag = setting.get(2).is_some() && rest.starts_with("--");
        !is_next_flag && first_value(rest).is_some_and(|value| keys::is_secret_setting(name.as_str(), &value))
    })
}

/// The start of the value with which `text` begins, unless that is empty. A password may begin with any character.
fn first_value(text: &str) -> Option<String> {
    const LONGEST: usize = 100;
    let head: String = text.chars().take(LONGEST).collect();
    let unescaped = head.trim_start_matches('\\');
    let value = match unescaped.chars().next().filter(|first| "\"'".contains(*first)) {
        Some(quote) => {
            // The closing quote is escaped just as the opening one is.
            let (delimiter, inside) = head.split_at(head.len() - unescaped.len() + quote.len_utf8());
            match inside.split_once(delimiter) {
                // Shells, YAML and connection strings write a quote inside a value as several.
                Some(("", after)) if after.starts_with(|c: char| !c.is_whitespace() && !",;&)]}".contains(c)) => after,
                Some((value, _)) => value,
                None => inside,
            }
        }
        None => {
            // `=` also pads base64.
            let word = head.split_whitespace().next().filter(|word| *word != "=")?;
            word.split([',', ';', '&', '"', '\'']).next().filter(|first| !first.is_empty()).unwrap_or(word)
        }
    };
    (!value.is_empty()).then(|| value.to_owned())
}

/// Whether `text` has a private key in it, as PEM or in base64.
pub fn holds_private_key(text: &str) -> bool {
    holds(text, BASE64_LAYERS, |_| false)
}

/// Looks for a private key, or for whatever `is_telling` accepts, through layers of base64.
fn holds(text: &str, layers: usize, is_telling: fn(&str) -> bool) -> bool {
    let has_key_marker = text.as_bytes().windows(12).any(|window| window.eq_ignore_ascii_case(b"PRIVATE KEY-"));
    has_key_marker || is_telling(text) || layers > 0 && hides_in_base64(text, layers - 1, is_telling)
}

/// Base64 may be wrapped, and may follow other text directly, so each run is decoded from all four starting points.
fn hides_in_base64(text: &str, layers: usize, is_telling: fn(&str) -> bool) -> bool {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    if text.len() < SHORTEST_BASE64 {
        return false;
    }
    let joined = Secret::new(text.split_ascii_whitespace().collect::<String>());
    let runs = joined.expose().split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
    runs.filter(|run| run.len() >= SHORTEST_BASE64).flat_map(|run| (0..4).map(move |start| &run[start..])).any(|run| {
        let whole = &run[..run.len() - usize::from(run.len() % 4 == 1)];
        let bytes = Secret::new(LENIENT.decode(whole).unwrap_or_default());
        let decoded = text::decode_lossy(bytes.expose());
        // Most decodings are noise, in which a short pattern would match by chance.
        let mut readable = decoded.expose().split(|c: char| !c.is_ascii_graphic() && !c.is_ascii_whitespace());
        holds_binary_key(bytes.expose()) || readable.any(|part| part.len() >= 12 && holds(part, layers, is_telling))
    })
}

/// How PKCS#1, PKCS#8, SEC1 and PKCS#12 begin, after the length of the outer sequence.
fn holds_binary_key(bytes: &[u8]) -> bool {
    bytes.windows(7).any(|window| {
        matches!(
            window,
            [2, 1, 0, 2, 0x82, 1..=8, 1]
                | [2, 1, 0, 0x30, 5 | 0x0d | 0x10 | 0x13, 6, 3 | 7 | 9]
                | [0x77 | 0xa4, 2, 1, 1, 4, 0x20 | 0x30, _]
                | [0xdc, 2, 1, 1, 4, 0x42, _]
                | [0x30, 0x82, _, _, 2, 1, 3]
        ) && (window[0] != 0x30 || bytes.starts_with(window))
    })
}

pub(super) fn without_identifiers(text: &str) -> String {
    IDENTIFIER.replace_all(text, format!("${{1}}{MARKER}")).into_owned()
}
