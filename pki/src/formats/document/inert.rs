//! Strings written so that they cannot steer a terminal or give a CI runner a command, and still mean the same.

use std::fmt::Write;

/// Appends `text` in double quotes, with escapes that JSON and YAML read alike.
pub(super) fn push_quoted(out: &mut String, text: &str) {
    // Most strings need no escape.
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'#' | b':')) {
        return out.extend(["\"", text, "\""]);
    }
    let mut hazards = hazards(text).map(|(index, _)| index).peekable();
    out.push('"');
    for (index, character) in text.char_indices() {
        let is_hazard = hazards.next_if_eq(&index).is_some();
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if is_hazard => write!(out, "\\u{:04x}", u32::from(character)).unwrap_or_default(),
            _ => out.push(character),
        }
    }
    out.push('"');
}

/// The characters that must not be written as they are, each with its position.
pub(super) fn hazards(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|&(index, character)| match character {
        '#' => begins_logging_command(&text.as_bytes()[index..]),
        ':' => !text[..index].ends_with(char::is_alphanumeric) && begins_workflow_command(&text[index..]),
        ' '..='~' => false,
        // These turn the direction of text, or end a line for some readers.
        '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        // YAML does not allow these.
        '\u{feff}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    })
}

/// Runners obey `##[command]` and `##vso[command]` anywhere in a line.
fn begins_logging_command(text: &[u8]) -> bool {
    text.starts_with(b"##[") || text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"##vso"))
}

/// GitHub obeys `::command::` at the start of a line, which a log may cut at any word. `::1` and `::ffff:0` are IPv6.
fn begins_workflow_command(text: &str) -> bool {
    text.strip_prefix("::").is_some_and(|rest| {
        let mut name = rest.bytes().take_while(|byte| byte.is_ascii_alphabetic() || *byte == b'-');
        name.any(|byte| !byte.is_ascii_hexdigit())
    })
}
