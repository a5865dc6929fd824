//! The secrets for which aks-engine takes no reference.
//!
//! They go to the vault all the same, and leave a `{vaultID, secretName, version}` object in their field. aks-engine
//! rejects an object by the field's name, whereas it would ship a reference's text to the nodes as the secret.

use super::{FieldPath, SecretField, SecretKind, SecretState, reference_in};
use crate::Result;
use crate::apimodel::{ApiModel, table};
use crate::formats::document::{Field, Node};
use crate::formats::redact::{Step, secret_paths};

/// Where aks-engine itself reads such an object.
const OWN_OBJECTS: [&str; 2] = ["keyvaultSecretRef", "parametersKeyvaultSecretRef"];
/// Maps whose keys the user or the kernel names, such as `team-key` or `kernel.keys.maxkeys`. A name proves nothing here.
const FREELY_NAMED: [&str; 3] = ["customNodeLabels", "customVMTags", "sysctldConfig"];
/// Settings whose `key=value` lists name labels.
const LABEL_LISTS: [&str; 2] = ["--node-labels", "--register-with-taints"];
/// They say where the cloud is, and so must be known before any vault is read.
const CLOUD_ADDRESSES: [&str; 2] = ["portalURL", "environment"];

impl ApiModel {
    /// Whether aks-engine would reject it, until the values are fetched that it cannot take by reference.
    pub fn needs_fetch(&self) -> bool {
        !self.fetch_only_references().is_empty()
    }

    /// The fields that hold an object in place of their value.
    pub(in crate::apimodel) fn fetch_only_references(&self) -> Vec<SecretField> {
        let mut fields = Vec::new();
        FieldPath::default().walk(self.properties(), &mut |path, node| {
            if is_reference_object(node) && !path.ends_in(&OWN_OBJECTS) && !path.ends_in(&["config"]) {
                let field = Field { path: path.to_string(), node: Some(node) };
                let reference = reference_in(&field).and_then(|reference| reference);
                fields.push(SecretField::referring(SecretKind::FetchOnly(path.clone()), &field, reference));
            }
        });
        fields
    }

    /// The fields that still hold such a secret. Redaction tells them, less the settings that it hides to be safe.
    pub(in crate::apimodel) fn fetch_only_values(&self) -> Result<Vec<SecretField>> {
        let with_own_form = self.secret_fields()?;
        let secrets = secret_paths(self.properties());
        let (_, hidden) = self.redacted()?;
        let mut fields = Vec::new();
        FieldPath::default().walk(self.properties(), &mut |path, node| {
            let Node::Text(value) = node else { return };
            let field = path.to_string();
            let is_secret = if path.passes(&FREELY_NAMED) || names_a_file(path, value.expose()) {
                !secret_paths(node).is_empty()
            } else {
                // An add-on may be given another field's secret under a name that does not show it.
                let is_copy = || path.passes(&["config"]) && hidden.iter().any(|name| is_named(name, &field));
                secrets.contains(&path.0) || is_copy()
            };
            let has_own_form = path.passes(&[table::PROFILE])
                || path.passes(&OWN_OBJECTS)
                || with_own_form.iter().any(|other| other.field.eq_ignore_ascii_case(&field));
            if is_secret && !has_own_form && !path.ends_in(&LABEL_LISTS) && !path.passes(&CLOUD_ADDRESSES) {
                let (kind, state) = (SecretKind::FetchOnly(path.clone()), SecretState::Known(value.clone()));
                fields.push(SecretField { kind, field, reference: None, state });
            }
        });
        Ok(fields)
    }

    /// Those of `original`'s fields that redaction hides and that are still the same here.
    pub(in crate::apimodel) fn still_inline_from(&self, original: &Self) -> Result<Vec<String>> {
        let ((_, mut inline), (_, hidden)) = (self.redacted()?, original.redacted()?);
        let mut texts = Vec::new();
        FieldPath::default().walk(original.properties(), &mut |path, node| {
            texts.extend(node.as_str().map(|_| (path.clone(), node)));
        });
        // A copy of a secret can be told only where the secret itself still is.
        FieldPath::default().walk(self.properties(), &mut |path, node| {
            let is_same = || texts.iter().any(|(old_path, old)| old_path == path && *old == node);
            let name = hidden.iter().find(|name| is_named(name, &path.to_string()));
            inline.extend(name.filter(|name| !inline.contains(name) && is_same()).cloned());
        });
        Ok(inline)
    }
}

impl<'a> Field<'a> {
    /// The string, unless a reference object has taken its place.
    pub(crate) fn text_at_hand(&self) -> Result<Option<&'a str>> {
        if self.is_in_vault() { Ok(None) } else { self.text() }
    }

    /// Whether it holds a reference object.
    pub(crate) fn is_in_vault(&self) -> bool {
        self.node.is_some_and(is_reference_object)
    }
}

/// Such as `--kubelet-client-key: /opt/certs/client.key`.
fn names_a_file(path: &FieldPath, value: &str) -> bool {
    let is_flag = matches!(path.0.last(), Some(Step::Key(key)) if key.starts_with("--"));
    is_flag && (value.starts_with('/') || value.get(1..3) == Some(":\\"))
}

fn is_reference_object(node: &Node) -> bool {
    node.get("vaultID").is_some()
}

/// Redaction names a field from the top of the document.
fn is_named(name: &str, field: &str) -> bool {
    name.split_once('.').is_some_and(|(_, below_properties)| below_properties == field)
}
