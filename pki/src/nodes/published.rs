//! The copies of a CA, and the tokens, that a cluster keeps in its own API.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::digest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{self, Api, ApiFailure, Metadata};
use crate::Secret;
use crate::text::from_base64;
use crate::x509::{Bundle, Certificate, PublicKey};

pub(crate) const ROOT_CONFIG_MAP: &str = "kube-root-ca.crt";
const AUTHENTICATION: &str = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";

/// A `kube-root-ca.crt`, or a service account's token Secret.
#[derive(Deserialize)]
pub(crate) struct Copy {
    metadata: TrackedMetadata,
    #[serde(default)]
    data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TrackedMetadata {
    #[serde(flatten)]
    own: Metadata,
    #[serde(default)]
    managed_fields: Vec<Write>,
}

/// The last write by one manager.
#[derive(Deserialize)]
struct Write {
    #[serde(default, deserialize_with = "api::time")]
    time: Option<Timestamp>,
    #[serde(default, rename = "fieldsV1")]
    fields: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    #[serde(rename = "ca.crt")]
    root: String,
    /// The token itself is not kept.
    #[serde(deserialize_with = "key_id")]
    token: Option<String>,
}

/// Every copy of the root that pods mount.
pub(crate) struct Published {
    config_maps: Vec<Copy>,
    token_secrets: Vec<Copy>,
}

impl Published {
    pub(crate) fn read(api: Api<'_>) -> Result<Self, ApiFailure> {
        Ok(Self {
            config_maps: api.list(&format!("/api/v1/configmaps?fieldSelector=metadata.name%3D{ROOT_CONFIG_MAP}&"))?,
            token_secrets: api.list("/api/v1/secrets?fieldSelector=type%3Dkubernetes.io%2Fservice-account-token&")?,
        })
    }

    /// Those that the controller manager has yet to give this root, or a token.
    pub(crate) fn behind(&self, root: &Certificate) -> Vec<String> {
        let has_root = |pem: &[u8]| certificates(pem).first() == Some(root);
        let config_maps = self.config_maps.iter().filter(|copy| !has_root(copy.data.root.as_bytes()));
        let is_ready = |copy: &Copy| {
            copy.data.token.is_some() && from_base64(&copy.data.root).is_some_and(|pem| has_root(pem.expose()))
        };
        let behind = config_maps.chain(self.token_secrets.iter().filter(|copy| !is_ready(copy)));
        behind.map(|copy| copy.metadata.own.full_name()).collect()
    }

    /// Clears each token that another key signed, so that the controller manager issues a new one. A Secret is never
    /// deleted, since one that was made by hand would not come back. Returns their names.
    pub(crate) fn clear_dead_tokens(&self, api: Api<'_>, key: &PublicKey) -> Result<Vec<String>, ApiFailure> {
        // Kubernetes names a key by the SHA-256 of its SubjectPublicKeyInfo.
        let id = URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, key.der()));
        let dead = self.token_secrets.iter().filter(|secret| secret.data.token.as_ref().is_some_and(|own| *own != id));
        dead.map(|secret| {
            api.patch(&secret.metadata.own.path("/api/v1", "secrets"), &json!({"data": {"token": null}}))?;
            Ok(secret.metadata.own.full_name())
        })
        .collect()
    }

    /// By namespace and name, when each last got other content, if that is known.
    pub(crate) fn changes(&self) -> HashMap<(&str, &str), Option<Timestamp>> {
        let change = |copy: &Copy| {
            let writes = copy.metadata.managed_fields.iter().filter(|write| write.fields["f:data"].is_object());
            writes
                .filter_map(|write| write.time)
                .max()
                .filter(|time| Some(*time) > copy.metadata.own.creation_timestamp)
        };
        let all = self.config_maps.iter().chain(&self.token_secrets);
        all.map(|copy| ((copy.metadata.own.namespace.as_str(), copy.metadata.own.name.as_str()), change(copy)))
            .collect()
    }
}

/// The CAs that the scheduler and aggregated API servers admit, under one key of their ConfigMap.
pub(crate) fn admitted(api: Api<'_>, key: &str) -> Result<Vec<Certificate>, ApiFailure> {
    let config_map: Value = api.get(AUTHENTICATION)?.unwrap_or_default();
    Ok(certificates(config_map["data"][key].as_str().unwrap_or_default().as_bytes()))
}

/// API servers only ever add to that list. Returns whether it was already right.
pub(crate) fn admit_only(api: Api<'_>, key: &str, wanted: &[Certificate]) -> Result<bool, ApiFailure> {
    if admitted(api, key)?.iter().all(|ca| wanted.contains(ca)) {
        return Ok(true);
    }
    let pem: String = wanted.iter().map(Certificate::to_pem).collect();
    api.patch(AUTHENTICATION, &json!({"data": {key: pem}})).map(|_| false)
}

/// aks-engine makes no `cluster-info`, and nothing refreshes one that was added.
pub(crate) fn update_cluster_info(api: Api<'_>, root: &Certificate) -> Result<(), ApiFailure> {
    const FIELD: &str = "certificate-authority-data: ";
    let config_map: Value = api.get(CLUSTER_INFO)?.unwrap_or_default();
    let kubeconfig = config_map["data"]["kubeconfig"].as_str().unwrap_or_default();
    let Some(old) = kubeconfig.split_once(FIELD).and_then(|(_, rest)| rest.lines().next()) else { return Ok(()) };
    let new = base64::engine::general_purpose::STANDARD.encode(root.to_pem());
    let kubeconfig = kubeconfig.replacen(&format!("{FIELD}{old}"), &format!("{FIELD}{new}"), 1);
    api.patch(CLUSTER_INFO, &json!({"data": {"kubeconfig": kubeconfig}})).map(drop)
}

fn certificates(pem: &[u8]) -> Vec<Certificate> {
    Bundle::read_exact_certificates(pem).unwrap_or_default()
}

/// The `kid` of a token's header, which is empty before Kubernetes 1.16. `None` if there is no token.
fn key_id<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let encoded = Secret::new(String::deserialize(deserializer)?);
    let Some(token) = from_base64(encoded.expose()).filter(|token| !token.expose().is_empty()) else { return Ok(None) };
    let header = token.expose().split(|byte| *byte == b'.').next().unwrap_or_default();
    let header: Value =
        URL_SAFE_NO_PAD.decode(header).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    Ok(Some(header["kid"].as_str().unwrap_or_default().to_owned()))
}
