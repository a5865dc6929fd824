//! Telling by its content what a file is.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{Neighbours, Sets, manifests};
use crate::apimodel::ApiModel;
use crate::formats::content::{BEGIN_IN_BASE64, is_binary, is_document};
use crate::formats::document::{self, Node, Part, Syntax};
use crate::formats::secret::SecretManifest;
use crate::formats::{CertificateSet, Load};
use crate::kubeadm::Tree;
use crate::x509::{Bundle, Password, holds_material};
use crate::{Result, text};

/// What a file holds.
#[derive(Debug)]
pub enum Target {
    /// An apimodel.
    ApiModel(ApiModel),
    /// Certificates, bare or inside a kubeconfig or Kubernetes objects.
    Certificates(Sets),
    /// The clusters whose Secrets Cluster API keeps, and the certificates in all other objects.
    ClusterApi(Vec<Tree>, Sets),
    /// Nothing that can be checked.
    Other,
}

/// Whether a file that cannot be parsed, or a piece of one, seems to be of a kind that carries certificates.
pub fn seems_relevant(bytes: &[u8]) -> bool {
    const SIGNS: [&str; 11] = [
        "clusters:",
        "kind: secret",
        "-----begin ",
        "masterprofile",
        "certificateprofile",
        "certificate-authority",
        "client-certificate",
        "tls.crt",
        "ca.crt",
        "\"vlabs\"",
        BEGIN_IN_BASE64,
    ];
    static SEARCH: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::builder().ascii_case_insensitive(true).build(SIGNS).expect("the signs are few"));
    holds_material(bytes) || SEARCH.is_match(text::decode_lossy(bytes).expose())
}

/// What the first bytes of a large file tell: whether it may hold certificates, or `None` if the rest must tell.
pub fn relevance_by_start(start: &[u8]) -> Option<bool> {
    let lossy = text::decode_lossy(start);
    if is_binary(lossy.expose()) {
        // PEM inside an archive or a program is not what this file is for.
        Some(holds_material(&start[..start.len().min(8)]))
    } else {
        // Later pieces of UTF-16 have no byte order mark, and could not be searched.
        (encoding_rs::Encoding::for_bom(start).is_some() || seems_relevant(start)).then_some(true)
    }
}

impl Target {
    /// Reads a file. `load` gives the files that a kubeconfig names.
    pub fn read(bytes: &[u8], password: Password<'_>, load: Load<'_>) -> Result<Self> {
        Self::read_among(&Neighbours::default(), "", bytes, password, load)
    }

    /// The same for a file in `folder`, whose Cluster API Secrets may be completed by those of other files.
    pub fn read_among(
        neighbours: &Neighbours,
        folder: &str,
        bytes: &[u8],
        password: Password<'_>,
        load: Load<'_>,
    ) -> Result<Self> {
        let lossy = text::decode_lossy(bytes);
        let may_be_text = lossy.expose().starts_with(['{', '-']);
        if is_document(lossy.expose()) {
            drop(lossy);
            return Self::from_text(text::view(bytes)?.expose(), password, load, |place| neighbours.get(place, folder));
        }
        let Bundle { certificates, keys, .. } = Bundle::read_unlocked(bytes, password)?;
        if certificates.is_empty() {
            // UTF-16 without its byte order mark gets here, and is named as such.
            return if may_be_text { text::view(bytes).map(|_| Self::Other) } else { Ok(Self::Other) };
        }
        let keys = keys.iter().map(|key| key.public_key().clone()).collect();
        Ok(Self::Certificates(vec![Ok(CertificateSet { certificates, keys, ..CertificateSet::default() })]))
    }

    fn from_text(
        text: &str,
        password: Password<'_>,
        load: Load<'_>,
        elsewhere: impl Fn(&str) -> Option<SecretManifest>,
    ) -> Result<Self> {
        let mut reader = manifests::Reader::new(password, load);
        let (mut apimodel, mut documents) = (None, 0);
        document::parse_each(text, |part| {
            documents += usize::from(matches!(part, Part::Document(_)));
            match part {
                Part::Document(document) if is_apimodel(&document) => apimodel = Some(document),
                part => reader.take(&part)?,
            }
            Ok(())
        })?;
        match (apimodel, reader.finish(elsewhere)) {
            (Some(only), _) if documents == 1 && document::syntax_of(text) == Syntax::Json => {
                ApiModel::from_document(only).map(Self::ApiModel)
            }
            // aks-engine takes only one JSON document, and this gives the error that says so.
            (Some(_), _) => ApiModel::parse(text.as_bytes()).map(Self::ApiModel),
            (None, other) => Ok(other),
        }
    }
}

fn is_apimodel(document: &Node) -> bool {
    let has = |key| document.get("properties").and_then(|properties| properties.get(key)).is_some();
    has("masterProfile") || has("certificateProfile")
}
