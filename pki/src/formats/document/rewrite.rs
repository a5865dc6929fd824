//! A changed copy of a text, made one part at a time.

use super::builder::Builder;
use super::parse::{Part, Syntax, read, syntax_of};
use super::scalar::KeyStyles;
use super::write_json::JsonWriter;
use super::write_yaml::YamlWriter;
use crate::Result;

/// Lets `change` alter each part, and writes the result in the syntax of the original.
///
/// What is not changed means the same to any reader. No line of the copy can give a terminal or CI runner a command.
pub(crate) fn rewrite(text: &str, mut change: impl FnMut(&mut Part) -> Result<()>) -> Result<String> {
    let mut copy = Output { syntax: syntax_of(text), text: String::with_capacity(text.len()), document_start: 0 };
    let mut take = |mut part, keys: &KeyStyles| {
        change(&mut part)?;
        copy.add(&part, keys);
        Ok(())
    };
    read(text, &mut Builder::handing_to(&mut take))?;
    Ok(copy.text)
}

struct Output {
    syntax: Syntax,
    text: String,
    /// What follows this position are the items of a document that is still to come.
    document_start: usize,
}

impl Output {
    fn add(&mut self, part: &Part, keys: &KeyStyles) {
        let document = match (part, self.syntax) {
            (Part::Item(index, item), Syntax::Json) => return JsonWriter::new(&mut self.text).top_item(*index, item),
            (Part::Item(_, item), Syntax::Yaml) => return YamlWriter::for_copy(&mut self.text, keys).top_item(item),
            (Part::Document(document), _) => document,
        };
        let has_items = self.text.len() > self.document_start;
        let mut frame = String::new();
        let gap = match self.syntax {
            Syntax::Json => JsonWriter::new(&mut frame).document(document, has_items),
            Syntax::Yaml => {
                frame.push_str(if self.document_start == 0 { "" } else { "---\n" });
                YamlWriter::for_copy(&mut frame, keys).document(document, has_items)
            }
        };
        let (before, after) = frame.split_at(gap.unwrap_or_default());
        self.text.insert_str(self.document_start, before);
        self.text.push_str(after);
        self.document_start = self.text.len();
    }
}
