//! The content of Kubernetes Secrets.

use std::collections::BTreeMap;

use crate::formats::document::{Field, Node};
use crate::x509::holds_material;
use crate::{Result, Secret, SecretBytes};

pub(crate) struct SecretManifest {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    /// Whether its type is `kubernetes.io/tls`, which must have a key.
    pub(crate) is_tls: bool,
    /// The labels and annotations.
    pub(crate) marks: Vec<(String, Node)>,
    pub(crate) entries: BTreeMap<String, SecretBytes>,
}

impl SecretManifest {
    /// The entries that are named like certificates, or that look like them.
    pub(crate) fn certificate_entries(&self) -> impl Iterator<Item = (&String, &SecretBytes)> {
        let is_wanted = |name: &str, bytes: &[u8]| {
            name == "tls.crt"
                || !bytes.is_empty() && (name.ends_with(".crt") || holds_material(bytes) && !name.ends_with(".key"))
        };
        self.entries.iter().filter(move |(name, bytes)| is_wanted(name, bytes.expose()))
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

fn read_one(secret: &Field<'_>) -> Result<SecretManifest> {
    let mut entries = BTreeMap::new();
    // As in the API server, `stringData` wins.
    for (section, is_base64) in [("data", true), ("stringData", false)] {
        let section = secret.key(section)?;
        for (name, node) in section.node.map_or(&[][..], Node::entries) {
            let field = Field {
                path: format!("{}.{name}", section.path),
                node: Some(node).filter(|node| node.as_str().is_some()),
            };
            let bytes =
                if is_base64 { super::decoded(&field)? } else { field.text()?.map(|text| Secret::from(text).into()) };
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
        marks,
        entries,
    })
}
