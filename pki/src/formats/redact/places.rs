//! Which places in a document hold a secret, whatever the value there looks like.

use std::collections::HashSet;

use super::commands::Command;
use super::{MARKER, keys};
use crate::formats::document::Node;
use crate::formats::reference::{Reference, VaultId};

/// Payloads that can hold anything, and certificates, which name the cluster. Each is a [`keys::plain`] name.
const OPAQUE: &[&str] = &[
    "certificateprofile",
    "customcloudsourceslist",
    "certificateauthoritydata",
    "clientcertificatedata",
    "customdata",
    "kubectlkubernetesiolastappliedconfiguration",
    "protectedsettings",
    "protectedparameters",
    "configurationprotectedsettings",
    "securevalue",
];

/// Where a value stands.
pub(super) struct FieldContext<'a> {
    /// The nearest key above it.
    pub(super) key: &'a str,
    pub(super) is_secret: bool,
    /// For a list of arguments, the words that come before it.
    pub(super) command: Command,
    /// For the parameters of a nested deployment, the names that its template declares secure, in lower case.
    secure_names: Option<&'a HashSet<String>>,
    is_arm_parameter: bool,
}

impl<'a> FieldContext<'a> {
    pub(super) fn under(key: &'a str) -> Self {
        Self { key, is_secret: false, command: Command::default(), secure_names: None, is_arm_parameter: false }
    }

    pub(super) fn of_item(&self, is_password: bool) -> Self {
        Self { is_secret: self.is_secret || is_password, ..Self::under(self.key) }
    }
}

/// What an object says about its entries.
pub(super) struct Parent<'a> {
    place: &'a FieldContext<'a>,
    shape: Shape,
    command: Command,
    secure_names: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// It says where a secret is, and holds none.
    Pointer,
    /// The declaration of an ARM parameter or output.
    Declaration {
        is_secure: bool,
    },
    /// Such as `{"name": "DB_PASSWORD", "value": …}`.
    NamedSecret,
    /// Its `key` is the name of a label or of an entry, as in a toleration or a `secretKeyRef`.
    Selector,
    ConfigMap,
    Other,
}

impl<'a> Parent<'a> {
    pub(super) fn of(object: &Node, place: &'a FieldContext<'a>) -> Self {
        let declared = object.get("template").and_then(|template| template.get("parameters"));
        let secure = declared.map_or(&[][..], Node::entries).iter().filter(|(_, parameter)| is_secure(parameter));
        Self {
            place,
            shape: shape_of(object, place),
            command: Command::before_arguments(object),
            secure_names: secure.map(|(name, _)| name.to_ascii_lowercase()).collect(),
        }
    }

    pub(super) fn place_of<'b>(&'b self, key: &'b str, value: &Node) -> FieldContext<'b> {
        FieldContext {
            key,
            is_secret: self.makes_secret(key, value),
            command: if key == "args" { self.command.clone() } else { Command::default() },
            secure_names: key.eq_ignore_ascii_case("parameters").then_some(&self.secure_names),
            is_arm_parameter: is_one_of(self.place.key, &["parameters", "outputs"]),
        }
    }

    fn makes_secret(&self, key: &str, value: &Node) -> bool {
        let name = keys::plain(key);
        let is_declared_secure = || self.place.secure_names.is_some_and(|all| all.contains(&key.to_ascii_lowercase()));
        let is_certificate_parameter = || {
            is_one_of(self.place.key, &["", "parameters"])
                && name.trim_end_matches(|c: char| c.is_ascii_digit() || c == 's').ends_with("certificate")
        };
        match (self.shape, name.as_str()) {
            (Shape::Pointer, _) => false,
            (_, "reference") if value.get("keyVault").is_some() => false,
            (Shape::Declaration { .. }, "type" | "metadata" | "minlength" | "maxlength") => false,
            (Shape::Declaration { is_secure: true }, "value" | "defaultvalue" | "allowedvalues") => true,
            _ if self.place.is_secret || OPAQUE.contains(&name.as_str()) || is_declared_secure() => true,
            (Shape::Selector, "key") => false,
            (shape, "data" | "stringdata") => shape != Shape::ConfigMap,
            (shape, "value") => shape == Shape::NamedSecret,
            (_, "parameters") => !matches!(value, Node::Map(_) | Node::List(_)),
            (_, "secrets") => {
                !matches!(value, Node::List(items) if items.iter().all(|item| matches!(item, Node::Map(_))))
            }
            _ => is_certificate_parameter() || keys::is_secret_setting(key, value.as_str().unwrap_or_default()),
        }
    }
}

