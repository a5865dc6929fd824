//! Which keys say that their value is a secret.

use crate::document::Node;

/// Parts of a key, in lower case without punctuation.
const SECRET_WORDS: [&str; 11] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "privatekey",
    "connectionstring",
    "accesskey",
    "apikey",
    "keydata",
];
const SECRET_ENDINGS: [&str; 9] =
    ["key", "keys", "pwd", "sas", "pfx", "auth", "authorization", "parameters", "urlquery"];
/// Payloads that can hold anything, and certificates, which name the cluster.
const OPAQUE: [&str; 6] = [
    "certificateprofile",
    "customcloudsourceslist",
    "certificateauthoritydata",
    "clientcertificatedata",
    "kubectlkubernetesiolastappliedconfiguration",
    "customdata",
];
/// Keys that sound secret and only say where a secret is, or hold a public one.
const HARMLESS: [&str; 5] = ["keydata", "secrets", "imagepullsecrets", "topologykey", "selectorkey"];
const HARMLESS_ENDINGS: [&str; 16] = [
    "publickey",
    "publickeys",
    "secretref",
    "secretkeyref",
    "secretname",
    "secretversion",
    "file",
    "path",
    "dir",
    "ttl",
    "timeout",
    "expiration",
    "audience",
    "audiences",
    "endpoint",
    "type",
];

fn plain(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn sounds_secret(key: &str) -> bool {
    let key = key.trim_end_matches(|c: char| c.is_ascii_digit());
    !HARMLESS.contains(&key)
        && !HARMLESS_ENDINGS.iter().any(|ending| key.ends_with(ending))
        && (SECRET_WORDS.iter().any(|word| key.contains(word))
            || SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending)))
}

/// A command-line flag, such as `--client-secret`, whose value is the next item.
pub(super) fn is_secret_flag(item: &str) -> bool {
    item.starts_with('-') && item.len() < 60 && !item.contains(['=', ' ']) && sounds_secret(&plain(item))
}

pub(super) fn names_identifier(key: &str) -> bool {
    let key = plain(key);
    ["subscriptionid", "tenantid", "clientid", "objectid", "appid"].iter().any(|ending| key.ends_with(ending))
}

/// What an object says about its entries.
pub(super) struct Parent {
    is_config_map: bool,
    /// Such as `{"name": "DB_PASSWORD", "value": …}`.
    names_a_secret: bool,
    is_parameter_list: bool,
}

impl Parent {
    pub(super) fn of(key: &str, object: &Node) -> Self {
        let text = |key| object.get(key).and_then(Node::as_str).map(plain);
        Self {
            is_config_map: text("kind").is_some_and(|kind| kind == "configmap"),
            names_a_secret: text("name").is_some_and(|name| sounds_secret(&name)),
            is_parameter_list: key.is_empty() || key.eq_ignore_ascii_case("parameters"),
        }
    }

    pub(super) fn makes_secret(&self, key: &str, value: &Node, inherited: bool) -> bool {
        // Such as `--kubelet-client-key`, which names a file on the node.
        let is_path_flag = key.starts_with("--")
            && value.as_str().is_some_and(|text| ["/etc/", "/var/"].iter().any(|root| text.starts_with(root)));
        let key = plain(key);
        let is_container = matches!(value, Node::Map(_) | Node::List(_));
        if key == "reference" && value.get("keyVault").is_some() {
            return false;
        }
        // Switches such as `--anonymous-auth` and `--authentication-token-webhook`.
        let is_switch = value.as_str().is_some_and(|text| ["true", "false"].contains(&text));
        inherited
            || OPAQUE.contains(&key.as_str())
            || match key.as_str() {
                "data" | "stringdata" => !self.is_config_map,
                "value" => self.names_a_secret,
                "parameters" => !is_container,
                "secrets" => {
                    !matches!(value, Node::List(items) if items.iter().all(|item| matches!(item, Node::Map(_))))
                }
                _ if self.is_parameter_list
                    && key.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("certificate") =>
                {
                    true
                }
                _ => sounds_secret(&key) && !is_switch && !is_path_flag,
            }
    }
}
