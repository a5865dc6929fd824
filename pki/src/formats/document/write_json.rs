//! Writes the JSON of a copy, indented by two spaces.

use super::builder::ITEMS;
use super::{Node, inert};

pub(super) struct JsonWriter<'a> {
    out: &'a mut String,
    /// Whether the document's items were written apart from it.
    needs_gap: bool,
    gap: Option<usize>,
}

impl<'a> JsonWriter<'a> {
    pub(super) fn new(out: &'a mut String) -> Self {
        Self { out, needs_gap: false, gap: None }
    }

    /// An item of the list at the top of a document, as it fits into the gap that [`Self::document`] leaves.
    pub(super) fn top_item(mut self, index: usize, item: &Node) {
        self.begin_member(index, 2);
        self.node(item, 2);
    }

    /// Writes a document, and if it `needs_gap` gives the position where its items belong.
    pub(super) fn document(mut self, document: &Node, needs_gap: bool) -> Option<usize> {
        self.needs_gap = needs_gap;
        self.node(document, 0);
        self.out.push('\n');
        self.gap
    }

    fn node(&mut self, node: &Node, depth: usize) {
        match node {
            Node::Map(entries) => {
                self.out.push('{');
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.begin_member(index, depth + 1);
                    self.entry(key, value, depth + 1);
                }
                self.end('}', !entries.is_empty(), depth);
            }
            Node::List(items) => {
                self.out.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.begin_member(index, depth + 1);
                    self.node(item, depth + 1);
                }
                self.end(']', !items.is_empty(), depth);
            }
            Node::Literal(text) => self.out.push_str(text),
            Node::Text(text) | Node::Unquoted(text) | Node::Tagged(_, text) => {
                inert::push_quoted(self.out, text.expose());
            }
        }
    }

    fn entry(&mut self, key: &str, value: &Node, depth: usize) {
        inert::push_quoted(self.out, key);
        self.out.push_str(": ");
        if depth == 1 && key == ITEMS && matches!(value, Node::List(_)) && std::mem::take(&mut self.needs_gap) {
            self.out.push('[');
            self.gap = Some(self.out.len());
            self.end(']', true, depth);
        } else {
            self.node(value, depth);
        }
    }

    fn begin_member(&mut self, index: usize, depth: usize) {
        self.out.push_str(if index == 0 { "" } else { "," });
        self.new_line(depth);
    }

    fn end(&mut self, bracket: char, has_members: bool, depth: usize) {
        if has_members {
            self.new_line(depth);
        }
        self.out.push(bracket);
    }

    fn new_line(&mut self, depth: usize) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", depth));
    }
}
