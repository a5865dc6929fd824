//! The certificates in Kubernetes objects. A list is read one object at a time, and only its certificates are kept.

use super::{Sets, kubeconfig, values};
use crate::formats::content::holds_certificate;
use crate::formats::document::{Field, Node, Part};
use crate::formats::secret::{self, SecretManifest};
use crate::formats::{Load, Unreadable};
use crate::x509::Password;
use crate::{Error, Result};

pub(super) struct Reader<'a> {
    password: Password<'a>,
    load: Load<'a>,
    found: Sets,
    /// What the current document's items hold. It counts only if that document turns out to be a Kubernetes list.
    in_items: Sets,
}

impl<'a> Reader<'a> {
    pub(super) fn new(password: Password<'a>, load: Load<'a>) -> Self {
        Self { password, load, found: Sets::new(), in_items: Sets::new() }
    }

    pub(super) fn take(&mut self, part: &Part) -> Result<()> {
        match part {
            Part::Item(index, item) => {
                let object = Field { path: format!("items[{index}]"), node: Some(item) };
                self.in_items.extend(self.in_object(&object));
            }
            Part::Document(document) => {
                let in_items = std::mem::take(&mut self.in_items);
                match kind(document) {
                    _ if crate::formats::kubeconfig::is_kubeconfig(document) => {
                        self.found.extend(kubeconfig::sets(document, self.load)?);
                    }
                    Some(kind) if kind.ends_with("List") => {
                        Field::root(document).key("items")?.items()?;
                        self.found.extend(in_items);
                    }
                    Some(_) => self.found.extend(self.in_object(&Field::root(document))),
                    None => {}
                }
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Sets {
        self.found
    }

    fn in_object(&self, object: &Field<'_>) -> Sets {
        let Some(node) = object.node else { return Sets::new() };
        let as_secret = || Ok((secret::read_one(object)?, place(node, None)));
        let as_config_map = || Ok((secret::read_config_map(object)?, place(node, Some("ConfigMap"))));
        let read: Result<(SecretManifest, String), Error> = match kind(node) {
            Some("Secret") => as_secret(),
            Some("ConfigMap") => as_config_map(),
            // The API server itself leaves out the kind of a list's items.
            None if node.get("type").is_some() => as_secret(),
            None if ["data", "stringData", "binaryData"].iter().any(|key| node.get(key).is_some()) => {
                as_secret().or_else(|_: Error| as_config_map())
            }
            kind => {
                let passed_over = has_certificate(node).then(|| Unreadable::passed_over(&place(node, kind)));
                return passed_over.into_iter().map(Err).collect();
            }
        };
        match read {
            Ok((manifest, place)) => values::sets(&manifest, &place, self.password),
            Err(error) => vec![Err(Unreadable::damaged(&place(node, None), error))],
        }
    }
}

fn kind(object: &Node) -> Option<&str> {
    object.get("kind")?.as_str()
}

/// `NAMESPACE/NAME`, after the kind of anything but a Secret.
fn place(object: &Node, kind: Option<&str>) -> String {
    let metadata = |key| object.get("metadata")?.get(key)?.as_str().filter(|text| !text.is_empty());
    let kind = kind.map(|kind| format!("{kind} ")).unwrap_or_default();
    let namespace = metadata("namespace").map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{kind}{namespace}{}", metadata("name").unwrap_or_default())
}

fn has_certificate(node: &Node) -> bool {
    match node {
        Node::List(items) => items.iter().any(has_certificate),
        Node::Map(entries) => entries.iter().any(|(_, value)| has_certificate(value)),
        scalar => scalar.as_str().is_some_and(|text| holds_certificate(text.as_bytes())),
    }
}
