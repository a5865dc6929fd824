//! The certificates in Kubernetes objects. A list is read one object at a time, and only its certificates are kept.

use std::collections::BTreeMap;

use super::{Sets, Target, kubeconfig, values};
use crate::formats::content::holds_certificate;
use crate::formats::document::{Field, Node, Part};
use crate::formats::secret::{self, SecretManifest};
use crate::formats::{Load, Unreadable};
use crate::kubeadm::cluster_api;
use crate::x509::Password;
use crate::{Error, Result};

pub(super) struct Reader<'a> {
    password: Password<'a>,
    load: Load<'a>,
    found: Found,
    /// What the current document's items hold. It counts only if that document turns out to be a Kubernetes list.
    in_items: Found,
}

#[derive(Default)]
struct Found {
    sets: Sets,
    /// The Secrets that may be Cluster API's, each with its cluster and its place. Only all of them together can tell.
    undecided: Vec<(String, String, SecretManifest)>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(password: Password<'a>, load: Load<'a>) -> Self {
        Self { password, load, found: Found::default(), in_items: Found::default() }
    }

    pub(super) fn take(&mut self, part: &Part) -> Result<()> {
        match part {
            Part::Item(index, item) => {
                self.in_items.add(&Field { path: format!("items[{index}]"), node: Some(item) }, self.password);
            }
            Part::Document(document) => {
                let in_items = std::mem::take(&mut self.in_items);
                match kind(document) {
                    _ if crate::formats::kubeconfig::is_kubeconfig(document) => {
                        self.found.sets.extend(kubeconfig::sets(document, self.load)?);
                    }
                    Some(kind) if kind.ends_with("List") => {
                        Field::root(document).key("items")?.items()?;
                        self.found.sets.extend(in_items.sets);
                        self.found.undecided.extend(in_items.undecided);
                    }
                    Some(_) => self.found.add(&Field::root(document), self.password),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// The Secrets that may be Cluster API's, each with its place.
    pub(super) fn into_undecided(self) -> impl Iterator<Item = (String, SecretManifest)> {
        self.found.undecided.into_iter().map(|(_, place, secret)| (place, secret))
    }

    /// `elsewhere` gives the Secret at a place, if another file holds it.
    pub(super) fn finish(self, elsewhere: impl Fn(&str) -> Option<SecretManifest>) -> Target {
        let Found { mut sets, undecided } = self.found;
        let mut by_cluster: BTreeMap<String, BTreeMap<String, SecretManifest>> = BTreeMap::new();
        for (cluster, place, secret) in undecided {
            // Joined dumps can have two Secrets of one name.
            let namesake = by_cluster.entry(cluster).or_default().insert(place.clone(), secret);
            sets.extend(namesake.into_iter().flat_map(|secret| values::sets(&secret, &place, self.password)));
        }
        let mut clusters = Vec::new();
        for (cluster, mut secrets) in by_cluster {
            clusters.extend(cluster_api::take(&cluster, &mut secrets, &elsewhere));
            sets.extend(secrets.into_iter().flat_map(|(place, rest)| values::sets(&rest, &place, self.password)));
        }
        match (clusters.is_empty(), sets.is_empty()) {
            (true, true) => Target::Other,
            (true, false) => Target::Certificates(sets),
            (false, _) => Target::ClusterApi(clusters, sets),
        }
    }
}

impl Found {
    fn add(&mut self, object: &Field<'_>, password: Password<'_>) {
        let Some(node) = object.node else { return };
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
                return self.sets.extend(passed_over.map(Err));
            }
        };
        match read {
            Ok((manifest, place)) => match cluster_api::cluster_of(&manifest, &place) {
                Some(cluster) => self.undecided.push((cluster.to_owned(), place, manifest)),
                None => self.sets.extend(values::sets(&manifest, &place, password)),
            },
            Err(error) => self.sets.push(Err(Unreadable::damaged(&place(node, None), error))),
        }
    }
}

fn kind(object: &Node) -> Option<&str> {
    object.get("kind")?.as_str()
}

/// `NAMESPACE/NAME`, after the kind of anything but a Secret.
fn place(object: &Node, kind: Option<&str>) -> String {
    let metadata = |key| object.get("metadata")?.get(key)?.as_str().filter(|text| is_name(text));
    let kind = kind.filter(|kind| is_name(kind)).map(|kind| format!("{kind} ")).unwrap_or_default();
    let namespace = metadata("namespace").map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{kind}{namespace}{}", metadata("name").unwrap_or_default())
}

/// Anything else in the place of a name may be a secret that was pasted there, and is not shown.
fn is_name(text: &str) -> bool {
    (1..=253).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte))
}

fn has_certificate(node: &Node) -> bool {
    match node {
        Node::List(items) => items.iter().any(has_certificate),
        Node::Map(entries) => entries.iter().any(|(_, value)| has_certificate(value)),
        scalar => scalar.as_str().is_some_and(|text| holds_certificate(text.as_bytes())),
    }
}
