//! The way to one value in an apimodel, and the name under which a vault keeps that value.

use std::fmt;

use ring::digest::{SHA256, digest};

use crate::formats::document::Node;
use crate::formats::redact::Step;

/// Fields of which a cluster has one. Their secrets are named after their last key.
const WELL_KNOWN: [&str; 4] = [
    super::ENCRYPTION_KEY,
    super::REALM_PASSWORD,
    "aadProfile.serverAppSecret",
    "telemetryProfile.applicationInsightsKey",
];
/// Leaves room for the longest DNS prefix and the hash within a secret name's 127 characters.
const LONGEST_NAME: usize = 64;

/// The steps from `properties` to a value. Keys are matched exactly, since case counts in an add-on's `config`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FieldPath(pub(super) Vec<Step>);

impl FieldPath {
    /// Calls `visit` for every value below `node`, in the document's order.
    pub(super) fn walk<'a>(&mut self, node: &'a Node, visit: &mut impl FnMut(&Self, &'a Node)) {
        let items = if let Node::List(items) = node { &items[..] } else { &[] };
        let items = items.iter().enumerate().map(|(index, item)| (Step::Index(index), item));
        for (step, child) in node.entries().iter().map(|(key, value)| (Step::Key(key.clone()), value)).chain(items) {
            self.0.push(step);
            visit(self, child);
            self.walk(child, visit);
            self.0.pop();
        }
    }

    pub(super) fn find<'a>(&self, properties: &'a mut Node) -> Option<&'a mut Node> {
        self.0.iter().try_fold(properties, |node, step| match (node, step) {
            (Node::Map(entries), Step::Key(key)) => {
                entries.iter_mut().find(|entry| entry.0 == *key).map(|entry| &mut entry.1)
            }
            (Node::List(items), Step::Index(index)) => items.get_mut(*index),
            _ => None,
        })
    }

    /// Whether it is this dotted path, in any letter case.
    pub(crate) fn is(&self, path: &str) -> bool {
        self.to_string().eq_ignore_ascii_case(path)
    }

    /// Whether its last key is one of `keys`.
    pub(crate) fn ends_in(&self, keys: &[&str]) -> bool {
        self.0.last().is_some_and(|step| is_one_of(step, keys))
    }

    /// Whether any of its keys is one of `keys`.
    pub(super) fn passes(&self, keys: &[&str]) -> bool {
        self.0.iter().any(|step| is_one_of(step, keys))
    }

    /// Its secret's name, after the cluster's prefix. An add-on, pool or extension counts by its name and not by its
    /// place in the list, which may change. The hash keeps apart what differs only in case or punctuation.
    pub(crate) fn secret_name(&self, properties: &Node) -> String {
        if let Some(known) = WELL_KNOWN.into_iter().find(|known| self.is(known)) {
            return known.rsplit('.').next().unwrap_or(known).to_owned();
        }
        let labels = self.labels(properties);
        let hash = digest(&SHA256, serde_json::Value::from(labels.clone()).to_string().as_bytes());
        let telling = labels
            .iter()
            .filter(|label| !["orchestratorProfile", "kubernetesConfig", "config"].contains(&label.as_str()));
        let words = telling.flat_map(|label| label.split(|c: char| !c.is_ascii_alphanumeric()));
        let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        name.truncate(LONGEST_NAME);
        format!("{name}-{}", hex::encode(&hash.as_ref()[..4]))
    }

    fn labels(&self, properties: &Node) -> Vec<String> {
        let (mut labels, mut node) = (Vec::new(), Some(properties));
        for step in &self.0 {
            match (step, node) {
                (Step::Key(key), _) => {
                    labels.push(key.clone());
                    node = node.and_then(|node| node.get(key));
                }
                (Step::Index(index), Some(Node::List(items))) => {
                    node = items.get(*index);
                    let is_unique = |name: &&str| items.iter().filter(|item| name_of(item) == Some(name)).count() == 1;
                    labels.push(
                        node.and_then(name_of).filter(is_unique).map_or_else(|| index.to_string(), str::to_owned),
                    );
                }
                (Step::Index(index), _) => labels.push(index.to_string()),
            }
        }
        labels
    }
}

fn name_of(item: &Node) -> Option<&str> {
    item.get("name")?.as_str()
}

fn is_one_of(step: &Step, keys: &[&str]) -> bool {
    matches!(step, Step::Key(key) if keys.iter().any(|known| key.eq_ignore_ascii_case(known)))
}

/// As findings name a field.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, step)| match step {
            Step::Key(key) if depth == 0 => f.write_str(key),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}
