//! Reading and writing Kubernetes Secrets.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::formats::document::{Field, Node};
use crate::text::to_base64;
use crate::{Error, Result, Secret, SecretBytes};

/// How the name of the Secret ends in which AWX Operator keeps the CA of its mesh.
pub(crate) const RECEPTOR_CA: &str = "-receptor-ca";

/// A Secret, or a ConfigMap read as one.
#[derive(Clone)]
pub(crate) struct SecretManifest {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    /// Whether its type is `kubernetes.io/tls`, which must have a key.
    pub(crate) is_tls: bool,
    /// Whether its type is the one that Cluster API gives its own.
    pub(crate) is_cluster_api: bool,
    /// The labels and annotations.
    pub(crate) marks: Vec<(String, Node)>,
    pub(crate) entries: BTreeMap<String, SecretBytes>,
}

impl SecretManifest {
    pub(crate) fn is_receptor_ca(&self) -> bool {
        self.name.ends_with(RECEPTOR_CA)
    }

    /// The key that goes with `NAME.crt`.
    pub(crate) fn key_for(&self, certificate: &str) -> Option<&SecretBytes> {
        self.entries.get(&format!("{}.key", certificate.strip_suffix(".crt")?))
    }
}

/// The Secrets among `documents`, and in the lists among them.
pub(crate) fn read(documents: &[Node]) -> Result<Vec<SecretManifest>> {
    let kind = |node: &Node| node.get("kind").and_then(Node::as_str).map(str::to_owned).unwrap_or_default();
    let mut found = Vec::new();
    for document in documents {
        match kind(document).as_str() {
            "Secret" => found.push(read_one(&Field::root(document))?),
            list @ ("List" | "SecretList") => {
                for item in Field::root(document).key("items")?.items()? {
                    if list == "SecretList" || item.node.is_some_and(|node| kind(node) == "Secret") {
                        found.push(read_one(&item)?);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(found)
}

pub(crate) fn read_one(secret: &Field<'_>) -> Result<SecretManifest> {
    // As in the API server, `stringData` wins.
    read_sections(secret, [("data", true), ("stringData", false)])
}

pub(crate) fn read_config_map(map: &Field<'_>) -> Result<SecretManifest> {
    read_sections(map, [("binaryData", true), ("data", false)])
}

/// Each section comes with whether its values are base64.
fn read_sections(secret: &Field<'_>, sections: [(&str, bool); 2]) -> Result<SecretManifest> {
    let mut entries = BTreeMap::new();
    for (section, is_base64) in sections {
        let section = secret.key(section)?;
        for (name, node) in section.node.map_or(&[][..], Node::entries) {
            let field = Field {
                path: format!("{}.{name}", section.path),
                node: Some(node).filter(|node| node.as_str().is_some()),
            };
            let bytes = if is_base64 { field.base64()? } else { field.text()?.map(|text| Secret::from(text).into()) };
            entries.insert(name.clone(), bytes.unwrap_or_default());
        }
    }
    let metadata = secret.key("metadata")?;
    let mut marks: Vec<(String, Node)> = ["labels", "annotations"]
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), metadata.node?.get(key)?.clone())))
        .collect();
    // kubectl's record of the old manifest holds the old data.
    marks.iter_mut().for_each(|(_, node)| node.remove("kubectl.kubernetes.io/last-applied-configuration"));
    Ok(SecretManifest {
        name: metadata.key("name")?.text()?.unwrap_or_default().to_owned(),
        namespace: metadata.key("namespace")?.text()?.map(str::to_owned),
        is_tls: secret.key("type")?.text()? == Some("kubernetes.io/tls"),
        is_cluster_api: secret.key("type")?.text()? == Some("cluster.x-k8s.io/secret"),
        marks,
        entries,
    })
}

/// A TLS Secret to write.
pub(crate) struct TlsSecret<'a> {
    pub(crate) name: &'a str,
    pub(crate) namespace: Option<&'a str>,
    /// More entries for its metadata.
    pub(crate) marks: &'a [(String, Node)],
    pub(crate) certificate: &'a [u8],
    pub(crate) key: &'a [u8],
    pub(crate) ca: Option<&'a [u8]>,
}

impl<'a> TlsSecret<'a> {
    pub(crate) fn new(name: &'a str, namespace: Option<&'a str>, [certificate, key]: [&'a [u8]; 2]) -> Self {
        Self { name, namespace, marks: &[], certificate, key, ca: None }
    }

    pub(crate) fn to_node(&self) -> Node {
        let mut metadata = Node::map([("name", self.name.into())]);
        let mut data =
            Node::map([("tls.crt", to_base64(self.certificate).into()), ("tls.key", to_base64(self.key).into())]);
        if let Some(namespace) = self.namespace {
            *metadata.entry("namespace") = namespace.into();
        }
        self.marks.iter().for_each(|(key, value)| *metadata.entry(key) = value.clone());
        if let Some(ca) = self.ca {
            *data.entry("ca.crt") = to_base64(ca).into();
        }
        Node::map([
            ("apiVersion", "v1".into()),
            ("kind", "Secret".into()),
            ("metadata", metadata),
            ("type", "kubernetes.io/tls".into()),
            ("data", data),
        ])
    }
}

/// A name that Kubernetes accepts for a Secret.
#[derive(Clone, Debug)]
pub struct KubernetesName(pub(crate) String);

impl FromStr for KubernetesName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_label = |label: &str| {
            !label.is_empty()
                && label.trim_matches('-') == label
                && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if text.len() <= 253 && text.split('.').all(is_label) {
            Ok(Self(text.to_owned()))
        } else {
            Err(Error::new(
                "a Kubernetes name has lower-case letters, digits, dashes and dots, and starts and ends with a letter or digit",
            ))
        }
    }
}

impl KubernetesName {
    /// Reads a namespace, which is a single label.
    pub fn namespace(text: &str) -> Result<Self> {
        if text.len() > 63 || text.contains('.') {
            Err(Error::new("a namespace has at most 63 characters, and no dot"))
        } else {
            text.parse()
        }
    }
}
