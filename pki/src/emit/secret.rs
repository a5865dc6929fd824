//! Kubernetes TLS Secrets.

use std::str::FromStr;

use crate::formats::document::Node;
use crate::text::to_base64;
use crate::{Error, Result};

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

pub(crate) struct TlsSecret<'a> {
    pub(crate) name: &'a str,
    pub(crate) namespace: Option<&'a str>,
    /// More entries for its metadata.
    pub(crate) marks: &'a [(String, Node)],
    pub(crate) certificate: &'a [u8],
    pub(crate) key: &'a [u8],
    pub(crate) ca: Option<&'a [u8]>,
}

impl TlsSecret<'_> {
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
