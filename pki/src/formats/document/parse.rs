//! The ways to read a text. Errors give a position and never quote the input, which may hold secrets.

use super::builder::Builder;
use super::{Node, json, yaml};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Syntax {
    Json,
    Yaml,
}

/// A piece of a text that is read piece by piece.
#[derive(Debug, PartialEq)]
pub(crate) enum Part {
    /// An item of the `items` list at the top of a document, with its index in that list.
    Item(usize, Node),
    /// A document. It comes after its items, since kubectl writes `kind` after them, and its `items` list is empty.
    Document(Node),
}

pub(crate) fn syntax_of(text: &str) -> Syntax {
    // JSON under a comment or a Markdown fence is broken JSON, and is best reported as that.
    if text.trim_start().starts_with(['{', '[', '/', '`']) { Syntax::Json } else { Syntax::Yaml }
}

/// All the documents of a JSON or YAML text, whole. The limit on values holds for them together.
pub(crate) fn parse(text: &str) -> Result<Vec<Node>> {
    let mut builder = Builder::keeping();
    read(text, &mut builder)?;
    Ok(builder.into_documents())
}

/// The one document of a JSON text.
pub(crate) fn parse_json(text: &str) -> Result<Node> {
    let mut builder = Builder::keeping();
    json::read_one(text, &mut builder)?;
    Ok(builder.into_documents().remove(0))
}

/// Hands over each part as soon as it is read, so that only one is in memory. The limit on values holds for each.
///
/// A fault further on in the text is found only after the parts before it were handed over.
pub(crate) fn parse_each(text: &str, mut take: impl FnMut(Part) -> Result<()>) -> Result<()> {
    read(text, &mut Builder::handing_to(&mut |part, _| take(part)))
}

pub(super) fn read(text: &str, builder: &mut Builder<'_>) -> Result<()> {
    match syntax_of(text) {
        Syntax::Json => json::read_all(text, builder),
        Syntax::Yaml => yaml::read(text, builder),
    }
}
