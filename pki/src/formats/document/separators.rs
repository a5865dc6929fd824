//! Unicode's line and paragraph separators. To kubectl, which reads and writes YAML 1.1, they end a line. To the
//! parser, which reads YAML 1.2, they do not.

use crate::Secret;

const SEPARATORS: [&str; 2] = ["\u{2028}", "\u{2029}"];

/// `yaml` with a line feed after each separator, if it has any.
pub(super) fn add_line_feeds(yaml: &str) -> Option<Secret> {
    if !SEPARATORS.iter().any(|separator| yaml.contains(separator)) {
        return None;
    }
    let mut fed = String::with_capacity(2 * yaml.len());
    for character in yaml.chars() {
        let is_separator = matches!(character, '\u{2028}' | '\u{2029}');
        // On a line of its own it has no indent and would end its block, so there the line feed takes its place.
        if !(is_separator && fed.ends_with('\n')) {
            fed.push(character);
        }
        if is_separator {
            fed.push('\n');
        }
    }
    Some(Secret::new(fed))
}

/// A scalar without the line feeds that were added, which the parser keeps in a block and turns to blanks elsewhere.
pub(super) fn remove_line_feeds(scalar: &str, is_block: bool) -> String {
    let added = if is_block { "\n" } else { " " };
    SEPARATORS.iter().fold(scalar.to_owned(), |text, separator| text.replace(&format!("{separator}{added}"), separator))
}
