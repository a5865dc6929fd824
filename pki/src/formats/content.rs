//! Telling what kind of thing a file or a value holds, without reading all of it.

use std::io::Read;

use flate2::read::GzDecoder;

use super::document::{self, Node};
use super::kubeconfig;
use crate::x509::holds_material;
use crate::{Error, Secret, limits, text};

/// How the first line of a PEM certificate begins in base64.
pub(crate) const BEGIN_IN_BASE64: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t";
const GZIP_IN_BASE64: &[u8] = b"H4sI";

/// Whether it is JSON or Kubernetes YAML, either of which may have PEM inside it.
pub(crate) fn is_document(text: &str) -> bool {
    let is_top_key =
        |line: &str| ["apiVersion:", "kind:", "clusters:", "{"].iter().any(|key| line.trim_start().starts_with(key));
    !is_binary(text) && text.lines().take_while(|line| !line.starts_with("-----BEGIN ")).any(is_top_key)
}

/// DER and keystores have a zero byte or a small tag among their first bytes, and no text does.
pub(crate) fn is_binary(text: &str) -> bool {
    text.bytes().take(64).any(|byte| byte < b'\t')
}

/// The error for a file that is clearly something other than the apimodel that was wanted.
pub(crate) fn wrong_kind(bytes: &[u8]) -> Option<Error> {
    let kind = other_than_apimodel(bytes)?;
    let error = Error::new(format!("it is not an apimodel: it is {kind}"));
    Some(error.hint("give aks-engine's cluster definition in JSON, or a folder with an apimodel.json"))
}

fn other_than_apimodel(bytes: &[u8]) -> Option<&'static str> {
    let lossy = text::decode_lossy(bytes);
    let text = lossy.expose();
    if !is_document(text) {
        return holds_material(bytes).then_some("a certificate or key file");
    }
    let documents = document::parse(text).ok()?;
    let first = documents.first()?;
    match first.get("kind").and_then(Node::as_str) {
        _ if first.get("properties").is_some() => {
            // Under a comment, it is still meant as JSON.
            let mut content = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            (!content.next()?.starts_with('{')).then_some("YAML")
        }
        _ if kubeconfig::is_kubeconfig(first) => Some("a kubeconfig"),
        Some("Secret") => Some("a Kubernetes Secret"),
        Some("ClusterConfiguration" | "InitConfiguration") => Some("a kubeadm configuration"),
        Some(_) => Some("a Kubernetes manifest"),
        None => first.get("parameters").map(|_| "an ARM template or parameters file"),
    }
}

/// Whether there is a certificate somewhere in it: as PEM, as base64 of PEM, or in a gzip of either.
pub(crate) fn holds_certificate(bytes: &[u8]) -> bool {
    if bytes.starts_with(GZIP_IN_BASE64) {
        // This is how Helm records a release.
        let packed = str::from_utf8(bytes).ok().and_then(text::from_base64);
        return packed.is_some_and(|packed| holds_certificate(packed.expose()));
    } else if !bytes.starts_with(&[0x1f, 0x8b]) {
        return shows_certificate(bytes);
    }
    let mut unpacked = Vec::new();
    // What was unpacked before any damage still counts.
    GzDecoder::new(bytes).take(limits::UNPACKED_BYTES as u64).read_to_end(&mut unpacked).ok();
    shows_certificate(Secret::new(unpacked).expose())
}

fn shows_certificate(bytes: &[u8]) -> bool {
    let lossy = text::decode_lossy(bytes);
    let text = lossy.expose();
    // Schemas and comments mention the first line alone. A real certificate's base64 begins with `MI`.
    let has_body = |rest: &str| rest.trim_start_matches([' ', '\t', '\r', '\n', '\\', 'r', 'n']).starts_with("MI");
    text.contains(BEGIN_IN_BASE64)
        || text.contains("-----BEGIN ") && text.split("CERTIFICATE-----").skip(1).any(has_body)
}
