//! Typed reading of a tree, with errors that name the field and never show its value.

use super::Node;
use crate::formats::is_placeholder;
use crate::{Error, Result, SecretBytes, text};

/// A place in a document, which may be absent. Null counts as absent.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub(crate) path: String,
    pub(crate) node: Option<&'a Node>,
}

impl<'a> Field<'a> {
    pub(crate) fn root(node: &'a Node) -> Self {
        Self { path: String::new(), node: Some(node) }
    }

    fn child(path: String, node: Option<&'a Node>) -> Self {
        Self { path, node: node.filter(|node| !node.is_null()) }
    }

    /// The field under one key, which may have dots in it.
    pub(crate) fn key(&self, key: &str) -> Result<Self> {
        if self.node.is_some_and(|node| !matches!(node, Node::Map(_))) {
            return Err(self.wrong("expected an object"));
        }
        let path = if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        Ok(Self::child(path, self.node.and_then(|node| node.get(key))))
    }

    /// The field under a dotted path.
    pub(crate) fn at(&self, path: &str) -> Result<Self> {
        path.split('.').try_fold(self.clone(), |field, key| field.key(key))
    }

    pub(crate) fn items(&self) -> Result<Vec<Self>> {
        match self.node {
            None => Ok(Vec::new()),
            Some(Node::List(items)) => Ok((0..)
                .zip(items)
                .map(|(index, item)| Self::child(format!("{}[{index}]", self.path), Some(item)))
                .collect()),
            Some(_) => Err(self.wrong("expected a list")),
        }
    }

    /// The string exactly as written. An empty one counts as absent.
    pub(crate) fn text(&self) -> Result<Option<&'a str>> {
        let text = self.node.map(|node| node.as_str().ok_or_else(|| self.wrong("expected a string"))).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// The bytes that the string encodes.
    pub(crate) fn base64(&self) -> Result<Option<SecretBytes>> {
        let problem = |text| if is_placeholder(text) { "it holds a placeholder" } else { "it is not base64" };
        self.text()?.map(|text| text::from_base64(text).ok_or_else(|| self.wrong(problem(text)))).transpose()
    }

    /// A whole number, with or without quotes.
    pub(crate) fn number(&self) -> Result<Option<u32>> {
        self.scalar("expected a whole number")
    }

    pub(crate) fn flag(&self) -> Result<Option<bool>> {
        // kubectl reads YAML 1.1, which has more words for them.
        if let Some(Node::Unquoted(word)) = self.node {
            match word.expose().to_ascii_lowercase().as_str() {
                "y" | "yes" | "on" => return Ok(Some(true)),
                "n" | "no" | "off" => return Ok(Some(false)),
                _ => {}
            }
        }
        self.scalar("expected true or false")
    }

    fn scalar<T: std::str::FromStr>(&self, expected: &str) -> Result<Option<T>> {
        let Some(node) = self.node else { return Ok(None) };
        let text = node.as_written().unwrap_or_default();
        text.trim().to_ascii_lowercase().parse().map(Some).map_err(|_| self.wrong(expected))
    }

    pub(crate) fn wrong(&self, problem: impl Into<String>) -> Error {
        Error::new(problem).within(if self.path.is_empty() { "the document" } else { &self.path })
    }
}