fn shape_of(object: &Node, place: &FieldContext<'_>) -> Shape {
    const ARM_TYPES: &[&str] = &["string", "int", "bool", "object", "array"];
    let text = |key| object.get(key).and_then(Node::as_str);
    let has = |key| object.get(key).is_some();
    let has_only = |keys: &[&str]| object.entries().iter().all(|(key, _)| is_one_of(key, keys));

    let is_vault_reference = text("vaultID").is_some_and(|id| id.contains(MARKER) || id.parse::<VaultId>().is_ok())
        && has_only(&["vaultID", "secretName", "version"]);
    let is_secret_volume =
        place.key == "secret" && has("secretName") && has_only(&["secretName", "defaultMode", "optional", "items"]);
    let is_declaration = place.is_arm_parameter && text("type").is_some_and(|name| is_one_of(name, ARM_TYPES));
    let is_selector = place.key.ends_with("KeyRef")
        || place.key == "items" && has("path") && has_only(&["key", "path", "mode"])
        || text("operator").is_some_and(|name| ["In", "NotIn", "Exists", "DoesNotExist", "Equal"].contains(&name))
        || text("effect").is_some_and(|name| ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&name));
    if is_vault_reference || is_secret_volume {
        Shape::Pointer
    } else if is_secure(object) || is_declaration {
        Shape::Declaration { is_secure: is_secure(object) }
    } else if is_selector {
        Shape::Selector
    } else if text("kind") == Some("ConfigMap") {
        Shape::ConfigMap
    } else if has("value") && text("name").is_some_and(keys::sounds_secret) {
        Shape::NamedSecret
    } else {
        Shape::Other
    }
}

fn is_secure(parameter: &Node) -> bool {
    parameter.get("type").and_then(Node::as_str).is_some_and(|name| is_one_of(name, &["secureString", "secureObject"]))
}

/// Whether a scalar is empty, a switch, hidden already or a Key Vault reference.
pub(super) fn is_never_secret(node: &Node) -> bool {
    match node {
        Node::Literal(text) => node.is_null() || text == "true" || text == "false",
        _ => node
            .as_str()
            .is_none_or(|text| text.is_empty() || text == MARKER || matches!(Reference::in_field(text), Some(Ok(_)))),
    }
}

/// Whether `text` is an ARM expression that only names a parameter.
pub(super) fn stands_for_secret(text: &str) -> bool {
    let name = text.strip_prefix("[parameters('").and_then(|rest| rest.strip_suffix("')]"));
    name.is_some_and(|name| !name.contains('\''))
}

/// Whether a hidden value is such as `namespace: kube-system`, which a Secret holds beside what is secret. The same
/// word elsewhere is no leak.
pub(super) fn is_plain_setting(key: &str, value: &Node) -> bool {
    let is_name = |text: &str| text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.'));
    keys::is_plain_setting(key)
        && value.as_str().is_some_and(|text| match crate::text::from_base64(text) {
            _ if is_name(text) => true,
            decoded => decoded.is_some_and(|bytes| str::from_utf8(bytes.expose()).is_ok_and(is_name)),
        })
}

fn is_one_of(word: &str, known: &[&str]) -> bool {
    known.iter().any(|known| word.eq_ignore_ascii_case(known))
}
