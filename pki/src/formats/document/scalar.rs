//! What a YAML scalar means without quotes, and how to write a string so that it stays one.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Node, inert};
use crate::Secret;

pub(super) const NULLS: [&str; 5] = ["null", "Null", "NULL", "~", ""];

/// For each key of a document such as `80` or `on`, whether it never had quotes. A [`Node`]'s keys do not tell.
#[derive(Default)]
pub(super) struct KeyStyles(HashMap<String, bool>);

impl KeyStyles {
    pub(super) fn note(&mut self, key: &Node) {
        if let Some(text) = key.as_written().filter(|text| !text.is_empty() && may_have_type(text)) {
            *self.0.entry(text.to_owned()).or_insert(true) &= matches!(key, Node::Literal(_) | Node::Unquoted(_));
        }
    }

    pub(super) fn is_unquoted(&self, key: &str) -> bool {
        self.0.get(key) == Some(&true)
    }
}

/// The node for a scalar that has neither quotes nor a tag.
pub(super) fn unquoted(text: String) -> Node {
    if !may_have_type(&text) {
        Node::Text(Secret::new(text))
    } else if NULLS.contains(&text.as_str()) || text == "true" || text == "false" {
        Node::Literal(text)
    } else {
        Node::Unquoted(Secret::new(text))
    }
}

/// Whether some reader takes `text`, without quotes, for something other than a string.
///
/// YAML 1.1, YAML 1.2 and kubectl all differ, so this takes in more than any of them. That does no harm: such a scalar
/// is written back with quotes if it had them, and without if it had none.
pub(super) fn may_have_type(text: &str) -> bool {
    const WORDS: [&str; 17] = [
        "", "~", "null", "true", "false", "y", "n", "yes", "no", "on", "off", "=", "<<", ".nan", ".inf", "+.inf",
        "-.inf",
    ];
    let is_word = text.len() <= 5 && WORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_number_or_date = text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
        && text.bytes().all(|byte| byte.is_ascii_hexdigit() || b"+-._:, xXoOtTzZ".contains(&byte))
        && text.bytes().any(|byte| byte.is_ascii_digit());
    is_word || is_number_or_date
}

/// Whether `text` can be written as it is, on one line, with no part of it taken for YAML's own signs.
pub(super) fn fits_unquoted(text: &str) -> bool {
    let has_sign_first = text.starts_with(|first| " ,[]{}#&*!|>'\"%@`".contains(first))
        || ["- ", "? ", "---", "..."].iter().any(|sign| text.starts_with(sign))
        || ["", "-", "?"].contains(&text);
    let has_sign_later = text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #");
    !has_sign_first && !has_sign_later && inert::hazards(text).next().is_none()
}

/// Whether `text` has several lines, and can be written as they are under a `|`.
pub(super) fn fits_block(text: &str) -> bool {
    let lines = text.strip_suffix('\n').unwrap_or(text);
    lines.contains('\n') && lines.trim() == lines && inert::hazards(text).all(|(_, found)| "\n\t".contains(found))
}

/// A tag as it can be written in any document, whatever `%TAG` lines the original had.
pub(super) fn tag_text(tag: &str) -> String {
    let (start, name, end) = match (tag.strip_prefix("tag:yaml.org,2002:"), tag.strip_prefix('!')) {
        (Some(name), _) => ("!!", name, ""),
        (_, Some(name)) => ("!", name, ""),
        _ => ("!<", tag, ">"),
    };
    let mut text = start.to_owned();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte) {
            text.push(char::from(byte));
        } else {
            write!(text, "%{byte:02X}").ok();
        }
    }
    text + end
}
