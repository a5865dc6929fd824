//! Which hosts, mailboxes and URIs Go takes as well-formed.
//!
//! The `url` crate cannot stand in here: it follows browsers, which repair and rewrite what Go refuses or leaves alone.

use std::net::Ipv6Addr;

pub(super) fn ascii(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| text.is_ascii())
}

/// Go asks only for visible characters and no empty label. The empty name passes.
pub(super) fn is_domain(text: &str) -> bool {
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_graphic());
    text.is_empty() || text.split('.').all(is_label)
}

/// The local part without its quoting, and the domain in lower case. See RFC 2821, section 4.1.2.
pub(super) fn mailbox(text: &str) -> Option<(String, String)> {
    let (local, rest) = match text.strip_prefix('"') {
        Some(quoted) => quoted_local_part(quoted)?,
        None => plain_local_part(text)?,
    };
    let domain = rest.strip_prefix('@').filter(|domain| is_domain(domain))?;
    Some((local, domain.to_ascii_lowercase()))
}

fn quoted_local_part(text: &str) -> Option<(String, &str)> {
    let (mut local, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            '"' => return Some((local, characters.as_str())),
            '\\' => local.push(characters.next().filter(|escaped| !"\0\n\r".contains(*escaped))?),
            '\0' | '\t' | '\n' | '\r' => return None,
            character => local.push(character),
        }
    }
}

fn plain_local_part(text: &str) -> Option<(String, &str)> {
    let (mut local, mut characters) = (String::new(), text.chars());
    loop {
        let rest = characters.as_str();
        match characters.next()? {
            '\\' => local.push(characters.next()?),
            plain if plain.is_ascii_alphanumeric() || "!#$%&'*+-/=?^_`{|}~.".contains(plain) => local.push(plain),
            _ => return (!local.split('.').any(str::is_empty)).then_some((local, rest)),
        }
    }
}

/// The host of a URI with its port, which is empty if it has none. `None` if Go cannot parse the URI.
pub(super) fn uri_host(uri: &str) -> Option<String> {
    let (uri, fragment) = uri.split_once('#').unwrap_or((uri, ""));
    if uri.bytes().any(|byte| byte.is_ascii_control()) || !has_sound_escapes(fragment) {
        return None;
    }
    let before_query = uri.split('?').next()?;
    let (scheme, rest) = before_query.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unzip();
    let rest = rest.unwrap_or(before_query);
    if scheme.is_some() && !rest.starts_with('/') {
        // Go does not look inside a URI such as `urn:uuid:...`.
        return Some(String::new());
    }
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) if scheme.is_some() || !rest.starts_with('/') => rest.split_once('/').unwrap_or((rest, "")),
        _ if rest.split('/').next()?.contains(':') => return None,
        _ => ("", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let is_web = scheme.is_some_and(|scheme| ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)));
    let is_sound = has_sound_escapes(path)
        && has_sound_escapes(user)
        && is_made_of(user, "-._:~!$&'()*+,;=%@")
        && is_host_and_port(host, is_web);
    is_sound.then(|| host.replace("%25", "%"))
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic()) && is_made_of(text, "+-.")
}

fn is_host_and_port(text: &str, is_web: bool) -> bool {
    let port = if let Some(bracketed) = text.strip_prefix('[') {
        let Some((literal, port)) = bracketed.rsplit_once(']') else { return false };
        let address = literal.split_once("%25").filter(|(_, zone)| !zone.is_empty()).map_or(literal, |(ip, _)| ip);
        if address.parse::<Ipv6Addr>().is_err() {
            return false;
        }
        port
    } else {
        // Other schemes may list several hosts, each with a port.
        let colon = if is_web { text.find(':') } else { text.rfind(':') };
        colon.map_or("", |colon| &text[colon..])
    };
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());
    (port.is_empty() || port.strip_prefix(':').is_some_and(is_number))
        && is_made_of(&text.strip_prefix('[').unwrap_or(text).replace("%25", ""), "-._~!$&'()*+,;=:]<>\"")
        && is_domain(text)
}

fn has_sound_escapes(text: &str) -> bool {
    let is_hex_pair = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    text.split('%').skip(1).all(is_hex_pair)
}

/// Whether it has only letters, digits and these marks.
fn is_made_of(text: &str, marks: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || marks.contains(character))
}
