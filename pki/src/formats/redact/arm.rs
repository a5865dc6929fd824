//! The variables and parameters of an ARM template from which a secret is made. Their names need not show it.

use std::collections::{HashMap, HashSet};

use super::places::{FieldContext, Parent};
use crate::formats::document::Node;

/// Each is both a section of a template and the function that reads from it.
const SECTIONS: [&str; 2] = ["variables", "parameters"];

/// A section and a name in it, in lower case. Nested templates are not told apart, which can only hide more.
type Name = (&'static str, String);

/// What the secrets of a template read, directly or through other variables.
#[derive(Default)]
pub(super) struct Ingredients(HashSet<Name>);

impl Ingredients {
    pub(super) fn of(document: &Node) -> Self {
        let deployed = || document.get("properties")?.get("template");
        let mut reads = Reads::default();
        if document.get("resources").or(document.get("template")).or_else(deployed).is_some() {
            reads.collect(document, &FieldContext::under(""), None);
        }
        let mut found = HashSet::new();
        while let Some(name) = reads.by_secrets.pop() {
            reads.by_secrets.extend(reads.by_name.remove(&name).unwrap_or_default());
            found.insert(name);
        }
        Self(found)
    }

    pub(super) fn has(&self, section: &str, key: &str) -> bool {
        !self.0.is_empty() && name_of(section, key).is_some_and(|name| self.0.contains(&name))
    }
}

#[derive(Default)]
struct Reads {
    by_secrets: Vec<Name>,
    by_name: HashMap<Name, Vec<Name>>,
}

impl Reads {
    /// `owner` is the variable or parameter that `node` is a part of.
    fn collect(&mut self, node: &Node, place: &FieldContext<'_>, owner: Option<&Name>) {
        match node {
            Node::Map(entries) => {
                let parent = Parent::of(node, place);
                for (key, value) in entries {
                    self.collect(value, &parent.place_of(key, value), owner.or(name_of(place.key, key).as_ref()));
                }
            }
            Node::List(items) => items.iter().for_each(|item| self.collect(item, &place.of_item(false), owner)),
            _ => {
                let names = names_read_by(node.as_str().unwrap_or_default());
                if place.is_secret {
                    self.by_secrets.extend(names);
                } else if let Some(owner) = owner.filter(|_| !names.is_empty()) {
                    self.by_name.entry(owner.clone()).or_default().extend(names);
                }
            }
        }
    }
}

fn name_of(section: &str, key: &str) -> Option<Name> {
    let section = SECTIONS.into_iter().find(|known| known.eq_ignore_ascii_case(section))?;
    Some((section, key.to_ascii_lowercase()))
}

/// The names in an expression such as `[concat('a', variables('b'))]`.
fn names_read_by(text: &str) -> Vec<Name> {
    let pieces: Vec<&str> = if text.starts_with('[') { text.split('\'').collect() } else { Vec::new() };
    let read = |pair: &[&str]| {
        let before = pair[0].trim_end().strip_suffix('(')?.trim_end();
        name_of(before.rsplit(|c: char| !c.is_ascii_alphabetic()).next()?, pair[1])
    };
    pieces.windows(2).filter_map(read).collect()
}
