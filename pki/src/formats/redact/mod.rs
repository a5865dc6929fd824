//! A copy of an apimodel, ARM file, kubeconfig or Kubernetes manifest that is safe to share.
//!
//! A first pass hides what is a secret in its own right, by its place (`places`) or by its look (`values`).
//! A second pass hides `copies` of those, and runs only when there may be some.

mod arm;
mod commands;
mod copies;
mod identifiers;
mod keys;
mod layers;
mod pass;
mod places;
mod short;
mod tools;
mod values;

pub(crate) use pass::Step;
pub use values::holds_private_key;

use self::copies::Copies;
use self::layers::Layers;
use self::pass::{Found, Pass};
use crate::formats::document::{self, Node, Part, Syntax};
use crate::{Error, Result, Secret, text};

/// What stands in for a hidden value.
pub const MARKER: &str = "--REDACTED--";

/// A document without its secrets.
#[derive(Debug)]
pub struct Redacted {
    /// The copy, as JSON or YAML like the original. No line of it can give a terminal or CI runner a command.
    pub text: String,
    /// The fields that held a secret.
    pub fields: Vec<String>,
}

/// Hides the secrets in a JSON or YAML file, and with `hide_ids` the subscription, tenant and client IDs too.
pub fn redact(bytes: &[u8], hide_ids: bool) -> Result<Redacted> {
    let source = text::view(bytes)?;
    let source = source.expose();

    let mut first = Pass::for_secrets(source.len());
    let mut text = document::rewrite(source, |part| match part {
        Part::Item(..) | Part::Document(Node::Map(_) | Node::List(_)) => {
            first.over_part(part);
            Ok(())
        }
        Part::Document(_) => Err(not_a_document()),
    })?;
    if text.is_empty() {
        return Err(not_a_document());
    }

    let (mut found, copies) = first.finish()?;
    if let Some(copies) = &copies {
        let mut second = Pass::for_copies(copies, found);
        text = change_parts(text, |part| second.over_part(part))?;
        found = second.into_found();
    }
    if hide_ids {
        text = change_parts(text, |(Part::Item(_, node) | Part::Document(node))| identifiers::hide(node, ""))?;
    }

    let mut fields = names(found, copies.as_ref());
    // The copy has no comments, but the original may be about to be committed.
    if document::syntax_of(source) == Syntax::Yaml && has_secret_comment(source) {
        fields.push("(a comment)".to_owned());
    }
    Ok(Redacted { text, fields })
}

/// Hides secrets in place, and gives the fields that held them.
pub(crate) fn hide_secrets(documents: &mut [Node]) -> Result<Vec<String>> {
    let mut first = Pass::for_secrets(0);
    documents.iter_mut().for_each(|document| first.over_document(document));
    let (mut found, copies) = first.finish()?;
    if let Some(copies) = &copies {
        let mut second = Pass::for_copies(copies, found);
        documents.iter_mut().for_each(|document| second.over_document(document));
        found = second.into_found();
    }
    Ok(names(found, copies.as_ref()))
}

/// The way to each string that redaction hides as a secret in its own right, and not as the copy of another.
pub(crate) fn secret_paths(document: &Node) -> Vec<Vec<Step>> {
    Pass::paths_in(&mut document.clone())
}

fn change_parts(text: String, mut change: impl FnMut(&mut Part)) -> Result<String> {
    document::rewrite(Secret::new(text).expose(), |part| {
        change(part);
        Ok(())
    })
}

/// The names of the fields, none of which may give a secret away.
fn names(found: Found, copies: Option<&Copies>) -> Vec<String> {
    let mut layers = Layers::new();
    let name = |(document, mut field): (usize, String)| {
        if copies.is_some_and(|copies| copies.is_in_name(&field, &mut layers)) {
            return format!("(below a key that is {MARKER})");
        }
        if found.documents > 1 {
            field.insert_str(0, &format!("[{document}]"));
        }
        field.strip_prefix('.').map(str::to_owned).unwrap_or(field)
    };
    found.fields.into_iter().map(name).collect()
}

fn has_secret_comment(yaml: &str) -> bool {
    let comments =
        yaml.lines().filter_map(|line| line.trim_start().strip_prefix('#').or_else(|| Some(line.split_once(" #")?.1)));
    let comments = Secret::new(comments.collect::<Vec<_>>().join("\n"));
    Layers::new().must_hide(comments.expose(), &mut values::shows_secret)
}

fn not_a_document() -> Error {
    Error::new("it is not a JSON or YAML document").hint("give an apimodel, ARM parameters file, kubeconfig or Secret")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lead_to_strings_that_are_secrets_and_not_to_their_copies() {
        let json = r#"{"a.b": [{"token": "planted-value", "pin": {"password": 1234}}], "tag": "planted-value",
            "url": "https://me:pw@a.test", "secret": ""}"#;
        let key = |key: &str| Step::Key(key.to_owned());
        let expected = [vec![key("a.b"), Step::Index(0), key("token")], vec![key("url")]];
        assert_eq!(secret_paths(&document::parse_json(json).unwrap()), expected);
    }
}
