//! Which names say that their value is a secret.

use crate::formats::document::Node;

// Each list is separated by blanks. A name is compared in lower case, without its punctuation.
const SECRET_PARTS: &str =
    "password passwd passphrase secret token credential privatekey connectionstring accesskey apikey keydata";
const SECRET_ENDINGS: &str = "key keys pwd sas pfx auth authorization parameters urlquery signature";
/// Too short to look for inside other words.
const SECRET_WORDS: &str = "key pass psk sig";
/// Payloads that can hold anything, and certificates, which name the cluster.
const OPAQUE: &str = "certificateprofile customcloudsourceslist certificateauthoritydata clientcertificatedata customdata \
                      kubectlkubernetesiolastappliedconfiguration";
/// Names that sound secret and only say where a secret is, or hold a public one.
const HARMLESS: &str = "keydata secrets imagepullsecrets topologykey selectorkey";
const HARMLESS_ENDINGS: &str = "publickey publickeys secretref secretkeyref secretname secretversion file path dir ttl \
                                timeout interval expiration audience audiences endpoint type";

fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn any(list: &str, is_it: impl Fn(&str) -> bool) -> bool {
    list.split_whitespace().any(is_it)
}

/// The words of `camelCase`, `snake_case` or `kebab-case`.
fn words(name: &str) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().chunk_by(|one, next| {
        one.is_ascii_alphabetic()
            && (next.is_ascii_lowercase() || one.is_ascii_uppercase() && next.is_ascii_uppercase())
    })
}

fn sounds_secret(name: &str) -> bool {
    let whole = plain(name);
    let whole = whole.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_harmless = any(HARMLESS, |known| whole == known)
        || any(HARMLESS_ENDINGS, |ending| whole.ends_with(ending)) && !whole.ends_with("profile");
    let has_word = || {
        !whole.contains("keyvault")
            && words(name).any(|word| any(SECRET_WORDS, |known| word.eq_ignore_ascii_case(known.as_bytes())))
    };
    !is_harmless
        && (any(SECRET_PARTS, |part| whole.contains(part))
            || any(SECRET_ENDINGS, |ending| whole.ends_with(ending))
            || has_word())
}

/// Whether a setting of this name and value is a secret, and not a switch, or a flag that takes a file or a count.
pub(super) fn is_secret_setting(name: &str, value: &str) -> bool {
    let is_switch = any("true false", |switch| value.eq_ignore_ascii_case(switch));
    let is_path_or_count =
        any("/etc/ /var/", |root| value.starts_with(root)) || value.len() < 4 && value.parse::<u8>().is_ok();
    !(is_switch || name.starts_with("--") && is_path_or_count) && sounds_secret(name)
}

/// A command-line flag, such as `--client-secret`, whose value is the next item.
pub(super) fn is_secret_flag(item: &str) -> bool {
    item.starts_with('-') && item.len() < 60 && !item.contains(['=', ' ']) && sounds_secret(item)
}

pub(super) fn names_identifier(key: &str) -> bool {
    any("subscriptionid tenantid clientid objectid appid", |ending| plain(key).ends_with(ending))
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
        let text = |key| object.get(key).and_then(Node::as_str);
        Self {
            is_config_map: text("kind") == Some("ConfigMap"),
            names_a_secret: text("name").is_some_and(sounds_secret),
            is_parameter_list: key.is_empty() || key.eq_ignore_ascii_case("parameters"),
        }
    }

    pub(super) fn makes_secret(&self, key: &str, value: &Node, inherited: bool) -> bool {
        let name = plain(key);
        let is_certificate =
            || name.trim_end_matches(|c: char| c.is_ascii_digit() || c == 's').ends_with("certificate");
        match name.as_str() {
            "reference" if value.get("keyVault").is_some() => false,
            _ if inherited || any(OPAQUE, |known| name == known) => true,
            "data" | "stringdata" => !self.is_config_map,
            "value" => self.names_a_secret,
            "parameters" => !matches!(value, Node::Map(_) | Node::List(_)),
            "secrets" => !matches!(value, Node::List(items) if items.iter().all(|item| matches!(item, Node::Map(_)))),
            _ => {
                self.is_parameter_list && is_certificate() || is_secret_setting(key, value.as_str().unwrap_or_default())
            }
        }
    }
}
