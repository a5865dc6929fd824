//! Text to tree. Errors give a position and never quote the input, which may hold secrets.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Node;
use crate::{Error, Result, Secret, limits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Syntax {
    Json,
    Yaml,
}

pub(crate) fn syntax_of(text: &str) -> Syntax {
    // JSON under a comment or a Markdown fence is broken JSON, and is best reported as that.
    if text.trim_start().starts_with(['{', '[', '/', '`']) { Syntax::Json } else { Syntax::Yaml }
}

/// The one document of a JSON text, or all those of a YAML text.
pub(crate) fn parse(text: &str) -> Result<Vec<Node>> {
    match syntax_of(text) {
        Syntax::Json => Ok(vec![parse_json(text)?]),
        Syntax::Yaml => parse_yaml(text),
    }
}

pub(crate) fn parse_json(text: &str) -> Result<Node> {
    if text.trim().is_empty() {
        return Err(Error::new("it is empty"));
    }
    let raw: &RawValue = serde_json::from_str(text).map_err(|error| {
        let hint = if error.is_eof() {
            "a closing bracket or quote is missing"
        } else {
            "JSON allows no comments and no comma before a closing bracket"
        };
        Error::new(format!("broken JSON: {error}")).hint(hint)
    })?;
    Reader { text, values: 0 }.read(raw, 0)
}

/// Descends through raw values, which is how serde_json hands over a number as it was written.
struct Reader<'a> {
    text: &'a str,
    values: usize,
}

impl Reader<'_> {
    fn read(&mut self, raw: &RawValue, depth: usize) -> Result<Node> {
        self.values += 1;
        if depth > limits::NESTING || self.values > limits::VALUES {
            return Err(past_limits());
        }
        let (source, text) = (raw.get(), self.text);
        // The syntax is known to be good, so only an escape that is not Unicode can fail.
        let bad_escape = |_| {
            let before = &text[..source.as_ptr().addr() - text.as_ptr().addr()];
            let (line, column) = (before.matches('\n').count() + 1, before.rsplit('\n').next().map_or(0, str::len) + 1);
            Error::new(format!("broken JSON: an invalid \\u escape in the value at line {line} column {column}"))
        };
        if source.starts_with('"') {
            return Ok(Node::Text(Secret::new(serde_json::from_str(source).map_err(bad_escape)?)));
        } else if !source.starts_with(['{', '[']) {
            return Ok(Node::Literal(source.to_owned()));
        }
        let Children(children) = serde_json::from_str(source).map_err(bad_escape)?;
        let children = children.into_iter().map(|(key, child)| Ok((key, self.read(child, depth + 1)?)));
        Ok(if source.starts_with('{') {
            Node::Map(children.collect::<Result<_>>()?)
        } else {
            Node::List(children.map(|child| child.map(|(_, node)| node)).collect::<Result<_>>()?)
        })
    }
}

/// The entries of an object or the items of an array, up to one more than the limit allows.
struct Children<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Children<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Children<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.extend((self.0.len() <= limits::VALUES).then_some((String::new(), item)));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.extend((self.0.len() <= limits::VALUES).then_some(entry));
        }
        Ok(self)
    }
}

fn parse_yaml(text: &str) -> Result<Vec<Node>> {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = limits::NESTING;
    budget.max_nodes = limits::VALUES;
    budget.max_documents = limits::VALUES;
    budget.max_total_scalar_bytes = limits::FILE_BYTES as usize;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = limits::VALUES;
    options.strict_booleans = true;
    options.with_snippet = false;
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let is_alias_limit = Secret::new(error.to_string()).expose().contains("limit exceeded");
        match error.location() {
            _ if error.budget_breach().is_some() || is_alias_limit => past_limits(),
            Some(at) => Error::new(format!("broken YAML at line {} column {}", at.line(), at.column())),
            None => Error::new("broken YAML"),
        }
    })?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).map(from_value).collect())
}

fn from_value(value: Value) -> Node {
    match value {
        Value::String(text) => Node::Text(Secret::new(text)),
        Value::Array(items) => Node::List(items.into_iter().map(from_value).collect()),
        Value::Object(entries) => Node::Map(entries.into_iter().map(|(key, value)| (key, from_value(value))).collect()),
        literal => Node::Literal(literal.to_string()),
    }
}

fn past_limits() -> Error {
    let (depth, values) = (limits::NESTING, limits::VALUES);
    Error::new(format!("it is past the limit of {depth} levels of nesting or {values} values, aliases counted in full"))
}
