//! Secrets that can be told by their look, whatever field they are in.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::layers::{Layers, Verdict};
use super::{commands, keys};

/// How much of a value inside a text is taken. Its start is enough to know it, and to find its copies.
const VALUE_START: usize = 100;

/// `user:password@host`, without a scheme, as one word.
static SIGN_IN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[=,])[\w.\\-]+:([^/@]+)@[\w.-]+(?::\d{1,5})?(?:$|[/,])").expect("the pattern is fixed")
});

/// Whether `text` has a private key in it, as PEM, in base64 or compressed.
pub fn holds_private_key(text: &str) -> bool {
    Layers::new().search(text, &mut shows_private_key) == Verdict::Found
}

/// Whether `text`, as it stands, has a secret in it.
pub(super) fn shows_secret(text: &str) -> bool {
    shows_private_key(text) || shows_web_token(text) || secrets_in(text).next().is_some()
}

/// The passwords and tokens in a script, a URL, a connection string or embedded JSON. One may be empty, where only its
/// presence is known.
pub(super) fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    // Each kind needs one of these, and most values have none.
    let has_signs = text.bytes().any(|byte| matches!(byte, b'=' | b':' | b',' | ..=b' '));
    let text = if has_signs { text } else { "" };
    in_settings(text).chain(in_objects(text)).chain(in_addresses(text)).chain(commands::secrets_in(text))
}

fn shows_private_key(text: &str) -> bool {
    const MARKS: [&str; 3] = ["PRIVATE KEY-", "PRIVATE KEY BLOCK-", "PuTTY-User-Key-File"];
    text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'P' | b'p')).any(|(index, _)| {
        MARKS.iter().any(|mark| text.get(index..index + mark.len()).is_some_and(|here| here.eq_ignore_ascii_case(mark)))
    })
}

fn shows_web_token(text: &str) -> bool {
    text.contains(".eyJ")
        && text.match_indices(".eyJ").any(|(index, _)| {
            let header = last_run(&text[..index], "_-");
            header.find("eyJ").is_some_and(|start| header.len() - start > 10)
        })
}

/// The values of `name=value` and `name: value`, where the name sounds secret.
fn in_settings(text: &str) -> impl Iterator<Item = &str> {
    settings(text).filter_map(|(name, rest)| {
        if name.len() < 3 || !keys::sounds_secret(name) {
            return None;
        }
        let value = first_value(rest)?;
        // In Kubernetes a bare `key` mostly names a label, and the same word elsewhere is no leak.
        let is_secret = keys::is_secret_setting(name, value) && !keys::is_variable(value);
        is_secret.then_some(if name == "key" { "" } else { value })
    })
}

/// The values that their neighbours show to be secret, in embedded YAML or JSON: a Secret's data, and the `value` after
/// `name: DB_PASSWORD`. It is not parsed, since it may be a template or stand in a script.
fn in_objects(text: &str) -> impl Iterator<Item = &str> {
    const AFTER_DATA: [&str; 4] = ["apiVersion", "kind", "metadata", "immutable"];
    let may_have_some = text.contains("Secret") || text.contains("alue");
    if may_have_some { text } else { "" }.split("\n---").flat_map(|object| {
        let is_secret = settings(object).any(|(name, rest)| name == "kind" && names_secret_kind(rest));
        let (mut is_in_data, mut is_announced) = (false, false);
        settings(object).filter_map(move |(name, rest)| {
            if is_secret && ["data", "stringData"].contains(&name) {
                is_in_data = true;
                return None;
            }
            is_in_data &= !AFTER_DATA.contains(&name);
            let value = first_value(rest).unwrap_or_default();
            let is_announced_value = is_announced && ["value", "defaultValue"].contains(&name);
            is_announced = name == "name" && keys::is_secret_setting(value, "")
                || name == "type" && value.eq_ignore_ascii_case("securestring");
            let is_hidden = is_in_data && !keys::is_plain_setting(name)
                || is_announced_value && keys::is_secret_setting("secret", value);
            (is_hidden && !value.is_empty() && !keys::is_variable(value)).then_some(value)
        })
    })
}

fn names_secret_kind(rest: &str) -> bool {
    first_value(rest).is_some_and(|kind| kind.trim_end_matches('}') == "Secret")
}

/// Each name before a `=` or `:`, with the rest of the text.
fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(['=', ':'])
        .map(|(index, _)| {
            let before = text[..index].trim_end();
            let name = last_run(before.strip_suffix(['"', '\'']).unwrap_or(before).trim_end_matches('\\'), "_.-");
            (name, text[index + 1..].trim_start())
        })
        .filter(|(name, _)| !name.is_empty())
}

/// The start of the value with which `text` begins, unless that is empty. A password may begin with any character.
fn first_value(text: &str) -> Option<&str> {
    let head = start_of(text);
    let unescaped = head.trim_start_matches('\\');
    let value = if unescaped.starts_with(['"', '\'']) {
        // The closing quote is escaped just as the opening one is.
        let (delimiter, inside) = head.split_at(head.len() - unescaped.len() + 1);
        match inside.split_once(delimiter) {
            // Shells, YAML and connection strings write a quote inside a value as several.
            Some(("", after)) if after.starts_with(|c: char| !c.is_whitespace() && !",;&)]}".contains(c)) => after,
            Some((value, _)) => value,
            None => inside,
        }
    } else {
        // `=` also pads base64.
        let word = head.split_whitespace().next().filter(|word| *word != "=")?;
        word.split([',', ';', '&', '"', '\'']).next().filter(|first| !first.is_empty()).unwrap_or(word)
    };
    (!value.is_empty()).then_some(value)
}

/// The token, or the password after a user, that comes before a host.
fn in_addresses(text: &str) -> impl Iterator<Item = &str> {
    let lines = if text.contains('@') { text } else { "" }.lines();
    lines.filter_map(|line| Some((line, line.rfind('@')?))).flat_map(|(line, last_at)| {
        let urls = line[..last_at].match_indices("://").filter_map(|(index, _)| in_url(&line[index + 3..]));
        let words = line.split_whitespace().filter(|word| word.contains('@') && word.contains(':'));
        let bare = words.filter(|word| !word.starts_with("mailto:"));
        urls.chain(bare.filter_map(|word| Some(SIGN_IN.captures(word)?.get(1)?.as_str())))
    })
}

/// `rest` follows a scheme, and has an `@` somewhere.
fn in_url(rest: &str) -> Option<&str> {
    const SHORTEST_TOKEN: usize = 20;
    let (user, after) = rest.split_at(rest.find(|c: char| c.is_whitespace() || "/:@".contains(c))?);
    match after.strip_prefix(':') {
        Some(password) => start_of(password).split('@').next(),
        None if after.starts_with('@') => Some(if user.len() < SHORTEST_TOKEN { "" } else { user }),
        None => None,
    }
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(VALUE_START)]
}

/// The letters, digits and `signs` with which `text` ends.
fn last_run<'a>(text: &'a str, signs: &str) -> &'a str {
    &text[text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || signs.contains(c)).len()..]
}
