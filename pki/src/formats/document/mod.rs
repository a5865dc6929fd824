//! JSON and YAML as a tree that keeps order, spelling, numbers and repeated keys, and wipes its strings.

mod builder;
mod field;
mod inert;
mod json;
mod parse;
mod rewrite;
mod scalar;
mod separators;
#[cfg(test)]
mod tests;
mod write_json;
mod write_yaml;
mod yaml;

use serde::ser::{Serialize, Serializer};
use serde_json::value::RawValue;

pub(crate) use field::Field;
pub(crate) use parse::{Part, Syntax, parse, parse_each, parse_json, syntax_of};
pub(crate) use rewrite::rewrite;
pub(crate) use write_yaml::to_yaml;

use crate::{Error, Result, Secret};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    /// `true`, `false`, a null or a JSON number, as written.
    Literal(String),
    Text(Secret),
    /// A YAML scalar without quotes whose type depends on who reads it, such as `0644`, `1.10`, `yes` or a date.
    Unquoted(Secret),
    /// A YAML scalar with its tag, such as `!vault`.
    Tagged(Box<str>, Secret),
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
        match self {
            Self::Text(text) | Self::Unquoted(text) | Self::Tagged(_, text) => Some(text.expose()),
            _ => None,
        }
    }

    /// The text of any scalar, be it a string or not.
    pub(crate) fn as_written(&self) -> Option<&str> {
        if let Self::Literal(text) = self { Some(text) } else { self.as_str() }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Literal(text) if scalar::NULLS.contains(&text.as_str()))
    }

    /// The list whose items [`parse_each`] hands over one by one.
    fn top_items(&mut self) -> Option<&mut Vec<Self>> {
        let Self::Map(entries) = self else { return None };
        entries.iter_mut().find_map(|(key, value)| match value {
            Self::List(items) if key == builder::ITEMS => Some(items),
            _ => None,
        })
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
            _ if self.is_null() => serializer.serialize_unit(),
            Self::Literal(text) => {
                RawValue::from_string(text.clone()).map_err(serde::ser::Error::custom)?.serialize(serializer)
            }
            Self::Text(text) | Self::Unquoted(text) | Self::Tagged(_, text) => serializer.serialize_str(text.expose()),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}
