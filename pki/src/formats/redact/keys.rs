//! Which names say that their value is a secret.

// A name is compared in lower case, without its punctuation.
const SECRET_PARTS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "privatekey",
    "connectionstring",
    "accesskey",
    "apikey",
    "keydata",
];
const SECRET_ENDINGS: &[&str] = &[
    "key",
    "keys",
    "pwd",
    "sas",
    "pfx",
    "auth",
    "authorization",
    "parameters",
    "urlquery",
    "signature",
    "creds",
    "storepass",
    "keypass",
    "requirepass",
    "sshpass",
    "protectedsettings",
    "securevalue",
];
/// Too short to look for inside other words.
const SECRET_WORDS: &[&str] = &["key", "pass", "psk", "sig"];
/// Names that sound secret and only say where a secret is, or hold a public one.
const HARMLESS: &[&str] = &["keydata", "secrets", "imagepullsecrets", "topologykey", "selectorkey"];
const HARMLESS_ENDINGS: &[&str] = &[
    "publickey",
    "publickeys",
    "secretref",
    "secretkeyref",
    "secretname",
    "secretversion",
    "file",
    "path",
    "dir",
    "ttl",
    "timeout",
    "interval",
    "expiration",
    "audience",
    "audiences",
    "endpoint",
    "type",
    "stdin",
    "expirationseconds",
];

/// A name in lower case, without its punctuation.
pub(super) fn plain(name: &str) -> String {
    let mut plain = name.to_ascii_lowercase();
    plain.retain(|c| c.is_ascii_alphanumeric());
    plain
}

/// Whether a setting of this name and value is a secret, and not a switch, or a flag that takes a file or a count.
pub(super) fn is_secret_setting(name: &str, value: &str) -> bool {
    let is_switch = ["true", "false", "yes", "no", "on", "off"].iter().any(|switch| value.eq_ignore_ascii_case(switch));
    let is_path_or_count =
        value.starts_with("/etc/") || value.starts_with("/var/") || value.len() < 4 && value.parse::<u8>().is_ok();
    !(is_switch || name.starts_with("--") && is_path_or_count) && sounds_secret(name)
}

/// Whether a Secret's entry of this name says where or who, as `namespace` and `username` do.
pub(super) fn is_plain_setting(name: &str) -> bool {
    const NAMES: [&str; 9] =
        ["namespace", "host", "hostname", "port", "database", "dbname", "type", "user", "username"];
    NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
}

pub(super) fn sounds_secret(name: &str) -> bool {
    let whole = plain(name);
    let whole = whole.trim_end_matches(|c: char| c.is_ascii_digit());
    let has_word = || {
        words(name).any(|word| SECRET_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes())))
            && !whole.contains("keyvault")
    };
    let is_harmless = || {
        HARMLESS.contains(&whole)
            || HARMLESS_ENDINGS.iter().any(|ending| whole.ends_with(ending)) && !whole.ends_with("profile")
    };
    let has_part = SECRET_PARTS.iter().any(|part| whole.contains(part));
    (has_part || SECRET_ENDINGS.iter().any(|ending| whole.ends_with(ending)) || has_word()) && !is_harmless()
}

/// The words of `camelCase`, `snake_case` or `kebab-case`.
fn words(name: &str) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().chunk_by(|one, next| {
        one.is_ascii_alphabetic()
            && (next.is_ascii_lowercase() || one.is_ascii_uppercase() && next.is_ascii_uppercase())
    })
}

/// Whether `text` only names a variable, as `$DB_PASSWORD`, `${token}` and Kubernetes' `$(DB_PASSWORD)` do.
pub(super) fn is_variable(text: &str) -> bool {
    let Some(name) = text.strip_prefix('$') else { return false };
    // Punctuation may have been trimmed from the end of a word.
    match name.strip_prefix(['{', '(']).map(|name| name.trim_end_matches(['}', ')'])) {
        Some(name) => name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
        None => !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'),
    }
}
