//! JSON and YAML as a tree that keeps order, spelling, numbers and repeated keys, and wipes its strings.

mod field;
mod parse;

use serde::ser::{Serialize, Serializer};
use serde_json::value::RawValue;

pub(crate) use field::Field;
pub(crate) use parse::{Syntax, parse, parse_json, syntax_of};

use crate::{Error, Result, Secret};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    /// A number, `true`, `false` or `null`, as written.
    Literal(String),
    Text(Secret),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn map<const N: usize>(entries: [(&str, Self); N]) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// The value under a key, in any letter case, as Go matches keys.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    pub(crate) fn entries(&self) -> &[(String, Self)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text.expose()) } else { None }
    }

    /// The value under a key, under the spelling that it already has. A new key goes last, holding null.
    pub(crate) fn entry(&mut self, key: &str) -> &mut Self {
        if !matches!(self, Self::Map(_)) {
            *self = Self::Map(Vec::new());
        }
        let Self::Map(entries) = self else { unreachable!("made a map above") };
        let index = entries.iter().position(|(name, _)| name.eq_ignore_ascii_case(key)).unwrap_or_else(|| {
            entries.push((key.to_owned(), Self::Literal("null".to_owned())));
            entries.len() - 1
        });
        &mut entries[index].1
    }

    pub(crate) fn items(&mut self) -> &mut Vec<Self> {
        if !matches!(self, Self::List(_)) {
            *self = Self::List(Vec::new());
        }
        let Self::List(items) = self else { unreachable!("made a list above") };
        items
    }

    pub(crate) fn remove(&mut self, key: &str) {
        if let Self::Map(entries) = self {
            entries.retain(|(name, _)| !name.eq_ignore_ascii_case(key));
        }
    }

    /// Puts `key` where `old_key` was.
    pub(crate) fn replace(&mut self, old_key: &str, key: &str, value: Self) {
        if self.get(old_key).is_some() {
            self.remove(key);
        }
        if let Self::Map(entries) = self
            && let Some((name, _)) = entries.iter_mut().find(|(name, _)| name.eq_ignore_ascii_case(old_key))
        {
            key.clone_into(name);
        }
        *self.entry(key) = value;
    }

    pub(crate) fn to_json(&self) -> Result<Secret> {
        let mut json = serde_json::to_string_pretty(self).map_err(|_| Error::new("could not write JSON"))?;
        json.push('\n');
        Ok(Secret::new(json))
    }
}

/// Documents in block style. Strings that another YAML version would read as something else are quoted.
pub(crate) fn to_yaml(documents: &[Node]) -> Result<Secret> {
    let mut yaml = String::new();
    for document in documents {
        let mut options = serde_saphyr::SerializerOptions::default();
        options.prefer_block_scalars = false;
        let text = serde_json::to_value(document)
            .ok()
            .and_then(|value| serde_saphyr::to_string_with_options(&value, options).ok());
        yaml.push_str(if yaml.is_empty() { "" } else { "---\n" });
        yaml.push_str(Secret::new(text.ok_or_else(|| Error::new("could not write YAML"))?).expose());
    }
    Ok(Secret::new(yaml))
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Secret> for Node {
    fn from(text: Secret) -> Self {
        Self::Text(text)
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Literal(text) => {
                RawValue::from_string(text.clone()).map_err(serde::ser::Error::custom)?.serialize(serializer)
            }
            Self::Text(text) => serializer.serialize_str(text.expose()),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}
