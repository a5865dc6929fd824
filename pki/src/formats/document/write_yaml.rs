//! Writes YAML in block style, laid out as kubectl does.

use super::{Node, inert, scalar};
use crate::Secret;

/// YAML looks no further than 1,024 characters for the colon after a key.
const LONGEST_SIMPLE_KEY: usize = 1_000;

/// Strings that some reader would take for something else are quoted.
pub(crate) fn to_yaml(documents: &[Node]) -> crate::Result<Secret> {
    let mut writer = Writer { out: String::new(), uses_blocks: false };
    for (index, document) in documents.iter().enumerate() {
        writer.out.push_str(if index == 0 { "" } else { "---\n" });
        writer.node(document, 0);
    }
    Ok(Secret::new(writer.out))
}

struct Writer {
    out: String,
    /// Whether a string of several lines is written as several lines.
    uses_blocks: bool,
}

impl Writer {
    /// Writes `node` from the current place in the line. Its further lines begin at column `indent`.
    fn node(&mut self, node: &Node, indent: usize) {
        match node {
            Node::Map(entries) if !entries.is_empty() => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.indent(if index == 0 { 0 } else { indent });
                    self.key(key, indent);
                    self.value(value, indent);
                }
            }
            Node::List(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    self.indent(if index == 0 { 0 } else { indent });
                    self.out.push_str("- ");
                    self.node(item, indent + 2);
                }
            }
            Node::Map(_) => self.line("{}"),
            Node::List(_) => self.line("[]"),
            Node::Literal(text) => self.line(text),
            Node::Unquoted(text) => self.line(text.expose()),
            Node::Text(text) => self.string(text.expose(), indent),
            Node::Tagged(tag, text) => {
                self.out.extend([tag, " "]);
                self.string(text.expose(), indent);
            }
        }
    }

    fn key(&mut self, key: &str, indent: usize) {
        let start = self.out.len();
        self.inline(key);
        if self.out.len() - start > LONGEST_SIMPLE_KEY {
            self.out.insert_str(start, "? ");
            self.out.push('\n');
            self.indent(indent);
        }
        self.out.push(':');
    }

    /// The value of a key that begins at column `indent`.
    fn value(&mut self, value: &Node, indent: usize) {
        let (is_below, indent) = match value {
            Node::Map(entries) => (!entries.is_empty(), indent + 2),
            Node::List(items) => (!items.is_empty(), indent),
            _ => (false, indent + 2),
        };
        if is_below {
            self.out.push('\n');
            self.indent(indent);
        } else if !matches!(value, Node::Literal(text) if text.is_empty()) {
            self.out.push(' ');
        }
        self.node(value, indent);
    }

    fn string(&mut self, text: &str, indent: usize) {
        if !self.uses_blocks || indent == 0 || !scalar::fits_block(text) {
            self.inline(text);
            return self.out.push('\n');
        }
        self.line(if text.ends_with('\n') { "|" } else { "|-" });
        for line in text.lines() {
            self.indent(if line.is_empty() { 0 } else { indent });
            self.line(line);
        }
    }

    fn inline(&mut self, text: &str) {
        if !scalar::may_have_type(text) && scalar::fits_unquoted(text) {
            self.out.push_str(text);
        } else {
            inert::push_quoted(&mut self.out, text);
        }
    }

    fn line(&mut self, text: &str) {
        self.out.extend([text, "\n"]);
    }

    fn indent(&mut self, columns: usize) {
        self.out.extend(std::iter::repeat_n(' ', columns));
    }
}
