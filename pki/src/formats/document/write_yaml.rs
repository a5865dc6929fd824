//! Writes YAML in block style, laid out as kubectl does.

use super::builder::ITEMS;
use super::scalar::KeyStyles;
use super::{Node, inert, scalar};
use crate::Secret;

/// YAML looks no further than 1,024 characters for the colon after a key.
const LONGEST_SIMPLE_KEY: usize = 1_000;

/// Strings that some reader would take for something else are quoted.
pub(crate) fn to_yaml(documents: &[Node]) -> crate::Result<Secret> {
    let mut out = String::new();
    for (index, document) in documents.iter().enumerate() {
        out.push_str(if index == 0 { "" } else { "---\n" });
        YamlWriter { out: &mut out, original_keys: None, needs_gap: false, gap: None }.node(document, 0);
    }
    Ok(Secret::new(out))
}

pub(super) struct YamlWriter<'a> {
    out: &'a mut String,
    /// Set for a copy, which keeps its keys as they were and its scripts on several lines.
    original_keys: Option<&'a KeyStyles>,
    /// Whether the document's items were written apart from it.
    needs_gap: bool,
    gap: Option<usize>,
}

impl<'a> YamlWriter<'a> {
    pub(super) fn for_copy(out: &'a mut String, keys: &'a KeyStyles) -> Self {
        Self { out, original_keys: Some(keys), needs_gap: false, gap: None }
    }

    /// An item of the list at the top of a document, as it fits into the gap that [`Self::document`] leaves.
    pub(super) fn top_item(mut self, item: &Node) {
        self.out.push_str("- ");
        self.node(item, 2);
    }

    /// Writes a document, and if it `needs_gap` gives the position where its items belong.
    pub(super) fn document(mut self, document: &Node, needs_gap: bool) -> Option<usize> {
        self.needs_gap = needs_gap;
        self.node(document, 0);
        self.gap
    }

    /// Writes `node` from the current place in the line. Its further lines begin at column `indent`.
    fn node(&mut self, node: &Node, indent: usize) {
        match node {
            Node::Map(entries) if !entries.is_empty() => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.indent(if index == 0 { 0 } else { indent });
                    self.key(key, indent);
                    if indent == 0 && key == ITEMS && std::mem::take(&mut self.needs_gap) {
                        self.out.push('\n');
                        self.gap = Some(self.out.len());
                    } else {
                        self.value(value, indent);
                    }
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
        if self.original_keys.is_some_and(|keys| keys.is_unquoted(key)) {
            self.out.push_str(key);
        } else {
            self.inline(key);
        }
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
        if self.original_keys.is_none() || indent == 0 || !scalar::fits_block(text) {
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
            inert::push_quoted(self.out, text);
        }
    }

    fn line(&mut self, text: &str) {
        self.out.extend([text, "\n"]);
    }

    fn indent(&mut self, columns: usize) {
        self.out.extend(std::iter::repeat_n(' ', columns));
    }
}
